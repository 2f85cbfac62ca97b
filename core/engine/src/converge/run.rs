//! Executes a plan, stage by stage.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::digest;
use plugwire_model::files::Bytes;
use plugwire_model::plan::{Plan, Step, Track};
use plugwire_model::record::{App, Body, Event, Revision, Verb};
use plugwire_model::render::Rendered;
use plugwire_model::secret::Redactor;
use plugwire_model::world::World;

use crate::control::{Control, Stop};
use crate::converge::Request;
use crate::host::Host;
use crate::share::lock;
use crate::source::Source;
use crate::store::Held;

/// Tracks of one stage that run at once.
const WIDTH: usize = 16;

/// An app's record while its lease is held. Steps change it here, and it is written where a crash would matter.
pub struct Session {
    pub host: Arc<Host>,
    pub held: Held,
    app: Mutex<App>,
    warnings: Mutex<Diagnostics>,
    /// Made at the start: a login that is minted and revoked in one session is in no record at its end.
    redactor: Redactor,
    built: Mutex<BTreeSet<String>>,
    /// Content that shipping replaced or removed, by digest, so that a rollback can put it back.
    pub displaced: Mutex<BTreeMap<String, Bytes>>,
}

impl Session {
    pub fn new(host: &Arc<Host>, held: Held, app: App) -> Self {
        let mut redactor = Redactor::default();
        redactor.learn(app.all_secrets());
        let (warnings, displaced) = Default::default();
        let built = Mutex::new(app.built_images().into_iter().map(String::from).collect());
        Self { host: host.clone(), held, app: Mutex::new(app), warnings, redactor, built, displaced }
    }

    /// The images that were built for the app when the session began or since, and that it no longer has.
    pub fn dropped_images(&self) -> Vec<String> {
        let app = self.app();
        lock(&self.built).iter().filter(|image| !app.built_images().contains(image.as_str())).cloned().collect()
    }

    pub fn app(&self) -> App {
        lock(&self.app).clone()
    }

    pub fn edit<T>(&self, change: impl FnOnce(&mut App) -> T) -> T {
        change(&mut lock(&self.app))
    }

    /// Changes the record and writes it.
    pub async fn save(&self, change: impl FnOnce(&mut App)) -> Result<()> {
        self.edit(change);
        self.edit(|app| lock(&self.built).extend(app.built_images().into_iter().map(String::from)));
        self.held.save(|| Body::App(Arc::new(self.app()))).await
    }

    /// Removes what no container needs now. Files among that are kept at hand, like those that shipping replaces.
    pub async fn sweep(&self) -> Result<()> {
        let files = self.host.runtime.sweep(&self.edit(|app| app.id.clone())).await?;
        lock(&self.displaced).extend(files.into_iter().map(|content| (digest::of_bytes(&content), content)));
        Ok(())
    }

    /// Adds to the app's history.
    pub fn note(&self, verb: Verb, succeeded: bool, summary: &str) {
        let (at, by) = (self.host.docker.now(), self.host.options.consent.interface);
        self.edit(|app| app.note(Event { at, by, verb, succeeded, summary: summary.into() }));
    }

    pub fn warn(&self, warnings: impl Into<Diagnostics>) {
        let mut said = lock(&self.warnings);
        said.extend(warnings);
        said.0.dedup();
    }

    /// Writes the record and gives the lease up. `keep` says whether a record should be left at all.
    pub async fn close(self, keep: bool, result: Result<()>) -> (App, Diagnostics) {
        let app = self.app();
        self.held.stage(keep.then(|| Body::App(Arc::new(app.clone())))).await;
        let mut diagnostics = self.held.release(result).await.err().unwrap_or_default();
        diagnostics.extend(std::mem::take(&mut *lock(&self.warnings)));
        (app, self.redactor.diagnostics(diagnostics))
    }
}

/// One plan being executed.
pub struct Run<'a> {
    pub session: &'a Session,
    pub host: &'a Arc<Host>,
    pub goal: &'a Revision,
    /// What creating things needs. A plan that only takes things away runs without.
    pub rendered: Option<&'a Rendered>,
    pub request: Option<&'a Request>,
    pub world: &'a World,
    /// Ends the other tracks' waits when one fails.
    failed: Stop,
    pub control: Control,
    /// The ids of the app's containers, by their present names.
    pub ids: Mutex<BTreeMap<String, String>>,
    /// Whether the plan's commit has been written.
    pub committed: Stop,
    /// Whether a restore has begun to replace data.
    pub loading: Stop,
}

