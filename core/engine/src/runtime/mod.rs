//! What runs a target's apps: one engine, or a Swarm. All else in this crate is the same for both.
//!
//! An `id` is that of a container on one engine, and of a service on a Swarm.

mod single;
mod swarm;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::files::Bytes;
use plugwire_model::record::Image;
use plugwire_model::render::Placed;
use plugwire_model::secret::Secret;
use plugwire_model::shipping::Found;
use plugwire_model::swarm::{Deploy, Mode};
use plugwire_model::world::{Container, Network, Volume, World};
use serde_json::Value;

pub use single::Reserved;

use crate::control::Control;
use crate::docker::{Archive, Docker, Exit, ImageFields, LogQuery};
use crate::options::Options;
use crate::store::{Filed, Ledger};

/// How long a service with no check must stay up; three times that once it has been seen to crash.
const WATCH: Duration = Duration::from_secs(1);

pub fn open(docker: &Arc<Docker>, options: &Arc<Options>) -> Box<dyn Runtime> {
    match docker.target.mode {
        Mode::Engine => Box::new(single::Single::new(docker.clone(), options.subnet_pool)),
        Mode::Swarm => Box::new(swarm::Swarm::new(docker.clone(), options.clone())),
    }
}

/// Something to create and start.
pub struct Launch<'a> {
    pub name: &'a str,
    pub image: &'a Image,
    /// A container-create request, which names the first network and no image.
    pub request: Value,
    pub networks: &'a [(String, Value)],
    /// The directory of the Service Binding files, and the files.
    pub bindings: Option<&'a (String, BTreeMap<String, Secret>)>,
    pub deploy: Option<&'a Deploy>,
    /// For a Swarm: every file, the bindings too.
    pub files: Vec<File>,
}

pub struct File {
    pub placed: Placed,
    /// Stands for the content and its owner, and gives neither away.
    pub mark: String,
    /// Not needed if the target has it already.
    pub content: Result<Bytes>,
}

/// What a listing does not show of a container.
#[derive(Clone)]
pub struct Closer {
    /// A digest of the settings that can be changed in place.
    pub fingerprint: String,
    pub is_failing: bool,
    pub env: Vec<String>,
}

/// What is waited for.
#[derive(Clone, Copy)]
pub struct Expected {
    pub is_job: bool,
    /// Without a health check, ending well makes it a job.
    pub may_end: bool,
}

/// The first two have the fingerprint.
pub enum Verdict {
    Ready(String),
    Finished(String),
    /// Completes "the service …".
    Failed(String),
}

/// Removing what is gone succeeds.
#[async_trait]
pub trait Runtime: Ledger {
    /// Every record, and a world without them. The number of requests does not depend on what runs.
    async fn look(&self) -> Result<(Vec<Filed>, World)>;
    async fn containers_of(&self, owner_id: &str) -> Result<Vec<Container>>;
    async fn containers_on(&self, network: &str) -> Result<Vec<Container>>;
    /// By id, for those that are still there.
    async fn look_closer(&self, ids: &[&str]) -> Result<BTreeMap<String, Closer>>;
    /// What goes on naming this very image, wherever its tag moves.
    async fn pin(&self, reference: &str, image: &ImageFields) -> Result<String>;
    async fn has_image(&self, pin: &str) -> Result<bool>;

    /// If the name is taken, gives that volume unchanged.
    async fn create_volume(&self, request: &Value) -> Result<Volume>;
    async fn remove_volume(&self, name: &str) -> Result<()>;
    /// With a `prefix`, picks a subnet that none of `known` has. Gives warnings.
    async fn create_network(&self, request: &Value, prefix: Option<u8>, known: &[Network]) -> Result<Diagnostics>;
    async fn remove_network(&self, name: &str, known: Option<&Network>) -> Result<()>;

    /// Gives the id.
    async fn launch(&self, launch: &Launch<'_>) -> Result<String>;
    async fn start(&self, id: &str, name: &str) -> Result<()>;
    async fn stop(&self, id: &str, name: &str) -> Result<()>;
    /// Its anonymous volumes go with it only if `with_volumes`.
    async fn remove(&self, id: &str, name: &str, with_volumes: bool) -> Result<()>;
    async fn connect(&self, network: &str, id: &str, endpoint: &Value) -> Result<()>;
    async fn disconnect(&self, network: &str, id: &str) -> Result<()>;
    /// `last_check` is kept up to date where Plugwire runs the health check itself.
    async fn watch(
        &self,
        id: &str,
        expected: Expected,
        control: &Control,
        last_check: &mut Option<Exit>,
    ) -> Result<Verdict>;
    /// Removes what the owner's containers needed and none needs now. Gives the content of files among that.
    async fn sweep(&self, owner_id: &str) -> Result<Vec<Bytes>>;

    /// A container that is not running counts as the command failing.
    async fn exec(&self, id: &str, command: &[String], env: &BTreeMap<String, String>) -> Result<Exit>;
    /// Runs a command in a container of its own, made from a create request, where its volumes are.
    async fn try_out(&self, request: Value, command: &[String], control: &Control) -> Result<Exit>;
    async fn upload(&self, id: &str, directory: &str, archive: Archive) -> Result<()>;
    /// Everything at and below `path`, by the path below it. `None` if that is more than `limit` bytes.
    async fn download(&self, id: &str, path: &str, limit: usize) -> Result<Option<BTreeMap<String, Found>>>;
    /// In pieces that each start with their time.
    fn logs(&self, id: &str, query: LogQuery) -> BoxStream<'_, Result<String>>;
    /// For a message about another failure, which a failure here must not hide.
    async fn log_tail(&self, id: &str) -> String;
}
