//! `plugwire_app`.

use plugwire_engine::{Inspection, Request, off_thread};
use plugwire_model::change::{Change, Declaration, taken_over};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::gateway::{self, RouteTls};
use plugwire_model::identity::{Address, Party};
use plugwire_model::plan::Reason;
use plugwire_model::record::App;
use plugwire_model::report::{Proposal, Receipt};
use plugwire_model::rows::HostKey;
use plugwire_model::text::things;
use plugwire_model::{check, draft};

use super::app_config::{self, SOURCE_INPUTS};
use super::location::{self, known};
use super::{Call, Note, Plan, Resource, TOKEN, check_digest, maps, validate_timeouts};
use crate::plugin::schema::Schema;
use crate::plugin::value::Value;

pub struct AppResource;

#[tonic::async_trait]
impl Resource for AppResource {
    fn schema(&self) -> Schema {
        app_config::schema()
    }

    fn validate(&self, _: &Call, config: &Value) -> Result<()> {
        let mut errors = Diagnostics::default();
        errors.keep(location::validate(config));
        errors.keep(validate_timeouts(config));
        let spec = errors.keep(app_config::spec(config, &Default::default()));
        if let Some(spec) = spec.filter(|_| ["source", "files", "profiles"].iter().all(|name| config[name].is_known()))
        {
            let address = location::address(config).ok().flatten().map_or_else(|| "app".parse(), Ok)?;
            let survey =
                app_config::origin(config).open().and_then(|folder| draft::survey(&folder, &address, &spec, &[]));
            if let Some(survey) = errors.keep(survey).filter(|_| config["vars"].is_known()) {
                errors.extend(check::services(&survey.project, &survey.wiring, &spec.rows));
            }
        }
        errors.finish().map(drop)
    }

    async fn read(&self, call: &Call, mut state: Value) -> Result<Value> {
        let address = call.address(&state)?;
        let (app, mut drift) = match call.host(&state).await?.inspect(&address).await? {
            Inspection::Unrecorded => return Ok(with_drift(state, vec![Reason::RecordLost.to_string()])),
            Inspection::Found { app, drift, is_present: true, warnings } => {
                call.warn(warnings);
                (app, drift.iter().map(Reason::to_string).collect::<Vec<_>>())
            }
            Inspection::Found { .. } | Inspection::Absent => return Ok(Value::Null),
        };
        if !app.title.token.is_empty() && state[TOKEN].text() != Some(&app.title.token) {
            return Ok(with_drift(state, vec![taken_over(&Party::App(address), &app.title).summary]));
        }
        if let Some(applied) = &app.applied {
            let changed_rows = maps::refresh_all(&mut state, &applied.spec.rows, &address.scope);
            // An import has no rows to differ from.
            drift.extend(changed_rows.into_iter().filter(|_| !state["status"].is_null()));
            app_config::refresh_settings(&mut state, &applied.spec.settings)?;
            state.set("source_digest", &*applied.spec.source.digest);
            state.set("urls", stored_urls(&state, &app));
        }
        Ok(with_drift(state, drift))
    }

