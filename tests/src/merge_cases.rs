//! The table in `fixtures/merge-cases.txt`, and the check that every interface to the merge must pass.

use serde_json::{Map, Value, json};

const TABLE: &str = include_str!("../fixtures/merge-cases.txt");

/// One line of the table.
pub struct Case {
    pub line: &'static str,
    pub stored: &'static str,
    pub tokens: &'static str,
    pub result: &'static str,
    pub report: &'static str,
    pub codes: &'static str,
    pub settings: Vec<&'static str>,
}

pub fn all() -> Vec<Case> {
    let case = |line: &'static str| {
        let mut cells = line.split('|').map(str::trim);
        let [stored, tokens, result, report, codes, settings] = [(); 6].map(|()| cells.next().unwrap_or(""));
        Case { line, stored, tokens, result, report, codes, settings: settings.split_whitespace().collect() }
    };
    let cases: Vec<_> = TABLE.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).map(case).collect();
    assert!(cases.len() > 70);
    cases
}

impl Case {
    /// Its tokens with the removals first, and with them last.
    pub fn orders(&self) -> [Vec<(&'static str, &'static str)>; 2] {
        [true, false].map(|removals_first| {
            let mut tokens = words(self.tokens);
            tokens.sort_by_key(|(_, word)| (word.ends_with('!') && !word.contains('=')) != removals_first);
            tokens
        })
    }

    /// The app's plug files, by name.
    pub fn files(&self) -> Map<String, Value> {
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
        self.settings.iter().filter_map(file).collect()
    }

    /// Checks the lines of a merge's report, and its messages.
    #[track_caller]
    pub fn check(&self, lines: &Value, diagnostics: &Value) {
        let (case, all) = (self.line, diagnostics.as_array().unwrap());
        let codes: Vec<_> = all.iter().map(|found| found["code"].as_str().unwrap()).collect();
        let found = (report(lines, |key| self.report.contains(&format!("{key}:"))), codes.join(" "));
        assert_eq!(found, (self.report.into(), self.codes.into()), "{case}\n{lines}\n{diagnostics}");

        let said: String = all.iter().map(|found| format!("{} {}", found["summary"], found["detail"])).collect();
        for (kind, text) in self.settings.iter().filter_map(|setting| setting.split_once(':')) {
            assert!(
                !(kind == "says" && !said.contains(text) || kind == "never" && said.contains(text)),
                "{case}\n{said}"
            );
        }
    }
}

/// Words as on a command line, each with the map that it belongs to.
pub fn words(text: &str) -> Vec<(&'static str, &str)> {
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

fn request(stored: Value, tokens: &[(&str, &str)], case: &Case) -> Value {
    let of = |map: &str| tokens.iter().filter(|(kind, _)| *kind == map).map(|(_, word)| *word).collect::<Vec<_>>();
    json!({
        "version": 1,
        "scope": {"environment": "prod"},
        "stored": stored,
        "tokens": {"integrations": of("integrations"), "hosts": of("hosts"), "ports": of("ports"), "vars": of("vars")},
        "strict": case.settings.contains(&"strict"),
        "files": case.files(),
        "providers": {
            "keycloak": {"sso": []}, "pg": {"postgres": []}, "multi": {"a": [], "b": []}, "relay": {"smtp": [], "pop": []},
        },
    })
}

/// The report in the table's notation. `is_shown` says which unchanged rows to show.
fn report(lines: &Value, is_shown: impl Fn(&str) -> bool) -> String {
    let entry = |line: &Value| {
        let [key, outcome] = ["key", "outcome"].map(|field| line[field].as_str().unwrap());
        let old = line["old"].as_str().map(|old| format!("({old})")).unwrap_or_default();
        (outcome != "unchanged" || is_shown(key)).then(|| format!("{key}:{outcome}{old}"))
    };
    let mut entries: Vec<_> = lines.as_array().into_iter().flatten().filter_map(entry).collect();
    entries.sort();
    entries.join(" ")
}

/// Runs every case through `merge`, which answers a request of the JSON interface.
pub fn check_all(mut merge: impl FnMut(&Value) -> Value) {
    for case in all() {
        let expected_rows = if case.result == "refused" { Value::Null } else { rows(case.result) };
        for tokens in case.orders() {
            let reply = merge(&request(rows(case.stored), &tokens, &case));
            assert_eq!(reply["result"]["rows"], expected_rows, "{}\n{reply}", case.line);
            case.check(&reply["result"]["report"], &reply["diagnostics"]);
            if case.result != "refused" {
                let replay = merge(&request(expected_rows.clone(), &tokens, &case));
                assert_eq!(replay["result"]["rows"], expected_rows, "replaying {}", case.line);
            }
        }
    }
}
