//! What is changed behind Plugwire's back.

use std::time::Duration;

use plugwire_tests::{Cli, eventually};

use crate::stack::*;

fn wired_blog(cli: Cli) -> Stack {
    let stack = Stack::new(cli);
    stack.deploy(&[&postgres("postgres"), &notes("blog", &format!("{WIRED}\n{}", route("blog")))]);
    stack.mark("blog");
    stack
}

pub fn remove_records(stack: &Stack) {
    for name in
        stack.volumes().iter().filter(|name| name.starts_with("plugwire-record.") || name.starts_with("plugwire-blob."))
    {
        stack.bed.docker(&["volume", "rm", name]);
    }
}

#[test]
fn each_alteration_is_named_and_repaired() {
    let stack = wired_blog(Cli::Terraform);
    let (docker, user) = (|words: &[&str]| drop(stack.bed.docker(words)), stack.login_of("blog").user);
    docker(&["network", "create", "theirs"]);
    let edge = stack.network_like("plug-db");
    let unroute = "echo '{}' > /tmp/empty.json && caddy reload --config /tmp/empty.json";
    let alterations: [(&dyn Fn(), &str); 8] = [
        (&|| docker(&["update", "--restart=no", "blog-web-1"]), "service `web` was altered"),
        (&|| docker(&["rename", "blog-web-1", "mine-now"]), "service `web` was renamed"),
        (&|| docker(&["pause", "blog-web-1"]), "service `web` is paused"),
        (&|| docker(&["network", "connect", "theirs", "blog-web-1"]), "is not on the networks that it should be on"),
        (&|| docker(&["network", "disconnect", &edge, POSTGRES]), "the provider of plug `db` is not on its network"),
        (&|| drop(stack.admin_sql(POSTGRES, &format!("DROP ROLE {user}"))), "the login of plug `db` is missing"),
        (&|| drop(stack.sh("plugwire-gateway", unroute).ok()), "the gateway does not serve"),
        (&|| drop(stack.sh("plugwire-gateway", "rm /config/plugwire/*").ok()), "the gateway does not serve"),
    ];
    for (alter, drift) in alterations {
        alter();
        stack.converge().says(drift);
        assert_eq!(stack.page("blog.test", "/cgi-bin/sql"), user, "after {drift}");
    }
    assert_eq!(
        stack.inspect("blog-web-1", "{{.HostConfig.RestartPolicy.Name}} {{len .NetworkSettings.Networks}}"),
        "unless-stopped 3"
    );
    assert!(stack.networks().contains(&"theirs".into()));
}

#[test]
fn everything_survives_a_prune_and_a_restart() {
    let stack = wired_blog(Cli::Tofu);
    let volumes = stack.volumes();
    stack.bed.docker(&["system", "prune", "-af", "--volumes"]);
    assert_eq!(stack.volumes(), volumes);
    stack.ws.assert_settled();

    stack.bed.restart();
    eventually("the app serves again", Duration::from_secs(60), || {
        stack.status("blog.test", "/cgi-bin/sql") == Some(200)
    });
    stack.assert_marked("blog");
    stack.ws.assert_settled();

    stack.ws.destroy().ok();
    stack.bed.docker(&["system", "prune", "-f", "--volumes"]);
    stack.converge();
    stack.assert_marked("blog");
}

#[test]
fn deleted_records_are_recovered_from_what_runs() {
    let stack = wired_blog(Cli::Tofu);
    let identity =
        || (stack.login_of("blog"), stack.env(POSTGRES, "POSTGRES_PASSWORD"), stack.attributes("blog")["id"].clone());
    let before = identity();
    remove_records(&stack);
    stack.converge().says("the record is missing");
    assert_eq!(identity(), before);
    assert_eq!(stack.page("blog.test", "/cgi-bin/sql"), before.0.user);

    // With nothing running, the server's generated password is nowhere to be read.
    stack.ws.destroy().ok();
    remove_records(&stack);
    stack.ws.apply().fails().says("[record-missing]").says("`POSTGRES_PASSWORD`");
    stack.assert_nothing_runs();
    let supplied = format!("source = \"builtin:postgres\"\nsecrets = {{ POSTGRES_PASSWORD = \"{}\" }}", before.1);
    stack.deploy(&[&app("postgres", &supplied), &notes("blog", WIRED)]);
    stack.assert_marked("blog");
}

