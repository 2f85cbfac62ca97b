//! One Docker engine.

mod health;
mod ledger;
mod subnets;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use ipnet::Ipv4Net;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::files::Bytes;
use plugwire_model::shipping::Found;
use plugwire_model::world::{Container, Network, Volume, World, label};
use serde_json::Value;

pub use subnets::Reserved;

use super::{Closer, Expected, Launch, Runtime, Verdict};
use crate::control::Control;
use crate::docker::{Archive, Docker, Exit, ImageFields, LogQuery};
use crate::store::Filed;

/// Containers that are inspected at once, each on a connection. macOS lets a process have 256 open files.
const WIDTH: usize = 200;

pub struct Single {
    docker: Arc<Docker>,
    pool: Ipv4Net,
    subnets: Reserved,
}

impl Single {
    pub fn new(docker: Arc<Docker>, pool: Ipv4Net) -> Self {
        Self { docker, pool, subnets: Reserved::default() }
    }

    async fn closer(&self, id: &str) -> Result<Option<(String, Closer)>> {
        let Some(found) = self.docker.inspect(id).await? else { return Ok(None) };
        let is_failing = health::is_failing(&self.docker, id, &found).await?;
        let fingerprint = health::fingerprint(&found);
        Ok(Some((
            id.into(),
            Closer { fingerprint, is_failing, env: found.config.and_then(|it| it.env).unwrap_or_default() },
        )))
    }
}

#[async_trait]
impl Runtime for Single {
    async fn look(&self) -> Result<(Vec<Filed>, World)> {
        let docker = &self.docker;
        let ((filed, volumes), containers, networks) =
            tokio::try_join!(self.list(&ledger::NOT_A_BLOB), docker.containers(&[]), docker.networks(&[]))?;
        let volumes = volumes.into_iter().map(|volume| (volume.name.clone(), volume)).collect();
        Ok((filed, World { containers: containers.into(), networks: networks.into(), volumes, ..World::default() }))
    }

    async fn containers_of(&self, owner_id: &str) -> Result<Vec<Container>> {
        self.docker.containers_labelled(owner_id).await
    }

    async fn containers_on(&self, network: &str) -> Result<Vec<Container>> {
        // The filter also matches the start of any network's id.
        let mut members = self.docker.containers(&[("network", network)]).await?;
        members.retain(|container| container.networks.contains_key(network));
        Ok(members)
    }

    async fn look_closer(&self, ids: &[&str]) -> Result<BTreeMap<String, Closer>> {
        let looks: Vec<_> = ids.iter().map(|id| self.closer(id)).collect();
        let found: Vec<_> = stream::iter(looks).buffer_unordered(WIDTH).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn pin(&self, _: &str, image: &ImageFields) -> Result<String> {
        Ok(image.id.clone())
    }

    async fn has_image(&self, pin: &str) -> Result<bool> {
        Ok(self.docker.image(pin, None).await?.is_some())
    }

    async fn create_volume(&self, request: &Value) -> Result<Volume> {
        self.docker.create_volume(request).await
    }

    async fn remove_volume(&self, name: &str) -> Result<()> {
        self.docker.remove_volume(name).await
    }

    async fn create_network(&self, request: &Value, prefix: Option<u8>, known: &[Network]) -> Result<Diagnostics> {
        let name = request["Name"].as_str().unwrap_or_default();
        self.create_in_pool(name, request, prefix, known).await.map(|()| Diagnostics::default())
    }

    async fn remove_network(&self, name: &str, known: Option<&Network>) -> Result<()> {
        self.docker.remove_network(name).await?;
        known.into_iter().for_each(|network| self.subnets.give_back(network));
        Ok(())
    }

    async fn launch(&self, launch: &Launch<'_>) -> Result<String> {
        let (docker, image, mut request) = (&self.docker, launch.image, launch.request.clone());
        // The name reads better in `docker ps`, but only the id still means the pinned image once the tag has moved.
        let named = docker.image(&image.reference, image.platform.as_deref()).await?.map(|found| found.id);
        request["Image"] = if named.as_ref() == Some(&image.id) { &*image.reference } else { &*image.id }.into();
        let id = docker.create_container(launch.name, image.platform.as_deref(), &request).await?;
        for (network, endpoint) in launch.networks.iter().skip(1) {
            docker.connect_network(network, &id, endpoint).await?;
        }
        if let Some((root, files)) = launch.bindings {
            let files = files.iter().map(|(path, value)| (&**path, value.expose().as_bytes()));
            docker.upload(&id, root, Archive::of(docker.now(), 0o444, files)?).await?;
        }
        docker.start(&id, launch.name).await.map(|()| id)
    }

    async fn start(&self, id: &str, name: &str) -> Result<()> {
        self.docker.start(id, name).await
    }

    async fn stop(&self, id: &str, name: &str) -> Result<()> {
        self.docker.stop(id, name).await
    }

    async fn remove(&self, id: &str, name: &str, with_volumes: bool) -> Result<()> {
        self.docker.remove_container(id, name, with_volumes).await
    }

    async fn connect(&self, network: &str, id: &str, endpoint: &Value) -> Result<()> {
        self.docker.connect_network(network, id, endpoint).await
    }

    async fn disconnect(&self, network: &str, id: &str) -> Result<()> {
        self.docker.disconnect_network(network, id).await
    }

    async fn watch(
        &self,
        id: &str,
        expected: Expected,
        control: &Control,
        last_check: &mut Option<Exit>,
    ) -> Result<Verdict> {
        health::watch(&self.docker, id, expected, control, last_check).await
    }

    /// A container that someone removed without `-v` has left its logins behind.
    async fn sweep(&self, owner_id: &str) -> Result<Vec<Bytes>> {
        for volume in self.docker.dangling_volumes(label::BINDINGS, owner_id).await? {
            self.docker.remove_volume(&volume.name).await?;
        }
        Ok(Vec::new())
    }

    async fn exec(&self, id: &str, command: &[String], env: &BTreeMap<String, String>) -> Result<Exit> {
        self.docker.exec(id, command, env).await
    }

    async fn try_out(&self, request: Value, command: &[String], control: &Control) -> Result<Exit> {
        let helper = self.docker.tether(request, &[]).await?;
        let exit = control.guard(self.docker.exec(&helper.id, command, &BTreeMap::new())).await;
        self.docker.remove_container(&helper.id, "of a preflight", true).await.and(exit)
    }

    async fn upload(&self, id: &str, directory: &str, archive: Archive) -> Result<()> {
        self.docker.upload(id, directory, archive).await
    }

    async fn download(&self, id: &str, path: &str, limit: usize) -> Result<Option<BTreeMap<String, Found>>> {
        self.docker.download(id, path, limit).await
    }

    fn logs(&self, id: &str, query: LogQuery) -> BoxStream<'_, Result<String>> {
        self.docker.logs(id, query)
    }

    async fn log_tail(&self, id: &str) -> String {
        self.docker.log_tail(id).await
    }
}
