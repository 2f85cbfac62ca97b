//! Placement, files, updates and refusals.

use std::time::Duration;

use plugwire_tests::{Cli, Load, eventually, repo_path};

use crate::edges::{TO_KV, file_provider};
use crate::on_node;
use crate::stack::*;

fn count(stack: &Stack, kind: &str, prefix: &str) -> usize {
    stack.bed.docker(&[kind, "ls", "--format", "{{.Name}}"]).lines().filter(|name| name.starts_with(prefix)).count()
}

#[test]
fn the_quickstart_runs_with_its_app_and_its_database_on_different_workers() {
    let stack = Stack::with_workers(Cli::Tofu, 2);
    copy_folder(&repo_path("examples/quickstart/."), stack.ws.dir());
    std::fs::remove_file(stack.ws.dir().join("versions.tf")).unwrap();
    let placed = |name: &str, service: &str, node: usize| {
        let compose = format!("services: {{ {service}: {{ {} }} }}", on_node(node));
        format!("resource \"plugwire_app\" \"{name}\" {{\n{}\n}}\n", files(&[("compose.override.yaml", &compose)]))
    };
    let provider = format!("provider \"plugwire\" {{\nmode = \"swarm\"\n{GATEWAY}\n}}\n");
    stack.ws.write("swarm_override.tf", provider + &placed("postgres", "postgres", 1) + &placed("guestbook", "web", 2));
    let applied = stack.converge();

    let node_of = |container: &str| stack.locate(container).0.target();
    assert_eq!(
        ["plugwire-gateway", POSTGRES, "guestbook-web-1"].map(node_of).to_vec(),
        stack.nodes().map(|it| it.target()).collect::<Vec<_>>()
    );
    assert!(stack.page("guestbook.localhost", "/") != stack.page("guestbook.localhost", "/"), "each visit is counted");
    assert_eq!(stack.cat("guestbook-web-1", "/bindings/db/password"), stack.env("guestbook-web-1", "PGPASSWORD"));
    assert!(count(&stack, "secret", "plugwire-file-") > 3 && count(&stack, "config", "plugwire-file-") == 1);

    // Which of the two it is depends on this machine's kernel. Traffic has passed either way.
    let is_encrypted =
        stack.bed.docker(&["network", "inspect", "-f", "{{.Options}}", "guestbook_default"]).contains("encrypted");
    assert_eq!(applied.contains("[unencrypted]"), !is_encrypted);

    stack.ws.env("PLUGWIRE_MODE", "swarm");
    stack.ws.plugwire(&["status"]).ok().says("guestbook working");
    stack.ws.plugwire(&["logs", "postgres"]).ok().says("ready to accept connections");
    stack.ws.plugwire(&["exec", "postgres"]).fails().says("[swarm-unsupported]");

    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    assert_eq!(
        [count(&stack, "secret", ""), count(&stack, "config", "plugwire-file-"), count(&stack, "network", "plugwire-")],
        [0; 3]
    );
    assert!(stack.workers[0].docker(&["volume", "ls", "-q"]).contains("postgres_data"));
}

#[test]
fn an_update_loses_no_request_and_a_bad_one_rolls_back() {
    let stack = Stack::new(Cli::Tofu);
    let blog = |title: &str, start: &str| {
        let more = files(&[
            ("compose.override.yaml", "services: { web: { deploy: { replicas: 2 } } }"),
            ("www/index.html", title),
            ("www/empty", ""),
        ]);
        notes(
            "blog",
            &format!("{more}\n{}\nvars = {{ TITLE = {}, START = \"{start}\" }}", route("blog"), quoted(title)),
        )
    };
    stack.deploy(&[&blog("one", "true")]);
    let load = Load::start(HTTP, "blog.test", "/");
    let title = "{{.Node.ID}} $x";
    stack.deploy(&[&blog(title, "true")]).says("restarts without downtime");
    stack.config(&[&blog("three", "echo broken; exit 3")]);
    stack.ws.apply().fails().says("exit code 3").says("broken").says("[rolled-back]");
    let tally = load.stop();
    assert!(tally.sent > 20 && tally.failures.is_empty(), "{} sent: {:?}", tally.sent, tally.failures);
    assert_eq!(["/", "/cgi-bin/title", "/empty"].map(|path| stack.page("blog.test", path)), [title, title, ""]);

    stack.config(&[&blog(title, "true")]);
    let service = stack.bed.docker(&["service", "ls", "-q", "--filter", "name=blog"]);
    stack.bed.docker(&["service", "scale", "--detach", &format!("{service}=1")]);
    stack.converge().says("was altered");
    assert_eq!(stack.bed.docker(&["service", "ls", "--filter", "name=blog", "--format", "{{.Replicas}}"]), "2/2");
}

#[test]
fn a_provider_restarts_for_new_edges_only_when_its_spare_networks_run_out() {
    let stack = Stack::new(Cli::Tofu);
    let consumers = |count: usize| {
        let body = format!("{TO_KV}\ncount = {count}\nephemeral = true");
        tiny("app", "    stop_signal: SIGKILL", &body).replace("name = \"app\"", "name = \"app${count.index}\"")
    };
    stack.deploy(&[&file_provider("kv", "")]);
    let first = stack.id("kv-web-1");
    stack.deploy(&[&file_provider("kv", ""), &consumers(4)]).never_says("restarts with downtime");
    assert_eq!(stack.id("kv-web-1"), first);
    stack.deploy(&[&file_provider("kv", ""), &consumers(5)]).says("`kv` restarts with downtime");
    for app in ["app0-web-1", "app4-web-1"] {
        eventually("the provider answers", Duration::from_secs(30), || {
            stack.sh(app, "timeout 2 wget -qO- http://$KV_HOST/").success
        });
    }
    assert_eq!(stack.sh("kv-web-1", "ls /data/users").ok().stdout.lines().count(), 5);
}

