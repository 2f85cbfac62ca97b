//! The planner: from a record, a goal and what was observed to a list of steps. It decides everything; the
//! executor chooses nothing.
//!
//! A plan depends on the state of things alone, never on how that came about. So one function serves a deploy, a
//! repair, a retry after a crash, a rollback (the goal is the applied revision), a destroy (the goal is empty) and
//! the search for drift (there are steps though nothing was declared).

mod consequences;
mod services;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::diagnostic::Result;
use crate::edges::is_granted;
use crate::offer::Offer;
use crate::record::{App, Edge, Holding, Link, Revision};
use crate::render::files_volume;
use crate::wiring::Hook;
use crate::world::{Container, Facts, Network, State, World, get, label};

pub use consequences::{
    consequences, consumers_following, drift, empty_volumes, holds_data, newly_opened, outgrown, rollback_hazard,
};
pub use step::{Ailment, Instance, Reason, Step};

/// Steps that run one after another.
pub type Track = Vec<Step>;
/// Tracks that run side by side.
pub type Stage = Vec<Track>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub stages: Vec<Stage>,
    /// What differs from the goal, said as drift.
    pub reasons: Vec<Reason>,
}

impl Plan {
    /// Only the steps that take access away, which need neither the app's files nor a healthy app.
    pub fn closing_only(mut self) -> Self {
        for track in self.stages.iter_mut().flatten() {
            track.retain(|step| matches!(step, Step::SwitchRoutes | Step::Revoke { .. } | Step::RemoveNetwork(_)));
        }
        self
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.stages.iter().flatten().flatten()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, stage) in self.stages.iter().enumerate() {
            for track in stage {
                let steps: Vec<_> = track.iter().map(Step::to_string).collect();
                writeln!(f, "{}. {}", index + 1, steps.join(", then "))?;
            }
        }
        Ok(())
    }
}

struct Planner<'a> {
    app: &'a App,
    goal: &'a Revision,
    world: &'a World,
    facts: &'a Facts,
    /// The app's containers that no step has removed yet.
    containers: Vec<&'a Container>,
    /// Networks and volumes that the plan creates.
    fresh: BTreeSet<&'a str>,
    plan: Plan,
}

pub fn plan(app: &App, goal: &Revision, world: &World, facts: &Facts) -> Plan {
    let containers = world.containers_of(app).collect();
    let mut planner = Planner { app, goal, world, facts, containers, fresh: BTreeSet::new(), plan: Plan::default() };
    planner.prepare();
    planner.open_edges();
    planner.load();
    let running = planner.run_services();
    planner.switch(&running);
    planner.retire(&running);
    planner.close();
    planner.plan
}

/// Deletes an ephemeral app's data, once nothing of it runs. `None` for any other app, and for a provisioned provider
/// in which some app still has data.
pub fn deletion(app: &App, world: &World) -> Option<Plan> {
    let mut holdings = world.records.apps.values().flat_map(|other| &other.holdings);
    if !app.ephemeral || app.provision.is_some() && holdings.any(|holding| holding.provider_id == app.id) {
        return None;
    }
    // What is not worth a consent, such as a cache, is in no holding, and must go all the same.
    let can_purge = |at: &&Holding| {
        Offer::of(&world.records, at).is_some_and(|offer| offer.hook(&at.socket, Hook::Purge).is_some())
    };
    let mut places: Vec<_> = app.holdings.iter().collect();
    for place in app.logins.iter().map(|login| &login.holding).filter(can_purge) {
        places.extend((!places.contains(&place)).then_some(place));
    }
    let purges = places.into_iter().map(|holding| vec![Step::Purge(holding.clone())]).collect();
    let own = world.volumes.values().filter(|volume| volume.owner() == Some(&app.id));
    let volumes = own.filter(|volume| !world.records.is_lent(app, &volume.name));
    Some(Plan {
        stages: vec![purges, volumes.map(|volume| vec![Step::DeleteVolume(volume.name.clone())]).collect()],
        reasons: Vec::new(),
    })
}

/// Stops an app's containers and keeps them.
pub fn standstill(app: &App, world: &World) -> Plan {
    let running = world.containers_of(app).filter(|container| container.state.is_up());
    Plan {
        stages: vec![running.map(|container| vec![Step::Stop(services::instance(container))]).collect()],
        reasons: Vec::new(),
    }
}

