//! A Docker Swarm, through one of its managers. Swarm schedules, replicates and heals; nothing of Plugwire's stays running.

mod cluster;
mod encryption;
mod errand;
mod files;
mod ledger;
mod networks;
mod relay;
mod services;
mod standing;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use hyper::Method;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::files::Bytes;
use plugwire_model::shipping::Found;
use plugwire_model::template::percent_encode;
use plugwire_model::world::{Container, Network, Volume, World, label};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Closer, Expected, Launch, Runtime, Verdict};
use crate::control::Control;
use crate::docker::{Archive, Docker, Exit, ImageFields, Kind, LogQuery, Object, tail, unpack};
use crate::docker_config::credentials;
use crate::options::Options;
use crate::share::PerKey;
use crate::source::packing_failure;
use crate::store::Filed;

/// On each config that a refresh reads: `record`, `volume` or `slot`.
const LISTED: &str = "plugwire.listed";
/// On files and spare networks: the id of the owner whose sweep removes them.
const KEEPER: &str = "plugwire.keeper";

pub struct Swarm {
    docker: Arc<Docker>,
    options: Arc<Options>,
    /// The id of the manager that this talks to.
    here: OnceCell<String>,
    relay_image: OnceCell<String>,
    encrypts: OnceCell<bool>,
    /// By owner. Two of its services must not each choose a node for one volume.
    placing: PerKey<String, tokio::sync::Mutex<()>>,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Adds to a list that may be absent.
fn push(list: &mut Value, item: Value) {
    *list = items(list).cloned().chain([item]).collect();
}

/// A config that only carries labels, since those alone can be updated. Its content may not be empty.
fn label_config(name: &str, labels: Value) -> Value {
    serde_json::json!({"Name": plugwire_model::swarm::fit(name), "Labels": labels, "Data": "LQ=="})
}

fn refused(summary: String, detail: impl Into<String>) -> Diagnostics {
    Diagnostic::error(Code::EngineRefused, summary).detail(detail).into()
}

impl Swarm {
    pub fn new(docker: Arc<Docker>, options: Arc<Options>) -> Self {
        let (here, relay_image, encrypts, placing) = Default::default();
        Self { docker, options, here, relay_image, encrypts, placing }
    }

    async fn here(&self) -> Result<&String> {
        let asking = || async {
            let swarm = self.docker.info().await?["Swarm"].take();
            if swarm["ControlAvailable"] == true {
                return Ok(text(&swarm["NodeID"]).to_owned());
            }
            let error =
                Diagnostic::error(Code::TargetInvalid, format!("{} is not the manager of a Swarm", self.docker.target));
            Err(Diagnostics::from(
                error.detail("Set `target` to a manager, or make it one with `docker swarm init`.").on(&["mode"]),
            ))
        };
        self.here.get_or_try_init(asking).await
    }

    async fn containers(&self, is_chosen: impl Fn(&Container) -> bool) -> Result<Vec<Container>> {
        Ok(self.cluster().await?.containers().filter(is_chosen).collect())
    }
}

#[async_trait]
impl Runtime for Swarm {
    async fn look(&self) -> Result<(Vec<Filed>, World)> {
        let cluster = self.cluster().await?;
        Ok((cluster.listed("record").map(ledger::filed).collect(), cluster.world()))
    }

    async fn containers_of(&self, owner_id: &str) -> Result<Vec<Container>> {
        self.containers(|found| found.label(label::ID) == owner_id).await
    }

    async fn containers_on(&self, network: &str) -> Result<Vec<Container>> {
        self.containers(|found| found.networks.contains_key(network)).await
    }

    async fn look_closer(&self, ids: &[&str]) -> Result<BTreeMap<String, Closer>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        // Many ids would not fit in a request line.
        let filter: Vec<_> = ids.iter().filter(|_| ids.len() < 50).map(|id| ("id", *id)).collect();
        let closer = |service: Object| {
            let env = plugwire_model::swarm::environment(&service.spec);
            (service.id.clone(), Closer { fingerprint: standing::fingerprint(&service), is_failing: false, env })
        };
        Ok(self.docker.list(Kind::Service, &filter).await?.into_iter().map(closer).collect())
    }

