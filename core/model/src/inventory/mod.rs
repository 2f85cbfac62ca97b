//! A target's apps and what they depend on, with no secret in it. Every report is a function of this.
//!
//! Wherever a fact may not be known, "unknown" and "none" are different values.

mod build;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::needs::{Provision, answers};
use crate::record::Phase;

pub(crate) use build::borrowed;
pub use build::revision_mark;

/// The gateway's name among the nodes. No app or connection can have it.
pub const GATEWAY: &str = "(gateway)";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Inventory {
    /// Whether everything that may be a consumer is here. If not, nothing is removed.
    pub complete: bool,
    /// Apps as `[tenant/]name[@environment]`, connections as `[tenant/]@name`, and `(gateway)`.
    pub nodes: BTreeMap<String, Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Node {
    pub id: String,
    pub phase: Phase,
    /// A run is changing it now.
    pub busy: bool,
    /// An operator has put it on hold.
    pub held: bool,
    /// It lies outside the target.
    pub external: bool,
    pub provision: Option<Provision>,
    /// The catalogue entry or built-in that it runs.
    pub kind: Option<String>,
    pub owner: Option<String>,
    pub shared_with: Vec<String>,
    pub ephemeral: bool,
    pub health: Health,
    /// Tells its applied revision from any other.
    pub revision: Option<String>,
    /// What a converge would still have to do.
    pub pending: Vec<String>,
    /// Advances when a change to more than its plugs has used up a plan id, and when the app is created again.
    pub changes: u32,
    pub plugs: BTreeMap<String, PlugFacts>,
    /// Further providers that it needs for now: for an unfinished change, a pending revoke or its routes.
    pub awaits: BTreeSet<String>,
    /// The providers that it has ever left.
    pub left: BTreeSet<String>,
    pub sockets: BTreeMap<String, SocketFacts>,
    /// What it keeps, and where. Null where it does not say.
    pub data: Option<BTreeMap<String, Storage>>,
    pub volumes: Vec<String>,
    /// The host directories and external volumes that it writes to.
    pub borrowed: BTreeSet<String>,
    /// Its databases, buckets and vhosts at providers, wired now or not.
    pub holdings: Vec<Held>,
    /// It has a route or a host port.
    pub public: bool,
    /// By hostname.
    pub certificates: BTreeMap<String, CertificateFacts>,
    pub containers: Measure,
    pub memory: Measure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Unknown,
    Working,
    Failing,
    /// None of its containers runs.
    Stopped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PlugFacts {
    /// Null for a plug that the app no longer has.
    pub capability: Option<String>,
    pub required: bool,
    /// Null while it is not wired.
    pub provider: Option<String>,
    pub socket: Option<String>,
    /// Where the data that it last used is.
    pub home: Option<Held>,
    /// How often it has been wired anew. It goes into the plan id of a change to it.
    pub moves: u32,
    /// The provider that `auto` stays with.
    pub bound: Option<String>,
    /// The provider that `dedicated` stays with.
    pub dedicated: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Held {
    pub plug: String,
    pub provider: String,
    pub provider_id: String,
    pub socket: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SocketFacts {
    pub provides: Vec<String>,
    pub holds_data: bool,
    /// It has a `purge` hook.
    pub purges: bool,
    /// What it does for a consumer. Null where it does not say.
    pub function: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    Volume,
    /// In the container's own file system: it survives a stop, and not a removal.
    Container,
    /// A queue, cache or buffer that a stop loses.
    Memory,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CertificateFacts {
    /// The gateway renews it. Otherwise its owner must.
    pub managed: bool,
    /// Each certificate's first and last moment, as Unix time. Empty where it was not seen.
    pub chain: Vec<(i64, i64)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "basis", rename_all = "snake_case", deny_unknown_fields)]
pub enum Measure {
    #[default]
    Unknown,
    Measured {
        value: u64,
        source: String,
    },
    Estimated {
        value: u64,
        source: String,
    },
}

impl Node {
    pub fn answers(&self, names: &[&str]) -> bool {
        answers(self.sockets.iter().map(|(name, socket)| (name, &socket.provides)), names)
    }

    /// Whether it runs, or should.
    pub fn serves(&self) -> bool {
        matches!(self.phase, Phase::Live | Phase::Released)
    }

    /// Everything that must keep running for its sake.
    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.plugs.values().filter_map(|plug| plug.provider.as_deref()).chain(self.awaits.iter().map(String::as_str))
    }
}

impl Inventory {
    /// For each provider, those that depend on it directly.
    pub fn consumers(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut consumers = BTreeMap::<_, BTreeSet<_>>::new();
        for (name, node) in &self.nodes {
            for provider in node.dependencies() {
                consumers.entry(provider).or_default().insert(&**name);
            }
        }
        consumers
    }

    /// Adds to `reached` all that `roots` depend on, directly or through others.
    pub fn reach<'a>(&'a self, roots: impl IntoIterator<Item = &'a Node>, reached: &mut BTreeSet<&'a str>) {
        let mut waiting: Vec<_> = roots.into_iter().collect();
        while let Some(node) = waiting.pop() {
            waiting.extend(
                node.dependencies().filter(|name| reached.insert(name)).filter_map(|name| self.nodes.get(name)),
            );
        }
    }
}
