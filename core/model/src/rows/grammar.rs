//! How each of the four maps spells its rows and tokens. A token's shape alone says what it names.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;

use super::keys::{HostKey, PortKey, Upstream, malformed};
use crate::code::Code;
use crate::compose::Protocol;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::identity::{Name, Reference, Scope, check_variable, check_word};

pub type Table<K> = BTreeMap<<K as Kind>::Key, <K as Kind>::Value>;

/// One of the four maps.
pub trait Kind: Sized + Clone + Debug + PartialEq {
    type Key: Clone + Debug + Display + Hash + Ord;
    type Value: Clone + Debug + Display + PartialEq;

    /// The map's name in a configuration.
    const MAP: &str;
    const FORMS: &str;

    fn key(text: &str) -> Result<Self::Key>;
    fn value(text: &str, scope: &Scope) -> Result<Self::Value>;

    /// The key and the value in a token that has the shape of an add.
    fn split(token: &str) -> Option<(&str, &str)> {
        token.split_once('=')
    }

    fn join(key: &Self::Key, value: &str) -> String {
        format!("{key}={value}")
    }

    /// The rows that a removal names, given without its `!`.
    fn removed(text: &str) -> Result<Vec<Self::Key>> {
        Ok(vec![Self::key(text)?])
    }

    /// The text that [`Kind::value`] reads back as `value`.
    fn show(value: &Self::Value, _scope: &Scope) -> String {
        value.to_string()
    }

    /// Whether a value may end in `!`, so that `key=value!` is an add.
    const FREE_TEXT: bool = false;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token<K: Kind> {
    Add(K::Key, K::Value),
    /// `keys` has two entries only for a port without a protocol.
    Remove {
        text: String,
        keys: Vec<K::Key>,
    },
}

impl<K: Kind> Token<K> {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self> {
        let body = text.strip_suffix('!');
        match (K::split(text), body) {
            (Some((key, _)), Some(_)) if !K::FREE_TEXT => Err(too_specific(text, key.trim_end_matches('!'), K::key)),
            (Some((key, value)), _) => Ok(Self::Add(K::key(key)?, K::value(value, scope)?)),
            (None, Some(body)) => Ok(Self::Remove { text: text.into(), keys: K::removed(body)? }),
            (None, None) => Err(malformed(text, &format!("a token for `{}`", K::MAP), K::FORMS)),
        }
    }

    /// The token that removes this row and no other.
    pub fn removal(key: &K::Key) -> Self {
        Self::Remove { text: format!("{key}!"), keys: vec![key.clone()] }
    }

    pub fn keys(&self) -> &[K::Key] {
        match self {
            Self::Add(key, _) => std::slice::from_ref(key),
            Self::Remove { keys, .. } => keys,
        }
    }

    pub fn print(&self, scope: &Scope) -> String {
        match self {
            Self::Add(key, value) => K::join(key, &K::show(value, scope)),
            Self::Remove { text, .. } => text.clone(),
        }
    }
}

fn too_specific<Key: Display>(token: &str, key: &str, parse: impl Fn(&str) -> Result<Key>) -> Diagnostics {
    let advice = parse(key).map(|key| format!(" Write `{key}!`.")).unwrap_or_default();
    Diagnostic::error(Code::RemovalTooSpecific, format!("the removal {token:?} carries more than a key"))
        .detail(format!("A removal names a row by its key alone.{advice}"))
        .into()
}

/// Plug to provider. A row that an embedding program stored without a plug is keyed by [`intent_key`].
#[derive(Clone, Debug, PartialEq)]
pub struct Integrations;

impl Kind for Integrations {
    type Key = String;
    type Value = Reference;
    const MAP: &str = "integrations";
    const FORMS: &str = "Write `plug=provider` or `provider` to add, and `plug!` to remove.";

    fn key(text: &str) -> Result<String> {
        check_word("plug", text).map(|()| text.into())
    }

    fn value(text: &str, scope: &Scope) -> Result<Reference> {
        Reference::parse(text, scope)
    }

