//! Taking apps and connections away, or releasing them while others still use them.

use std::collections::BTreeMap;
use std::sync::Arc;

use plugwire_model::change::taken_over;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::{Address, Party};
use plugwire_model::inventory::Health;
use plugwire_model::offer::Offer;
use plugwire_model::plan::{deletion, plan, standstill};
use plugwire_model::record::{App, Key, Phase, Records, Revision, Secrets, Verb};
use plugwire_model::report::{Action, Proposal};
use plugwire_model::text::list;
use plugwire_model::wiring::Hook;

use super::run::{Run, Session};
use super::{Outcome, Wanted};
use crate::control::Control;
use crate::facts::Snapshot;
use crate::host::Host;

/// By what right something is taken away.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Right<'a> {
    /// Its owner destroys it.
    Token(&'a str),
    /// It is released or provisioned, and goes only if nothing needs it.
    Unneeded,
    /// An operator removes it at once, whoever uses it.
    Order { purges: bool, needs_consent: bool },
}

impl Right<'_> {
    fn purges(self) -> bool {
        matches!(self, Self::Order { purges: true, .. })
    }
}

impl Host {
    /// Removes an app's containers, networks, routes and logins, and keeps its data and credentials. If others use
    /// it, it is released instead, and goes when they have. With a stale `token` nothing happens.
    pub async fn destroy(self: &Arc<Self>, party: &Party, token: &str, control: &Control) -> Outcome<()> {
        self.take_away(party, Right::Token(token), control).await
    }

    /// Removes an app or connection at once, whoever uses it; with `purges`, its data too. It may take consent.
    pub async fn remove(self: &Arc<Self>, party: &Party, purges: bool, control: &Control) -> Outcome<()> {
        self.take_away(party, Right::Order { purges, needs_consent: true }, control).await
    }

    pub(crate) fn check_right(&self, party: &Party, right: Right, snapshot: &Snapshot) -> Result<()> {
        let app = if let Party::App(address) = party { snapshot.world.records.apps.get(address) } else { None };
        app.map_or(Ok(()), |app| app.check_not_held())?;
        let Right::Order { purges, needs_consent: true } = right else { return Ok(()) };
        self.options.consent.check(&self.impact(snapshot.inventory(), party, &Proposal::removal(purges))?)
    }

    pub(crate) async fn take_away(self: &Arc<Self>, party: &Party, right: Right<'_>, control: &Control) -> Outcome<()> {
        if let Err(errors) = self.snapshot().await.and_then(|snapshot| self.check_right(party, right, &snapshot)) {
            return errors.into();
        }
        let removing = async {
            match party {
                Party::App(address) => {
                    let mut said = self.wake_providers(address, right, control).await?;
                    said.extend(self.remove_app(address, right, control).await?);
                    if right.purges() {
                        said.extend(self.purge_sole_providers(address, control).await?);
                    }
                    Ok(said)
                }
                Party::Connection { .. } => self.remove_connection(party, right, control).await,
            }
        };
        let mut outcome = removing.await.map_or_else(Outcome::from, |warnings| Outcome::new(Some(()), warnings));
        if !outcome.diagnostics.has(Code::TokenStale) {
            outcome.wanted = Wanted::Gone;
        }
        let mut outcome = self.finish(party, outcome, control).await;
        if let (Party::App(address), false) = (party, outcome.diagnostics.has_errors()) {
            outcome.diagnostics.keep(self.drop_swept(address, control).await);
        }
        outcome.done = outcome.done.filter(|()| !outcome.diagnostics.has_errors());
        outcome
    }

    /// An instance that was provisioned for one edge is found by the app's name, so the next app of that name would get its data.
    async fn purge_sole_providers(self: &Arc<Self>, address: &Address, control: &Control) -> Result<Diagnostics> {
        let (records, mut said) = (self.records().await?, Diagnostics::default());
        let is_its_own = |app: &&Arc<App>| app.provision.as_ref().is_some_and(|it| it.is_for(&address.to_string()));
        for sole in records.apps.values().filter(is_its_own) {
            said.extend(
                self.remove_app(&sole.address, Right::Order { purges: true, needs_consent: false }, control).await?,
            );
            self.drop_swept(&sole.address, control).await?;
        }
        Ok(said)
    }

