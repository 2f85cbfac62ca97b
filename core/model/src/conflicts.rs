//! What stands in a revision's way: others' claims, and objects that Plugwire does not own.

use std::collections::BTreeSet;

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::gateway::{self, Settings};
use crate::identity::Address;
use crate::plan::holds_data;
use crate::record::{App, Phase, Records, Revision};
use crate::rows::PortKey;
use crate::text::list;
use crate::world::{Container, World, get, label};

/// Whether the revision claims a hostname or port that the applied one does not hold.
pub fn has_new_claims(app: &App, goal: &Revision) -> bool {
    let held = app.serving().filter(|_| app.phase == Phase::Live).map(|applied| &applied.shape);
    goal.shape.routes.keys().any(|key| held.is_none_or(|held| !held.routes.contains_key(key)))
        || goal.shape.ports().any(|port| held.is_none_or(|held| !held.ports().any(|other| other == port)))
}

fn others<'a>(records: &'a Records, app: &'a App) -> impl Iterator<Item = (&'a App, &'a Revision)> {
    let apps = records.apps.values().filter(|other| other.address != app.address);
    apps.flat_map(|other| other.revisions().map(move |revision| (&**other, revision)))
}

/// Hostnames and ports that other apps, or the gateway, hold. The holder may be about to let go.
pub fn claims(app: &App, goal: &Revision, records: &Records, gateway: &Settings) -> Diagnostics {
    let mut errors = Diagnostics::default();
    if app.phase == Phase::Released {
        return errors;
    }
    let rivals: Vec<_> = others(records, app).filter(|(other, _)| other.phase != Phase::Released).collect();
    for (key, route) in &goal.shape.routes {
        let setting = ["hosts", &key.to_string()];
        if let Some((holder, _)) = rivals.iter().find(|(_, revision)| revision.shape.routes.contains_key(key)) {
            let error = Diagnostic::error(Code::HostClaimed, format!("`{}` already routes `{key}`", holder.address));
            let advice =
                format!("Remove it there before `{}` takes it. Two apps swap routes in two applies.", app.address);
            errors.push(error.detail(advice).on(&setting));
        }
        // TLS is agreed before the path is known, so it belongs to the hostname.
        let mut siblings =
            rivals.iter().map(|(_, revision)| *revision).chain([goal]).flat_map(|revision| &revision.shape.routes);
        let chain = |route: &gateway::Route| route.tls.certificate.as_ref().map(|own| own.chain.clone());
        let differs = |other: &gateway::Route| {
            (gateway.issuer(key, &other.tls), chain(other)) != (gateway.issuer(key, &route.tls), chain(route))
        };
        let before = app.routes.get(key).map(|before| &before.tls);
        let rival = siblings.find(|(other, route)| other.hostname == key.hostname && *other != key && differs(route));
        if let Some((other, _)) = rival.filter(|_| before != Some(&route.tls)) {
            let error = Diagnostic::error(Code::RouteInvalid, format!("`{key}` and `{other}` differ in their TLS"));
            let error = error.detail("Give all routes of one hostname the same `tls` and certificate.").on(&setting);
            // Of routes that change together, one has to be the first.
            errors.push(if before.is_some() { error.into_warning() } else { error });
        }
    }

    let has_routes =
        !goal.shape.routes.is_empty() || others(records, app).any(|(_, other)| !other.shape.routes.is_empty());
    let ports: Vec<_> = goal.shape.ports().collect();
    for (index, port) in ports.iter().enumerate() {
        let rival = rivals.iter().find(|(_, revision)| revision.shape.ports().any(|held| held.overlaps(port)));
        let holder = match rival {
            Some((holder, _)) => format!("`{}`", holder.address),
            None if has_routes && gateway.ports().iter().any(|held| held.overlaps(port)) => "the gateway".into(),
            None if ports[..index].iter().any(|held| held.overlaps(port)) => "another entry of this app".into(),
            None => continue,
        };
        errors.push(port_taken(port, &holder));
    }
    errors
}

fn port_taken(port: &PortKey, holder: &str) -> Diagnostic {
    Diagnostic::error(Code::PortClaimed, format!("the host port `{port}` is taken by {holder}"))
        .detail("Free it, or choose another. A preview can leave the Compose file's ports alone with `side_by_side`.")
        .on(&["ports", &port.to_string()])
}

