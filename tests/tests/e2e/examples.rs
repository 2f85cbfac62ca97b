//! The examples and the guides that use them. `make demo` runs the quickstart, and Gitea has a test of its own.

use plugwire_tests::{Cli, Running, Workspace, repo_path};

use crate::stack::*;

#[test]
fn previews_come_and_go_in_a_gitops_loop() {
    let stack = Stack::new(Cli::Tofu);
    copy_folder(&repo_path("examples/quickstart"), stack.ws.dir().parent().unwrap());
    copy_folder(&repo_path("examples/previews/main.tf"), stack.ws.dir());
    stack.ws.write("versions.tf", "");
    stack.ws.run(&["validate"]).ok();
    let run = |verb: &str| Running::start(stack.ws.command(repo_path("examples/gitops/reconcile.sh")).arg(verb)).wait();

    run("plan").ok().says("`pr-101.localhost` becomes public");
    run("apply").ok();
    stack.page("pr-102.localhost", "/");
    run("watch").ok();

    stack.bed.docker(&["stop", "pr-101--previews-web-1"]);
    assert_eq!(run("watch").says("a container of service `web` is stopped").code, 2);
    run("apply").fails().says("stale");

    stack.ws.env("TF_VAR_pull_requests", "[]");
    run("plan").ok().says("deleted");
    run("apply").ok();
    stack.assert_nothing_runs();
}

/// The host in it does not exist, and a plan only warns of that.
#[test]
fn the_readme_plans() {
    let (ws, readme) = (Workspace::offline(Cli::Terraform), include_str!("../../../README.md"));
    let blocks: String = readme.split("```hcl\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    ws.write("versions.tf", "");
    ws.config(blocks.replace("web1.example.com", "127.0.0.1:1"));
    copy_folder(&repo_path("tests/fixtures/notes"), &ws.dir().join("blog"));
    ws.plan().ok().says("2 to add").says("The apply waits");
}
