//! What a change to one app or connection leaves to do for others. It runs with no lease held.

use std::collections::BTreeSet;
use std::sync::Arc;

use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::edges::is_behind;
use plugwire_model::identity::{Address, Party};
use plugwire_model::offer::Offer;
use plugwire_model::plan::plan;
use plugwire_model::record::{App, Body, Key, Phase, Records};
use plugwire_model::report::{Level, ProviderAction, Status};
use plugwire_model::rows::PortKey;
use plugwire_model::world::Facts;

use super::destroy::{Right, released};
use super::run::{Run, Session};
use super::{Outcome, Request, Wanted};
use crate::control::Control;
use crate::facts::Snapshot;
use crate::host::Host;

impl Host {
    /// Refreshes the party's consumers, removes providers that nothing needs now, writes the receipt and masks secrets.
    pub(crate) async fn finish<T>(
        self: &Arc<Self>,
        party: &Party,
        mut outcome: Outcome<T>,
        control: &Control,
    ) -> Outcome<T> {
        let mut last_seen = None;
        if !outcome.diagnostics.has(Code::EngineUnreachable) {
            let control = if outcome.done.is_some() { control } else { &control.for_undoing() };
            let mut said = Diagnostics::default();
            let following = self.follow_up(party, outcome.done.is_some(), &mut said, control).await;
            outcome.diagnostics.extend(said);
            // What a change leaves undone shows as drift. After a destroy no state has the party, so that must fail.
            let soften = |errors: Diagnostics| {
                if outcome.wanted == Wanted::Gone { errors } else { errors.map(Diagnostic::into_warning) }
            };
            last_seen = outcome.diagnostics.keep(following.map_err(soften));
        }
        if let Some(snapshot) = &last_seen {
            outcome.diagnostics.extend(self.preserved(party, snapshot));
            let released = released(party, &snapshot.world.records).filter(|_| outcome.wanted == Wanted::Gone);
            outcome.receipt = match &outcome.wanted {
                Wanted::Revision(mark) => Some(self.receipt(party, Some(mark), snapshot)),
                Wanted::Gone if released.is_none() => Some(self.receipt(party, None, snapshot)),
                _ => None,
            };
            outcome.diagnostics.0.extend(released);
            if !outcome.diagnostics.0.is_empty() {
                outcome.diagnostics = self.redactor(&snapshot.world.records).diagnostics(outcome.diagnostics);
            }
        }
        if let Some(receipt) = outcome.receipt.as_ref().filter(|receipt| receipt.status != Status::Complete) {
            let status = if receipt.status == Status::Failed { "failed" } else { "is partial" };
            let pending: String = receipt.pending.iter().map(|item| format!("- {item}\n")).collect();
            let warning = Diagnostic::warning(Code::Receipt, format!("the change to `{party}` {status}"));
            outcome.diagnostics.push(warning.detail(format!("Pending, as observed afterwards:\n{pending}")));
        }
        self.forget_snapshot().await;
        self.plan_done(party);
        outcome
    }

    /// Gives the target as it is afterwards.
    async fn follow_up(
        self: &Arc<Self>,
        party: &Party,
        is_done: bool,
        said: &mut Diagnostics,
        control: &Control,
    ) -> Result<Arc<Snapshot>> {
        let mut snapshot = self.observe().await?;
        let mut providers = Vec::from_iter(is_done.then(|| party.clone()));
        let mut visited = BTreeSet::new();
        while let Some(provider) = providers.pop() {
            let records = &snapshot.world.records;
            let Some((id, phase)) = records.standing(&provider).filter(|_| visited.insert(provider.clone())) else {
                continue;
            };
            let waiting = records.waiting_on(id);
            if let Party::App(address) = &provider {
                // Nobody else speaks for a provisioned provider, and its converge may have left its other consumers work.
                providers
                    .extend(records.provisioned_for(&records.apps[address]).map(|app| Party::App(app.address.clone())));
                if phase == Phase::Released && !waiting.is_empty() {
                    // It may be stopped, and a pending revoke would then keep it for ever.
                    said.extend(for_another(address, self.repair(address, control).await.diagnostics));
                }
            }
            for consumer in &waiting {
                said.extend(for_another(&consumer.address, self.catch_up(consumer, records, control).await));
                providers.push(Party::App(consumer.address.clone()));
            }
            if !waiting.is_empty() {
                snapshot = self.observe().await?;
            }
        }

        let mut tried = BTreeSet::new();
        while let Some(unneeded) =
            snapshot.leaving(&self.options.consent).into_iter().find(|party| tried.insert(party.clone()))
        {
            said.extend(match &unneeded {
                Party::App(address) => match self.remove_app(address, Right::Unneeded, control).await {
                    Err(errors) if unneeded != *party && is_owners_to_finish(address, &errors, &snapshot) => {
                        for_another(address, errors)
                    }
                    removed => removed?,
                },
                Party::Connection { .. } => self.remove_connection(&unneeded, Right::Unneeded, control).await?,
            });
            snapshot = self.observe().await?;
        }
        Ok(snapshot)
    }

