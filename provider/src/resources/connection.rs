//! `plugwire_connection`.

use plugwire_engine::{ConnectionRequest, off_thread};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::digest;
use plugwire_model::identity::{Party, check_variable, check_word};
use plugwire_model::minting::Minting;
use plugwire_model::record::{Connection, Endpoint, Phase};

use super::location::{self, known};
use super::{
    Call, Note, Plan, Resource, TOKEN, app_config, check_digest, timeouts_attribute, token_attribute, validate_timeouts,
};
use crate::plugin::schema::Type::{Bool, Text, TextMap};
use crate::plugin::schema::{Schema, computed, optional, required};
use crate::plugin::value::Value;
use crate::settings::{invalid, parsed};

pub struct ConnectionResource;

fn party(state: &Value) -> Result<Option<Party>> {
    Ok(parsed(state, "tenant")?.zip(parsed(state, "name")?).map(|(tenant, name)| Party::Connection { tenant, name }))
}

fn endpoint(config: &Value) -> Result<Endpoint> {
    let mut errors = Diagnostics::default();
    let socket_name = config["socket"].text().unwrap_or("unknown");
    errors.keep(check_word("socket", socket_name).map_err(|error| error.on(&["socket"])));
    let secrets = errors.keep(app_config::secrets(config)).unwrap_or_default();
    for (name, _) in config["values"].entries() {
        errors.keep(check_variable(name).map_err(|error| error.on(&["values", name])));
        if secrets.contains_key(name) {
            errors.extend(invalid(&["values", name], "It is in `secrets` too. Keep one."));
        }
    }
    let values = config["values"].text_map();
    errors.finish().map(|_| Endpoint {
        socket_name: socket_name.into(),
        values,
        secrets,
        holds_data: false,
        source: None,
        minting: None,
    })
}

async fn request(call: &Call, party: Party, prior: &Value, config: &Value) -> Result<ConnectionRequest> {
    let (mut endpoint, origin, options) =
        (endpoint(config)?, app_config::origin(config), call.session().fleet.options.clone());
    if origin.source.is_some() {
        let reading = move || {
            let minting = Minting::read(&origin.open()?, &endpoint).map_err(|errors| errors.on(&["source"]))?;
            let source = Some(
                origin.identify(digest::of(&minting), &options.images, |service| service == minting.socket.service),
            );
            Result::<_>::Ok(Endpoint { source, minting: Some(minting), ..endpoint })
        };
        endpoint = off_thread(reading).await?;
    }
    endpoint.holds_data = match (&config["holds_data"], &endpoint.minting) {
        (Value::Bool(given), _) => *given,
        (_, Some(minting)) => minting.socket.holds_data,
        _ => call.session().fleet.options.catalogs.holds_data(&endpoint.socket_name)?,
    };
    Ok(ConnectionRequest { party, claim: call.claim(prior), endpoint, secrets_supplied: !config["secrets"].is_null() })
}

fn refresh(state: &mut Value, connection: &Connection) {
    let Endpoint { socket_name, values, source, .. } = &connection.endpoint;
    if state["values"].text_map() != *values {
        state.set("values", Value::map(values.clone()));
    }
    state.set("socket", &**socket_name);
    state.set("source_digest", source.as_ref().map(|source| &*source.digest));
    state.set("id", &*connection.id);
    state.set(TOKEN, &*connection.title.token);
    state.set("status", "registered");
}

#[tonic::async_trait]
impl Resource for ConnectionResource {
    fn schema(&self) -> Schema {
        let own = vec![
            required("name", Text, "Apps of the same tenant are wired to it as `@name`."),
            required("socket", Text, "The kind of thing that it is. Plugs that ask for this name fit."),
            optional("values", TextMap, "Its settings, such as `host` and `port`."),
            optional("secrets", TextMap, "Its secret settings. They are in no plan or state.").write_only(),
            optional(
                "source",
                Text,
                "A folder, or `builtin:NAME`, whose socket says what an edge gets, such as a login of its own. Without it, every consumer gets `values` and `secrets` themselves.",
            ),
            optional(
                "holds_data",
                Bool,
                "Whether apps keep data there, so that moving a plug away takes consent. Default: as the source's socket says; without a source, true if a catalogue entry offers the same kind.",
            ),
            timeouts_attribute(),
            computed("id", Text, "Made once. It outlives edits, destroy and re-create."),
            computed("ref", Text, "The value for an app's `integrations`. It is known at plan."),
            computed("status", Text, "`registered`. A plan shows it as unknown when a secret changes."),
            computed("source_digest", Text, "A digest of the source. It binds a saved plan to it."),
            token_attribute(),
        ];
        let location = location::attributes().into_iter().filter(|attribute| attribute.name != "environment");
        let description = "Something outside the target that apps can be wired to, such as a managed database.";
        Schema { description, attributes: own.into_iter().chain(location).collect() }
    }

