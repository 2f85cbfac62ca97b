//! Interpolation, environment files and open variables.

use plugwire_model::code::Code;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use crate::{App, each, headlines};

#[test]
fn every_form_of_interpolation() {
    let cases = [
        ("$SET/${SET}x", "v/vx"),
        ("$$SET $ $1 a$", "$SET $ $1 a$"),
        ("${NONE:-d} ${EMPTY:-d} ${SET:-d}", "d d v"),
        ("${NONE-d} ${EMPTY-d} ${SET-d}", "d  v"),
        ("${NONE:+d} ${EMPTY:+d} ${SET:+d}", "  d"),
        ("${NONE+d} ${EMPTY+d} ${SET+d}", " d d"),
        ("${SET:?no}${EMPTY?no}", "v"),
        ("${NONE:-${NONE:-$SET}-x}}", "v-x}"),
        ("${SET:-${NONE:?unused}}", "v"),
        ("${NONE:-{a}b} ${NONE:-a{b}", "{a}b a{b"),
    ];
    for (template, expected) in cases {
        let app = App::web(&format!("labels: {{a: '{template}'}}")).file(".env", "SET=v\nEMPTY=");
        assert_eq!(app.service()["labels"]["a"], expected, "{template}");
    }
    for template in ["${", "${}", "${1}", "${A:}", "${A/b}", "${A B}", "${Aé}"] {
        assert_eq!(App::web(&format!("user: '{template}'")).codes(), [Code::ComposeInvalid], "{template}");
    }
}

#[test]
fn a_missing_variable_warns_and_a_required_one_fails() {
    let warnings = App::web("user: a$NONE").load().unwrap().warnings;
    assert_eq!(
        headlines(&warnings),
        ["compose.yaml:4: the variable `NONE` is not set and reads as empty [variable-unset]"]
    );
    let errors = App::web("ports: ['${PORT:?pick one}:80']").errors();
    assert_eq!(headlines(&errors), ["compose.yaml:4: the variable `PORT` needs a value: pick one [variable-required]"]);
}

#[test]
fn bare_numbers_are_respelled_as_compose_does() {
    let app = App::web(
        "environment: {a: 010, b: 1.10, c: 0x1F, d: True, e: 1_000, f: 1e6, g: yes, h: '1.10', i: 1:30, j: 089}",
    );
    let expected = json!({
        "a": "8", "b": "1.1", "c": "31", "d": "true", "e": "1000", "f": "1e+06", "g": "yes", "h": "1.10", "i": "1:30", "j": "89",
    });
    assert_eq!(app.service()["environment"], expected);
}

#[test]
fn the_dotenv_format() {
    let text = r#"
# a comment
export PLAIN = two words # trailing
HASH=a#b
YAML: style
SINGLE='$PLAIN \n \' x'
DOUBLE="\"$PLAIN\"\t\$X \\ \q \0101" # trailing
LINES="one
two"
EMPTY=
COPIED
ABSENT
"#;
    let expected = json!({
        "PLAIN": "two words", "HASH": "a#b", "YAML": "style", "SINGLE": "$PLAIN \\n ' x",
        "DOUBLE": "\"two words\"\t$X \\ \\q A", "LINES": "one\ntwo", "EMPTY": "", "COPIED": "c",
    });
    assert_eq!(
        App::web("env_file: a.env").file("a.env", text).file(".env", "COPIED=c").service()["environment"],
        expected
    );
}

#[test]
fn variables_beat_dotenv_and_environment_beats_env_files() {
    let web = App::web(
        "
environment: [VAR, DOT, CLEARED, OWN=own]
env_file: [a.env, {path: absent.env, required: false}, {path: raw.env, format: raw}]
label_file: labels
labels: {b: own}",
    )
    .var("VAR", "var")
    .file(".env", "VAR=dot\nDOT=from-$VAR")
    .file("a.env", "OWN=file\nCLEARED=file\nSEEN=$OWN $DOT\nLATER=first")
    .file("raw.env", "LATER=\"$VAR\" # kept ")
    .file("labels", "a=file\nb=file")
    .service();
    let expected =
        json!({"VAR": "var", "DOT": "from-var", "OWN": "own", "SEEN": "own from-var", "LATER": "\"$VAR\" # kept "});
    assert_eq!(web["environment"], expected);
    assert_eq!(web["labels"], json!({"a": "file", "b": "own"}));
}