/// Undoes a failed first revision of an app whose containers ran before it had a record: removes the new ones and
/// starts the old. Fails with the name of a service if a newer image has opened its data.
pub fn step_back(app: &App, world: &World) -> Result<Plan, String> {
    let services = app.pending.iter().flat_map(|pending| pending.shape.services.values());
    let hashes: BTreeSet<_> = services.map(|service| &*service.hash).collect();
    let (new, old): (Vec<_>, Vec<_>) =
        world.containers_of(app).partition(|found| hashes.contains(found.label(label::HASH)));
    let is_replaced = |old: &Container| new.iter().any(|new| new.service() == old.service());
    let was_up = |old: &Container| match app.adopted.objects.contains(&old.id) {
        true => app.adopted.running.contains(&old.id),
        false => is_replaced(old),
    };
    let stopped: Vec<_> = old.iter().copied().filter(|old| !old.state.is_up() && was_up(old)).collect();
    let is_newer =
        |new: &&&Container| new.state != State::Created && !old.iter().any(|old| old.image_id == new.image_id);
    for (old, new) in stopped.iter().flat_map(|old| new.iter().filter(is_newer).map(move |new| (old, new))) {
        let shares_data = new.mounts.iter().any(|mount| {
            mount.writable && holds_data(&mount.source) && old.mounts.iter().any(|other| other.source == mount.source)
        });
        if shares_data && (old.service() == new.service() || !is_replaced(old)) {
            return Err(old.service().into());
        }
    }
    let starts = stopped.into_iter().map(|old| vec![Step::Start(services::instance(old))]).collect();
    Ok(Plan { stages: vec![new.into_iter().map(services::removal).collect(), starts], reasons: Vec::new() })
}

/// The provider's containers that should be on an edge's network and are not.
pub fn off_link<'a>(world: &'a World, provider: &'a App, link: &'a Link) -> impl Iterator<Item = &'a Container> {
    let serving = world.containers_of(provider).filter(|found| found.service() == link.service && found.state.is_up());
    serving.filter(|container| !container.networks.contains_key(&link.network))
}

/// The links of all edges that lead to `provider` and whose networks exist.
pub fn consumer_links<'a>(world: &'a World, provider: &'a App) -> impl Iterator<Item = &'a Link> {
    let consumers = world.records.apps.values().flat_map(|app| app.serving().into_iter().chain(&app.pending));
    let edges = consumers.flat_map(|revision| revision.edges.values()).filter(|edge| edge.provider_id == provider.id);
    edges.filter_map(|edge| edge.link.as_ref()).filter(|link| world.network(&link.network).is_some())
}

impl<'a> Planner<'a> {
    fn stage(&mut self, tracks: impl IntoIterator<Item = Track>) {
        let stage: Stage = tracks.into_iter().filter(|track| !track.is_empty()).collect();
        self.plan.stages.extend((!stage.is_empty()).then_some(stage));
    }

    fn because(&mut self, reason: Reason) {
        if !self.plan.reasons.contains(&reason) {
            self.plan.reasons.push(reason);
        }
    }

    /// Volumes, files and networks.
    fn prepare(&mut self) {
        let (goal, world) = (self.goal, self.world);
        let mut tracks = Vec::new();
        let files = files_volume(self.app);
        let mut ship = Vec::new();
        for (name, _) in
            goal.shape.volumes.iter().filter(|(name, shape)| shape.hash.is_some() && !world.volumes.contains_key(*name))
        {
            self.fresh.insert(name);
            self.because(Reason::VolumeLost(name.clone()));
            let step = Step::CreateVolume(name.clone());
            if *name == files { ship.push(step) } else { tracks.push(vec![step]) }
        }
        if goal.shape.files.is_some()
            && !self.loads()
            && (!ship.is_empty() || !self.app.shipped.iter().eq(&goal.shape.files))
        {
            self.because(Reason::FilesAstray);
            ship.push(Step::ShipFiles);
        }
        tracks.push(ship);

        let mut replaced = Vec::new();
        for (name, shape) in &goal.shape.networks {
            let found = world.network(name);
            let Some(hash) = &shape.hash else {
                self.plan.reasons.extend(found.is_none().then(|| Reason::NetworkLost(name.clone())));
                continue;
            };
            let has_room = |subnet: &ipnet::IpNet| {
                subnet.addr().is_ipv6() || shape.prefix.is_none_or(|p| subnet.prefix_len() <= p)
            };
            let settings = |found: &'a Network| {
                self.app.adopted.networks.get(&found.id).map_or(get(&found.labels, label::SETTINGS), |hash| hash)
            };
            if found.is_some_and(|found| settings(found) == hash && found.subnets.iter().all(has_room)) {
                continue;
            }
            self.fresh.insert(name);
            self.because(Reason::NetworkLost(name.clone()));
            match found {
                Some(_) => replaced.push(name),
                None => tracks.push(vec![Step::CreateNetwork(name.clone())]),
            }
        }
        self.stage(tracks);

