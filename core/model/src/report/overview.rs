//! What is on a target, for an operator.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::inventory::{Health, Inventory, Node};
use crate::plan::Reason;
use crate::record::Phase;
use crate::world::World;

#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    /// Whether every container has a record.
    pub complete: bool,
    pub apps: Vec<Summary>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub name: String,
    pub id: String,
    pub phase: Phase,
    pub health: Health,
    /// `app`, `provisioned` or `connection`.
    pub role: &'static str,
    pub owner: Option<String>,
    pub hold: Option<String>,
    pub urls: Vec<String>,
    /// Plug to provider.
    pub edges: BTreeMap<String, String>,
    pub consumers: Vec<String>,
    /// Each with its state.
    pub containers: BTreeMap<String, String>,
    /// Its volumes, and its data at providers.
    pub kept: Vec<String>,
    /// What the next apply would do.
    pub pending: Vec<String>,
}

impl Node {
    pub fn edges(&self) -> impl Iterator<Item = (String, String)> {
        self.plugs.iter().filter_map(|(plug, facts)| Some((plug.clone(), facts.provider.clone()?)))
    }

    pub fn kept(&self) -> Vec<String> {
        let holdings = self.holdings.iter().map(|held| format!("{} at {}", held.name, held.provider));
        self.volumes.iter().cloned().chain(holdings).collect()
    }
}

impl Overview {
    pub fn of(inventory: &Inventory, world: &World, drift: &Drift) -> Self {
        let consumers = inventory.consumers();
        let summary = |name: String, role| {
            let node = &inventory.nodes[&name];
            Summary {
                id: node.id.clone(),
                phase: node.phase,
                health: node.health,
                role,
                owner: node.owner.clone(),
                edges: node.edges().collect(),
                consumers: consumers.get(&*name).into_iter().flatten().map(ToString::to_string).collect(),
                kept: node.kept(),
                pending: drift.get(&name).into_iter().flatten().map(ToString::to_string).collect(),
                name,
                ..Summary::default()
            }
        };
        let apps = world.records.apps.values().map(|app| Summary {
            hold: app.hold.clone(),
            urls: app.serving().into_iter().flat_map(|revision| revision.urls.values().cloned()).collect(),
            containers: world.containers_of(app).map(|found| (found.name.clone(), found.state.to_string())).collect(),
            ..summary(app.address.to_string(), if app.provision.is_some() { "provisioned" } else { "app" })
        });
        let connections = world.records.connections.values().filter(|found| found.phase != Phase::Destroyed);
        let connections = connections.map(|found| summary(found.party.to_string(), "connection"));
        Self { complete: inventory.complete, apps: apps.chain(connections).collect() }
    }
}

/// By app.
pub type Drift = BTreeMap<String, Vec<Reason>>;