/// The ports that released apps must give up to this revision.
pub fn yielding(app: &App, goal: &Revision, records: &Records) -> Vec<(Address, PortKey)> {
    let released =
        others(records, app).filter(|(other, _)| other.phase == Phase::Released && app.phase != Phase::Released);
    let held = released.flat_map(|(other, revision)| revision.shape.ports().map(|port| (other.address.clone(), *port)));
    held.filter(|(_, held)| goal.shape.ports().any(|port| port.overlaps(held))).collect()
}

/// Objects in the way that no record accounts for, and objects that should be there and are not.
/// `file_project` is the project name that the Compose file gives itself.
pub fn obstacles(
    app: &App,
    goal: &Revision,
    world: &World,
    gateway: &Settings,
    file_project: Option<&str>,
) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let project = app.address.project();
    let strangers: Vec<_> = world.containers.iter().filter(|container| !container.belongs_to(app)).collect();
    let unmanaged: Vec<_> =
        strangers.iter().copied().filter(|container| container.label(label::ID).is_empty()).collect();

    let twin_names = [Some(&*project), file_project.filter(|_| !goal.spec.settings.side_by_side)];
    for name in twin_names.into_iter().flatten().filter(|_| app.applied.is_none()).collect::<BTreeSet<_>>() {
        let twins = unmanaged.iter().filter(|container| container.label(label::PROJECT) == name);
        let twins: Vec<_> = twins.map(|container| &container.name).collect();
        if !twins.is_empty() {
            let summary = format!("the Compose project `{name}` already runs on the target");
            let advice =
                format!("Its containers: {}. To take it over with its data, set adopt = \"{name}\".", list(twins));
            return Diagnostic::error(Code::ForeignObject, summary).detail(advice).on(&["name"]).into();
        }
    }

    let mut in_the_way = |kind: &str, name: &str, labels: &crate::world::Labels, otherwise: &str| {
        let advice = match (get(labels, label::APP), get(labels, label::PROJECT)) {
            ("", "") => otherwise.into(),
            ("", project) => {
                format!("To take over its Compose project, set adopt = \"{project}\". Otherwise: {otherwise}")
            }
            (owner, _) => format!("It is labelled as a part of `{owner}`. {otherwise}"),
        };
        let summary = format!("the {kind} `{name}` exists and does not belong to `{}`", app.address);
        // Another app's containers and networks go when it does. Its volumes stay.
        let code = if kind == "volume" || get(labels, label::APP).is_empty() {
            Code::ForeignObject
        } else {
            Code::NameClaimed
        };
        errors.push(Diagnostic::error(code, summary).detail(advice).on(&["name"]));
    };
    let names: BTreeSet<_> = goal.shape.services.values().flat_map(|service| &service.names).collect();
    for container in strangers.iter().filter(|container| names.contains(&container.name)) {
        in_the_way("container", &container.name, &container.labels, "Remove it, or set `side_by_side`.");
    }
    const SHARE: &str = "Declare it `external: true` to use it as it is, or choose another name.";
    for network in world.networks.iter().filter(|network| !network.belongs_to(app)) {
        if goal.shape.networks.get(&network.name).is_some_and(|shape| shape.hash.is_some()) {
            in_the_way("network", &network.name, &network.labels, SHARE);
        }
    }
    let mut changed = Vec::new();
    for (name, shape) in &goal.shape.volumes {
        let (Some(hash), Some(volume)) = (&shape.hash, world.volumes.get(name)) else { continue };
        if volume.owner() != Some(&app.id) {
            in_the_way("volume", name, &volume.labels, SHARE);
        } else if get(&volume.labels, label::SETTINGS) != hash {
            changed.push(name);
        }
    }
    for name in changed {
        let error =
            Diagnostic::error(Code::ComposeUnsupported, format!("the driver or options of the volume `{name}` change"));
        errors.push(error.detail("The engine cannot change a volume. Go back, or use a new name.").on(&["source"]));
    }

    let networks =
        goal.shape.networks.iter().filter(|(name, shape)| shape.hash.is_none() && world.network(name).is_none());
    let volumes =
        goal.shape.volumes.iter().filter(|(name, shape)| shape.hash.is_none() && !world.volumes.contains_key(*name));
    for (kind, name) in networks.map(|(name, _)| ("network", name)).chain(volumes.map(|(name, _)| ("volume", name))) {
        let error = Diagnostic::error(Code::ExternalMissing, format!("the external {kind} `{name}` does not exist"));
        errors.push(error.detail(format!("Create it on the target: docker {kind} create {name}")).on(&["source"]));
    }

    // An app that has given a port up still holds it until its old container has stopped.
    let is_released =
        |id: &str| world.records.apps.values().any(|other| other.id == id && other.phase == Phase::Released);
    let keeps_ports =
        |container: &Container| container.owner().is_none_or(|id| id != gateway::NAME && !is_released(id));
    let gateway_ports = gateway.ports();
    for port in goal.shape.ports().chain(gateway_ports.iter().filter(|_| !goal.shape.routes.is_empty())) {
        if let Some(holder) = strangers
            .iter()
            .filter(|found| keeps_ports(found))
            .find(|found| found.ports.iter().any(|held| held.overlaps(port)))
        {
            errors.push(port_taken(port, &format!("the container `{}`", holder.name)));
        }
    }
    let stranded =
        goal.shape.volumes.keys().filter_map(|name| Some((name, world.volumes.get(name)?.stranded_on.as_ref()?)));
    errors.0.extend(stranded.map(|(name, node)| crate::swarm::node_down(&format!("the volume `{name}`"), node)));
    errors.extend(shared_data(app, goal, &strangers));
    errors
}

