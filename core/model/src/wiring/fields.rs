//! The shapes of value that wiring files are made of.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::Command;
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::files::Files;
use crate::identity::check_word;
use crate::text::list;
use crate::yaml::{self, Node, Value};

/// One file's top-level keys. Whatever is not taken is an error.
pub(super) struct Fields {
    pub place: Place,
    entries: IndexMap<String, Node>,
    known: Vec<String>,
    errors: Diagnostics,
}

impl Fields {
    pub fn read(files: &dyn Files, file: &str) -> Result<Self> {
        let root = yaml::parse(file, &files.text(file)?.unwrap_or_default())?;
        let entries = match root.value {
            Value::Mapping(entries) => entries,
            Value::Null => IndexMap::new(),
            _ => return Err(invalid(&root.place, "the file is not a mapping", "Write `key: value` lines.")),
        };
        Ok(Self { place: Place::file(&root.place.file), entries, known: Vec::new(), errors: Diagnostics::default() })
    }

    pub fn check_name(&mut self, what: &str, name: &str) {
        self.errors.keep(check_word(what, name).map_err(|errors| errors.map(|error| error.at(&self.place))));
    }

    pub fn take<T>(&mut self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Option<T> {
        self.known.push(key.into());
        let node = self.entries.shift_remove(key).filter(|node| !matches!(node.value, Value::Null))?;
        self.errors.keep(read(&node))
    }

    pub fn need<T>(&mut self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Option<T> {
        if self.entries.get(key).is_none_or(|node| matches!(node.value, Value::Null)) {
            self.errors.extend(invalid(&self.place, &format!("`{key}` is missing"), "Add it."));
        }
        self.take(key, read)
    }

    pub fn finish(mut self) -> Diagnostics {
        let advice = format!("The keys of this file: {}.", list(&self.known));
        for (key, node) in self.entries.iter().filter(|(key, _)| !key.starts_with("x-")) {
            self.errors.extend(invalid(&node.place, &format!("unknown key `{key}`"), &advice));
        }
        self.errors
    }
}

pub(super) fn invalid(place: &Place, summary: &str, advice: &str) -> Diagnostics {
    Diagnostic::error(Code::WiringInvalid, summary).detail(advice).at(place).into()
}

pub(super) fn text(node: &Node) -> Result<&str> {
    match &node.value {
        Value::Scalar(text) => Ok(text),
        _ => Err(invalid(&node.place, "expected one value", "Write text. Put a template in quotes: \"{{ url }}\".")),
    }
}

pub(super) fn checked(node: &Node, text: &str, check: impl Fn(&str) -> Result<()>) -> Result<String> {
    check(text).map(|()| text.into()).map_err(|errors| errors.map(|error| error.at(&node.place)))
}

pub(super) fn word(what: &str, node: &Node) -> Result<String> {
    checked(node, text(node)?, |text| check_word(what, text))
}

pub(super) fn truth(text: &str) -> Option<bool> {
    match &*text.trim().to_ascii_lowercase() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

pub(super) fn flag(node: &Node) -> Result<bool> {
    truth(text(node)?).ok_or_else(|| invalid(&node.place, "expected true or false", "Write one of the two."))
}

/// A list, or one value standing for a list of one.
pub(super) fn each<T>(node: &Node, read: impl Fn(&Node) -> Result<T>) -> Result<Vec<T>> {
    match &node.value {
        Value::Sequence(items) => items.iter().map(read).collect(),
        _ => Ok(vec![read(node)?]),
    }
}

pub(super) fn table<T>(
    node: &Node,
    check_key: impl Fn(&str) -> Result<()>,
    read: impl Fn(&Node) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let Value::Mapping(entries) = &node.value else {
        return Err(invalid(&node.place, "expected a mapping", "Write `name: value` entries."));
    };
    entries.iter().map(|(key, node)| Ok((checked(node, key, &check_key)?, read(node)?))).collect()
}

pub(super) fn command(node: &Node) -> Result<Command> {
    match &node.value {
        Value::Sequence(words) if !words.is_empty() => each(node, |node| text(node).map(String::from)),
        _ => Err(invalid(&node.place, "a command is a list", "Write `[program, argument]` or `[sh, -c, 'script']`.")),
    }
}
