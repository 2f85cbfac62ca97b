//! Image names, moving tags and private registries.

use plugwire_tests::{Cli, Registry};

use crate::stack::*;
use crate::updates::derive_image;

fn running(name: &str, image: &str, more: &str) -> String {
    tiny(name, more, "").replace("busybox:1.37", image)
}

/// Logs the test's own `docker` in, and gives a function that publishes a new image under one name.
fn publisher<'a>(stack: &'a Stack, registry: &Registry) -> (String, impl Fn(&str) + 'a) {
    stack.bed.docker(&["login", "-u", "me", "-p", "right-one", &registry.address()]);
    let image = format!("{}/team/app:1", registry.address());
    (image.clone(), move |version: &str| {
        derive_image(stack, "busybox:1.37", &image, &format!("ENV VERSION={version}"));
        stack.bed.docker(&["push", &image]);
        stack.bed.docker(&["rmi", &image]);
    })
}

fn login(registry: &Registry, password: &str) -> String {
    format!("registry_auth = {{ \"{}\" = {{ username = \"me\", password = \"{password}\" }} }}", registry.address())
}

#[test]
fn every_form_of_name_settles_and_a_moved_tag_changes_nothing_unasked() {
    let stack = Stack::new(Cli::Tofu);
    let registry = Registry::start(&stack.bed, "me", "right-one");
    let (image, publish) = publisher(&stack, &registry);
    publish("1");
    stack.bed.docker(&["pull", &image]);
    let digest = stack.inspect(&image, "{{index .RepoDigests 0}}");
    derive_image(&stack, "busybox:1.37", "short", "ENV VERSION=1");
    let others = [
        running("full", "docker.io/library/busybox:1.37", ""),
        running("digest", &digest, ""),
        running("always", &image, "    pull_policy: always"),
    ];
    let apply = |short: &str| {
        configure(&stack.ws, &login(&registry, "right-one"), &[&running("short", "short", short), &others.concat()]);
        stack.converge()
    };
    apply("");

    derive_image(&stack, "busybox:1.37", "short", "ENV VERSION=2");
    stack.ws.assert_settled();
    apply("    hostname: changed");
    assert_eq!(stack.env("short-web-1", "VERSION"), "1");
    stack.ws.run(&["apply", "-auto-approve", "-replace=plugwire_app.short"]).ok();
    assert_eq!(stack.env("short-web-1", "VERSION"), "2");

    publish("2");
    stack.converge().says("the registry has a newer image for service `web`").says("1 changed");
    assert_eq!([stack.env("always-web-1", "VERSION"), stack.env("digest-web-1", "VERSION")], ["2", "1"]);
}

#[test]
fn a_private_image_is_pulled_by_password_config_file_or_helper() {
    let stack = Stack::new(Cli::Terraform);
    let registry = Registry::start(&stack.bed, "me", "right-one");
    let (image, publish) = publisher(&stack, &registry);
    publish("1");
    stack.deploy(&[&running("app", "busybox:1.37", "")]);
    let before = stack.generations();
    configure(&stack.ws, &login(&registry, "wrong-one"), &[&running("app", &image, "")]);
    stack.ws.apply().fails().says("[image-unavailable]").never_says("wrong-one");
    assert_eq!(stack.generations(), before);

    let helper = stack.ws.bin().join("docker-credential-test");
    std::fs::write(&helper, "#!/bin/sh\necho '{\"Username\": \"me\", \"Secret\": \"right-one\"}'\n").unwrap();
    std::fs::set_permissions(helper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let ways = [
        (login(&registry, "right-one"), "{}".to_owned()),
        (String::new(), format!(r#"{{"auths": {{"{}": {{"auth": "bWU6cmlnaHQtb25l"}}}}}}"#, registry.address())),
        (String::new(), format!(r#"{{"credHelpers": {{"{}": "test"}}}}"#, registry.address())),
    ];
    for (provider, config) in ways {
        stack.ws.write(stack.ws.home().join(".docker/config.json"), config);
        configure(&stack.ws, &provider, &[&running("app", &image, "")]);
        stack.converge();
        assert_eq!(stack.env("app-web-1", "VERSION"), "1");
        stack.ws.destroy().ok();
        stack.bed.docker(&["rmi", &image]);
    }
}
