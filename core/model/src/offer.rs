//! The provider's side of an edge: which socket answers, and the values that it hands over.

use std::collections::BTreeMap;

use serde_json::json;

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest;
use crate::identity::{Address, Party};
use crate::record::{
    App, Connection, Edge, Endpoint, Holding, Login, LoginState, Phase, Records, Revision, Secrets, Spec,
};
use crate::rows::{HostKey, port_number};
use crate::secret::{Redactor, Secret};
use crate::template::Context;
use crate::text::{list, variable_name};
use crate::wiring::{Hook, Socket, render_all, render_env};

pub type Texts = BTreeMap<String, String>;

/// The one context of all an app's templates.
pub fn context(
    address: &Address,
    spec: &Spec,
    secrets: &Secrets,
    urls: &BTreeMap<HostKey, String>,
    edges: &BTreeMap<String, Edge>,
) -> Context {
    let integrations: BTreeMap<_, _> = edges.iter().map(|(plug, edge)| (plug, &edge.outputs)).collect();
    let Address { name, scope } = address;
    Context::new(&json!({
        "vars": spec.rows.vars,
        "secrets": secrets,
        "app": {"name": name, "tenant": scope.tenant, "environment": scope.environment, "urls": urls},
        "integrations": integrations,
    }))
}

/// An app or connection, as its consumers see it.
#[derive(Clone, Copy)]
pub enum Offer<'a> {
    App(&'a App, &'a Revision),
    Connection(&'a Connection, &'a Endpoint),
}

/// What a provider contributes to one edge.
#[derive(serde::Serialize)]
pub struct Offered {
    pub outputs: Texts,
    /// For a plug with no `env` of its own.
    pub env: Texts,
    /// The service, and its name on the edge's network.
    pub service: Option<(String, String)>,
}

impl Offered {
    pub fn digest(&self) -> String {
        digest::short(self, 32)
    }
}

impl<'a> Offer<'a> {
    /// The provider as it serves now.
    pub fn find(records: &'a Records, party: &Party) -> Option<Self> {
        match party {
            Party::App(address) => records.apps.get(address).and_then(|app| Some(Self::App(app, app.serving()?))),
            Party::Connection { .. } => {
                let connection = records.connections.get(party)?;
                let serves = matches!(connection.phase, Phase::Live | Phase::Released);
                serves.then_some(Self::Connection(connection, &connection.endpoint))
            }
        }
    }

    /// The provider that a login was minted at, even if a connection has since been pointed elsewhere.
    pub fn of(records: &'a Records, holding: &Holding) -> Option<Self> {
        match Self::find(records, &holding.provider).filter(|offer| offer.id() == holding.provider_id)? {
            Self::Connection(connection, _) => {
                Some(Self::Connection(connection, connection.endpoint_at(holding.endpoint.as_deref())?))
            }
            offer => Some(offer),
        }
    }

