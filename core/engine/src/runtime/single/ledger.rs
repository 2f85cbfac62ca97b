//! Records, kept in the engine as the labels of empty volumes.
//!
//! Each revision of a record is a volume of its own, `plugwire-record.KEY.N`. Creating a volume whose name exists
//! returns the first writer's labels, which makes "write revision N + 1" a compare-and-swap.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::record::Key;
use plugwire_model::world::{Labels, Volume};
use serde_json::json;

use super::Single;
use crate::store::{DATA, Filed, Ledger, Version, WRITE, Write};

const PREFIX: &str = "plugwire-record.";
/// The engine filters names by regular expressions that cannot say "not", so a blob's name ends in `._` and these
/// two match every other name.
pub(super) const NOT_A_BLOB: [&str; 2] = ["[^_]$", "[^.]_$"];

fn pattern(key: &Key) -> String {
    format!(r"^{}\.[0-9]+$", format!("{PREFIX}{}", key.slug()).replace('.', r"\."))
}

/// The slug and revision in a record's name.
fn parse_name(name: &str) -> Option<(&str, u64)> {
    let (slug, revision) = name.strip_prefix(PREFIX)?.rsplit_once('.')?;
    Some((slug, revision.parse().ok()?))
}

fn blob_name(owner: &str, digest: &str) -> String {
    format!("plugwire-blob.{owner}.{digest:.24}._")
}

/// A volume that only carries labels. Having options keeps it out of every prune.
fn label_volume(name: &str, labels: Labels) -> serde_json::Value {
    json!({"Name": name, "Driver": "local", "DriverOpts": {"type": "tmpfs", "device": "tmpfs"}, "Labels": labels})
}

impl Single {
    /// The newest revision of each record among the volumes that match, and the volumes that are not records.
    pub(super) async fn list(&self, patterns: &[&str]) -> Result<(Vec<Filed>, Vec<Volume>)> {
        // The engine lists names first and labels second, so a revision that comes or goes meanwhile has none.
        for attempt in 1.. {
            let (mut newest, mut others) = (BTreeMap::<String, (u64, Volume)>::new(), Vec::new());
            for volume in self.docker.volumes(patterns).await? {
                match parse_name(&volume.name) {
                    None => others.push(volume),
                    Some((slug, number)) if newest.get(slug).is_some_and(|(known, _)| *known > number) => {}
                    Some((slug, number)) => drop(newest.insert(slug.into(), (number, volume))),
                }
            }
            let Some((_, bare)) = newest.values().find(|(_, volume)| !volume.labels.contains_key(DATA)) else {
                let filed = |(slug, (number, Volume { name, mut labels, .. }))| {
                    let [write, data] = [WRITE, DATA].map(|key| labels.remove(key).unwrap_or_default());
                    Filed {
                        slug,
                        place: format!("the volume {name}"),
                        version: Version { number, write, id: String::new() },
                        data,
                    }
                };
                return Ok((newest.into_iter().map(filed).collect(), others));
            };
            if attempt == 20 {
                let summary = format!("the volume {} is named like a record and is none", bare.name);
                return Err(Diagnostic::error(Code::RecordUnreadable, summary).detail("Remove that volume.").into());
            }
            tokio::time::sleep(Duration::from_millis(5 * attempt)).await;
        }
        unreachable!("the loop returns")
    }

    /// Oldest first, so that no earlier revision is ever the newest again.
    async fn remove_below(&self, volumes: &[Volume], limit: u64) -> Result<()> {
        let numbered = volumes.iter().filter_map(|volume| Some((parse_name(&volume.name)?.1, &volume.name)));
        for name in numbered.filter(|(number, _)| *number < limit).collect::<BTreeMap<_, _>>().into_values() {
            self.docker.remove_volume(name).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Ledger for Single {
    async fn read(&self, key: Option<&Key>) -> Result<Vec<Filed>> {
        Ok(self.list(&[&key.map_or(r"^plugwire-record\.".into(), pattern)]).await?.0)
    }

    async fn write(&self, write: &Write<'_>, last: &mut Version) -> Result<bool> {
        let (name, previous) = loop {
            let name = format!("{PREFIX}{}.{}", write.key.slug(), last.number + 1);
            let mut created = self.docker.create_volume(&label_volume(&name, write.labels())).await?;
            let winner = created.labels.remove(WRITE).unwrap_or_default();
            if !write.is_holders(&winner) {
                return Ok(false);
            }
            last.number += 1;
            let previous = std::mem::replace(&mut last.write, winner);
            if last.write == write.mark {
                break (name, previous);
            }
        };

        // Old revisions are deleted, so a free name proves nothing to a writer that has been away.
        let volumes = self.docker.volumes(&[&pattern(write.key)]).await?;
        let follows = previous.is_empty() || volumes.iter().any(|volume| volume.labels.get(WRITE) == Some(&previous));
        let is_newest = volumes.iter().filter_map(|volume| parse_name(&volume.name)).all(|(_, n)| n <= last.number);
        // After a release, though, a newer revision is only the next writer's.
        if write.releases_before.is_none_or(|limit| Instant::now() >= limit) && !(follows && is_newest) {
            return self.docker.remove_volume(&name).await.map(|()| false);
        }
        if let Err(error) = self.remove_below(&volumes, last.number).await {
            tracing::debug!("the next write removes an old revision: {error}");
        }
        Ok(true)
    }

    async fn erase(&self, key: &Key, _: &Version) -> Result<()> {
        self.remove_below(&self.docker.volumes(&[&pattern(key)]).await?, u64::MAX).await
    }

    fn blob_bytes(&self) -> usize {
        4 << 20
    }

    async fn put_blob(&self, owner: &str, digest: &str, json: String) -> Result<()> {
        self.docker
            .create_volume(&label_volume(&blob_name(owner, digest), [(DATA.into(), json)].into()))
            .await
            .map(drop)
    }

    async fn blob(&self, owner: &str, digest: &str) -> Result<Option<(String, String)>> {
        let volume = self.docker.volume(&blob_name(owner, digest)).await?;
        Ok(volume.and_then(|mut volume| Some((format!("the volume {}", volume.name), volume.labels.remove(DATA)?))))
    }

    async fn drop_blobs(&self, owner: &str, kept: &std::collections::BTreeSet<String>) -> Result<()> {
        let kept: Vec<_> = kept.iter().map(|digest| blob_name(owner, digest)).collect();
        for volume in self.docker.volumes(&[&format!(r"^plugwire-blob\.{owner}\.")]).await? {
            if !kept.contains(&volume.name) {
                self.docker.remove_volume(&volume.name).await?;
            }
        }
        Ok(())
    }
}
