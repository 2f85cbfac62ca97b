//! Needs: capabilities that an app asks for without naming a provider.

mod resolve;

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::identity::{check_word, split_optional};
use crate::text::serde_as_text;
use crate::wiring::Wiring;

pub use resolve::{Choice, Chooser};

/// `capability` or `capability.plug`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub capability: String,
    pub plug: String,
}

impl Need {
    /// What goes before the socket's variables, so that two needs of one kind do not clash.
    pub fn prefix(&self) -> String {
        if self.plug == self.capability {
            String::new()
        } else {
            format!("{}_", crate::text::variable_name(&self.plug))
        }
    }
}

impl FromStr for Need {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let (capability, plug) = split_optional(text, '.');
        let plug = plug.unwrap_or(capability);
        check_word("capability", capability).and(check_word("plug", plug))?;
        Ok(Self { capability: capability.into(), plug: plug.into() })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.plug == self.capability {
            f.write_str(&self.plug)
        } else {
            write!(f, "{}.{}", self.capability, self.plug)
        }
    }
}

serde_as_text!(Need);

/// Refuses two needs that would be one plug.
pub fn check_distinct<'a>(needs: impl IntoIterator<Item = &'a Need>) -> Result<()> {
    let mut plugs = BTreeMap::new();
    for need in needs {
        if let Some(other) = plugs.insert(&need.plug, need).filter(|other| *other != need) {
            let summary = format!("the needs `{other}` and `{need}` are both the plug `{}`", need.plug);
            return Err(Diagnostic::error(Code::NeedConflicting, summary)
                .detail("Give one another name.")
                .on(&["needs"])
                .into());
        }
    }
    Ok(())
}

/// The providers that can be run on demand, by name.
pub type Catalog = BTreeMap<String, CatalogEntry>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogEntry {
    /// Each socket, with the other names that it answers to.
    pub sockets: BTreeMap<String, Vec<String>>,
    #[schemars(with = "Vec<String>")]
    pub needs: Vec<Need>,
    /// It cannot keep its consumers apart, so each edge gets its own.
    pub per_edge: bool,
    /// Bytes that it is expected to use.
    pub memory: Option<u64>,
    pub containers: Option<u64>,
}

impl CatalogEntry {
    pub fn of(wiring: &Wiring, containers: usize) -> Self {
        Self {
            sockets: wiring.sockets.iter().map(|(name, socket)| (name.clone(), socket.provides.clone())).collect(),
            needs: wiring.needs.clone(),
            per_edge: wiring.per_edge,
            memory: wiring.memory,
            containers: Some(containers as u64),
        }
    }
}

/// Whether one of the sockets answers to all the names.
pub fn answers<'a>(sockets: impl IntoIterator<Item = (&'a String, &'a Vec<String>)>, names: &[&str]) -> bool {
    sockets
        .into_iter()
        .any(|(socket, others)| names.iter().all(|name| socket == name || others.iter().any(|other| other == name)))
}

/// Marks an app that Plugwire runs for its consumers, and that is in nobody's state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provision {
    /// Its catalogue entry.
    pub kind: String,
    /// The app and plug that it is for. Without them it is shared in its tenant and environment.
    pub edge: Option<(String, String)>,
}

impl Provision {
    /// Whether it serves one edge alone, which is this app's.
    pub fn is_for(&self, app: &str) -> bool {
        self.edge.as_ref().is_some_and(|(owner, _)| owner == app)
    }
}
