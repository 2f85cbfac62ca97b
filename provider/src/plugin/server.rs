//! The RPCs. Each decodes, delegates and encodes.

use std::sync::{Arc, Mutex};

use plugwire_engine::{Stop, lock};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_proto::tfplugin6::attribute_path::{Step, step::Selector};
use plugwire_proto::tfplugin6::{self as wire, provider_server::Provider};
use tonic::{Request, Response, Status};

use super::schema::STATE_VERSION;
use super::value::Value;
use crate::resources::{self, Call, Lookup, Plan, Resource};
use crate::session::Session;
use crate::settings;

type Reply<T> = std::result::Result<Response<T>, Status>;

#[derive(Clone, Default)]
pub struct Server {
    session: Arc<Mutex<Option<Arc<Session>>>>,
    stop: Stop,
    /// Read-locked by each call while it runs.
    calls: Arc<tokio::sync::RwLock<()>>,
}

impl Server {
    pub async fn close(&self) {
        let session = lock(&self.session).take();
        if let Some(session) = session {
            session.fleet.close().await;
        }
    }

    /// Stops what is under way, and waits until it has ended.
    pub async fn wind_down(&self) {
        self.stop.request();
        drop(self.calls.write().await);
    }

    /// Runs a handler as a task of its own, so that it is finished even if the CLI hangs up.
    async fn handle<T, F>(&self, handler: impl FnOnce(Call) -> F) -> (Option<T>, Vec<wire::Diagnostic>)
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let call = Call::new(lock(&self.session).clone(), self.stop.clone());
        let (running, work) = (self.calls.clone().read_owned().await, handler(call.clone()));
        let task = tokio::spawn(async move { (work.await, running).0 });
        let result = task.await.unwrap_or_else(|error| Err(crash(error).into()));
        let mut diagnostics = Diagnostics::default();
        let value = diagnostics.keep(result);
        diagnostics.extend(call.take_notes());
        (value, diagnostics.0.iter().map(|diagnostic| to_wire(diagnostic, &call.subject())).collect())
    }

    async fn validate_lookup(
        &self,
        request: wire::ConfigRequest,
        find: fn(&str) -> Result<&'static dyn Lookup>,
    ) -> Reply<wire::Findings> {
        let (_, diagnostics) =
            self.handle(|_| async move { find(&request.type_name)?.validate(&decode(request.config)?) }).await;
        Ok(Response::new(wire::Findings { diagnostics }))
    }

    async fn look_up(
        &self,
        request: wire::ConfigRequest,
        find: fn(&str) -> Result<&'static dyn Lookup>,
    ) -> (Option<wire::DynamicValue>, Vec<wire::Diagnostic>) {
        self.handle(|call| async move {
            let lookup = find(&request.type_name)?;
            Ok(encode(lookup.schema().conform(lookup.read(&call, decode(request.config)?).await?)))
        })
        .await
    }
}

fn crash(error: tokio::task::JoinError) -> Diagnostic {
    // A formatted panic message could quote a secret; a literal one cannot.
    let words = error.try_into_panic().ok().and_then(|payload| payload.downcast_ref::<&str>().copied());
    Diagnostic::error(Code::Internal, "Plugwire crashed").detail(format!(
        "{}\nPlease report this. Applying again is safe.",
        words.unwrap_or("TF_LOG=debug shows where.")
    ))
}

fn decode(value: Option<wire::DynamicValue>) -> Result<Value> {
    Value::decode(&value.unwrap_or_default().msgpack).map_err(malformed)
}

fn malformed(cause: impl ToString) -> Diagnostics {
    Diagnostic::error(Code::Internal, "the CLI sent a value that cannot be read").detail(cause.to_string()).into()
}

fn encode(value: Value) -> wire::DynamicValue {
    wire::DynamicValue { msgpack: value.encode() }
}

fn encode_state(resource: &dyn Resource, value: Value) -> wire::DynamicValue {
    encode(resource.schema().conform(value))
}

fn path(setting: &[impl ToString]) -> wire::AttributePath {
    let selector = |(depth, name): (usize, String)| {
        if depth == 0 { Selector::AttributeName(name) } else { Selector::ElementKeyString(name) }
    };
    let selectors = setting.iter().map(ToString::to_string).enumerate().map(selector);
    wire::AttributePath { steps: selectors.map(|selector| Step { selector: Some(selector) }).collect() }
}

