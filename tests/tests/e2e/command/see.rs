//! The verbs that change nothing, and what all verbs share.

use plugwire_tests::{Cli, Proxy, assert_fits_schema};
use serde_json::json;

use super::*;
use crate::stack::*;

#[test]
fn usage_completions_and_exit_codes_need_no_engine() {
    let ws = Workspace::offline(Cli::Tofu);
    let help = ws.cli("--help").ok().says("Exit codes").never_says("\x1b").stdout;
    let manual = std::fs::read_to_string(plugwire_tests::repo_path("docs/command.md")).unwrap();
    let verbs =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|it| it.split_whitespace().next());
    for verb in verbs.filter(|verb| *verb != "help") {
        assert!(manual.contains(&format!("`{verb}")), "the manual lacks `{verb}`");
    }
    for shell in ["zsh", "fish"] {
        ws.cli(&format!("completions {shell}")).ok().says("strict-removals");
    }
    let complete = "COMP_WORDS=(plugwire res); COMP_CWORD=1; _plugwire plugwire res plugwire; echo $COMPREPLY";
    assert_eq!(ws.cli(&format!("completions bash >script && . ./script; {complete}")).ok().stdout, "restore\n");

    ws.cli("catalog").ok().says("postgres shared postgres sql");
    assert!(ws.json("catalog").as_array().unwrap().iter().any(|entry| entry["entry"] == "postgres"));
    ws.cli("lss").exits(2);
    ws.cli("--timeout soon ls").exits(2);
    ws.cli("install blog").exits(1).says("[source-missing]");
    ws.cli("history Not_A/name/").exits(1).says("[name-invalid]");
    ws.cli("update blog --secret KEY=hunter2").exits(1).never_says("hunter2");
    ws.cli("ls --target web1").exits(1).says("there is no profile `web1`");
    assert_eq!(ws.cli("ls").exits(4).says("no-engine.sock").stdout, "");
    let reply = ws.reply("ls");
    assert_eq!((&reply["ok"], &reply["diagnostics"][0]["code"]), (&json!(false), &json!("engine-unreachable")));
    ws.cli("doctor").exits(5).says("engine unverifiable");
}

#[test]
fn each_verb_shows_what_is_there_and_changes_nothing() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    let store = app("store", &files(&[("compose.yaml", &keeper_compose()), ("kv.socket.yaml", PLAIN_SOCKET)]));
    let keys = r#"entrypoint: [sh, -c, 'printf "\033[31mkey ${KEY}\nsecond\n"; exec sleep 1d'], healthcheck: { test: 'true' }"#;
    let compose = files(&[("compose.yaml", &crate::files::idle(&[("web", keys)]))]);
    let site = format!("{compose}\nintegrations = {{ kv = \"store\" }}\nsecrets = {{ KEY = \"hunter2-hunter2\" }}");
    let old = app("old", &format!("tenant = \"acme\"\n{}", files(&[("compose.yaml", &keeper_compose())])));
    stack.config(&[&store, &old, &app("site", &format!("{site}\ndepends_on = [plugwire_app.store]"))]);
    ws.apply().ok();
    ws.cli("status").ok().says("site working");
    ws.cli("graph").ok().says("site └─ kv → store").never_says("BROKEN");
    stack.config(&[&app("site", &site)]);
    ws.apply().ok();

    let proxy = Proxy::start(&stack.bed);
    ws.env("PLUGWIRE_TARGET", proxy.target());
    ws.cli("ls").ok().says("acme/old app data kept 1").says("store app released");
    let overview = ws.json("ls");
    assert_eq!(summary(&overview, "site")["id"], stack.attributes("site")["id"]);
    assert_eq!(summary(&overview, "store")["consumers"], json!(["site"]));
    ws.cli("status site").ok().says("edge kv=store").says("container site-web-1: running");
    ws.cli("status site@other").exits(1).says("[app-missing]");

    ws.cli("logs site").ok().says("site-web-1 | second").says("key").never_says("hunter2").never_says("\x1b");
    assert_eq!(ws.json("logs site web -n 1")[0]["text"], "second");
    ws.cli("logs site api").exits(1).says("Name one of `web`");
    let following = ws.start_line("logs site --follow -n 0 --json");
    plugwire_tests::eventually("a new line is printed", PATIENCE, || {
        stack.sh("site-web-1", "echo third >/proc/1/fd/1").ok();
        following.text().contains(r#""text":"third""#)
    });
    drop(following);

    ws.cli("footprint --need sql").ok().says("site kv").says("additional");
    assert_fits_schema("footprint", &ws.json("footprint"));
    ws.cli("impact store").ok().says("`site` -(kv)-> `store`").says("retained: `store_data`");
    ws.cli("impact acme/old --action purge").ok().says("deleted");
    assert_fits_schema("impact", &ws.json("impact site --plug kv"));
    assert_eq!(ws.json("history site")[0]["verb"], "create");
    ws.cli("doctor").ok().says("api supported version 1.").says("rootless supported").says("port 80/tcp unverifiable");

    stack.bed.docker(&["kill", "store-web-1"]);
    ws.cli("status").exits(5).says("is stopped");
    assert_ne!(summary(&ws.json("ls"), "store")["pending"], json!([]));
    ws.cli("graph").ok().says("kv → store BROKEN: the provider is stopped");
    ws.cli("graph --format mermaid").ok().says("flowchart LR").says(r#"n0 -.-x|"kv (broken)"| n1"#);
    ws.cli("graph --format dot").ok().says(r#""site" -> "store" [label="kv (broken)", color=red"#);
    assert_eq!(ws.json("graph")["edges"][0]["broken"], "the provider is stopped");

    stack.bed.docker(&["run", "-d", "--name", "squatter", "-p", "80:80", "busybox:1.37", "sleep", "1d"]);
    ws.cli("doctor --subnet-pool 172.17.0.0/24").exits(5).says("subnets unsupported").says("`squatter` has it");
    let findings = ws.json("doctor");
    assert!(
        findings.as_array().unwrap().iter().all(|found| found["evidence"].as_str().is_some_and(|it| !it.is_empty()))
    );
    let writes: Vec<_> = proxy.calls().into_iter().filter(|call| !call.starts_with("GET")).collect();
    assert!(writes.is_empty() && !proxy.calls().is_empty(), "{writes:?}");
}
