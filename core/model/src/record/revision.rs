//! One revision of an app: what was declared, and what that came to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Title;
use crate::compose::{Dependency, PullPolicy, UpdateOrder};
use crate::gateway::{Route, RouteTls};
use crate::identity::{Name, Party, Placement, Reference};
use crate::inventory::Storage;
use crate::needs::Need;
use crate::rows::{HostKey, PortKey, Rows};
use crate::secret::Secret;
use crate::wiring::{Command, Socket};

pub type Secrets = BTreeMap<String, Secret>;

/// What was declared. Two equal specs mean the same deployment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub source: SourceId,
    /// The rows of the app's own resource.
    pub rows: Rows,
    /// The rows of other resources.
    pub guests: Vec<Guest>,
    pub secrets: Secrets,
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceId {
    pub builtin: Option<String>,
    /// What the user sees. For a built-in it covers `files` alone, so that a new Plugwire changes nothing.
    pub digest: String,
    /// The digest under which the bundle is stored.
    pub bundle: String,
    /// The images to run in place of a built-in's own, by service.
    pub images: BTreeMap<String, String>,
    /// What the folder itself needs.
    pub needs: Vec<Need>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub needs: BTreeSet<Need>,
    pub ephemeral: bool,
    pub rotate: BTreeMap<String, String>,
    pub profiles: Vec<String>,
    pub shared_with: BTreeSet<Name>,
    pub side_by_side: bool,
    pub adopt: Option<String>,
    pub on_failure: OnFailure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// Roll back, unless that would start an old image on data that a newer one has opened.
    #[default]
    Auto,
    Rollback,
    Halt,
}

/// Rows that a resource other than the app's own declares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Guest {
    pub title: Title,
    pub rows: Rows,
    /// For its hosts.
    pub tls: RouteTls,
}

impl Spec {
    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.settings.needs.iter().chain(&self.source.needs)
    }

    pub fn need(&self, plug: &str) -> Option<&Need> {
        self.needs().find(|need| need.plug == plug)
    }

    /// The rows of every declarer, no two of which declare one key, and `auto` for each need that none of them wires.
    pub fn all_rows(&self) -> Rows {
        let mut rows = self.rows.clone();
        for guest in &self.guests {
            rows.integrations.extend(guest.rows.integrations.clone());
            rows.hosts.extend(guest.rows.hosts.clone());
        }
        for need in self.needs() {
            rows.integrations
                .entry(need.plug.clone())
                .or_insert(Reference::Provisioned { placement: Placement::Auto, kind: None });
        }
        rows
    }

    pub fn guest(&self, token: &str) -> Option<&Guest> {
        self.guests.iter().find(|guest| guest.title.token == token)
    }

    /// Whether the app's own resource declares the same in both.
    pub fn same_own_part(&self, other: &Spec) -> bool {
        let Spec { source, rows, guests: _, secrets, settings } = self;
        (source, rows, secrets, settings) == (&other.source, &other.rows, &other.secrets, &other.settings)
    }
}

/// A spec with everything live resolved. With its bundle it renders to the same containers every time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub spec: Spec,
    pub urls: BTreeMap<HostKey, String>,
    pub edges: BTreeMap<String, Edge>,
    pub shape: Shape,
    pub profile: Profile,
}

/// What the app's files say about it, for reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Each plug, wired or not, with what it asks for and whether it is required.
    pub plugs: BTreeMap<String, (String, bool)>,
    pub data: Option<BTreeMap<String, Storage>>,
    pub memory: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub provider: Party,
    pub provider_id: String,
    pub socket: String,
    /// The user of its login.
    pub user: String,
    /// `None` for a connection, which lies outside the target.
    pub link: Option<Link>,
    pub outputs: Secrets,
    /// The outputs that are a connection's own secrets.
    pub secret_outputs: Vec<String>,
    pub env: Secrets,
    pub params: BTreeMap<String, Vec<String>>,
    /// A digest of what the provider contributed, to notice when that changes.
    pub offered: String,
}

