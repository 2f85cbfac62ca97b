//! What a change means for the people who approve it, and what has drifted.

use std::collections::{BTreeMap, BTreeSet};

use super::{Reason, plan};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::edges::{is_behind, is_stale};
use crate::gateway::Wishes;
use crate::identity::Party;
use crate::offer::Offer;
use crate::record::{App, Key, LoginState, Phase, Records, Revision, ServiceShape};
use crate::render::files_volume;
use crate::wiring::Hook;
use crate::world::{Facts, World, label};

/// What going from the applied revision to `goal` does.
pub fn consequences(app: &App, goal: &Revision, records: &Records) -> Vec<Reason> {
    let nothing = Revision::default();
    let old = app.serving().unwrap_or(&nothing);
    let mut reasons = app.serving().map(|old| causes(app, old, goal)).unwrap_or_default();
    for (name, service) in &goal.shape.services {
        let before = old.shape.services.get(name);
        reasons.extend(match before {
            Some(before) if before.hash == service.hash => None,
            _ if service.job => Some(Reason::JobRuns(name.clone())),
            Some(_) => Some(Reason::ServiceReplaced { service: name.clone(), order: service.order }),
            None => Some(Reason::ServiceAdded(name.clone())),
        });
    }
    let removed = old.shape.services.keys().filter(|name| !goal.shape.services.contains_key(*name));
    reasons.extend(removed.cloned().map(Reason::ServiceRemoved));

    for (plug, edge) in
        old.edges.iter().filter(|(plug, edge)| goal.edges.get(*plug).is_none_or(|new| new.user != edge.user))
    {
        if Offer::find(records, &edge.provider).is_some_and(|offer| offer.hook(&edge.socket, Hook::Revoke).is_some()) {
            reasons.push(Reason::LoginRevoked { plug: plug.clone(), provider: edge.provider.clone() });
        }
    }
    for holding in &app.holdings {
        let is_at =
            |revision: &Revision| revision.edges.get(&holding.plug).map(|edge| edge.provider_id == holding.provider_id);
        let is_rewired = is_at(goal) == Some(false) && is_at(old).is_none();
        if is_rewired || is_at(old) == Some(true) && is_at(goal) != Some(true) {
            reasons.push(Reason::DataStays { plug: holding.plug.clone(), provider: holding.provider.clone() });
        }
    }

    let (old_routes, routes) = (&old.shape.routes, &goal.shape.routes);
    reasons.extend(routes.keys().filter(|key| !old_routes.contains_key(*key)).cloned().map(Reason::HostOpened));
    let (old_hosts, hosts) = (old.spec.all_rows().hosts, goal.spec.all_rows().hosts);
    reasons.extend(
        differing(&old_hosts, &hosts)
            .filter(|key| old_routes.contains_key(key) && routes.contains_key(key))
            .map(Reason::HostMoved),
    );
    reasons.extend(old_routes.keys().filter(|key| !routes.contains_key(*key)).cloned().map(Reason::HostClosed));
    let old_ports: BTreeSet<_> = old.shape.ports().collect();
    reasons.extend(
        goal.shape
            .ports()
            .filter(|port| port.is_public() && !old_ports.contains(port))
            .copied()
            .map(Reason::PortOpened),
    );
    reasons
}

fn differing<'a, K: Ord + Clone, V: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = K> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    keys.into_iter().filter(|key| old.get(key) != new.get(key)).cloned()
}

