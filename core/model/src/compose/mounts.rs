//! A service's `volumes`, `configs` and `secrets`.

use indexmap::IndexMap;

use super::field::Field;
use super::tree::Data;
use super::variables::{self, Text};
use super::{BindOptions, Mount, MountSource, scalars};
use crate::files;

const PROPAGATIONS: [&str; 6] = ["private", "rprivate", "shared", "rshared", "slave", "rslave"];
const SHORT_SYNTAX: &str = "`[source:]target[:options]`, with no part empty";

/// Of two mounts on one target, the later wins; a volume beats a secret, and a secret a config.
pub(super) fn mounts(service: Field<'_>, root: Field<'_>) -> Vec<Mount> {
    let mut mounts = IndexMap::new();
    for entry in service.get("volumes").list() {
        let mount = if matches!(entry.data(), Data::Map(_)) { long(entry) } else { short(entry) };
        mounts.extend(mount.map(|mount| (mount.target.clone(), (entry, mount))));
    }
    for (entry, mount) in mounts.values() {
        if let MountSource::Volume { key: Some(key), .. } = &mount.source {
            let name = if entry.get("source").is_set() { entry.get("source") } else { *entry };
            if root.get("volumes").entry(key).item().is_none() {
                let problem = format!("has {}, whose volume is not defined", name.quoted());
                name.inconsistent(&problem, "Add it to the top-level `volumes`. A folder's path starts with `./`.");
            }
        }
    }
    for (section, directory) in [("secrets", "/run/secrets"), ("configs", "/")] {
        let granted =
            |entry| grant(entry, root, section, directory).map(|mount| (mount.target.clone(), (entry, mount)));
        for (target, (entry, mount)) in service.get(section).list().filter_map(granted).collect::<IndexMap<_, _>>() {
            if mounts.contains_key(&target) {
                entry.ignore("Another mount has the same target. Remove one of the two.");
            }
            mounts.entry(target).or_insert((entry, mount));
        }
    }
    for entry in service.get("tmpfs").list() {
        if entry.text().and_then(|text| text.split(':').next()).is_some_and(|target| mounts.contains_key(target)) {
            entry.inconsistent(
                &format!("has {}, where something else is mounted", entry.quoted()),
                "Remove one of the two.",
            );
        }
    }
    mounts.into_values().map(|(_, mount)| mount).collect()
}

fn mount(entry: Field<'_>, source: MountSource, target: &str, read_only: bool) -> Option<Mount> {
    let cleaned = files::join("", target);
    if !target.starts_with('/') || files::below("", &cleaned).is_none_or(str::is_empty) {
        entry.inconsistent("has a target that is not an absolute path below `/`", "Write a target such as `/data`.");
        return None;
    }
    Some(Mount { place: entry.item()?.place.clone(), source, target: format!("/{cleaned}"), read_only })
}

/// An absolute path lies on the target, and any other in the app's files.
fn bind(path: Field<'_>, create: bool, options: BindOptions) -> Option<MountSource> {
    Some(match path.text()? {
        absolute if absolute.starts_with('/') => MountSource::Host { path: absolute.into(), create, options },
        _ => MountSource::Folder { path: path.path()?.real, create, options },
    })
}

fn short(entry: Field<'_>) -> Option<Mount> {
    let text = entry.text()?;
    // `v:/data` is a volume with a one-letter name, and `c:/data:/data` a drive.
    if scalars::is_windows_path(text) && (!text[1..].starts_with(":/") || text[2..].contains(":/")) {
        return entry.path().and(None);
    }
    let (source, target, flags) =
        entry.parse(SHORT_SYNTAX, |text| match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            ref parts if parts.contains(&"") => None,
            [target] => Some((None, target, "")),
            [source, target] => Some((Some(source), target, "")),
            [source, target, flags] => Some((Some(source), target, flags)),
            _ => None,
        })?;
    let path = source.filter(|source| source.starts_with(['.', '/', '~']));
    let (mut read_only, mut no_copy, mut options, mut idle) = (false, false, BindOptions::default(), false);
    for flag in flags.split_terminator(',') {
        match (flag, path) {
            ("ro" | "rw", _) => read_only = flag == "ro",
            ("nocopy", None) => no_copy = true,
            ("z" | "Z", Some(_)) => options.selinux = Some(flag.into()),
            (_, Some(_)) if PROPAGATIONS.contains(&flag) => options.propagation = Some(flag.into()),
            // The engine labels every volume as `z` does. The others tuned Docker Desktop's file sharing.
            ("z" | "cached" | "delegated" | "consistent", _) => {}
            _ => idle = true,
        }
    }
    if idle {
        let problem = format!("has {}, with an option that has no effect on this kind of mount", entry.quoted());
        entry.warn(&problem, "Correct the option, or remove it.");
    }
    let source = match path {
        Some(path) => bind(entry.item()?.with(Data::Text(entry.scalar()?.part(path))).field(), true, options)?,
        None => MountSource::Volume { key: source.map(Into::into), no_copy, subpath: None },
    };
    mount(entry, source, target, read_only)
}

