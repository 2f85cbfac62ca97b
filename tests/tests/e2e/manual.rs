//! The pages of the manual that are made from the code.

use plugwire_model::code::Code;
use plugwire_tests::{Cli, Workspace, assert_current};
use serde_json::Value;

fn type_name(kind: &Value) -> String {
    match kind.as_str() {
        Some(plain) => plain.into(),
        None if kind[1].is_string() => format!("{} of {}s", type_name(&kind[0]), type_name(&kind[1])),
        None => "map of maps".into(),
    }
}

fn rows(attributes: &Value) -> String {
    let rank = |attribute: &Value| {
        ["required", "optional", "computed"].iter().position(|kind| attribute[kind] == true).unwrap()
    };
    let mut attributes: Vec<_> = attributes.as_object().unwrap().iter().collect();
    attributes.sort_by_key(|(_, attribute)| rank(attribute));
    let row = |(name, attribute): (&String, &Value)| {
        let hidden = if attribute["write_only"] == true { ", write-only" } else { "" };
        let (usage, mut lines) = (
            ["required", "optional", "read-only"][rank(attribute)],
            attribute["description"].as_str().unwrap().split("\n- `"),
        );
        let (text, kind) = (lines.next().unwrap(), type_name(&attribute["type"]));
        let keys: String =
            lines.map(|line| format!("| `{name}.{} |\n", line.replacen("`:", "` | key | |", 1))).collect();
        format!("| `{name}` | {kind} | {usage}{hidden} | {text} |\n{keys}")
    };
    attributes.into_iter().map(row).collect()
}

fn page(title: &str, schema: &Value) -> String {
    let (about, table) = (schema["block"]["description"].as_str().unwrap(), rows(&schema["block"]["attributes"]));
    format!(
        "<!-- Made by `make generate`. -->\n# {title}\n\n{about}\n\n| Attribute | Type | Use | Meaning |\n|---|---|---|---|\n{table}"
    )
}

#[test]
fn the_reference_is_current() {
    let ws = Workspace::offline(Cli::Terraform);
    ws.config("");
    let all: Value = serde_json::from_str(&ws.run(&["providers", "schema", "-json"]).ok().stdout).unwrap();
    let schemas = all["provider_schemas"].as_object().unwrap().values().next().unwrap();
    assert_current("docs/index.md", &page("The provider block", &schemas["provider"]));
    let kinds =
        [("resource", "resources"), ("data_source", "data-sources"), ("ephemeral_resource", "ephemeral-resources")];
    for (kind, folder) in kinds {
        for (name, schema) in schemas[format!("{kind}_schemas")].as_object().unwrap() {
            let title = format!("`{name}` ({})", kind.replace('_', " "));
            assert_current(
                &format!("docs/{folder}/{}.md", name.trim_start_matches("plugwire_")),
                &page(&title, schema),
            );
        }
    }
}

#[test]
fn the_list_of_codes_is_current() {
    let mut codes = Code::ALL.to_vec();
    codes.sort_by_key(|code| code.name());
    let table: String = codes.iter().map(|code| format!("| `{code}` | {} |\n", code.remedy())).collect();
    let about = "Every error and warning ends in one of these, in brackets. A code never changes its meaning.";
    assert_current(
        "docs/codes.md",
        &format!(
            "<!-- Made by `make generate`. -->\n# Codes\n\n{about}\n\n| Code | Cause and remedy |\n|---|---|\n{table}"
        ),
    );
}
