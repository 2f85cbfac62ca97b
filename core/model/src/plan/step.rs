//! The steps of a plan, and the reasons for them. Both are rendered here and nowhere else.

use std::fmt;

use crate::compose::UpdateOrder;
use crate::identity::Party;
use crate::record::Holding;
use crate::rows::{HostKey, PortKey};
use crate::text::list;

/// A container that exists, or that an earlier step of the plan creates.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub service: String,
    /// Its name on the engine while the step runs.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateVolume(String),
    CreateNetwork(String),
    RemoveNetwork(String),
    ShipFiles,
    /// Joins the provider to the plug's network.
    OpenPath {
        plug: String,
    },
    Grant {
        plug: String,
    },
    /// Replaces the data with an archive's.
    Load,
    /// Creates the replica at `index` and starts it.
    Launch {
        instance: Instance,
        index: usize,
    },
    Start(Instance),
    Stop(Instance),
    Remove(Instance),
    Rename {
        instance: Instance,
        to: String,
    },
    Connect {
        instance: Instance,
        network: String,
    },
    Disconnect {
        instance: Instance,
        network: String,
    },
    /// Waits until a service is healthy or a job has finished.
    Await(Instance),
    /// Joins this app's sockets to their consumers' networks.
    ServeConsumers,
    /// Tells an app that copies its login about the new one.
    Deliver {
        plug: String,
        instance: Instance,
    },
    SwitchRoutes,
    /// The point of no return: the pending revision becomes the applied one.
    Commit,
    /// Waits for the gateway's requests to the container to end.
    Drain(Instance),
    Revoke {
        plug: String,
        user: String,
    },
    /// These two and `Load` alone delete data.
    Purge(Holding),
    DeleteVolume(String),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateVolume(name) => write!(f, "create the volume {name}"),
            Self::CreateNetwork(name) => write!(f, "create the network {name}"),
            Self::RemoveNetwork(name) => write!(f, "remove the network {name}"),
            Self::Load => write!(f, "load the archive's data"),
            Self::ShipFiles => write!(f, "copy the app's files"),
            Self::OpenPath { plug } => write!(f, "open the path of the plug {plug}"),
            Self::Grant { plug } => write!(f, "grant the login of the plug {plug}"),
            Self::Launch { instance, .. } => write!(f, "create and start {}", instance.name),
            Self::Start(instance) => write!(f, "start {}", instance.name),

            Self::Stop(instance) => write!(f, "stop {}", instance.name),
            Self::Remove(instance) => write!(f, "remove {}", instance.name),
            Self::Rename { instance, to } => write!(f, "rename {} to {to}", instance.name),
            Self::Connect { instance, network } => write!(f, "connect {} to {network}", instance.name),
            Self::Disconnect { instance, network } => write!(f, "disconnect {} from {network}", instance.name),
            Self::Await(instance) => write!(f, "wait for {}", instance.name),
            Self::ServeConsumers => write!(f, "join the consumers' networks"),
            Self::Deliver { plug, instance } => write!(f, "run on_change of the plug {plug} in {}", instance.name),
            Self::SwitchRoutes => write!(f, "switch the routes"),
            Self::Commit => write!(f, "record the revision as applied"),
            Self::Drain(instance) => write!(f, "drain {}", instance.name),
            Self::Purge(holding) => write!(f, "delete {} at {}", holding.name, holding.provider),
            Self::DeleteVolume(name) => write!(f, "delete the volume {name}"),
            Self::Revoke { plug, user } => write!(f, "revoke the login {user} of the plug {plug}"),
        }
    }
}

/// How a container departs from its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    Missing,
    Stopped,
    Paused,
    Unhealthy,
    Altered,
    Renamed,
    Detached,
    Unverified,
}

/// Why a plan has steps.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    // What the declared change does.
    AdoptsContainer { name: String, is_replaced: bool },
    AdoptsVolume(String),
    AdoptsBind(String),
    RollbackUndone,
    SourceChanged,
    VarChanged(String),
    SecretChanged(String),
    PlugWired { plug: String, provider: Party },
    PlugUnwired { plug: String, provider: Party },
    ServiceAdded(String),
    ServiceReplaced { service: String, order: UpdateOrder },
    ServiceRemoved(String),
    JobRuns(String),
    LoginRevoked { plug: String, provider: Party },
    DataStays { plug: String, provider: Party },
    HostOpened(HostKey),
    HostMoved(HostKey),
    HostClosed(HostKey),
    PortOpened(PortKey),
    ConsumerRestarts { consumer: Party, plug: String },
    GatewayRestarts,
    Outgrown(String),
    Mended(Box<Reason>),

    // What has drifted.
    Container { service: String, ailment: Ailment },
    Waiting { service: String, why: String },
    Stray(String),
    NetworkLost(String),
    NetworkStray(String),
    VolumeLost(String),
    FilesAstray,
    PathClosed(String),
    ConsumersDetached,
    LoginLost(String),
    GrantOutdated(String),
    LoginUndelivered(String),
    EdgeStale(String),
    ProviderGone { plug: String, provider: Party },
    RoutesAstray,
    GatewayChanged,
    ImageMoved(String),
    RevokePending { plug: String, provider: Party },
    ConsumerWaiting(Party),
    ProviderAbsent(Party),
    ProviderOutdated(Party),
    AtProvider(Party, Box<Reason>),
    SweepPending,
    Unfinished,
    RecordLost,
}

