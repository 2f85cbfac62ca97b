//! The one rule for all four maps: merged = (stored − removals) + adds.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use super::grammar::{Kind, Table, Token};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::text::list;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Added,
    Unchanged,
    Repointed,
    Dropped,
    /// Said of a removal whose row was added back. The row has an entry of its own as well.
    Shadowed,
    /// Said of a removal that names no stored row.
    Unmatched,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry<K: Kind> {
    pub key: K::Key,
    pub outcome: Outcome,
    /// The value that goes: set for dropped and repointed rows alone.
    pub old: Option<K::Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Merged<K: Kind> {
    pub table: Table<K>,
    pub report: Vec<Entry<K>>,
    pub warnings: Diagnostics,
}

impl<K: Kind> Merged<K> {
    /// What to take down once the merged rows are running.
    pub fn teardown(&self) -> impl Iterator<Item = (&K::Key, &K::Value)> {
        self.report.iter().filter_map(|entry| Some((&entry.key, entry.old.as_ref()?)))
    }
}

/// Removals see only what is stored, and adds win, so only the order of two adds of one key matters.
pub fn merge<K: Kind>(stored: &Table<K>, tokens: &[Token<K>]) -> Merged<K> {
    let mut warnings = Diagnostics::default();
    let mut report = Vec::with_capacity(stored.len() + tokens.len());
    let mut note = |key: &K::Key, outcome, old: Option<&K::Value>| {
        report.push(Entry { key: key.clone(), outcome, old: old.cloned() });
    };
    let live_keys = LazyCell::new(|| list(stored.keys()));
    let stored_keys = LazyCell::new(|| stored.keys().collect::<HashSet<_>>());
    let mut adds = HashMap::with_capacity(tokens.len());
    let mut removed = HashSet::new();
    for token in tokens {
        match token {
            Token::Add(key, value) => {
                if adds.insert(key, value).is_some_and(|earlier| earlier != value) {
                    warnings.push(repeated::<K>(key));
                }
            }
            Token::Remove { keys, .. } if keys.iter().any(|key| stored_keys.contains(key)) => removed.extend(keys),
            Token::Remove { text, keys } => {
                keys.iter().take(1).for_each(|key| note(key, Outcome::Unmatched, None));
                warnings.push(unmatched::<K>(text, &live_keys));
            }
        }
    }

    let mut rows = Vec::with_capacity(stored.len() + adds.len());
    for (key, old) in stored {
        let added = adds.remove(key);
        match (added, removed.contains(key)) {
            (None, true) => {
                note(key, Outcome::Dropped, Some(old));
                continue;
            }
            (Some(_), true) => note(key, Outcome::Shadowed, None),
            (_, false) => {}
        }
        match added {
            Some(new) if new != old => note(key, Outcome::Repointed, Some(old)),
            _ => note(key, Outcome::Unchanged, None),
        }
        rows.push((key.clone(), added.unwrap_or(old).clone()));
    }
    for (key, value) in BTreeMap::from_iter(adds) {
        note(key, Outcome::Added, None);
        rows.push((key.clone(), value.clone()));
    }
    Merged { table: rows.into_iter().collect(), report, warnings }
}

/// The tokens that turn `before` into `after`.
///
/// Every row of `after` is an add, so the result holds even where the stored rows are no longer `before`.
pub fn diff<K: Kind>(before: &Table<K>, after: &Table<K>) -> Vec<Token<K>> {
    let removals = before.keys().filter(|key| !after.contains_key(key)).map(Token::removal);
    removals.chain(after.iter().map(|(key, value)| Token::Add(key.clone(), value.clone()))).collect()
}

/// In strict mode a removal that matches nothing is an error.
pub fn judge(warnings: Diagnostics, strict: bool) -> Result<Diagnostics, Diagnostics> {
    let raise = |diagnostic: Diagnostic| match strict && diagnostic.code == Code::RemovalUnmatched {
        true => Diagnostic { severity: crate::diagnostic::Severity::Error, ..diagnostic },
        false => diagnostic,
    };
    warnings.map(raise).finish()
}

pub(super) fn repeated<K: Kind>(key: &K::Key) -> Diagnostic {
    Diagnostic::warning(Code::RowRepeated, format!("`{key}` is given twice in `{}`", K::MAP))
        .detail("The last one wins.")
        .on(&[K::MAP])
}

fn unmatched<K: Kind>(token: &str, live_keys: &str) -> Diagnostic {
    Diagnostic::warning(Code::RemovalUnmatched, format!("the removal `{token}` matches nothing in `{}`", K::MAP))
        .detail(format!("Live keys: {live_keys}."))
        .on(&[K::MAP])
}
