//! `plugwire_integrations` and `plugwire_deployment_host`: rows of an app that are declared somewhere else.

use plugwire_engine::{Request, check_certificate};
use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::gateway::{Certificate, RouteTls};
use plugwire_model::identity::{Address, Scope};
use plugwire_model::record::{App, Guest};
use plugwire_model::rows::{HostKey, Integrations, Rows, Upstream};
use plugwire_model::secret::Secret;

use super::location::{self, known};
use super::{Call, Note, Plan, Resource, TOKEN, maps, timeouts_attribute, token_attribute, validate_timeouts};
use crate::plugin::schema::Type::{Number, Text, TextMap};
use crate::plugin::schema::{Schema, computed, optional, required};
use crate::plugin::value::Value;
use crate::settings::{self, invalid};

pub enum GuestResource {
    Integrations,
    Host,
}

impl GuestResource {
    /// The rows that are known.
    fn rows(&self, state: &Value, scope: &Scope) -> Result<Rows> {
        let (Self::Host, Some(hostname)) = (self, state["hostname"].text()) else { return maps::rows(state, scope) };
        let path = state["path"].text().unwrap_or_default().trim_start_matches('/');
        let bare = hostname.parse::<HostKey>().map_err(|errors| errors.on(&["hostname"]))?;
        if !bare.path.is_empty() {
            return Err(invalid(&["hostname"], "Put the path in `path`."));
        }
        let key = format!("{bare}/{path}").parse().map_err(|errors: Diagnostics| errors.on(&["path"]))?;
        let port = settings::port(&state["port"], &["port"])?;
        let upstream = settings::parsed::<Upstream>(state, "service")?;
        if upstream.as_ref().is_some_and(|upstream| upstream.port.is_some()) {
            return Err(invalid(&["service"], "Put the port in `port`."));
        }
        Ok(Rows {
            hosts: upstream.map(|upstream| (key, Upstream { port, ..upstream })).into_iter().collect(),
            ..Rows::default()
        })
    }

    fn request(&self, call: &Call, address: Address, prior: &Value, config: &Value) -> Result<Request> {
        let tokens = self.rows(prior, &address.scope)?.diff(&self.rows(config, &address.scope)?);
        Ok(Request::new(&address, Change::Guest { claim: call.claim(prior), tokens, tls: tls(config)? }))
    }

    /// Brings the state to what the guest holds.
    fn refresh(&self, state: &mut Value, app: &App, guest: &Guest) -> Result<()> {
        state.set("id", format!("{}/{}", app.id, guest.title.token));
        state.set(TOKEN, &*guest.title.token);
        let Some((key, upstream)) = guest.rows.hosts.first_key_value() else {
            maps::refresh::<Integrations>(state, &guest.rows.integrations, &app.address.scope);
            return Ok(());
        };
        if self.rows(state, &app.address.scope)? != guest.rows {
            state.set("hostname", &*key.hostname);
            state.set("path", Some(&*key.path).filter(|path| !path.is_empty()));
            state.set("service", &*upstream.service);
            state.set("port", upstream.port.map(|port| Value::Integer(port.into())));
        }
        state.set("tls", serde_json::json!(guest.tls.mode));
        state.set("certificate", guest.tls.certificate.as_ref().map(|own| &*own.chain));
        state.set("url", app.applied.as_ref().and_then(|applied| applied.urls.get(key).cloned()));
        Ok(())
    }
}

fn tls(config: &Value) -> Result<RouteTls> {
    let mode = settings::tls(&config["tls"], &["tls"])?;
    let (chain, key) = (&config["certificate"], &config["private_key"]);
    if chain.is_known() && key.is_known() && chain.is_null() != key.is_null() {
        return Err(invalid(&["certificate"], "Give `certificate` and `private_key` together."));
    }
    let certificate =
        chain.text().zip(key.text()).map(|(chain, key)| Certificate { chain: chain.into(), key: Secret::new(key) });
    if certificate.is_some() && mode.is_some() {
        return Err(invalid(&["tls"], "Leave it out: the route has its own certificate."));
    }
    if let Some((certificate, hostname)) = certificate.as_ref().zip(config["hostname"].text()) {
        check_certificate(certificate, hostname).map_err(|errors| errors.on(&["certificate"]))?;
    }
    Ok(RouteTls { mode, certificate })
}

