//! Rows that other resources add to an app, and the resources that only look.

use plugwire_tests::{Cli, both_clis};

use crate::edges::{TO_KV, file_provider};
use crate::stack::*;

both_clis!(
    two_apps_in_a_cycle_apply_and_destroy_in_one_run_each,
    each_row_has_one_owner_and_outlives_the_app,
    the_data_source_and_the_binding_read_what_is_deployed,
);

fn integrations(label: &str, app: &str, map: &str) -> String {
    format!("resource \"plugwire_integrations\" \"{label}\" {{\napp = {app}\nintegrations = {map}\n}}\n")
}

pub fn host(label: &str, app: &str, body: &str) -> String {
    format!("resource \"plugwire_deployment_host\" \"{label}\" {{\napp = {app}\nservice = \"web\"\n{body}\n}}\n")
}

fn two_apps_in_a_cycle_apply_and_destroy_in_one_run_each(cli: Cli) {
    let stack = Stack::new(cli);
    let back = integrations("back", "plugwire_app.kv.ref", "{ kv = plugwire_app.other.ref }");
    stack.deploy(&[&file_provider("kv", ""), &file_provider("other", TO_KV), &back]);
    for (from, to) in [("kv-web-1", "other-web-1"), ("other-web-1", "kv-web-1")] {
        assert_eq!(stack.sh(from, "wget -qO- http://$KV_HOST/").ok().stdout.trim(), &stack.id(to)[..12]);
    }
    stack.ws.destroy().ok().never_says("[released]");
    stack.assert_nothing_runs();
}

fn each_row_has_one_owner_and_outlives_the_app(cli: Cli) {
    let stack = Stack::new(cli);
    let own = |body: &str| [file_provider("kv", ""), tiny("blog", "", body)].concat();
    stack.deploy(&[&own("")]);
    let team = stack.second_workspace();
    let rows =
        [integrations("edge", "\"blog\"", "{ kv = \"kv\" }"), host("route", "\"blog\"", "hostname = \"Blog.test\"")]
            .concat();
    configure(&team, GATEWAY, &[&rows]);
    team.apply().ok();
    team.assert_settled();
    stack.ws.assert_settled();
    assert_eq!(attributes(&team, "route")["url"], "http://blog.test:8080");
    let is_wired =
        || stack.sh("blog-web-1", "wget -qO- http://$KV_HOST/").success && stack.status("blog.test", "/") == Some(200);
    assert!(is_wired());

    stack.config(&[&own(TO_KV)]);
    stack.ws.apply().fails().says("[row-claimed]").says("`plugwire_app` resource").says("`plugwire_integrations`");
    stack.deploy(&[&own("vars = { UNUSED = \"1\" }")]);
    assert!(is_wired());

    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    team.assert_settled();
    stack.config(&[&own("depends_on = [plugwire_app.kv]")]);
    stack.converge();
    assert!(is_wired());

    let before = stack.generations();
    std::fs::remove_file(team.dir().join("terraform.tfstate")).unwrap();
    team.run(&["import", "plugwire_integrations.edge", "blog:kv"]).ok();
    team.run(&["import", "plugwire_deployment_host.route", "blog:blog.test"]).ok();
    team.apply().ok().says("0 added").says("0 destroyed");
    assert_eq!(stack.generations(), before);
    team.destroy().ok();
    assert!(!is_wired());
    assert_eq!(stack.containers(), ["blog-web-1", "kv-web-1"]);
    stack.ws.assert_settled();
}

#[test]
fn deleting_a_row_succeeds_though_the_app_cannot_run_without_it() {
    let stack = Stack::new(Cli::Tofu);
    let needy = "    volumes: ['state:/state']\n    entrypoint: [sh, -c, 'if [ -n \"$$KV_USER\" ]; then touch /state/wired; \
                 elif [ -e /state/wired ]; then exit 1; fi; exec \"$$@\"', sh]\nvolumes: { state: }";
    let apps = [file_provider("kv", ""), tiny("blog", needy, "").replace("unless-stopped", "'no'")].concat();
    stack.deploy(&[&apps, &integrations("edge", "plugwire_app.blog.ref", "{ kv = plugwire_app.kv.ref }")]);
    stack.config(&[&apps]);
    stack.ws.apply().ok().says("the rows are gone, and `blog` does not run properly without them");
    assert_eq!(stack.sh("kv-web-1", "ls /data/users").ok().stdout, "");
    assert_eq!(stack.networks(), ["blog_default", "kv_default"]);
}

#[test]
fn a_required_plug_must_be_wired_by_the_app_itself() {
    let stack = Stack::new(Cli::Terraform);
    let folder = files(&[("compose.yaml", &tiny_compose("")), ("kv.plug.yaml", "required: '{{ not vars.OFFLINE }}'")]);
    let edge = integrations("edge", "plugwire_app.blog.ref", "{ kv = plugwire_app.kv.ref }");
    stack.deploy(&[&file_provider("kv", ""), &app("blog", &format!("{folder}\nvars = {{ OFFLINE = \"1\" }}")), &edge]);
    stack.config(&[&file_provider("kv", ""), &app("blog", &folder), &edge]);
    stack.ws.plan().fails().says("[plug-required]");
}

fn the_data_source_and_the_binding_read_what_is_deployed(cli: Cli) {
    let stack = Stack::new(cli);
    // A provisioner is one of the places that may take an ephemeral value.
    let readers = r#"
        data "plugwire_app" "seen" {
          name       = "blog"
          depends_on = [plugwire_app.blog]
        }
        output "seen" { value = data.plugwire_app.seen }
        ephemeral "plugwire_binding" "edge" {
          app  = plugwire_app.blog.ref
          plug = "kv"
        }
        resource "terraform_data" "reader" {
          provisioner "local-exec" {
            command     = "printf %s \"$PASSWORD\" > password"
            environment = { PASSWORD = ephemeral.plugwire_binding.edge.password }
          }
        }
    "#;
    stack.config(&[&file_provider("kv", ""), &tiny("blog", "", TO_KV), readers]);
    stack.ws.apply().ok();
    let password = std::fs::read_to_string(stack.ws.dir().join("password")).unwrap();
    assert_eq!((password.len(), &password), (40, &stack.cat("blog-web-1", "/bindings/kv/password")));
    assert!(!stack.ws.state().to_string().contains(&password));
    let seen = stack.ws.output("seen");
    assert_eq!(
        [&seen["id"], &seen["integrations"]["kv"], &seen["status"]],
        [&stack.attributes("blog")["id"], &"kv".into(), &"healthy".into()]
    );
}
