//! What is particular to a Swarm and needs no cluster to decide: names, refusals, and a service's specification.
//!
//! There, one service of one revision stands where a single engine has a container, and the planner treats both alike.

mod refusals;
mod spec;

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use refusals::{check_project, check_settings};
pub use spec::{REPLICAS, STOPPED, environment, fingerprint, keeps_data, literal, may_end, service_spec};

use crate::code::Code;
use crate::compose::Cluster;
use crate::diagnostic::{Diagnostic, Diagnostics, invalid};

/// What runs a target's apps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Engine,
    Swarm,
}

impl FromStr for Mode {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self, Diagnostics> {
        serde_json::from_value(text.into()).map_err(|_| invalid(&["mode"], "Write \"engine\" or \"swarm\"."))
    }
}

/// How a service is scheduled. What is serialised goes into its hash.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Deploy {
    pub replicas: usize,
    pub is_job: bool,
    /// Joining a network restarts a service's tasks, so here a first route is a new revision.
    pub is_routed: bool,

    /// Its name on the networks that others reach it on, if they do.
    pub door: Option<String>,
    pub cluster: Cluster,
    /// The volumes that go on the same node as its own, which are among them.
    #[serde(skip)]
    pub volumes: BTreeSet<String>,
    /// The constraints that this node must meet when it is first chosen.
    #[serde(skip)]
    pub home: BTreeSet<String>,
    /// That node is the manager that this run talks to.
    #[serde(skip)]
    pub settles_here: bool,
}

/// The name itself if Swarm takes it, or else one that stands for it alone.
pub fn fit(name: &str) -> String {
    let plain = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-");
    let plain = plain.trim_matches(['-', '_']);
    if plain == name && name.len() <= 63 {
        name.into()
    } else {
        format!("{plain:.46}-{}", crate::digest::short(&name, 16))
    }
}

/// Whether the volume that this request creates has its data on one node.
pub fn is_local(volume: &Value) -> bool {
    let kind = volume["DriverOpts"]["type"].as_str().unwrap_or_default();
    volume["Driver"].as_str().is_none_or(|driver| driver == "local") && !["nfs", "nfs4", "cifs"].contains(&kind)
}

/// A host path holds other data on each node, so it is remembered as `//NODE/PATH`.
pub fn on_node(node: &str, path: &str) -> String {
    format!("//{node}{path}")
}

pub fn node_and_path(remembered: &str) -> Option<(&str, &str)> {
    let rest = remembered.strip_prefix("//")?;
    Some(rest.split_at(rest.find('/')?))
}

pub fn unsupported(what: &str, advice: &str) -> Diagnostic {
    Diagnostic::error(Code::SwarmUnsupported, format!("{what} cannot be used on a Swarm")).detail(advice)
}

pub fn node_down(what: &str, node: &str) -> Diagnostic {
    Diagnostic::error(Code::NodeDown, format!("{what} is on the node {node}, which is down or drained"))
        .detail("Its services wait for that node, and never start empty on another. Bring it back, and apply again.")
}