/// Two copies of one program on one data directory destroy it. Different programs may well share a directory.
fn shared_data(app: &App, goal: &Revision, strangers: &[&Container]) -> Diagnostics {
    let mut errors = Diagnostics::default();
    for (name, service) in &goal.shape.services {
        for (target, path) in service.writable.iter().filter(|(_, path)| path.starts_with('/') && holds_data(path)) {
            let on_node = path.strip_prefix("//").and_then(|rest| rest.get(rest.find('/')?..)).unwrap_or(path);
            let is_twin = |other: &&&Container| {
                let is_alike =
                    other.service() == name || repository(&other.image) == repository(&service.image.reference);
                other.mounts.iter().any(|mount| {
                    let is_same_path = mount.source.trim_end_matches('/') == on_node.trim_end_matches('/');
                    mount.writable && is_same_path && (is_alike || mount.target == *target && other.owner().is_none())
                })
            };
            let is_new = app.serving().is_none() || !app.mounted.values().any(|mounted| mounted == path);
            let Some(twin) = strangers.iter().find(is_twin).filter(|_| is_new) else { continue };
            let advice = match twin.label(label::PROJECT) {
                project if project.is_empty() || twin.owner().is_some() => {
                    "Remove that container, or use another path.".into()
                }
                project => format!("To take it over with its data, set adopt = \"{project}\"."),
            };
            let summary =
                format!("the container `{}` keeps its data in `{path}`, which `{name}` would write too", twin.name);
            let code = if twin.owner().is_some() { Code::NameClaimed } else { Code::ForeignObject };
            errors.push(Diagnostic::error(code, summary).detail(advice).on(&["source"]));
        }
    }
    errors
}

/// An image's name without its registry, owner and tag.
pub fn repository(reference: &str) -> &str {
    let name = reference.split('@').next().unwrap_or_default();
    let name = name.rsplit('/').next().unwrap_or_default();
    name.split(':').next().unwrap_or_default()
}

/// Refuses to take away a socket, or a tenant's leave, while a consumer still has a login that depends on it.
pub fn abandoned_consumers(app: &App, goal: &Revision, records: &Records) -> Diagnostics {
    let mut errors = Diagnostics::default();
    for (consumer, login) in records.logins_at(&app.id) {
        let tenant = &consumer.address.scope.tenant;
        let (what, setting) = if !goal.shape.sockets.contains_key(&login.holding.socket) {
            (format!("the socket `{}`", login.holding.socket), "source")
        } else if *tenant != app.address.scope.tenant && !goal.spec.settings.shared_with.contains(tenant) {
            (format!("what is shared with `{tenant}`"), "shared_with")
        } else {
            continue;
        };
        let summary = format!("`{}` still uses {what} of `{}`", consumer.address, app.address);
        let advice = format!("Unwire its plug `{}` first, in an apply of its own.", login.holding.plug);
        errors.push(Diagnostic::error(Code::SocketMismatch, summary).detail(advice).on(&[setting]));
    }
    errors
}