#[test]
fn dotenv_errors_give_the_line_and_not_the_text() {
    let errors = App::web("").file(".env", "A='x\ny'\n\nhunter2!\nB=\"hunter2\n").errors();
    let expected = [
        ".env:4: this line does not start with a variable's name [compose-invalid]",
        ".env:5: this value's quote is never closed [compose-invalid]",
    ];
    assert_eq!(headlines(&errors), expected);
}

#[test]
fn what_awaits_an_open_variable_goes_unchecked() {
    let app = App::new(
        "
include: ['${MORE}']
services:
  web:
    image: ${IMAGE:?}
    ports: ['${PORT}:80', '${OTHER:-81}:81', {target: 82, published: $PORT}]
    volumes: ['${DATA}:/data', 'included:/i']
    env_file: ${STAGE}.env
    environment: {URL: '${DERIVED:-x}', FIXED: a}
    mem_limit: $MEMORY
    depends_on: [$SERVICE]
    networks: [$NETWORK]
    secrets: [token]
  worker: {extends: $BASE, build: $CONTEXT}
secrets: {token: {environment: TOKEN}}",
    )
    .file(".env", "DERIVED=${HOST}/x");
    let web = App { open: true, ..app }.service();
    assert_eq!(each(&web["ports"], "/target"), json!([81]));
    assert_eq!(each(&web["mounts"], "/target"), json!(["/i"]));
    assert_eq!(web["environment"], json!({"FIXED": "a"}));
    assert_eq!(App { open: true, ..App::web("user: $A\nports: ['${B:-nonsense}']") }.codes(), [Code::ComposeInvalid]);
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_template_or_env_file_loads_or_names_a_line(text in r#"([${}:?+='"\\#0Aé \n-]|\$\{A|A=|export ){0,24}"#) {
        let in_yaml = App::web(&format!("labels: {{a: {}}}", json!(text)));
        let in_file = App::web("env_file: [a.env, {path: .env, format: raw}]").file("a.env", &text).file(".env", &text);
        for errors in [in_yaml, in_file].iter().filter_map(|app| app.load().err()) {
            prop_assert!(errors.0.iter().all(|error| error.place.as_ref().is_some_and(|place| place.line > 0)));
        }
    }

    #[test]
    fn any_value_arrives_whole(value in r#"([${}'"\\#= \n\r]|\$\{V\}|\PC){0,24}"#) {
        let app = App::web("environment: [V, 'A=${V}', 'B=${NONE:-$V}', C]\nenv_file: a.env\ncommand: [$V]")
            .var("V", &value)
            .file(".env", "C=$V")
            .file("a.env", "D=\"${V}\"");
        let web = app.service();
        prop_assert_eq!(&web["environment"], &json!({"V": value, "A": value, "B": value, "C": value, "D": value}));
        prop_assert_eq!(&web["config"]["Cmd"], &json!([value]));
    }
}

#[test]
fn a_load_says_which_variables_it_read_and_awaits() {
    let keys = "environment: {KEY: 1, PASSED: , A: '${SET:-$UNTAKEN}$AWAITED${SPARE:-}$$ESCAPED'} # $COMMENT";
    let usage = App { open: true, ..App::web(keys).var("SET", "v") }.load().unwrap().variables;
    let read: Vec<_> = usage.read.iter().filter(|name| !name.starts_with("COMPOSE_")).collect();
    assert_eq!(read, ["AWAITED", "PASSED", "SET", "SPARE", "UNTAKEN"]);
    assert_eq!(Vec::from_iter(usage.awaited), ["AWAITED"]);
}
