//! What is shipped into an app's files volume.
//!
//! The folder lies under `app/` there, what is above it under `up1/`, `up2/` and so on, and inline configs and
//! secrets under `inline/`. A relative bind mount shows a path of that volume, so nested and shared mounts relate
//! as they do on a developer's disk.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::compose::{Mount, MountSource};
use crate::diagnostic::{Diagnostics, Result};
use crate::digest;
use crate::draft::Draft;
use crate::files::{self, Bytes};
use crate::source::{Entry, Rendering, TEMPLATE_SUFFIX, check_totals, folder_path, subtree};

/// By path in the volume.
pub type Manifest = BTreeMap<String, Shipped>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipped {
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Access>,
}

impl Shipped {
    /// A file's permissions.
    pub fn mode(&self) -> u32 {
        match (self.access, &self.entry) {
            (Some(access), _) => access.mode.unwrap_or(0o444),
            (None, Entry::File { executable: true, .. }) => 0o755,
            (None, _) => 0o644,
        }
    }
}

/// What the Compose file sets for an inline config or secret.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Shipment {
    pub manifest: Manifest,
    /// The content of rendered and inline files. The rest comes from the folder.
    pub generated: BTreeMap<String, Bytes>,
    /// The services that may write at and below each path.
    pub writers: Vec<(String, String)>,
}

pub fn volume_path(path: &str) -> String {
    let ups = path.split('/').take_while(|part| *part == "..").count();
    let top = if ups == 0 { "app".into() } else { format!("up{ups}") };
    files::join(&top, path.get(3 * ups..).unwrap_or(""))
}

/// The path in the app's folder that a path in the volume comes from.
pub fn folder_path_of(volume_path: &str) -> String {
    let (top, rest) = volume_path.split_once('/').unwrap_or((volume_path, ""));
    let ups = top.strip_prefix("up").and_then(|count| count.parse().ok()).unwrap_or(0);
    files::join(&"../".repeat(ups), rest)
}

pub(super) fn inline_path(service: &str, mount: &Mount) -> String {
    format!("inline/{service}.{}", digest::short(&mount.target, 12))
}

impl Shipment {
    pub(super) fn of(draft: &Draft) -> Result<Self> {
        let mut shipment = Self::default();
        let mut errors = Diagnostics::default();
        let rendering = Rendering { files: draft.bundle, context: &draft.context };
        let mut rendered_bytes = 0;
        // A template sorts after its plain twin, and so wins.
        for (path, entry) in &draft.bundle.mounted {
            match (path.strip_suffix(TEMPLATE_SUFFIX), entry) {
                (Some(plain), Entry::File { executable, .. }) => {
                    let text = errors.keep(rendering.rendered(path)).flatten().unwrap_or_default();
                    rendered_bytes += text.len() as u64;
                    check_totals(shipment.manifest.len(), rendered_bytes)?;
                    shipment.add_generated(volume_path(plain), &text, *executable, None);
                }
                _ => drop(shipment.manifest.insert(volume_path(path), Shipped { entry: entry.clone(), access: None })),
            }
        }
        for (name, service) in &draft.project.services {
            for mount in &service.mounts {
                if let MountSource::Inline { content, uid, gid, mode } = &mount.source {
                    shipment.add_generated(
                        inline_path(name, mount),
                        content,
                        false,
                        Some(Access { uid: *uid, gid: *gid, mode: *mode }),
                    );
                }
                let Some(path) = folder_path(mount) else { continue };
                shipment.manifest.entry(volume_path(path)).or_insert_with(|| {
                    errors.keep(crate::source::check_creatable(path, mount));
                    Shipped { entry: Entry::Directory, access: None }
                });
                if !mount.read_only {
                    shipment.writers.push((volume_path(path), name.clone()));
                }
            }
        }
        errors.finish().map(|_| shipment)
    }

    fn add_generated(&mut self, path: String, text: &str, executable: bool, access: Option<Access>) {
        self.manifest.insert(path.clone(), Shipped { entry: Entry::file(text.as_bytes(), executable), access });
        self.generated.insert(path, text.as_bytes().into());
    }

    pub(super) fn digest_of(&self, root: &str) -> String {
        digest::of(&subtree(&self.manifest, root).collect::<Vec<_>>())
    }
}
