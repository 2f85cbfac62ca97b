//! What a change came to, from what was observed afterwards. The plan has no part in it.

use schemars::JsonSchema;
use serde::Serialize;

use super::consent::Consent;
use super::providers::provider_plan;
use crate::inventory::Node;
use crate::inventory::{GATEWAY, Health, Inventory};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Complete,
    /// The change was made, and something is pending.
    Partial,
    /// The subject is not as it was meant to be.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Receipt {
    pub version: u32,
    pub subject: String,
    pub status: Status,
    pub health: Health,
    /// Each wired plug, with its provider.
    pub edges: Vec<(String, String)>,
    /// The volumes and holdings that it has.
    pub kept: Vec<String>,
    /// What a retry does.
    pub pending: Vec<String>,
}

/// `wanted` is the revision that the subject should have, or `None` if it should be gone.
pub fn receipt(observed: &Inventory, subject: &str, wanted: Option<&str>) -> Receipt {
    let node = observed.nodes.get(subject);
    let mut pending = node.map(|node| node.pending.clone()).unwrap_or_default();
    let plan = provider_plan(observed, &Consent::default());
    let is_idle = |name: &str| name != GATEWAY && observed.nodes.get(name).is_some_and(|node| !node.busy);
    let leaving = plan
        .leaving()
        .into_iter()
        .filter(|it| is_idle(&it.provider) && node.is_some_and(|node| node.left.contains(&it.provider)));
    pending.extend(leaving.map(|it| format!("`{}` is no longer needed, and is still there", it.provider)));

    let awaited = node.iter().filter(|_| wanted.is_none()).flat_map(|node| &node.awaits);
    pending.extend(awaited.map(|provider| format!("something is still to be taken back at `{provider}`")));

    let is_reached = node.and_then(|node| node.revision.as_deref()) == wanted;
    if !is_reached {
        pending.insert(0, "the change has not been made".into());
    }
    Receipt {
        version: super::VERSION,
        subject: subject.into(),
        status: if !is_reached {
            Status::Failed
        } else if pending.is_empty() {
            Status::Complete
        } else {
            Status::Partial
        },
        health: node.map_or(Health::Stopped, |node| node.health),
        edges: node.into_iter().flat_map(Node::edges).collect(),
        kept: node.map(Node::kept).unwrap_or_default(),
        pending,
    }
}
