//! What a service needs on a Swarm, beside what it needs on one engine.

use std::collections::BTreeSet;

use super::mounts::Backing;
use super::{Blueprint, Renderer, Shipment};
use crate::compose::{MountSource, Service};
use crate::diagnostic::Result;
use crate::digest;
use crate::files::{self, Bytes};
use crate::source::{Entry, subtree};
use crate::swarm::{Deploy, Mode, is_local, on_node, unsupported};

/// A config or secret holds 500 KiB on Engine 20.10.
const FILE_BYTES: u64 = 500_000;
const FILES: usize = 500;

/// A file that a task gets as a config or secret.
#[derive(Clone, Debug)]
pub struct Placed {
    pub target: String,
    /// Its path in the manifest. Empty for an edge's output.
    pub path: String,
    pub digest: String,
    /// `None` where it is in the folder.
    pub content: Option<Bytes>,
    pub is_secret: bool,
    pub mode: u32,
    pub owner: (u32, u32),
}

impl Blueprint {
    /// Each shipped entry, with its path in the manifest and in the container.
    fn shipped<'a>(&'a self, shipment: &'a Shipment) -> impl Iterator<Item = (&'a String, String, &'a super::Shipped)> {
        let roots = self.mounts.iter().filter_map(|mount| match &mount.backing {
            Backing::Files { path, .. } => Some((path, &mount.target)),
            _ => None,
        });
        roots.flat_map(move |(root, target)| {
            let target = move |path| format!("/{}", files::join(target, files::below(root, path).unwrap_or_default()));
            subtree(&shipment.manifest, root).map(move |(path, shipped)| (path, target(path), shipped))
        })
    }

    /// What is rendered may hold a secret, so it is one.
    pub fn placed(&self, shipment: &Shipment) -> Vec<Placed> {
        let shipped = self.shipped(shipment).filter_map(|(path, target, shipped)| {
            let Entry::File { digest, .. } = &shipped.entry else { return None };
            let (content, access) = (shipment.generated.get(path).cloned(), shipped.access.unwrap_or_default());
            let is_secret = content.is_some() || target.starts_with("/run/secrets/");
            let (mode, owner) = (shipped.mode(), (access.uid.unwrap_or(0), access.gid.unwrap_or(0)));
            Some(Placed { target, path: path.clone(), digest: digest.clone(), content, is_secret, mode, owner })
        });
        let bindings = self.bindings.iter().flat_map(|(root, all)| all.iter().map(move |file| (root, file)));
        let bindings = bindings.map(|(root, (path, value))| Placed {
            target: format!("/{}", files::join(root, path)),
            path: String::new(),
            digest: digest::of_bytes(value.expose().as_bytes()),
            content: Some(value.expose().as_bytes().into()),
            is_secret: true,
            mode: 0o444,
            owner: (0, 0),
        });
        // Of two mounts that overlap, the later wins.
        let by_target: std::collections::BTreeMap<_, _> =
            shipped.chain(bindings).map(|it| (it.target.clone(), it)).collect();
        by_target.into_values().collect()
    }

    fn volumes(&self) -> impl Iterator<Item = &String> {
        self.mounts.iter().filter_map(|mount| match &mount.backing {
            Backing::Volume { names, .. } => names.first(),
            _ => None,
        })
    }
}

impl Renderer<'_> {
    pub(super) fn is_swarm(&self) -> bool {
        self.draft.app.mode == Mode::Swarm
    }

    pub(super) fn deploy(
        &self,
        name: &str,
        service: &Service,
        blueprint: &Blueprint,
        is_routed: bool,
    ) -> Result<Option<Deploy>> {
        if !self.is_swarm() {
            return Ok(None);
        }
        self.check_mounts(service, blueprint)?;
        if let Some(port) = blueprint.published_twice() {
            return Err(unsupported(
                &format!("publishing {port} on two host ports"),
                "A node would open only one. Keep one.",
            )
            .into());
        }
        let socket = self.draft.wiring.sockets.values().find(|socket| socket.service == name);
        Ok(Some(Deploy {
            replicas: service.replicas,
            is_job: self.is_job(name),
            is_routed,

            door: socket.map(|socket| crate::offer::alias(&self.draft.app, socket)),
            cluster: service.cluster.clone(),
            ..Deploy::default()
        }))
    }

    pub(super) fn on_its_node(&self, service: &Service, source: String) -> String {
        let is_data = self.is_swarm() && source.starts_with('/') && crate::plan::holds_data(&source);
        service.cluster.node().filter(|_| is_data).map_or(source.clone(), |node| on_node(node, &source))
    }

    fn check_mounts(&self, service: &Service, blueprint: &Blueprint) -> Result<()> {
        let is_named = |target: &str| {
            service
                .mounts
                .iter()
                .any(|it| it.target == target && matches!(it.source, MountSource::Volume { key: Some(_), .. }))
        };
        for mount in &blueprint.mounts {
            let Backing::Volume { names, .. } = &mount.backing else { continue };
            let is_local = self.out.volumes.get(&names[0]).is_some_and(is_local);
            if service.cluster.global && is_local || service.replicas > 1 && !is_named(&mount.target) {
                let advice = "Swarm does not bring a task back to its own data. Run one replica, or cover the path with `tmpfs`.";
                return Err(unsupported(&format!("a volume of each task's own at `{}`", mount.target), advice).into());
            }
        }
        let advice = "Files arrive as configs. Put it in the image.";
        for (count, (_, target, shipped)) in blueprint.shipped(&self.out.shipment).enumerate() {
            let what = match shipped.entry {
                _ if count == FILES => format!("mounting more than {FILES} files"),
                Entry::Link { .. } => format!("the link `{target}`"),
                Entry::File { size, .. } if size > FILE_BYTES => {
                    format!("`{target}`, of more than {FILE_BYTES} bytes,")
                }
                _ => continue,
            };
            return Err(unsupported(&what, advice).into());
        }
        Ok(())
    }

    /// Services that share a local volume, directly or through others, must land on one node, whichever starts first.
    pub(super) fn group_by_volumes(&mut self) {
        let requests = &self.out.volumes;
        let local = |blueprint: &Blueprint| -> BTreeSet<_> {
            blueprint.volumes().filter(|name| requests.get(*name).is_some_and(is_local)).cloned().collect()
        };
        let mut groups: Vec<(BTreeSet<String>, BTreeSet<String>)> = Vec::new();
        for blueprint in self.out.blueprints.values() {
            let Some(deploy) = &blueprint.deploy else { continue };
            let own = local(blueprint);
            let mut group = (own.clone(), BTreeSet::from_iter(deploy.cluster.constraints.clone()));
            for (volumes, constraints) in groups.extract_if(.., |(volumes, _)| !volumes.is_disjoint(&own)) {
                group.0.extend(volumes);
                group.1.extend(constraints);
            }
            groups.push(group);
        }
        for blueprint in self.out.blueprints.values_mut() {
            let own = local(blueprint);
            let Some(deploy) = &mut blueprint.deploy else { continue };
            let group = groups.iter().find(|(volumes, _)| !volumes.is_disjoint(&own)).cloned();
            (deploy.volumes, deploy.home) =
                group.unwrap_or((own, deploy.cluster.constraints.iter().cloned().collect()));
        }
    }
}
