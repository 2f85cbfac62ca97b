//! What a change to one app or connection leaves to do for others. It runs with no lease held.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::edges::is_behind;
use plugwire_model::identity::{Address, Party};
use plugwire_model::plan::plan;
use plugwire_model::record::{App, Body, Key, Phase, Records};
use plugwire_model::rows::PortKey;
use plugwire_model::world::Facts;

use super::run::{Run, Session};
use super::{Outcome, Request};
use crate::control::Control;
use crate::host::Host;

impl Host {
    /// Refreshes the party's consumers, removes released providers that nothing needs now, and masks secrets.
    pub(crate) async fn finish<T>(
        self: &Arc<Self>,
        party: &Party,
        mut outcome: Outcome<T>,
        control: &Control,
    ) -> Outcome<T> {
        let mut records = Records::default();
        if !outcome.diagnostics.has(Code::EngineUnreachable) {
            let mut said = Diagnostics::default();
            let is_done = outcome.done.is_some();
            let following = self.follow_up(party, is_done, &mut records, &mut said, control).await;
            outcome.diagnostics.extend(said);
            // The change itself is made. What is left undone shows as drift, so the next apply comes back for it.
            outcome.diagnostics.extend(following.err().unwrap_or_default().map(Diagnostic::into_warning));
        }
        self.forget_snapshot().await;
        self.plan_done(party);
        if !outcome.diagnostics.0.is_empty() {
            outcome.diagnostics = self.redactor(&records).diagnostics(outcome.diagnostics);
        }
        outcome
    }

    async fn follow_up(
        self: &Arc<Self>,
        party: &Party,
        is_done: bool,
        records: &mut Records,
        said: &mut Diagnostics,
        control: &Control,
    ) -> Result<()> {
        *records = self.records().await?;
        let mut providers = Vec::from_iter(is_done.then(|| party.clone()));
        let mut visited = BTreeSet::new();
        while let Some(provider) = providers.pop() {
            let Some((id, phase)) = records.standing(&provider) else { continue };
            let waiting: Vec<App> = records
                .waiting_on(id)
                .into_iter()
                .filter(|app| visited.insert((app.id.clone(), provider.clone())))
                .cloned()
                .collect();
            if let (Party::App(address), Phase::Released, false) = (&provider, phase, waiting.is_empty()) {
                // It may be stopped, and a pending revoke would then keep it for ever.
                said.extend(for_another(address, self.repair(address, control).await.diagnostics));
            }
            for consumer in &waiting {
                said.extend(for_another(&consumer.address, self.catch_up(consumer, records, control).await));
                providers.push(Party::App(consumer.address.clone()));
            }
            if !waiting.is_empty() {
                *records = self.records().await?;
            }
        }

        let mut tried = BTreeSet::new();
        while let Some(unneeded) = records.unneeded().into_iter().find(|party| tried.insert(party.clone())) {
            said.extend(match &unneeded {
                Party::App(address) => self.remove_app(address, None, control).await?,
                Party::Connection { .. } => self.remove_connection(&unneeded, None, control).await?,
            });
            *records = self.records().await?;
        }
        Ok(())
    }

    /// Boxed, because a converge that takes a released app's port comes back here.
    fn repair<'a>(self: &'a Arc<Self>, address: &Address, control: &'a Control) -> BoxFuture<'a, Outcome> {
        let request = Request { address: address.clone(), change: Change::Repair, source: None };
        Box::pin(async move { self.converge_alone(&request, control).await })
    }

    /// A consumer with new values needs a converge. One with only a revoke pending is not otherwise touched.
    async fn catch_up(self: &Arc<Self>, consumer: &App, records: &Records, control: &Control) -> Diagnostics {
        let mut edges = consumer.serving().into_iter().flat_map(|revision| revision.edges.values());
        match edges.any(|edge| is_behind(consumer, edge, records)) {
            true => self.repair(&consumer.address, control).await.diagnostics,
            false => self.close_edges(&consumer.address, |_| Ok(()), control).await.diagnostics,
        }
    }

    /// Edits the record, then takes back the logins, paths and routes that it no longer has. No container is replaced.
    async fn close_edges(
        self: &Arc<Self>,
        address: &Address,
        edit: impl FnOnce(&mut App) -> Result<()>,
        control: &Control,
    ) -> Outcome {
        let closing = async {
            let held = self.lease(Key::app(address), control).await?;
            let Some(Body::App(before)) = held.body().await else {
                return held.release(Ok(Outcome::from(Diagnostics::default()))).await;
            };
            let session = Session::new(self, held, App::clone(&before));
            let work = async {
                session.edit(edit)?;
                session.save(|_| {}).await?;
                let (snapshot, app) = (self.observe().await?, session.app());
                if app.pending.is_some() {
                    return Ok(());
                }
                let goal = app.serving().cloned().unwrap_or_default();
                let plan = plan(&app, &goal, &snapshot.world, &Facts::default()).closing_only();
                Run::new(&session, &goal, &snapshot.world, control).execute(&plan).await
            };
            let result = work.await;
            let (app, diagnostics) = self.close(session, Some(&before), result).await;
            Ok(Outcome { done: (!diagnostics.has_errors()).then(|| Arc::new(app)), diagnostics })
        };
        closing.await.unwrap_or_else(Outcome::from)
    }

    /// Takes a guest's rows away though the app cannot converge without them. `cause` is why it could not.
    pub(super) async fn cut_rows(
        self: &Arc<Self>,
        request: &Request,
        cause: Diagnostics,
        control: &Control,
    ) -> Outcome {
        if [Code::EngineUnreachable, Code::RemovalUnmatched, Code::Interrupted, Code::LeaseBusy]
            .iter()
            .any(|code| cause.0.iter().any(|found| found.is_error() && found.code == *code))
        {
            return cause.into();
        }
        let cut = |app: &mut App| {
            let (spec, _) = request.change.apply(app, false)?;
            for revision in app.applied.iter_mut().chain(&mut app.pending) {
                revision
                    .narrow_to(plugwire_model::record::Spec { guests: spec.guests.clone(), ..revision.spec.clone() });
            }
            if app.pending.is_none() {
                app.abandon();
            }
            Ok(())
        };
        let mut outcome = self.close_edges(&request.address, cut, control).await;
        let cause = Diagnostics(cause.0.into_iter().filter(Diagnostic::is_error).collect());
        let summary = format!("the rows are gone, and `{}` does not run properly without them", request.address);
        outcome.diagnostics.push(Diagnostic::warning(Code::Unhealthy, summary).detail(cause.to_string()));
        outcome
    }

    /// Restarts a released app without a host port that another app now claims.
    pub(super) async fn take_port(
        self: &Arc<Self>,
        released: &Address,
        port: PortKey,
        control: &Control,
    ) -> Result<()> {
        let give_up = |app: &mut App| {
            app.yielded.extend((app.phase == Phase::Released).then_some(port));
            Ok(())
        };
        self.close_edges(released, give_up, control).await.diagnostics.finish()?;
        self.repair(released, control).await.diagnostics.finish().map(drop)
    }
}

/// Another app's failure does not undo this change. It stays that app's drift, which its own next plan shows.
fn for_another(address: &Address, diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.map(|found| Diagnostic {
        summary: format!("`{address}`: {}", found.summary),
        setting: Vec::new(),
        ..found.into_warning()
    })
}
