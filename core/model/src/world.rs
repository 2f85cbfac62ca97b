//! What was observed on a target, and which of it is Plugwire's.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use crate::gateway;
use crate::listing::{Listed, Listing};
use crate::record::{App, Records};
use crate::rows::PortKey;

pub type Labels = BTreeMap<String, String>;

/// The labels that Plugwire writes.
pub mod label {
    pub const PROJECT: &str = "com.docker.compose.project";
    pub const SERVICE: &str = "com.docker.compose.service";
    pub const NUMBER: &str = "com.docker.compose.container-number";
    pub const HASH: &str = "com.docker.compose.config-hash";
    pub const ONE_OFF: &str = "com.docker.compose.oneoff";
    pub const NETWORK: &str = "com.docker.compose.network";
    pub const VOLUME: &str = "com.docker.compose.volume";
    pub const DIRECTORY: &str = "com.docker.compose.project.working_dir";
    /// The owner's id.
    pub const ID: &str = "plugwire.id";
    pub const APP: &str = "plugwire.app";
    /// The object's own name. A copy that inherits the labels has another, and so is not Plugwire's.
    pub const NAME: &str = "plugwire.name";
    /// On networks and volumes, the digest of their settings.
    pub const SETTINGS: &str = "plugwire.settings";
    /// On an edge's network, the provider's id.
    pub const PROVIDER: &str = "plugwire.provider";
    /// On a Swarm, on such a network and on the service that joins it: the name that the service has there.
    pub const DOOR: &str = "plugwire.door";
    /// On the volume of a container's Service Binding files, the owner's id. It is not `ID`, since that marks data.
    pub const BINDINGS: &str = "plugwire.bindings";
    /// What recovering a lost record needs: the logins without their passwords, and the generated secrets' names.
    pub const LOGINS: &str = "plugwire.logins";
    pub const GENERATED: &str = "plugwire.generated";
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub records: Records,
    pub containers: Listing<Container>,
    pub networks: Listing<Network>,
    pub volumes: BTreeMap<String, Volume>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Never started, and so perhaps not fully prepared.
    Created,
    Running,
    Unhealthy,
    Paused,
    Restarting,
    Exited(i64),
    Dead,
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

impl State {
    pub fn is_up(self) -> bool {
        matches!(self, Self::Running | Self::Unhealthy | Self::Paused | Self::Restarting)
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub name: String,
    pub labels: Labels,
    pub image: String,
    pub image_id: String,
    pub state: State,
    /// By network name.
    pub networks: BTreeMap<String, Endpoint>,
    pub network_mode: String,
    pub ports: Vec<PortKey>,
    pub mounts: Vec<Mounted>,
    /// Set where this is a Swarm service, which stands for all its tasks.
    pub scheduled: Option<Scheduled>,
}

#[derive(Clone, Debug, Default)]
pub struct Scheduled {
    /// Why some of its tasks do not run, while Swarm is still trying.
    pub waiting: Option<String>,
    /// The container of a task that runs on the very engine that was asked.
    pub local: Option<String>,
    /// How many more edges it can serve without a restart.
    pub spare: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    pub network_id: String,
    pub addresses: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Mounted {
    /// A volume's name, or a path on the host.
    pub source: String,
    pub target: String,
    pub writable: bool,
}

#[derive(Clone, Debug)]
pub struct Network {
    pub id: String,
    pub name: String,
    pub labels: Labels,
    pub subnets: Vec<IpNet>,
}

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub name: String,
    pub labels: Labels,
    pub mountpoint: String,
    /// The Swarm node that has it, if that can run nothing now.
    pub stranded_on: Option<String>,
}

/// What a listing does not show and a closer look does.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// Ids of containers that were changed in place.
    pub altered: BTreeSet<String>,
    /// Ids of containers whose health checks are failing.
    pub failing: BTreeSet<String>,
    /// Users whose logins their providers no longer have.
    pub lost_logins: BTreeSet<String>,
    /// Plugs whose provider's hook failed to say whether it has their login.
    pub unchecked_logins: BTreeSet<String>,
    /// Services with `pull_policy: always` whose tag has moved.
    pub moved_images: BTreeSet<String>,
    /// The gateway does not serve this app's routes as recorded.
    pub gateway_astray: bool,
}

pub fn get<'a>(labels: &'a Labels, key: &str) -> &'a str {
    labels.get(key).map_or("", String::as_str)
}

