//! A converge: observe, plan, record the intent, execute, record the result.
//!
//! No app's lease is ever waited for while another's is held. Under it only the leases of the gateway, the claims
//! and a provider's hooks are taken, and those wait for nothing, so there is no deadlock.

mod aftermath;
mod containers;
mod course;
pub(crate) mod destroy;
mod files;
mod health;
mod helper;
mod load;
mod preflight;
mod prepare;
mod recover;
mod request;
mod retreat;
mod run;
mod way_back;
mod wiring;

use std::sync::Arc;

use course::Course;
use futures_util::future::{BoxFuture, join_all};
use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::conflicts;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::{Address, Party};
use plugwire_model::inventory::revision_mark;
use plugwire_model::offer::Offer;
use plugwire_model::operation::Operation;
use plugwire_model::plan::{Reason, plan};
use plugwire_model::record::{App, Body, Key, Login, LoginState, Phase, Revision};
use request::Wanted;
use run::Run;

use crate::control::{Control, Patience};
use crate::facts::Snapshot;
use crate::host::Host;
use crate::store::Held;

pub(crate) use helper::{ROOT, Shelf};
pub use prepare::app_missing;
pub(crate) use prepare::{Prepared, Scene};
pub use request::{Outcome, Request};
pub(crate) use run::Session;

impl Host {
    /// Brings the app to what the request declares, and then whatever that leaves to do for its neighbours.
    ///
    /// On failure an update is rolled back and a create undone, with all data kept.
    pub async fn converge(self: &Arc<Self>, request: &Request, control: &Control) -> Outcome {
        let mut outcome = self.converge_alone(request, control).await;
        if request.change.is_withdrawal() && outcome.done.is_none() {
            outcome = self.cut_rows(request, outcome.diagnostics, control).await;
        }
        outcome.diagnostics = self.mask(outcome.diagnostics, request);
        self.finish(&Party::App(request.address.clone()), outcome, control).await
    }

