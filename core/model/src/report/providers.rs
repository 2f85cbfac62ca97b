//! The providers that a target needs: the union of its consumers' dependency closures, with one action for each.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::consent::{Concern, Consent, Level, plan_id};
use crate::inventory::{GATEWAY, Health, Inventory, Node, Storage};
use crate::record::Phase;

/// None of them deletes data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Add,
    Reuse,
    Restart,
    /// Its containers stop and are kept.
    Stop,
    /// Its containers and networks go. Its volumes and credentials stay.
    RemoveRuntime,
    Preserve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    NeededAndAbsent,
    Needed,
    NeededAndNotWorking,
    Unneeded,
    /// Removing its containers would lose data that is only in them.
    DataInContainers,
    /// Stopping it would lose data, or it does not say that it would not.
    VolatileData,
    /// Its owner's configuration decides.
    Declared,
    External,
    /// It was not observed, another run is changing it, or a consumer may be missing from the inventory.
    NotFullyObserved,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProviderAction {
    pub provider: String,
    pub action: Action,
    pub reason: Why,
    pub consumers: Vec<String>,
    /// Consent to this id turns a `preserve` into a `remove-runtime`.
    pub plan_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProviderPlan {
    pub version: u32,
    pub actions: Vec<ProviderAction>,
}

impl ProviderPlan {
    /// What is to be stopped or removed, those without consumers first.
    pub fn leaving(&self) -> Vec<&ProviderAction> {
        let mut leaving: Vec<_> =
            self.actions.iter().filter(|it| matches!(it.action, Action::Stop | Action::RemoveRuntime)).collect();
        leaving.sort_by_key(|it| it.consumers.len());
        leaving
    }

    pub fn action(&self, provider: &str) -> Option<&ProviderAction> {
        self.actions.binary_search_by(|it| it.provider.as_str().cmp(provider)).ok().map(|index| &self.actions[index])
    }
}

/// Whether it is there only for the sake of others.
fn is_kept_by_others(name: &str, node: &Node) -> bool {
    !node.held
        && (node.phase == Phase::Released || node.phase == Phase::Live && (node.provision.is_some() || name == GATEWAY))
}

/// What only its running containers hold. A provider of data that has no volume and does not say is not trusted.
pub(super) fn volatile(node: &Node) -> Vec<String> {
    let holds_data = node.sockets.values().any(|socket| socket.holds_data);
    match &node.data {
        Some(data) => {
            data.iter().filter(|(_, storage)| **storage == Storage::Memory).map(|(name, _)| name.clone()).collect()
        }
        None => {
            Vec::from_iter((holds_data && node.volumes.is_empty() && !node.external).then(|| "undeclared data".into()))
        }
    }
}

/// What to do with something that nothing needs.
fn when_unneeded(inventory: &Inventory, name: &str, node: &Node, consent: &Consent) -> (Action, Why, Option<String>) {
    let is_provisioned = node.provision.is_some() && !node.ephemeral;
    // A stop has emptied its memory. What it does not declare may be in its containers still.
    let has_lost_it = node.health == Health::Stopped && node.data.is_some();
    let lost = if is_provisioned && !has_lost_it { volatile(node) } else { Vec::new() };
    let id = (!lost.is_empty()).then(|| plan_id(&node.id, &[node.changes], &[Concern::VolatileLost { data: lost }]));
    let is_in_containers =
        is_provisioned && node.data.iter().flatten().any(|(_, storage)| *storage == Storage::Container);
    let (action, why) = match node.phase {
        Phase::Destroying if !node.busy => (Action::RemoveRuntime, Why::Unneeded),
        Phase::Destroying => (Action::Preserve, Why::NotFullyObserved),
        _ if !is_kept_by_others(name, node) => {
            (Action::Preserve, if node.external { Why::External } else { Why::Declared })
        }
        _ if !inventory.complete || node.health == Health::Unknown && !node.external => {
            (Action::Preserve, Why::NotFullyObserved)
        }
        _ if id.as_ref().is_some_and(|id| !consent.lacking(id, Level::Acknowledge).is_empty()) => {
            return (Action::Preserve, Why::VolatileData, id);
        }
        _ if is_in_containers && node.health == Health::Stopped => (Action::Preserve, Why::DataInContainers),
        _ if is_in_containers => (Action::Stop, Why::DataInContainers),
        _ => (Action::RemoveRuntime, Why::Unneeded),
    };
    (action, why, None)
}

pub fn provider_plan(inventory: &Inventory, consent: &Consent) -> ProviderPlan {
    // Whatever stays keeps its own providers, even if nothing needs it.
    let stays = |(name, node): &(&String, &Node)| {
        !is_kept_by_others(name, node) || when_unneeded(inventory, name, node, consent).0 != Action::RemoveRuntime
    };
    let mut needed = BTreeSet::new();
    inventory.reach(inventory.nodes.iter().filter(stays).map(|(_, node)| node), &mut needed);

    let is_listed = |(name, node): &(&String, &Node)| match node.phase {
        Phase::Live => !node.sockets.is_empty() || is_kept_by_others(name, node),
        phase => phase != Phase::Destroyed,
    };
    let names: BTreeSet<_> =
        inventory.nodes.iter().filter(is_listed).map(|(name, _)| &**name).chain(needed.iter().copied()).collect();
    let consumers = inventory.consumers();
    let decide = |name: &str| {
        let (action, reason, plan_id) = match inventory.nodes.get(name) {
            Some(node) if !needed.contains(name) => when_unneeded(inventory, name, node, consent),
            Some(node) if node.external => (Action::Preserve, Why::External, None),
            Some(node) if node.serves() => match node.health {
                Health::Working if node.pending.is_empty() => (Action::Reuse, Why::Needed, None),
                Health::Unknown => (Action::Preserve, Why::NotFullyObserved, None),
                _ if is_kept_by_others(name, node) => (Action::Restart, Why::NeededAndNotWorking, None),
                _ => (Action::Preserve, Why::Declared, None),
            },
            _ => (Action::Add, Why::NeededAndAbsent, None),
        };
        let consumers = consumers.get(name).into_iter().flatten().map(ToString::to_string).collect();
        ProviderAction { provider: name.into(), action, reason, consumers, plan_id }
    };
    ProviderPlan { version: super::VERSION, actions: names.into_iter().map(decide).collect() }
}
