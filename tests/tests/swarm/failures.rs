//! Nodes, leaders and runs that die.

use std::time::Duration;

use plugwire_tests::{Cli, Fault, FaultKind, Proxy, eventually, plug_in};

use crate::edges::{TO_KV, file_provider};
use crate::on_node;
use crate::stack::*;

const LONG: Duration = Duration::from_secs(180);
const ROUTED: &str = "hosts = { \"blog.test\" = \"web\" }";
const ON_WORKERS: &str = "    deploy: { placement: { constraints: [node.labels.n!=0] } }";

fn three_nodes() -> Stack {
    let stack = Stack::with_workers(Cli::Tofu, 2);
    stack.forgo_encryption();
    stack
}

#[test]
fn a_stateless_app_leaves_a_dead_worker_and_one_with_data_waits_for_its_own() {
    let stack = three_nodes();
    // It takes a while to stop, and notes if another has the volume open as it starts.
    let script = "[ ! -e /data/open ] || touch /data/shared; touch /data/open; trap 'sleep 5; rm /data/open; exit' TERM; \"$$@\" & wait";
    let store = |more: &str| {
        let entrypoint = format!("    entrypoint: [sh, -c, {}, sh]\n", serde_json::json!(script));
        tiny("store", &format!("{ON_WORKERS}\n{entrypoint}{more}    volumes: ['data:/data']\nvolumes: {{ data: }}"), "")
    };
    let blog = tiny("blog", ON_WORKERS, ROUTED);
    stack.deploy(&[&store(""), &blog]);
    stack.sh("store-web-1", "echo kept > /data/mark").ok();

    let home = stack.locate("store-web-1").0;
    plug_in(home, false);
    eventually("the plan says so", LONG, || stack.ws.plan().contains("which has its data and is down"));
    stack.config(&[&store("    hostname: changed\n"), &blog]);
    stack.ws.apply().fails().says("[node-down]");
    assert_eq!(
        stack.volumes().iter().filter(|name| *name == "store_data-swarm").count(),
        1,
        "no other node has made it anew"
    );
    plug_in(home, true);
    stack.config(&[&store(""), &blog]);
    eventually("it is back with no apply", LONG, || stack.ws.run(&["plan", "-detailed-exitcode"]).success);
    assert_eq!(stack.sh("store-web-1", "cat /data/mark; ls /data").ok().stdout, "kept\nmark\nopen\n");

    stack.deploy(&[&blog]);
    let before = stack.page("blog.test", "/");
    stack.locate("blog-web-1").0.kill();
    eventually("another worker serves it", LONG, || stack.status("blog.test", "/") == Some(200));
    assert_ne!(stack.page("blog.test", "/"), before);
    stack.ws.assert_settled();
}

#[test]
fn after_the_leader_dies_another_manager_plans_nothing_and_applies() {
    let stack = three_nodes();
    for worker in &stack.workers {
        stack.bed.docker(&["node", "promote", &worker.docker(&["info", "-f", "{{.Swarm.NodeID}}"])]);
        eventually("it manages", LONG, || worker.try_docker(&["node", "ls"]).success);
    }
    let kv =
        file_provider("kv", "").replace("    volumes: ['data", &format!("    {}\\n    volumes: ['data", on_node(1)));
    let blog = |text: &str| tiny("blog", ON_WORKERS, &format!("{TO_KV}\n{ROUTED}\nrotate = {{ kv = \"{text}\" }}"));
    let point_at = |node: usize| stack.ws.env("DOCKER_HOST", stack.workers[node].target());
    // The gateway settles on the manager of the first route, and must outlive the leader.
    point_at(0);
    stack.deploy(&[&kv, &blog("a")]);
    stack.ws.env("DOCKER_HOST", stack.bed.target());
    stack.converge();

    assert_eq!(stack.bed.docker(&["node", "inspect", "-f", "{{.ManagerStatus.Leader}}", "self"]), "true");
    stack.bed.kill();
    point_at(1);
    eventually("there is a new leader", LONG, || {
        stack.workers[1].try_docker(&["node", "ls", "--format", "{{.Status}}"]).stdout.matches("Ready").count() == 2
    });
    stack.ws.assert_settled();

    stack.deploy(&[&kv, &blog("b")]);
    assert_eq!(stack.sh("kv-web-1", "ls /data/users").ok().stdout.trim(), stack.env("blog-web-1", "KV_USER"));
    let page = stack.workers[0].inside(|| stack.page("blog.test", "/"));
    assert_eq!(page, stack.sh("blog-web-1", "hostname").ok().stdout.trim());
}

#[test]
fn an_apply_that_is_killed_half_way_is_finished_by_the_next() {
    let stack = three_nodes();
    let proxy = Proxy::start(&stack.bed);
    stack.ws.env("DOCKER_HOST", proxy.target());
    let kv =
        file_provider("kv", "").replace("    volumes: ['data", &format!("    {}\\n    volumes: ['data", on_node(1)));
    let blog = |round: usize| tiny("blog", "", &format!("{TO_KV}\n{ROUTED}\nrotate = {{ kv = \"{round}\" }}"));
    let check = || {
        assert_eq!(stack.containers(), ["blog-web-1", "kv-web-1", "plugwire-gateway"]);
        assert_eq!(stack.sh("kv-web-1", "ls /data/users").ok().stdout.trim(), stack.env("blog-web-1", "KV_USER"));
        assert_eq!(stack.page("blog.test", "/"), stack.sh("blog-web-1", "hostname").ok().stdout.trim());
    };

    stack.config(&[&kv, &blog(0)]);
    let run = stack.ws.spawn(&["apply", "-auto-approve"]);
    eventually("the consumer starts", LONG, || stack.containers().contains(&"blog-web-1".into()));
    run.kill();
    run.wait().fails();
    proxy.advance_clock(Duration::from_secs(1000));
    stack.converge();
    check();

    // While the grant's errand runs, and once the old service is told to stop.
    let cuts: [fn(&str) -> bool; 2] = [
        |call| call == "POST /services/create",
        |call| call.starts_with("POST /services/") && call.ends_with("/update"),
    ];
    for (round, filter) in cuts.into_iter().enumerate() {
        stack.config(&[&kv, &blog(round + 1)]);
        proxy.arm(Fault { nth: 1, filter, kind: FaultKind::CutAfter });
        stack.ws.apply().fails();
        proxy.reset();
        proxy.advance_clock(Duration::from_secs(1000));
        stack.converge();
        check();
    }
}