/// An edge's private network, and the provider's end of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub network: String,
    pub service: String,
    pub alias: String,
}

/// What should exist on the engine: enough to plan and to see drift without the app's files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub services: BTreeMap<String, ServiceShape>,
    /// By their names on the engine.
    pub networks: BTreeMap<String, NetworkShape>,
    pub volumes: BTreeMap<String, VolumeShape>,
    /// The digest of the manifest of shipped files.
    pub files: Option<String>,
    pub sockets: BTreeMap<String, Socket>,
    pub routes: BTreeMap<HostKey, Route>,
    /// For each wired plug that has one: the service to run it in, and the command.
    pub on_change: BTreeMap<String, (String, Command)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServiceShape {
    /// A salted digest of the effective configuration. Containers carry it as a label.
    pub hash: String,
    pub image: Image,
    /// One container name for each replica.
    pub names: Vec<String>,
    pub job: bool,
    pub order: UpdateOrder,
    pub depends_on: BTreeMap<String, Dependency>,
    /// The services whose containers this one's refer to, and so must follow.
    pub tied_to: BTreeSet<String>,
    pub networks: BTreeSet<String>,
    pub ports: Vec<PortKey>,
    /// The volumes and host paths that it may write, by where it mounts them.
    pub writable: BTreeMap<String, String>,
    /// Whether it mounts anything from the files volume.
    pub uses_files: bool,
}

/// An image as it was resolved. It stays pinned while its reference stays the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub reference: String,
    pub id: String,
    pub policy: PullPolicy,
    pub platform: Option<String>,
    pub user: String,
    pub volumes: Vec<String>,
    pub exposed: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkShape {
    /// `None` for an external network.
    pub hash: Option<String>,
    /// The longest prefix that has room for its members, where Plugwire picks the subnet.
    pub prefix: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VolumeShape {
    /// `None` for an external or adopted volume.
    pub hash: Option<String>,
    /// What the Compose file calls it now. Its label has the key that it was made under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl Edge {
    /// Tells one login from another. Where the provider hands over its own, the user is only the edge's name for it.
    pub fn login_mark(&self, salt: &Secret) -> String {
        match self.outputs.get("user").is_some_and(|user| user.expose() == self.user) {
            true => self.user.clone(),
            false => format!("{}.{}", self.user, salt.derive(&self.outputs, 16)),
        }
    }
}

impl Revision {
    /// Cuts the edges and routes that `spec` no longer has, and leaves the containers as they are.
    pub fn narrow_to(&mut self, spec: Spec) {
        let rows = spec.all_rows();
        let cut = self.edges.iter().filter(|(plug, _)| !rows.integrations.contains_key(*plug));
        let mut networks: Vec<_> = cut.filter_map(|(_, edge)| Some(edge.link.clone()?.network)).collect();
        networks
            .extend(self.shape.routes.values().filter(|_| rows.hosts.is_empty()).map(|route| route.network.clone()));
        self.edges.retain(|plug, _| rows.integrations.contains_key(plug));
        self.shape.on_change.retain(|plug, _| rows.integrations.contains_key(plug));
        self.shape.routes.retain(|key, _| rows.hosts.contains_key(key));
        self.urls.retain(|key, _| rows.hosts.contains_key(key));
        self.shape.networks.retain(|name, _| !networks.contains(name));
        for service in self.shape.services.values_mut() {
            service.networks.retain(|name| !networks.contains(name));
        }
        self.spec = spec;
    }
}

impl Shape {
    /// Whether it can be reached from outside the host.
    pub fn is_public(&self) -> bool {
        !self.routes.is_empty() || self.ports().any(PortKey::is_public)
    }

    pub fn ports(&self) -> impl Iterator<Item = &PortKey> {
        self.services.values().flat_map(|service| &service.ports)
    }

    /// For each service, the length of the longest chain of services that it waits for.
    pub fn levels(&self) -> BTreeMap<&str, usize> {
        crate::graph::levels(self.services.iter().map(|(name, service)| (&**name, service.depends_on.keys())))
    }
}