    /// An ephemeral app's record goes last, so that a destroy that is cut short is tried again.
    async fn drop_swept(self: &Arc<Self>, address: &Address, control: &Control) -> Result<()> {
        let records = self.record(&Key::app(address)).await?;
        if records.apps.get(address).is_some_and(|app| app.sweeping) {
            self.close_edges(address, |app| app.sweeping = false, control).await.diagnostics.finish()?;
        }
        Ok(())
    }

    /// Brings up the provisioned providers at which the app has a login to revoke or data to delete.
    async fn wake_providers(
        self: &Arc<Self>,
        address: &Address,
        right: Right<'_>,
        control: &Control,
    ) -> Result<Diagnostics> {
        let (snapshot, mut said) = (self.snapshot().await?, Diagnostics::default());
        let (records, nodes) = (&snapshot.world.records, &snapshot.inventory().nodes);
        let Some(app) =
            records.apps.get(address).filter(|app| !matches!(right, Right::Token(token) if token != app.title.token))
        else {
            return Ok(said);
        };
        let is_needed = |provider: &&App| {
            app.ephemeral || right.purges() || app.open_logins().any(|login| login.holding.provider_id == provider.id)
        };
        let is_down = |provider: &&App| nodes[&provider.address.to_string()].health != Health::Working;
        for provider in records.provisioned_for(app).filter(is_needed).filter(is_down) {
            let arrive = |app: &mut App| app.set_out_for([Party::App(provider.address.clone())], records.now);
            self.close_edges(address, arrive, control).await.diagnostics.finish()?;
            let Some(provision) = provider.provision.clone() else { continue };
            let request = self.provision_request(&provider.address, provision, app.ephemeral)?;
            said.extend(self.converge_alone(&request, control).await.diagnostics.map(Diagnostic::into_warning));
        }
        Ok(said)
    }

    /// Gives the warnings.
    pub(super) async fn remove_app(
        self: &Arc<Self>,
        address: &Address,
        right: Right<'_>,
        control: &Control,
    ) -> Result<Diagnostics> {
        let party = Party::App(address.clone());
        let held = self.lease(Key::app(address), control).await?;
        let finding = async {
            let snapshot = self.observe().await?;
            self.check_right(&party, right, &snapshot)?;
            let world = &snapshot.world;
            match world.records.apps.get(address) {
                Some(app) => Ok(Some(App::clone(app))),
                None if world
                    .containers
                    .iter()
                    .all(|found| found.owner().is_none() || found.owner() != world.traces_of(address)) =>
                {
                    Ok(None)
                }
                None if world.traces_of(address).is_some_and(|id| world.records.logins_at(id).next().is_some()) => {
                    let error = Diagnostic::error(
                        Code::RecordMissing,
                        format!("the record of `{address}` is gone, and it has consumers"),
                    );
                    Err(error.detail("Apply it first, which recovers the record, and then destroy it.").into())
                }
                // Recovered first, or the credentials of its kept data would go with its containers.
                None => self.recover(address, &Secrets::new(), world).await,
            }
        };
        let app = match finding.await {
            Ok(Some(app)) => app,
            other => return held.release(other.map(|_| Diagnostics::default())).await,
        };
        let is_stale = matches!(right, Right::Token(token) if !app.title.token.is_empty() && app.title.token != token);
        if is_stale && app.phase == Phase::Live {
            return held.release(Ok(left_alone(&party, &app.title))).await;
        }
        let session = Session::new(self, held, app.clone());
        let removing = async {
            if app.phase == Phase::Live && right == Right::Unneeded && app.provision.is_none() {
                return Ok(());
            }
            if matches!(app.phase, Phase::Live | Phase::Released)
                && !app.revisions().all(|it| it.shape.sockets.is_empty())
            {
                // Recorded before counting, so that a consumer who is not counted finds no provider.
                session.save(|app| app.phase = Phase::Released).await?;
                match self.see_off_consumers(&party, right, control).await? {
                    Some(Action::RemoveRuntime) => {}
                    Some(Action::Stop) => {
                        let world = &self.observe().await?.world;
                        return Run::new(&session, &Revision::default(), world, control)
                            .execute(&standstill(&app, world))
                            .await;
                    }
                    _ => {
                        session
                            .edit(|now| now.phase = if app.provision.is_some() { app.phase } else { Phase::Released });
                        return Ok(());
                    }
                }
            }
            session.edit(|app| {
                if right.purges() {
                    (app.ephemeral, app.provision) = (true, None);
                }
                app.sweeping |= app.ephemeral && right != Right::Unneeded;
                // Its consumers' logins were taken back, so they are granted again if it returns.
                app.rebirths += u32::from(matches!(right, Right::Order { .. }));
            });
            let result = self.take_down(&session, control).await;
            session.note(Verb::Destroy, result.is_ok(), "");
            result
        };
        let result = removing.await;
        self.close(session, Some(&app), result).await.1.finish()
    }

