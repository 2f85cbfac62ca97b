//! Input past each limit is refused under the memory cap, and large honest input is not.

use std::fs::{self, File};

use plugwire_model::limits::*;

use crate::{Folder, WEB};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[track_caller]
fn assert_refused(folder: &Folder, words: &str) {
    let (code, text) = folder.check(&[]);
    assert!(code == Some(1) && text.contains("[limit-exceeded]") && text.contains(words), "{code:?} {text:.500}");
}

fn compose(text: &str) -> Folder {
    Folder::of(&[("compose.yaml", text)])
}

fn mounting() -> Folder {
    Folder::of(&[("compose.yaml", &format!("{WEB}    volumes: ['./data:/data']")), ("data/empty", "")])
}

fn sparse(folder: &Folder, path: &str, size: u64) {
    folder.write(path, "");
    File::create(folder.0.path().join(path)).unwrap().set_len(size).unwrap();
}

#[test]
fn the_size_of_a_text() {
    for size in [TEXT_BYTES as u64 + 1, FOLDER_BYTES] {
        for path in ["compose.yaml", ".env", "db.plug.yaml", "data/page.j2", ".plugwireignore"] {
            let folder = mounting();
            sparse(&folder, path, size);
            assert_refused(&folder, &format!("{path}: the file is larger than"));
        }
    }
}

#[test]
fn the_size_of_a_folder() {
    let folder = mounting();
    sparse(&folder, "data/one", FOLDER_BYTES - 1);
    assert_eq!(folder.check(&[]).0, Some(0));
    sparse(&folder, "data/two", 2);
    assert_refused(&folder, "ships more than");
    folder.write(".plugwireignore", "data/one");
    assert_eq!(folder.check(&[]).0, Some(0));
}

#[test]
fn the_files_of_a_folder() {
    let folder = mounting();
    let data = folder.0.path().join("data");
    // Links are quicker to make than files, but one file can have only so many.
    (0..10).for_each(|n| folder.write(&format!("data/{n}"), ""));
    (10..=FOLDER_FILES).for_each(|n| fs::hard_link(data.join((n % 10).to_string()), data.join(n.to_string())).unwrap());
    assert_refused(&folder, "ships more than");
}

#[test]
fn nesting_and_aliases() {
    assert_refused(&compose(&format!("x-a: {}", "[".repeat(100_000))), "levels deep");
    assert_refused(
        &compose(&format!("{WEB}    user: {}x{}", "${A:-".repeat(NESTING + 2), "}".repeat(NESTING + 2))),
        "levels deep",
    );
    let laughs = lines(30, |n| format!("x-{}: &a{0} [*a{n}, *a{n}, *a{n}]", n + 1));
    for seed in ["x".into(), "x".repeat(YAML_BYTES / 16)] {
        assert_refused(&compose(&format!("x-0: &a0 {seed}\n{laughs}")), "aliases expanded");
    }
    assert_refused(&compose(&format!("x-a:\n{}", "- a\n".repeat(YAML_NODES))), "nodes");
}

#[test]
fn includes_expansion_and_containers() {
    let folder = compose("include: [0.yml]");
    (0..=INCLUDE_DEPTH).for_each(|n| folder.write(&format!("{n}.yml"), &format!("include: [{}.yml]", n + 1)));
    assert_refused(&folder, "chain of more than");
    let doubling = lines(60, |n| format!("V{}=$V{n}$V{n}", n + 1));
    let folder = Folder::of(&[("compose.yaml", WEB), (".env", &format!("V0=x\n{doubling}"))]);
    assert_refused(&folder, &format!("more than {} MiB", LOAD_BYTES >> 20));
    assert_refused(&compose(&format!("{WEB}    scale: {}", CONTAINERS + 1)), "containers");
}

#[test]
fn the_work_of_a_template() {
    let doubled = |seed: &str, step: &str| {
        format!("{{% set a = {seed} %}}{}{{{{ a }}}}", format!("{{% set a = {step} %}}").repeat(40))
    };
    let templates = [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".into(),
        doubled("'x'", "a ~ a"),
        doubled("[1]", "(a + a) | list"),
        doubled("'xx'", "a | replace('x', a)"),
        doubled("'/'", "(a ~ a) | urlencode"),
        "{% set a = 'x' * 99999999 %}".into(),
        "{% set a = ([1] * 99999999) | list %}".into(),
        "{{ 'a\\nb' | indent(9999999999) }}".into(),
        "{{ range(9999) | join('x' * 999999) }}".into(),
        "{{ '%999999999s' | format('x') }}".into(),
        "{{ 'x' * 5000000 }}".into(),
    ];
    for template in templates {
        println!("{template:.80}");
        assert_refused(&Folder::of(&[("compose.yaml", WEB), (".env.j2", &template)]), "too much work");
    }
}

#[test]
fn fifty_services_on_five_thousand_files_pass() {
    let service = |n| format!("  s{n}: {{ build: ., volumes: ['./data:/data', './data/{n}:/own'] }}");
    let folder = compose(&format!("services:\n{}", lines(50, service)));
    folder.write("Dockerfile", "FROM scratch");
    (0..5000).for_each(|n| folder.write(&format!("data/{}/{n}", n % 50), "content"));
    let (code, text) = folder.check(&[]);
    assert!(code == Some(0) && text.contains("`s49`"), "{text}");
}
