//! Engines that are reached over SSH, over TLS, or through a Docker context.

use std::time::Duration;

use plugwire_tests::{Cli, Fault, FaultKind, Proxy, Running, Sshd, TlsEndpoint, both_clis, eventually};

use crate::stack::*;

both_clis!(a_host_made_in_the_same_run_is_waited_for, for_each_spans_hosts_and_dropping_one_cleans_only_that_one);

fn target(address: &str) -> String {
    format!("target = \"{address}\"")
}

/// A stack that can reach its engine only over SSH.
pub fn remote(cli: Cli, settings: &[&str]) -> (Stack, Sshd) {
    let stack = Stack::new(cli);
    let sshd = Sshd::start_with(&stack.bed, settings);
    sshd.authorize(&stack.ws);
    stack.ws.env("DOCKER_HOST", sshd.target());
    (stack, sshd)
}

/// The `ssh` processes of a workspace.
fn clients(stack: &Stack) -> usize {
    let commands = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    commands.filter(|command| String::from_utf8_lossy(command).contains(stack.ws.home().to_str().unwrap())).count()
}

fn many(count: usize) -> String {
    tiny("many", "", &format!("count = {count}")).replace("name = \"many\"", "name = \"app${count.index}\"")
}

#[test]
fn thirty_apps_share_one_connection_and_leave_no_process() {
    let (stack, sshd) = remote(Cli::Tofu, &[]);
    stack.config(&[&many(30)]);
    stack.ws.run(&["apply", "-auto-approve", "-parallelism=30"]).ok();
    assert_eq!(
        (stack.containers().len(), sshd.connections(), clients(&stack)),
        (30, 2, 0),
        "one to plan and one to apply"
    );
    stack.ws.assert_settled();
    assert_eq!(sshd.connections(), 3);

    stack.config(&[&many(1), &notes("slow", "vars = { START = \"sleep 1d\" }")]);
    let run = stack.ws.spawn(&["apply", "-auto-approve", "-target=plugwire_app.slow"]);
    eventually("the app starts", Duration::from_secs(60), || stack.containers().contains(&"slow-web-1".into()));
    assert_eq!(clients(&stack), 1);
    run.kill();
    eventually("ssh ends with the provider", Duration::from_secs(20), || clients(&stack) == 0);
}

#[test]
fn a_host_that_forbids_forwarding_works_too() {
    let (stack, sshd) = remote(Cli::Terraform, &["DisableForwarding yes"]);
    stack.config(&[&many(12)]);
    stack.ws.run(&["apply", "-auto-approve", "-parallelism=30"]).ok();
    assert_eq!((stack.containers().len(), sshd.connections()), (12, 2));
    eventually("every ssh ends", Duration::from_secs(20), || clients(&stack) == 0);
}

#[test]
fn an_unknown_host_key_is_refused() {
    let (stack, sshd) = remote(Cli::Tofu, &[]);
    sshd.forget_host_key(&stack.ws);
    stack.config(&[&tiny("one", "", "")]);
    stack.ws.apply().fails().says("Host key verification failed");
    stack.assert_nothing_runs();
}

#[test]
fn a_dropped_or_hung_connection_ends_in_a_clear_error() {
    let (stack, sshd) = remote(Cli::Tofu, &[]);
    let mishaps: [(&str, &dyn Fn()); 2] = [("dropped", &|| sshd.kill()), ("hung", &|| sshd.freeze())];
    for (name, mishap) in mishaps {
        stack.config(&[&notes(name, "vars = { START = \"sleep 1d\" }")]);
        let run = stack.ws.spawn(&["apply", "-auto-approve"]);
        eventually("the app starts", Duration::from_secs(60), || stack.containers().contains(&format!("{name}-web-1")));
        mishap();
        run.wait().fails().says("[engine-unreachable]");
        sshd.restart(&stack.bed);
    }
    stack.deploy(&[&notes("dropped", ""), &notes("hung", "")]);
}

