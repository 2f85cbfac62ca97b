//! Footprint, impact and receipt, from a real target.

use plugwire_tests::{Cli, assert_fits_schema, both_clis};
use serde_json::{Value, json};

use crate::needs::{CATALOG, entry};
use crate::stack::*;

both_clis!(removing_a_database_under_a_provider_names_both_with_the_path);

fn report(text: &Value, schema: &str) -> Value {
    let parsed = serde_json::from_str(text.as_str().unwrap()).unwrap();
    assert_fits_schema(schema, &parsed);
    parsed
}

fn removing_a_database_under_a_provider_names_both_with_the_path(cli: Cli) {
    let stack = Stack::new(cli);
    entry(&stack, "sso", "login", "needs: [sql]\ndata: {}");
    entry(&stack, "store", "storage", "memory: 8m");
    let provider = format!("{CATALOG}\n{}\ndefaults = {{ sql = \"postgres\" }}", GATEWAY.replace("off", "internal"));
    let shop = tiny("shop", "", "needs = [\"login\"]\nhosts = { \"shop.test\" = \"web\" }");
    let asking = r#"
        data "plugwire_impact" "database" { app = "postgres" }
        data "plugwire_impact" "shop" { app = "shop" }
        data "plugwire_footprint" "all" { needs = ["storage"] }
        output "reports" { value = [data.plugwire_impact.database, data.plugwire_impact.shop, data.plugwire_footprint.all] }
    "#;
    configure(&stack.ws, &provider, &[&postgres("postgres"), &shop]);
    stack.converge();
    let receipt = report(&stack.attributes("shop")["receipt"], "receipt");
    assert_eq!([&receipt["status"], &receipt["edges"]], [&json!("complete"), &json!([["login", "shared-sso"]])]);

    let before = (stack.generations(), stack.volumes());
    configure(&stack.ws, &provider, &[&postgres("postgres"), &shop, asking]);
    stack.ws.apply().ok();
    assert_eq!((stack.generations(), stack.volumes()), before, "reports write nothing and start nothing");
    let reports = stack.ws.output("reports");
    assert!(!reports.to_string().contains(&stack.env("shared-sso-web-1", "PGPASSWORD")));
    report(&reports[0]["inventory"], "inventory");

    let (impact, text) = (report(&reports[0]["json"], "impact"), reports[0]["text"].as_str().unwrap());
    assert_eq!(reports[0]["consumers"], json!(["shared-sso", "shop"]));
    assert!(
        text.contains("`shop`: its login is lost. Path: `shop` -(login)-> `shared-sso` -(sql)-> `postgres`"),
        "{text}"
    );
    assert_eq!([&impact["providers"][0]["case"], &impact["consent"]], ["removed_while_needed", "acknowledge"]);

    let certificate = &report(&reports[1]["json"], "impact")["certificates"][0];
    assert_eq!(
        [&certificate["hostname"], &certificate["fate"], &certificate["renewal"]],
        ["shop.test", "retained", "stops"]
    );
    assert!(certificate["valid_from"].as_i64().unwrap() < certificate["valid_until"].as_i64().unwrap());

    let footprint = report(&reports[2]["json"], "footprint");
    let line = |it: &Value| {
        format!("{} {} {} {} {}", it["name"], it["standing"], it["scope"], it["consumers"], it["memory"]["basis"])
            .replace('"', "")
    };
    let expected = [
        "(gateway) existing target 1 measured",
        "postgres existing declared 1 measured",
        "shared-sso existing shared 1 measured",
        "shared-store additional shared 1 estimated",
    ];
    assert_eq!(footprint["providers"].as_array().unwrap().iter().map(line).collect::<Vec<_>>(), expected);

    configure(&stack.ws, &provider, &[&shop]);
    stack.ws.plan().ok().says("what destroying `postgres` does").says("-(login)-> `shared-sso` -(sql)-> `postgres`");
}

#[test]
fn a_partial_receipt_says_what_a_retry_does() {
    use crate::edges::{TO_KV, file_provider};
    let stack = Stack::new(Cli::Tofu);
    stack.deploy(&[&file_provider("kv", ""), &tiny("blog", "", TO_KV)]);
    stack.sh("kv-web-1", "touch /data/stuck").ok();
    stack.config(&[&file_provider("kv", ""), &tiny("blog", "", "")]);
    stack.ws.apply().ok().says("the change to `blog` is partial");
    let receipt = report(&stack.attributes("blog")["receipt"], "receipt");
    assert_eq!(receipt["pending"], json!(["an old login of plug `kv` at `kv` is still to be revoked"]));

    stack.sh("kv-web-1", "rm /data/stuck").ok();
    let before = stack.generations();
    stack.converge();
    assert_eq!((stack.generations(), stack.sh("kv-web-1", "ls /data/users").ok().stdout), (before, String::new()));
}