/// The CLI shows only one of the warnings that share a summary, so each names its subject.
fn to_wire(diagnostic: &Diagnostic, subject: &str) -> wire::Diagnostic {
    use wire::diagnostic::Severity::{Error, Warning};
    let headline = diagnostic.headline();
    let is_named = diagnostic.is_error() || subject.is_empty() || headline.contains(&format!("`{subject}`"));
    // The CLI wraps the lines of a detail unless they are indented.
    let detail = match diagnostic.detail.contains('\n') {
        true => diagnostic.detail.lines().map(|line| format!("  {line}\n")).collect(),
        false => diagnostic.detail.clone(),
    };
    wire::Diagnostic {
        severity: if diagnostic.is_error() { Error } else { Warning }.into(),
        summary: if is_named { headline } else { format!("`{subject}`: {headline}") },
        detail,
        attribute: (!diagnostic.setting.is_empty()).then(|| path(&diagnostic.setting)),
    }
}

#[tonic::async_trait]
impl Provider for Server {
    async fn get_provider_schema(&self, _: Request<wire::Empty>) -> Reply<wire::SchemaResponse> {
        let lookups = |all: &[(&str, &dyn Lookup)]| {
            all.iter().map(|(name, one)| (name.to_string(), one.schema().to_wire(0))).collect()
        };
        Ok(Response::new(wire::SchemaResponse {
            provider: Some(settings::schema().to_wire(0)),
            resource_schemas: resources::MANAGED
                .iter()
                .map(|(name, one)| (name.to_string(), one.schema().to_wire(STATE_VERSION)))
                .collect(),
            data_source_schemas: lookups(resources::DATA),
            ephemeral_resource_schemas: lookups(resources::EPHEMERAL),
            server_capabilities: Some(wire::ServerCapabilities {
                plan_destroy: true,
                get_provider_schema_optional: true,
            }),
        }))
    }

    async fn validate_provider_config(
        &self,
        request: Request<wire::ProviderConfigRequest>,
    ) -> Reply<wire::ProviderConfigResponse> {
        let (_, diagnostics) =
            self.handle(|_| async { settings::read(&decode(request.into_inner().config)?).map(drop) }).await;
        Ok(Response::new(wire::ProviderConfigResponse { diagnostics }))
    }

    async fn configure_provider(&self, request: Request<wire::ConfigureRequest>) -> Reply<wire::Findings> {
        let (session, diagnostics) =
            self.handle(|_| async { Session::new(decode(request.into_inner().config)?) }).await;
        self.close().await;
        *lock(&self.session) = session.map(Arc::new);
        Ok(Response::new(wire::Findings { diagnostics }))
    }

    async fn stop_provider(&self, _: Request<wire::Empty>) -> Reply<wire::Empty> {
        self.stop.request();
        Ok(Response::new(wire::Empty {}))
    }

    async fn validate_resource_config(&self, request: Request<wire::ResourceConfigRequest>) -> Reply<wire::Findings> {
        let request = request.into_inner();
        let validating = |call: Call| async move {
            let (resource, config) = (resources::managed(&request.type_name)?, decode(request.config)?);
            let can_hide = request.client_capabilities.is_some_and(|client| client.write_only_attributes_allowed);
            let schema = resource.schema();
            schema.check_keys(&config)?;
            if let Some(hidden) =
                schema.attributes.iter().find(|it| it.write_only && !can_hide && !config[it.name].is_null())
            {
                let error = Diagnostic::error(
                    Code::SettingInvalid,
                    format!("`{}` needs Terraform or OpenTofu 1.11 or later", hidden.name),
                );
                return Err(error
                    .detail("An older one would write it to the state. Upgrade the CLI.")
                    .on(&[hidden.name])
                    .into());
            }
            resource.validate(&call, &config).map_err(|errors| resource.relocate(&config, errors))
        };
        Ok(Response::new(wire::Findings { diagnostics: self.handle(validating).await.1 }))
    }

    async fn upgrade_resource_state(&self, request: Request<wire::UpgradeRequest>) -> Reply<wire::StateResponse> {
        let request = request.into_inner();
        let upgrading = |_| async move {
            if request.version > STATE_VERSION {
                let error = Diagnostic::error(Code::RecordUnreadable, "a newer Plugwire wrote this state");
                return Err(error.detail("Upgrade Plugwire.").into());
            }
            let stored: serde_json::Value =
                serde_json::from_slice(&request.raw_state.unwrap_or_default().json).map_err(malformed)?;
            Ok(encode_state(resources::managed(&request.type_name)?, stored.into()))
        };
        let (state, diagnostics) = self.handle(upgrading).await;
        Ok(Response::new(wire::StateResponse { state, diagnostics }))
    }

    async fn read_resource(&self, request: Request<wire::ReadRequest>) -> Reply<wire::StateResponse> {
        let request = request.into_inner();
        let unchanged = request.current_state.clone();
        let reading = |call: Call| async move {
            let resource = resources::managed(&request.type_name)?;
            let state = call.follow_manager(decode(request.current_state)?).await;
            Ok(encode_state(resource, resource.read(&call, state).await?))
        };
        let (state, diagnostics) = self.handle(reading).await;
        Ok(Response::new(wire::StateResponse { state: state.or(unchanged), diagnostics }))
    }

