//! An engine of plain values, which does what a step says and refuses what Docker would.

use std::collections::BTreeMap;

use plugwire_model::draft::{self, Draft};
use plugwire_model::plan::{Plan, Step, plan};
use plugwire_model::record::{App, Phase, Revision, Spec};
use plugwire_model::render::{Rendered, Site, render};
use plugwire_model::secret::Secret;
use plugwire_model::source::Overlay;
use plugwire_model::world::*;
use serde_json::Value;

pub struct Simulator {
    pub app: App,
    pub world: World,
    rendered: Rendered,
    serial: usize,
}

fn labels(request: &Value) -> Labels {
    serde_json::from_value(request["Labels"].clone()).unwrap()
}

impl Simulator {
    pub fn new() -> Self {
        let app = App { phase: Phase::Live, ..App::new("shop".parse().unwrap(), &Secret::new("seed")) };
        Self { app, world: World::default(), rendered: Rendered::default(), serial: 0 }
    }

    /// Records the intent to run this Compose file, with `web` routed or not.
    pub fn declare(&mut self, compose: &str, routed: bool) {
        let folder = Overlay::new(&[("compose.yaml".into(), compose.into())].into(), None).unwrap();
        let mut spec = Spec::default();
        spec.rows.hosts.extend(routed.then(|| ("shop.test".parse().unwrap(), "web:80".parse().unwrap())));
        let bundle = draft::survey(&folder, &self.app.address, &spec, &[]).unwrap().bundle(&folder).unwrap();
        let providers = (&self.world.records, &BTreeMap::new());
        let draft =
            Draft::new(self.app.clone(), spec, &bundle, providers, &Default::default(), &Secret::new("seed")).unwrap();
        let images = draft
            .images()
            .unwrap()
            .into_iter()
            .map(|(service, wanted)| (service.into(), wanted.unresolved()))
            .collect();
        self.rendered = render(&draft, &images).unwrap();
        self.app.intend(&self.rendered.revision);
    }

    pub fn goal(&self) -> &Revision {
        &self.rendered.revision
    }

    pub fn plan(&self) -> Plan {
        plan(&self.app, self.goal(), &self.world, &Facts::default())
    }

    /// Runs the first `steps` steps of a fresh plan.
    pub fn run(&mut self, steps: usize) {
        let listed = self.world.containers.clone();
        self.app.containers.retain(|id, _| listed.iter().any(|found| found.id == *id));
        self.plan().steps().take(steps).for_each(|step| self.execute(step));
    }

    fn container(&mut self, name: &str) -> &mut Container {
        self.world
            .containers
            .iter_mut()
            .find(|found| found.name == name)
            .unwrap_or_else(|| panic!("there is no {name}"))
    }

    fn endpoint(&self, network: &str) -> (String, Endpoint) {
        (
            network.into(),
            Endpoint { network_id: self.world.network(network).unwrap().id.clone(), addresses: Vec::new() },
        )
    }

    fn start(&mut self, name: &str) {
        let this = self.container(name).clone();
        for other in self.world.containers.iter().filter(|other| other.state.is_up() && other.id != this.id) {
            assert!(
                !other.ports.iter().any(|port| this.ports.contains(port)),
                "{name} and {} share a port",
                other.name
            );
            let is_shared = |mount: &Mounted| this.mounts.iter().any(|own| own.source == mount.source);
            let is_other_revision = other.label(label::HASH) != this.label(label::HASH);
            assert!(!(is_other_revision && other.mounts.iter().any(is_shared)), "{name} and {} share data", other.name);
        }
        self.container(name).state = State::Running;
    }

    fn execute(&mut self, step: &Step) {
        self.serial += 1;
        let id = format!("id{}", self.serial);
        match step {
            Step::CreateVolume(name) => {
                let volume =
                    Volume { name: name.clone(), labels: labels(&self.rendered.volumes[name]), ..Volume::default() };
                assert!(self.world.volumes.insert(name.clone(), volume).is_none());
            }
            Step::CreateNetwork(name) => {
                assert!(self.world.network(name).is_none());
                self.world.networks.push(Network {
                    id,
                    name: name.clone(),
                    labels: labels(&self.rendered.networks[name]),
                    subnets: Vec::new(),
                });
            }
            Step::RemoveNetwork(name) => {
                self.world.containers.iter_mut().for_each(|found| drop(found.networks.remove(name)));
                self.world.networks.retain(|found| found.name != *name);
            }
            Step::Launch { instance, index } => {
                assert!(
                    self.world.containers.iter().all(|found| found.name != instance.name),
                    "{} exists",
                    instance.name
                );
                let (shape, blueprint) =
                    (&self.goal().shape.services[&instance.service], &self.rendered.blueprints[&instance.service]);
                let site = Site { app: &self.app, files: "", tied: &BTreeMap::new() };
                let mounted = |(target, source): (&String, &String)| Mounted {
                    source: source.clone(),
                    target: target.clone(),
                    writable: true,
                };
                let container = Container {
                    id,
                    name: instance.name.clone(),
                    labels: labels(&blueprint.request(&shape.names[*index], *index, &site)),
                    image: String::new(),
                    image_id: shape.image.id.clone(),
                    state: State::Created,
                    networks: shape.networks.iter().map(|network| self.endpoint(network)).collect(),
                    network_mode: blueprint.networks[0].0.clone(),
                    ports: shape.ports.clone(),
                    mounts: shape.writable.iter().map(mounted).collect(),
                    scheduled: None,
                };
                self.world.containers.push(container);
                self.start(&instance.name);
            }
            Step::Start(instance) => self.start(&instance.name),
            Step::Stop(instance) => self.container(&instance.name).state = State::Exited(143),
            Step::Remove(instance) => {
                assert!(!self.container(&instance.name).state.is_up());
                self.world.containers.retain(|found| found.name != instance.name);
            }
            Step::Rename { instance, to } => {
                assert!(self.world.containers.iter().all(|found| found.name != *to), "{to} exists");
                self.container(&instance.name).name = to.clone();
            }
            Step::Connect { instance, network } => {
                let endpoint = self.endpoint(network);
                self.container(&instance.name).networks.extend([endpoint]);
            }
            Step::Disconnect { instance, network } => drop(self.container(&instance.name).networks.remove(network)),
            Step::Await(instance) => {
                let (shape, id) =
                    (self.goal().shape.services[&instance.service].clone(), self.container(&instance.name).id.clone());
                if shape.job {
                    self.container(&instance.name).state = State::Exited(0);
                    self.app.jobs.insert(shape.hash);
                }
                self.app.containers.insert(id, String::new());
            }
            Step::SwitchRoutes => self.app.routes = self.goal().shape.routes.clone(),
            Step::Commit => self.app.commit(),
            Step::Drain(_) => {}
            other => panic!("an app with no edges or files has no need to {other}"),
        }
    }
}