    /// Boxed, because a converge may need another first: of a provider, or of a released app that has its port.
    fn converge_alone<'a>(self: &'a Arc<Self>, request: &'a Request, control: &'a Control) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let (patience, mut provisioned) = (control.all_patience(), Vec::new());
            let mut outcome = loop {
                let outcome = match self.attempt(request, &mut provisioned, &patience, control).await {
                    Ok(None) => continue,
                    Ok(Some(outcome)) => outcome,
                    Err(errors) => errors.into(),
                };
                if outcome.done.is_some() || !self.waits_out(&outcome.diagnostics, &patience).await {
                    break outcome;
                }
            };
            if outcome.done.is_none() && !provisioned.is_empty() && !outcome.diagnostics.has(Code::EngineUnreachable) {
                let turn_back = |app: &mut App| app.arriving.clear();
                outcome
                    .diagnostics
                    .extend(self.close_edges(&request.address, turn_back, &control.for_undoing()).await.diagnostics);
            }
            outcome
        })
    }

    /// `None` means that something else had to happen first. An error means that nothing has changed.
    async fn attempt(
        self: &Arc<Self>,
        request: &Request,
        provisioned: &mut Vec<Address>,
        patience: &Patience<'_>,
        control: &Control,
    ) -> Result<Option<Outcome>> {
        let held = self.lease(Key::app(&request.address), control).await?;
        let found = async {
            let snapshot = self.observe().await?;
            let scene =
                Scene { snapshot: &snapshot, records: &snapshot.world.records, control: Some(control), provisioned };
            let course = self.find_course(request, &scene, patience).await?;
            Ok((snapshot, course))
        };
        let (snapshot, (course, warnings)) = match found.await {
            Ok(found) => found,
            Err(errors) => return held.release(Err(errors)).await,
        };
        match course {
            Course::Converge(prepared) => {
                self.carry_out(held, *prepared, warnings, request, &snapshot, control).await.map(Some)
            }
            Course::Store(app) => {
                let app = Arc::new(*app);
                held.stage(Some(Body::App(app.clone()))).await;
                held.release(Ok(Some(Outcome::new(Some(app), warnings)))).await
            }
            Course::Provision(app, providers) => {
                held.stage(Some(Body::App(Arc::new(*app)))).await;
                held.release(Ok(())).await?;
                provisioned.extend(providers.iter().map(|provider| provider.address.clone()));
                let outcomes = join_all(providers.iter().map(|provider| self.converge_alone(provider, control))).await;
                let failures = outcomes
                    .into_iter()
                    .filter(|outcome| outcome.done.is_none())
                    .flat_map(|outcome| outcome.diagnostics.0);
                Diagnostics(failures.map(|found| Diagnostic { setting: Vec::new(), ..found }).collect())
                    .finish()
                    .map(|_| None)
            }
            Course::WaitFor(key) => {
                held.release(Ok(())).await?;
                while self.record(&key).await?.is_leased(&key) && patience.again().await? {}
                Ok(None)
            }
            Course::Yield(released, port) => {
                held.release(Ok(())).await?;
                self.take_port(&released, port, control).await.map(|()| None)
            }
        }
    }

    async fn carry_out(
        self: &Arc<Self>,
        held: Held,
        prepared: Prepared,
        warnings: Diagnostics,
        request: &Request,
        snapshot: &Snapshot,
        control: &Control,
    ) -> Result<Outcome> {
        let Prepared { app, rendered, bundle, .. } = prepared;
        let (world, goal) = (&snapshot.world, &rendered.revision);
        let before = world.records.apps.get(&request.address);
        let session = Session::new(self, held, app);
        session.warn(warnings);
        let intending = async {
            let app = session.app();
            let facts = self.facts(&app, snapshot).await?;
            if app.pending.is_some()
                || app.restoring
                || app.applied.as_ref() != Some(goal)
                || before.is_none_or(|before| before.phase != app.phase)
            {
                self.record_intent(&session, goal, control).await?;
            }
            Result::<_>::Ok(facts)
        };
        let facts = match intending.await {
            Ok(facts) => facts,
            Err(errors) => {
                session.held.stage(before.cloned().map(Body::App)).await;
                return session.held.release(Err(errors)).await;
            }
        };

        let mut run = Run::new(&session, goal, world, control);
        (run.rendered, run.request) = (Some(&rendered), Some(request));
        let mut summary = None;
        let executing = async {
            let app = session.app();
            if request.source.is_some() {
                self.blobs(&app).put(&*bundle).await?;
            }
            self.confirm_providers(&app, before.map(|before| &**before)).await?;
            if let Change::Operate(Operation::Rollback { .. }) = request.change {
                session.recall_files().await?;
            }
            let plan = plan(&app, goal, world, &facts);
            let reasons = match before.and_then(|before| before.spec()) == Some(&goal.spec) && app.renewing.is_empty() {
                true => plan.reasons.iter().map(|reason| Reason::Mended(Box::new(reason.clone()))).collect(),
                false => plugwire_model::plan::consequences(&app, goal, &world.records),
            };
            let loaded = request.change.restore().map(|restore| plugwire_model::text::list(restore.part_names()));
            summary = (!plan.stages.is_empty())
                .then(|| loaded.unwrap_or(reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")));
            run.execute(&plan).await?;
            session.sweep().await?;
            session.keep_files(before.map(|before| &**before)).await
        };
        let mut result = executing.await;
        let is_past_return = run.committed.is_requested();
        if let Err(errors) = result.as_mut() {
            let is_create = request.change.founds().is_some();
            if request.change.restore().is_some() && !run.loading.is_requested() {
                // No data was touched, so the secrets that it was made with still hold.
                session.edit(|app| app.forgo_restore(before.map(|before| &**before)));
            }
            let phase = before.filter(|before| before.serving().is_some()).map(|before| before.phase);
            if run.loading.is_requested() || session.app().restoring {
                errors.push(load::halted(&session.app()));
            } else if session.app().pending.is_some() || is_past_return && is_create && phase.is_none() {
                errors.extend(self.retreat(&session, phase, request, errors, control).await);
            }
        } else {
            session.edit(|app| app.arriving.clear());
            session.edit(|app| request.change.entitle(app));
        }
        if let Some(summary) = summary {
            let failure = result.as_ref().err().and_then(|errors| errors.0.first()).map(|error| error.summary.clone());
            session.note(
                request.change.verb(before.map(|before| &**before)),
                result.is_ok(),
                &failure.unwrap_or(summary),
            );
        }
        let is_done = result.is_ok();
        let (app, diagnostics) = self.close(session, before.map(|before| &**before), result).await;
        let wanted = Wanted::Revision(revision_mark(&app, &goal.spec));
        Ok(Outcome {
            wanted,
            ..Outcome::new((is_done && !diagnostics.has_errors()).then(|| Arc::new(app)), diagnostics)
        })
    }

    /// Two runs could each find a hostname or port free, so new claims are checked again and recorded under one lease.
    async fn record_intent(self: &Arc<Self>, session: &Session, goal: &Revision, control: &Control) -> Result<()> {
        let (app, recording) = (session.app(), session.save(|app| app.intend(goal)));
        if !conflicts::has_new_claims(&app, goal) {
            return recording.await;
        }
        let claiming = async {
            let records = self.records().await?;
            conflicts::claims(&app, goal, &records, &self.options.gateway.resolve(&records).settings).finish()?;
            recording.await
        };
        self.exclusively(Key::Claims, control, claiming).await
    }

    /// A consumer records its arrival and then looks at the provider; a provider records that it is leaving and then
    /// counts its consumers. So at least one of them sees the other.
    async fn confirm_providers(&self, app: &App, before: Option<&App>) -> Result<()> {
        let is_known = |id: &String| {
            before.is_some_and(|before| before.open_logins().any(|login| login.holding.provider_id == *id))
        };
        for Login { holding, .. } in app.logins.iter().filter(|login| login.state == LoginState::Intended) {
            let records = self.record(&Key::Party(holding.provider.clone())).await?;
            let is_welcome =
                is_known(&holding.provider_id) || matches!(records.standing(&holding.provider), Some((_, Phase::Live)));
            let is_wanted = app
                .pending
                .iter()
                .flat_map(|pending| pending.edges.values())
                .any(|edge| edge.provider_id == holding.provider_id);
            if is_wanted && !(is_welcome && Offer::of(&records, holding).is_some()) {
                let error = Diagnostic::error(
                    Code::ProviderMissing,
                    format!("`{}` was destroyed or moved a moment ago", holding.provider),
                );
                return Err(error.on(&["integrations"]).into());
            }
        }
        Ok(())
    }

    /// Drops the blobs and built images that the record no longer names, and a record that has nothing to remember.
    async fn close(&self, session: Session, before: Option<&App>, result: Result<()>) -> (App, Diagnostics) {
        let app = session.app();
        let keep = !app.is_blank();
        let blobs = if keep { app.blobs() } else { Default::default() };
        let is_reachable = result
            .as_ref()
            .err()
            .is_none_or(|errors| !errors.has(Code::EngineUnreachable) && !errors.has(Code::LeaseLost));
        if is_reachable
            && (result.is_err()
                || before.is_some_and(|before| before.blobs() != blobs)
                || !session.dropped_images().is_empty())
        {
            // The record is written first, so that it never names a blob that is gone.
            let tidying = async {
                session.save(|_| {}).await?;
                for image in session.dropped_images() {
                    self.docker.untag(&image).await?;
                }
                self.blobs(&app).keep_only(&blobs).await
            };
            if let Err(errors) = tidying.await {
                tracing::debug!("the next change removes unused blobs: {errors}");
            }
        }
        session.close(keep, result).await
    }
}
