//! What deployments, connections, plugs and providers are called.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::text::serde_as_text;

const DEFAULT: &str = "default";
const LONGEST_NAME: usize = 63;

/// The name of an app, connection, tenant or environment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        &*self.0 == DEFAULT
    }
}

impl Default for Name {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl FromStr for Name {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        // Doubled separators are kept free to join the parts of a project name.
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'));
        if text.len() <= LONGEST_NAME && text.split(['-', '_']).all(is_word) {
            return Ok(Self(text.into()));
        }
        let form = "Use up to 63 lower-case letters and digits, with single `-` or `_` between them.";
        Err(Diagnostic::error(Code::NameInvalid, format!("{text:?} is not a valid name")).detail(form).into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Checks the name of a plug, socket or service. `what` says which.
pub fn check_word(what: &str, text: &str) -> Result<()> {
    let fits = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    if fits && (1..=LONGEST_NAME).contains(&text.len()) && !text.starts_with(['-', '.']) {
        return Ok(());
    }
    let form = "Use up to 63 letters, digits, `_`, `-` and `.`, starting with a letter, a digit or `_`.";
    Err(Diagnostic::error(Code::NameInvalid, format!("{text:?} is not a valid {what} name")).detail(form).into())
}

/// Checks the name of a var, a secret or an environment variable.
pub fn check_variable(text: &str) -> Result<()> {
    let fits = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if fits && text.starts_with(|first: char| !first.is_ascii_digit()) {
        return Ok(());
    }
    let form = "Use letters, digits and `_`, and do not start with a digit.";
    Err(Diagnostic::error(Code::NameInvalid, format!("{text:?} is not a valid variable name")).detail(form).into())
}

/// The tenant and environment that a short reference is read in.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scope {
    pub tenant: Name,
    pub environment: Name,
}

/// A deployment's identity on its target: `[tenant/]name[@environment]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub scope: Scope,
    pub name: Name,
}

impl Address {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self> {
        let (tenant, rest) = match text.split_once('/') {
            Some((tenant, rest)) => (tenant.parse()?, rest),
            None => (scope.tenant.clone(), text),
        };
        let (name, environment) = match rest.split_once('@') {
            Some((name, environment)) => (name, environment.parse()?),
            None => (rest, scope.environment.clone()),
        };
        Ok(Self { scope: Scope { tenant, environment }, name: name.parse()? })
    }

    /// The shortest text that names this deployment in `scope`.
    pub fn relative_to(&self, scope: &Scope) -> String {
        let Scope { tenant, environment } = &self.scope;
        let tenant = if *tenant == scope.tenant { String::new() } else { format!("{tenant}/") };
        let environment = if *environment == scope.environment { String::new() } else { format!("@{environment}") };
        format!("{tenant}{}{environment}", self.name)
    }

    /// The text that names this deployment in every scope.
    pub fn qualified(&self) -> String {
        format!("{}/{}@{}", self.scope.tenant, self.name, self.scope.environment)
    }

    /// The Compose project name. No two addresses share one.
    pub fn project(&self) -> String {
        self.to_string().replace('/', "__").replace('@', "--")
    }
}

impl FromStr for Address {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &Scope::default())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.relative_to(&Scope::default()))
    }
}

/// Something with a record that an edge can lead to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Party {
    App(Address),
    /// Written `[tenant/]@name`.
    Connection {
        tenant: Name,
        name: Name,
    },
}

impl FromStr for Party {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let (tenant, rest) = text.split_once('/').unwrap_or((DEFAULT, text));
        match rest.strip_prefix('@') {
            Some(name) => Ok(Self::Connection { tenant: tenant.parse()?, name: name.parse()? }),
            None => text.parse().map(Self::App),
        }
    }
}

impl fmt::Display for Party {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::App(address) => address.fmt(f),
            Self::Connection { tenant, name } if tenant.is_default() => write!(f, "@{name}"),
            Self::Connection { tenant, name } => write!(f, "{tenant}/@{name}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Auto,
    Dedicated,
}

impl Placement {
    fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Dedicated => "dedicated",
        }
    }
}

/// The value of an edge: who provides it. Parsing fills in the scope, so equal meanings compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    App { address: Address, socket: Option<Arc<str>> },
    Connection(Name),
    Provisioned { placement: Placement, kind: Option<Name> },
}

impl Reference {
    pub fn parse(text: &str, scope: &Scope) -> Result<Self> {
        Self::parse_parts(text, scope).map_err(|cause| {
            let form = "Write `[tenant/]name[@environment][#socket]`, `@connection`, `auto[:KIND]` or \
                        `dedicated[:KIND]`, or use the provider's `ref`.";
            let summary = format!("{text:?} is not a provider reference");
            Diagnostic::error(Code::TokenInvalid, summary).detail(format!("{}. {form}", cause.0[0].summary)).into()
        })
    }

    fn parse_parts(text: &str, scope: &Scope) -> Result<Self> {
        if let Some(name) = text.strip_prefix('@') {
            return Ok(Self::Connection(name.parse()?));
        }
        let (word, kind) = split_optional(text, ':');
        if let Some(placement) = [Placement::Auto, Placement::Dedicated].into_iter().find(|p| p.word() == word) {
            return Ok(Self::Provisioned { placement, kind: kind.map(str::parse).transpose()? });
        }
        let (address, socket) = split_optional(text, '#');
        socket.map(|socket| check_word("socket", socket)).transpose()?;
        Ok(Self::App { address: Address::parse(address, scope)?, socket: socket.map(Arc::from) })
    }

    /// The app or connection that it names, for a consumer in `scope`.
    pub fn party(&self, scope: &Scope) -> Option<Party> {
        match self {
            Self::App { address, .. } => Some(Party::App(address.clone())),
            Self::Connection(name) => Some(Party::Connection { tenant: scope.tenant.clone(), name: name.clone() }),
            Self::Provisioned { .. } => None,
        }
    }

    /// The shortest text that [`Reference::parse`] reads back as this in `scope`.
    pub fn relative_to(&self, scope: &Scope) -> String {
        match self {
            Self::App { address, socket } => {
                let mut text = address.relative_to(scope);
                if [Placement::Auto, Placement::Dedicated].iter().any(|placement| placement.word() == text) {
                    text = address.qualified();
                }
                socket.iter().fold(text, |text, socket| format!("{text}#{socket}"))
            }
            Self::Connection(name) => format!("@{name}"),
            Self::Provisioned { placement, kind: None } => placement.word().into(),
            Self::Provisioned { placement, kind: Some(kind) } => format!("{}:{kind}", placement.word()),
        }
    }
}

impl FromStr for Reference {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, &Scope::default())
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.relative_to(&Scope::default()))
    }
}

pub(crate) fn split_optional(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

serde_as_text!(Name, Address, Party, Reference);
