//! What holds for every entry's folder, whether or not its program can run here.

use std::collections::BTreeMap;
use std::fs;

use plugwire_model::draft::survey;
use plugwire_model::identity::Address;
use plugwire_model::record::Spec;
use plugwire_model::secret::Secret;
use plugwire_model::source::Overlay;
use plugwire_model::wiring::{Contract, Hook};
use plugwire_tests::{Cli, Workspace, repo_path};

const GENERATED: &str = "made-for-this-deployment";

/// The visible names in a folder of the repository.
fn names(folder: &str) -> Vec<String> {
    let names = fs::read_dir(repo_path(folder)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| !name.starts_with('.')).collect()
}

fn open(entry: &str) -> Overlay {
    let folder = format!("core/catalog/{entry}");
    let read = |name: String| (name.clone(), fs::read_to_string(repo_path(&folder).join(name)).unwrap());
    Overlay::new(&names(&folder).into_iter().map(read).collect::<BTreeMap<_, _>>(), None).unwrap()
}

#[test]
fn every_entry_passes_the_check_and_is_in_the_manual() {
    let (ws, manual) = (Workspace::offline(Cli::Tofu), fs::read_to_string(repo_path("docs/catalog.md")).unwrap());
    for entry in names("core/catalog") {
        ws.plugwire(&["check", &format!("builtin:{entry}")]).ok().never_says("warning");
        let found = survey(&open(&entry), &Address::default(), &Spec::default(), &[]).unwrap();
        let images = found.project.services.values().flat_map(|service| &service.image);
        let sockets = found.wiring.sockets.values();
        let settings = sockets.flat_map(|socket| socket.env.keys().chain(socket.params.iter().flatten()));
        for word in images.chain(settings).chain([&entry]) {
            assert!(manual.contains(&format!("`{word}`")), "docs/catalog.md lacks `{word}`");
        }
    }
}

#[test]
fn no_entry_publishes_a_port_or_has_a_default_password() {
    let mut passwords = 0;
    for entry in names("core/catalog") {
        let (folder, mut spec) = (open(&entry), Spec::default());
        let generated = survey(&folder, &Address::default(), &spec, &[]).unwrap().wiring.generate;
        spec.secrets = generated.into_keys().map(|name| (name, Secret::new(GENERATED))).collect();
        for (name, service) in survey(&folder, &Address::default(), &spec, &[]).unwrap().project.services {
            assert!(service.ports.is_empty(), "{entry}: {name} publishes a port");
            let is_secret = |variable: &str| ["PASS", "SECRET", "TOKEN"].iter().any(|word| variable.contains(word));
            for (variable, value) in service.environment.iter().filter(|(variable, _)| is_secret(variable)) {
                assert_eq!(value, GENERATED, "{entry}: {variable}");
                passwords += 1;
            }
        }
    }
    assert!(passwords > 0);
}

#[test]
fn every_socket_that_runs_has_its_hooks_and_a_contract() {
    for entry in names("core/catalog") {
        let folder = open(&entry);
        let wiring = survey(&folder, &Address::default(), &Spec::default(), &[]).unwrap().wiring;
        let contracts = Contract::read_all(&folder, &wiring.sockets).unwrap();
        let hooks: &[_] =
            if wiring.outside { &[Hook::Check] } else { &[Hook::Grant, Hook::Verify, Hook::Logins, Hook::Revoke] };
        assert!(wiring.outside || wiring.data.is_some(), "{entry} does not say what it keeps");
        for (name, socket) in &wiring.sockets {
            assert!(socket.function.is_some(), "{entry}: {name} does not say what it is for");
            assert!(hooks.iter().all(|hook| socket.hooks.contains_key(hook)), "{entry}: {name} lacks a hook");
            assert_eq!(contracts.contains_key(name), !wiring.outside, "{entry}: the contract of {name}");
        }
    }
}
