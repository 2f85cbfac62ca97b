//! Taking over a Compose project: which of its volumes, directories, containers and networks become the app's.

use std::collections::BTreeSet;

use crate::code::Code;
use crate::compose::{MountSource, Project};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::draft::Draft;
use crate::files;
use crate::plan::{Reason, holds_data};
use crate::record::{Adopted, App, Revision};
use crate::render::unnamed_key;
use crate::source::{folder_path, subtree};
use crate::text::list;
use crate::world::{Container, Labels, World, get, label};

fn refusal(summary: String, advice: String) -> Diagnostics {
    Diagnostic::error(Code::SettingInvalid, summary).detail(advice).on(&["adopt"]).into()
}

/// Records in the draft's app what `adopt` takes over, and lists it. Once that is done, the setting has no effect.
pub fn adopt(draft: &mut Draft, world: &World) -> Result<Vec<Reason>> {
    let Draft { app, spec, project, .. } = draft;
    let Some(name) = &spec.settings.adopt else { return Ok(Vec::new()) };
    if app.adopted.project.as_ref() == Some(name) && !app.inherited {
        return Ok(Vec::new());
    }
    if app.applied.is_some() || !app.inherited && !app.volumes.is_empty() && !app.has_only_failed() {
        let summary = format!("`{}` has run here already, so it cannot take `{name}` over", app.address);
        return Err(refusal(
            summary,
            "Its own data would be left behind. Adopt the project under a new app name.".into(),
        ));
    }

    let is_unmanaged = |labels: &Labels| !labels.contains_key(label::ID) && get(labels, label::ONE_OFF) != "True";
    let is_its = |labels: &Labels| is_unmanaged(labels) && get(labels, label::PROJECT) == name;
    let containers: Vec<_> = world.containers.iter().filter(|found| is_its(&found.labels)).collect();
    let volumes: Vec<_> = world.volumes.values().filter(|found| is_its(&found.labels)).collect();
    let other_owner =
        world.records.apps.values().find(|other| other.id != app.id && other.adopted.project.as_ref() == Some(name));
    if let Some(owner) = other_owner {
        return Err(refusal(
            format!("`{}` has taken `{name}` over already", owner.address),
            "Two apps cannot share its data.".into(),
        ));
    }
    if containers.is_empty() && volumes.is_empty() {
        let projects = world
            .containers
            .iter()
            .filter(|found| is_unmanaged(&found.labels))
            .map(|found| found.label(label::PROJECT));
        let projects: BTreeSet<_> = projects.filter(|name| !name.is_empty()).collect();
        let advice = format!("Its projects: {}. To start empty, remove `adopt`.", list(projects));
        return Err(refusal(format!("the target has no Compose project `{name}`"), advice));
    }

    let networks = world.networks.iter().filter(|found| is_its(&found.labels)).map(|found| found.id.clone());
    // A run that died may have stopped some.
    let was_up = |found: &&&Container| found.state.is_up() || app.adopted.running.contains(&found.id);
    let running = containers.iter().filter(was_up).map(|found| found.id.clone()).collect();
    app.inherited = true;
    app.adopted = Adopted {
        project: Some(name.clone()),
        volumes: volumes.iter().map(|found| (get(&found.labels, label::VOLUME).into(), found.name.clone())).collect(),
        directory: directory(name, project, &containers)?,
        objects: containers.iter().map(|found| found.id.clone()).chain(networks).collect(),
        running,
        networks: Default::default(),
    };
    let mut reasons = Vec::new();
    let mut binds = BTreeSet::new();
    for container in containers {
        reasons.push(Reason::AdoptsContainer {
            name: container.name.clone(),
            is_replaced: project.services.contains_key(container.service()),
        });
        binds.extend(take_mounts(app, project, container));
    }
    let volumes: BTreeSet<_> = app.adopted.volumes.values().cloned().collect();
    reasons.extend(volumes.into_iter().map(Reason::AdoptsVolume).chain(binds.into_iter().map(Reason::AdoptsBind)));
    Ok(reasons)
}

