//! Connections: records of things outside the target. Plugwire runs nothing for one but its hooks.

use std::sync::Arc;

use plugwire_model::change::Claim;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::Party;
use plugwire_model::inventory::Inventory;
use plugwire_model::offer::Offer;
use plugwire_model::plan::consumers_following;
use plugwire_model::record::{Body, Connection, Endpoint, Key, Phase, Records};
use plugwire_model::report::{Action, Proposal, impact};
use plugwire_model::world::World;

use crate::control::Control;
use crate::converge::Outcome;
use crate::converge::destroy::Right;
use crate::converge::destroy::left_alone;
use crate::host::Host;
use crate::inspect::Preview;
use crate::share::entropy;

pub struct ConnectionRequest {
    pub party: Party,
    pub claim: Claim,
    pub endpoint: Endpoint,
    /// Without them, the stored secrets are kept, as long as nothing else changes.
    pub secrets_supplied: bool,
}

impl ConnectionRequest {
    fn next(&self, host: &Host, records: &Records, world: &World, replacing: bool) -> Result<Connection> {
        let next = self.merged(host, records, world, replacing)?;
        next.endpoint.check_required()?;
        Offer::Connection(&next, &next.endpoint).check_sockets()?;
        Ok(next)
    }

    fn merged(&self, host: &Host, records: &Records, world: &World, replacing: bool) -> Result<Connection> {
        let (party, title, mut endpoint) = (self.party.clone(), self.claim.title().clone(), self.endpoint.clone());
        let Some(stored) = records.connections.get(&party) else {
            // Consumers know it by its id, also if its record was lost.
            let mut holdings = records
                .apps
                .values()
                .flat_map(|app| app.logins.iter().map(|login| &login.holding).chain(&app.holdings));
            let known = holdings.find(|holding| holding.provider == party).map(|holding| holding.provider_id.clone());
            let id = known.unwrap_or_else(|| entropy().derive(&"id", 32));
            return Ok(Connection {
                party,
                id,
                title,
                phase: Phase::Live,
                endpoint,
                changes: 0,
                rebirths: 0,
                former: Vec::new(),
            });
        };
        endpoint.inherit(&stored.endpoint, self.secrets_supplied)?;
        if stored.phase == Phase::Live && !replacing {
            self.claim.judge(&party, &stored.title, endpoint == stored.endpoint)?;
        }
        let logins = || records.logins_at(&stored.id);
        if let Some((consumer, login)) = logins().find(|_| endpoint.socket_name != stored.endpoint.socket_name) {
            let summary =
                format!("`{}` still uses the socket `{}` of `{party}`", consumer.address, login.holding.socket);
            return Err(Diagnostic::error(Code::SocketMismatch, summary)
                .detail("Unwire it first.")
                .on(&["socket"])
                .into());
        }
        let mut next = Connection { title, phase: Phase::Live, ..Connection::clone(stored) };
        if endpoint.place() != stored.endpoint.place() {
            let to = format!("a connection to {}", endpoint.describe_place());
            let proposal = Proposal::Move { to, leaves_target: false };
            host.options.consent.check(&impact(&Inventory::of(records, world), &party.to_string(), &proposal, 0))?;
            next.changes += 1;
        }
        next.repoint(endpoint, |location| {
            logins().any(|(_, login)| login.holding.endpoint.as_deref() == Some(location))
        });
        Ok(next)
    }
}

impl Host {
    pub async fn preview_connection(&self, request: &ConnectionRequest, replacing: bool) -> Result<Preview> {
        let world = &self.snapshot().await?.world;
        let records = self.planned_records(&world.records);
        let next = match request.next(self, &records, world, replacing) {
            Err(errors) if errors.has(Code::AppExists) => {
                return Ok(Preview {
                    acts: true,
                    warnings: errors.map(Diagnostic::into_warning),
                    ..Preview::default()
                });
            }
            next => next?,
        };
        let is_stored = |stored: &Arc<Connection>| {
            (&stored.endpoint, &stored.title, stored.phase) == (&next.endpoint, &next.title, next.phase)
        };
        let acts =
            !records.connections.get(&request.party).is_some_and(is_stored) || !records.waiting_on(&next.id).is_empty();
        let id = next.id.clone();
        self.plan_body(request.party.clone(), Body::Connection(Arc::new(next)));
        let consequences = consumers_following(&id, &self.planned_records(&world.records));
        Ok(Preview { acts, consequences, ..Preview::default() })
    }

    /// Records the connection, and refreshes the apps that are wired to it.
    pub async fn connect(self: &Arc<Self>, request: &ConnectionRequest, control: &Control) -> Outcome<Arc<Connection>> {
        let patience = control.all_patience();
        let storing = || async {
            let held = self.lease(Key::Party(request.party.clone()), control).await?;
            let checking = async {
                let seen = self.observe().await?;
                let next = request.next(self, &seen.world.records, &seen.world, false)?;
                self.check_connection(&next, control).await.map(|()| Arc::new(next))
            };
            let next = checking.await;
            if let Ok(next) = &next {
                held.stage(Some(Body::Connection(next.clone()))).await;
            }
            held.release(next).await
        };
        let outcome = loop {
            match storing().await {
                Ok(connection) => break Outcome::new(Some(connection), Diagnostics::default()),
                Err(errors) if self.waits_out(&errors, &patience).await => {}
                Err(errors) => break errors.into(),
            }
        };
        self.finish(&request.party, outcome, control).await
    }

    /// Like removing an app. Its id stays, so that its consumers find their data again; its secrets go.
    pub(crate) async fn remove_connection(
        self: &Arc<Self>,
        party: &Party,
        right: Right<'_>,
        control: &Control,
    ) -> Result<Diagnostics> {
        let held = self.lease(Key::Party(party.clone()), control).await?;
        let removing = async {
            let Some(Body::Connection(stored)) = held.body().await else { return Ok(Diagnostics::default()) };
            match (stored.phase, right) {
                (Phase::Live, Right::Token(token)) if token != stored.title.token => {
                    return Ok(left_alone(party, &stored.title));
                }
                (Phase::Live, Right::Unneeded) | (Phase::Destroyed, _) => return Ok(Diagnostics::default()),
                _ => self.check_right(party, right, &*self.observe().await?)?,
            }
            let mut connection = Connection { phase: Phase::Released, ..Connection::clone(&stored) };
            connection.rebirths += u32::from(matches!(right, Right::Order { .. }));
            held.save(|| Body::Connection(Arc::new(connection.clone()))).await?;
            if self.see_off_consumers(party, right, control).await? == Some(Action::RemoveRuntime) {
                self.remove_hook_containers(&connection.id).await?;
                (connection.phase, connection.former) = (Phase::Destroyed, Vec::new());
                connection.endpoint.secrets.clear();
                held.stage(Some(Body::Connection(Arc::new(connection)))).await;
            }
            Ok(Diagnostics::default())
        };
        let result = removing.await;
        held.release(result).await
    }
}
