//! The four maps of a deployment, and the one merge that changes them.

mod grammar;
mod keys;
mod loose;
mod merge;

use serde::{Deserialize, Serialize};

pub use grammar::{Hosts, Integrations, Kind, Ports, Table, Token, Vars, intent_key, parse_table};
pub use keys::{HostKey, PortKey, Upstream, port_number, protocol_name};
pub use loose::{LooseRow, Names, Stored, bare_provider, is_intent, settle_intents};
pub use merge::{Entry, Merged, Outcome, diff, judge, merge};

use crate::diagnostic::{Diagnostics, Result};
use crate::identity::Scope;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    pub integrations: Table<Integrations>,
    pub hosts: Table<Hosts>,
    pub ports: Table<Ports>,
    pub vars: Table<Vars>,
}

/// One change to all four maps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tokens {
    pub integrations: Vec<Token<Integrations>>,
    pub hosts: Vec<Token<Hosts>>,
    pub ports: Vec<Token<Ports>>,
    pub vars: Vec<Token<Vars>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergedRows {
    pub integrations: Merged<Integrations>,
    pub hosts: Merged<Hosts>,
    pub ports: Merged<Ports>,
    pub vars: Merged<Vars>,
    pub warnings: Diagnostics,
}

impl Rows {
    pub fn diff(&self, after: &Rows) -> Tokens {
        Tokens {
            integrations: diff(&self.integrations, &after.integrations),
            hosts: diff(&self.hosts, &after.hosts),
            ports: diff(&self.ports, &after.ports),
            vars: diff(&self.vars, &after.vars),
        }
    }

    /// Fails only in strict mode, on a removal that matches nothing.
    pub fn merge(&self, tokens: &Tokens, strict: bool) -> Result<MergedRows> {
        let integrations = merge(&self.integrations, &tokens.integrations);
        let hosts = merge(&self.hosts, &tokens.hosts);
        let ports = merge(&self.ports, &tokens.ports);
        let vars = merge(&self.vars, &tokens.vars);
        let warnings = [&integrations.warnings, &hosts.warnings, &ports.warnings, &vars.warnings];
        let warnings = judge(Diagnostics(warnings.into_iter().flat_map(|list| list.0.clone()).collect()), strict)?;
        Ok(MergedRows { integrations, hosts, ports, vars, warnings })
    }
}

/// The tokens of one change, as typed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenTexts {
    pub integrations: Vec<String>,
    pub hosts: Vec<String>,
    pub ports: Vec<String>,
    pub vars: Vec<String>,
}

impl Tokens {
    /// Reports every token that is refused. `names` resolves bare providers.
    pub fn parse(texts: &TokenTexts, names: &Names, scope: &Scope) -> Result<Self> {
        fn all<K: Kind>(
            texts: &[String],
            errors: &mut Diagnostics,
            parse: impl Fn(&str) -> Result<Token<K>>,
        ) -> Vec<Token<K>> {
            texts.iter().filter_map(|text| errors.keep(parse(text).map_err(|error| error.on(&[K::MAP])))).collect()
        }
        let mut errors = Diagnostics::default();
        let tokens = Self {
            integrations: all(&texts.integrations, &mut errors, |text| names.token(text, scope)),
            hosts: all(&texts.hosts, &mut errors, |text| Token::parse(text, scope)),
            ports: all(&texts.ports, &mut errors, |text| Token::parse(text, scope)),
            vars: all(&texts.vars, &mut errors, |text| Token::parse(text, scope)),
        };
        errors.finish().map(|_| tokens)
    }

    pub fn print(&self, scope: &Scope) -> TokenTexts {
        fn all<K: Kind>(tokens: &[Token<K>], scope: &Scope) -> Vec<String> {
            tokens.iter().map(|token| token.print(scope)).collect()
        }
        let Self { integrations, hosts, ports, vars } = self;
        TokenTexts {
            integrations: all(integrations, scope),
            hosts: all(hosts, scope),
            ports: all(ports, scope),
            vars: all(vars, scope),
        }
    }
}

impl MergedRows {
    pub fn into_parts(self) -> (Rows, Diagnostics) {
        let Self { integrations, hosts, ports, vars, warnings } = self;
        (Rows { integrations: integrations.table, hosts: hosts.table, ports: ports.table, vars: vars.table }, warnings)
    }
}

/// What a merge did to one row, or with one removal.
#[derive(Clone, Debug, Serialize)]
pub struct RowReport {
    pub map: &'static str,
    pub key: String,
    pub outcome: Outcome,
    /// What to tear down once the new rows are running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
}

impl MergedRows {
    pub fn report(&self, scope: &Scope) -> Vec<RowReport> {
        fn of<K: Kind>(merged: &Merged<K>, scope: &Scope) -> Vec<RowReport> {
            let row = |Entry { key, outcome, old }: &Entry<K>| RowReport {
                map: K::MAP,
                key: key.to_string(),
                outcome: *outcome,
                old: old.as_ref().map(|old| K::show(old, scope)),
            };
            merged.report.iter().map(row).collect()
        }
        [of(&self.integrations, scope), of(&self.hosts, scope), of(&self.ports, scope), of(&self.vars, scope)].concat()
    }
}