    async fn plan_resource_change(&self, request: Request<wire::PlanRequest>) -> Reply<wire::PlanResponse> {
        let request = request.into_inner();
        let planning = |call: Call| async move {
            let resource = resources::managed(&request.type_name)?;
            let (prior, config) = (decode(request.prior_state)?, decode(request.config)?);
            let planned = resource.schema().conform(decode(request.proposed_new_state)?);
            let mut plan = Plan::new(prior, config, planned, &request.prior_private);
            let planning = if plan.planned.is_null() {
                resource.plan_delete(&call, &plan.prior)
            } else {
                resource.plan(&call, &mut plan)
            };
            planning.await.map_err(|errors| resource.relocate(&plan.config, errors))?;
            Ok(wire::PlanResponse {
                planned_state: Some(encode_state(resource, plan.planned)),
                requires_replace: plan.replaced_by.iter().map(|name| path(&[name])).collect(),
                planned_private: serde_json::to_vec(&plan.note).map_err(malformed)?,
                diagnostics: Vec::new(),
            })
        };
        let (response, diagnostics) = self.handle(planning).await;
        Ok(Response::new(wire::PlanResponse { diagnostics, ..response.unwrap_or_default() }))
    }

    /// On failure the state is null, which the CLI takes to mean "as it was": nothing is tainted, and the change
    /// stays in the next plan.
    async fn apply_resource_change(&self, request: Request<wire::ApplyRequest>) -> Reply<wire::ApplyResponse> {
        let request = request.into_inner();
        let applying = |call: Call| async move {
            let resource = resources::managed(&request.type_name)?;
            let (prior, planned, config) =
                (decode(request.prior_state)?, decode(request.planned_state)?, decode(request.config)?);
            let state = match planned {
                Value::Null => resource
                    .delete(&call, &prior, serde_json::from_slice(&request.planned_private).unwrap_or_default())
                    .await
                    .map(|()| Value::Null),
                planned => resource.apply(&call, &prior, &config, planned).await,
            };
            Ok(encode_state(resource, state.map_err(|errors| resource.relocate(&config, errors))?))
        };
        let (state, diagnostics) = self.handle(applying).await;
        Ok(Response::new(wire::ApplyResponse { new_state: state.or(Some(encode(Value::Null))), diagnostics }))
    }

    async fn import_resource_state(&self, request: Request<wire::ImportRequest>) -> Reply<wire::ImportResponse> {
        let wire::ImportRequest { type_name, id } = request.into_inner();
        let importing = |call: Call| async move {
            let resource = resources::managed(&type_name)?;
            let state = Some(encode_state(resource, resource.import(&call, &id).await?));
            Ok(vec![wire::import_response::Imported { type_name, state }])
        };
        let (imported, diagnostics) = self.handle(importing).await;
        Ok(Response::new(wire::ImportResponse { imported_resources: imported.unwrap_or_default(), diagnostics }))
    }

    async fn validate_data_resource_config(&self, request: Request<wire::ConfigRequest>) -> Reply<wire::Findings> {
        self.validate_lookup(request.into_inner(), resources::data).await
    }

    async fn read_data_source(&self, request: Request<wire::ConfigRequest>) -> Reply<wire::StateResponse> {
        let (state, diagnostics) = self.look_up(request.into_inner(), resources::data).await;
        Ok(Response::new(wire::StateResponse { state, diagnostics }))
    }

    async fn validate_ephemeral_resource_config(&self, request: Request<wire::ConfigRequest>) -> Reply<wire::Findings> {
        self.validate_lookup(request.into_inner(), resources::ephemeral).await
    }

    async fn open_ephemeral_resource(&self, request: Request<wire::ConfigRequest>) -> Reply<wire::OpenResponse> {
        let (result, diagnostics) = self.look_up(request.into_inner(), resources::ephemeral).await;
        Ok(Response::new(wire::OpenResponse { result, diagnostics }))
    }

    async fn close_ephemeral_resource(&self, _: Request<wire::Empty>) -> Reply<wire::Findings> {
        Ok(Response::new(wire::Findings::default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_an_error_and_the_server_lives_on() {
        let server = Server::default();
        let (value, diagnostics) = server.handle::<(), _>(|_| async { panic!("a broken invariant") }).await;
        assert_eq!((value, &*diagnostics[0].summary), (None, "Plugwire crashed [internal]"));
        assert!(diagnostics[0].detail.contains("a broken invariant"));
        assert_eq!(server.handle(|_| async { Ok(7) }).await.0, Some(7));
    }
}
