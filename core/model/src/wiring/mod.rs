//! What an app needs and offers: its plug files, its socket files and `plugwire.yaml`.

mod contract;
mod fields;
mod read;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::inventory::Storage;
use crate::needs::Need;
use crate::template::{Context, Template};
use crate::text::list;

pub use contract::{Contract, Probe, Trial};
pub use read::is_generated;

/// A program and its arguments. It is never a template: values reach it as environment variables.
pub type Command = Vec<String>;
pub type Templates = BTreeMap<String, Template>;

#[derive(Clone, Debug, Default)]
pub struct Wiring {
    pub plugs: BTreeMap<String, Plug>,
    pub sockets: BTreeMap<String, Socket>,
    /// The secrets to generate, with their lengths.
    pub generate: BTreeMap<String, usize>,
    /// Services that run to completion though no other waits for them.
    pub jobs: BTreeMap<String, Place>,
    /// What the app needs wherever it is deployed.
    pub needs: Vec<Need>,
    /// As a catalogue entry, it is run once for each edge.
    pub per_edge: bool,
    /// It describes something outside the target, and is only a source for connections.
    pub outside: bool,
    /// By service: whether a new image may open the data that is there.
    pub preflight: BTreeMap<String, (Command, Place)>,
    /// What it keeps, and where. `None` where it does not say.
    pub data: Option<BTreeMap<String, Storage>>,
    pub memory: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Plug {
    pub place: Place,
    /// The name that the provider's socket must answer to.
    pub socket: String,
    pub required: Option<Template>,
    pub services: Option<Vec<String>>,
    pub params: BTreeMap<String, Vec<Template>>,
    pub on_change: Option<Command>,
    pub env: Option<Templates>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    Grant,
    Revoke,
    Purge,
    Verify,
    /// Prints the users that can log in, one on each line, so that one call checks all of a provider's edges.
    Logins,
    Dump,
    Restore,
    Shell,
    /// Whether a connection's values work. It has no login.
    Check,
}

impl Hook {
    pub const ALL: [Hook; 9] = [
        Self::Grant,
        Self::Revoke,
        Self::Purge,
        Self::Verify,
        Self::Logins,
        Self::Dump,
        Self::Restore,
        Self::Shell,
        Self::Check,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Socket {
    pub service: String,
    pub port: Template,
    pub provides: Vec<String>,
    pub holds_data: bool,
    /// Its dump is of one moment, whatever the consumer writes meanwhile.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dump_is_snapshot: bool,
    /// What it does for a consumer, in a few words.
    pub function: Option<String>,
    /// The params that its hooks read. Without a list, any are passed on.
    pub params: Option<Vec<String>>,
    /// The values that a connection takes, and whether each is required. Without a list, any.
    pub values: Option<BTreeMap<String, bool>>,
    pub hooks: BTreeMap<Hook, Command>,
    pub outputs: Templates,
    pub env: Templates,
}

impl Wiring {
    /// Refuses a set of edges that leaves out a plug which `vars` make required.
    pub fn check_required(&self, wired: &BTreeSet<&str>, context: &Context) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (name, plug) in self.plugs.iter().filter(|(name, _)| !wired.contains(name.as_str())) {
            if errors.keep(plug.is_required(context)) == Some(true) {
                let advice = format!(
                    "{} needs a `{}` socket. Add `{name} = <provider>` to the app's own `integrations`.",
                    plug.place.file, plug.socket
                );
                let summary = format!("the required plug `{name}` is not wired");
                errors.push(Diagnostic::error(Code::PlugRequired, summary).detail(advice).on(&["integrations"]));
            }
        }
        errors.finish().map(drop)
    }

    /// Each plug, with the socket that it asks for.
    pub fn plug_names(&self) -> BTreeMap<String, String> {
        self.plugs.iter().map(|(name, plug)| (name.clone(), plug.socket.clone())).collect()
    }

    pub fn unknown_plug(&self, name: &str) -> Diagnostic {
        Diagnostic::error(Code::PlugUnknown, format!("the app has no plug `{name}`"))
            .detail(format!("Its plugs: {}. Use one of them, or add {name}.plug.yaml.", list(self.plugs.keys())))
    }
}

impl Plug {
    pub(crate) fn is_required(&self, context: &Context) -> Result<bool> {
        let Some(condition) = &self.required else { return Ok(false) };
        let text = condition.render(context)?;
        fields::truth(&text).ok_or_else(|| {
            Diagnostic::error(Code::WiringInvalid, "`required` gives neither true nor false")
                .detail(format!("It gives {text:?}. Write a condition, such as \"{{{{ not vars.NAME }}}}\"."))
                .at(condition.place.as_ref().unwrap_or(&self.place))
                .into()
        })
    }
}

pub fn render_all(templates: &Templates, context: &Context) -> Result<BTreeMap<String, String>> {
    templates.iter().map(|(name, template)| Ok((name.clone(), template.render(context)?))).collect()
}

/// A variable that is conditional and comes to nothing is not set, since many programs refuse an empty one.
pub fn render_env(templates: &Templates, context: &Context) -> Result<BTreeMap<String, String>> {
    let mut env = render_all(templates, context)?;
    env.retain(|name, value| !(value.is_empty() && templates[name].source.starts_with("{% if")));
    Ok(env)
}
