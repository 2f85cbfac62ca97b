//! `remove` and `purge`, for a person at a terminal and for a script.

use plugwire_tests::{Cli, Terminal, assert_fits_schema};

use super::*;
use crate::stack::*;

const QUESTIONS: [&str; 3] = ["Have you read these consequences?", "Go ahead with this change", "for good? [y/N]"];
const END_OF_INPUT: &str = "\x04";

/// `site`, wired to `store`, which has a mark in its volume.
fn wired_pair() -> Stack {
    let stack = Stack::new(Cli::Tofu);
    stack.ws.write("store/compose.yaml", keeper_compose());
    stack.ws.write("store/kv.socket.yaml", PLAIN_SOCKET);
    stack.ws.write("site/compose.yaml", tiny_compose(""));
    stack.ws.cli("install store store && plugwire install site site -i store").ok();
    stack.ws.inside("store", "echo kept >/data/mark");
    stack
}

fn answering(ws: &Workspace, line: &str, answers: &[&str]) -> Output {
    let terminal = Terminal::start(ws, &format!("plugwire {line}"));
    QUESTIONS.iter().zip(answers).fold(terminal, |terminal, (question, keys)| terminal.answer(question, keys)).wait()
}

#[test]
fn a_terminal_is_asked_twice_and_then_about_data() {
    let stack = wired_pair();
    let (ws, before) = (&stack.ws, stack.generations());
    answering(ws, "remove store", &["no\n"]).exits(3).says("`site` -(kv)-> `store`").never_says(QUESTIONS[1]);
    for refusal in [&[END_OF_INPUT][..], &["\n"], &["y\n", "n\n"], &["y\n", END_OF_INPUT]] {
        answering(ws, "remove store", refusal).exits(3).says("Nothing has changed");
    }
    for last in ["n\n", END_OF_INPUT] {
        answering(ws, "purge store", &["y\n", "y\n", last]).exits(3).says("deleted: `store_data`");
    }
    answering(ws, "purge store", &["y\n", "\x03"]).exits(3);
    answering(ws, "remove site", &["y\n", "n\n"]).exits(3);
    assert_eq!(stack.generations(), before);

    answering(ws, "remove store", &["y\n", "YES\n"]).ok().says("Kept data: `store_data`").never_says(QUESTIONS[2]);
    assert_eq!(stack.containers(), ["site-web-1"]);
    ws.cli("graph").ok().says("BROKEN: the provider is gone");
    answering(ws, "remove site", &["y\n", "y\n"]).ok();
    answering(ws, "purge store", &["y\n", "y\n", "y\n"]).ok();
    stack.assert_nothing_runs();
    assert!(!stack.volumes().contains(&"store_data".into()));
}

#[test]
fn a_script_passes_plan_ids_and_is_never_asked() {
    let stack = wired_pair();
    let ws = &stack.ws;
    ws.write("yes", "y\ny\ny\n");
    let refusal = ws.cli("remove store --yes <yes").exits(3).never_says("[y/N]").never_says("\x1b");
    let id = &plan_ids(&refusal)[0];
    assert_eq!(ws.json("impact store")["plan_id"], **id);
    assert_eq!(ws.reply("remove store")["diagnostics"][0]["impact"]["plan_id"], **id);
    ws.cli(&format!("remove store --acknowledge {id}")).exits(3).says(&format!("--confirm {id}"));
    ws.cli(&format!("purge store --acknowledge {id} --confirm {id} --delete-data {id}")).exits(3);

    let removal = format!("remove store --acknowledge {id} --confirm {id}");
    assert_fits_schema("receipt", &ws.json(&removal)["receipt"]);
    ws.cli("install store store").ok();
    assert_eq!(ws.inside("store", "cat /data/mark"), "kept");
    ws.cli("status").ok();
    ws.cli(&removal).exits(3).says("stale or used");

    ws.cli("remove site <yes").exits(3).says("add --yes");
    ws.cli("remove site --yes").ok();
    ws.cli("exec site").exits(1).says("Only its data is kept");
    let purge = ws.agreed("purge store");
    ws.cli(purge.split(" --delete-data").next().unwrap()).exits(3);
    ws.cli(&purge).ok();
    ws.cli("install store store").ok();
    assert_eq!(ws.inside("store", "ls /data"), "");

    let connection = "name = \"mail\"\nsocket = \"smtp\"\nvalues = { host = \"mail.test\" }";
    stack.deploy(&[&format!("resource \"plugwire_connection\" \"mail\" {{\n{connection}\n}}")]);
    ws.cli("update store -i smtp=@mail").ok();
    ws.cli("status @mail").ok().says("registered").says("consumer store");
    ws.cli(&ws.agreed("remove @mail")).ok();
    ws.cli("status @mail").exits(1);
    ws.plan().ok().says("1 to add");
}

#[test]
fn a_purge_takes_what_needs_no_consent_and_says_what_it_cannot_take() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    let purge = |name: &str| {
        let id = format!("$(plugwire impact {name} --action purge | sed -n 's/Plan id: .\\(.*\\)./\\1/p')");
        ws.cli(&format!("purge {name} --yes $(for flag in acknowledge confirm delete-data; do for id in {id}; do echo --$flag $id; done; done)")).ok()
    };
    crate::needs::entry(&stack, "own", "memo", "per_edge: true\ndata: { keys: volume }");
    let cache = format!("{}holds_data: false\npurge: [touch, /data/purged]", crate::edges::KV_SOCKET);
    let volume = tiny_compose("    volumes: ['data:/data']\nvolumes: { data: }");
    let provider =
        |name: &str, socket: &str| app(name, &files(&[("compose.yaml", &volume), ("kv.socket.yaml", socket)]));
    let (shared, store) = (provider("shared", &cache), provider("store", &cache.replace("false", "true")));
    let blog = tiny("blog", "", "needs = [\"memo\"]");
    let shop = tiny("shop", "", "integrations = { kv = plugwire_app.shared.ref }");
    let wiki = tiny("wiki", "", "integrations = { kv = plugwire_app.store.ref }");
    configure(ws, crate::needs::CATALOG, &[&shared, &store, &blog, &shop, &wiki]);
    ws.apply().ok();
    configure(ws, crate::needs::CATALOG, &[&shared]);
    ws.apply().ok();

    purge("shop");
    stack.sh("shared-web-1", "test -e /data/purged").ok();
    ws.cli("impact wiki --action purge").ok().says("retained: `wiki").never_says("deleted");

    ws.cli("impact blog --action purge").ok().says("deleted: `blog-own-");
    purge("blog");
    ws.cli("ls").ok().never_says("blog");
    assert!(!stack.volumes().iter().any(|name| name.contains("blog")), "{:?}", stack.volumes());
}
