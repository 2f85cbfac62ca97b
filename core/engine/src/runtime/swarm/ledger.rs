//! Records, kept in the Swarm's replicated store as the labels of configs. An update names the version that it follows.

use std::collections::BTreeSet;

use async_trait::async_trait;
use plugwire_model::diagnostic::Result;
use plugwire_model::record::Key;
use plugwire_model::swarm::fit;
use serde_json::json;

use super::{LISTED, Swarm, label_config};
use crate::docker::{Kind, Object};
use crate::store::{DATA, Filed, Ledger, Version, WRITE, Write};

const SLUG: &str = "plugwire.record";
/// The id of a blob's owner.
const BLOB: &str = "plugwire.blob";

fn record_name(key: &Key) -> String {
    format!("plugwire-record-{}", key.slug())
}

fn blob_name(owner: &str, digest: &str) -> String {
    format!("plugwire-blob-{owner:.24}-{digest:.24}")
}

pub fn filed(config: &Object) -> Filed {
    Filed {
        slug: config.label(SLUG).into(),
        place: format!("the config {}", config.name()),
        version: Version { number: config.version(), write: config.label(WRITE).into(), id: config.id.clone() },
        data: config.label(DATA).into(),
    }
}

#[async_trait]
impl Ledger for Swarm {
    async fn read(&self, key: Option<&Key>) -> Result<Vec<Filed>> {
        self.here().await?;
        let configs = match key {
            Some(key) => Vec::from_iter(self.docker.get(Kind::Config, &fit(&record_name(key))).await?),
            None => self.docker.list(Kind::Config, &[("label", SLUG)]).await?,
        };
        Ok(configs.iter().map(filed).collect())
    }

    async fn write(&self, write: &Write<'_>, last: &mut Version) -> Result<bool> {
        let mut labels = write.labels();
        labels.extend([(LISTED.into(), "record".into()), (SLUG.into(), write.key.slug())]);
        let spec = label_config(&record_name(write.key), json!(labels));
        loop {
            let is_written = match last.id.is_empty() {
                true => self.docker.create(Kind::Config, &spec, None).await?.is_some(),
                false => self.docker.update(Kind::Config, (&last.id, last.number), &spec).await?,
            };
            if is_written && write.releases_before.is_some() {
                return Ok(true);
            }
            // The answer does not say which version this made.
            let now = self.read(Some(write.key)).await?.pop().map(|filed| filed.version);
            let Some(now) = now.filter(|now| write.is_holders(&now.write)) else { return Ok(false) };
            *last = now;
            if last.write == write.mark {
                return Ok(true);
            }
        }
    }

    async fn erase(&self, _: &Key, last: &Version) -> Result<()> {
        self.docker.delete(Kind::Config, &last.id).await.map(drop)
    }

    /// One change to the store holds 1.5 MiB, and content is kept in base64.
    fn blob_bytes(&self) -> usize {
        1_000_000
    }

    async fn put_blob(&self, owner: &str, digest: &str, json: String) -> Result<()> {
        let spec = label_config(&blob_name(owner, digest), json!({BLOB: owner, DATA: json}));
        self.docker.create(Kind::Config, &spec, None).await.map(drop)
    }

    async fn blob(&self, owner: &str, digest: &str) -> Result<Option<(String, String)>> {
        Ok(self
            .docker
            .get(Kind::Config, &blob_name(owner, digest))
            .await?
            .as_ref()
            .map(filed)
            .map(|it| (it.place, it.data)))
    }

    async fn drop_blobs(&self, owner: &str, kept: &BTreeSet<String>) -> Result<()> {
        for blob in self.docker.list::<Object>(Kind::Config, &[("label", &format!("{BLOB}={owner}"))]).await? {
            if !kept.iter().any(|digest| blob_name(owner, digest) == blob.name()) {
                self.docker.delete(Kind::Config, &blob.id).await?;
            }
        }
        Ok(())
    }
}
