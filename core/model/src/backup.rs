//! What a backup holds, and where each part of it goes when it is restored.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::gateway::Gateway;
use crate::inventory::borrowed;
use crate::offer::Offer;
use crate::record::{Adopted, App, Edge, Holding, Login, LoginState, Past, Records, Revision, ServiceShape};
use crate::render::{FILES_KEY, Manifest, Rendered, unnamed_key};
use crate::report::Proposal;
use crate::secret::Secret;
use crate::source::Bundle;
use crate::swarm::{Mode, unsupported};
use crate::text::list;
use crate::wiring::Hook;
use crate::world::{World, get, label};
use crate::{digest, proposal};

/// The format of archives that this version writes. It reads this one and all before it.
pub const FORMAT: u32 = 1;

/// The first member of an archive. It names all the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contents {
    pub format: u32,
    /// Unix time, by the engine's clock.
    pub taken_at: u64,
    pub app: App,
    pub bundle: Bundle,
    pub manifest: Option<Manifest>,
    /// Engine names, by their keys.
    pub volumes: BTreeMap<String, String>,
    /// The plugs that have a dump.
    pub dumps: BTreeSet<String>,
    /// The logins that the app's own consumers had, without their passwords.
    pub served: Vec<Login>,
    /// The app's data that is not here.
    pub left_out: Vec<String>,
    /// A clean host gets the same, so that routes are no more public there than they were.
    pub gateway: Option<Gateway>,
}

/// One stream of bytes in an archive.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Image(String),
    Volume(String),
    Dump(String),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Image(reference) => write!(f, "images/{}", digest::short(reference, 16)),
            Self::Volume(key) => write!(f, "volumes/{key}"),
            Self::Dump(plug) => write!(f, "dumps/{plug}"),
        }
    }
}

impl Contents {
    /// Unless `partial`, data that no part would hold is an error.
    pub fn of(
        app: &App,
        (world, mode): (&World, Mode),
        (bundle, manifest): (Bundle, Option<Manifest>),
        partial: bool,
    ) -> Result<Self> {
        let Some(revision) = app.serving().filter(|_| app.pending.is_none()) else {
            let error = Diagnostic::error(Code::AppUnfinished, format!("`{}` has no settled revision", app.address));
            return Err(error.detail("It is destroyed, or a change to it is unfinished. Apply it first.").into());
        };
        let (mut volumes, mut dumps) = (BTreeMap::new(), BTreeSet::new());
        let mut left_out = Vec::from_iter(app.adopted.directory.iter().map(|path| format!("the directory `{path}`")));
        for (name, shape) in &revision.shape.volumes {
            let adopted = app.adopted.volumes.iter().find(|(_, adopted)| *adopted == name).map(|(key, _)| &**key);
            match world.volumes.get(name) {
                None => left_out.push(format!("the volume `{name}`, which is missing")),
                Some(_) if mode == Mode::Swarm => {
                    left_out.push(format!("the volume `{name}`, which is on a node of the Swarm"))
                }
                Some(volume) if shape.hash.is_some() || adopted.is_some() => {
                    let key = adopted.or(shape.key.as_deref()).unwrap_or(get(&volume.labels, label::VOLUME));
                    volumes.insert(key.to_owned(), name.clone());
                }
                Some(_) => {}
            }
        }
        let outside: BTreeSet<_> =
            borrowed(revision).filter(|name| !volumes.values().any(|own| own == *name)).collect();
        left_out.extend(outside.into_iter().map(|name| format!("`{name}`, which is external or on the host")));
        for (plug, edge) in &revision.edges {
            match Offer::find(&world.records, &edge.provider) {
                Some(offer) if offer.hook(&edge.socket, Hook::Dump).is_some() => drop(dumps.insert(plug.clone())),
                Some(offer) if !offer.holds_data(&edge.socket) => {}
                _ => {
                    left_out.push(format!("the data of the plug `{plug}`, for which `{}` has no `dump`", edge.provider))
                }
            }
        }
        if !partial && !left_out.is_empty() {
            let lines: String = left_out.iter().map(|what| format!("- {what}\n")).collect();
            let error =
                Diagnostic::error(Code::BackupPartial, format!("a backup of `{}` would lack data", app.address));
            return Err(error.detail(format!("{lines}Back that up in another way, and pass --partial.")).into());
        }
        left_out.extend(disused(app, revision, world));
        let bare = |(_, login): (_, &Login)| Login { password: Secret::default(), ..login.clone() };
        let served = world.records.logins_at(&app.id).map(bare).collect();
        let (taken_at, app) = (world.records.now, App { previous: None, ..app.clone() });
        let gateway = world.records.gateway.as_deref().cloned();
        Ok(Self { format: FORMAT, taken_at, app, bundle, manifest, volumes, dumps, served, left_out, gateway })
    }

