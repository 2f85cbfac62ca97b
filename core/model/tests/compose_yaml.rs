//! The YAML reader under Compose, plug and socket files.

use plugwire_model::code::Code;
use plugwire_model::yaml::{Node, Value, parse};
use serde_json::json;

fn as_json(node: &Node) -> serde_json::Value {
    match &node.value {
        Value::Null => json!(null),
        Value::Scalar(text) => json!(text),
        Value::Sequence(items) => items.iter().map(as_json).collect(),
        Value::Mapping(entries) => entries.iter().map(|(key, node)| (key.clone(), as_json(node))).collect(),
    }
}

fn read(text: &str) -> serde_json::Value {
    as_json(&parse("a.yaml", text).unwrap())
}

fn errors(text: &str) -> Vec<(Code, usize)> {
    parse("a.yaml", text).unwrap_err().0.iter().map(|error| (error.code, error.place.as_ref().unwrap().line)).collect()
}

#[test]
fn scalars_keep_their_text() {
    let expected = json!({"a": "010", "b": null, "c": null, "d": "null", "e": "~", "f": "x\n"});
    assert_eq!(read("a: 010\nb:\nc: ~\nd: 'null'\ne: !!str ~\nf: |\n  x\n"), expected);
    assert_eq!(read("# nothing\n"), json!(null));
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_sources_beat_later() {
    let tree = read("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 0\n  <<: [*a, *b]\n");
    assert_eq!(tree["c"], json!({"x": "0", "y": "1", "z": "2"}));
}

#[test]
fn a_value_lies_on_the_line_of_its_key_and_keeps_its_tag() {
    let Value::Mapping(entries) = parse("a.yaml", "a: &a 1\nb: !override\n\n  - x\nc: *a\n").unwrap().value else {
        panic!("not a mapping")
    };
    assert_eq!(entries.values().map(|node| node.place.line).collect::<Vec<_>>(), [1, 2, 5]);
    assert_eq!(entries["b"].tag.as_deref(), Some("!override"));
}

#[test]
fn brackets_and_quotes_may_close_at_the_indentation_of_their_key() {
    assert_eq!(read("a:\n  b: [\n    \"x\",\n    \"y\"\n  ]\n  c: 1\n"), json!({"a": {"b": ["x", "y"], "c": "1"}}));
    assert_eq!(read("a:\n  b: {\n  x: 1,\n  y: 2\n}\n"), json!({"a": {"b": {"x": "1", "y": "2"}}}));
    assert_eq!(read("a:\n  b: \"x\n  y\nz\"\n"), json!({"a": {"b": "x y z"}}));
}

#[test]
fn mistakes_are_reported_once_with_their_lines() {
    let invalid = Code::YamlInvalid;
    assert_eq!(errors("a: &a\n  x: 1\n  x: 2\nb: *a\nb: 3\n"), [(invalid, 3), (invalid, 5)]);
    assert_eq!(errors("a: 1\nb: *nowhere\n"), [(invalid, 2)]);
    assert_eq!(errors("a: 1\n---\nb: 2\n"), [(invalid, 3)]);
    assert_eq!(errors("a:\n  <<: 1\n"), [(invalid, 2)]);
    assert_eq!(errors("a:\n    b: 1\n  c: 2\n"), [(invalid, 3)]);
}

#[test]
fn nesting_and_expansion_are_limited() {
    let bomb = |seed: &str, levels: usize| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
        format!("a0: &a0 {seed}\n{}", (1..=levels).map(level).collect::<String>())
    };
    for text in ["[".repeat(10_000), "- ".repeat(10_000), "&a [*a]".into(), bomb("x", 12), bomb(&"x".repeat(99_999), 3)]
    {
        assert_eq!(errors(&text)[0].0, Code::LimitExceeded);
    }
    assert_eq!(errors(&format!("[[{}]]", "a,".repeat(2_000_000))), [(Code::LimitExceeded, 0)]);
}

#[test]
fn every_kind_of_line_end_reads_alike_where_indentation_is_mended() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "a:\n  b: 'one\ntwo'\n  c: [\n  x\n  ]\n".replace('\n', end);
        assert_eq!(read(&text), json!({"a": {"b": "one two", "c": ["x"]}}), "{end:?}");
    }
}
