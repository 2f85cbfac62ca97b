//! Listings, as the core's own types.

use std::collections::HashMap;

use bollard::models::{self, ContainerSummary, ContainerSummaryStateEnum as Reported};
use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions};
use plugwire_model::diagnostic::Result;
use plugwire_model::rows::PortKey;
use plugwire_model::template::percent_encode;
use plugwire_model::world::{Container, Endpoint, Labels, Mounted, Network, State, Volume, label};
use serde::Deserialize;

use super::Docker;

pub(super) fn filters(pairs: &[(&str, &str)]) -> Option<HashMap<String, Vec<String>>> {
    let mut filters = HashMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|(key, value)| filters.entry(key.to_string()).or_default().push(value.to_string()));
    Some(filters)
}

impl Docker {
    /// Stopped ones too.
    pub async fn containers(&self, filter: &[(&str, &str)]) -> Result<Vec<Container>> {
        let options = ListContainersOptions { all: true, filters: filters(filter), ..Default::default() };
        Ok(self
            .call("list containers", self.api.list_containers(Some(options)))
            .await?
            .into_iter()
            .map(container)
            .collect())
    }

    pub async fn containers_labelled(&self, owner_id: &str) -> Result<Vec<Container>> {
        self.containers(&[("label", &format!("{}={owner_id}", label::ID))]).await
    }

    pub async fn networks(&self, filter: &[(&str, &str)]) -> Result<Vec<Network>> {
        let network = |found: models::Network| {
            let ranges = found.ipam.and_then(|ipam| ipam.config).unwrap_or_default();
            Network {
                id: found.id.unwrap_or_default(),
                name: found.name.unwrap_or_default(),
                labels: found.labels.into_iter().flatten().collect(),
                subnets: ranges.into_iter().filter_map(|range| range.subnet?.parse().ok()).collect(),
            }
        };
        let options = ListNetworksOptions { filters: filters(filter) };
        Ok(self.call("list networks", self.api.list_networks(Some(options))).await?.into_iter().map(network).collect())
    }

    /// Those whose names match one of the regular expressions.
    pub async fn volumes(&self, patterns: &[&str]) -> Result<Vec<Volume>> {
        self.volumes_where(serde_json::json!({"name": patterns})).await
    }

    /// Those with this label that no container has.
    pub async fn dangling_volumes(&self, label: &str, value: &str) -> Result<Vec<Volume>> {
        self.volumes_where(serde_json::json!({"label": [format!("{label}={value}")], "dangling": ["true"]})).await
    }

    async fn volumes_where(&self, filters: serde_json::Value) -> Result<Vec<Volume>> {
        #[derive(Deserialize)]
        struct Listing {
            #[serde(rename = "Volumes")]
            volumes: Option<Vec<VolumeFields>>,
        }
        let path = format!("/volumes?filters={}", percent_encode(&filters.to_string()));
        let listing: Listing = self.call("list volumes", self.json(&path, None)).await?;
        Ok(listing.volumes.into_iter().flatten().map(Volume::from).collect())
    }
}

/// Bollard's own type fails on the status that a volume plugin reports.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct VolumeFields {
    name: String,
    labels: Option<Labels>,
    #[serde(default)]
    mountpoint: String,
}

impl From<VolumeFields> for Volume {
    fn from(found: VolumeFields) -> Self {
        Self {
            name: found.name,
            labels: found.labels.unwrap_or_default(),
            mountpoint: found.mountpoint,
            stranded_on: None,
        }
    }
}

fn container(found: ContainerSummary) -> Container {
    let status = found.status.unwrap_or_default();
    let state = match found.state {
        Some(Reported::CREATED) => State::Created,
        Some(Reported::RUNNING) if status.contains("(unhealthy)") => State::Unhealthy,
        Some(Reported::RUNNING) => State::Running,
        Some(Reported::PAUSED) => State::Paused,
        Some(Reported::RESTARTING) => State::Restarting,
        Some(Reported::EXITED) => {
            State::Exited(status.split(['(', ')']).nth(1).and_then(|code| code.parse().ok()).unwrap_or(-1))
        }
        _ => State::Dead,
    };
    // Legacy links add names such as `/other/alias`.
    let name = found
        .names
        .into_iter()
        .flatten()
        .map(|name| name.trim_start_matches('/').to_owned())
        .find(|name| !name.contains('/'));
    let endpoint = |settings: models::EndpointSettings| Endpoint {
        network_id: settings.network_id.unwrap_or_default(),
        addresses: settings.ip_address.into_iter().collect(),
    };
    let networks = found.network_settings.and_then(|settings| settings.networks).into_iter().flatten();
    let port = |port: models::PortSummary| {
        let key: PortKey = format!("{}/{}", port.public_port?, port.typ?).parse().ok()?;
        Some(PortKey { address: port.ip.and_then(|address| address.parse().ok()), ..key })
    };
    let mounted = |mount: models::MountPoint| {
        let source = mount.name.filter(|name| !name.is_empty()).or(mount.source).filter(|source| !source.is_empty())?;
        Some(Mounted { source, target: mount.destination?, writable: mount.rw? })
    };
    Container {
        id: found.id.unwrap_or_default(),
        name: name.unwrap_or_default(),
        labels: found.labels.into_iter().flatten().collect(),
        image: found.image.unwrap_or_default(),
        image_id: found.image_id.unwrap_or_default(),
        state,
        networks: networks.map(|(name, settings)| (name, endpoint(settings))).collect(),
        network_mode: found.host_config.and_then(|config| config.network_mode).unwrap_or_default(),
        ports: found.ports.into_iter().flatten().filter_map(port).collect(),
        mounts: found.mounts.into_iter().flatten().filter_map(mounted).collect(),
        scheduled: None,
    }
}
