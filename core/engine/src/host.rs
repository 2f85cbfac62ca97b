//! One target, and what all resources on it share within a process.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::identity::Address;
use plugwire_model::record::{App, Records};
use plugwire_model::secret::Redactor;
use plugwire_model::swarm::{Mode, unsupported};
use plugwire_model::world::World;
use tokio::time::Instant;

use crate::control::Control;
use crate::docker::Docker;
use crate::facts::Snapshot;
use crate::inspect::Planned;
use crate::options::Options;
use crate::runtime::Runtime;
use crate::share::{Batched, PerKey, entropy, lock};
use crate::store::{Blobs, Store};
use crate::target::{Target, Way};

/// How long a remote host may take to come up before something is created on it.
const BOOT_LIMIT: Duration = Duration::from_secs(120);

/// The hosts that a process has reached. Each is connected once, on first use.
pub struct Fleet {
    pub options: Arc<Options>,
    attempts: PerKey<Target, Batched<Result<Arc<Host>>>>,
    connected: Mutex<Vec<Arc<Host>>>,
}

impl Fleet {
    pub fn new(options: Options) -> Self {
        Self { options: Arc::new(options), attempts: PerKey::default(), connected: Mutex::default() }
    }

    /// A failure is remembered, so that many resources on a host that is down do not each wait for it.
    pub async fn host(&self, target: &Target) -> Result<Arc<Host>> {
        self.attempt(target, None).await
    }

    /// Like [`Fleet::host`], and waits a bounded time for a remote host that may still be booting.
    pub async fn booted_host(&self, target: &Target, control: &Control) -> Result<Arc<Host>> {
        let patience = control.patience(BOOT_LIMIT);
        let mut since = None;
        loop {
            match self.attempt(target, since).await {
                Err(errors) if target.may_be_booting(&errors) => {
                    since = Some(Instant::now());
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    if !patience.again().await.unwrap_or(false) {
                        return Err(errors);
                    }
                }
                other => return other,
            }
        }
    }

    async fn attempt(&self, target: &Target, since: Option<Instant>) -> Result<Arc<Host>> {
        if let Some(host) = lock(&self.connected).iter().find(|host| host.docker.target == *target) {
            return Ok(host.clone());
        }
        let connecting = async {
            let docker = Docker::connect(target).await.map_err(|errors| errors.on(&["target"]));
            let host = docker.map(|docker| Arc::new(Host::new(docker, self.options.clone())));
            lock(&self.connected).extend(host.clone());
            Ok(host)
        };
        self.attempts.get(target.clone()).run(since, connecting).await?
    }

    /// Ends every connection and the processes behind it.
    pub async fn close(&self) {
        let hosts = std::mem::take(&mut *lock(&self.connected));
        for host in hosts {
            host.docker.close().await;
        }
    }
}

impl Target {
    pub fn may_be_booting(&self, errors: &Diagnostics) -> bool {
        errors.has(Code::EngineUnreachable) && !matches!(self.way, Way::Unix(_))
    }
}

pub struct Host {
    /// The target's own engine. On a Swarm, what runs apps goes through `runtime`.
    pub(crate) docker: Arc<Docker>,
    pub(crate) runtime: Box<dyn Runtime>,
    pub(crate) options: Arc<Options>,
    pub(crate) store: Store,

    pub(crate) planned: Mutex<Planned>,
    pub(crate) gateway_syncs: Batched<()>,
    pub(crate) image_turns: PerKey<String, tokio::sync::Mutex<()>>,
    snapshots: Batched<Arc<Snapshot>>,
}

impl Host {
    fn new(docker: Docker, options: Arc<Options>) -> Self {
        let docker = Arc::new(docker);
        let runtime = crate::runtime::open(&docker, &options);
        let (store, planned, gateway_syncs, image_turns, snapshots) = Default::default();
        Self { docker, runtime, options, store, planned, gateway_syncs, image_turns, snapshots }
    }

    /// The target as it is now.
    pub(crate) async fn observe(&self) -> Result<Arc<Snapshot>> {
        self.snapshots.run(Some(Instant::now()), self.look()).await
    }

    /// The target as this process last saw it: one look serves a whole plan.
    pub(crate) async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.snapshots.run(None, self.look()).await
    }

    /// After a change, so that nothing later is judged on what was there before.
    pub(crate) async fn forget_snapshot(&self) {
        self.snapshots.forget().await;
    }

    /// The lists are taken side by side, so a container that comes or goes meanwhile may seem to have no record.
    async fn look(&self) -> Result<Arc<Snapshot>> {
        let mut unrecorded = None;
        loop {
            let (filed, world) = self.runtime.look().await?;
            let world = World { records: self.parse_records(filed)?, ..world };
            let now: BTreeSet<_> = world.unrecorded(&world.records).map(String::from).collect();
            if now.is_empty() || unrecorded.replace(now.clone()) == Some(now) {
                return Ok(Arc::new(Snapshot::new(world)));
            }
        }
    }

    pub(crate) fn new_app(&self, address: &Address) -> App {
        App { mode: self.docker.target.mode, ..App::new(address.clone(), &entropy()) }
    }

    /// Refuses, on a Swarm, what needs the engine that has the data.
    pub(crate) fn check_single(&self, what: &str, advice: &str) -> Result<()> {
        (self.docker.target.mode == Mode::Engine).then_some(()).ok_or_else(|| unsupported(what, advice).into())
    }

    pub(crate) fn blobs<'a>(&'a self, app: &'a App) -> Blobs<'a> {
        Blobs { ledger: &*self.runtime, owner: &app.id }
    }

    /// Masks every secret that the records hold, since a provider's log may quote a consumer's password.
    pub(crate) fn redactor(&self, records: &Records) -> Redactor {
        let mut redactor = Redactor::default();
        let endpoints = records.connections.values().flat_map(|found| found.former.iter().chain([&found.endpoint]));
        let secrets =
            records.apps.values().flat_map(|app| app.all_secrets()).chain(endpoints.flat_map(|at| at.secrets.values()));
        redactor.learn(secrets.chain(self.options.registry_logins.values().map(|login| &login.password)));
        redactor
    }
}