impl<'a> Run<'a> {
    pub fn new(session: &'a Session, goal: &'a Revision, world: &'a World, control: &Control) -> Self {
        let ids: BTreeMap<_, _> =
            world.containers_of(&session.app()).map(|found| (found.name.clone(), found.id.clone())).collect();
        session.edit(|app| app.containers.retain(|id, _| ids.values().any(|known| known == id)));
        let failed = Stop::default();
        let (host, control, ids, committed) = (&session.host, control.or(&failed), Mutex::new(ids), Stop::default());
        Self {
            session,
            host,
            goal,
            rendered: None,
            request: None,
            world,
            failed,
            control,
            ids,
            committed,
            loading: Stop::default(),
        }
    }

    /// Stops at the first stage in which a step fails, once that stage's other steps have ended.
    pub async fn execute(&self, plan: &Plan) -> Result<()> {
        tracing::debug!("plan for {}:\n{plan}", self.session.edit(|app| app.address.clone()));
        for stage in &plan.stages {
            let tracks: Vec<_> = stage.iter().map(|track| self.follow(track)).collect();
            let results: Vec<_> = stream::iter(tracks).buffer_unordered(WIDTH).collect().await;
            let mut errors: Vec<_> = results.into_iter().filter_map(Result::err).flat_map(|errors| errors.0).collect();
            if errors.iter().any(|error| error.code != Code::Interrupted) {
                errors.retain(|error| error.code != Code::Interrupted);
            }
            errors.dedup();
            Diagnostics(errors).finish()?;
        }
        Ok(())
    }

    async fn follow(&self, track: &Track) -> Result<()> {
        for step in track {
            let stepping = async {
                self.control.check()?;
                self.session.held.check().await?;
                tracing::debug!("{step}");
                self.control.report(step);
                self.step(step).await
            };
            stepping.await.inspect_err(|_| self.failed.request())?;
        }
        Ok(())
    }

    async fn step(&self, step: &Step) -> Result<()> {
        let runtime = &self.host.runtime;
        match step {
            Step::CreateVolume(name) => self.create_volume(name).await,
            Step::CreateNetwork(name) => {
                let (request, prefix) = (&self.rendered()?.networks[name], self.goal.shape.networks[name].prefix);
                runtime.create_network(request, prefix, &self.world.networks).await.map(|said| self.session.warn(said))
            }
            Step::RemoveNetwork(name) => self.remove_network(name).await,
            Step::Load => self.load().await,
            Step::ShipFiles => self.ship_files().await,
            Step::OpenPath { plug } => self.open_path(plug).await,
            Step::Grant { plug } => self.grant(plug).await,
            Step::Launch { instance, index } => self.launch(instance, *index).await,
            Step::Start(instance) => runtime.start(&self.id(instance), &instance.name).await,

            Step::Stop(instance) => runtime.stop(&self.id(instance), &instance.name).await,
            Step::Remove(instance) => self.remove(instance).await,
            Step::Rename { instance, to } => self.rename(instance, to).await,
            Step::Connect { instance, network } => {
                let endpoint = self.rendered()?.blueprints[&instance.service].endpoint(network);
                runtime.connect(network, &self.id(instance), &endpoint).await
            }
            Step::Disconnect { instance, network } => runtime.disconnect(network, &self.id(instance)).await,
            Step::Await(instance) => self.await_ready(instance).await,
            Step::ServeConsumers => self.serve_consumers().await,
            Step::Deliver { plug, instance } => self.deliver(plug, instance).await,
            Step::SwitchRoutes => self.switch_routes().await,
            Step::Commit => {
                // If the write fails it may still have arrived, so from here the way leads only forward.
                self.committed.request();
                self.session.save(App::commit).await
            }
            Step::Drain(instance) => match self.world.containers.iter().find(|found| found.name == instance.name) {
                Some(container) => self.host.drain(container, self.world, &self.control).await,
                None => Ok(()),
            },
            Step::Revoke { user, .. } => self.revoke(user).await,
            Step::Purge(holding) => self.purge(holding).await,
            Step::DeleteVolume(name) => runtime.remove_volume(name).await,
        }
    }

    pub fn source(&self) -> Option<&'a Source> {
        self.request?.source.as_ref()
    }

    pub fn rendered(&self) -> Result<&'a Rendered> {
        self.rendered.ok_or_else(|| Diagnostic::error(Code::Internal, "a step needs the app's files").into())
    }
}