    /// Names each provider that the party has left and that only consent can remove.
    fn preserved(&self, party: &Party, snapshot: &Snapshot) -> Diagnostics {
        let (consent, node) = (&self.options.consent, snapshot.inventory().nodes.get(&party.to_string()));
        let left = snapshot
            .providers(consent)
            .actions
            .iter()
            .filter(|planned| node.is_some_and(|node| node.left.contains(&planned.provider)));
        let warning =
            |planned: &ProviderAction| {
                let advice = consent.advice(planned.plan_id.as_ref()?, Level::Acknowledge);
                let warning = Diagnostic::warning(
                    Code::Preserved,
                    format!("`{}` is no longer needed, and keeps running", planned.provider),
                );
                Some(warning.detail(format!(
                    "Stopping it may lose data that is only in its memory. To remove it, add {advice}"
                )))
            };
        Diagnostics(left.filter_map(warning).collect())
    }

    async fn repair(self: &Arc<Self>, address: &Address, control: &Control) -> Outcome {
        self.converge_alone(&Request::new(address, Change::Repair), control).await
    }

    /// A consumer with new values needs a converge. One with only a revoke pending is not otherwise touched.
    async fn catch_up(self: &Arc<Self>, consumer: &App, records: &Records, control: &Control) -> Diagnostics {
        let mut edges = consumer.serving().into_iter().flat_map(|revision| revision.edges.values());
        // No converge can follow a provider that is gone.
        match edges.any(|edge| is_behind(consumer, edge, records) && Offer::find(records, &edge.provider).is_some()) {
            true => self.repair(&consumer.address, control).await.diagnostics,
            false => self.close_edges(&consumer.address, |_| {}, control).await.diagnostics,
        }
    }

    /// Edits the record, then takes back the logins, paths and routes that it no longer has. No container is replaced.
    pub(crate) async fn close_edges(
        self: &Arc<Self>,
        address: &Address,
        edit: impl FnOnce(&mut App),
        control: &Control,
    ) -> Outcome {
        let closing = async {
            let held = self.lease(Key::app(address), control).await?;
            let Some(Body::App(before)) = held.body().await else {
                return held.release(Ok(Outcome::from(Diagnostics::default()))).await;
            };
            let session = Session::new(self, held, App::clone(&before));
            let work = async {
                session.save(edit).await?;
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
            Ok(Outcome::new((!diagnostics.has_errors()).then(|| Arc::new(app)), diagnostics))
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
        if [
            Code::EngineUnreachable,
            Code::RemovalUnmatched,
            Code::Interrupted,
            Code::LeaseBusy,
            Code::ConsentNeeded,
            Code::Held,
        ]
        .iter()
        .any(|code| cause.0.iter().any(|found| found.is_error() && found.code == *code))
        {
            return cause.into();
        }
        if let Err(errors) = self.check_withdrawal(request).await {
            return errors.into();
        }
        let cut = |app: &mut App| {
            let Ok((spec, _)) = request.change.apply(app, false) else { return };
            for revision in app.applied.iter_mut().chain(&mut app.pending) {
                revision
                    .narrow_to(plugwire_model::record::Spec { guests: spec.guests.clone(), ..revision.spec.clone() });
            }
            if app.pending.is_none() {
                app.abandon();
            }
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
        let give_up = |app: &mut App| app.yielded.extend((app.phase == Phase::Released).then_some(port));
        self.close_edges(released, give_up, control).await.diagnostics.finish()?;
        self.repair(released, control).await.diagnostics.finish().map(drop)
    }
}

/// An ephemeral app whose destroy failed is still in its owner's state, and must not make every other destroy fail.
fn is_owners_to_finish(address: &Address, errors: &Diagnostics, snapshot: &Snapshot) -> bool {
    let is_in_state = snapshot.world.records.apps.get(address).is_some_and(|app| app.sweeping);
    is_in_state && !errors.has(Code::EngineUnreachable) && !errors.has(Code::Interrupted)
}

/// Another app's failure does not undo this change. It stays that app's drift, which its own next plan shows.
fn for_another(address: &Address, diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.map(|found| Diagnostic {
        summary: format!("`{address}`: {}", found.summary),
        setting: Vec::new(),
        ..found.into_warning()
    })
}