#[test]
fn a_job_runs_once_beside_its_volume_and_a_preview_takes_its_data_along() {
    let stack = Stack::new(Cli::Tofu);
    let more = format!(
        "    volumes: ['data:/data']\n    depends_on: {{ seed: {{ condition: service_completed_successfully }} }}\n    {}\n  \
         seed: {{ image: 'busybox:1.37', network_mode: none, volumes: ['data:/data'], command: [sh, -c, 'echo ran >> /data/log'] }}\nvolumes: {{ data: }}",
        on_node(1)
    );
    stack.deploy(&[&tiny("blog", &more, "ephemeral = true")]);
    // A job runs again when its volume seems lost, and not when only another service is.
    stack.bed.docker(&["config", "rm", "plugwire-volume-blog_data-swarm"]);
    stack.converge();
    stack.remove("blog-web-1");
    stack.converge();
    assert_eq!(
        (stack.cat("blog-web-1", "/data/log"), stack.volumes()),
        ("ran\nran\n".into(), vec!["blog_data-swarm".into()])
    );
    stack.ws.env("PLUGWIRE_MODE", "swarm");
    stack.ws.env("PLUGWIRE_PASSPHRASE", "a phrase");
    stack.ws.plugwire(&["backup", "blog", "-o", "blog.age"]).fails().says("`blog_data-swarm`, which is on a node");
    stack.ws.plugwire(&["backup", "blog", "-o", "blog.age", "--partial"]).ok();
    stack.ws.destroy().ok();
    assert_eq!(
        (stack.volumes().len(), count(&stack, "config", "plugwire-")),
        (0, 1),
        "only the verdict on encryption is left"
    );
}

#[test]
fn what_a_swarm_cannot_do_is_refused_by_name_at_plan() {
    let stack = Stack::new(Cli::Tofu);
    let more = "    build: { dockerfile_inline: FROM scratch }\n    privileged: true\n    ports: ['127.0.0.1:80:80']\n    \
                volumes: ['./data:/data', '/srv/data:/srv']\n    deploy: { endpoint_mode: vip }";
    stack.config(&[&tiny("blog", more, "")]);
    let refusal = stack.ws.plan().fails().says("[swarm-unsupported]");
    for name in
        ["`build`", "`privileged`", "`ports: 127.0.0.1`", "`./data`", "`/srv/data`", "`deploy.endpoint_mode: vip`"]
    {
        refusal.clone().says(name);
    }

    let blog = |body: &str| tiny("blog", "    volumes: ['data:/data']\nvolumes: { data: }", body);
    stack.deploy(&[&blog("mode = \"engine\"")]);
    stack.config(&[&blog("")]);
    stack.ws.plan().fails().says("on the Swarm at").says("Its data does not move");
    stack.deploy_consenting(&[&blog("")]);
    assert!(stack.volumes().contains(&"blog_data".into()));
    stack.forget_state();
    stack.ws.env("DOCKER_HOST", stack.workers[0].target());
    stack.ws.plan().fails().says("is not the manager of a Swarm");
}

#[test]
fn a_host_path_is_guarded_a_job_is_retried_and_a_failure_has_its_cause() {
    let stack = Stack::new(Cli::Terraform);
    let data = stack.bed.dir().join("data");
    std::fs::create_dir(&data).unwrap();
    let home = stack.bed.docker(&["info", "-f", "{{.Name}}"]);
    let placed = format!(
        "volumes: ['{}:/data'], deploy: {{ placement: {{ constraints: [node.hostname=={home}] }} }}",
        data.display()
    );
    let store = |image: &str| {
        let compose = format!(
            "services:\n  db: {{ image: '{image}', init: true, command: [sleep, '999'], {placed} }}\n  \
             seed: {{ image: 'busybox:1.37', restart: on-failure, command: [sh, -c, '! mkdir /data/tried'], {placed} }}"
        );
        let manifest = "{ jobs: [seed], preflight: { db: [sh, -c, 'ls /data; false'] } }";
        app("store", &files(&[("compose.yaml", &compose), ("plugwire.yaml", manifest)]))
    };
    stack.deploy(&[&store("busybox:1.37")]);
    assert!(stack.inspect("store-db-1", "{{.HostConfig.PortBindings}}").contains("9/udp"), "it has a latch");

    let sick = r#"{ services: { web: { image: 'busybox:1.37', restart: 'no', command: [sh, -c, 'trap "exit 0" TERM; sleep 999 & wait'],
        healthcheck: { test: 'false', interval: 1s, retries: 1 } } } }"#;
    let (sick, mistyped) = (
        app("sick", &files(&[("compose.yaml", sick)])),
        tiny("typo", "    entrypoint: absent", "").replace("init: true", "init: false"),
    );
    stack.config(&[&store("caddy:2.11.2-alpine"), &sick, &mistyped]);
    stack
        .ws
        .apply()
        .fails()
        .says("[image-refused]")
        .says("tried")
        .says("`sick` is unhealthy")
        .says("executable file not found");

    stack.bed.docker(&["node", "update", "--availability", "pause", &home]);
    stack.config(&[&store("busybox:1.37"), &tiny("blog", "", "hosts = { \"blog.test\" = \"web\" }")]);
    stack.ws.apply().fails().says("the gateway would settle on");
}
