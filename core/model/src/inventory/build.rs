//! The inventory of a target, from its records and what was observed.

use std::collections::{BTreeMap, BTreeSet};

use super::{CertificateFacts, GATEWAY, Health, Held, Inventory, Measure, Node, PlugFacts, SocketFacts};
use crate::gateway::{self, Tls};
use crate::identity::Party;
use crate::proposal::is_data_path;
use crate::record::{App, Connection, Holding, Key, Records, Revision, Spec};

use crate::wiring::{Hook, Socket};
use crate::world::{Container, State, World};

/// Tells one spec of an app from any other, and gives none of its secrets away.
pub fn revision_mark(app: &App, spec: &Spec) -> String {
    app.salt.derive(spec, 16)
}

impl Inventory {
    /// `records` are the world's, or those with planned changes over them.
    pub fn of(records: &Records, world: &World) -> Self {
        let mut containers = BTreeMap::<_, Vec<_>>::new();
        world.containers.iter().for_each(|found| containers.entry(found.owner()).or_default().push(found));
        let of_owner = |id: &str| containers.get(&Some(id)).map_or(&[][..], Vec::as_slice).to_vec();

        let mut volumes = BTreeMap::<_, Vec<_>>::new();
        world.volumes.values().for_each(|found| volumes.entry(found.owner()).or_default().push(&found.name));

        let mut nodes = BTreeMap::new();
        for app in records.apps.values() {
            let busy = records.is_leased(&Key::app(&app.address));
            let adopted = app.adopted.volumes.values().filter(|name| world.volumes.contains_key(*name));
            let own = volumes.get(&Some(&*app.id)).into_iter().flatten().copied();
            let own = own.filter(|name| !(app.ephemeral && records.is_lent(app, name)));
            let volumes = own.chain(adopted).filter(|name| app.may_have_data_in(name)).cloned().collect();
            nodes.insert(app.address.to_string(), Node { busy, volumes, ..app_node(app, &of_owner(&app.id), records) });
        }
        nodes.extend(
            records.connections.values().map(|connection| (connection.party.to_string(), connection_node(connection))),
        );
        let gateway = of_owner(gateway::NAME);
        if !gateway.is_empty() {
            nodes.insert(GATEWAY.into(), Node { id: gateway::NAME.into(), ..observed(&gateway, 1) });
        }
        // A container without a record may be anybody's consumer.
        Self { complete: world.unrecorded(records).next().is_none(), nodes }
    }
}

/// A node with the health and count of these containers, of which `expected` should run.
fn observed(containers: &[&Container], expected: usize) -> Node {
    let running = containers.iter().filter(|found| found.state == State::Running).count();
    let up = containers.iter().filter(|found| found.state.is_up()).count();
    let health = match up {
        0 => Health::Stopped,
        _ if running == up && running >= expected => Health::Working,
        _ => Health::Failing,
    };
    Node {
        health,
        containers: Measure::Measured { value: up as u64, source: "the engine's list of containers".into() },
        ..Node::default()
    }
}

fn held(holding: &Holding) -> Held {
    let Holding { plug, provider, provider_id, socket, name, endpoint: _ } = holding.clone();
    Held { plug, provider: provider.to_string(), provider_id, socket, name }
}

/// The external volumes and host directories that it writes to.
pub(crate) fn borrowed(revision: &Revision) -> impl Iterator<Item = &String> {
    let written = revision.shape.services.values().flat_map(|service| service.writable.values());
    written.filter(|source| match revision.shape.volumes.get(*source) {
        Some(volume) => volume.hash.is_none(),
        None => source.starts_with('/') && is_data_path(source),
    })
}

impl SocketFacts {
    pub fn of(socket: &Socket) -> Self {
        let (provides, function) = (socket.provides.clone(), socket.function.clone());
        Self { provides, holds_data: socket.holds_data, purges: socket.hooks.contains_key(&Hook::Purge), function }
    }
}

