//! Plans each service's containers, in the order of their dependencies.

use std::collections::{BTreeMap, BTreeSet};

use super::{Ailment, Instance, Planner, Reason, Stage, Step, Track};
use crate::compose::{Condition, UpdateOrder};
use crate::record::{LoginState, ServiceShape};
use crate::render::files_volume;
use crate::world::{Container, State, get, interim_name, label};

/// The outcome of planning the services.
#[derive(Default)]
pub(super) struct Running<'a> {
    /// Ids of the containers that stay.
    pub kept: BTreeSet<&'a str>,
    /// Ids of outdated containers that are stopped before their successors start.
    pub stopped: BTreeSet<&'a str>,
    /// Services of which a container is created or started.
    pub started: BTreeSet<&'a str>,
    /// What waits until the routes have switched and the old containers are gone.
    pub disconnects: Stage,
    pub renames: Stage,
    /// Each service's first container.
    first: BTreeMap<&'a str, Instance>,
    /// Waits that no other service's start depends on.
    waits: Stage,
}

pub(super) fn instance(container: &Container) -> Instance {
    Instance { service: container.service().into(), name: container.name.clone() }
}

pub(super) fn removal(container: &Container) -> Track {
    let stop = container.state.is_up().then(|| Step::Stop(instance(container)));
    stop.into_iter().chain([Step::Remove(instance(container))]).collect()
}

impl<'a> Planner<'a> {
    pub(super) fn run_services(&mut self) -> Running<'a> {
        let shape = &self.goal.shape;
        let mut running = Running::default();
        self.clear_the_way(&mut running);

        let levels = shape.levels();
        let awaited = shape.services.values().flat_map(|service| &service.depends_on);
        let awaited: BTreeSet<_> =
            awaited.filter(|(_, on)| on.condition != Condition::Started).map(|(name, _)| name).collect();
        for level in 0..=levels.values().copied().max().unwrap_or(0) {
            let (mut stops, mut starts) = (Stage::new(), Stage::new());
            for (name, service) in shape.services.iter().filter(|(name, _)| levels[name.as_str()] == level) {
                for index in 0..service.names.len() {
                    let (mut track, wait) = self.run_replica(name, service, index, &mut running);
                    if awaited.contains(name) {
                        track.extend(wait)
                    } else {
                        running.waits.push(Vec::from_iter(wait))
                    }
                    starts.push(track);
                }
                if service.order == UpdateOrder::StopFirst && running.started.contains(name.as_str()) {
                    stops.extend(self.stop_outdated(&mut running, |container| container.service() == name));
                }
            }
            self.stage(stops);
            self.stage(starts);
        }