fn keys(rows: &Rows) -> impl Iterator<Item = (&'static str, String)> {
    let integrations = rows.integrations.keys().map(|plug| ("integrations", plug.clone()));
    integrations.chain(rows.hosts.keys().map(|key| ("hosts", key.to_string())))
}

/// The guest that holds any of these rows.
fn holder<'a>(app: &'a App, rows: &Rows) -> Option<&'a Guest> {
    app.spec()?.guests.iter().find(|guest| keys(&guest.rows).any(|held| keys(rows).any(|key| key == held)))
}

#[tonic::async_trait]
impl Resource for GuestResource {
    fn schema(&self) -> Schema {
        let (description, own) = match self {
            Self::Integrations => (
                "Edges of an app, declared apart from it: by another module or team, or to close a cycle between two apps.",
                vec![required(
                    "integrations",
                    TextMap,
                    "Plug to provider. A required plug must be wired by the app itself.",
                )],
            ),
            Self::Host => (
                "One route to an app, declared apart from it, with TLS settings of its own.",
                vec![
                    required("hostname", Text, "The name to serve."),
                    optional("path", Text, "A prefix, such as `/api`. It is passed on as it is."),
                    required("service", Text, "The service that gets the requests."),
                    optional("port", Number, "Default: the service's only port, or 80."),
                    optional("tls", Text, "`auto`, `internal` or `off`. Default: the gateway's."),
                    optional("certificate", Text, "A PEM chain to serve, leaf first."),
                    optional("private_key", Text, "The certificate's PEM key. It is in no plan or state.").write_only(),
                    computed("url", Text, "Where the route is served. It is null while the app is destroyed."),
                ],
            ),
        };
        let shared = vec![
            required("app", Text, "The app's `ref`, or `[tenant/]name[@environment]`."),
            timeouts_attribute(),
            computed("id", Text, "The app's id and this resource's token."),
            token_attribute(),
        ];
        Schema { description, attributes: [own, shared, location::attributes()].concat() }
    }

    fn validate(&self, _: &Call, config: &Value) -> Result<()> {
        let mut errors = Diagnostics::default();
        errors.keep(location::validate(config));
        errors.keep(validate_timeouts(config));
        errors.keep(self.rows(config, &Scope::default()));
        errors.keep(tls(config));
        errors.finish().map(drop)
    }

    async fn read(&self, call: &Call, mut state: Value) -> Result<Value> {
        let address = call.address(&state)?;
        let (rows, records) = (self.rows(&state, &address.scope)?, call.host(&state).await?.known_records().await?);
        let Some(app) = records.apps.get(&address) else { return Ok(Value::Null) };
        match app.spec().and_then(|spec| spec.guest(state[TOKEN].text()?)) {
            Some(guest) => self.refresh(&mut state, app, guest)?,
            // Rows that another resource took over are not created again, which would take them back.
            None if rows == Rows::default() || holder(app, &rows).is_some() => {}
            None => return Ok(Value::Null),
        }
        Ok(state)
    }

