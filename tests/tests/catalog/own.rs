//! The contract on a user's own folder: the manual's example, and copies of the Valkey entry with one fault.

use std::fs;

use plugwire_tests::{Cli, Output, Workspace, repo_path};

use crate::stack::*;
use crate::{load, stack};

const NO_REVOKE: (&str, &str) = (r#"admin ACL DELUSER "$PLUGWIRE_USER""#, "true");

fn engine() -> Stack {
    let stack = stack();
    load(&stack.bed, "valkey");
    copy_folder(&repo_path("core/catalog/valkey"), stack.ws.dir());
    stack
}

/// Runs the contract, less the `skipped` steps, with one text of the hooks in place of another.
#[track_caller]
fn attempt(stack: &Stack, (sound, faulty): (&str, &str), skipped: &[&str], flags: &[&str]) -> Output {
    let original = |file: &str| fs::read_to_string(repo_path("core/catalog/valkey").join(file)).unwrap();
    assert_eq!(original("valkey.sh").matches(sound).count(), 1, "{sound}");
    stack.ws.write("valkey/valkey.sh", original("valkey.sh").replace(sound, faulty));
    let skipped: String = skipped.iter().map(|step| format!("{step}: To save time., ")).collect();
    stack.ws.write("valkey/cache.contract.yaml", format!("{}skip: {{ {skipped} }}", original("cache.contract.yaml")));
    stack.ws.plugwire(&[&["contract", "valkey", "--socket", "cache"], flags].concat()).fails().says("[contract-broken]")
}

#[test]
fn the_socket_in_the_manual_keeps_its_contract() {
    let stack = engine();
    let guide = fs::read_to_string(repo_path("docs/sockets.md")).unwrap();
    for block in guide.split("```yaml\n# ").skip(1) {
        let (name, rest) = block.split_once('\n').unwrap();
        stack.ws.write(format!("kv/{name}"), rest.split_once("```").unwrap().0);
    }
    let verdicts = stack.ws.plugwire(&["contract", "./kv"]).ok().says("kv backup skipped: It has no dump yet.");
    assert_eq!(verdicts.stdout.matches("passed").count(), 9);
}

#[test]
fn a_socket_that_does_not_isolate_or_verify_fails_at_that_step() {
    let stack = engine();
    attempt(&stack, ("~$prefix*", "~*"), &[], &[])
        .says("step `isolation` of the socket `cache`: one client reads the other's data");
    attempt(&stack, ("~$prefix*", "~$prefix* %W~*"), &[], &[])
        .says("step `isolation` of the socket `cache`: one client writes the other's data");
    assert_eq!((stack.containers(), stack.networks(), stack.volumes()), Default::default());

    attempt(&stack, ("verify) client -e", "verify) true"), &[], &["--keep"])
        .says("step `repeat` of the socket `cache`: `verify` passes with a wrong password")
        .says("are kept");
    assert_eq!(stack.containers().len(), 3);
}

#[test]
fn a_socket_that_revokes_too_little_or_too_much_fails_at_that_step() {
    let stack = engine();
    attempt(&stack, NO_REVOKE, &["repeat", "sessions"], &[])
        .says("step `revocation` of the socket `cache`: a revoked or wrong login works");
    let lone =
        r#"admin ACL USERS | grep "^$PLUGWIRE_NAME" | while read -r old; do admin ACL DELUSER "$old"; done || :"#;
    attempt(&stack, ("grant) grant", &format!("grant) {lone}; grant")), &["repeat", "sessions", "revocation"], &[])
        .says("step `rotation` of the socket `cache`: an edge cannot have two logins at once");
    // This refuses new logins, and leaves open ones alone.
    attempt(&stack, (NO_REVOKE.0, r#"admin ACL SETUSER "$PLUGWIRE_USER" off"#), &["repeat"], &[])
        .says("step `sessions` of the socket `cache`: an open session outlives its login");
}

#[test]
fn a_step_that_cannot_run_must_be_skipped_by_name() {
    let ws = Workspace::offline(Cli::Tofu);
    copy_folder(&repo_path("core/catalog/valkey"), ws.dir());
    ws.write("valkey/cache.contract.yaml", "login: ['true']\nskip: { restarts: No. }");
    ws.plugwire(&["check", "valkey"])
        .fails()
        .says("the step `sessions` needs `hold`")
        .says("there is no step `restarts`");
}