/// The id of the owner of a network or volume.
fn owner<'a>(name: &str, labels: &'a Labels) -> Option<&'a str> {
    (get(labels, label::NAME) == name).then(|| get(labels, label::ID))
}

/// What a container is called while the one that it replaces still has the name.
pub fn interim_name(name: &str, hash: &str) -> String {
    format!("{name}-{hash:.8}")
}

impl Container {
    pub fn label(&self, key: &str) -> &str {
        get(&self.labels, key)
    }

    pub fn service(&self) -> &str {
        self.label(label::SERVICE)
    }

    /// Its id on the target's own engine, if it is there.
    pub fn local(&self) -> Option<&str> {
        self.scheduled.as_ref().map_or(Some(&self.id), |scheduled| scheduled.local.as_deref())
    }

    pub fn waiting(&self) -> Option<&str> {
        self.scheduled.as_ref()?.waiting.as_deref()
    }

    pub fn owner(&self) -> Option<&str> {
        let is_interim = || self.name == interim_name(self.label(label::NAME), self.label(label::HASH));
        owner(&self.name, &self.labels).or_else(|| is_interim().then(|| self.label(label::ID)))
    }

    /// A container that was renamed by hand is still known by its id.
    pub fn belongs_to(&self, app: &App) -> bool {
        self.owner() == Some(&app.id) || app.containers.contains_key(&self.id) || app.adopted.objects.contains(&self.id)
    }
}

impl Network {
    pub fn owner(&self) -> Option<&str> {
        owner(&self.name, &self.labels)
    }

    pub fn belongs_to(&self, app: &App) -> bool {
        self.owner() == Some(&app.id) || app.adopted.objects.contains(&self.id)
    }
}

impl Listed for Container {
    fn keys(&self) -> [&str; 3] {
        [&self.id, &self.name, self.label(label::ID)]
    }
}

impl Listed for Network {
    fn keys(&self) -> [&str; 3] {
        [&self.id, &self.name, get(&self.labels, label::ID)]
    }
}

impl Volume {
    pub fn owner(&self) -> Option<&str> {
        owner(&self.name, &self.labels)
    }
}

impl World {
    pub fn containers_of<'a>(&'a self, app: &'a App) -> impl Iterator<Item = &'a Container> {
        let keys = [&app.id].into_iter().chain(app.containers.keys()).chain(&app.adopted.objects);
        self.containers.with(keys).filter(|container| container.belongs_to(app))
    }

    pub fn networks_of<'a>(&'a self, app: &'a App) -> impl Iterator<Item = &'a Network> {
        self.networks.with([&app.id].into_iter().chain(&app.adopted.objects)).filter(|network| network.belongs_to(app))
    }

    pub fn gateway(&self) -> Option<&Container> {
        self.containers.with([gateway::NAME]).find(|container| container.owner() == Some(gateway::NAME))
    }

    /// The id of the deployment that made containers or volumes for this address, whether or not it has a record.
    pub fn traces_of(&self, address: &crate::identity::Address) -> Option<&str> {
        let address = address.to_string();
        let containers = self.containers.iter().map(|found| (&found.labels, found.owner()));
        let mut objects = containers.chain(self.volumes.values().map(|found| (&found.labels, found.owner())));
        objects.find_map(|(labels, owner)| owner.filter(|_| get(labels, label::APP) == address))
    }

    /// The ids of owners that have containers and none of `records`.
    pub fn unrecorded<'a>(&'a self, records: &'a Records) -> impl Iterator<Item = &'a str> {
        let apps = records.apps.values().map(|app| &*app.id);
        let known: BTreeSet<_> =
            apps.chain(records.connections.values().map(|found| &*found.id)).chain([gateway::NAME]).collect();
        self.containers.iter().filter_map(Container::owner).filter(move |owner| !known.contains(owner))
    }

    pub fn network(&self, name: &str) -> Option<&Network> {
        self.networks.with([name]).find(|network| network.name == name)
    }
}