impl Reason {
    /// The plug whose edge this breaks.
    pub fn broken_plug(&self) -> Option<&str> {
        match self {
            Self::PathClosed(plug)
            | Self::LoginLost(plug)
            | Self::LoginUndelivered(plug)
            | Self::EdgeStale(plug)
            | Self::ProviderGone { plug, .. } => Some(plug),
            _ => None,
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AdoptsContainer { name, is_replaced: true } => {
                write!(f, "container `{name}` is taken over and replaced")
            }
            Self::AdoptsContainer { name, is_replaced: false } => {
                write!(f, "container `{name}` is taken over and removed: the app has no such service")
            }
            Self::AdoptsVolume(name) => write!(f, "volume `{name}` is taken over with its data"),
            Self::AdoptsBind(path) => write!(f, "bind mount `{path}` is taken over with its data"),
            Self::RollbackUndone => write!(f, "the last `plugwire rollback` is undone"),
            Self::SourceChanged => write!(f, "its files change"),
            Self::VarChanged(name) => write!(f, "var `{name}` changes"),
            Self::SecretChanged(name) => write!(f, "secret `{name}` changes"),
            Self::PlugWired { plug, provider } => write!(f, "plug `{plug}` is wired to `{provider}`"),
            Self::PlugUnwired { plug, provider } => write!(f, "plug `{plug}` is unwired from `{provider}`"),
            Self::HostMoved(key) => write!(f, "`{key}` is routed to another service or port"),
            Self::Mended(reason) => write!(f, "mended: {reason}"),
            Self::ServiceAdded(service) => write!(f, "service `{service}` starts"),
            Self::ServiceReplaced { service, order: UpdateOrder::StartFirst } => {
                write!(f, "service `{service}` restarts without downtime: the new container starts first")
            }
            Self::ServiceReplaced { service, order: UpdateOrder::StopFirst } => {
                write!(f, "service `{service}` restarts with downtime: the old container stops first")
            }
            Self::ServiceRemoved(service) => write!(f, "service `{service}` is removed; its volumes are kept"),
            Self::JobRuns(service) => write!(f, "job `{service}` runs"),
            Self::LoginRevoked { plug, provider } => write!(f, "the login of plug `{plug}` at `{provider}` is revoked"),
            Self::DataStays { plug, provider } => {
                write!(f, "the data of plug `{plug}` does not move: it is kept at `{provider}`")
            }
            Self::HostOpened(key) => write!(f, "`{key}` becomes public through the gateway"),
            Self::HostClosed(key) => write!(f, "`{key}` is no longer routed"),
            Self::PortOpened(key) => write!(f, "host port `{key}` becomes public"),
            Self::ConsumerRestarts { consumer, plug } => {
                write!(f, "`{consumer}` gets new values on plug `{plug}`, and the services that read them restart")
            }
            Self::GatewayRestarts => {
                write!(
                    f,
                    "the gateway restarts with downtime for every routed app on the target: its ports or image change"
                )
            }
            Self::Container { service, ailment } => {
                let state = match ailment {
                    Ailment::Missing => "is missing",
                    Ailment::Stopped => "is stopped",
                    Ailment::Paused => "is paused",
                    Ailment::Unhealthy => "is unhealthy",
                    Ailment::Altered => "was altered",
                    Ailment::Renamed => "was renamed",
                    Ailment::Detached => "is not on the networks that it should be on",
                    Ailment::Unverified => "has not been seen healthy",
                };
                write!(f, "a container of service `{service}` {state}")
            }
            Self::Waiting { service, why } => write!(f, "service `{service}` {why}"),
            Self::Outgrown(name) => {
                write!(f, "`{name}` restarts with downtime: it has no spare network left for this app")
            }
            Self::Stray(name) => write!(f, "container `{name}` is left over"),
            Self::NetworkLost(name) => write!(f, "network `{name}` is missing or differs"),
            Self::NetworkStray(name) => write!(f, "network `{name}` is left over"),
            Self::VolumeLost(name) => write!(f, "volume `{name}` is missing"),
            Self::FilesAstray => write!(f, "the app's files are not all in place"),
            Self::PathClosed(plug) => write!(f, "the provider of plug `{plug}` is not on its network"),
            Self::ConsumersDetached => write!(f, "a socket is not on the network of one of its consumers"),
            Self::LoginLost(plug) => write!(f, "the login of plug `{plug}` is missing at its provider"),
            Self::GrantOutdated(plug) => write!(f, "the grant of plug `{plug}` is out of date"),
            Self::LoginUndelivered(plug) => write!(f, "`on_change` of plug `{plug}` has yet to run"),
            Self::EdgeStale(plug) => write!(f, "the provider of plug `{plug}` has new values for it"),
            Self::ProviderGone { plug, provider } => write!(f, "plug `{plug}` is wired to `{provider}`, which is gone"),
            Self::RoutesAstray => write!(f, "the gateway does not serve the app's routes as recorded"),
            Self::GatewayChanged => write!(f, "the gateway's settings differ from the provider block's"),
            Self::ImageMoved(service) => write!(f, "the registry has a newer image for service `{service}`"),
            Self::RevokePending { plug, provider } => {
                write!(f, "an old login of plug `{plug}` at `{provider}` is still to be revoked")
            }
            Self::ConsumerWaiting(consumer) => write!(f, "{} has yet to follow a change here", list([consumer])),
            Self::ProviderAbsent(provider) => write!(f, "the provider `{provider}` is started"),
            Self::ProviderOutdated(provider) => {
                write!(f, "the provider `{provider}` is updated to its catalogue entry")
            }
            Self::AtProvider(provider, reason) => write!(f, "in the provider `{provider}`, {reason}"),
            Self::SweepPending => write!(f, "a provider that nothing needs is still to be removed"),
            Self::Unfinished => write!(f, "a change was begun and not finished"),
            Self::RecordLost => write!(f, "the record is missing and is to be recovered from what runs"),
        }
    }
}
