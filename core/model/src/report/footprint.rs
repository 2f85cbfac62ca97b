//! What a target's apps need, what provides it, and what that costs.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::consent::Consent;
use super::providers::{Action, Why, provider_plan};
use crate::diagnostic::Result;
use crate::identity::{Address, Party, Placement};
use crate::inventory::{GATEWAY, Inventory, Measure, Node};
use crate::needs::{Choice, Chooser, Need, check_distinct};
use crate::record::Phase;

/// Needs that an app does not have yet.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sketch {
    pub app: Address,
    pub needs: Vec<Need>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Footprint {
    pub version: u32,
    pub complete: bool,
    pub requirements: Vec<Requirement>,
    pub providers: Vec<Provider>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Requirement {
    pub app: String,
    pub plug: String,
    pub capability: String,
    pub required: bool,
    /// Whether it is wired now.
    pub bound: bool,
    /// What it is wired to, or would be.
    pub provider: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Existing,
    Additional,
    Unused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// An app that a configuration declares.
    Declared,
    /// Provisioned once for its tenant and environment.
    Shared,

    /// Provisioned for one plug.
    Dedicated,
    External,
    /// The gateway.
    Target,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Provider {
    pub name: String,
    pub kind: Option<String>,
    pub standing: Standing,
    pub action: Action,
    pub reason: Why,
    pub scope: Reach,
    pub owner: Option<String>,
    pub dependencies: Vec<String>,
    pub consumers: usize,
    pub containers: Measure,
    /// In bytes.
    pub memory: Measure,
}

/// With a `sketch`, as it would be once that app had those needs.
pub fn footprint(chooser: &Chooser, sketch: Option<&Sketch>) -> Result<Footprint> {
    let existing = chooser.inventory;
    let mut inventory = existing.clone();
    if let Some(Sketch { app, needs }) = sketch {
        check_distinct(needs)?;
        add_needs(chooser, &mut inventory, app, needs)?;
    }
    let requirements = inventory.nodes.iter().flat_map(|(app, node)| {
        node.plugs.iter().filter_map(move |(plug, facts)| {
            let bound =
                existing.nodes.get(app).and_then(|node| node.plugs.get(plug)).is_some_and(|it| it.provider.is_some());
            let (capability, provider) = (facts.capability.clone()?, facts.provider.clone());
            Some(Requirement {
                app: app.clone(),
                plug: plug.clone(),
                capability,
                required: facts.required,
                bound,
                provider,
            })
        })
    });

    let absent = Node::default();
    let providers = provider_plan(&inventory, &Consent::default()).actions.into_iter().map(|planned| {
        let node = inventory.nodes.get(&planned.provider).unwrap_or(&absent);
        let standing = match planned.action {
            Action::Add => Standing::Additional,
            _ if planned.consumers.is_empty() => Standing::Unused,
            _ => Standing::Existing,
        };
        let scope = match &node.provision {
            _ if planned.provider == GATEWAY => Reach::Target,
            _ if node.external => Reach::External,
            None => Reach::Declared,
            Some(provision) if provision.edge.is_some() => Reach::Dedicated,
            Some(_) => Reach::Shared,
        };
        Provider {
            kind: node.kind.clone(),
            standing,
            action: planned.action,
            reason: planned.reason,
            scope,
            owner: node.owner.clone(),
            dependencies: node.dependencies().map(String::from).collect::<BTreeSet<_>>().into_iter().collect(),
            consumers: planned.consumers.len(),
            containers: node.containers.clone(),
            memory: node.memory.clone(),
            name: planned.provider,
        }
    });
    Ok(Footprint {
        version: super::VERSION,
        complete: inventory.complete,
        requirements: requirements.collect(),
        providers: providers.collect(),
    })
}

/// Wires the needs in `inventory`, and adds the providers that they bring as not yet running.
fn add_needs(chooser: &Chooser, inventory: &mut Inventory, app: &Address, needs: &[Need]) -> Result<()> {
    let mut waiting: Vec<_> = needs.iter().map(|need| (app.clone(), need)).collect();
    let mut added = BTreeSet::new();
    while let Some((consumer, Need { capability, plug })) = waiting.pop() {
        let Choice { reference, provision } =
            chooser.choose(&consumer, plug, &[capability], Placement::Auto, None)?.remove(0);
        let party = reference.party(&consumer.scope);
        let facts = inventory.nodes.entry(consumer.to_string()).or_default().plugs.entry(plug.clone()).or_default();
        (facts.capability, facts.required) = (Some(capability.clone()), true);
        if facts.provider.is_some() {
            continue;
        }
        facts.provider = party.as_ref().map(Party::to_string);

        let (Some(Party::App(address)), Some(provision)) = (party, provision) else { continue };
        let is_running = chooser.inventory.nodes.get(&address.to_string()).is_some_and(Node::serves);
        let Some(entry) = chooser.catalog.get(&provision.kind).filter(|_| !is_running && added.insert(address.clone()))
        else {
            continue;
        };
        let estimate = |value| Measure::Estimated { value, source: format!("the catalogue entry {}", provision.kind) };
        let node = inventory.nodes.entry(address.to_string()).or_default();
        (node.containers, node.memory) =
            (entry.containers.map_or(Measure::Unknown, estimate), entry.memory.map_or(Measure::Unknown, estimate));
        (node.phase, node.kind, node.provision) = (Phase::Destroyed, Some(provision.kind.clone()), Some(provision));
        waiting.extend(entry.needs.iter().map(|need| (address.clone(), need)));
    }
    Ok(())
}
