//! One look at the whole Swarm, and that as the core's own types.

use std::collections::BTreeMap;

use plugwire_model::diagnostic::Result;
use plugwire_model::swarm::{fit, is_local};
use plugwire_model::world::{Container, Endpoint, Labels, Mounted, Network, Scheduled, Volume, World, get, label};
use serde::Deserialize;
use serde_json::Value;

use super::networks::SLOT;
use super::standing::{Nodes, Standing, Task};
use super::volumes::NODE;
use super::{LISTED, Swarm, errand, items, text};
use crate::docker::{Kind, Object};
use crate::store::DATA;

pub struct Cluster {
    here: String,
    pub services: Vec<Object>,
    /// By their service's id.
    pub tasks: BTreeMap<String, Vec<Task>>,
    pub nodes: Nodes,
    /// By id, under the Swarm's own names.
    pub overlays: BTreeMap<String, Network>,
    /// By id, under the names that apps know them by. Slots that nobody has claimed are not here.
    pub networks: BTreeMap<String, Network>,
    configs: Vec<Object>,
}

/// Plugwire's name for an object, where Swarm has it under one that fits.
fn called(name: &str, labels: &Labels) -> String {
    labels.get(label::NAME).filter(|own| fit(own) == name).map_or(name, String::as_str).into()
}

/// The create request that a claim stands for.
pub fn claimed(claim: &Object) -> Value {
    serde_json::from_str(claim.label(DATA)).unwrap_or_default()
}

pub fn labels_of(request: &Value) -> Labels {
    Labels::deserialize(&request["Labels"]).unwrap_or_default()
}

impl Swarm {
    pub(super) async fn nodes(&self) -> Result<Nodes> {
        self.docker.list(Kind::Node, &[]).await.map(Nodes::new)
    }

    pub(super) async fn cluster(&self) -> Result<Cluster> {
        let (docker, here) = (&self.docker, self.here().await?.clone());
        let (services, all_tasks, nodes, overlays, configs) = tokio::try_join!(
            docker.list(Kind::Service, &[]),
            docker.list::<Task>(Kind::Task, &[]),
            self.nodes(),
            docker.networks(&[("scope", "swarm")]),
            docker.list::<Object>(Kind::Config, &[("label", LISTED)]),
        )?;
        let mut tasks = BTreeMap::<_, Vec<_>>::new();
        all_tasks.into_iter().for_each(|task| tasks.entry(task.service.clone()).or_default().push(task));
        let claims: BTreeMap<_, _> =
            configs.iter().filter(|it| it.label(LISTED) == "slot").map(|it| (it.label(SLOT), it)).collect();
        let known = |overlay: &Network| {
            let (name, labels) = match claims.get(&*overlay.name).map(|claim| claimed(claim)) {
                Some(request) => (text(&request["Name"]).into(), labels_of(&request)),
                None if overlay.labels.contains_key(SLOT) => return None,
                None => (called(&overlay.name, &overlay.labels), overlay.labels.clone()),
            };
            Some((overlay.id.clone(), Network { name, labels, ..overlay.clone() }))
        };
        let networks = overlays.iter().filter_map(known).collect();
        let overlays = overlays.into_iter().map(|overlay| (overlay.id.clone(), overlay)).collect();
        Ok(Cluster { here, services, tasks, nodes, overlays, networks, configs })
    }
}

impl Cluster {
    pub fn listed(&self, kind: &str) -> impl Iterator<Item = &Object> {
        self.configs.iter().filter(move |config| config.label(LISTED) == kind)
    }

    pub fn network(&self, name: &str) -> Option<&Network> {
        self.networks.values().find(|network| network.name == name)
    }

    pub fn world(&self) -> World {
        let volume = |claim: &Object| {
            let (request, node) = (claimed(claim), claim.label(NODE));
            let stranded_on = self.nodes.lost(node).filter(|_| !node.is_empty() && is_local(&request));
            let name = text(&request["Name"]).to_owned();
            (name.clone(), Volume { name, labels: labels_of(&request), mountpoint: String::new(), stranded_on })
        };
        World {
            containers: Vec::from_iter(self.containers()).into(),
            networks: Vec::from_iter(self.networks.values().cloned()).into(),
            volumes: self.listed("volume").map(volume).collect(),
            ..World::default()
        }
    }

    pub fn containers(&self) -> impl Iterator<Item = Container> {
        self.services
            .iter()
            .filter(|service| service.label(errand::ERRAND).is_empty())
            .map(|service| self.container(service))
    }

    fn container(&self, service: &Object) -> Container {
        let tasks = self.tasks.get(&service.id).map_or(&[][..], Vec::as_slice);
        let (state, waiting) = Standing { service, tasks, nodes: &self.nodes }.state();
        let (labels, template) = (service.labels(), &service.spec["TaskTemplate"]);
        let running = || tasks.iter().filter(|task| task.is_running());

        let (mut networks, mut spare) = (BTreeMap::new(), 0);
        for overlay in attached(&service.spec).filter_map(|id| self.overlays.get(id)) {
            let known = self.networks.get(&overlay.id);
            if known.is_none() && overlay.labels.get(SLOT).is_some_and(|door| door == get(&labels, label::DOOR)) {
                spare += 1;
                continue;
            }
            let addresses =
                running().flat_map(Task::addresses).filter(|(id, _)| *id == overlay.id).map(|(_, it)| it.into());
            networks.insert(
                known.unwrap_or(overlay).name.clone(),
                Endpoint { network_id: overlay.id.clone(), addresses: addresses.collect() },
            );
        }
        let port = |port: &Value| format!("{}/{}", port["PublishedPort"], text(&port["Protocol"])).parse().ok();
        let mounted = |mount: &Value| {
            let (source, target) = (mount["Source"].as_str()?.into(), text(&mount["Target"]).into());
            Some(Mounted { source, target, writable: mount["ReadOnly"] != true })
        };
        let image = text(&template["ContainerSpec"]["Image"]);
        let local = running().find(|task| task.node == self.here).map(Task::container);
        Container {
            id: service.id.clone(),
            name: called(service.name(), &labels),
            labels,
            image: image.into(),
            image_id: image.into(),
            state,
            networks,
            network_mode: String::new(),
            ports: items(&service.spec["EndpointSpec"]["Ports"]).filter_map(port).collect(),
            mounts: items(&template["ContainerSpec"]["Mounts"]).filter_map(mounted).collect(),
            scheduled: Some(Scheduled { waiting, local, spare }),
        }
    }
}

/// The ids of a service's networks.
pub fn attached(spec: &Value) -> impl Iterator<Item = &str> {
    items(&spec["TaskTemplate"]["Networks"]).map(|network| text(&network["Target"]))
}
