//! The less obvious ways to lose data or a secret, or to be surprised by an apply.

use plugwire_tests::Cli;

use crate::edges::{KV_SOCKET, TO_KV, file_provider};
use crate::stack::*;

fn provider_with(socket: &str, body: &str) -> String {
    let compose =
        tiny_compose("    environment: { ROOT: '${ROOT:-}' }\n    volumes: ['data:/data']\nvolumes: { data: }");
    app("kv", &format!("{}\n{body}", files(&[("compose.yaml", &compose), ("kv.socket.yaml", socket)])))
}

#[test]
fn a_failed_create_keeps_the_secret_that_a_host_directory_was_made_with() {
    let stack = Stack::new(Cli::Tofu);
    let directory = stack.bed.dir().join("data");
    let server = |then: &str| {
        let compose = format!(
            "services:\n  db:\n    image: busybox:1.37\n    init: true\n    environment: {{ PW: '${{PW}}' }}\n    \
             volumes: ['{}:/data']\n    command: [sh, -c, 'test -e /data/pw || printf %s $$PW > /data/pw; {then}']",
            directory.display()
        );
        app("server", &files(&[("compose.yaml", &compose), ("plugwire.yaml", "generate: [PW]")]))
    };
    stack.config(&[&server("exit 1")]);
    stack.ws.apply().fails();
    stack.deploy(&[&server("exec sleep 999")]);
    assert_eq!(stack.cat("server-db-1", "/data/pw"), stack.env("server-db-1", "PW"));

    let elsewhere = stack.bed.another();
    stack.config(&[
        &server("exec sleep 999").replace("files =", &format!("target = {:?}\nfiles =", elsewhere.target()))
    ]);
    stack.ws.plan().fails().says("[consent-needed]").says(directory.to_str().unwrap());
}

#[test]
fn an_ephemeral_apps_volume_stays_once_it_is_external() {
    let stack = Stack::new(Cli::Tofu);
    let preview = |first: &str| {
        let mounts = format!("    volumes: ['a:/a', 'b:/b', 'c:/c']\nvolumes: {{ a: {first}, b: {{}}, c: {{}} }}");
        tiny("preview", &mounts, "ephemeral = true")
    };
    let borrower = tiny("borrower", "    volumes: ['b:/b']\nvolumes: { b: { external: true, name: preview_b } }", "");
    stack.deploy(&[&preview("{}")]);
    stack.deploy(&[&preview("{ external: true, name: preview_a }"), &borrower]);
    stack.deploy(&[&borrower]);
    stack.ws.destroy().ok();
    let kept: Vec<_> = stack.volumes().into_iter().filter(|name| name.starts_with("preview_")).collect();
    assert_eq!(kept, ["preview_a", "preview_b"]);
}

#[test]
fn a_failing_purge_tells_no_secret_and_stops_no_other_destroy() {
    let stack = Stack::new(Cli::Tofu);
    let socket = format!("{KV_SOCKET}purge: [sh, -c, 'echo \"root is $ROOT\"; test -e /data/mended']");
    let kv = provider_with(&socket, "secrets = { ROOT = \"hunter-two\" }");
    stack.deploy(&[&kv, &tiny("preview", "", &format!("{TO_KV}\nephemeral = true"))]);
    let other = stack.second_workspace();
    configure(&other, GATEWAY, &[&tiny("other", "", "")]);
    other.apply().ok();

    stack.config(&[&kv]);
    stack.ws.apply().fails().says("root is (secret)").never_says("hunter-two");
    other.destroy().ok().never_says("hunter-two");
    stack.sh("kv-web-1", "touch /data/mended").ok();
    stack.converge();
    assert_eq!(stack.containers(), ["kv-web-1"]);
}

#[test]
fn a_connection_needs_consent_to_move_however_it_says_where_it_is() {
    let stack = Stack::new(Cli::Tofu);
    let store = |url: &str, holds_data: bool| {
        format!(
            "resource \"plugwire_connection\" \"store\" {{\nname = \"store\"\nsocket = \"store\"\n\
             holds_data = {holds_data}\nsecrets = {{ url = \"{url}\" }}\n}}\n"
        )
    };
    let user = tiny("user", "", "integrations = { store = plugwire_connection.store.ref }");
    stack.deploy(&[&store("kv://me:first@old.test/db", false), &user]);
    stack.deploy(&[&store("kv://me:first@old.test/db", true), &user]);
    stack.deploy(&[&store("kv://me:second@old.test/db", true), &user]).says("`user` gets new values on plug `store`");
    stack.config(&[&store("kv://me:second@new.test/db", true), &user]);
    stack.ws.plan().fails().says("[consent-needed]").never_says("new.test");
}

#[test]
fn a_row_that_signs_users_in_is_not_cut_unasked() {
    let stack = Stack::new(Cli::Tofu);
    let kv = provider_with(&format!("{KV_SOCKET}provides: [identity]"), "");
    let shop =
        |needed: &str| tiny("shop", &format!("    environment: {{ ISSUER: '{needed}' }}\n    ports: ['8099:80']"), "");
    let row = format!("resource \"plugwire_integrations\" \"login\" {{\napp = plugwire_app.shop.ref\n{TO_KV}\n}}\n");
    stack.deploy(&[&kv, &shop(""), &row]);
    let strict = shop("${KV_HOST:?}");
    stack.deploy(&[&kv, &strict, &row]);
    stack.config(&[&kv, &strict]);
    stack.ws.apply().fails().says("[consent-needed]").says("signs users in");
}

#[test]
fn a_plan_names_what_a_change_does_to_others() {
    let stack = Stack::new(Cli::Tofu);
    let blog = tiny("blog", "", &format!("{TO_KV}\nhosts = {{ \"blog.test\" = \"web:80\" }}"));
    stack.config(&[&provider_with(&KV_SOCKET.replace("{{ user }}", "{{ usre }}"), "")]);
    stack.ws.plan().fails().says("kv.socket.yaml").says("usre");

    let kv = file_provider("kv", "");
    stack.deploy(&[&kv, &blog]);
    configure(&stack.ws, &GATEWAY.replace("8080", "8081"), &[&kv, &blog]);
    stack.ws.plan().ok().says("the gateway restarts with downtime");
    stack.config(&[&file_provider("kv", "vars = { GREETING = \"hi\" }"), &blog]);
    stack.ws.plan().ok().says("`blog` gets new values on plug `kv`").never_says("the gateway restarts");

    stack.deploy(&[&provider_with(&format!("{KV_SOCKET}logins: ['false']"), ""), &blog]);
    stack.ws.plan().ok().says("the login of plug `kv` of `blog` could not be checked");
}
