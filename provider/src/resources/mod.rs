//! The resources. They only map Terraform's values to the core's and back.

mod app;
mod app_config;
mod binding;
mod connection;
mod guest;
mod location;
mod lookup;
mod maps;
mod reports;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use plugwire_engine::{Control, Outcome, Preview, Stop, lock, nonce};
use plugwire_model::change::Claim;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::record::{SourceId, Title};
use plugwire_model::report::Proposal;

use crate::plugin::schema::{Attribute, Schema, Type, computed, optional};
use crate::plugin::value::Value;
use crate::session::Session;
use crate::settings::invalid;

pub const MANAGED: &[(&str, &dyn Resource)] = &[
    ("plugwire_app", &app::AppResource),
    ("plugwire_connection", &connection::ConnectionResource),
    ("plugwire_deployment_host", &guest::GuestResource::Host),
    ("plugwire_integrations", &guest::GuestResource::Integrations),
];
pub const DATA: &[(&str, &dyn Lookup)] = &[
    ("plugwire_app", &lookup::AppLookup),
    ("plugwire_footprint", &reports::FootprintLookup),
    ("plugwire_impact", &reports::ImpactLookup),
];
pub const EPHEMERAL: &[(&str, &dyn Lookup)] = &[("plugwire_binding", &binding::Binding)];

const USUAL_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const TOKEN: &str = "owner_token";

#[tonic::async_trait]
pub trait Resource: Sync {
    fn schema(&self) -> Schema;

    /// Checks what is known. It runs before the provider is configured.
    fn validate(&self, call: &Call, config: &Value) -> Result<()>;

    /// Null if it is gone.
    async fn read(&self, call: &Call, state: Value) -> Result<Value>;

    async fn plan(&self, call: &Call, plan: &mut Plan) -> Result<()>;

    async fn plan_delete(&self, _call: &Call, _prior: &Value) -> Result<()> {
        Ok(())
    }

    /// Creates or updates, and fills in what `planned` leaves unknown.
    async fn apply(&self, call: &Call, prior: &Value, config: &Value, planned: Value) -> Result<Value>;

    async fn delete(&self, call: &Call, prior: &Value, note: Note) -> Result<()>;

    /// Gives enough state for `read` to do the rest.
    async fn import(&self, call: &Call, id: &str) -> Result<Value>;

    /// Points errors at this resource's own attributes, where the core's names for them differ.
    fn relocate(&self, _config: &Value, errors: Diagnostics) -> Diagnostics {
        errors
    }
}

/// A data source or an ephemeral resource.
#[tonic::async_trait]
pub trait Lookup: Sync {
    fn schema(&self) -> Schema;

    fn validate(&self, config: &Value) -> Result<()> {
        location::validate(config)
    }

    async fn read(&self, call: &Call, config: Value) -> Result<Value>;
}

fn find<T: ?Sized>(all: &[(&str, &'static T)], name: &str) -> Result<&'static T> {
    let found = all.iter().find(|(known, _)| *known == name).map(|(_, found)| *found);
    found.ok_or_else(|| Diagnostic::error(Code::Internal, format!("this Plugwire has no `{name}`")).into())
}

pub fn managed(name: &str) -> Result<&'static dyn Resource> {
    find(MANAGED, name)
}

pub fn data(name: &str) -> Result<&'static dyn Lookup> {
    find(DATA, name)
}

pub fn ephemeral(name: &str) -> Result<&'static dyn Lookup> {
    find(EPHEMERAL, name)
}

/// One RPC.
#[derive(Clone)]
pub struct Call {
    session: Option<Arc<Session>>,
    stop: Stop,
    /// What it is about, and its warnings.
    notes: Arc<Mutex<(String, Diagnostics)>>,
}

impl Call {
    pub fn new(session: Option<Arc<Session>>, stop: Stop) -> Self {
        Self { session, stop, notes: Arc::default() }
    }

    pub fn subject(&self) -> String {
        lock(&self.notes).0.clone()
    }

    pub fn take_notes(&self) -> Diagnostics {
        std::mem::take(&mut lock(&self.notes).1)
    }

    fn session(&self) -> &Session {
        self.session.as_ref().expect("the CLI configures the provider first")
    }

    fn is_about(&self, subject: &impl ToString) {
        lock(&self.notes).0 = subject.to_string();
    }

    fn warn(&self, warnings: impl Into<Diagnostics>) {
        lock(&self.notes).1.extend(warnings);
    }

    /// `operation` is a key of `timeouts`.
    fn control(&self, state: &Value, operation: &str) -> Result<Control> {
        Ok(Control::new(timeout(state, operation)?).or(&self.stop))
    }

