//! Tokens, diff and merge.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::folder::check_required;
use super::{Call, Version};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::identity::{Address, Scope};
use crate::offer::Texts;
use crate::rows::*;
use crate::wiring::Wiring;

/// The four maps as a program stores them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LooseRows {
    integrations: Vec<LooseRow>,
    hosts: Texts,
    ports: Texts,
    vars: Texts,
}

impl LooseRows {
    /// The rows that tokens can name, and the rest.
    pub(super) fn read(&self, scope: &Scope) -> Result<(Rows, Stored)> {
        fn table<K: Kind>(texts: &Texts, scope: &Scope, errors: &mut Diagnostics) -> Table<K> {
            errors
                .keep(parse_table::<K>(texts.iter().map(|(key, value)| (&**key, &**value)), scope))
                .unwrap_or_default()
        }
        let mut errors = Diagnostics::default();
        let mut stored = errors.keep(Stored::read(&self.integrations, scope)).unwrap_or_default();
        let rows = Rows {
            integrations: std::mem::take(&mut stored.table),
            hosts: table::<Hosts>(&self.hosts, scope, &mut errors),
            ports: table::<Ports>(&self.ports, scope, &mut errors),
            vars: table::<Vars>(&self.vars, scope, &mut errors),
        };
        errors.finish().map(|_| (rows, stored))
    }

    fn write(rows: Rows, stored: Stored, scope: &Scope) -> Self {
        let named = rows.integrations.into_iter().map(|(key, provider)| LooseRow {
            plug: (!is_intent(&key)).then_some(key),
            provider: Some(provider.relative_to(scope)),
        });
        let unspellable =
            stored.unspellable.into_iter().map(|(plug, provider)| LooseRow { plug: Some(plug), provider });
        Self {
            integrations: named.chain(unspellable).collect(),
            hosts: rows.hosts.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            ports: rows.ports.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            vars: rows.vars,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Map {
    Integrations,
    Hosts,
    Ports,
    Vars,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParseToken {
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    scope: Scope,
    map: Map,
    token: String,
}

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Parsed {
    Add {
        key: String,
        value: String,
    },
    Remove {
        keys: Vec<String>,
    },
    /// A provider whose plug a merge resolves.
    Bare {
        value: String,
    },
}

impl Call for ParseToken {
    type Answer = Parsed;

    fn answer(self) -> Result<(Parsed, Diagnostics)> {
        fn parse<K: Kind>(text: &str, scope: &Scope) -> Result<Parsed> {
            Ok(match Token::<K>::parse(text, scope)? {
                Token::Add(key, value) => Parsed::Add { key: key.to_string(), value: K::show(&value, scope) },
                Token::Remove { keys, .. } => Parsed::Remove { keys: keys.iter().map(ToString::to_string).collect() },
            })
        }
        let Self { scope, token, .. } = &self;
        let parsed = match self.map {
            Map::Integrations => match bare_provider(token, scope)? {
                Some(provider) => Parsed::Bare { value: provider.relative_to(scope) },
                None => parse::<Integrations>(token, scope)?,
            },
            Map::Hosts => parse::<Hosts>(token, scope)?,
            Map::Ports => parse::<Ports>(token, scope)?,
            Map::Vars => parse::<Vars>(token, scope)?,
        };
        Ok((parsed, Diagnostics::default()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    scope: Scope,
    before: LooseRows,
    after: LooseRows,
}

impl Call for Diff {
    type Answer = TokenTexts;

    fn answer(self) -> Result<(TokenTexts, Diagnostics)> {
        let ((before, old), (after, new)) = (self.before.read(&self.scope)?, self.after.read(&self.scope)?);
        let is_new_intent =
            |(key, provider): &(&String, _)| is_intent(key) && before.integrations.get(*key) != Some(*provider);
        if after.integrations.iter().any(|row| is_new_intent(&row)) || old.unspellable != new.unspellable {
            let error = Diagnostic::error(Code::RowUnspellable, "no token can make this change");
            return Err(error
                .detail("Give every new or changed integration a valid plug.")
                .on(&[Integrations::MAP])
                .into());
        }
        let mut tokens = before.diff(&after);
        tokens.integrations.retain(|token| !matches!(token, Token::Add(key, _) if is_intent(key)));
        Ok((tokens.print(&self.scope), new.warnings))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    scope: Scope,
    #[serde(default)]
    stored: LooseRows,
    #[serde(default)]
    tokens: TokenTexts,
    #[serde(default)]
    strict: bool,
    /// The app's plug files, by name.
    #[serde(default)]
    files: Texts,
    /// Each deployed provider's sockets, with the other names that each answers to.
    #[serde(default)]
    providers: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

#[derive(Serialize)]
pub struct MergeAnswer {
    rows: LooseRows,
    report: Vec<RowReport>,
}

impl Call for Merge {
    type Answer = MergeAnswer;

    fn answer(self) -> Result<(MergeAnswer, Diagnostics)> {
        let scope = &self.scope;
        let wiring = Wiring::read(&self.files, self.files.keys())?;
        let sockets = self.providers.into_iter().map(|(text, sockets)| Ok((Address::parse(&text, scope)?, sockets)));
        let names = Names { plugs: wiring.plug_names(), sockets: sockets.collect::<Result<_>>()? };
        let (tokens, (rows, mut stored)) = (Tokens::parse(&self.tokens, &names, scope)?, self.stored.read(scope)?);

        let merged = rows.merge(&tokens, self.strict)?;
        let report = merged.report(scope);
        let (mut rows, more) = merged.into_parts();
        settle_intents(&mut rows.integrations, &names, scope, &tokens.integrations);
        check_required(&wiring, &rows, scope)?;
        let mut warnings = std::mem::take(&mut stored.warnings);
        warnings.extend(more);
        Ok((MergeAnswer { rows: LooseRows::write(rows, stored, scope), report }, warnings))
    }
}
