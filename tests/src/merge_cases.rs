//! The table in `fixtures/merge-cases.txt`, and the check that every interface to the merge must pass.

use serde_json::{Map, Value, json};

const TABLE: &str = include_str!("../fixtures/merge-cases.txt");

/// Words as on a command line, each with the map that it belongs to.
fn words(text: &str) -> Vec<(&'static str, &str)> {
    let (mut all, mut words) = (Vec::new(), text.split_whitespace());
    while let Some(word) = words.next() {
        all.push(match word {
            "--host" => ("hosts", words.next().unwrap()),
            "--port" => ("ports", words.next().unwrap()),
            "--var" => ("vars", words.next().unwrap()),
            "''" => ("integrations", ""),
            _ => ("integrations", word),
        });
    }
    all
}

fn rows(text: &str) -> Value {
    let mut rows = json!({"integrations": [], "hosts": {}, "ports": {}, "vars": {}});
    for (map, word) in words(text) {
        let (left, right) = word
            .split_once(match map {
                "integrations" => '>',
                "hosts" => '@',
                _ => '=',
            })
            .unwrap();
        let present = |text| Some(text).filter(|text: &&str| !text.is_empty());
        match map {
            "integrations" => {
                rows[map].as_array_mut().unwrap().push(json!({"plug": present(left), "provider": present(right)}))
            }
            "hosts" => rows[map][right] = left.into(),
            _ => rows[map][left] = right.into(),
        }
    }
    rows
}

fn request(stored: Value, tokens: &[(&str, &str)], settings: &[&str]) -> Value {
    let of = |map: &str| tokens.iter().filter(|(kind, _)| *kind == map).map(|(_, word)| *word).collect::<Vec<_>>();
    let file = |setting: &&str| {
        let (kind, rest) = setting.split_once(':')?;
        let (name, value) = rest.rsplit_once('=').unwrap_or((rest, ""));
        let text = match kind {
            "plug" => format!("socket: {value}"),
            "required" => "required: true".into(),
            "unless" => format!("required: '{{{{ not vars.{value} }}}}'"),
            _ => return None,
        };
        Some((format!("{name}.plug.yaml"), Value::from(text)))
    };
    json!({
        "version": 1,
        "scope": {"environment": "prod"},
        "stored": stored,
        "tokens": {"integrations": of("integrations"), "hosts": of("hosts"), "ports": of("ports"), "vars": of("vars")},
        "strict": settings.contains(&"strict"),
        "files": settings.iter().filter_map(file).collect::<Map<_, _>>(),
        "providers": {
            "keycloak": {"sso": []}, "pg": {"postgres": []}, "multi": {"a": [], "b": []}, "relay": {"smtp": [], "pop": []},
        },
    })
}

/// The report in the table's notation. `is_shown` says which unchanged rows to show.
fn report(reply: &Value, is_shown: impl Fn(&str) -> bool) -> String {
    let entry = |line: &Value| {
        let [key, outcome] = ["key", "outcome"].map(|field| line[field].as_str().unwrap());
        let old = line["old"].as_str().map(|old| format!("({old})")).unwrap_or_default();
        (outcome != "unchanged" || is_shown(key)).then(|| format!("{key}:{outcome}{old}"))
    };
    let mut entries: Vec<_> = reply["result"]["report"].as_array().into_iter().flatten().filter_map(entry).collect();
    entries.sort();
    entries.join(" ")
}

/// Runs every case through `merge`, which answers a request of the JSON interface.
pub fn check_all(mut merge: impl FnMut(&Value) -> Value) {
    let cases: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).collect();
    assert!(cases.len() > 70);
    for case in cases {
        let mut cells = case.split('|').map(str::trim);
        let [stored, tokens, result, expected_report, codes, settings] = [(); 6].map(|()| cells.next().unwrap_or(""));
        let settings: Vec<_> = settings.split_whitespace().collect();
        let expected_rows = if result == "refused" { Value::Null } else { rows(result) };
        for removals_first in [true, false] {
            let mut tokens = words(tokens);
            tokens.sort_by_key(|(_, word)| (word.ends_with('!') && !word.contains('=')) != removals_first);
            let reply = merge(&request(rows(stored), &tokens, &settings));
            let diagnostics = reply["diagnostics"].as_array().unwrap();
            let found: Vec<_> = diagnostics.iter().map(|found| found["code"].as_str().unwrap()).collect();
            let found = (
                &reply["result"]["rows"],
                report(&reply, |key| expected_report.contains(&format!("{key}:"))),
                found.join(" "),
            );
            assert_eq!(found, (&expected_rows, expected_report.into(), codes.into()), "{case}\n{reply}");

            let said: String =
                diagnostics.iter().map(|found| format!("{} {}", found["summary"], found["detail"])).collect();
            for (kind, text) in settings.iter().filter_map(|setting| setting.split_once(':')) {
                assert!(
                    !(kind == "says" && !said.contains(text) || kind == "never" && said.contains(text)),
                    "{case}\n{said}"
                );
            }
            if result != "refused" {
                let replay = merge(&request(expected_rows.clone(), &tokens, &settings));
                assert_eq!(replay["result"]["rows"], expected_rows, "replaying {case}");
            }
        }
    }
}
