//! Repointing, replacing, rotating and releasing.

use plugwire_tests::{Cli, Load, both_clis};

use crate::stack::*;

both_clis!(
    replacing_either_end_keeps_the_edge_and_the_data,
    one_apply_repoints_a_plug_and_removes_the_old_provider,
    rotation_under_load_fails_no_request,
    a_replayed_removal_warns_and_applies_the_rest,
    tenants_are_apart_unless_shared,
);

fn replacing_either_end_keeps_the_edge_and_the_data(cli: Cli) {
    let stack = Stack::new(cli);
    stack.deploy(&[&postgres("postgres"), &notes("blog", WIRED)]);
    stack.mark("blog");
    let (blog, server) = ("-replace=plugwire_app.blog", "-replace=plugwire_app.postgres");
    for replaced in [&[server][..], &[blog], &[server, blog]] {
        stack.ws.run(&[&["apply", "-auto-approve"], replaced].concat()).ok().never_says("[app-exists]");
        stack.ws.assert_settled();
        stack.assert_marked("blog");
        assert_eq!(stack.logins(POSTGRES), [stack.login_of("blog").user]);
    }
}

fn one_apply_repoints_a_plug_and_removes_the_old_provider(cli: Cli) {
    let stack = Stack::new(cli);
    let blog = |server: &str| notes("blog", &format!("integrations = {{ db = plugwire_app.{server}.ref }}"));
    stack.deploy(&[&postgres("old"), &blog("old")]);
    stack.mark("blog");
    let first = stack.login_of("blog");

    stack.config(&[&postgres("new"), &blog("new")]);
    stack.consent_to(&stack.ws.plan().fails().says("Its data does not move"));
    stack.ws.plan().ok().says("the data of plug `db` does not move: it is kept at `old`");
    stack.converge().says("`old` is released: it keeps serving `blog`");
    assert_eq!(stack.containers(), ["blog-web-1", "new-postgres-1"]);
    assert_eq!(stack.sql("blog", "SELECT to_regclass('marks') IS NULL"), "t");

    stack.deploy_consenting(&[&postgres("old"), &postgres("new"), &blog("old")]);
    stack.log_in("old-postgres-1", &first).fails().says("password authentication failed");
    stack.assert_marked("blog");
    assert_eq!((stack.logins("old-postgres-1").len(), stack.logins("new-postgres-1").len()), (1, 0));
}

fn rotation_under_load_fails_no_request(cli: Cli) {
    let stack = Stack::new(cli);
    let blog = |text: &str| notes("blog", &format!("{WIRED}\n{}\nrotate = {{ db = \"{text}\" }}", route("blog")));
    stack.deploy(&[&postgres("postgres"), &blog("a")]);
    stack.mark("blog");
    let load = Load::start(HTTP, "blog.test", "/cgi-bin/sql");
    for text in ["b", "c"] {
        let old = stack.login_of("blog");
        stack.deploy(&[&postgres("postgres"), &blog(text)]).says("restarts without downtime");
        let new = stack.login_of("blog");
        assert!(new.user != old.user && new.password != old.password && new.database == old.database);
        stack.log_in(POSTGRES, &old).fails();
        stack.assert_marked("blog");
    }
    let tally = load.stop();
    assert!(tally.sent > 20 && tally.failures.is_empty(), "{} sent: {:?}", tally.sent, tally.failures);

    // A provider that is made anew on its kept data lets the same login in.
    let consumer = stack.id("blog-web-1");
    stack.remove(POSTGRES);
    stack.converge();
    stack.assert_marked("blog");
    assert_eq!(stack.id("blog-web-1"), consumer);
}

pub const KV_SOCKET: &str = r#"
service: web
port: 80
grant: [sh, -c, 'mkdir -p /data/users && printf %s "$PLUGWIRE_PASSWORD" > "/data/users/$PLUGWIRE_USER"']
revoke: [sh, -c, 'test ! -e /data/stuck && rm -f "/data/users/$PLUGWIRE_USER"']
verify: [sh, -c, 'test "$(cat "/data/users/$PLUGWIRE_USER")" = "$PLUGWIRE_PASSWORD"']
outputs: { greeting: "{{ vars.GREETING | default('hello') }}" }
env: { KV_GREETING: "{{ greeting }}", KV_HOST: "{{ host }}", KV_USER: "{{ user }}" }
"#;

