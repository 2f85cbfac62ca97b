//! Plan ids, and who has agreed to which.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Impact;
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest;

/// What a change must be consented to for. It holds only what the rest of an apply cannot alter.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Concern {
    /// A provider goes while these apps use it.
    RemovedInUse {
        consumers: Vec<String>,
    },
    /// The plug goes elsewhere, and its data does not.
    DataLeft {
        plug: String,
        provider: String,
        provider_id: String,
        reference: String,
    },
    VolumeLeft {
        volume: String,
    },
    /// The app starts anew under another name or on another target, or a connection leads to another place.
    Moved {
        to: String,
        data: Vec<String>,
    },
    EphemeralHolder {
        plug: String,
        reference: String,
    },
    /// A public app loses what signs its users in.
    LoginProviderLost {
        plug: String,
    },
    /// Stopping or removing containers loses what only they hold.
    VolatileLost {
        data: Vec<String>,
    },
    BecomesEphemeral {
        data: Vec<String>,
    },
    Deleted {
        data: Vec<String>,
    },
    /// A restore replaces what is there.
    Overwritten {
        archive: String,
        /// Unix time.
        taken_at: u64,
        data: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// The usual approval of an apply.
    #[default]
    Ordinary,
    /// The plan id in `acknowledge` and `confirm`.
    Acknowledge,
    /// In `delete_data` as well.
    Delete,
}

impl Concern {
    /// The plug that it is about. Plugs count their own changes, since other resources may change the app's others.
    pub fn plug(&self) -> Option<&str> {
        match self {
            Self::DataLeft { plug, .. } | Self::EphemeralHolder { plug, .. } | Self::LoginProviderLost { plug } => {
                Some(plug)
            }
            _ => None,
        }
    }

    pub fn level(&self) -> Level {
        if matches!(self, Self::BecomesEphemeral { .. } | Self::Deleted { .. } | Self::Overwritten { .. }) {
            Level::Delete
        } else {
            Level::Acknowledge
        }
    }
}

/// `changes` makes it work once.
pub(super) fn plan_id(subject: &str, changes: &[u32], concerns: &[Concern]) -> String {
    digest::short(&(subject, changes, concerns), 16)
}

/// What a change comes through, and so how its user is told to consent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interface {
    #[default]
    Terraform,
    Command,
    Agent,
}

/// The plan ids that have been agreed to.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Consent {
    pub acknowledge: BTreeSet<String>,
    pub confirm: BTreeSet<String>,
    pub delete_data: BTreeSet<String>,
    #[serde(skip)]
    pub interface: Interface,
}

impl Consent {
    /// The lists that still lack the id.
    pub fn lacking(&self, id: &str, level: Level) -> Vec<&'static str> {
        let lists = [
            ("acknowledge", &self.acknowledge, Level::Acknowledge),
            ("confirm", &self.confirm, Level::Acknowledge),
            ("delete_data", &self.delete_data, Level::Delete),
        ];
        lists.into_iter().filter(|(_, ids, from)| level >= *from && !ids.contains(id)).map(|(name, ..)| name).collect()
    }

    /// What is still to be added, and where. It follows "add".
    pub fn advice(&self, id: &str, level: Level) -> String {
        let entry = |name: &str| match self.interface {
            Interface::Terraform => format!("{name} = [\"{id}\"]\n"),
            Interface::Command => format!("--{} {id} ", name.replace('_', "-")),
            Interface::Agent => format!("\"{name}\": [\"{id}\"]\n"),
        };
        let place = match self.interface {
            Interface::Terraform => "the provider block",
            Interface::Command => "the command",
            Interface::Agent => "the arguments, once the user has read the consequences and agreed",
        };
        format!("to {place}:\n\n{}\n", self.lacking(id, level).into_iter().map(entry).collect::<String>().trim_end())
    }

    pub fn check(&self, impact: &Impact) -> Result<()> {
        let Some(id) = impact.plan_id.as_deref().filter(|id| !self.lacking(id, impact.consent).is_empty()) else {
            return Ok(());
        };
        let has_others =
            [&self.acknowledge, &self.confirm, &self.delete_data].into_iter().flatten().any(|other| other != id);
        let others = if has_others { "The ids there now are for other changes, or are stale or used.\n" } else { "" };
        let detail = format!("{impact}\nTo go ahead, add {}{others}", self.advice(id, impact.consent));
        let error =
            Diagnostic::error(Code::ConsentNeeded, format!("this change to `{}` needs consent", impact.subject));
        Err(Diagnostic { impact: Some(Box::new(impact.clone())), ..error.detail(detail) }.into())
    }
}
