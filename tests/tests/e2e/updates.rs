//! Replacing containers: without downtime, after migrations, and back again when it fails.

use std::time::Duration;

use plugwire_tests::{Cli, Load, eventually, http};

use crate::stack::*;

fn blog(body: &str) -> String {
    notes("blog", &format!("{}\n{body}", route("blog")))
}

fn compose_app(name: &str, compose: &str, body: &str) -> String {
    app(name, &format!("{}\n{body}", files(&[("compose.yaml", compose)])))
}

/// Makes `image` from the stand-in, with one more label so that its id differs.
pub fn derive_image(stack: &Stack, base: &str, image: &str, change: &str) {
    let container = stack.bed.docker(&["create", base, "true"]);
    stack.bed.docker(&["commit", "-c", change, &container, image]);
    stack.bed.docker(&["rm", "-v", &container]);
}

#[test]
fn twenty_redeploys_under_load_fail_no_request_and_a_bad_one_changes_nothing() {
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&blog("")]);
    let load = Load::start(HTTP, "blog.test", "/cgi-bin/title");
    for round in 1..=20 {
        stack.config(&[&blog(&format!("vars = {{ TITLE = \"{round}\" }}"))]);
        stack.ws.apply().ok();
        assert_eq!(stack.page("blog.test", "/cgi-bin/title"), round.to_string());
    }
    let serving = stack.generations();
    for (bad, message) in
        [("IMAGE = \"127.0.0.1:1/absent:1\"", "[image-unavailable]"), ("START = \"exit 7\"", "exit code 7")]
    {
        stack.config(&[&blog(&format!("vars = {{ TITLE = \"bad\", {bad} }}"))]);
        stack.ws.apply().fails().says(message);
        assert_eq!(stack.generations(), serving);
        stack.ws.plan().ok().says("1 to change");
    }
    let tally = load.stop();
    assert!(tally.sent > 200 && tally.failures.is_empty(), "{} sent: {:?}", tally.sent, tally.failures);
    let reloads = stack.bed.try_docker(&["logs", "plugwire-gateway"]).text.matches("load complete").count();
    assert_eq!(reloads, 1, "a redeploy does not reload the gateway");
}

#[test]
fn a_request_under_way_is_drained() {
    let stack = Stack::new(Cli::Terraform);
    stack.deploy(&[&blog("vars = { TITLE = \"old\" }")]);
    let slow = std::thread::spawn(|| http::get(HTTP, "blog.test", "/cgi-bin/title?8").unwrap());
    eventually("the request arrives", Duration::from_secs(10), || stack.sh("blog-web-1", "pidof sleep").success);
    stack.deploy(&[&blog("vars = { TITLE = \"new\" }")]);
    let answer = slow.join().unwrap();
    assert_eq!((answer.status, &*answer.body), (200, "old"));
}

#[test]
fn the_health_wait_ends_rightly() {
    let stack = Stack::new(Cli::Tofu);
    let service = |keys: &str| {
        compose_app(
            "one",
            &format!("services:\n  main: {{ image: 'busybox:1.37', init: true, {keys} }}"),
            if keys.contains("test: 'sleep") { "timeouts = { create = \"10s\" }" } else { "" },
        )
    };
    let failures = [
        ("command: [sh, -c, 'echo last words; exit 1']", "exited with code 1"),
        ("command: [sh, -c, 'echo last words; exit 2'], restart: always", "keeps crashing, last with exit code 2"),
        (
            "command: [sh, -c, 'echo last words; sleep 1d'], healthcheck: { test: 'false', interval: 1s, retries: 2 }",
            "is unhealthy",
        ),
        (
            "command: [sh, -c, 'echo last words; sleep 1d'], healthcheck: { test: 'sleep 1d', interval: 1h }",
            "was not ready within `timeouts`",
        ),
    ];
    for (keys, message) in failures {
        stack.config(&[&service(keys)]);
        stack.ws.apply().fails().says("the service `main` of `one`").says(message).says("last words");
        assert_eq!(
            (stack.containers(), stack.networks(), stack.volumes()),
            Default::default(),
            "a failed create undoes itself"
        );
        assert!(stack.attributes("one").is_null(), "nothing is tainted");
    }
    stack.deploy(&[&service("command: 'true'")]);
    stack.deploy(&[&service("command: [sleep, 1d]")]);
    stack.deploy(&[&service("command: [sleep, 1d], healthcheck: { test: 'true', interval: 1h }")]);
}