        // An app that cannot log in with the login that it stored will not get healthy until it has the new one.
        let (after, before) = self.deliveries(&running);
        self.stage([before]);
        self.stage(std::mem::take(&mut running.waits));
        self.stage([after]);
        running
    }

    /// Stops what holds a port or data that passes to another service.
    fn clear_the_way(&mut self, running: &mut Running<'a>) {
        let services = &self.goal.shape.services;
        let is_in_the_way = |container: &Container| {
            let others = || services.iter().filter(|(name, _)| *name != container.service()).map(|(_, other)| other);
            let holds_port = others()
                .flat_map(|other| &other.ports)
                .any(|port| container.ports.iter().any(|held| held.overlaps(port)));
            let is_dropped = !services.contains_key(container.service()) && !services.is_empty();
            holds_port
                || is_dropped
                    && container.mounts.iter().any(|mount| mount.writable && mount.target != crate::render::BINDINGS.1)
        };
        let stops = self.stop_outdated(running, is_in_the_way);
        self.stage(stops);
    }

    fn stop_outdated(&self, running: &mut Running<'a>, chosen: impl Fn(&Container) -> bool) -> Stage {
        let is_current = |container: &Container| {
            self.goal
                .shape
                .services
                .get(container.service())
                .is_some_and(|service| container.label(label::HASH) == service.hash)
        };
        let outdated = self.containers.iter().filter(|container| container.state.is_up() && !is_current(container));
        let outdated = outdated.filter(|container| chosen(container) && running.stopped.insert(&container.id));
        outdated.map(|container| vec![Step::Stop(instance(container))]).collect()
    }

    /// The steps that bring one replica up, and the wait for it if there is to be one.
    fn run_replica(
        &mut self,
        name: &'a str,
        service: &'a ServiceShape,
        index: usize,
        running: &mut Running<'a>,
    ) -> (Track, Option<Step>) {
        let number = (index + 1).to_string();
        let is_this = |container: &&Container| {
            (container.service(), container.label(label::NUMBER), container.label(label::HASH))
                == (name, &number, &service.hash)
        };
        let found = self.containers.iter().copied().find(is_this);
        if self.is_done(service) && found.is_none_or(|container| !container.state.is_up()) {
            running.kept.extend(found.map(|container| &*container.id));
            running.renames.extend(found.map(|container| rename(&instance(container), &service.names[index])));
            return (Track::new(), None);
        }

        let ailment = found.map_or(Some(Ailment::Missing), |container| self.beyond_repair(container, service, running));
        let (track, this, needs_wait) = match (found, ailment) {
            (Some(container), None) => {
                running.kept.insert(&container.id);
                let (track, needs_wait) = self.mend(name, service, container, running);
                if container.name != service.names[index] {
                    self.because(Reason::Container { service: name.into(), ailment: Ailment::Renamed });
                }
                (track, instance(container), needs_wait)
            }
            (found, ailment) => {
                self.because(Reason::Container { service: name.into(), ailment: ailment.unwrap_or(Ailment::Missing) });
                self.containers.retain(|container| found.is_none_or(|found| found.id != container.id));
                let wanted = &service.names[index];
                let is_taken = self
                    .world
                    .containers_of(self.app)
                    .any(|other| other.name == *wanted && found.is_none_or(|found| found.id != other.id));
                let this = Instance {
                    service: name.into(),
                    name: if is_taken { interim_name(wanted, &service.hash) } else { wanted.clone() },
                };
                running.started.insert(name);
                let mut track = found.map(removal).unwrap_or_default();
                track.push(Step::Launch { instance: this.clone(), index });
                (track, this, true)
            }
        };
        running.renames.push(rename(&this, &service.names[index]));
        running.first.entry(name).or_insert(this.clone());
        (track, needs_wait.then_some(Step::Await(this)))
    }

    /// A finished job runs again only if what it worked on was lost.
    fn is_done(&self, service: &ServiceShape) -> bool {
        let lost_volume = service.writable.values().any(|volume| self.fresh.contains(volume.as_str()));
        self.app.jobs.contains(&service.hash) && !lost_volume && self.facts.lost_logins.is_empty()
    }

    /// Why a container with the right configuration must be replaced all the same.
    fn beyond_repair(&self, container: &Container, service: &ServiceShape, running: &Running) -> Option<Ailment> {
        let is_stale = |(name, endpoint): (&String, &crate::world::Endpoint)| {
            self.world
                .network(name)
                .is_none_or(|network| !endpoint.network_id.is_empty() && network.id != endpoint.network_id)
        };
        let joined = container.network_mode.strip_prefix("container:").filter(|_| !service.tied_to.is_empty());
        let lost_partner = service.tied_to.iter().any(|other| running.started.contains(other.as_str()))
            || joined.is_some_and(|id| !self.world.containers.iter().any(|other| other.id == id || other.name == id));
        // A Swarm service is bound to a volume's node only as it is created.
        let is_unbound =
            container.scheduled.is_some() && container.mounts.iter().any(|mount| self.fresh.contains(&*mount.source));
        let lost_files = is_unbound || service.uses_files && self.fresh.contains(files_volume(self.app).as_str());
        // The engine will not start a container whose first network is gone.
        let lost_home =
            service.networks.contains(&container.network_mode) && self.fresh.contains(&*container.network_mode);
        match container.state {
            State::Created | State::Dead => Some(Ailment::Stopped),
            State::Exited(code) if service.job && (code != 0 || self.app.jobs.contains(&service.hash)) => {
                Some(Ailment::Stopped)
            }
            _ if self.facts.altered.contains(&container.id) => Some(Ailment::Altered),
            _ if lost_partner || lost_files || lost_home || container.networks.iter().any(is_stale) => {
                Some(Ailment::Detached)
            }
            _ => None,
        }
    }

    /// The steps for a container that stays, and whether to wait for it.
    fn mend(
        &mut self,
        name: &'a str,
        service: &ServiceShape,
        container: &Container,
        running: &mut Running<'a>,
    ) -> (Track, bool) {
        let this = || instance(container);
        let mut ailments = Vec::new();
        let missing = service.networks.iter().filter(|network| !container.networks.contains_key(*network));
        let mut track: Track =
            missing.map(|network| Step::Connect { instance: this(), network: network.clone() }).collect();
        let extra = container
            .networks
            .keys()
            .filter(|network| !service.networks.is_empty() && !service.networks.contains(*network));
        let is_consumers = |name: &str| {
            self.world.network(name).is_some_and(|found| get(&found.labels, label::PROVIDER) == self.app.id)
        };
        let extra = extra.filter(|network| !is_consumers(network));
        let disconnects: Track =
            extra.map(|network| Step::Disconnect { instance: this(), network: network.clone() }).collect();
        ailments.extend((!track.is_empty() || !disconnects.is_empty()).then_some(Ailment::Detached));
        running.disconnects.push(disconnects);

        let follows =
            service.depends_on.iter().any(|(other, on)| on.restart && running.started.contains(other.as_str()));
        let restart = || vec![Step::Stop(this()), Step::Start(this())];
        let (steps, ailment) = match container.state {
            // Swarm is at it already.
            _ if container.waiting().is_some() => (Track::new(), None),
            State::Exited(_) if service.job => (Track::new(), Some(Ailment::Unverified)),
            State::Exited(_) => (vec![Step::Start(this())], Some(Ailment::Stopped)),

            State::Paused => (restart(), Some(Ailment::Paused)),
            State::Restarting => (restart(), Some(Ailment::Unhealthy)),
            // The engine also calls a container unhealthy for a while after any pause, as during `docker commit`.
            State::Unhealthy if self.facts.failing.contains(&container.id) => (restart(), Some(Ailment::Unhealthy)),
            _ if follows => (restart(), Some(Ailment::Unverified)),
            _ => (Track::new(), (!self.app.containers.contains_key(&container.id)).then_some(Ailment::Unverified)),
        };
        if steps.iter().any(|step| matches!(step, Step::Start(_))) {
            running.started.insert(name);
        }
        track.extend(steps);
        ailments.extend(ailment);
        ailments.into_iter().for_each(|ailment| self.because(Reason::Container { service: name.into(), ailment }));
        if let Some(why) = container.waiting() {
            self.because(Reason::Waiting { service: name.into(), why: why.into() });
        }
        (track, ailment.is_some() || container.waiting().is_some())
    }

    /// The `on_change` steps: those whose old login still works, and those whose old login does not.
    fn deliveries(&mut self, running: &Running) -> (Track, Track) {
        let (app, goal) = (self.app, self.goal);
        let (mut old_works, mut old_is_gone) = (Track::new(), Track::new());
        for (plug, (service, _)) in &goal.shape.on_change {
            let (Some(stored), Some(instance)) = (app.delivered.get(plug), running.first.get(service.as_str())) else {
                continue;
            };
            if *stored != goal.edges[plug].login_mark(&app.salt) {
                self.because(Reason::LoginUndelivered(plug.clone()));
                let user = stored.split('.').next().unwrap_or_default();
                let works = app.login(user).is_some_and(|login| matches!(login.state, LoginState::Granted(_)));
                let track = if works { &mut old_works } else { &mut old_is_gone };
                track.push(Step::Deliver { plug: plug.clone(), instance: instance.clone() });
            }
        }
        (old_works, old_is_gone)
    }
}

fn rename(instance: &Instance, to: &str) -> Track {
    Vec::from_iter((instance.name != to).then(|| Step::Rename { instance: instance.clone(), to: to.into() }))
}
