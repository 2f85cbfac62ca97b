//! The shape of a proposed change, and of its impact.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::consent::{Concern, Level};
use super::providers::Action;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Proposal {
    /// It keeps serving for as long as others use it.
    Destroy,
    /// At once, whoever uses it.
    Remove,
    /// At once, with its data.
    Purge,
    /// It is destroyed and starts anew as, or on, `to`. For a connection, it leads to `to`.
    Move {
        to: String,
        /// It goes to another target, where its host paths and external volumes are not.
        #[serde(default)]
        leaves_target: bool,
    },
    /// The data named is replaced by that of an archive, which was taken at this Unix time.
    Restore {
        archive: String,
        taken_at: u64,
        data: Vec<String>,
        /// What going back to the archive's settings changes.
        #[serde(default)]
        change: Option<Box<Proposal>>,
    },
    Change {
        /// The plugs that change. Null unwires one.
        #[serde(default)]
        plugs: BTreeMap<String, Option<Rewire>>,
        /// Volumes and paths with data that a service no longer mounts, having something new in their place.
        #[serde(default)]
        volumes_left: Vec<String>,
        #[serde(default)]
        ephemeral: Option<bool>,
        #[serde(default)]
        public: Option<bool>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rewire {
    /// As it is written, such as `dedicated`.
    pub reference: String,
    /// The node that this comes to.
    pub provider: String,
    pub socket: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    NoLongerNeeded,
    RemovedWhileNeeded,
    Replaced,
    StillShared,
    Unused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Remains,
    Changes,
    Lost,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Retained,
    Transferred,
    Deleted,
    Revoked,
    Expired,
    Invalidated,
    Unrecoverable,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProviderChange {
    /// Null where the subject itself is the provider.
    pub plug: Option<String>,
    pub before: String,
    pub after: Option<String>,
    pub case: Case,
    /// What then happens to `before`.
    pub action: Option<Action>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Affected {
    pub app: String,
    /// From the app to what changes: each app on the way, with its plug.
    pub path: Vec<Hop>,
    /// Null where the provider does not say what it does.
    pub function: Option<String>,
    pub effect: Effect,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Hop {
    pub app: String,
    pub plug: String,
    pub provider: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Datum {
    pub what: String,
    pub owner: String,
    pub location: String,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Renewal {
    Continues,
    Stops,
    /// Plugwire never renewed it.
    Manual,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CertificateImpact {
    pub hostname: String,
    /// Unix time: the chain's latest start and earliest expiry. Null where it was not seen.
    pub valid_from: Option<i64>,
    pub valid_until: Option<i64>,
    pub fate: Fate,
    pub renewal: Renewal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Impact {
    pub version: u32,
    pub subject: String,
    /// Whether the inventory had every consumer.
    pub complete: bool,
    pub providers: Vec<ProviderChange>,
    pub consumers: Vec<Affected>,
    pub data: Vec<Datum>,
    pub certificates: Vec<CertificateImpact>,
    pub concerns: Vec<Concern>,
    pub consent: Level,
    /// Null for an ordinary change.
    pub plan_id: Option<String>,
}

impl Proposal {
    pub fn removal(purges: bool) -> Self {
        if purges { Self::Purge } else { Self::Remove }
    }

    pub fn unwiring(plugs: impl IntoIterator<Item = String>) -> Self {
        let plugs = plugs.into_iter().map(|plug| (plug, None)).collect();
        Self::Change { plugs, volumes_left: Vec::new(), ephemeral: None, public: None }
    }
}

impl Impact {
    pub fn deletes(&self) -> bool {
        self.data.iter().any(|datum| datum.fate == Fate::Deleted)
    }
}