#[test]
fn a_migration_runs_once_before_its_dependants_while_the_old_ones_serve() {
    let stack = Stack::new(Cli::Terraform);
    let compose = r#"
services:
  migrate:
    image: busybox:1.37
    command: [sh, -c, 'echo "${SCHEMA} saw $$(wget -qO- http://web/version || echo nothing)" >> /log/runs; test ${SCHEMA} != bad']
    volumes: ['log:/log']
  web:
    image: busybox:1.37
    init: true
    command: [sh, -c, 'echo ${SCHEMA}${MORE:-} > /tmp/version; exec httpd -f -h /tmp']
    healthcheck: { test: 'wget -qO- http://127.0.0.1/version' }
    volumes: ['log:/log:ro']
    depends_on: { migrate: { condition: service_completed_successfully } }
volumes: { log: }
"#;
    let shop = |vars: &str| compose_app("shop", compose, &format!("vars = {{ {vars} }}"));
    stack.deploy(&[&shop("SCHEMA = \"1\"")]);
    stack.deploy(&[&shop("SCHEMA = \"2\"")]).says("job `migrate` runs");
    stack.bed.docker(&["container", "prune", "-f"]);
    stack.deploy(&[&shop("SCHEMA = \"2\", MORE = \"b\"")]).never_says("job `migrate` runs");
    let serving = stack.id("shop-web-1");
    stack.config(&[&shop("SCHEMA = \"bad\"")]);
    stack.ws.apply().fails().says("the job `migrate` of `shop` exited with code 1").says("[job-failed]");
    assert_eq!(stack.id("shop-web-1"), serving);
    assert_eq!(stack.cat("shop-web-1", "/log/runs"), "1 saw nothing\n2 saw 1\nbad saw 2b\n");
}

#[test]
fn the_whole_app_rolls_back_unless_a_newer_image_opened_its_data() {
    let stack = Stack::new(Cli::Tofu);
    derive_image(&stack, "busybox:1.37", "newer:1", "LABEL newer=1");
    let compose = r#"
services:
  store: { image: '${IMAGE:-busybox:1.37}', init: true, command: [sleep, 1d], environment: ['V=${V}'], volumes: ['data:/data', './v:/v:ro'], healthcheck: { test: 'true' } }
  web: { image: 'busybox:1.37', init: true, command: [sh, -c, 'test ${V} = 1 && sleep 1d'], healthcheck: { test: 'test ${V} = 1' }, depends_on: [store] }
volumes: { data: }
"#;
    let shop = |version: &str, vars: &str, more: &str| {
        let folder = files(&[("compose.yaml", compose), ("v/file", version), (&format!("v/only-{version}"), "")]);
        app("shop", &format!("{folder}\nvars = {{ V = \"{version}\", {vars} }}\n{more}"))
    };
    let assert_old_serves = || {
        assert_eq!(stack.sh("shop-store-1", "echo $V $(cat /v/file) $(ls /v)").ok().stdout, "1 1 file only-1\n");
        assert_eq!(stack.bed.docker(&["ps", "--format", "{{.Names}}"]).lines().count(), stack.containers().len());
    };
    stack.deploy(&[&shop("1", "", "")]);
    stack.config(&[&shop("2", "", "")]);
    stack.ws.apply().fails().says("restarts with downtime").says("[rolled-back]");
    assert_old_serves();

    stack.config(&[&shop("2", "IMAGE = \"newer:1\"", "")]);
    stack.ws.apply().fails().says("[rollback-halted]").says("A newer image has opened the data of the service `store`");
    assert_eq!(stack.inspect("shop-store-1", "{{.State.Status}}"), "exited");
    stack.deploy(&[&shop("1", "", "")]);
    stack.config(&[&shop("2", "IMAGE = \"newer:1\"", "on_failure = \"rollback\"")]);
    stack.ws.apply().fails().says("[rolled-back]");
    assert_old_serves();
}

#[test]
fn a_hundred_wired_apps_fit_a_stock_engine_and_destroy_frees_every_subnet() {
    let stack = Stack::new(Cli::Tofu);
    let plain = files(&[
        ("compose.yaml", &tiny_compose("")),
        ("kv.socket.yaml", "{ service: web, port: 80, env: { KV_HOST: '{{ host }}' } }"),
    ]);
    let many = tiny("many", "", &format!("count = 100\n{}", crate::edges::TO_KV))
        .replace("name = \"many\"", "name = \"app${count.index}\"");
    stack.deploy(&[&app("kv", &plain), &many]);
    assert_eq!(stack.networks().len(), 201);
    for consumer in ["app0-web-1", "app99-web-1"] {
        stack.sh(consumer, "wget -qO- http://$KV_HOST/").ok();
    }
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
}

#[test]
fn a_preflight_sees_the_data_that_the_new_revision_would_open() {
    let stack = Stack::new(Cli::Tofu);
    let store = |image: &str, source: &str| {
        let compose = tiny_compose(&format!("    volumes: ['{source}:/data']")).replace("busybox:1.37", image);
        let manifest = "preflight: { web: [sh, -c, 'cat /data/mark; false'] }";
        app("store", &files(&[("compose.yaml", &compose), ("plugwire.yaml", manifest)]))
    };
    stack.deploy(&[&store("busybox:1.37", "./old")]);
    stack.sh("store-web-1", "echo old-format > /data/mark").ok();
    stack.config(&[&store("postgres:18.3-alpine", "./old")]);
    stack.consent_to(&stack.ws.plan());
    stack.ws.apply().fails().says("[image-refused]").says("old-format");
    stack.deploy_consenting(&[&store("postgres:18.3-alpine", "./new")]);
}
