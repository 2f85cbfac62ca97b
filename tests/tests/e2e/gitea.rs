//! `examples/gitea`, with real Gitea.

use std::fs;

use plugwire_tests::{Cli, Running, repo_path};

use crate::stack::*;

const SERVER: &str = "gitea-server-1";

/// Calls Gitea's API through the gateway.
fn api(stack: &Stack, path: &str, more: &[&str]) -> String {
    let mut curl = stack.bed.command("curl");
    curl.args(["-sS", "--fail-with-body", "-u", "ada:a-long-password", "-H", "Host: gitea.localhost"]);
    Running::start(curl.arg(format!("http://127.0.0.1:{HTTP}/api/v1/{path}")).args(more)).wait().ok().stdout
}

#[test]
fn a_repository_survives_an_update_a_rotation_and_a_destroy() {
    let stack = Stack::new(Cli::Tofu);
    fs::remove_file(stack.ws.dir().join("versions.tf")).unwrap();
    copy_folder(&repo_path("examples/gitea/."), stack.ws.dir());
    stack.converge();
    assert_eq!(stack.ws.output("url"), "http://gitea.localhost:8080");
    let user = "--username ada --password a-long-password --email ada@example.test --must-change-password=false";
    stack.sh(SERVER, &format!("gitea admin user create --admin {user}")).ok();
    api(&stack, "user/repos", &["--json", r#"{"name": "engine", "description": "Kept.", "auto_init": true}"#]);
    // The repository's row is in PostgreSQL, and its content in a volume.
    let assert_kept = || assert!(api(&stack, "repos/ada/engine/raw/README.md", &[]).contains("Kept."));
    let login = || {
        let [user, password, database] =
            ["USER", "PASSWD", "NAME"].map(|key| stack.env(SERVER, &format!("GITEA__database__{key}")));
        Login { user, password, database }
    };
    let first = login();
    assert_eq!(
        stack.bed.docker(&[
            "exec",
            POSTGRES,
            "psql",
            "-U",
            "postgres",
            &first.database,
            "-Atc",
            "SELECT name FROM repository"
        ]),
        "engine"
    );

    stack.ws.env("TF_VAR_title", "Updated forge");
    stack.converge();
    assert!(stack.page("gitea.localhost", "/").contains("Updated forge"));
    assert_kept();

    stack.ws.env("TF_VAR_rotation", "2");
    stack.converge();
    stack.log_in(POSTGRES, &first).fails();
    stack.log_in(POSTGRES, &login()).ok();
    assert_kept();

    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    stack.converge();
    assert_kept();
}
