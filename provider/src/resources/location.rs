//! Where a resource lives: its target, tenant and environment.

use std::sync::Arc;

use plugwire_engine::{Control, Host, Target};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::{Address, Name, Party, Scope};
use plugwire_model::record::Records;
use plugwire_model::swarm::Mode;

use super::{Call, Plan};
use crate::plugin::schema::{Attribute, defaulted};
use crate::plugin::value::Value;
use crate::settings::parsed;

pub const NAMES: [&str; 4] = ["target", "mode", "tenant", "environment"];

pub fn attributes() -> Vec<Attribute> {
    vec![
        defaulted("target", "The engine. Default: the provider's."),
        defaulted("mode", "`engine` or `swarm`. Default: the provider's."),
        defaulted("tenant", "Default: the provider's."),
        defaulted("environment", "Default: the provider's."),
    ]
}

pub fn validate(config: &Value) -> Result<()> {
    let mut errors = Diagnostics::default();
    errors.keep(parsed::<Target>(config, "target"));
    errors.keep(parsed::<Mode>(config, "mode"));
    ["name", "tenant", "environment"].iter().for_each(|name| drop(errors.keep(parsed::<Name>(config, name))));
    errors.keep(parsed::<Address>(config, "app"));
    errors.finish().map(drop)
}

/// Sets in `state` the location that `config` gives or leaves to the provider.
pub fn fill(call: &Call, config: &Value, state: &mut Value) -> Result<()> {
    for name in NAMES.into_iter().filter(|name| config.entries().any(|(key, _)| key == *name)) {
        let value = if config[name].is_null() { call.session().default_of(name)? } else { config[name].clone() };
        state.set(name, value);
    }
    Ok(())
}

/// `None` while it or its mode is unknown.
fn target(state: &Value) -> Result<Option<Target>> {
    Ok(parsed::<Target>(state, "target")?.zip(parsed(state, "mode")?).map(|(target, mode)| target.in_mode(mode)))
}

/// `None` while a part of it is unknown.
pub fn scope(state: &Value) -> Result<Option<Scope>> {
    let (tenant, environment) = (parsed(state, "tenant")?, parsed(state, "environment")?);
    let is_known = state["tenant"].is_known() && state["environment"].is_known();
    Ok(is_known.then(|| Scope { tenant: tenant.unwrap_or_default(), environment: environment.unwrap_or_default() }))
}

/// The app that `name`, or else `app`, names. `None` while a part of it is unknown.
pub fn address(state: &Value) -> Result<Option<Address>> {
    let attribute = if state["app"].is_null() { "name" } else { "app" };
    let (Some(text), Some(scope)) = (state[attribute].text(), scope(state)?) else { return Ok(None) };
    Address::parse(text, &scope).map(Some).map_err(|errors| errors.on(&[attribute]))
}

pub fn known<T>(value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Diagnostic::error(Code::Internal, "a value that must be known by now is not").into())
}

impl Call {
    /// The app that a stored or fully planned state names. It becomes what this call's warnings are about.
    pub fn address(&self, state: &Value) -> Result<Address> {
        known(address(state)?).inspect(|address| self.is_about(address))
    }

    pub async fn host(&self, state: &Value) -> Result<Arc<Host>> {
        self.session().fleet.host(&known(target(state)?)?).await
    }

    /// For a create, waits for a host that may have been made in the same run.
    pub async fn host_to_apply(&self, prior: &Value, planned: &Value, control: &Control) -> Result<Arc<Host>> {
        if !prior.is_null() {
            return self.host(planned).await;
        }
        self.session().fleet.booted_host(&known(target(planned)?)?, control).await
    }

    /// The host to preview a plan on. `None` if it is unknown, or new and not up yet.
    pub async fn host_to_plan(&self, plan: &Plan) -> Result<Option<Arc<Host>>> {
        let Some(target) = target(&plan.planned)? else { return Ok(None) };
        match self.session().fleet.host(&target).await {
            Err(errors)
                if target.may_be_booting(&errors)
                    && (plan.prior.is_null() || plan.prior["target"] != plan.planned["target"]) =>
            {
                let wait = |error: Diagnostic| Diagnostic {
                    detail: format!("{}\nThe apply waits up to two minutes for it.", error.detail),
                    ..error
                };
                self.warn(errors.map(wait).map(Diagnostic::into_warning));
                Ok(None)
            }
            host => host.map(Some),
        }
    }

    /// Any manager of a Swarm serves. If the stored one does not, and the provider now names one that has this very
    /// deployment, the state follows it there.
    pub async fn follow_manager(&self, state: Value) -> Value {
        let mut moved = state.clone();
        moved.set("target", self.session().default_of("target").unwrap_or_default());
        let records = async |state: &Value| self.host(state).await?.known_records().await;
        if state["mode"].text() != Some("swarm") || moved == state || records(&state).await.is_ok() {
            return state;
        }
        let has_it = |records: Records| {
            let mut ids = records.apps.values().map(|app| &app.id).chain(records.connections.values().map(|it| &it.id));
            ids.any(|id| Some(&**id) == deployment_id(&state))
        };
        if records(&moved).await.is_ok_and(has_it) { moved } else { state }
    }

    /// Splits `ID` or `ID,TARGET`, and gives a state with the target and the provider's tenant and environment.
    pub fn begin_import<'a>(&self, id: &'a str) -> Result<(&'a str, Value)> {
        let (id, target) = id.split_once(',').map_or((id, None), |(id, target)| (id, Some(target)));
        let mut state = Value::Null;
        fill(self, &Value::map(NAMES.map(|name| (name, target.filter(|_| name == "target")))), &mut state)?;
        Ok((id, state))
    }
}

impl Plan {
    /// Fills in the location, and calls for a replacement if `identity` or the engine changes.
    /// `party` says whose record to look for under a new address.
    pub async fn locate(
        &mut self,
        call: &Call,
        identity: fn(&Value) -> Result<Option<Party>>,
        attribute: &'static str,
    ) -> Result<Option<Party>> {
        fill(call, &self.config, &mut self.planned)?;
        let party = identity(&self.planned)?;
        party.iter().for_each(|party| call.is_about(party));
        if self.prior.is_null() {
            return Ok(party);
        }
        let differs = |name: &&str| self.prior[name] != self.planned[name];
        if party != identity(&self.prior)? {
            self.replaced_by = [attribute, "tenant", "environment"].into_iter().filter(differs).collect();
        } else if differs(&"mode") {
            self.replaced_by.push("mode");
        } else if differs(&"target") && !self.is_same_engine(call, party.as_ref()).await? {
            self.replaced_by.push("target");
        }
        Ok(party)
    }

    /// An id is made once, on one engine, so finding it means that only the address is new.
    async fn is_same_engine(&self, call: &Call, party: Option<&Party>) -> Result<bool> {
        let (Some(party), true) = (party, self.planned["target"].is_known()) else { return Ok(false) };
        // A host that does not answer is not taken for a different one: that would destroy what runs on the old.
        let records = call.host(&self.planned).await?.known_records().await?;
        let id = deployment_id(&self.prior);
        Ok(records.standing(party).is_some_and(|(found, _)| Some(found) == id))
    }
}

fn deployment_id(state: &Value) -> Option<&str> {
    state["id"].text()?.split('/').next()
}

pub fn app_party(state: &Value) -> Result<Option<Party>> {
    Ok(address(state)?.map(Party::App))
}
