//! A loaded Compose project: merged, interpolated, checked, and reduced to the enabled services.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::diagnostic::{Diagnostics, Place};

/// Fields of an Engine API request body, under the API's own names.
pub type ApiFields = Map<String, Value>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Project {
    /// The name that the files give the project (`name`, or `COMPOSE_PROJECT_NAME` in `.env`).
    pub name: Option<String>,
    pub services: BTreeMap<String, Service>,
    /// The networks that enabled services use, `default` included.
    pub networks: BTreeMap<String, Network>,
    /// The named volumes that enabled services use.
    pub volumes: BTreeMap<String, Volume>,
    #[serde(skip)]
    pub variables: Usage,
    #[serde(skip)]
    pub warnings: Diagnostics,
}

/// The variables that a load came across, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Usage {
    pub read: BTreeSet<String>,
    /// Those that need a value and have none yet.
    pub awaited: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Service {
    #[serde(skip)]
    pub place: Place,
    pub image: Option<String>,
    pub build: Option<Build>,
    pub pull_policy: PullPolicy,
    pub platform: Option<String>,
    pub container_name: Option<String>,
    pub replicas: usize,
    pub update_order: Option<UpdateOrder>,
    #[serde(skip)]
    pub cluster: Cluster,
    /// Also what `links`, `volumes_from` and `service:` modes imply. Names only enabled services, and has no cycle.
    pub depends_on: BTreeMap<String, Dependency>,
    /// `env_file` with `environment` over it.
    pub environment: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    /// One entry for each container port; ranges are spelled out.
    pub ports: Vec<Port>,
    /// `expose`, spelled out as `80/tcp`.
    pub expose: Vec<String>,
    /// `volumes`, `configs` and `secrets`.
    pub mounts: Vec<Mount>,
    pub volumes_from: Vec<VolumesFrom>,
    /// Empty where `network_mode` is set.
    pub networks: BTreeMap<String, Attachment>,
    pub network_mode: Option<Namespace>,
    pub ipc: Option<Namespace>,
    pub pid: Option<Namespace>,
    /// `links`, as service and alias.
    pub links: Vec<(String, String)>,
    /// Every other key, as the body of a container-create request: `Cmd`, `Healthcheck`, `StopTimeout`, ….
    pub config: ApiFields,
    /// The same for its `HostConfig`: `RestartPolicy`, `CapAdd`, `Memory`, `Tmpfs`, ….
    pub host_config: ApiFields,
}

/// The part of `deploy` that only a Swarm reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Cluster {
    /// One task on every node.
    pub global: bool,
    pub labels: BTreeMap<String, String>,
    pub constraints: Vec<String>,
    /// The node labels to spread tasks over.
    pub spread: Vec<String>,
    pub most_per_node: Option<u64>,
    pub reserved_cpus: Option<Value>,
    /// `Delay` and `Window` of the restart policy.
    pub restart: ApiFields,
    /// The settings that Plugwire cannot honour there, as they are written.
    pub refused: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Build {
    #[serde(skip)]
    pub place: Place,
    /// A directory, as a path in the app's files.
    pub context: String,
    pub dockerfile: Dockerfile,
    pub args: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
    pub target: Option<String>,
    pub network: Option<String>,
    /// As `host:address`.
    pub extra_hosts: Vec<String>,
    pub cache_from: Vec<String>,
    pub shm_size: Option<u64>,
    pub no_cache: bool,
    pub pull: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Dockerfile {
    /// A path in the app's files; it may lie outside the context.
    Path(String),
    Inline(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullPolicy {
    #[default]
    Missing,
    Always,
    Never,
    Build,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UpdateOrder {
    StartFirst,
    StopFirst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub condition: Condition,
    /// Whether this service restarts when the other is replaced.
    pub restart: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Started,
    Healthy,
    Completed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Tcp,
    Udp,
    Sctp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Port {
    pub address: Option<IpAddr>,
    /// The first and last host port to choose from. `None` leaves the choice to the engine.
    pub published: Option<(u16, u16)>,
    pub target: u16,
    pub protocol: Protocol,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mount {
    #[serde(skip)]
    pub place: Place,
    pub source: MountSource,
    pub target: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum MountSource {
    /// A key of [`Project::volumes`], or `None` for an anonymous volume.
    Volume {
        key: Option<String>,
        no_copy: bool,
        subpath: Option<String>,
    },
    /// An absolute path on the target. `create` makes a missing one a directory.
    Host {
        path: String,
        create: bool,
        options: BindOptions,
    },
    /// A path in the app's files: a relative bind mount, or a config or secret with `file`.
    Folder {
        path: String,
        create: bool,
        options: BindOptions,
    },
    /// A config or secret with `content` or `environment`.
    Inline {
        content: String,
        uid: Option<u32>,
        gid: Option<u32>,
        mode: Option<u32>,
    },
    Tmpfs {
        size: Option<u64>,
        mode: Option<u32>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BindOptions {
    pub propagation: Option<String>,
    /// `z` or `Z`.
    pub selinux: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct VolumesFrom {
    /// A service of this project, or else a container's name.
    pub source: Namespace,
    pub read_only: bool,
}

/// The value of `network_mode`, `ipc` or `pid`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Namespace {
    /// `service:NAME`.
    Service(String),
    /// What the engine reads by itself: `host`, `none`, `bridge`, `container:NAME`, ….
    Engine(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Attachment {
    /// The aliases written in the file, without the service's own name.
    pub aliases: Vec<String>,
    pub priority: i64,
    /// The other endpoint settings: `IPAMConfig`, `MacAddress`, `DriverOpts`, ….
    pub endpoint: ApiFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Network {
    /// The name on the engine, where the file fixes it. An external network always has one.
    pub name: Option<String>,
    pub external: bool,
    pub labels: BTreeMap<String, String>,
    /// The rest of a network-create request: `Driver`, `Options`, `Internal`, `IPAM`, ….
    pub config: ApiFields,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Volume {
    /// The name on the engine, where the file fixes it. An external volume always has one.
    pub name: Option<String>,
    pub external: bool,
    pub labels: BTreeMap<String, String>,
    pub driver: Option<String>,
    pub driver_opts: BTreeMap<String, String>,
}