    fn validate(&self, _: &Call, config: &Value) -> Result<()> {
        let mut errors = Diagnostics::default();
        errors.keep(location::validate(config));
        errors.keep(validate_timeouts(config));
        errors.keep(endpoint(config));
        errors.finish().map(drop)
    }

    async fn read(&self, call: &Call, mut state: Value) -> Result<Value> {
        let Some(connection) = call.host(&state).await?.connection(&known(party(&state)?)?).await? else {
            return Ok(Value::Null);
        };
        if state[TOKEN].text() == Some(&connection.title.token) {
            refresh(&mut state, &connection);
        }
        Ok(state)
    }

    async fn plan(&self, call: &Call, plan: &mut Plan) -> Result<()> {
        let is_replacement = call.session().knows(&plan.note.mark);
        let party = plan.locate(call, party, "name").await?;
        plan.leave_to_create(&["id", TOKEN]);
        plan.planned.set("ref", plan.config["name"].text().map_or(Value::Unknown, |name| format!("@{name}").into()));
        plan.planned.set("source_digest", (!plan.config["source"].is_null()).then_some(Value::Unknown));
        let mut acts = true;
        if let Some(party) = party {
            plan.declare(call.session(), &format!("the connection `{party}`"), &["name"])?;
            let is_known = plan.config.entries().all(|(name, value)| name == "target" || value.is_known())
                && call.session().is_known();
            let request =
                if is_known { Some(request(call, party.clone(), &plan.prior, &plan.config).await?) } else { None };
            if let Some(request) = &request {
                plan.planned.set("source_digest", request.endpoint.source.as_ref().map(|source| &*source.digest));
            }
            match (if plan.replaced_by.is_empty() { call.host_to_plan(plan).await? } else { None }, request) {
                (Some(host), Some(request)) => {
                    acts = call.announce(host.preview_connection(&request, is_replacement).await)?
                }
                (Some(host), None) => host.plan_unknown(&party),
                (None, _) => {}
            }
        }
        if acts || plan.planned != plan.prior {
            plan.planned.set("status", Value::Unknown);
        }
        Ok(())
    }

    async fn apply(&self, call: &Call, prior: &Value, config: &Value, mut planned: Value) -> Result<Value> {
        let (party, control) = (known(party(&planned)?)?, call.apply_control(prior, &planned)?);
        call.is_about(&party);
        let request = request(call, party, prior, config).await?;
        check_digest(&planned, request.endpoint.source.as_ref())?;
        let host = call.host_to_apply(prior, &planned, &control).await?;
        refresh(&mut planned, &*call.conclude(host.connect(&request, &control).await)?);
        Ok(planned)
    }

    async fn delete(&self, call: &Call, prior: &Value, _: Note) -> Result<()> {
        let (party, token) = (known(party(prior)?)?, known(prior[TOKEN].text())?);
        call.is_about(&party);
        call.conclude(call.host(prior).await?.destroy(&party, token, &call.control(prior, "delete")?).await)
    }

    async fn import(&self, call: &Call, id: &str) -> Result<Value> {
        let (id, mut state) = call.begin_import(id)?;
        let (tenant, name) = id.split_once('/').map_or((None, id), |(tenant, name)| (Some(tenant), name));
        tenant.into_iter().for_each(|tenant| state.set("tenant", tenant));
        let name = name.trim_start_matches('@');
        state.set("name", name);
        state.set("ref", format!("@{name}"));
        let (party, records) = (known(party(&state)?)?, call.host(&state).await?.known_records().await?);
        let connection = records.connections.get(&party).filter(|found| found.phase == Phase::Live);
        let connection = connection.ok_or_else(|| {
            Diagnostic::error(Code::AppMissing, format!("`{party}` is not registered on this target"))
        })?;
        refresh(&mut state, connection);
        let builtin = connection.endpoint.source.as_ref().and_then(|source| source.builtin.as_ref());
        state.set("source", builtin.map(|name| format!("builtin:{name}")));
        Ok(state)
    }
}