/// What is declared differently. A CLI's plan shows no secret and no file, and the history has no plan at all.
fn causes(app: &App, old: &Revision, goal: &Revision) -> Vec<Reason> {
    let mut causes =
        Vec::from_iter((app.is_rolled_back() && !old.spec.same_own_part(&goal.spec)).then_some(Reason::RollbackUndone));
    causes.extend((old.spec.source.digest != goal.spec.source.digest).then_some(Reason::SourceChanged));
    causes.extend(differing(&old.spec.rows.vars, &goal.spec.rows.vars).map(Reason::VarChanged));
    causes.extend(differing(&old.spec.secrets, &goal.spec.secrets).map(Reason::SecretChanged));
    let providers = |revision: &Revision| -> BTreeMap<_, _> {
        revision.edges.iter().map(|(plug, edge)| (plug.clone(), edge.provider.clone())).collect()
    };
    let (before, after) = (providers(old), providers(goal));
    causes.extend(differing(&before, &after).map(|plug| match after.get(&plug).cloned() {
        Some(provider) => Reason::PlugWired { plug, provider },
        None => Reason::PlugUnwired { provider: before[&plug].clone(), plug },
    }));
    causes
}

/// The consumers that get new values from a provider, whose change is in `records`.
pub fn consumers_following(provider_id: &str, records: &Records) -> Vec<Reason> {
    let edges = |app: &App| {
        let edges = app.serving().into_iter().flat_map(|revision| &revision.edges);
        let stale = edges.filter(|(_, edge)| edge.provider_id == provider_id && is_stale(app, edge, records));
        let consumer = || Party::App(app.address.clone());
        stale.map(|(plug, _)| Reason::ConsumerRestarts { consumer: consumer(), plug: plug.clone() }).collect::<Vec<_>>()
    };
    records.apps.values().flat_map(|app| edges(app)).collect()
}

/// The Swarm services that must restart to join the goal's new networks. `records` have the goal in them.
pub fn outgrown(goal: &Revision, records: &Records, world: &World) -> Vec<Reason> {
    let new_doors = |revision: &Revision| -> BTreeSet<(String, String)> {
        let links = revision.edges.values().filter_map(|edge| edge.link.as_ref()).map(|it| (&it.network, &*it.alias));
        let routes = revision.shape.routes.values().map(|route| (&route.network, crate::gateway::NAME));
        let new = links.chain(routes).filter(|(network, _)| world.network(network).is_none());
        new.map(|(network, door)| (door.into(), network.clone())).collect()
    };
    let is_outgrown = |container: &&crate::world::Container| {
        let asks =
            |revision| new_doors(revision).iter().filter(|(door, _)| door == container.label(label::DOOR)).count();
        let all = || records.apps.values().flat_map(|app| &app.applied).map(asks).sum::<usize>();
        container.scheduled.as_ref().is_some_and(|scheduled| asks(goal) > 0 && all() > scheduled.spare)
    };
    let name = |found: &crate::world::Container| found.labels.get(label::APP).unwrap_or(&found.name).clone();
    world.containers.iter().filter(is_outgrown).map(name).map(Reason::Outgrown).collect()
}

/// How the target departs from the app's record. Empty means that a converge would do nothing.
pub fn drift(app: &App, world: &World, facts: &Facts, wishes: &Wishes) -> Vec<Reason> {
    let records = &world.records;
    let Some(applied) = app.serving() else {
        return vec![Reason::Unfinished];
    };
    let mut reasons = plan(app, applied, world, facts).reasons;
    let lost = applied
        .shape
        .volumes
        .iter()
        .filter(|(name, volume)| volume.hash.is_none() && !world.volumes.contains_key(*name));
    reasons.extend(lost.map(|(name, _)| Reason::VolumeLost(name.clone())));
    reasons.extend(facts.moved_images.iter().cloned().map(Reason::ImageMoved));
    let stale = applied.edges.iter().filter(|(_, edge)| is_stale(app, edge, records));
    reasons.extend(stale.map(|(plug, edge)| match Offer::find(records, &edge.provider) {
        Some(_) => Reason::EdgeStale(plug.clone()),
        None => Reason::ProviderGone { plug: plug.clone(), provider: edge.provider.clone() },
    }));

    reasons.extend((!app.arriving.is_empty() && app.pending.is_none()).then_some(Reason::Unfinished));

    let gateway = wishes.resolve(records);
    if !app.routes.is_empty()
        && (records.gateway.as_deref() != Some(&gateway) || applied.urls != applied.spec.urls(&gateway.settings))
    {
        reasons.push(Reason::GatewayChanged);
    }
    reasons.extend(
        records
            .waiting_on(&app.id)
            .into_iter()
            .filter(|consumer| !records.is_leased(&Key::app(&consumer.address)))
            .map(|consumer| Reason::ConsumerWaiting(Party::App(consumer.address.clone()))),
    );
    reasons
}