    async fn plan(&self, call: &Call, plan: &mut Plan) -> Result<()> {
        let is_replacement = call.session().knows(&plan.note.mark);
        plan.locate(call, location::app_party, "app").await?;
        plan.leave_to_create(&["id", TOKEN]);
        let mut acts = true;
        if let Some(address) = location::address(&plan.planned)?.filter(|_| plan.replaced_by.is_empty()) {
            for (map, key) in keys(&self.rows(&plan.config, &address.scope)?) {
                plan.declare(call.session(), &format!("`{key}` in `{map}` of `{address}`"), &[map, &key])?;
            }
            let can_tell = plan.config.is_known() && call.session().is_known() && !is_replacement;
            if let Some(host) = call.host_to_plan(plan).await?.filter(|_| can_tell) {
                acts =
                    call.announce(host.preview(&self.request(call, address, &plan.prior, &plan.config)?, false).await)?;
            }
        }
        if matches!(self, Self::Host) && (acts || plan.planned != plan.prior) {
            plan.planned.set("url", Value::Unknown);
        }
        Ok(())
    }

    /// Nothing but a lack of consent stands in the way of deleting a row.
    async fn plan_delete(&self, call: &Call, prior: &Value) -> Result<()> {
        let request = self.request(call, call.address(prior)?, prior, &Value::Null)?;
        let host = call.host(prior).await?;
        match host.preview(&request, false).await {
            Err(errors) if errors.has(Code::ConsentNeeded) => Err(errors),
            _ => host.check_withdrawal(&request).await,
        }
    }

    async fn apply(&self, call: &Call, prior: &Value, config: &Value, mut planned: Value) -> Result<Value> {
        let (request, control) =
            (self.request(call, call.address(&planned)?, prior, config)?, call.apply_control(prior, &planned)?);
        let app =
            call.conclude(call.host_to_apply(prior, &planned, &control).await?.converge(&request, &control).await)?;
        let Change::Guest { claim, .. } = &request.change else { unreachable!("the request was made above") };
        let unstored = Guest { title: claim.title().clone(), ..Guest::default() };
        self.refresh(
            &mut planned,
            &app,
            app.spec().and_then(|spec| spec.guest(&claim.title().token)).unwrap_or(&unstored),
        )?;
        Ok(planned)
    }

    async fn delete(&self, call: &Call, prior: &Value, _: Note) -> Result<()> {
        let (address, host) = (call.address(prior)?, call.host(prior).await?);
        if !host.known_records().await?.apps.contains_key(&address) {
            return Ok(());
        }
        let request = self.request(call, address, prior, &Value::Null)?;
        call.conclude(host.converge(&request, &call.control(prior, "delete")?).await).map(drop)
    }

    async fn import(&self, call: &Call, id: &str) -> Result<Value> {
        let (id, mut state) = call.begin_import(id)?;
        let form = "The id is `[tenant/]name[@environment]:KEY`, where KEY is a plug or a `hostname[/path]` that such a \
                    resource declared.";
        let missing = || Diagnostic::error(Code::AppMissing, format!("there is no such row as {id:?}")).detail(form);
        let (app, key) = id.split_once(':').ok_or_else(missing)?;
        let address = Address::parse(app, &known(location::scope(&state)?)?)?;
        let wanted = match self {
            Self::Integrations => ("integrations", key.to_owned()),
            Self::Host => ("hosts", key.parse::<HostKey>()?.to_string()),
        };
        let records = call.host(&state).await?.known_records().await?;
        let app = records.apps.get(&address).ok_or_else(missing)?;
        let mut guests = app.spec().into_iter().flat_map(|spec| &spec.guests);
        let guest = guests.find(|guest| keys(&guest.rows).any(|held| held == wanted)).ok_or_else(missing)?;
        state.set("app", address.qualified());
        self.refresh(&mut state, app, guest)?;
        Ok(state)
    }

    fn relocate(&self, _: &Value, errors: Diagnostics) -> Diagnostics {
        errors.map(|mut error| {
            match error.setting.first().map(String::as_str) {
                Some("hosts") => {
                    error.setting = vec![if error.code == Code::ServiceUnknown { "service" } else { "hostname" }.into()]
                }
                Some("source" | "name") => error.setting = vec!["app".into()],
                _ => {}
            }
            error
        })
    }
}