    pub fn parse(json: &[u8]) -> Result<Self> {
        let format = serde_json::from_slice::<serde_json::Value>(json).ok().and_then(|all| all["format"].as_u64());
        if format.is_some_and(|format| format > FORMAT.into()) {
            return Err(unreadable("A newer Plugwire wrote it. Upgrade Plugwire."));
        }
        let contents = serde_json::from_slice::<Self>(json).ok().filter(|contents| contents.app.applied.is_some());
        contents.ok_or_else(|| unreadable("It is not a Plugwire backup."))
    }

    /// In the order in which they lie in the archive.
    pub fn parts(&self) -> Vec<Part> {
        let images = self.app.built_images().into_iter().map(|reference| Part::Image(reference.into()));
        let volumes = self.volumes.keys().cloned().map(Part::Volume);
        images.chain(volumes).chain(self.dumps.iter().cloned().map(Part::Dump)).collect()
    }

    /// Whether its parts agree with each other, and each with itself, only while the app stands still.
    pub fn needs_standstill(&self, records: &Records) -> bool {
        let is_snapshot = |plug: &String| {
            let socket =
                |edge: &Edge| Some(Offer::find(records, &edge.provider)?.socket(&edge.socket)?.dump_is_snapshot);
            self.app.edge(plug).ok().and_then(socket) == Some(true)
        };
        self.volumes.iter().any(|(key, name)| is_written(&self.app, key, name))
            || self.dumps.len() > 1
            || !self.dumps.iter().all(is_snapshot)
    }

    /// The record that a target without one starts from: the same id and secrets, and nothing that belongs to a host.
    pub fn seed(&self) -> App {
        let old = &self.app;
        let waiting = |login: &Login| {
            let holding = Holding { provider_id: String::new(), ..login.holding.clone() };
            Login { holding, state: LoginState::Dormant, ..login.clone() }
        };
        let in_use = old.applied.iter().flat_map(|it| it.edges.values()).filter_map(|edge| old.login(&edge.user));
        let past = |(plug, past): (&String, &Past)| (plug.clone(), Past { home: None, ..past.clone() });
        App {
            id: old.id.clone(),
            salt: old.salt.clone(),
            generated: old.generated.clone(),
            logins: in_use.map(waiting).collect(),
            history: old.history.iter().map(past).collect(),
            adopted: Adopted { project: old.adopted.project.clone(), ..Adopted::default() },
            provision: old.provision.clone(),
            events: old.events.clone(),
            ..App::new(old.address.clone(), &old.salt)
        }
    }
}

/// What is kept from earlier revisions. It is never archived, and never stands in the way of a backup.
fn disused(app: &App, revision: &Revision, world: &World) -> Vec<String> {
    let is_kept = |name: &&String| world.volumes.contains_key(*name) && app.may_have_data_in(name);
    let volumes = app.volumes.iter().filter(is_kept).filter(|name| !revision.shape.volumes.contains_key(*name));
    let is_wired = |holding: &Holding| {
        revision.edges.values().filter_map(|edge| app.login(&edge.user)).any(|login| login.holding == *holding)
    };
    let holdings = app.holdings.iter().filter(|holding| !is_wired(holding));
    let places = holdings.map(|holding| format!("what the plug `{}` left at `{}`", holding.plug, holding.provider));
    volumes.map(|name| format!("the volume `{name}`, which is kept and no longer mounted")).chain(places).collect()
}

