//! Records, kept in the engine as the labels of empty volumes.
//!
//! Each revision of a record is a volume of its own, `plugwire-record.KEY.N`. Creating a volume whose name exists
//! returns the first writer's labels, which makes "write revision N + 1" a compare-and-swap.

mod blobs;
mod lease;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::record::{Key, Record, Records};
use plugwire_model::world::{Labels, Volume};
use serde_json::json;

pub use blobs::{Blobs, NOT_A_BLOB};
pub use lease::Held;

use crate::docker::Docker;
use crate::share::{PerKey, lock};

const PREFIX: &str = "plugwire-record.";
const DATA: &str = "plugwire.data";
/// Differs for every write, so that a writer knows its own.
const WRITE: &str = "plugwire.write";

#[derive(Clone, Debug)]
struct Stored {
    revision: u64,
    write: String,
    record: Record,
}

#[derive(Default)]
pub struct Store {
    /// The latest parse of each record, by slug.
    parsed: Mutex<BTreeMap<String, Stored>>,
    /// Writers in one process queue here instead of polling the engine.
    queues: PerKey<Key, tokio::sync::Mutex<()>>,
}

fn volume_name(key: &Key, revision: u64) -> String {
    format!("{PREFIX}{}.{revision}", key.slug())
}

fn pattern(key: &Key) -> String {
    format!(r"^{}\.[0-9]+$", format!("{PREFIX}{}", key.slug()).replace('.', r"\."))
}

/// The slug and revision in a record's name.
fn parse_name(name: &str) -> Option<(&str, u64)> {
    let (slug, revision) = name.strip_prefix(PREFIX)?.rsplit_once('.')?;
    Some((slug, revision.parse().ok()?))
}

/// A volume that only carries labels. Having options keeps it out of every prune.
fn label_volume(name: &str, labels: Labels) -> serde_json::Value {
    json!({"Name": name, "Driver": "local", "DriverOpts": {"type": "tmpfs", "device": "tmpfs"}, "Labels": labels})
}

impl Store {
    /// Lists volumes, and reads the newest revision of each record among them.
    async fn list(&self, docker: &Docker, patterns: &[&str]) -> Result<(Vec<Volume>, BTreeMap<String, Stored>)> {
        // The engine lists names first and labels second, so a revision that comes or goes meanwhile has none.
        for attempt in 1.. {
            let volumes = docker.volumes(patterns).await?;
            let mut newest = BTreeMap::new();
            for (volume, (slug, revision)) in
                volumes.iter().filter_map(|volume| Some((volume, parse_name(&volume.name)?)))
            {
                let entry = newest.entry(slug).or_insert((revision, volume));
                *entry = std::cmp::max_by_key(*entry, (revision, volume), |(revision, _)| *revision);
            }
            let Some((_, bare)) = newest.values().find(|(_, volume)| !volume.labels.contains_key(DATA)) else {
                let read =
                    |(slug, (revision, volume)): (&str, _)| Ok((slug.to_owned(), self.parse(slug, revision, volume)?));
                let records = newest.into_iter().map(read).collect::<Result<_>>()?;
                return Ok((volumes, records));
            };
            if attempt == 20 {
                let summary = format!("the volume {} is named like a record and is none", bare.name);
                return Err(Diagnostic::error(Code::RecordUnreadable, summary).detail("Remove that volume.").into());
            }
            tokio::time::sleep(Duration::from_millis(5 * attempt)).await;
        }
        unreachable!("the loop returns")
    }

    fn parse(&self, slug: &str, revision: u64, volume: &Volume) -> Result<Stored> {
        let write = volume.labels.get(WRITE).cloned().unwrap_or_default();
        let mut parsed = lock(&self.parsed);
        if let Some(known) = parsed.get(slug).filter(|known| known.revision == revision && known.write == write) {
            return Ok(known.clone());
        }
        let stored = Stored { revision, write, record: Record::parse(&volume.name, &volume.labels[DATA])? };
        parsed.insert(slug.into(), stored.clone());
        Ok(stored)
    }

    /// The records among the volumes that match, and the volumes that are not records.
    pub async fn read(&self, docker: &Docker, patterns: &[&str]) -> Result<(Records, BTreeMap<String, Volume>)> {
        let (volumes, stored) = self.list(docker, patterns).await?;
        let mut records = Records { now: docker.now(), ..Records::default() };
        for (slug, Stored { record, .. }) in stored {
            records.leased.extend(record.lease.is_some_and(|lease| lease.until > docker.now()).then_some(slug));
            record.body.into_iter().for_each(|body| records.insert(body));
        }
        let others = volumes.into_iter().filter(|volume| parse_name(&volume.name).is_none());
        Ok((records, others.map(|volume| (volume.name.clone(), volume)).collect()))
    }

    pub async fn records(&self, docker: &Docker) -> Result<Records> {
        Ok(self.read(docker, &[r"^plugwire-record\."]).await?.0)
    }

    /// Only the record with this key.
    pub async fn record(&self, docker: &Docker, key: &Key) -> Result<Records> {
        Ok(self.read(docker, &[&pattern(key)]).await?.0)
    }
}