#[test]
fn an_engine_that_stops_answering_ends_in_a_clear_error() {
    let stack = Stack::new(Cli::Terraform);
    let proxy = Proxy::start(&stack.bed);
    configure(&stack.ws, &target(&proxy.target()), &[&tiny("one", "", "")]);
    proxy.arm(Fault { nth: 1, filter: |call| call.ends_with("/start"), kind: FaultKind::Hang });
    stack.ws.apply().fails().says("[engine-unreachable]").says("no answer came in time");
}

fn a_host_made_in_the_same_run_is_waited_for(cli: Cli) {
    let (stack, sshd) = remote(cli, &[]);
    sshd.kill();
    let machine = format!("resource \"terraform_data\" \"machine\" {{ input = \"{}\" }}\n", sshd.target());
    configure(&stack.ws, "target = terraform_data.machine.output", &[&machine, &tiny("one", "", "")]);
    stack.ws.plan().ok().says("2 to add").never_says("Warning");
    let run = stack.ws.spawn(&["apply", "-auto-approve"]);
    eventually("the apply waits", Duration::from_secs(60), || run.text().contains("plugwire_app.one: Creating"));
    std::thread::sleep(Duration::from_secs(2));
    sshd.restart(&stack.bed);
    run.wait().ok();
    stack.ws.assert_settled();
    assert_eq!(stack.containers(), ["one-web-1"]);
}

fn for_each_spans_hosts_and_dropping_one_cleans_only_that_one(cli: Cli) {
    let stack = Stack::new(cli);
    let beds = [stack.bed.another(), stack.bed.another()];
    let sshd = Sshd::start(&beds[1]);
    sshd.authorize(&stack.ws);
    let spread = |hosts: &[(&str, String)]| {
        let entries: String = hosts.iter().map(|(key, address)| format!("{key} = \"{address}\"\n")).collect();
        tiny("one", "", &format!("for_each = {{\n{entries}}}\ntarget = each.value"))
    };
    let running = || [&stack.bed, &beds[0], &beds[1]].map(|bed| bed.docker(&["ps", "-aq"]));
    stack.deploy(&[&spread(&[("a", stack.bed.target()), ("b", beds[0].target()), ("c", sshd.target())])]);
    let [a, b, c] = running();
    assert!(![&a, &b, &c].contains(&&String::new()));

    // `c` is the same engine under a new address, and `a` then moves to another engine.
    stack
        .deploy(&[&spread(&[("a", stack.bed.target()), ("c", beds[1].target())])])
        .says("0 added, 1 changed, 1 destroyed");
    assert_eq!(running(), [a, String::new(), c]);
    stack
        .deploy(&[&spread(&[("a", beds[0].target()), ("c", beds[1].target())])])
        .says("1 added, 0 changed, 1 destroyed");
    assert_eq!(running().map(|ids| ids.is_empty()), [true, false, false]);
}

#[test]
fn tcp_needs_tls_and_a_docker_context_is_followed() {
    let stack = Stack::new(Cli::Tofu);
    let endpoint = TlsEndpoint::start(&stack.bed);
    configure(&stack.ws, &target(&endpoint.target()), &[&tiny("one", "", "")]);
    stack.ws.apply().fails().says("needs TLS files");
    stack.ws.env("DOCKER_CERT_PATH", endpoint.cert_path().to_str().unwrap());
    stack.converge();

    ["DOCKER_CERT_PATH", "DOCKER_HOST"].into_iter().for_each(|name| stack.ws.env_remove(name));
    let files = endpoint.cert_path().display();
    let settings = format!("host={},ca={files}/ca.pem,cert={files}/cert.pem,key={files}/key.pem", endpoint.target());
    for command in [&["context", "create", "far", "--docker", &settings][..], &["context", "use", "far"]] {
        Running::start(stack.ws.command("docker").args(command)).wait().ok();
    }
    stack.deploy(&[&tiny("one", "", ""), &tiny("two", "", "")]).says("1 added, 0 changed");
    assert_eq!(stack.attributes("two")["target"], endpoint.target());
    stack.ws.env("DOCKER_CONTEXT", "absent");
    stack.ws.plan().fails().says("the Docker context \"absent\" does not exist");
}
