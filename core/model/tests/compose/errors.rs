//! What is refused or warned of, and in what words.

use plugwire_model::code::Code;

use crate::{App, headlines};

#[test]
fn one_load_reports_every_error_at_its_line() {
    let errors = App::web(
        "
enviroment: {A: b}
ports:
  - 80:80
  - 80:http
volumes: ['data:/data', '~/x:/x']
env_file: absent.env
networks: [back]
depends_on: [db]
healthcheck: {interval: 30}
post_start: [{command: a}]
labels: [plugwire.id=1]
cap_add: ALL",
    )
    .file("compose.override.yml", "service: {}")
    .errors();
    let expected = [
        "compose.override.yml:1: `service` is not a Compose key [compose-invalid]",
        "compose.yaml:4: `services.web.enviroment` is not a Compose key [compose-invalid]",
        "compose.yaml:7: `services.web.ports` cannot be `80:http` [compose-invalid]",
        "compose.yaml:8: `services.web.volumes` has `data:/data`, whose volume is not defined [compose-invalid]",
        "compose.yaml:8: `services.web.volumes` is `~/x`, a path in a home directory, which is not supported [compose-unsupported]",
        "compose.yaml:9: `services.web.env_file` names the file `absent.env`, which does not exist [file-missing]",
        "compose.yaml:10: `services.web.networks.back` is not a defined network [compose-invalid]",
        "compose.yaml:11: `services.web.depends_on.db` names a service that is not defined [compose-invalid]",
        "compose.yaml:12: `services.web.healthcheck.interval` cannot be `30` [compose-invalid]",
        "compose.yaml:13: `services.web.post_start` is not supported [compose-unsupported]",
        "compose.yaml:14: labels that start with `plugwire.` are reserved [compose-unsupported]",
        "compose.yaml:15: `services.web.cap_add` has a single value where a list belongs [compose-invalid]",
    ];
    assert_eq!(headlines(&errors), expected);
    assert_eq!(errors.0[1].detail, "Did you mean `environment`?");
    assert!(errors.0.iter().all(|error| !error.detail.is_empty()));
}

#[test]
fn what_cannot_be_honoured_is_refused() {
    let refused = [
        "credential_spec: {file: a}",
        "models: [a]",
        "provider: {type: a}",
        "pre_stop: [{command: a}]",
        "use_api_socket: true",
        "pull_policy: daily",
        "build: {ssh: [default]}",
        "build: https://example.com/a.git",
        "env_file: /etc/a.env",
        "volumes: ['C:\\a:/a']",
        "volumes: [{type: image, source: a, target: /a}]",
        "volumes: [{type: bind, source: /a, target: /a, bind: {recursive: disabled}}]",
        "labels: {com.docker.compose.project: a}",
        "label_file: labels",
    ];
    for keys in refused {
        assert_eq!(App::web(keys).file("labels", "plugwire.a=b").codes(), [Code::ComposeUnsupported], "{keys}");
    }
    let external = App::new("services: {a: {image: a, secrets: [s]}}\nsecrets: {s: {external: true}}");
    assert_eq!(
        headlines(&external.errors()),
        ["compose.yaml:2: `secrets.s.external` is not supported [compose-unsupported]"]
    );
}

#[test]
fn what_compose_ignores_is_warned_of() {
    let ignored = [
        "deploy: {placement: {constraints: [a]}}",
        "deploy: {mode: global}",
        "deploy: {update_config: {parallelism: 2}}",
        "deploy: {resources: {reservations: {cpus: '1'}}}",
        "deploy: {restart_policy: {condition: any, delay: 5s}}",
        "command: a && b",
        "mem_swappiness: 0",
        "volumes: ['./a:/a:readonly']",
        "secrets: [{source: s, mode: 0400}]",
        "user: !secret a",
    ];
    for keys in ignored {
        let warnings = App::web(keys).file("compose.override.yml", "secrets: {s: {file: s}}").load().unwrap().warnings;
        assert_eq!(
            warnings.0.iter().map(|warning| warning.place.as_ref().unwrap().line).collect::<Vec<_>>(),
            [4],
            "{keys}"
        );
    }
}

#[test]
fn settings_that_contradict_each_other_are_errors() {
    let cases = [
        ("", "defines no services"),
        ("services: {a: }", "has neither `image` nor `build`"),
        ("services: {a b: {image: a}}", "is not a valid name"),
        ("services: {a: {image: a, network_mode: host, networks: [default]}}", "cannot stand beside `networks`"),
        ("services: {a: {image: a, container_name: aa, scale: 2}}", "cannot name several replicas"),
        ("services: {a: {image: a, scale: 2, deploy: {replicas: 3}}}", "differs from `deploy.replicas`"),
        ("services: {a: {image: a, cpus: 1, deploy: {resources: {limits: {cpus: 2}}}}}", "differs from the same limit"),
        ("services: {a: &a {image: a, container_name: aa}, b: *a}", "is also that of the service `a`"),
        ("services: {a: {image: a, depends_on: [b]}, b: {image: a, links: [a]}}", "depends on itself: a → b → a"),
        ("services: {a: {image: a, depends_on: [b]}, b: {image: a, profiles: [p]}}", "no active profile enables"),
        ("services: {a: {image: a}, b: {profiles: [p], imgae: a}}", "is not a Compose key"),
        ("services: {a: {image: a, extends: a}}", "which extends it in turn"),
        ("services: {a: {extends: b}}", "is not a service of that file"),
        ("services: {a: {extends: {file: b.yml, service: b}}}", "which does not exist"),
        ("include: [compose.yaml]", "leads back to this file"),
        ("services: {a: {image: a, ports: ['1-2:1-3']}}", "cannot be `1-2:1-3`"),
        ("services: {a: {image: a, volumes: ['./a:b']}}", "not an absolute path"),
    ];
    for (text, expected) in cases {
        let errors = headlines(&App::new(text).errors());
        assert!(matches!(&errors[..], [only] if only.contains(expected)), "{text}: {errors:?}");
    }
}

#[test]
fn a_line_that_services_share_is_reported_once() {
    let errors = App::new("services:\n  a: {image: a, restart: often}\n  b: {extends: a}\n  c: {extends: b}").errors();
    assert_eq!(headlines(&errors), ["compose.yaml:2: `services.a.restart` cannot be `often` [compose-invalid]"]);
}

#[test]
fn no_message_shows_a_variables_value() {
    let cases = [
        "ports: [$S]",
        "mem_limit: $DERIVED",
        "volumes: ['$S:/a', '~/$S:/b', '/a:$S']",
        "volumes: [{type: $S, target: /a}]",
        "networks: [$S]",
        "depends_on: [$S]",
        "links: [$S]",
        "network_mode: service:$S",
        "secrets: [$S]",
        "labels: [plugwire.$S=a]",
        "extra_hosts: [$S]",
        "env_file: $S.absent",
        "env_file: $S.env",
        "security_opt: [seccomp=$S.env]",
        "extends: $S",
        "extends: {file: $S/base.yml, service: a}",
        "user: ${NONE:?$S}",
    ];
    for keys in cases {
        let app = App::web(keys).var("S", "hunter2").file(".env", "DERIVED=$S").file("hunter2.env", "!");
        let text = app.file("hunter2/base.yml", "services: {a: {env_file: absent, bad: 1}}").errors().to_string();
        assert!(!text.contains("hunter2"), "{text}");
    }
}
