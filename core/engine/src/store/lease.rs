//! The right to write one record.
//!
//! The lease is part of the record, so renewing it is a write, and a writer that has lost it can write no more.

use std::sync::Arc;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::record::{Body, FORMAT, Key, Lease, Record};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::{Version, Write};
use crate::control::Control;
use crate::host::Host;
use crate::share::nonce;

/// How long a dead writer blocks others.
const TERM: Duration = Duration::from_secs(20);
const RENEWAL: Duration = Duration::from_secs(5);
/// The engine's clock is read in whole seconds, and a call needs time to arrive.
const MARGIN: Duration = Duration::from_secs(4);

pub struct Held {
    writer: Arc<Mutex<Writer>>,
    renewing: JoinHandle<()>,
    _turn: OwnedMutexGuard<()>,
}

struct Writer {
    host: Arc<Host>,
    key: Key,
    holder: String,
    /// What the next write follows.
    last: Version,
    body: Option<Body>,
    /// Until when nobody else can have the lease.
    safe_until: Instant,
    is_lost: bool,
}

impl Host {
    /// Waits for the record's lease. Dropping it instead of releasing it lets it lapse.
    pub(crate) async fn lease(self: &Arc<Self>, key: Key, control: &Control) -> Result<Held> {
        let busy = |errors: Diagnostics| match errors.has(Code::Interrupted) {
            true => Diagnostic::error(Code::LeaseBusy, format!("another run is changing {key}"))
                .detail(errors.to_string())
                .into(),
            false => errors,
        };
        let queue = self.store.queues.get(key.clone());
        let turn = control.guard(async { Ok(queue.lock_owned().await) }).await.map_err(busy)?;
        let patience = control.all_patience();
        let mut watched = (0, Instant::now());
        loop {
            let filed = self.runtime.read(Some(&key)).await?.pop();
            let (lease, body) = filed
                .as_ref()
                .map(|it| self.store.parse(it))
                .transpose()?
                .map(|it| (it.lease, it.body))
                .unwrap_or_default();
            let last = filed.map(|filed| filed.version).unwrap_or_default();
            if watched.0 != last.number {
                watched = (last.number, Instant::now());
            }
            // Watching it go unrenewed also covers an engine whose clock was set back.
            if lease.is_none_or(|lease| lease.until <= self.docker.now()) || watched.1.elapsed() > TERM {
                let (host, safe_until) = (self.clone(), Instant::now());
                let mut writer =
                    Writer { host, key: key.clone(), holder: nonce(), last, body, safe_until, is_lost: false };
                match writer.write(true).await {
                    Ok(()) => return Ok(Held::new(writer, turn)),
                    Err(errors) if !errors.has(Code::LeaseLost) => return Err(errors),
                    Err(_) => {}
                }
            }
            control.report(&format!("wait for another run that is changing {key}"));
            patience.again().await.map_err(busy)?;
        }
    }

    /// Runs `work` under a lease that guards no record. `work` must not wait for any app's lease.
    pub(crate) async fn exclusively<T>(
        self: &Arc<Self>,
        key: Key,
        control: &Control,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let held = self.lease(key, control).await?;
        let result = work.await;
        held.release(result).await
    }
}

impl Held {
    fn new(writer: Writer, turn: OwnedMutexGuard<()>) -> Self {
        let writer = Arc::new(Mutex::new(writer));
        let renewer = writer.clone();
        let renewing = tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                if let Err(error) = renewer.lock().await.write(true).await {
                    tracing::warn!("a lease was not renewed: {error}");
                }
            }
        });
        Self { writer, renewing, _turn: turn }
    }

    pub async fn body(&self) -> Option<Body> {
        self.writer.lock().await.body.clone()
    }

    /// Takes the body only when it is this write's turn, so that concurrent saves never store an older one last.
    pub async fn save(&self, body: impl FnOnce() -> Body) -> Result<()> {
        let mut writer = self.writer.lock().await;
        writer.body = Some(body());
        writer.write(true).await
    }

    /// Sets what the next write stores. With `None`, releasing deletes the record.
    pub async fn stage(&self, body: Option<Body>) {
        self.writer.lock().await.body = body;
    }

    /// Fails unless the lease will certainly hold while a step begins.
    pub async fn check(&self) -> Result<()> {
        let mut writer = self.writer.lock().await;
        if writer.is_lost || Instant::now() >= writer.safe_until { writer.write(true).await } else { Ok(()) }
    }

    /// Writes what is staged, gives the lease up, and passes on the result of the work that it guarded.
    pub async fn release<T>(self, result: Result<T>) -> Result<T> {
        let mut writer = self.writer.lock().await;
        self.renewing.abort();
        let mut released = writer.release().await;
        if released.as_ref().is_err_and(|errors| errors.has(Code::EngineRefused)) {
            released = writer.release().await;
        }
        result.and_then(|value| released.map(|()| value))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewing.abort();
    }
}

impl Writer {
    async fn release(&mut self) -> Result<()> {
        if self.body.is_some() {
            return self.write(false).await;
        }
        if self.is_lost || Instant::now() >= self.safe_until {
            self.write(true).await?;
        }
        self.host.runtime.erase(&self.key, &self.last).await
    }

    async fn write(&mut self, keeps_lease: bool) -> Result<()> {
        let (began, until) = (Instant::now(), self.host.docker.now() + TERM.as_secs());
        let lease = keeps_lease.then(|| Lease { holder: self.holder.clone(), until });
        let record = Record { format: FORMAT, lease, body: self.body.clone() };
        let write = Write {
            key: &self.key,
            holder: &self.holder,
            mark: format!("{}.{}", self.holder, nonce()),
            data: serde_json::to_string(&record).expect("records have text keys"),
            releases_before: (!keeps_lease).then_some(self.safe_until.into_std()),
        };
        self.is_lost = self.is_lost || !self.host.runtime.write(&write, &mut self.last).await?;
        if self.is_lost {
            return Err(self.lost());
        }
        self.safe_until = began + TERM - MARGIN;
        Ok(())
    }

    fn lost(&self) -> Diagnostics {
        Diagnostic::error(Code::LeaseLost, format!("this run lost its lease on {}", self.key))
            .detail("It stalled, and another run took over. Apply again.")
            .into()
    }
}