    async fn plan(&self, call: &Call, plan: &mut Plan) -> Result<()> {
        let session = call.session();
        let is_replacement = session.knows(&plan.note.mark);
        let party = plan.locate(call, location::app_party, "name").await?;
        let address = location::address(&plan.planned)?;
        plan.leave_to_create(&["id", TOKEN]);
        plan.planned.set("ref", address.as_ref().map_or(Value::Unknown, |address| address.qualified().into()));
        if let Some(party) = &party {
            plan.declare(session, &format!("the app `{party}`"), &["name"])?;
        }

        let config = with_location(&plan.config, &plan.planned);
        let request = match address.filter(|_| SOURCE_INPUTS.iter().all(|name| config[name].is_known())) {
            Some(address) => Some(request(call, address, &plan.prior, &config).await?),
            None => None,
        };
        let source = request.as_ref().and_then(|request| request.source.as_ref());
        plan.planned.set("source_digest", source.map_or(Value::Unknown, |source| source.id.digest.as_str().into()));

        if !plan.replaced_by.is_empty() {
            let part = |name: &str| plan.planned[name].text().unwrap_or("(not yet known)").to_owned();
            let swarm = if part("mode") == "swarm" { "the Swarm at " } else { "" };
            let to =
                format!("`{}/{}@{}` on {swarm}{}", part("tenant"), part("name"), part("environment"), part("target"));
            let before = known(location::app_party(&plan.prior)?)?;
            let moving = Proposal::Move {
                to,
                leaves_target: ["target", "mode"].iter().any(|it| plan.prior[it] != plan.planned[it]),
            };
            call.host(&plan.prior).await?.check_consent(&before, &moving).await?;
            plan.note.moving = Some(moving);
        }

        // A replacement is planned again, as a create.
        let host = if plan.replaced_by.is_empty() { call.host_to_plan(plan).await? } else { None };
        let acts = match (host, request.filter(|_| config.is_known() && session.is_known())) {
            (Some(host), Some(request)) => call.announce(host.preview(&request, is_replacement).await)?,
            (host, _) => {
                host.zip(party).inspect(|(host, party)| host.plan_unknown(party));
                true
            }
        };
        if acts || plan.planned != plan.prior {
            ["status", "drift", "receipt"].into_iter().for_each(|name| plan.planned.set(name, Value::Unknown));
            plan.planned.set("urls", planned_urls(call, plan));
        }
        Ok(())
    }

    async fn plan_delete(&self, call: &Call, prior: &Value) -> Result<()> {
        let party = Party::App(call.address(prior)?);
        call.warn(call.host(prior).await?.preview_destroy(&party).await?);
        Ok(())
    }

    async fn apply(&self, call: &Call, prior: &Value, config: &Value, mut planned: Value) -> Result<Value> {
        let (address, control) = (call.address(&planned)?, call.apply_control(prior, &planned)?);
        let request = request(call, address, prior, &with_location(config, &planned)).await?;
        check_digest(&planned, request.source.as_ref().map(|source| &source.id))?;
        let host = call.host_to_apply(prior, &planned, &control).await?;
        let mut outcome = host.converge(&request, &control).await;
        let receipt = outcome.receipt.take();
        let app = call.conclude(outcome)?;
        // The space keeps the CLIs from spreading the last receipt over a screen of each plan.
        planned.set("receipt", receipt.as_ref().map(|receipt| format!(" {}", serde_json::json!(receipt))));
        if !planned["urls"].is_known() {
            planned.set("urls", stored_urls(&planned, &app));
        }
        planned.set("id", &*app.id);
        planned.set(TOKEN, &*app.title.token);
        Ok(with_drift(planned, receipt.map(|receipt| receipt.pending).unwrap_or_default()))
    }

    async fn delete(&self, call: &Call, prior: &Value, note: Note) -> Result<()> {
        let (party, token) = (Party::App(call.address(prior)?), known(prior[TOKEN].text())?);
        let host = call.host(prior).await?;
        if let Some(moving) = &note.moving {
            host.check_consent(&party, moving).await?;
        }
        let outcome = host.destroy(&party, token, &call.control(prior, "delete")?).await;
        let receipt = outcome.done.and(outcome.receipt.as_ref());
        if let Some(Receipt { kept, .. }) = receipt.filter(|receipt| !receipt.kept.is_empty()) {
            let [target, mode] = ["target", "mode"].map(|name| prior[name].text().unwrap_or_default());
            let purge = format!("plugwire purge {party} --target {target} --mode {mode}");
            let advice = format!("Creating it again finds {}. To delete that:\n\n  {purge}", things(kept));
            call.warn(Diagnostic::warning(Code::Preserved, format!("the data of `{party}` is kept")).detail(advice));
        }
        call.conclude(outcome)
    }

