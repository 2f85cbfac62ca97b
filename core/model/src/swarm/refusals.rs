//! What a Swarm cannot do, by the name that the user gave it.

use serde_json::Value;

use super::{spec, unsupported};
use crate::compose::{BindOptions, MountSource, Namespace, Project, Service, key_of};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::gateway::Settings;
use crate::record::Spec;
use crate::source::{Bundle, folder_path};

const REMOVE: &str = "Remove it, or run this app on a single engine.";
const EVERY_ADDRESS: &str =
    "Swarm publishes a port on every address of its node. Leave the address out, and use a firewall.";

pub fn check_settings(spec: &Spec, gateway: &Settings) -> Diagnostics {
    let rows = spec.all_rows();
    let bound = rows.ports.keys().filter(|key| key.address.is_some());
    let bound = bound
        .map(|key| unsupported(&format!("the address in `{key}`"), EVERY_ADDRESS).on(&["ports", &key.to_string()]));
    let others = [
        spec.settings.adopt.as_ref().map(|_| unsupported("`adopt`", REMOVE).on(&["adopt"])),
        (gateway.address.is_some() && !rows.hosts.is_empty())
            .then(|| unsupported("the gateway's `address`", EVERY_ADDRESS).on(&["hosts"])),
    ];
    Diagnostics(bound.chain(others.into_iter().flatten()).collect())
}

pub fn check_project(project: &Project, bundle: &Bundle, spec: &Spec) -> Diagnostics {
    let mut errors = Diagnostics::default();
    for (name, service) in &project.services {
        let refused = |what: &str, advice: &str| {
            unsupported(&format!("`{what}` of the service `{name}`"), advice).at(&service.place)
        };
        errors.0.extend(refused_keys(service).into_iter().map(|key| refused(key, REMOVE)));
        if service.build.is_some() {
            errors.push(refused("build", "Its nodes pull images. Push one to a registry, and name it in `image`."));
        }
        for port in service.ports.iter().filter(|_| !spec.settings.side_by_side) {
            errors.0.extend(port.address.map(|address| refused(&format!("ports: {address}"), EVERY_ADDRESS)));
            let range = port.published.filter(|(first, last)| first != last);
            errors.0.extend(range.map(|(first, last)| refused(&format!("ports: {first}-{last}"), "Name one port.")));
        }
        errors.0.extend(
            service
                .mounts
                .iter()
                .filter_map(|mount| Some(check_mount(project, bundle, service, mount)?.at(&mount.place))),
        );
    }
    for (key, network) in &project.networks {
        if let Some(driver) = network.config.get("Driver").filter(|driver| *driver != "overlay") {
            errors.push(unsupported(&format!("the driver {driver} of the network `{key}`"), "Leave `driver` out."));
        }
    }
    errors.0.dedup();
    errors
}

fn refused_keys(service: &Service) -> Vec<&str> {
    let fields = service.config.iter().chain(&service.host_config);
    let fields =
        fields.filter(|(field, value)| **value != false && !spec::takes(field, value)).map(|(field, _)| key_of(field));
    let has = |field: &str| service.networks.values().any(|attachment| attachment.endpoint.contains_key(field));
    let is_empty = |field: &str| service.config.get(field).and_then(Value::as_array).is_some_and(Vec::is_empty);
    let typed = [
        ("network_mode", service.network_mode.as_ref().is_some_and(|mode| *mode != Namespace::Engine("none".into()))),
        ("entrypoint: []", is_empty("Entrypoint") && (is_empty("Cmd") || !service.config.contains_key("Cmd"))),
        ("ipc", service.ipc.is_some()),
        ("pid", service.pid.is_some()),
        ("platform", service.platform.is_some()),
        ("volumes_from", !service.volumes_from.is_empty()),
        ("ipv4_address", has("IPAMConfig")),
        ("mac_address", has("MacAddress")),
        ("gw_priority", has("GwPriority")),
    ];
    let typed = typed.into_iter().filter_map(|(key, is_set)| is_set.then_some(key));
    fields.chain(typed).chain(service.cluster.refused.iter().map(String::as_str)).collect()
}

fn check_mount(
    project: &Project,
    bundle: &Bundle,
    service: &Service,
    mount: &crate::compose::Mount,
) -> Option<Diagnostic> {
    let is_fixed = service.cluster.global || service.cluster.node().is_some();
    let is_relabelled = |options: &BindOptions| options.selinux.is_some();
    match &mount.source {
        MountSource::Folder { path, .. } if !mount.read_only => {
            let is_shipped = bundle.mounted.keys().any(|it| Some(it.trim_end_matches(".j2")) == folder_path(mount));
            let advice = if is_shipped {
                "Files arrive as configs. Add `:ro`, or use a named volume."
            } else {
                "Use a named volume."
            };
            Some(unsupported(&format!("the writable mount of `./{path}`"), advice))
        }
        MountSource::Host { path, .. } if !mount.read_only && crate::plan::holds_data(path) && !is_fixed => {
            Some(unsupported(
                &format!("the writable mount of `{path}`, on no particular node,"),
                "The service would start empty on another. Use a named volume, or add the constraint `node.hostname==NAME`.",
            ))
        }
        MountSource::Host { options, .. } if is_relabelled(options) => {
            Some(unsupported("the mount option `z`", REMOVE))
        }
        MountSource::Volume { key: Some(key), .. } if project.volumes[key].external => Some(unsupported(
            &format!("the external volume `{key}`"),
            "A manager cannot tell which node has it, and any other would make it anew, empty. Let the app own it.",
        )),
        _ => None,
    }
}