/// The project's directory, where the app writes to a relative bind mount. Files that it only reads are shipped as usual.
fn directory(name: &str, project: &Project, containers: &[&Container]) -> Result<Option<String>> {
    let mut mounts = project.services.values().flat_map(|service| &service.mounts);
    if !mounts.any(|mount| !mount.read_only && matches!(mount.source, MountSource::Folder { .. })) {
        return Ok(None);
    }
    let directory = containers.iter().map(|found| found.label(label::DIRECTORY)).find(|path| path.starts_with('/'));
    directory.map(|path| Some(path.into())).ok_or_else(|| {
        let summary = format!("no container says where the bind mounts of `{name}` are");
        refusal(summary, "Run `docker compose create` in its directory on the target, and apply again.".into())
    })
}

/// For an app whose source is its adopted directory. What containers write there would count as a change to the source,
/// so that no plan would stay valid or come out empty.
pub fn refuse_live_data(draft: &Draft) -> Result<()> {
    let mounts = draft.project.services.values().flat_map(|service| &service.mounts);
    let written = mounts.filter(|mount| !mount.read_only).filter_map(folder_path);
    let live: BTreeSet<_> = written.filter(|path| subtree(&draft.bundle.mounted, path).nth(1).is_some()).collect();
    if live.is_empty() {
        return Ok(());
    }
    let pattern =
        |path: &str| if path.is_empty() { "/*".into() } else { format!("/{}/", path.trim_start_matches("../")) };
    let advice = format!(
        "Add {} to `.plugwireignore`; the files stay where they are, and stay mounted. Or mark a mount `:ro` if no \
         container writes there.",
        list(live.into_iter().map(pattern))
    );
    Err(refusal("`source` is the folder that the project runs from, and may hold live data".into(), advice))
}

/// What a container really mounts counts for more than any name. Gives the host paths that hold data.
fn take_mounts(app: &mut App, project: &Project, container: &Container) -> Vec<String> {
    let (service, number) = (container.service(), container.label(label::NUMBER).parse().unwrap_or(1));
    let declared = project.services.get(service).map_or(&[][..], |service| &service.mounts);
    let mut binds = Vec::new();
    for mounted in &container.mounts {
        let now = declared.iter().find(|mount| files::join("", &mount.target) == files::join("", &mounted.target));
        let mut source = mounted.source.clone();
        match (source.starts_with('/'), now.map(|mount| &mount.source), &app.adopted.directory) {
            (false, Some(MountSource::Volume { key: Some(key), .. }), _) => {
                drop(app.adopted.volumes.insert(key.clone(), source.clone()))
            }
            (false, ..) => {
                drop(app.adopted.volumes.insert(unnamed_key(service, number, &mounted.target), source.clone()))
            }
            (true, Some(MountSource::Folder { path, .. }), Some(directory))
                if files::join(directory, path) == files::join("", &source) =>
            {
                binds.push(std::mem::replace(&mut source, format!("./{path}")));
            }
            (true, ..) => binds.extend((mounted.writable && holds_data(&source)).then(|| source.clone())),
        }
        // So that mounting something else there is noticed, as in any app.
        if mounted.writable && number == 1 {
            app.mounted.insert(format!("{service}:{}", mounted.target), source);
        }
    }
    binds
}

/// An adopted network stays, since other projects may be on it, and is taken to be as the first revision says.
pub fn settle_networks(app: &mut App, revision: &Revision, world: &World) {
    for network in world.networks.iter().filter(|found| app.adopted.objects.contains(&found.id)) {
        if let Some(hash) = revision.shape.networks.get(&network.name).and_then(|shape| shape.hash.clone()) {
            app.adopted.networks.entry(network.id.clone()).or_insert(hash);
        }
    }
}
