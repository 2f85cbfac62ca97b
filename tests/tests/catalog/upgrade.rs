//! A new major release of PostgreSQL cannot open the data of the last.

use crate::stack::*;
use crate::{POSTGRES_IMAGE, client, load, stack};

const VERSION: &str = "SELECT current_setting('server_version_num')::int / 10000";

#[track_caller]
fn assert_refused_while_all_keeps_running(stack: &Stack, before: &[String]) {
    let refusal = stack.ws.apply().fails().says("[image-refused]");
    let refusal = refusal.says("The data is from PostgreSQL 17, and this image is PostgreSQL 18.");
    refusal.says("To upgrade: deploy PostgreSQL 18 as a new app.");
    assert_eq!(stack.generations(), before);
}

#[test]
fn a_major_bump_is_refused_and_the_step_that_it_names_keeps_the_rows() {
    let stack = stack();
    let old_image = load(&stack.bed, "postgres17");
    let pinned = |image: &str| {
        let services = format!("services: {{ postgres: {{ image: '{image}' }} }}");
        app("old", &format!("source = \"builtin:postgres\"\n{}", files(&[("compose.override.yaml", &services)])))
    };
    let blog = |server: &str| {
        let body = format!("integrations = {{ postgres = plugwire_app.{server}.ref }}");
        client("blog", POSTGRES_IMAGE, &[], &body)
    };
    let (old, new) = (pinned(&old_image), postgres("new"));
    stack.deploy(&[&old, &blog("old")]);
    stack.mark("blog");
    let before = stack.generations();

    stack.config(&[&pinned(POSTGRES_IMAGE), &blog("old")]);
    assert_refused_while_all_keeps_running(&stack, &before);
    configure(&stack.ws, &format!("images = {{ postgres = \"{POSTGRES_IMAGE}\" }}"), &[&old, &blog("old")]);
    assert_refused_while_all_keeps_running(&stack, &before);
    stack.assert_marked("blog");
    assert_eq!(stack.sql("blog", VERSION), "17");

    stack.deploy(&[&old, &new, &blog("old")]);
    stack.ws.env("PLUGWIRE_PASSPHRASE", "a passphrase for this test");
    stack.ws.plugwire(&["backup", "blog", "--output", "blog.backup"]).ok();
    stack.deploy_consenting(&[&old, &new, &blog("new")]);
    let restore = ["restore", "blog.backup", "--plug", "postgres"];
    assert!(stack.consent_to(&stack.ws.plugwire(&restore).fails()));
    stack.ws.plugwire(&restore).ok();

    stack.deploy(&[&new, &blog("new")]);
    assert_eq!(stack.containers(), ["blog-web-1", "new-postgres-1"]);
    stack.assert_marked("blog");
    assert_eq!(stack.sql("blog", VERSION), "18");
}

#[test]
fn a_major_bump_in_an_apps_own_compose_file_is_refused_too() {
    let stack = stack();
    let old_image = load(&stack.bed, "postgres17");
    let shop = |image: &str| {
        let compose = format!(
            "services:
  db:
    image: {image}
    environment: {{ POSTGRES_PASSWORD: for-this-test }}
    volumes: ['data:/var/lib/postgresql/data']
    healthcheck: {{ test: [CMD, pg_isready, -h, 127.0.0.1] }}
volumes: {{ data: }}"
        );
        app("shop", &files(&[("compose.yaml", &compose)]))
    };
    stack.deploy(&[&shop(&old_image)]);
    let before = stack.generations();
    stack.config(&[&shop(POSTGRES_IMAGE)]);
    assert_refused_while_all_keeps_running(&stack, &before);
    assert_eq!(stack.admin_sql("shop-db-1", VERSION), "17");
    stack.deploy(&[&shop(&old_image)]);
    assert_eq!(stack.generations(), before);
}

#[test]
fn the_bump_is_refused_where_the_mount_moves_with_it() {
    let stack = stack();
    let own = |image: &str, target: &str| {
        let service = serde_json::json!({
            "image": image, "environment": ["POSTGRES_PASSWORD=own"], "volumes": [format!("data:{target}")],
            "healthcheck": {"test": "pg_isready -h 127.0.0.1"},
        });
        app("own", &files(&[("compose.yaml", &format!("{{ services: {{ db: {service} }}, volumes: {{ data: }} }}"))]))
    };
    stack.deploy(&[&own(&load(&stack.bed, "postgres17"), "/var/lib/postgresql/data")]);
    stack.config(&[&own(POSTGRES_IMAGE, "/var/lib/postgresql")]);
    stack.consent_to(&stack.ws.plan());
    assert_refused_while_all_keeps_running(&stack, &stack.generations());
}
