//! The files of a release, and the oldest CLIs that can use them.

use std::os::unix::fs::symlink;

use plugwire_tests::{Cli, Running, both_clis, built, repo_path};

use crate::stack::*;

both_clis!(version_1_9_installs_the_archive_and_applies);

fn version_1_9_installs_the_archive_and_applies(cli: Cli) {
    let stack = Stack::new(cli);
    let (ws, name) = (&stack.ws, cli.program());
    symlink(repo_path(".tools/conda/oldest/bin").join(name), ws.bin().join(name)).unwrap();
    ws.run(&["version"]).ok().says("v1.9.");

    let registry = if cli == Cli::Tofu { "registry.opentofu.org" } else { "registry.terraform.io" };
    let dist = format!("plugins/{registry}/plugwire/plugwire");
    Running::start(ws.command(repo_path("scripts/dist")).arg(built("")).arg(&dist)).wait().ok();
    let check =
        "cat ./*_SHA256SUMS | shasum -c && tar -xzf plugwire_*.tar.gz --strip-components 1 && bin/plugwire --version";
    Running::start(ws.command("sh").args(["-c", check]).current_dir(ws.dir().join(&dist)))
        .wait()
        .ok()
        .says("manifest.json: OK");
    std::fs::remove_dir_all(ws.dir().join(".terraform")).unwrap();
    std::fs::remove_file(ws.dir().join(".terraform.lock.hcl")).unwrap();
    ws.run(&["init", "-plugin-dir=plugins"]).ok();

    stack.config(&[&tiny("blog", "", "secrets = { KEY = \"hidden\" }")]);
    ws.plan().fails().says("`secrets` needs Terraform or OpenTofu 1.11 or later");
    stack.deploy(&[&postgres("postgres"), &notes("blog", &format!("{WIRED}\n{}", route("blog")))]);
    assert_eq!(stack.page("blog.test", "/cgi-bin/sql"), stack.login_of("blog").user);
}
