//! Taking over a project that Docker Compose runs.

use std::fs;

use plugwire_tests::Cli;

use crate::compose::compose;
use crate::files::{WEB, idle, site};
use crate::stack::*;

const ADOPT: &str = "adopt = \"site\"";
const MARKS: &str = "cat /named/mark /anonymous/mark /relative/mark /absolute/mark";

/// A project in `folder` with a mark in each kind of mount. It fails to start if `START` says so.
fn running_project(stack: &Stack, folder: &str) {
    let absolute = stack.bed.dir().join("absolute");
    let keys = format!(
        "entrypoint: [sh, -c, '${{START:-true}} && exec $$0 $$1'], ports: ['9401:80'], volumes: ['named:/named', \
         /anonymous, './data:/relative', '{}:/absolute', './conf:/conf:ro']",
        absolute.display()
    );
    for copy in [folder, "site"] {
        stack.ws.write(format!("{copy}/compose.yaml"), idle(&[("web", &keys)]) + "volumes: { named: }");
        stack.ws.write(format!("{copy}/conf/main"), "one");
    }
    compose(stack, folder, &["--project-name", "site", "up", "--detach"]);
    stack.sh(WEB, "for kind in named anonymous relative absolute; do printf $kind, > /$kind/mark; done").ok();
}

#[track_caller]
fn assert_marked(stack: &Stack, container: &str) {
    assert_eq!(stack.sh(container, MARKS).ok().stdout, "named,anonymous,relative,absolute,");
}

#[test]
fn a_project_is_taken_over_with_all_its_data_or_left_running() {
    let stack = Stack::new(Cli::Tofu);
    running_project(&stack, "on-the-host");
    let old = stack.id(WEB);
    let anonymous =
        stack.inspect(WEB, r#"{{range .Mounts}}{{if eq .Destination "/anonymous"}}{{.Name}}{{end}}{{end}}"#);

    stack.config(&[&site("")]);
    stack.ws.apply().fails().says("the Compose project `site` already runs").says(ADOPT);
    stack.config(&[&site("adopt = \"typo\"")]);
    stack.ws.plan().fails().says("no Compose project `typo`").says("Its projects: `site`");

    stack.config(&[&site(&format!("{ADOPT}\nvars = {{ START = \"exit 3\" }}"))]);
    stack.ws.apply().fails().says("exited with code 3");
    assert_eq!((stack.containers(), stack.id(WEB)), (vec![WEB.into()], old.clone()));
    assert_marked(&stack, WEB);
    assert_eq!(stack.cat(WEB, "/conf/main"), "one");

    stack
        .deploy(&[&site(ADOPT)])
        .says("container `site-web-1` is taken over")
        .says("volume `site_named` is taken over")
        .says(&format!("volume `{anonymous}` is taken over"))
        .says("/on-the-host/data` is taken over")
        .says("/absolute` is taken over");
    assert_ne!(stack.id(WEB), old);
    assert_marked(&stack, WEB);

    stack.ws.write("site/conf/main", "two");
    stack.deploy(&[&site("")]);
    assert_eq!(stack.cat(WEB, "/conf/main"), "two");
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    stack.converge();
    assert_marked(&stack, WEB);
}

#[test]
fn the_source_may_be_the_folder_that_the_project_runs_from() {
    let stack = Stack::new(Cli::Terraform);
    running_project(&stack, "site");
    let shop = |more: &str| app("shop", &format!("source = \"./site\"\n{ADOPT}\n{more}"));
    stack.config(&[&shop("")]);
    stack.ws.plan().fails().says("live data").says("`/data/` to `.plugwireignore`");

    stack.ws.write("site/.plugwireignore", "/data/\n");
    stack.converge();
    assert_eq!(stack.containers(), ["shop-web-1"]);
    stack.sh("shop-web-1", "printf live > /relative/new").ok();
    stack.ws.assert_settled();

    // Neither going back from a failed update nor dropping a mount may touch the user's own files.
    stack.ws.write("site/conf/main", "two");
    stack.ws.write("site/conf/added", "added");
    stack.config(&[&shop("vars = { START = \"exit 3\" }")]);
    stack.ws.apply().fails().says("exited with code 3").never_says("not at hand");
    assert_marked(&stack, "shop-web-1");
    stack.deploy(&[&shop("")]);
    let read = |path: &str| fs::read_to_string(stack.ws.dir().join("site").join(path)).unwrap();
    stack.ws.write("site/compose.yaml", read("compose.yaml").replace(", './conf:/conf:ro'", ""));
    stack.converge();
    assert_eq!(["conf/main", "conf/added", "data/new"].map(read), ["two", "added", "live"]);
    assert_marked(&stack, "shop-web-1");
}

#[test]
fn a_failed_takeover_gives_the_whole_project_back() {
    let stack = Stack::new(Cli::Tofu);
    running_project(&stack, "on-the-host");
    let (file, networks) = (fs::read_to_string(stack.ws.dir().join("site/compose.yaml")).unwrap(), stack.networks());
    stack.ws.write("site/compose.yaml", file.replace("web:", "renamed:"));
    let named = |name: &str, more: &str| app(name, &format!("source = \"./site\"\n{ADOPT}\n{more}"));
    stack.config(&[&named("shop", "vars = { START = \"exit 3\" }")]);
    stack.consent_to(&stack.ws.plan());
    stack.ws.apply().fails().says("exited with code 3");
    assert_marked(&stack, WEB);
    assert_eq!(stack.networks(), networks);

    stack.ws.write(
        "site/compose.yaml",
        file.replace("./data:/relative", &format!("{}/on-the-host/data:/relative", stack.ws.dir().display())),
    );
    stack.deploy(&[&named("store", "")]);
    assert_marked(&stack, "store-web-1");

    // With its record lost, it neither starts empty nor is taken for a failed takeover.
    crate::drift::remove_records(&stack);
    stack.config(&[&app("store", "source = \"./site\"")]);
    stack.ws.plan().fails().says("starts without the data in `site_named`");
    stack.config(&[&named("store", "vars = { START = \"exit 3\" }")]);
    stack.consent_to(&stack.ws.plan());
    stack.ws.apply().fails().says("exited with code 3");
    assert_marked(&stack, "store-web-1");
}