        // A network cannot be changed in place, nor removed under its containers.
        let is_on_replaced =
            |container: &&Container| replaced.iter().any(|name| container.networks.contains_key(*name));
        let (evicted, staying): (Vec<_>, _) = self.containers.iter().copied().partition(is_on_replaced);
        self.containers = staying;
        self.stage(evicted.into_iter().map(services::removal));
        self.stage(
            replaced.into_iter().map(|name| vec![Step::RemoveNetwork(name.clone()), Step::CreateNetwork(name.clone())]),
        );
    }

    fn open_edges(&mut self) {
        let tracks: Vec<_> = self.goal.edges.iter().map(|(plug, edge)| self.open_edge(plug, edge)).collect();
        self.stage(tracks);
    }

    fn open_edge(&mut self, plug: &str, edge: &Edge) -> Track {
        let mut track = Vec::new();
        let Some(offer) = Offer::find(&self.world.records, &edge.provider) else { return track };
        if let (Offer::App(provider, _), Some(link)) = (offer, &edge.link)
            && (self.fresh.contains(&*link.network) || off_link(self.world, provider, link).next().is_some())
        {
            self.because(Reason::PathClosed(plug.into()));
            track.push(Step::OpenPath { plug: plug.into() });
        }
        let is_lost = self.facts.lost_logins.contains(&edge.user);
        if is_lost || !is_granted(self.app, edge, offer) {
            self.because(if is_lost { Reason::LoginLost(plug.into()) } else { Reason::GrantOutdated(plug.into()) });
            track.push(Step::Grant { plug: plug.into() });
        }
        track
    }

    fn loads(&self) -> bool {
        self.app.restoring && self.app.pending.is_some()
    }

    /// Nothing runs while its data is replaced.
    fn load(&mut self) {
        if self.loads() {
            let containers = std::mem::take(&mut self.containers);
            self.in_reverse(
                containers.into_iter().map(|container| (container, services::removal(container))).collect(),
            );
            self.stage([[Step::Load]
                .into_iter()
                .chain(self.goal.shape.files.is_some().then_some(Step::ShipFiles))
                .collect()]);
        }
    }

    /// Stages each container's track, dependants first.
    fn in_reverse(&mut self, tracks: Vec<(&Container, Track)>) {
        let levels = self.app.applied.as_ref().map(|applied| applied.shape.levels()).unwrap_or_default();
        let mut stages: BTreeMap<_, Stage> = BTreeMap::new();
        for (container, track) in tracks {
            stages.entry(levels.get(container.service()).copied().unwrap_or(0)).or_default().push(track);
        }
        stages.into_values().rev().for_each(|stage| self.stage(stage));
    }

    /// Lets consumers and requests in, and commits.
    fn switch(&mut self, running: &services::Running) {
        let shape = &self.goal.shape;
        let is_detached = !shape.sockets.is_empty()
            && consumer_links(self.world, self.app).any(|link| off_link(self.world, self.app, link).next().is_some());
        if is_detached {
            self.because(Reason::ConsumersDetached);
        }
        // A consumer may arrive meanwhile, so this runs for any new container, also where none is known yet.
        let is_renewed = shape.sockets.values().any(|socket| running.started.contains(&*socket.service));
        let serve = Vec::from_iter(
            (is_detached || is_renewed || !shape.sockets.is_empty() && !self.app.resurrected.is_empty())
                .then_some(Step::ServeConsumers),
        );
        self.stage([serve]);

        let is_network_new = shape.routes.values().any(|route| self.fresh.contains(&*route.network));
        if self.app.routes != shape.routes || self.facts.gateway_astray || is_network_new {
            self.because(Reason::RoutesAstray);
            self.stage([vec![Step::SwitchRoutes]]);
        }
        if self.app.pending.is_some() {
            self.because(Reason::Unfinished);
            self.stage([vec![Step::Commit]]);
        }
    }

    /// Removes the containers that the goal has no place for.
    fn retire(&mut self, running: &services::Running) {
        let routed: BTreeSet<_> =
            self.app.routes.values().chain(self.goal.shape.routes.values()).map(|r| &r.network).collect();
        let mut tracks = Vec::new();
        for container in self.containers.clone().into_iter().filter(|found| !running.kept.contains(&*found.id)) {
            self.because(Reason::Stray(container.name.clone()));
            let mut track = services::removal(container);
            let is_serving = container.state.is_up() && !running.stopped.contains(&*container.id);
            if is_serving
                && !self.goal.shape.routes.is_empty()
                && routed.iter().any(|name| container.networks.contains_key(*name))
            {
                track.insert(0, Step::Drain(services::instance(container)));
            }
            tracks.push((container, track));
        }
        self.in_reverse(tracks);
        self.stage(running.disconnects.clone());
        self.stage(running.renames.clone());
    }

    /// Takes back logins and networks.
    fn close(&mut self) {
        let (app, goal) = (self.app, self.goal);
        let used: BTreeSet<_> = goal.edges.values().map(|edge| &edge.user).collect();
        let mut revokes = Vec::new();
        for login in app.open_logins().filter(|login| !used.contains(&login.user)) {
            let (plug, provider) = (login.holding.plug.clone(), login.holding.provider.clone());
            revokes.push(vec![Step::Revoke { plug: plug.clone(), user: login.user.clone() }]);
            self.because(Reason::RevokePending { plug, provider });
        }
        // Revoking first ends open sessions cleanly, before their path goes.
        self.stage(revokes);
        let stray = self.world.networks_of(app).filter(|found| !goal.shape.networks.contains_key(&found.name));
        let names: Vec<_> = stray.map(|network| network.name.clone()).collect();
        names.iter().for_each(|name| self.because(Reason::NetworkStray(name.clone())));
        self.stage(names.into_iter().map(|name| vec![Step::RemoveNetwork(name)]));
    }
}