    /// What is to become of a released provider. If it goes, any consumers left are unneeded too and may outlast
    /// it, as in a cycle, so their logins are revoked while that is still possible.
    pub(crate) async fn see_off_consumers(
        self: &Arc<Self>,
        party: &Party,
        right: Right<'_>,
        control: &Control,
    ) -> Result<Option<Action>> {
        let snapshot = self.observe().await?;
        let records = &snapshot.world.records;
        let action = snapshot.providers(&self.options.consent).action(&party.to_string()).map(|planned| planned.action);
        let is_forced = matches!(right, Right::Order { .. });
        let action = if is_forced { Some(Action::RemoveRuntime) } else { action };
        let Some((id, _)) = records.standing(party).filter(|_| action == Some(Action::RemoveRuntime)) else {
            return Ok(action);
        };
        for (_, login) in records.logins_at(id) {
            if let Some(offer) = Offer::of(records, &login.holding) {
                match self.run_hooks(offer, &[Hook::Revoke], login, &BTreeMap::new(), control).await {
                    // An app that is broken must still be removable, and its logins are no use once it is gone.
                    Err(errors) if is_forced && matches!(offer, Offer::App(..)) && errors.has(Code::ProviderDown) => {
                        break;
                    }
                    revoked => revoked?,
                }
            }
        }
        Ok(action)
    }

    pub(super) async fn take_down(self: &Arc<Self>, session: &Session, control: &Control) -> Result<()> {
        session.save(App::begin_destroy).await?;
        let (snapshot, app, nothing) = (self.observe().await?, session.app(), Revision::default());
        let gateway_astray = app.routes.is_empty() && self.is_gateway_astray(&app, &snapshot).await?;
        let facts = plugwire_model::world::Facts { gateway_astray, ..Default::default() };
        let run = Run::new(session, &nothing, &snapshot.world, control);
        run.execute(&plan(&app, &nothing, &snapshot.world, &facts)).await?;
        session.sweep().await?;
        if let Some(deletion) = deletion(&app, &snapshot.world) {
            return run.execute(&deletion).await.map(|()| session.edit(App::forget));
        }
        let volumes = snapshot.world.volumes.values().filter(|volume| volume.owner() == Some(&app.id));
        session.edit(|app| {
            app.volumes.extend(volumes.map(|volume| volume.name.clone()));
            app.finish_destroy();
        });
        Ok(())
    }
}

pub(crate) fn left_alone(party: &Party, title: &plugwire_model::record::Title) -> Diagnostics {
    let detail = "It keeps running, and leaves this state. That is as it should be after a resource was renamed.";
    taken_over(party, title).detail(detail).into_warning().into()
}

/// Says that the party was released, and for whom.
pub(super) fn released(party: &Party, records: &Records) -> Option<Diagnostic> {
    let (id, _) = records.standing(party).filter(|(_, phase)| *phase == Phase::Released)?;
    let consumers: std::collections::BTreeSet<_> = records.logins_at(id).map(|(app, _)| &app.address).collect();
    Some(Diagnostic::warning(Code::Released, format!("`{party}` is released: it keeps serving {}", list(consumers))).detail(
        "It has left the state, and goes by itself when the last of them is unwired and its login revoked. Its data is kept.",
    ))
}
