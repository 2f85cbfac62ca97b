//! One service, and its `build`.

use std::collections::BTreeMap;

use super::container::{self, CONFIG, HOST_CONFIG};
use super::field::Field;
use super::relations::Relations;
use super::tree::{Data, Item};
use super::{Build, Dockerfile, PullPolicy, Service, api, environment, mounts, networks, ports, resources, scalars};
use crate::files::{self, Files};

/// The keys that [`Service`] has a field for, or that feed one.
const TYPED: [&str; 25] = [
    "build",
    "configs",
    "container_name",
    "depends_on",
    "env_file",
    "environment",
    "expose",
    "extends",
    "image",
    "ipc",
    "label_file",
    "labels",
    "links",
    "mac_address",
    "network_mode",
    "networks",
    "pid",
    "platform",
    "ports",
    "profiles",
    "pull_policy",
    "secrets",
    "security_opt",
    "volumes",
    "volumes_from",
];

/// These steer only a developer's terminal and file watcher.
const PASSED_OVER: [&str; 2] = ["attach", "develop"];

const TIMED_PULLS: &str = "Use `pull_policy: always` or `missing`.";
const AS_A_JOB: &str = "Run the command from the entrypoint, or as a one-shot service that `depends_on` orders.";
const REFUSED: [(&str, &str); 8] = [
    ("credential_spec", "It serves only Windows containers. Remove it."),
    ("models", "Run the model server as a service."),
    ("post_start", AS_A_JOB),
    ("pre_start", AS_A_JOB),
    ("pre_stop", "Have the container do this when it gets its `stop_signal`."),
    ("provider", "Run it as a service, or register it with `plugwire_connection`."),
    ("pull_refresh_after", TIMED_PULLS),
    ("use_api_socket", "Mount `/var/run/docker.sock` in `volumes`."),
];

const BUILD: [&str; 12] = [
    "context",
    "dockerfile",
    "dockerfile_inline",
    "args",
    "labels",
    "target",
    "network",
    "extra_hosts",
    "cache_from",
    "shm_size",
    "no_cache",
    "pull",
];
const BUILD_REFUSED: [&str; 13] = [
    "additional_contexts",
    "cache_to",
    "entitlements",
    "isolation",
    "no_cache_filter",
    "platforms",
    "privileged",
    "provenance",
    "sbom",
    "secrets",
    "ssh",
    "tags",
    "ulimits",
];

/// `services` has every service of the project, and whether it is enabled.
pub(super) fn read(item: &Item, root: Field<'_>, services: &BTreeMap<&str, bool>, files: &dyn Files) -> Service {
    let service = item.field();
    let get = |key| service.get(key);
    let tabled = api::keys(CONFIG).chain(api::keys(HOST_CONFIG)).chain(resources::KEYS);
    service.check_keys(tabled.chain(TYPED).chain(PASSED_OVER).chain(REFUSED.map(|(key, _)| key)));
    REFUSED.into_iter().for_each(|(key, remedy)| refuse_unless_off(get(key), remedy));

    let image = get("image").word();
    if image.is_none() && !get("image").is_unknown() && !get("build").is_set() && !get("provider").is_set() {
        service.inconsistent("has neither `image` nor `build`", "Add one of the two.");
    }
    let mut host_config = api::fields(service, HOST_CONFIG);
    host_config.extend(container::security(get("security_opt"), files));
    let deployment = resources::read(service, &mut host_config);
    if deployment.replicas > 1 {
        get("container_name").inconsistent("cannot name several replicas", "Remove it, or run one replica.");
    }
    let mut relations = Relations::new(get("depends_on"), services);
    Service {
        place: item.place.clone(),
        image,
        build: build(get("build"), item),
        pull_policy: pull_policy(get("pull_policy")).unwrap_or_default(),
        platform: get("platform").word(),
        container_name: container_name(get("container_name")),
        replicas: deployment.replicas,
        update_order: deployment.update_order,
        cluster: deployment.cluster,
        environment: environment::environment(service, files),
        labels: environment::service_labels(service, files),
        ports: ports::ports(get("ports")),
        expose: ports::expose(get("expose")),
        mounts: mounts::mounts(service, root),
        networks: networks::attachments(service, root, host_config.get("Links")),
        links: relations.links(get("links")),
        network_mode: relations.namespace(get("network_mode")),
        ipc: relations.namespace(get("ipc")),
        pid: relations.namespace(get("pid")),
        volumes_from: relations.volumes_from(get("volumes_from")),
        depends_on: relations.depends_on,
        config: api::fields(service, CONFIG),
        host_config,
    }
}

/// `false` and an empty list ask for nothing, so there is nothing to refuse.
fn refuse_unless_off(field: Field<'_>, remedy: &str) {
    match field.data() {
        Data::Text(text) if scalars::boolean(&text.value) == Some(false) => {}
        Data::List(entries) if entries.is_empty() => {}
        _ => field.refuse(remedy),
    }
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

fn container_name(field: Field<'_>) -> Option<String> {
    field.parse("two or more letters, digits, `.`, `_` or `-`, starting with a letter or digit", |text| {
        let name = text.strip_prefix('/').unwrap_or(text);
        (is_name(name) && name.len() > 1 && !name.starts_with(['.', '_', '-'])).then(|| name.into())
    })
}

fn pull_policy(field: Field<'_>) -> Option<PullPolicy> {
    let text = field.text()?;
    if matches!(text, "refresh" | "daily" | "weekly") || text.starts_with("every_") {
        field.refuse_value(TIMED_PULLS);
        return None;
    }
    field.choice(&[
        ("missing", PullPolicy::Missing),
        ("if_not_present", PullPolicy::Missing),
        ("always", PullPolicy::Always),
        ("never", PullPolicy::Never),
        ("build", PullPolicy::Build),
    ])
}

fn build(field: Field<'_>, service: &Item) -> Option<Build> {
    field.check_keys(BUILD.into_iter().chain(BUILD_REFUSED));
    for key in BUILD_REFUSED {
        refuse_unless_off(field.get(key), "Remove it, or build the image elsewhere and name it in `image`.");
    }
    let [context, file, inline, args, labels, target, network, extra_hosts, cache_from, shm_size, no_cache, pull] =
        BUILD.map(|key| field.get(key));
    if file.is_set() {
        inline.inconsistent("cannot stand beside `dockerfile`", "Remove one of the two.");
    }
    let own = &service.scope.directory.real;
    let directory = match context.word() {
        Some(_) => context.path().map(|path| path.real),
        None => field.spend(own.len()).filter(|()| !context.is_unknown()).map(|()| own.clone()),
    };
    let file_name = match file.word() {
        Some(name) => file.path().map(|_| name),
        None => (!file.is_unknown() && !inline.is_unknown()).then(|| "Dockerfile".into()),
    };
    let known = directory.is_some() && file_name.is_some();
    let context = directory.unwrap_or_default();
    let path = files::join(&context, &file_name.unwrap_or_default());
    let build = Build {
        place: field.item()?.place.clone(),
        dockerfile: inline.word().map_or(Dockerfile::Path(path), Dockerfile::Inline),
        context,
        args: environment::arguments(args),
        labels: environment::labels(labels),
        target: target.word(),
        network: network.word(),
        extra_hosts: container::extra_hosts(extra_hosts),
        cache_from: cache_from.words(),
        shm_size: shm_size.size(),
        no_cache: no_cache.flag().unwrap_or(false),
        pull: pull.flag().unwrap_or(false),
    };
    known.then_some(build)
}
