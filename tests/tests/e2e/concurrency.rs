//! Two runs, or two generations of one resource, on one target.

use std::time::Duration;

use plugwire_tests::{Cli, Output, Proxy, Workspace, both_clis, eventually};

use crate::edges::{TO_KV, file_provider};
use crate::stack::*;

both_clis!(renaming_replacing_and_moving_keep_the_app, takeover_needs_the_same_settings_or_the_same_owner);

fn apply_together(workspaces: [&Workspace; 2]) -> [Output; 2] {
    workspaces.map(|ws| ws.spawn(&["apply", "-auto-approve"])).map(|run| run.wait())
}

#[test]
fn two_pipelines_share_a_host_a_provider_and_the_gateway() {
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&postgres("postgres")]);
    let pipelines = [stack.second_workspace(), stack.second_workspace()];
    let names = [["a1", "a2", "a3"], ["b1", "b2", "b3"]];
    for (ws, names) in pipelines.iter().zip(names) {
        let apps = names.map(|name| notes(name, &format!("integrations = {{ db = \"postgres\" }}\n{}", route(name))));
        configure(ws, GATEWAY, &[&apps.concat()]);
    }
    // The provider is replaced while its consumers arrive.
    stack.config(&[&app(
        "postgres",
        "source = \"builtin:postgres\"\nports = { \"127.0.0.1:5439\" = \"postgres:5432\" }",
    )]);
    let provider = stack.ws.spawn(&["apply", "-auto-approve"]);
    drop(apply_together(pipelines.each_ref()).map(Output::ok));
    provider.wait().ok();
    for name in names.concat() {
        assert_eq!(stack.page(&format!("{name}.test"), "/cgi-bin/sql"), stack.login_of(name).user);
    }
    pipelines.iter().chain([&stack.ws]).for_each(Workspace::assert_settled);

    let destroys: Vec<_> =
        pipelines.iter().chain([&stack.ws]).map(|ws| ws.spawn(&["destroy", "-auto-approve"])).collect();
    destroys.into_iter().for_each(|run| drop(run.wait().ok()));
    stack.assert_nothing_runs();
}

#[test]
fn two_pipelines_on_one_app_take_turns() {
    let stack = Stack::new(Cli::Terraform);
    let other = stack.second_workspace();
    let resources = [file_provider("kv", ""), tiny("blog", "", TO_KV)].concat();
    stack.config(&[&resources]);
    configure(&other, GATEWAY, &[&resources]);
    drop(apply_together([&stack.ws, &other]).map(Output::ok));
    assert_eq!(stack.containers(), ["blog-web-1", "kv-web-1"]);
    assert_eq!(stack.sh("kv-web-1", "ls /data/users").ok().stdout.trim(), stack.env("blog-web-1", "KV_USER"));
    assert_eq!(stack.attributes("blog")["id"], attributes(&other, "blog")["id"]);
}

#[test]
fn of_two_claims_on_one_hostname_one_wins() {
    let stack = Stack::new(Cli::Tofu);
    let other = stack.second_workspace();
    let hosts = "hosts = { \"shop.test\" = \"web\" }";
    stack.config(&[&tiny("one", "", hosts)]);
    configure(&other, GATEWAY, &[&tiny("two", "", hosts)]);
    let [one, two] = apply_together([&stack.ws, &other]);
    let (winner, loser) = if one.success { ("one-web-1", two) } else { ("two-web-1", one) };
    loser.fails().says("[host-claimed]");
    assert_eq!(stack.page("shop.test", "/"), &stack.id(winner)[..12]);
    assert_eq!(stack.containers().len(), 2);
}

