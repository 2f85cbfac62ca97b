//! Sharing targets between colleagues.

use std::fs;

use plugwire_tests::{Bed, Cli, Sshd, Terminal, TlsEndpoint};
use serde_json::json;

use super::*;

/// Hands a document of one profile over, and gives the option that trusts it.
fn hand_over(document: &Value, to: &Workspace) -> String {
    to.write("shared.json", document.to_string());
    let (_, profile) = document["profiles"].as_object().unwrap().iter().next().unwrap();
    format!("--trust {}", profile["trust"].as_object().unwrap().keys().next().unwrap())
}

fn altered(document: &Value, field: &str, value: Value) -> Value {
    let mut document = document.clone();
    document["profiles"]["prod"][field] = value;
    document
}

#[test]
fn a_profile_is_shown_trusted_and_verified_before_it_is_used() {
    let bed = Bed::new();
    let other_bed = bed.another();
    let [sshd, other_sshd] = [&bed, &other_bed].map(Sshd::start);
    let [author, colleague] = [(); 2].map(|()| Workspace::offline(Cli::Tofu));
    for server in [&sshd, &other_sshd] {
        server.authorize(&author);
        server.authorize(&colleague);
        server.forget_host_key(&colleague);
    }
    let export = |sshd: &Sshd, more: &str| {
        let line = format!("profile export prod --target ssh://root@127.0.0.1:{} {more}", sshd.port());
        let output = author.cli(&line).ok().never_says("PRIVATE").never_says(std::env::temp_dir().to_str().unwrap());
        serde_json::from_str::<Value>(&output.stdout).unwrap()
    };
    let (shared, other) = (export(&sshd, ""), export(&other_sshd, ""));
    assert_eq!(shared["profiles"]["prod"]["engine_id"], bed.docker(&["info", "-f", "{{.ID}}"]));
    author.cli(&format!("profile export here --target {}", bed.target())).exits(1).says("cannot be shared");

    let (trust, logins) = (hand_over(&shared, &colleague), sshd.connections());
    let mut keygen = author.command("ssh-keygen");
    let known = Running::start(keygen.arg("-lf").arg(author.home().join(".ssh/known_hosts"))).wait();
    known.says(trust.trim_start_matches("--trust "));
    colleague.cli("profile import shared.json").exits(3).says("+ address ssh://root@127.0.0.1").says(&trust);
    let asking = || Terminal::start(&colleague, "plugwire profile import shared.json");
    asking().answer("Do you trust it?", "n\n").wait().exits(3).says("+ trusts SHA256:");
    assert_eq!(sshd.connections(), logins);

    let faults = [
        (altered(&shared, "engine_id", json!("another")), "another engine answers"),
        (altered(&shared, "trust", other["profiles"]["prod"]["trust"].clone()), "Host key verification failed"),
        (altered(&shared, "expires", json!(1)), "has expired"),
        (altered(&shared, "identity_file", json!("~/.ssh/id")), "unknown field"),
        (json!({"version": 2, "profiles": shared["profiles"]}), "Upgrade Plugwire"),
    ];
    for (document, refusal) in faults {
        colleague
            .cli(&format!("profile import shared.json {}", hand_over(&document, &colleague)))
            .exits(1)
            .says(refusal);
    }
    assert_eq!(colleague.json("profile ls")["profiles"], json!({}));

    hand_over(&shared, &colleague);
    asking().answer("Do you trust it?", "y\n").wait().ok();
    colleague.cli("doctor --target prod").ok();
    colleague.cli("profile import shared.json").ok().says("`prod` is unchanged");
    assert_eq!(colleague.json("profile ls"), shared);

    hand_over(&export(&sshd, "--expires-in 24h"), &colleague);
    colleague.cli(&format!("profile import shared.json {trust}")).ok().says("+ expires").never_says("+ address");
    let import_other = format!("profile import shared.json {}", hand_over(&other, &colleague));
    colleague.cli(&import_other).exits(1).says("would stand for two engines");
    let own = colleague.home().join(".config/plugwire/profiles.json");
    fs::write(own, altered(&shared, "expires", json!(1)).to_string()).unwrap();
    colleague.cli("ls --target prod").exits(1).says("has expired");
    colleague.cli("profile rm prod").ok();
    colleague.cli(&import_other).ok();

    let endpoint = TlsEndpoint::start(&bed);
    for ws in [&author, &colleague] {
        ws.env("DOCKER_CERT_PATH", endpoint.cert_path().to_str().unwrap());
    }
    let exported = author.cli(&format!("profile export tls --target {}", endpoint.target())).ok().never_says("PRIVATE");
    let trust = hand_over(&serde_json::from_str(&exported.stdout).unwrap(), &colleague);
    fs::remove_file(endpoint.cert_path().join("ca.pem")).unwrap();
    colleague.cli(&format!("profile import shared.json {trust} && plugwire ls --target tls")).ok();
}