    pub fn id(&self) -> &'a str {
        match self {
            Self::App(app, _) => &app.id,
            Self::Connection(connection, _) => &connection.id,
        }
    }

    pub fn party(&self) -> Party {
        match self {
            Self::App(app, _) => Party::App(app.address.clone()),
            Self::Connection(connection, _) => connection.party.clone(),
        }
    }

    /// Each socket, with the other names that it answers to.
    pub fn socket_names(&self) -> BTreeMap<String, Vec<String>> {
        let others = |socket: Option<&Socket>| socket.map(|socket| socket.provides.clone()).unwrap_or_default();
        match self {
            Self::App(_, revision) => {
                revision.shape.sockets.iter().map(|(n, s)| (n.clone(), others(Some(s)))).collect()
            }
            Self::Connection(_, endpoint) => {
                [(endpoint.socket_name.clone(), others(self.socket(&endpoint.socket_name)))].into()
            }
        }
    }

    /// `None` also for a connection without a source, which only hands over its values.
    pub fn socket(&self, name: &str) -> Option<&'a Socket> {
        match self {
            Self::App(_, revision) => revision.shape.sockets.get(name),
            Self::Connection(_, endpoint) => endpoint.minting.as_ref().map(|minting| &minting.socket),
        }
    }

    pub fn hook(&self, socket: &str, hook: Hook) -> Option<&'a [String]> {
        self.socket(socket)?.hooks.get(&hook).map(Vec::as_slice)
    }

    pub fn holds_data(&self, socket: &str) -> bool {
        match self {
            Self::App(..) => self.socket(socket).is_some_and(|socket| socket.holds_data),
            Self::Connection(_, endpoint) => endpoint.holds_data,
        }
    }

    pub fn secret_names(&self) -> impl Iterator<Item = &'a String> {
        let secrets = if let Self::Connection(_, endpoint) = self { Some(&endpoint.secrets) } else { None };
        secrets.into_iter().flat_map(Secrets::keys)
    }

    /// Masks every secret that a hook for this login can see.
    pub fn redactor(&self, login: &Login) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.learn([&login.password]);
        match self {
            Self::App(app, _) => redactor.learn(app.all_secrets()),
            Self::Connection(_, endpoint) => redactor.learn(endpoint.secrets.values()),
        }
        redactor
    }

    /// Renders each socket for a made-up login, so that a fault in it stops its own app and not a consumer.
    pub fn check_sockets(&self) -> Result<()> {
        self.socket_names().into_keys().try_for_each(|socket| {
            let (plug, name, provider_id) = ("plug".into(), "name".into(), self.id().into());
            let holding =
                Holding { plug, provider: self.party(), provider_id, socket, endpoint: self.location(), name };
            let (user, password) = ("user".into(), Secret::new("password"));
            let login = Login { holding, user, password, rotation: None, state: LoginState::Intended };
            self.offered(&login).map(drop).map_err(|errors| errors.on(&["source"]))
        })
    }

    /// Digest of where a connection points. A login is good for one location.
    pub fn location(&self) -> Option<String> {
        match self {
            Self::App(..) => None,
            Self::Connection(_, endpoint) => Some(endpoint.location()),
        }
    }

    /// The one socket that answers to `wanted`, or any if `wanted` is `None`, among those that `chosen` leaves.
    pub fn choose(&self, plug: &str, wanted: Option<&str>, chosen: Option<&str>) -> Result<String> {
        let sockets = self.socket_names();
        let answers = |name: &str, to: &str| name == to || sockets[name].iter().any(|other| other == to);
        let fits = |name: &&String| wanted.is_none_or(|to| answers(name, to)) && chosen.is_none_or(|to| *name == to);
        let mut fitting: Vec<_> = sockets.keys().filter(fits).collect();
        let preferred = wanted.unwrap_or(plug);
        if let Some(exact) = fitting.iter().find(|name| **name == preferred) {
            return Ok((*exact).clone());
        }
        if fitting.iter().any(|name| answers(name, preferred)) {
            fitting.retain(|name| answers(name, preferred));
        }
        let (party, all) = (self.party(), list(sockets.keys()));
        match fitting[..] {
            [socket] => Ok(socket.clone()),
            [] => {
                let kind = chosen.filter(|name| !sockets.contains_key(*name)).or(wanted);
                let kind = kind.map(|kind| format!("`{kind}` ")).unwrap_or_default();
                Err(Diagnostic::error(
                    Code::SocketMismatch,
                    format!("`{party}` has no {kind}socket for the plug `{plug}`"),
                )
                .detail(format!("Its sockets: {all}. Wire the plug to a provider that has the right kind."))
                .into())
            }
            _ => Err(Diagnostic::error(Code::SocketAmbiguous, format!("several sockets of `{party}` fit `{plug}`"))
                .detail(format!("Add `#socket` to the reference, with one of {}.", list(fitting)))
                .into()),
        }
    }

    /// The values that every edge has, and that hooks get.
    pub fn basics(&self, login: &Login) -> Result<Texts> {
        let socket = self.socket(&login.holding.socket);
        let mut values = match self {
            Self::App(app, _) => socket.map(|socket| ("host".into(), alias(app, socket))).into_iter().collect(),
            Self::Connection(_, endpoint) if socket.is_none() => return Ok(endpoint.settings()),
            // The rest of its values are the administrator's, and are for the hooks alone.
            Self::Connection(_, endpoint) => {
                endpoint.settings().into_iter().filter(|(name, _)| name == "host" || name == "port").collect::<Texts>()
            }
        };
        if let Some(socket) = socket.filter(|_| !values.contains_key("port")) {
            let port = socket.port.render(&self.context())?;
            port_number(port.trim()).ok_or_else(|| {
                Diagnostic::error(Code::WiringInvalid, format!("a socket of `{}` has no valid port", self.party()))
                    .detail(format!("Its `port` gives {port:?}."))
            })?;
            values.insert("port".into(), port.trim().into());
        }
        if matches!(self, Self::Connection(..)) && self.hook(&login.holding.socket, Hook::Grant).is_none() {
            return Ok(values);
        }
        let minted = [("name", &*login.holding.name), ("user", &login.user), ("password", login.password.expose())];
        values.extend(minted.map(|(name, value)| (name.into(), value.into())));
        Ok(values)
    }

    pub fn offered(&self, login: &Login) -> Result<Offered> {
        let mut outputs = self.basics(login)?;
        let Some(socket) = self.socket(&login.holding.socket) else {
            let variable = |name: &str| variable_name(&format!("{}_{name}", login.holding.plug));
            let env = outputs.iter().map(|(name, value)| (variable(name), value.clone())).collect();
            return Ok(Offered { outputs, env, service: None });
        };
        let context = self.context();
        outputs.extend(render_all(&socket.outputs, &context.with(&outputs))?);
        let env = render_env(&socket.env, &context.with(&outputs))?;
        let service =
            if let Self::App(app, _) = self { Some((socket.service.clone(), alias(app, socket))) } else { None };
        Ok(Offered { outputs, env, service })
    }

    fn context(&self) -> Context {
        match self {
            Self::App(app, Revision { spec, urls, edges, .. }) => {
                context(&app.address, spec, &app.secrets_with(spec), urls, edges).with(&json!({"sole": app.is_sole()}))
            }
            Self::Connection(_, endpoint) => endpoint.context(),
        }
    }

    /// The environment of a hook.
    pub fn hook_env(&self, login: Option<&Login>, params: &BTreeMap<String, Vec<String>>) -> Result<Texts> {
        let named = |prefix: &str, name: &str| hook_variable(&format!("{prefix}{name}"));
        let basics = login.map(|login| self.basics(login)).transpose()?.unwrap_or_default();
        let mut env: Texts = basics.into_iter().map(|(name, value)| (named("", &name), value)).collect();
        env.extend(params.iter().map(|(name, values)| (named("PARAM_", name), values.join("\n"))));
        if matches!(self, Self::App(app, _) if app.is_sole()) {
            env.insert(named("", "sole"), "1".into());
        }
        if let Self::Connection(_, endpoint) = self {
            env.extend(endpoint.settings().into_iter().map(|(name, value)| (named("VALUE_", &name), value)));
        }
        Ok(env)
    }

    /// A digest of all that a grant depends on. When it changes, the grant runs again.
    pub fn grant_digest(&self, edge: &Edge) -> String {
        let rebirths = match self {
            Self::App(app, _) => app.rebirths,
            Self::Connection(connection, _) => connection.rebirths,
        };
        digest::short(&(&edge.params, self.hook(&edge.socket, Hook::Grant), rebirths), 16)
    }
}

/// The provider's name on its edges. The id in it keeps it apart from the consumer's own services.
pub(crate) fn alias(app: &App, socket: &Socket) -> String {
    format!("{:.48}-{:.8}", socket.service.to_lowercase().replace(['_', '.'], "-").trim_start_matches('-'), app.id)
}

/// The variable in which a command gets a value.
pub fn hook_variable(name: &str) -> String {
    format!("PLUGWIRE_{}", variable_name(name))
}
