//! Each entry goes through the contract, and then serves an app that only says what it needs.

use std::time::Duration;

use plugwire_tests::{Output, eventually};
use serde_json::Value;

use crate::stack::*;
use crate::{POSTGRES_IMAGE, client, load, running, stack};

const STEPS: &str = "data isolation repeat sessions revocation rotation restart recreation backup purge";
/// What a socket skips if it is HTTP and its edges keep nothing.
const NO_DATA: &str = "data isolation sessions backup purge";
const SHOP: &str = "shop-web-1";
const PATIENCE: Duration = Duration::from_secs(90);

/// `arguments` follow `builtin:`. Every step passes but the `skipped`, and nothing is left behind.
#[track_caller]
fn assert_contract(stack: &Stack, arguments: &str, skipped: &str) {
    let command = format!("--json contract builtin:{arguments}");
    let answer = stack.ws.plugwire(&command.split(' ').collect::<Vec<_>>()).ok();
    let answer: Value = serde_json::from_str(&answer.stdout).unwrap();
    let verdicts = answer["result"].as_array().unwrap().iter();
    let found: Vec<_> = verdicts.map(|it| (it["step"].as_str().unwrap(), it["skipped"].is_string())).collect();
    let expected: Vec<_> = STEPS.split(' ').map(|step| (step, skipped.split(' ').any(|it| it == step))).collect();
    assert_eq!(found, expected);
    assert_eq!((stack.containers(), stack.networks(), stack.volumes()), Default::default());
}

/// An engine on which an entry has passed the contract of its one socket, and serves the app `shop`.
#[track_caller]
fn serving(entry: &str, skipped: &str, need: &str) -> Stack {
    let stack = stack();
    let image = load(&stack.bed, entry);
    assert_contract(&stack, entry, skipped);
    stack.deploy(&[&client("shop", &image, &[], &format!("needs = [\"{need}\"]"))]);
    stack
}

/// Runs the provider's own client with the login of `shop`.
fn connect(stack: &Stack, plug: &str, arguments: &[&str]) -> Output {
    stack.ws.plugwire(&[&["connect", "shop", plug, "--"], arguments].concat())
}

#[test]
fn postgres_keeps_the_contract() {
    assert_contract(&stack(), "postgres", "");
}

#[test]
fn postgres_takes_extensions_and_a_locale() {
    let stack = stack();
    let shop = |params: &str| {
        client("shop", POSTGRES_IMAGE, &[("sql.plug.yaml", &format!("params: {{ {params} }}"))], "needs = [\"sql\"]")
    };
    let plain = client("plain", POSTGRES_IMAGE, &[], "needs = [\"sql\"]");
    let extensions = "SELECT string_agg(extname, ' ' ORDER BY extname) FROM pg_extension";
    stack.deploy(&[&shop("extensions: [citext], locale: de"), &plain]);
    assert_eq!([stack.sql("shop", extensions), stack.sql("plain", extensions)], ["citext plpgsql", "plpgsql"]);
    let umlaut = "SELECT 'ä' < 'b'";
    assert_eq!([stack.sql("shop", umlaut), stack.sql("plain", umlaut)], ["t", "f"]);

    stack.deploy(&[&shop("extensions: [citext, pg_trgm], locale: de"), &plain]);
    connect(&stack, "sql", &["-XAtc", extensions]).ok().says("citext pg_trgm plpgsql");
    stack.config(&[&shop("extensions: [no_such]"), &plain]);
    stack.ws.apply().fails().says("[hook-failed]").says("no_such");
    stack.sh(SHOP, "PGPASSWORD=postgres psql -U postgres -c ''").fails().says("password authentication failed");
}

#[test]
fn mariadb_keeps_the_contract_and_refuses_root() {
    let stack = serving("mariadb", "", "mysql");
    connect(&stack, "mysql", &["-Ne", "SELECT DATABASE()"]).ok().says(&stack.env(SHOP, "MYSQL_DATABASE"));
    stack.sh(SHOP, "MYSQL_PWD= mariadb -u root -e 'DO 1'").fails().says("Access denied");
}

#[test]
fn mongodb_keeps_the_contract_and_refuses_strangers() {
    let stack = serving("mongodb", "", "document_database");
    let database = stack.env(SHOP, "MONGODB_DATABASE");
    connect(&stack, "document_database", &["--eval", "print(db.getName())"]).ok().says(&database);
    let anonymous = r#"mongosh --quiet "mongodb://${MONGODB_URI#*@}" --eval 'db.pairs.findOne()'"#;
    stack.sh(SHOP, anonymous).fails().says("requires authentication");
}

#[test]
fn rabbitmq_keeps_the_contract_and_has_no_guest() {
    let stack = serving("rabbitmq", "backup", "messaging");
    let users = stack.sh("shared-rabbitmq-rabbitmq-1", "rabbitmqctl --silent list_users").ok().stdout;
    let user = stack.cat(SHOP, "/bindings/messaging/user");
    assert_eq!(users.split_whitespace().collect::<Vec<_>>(), [&*user, "[]"]);
}

#[test]
fn openbao_keeps_the_contract_and_unseals_after_a_reboot() {
    let stack = serving("openbao", "", "secrets");
    let mount = format!("-mount={}", stack.env(SHOP, "VAULT_KV_MOUNT"));
    connect(&stack, "secrets", &["kv", "put", &mount, "till", "code=kept"]).ok();
    let read = format!("bao kv get {mount} -field=code till");
    stack.sh(SHOP, &format!("VAULT_TOKEN=root {read}")).fails().says("permission denied");

    stack.bed.restart();
    let log_in = r#"bao write -field=token auth/approle/login role_id="$VAULT_ROLE_ID" secret_id="$VAULT_SECRET_ID""#;
    let script = format!("token=$({log_in}) && VAULT_TOKEN=$token {read}");
    eventually("the secret can be read again", PATIENCE, || stack.sh(SHOP, &script).stdout.trim() == "kept");
}