    fn removed(text: &str) -> Result<Vec<String>> {
        if text.contains(['/', '#']) {
            let inner = text.rsplit('/').next().and_then(|rest| rest.split('#').next()).unwrap_or_default();
            return Err(too_specific(&format!("{text}!"), inner, |inner| Ok(Self::removed(inner)?.remove(0))));
        }
        match text.split_once('@') {
            None => drop(Self::key(text)?),
            Some(("", connection)) => drop(connection.parse::<Name>()?),
            Some((name, environment)) => drop((name.parse::<Name>()?, environment.parse::<Name>()?)),
        }
        Ok(vec![text.into()])
    }

    fn show(value: &Reference, scope: &Scope) -> String {
        value.relative_to(scope)
    }
}

/// The identity of a row with no plug. Its `@` keeps it apart from every plug.
pub fn intent_key(provider: &Reference, scope: &Scope) -> String {
    match provider {
        Reference::App { address, .. } => format!("{}@{}", address.name, address.scope.environment),
        Reference::Connection(_) => provider.to_string(),
        Reference::Provisioned { .. } => format!("{}@{}", provider.to_string().replace(':', "-"), scope.environment),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hosts;

impl Kind for Hosts {
    type Key = HostKey;
    type Value = Upstream;
    const MAP: &str = "hosts";
    const FORMS: &str = "Write `service[:port]@hostname[/path]` to add, and `hostname[/path]!` to remove.";

    fn key(text: &str) -> Result<HostKey> {
        text.parse()
    }

    fn value(text: &str, _: &Scope) -> Result<Upstream> {
        text.parse()
    }

    fn split(token: &str) -> Option<(&str, &str)> {
        token.split_once('@').map(|(value, key)| (key, value))
    }

    fn join(key: &HostKey, value: &str) -> String {
        format!("{value}@{key}")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ports;

impl Kind for Ports {
    type Key = PortKey;
    type Value = Upstream;
    const MAP: &str = "ports";
    const FORMS: &str = "Write `[address:]port[/udp]=service:port` to add, and `[address:]port[/udp]!` to remove.";

    fn key(text: &str) -> Result<PortKey> {
        match text.parse()? {
            PortKey { protocol: Protocol::Sctp, .. } => Err(malformed(text, "a TCP or UDP port", Self::FORMS)),
            key => Ok(key),
        }
    }

    fn value(text: &str, _: &Scope) -> Result<Upstream> {
        match text.parse()? {
            Upstream { port: None, .. } => Err(malformed(text, "a service and port", "Add the port: `web:22`.")),
            upstream => Ok(upstream),
        }
    }

    fn removed(text: &str) -> Result<Vec<PortKey>> {
        let key = Self::key(text)?;
        Ok(if text.contains('/') { vec![key] } else { vec![key, PortKey { protocol: Protocol::Udp, ..key }] })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Vars;

impl Kind for Vars {
    type Key = String;
    type Value = String;
    const MAP: &str = "vars";
    const FORMS: &str = "Write `NAME=value` to add, and `NAME!` to remove.";
    const FREE_TEXT: bool = true;

    fn key(text: &str) -> Result<String> {
        check_variable(text).map(|()| text.into())
    }

    fn value(text: &str, _: &Scope) -> Result<String> {
        if text.contains('\0') {
            let refusal = Diagnostic::error(Code::TokenInvalid, "the value holds a NUL character");
            return Err(refusal
                .detail("No environment can carry one. Encode the value, as base64 for example.")
                .into());
        }
        Ok(text.into())
    }
}

/// Reads a map as a configuration writes it. Every error is at its key.
pub fn parse_table<'a, K: Kind>(
    entries: impl IntoIterator<Item = (&'a str, &'a str)>,
    scope: &Scope,
) -> Result<Table<K>> {
    let mut errors = Diagnostics::default();
    let mut table = Table::<K>::new();
    for (text, value) in entries {
        let row = K::key(text).and_then(|key| match table.contains_key(&key) {
            true => Err(Diagnostic::error(Code::RowRepeated, format!("two keys of `{}` both mean `{key}`", K::MAP))
                .detail("Keep one of them.")
                .into()),
            false => Ok((key, K::value(value, scope)?)),
        });
        table.extend(errors.keep(row.map_err(|error| error.on(&[K::MAP, text]))));
    }
    errors.finish().map(|_| table)
}