    /// A digest is of use to other nodes only if the registry has it. Otherwise they go by the tag.
    async fn pin(&self, reference: &str, image: &ImageFields) -> Result<String> {
        let digests =
            image.repo_digests.iter().flatten().filter_map(|known| known.split_once('@')).map(|(_, digest)| digest);
        for digest in digests.filter(|_| !reference.contains('@')).collect::<BTreeSet<_>>() {
            let pinned = format!("{reference}@{digest}");
            if self
                .docker
                .published_digest(&pinned, credentials(reference, &self.options.registry_logins).await?)
                .await?
                .is_some()
            {
                return Ok(pinned);
            }
        }
        Ok(reference.into())
    }

    async fn has_image(&self, _: &str) -> Result<bool> {
        Ok(true)
    }

    async fn create_volume(&self, request: &Value) -> Result<Volume> {
        self.claim_volume(request).await
    }

    async fn remove_volume(&self, name: &str) -> Result<()> {
        self.delete_volume(name).await
    }

    async fn create_network(&self, request: &Value, _: Option<u8>, _: &[Network]) -> Result<Diagnostics> {
        self.add_network(request).await?;
        self.encryption_warning().await
    }

    async fn remove_network(&self, name: &str, _: Option<&Network>) -> Result<()> {
        self.drop_network(name).await
    }

    async fn launch(&self, launch: &Launch<'_>) -> Result<String> {
        self.create_service(launch).await
    }

    async fn start(&self, id: &str, _: &str) -> Result<()> {
        self.start_service(id).await
    }

    async fn stop(&self, id: &str, name: &str) -> Result<()> {
        self.stop_service(id, name).await
    }

    async fn remove(&self, id: &str, _: &str, _: bool) -> Result<()> {
        self.docker.delete(Kind::Service, id).await.map(drop)
    }

    async fn connect(&self, network: &str, id: &str, endpoint: &Value) -> Result<()> {
        self.join(network, id, endpoint).await
    }

    async fn disconnect(&self, network: &str, id: &str) -> Result<()> {
        self.leave(network, id).await
    }

    async fn watch(&self, id: &str, expected: Expected, control: &Control, _: &mut Option<Exit>) -> Result<Verdict> {
        self.await_service(id, expected, control).await
    }

    async fn sweep(&self, owner_id: &str) -> Result<Vec<Bytes>> {
        let (files, (), ()) =
            tokio::try_join!(self.sweep_files(owner_id), self.sweep_slots(owner_id), self.sweep_errands())?;
        Ok(files)
    }

    async fn exec(&self, id: &str, command: &[String], env: &BTreeMap<String, String>) -> Result<Exit> {
        match self.running_task(id).await? {
            Ok(task) => self.exec_on(&task.node, &task.container(), command, env).await,
            Err(why) => Ok(Exit { code: -1, output: why }),
        }
    }

    async fn try_out(&self, request: Value, command: &[String], control: &Control) -> Result<Exit> {
        self.try_beside_volumes(request, command, control).await
    }

    async fn upload(&self, id: &str, directory: &str, archive: Archive) -> Result<()> {
        let body = archive.finish().map_err(packing_failure)?;
        self.archive(id, Method::PUT, directory, body).await.map(drop)
    }

    async fn download(&self, id: &str, path: &str, limit: usize) -> Result<Option<BTreeMap<String, Found>>> {
        let tar = self.archive(id, Method::GET, path, Vec::new()).await?;
        (tar.len() <= limit).then(|| unpack(&tar).map_err(packing_failure)).transpose()
    }

    fn logs(&self, id: &str, query: LogQuery) -> BoxStream<'_, Result<String>> {
        self.docker.service_logs(id, query)
    }

    async fn log_tail(&self, id: &str) -> String {
        // A manager waits for ever for the log of a node that is down.
        match tokio::time::timeout(Duration::from_secs(10), self.log(id, 25)).await {
            Ok(Ok(log)) => tail(&log),
            Ok(Err(error)) => format!("({error})"),
            Err(_) => "(a node does not answer)".into(),
        }
    }
}

impl Swarm {
    /// Copies to or from a running task of a service.
    async fn archive(&self, id: &str, method: Method, path: &str, body: Vec<u8>) -> Result<Vec<u8>> {
        let is_read = method == Method::GET;
        let summary = || format!("cannot copy {path} to or from a service");
        let task = self.running_task(id).await?.map_err(|why| refused(summary(), why))?;
        let place = format!("/containers/{}/archive?path={}", task.container(), percent_encode(path));
        match self.ask_node(&task.node, method, &place, "application/x-tar", body).await? {
            (200, tar) => Ok(tar),
            (404, _) if is_read => Ok(Vec::new()),
            (_, words) => Err(refused(summary(), String::from_utf8_lossy(&words))),
        }
    }
}
