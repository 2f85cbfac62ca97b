//! `install` and `update`: the merge, and what it means for Terraform.

use std::collections::BTreeSet;

use plugwire_tests::merge_cases::{self, Case, words};
use plugwire_tests::{Cli, Workspace, http};

use super::*;
use crate::stack::*;

fn flags(tokens: &[(&str, &str)]) -> String {
    tokens.iter().map(|(map, token)| format!(" --{} '{token}'", map.trim_end_matches('s'))).collect()
}

/// The providers that the table names, with no hooks.
fn providers() -> String {
    let provider = |(name, environment, sockets): (&str, &str, &[&str])| {
        let mut all = vec![("compose.yaml".to_owned(), tiny_compose(""))];
        let socket = |name| (format!("{name}.socket.yaml"), "{ service: web, port: 80, provides: [db] }".into());
        all.extend(sockets.iter().map(socket));
        let files = files(&all.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
        let body = format!("name = \"{name}\"\nenvironment = \"{environment}\"\n{files}");
        format!("resource \"plugwire_app\" \"{name}-{environment}\" {{\n{body}\n}}\n")
    };
    let apps = [
        ("keycloak", "prod", &["sso"][..]),
        ("keycloak", "test", &["sso"]),
        ("authentik", "prod", &["sso"]),
        ("minio", "prod", &["s3"]),
        ("pg", "prod", &["postgres"]),
        ("postgres", "prod", &["postgres"]),
        ("multi", "prod", &["a", "b"]),
    ];
    let aws = "name = \"aws\"\nsocket = \"s3\"\nvalues = { host = \"s3.test\" }";
    format!("{}resource \"plugwire_connection\" \"aws\" {{\n{aws}\n}}\n", apps.map(provider).concat())
}

/// Writes the case's app into a folder of its own, with only the services that the case names.
fn folder(ws: &Workspace, index: usize, case: &Case) -> String {
    let names =
        ["web", "api", "dns"].into_iter().filter(|name| *name == "web" || case.line.contains(&format!("{name}:")));
    let services: Vec<_> = names.map(|name| (name, "healthcheck: { test: 'true' }")).collect();
    // Reading the case's vars keeps them from being reported as unused.
    let words = case.line.split(|it: char| !it.is_ascii_alphabetic() && it != '_').filter(|word| !word.is_empty());
    let reads: String = words.map(|word| format!("${{{word}:-}}")).collect();
    ws.write(format!("{index}/compose.yaml"), format!("x-reads: '{reads}'\n{}", crate::files::idle(&services)));
    for (name, text) in case.files() {
        ws.write(format!("{index}/{name}"), text.as_str().unwrap());
    }
    index.to_string()
}

/// The tokens that add a case's stored rows, and those that remove them.
fn stored_tokens(case: &Case) -> (String, String) {
    let tokens = |(map, word): (&str, &str)| {
        let add = word.replace('>', "=");
        let key = if map == "hosts" { add.split_once('@').unwrap().1 } else { add.split_once('=').unwrap().0 };
        (flags(&[(map, &add)]), flags(&[(map, &format!("{key}!"))]))
    };
    words(case.stored).into_iter().map(tokens).unzip()
}

#[test]
fn the_merge_cases_pass() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    stack.config(&[&providers()]);
    ws.apply().ok();
    // Only programs that embed the core store a row without a plug, or with one that no token spells.
    let is_storable = |case: &Case| words(case.stored).iter().all(|(_, row)| !row.starts_with('>') && *row != "a@b>pg");
    let mut cases: Vec<_> = merge_cases::all().into_iter().filter(is_storable).collect();
    assert!(cases.len() > 55);
    cases.sort_by_key(|case| case.stored);

    let (mut deployed, mut removals) = ("", String::new());
    for (index, case) in cases.iter().enumerate() {
        let folder = folder(ws, index, case);
        if case.stored != deployed {
            // A real change, in which the rows that stay are removed and added back.
            let (adds, next) = stored_tokens(case);
            ws.cli(&format!("install app@prod {folder} --strict-removals{adds}{removals}")).ok();
            (deployed, removals) = (case.stored, next);
        }
        let verb = if case.stored.is_empty() { "install" } else { "update" };
        let strict = if case.settings.contains(&"strict") { " --strict-removals" } else { "" };
        for tokens in BTreeSet::from(case.orders()) {
            let line = format!("{verb} app@prod {folder} --dry-run{strict}{}", flags(&tokens));
            // What a connection holds is unknown, so leaving one takes consent.
            let reply = ws.reply(&if case.report.contains("repointed(@") { ws.agreed(&line) } else { line });
            assert_eq!(reply["ok"], case.result != "refused", "{}\n{reply}", case.line);
            case.check(&reply["result"]["rows"], &reply["diagnostics"]);
        }
    }
}

#[test]
fn a_change_to_what_terraform_declared_is_drift_and_a_hold_keeps_it() {
    let stack = Stack::new(Cli::Terraform);
    let ws = &stack.ws;
    let provider = |name| app(name, &files(&[("compose.yaml", &tiny_compose("")), ("kv.socket.yaml", PLAIN_SOCKET)]));
    let rows = "vars = { TITLE = \"declared\" }\nintegrations = { kv = plugwire_app.one.ref }";
    stack.deploy(&[&provider("one"), &notes("blog", &format!("{rows}\n{}", route("blog")))]);
    let title = |host| stack.page(host, "/cgi-bin/title");

    let before = stack.generations();
    ws.cli("install blog notes").exits(1).says("[app-managed]");
    ws.cli("update blog --var TITLE=x -i vk! --strict-removals").exits(1).says("`vk!`").says("[removal-unmatched]");
    ws.cli("update blog --var TITLE=x --dry-run").ok().says("service `web` restarts").says("nothing has changed");
    assert_eq!(stack.generations(), before);
    ws.assert_settled();

    let change =
        "update blog --var TITLE=mended! -i kv! --host blog.test! --host web:3000@NEW.test --port 9500=web:3000";
    ws.cli(change).ok().says("integrations kv: dropped").says("http://new.test:8080").never_says("warning");
    assert_eq!((title("new.test"), stack.status("blog.test", "/")), ("mended!".into(), Some(404)));
    assert_eq!(http::get(9500, "any", "/").unwrap().status, 200);
    assert!(stack.networks().iter().all(|name| !name.contains("plug-kv")));
    let before = stack.generations();
    let replay = ws.cli(change).ok().says("`kv!`").says("`blog.test!`").says("[removal-unmatched]");
    assert!(!replay.stdout.contains("warning"));
    assert_eq!(stack.generations(), before);
    ws.run(&["plan", "-detailed-exitcode"]).exits(2).says("\"mended!\" -> \"declared\"").says("9500").says("new.test");

    ws.cli("hold blog --reason 'disk is full'").ok();
    ws.cli("ls").ok().says("blog app held");
    ws.apply().fails().says("`blog` is on hold").says("disk is full");
    ws.destroy().fails().says("`blog` is on hold");
    assert_eq!(stack.generations(), before);
    ws.cli("update blog --var TITLE=again").ok();
    assert_eq!(title("new.test"), "again");

    ws.cli("hold blog --release").ok();
    stack.converge();
    assert_eq!(title("blog.test"), "declared");
    stack.network_like("plug-kv");
    ws.cli("history blog").ok().says("terraform create done").says("command hold done disk is full");
}
