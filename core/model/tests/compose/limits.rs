//! Small files that would expand without bound are refused, and large honest ones are not.

use plugwire_model::code::Code;
use plugwire_model::limits::{CONTAINERS, INCLUDE_DEPTH};

use crate::App;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn assert_refused(app: &App) {
    assert_eq!(app.codes(), [Code::LimitExceeded]);
}

#[test]
fn variables_that_double() {
    let doubling = lines(60, |n| format!("V{}=$V{n}$V{n}", n + 1));
    assert_refused(&App::web("").file(".env", &format!("V0=x\n{doubling}")));
    assert_refused(&App::web(&format!("user: '{}{}'", "${A:-".repeat(5000), "}".repeat(5000))));
}

#[test]
fn chains_of_extends() {
    let chain = |links| {
        let services = lines(links, |n| format!("  s{}: {{extends: s{n}}}", n + 1));
        App::new(&format!("services:\n  s0: {{image: a}}\n{services}"))
    };
    assert_eq!(chain(INCLUDE_DEPTH).load().unwrap().services.len(), INCLUDE_DEPTH + 1);
    assert_refused(&chain(INCLUDE_DEPTH + 1));
}

#[test]
fn chains_and_fans_of_include() {
    let tree = |depth: usize, fan| {
        let level = |n: usize| format!("include: [{}]", format!("{}.yml,", n + 1).repeat(fan));
        let app = (1..depth).fold(App::new(&level(0)), |app, n| app.file(&format!("{n}.yml"), &level(n)));
        app.file(&format!("{depth}.yml"), "services: {web: {image: a}}")
    };
    assert_eq!(tree(INCLUDE_DEPTH, 1).service()["image"], "a");
    assert_refused(&tree(INCLUDE_DEPTH + 1, 1));
    assert_refused(&tree(12, 10));
}

#[test]
fn one_large_thing_that_many_services_share() {
    let large = "x".repeat(1 << 20);
    let services = |keys: &str| format!("services:\n{}", lines(200, |n| format!("  s{n}: {{image: a, {keys}}}")));
    assert_refused(&App::new(&format!("{}  base: {{user: {large}}}", services("extends: base"))));
    assert_refused(&App::new(&format!("{}configs: {{c: {{content: {large}}}}}", services("configs: [c]"))));
    assert_refused(&App::new(&services("environment: [V]")).var("V", &large));
}

#[test]
fn port_ranges_and_replicas() {
    assert_eq!(App::web("ports: ['10000-20000:10000-20000/udp']").load().unwrap().services["web"].ports.len(), 10_001);
    assert_refused(&App::web(&format!("ports: [{}]", "1-65535,".repeat(1000))));
    assert_eq!(App::web(&format!("scale: {CONTAINERS}")).service()["replicas"], CONTAINERS);
    assert_refused(&App::web(&format!("scale: {}", CONTAINERS + 1)));
}

#[test]
fn a_long_chain_of_dependencies_loads() {
    let services = lines(CONTAINERS - 1, |n| format!("  s{n}: {{image: a, depends_on: [s{}]}}", n + 1));
    let app = App::new(&format!("services:\n{services}  s{}: {{image: a}}", CONTAINERS - 1));
    assert_eq!(app.load().unwrap().services.len(), CONTAINERS);
}