    fn apply_control(&self, prior: &Value, planned: &Value) -> Result<Control> {
        self.control(planned, if prior.is_null() { "create" } else { "update" })
    }

    fn claim(&self, prior: &Value) -> Claim {
        let owner = self.session().owner();
        match prior[TOKEN].text() {
            Some(token) => Claim::Hold(Title { token: token.into(), owner }),
            None => Claim::Create(Title { token: nonce(), owner }),
        }
    }

    fn conclude<T>(&self, outcome: Outcome<T>) -> Result<T> {
        let Some(done) = outcome.done else { return Err(outcome.diagnostics) };
        self.warn(outcome.diagnostics);
        Ok(done)
    }

    /// Shows a preview, and gives whether the apply will do anything. A stale token fails only the apply, so that it
    /// does not stand in the way of a destroy.
    fn announce(&self, preview: Result<Preview>) -> Result<bool> {
        let preview = match preview {
            Err(errors) if errors.has(Code::TokenStale) => {
                Preview { acts: true, warnings: errors.map(Diagnostic::into_warning), ..Preview::default() }
            }
            other => other?,
        };
        self.warn(preview.warnings);
        if !preview.consequences.is_empty() {
            let lines: Vec<_> = preview.consequences.iter().map(|reason| format!("- {reason}\n")).collect();
            self.warn(
                Diagnostic::warning(Code::Consequences, format!("what applying does to `{}`", self.subject()))
                    .detail(lines.concat()),
            );
        }
        Ok(preview.acts)
    }
}

/// One resource's plan, as it is being made.
pub struct Plan {
    pub prior: Value,
    pub config: Value,
    pub planned: Value,
    pub replaced_by: Vec<&'static str>,
    pub note: Note,
}

/// A plan's private data. The CLI plans a replacement twice, and hands the first note to the second plan and then to
/// the delete.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Note {
    /// Names the resource within this process.
    mark: String,
    /// What a replacement turns it into.
    moving: Option<Proposal>,
}

impl Plan {
    pub fn new(prior: Value, config: Value, planned: Value, private: &[u8]) -> Self {
        let handed_back = serde_json::from_slice(private).ok().filter(|_| prior.is_null());
        let note = handed_back.unwrap_or_else(|| Note { mark: nonce(), moving: None });
        Self { prior, config, planned, replaced_by: Vec::new(), note }
    }

    /// Refuses what another resource of this configuration declares too. One would take the other over.
    fn declare(&self, session: &Session, what: &str, setting: &[&str]) -> Result<()> {
        let Some(target) = self.planned["target"].text() else { return Ok(()) };
        if session.declare(format!("{what} {target}"), &self.note.mark) {
            return Ok(());
        }
        let error = Diagnostic::error(Code::RowClaimed, format!("two resources of this configuration declare {what}"));
        Err(error.detail("This is one of them. Keep only one, or give one another name.").on(setting).into())
    }

    /// Marks what only a create decides.
    fn leave_to_create(&mut self, names: &[&str]) {
        if self.prior.is_null() {
            names.iter().for_each(|name| self.planned.set(name, Value::Unknown));
        }
    }
}

/// The CLI plans again just before it applies, and the files may change even after that.
fn check_digest(planned: &Value, source: Option<&SourceId>) -> Result<()> {
    if source.map(|source| &*source.digest) == planned["source_digest"].text() {
        return Ok(());
    }
    Err(Diagnostic::error(Code::FileMissing, "the files changed after the plan")
        .detail("Plan again.")
        .on(&["source"])
        .into())
}

fn token_attribute() -> Attribute {
    computed(TOKEN, Type::Text, "Tells this resource from an earlier or later one of the same name. It is no secret.")
}

fn timeouts_attribute() -> Attribute {
    let limit = |name| optional(name, Type::Text, "A duration such as `90s` or `1h30m`. Default: `20m`.");
    optional(
        "timeouts",
        Type::Keys(["create", "update", "delete"].map(limit).into()),
        "How long each operation may take.",
    )
}

fn timeout(state: &Value, operation: &str) -> Result<Duration> {
    let Some(text) = state["timeouts"][operation].text() else { return Ok(USUAL_TIMEOUT) };
    let limit = plugwire_model::compose::parse_duration(text).filter(|limit| !limit.is_zero());
    limit.ok_or_else(|| invalid(&["timeouts", operation], "Write a duration such as \"90s\" or \"1h30m\"."))
}

fn validate_timeouts(config: &Value) -> Result<()> {
    config["timeouts"].entries().try_for_each(|(operation, _)| timeout(config, operation).map(drop))
}
