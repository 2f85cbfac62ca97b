//! A service's mounts, and the volumes behind them.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::manifest::volume_path;
use super::{Rendered, Renderer, ownership};
use crate::compose::{BindOptions, MountSource, Service, Volume};
use crate::digest;
use crate::record::{App, Image, VolumeShape};
use crate::source::folder_path;
use crate::world::{World, label};

/// No quota. The engine's prune passes over any local volume that has an option, even one that nothing mounts.
pub const KEPT_VOLUME_OPTIONS: [(&str, &str); 1] = [("size", "0")];

pub const FILES_KEY: &str = "plugwire-files";

/// The volume behind all of an app's relative bind mounts, configs and secrets.
pub fn files_volume(app: &App) -> String {
    format!("{}_{FILES_KEY}", app.address.project())
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Mount {
    pub target: String,
    pub read_only: bool,
    pub backing: Backing,
}

#[derive(Clone, Debug, Serialize)]
pub(super) enum Backing {
    /// With one name for all replicas, or one for each.
    Volume {
        names: Vec<String>,
        options: Value,
    },
    Host {
        path: String,
        create: bool,
        options: BindOptions,
    },
    /// A path in the files volume, with a digest of what is shipped there.
    Files {
        path: String,
        content: String,
        options: BindOptions,
    },
    Tmpfs(Value),
}

impl Mount {
    /// What it writes to, if that outlives the container.
    pub fn written(&self) -> Option<String> {
        match &self.backing {
            _ if self.read_only => None,
            Backing::Volume { names, .. } => names.first().cloned(),
            Backing::Host { path, .. } => Some(path.clone()),
            Backing::Files { path, .. } => Some(format!("./{}", super::folder_path_of(path))),
            Backing::Tmpfs(_) => None,
        }
    }

    /// An entry for `HostConfig.Binds`, which alone can create or relabel a path, or else for `HostConfig.Mounts`.
    pub fn request(&self, replica: usize, locate: impl Fn(&str) -> String) -> (&'static str, Value) {
        let mount = |kind: &str, source: &str, options: (&str, &Value)| {
            let mut mount = json!({"Type": kind, "Source": source, "Target": self.target, "ReadOnly": self.read_only});
            mount[options.0] = options.1.clone();
            ("Mounts", mount)
        };
        let bind = |path: &str, create: bool, options: &BindOptions| {
            if (create || options.selinux.is_some()) && !path.contains(':') && !self.target.contains(':') {
                let mode = if self.read_only { "ro" } else { "rw" };
                let modes = [Some(mode), options.selinux.as_deref(), options.propagation.as_deref()];
                let modes = modes.into_iter().flatten().collect::<Vec<_>>().join(",");
                return ("Binds", json!(format!("{path}:{}:{modes}", self.target)));
            }
            let propagation = options.propagation.as_ref().map(|propagation| json!({"Propagation": propagation}));
            mount("bind", path, ("BindOptions", &json!(propagation)))
        };
        match &self.backing {
            Backing::Volume { names, options } => {
                mount("volume", &names[replica % names.len()], ("VolumeOptions", options))
            }
            Backing::Host { path, create, options } => bind(path, *create, options),
            Backing::Files { path, options, .. } => bind(&locate(path), false, options),
            Backing::Tmpfs(options) => mount("tmpfs", "", ("TmpfsOptions", options)),
        }
    }
}

impl Renderer<'_> {
    pub(super) fn add_files_volume(&mut self) {
        if !self.out.shipment.manifest.is_empty() {
            self.shape().files = Some(digest::of(&self.out.shipment.manifest));
            self.add_volume(files_volume(&self.draft.app), FILES_KEY, &Volume::default());
        }
    }

    pub(super) fn mounts(&mut self, name: &str, service: &Service, image: &Image) -> Vec<Mount> {
        let mut mounts = Vec::new();
        for mount in &service.mounts {
            let files = |path: String, options: &BindOptions| Backing::Files {
                content: self.out.shipment.digest_of(&path),
                path,
                options: options.clone(),
            };
            let backing = match &mount.source {
                MountSource::Folder { options, .. } => {
                    files(volume_path(folder_path(mount).unwrap_or_default()), options)
                }
                MountSource::Inline { .. } => files(super::manifest::inline_path(name, mount), &BindOptions::default()),
                MountSource::Host { path, create, options } => {
                    Backing::Host { path: path.clone(), create: *create && !self.is_swarm(), options: options.clone() }
                }
                MountSource::Tmpfs { size, mode } => Backing::Tmpfs(json!({"SizeBytes": size, "Mode": mode})),
                MountSource::Volume { key, no_copy, subpath } => {
                    let names = match key {
                        Some(key) => vec![self.named_volume(key)],
                        None => self.unnamed_volumes(name, service, &mount.target),
                    };
                    Backing::Volume { names, options: json!({"NoCopy": no_copy, "Subpath": subpath}) }
                }
            };
            mounts.push(Mount { target: mount.target.clone(), read_only: mount.read_only, backing });
        }

        // Left to the engine, an image's VOLUME would start empty in each new container.
        let tmpfs =
            service.host_config.get("Tmpfs").and_then(Value::as_object).into_iter().flat_map(|paths| paths.keys());
        let inherited = service.volumes_from.iter().filter_map(|from| match &from.source {
            crate::compose::Namespace::Service(other) => self.out.blueprints.get(other),
            crate::compose::Namespace::Engine(_) => None,
        });
        let targets = mounts.iter().chain(inherited.flat_map(|other| &other.mounts)).map(|mount| &mount.target);
        let covered: Vec<String> = targets.chain(tmpfs).map(|path| crate::files::join("", path)).collect();
        for target in image.volumes.iter().filter(|path| !covered.contains(&crate::files::join("", path))) {
            let names = self.unnamed_volumes(name, service, target);
            let backing = Backing::Volume { names, options: json!({"NoCopy": false, "Subpath": null}) };
            mounts.push(Mount { target: target.clone(), read_only: false, backing });
        }
        mounts
    }

    /// A node may have a volume from when the app ran on its engine alone, or as a stack.
    fn volume_name(&self, key: &str) -> String {
        format!("{}_{key}{}", self.project, if self.is_swarm() { "-swarm" } else { "" })
    }

    fn named_volume(&mut self, key: &str) -> String {
        let volume = &self.draft.project.volumes[key];
        let fixed = volume.name.clone().filter(|_| volume.external || !self.draft.spec.settings.side_by_side);
        self.add_volume(fixed.unwrap_or_else(|| self.volume_name(key)), key, volume)
    }

    /// An anonymous volume gets a name, so that it is kept and found again like any other.
    fn unnamed_volumes(&mut self, name: &str, service: &Service, target: &str) -> Vec<String> {
        let keys = (1..=service.replicas.max(1)).map(|number| unnamed_key(name, number, target));
        keys.map(|key| self.add_volume(self.volume_name(&key), &key, &Volume::default())).collect()
    }

    /// Gives the volume's name on the engine.
    fn add_volume(&mut self, name: String, key: &str, volume: &Volume) -> String {
        let app = &self.draft.app;
        let adopted = app.adopted.volumes.get(key).filter(|_| !volume.external);
        if volume.external || adopted.is_some() {
            let name = adopted.cloned().unwrap_or(name);
            self.shape().volumes.insert(name.clone(), VolumeShape { hash: None, key: None });
            return name;
        }
        let driver = volume.driver.as_deref().unwrap_or("local");
        let hash = digest::short(&(driver, &volume.driver_opts), 16);
        let options: BTreeMap<&str, &str> = match volume.driver_opts.is_empty() && driver == "local" {
            true => KEPT_VOLUME_OPTIONS.into(),
            false => volume.driver_opts.iter().map(|(name, value)| (&**name, &**value)).collect(),
        };
        let mut labels = volume.labels.clone();
        labels.extend(ownership(app, &name));
        labels.extend([(label::VOLUME.into(), key.into()), (label::GENERATED.into(), self.generated_names())]);
        labels.insert(label::SETTINGS.into(), hash.clone());
        let request = json!({"Name": name, "Driver": driver, "DriverOpts": options, "Labels": labels});
        self.out.volumes.insert(name.clone(), request);
        self.shape().volumes.insert(name.clone(), VolumeShape { hash: Some(hash), key: Some(key.into()) });
        name
    }

    pub(super) fn generated_names(&self) -> String {
        self.draft.app.generated.keys().cloned().collect::<Vec<_>>().join(",")
    }
}

impl Rendered {
    /// A volume with a driver or a device of its own shows what is there, though it has only just been made.
    pub fn finds_data_in(&self, volume: &str, world: &World) -> bool {
        let is_plain = |request: &Value| request["Driver"] == "local" && request["DriverOpts"]["device"].is_null();
        world.volumes.contains_key(volume) || !self.volumes.get(volume).is_none_or(is_plain)
    }
}

/// The key that an anonymous volume goes by.
pub fn unnamed_key(service: &str, number: usize, target: &str) -> String {
    format!("{service}-{number}-{}", digest::short(&crate::files::join("", target), 8))
}
