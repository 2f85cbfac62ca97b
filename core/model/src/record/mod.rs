//! What Plugwire remembers on a target. The engine stores it; this is its shape and format.

mod app;
mod connection;
mod history;
mod revision;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Result};
use crate::gateway::Gateway;
use crate::identity::{Address, Party};

pub use app::{Adopted, App, Holding, Login, LoginState, Past};
pub use connection::{Connection, Endpoint};
pub use history::{Event, Previous, Verb};
pub use revision::*;

/// The format that this version writes. It reads this one and all before it.
pub const FORMAT: u32 = 1;

/// What a record is filed under.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Party(Party),
    Gateway,
    /// Held while a new hostname or port is checked and recorded.
    Claims,
    /// Held while a hook of the provider with this id runs.
    Hooks(String),
}

impl Key {
    pub fn app(address: &Address) -> Self {
        Self::Party(Party::App(address.clone()))
    }

    /// Text that is safe in the name of any Docker object and differs for each key.
    pub fn slug(&self) -> String {
        match self {
            Self::Party(Party::App(address)) => format!("app.{}", address.project()),
            Self::Party(Party::Connection { tenant, name }) => format!("connection.{tenant}__{name}"),
            Self::Gateway => "gateway".into(),
            Self::Claims => "claims".into(),
            Self::Hooks(id) => format!("hooks.{id}"),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Party(party) => write!(f, "`{party}`"),
            Self::Gateway => f.write_str("the gateway"),
            Self::Claims => f.write_str("the target's hostnames and ports"),
            Self::Hooks(_) => f.write_str("a provider's hooks"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub lease: Option<Lease>,
    /// `None` while a lease is all there is.
    pub body: Option<Body>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    /// Unix time, by the engine's clock.
    pub until: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    App(Arc<App>),
    Connection(Arc<Connection>),
    Gateway(Arc<Gateway>),
}

impl Record {
    /// Refuses a newer format, whatever else it holds.
    pub fn parse(name: &str, json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let unreadable =
            |summary, detail| Err(Diagnostic::error(Code::RecordUnreadable, summary).detail(detail).into());
        match serde_json::from_str::<Self>(json) {
            Ok(record) if record.format <= FORMAT => Ok(record),
            _ => match serde_json::from_str(json) {
                Ok(Header { format }) if format > FORMAT => unreadable(
                    format!("the record in {name} has format {format}, and this Plugwire reads {FORMAT}"),
                    "A newer Plugwire wrote it. Upgrade Plugwire.",
                ),
                // The parser's own words could quote a secret.
                _ => unreadable(
                    format!("the record in {name} is damaged"),
                    "Nothing on the target can be judged without it. Remove it: the next apply of its app recovers \
                     the record from the app's containers. If it has none, its generated secrets must be given in `secrets`.",
                ),
            },
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Live,
    /// Destroyed by its owner, and serving on for its consumers.
    Released,
    Destroying,
    /// Only kept data and credentials are left.
    Destroyed,
}

/// Who may change or delete something.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Title {
    /// New at each successful create. It is no secret: it tells generations of one name apart.
    pub token: String,
    /// The configuration's `owner`.
    pub owner: Option<String>,
}

/// Every record on a target.
#[derive(Clone, Debug, Default)]
pub struct Records {
    pub apps: BTreeMap<Address, Arc<App>>,
    pub connections: BTreeMap<Party, Arc<Connection>>,
    pub gateway: Option<Arc<Gateway>>,
    /// The slugs of the records whose lease is held.
    pub leased: Vec<String>,
    /// When they were read, by the engine's clock.
    pub now: u64,
}

impl Records {
    pub fn insert(&mut self, body: Body) {
        match body {
            Body::App(app) => drop(self.apps.insert(app.address.clone(), app)),
            Body::Connection(connection) => drop(self.connections.insert(connection.party.clone(), connection)),
            Body::Gateway(gateway) => self.gateway = Some(gateway),
        }
    }

    /// Whether a volume that `owner` made is external to any app, itself included, and so is never deleted.
    pub fn is_lent(&self, owner: &App, volume: &str) -> bool {
        let is_external =
            |revision: &Revision| revision.shape.volumes.get(volume).is_some_and(|shape| shape.hash.is_none());
        self.apps
            .values()
            .any(|app| app.revisions().any(is_external) || app.id != owner.id && app.volumes.contains(volume))
    }

    pub fn is_leased(&self, key: &Key) -> bool {
        self.leased.contains(&key.slug())
    }

    /// The id and phase of an app or connection.
    pub fn standing(&self, party: &Party) -> Option<(&str, Phase)> {
        match party {
            Party::App(address) => self.apps.get(address).map(|app| (&*app.id, app.phase)),
            Party::Connection { .. } => self.connections.get(party).map(|found| (&*found.id, found.phase)),
        }
    }
}
