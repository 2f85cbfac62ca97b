//! Bulky parts of a record (bundles and manifests), stored under their digests and left out of every refresh.

use std::collections::BTreeSet;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DATA, label_volume};
use crate::docker::Docker;

/// The engine filters names by regular expressions that cannot say "not", so a blob's name ends in `._` and these
/// two match every other name.
pub const NOT_A_BLOB: [&str; 2] = ["[^_]$", "[^.]_$"];

/// The blobs of one owner.
pub struct Blobs<'a> {
    pub docker: &'a Docker,
    pub owner: &'a str,
}

impl Blobs<'_> {
    fn name(&self, digest: &str) -> String {
        format!("plugwire-blob.{}.{digest:.24}._", self.owner)
    }

    pub async fn put(&self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).expect("blobs have text keys");
        let name = self.name(&digest::of_bytes(json.as_bytes()));
        self.docker.create_volume(&label_volume(&name, [(DATA.into(), json)].into())).await.map(drop)
    }

    pub async fn get<T: DeserializeOwned>(&self, digest: &str) -> Result<Option<T>> {
        let name = self.name(digest);
        let Some(json) = self.docker.volume(&name).await?.and_then(|mut volume| volume.labels.remove(DATA)) else {
            return Ok(None);
        };
        serde_json::from_str(&json).map(Some).map_err(|_| {
            Diagnostic::error(Code::RecordUnreadable, format!("the volume {name} is damaged"))
                .detail("Remove it, and apply the app.")
                .into()
        })
    }

    /// Removes all but those with these digests.
    pub async fn keep_only(&self, digests: &BTreeSet<String>) -> Result<()> {
        let kept: Vec<_> = digests.iter().map(|digest| self.name(digest)).collect();
        for volume in self.docker.volumes(&[&format!(r"^plugwire-blob\.{}\.", self.owner)]).await? {
            if !kept.contains(&volume.name) {
                self.docker.remove_volume(&volume.name).await?;
            }
        }
        Ok(())
    }
}