fn renaming_replacing_and_moving_keep_the_app(cli: Cli) {
    let stack = Stack::new(cli);
    let labelled = |label: &str, body: &str| file_provider("kv", body).replacen("\"kv\"", &format!("\"{label}\""), 1);
    let is_intact = || {
        assert_eq!((stack.containers(), stack.cat("kv-web-1", "/data/mark")), (vec!["kv-web-1".into()], "kept".into()))
    };
    stack.deploy(&[&labelled("a", "")]);
    stack.sh("kv-web-1", "printf kept > /data/mark").ok();

    // The create and the delete of a renamed resource come in any order.
    stack.config(&[&labelled("b", "")]);
    stack.ws.run(&["apply", "-auto-approve", "-parallelism=1"]).ok();
    is_intact();
    stack.deploy(&[&labelled("c", "vars = { CHANGED = \"1\" }")]);
    is_intact();

    let first = labelled("c", "vars = { CHANGED = \"1\" }\nlifecycle { create_before_destroy = true }");
    stack.config(&[&first]);
    stack.ws.run(&["apply", "-auto-approve", "-replace=plugwire_app.c"]).ok().says("[token-stale]");
    is_intact();

    let before = stack.generations();
    let moved = "moved {\nfrom = plugwire_app.c\nto = plugwire_app.d\n}\n";
    stack.deploy(&[&labelled("d", "vars = { CHANGED = \"1\" }"), moved]).says("0 added, 0 changed, 0 destroyed");
    assert_eq!(stack.generations(), before);
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
}

fn takeover_needs_the_same_settings_or_the_same_owner(cli: Cli) {
    let stack = Stack::new(cli);
    let blog = |n: u8| tiny("blog", "    environment: { N: '${N}' }", &format!("vars = {{ N = \"{n}\" }}"));
    configure(&stack.ws, "owner = \"us\"", &[&blog(1)]);
    stack.converge();
    let (before, other) = (stack.generations(), stack.second_workspace());

    configure(&other, "owner = \"them\"", &[&blog(2)]);
    other.apply().fails().says("[app-exists]").says("import it with the id \"blog\"");
    assert_eq!(stack.generations(), before);
    configure(&other, "owner = \"us\"", &[&blog(2)]);
    other.apply().ok();
    assert_eq!(stack.env("blog-web-1", "N"), "2");

    stack.ws.apply().fails().says("[token-stale]");
    stack.ws.destroy().ok().says("[token-stale]");
    assert_eq!(stack.env("blog-web-1", "N"), "2");
    other.assert_settled();
}

#[test]
fn a_run_that_stalls_loses_its_lease_and_stops() {
    let stack = Stack::new(Cli::Tofu);
    let (proxy, other) = (Proxy::start(&stack.bed), stack.second_workspace());
    let provider = format!("owner = \"us\"\ntarget = \"{}\"", proxy.target());
    configure(&stack.ws, &provider, &[&notes("blog", "vars = { TITLE = \"stalled\", START = \"sleep 3\" }")]);
    let stalled = stack.ws.spawn(&["apply", "-auto-approve"]);
    eventually("the app starts", Duration::from_secs(60), || stack.bed.docker(&["ps"]).contains("blog-web-1"));
    stalled.suspend();
    proxy.advance_clock(Duration::from_secs(30));
    configure(&other, &provider, &[&notes("blog", "vars = { TITLE = \"second\" }")]);
    other.apply().ok();

    let before = stack.generations();
    stalled.resume();
    stalled.wait().fails();
    assert_eq!((stack.generations(), stack.env("blog-web-1", "TITLE")), (before, "second".into()));
    other.assert_settled();
}

#[test]
fn a_row_that_was_changed_from_elsewhere_is_drift() {
    let stack = Stack::new(Cli::Terraform);
    let other = stack.second_workspace();
    stack.deploy(&[&notes("blog", "vars = { TITLE = \"ours\" }")]);
    configure(&other, "", &[&notes("blog", "vars = { TITLE = \"theirs\", EXTRA = \"1\" }")]);
    other.run(&["import", "plugwire_app.blog", "blog"]).ok();
    other.apply().ok();
    stack.converge().says("the row `EXTRA` of `vars` was changed from elsewhere").says("the row `TITLE` of `vars`");
    assert_eq!(stack.env("blog-web-1", "TITLE"), "ours");
}