#[test]
fn a_missing_or_renamed_volume_is_flagged_at_plan() {
    let stack = Stack::new(Cli::Terraform);
    let keeper =
        |volume: &str| tiny("keeper", &format!("    volumes: ['{volume}:/data']\nvolumes: {{ {volume}: }}"), "");
    stack.deploy(&[&keeper("data")]);
    stack.sh("keeper-web-1", "printf kept > /data/mark").ok();
    stack.ws.run(&["apply", "-auto-approve", "-replace=plugwire_app.keeper"]).ok().never_says("[volume-empty]");
    assert_eq!(stack.cat("keeper-web-1", "/data/mark"), "kept");

    stack.config(&[&keeper("renamed")]);
    stack.ws.plan().fails().says("A service starts without the data in `keeper_data`");
    stack.config(&[&keeper("data")]);
    stack.bed.docker(&["rm", "-f", "keeper-web-1"]);
    stack.bed.docker(&["volume", "rm", "keeper_data"]);
    stack.ws.plan().ok().says("the volume `keeper_data` of `keeper` is missing");
}

#[test]
fn what_plugwire_does_not_own_is_never_touched() {
    let stack = Stack::new(Cli::Tofu);
    let path = stack.bed.dir().join("data").display().to_string();
    let blog = tiny("blog", &format!("    volumes: ['data:/data', '{path}:/host']\nvolumes: {{ data: }}"), "");
    stack.config(&[&blog]);
    let sleeper = ["busybox:1.37", "sleep", "1d"];
    let obstacles: [(&[&str], &[&str], &str); 5] = [
        (&["volume", "create", "blog_data"], &["volume", "rm", "blog_data"], "the volume `blog_data` exists"),
        (
            &["network", "create", "blog_default"],
            &["network", "rm", "blog_default"],
            "the network `blog_default` exists",
        ),
        (&["create", "--name", "blog-web-1"], &["rm", "blog-web-1"], "the container `blog-web-1` exists"),
        (&["create", "--name", "twin", "-l", "com.docker.compose.project=blog"], &["rm", "twin"], "adopt = \"blog\""),
        (&["create", "--name", "twin", "-v", &format!("{path}:/host")], &["rm", "twin"], "keeps its data in"),
    ];
    for (create, remove, message) in obstacles {
        stack.bed.docker(&[create, if create[0] == "create" { &sleeper } else { &[] }].concat());
        stack.ws.apply().fails().says("[foreign-object]").says(message);
        stack.bed.docker(remove);
    }

    // A container made from a commit of one of Plugwire's has all its labels.
    stack.converge();
    stack.bed.docker(&["commit", "blog-web-1", "copy:1"]);
    stack.bed.docker(&["run", "-d", "--name", "copy", "copy:1"]);
    stack.ws.assert_settled();
    stack.ws.destroy().ok();
    assert_eq!(stack.containers(), ["copy"]);
}

#[test]
fn a_record_of_a_newer_format_is_refused() {
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&tiny("blog", "", "")]);
    stack.bed.docker(&["volume", "create", "--label", r#"plugwire.data={"format":2}"#, "plugwire-record.app.blog.99"]);
    stack.ws.destroy().fails().says("[record-unreadable]").says("Upgrade Plugwire");
    assert_eq!(stack.containers(), ["blog-web-1"]);
}

#[test]
fn a_container_removed_by_hand_leaves_no_login_behind() {
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&crate::edges::file_provider("kv", ""), &tiny("blog", "", crate::edges::TO_KV)]);
    let anonymous = || stack.volumes().iter().filter(|name| name.len() == 64 && !name.contains("plugwire")).count();
    stack.bed.docker(&["rm", "-f", "blog-web-1"]);
    stack.converge();
    assert_eq!(anonymous(), 1);
    stack.bed.docker(&["rm", "-f", "blog-web-1"]);
    stack.ws.destroy().ok();
    assert_eq!(anonymous(), 0);
}

#[test]
fn a_check_that_failed_once_and_passes_now_is_no_drift() {
    let stack = Stack::new(Cli::Tofu);
    // Once `ready` is there, it fails once. The engine's next run is an interval later.
    let check = "healthcheck: { test: 'test ! -e /tmp/ready || ! mkdir /tmp/failed', interval: 8s, retries: 1 }";
    stack.deploy(&[&app("one", &files(&[("compose.yaml", &crate::files::idle(&[("web", check)]))]))]);
    stack.sh("one-web-1", "touch /tmp/ready").ok();
    let streak = || stack.bed.docker(&["inspect", "-f", "{{.State.Health.FailingStreak}}", "one-web-1"]);
    plugwire_tests::eventually("the engine calls it unhealthy", std::time::Duration::from_secs(60), || streak() == "1");
    stack.ws.assert_settled();
}
