//! Integrations that name no plug: bare providers in tokens, and rows that an embedding program stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::grammar::{Integrations, Kind, Table, Token, intent_key};
use super::merge::repeated;
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::identity::{Address, Reference, Scope};
use crate::text::list;

/// The names that decide which plug a provider is meant for.
#[derive(Clone, Debug, Default)]
pub struct Names {
    /// The app's plugs, each with the socket that it asks for.
    pub plugs: BTreeMap<String, String>,
    /// Each deployed provider's sockets, each with the other names that it answers to.
    pub sockets: BTreeMap<Address, BTreeMap<String, Vec<String>>>,
}

impl Names {
    /// The one plug that `provider` fits. It does not depend on what is stored, so a replay means the same.
    pub fn plug_for(&self, provider: &Reference, scope: &Scope) -> Result<String> {
        let (sockets, chosen) = match provider {
            Reference::App { address, socket } => (self.sockets.get(address), socket.as_deref()),
            _ => (None, None),
        };
        let offered: Vec<_> =
            sockets.into_iter().flatten().filter(|(name, _)| chosen.is_none_or(|chosen| chosen == *name)).collect();
        let names: BTreeSet<_> = offered.iter().flat_map(|(name, others)| others.iter().chain([*name])).collect();
        let fits = |(plug, socket): &(&String, &String)| names.contains(plug) || names.contains(socket);
        let candidates: Vec<_> = self.plugs.iter().filter(fits).map(|(plug, _)| plug).collect();

        let text = provider.relative_to(scope);
        let reason = match (&candidates[..], &offered[..]) {
            ([plug], _) | ([], [(plug, _)]) => return Integrations::key(plug),
            _ if !matches!(provider, Reference::App { .. }) => "needs a plug",
            _ if sockets.is_none() => "is not deployed, so its plug is not known",
            ([], _) => "fits none of the app's plugs",
            _ => "fits several of the app's plugs",
        };
        let (sockets, plugs) = (list(sockets.into_iter().flat_map(BTreeMap::keys)), list(self.plugs.keys()));
        Err(Diagnostic::error(Code::BareProvider, format!("`{text}` {reason}"))
            .detail(format!("Its sockets: {sockets}. The app's plugs: {plugs}. Write it as plug={text}."))
            .into())
    }

    /// Parses an integration token, resolving a bare provider to its plug.
    pub fn token(&self, text: &str, scope: &Scope) -> Result<Token<Integrations>> {
        let Some(provider) = bare_provider(text, scope)? else { return Token::parse(text, scope) };
        Ok(Token::Add(self.plug_for(&provider, scope)?, provider))
    }
}

/// The provider in a token that has nothing else.
pub fn bare_provider(token: &str, scope: &Scope) -> Result<Option<Reference>> {
    let is_bare = !token.is_empty() && !token.contains('=') && !token.ends_with('!');
    is_bare.then(|| Reference::parse(token, scope)).transpose()
}

/// An integration as an embedding program stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LooseRow {
    pub plug: Option<String>,
    pub provider: Option<String>,
}

/// Loose rows, brought to one row for each identity.
#[derive(Debug, Default)]
pub struct Stored {
    pub table: Table<Integrations>,
    /// Edges that no token can name. They pass by the merge.
    pub unspellable: BTreeMap<String, Option<String>>,
    pub warnings: Diagnostics,
}

impl Stored {
    pub fn read(rows: &[LooseRow], scope: &Scope) -> Result<Self> {
        let mut stored = Self::default();
        let mut notes = Diagnostics::default();
        for row in rows {
            let [plug, provider] = [&row.plug, &row.provider].map(|text| text.as_deref().filter(|t| !t.is_empty()));
            match (plug, provider) {
                (None, None) => notes.push(Diagnostic::warning(Code::RowEmpty, "an empty row is dropped")),
                (Some(plug), _) if Integrations::key(plug).is_err() => {
                    if stored.unspellable.insert(plug.into(), row.provider.clone()).is_none() {
                        notes.push(unspellable(plug, provider));
                    }
                }
                (plug, provider) => {
                    let Some(provider) = notes.keep(Reference::parse(provider.unwrap_or(""), scope)) else { continue };
                    let key = plug.map_or_else(|| intent_key(&provider, scope), String::from);
                    if stored.table.insert(key.clone(), provider).is_some() {
                        notes.push(repeated::<Integrations>(&key));
                    }
                }
            }
        }
        stored.warnings = notes.on(&[Integrations::MAP]).finish()?;
        Ok(stored)
    }
}

pub fn is_intent(key: &str) -> bool {
    key.contains('@')
}

/// After a merge, turns each intent whose plug can be inferred and is free into an edge.
///
/// A plug that a token names is not free: a replay of `db!` must not find a new edge there.
pub fn settle_intents(table: &mut Table<Integrations>, names: &Names, scope: &Scope, tokens: &[Token<Integrations>]) {
    let named: BTreeSet<_> = tokens.iter().flat_map(Token::keys).collect();
    let intents: Vec<_> = table.keys().filter(|key| is_intent(key)).cloned().collect();
    for intent in intents {
        let free = |plug: &String| !table.contains_key(plug) && !named.contains(plug);
        if let Some(plug) = names.plug_for(&table[&intent], scope).ok().filter(free) {
            let provider = table.remove(&intent);
            table.extend(provider.map(|provider| (plug, provider)));
        }
    }
}

fn unspellable(plug: &str, provider: Option<&str>) -> Diagnostic {
    let (length, provider) = (plug.chars().count(), provider.unwrap_or("no provider"));
    let summary = format!("an edge to {provider} has a plug name of {length} characters that no token can spell");
    Diagnostic::warning(Code::RowUnspellable, summary).detail("It is kept. Rename its plug where it is stored.")
}