/// A provider whose logins are files, and whose `greeting` output follows a var.
pub fn file_provider(name: &str, body: &str) -> String {
    let compose = tiny_compose("    volumes: ['data:/data']\nvolumes: { data: }");
    app(name, &format!("{}\n{body}", files(&[("compose.yaml", &compose), ("kv.socket.yaml", KV_SOCKET)])))
}

pub const TO_KV: &str = "integrations = { kv = plugwire_app.kv.ref }";

fn a_replayed_removal_warns_and_applies_the_rest(cli: Cli) {
    let stack = Stack::new(cli);
    let plug = files(&[
        ("compose.yaml", &tiny_compose("    environment: { N: '${N:-}' }")),
        ("spare.plug.yaml", "socket: kv\nenv: {}"),
    ]);
    let blog = |body: &str| app("blog", &format!("{plug}\n{body}"));
    stack.deploy(&[
        &file_provider("kv", ""),
        &blog("integrations = { kv = plugwire_app.kv.ref, spare = plugwire_app.kv.ref }"),
    ]);
    let state = stack.ws.dir().join("terraform.tfstate");
    let stale = std::fs::read(&state).unwrap();
    stack.config(&[&file_provider("kv", ""), &blog(TO_KV)]);
    stack.ws.run(&["plan", "-out=saved"]).ok();
    stack.converge();

    std::fs::write(&state, &stale).unwrap();
    stack.ws.run(&["apply", "saved"]).ok().says("the removal `spare!` matches nothing").says("Live keys: `kv`");

    std::fs::write(&state, &stale).unwrap();
    stack.config(&[&file_provider("kv", ""), &blog(&format!("{TO_KV}\nvars = {{ N = \"2\" }}"))]);
    let replay = || stack.ws.run(&["apply", "-auto-approve", "-refresh=false"]);
    stack.ws.env("PLUGWIRE_STRICT_REMOVALS", "1");
    replay().fails().says("[removal-unmatched]");
    assert_eq!(stack.env("blog-web-1", "N"), "");
    stack.ws.env_remove("PLUGWIRE_STRICT_REMOVALS");
    replay().ok().says("[removal-unmatched]").says("Live keys: `kv`");
    assert_eq!(stack.env("blog-web-1", "N"), "2");
    stack.ws.assert_settled();
}

fn tenants_are_apart_unless_shared(cli: Cli) {
    let stack = Stack::new(cli);
    let blog = tiny("blog", "", &format!("{TO_KV}\ntenant = \"red\"\nenvironment = \"prod\""));
    stack.config(&[&file_provider("kv", "tenant = \"blue\""), &blog]);
    stack.ws.apply().fails().says("[provider-foreign]");
    stack.deploy(&[&file_provider("kv", "tenant = \"blue\"\nshared_with = [\"red\"]"), &blog]);
    assert_eq!(stack.containers(), ["blue__kv-web-1", "red__blog--prod-web-1"]);
    stack.sh("red__blog--prod-web-1", "wget -qO- http://$KV_HOST/").ok();
    stack.config(&[&file_provider("kv", "tenant = \"blue\""), &blog]);
    stack.ws.apply().fails().says("`red/blog@prod` still uses what is shared with `red`");
}

#[test]
fn templates_bindings_and_generated_secrets_reach_the_app_and_follow_the_provider() {
    let stack = Stack::new(Cli::Tofu);
    let template = "{{ app.name }} {{ integrations.kv.greeting }} {{ secrets.KEY }} {{ app.urls['blog.test'] }}\n";
    let compose = tiny_compose("    volumes: ['./conf:/conf:ro']\n    read_only: true\n    tmpfs: [/tmp]");
    let folder =
        files(&[("compose.yaml", &compose), ("conf/app.ini.j2", template), ("plugwire.yaml", "generate: { KEY: 20 }")]);
    let blog = app("blog", &format!("{folder}\n{TO_KV}\nhosts = {{ \"blog.test\" = \"web\" }}"));
    stack.deploy(&[&file_provider("kv", ""), &blog]);
    let first = stack.cat("blog-web-1", "/conf/app.ini");
    let key = first.split(' ').nth(2).unwrap();
    assert_eq!((key.len(), &first), (20, &format!("blog hello {key} http://blog.test:8080\n")));
    let bindings = stack.sh("blog-web-1", "cd $SERVICE_BINDING_ROOT/kv && cat type port greeting username").ok().stdout;
    assert_eq!(bindings, format!("kv80hello{}", stack.env("blog-web-1", "KV_USER")));

    stack.deploy(&[&file_provider("kv", "vars = { GREETING = \"hi\" }"), &blog]).says("1 changed");
    assert_eq!(stack.cat("blog-web-1", "/conf/app.ini"), first.replace("hello", "hi"));
    stack.ws.destroy().ok();
    stack.converge();
    assert_eq!(stack.cat("blog-web-1", "/conf/app.ini"), first.replace("hello", "hi"));
}