#[test]
fn seaweedfs_keeps_the_contract_and_refuses_strangers() {
    let stack = stack();
    let image = load(&stack.bed, "seaweedfs");
    load(&stack.bed, "rclone");
    assert_contract(&stack, "seaweedfs", "sessions");
    stack.deploy(&[&client("shop", &image, &[], "needs = [\"object_storage\"]")]);
    stack.sh(SHOP, r#"curl -sS "$AWS_ENDPOINT_URL/$AWS_BUCKET""#).ok().says("AccessDenied");
}

#[test]
fn valkey_keeps_the_contract_for_each_edge_and_when_shared() {
    let stack = stack();
    load(&stack.bed, "valkey");
    assert_contract(&stack, "valkey --socket cache --dedicated", "");
    assert_contract(&stack, "valkey --socket key_value", "");
}

#[test]
fn valkey_runs_once_for_each_need_unless_it_is_shared_by_choice() {
    let stack = stack();
    let image = load(&stack.bed, "valkey");
    let needy =
        |name: &str, need: &str, more: &str| client(name, &image, &[], &format!("needs = [\"{need}\"]\n{more}"));
    stack.deploy(&[
        &needy("shop", "cache", ""),
        &needy("store", "key_value", ""),
        &needy("guest", "cache", "integrations = { cache = plugwire_app.common.ref }"),
        &app("common", "source = \"builtin:valkey\""),
    ]);
    assert_eq!(stack.containers().iter().filter(|name| name.ends_with("-valkey-1")).count(), 3);
    let run = |app: &str, command: &str| {
        stack.sh(&format!("{app}-web-1"), &format!(r#"valkey-cli -e --no-auth-warning -u "$REDIS_URL" {command}"#))
    };

    assert_eq!(stack.env(SHOP, "REDIS_PREFIX"), "");
    run("shop", r#"EVAL "return redis.call('SET', 'basket', 1)" 0"#).ok();
    connect(&stack, "cache", &["SCAN", "0"]).ok().says("basket");
    run("store", "SCAN 0").ok().never_says("basket");
    run("shop", "CONFIG GET maxmemory-policy").ok().says("allkeys-lru");
    run("store", "CONFIG GET maxmemory-policy").ok().says("noeviction");
    run("shop", "CONFIG SET maxmemory 0").fails().says("NOPERM");
    stack.sh(SHOP, r#"valkey-cli -e -h "$REDIS_HOST" PING"#).fails().says("NOAUTH");

    run("guest", r#"SET "${REDIS_PREFIX}basket" 1"#).ok();
    for command in ["SET basket 1", "SCAN 0", "EVAL 'return 1' 0"] {
        run("guest", command).fails().says("NOPERM");
    }
}

#[test]
fn prometheus_keeps_the_contract() {
    let stack = stack();
    load(&stack.bed, "prometheus");
    assert_contract(&stack, "prometheus --socket metrics", "sessions backup");
}

#[test]
fn prometheus_scrapes_its_consumer_and_shows_that_to_a_dashboard() {
    let stack = stack();
    load(&stack.bed, "prometheus");
    assert_contract(&stack, "prometheus --socket prometheus", NO_DATA);

    let exporter = "echo 'orders_total 42' >/tmp/metrics.txt && exec caddy file-server --root /tmp --listen :9464";
    let caddy = "caddy:2.11.2-alpine";
    let plug = [("metrics.plug.yaml", "params: { path: /metrics.txt, interval: 1 }")];
    let shop = running("shop", (caddy, exporter), &plug, "needs = [\"metrics\"]");
    stack.deploy(&[&shop, &client("board", caddy, &[], "needs = [\"prometheus\"]")]);
    let query = |login: &str| {
        stack.sh("board-web-1", &format!(r#"curl -fsS {login} "$PROMETHEUS_URL/api/v1/query?query=orders_total""#))
    };
    let login = r#"-u "$PROMETHEUS_USERNAME:$PROMETHEUS_PASSWORD""#;
    eventually("the shop is scraped", PATIENCE, || query(login).contains(r#""42""#));
    query(login).says(&format!(r#""job":"{}""#, stack.env(SHOP, "METRICS_JOB")));
    query("").fails().says("401");
}

/// The tests of entries whose programs are in no package, and so have no stand-in.
macro_rules! with_official_image {
    ($($test:ident: $entry:literal, $socket:literal, $skipped:expr;)+) => {$(
        #[test]
        #[ignore = "not run: it needs the official image, which `make test-catalog PULL=1` fetches"]
        fn $test() {
            let stack = stack();
            load(&stack.bed, $entry);
            assert_contract(&stack, concat!($entry, " --socket ", $socket), $skipped);
        }
    )+};
}

with_official_image! {
    keycloak_keeps_the_contract: "keycloak", "oidc", NO_DATA;
    loki_keeps_the_contract: "loki", "logs", "sessions backup";
    loki_keeps_the_contract_for_dashboards: "loki", "loki", NO_DATA;
    otel_collector_keeps_the_contract: "otel-collector", "telemetry", NO_DATA;
    tempo_keeps_the_contract: "tempo", "traces", "sessions backup";
    tempo_keeps_the_contract_for_dashboards: "tempo", "tempo", NO_DATA;
}