impl Records {
    /// The consumers that a change of this provider leaves work for: stale values, or a revoke that can now run.
    pub fn waiting_on(&self, provider_id: &str) -> Vec<&App> {
        let waits = |app: &&App| {
            let mut edges = app.serving().into_iter().flat_map(|revision| revision.edges.values());
            let mut logins = app.logins.iter().filter(|login| login.holding.provider_id == provider_id);
            let is_idle = app.pending.is_none() && app.phase != Phase::Destroying;
            is_idle
                && (logins.any(|login| matches!(login.state, LoginState::Retired { .. }))
                    || edges.any(|edge| edge.provider_id == provider_id && is_behind(app, edge, self)))
        };
        self.apps.values().map(|app| &**app).filter(waits).collect()
    }
}

/// Warns of each volume that may have held data and is gone.
pub fn empty_volumes(app: &App, goal: &Revision, world: &World) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    let is_new = |name: &String| {
        goal.shape.volumes.get(name).is_some_and(|shape| shape.hash.is_some()) && !world.volumes.contains_key(name)
    };
    let mut warn =
        |summary: String, advice: &str| warnings.push(Diagnostic::warning(Code::VolumeEmpty, summary).detail(advice));
    for name in goal.shape.volumes.keys().filter(|name| is_new(name) && app.volumes.contains(*name)) {
        let what = if *name == files_volume(app) { "what was written to its relative bind mounts" } else { "its data" };
        let summary = format!("the volume `{name}` of `{}` is missing, and {what} with it", app.address);
        warn(summary, "Applying creates it empty. If you have a copy, restore it first.");
    }
    warnings
}

/// The data that starting this service opens with an image other than the applied revision's.
pub fn newly_opened(app: &App, name: &str, service: &ServiceShape) -> Vec<String> {
    let Some(applied) = &app.applied else { return Vec::new() };
    let is_known = |old: &ServiceShape| old.image.id == service.image.id;
    let services = &applied.shape.services;
    let is_newer = !services.get(name).map_or_else(|| services.values().any(is_known), is_known);
    service
        .writable
        .values()
        .filter(|source| is_newer && holds_data(source) && !app.opened.contains(*source))
        .cloned()
        .collect()
}

/// The service whose old image a rollback would start on data that a newer image has opened.
pub fn rollback_hazard<'a>(app: &'a App, world: &World) -> Option<&'a str> {
    let is_up = |old: &ServiceShape| {
        world.containers_of(app).any(|found| found.label(label::HASH) == old.hash && found.state.is_up())
    };
    let mut services = app.applied.as_ref()?.shape.services.iter();
    let at_risk = services
        .find(|(_, old)| !old.job && old.writable.values().any(|source| app.opened.contains(source)) && !is_up(old));
    at_risk.map(|(name, _)| &**name)
}

/// Whether a writable mount could hold an app's data, and is not a socket, a device or a part of the system.
pub fn holds_data(source: &str) -> bool {
    const SYSTEM: [&str; 9] =
        ["/dev", "/proc", "/sys", "/run", "/var/run", "/lib/modules", "/etc/localtime", "/etc/timezone", "/var/log"];
    let is_system = SYSTEM.iter().any(|root| crate::files::below(root, source).is_some());
    !(is_system || source == "/" || source == "/tmp" || source.ends_with(".sock"))
}