#[test]
fn on_change_must_pass_before_the_old_login_goes() {
    let stack = Stack::new(Cli::Terraform);
    let plug = r#"on_change: [sh, -c, 'test -z "$BREAK" && printf %s "$KV_USER" > /state/user']"#;
    let compose =
        tiny_compose("    volumes: ['state:/state']\n    environment: { BREAK: '${BREAK:-}' }\nvolumes: { state: }");
    let blog = |body: &str| {
        app("blog", &format!("{}\n{TO_KV}\n{body}", files(&[("compose.yaml", &compose), ("kv.plug.yaml", plug)])))
    };
    let users = || stack.sh("kv-web-1", "ls /data/users").ok().stdout.trim().to_owned();
    stack.deploy(&[&file_provider("kv", ""), &blog("")]);
    let first = users();

    stack.config(&[&file_provider("kv", ""), &blog("rotate = { kv = \"1\" }\nvars = { BREAK = \"1\" }")]);
    stack.ws.apply().fails().says("`on_change` of the plug `kv` exited with 1").says("[rolled-back]");
    assert_eq!((users(), stack.cat("blog-web-1", "/state/user")), (first.clone(), first.clone()));

    stack.deploy(&[&file_provider("kv", ""), &blog("rotate = { kv = \"1\" }")]);
    assert!(users() != first && users() == stack.cat("blog-web-1", "/state/user"));
}

#[test]
fn a_revoke_that_cannot_run_stays_pending_and_is_retried() {
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&file_provider("kv", ""), &tiny("blog", "", TO_KV)]);
    let users = || stack.sh("kv-web-1", "ls /data/users").ok().stdout.lines().count();
    stack.sh("kv-web-1", "touch /data/stuck").ok();
    stack.config(&[&file_provider("kv", "")]);
    stack.ws.apply().ok().says("[revoke-pending]");
    assert_eq!((users(), stack.containers().len(), stack.networks().len()), (1, 1, 1));
    stack.sh("kv-web-1", "rm /data/stuck").ok();
    stack.converge().says("`blog` has yet to follow a change here");
    assert_eq!(users(), 0);
}

#[test]
fn a_released_provider_yields_its_port_and_route_and_goes_with_its_last_consumer() {
    let stack = Stack::new(Cli::Tofu);
    let public = "hosts = { \"kv.test\" = \"web\" }\nports = { \"9001\" = \"web:80\" }";
    let other = stack.second_workspace();
    stack.deploy(&[&file_provider("kv", public)]);
    configure(&other, "", &[&tiny("blog", "", "integrations = { kv = \"kv\" }")]);
    other.apply().ok();

    stack.deploy(&[&tiny("heir", "", public)]).says("[released]");
    let heir = stack.sh("heir-web-1", "hostname").ok().stdout.trim().to_owned();
    assert_eq!(stack.page("kv.test", "/"), heir);
    assert_eq!(
        stack.locate("heir-web-1").0.inside(|| plugwire_tests::http::get(9001, "any", "/")).unwrap().body.trim(),
        heir
    );
    stack.sh("blog-web-1", "wget -qO- http://$KV_HOST/").ok();
    other.assert_settled();

    other.destroy().ok();
    assert_eq!(stack.containers(), ["heir-web-1", "plugwire-gateway"]);
    assert!(stack.volumes().iter().any(|name| name.starts_with("kv_data")));
}