    async fn import(&self, call: &Call, id: &str) -> Result<Value> {
        let (id, mut state) = call.begin_import(id)?;
        let address = Address::parse(id, &known(location::scope(&state)?)?)?;
        let records = call.host(&state).await?.known_records().await?;
        let app = records.apps.get(&address).filter(|app| app.is_live());
        let app = app.ok_or_else(|| {
            Diagnostic::error(Code::AppMissing, format!("`{address}` is not deployed on this target"))
                .detail("One that was destroyed, released or never completed needs no import: applying takes it over.")
        })?;
        describe(&mut state, app);
        state.set(TOKEN, &*app.title.token);
        state.set(
            "source",
            app.spec().and_then(|spec| spec.source.builtin.as_ref()).map(|name| format!("builtin:{name}")),
        );
        Ok(state)
    }

    fn relocate(&self, config: &Value, errors: Diagnostics) -> Diagnostics {
        errors.map(|mut error| {
            let is_given = error.place.as_ref().is_some_and(|place| !config["files"][&place.file].is_null());
            if error.setting == ["source"] && (is_given || config["source"].is_null() && !config["files"].is_null()) {
                error.setting = vec!["files".into()];
            }
            error
        })
    }
}

/// Sets the attributes that name the app.
pub fn describe(state: &mut Value, app: &App) {
    let Address { name, scope } = &app.address;
    let names =
        [("name", name.as_str()), ("tenant", scope.tenant.as_str()), ("environment", scope.environment.as_str())];
    names
        .into_iter()
        .chain([("id", &*app.id), ("ref", &app.address.qualified())])
        .for_each(|(key, text)| state.set(key, text));
}

pub fn with_drift(mut state: Value, drift: Vec<String>) -> Value {
    state.set("status", if drift.is_empty() { "healthy" } else { "drifted" });
    state.set("drift", Value::list(drift));
    state
}

/// The configuration, which alone has the secrets, with the location that the plan resolved.
fn with_location(config: &Value, planned: &Value) -> Value {
    let mut config = config.clone();
    location::NAMES.into_iter().for_each(|name| config.set(name, planned[name].clone()));
    config
}

/// Turns the prior state and the configuration into adds and removals, for the same merge that every interface uses.
async fn request(call: &Call, address: Address, prior: &Value, config: &Value) -> Result<Request> {
    let spec = app_config::spec(config, &address.scope)?;
    let tokens = maps::rows(prior, &address.scope)?.diff(&spec.rows);
    let (origin, options) = (app_config::origin(config), call.session().fleet.options.clone());
    let reading = move || origin.read(&address, &spec, &options.images).map(|source| (address, spec, source));
    let (address, spec, source) = off_thread(reading).await?;
    let declaration = Declaration { source: source.id.clone(), tokens, secrets: spec.secrets, settings: spec.settings };
    Ok(Request::new(&address, Change::Own { claim: call.claim(prior), declaration }).with_source(Some(source)))
}

/// By the keys of `hosts`, as the user spells them.
fn urls(state: &Value, url: impl Fn(&HostKey) -> Option<String>) -> Value {
    Value::map(state["hosts"].texts().filter_map(|(text, _)| Some((text, url(&text.parse().ok()?)?))))
}

fn stored_urls(state: &Value, app: &App) -> Value {
    urls(state, |key| app.applied.as_ref()?.urls.get(key).cloned())
}

/// Without a `gateway` attribute the gateway's ports are a live fact, which a plan may not promise.
fn planned_urls(call: &Call, plan: &Plan) -> Value {
    let (session, hosts) = (call.session(), &plan.planned["hosts"]);
    let from = |settings: &gateway::Settings| urls(&plan.planned, |key| Some(settings.url(key, &RouteTls::default())));
    match &session.fleet.options.gateway.settings {
        _ if !hosts.is_known() => Value::Unknown,
        _ if hosts.texts().next().is_none() => from(&Default::default()),
        Some(settings) if session.config["gateway"].is_known() => from(settings),
        None if *hosts == plan.prior["hosts"] => plan.prior["urls"].clone(),
        _ => Value::Unknown,
    }
}
