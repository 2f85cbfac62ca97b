//! Records, kept on the target itself.

mod blobs;
mod lease;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Instant;

use async_trait::async_trait;
use plugwire_model::diagnostic::Result;
use plugwire_model::record::{Key, Record, Records};
use plugwire_model::world::Labels;

pub use blobs::Blobs;
pub use lease::Held;

use crate::host::Host;
use crate::share::{PerKey, lock};

pub const DATA: &str = "plugwire.data";
/// Differs for every write, so that a writer knows its own.
pub const WRITE: &str = "plugwire.write";

/// Tells one state of a record from any other. The default stands for no record.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    pub number: u64,
    pub write: String,
    /// Of the object that holds it, where that outlives a write.
    pub id: String,
}

/// A record as it is stored.
pub struct Filed {
    pub slug: String,
    /// Where, for a message.
    pub place: String,
    pub version: Version,
    pub data: String,
}

pub struct Write<'a> {
    pub key: &'a Key,
    holder: &'a str,
    pub mark: String,
    data: String,
    /// Set if it gives the lease up: until when nobody else can have had that.
    pub releases_before: Option<Instant>,
}

impl Write<'_> {
    pub fn labels(&self) -> Labels {
        [(DATA.into(), self.data.clone()), (WRITE.into(), self.mark.clone())].into()
    }

    /// An earlier write of this writer may have arrived though its answer did not.
    pub fn is_holders(&self, mark: &str) -> bool {
        mark.starts_with(self.holder)
    }
}

/// Where a runtime keeps records, and the bulky parts that a refresh does not read.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Without a key, all.
    async fn read(&self, key: Option<&Key>) -> Result<Vec<Filed>>;
    /// Compare-and-swap: writes after `last` and advances it, or gives `false` if another writer has come between.
    async fn write(&self, write: &Write<'_>, last: &mut Version) -> Result<bool>;
    async fn erase(&self, key: &Key, last: &Version) -> Result<()>;

    /// How much content is worth keeping in one blob.
    fn blob_bytes(&self) -> usize;
    async fn put_blob(&self, owner: &str, digest: &str, json: String) -> Result<()>;
    /// Its place, for a message, and its JSON.
    async fn blob(&self, owner: &str, digest: &str) -> Result<Option<(String, String)>>;
    async fn drop_blobs(&self, owner: &str, kept: &BTreeSet<String>) -> Result<()>;
}

#[derive(Default)]
pub struct Store {
    /// The latest parse of each record, by slug.
    parsed: Mutex<BTreeMap<String, (Version, Record)>>,
    /// Writers in one process queue here instead of polling the engine.
    queues: PerKey<Key, tokio::sync::Mutex<()>>,
}

impl Store {
    fn parse(&self, filed: &Filed) -> Result<Record> {
        let mut parsed = lock(&self.parsed);
        if let Some((_, record)) = parsed.get(&filed.slug).filter(|(version, _)| *version == filed.version) {
            return Ok(record.clone());
        }
        let record = Record::parse(&filed.place, &filed.data)?;
        parsed.insert(filed.slug.clone(), (filed.version.clone(), record.clone()));
        Ok(record)
    }
}

impl Host {
    pub(crate) fn parse_records(&self, all: Vec<Filed>) -> Result<Records> {
        let mut records = Records { now: self.docker.now(), ..Records::default() };
        for filed in all {
            let record = self.store.parse(&filed)?;
            records.leased.extend(record.lease.is_some_and(|lease| lease.until > records.now).then_some(filed.slug));
            record.body.into_iter().for_each(|body| records.insert(body));
        }
        Ok(records)
    }

    pub(crate) async fn records(&self) -> Result<Records> {
        self.parse_records(self.runtime.read(None).await?)
    }

    /// Only the record with this key.
    pub(crate) async fn record(&self, key: &Key) -> Result<Records> {
        self.parse_records(self.runtime.read(Some(key)).await?)
    }
}