fn long(entry: Field<'_>) -> Option<Mount> {
    let [kind, source, target, read_only, bind_options, volume, tmpfs, image, _] =
        entry.keys(["type", "source", "target", "read_only", "bind", "volume", "tmpfs", "image", "consistency"]);
    entry.require("type");
    entry.require("target");
    let (target, read_only) = (target.text(), read_only.flag().unwrap_or(false));
    let name = kind.one_of(&["bind", "volume", "tmpfs", "image", "npipe", "cluster"])?;
    for (owner, options) in [("bind", bind_options), ("volume", volume), ("tmpfs", tmpfs), ("image", image)] {
        if owner != name {
            options.ignore(&format!("It belongs to `type: {owner}`. Remove it."));
        }
    }
    let source = match name {
        "bind" => {
            entry.require("source");
            long_bind(source, bind_options)?
        }
        "volume" => {
            let [no_copy, subpath, labels] = volume.keys(["nocopy", "subpath", "labels"]);
            labels.refuse("Name the volume, and label it under the top-level `volumes`.");
            let no_copy = no_copy.flag().unwrap_or(false);
            (!source.is_unknown()).then_some(MountSource::Volume {
                key: source.word(),
                no_copy,
                subpath: subpath.word(),
            })?
        }
        "tmpfs" => {
            source.ignore("A tmpfs starts empty. Remove it.");
            let [size, mode] = tmpfs.keys(["size", "mode"]);
            MountSource::Tmpfs { size: size.size(), mode: mode.integer() }
        }
        _ => {
            kind.refuse_value("Use `bind`, `volume` or `tmpfs`.");
            return None;
        }
    };
    mount(entry, source, target?, read_only)
}

fn long_bind(source: Field<'_>, options: Field<'_>) -> Option<MountSource> {
    let [propagation, selinux, create, recursive] =
        options.keys(["propagation", "selinux", "create_host_path", "recursive"]);
    if recursive.one_of(&["enabled", "disabled", "writable", "readonly"]).is_some_and(|mode| mode != "enabled") {
        recursive.refuse_value("Remove it, and mount each directory that is needed by itself.");
    }
    let options = BindOptions {
        propagation: propagation.one_of(&PROPAGATIONS).map(Into::into),
        selinux: selinux.one_of(&["z", "Z"]).map(Into::into),
    };
    bind(source, create.flag().unwrap_or(true), options)
}

/// One entry of a service's `configs` or `secrets`.
fn grant(entry: Field<'_>, root: Field<'_>, section: &str, directory: &str) -> Option<Mount> {
    let [name, target, uid, gid, mode] = entry.keys(["source", "target", "uid", "gid", "mode"]);
    entry.require("source");
    let owner = (uid.integer(), gid.integer(), mode.file_mode());
    let defined = root.get(section).entry(name.text()?);
    if defined.item().is_none() {
        let problem = format!("names {}, which is not defined", name.quoted());
        name.inconsistent(&problem, &format!("Add it to the top-level `{section}`."));
    }
    let source = match definition(defined, section)? {
        MountSource::Inline { content, .. } => {
            MountSource::Inline { content, uid: owner.0, gid: owner.1, mode: owner.2 }
        }
        file => {
            for idle in [uid, gid, mode] {
                idle.ignore("It applies only where the source has `content` or `environment`, as in Compose.");
            }
            file
        }
    };
    let path = target.word().or(name.word()).filter(|_| !target.is_unknown())?;
    mount(entry, source, &if path.starts_with('/') { path } else { format!("{directory}/{path}") }, true)
}

/// One of the top-level `configs` or `secrets`.
pub(super) fn definition(defined: Field<'_>, section: &str) -> Option<MountSource> {
    // Every service that uses it reads it again.
    defined.spend(defined.item()?.weight())?;
    let [file, environment, content, external, labels, _, swarm_only @ ..] = defined.keys([
        "file",
        "environment",
        "content",
        "external",
        "labels",
        "name",
        "driver",
        "driver_opts",
        "template_driver",
    ]);
    let remedy = "Give its value with `file` or `environment`.";
    swarm_only.into_iter().for_each(|field| field.refuse(remedy));
    labels.ignore("Only Swarm keeps such labels. Remove them.");
    if section == "secrets" {
        content.invalid("is not a key of secrets", remedy);
    }
    if external.is_unknown() || matches!(external.data(), Data::Map(_)) || external.flag() == Some(true) {
        external.refuse(remedy);
        return None;
    }
    let content = match (file.is_set(), environment.is_set(), content.is_set()) {
        (true, false, false) => return bind(file, false, BindOptions::default()),
        (false, true, false) => variable(environment)?,
        (false, false, true) => content.scalar()?.clone(),
        _ => {
            defined.invalid("needs exactly one source", "Set `file`, `environment` or, for a config, `content`.");
            return None;
        }
    };
    Some(MountSource::Inline { content: content.value.to_string(), uid: None, gid: None, mode: None })
}

fn variable(name: Field<'_>) -> Option<Text> {
    let (item, text) = (name.item()?, name.text()?);
    let value = item.scope.variables.get(text);
    let report = &item.scope.report;
    if value.is_none() && !report.open && !report.is_dormant() {
        report.push(variables::required(item.written.as_deref().unwrap_or(text), "").at(&item.place));
    }
    value?.filter(|text| name.spend(text.value.len()).is_some())
}
