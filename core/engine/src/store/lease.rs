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

use super::{DATA, Stored, WRITE, label_volume, parse_name, pattern, volume_name};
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
    /// The revision that the next write follows; 0 where there is none.
    revision: u64,
    /// The write that made that revision.
    last_write: String,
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
            let stored = self.store.list(&self.docker, &[&pattern(&key)]).await?.1.into_values().next();
            let parts = |stored: Stored| (stored.revision, stored.write, stored.record.lease, stored.record.body);
            let (revision, last_write, lease, body) = stored.map(parts).unwrap_or_default();
            if watched.0 != revision {
                watched = (revision, Instant::now());
            }
            // Watching it go unrenewed also covers an engine whose clock was set back.
            if lease.is_none_or(|lease| lease.until <= self.docker.now()) || watched.1.elapsed() > TERM {
                let (host, safe_until) = (self.clone(), Instant::now());
                let mut writer = Writer {
                    host,
                    key: key.clone(),
                    holder: nonce(),
                    revision,
                    last_write,
                    body,
                    safe_until,
                    is_lost: false,
                };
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
        // Oldest first, so that no earlier revision is ever the newest again.
        let volumes = self.host.docker.volumes(&[&pattern(&self.key)]).await?;
        self.remove(volumes.iter().map(|volume| &*volume.name), u64::MAX).await
    }

    async fn write(&mut self, keeps_lease: bool) -> Result<()> {
        let (began, host) = (Instant::now(), self.host.clone());
        let docker = &host.docker;
        let lease = keeps_lease.then(|| Lease { holder: self.holder.clone(), until: docker.now() + TERM.as_secs() });
        let data = serde_json::to_string(&Record { format: FORMAT, lease, body: self.body.clone() })
            .expect("records have text keys");
        let write = format!("{}.{}", self.holder, nonce());
        let (name, previous) = loop {
            if self.is_lost {
                return Err(self.lost());
            }
            let name = volume_name(&self.key, self.revision + 1);
            let labels = [(DATA.into(), data.clone()), (WRITE.into(), write.clone())].into();
            let winner =
                docker.create_volume(&label_volume(&name, labels)).await?.labels.remove(WRITE).unwrap_or_default();
            // An earlier write of this writer may have arrived though its answer did not.
            self.is_lost = !winner.starts_with(&self.holder);
            self.revision += 1;
            let previous = std::mem::replace(&mut self.last_write, winner);
            if self.last_write == write {
                break (name, previous);
            }
        };

        // Old revisions are deleted, so a free name proves nothing to a writer that has been away.
        let volumes = docker.volumes(&[&pattern(&self.key)]).await?;
        let follows = previous.is_empty() || volumes.iter().any(|volume| volume.labels.get(WRITE) == Some(&previous));
        let is_newest = volumes.iter().filter_map(|volume| parse_name(&volume.name)).all(|(_, n)| n <= self.revision);
        // After a release, though, a newer revision is only the next writer's.
        if (keeps_lease || Instant::now() >= self.safe_until) && !(follows && is_newest) {
            self.is_lost = true;
            docker.remove_volume(&name).await?;
            return Err(self.lost());
        }
        self.safe_until = began + TERM - MARGIN;
        if let Err(error) = self.remove(volumes.iter().map(|volume| &*volume.name), self.revision).await {
            tracing::debug!("the next write removes an old revision: {error}");
        }
        Ok(())
    }

    /// Removes the revisions below `limit`.
    async fn remove(&self, names: impl Iterator<Item = &str>, limit: u64) -> Result<()> {
        let mut old: Vec<_> =
            names.filter_map(|name| Some((parse_name(name)?.1, name))).filter(|(n, _)| *n < limit).collect();
        old.sort_unstable();
        for (_, name) in old {
            self.host.docker.remove_volume(name).await?;
        }
        Ok(())
    }

    fn lost(&self) -> Diagnostics {
        Diagnostic::error(Code::LeaseLost, format!("this run lost its lease on {}", self.key))
            .detail("It stalled, and another run took over. Apply again.")
            .into()
    }
}