pub fn unreadable(cause: impl Into<String>) -> Diagnostics {
    Diagnostic::error(Code::ArchiveUnreadable, "the archive cannot be read").detail(cause).into()
}

/// Whether a container may write to the volume.
fn is_written(app: &App, key: &str, name: &str) -> bool {
    let writes = |(service, shape): (&String, &ServiceShape)| {
        shape.writable.iter().any(|(target, source)| {
            let is_a_replicas = (2..=shape.names.len()).any(|number| unnamed_key(service, number, target) == key);
            source == name || is_a_replicas || key == FILES_KEY && source.starts_with("./")
        })
    };
    app.revisions().flat_map(|revision| &revision.shape.services).any(writes)
}

#[derive(Clone, Debug)]
pub struct Restore {
    pub contents: Arc<Contents>,
    /// The app comes back as it was. Otherwise only data is put into an app that runs.
    pub is_whole: bool,
    /// With any, only their dumps.
    pub plugs: BTreeSet<String>,
}

impl Restore {
    /// The archived revision, if `app` is the deployment that it belongs to.
    pub fn revision(&self, app: &App) -> Result<&Revision> {
        let archived = self.contents.app.applied.as_ref().filter(|_| app.id == self.contents.app.id);
        archived.ok_or_else(|| {
            let summary = format!("the `{}` on this target is not the one that was backed up", app.address);
            let advice = format!("Put only the data into it with --into {}, or purge it first.", app.address);
            Diagnostic::error(Code::RestoreMismatch, summary).detail(advice).into()
        })
    }

    /// The volumes and dumps to load.
    pub fn parts(&self) -> Vec<Part> {
        let contents = &self.contents;
        let is_chosen = |part: &Part| match part {
            Part::Image(_) => false,
            Part::Volume(key) => {
                self.plugs.is_empty() && (self.is_whole || is_written(&contents.app, key, &contents.volumes[key]))
            }
            Part::Dump(plug) => self.plugs.is_empty() || self.plugs.contains(plug),
        };
        contents.parts().into_iter().filter(is_chosen).collect()
    }

    pub fn has_volumes(&self) -> bool {
        self.parts().iter().any(|part| matches!(part, Part::Volume(_)))
    }

    pub fn has_files(&self) -> bool {
        self.parts().contains(&Part::Volume(FILES_KEY.into()))
    }

    /// The data was made with the archive's secrets, may hold its logins, and has seen only its migrations.
    pub(crate) fn take_charge(&self, app: &mut App) {
        if self.plugs.is_empty() {
            app.generated.extend(self.contents.app.generated.clone());
        }
        // A copy of a login may name another user or another host, so each `on_change` runs again.
        app.delivered.extend(self.contents.app.delivered.clone());
        app.delivered.values_mut().for_each(String::clear);
        app.rebirths += u32::from(!self.parts().is_empty());
        app.jobs.clear();
        app.restoring = true;
        app.torn.extend(self.part_names());
    }

    /// Whether it leaves nothing half loaded of a restore that was cut short.
    pub(crate) fn mends(&self, app: &App) -> bool {
        self.plugs.is_empty() || app.torn.is_subset(&self.part_names())
    }

    pub fn part_names(&self) -> BTreeSet<String> {
        self.parts().iter().map(Part::to_string).collect()
    }

