//! Bulky parts of a record (bundles and manifests), stored under their digests and left out of every refresh.

use std::collections::BTreeSet;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Ledger;

/// The blobs of one owner.
pub struct Blobs<'a> {
    pub ledger: &'a dyn Ledger,
    pub owner: &'a str,
}

impl Blobs<'_> {
    pub async fn put(&self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value).expect("blobs have text keys");
        self.ledger.put_blob(self.owner, &digest::of_bytes(json.as_bytes()), json).await
    }

    pub async fn get<T: DeserializeOwned>(&self, digest: &str) -> Result<Option<T>> {
        let Some((place, json)) = self.ledger.blob(self.owner, digest).await? else { return Ok(None) };
        serde_json::from_str(&json).map(Some).map_err(|_| {
            Diagnostic::error(Code::RecordUnreadable, format!("{place} is damaged"))
                .detail("Remove it, and apply the app.")
                .into()
        })
    }

    /// Removes all but those with these digests.
    pub async fn keep_only(&self, digests: &BTreeSet<String>) -> Result<()> {
        self.ledger.drop_blobs(self.owner, digests).await
    }
}