fn app_node(app: &App, containers: &[&Container], records: &Records) -> Node {
    let (serving, spec) = (app.serving(), app.spec());
    let services = serving.iter().flat_map(|revision| revision.shape.services.values());
    let expected = services
        .filter(|service| !service.job && !app.jobs.contains(&service.hash))
        .map(|service| service.names.len())
        .sum();

    let mut plugs = BTreeMap::<String, PlugFacts>::new();
    for (name, (capability, required)) in serving.iter().flat_map(|revision| &revision.profile.plugs) {
        plugs.insert(
            name.clone(),
            PlugFacts { capability: Some(capability.clone()), required: *required, ..PlugFacts::default() },
        );
    }
    for (name, edge) in serving.iter().flat_map(|revision| &revision.edges) {
        let plug = plugs.entry(name.clone()).or_default();
        (plug.provider, plug.socket) = (Some(edge.provider.to_string()), Some(edge.socket.clone()));
        plug.capability.get_or_insert(edge.socket.clone());
    }
    for (name, past) in &app.history {
        let plug = plugs.entry(name.clone()).or_default();
        (plug.bound, plug.dedicated) =
            (past.bound.as_ref().map(Party::to_string), past.dedicated.as_ref().map(Party::to_string));
        (plug.home, plug.moves) = (past.home.as_ref().map(held), past.moves);
    }

    let wired: BTreeSet<_> =
        serving.iter().flat_map(|revision| revision.edges.values()).map(|edge| &edge.user).collect();
    let passing = app.open_logins().filter(|login| !wired.contains(&login.user)).map(|login| &login.holding.provider);
    let mut awaits: BTreeSet<_> =
        passing.chain(app.arriving.iter().filter(|_| !app.has_given_up(records.now))).map(Party::to_string).collect();
    awaits.extend((!app.routes.is_empty()).then(|| GATEWAY.into()));

    let settings = records.gateway.as_ref().map(|gateway| gateway.settings.clone()).unwrap_or_default();
    let secured = app.routes.iter().filter(|(_, route)| settings.mode(&route.tls) != Tls::Off);
    let certificate =
        |route: &gateway::Route| CertificateFacts { managed: route.tls.certificate.is_none(), chain: Vec::new() };
    let estimate = |value| Measure::Estimated { value, source: "the app's plugwire.yaml".into() };
    Node {
        id: app.id.clone(),
        phase: app.phase,
        held: app.hold.is_some(),
        provision: app.provision.clone(),
        kind: app
            .provision
            .as_ref()
            .map(|provision| provision.kind.clone())
            .or(spec.and_then(|spec| spec.source.builtin.clone())),
        owner: app.title.owner.clone(),
        shared_with: spec.iter().flat_map(|spec| &spec.settings.shared_with).map(ToString::to_string).collect(),
        ephemeral: app.ephemeral,
        revision: serving.map(|revision| revision_mark(app, &revision.spec)),
        changes: app.changes,
        plugs,
        awaits,
        sockets: app.offered.clone(),
        data: serving.and_then(|revision| revision.profile.data.clone()),
        left: app.departed.iter().map(Party::to_string).collect(),
        borrowed: serving.into_iter().flat_map(borrowed).cloned().collect(),
        holdings: app.holdings.iter().map(held).collect(),
        public: serving.is_some_and(|revision| revision.shape.is_public()),
        certificates: secured.map(|(key, route)| (key.hostname.clone(), certificate(route))).collect(),
        memory: serving.and_then(|revision| revision.profile.memory).map_or(Measure::Unknown, estimate),
        ..observed(containers, expected)
    }
}

fn connection_node(connection: &Connection) -> Node {
    let endpoint = &connection.endpoint;
    let socket = endpoint.minting.as_ref().map(|minting| SocketFacts::of(&minting.socket)).unwrap_or_default();
    let socket = SocketFacts { holds_data: endpoint.holds_data, ..socket };
    Node {
        id: connection.id.clone(),
        phase: connection.phase,
        external: true,
        owner: connection.title.owner.clone(),
        changes: connection.changes,
        sockets: [(endpoint.socket_name.clone(), socket)].into(),
        ..Node::default()
    }
}
