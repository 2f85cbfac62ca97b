//! Plug and socket files, templates, and identities.

use std::collections::BTreeMap;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::Place;
use plugwire_model::identity::Address;
use plugwire_model::secret::{Redactor, Secret};
use plugwire_model::template::{Context, Template};
use plugwire_model::wiring::{Hook, Wiring, render_all};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

fn read(files: &[(&str, &str)]) -> Result<Wiring, String> {
    let files: BTreeMap<String, String> =
        files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    Wiring::read(&files, files.keys()).map_err(|errors| errors.0.iter().map(|error| error.headline() + "\n").collect())
}

#[test]
fn defaults_follow_from_the_name_and_the_hooks() {
    let files = [
        ("db.plug.yaml", ""),
        ("a.Socket.YML", "service: s\nport: 1\ngrant: [x]"),
        ("b.socket.yaml", "service: s\nport: 1"),
    ];
    let wiring = read(&files).unwrap();
    assert_eq!(wiring.plugs["db"].socket, "db");
    assert_eq!([wiring.sockets["a"].holds_data, wiring.sockets["b"].holds_data], [true, false]);
    assert_eq!(wiring.sockets["a"].hooks[&Hook::Grant], ["x"]);
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let files = [
        ("db.plug.yaml", "required: maybe\nenv: { 1X: a }\non_change: run it"),
        ("kv.socket.yaml", "port: 0\noutputs: { url: '{{ a' }"),
    ];
    insta::assert_snapshot!(read(&files).unwrap_err());
}

#[test]
fn a_secret_is_masked_in_each_form_that_a_log_may_have() {
    let mut redactor = Redactor::default();
    redactor.learn(&[Secret::new("p@ss \"word\""), Secret::new("first line\nsecond line")]);
    let log = r#"p@ss "word" p%40ss%20%22word%22 "p@ss \"word\"" second line"#;
    assert_eq!(redactor.text(log), r#"(secret) (secret) "(secret)" (secret)"#);
}

#[test]
fn no_template_is_deep_enough_to_overflow_the_stack() {
    let render = |source: String| {
        let rendered = Template::new(&source, &Place::file("t.j2"))
            .and_then(|template| template.render(&Context::new(&json!({"a": 1}))));
        rendered.map_err(|errors| errors.0[0].code)
    };
    let sum = |terms: usize| format!("{{{{ a{} }}}}", "+a".repeat(terms));
    let branches = |count: usize| format!("{{% if b %}}{}{{% else %}}end{{% endif %}}", "{% elif b %}".repeat(count));
    let nested = "{% set n = namespace(a=[]) %}{% for _ in range(60000) %}{% set n.a = [n.a] %}{% endfor %}built";
    assert_eq!(render(sum(9_900)).as_deref(), Ok("9901"));
    assert_eq!(render(branches(4_900)).as_deref(), Ok("end"));
    assert_eq!(render(nested.into()).as_deref(), Ok("built"));
    assert_eq!([render(sum(200_000)), render(branches(100_000))], [Err(Code::LimitExceeded), Err(Code::LimitExceeded)]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_password_is_encoded_in_a_url_and_whole_elsewhere(password in "\\PC{1,12}") {
        let plug = "env: { URL: 'db://me:{{ password }}@host/{{ path }}', TWICE: 'db://:{{ password | urlencode }}@', PLAIN: '{{ password }}' }";
        let wiring = read(&[("db.plug.yaml", plug)]).unwrap();
        let env = render_all(wiring.plugs["db"].env.as_ref().unwrap(), &Context::new(&json!({"password": password, "path": "a/b"}))).unwrap();
        let encoded = env["URL"].strip_prefix("db://me:").unwrap().strip_suffix("@host/a/b").unwrap();
        prop_assert!(!encoded.contains(['@', '/', ':', '?', '#', ' ']));
        prop_assert_eq!(percent_encoding::percent_decode_str(encoded).decode_utf8().unwrap(), &*password);
        prop_assert_eq!((&env["TWICE"], &env["PLAIN"]), (&format!("db://:{encoded}@"), &password));
    }

    #[test]
    fn no_two_addresses_share_a_project_name(texts in prop::collection::vec("(a[-_]?a?/)?a([-_]{1,2}a){0,2}(@a[-_]?a?)?", 40)) {
        let addresses: std::collections::BTreeSet<Address> = texts.iter().filter_map(|text| text.parse().ok()).collect();
        let projects: std::collections::BTreeSet<_> = addresses.iter().map(Address::project).collect();
        prop_assert_eq!(projects.len(), addresses.len());
    }
}