    /// What loading would overwrite. Fails if a part has no place in the app. `records` are from before the restore.
    pub fn proposal(
        &self,
        (app, bundle): (&App, &Bundle),
        rendered: &Rendered,
        (records, world): (&Records, &World),
    ) -> Result<Proposal> {
        let misfit = |summary: String, advice: String| {
            Err(Diagnostic::error(Code::RestoreMismatch, summary).detail(advice).into())
        };
        if let Some(plug) = self.plugs.difference(&self.contents.dumps).next() {
            return misfit(
                format!("the archive has no dump of `{plug}`"),
                format!("It has {}.", list(&self.contents.dumps)),
            );
        }
        if !self.is_whole && self.parts().is_empty() {
            return misfit("the archive has no data to put into an app".into(), "Restore it whole.".into());
        }
        if self.has_volumes() && app.mode == Mode::Swarm {
            let advice = "Only dumps pass through a manager. Name them with --plug.";
            return Err(unsupported("a restore of volumes", advice).into());
        }
        let only_dumps = || "Restore it whole, or only its dumps with --plug.".to_owned();
        if self.has_files() && bundle.mounted != self.contents.bundle.mounted {
            return misfit(format!("`{}` mounts other files than the archive's app did", app.address), only_dumps());
        }
        let mut data = Vec::new();
        for part in self.parts() {
            match part {
                Part::Volume(key) => match volume_for(app, rendered, &key) {
                    Some(name) => data.extend(
                        Some(name).filter(|name| rendered.finds_data_in(name, world) && app.may_have_data_in(name)),
                    ),
                    None => return misfit(format!("`{}` has no volume `{key}`", app.address), only_dumps()),
                },
                Part::Dump(plug) => {
                    let old = self.contents.app.edge(&plug)?;
                    let fits = |edge: &&Edge| {
                        let offer = Offer::find(records, &edge.provider).filter(|_| edge.socket == old.socket);
                        offer.is_some_and(|offer| offer.hook(&edge.socket, Hook::Restore).is_some())
                    };
                    let Some(login) =
                        rendered.revision.edges.get(&plug).filter(fits).and_then(|it| app.login(&it.user))
                    else {
                        let advice = format!("Wire it to a `{}` socket that has a `restore` hook.", old.socket);
                        return misfit(format!("the plug `{plug}` of `{}` cannot take its dump", app.address), advice);
                    };
                    // Data may be there without this target knowing: outside it, or in a provider that was restored.
                    let holding = &login.holding;
                    let may_be_there = holding.endpoint.is_some()
                        || holding.provider_id == old.provider_id
                        || records.apps.get(&app.address).is_some_and(|known| known.holdings.contains(holding));
                    data.extend(may_be_there.then(|| format!("{} at {}", holding.name, holding.provider)));
                }
                Part::Image(_) => {}
            }
        }
        let taken_at = self.contents.taken_at;
        let change = Some(Box::new(proposal::of(app, &rendered.revision)));
        Ok(Proposal::Restore { archive: digest::short(&(&self.contents.app.id, taken_at), 16), taken_at, data, change })
    }

    /// Warns of each service whose image has the archive's name and is another.
    pub fn other_images(&self, goal: &Revision) -> Diagnostics {
        let archived = self.contents.app.applied.iter().flat_map(|revision| &revision.shape.services);
        let warning = |(name, old): (&String, &ServiceShape)| {
            let new = &goal.shape.services.get(name)?.image;
            let is_other = new.reference == old.image.reference && ![&old.image.id, &new.reference].contains(&&new.id);
            let summary = format!("{} is not the image that the service `{name}` ran at the backup", new.reference);
            let advice = format!("That one had the id {}. Check that this one reads its data.", old.image.id);
            is_other.then(|| Diagnostic::warning(Code::RestoreMismatch, summary).detail(advice))
        };
        Diagnostics(archived.filter_map(warning).collect())
    }
}

/// The engine's name for the app's volume with this key.
pub fn volume_for(app: &App, rendered: &Rendered, key: &str) -> Option<String> {
    let own =
        rendered.volumes.iter().find(|(_, request)| request["Labels"][label::VOLUME] == key).map(|(name, _)| name);
    let adopted = app.adopted.volumes.get(key).filter(|name| rendered.revision.shape.volumes.contains_key(*name));
    own.or(adopted).cloned()
}

impl App {
    /// Undoes what a restore has noted, as long as it has loaded nothing.
    pub fn forgo_restore(&mut self, before: Option<&App>) {
        self.restoring = before.is_some_and(|before| before.restoring);
        self.torn = before.map(|before| before.torn.clone()).unwrap_or_default();
        if let Some(App { generated, delivered, jobs, .. }) = before.cloned() {
            (self.generated, self.delivered, self.jobs) = (generated, delivered, jobs);
        }
    }
}
