//! Reads the wiring files at the top of an app's folder.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{Command, Hook, Plug, Socket, Templates, Wiring};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::files::Files;
use crate::identity::{check_variable, check_word};
use crate::template::Template;
use crate::text::list;
use crate::yaml::{self, Node, Value};

const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 16..=64;
const SECRET_LENGTH: usize = 48;

enum Role<'a> {
    Plug(&'a str),
    Socket(&'a str),
    Manifest,
}

fn role(file: &str) -> Option<Role<'_>> {
    let (stem, extension) = file.rsplit_once('.')?;
    // macOS leaves `._name` files beside others in archives and on shares.
    if !["yaml", "yml"].contains(&&*extension.to_ascii_lowercase()) || file.starts_with("._") || file.contains('/') {
        return None;
    }
    match stem.rsplit_once('.') {
        Some((name, kind)) if kind.eq_ignore_ascii_case("plug") => Some(Role::Plug(name)),
        Some((name, kind)) if kind.eq_ignore_ascii_case("socket") => Some(Role::Socket(name)),
        _ => stem.eq_ignore_ascii_case("plugwire").then_some(Role::Manifest),
    }
}

impl Wiring {
    /// Reads those of `names` that are wiring files.
    pub fn read<'a>(files: &dyn Files, names: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut wiring = Self::default();
        let mut errors = Diagnostics::default();
        for file in names {
            let Some(role) = role(file) else { continue };
            let root = files.text(file).and_then(|text| yaml::parse(file, &text.unwrap_or_default()));
            let Some(mut fields) = errors.keep(root.and_then(Fields::new)) else { continue };
            let repeated = match role {
                Role::Plug(name) => wiring.plugs.insert(name.into(), plug(name, &mut fields)).is_some(),
                Role::Socket(name) => {
                    socket(name, &mut fields).is_some_and(|socket| wiring.sockets.insert(name.into(), socket).is_some())
                }
                Role::Manifest => {
                    manifest(&mut wiring, &mut fields);
                    false
                }
            };
            if repeated {
                errors.extend(invalid(&fields.place, "another file has the same name but for its ending", "Keep one."));
            }
            errors.extend(fields.finish());
        }
        errors.finish().map(|_| wiring)
    }
}

fn plug(name: &str, fields: &mut Fields) -> Plug {
    fields.check_name("plug", name);
    Plug {
        place: fields.place.clone(),
        socket: fields.take("socket", |node| word("socket", node)).unwrap_or_else(|| name.into()),
        required: fields.take("required", |node| match text(node)? {
            condition if condition.contains('{') => template(node),
            _ => flag(node).and_then(|_| template(node)),
        }),
        services: fields.take("services", |node| each(node, |node| word("service", node))),
        params: fields.take("params", |node| table(node, check_variable, |n| each(n, template))).unwrap_or_default(),
        on_change: fields.take("on_change", command),
        env: fields.take("env", |node| table(node, check_variable, template)),
    }
}

fn socket(name: &str, fields: &mut Fields) -> Option<Socket> {
    fields.check_name("socket", name);
    let service = fields.need("service", |node| word("service", node));
    let port = fields.need("port", |node| match text(node)? {
        port if port.contains('{') || crate::rows::port_number(port).is_some() => template(node),
        _ => Err(invalid(&node.place, "`port` is not a port", "Write a number from 1 to 65535.")),
    });
    let hook = |hook: Hook| Some((hook, fields.take(&hook.name(), command)?));
    let hooks: BTreeMap<_, _> = Hook::ALL.into_iter().filter_map(hook).collect();
    let provides = fields.take("provides", |node| each(node, |node| word("socket", node))).unwrap_or_default();
    let holds_data = fields.take("holds_data", flag).unwrap_or(hooks.contains_key(&Hook::Grant));
    let params = fields.take("params", |node| each(node, |node| word("param", node)));
    let outputs: Option<Templates> = fields.take("outputs", |node| table(node, |k| check_word("output", k), template));
    let env = fields.take("env", |node| table(node, check_variable, template)).unwrap_or_default();
    let outputs = outputs.unwrap_or_default();
    let function = fields.take("function", |node| text(node).map(String::from));
    Some(Socket { service: service?, port: port?, provides, holds_data, function, params, hooks, outputs, env })
}

fn manifest(wiring: &mut Wiring, fields: &mut Fields) {
    let length = |node: &Node| match text(node)?.parse() {
        Ok(length) if SECRET_LENGTHS.contains(&length) => Ok(length),
        _ => Err(invalid(&node.place, "this is not a secret's length", "Write a number from 16 to 64.")),
    };
    let name = |node: &Node| checked(node, text(node)?, check_variable).map(|name| (name, SECRET_LENGTH));
    let generate = fields.take("generate", |node| match node.value {
        Value::Mapping(_) => table(node, check_variable, length),
        _ => each(node, name).map(BTreeMap::from_iter),
    });
    wiring.generate.extend(generate.into_iter().flatten());
    let jobs = fields.take("jobs", |node| each(node, |node| Ok((word("service", node)?, node.place.clone()))));
    wiring.jobs.extend(jobs.into_iter().flatten());

    let need =
        |node: &Node| text(node)?.parse().map_err(|errors: Diagnostics| errors.map(|error| error.at(&node.place)));
    wiring.needs = fields.take("needs", |node| each(node, need)).unwrap_or_default();
    wiring.per_app = fields.take("per_app", flag).unwrap_or(false);
    let storage = |node: &Node| {
        let advice = "Write `volume`, `container` or `memory`.";
        serde_json::from_value(text(node)?.into())
            .map_err(|_| invalid(&node.place, "this is no place for data", advice))
    };
    wiring.data = fields.take("data", |node| table(node, |_| Ok(()), storage));
    wiring.memory = fields.take("memory", |node| {
        crate::compose::parse_size(text(node)?)
            .ok_or_else(|| invalid(&node.place, "this is no size", "Write one such as `64m`."))
    });
}

/// One file's top-level keys. Whatever is not taken is an error.
struct Fields {
    place: Place,
    entries: IndexMap<String, Node>,
    known: Vec<String>,
    errors: Diagnostics,
}

impl Fields {
    fn new(root: Node) -> Result<Self> {
        let entries = match root.value {
            Value::Mapping(entries) => entries,
            Value::Null => IndexMap::new(),
            _ => return Err(invalid(&root.place, "the file is not a mapping", "Write `key: value` lines.")),
        };
        Ok(Self { place: Place::file(&root.place.file), entries, known: Vec::new(), errors: Diagnostics::default() })
    }

    fn check_name(&mut self, what: &str, name: &str) {
        self.errors.keep(check_word(what, name).map_err(|errors| errors.map(|error| error.at(&self.place))));
    }

    fn take<T>(&mut self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Option<T> {
        self.known.push(key.into());
        let node = self.entries.shift_remove(key).filter(|node| !matches!(node.value, Value::Null))?;
        self.errors.keep(read(&node))
    }

    fn need<T>(&mut self, key: &str, read: impl FnOnce(&Node) -> Result<T>) -> Option<T> {
        if self.entries.get(key).is_none_or(|node| matches!(node.value, Value::Null)) {
            self.errors.extend(invalid(&self.place, &format!("`{key}` is missing"), "Add it."));
        }
        self.take(key, read)
    }

    fn finish(mut self) -> Diagnostics {
        let advice = format!("The keys of this file: {}.", list(&self.known));
        for (key, node) in self.entries.iter().filter(|(key, _)| !key.starts_with("x-")) {
            self.errors.extend(invalid(&node.place, &format!("unknown key `{key}`"), &advice));
        }
        self.errors
    }
}

fn invalid(place: &Place, summary: &str, advice: &str) -> Diagnostics {
    Diagnostic::error(Code::WiringInvalid, summary).detail(advice).at(place).into()
}

fn text(node: &Node) -> Result<&str> {
    match &node.value {
        Value::Scalar(text) => Ok(text),
        _ => Err(invalid(&node.place, "expected one value", "Write text. Put a template in quotes: \"{{ url }}\".")),
    }
}

fn checked(node: &Node, text: &str, check: impl Fn(&str) -> Result<()>) -> Result<String> {
    check(text).map(|()| text.into()).map_err(|errors| errors.map(|error| error.at(&node.place)))
}

fn word(what: &str, node: &Node) -> Result<String> {
    checked(node, text(node)?, |text| check_word(what, text))
}

pub(super) fn truth(text: &str) -> Option<bool> {
    match &*text.trim().to_ascii_lowercase() {
        "true" | "yes" => Some(true),
        "false" | "no" => Some(false),
        _ => None,
    }
}

fn flag(node: &Node) -> Result<bool> {
    truth(text(node)?).ok_or_else(|| invalid(&node.place, "expected true or false", "Write one of the two."))
}

fn template(node: &Node) -> Result<Template> {
    Template::new(&encode_user_info(text(node)?), &node.place)
}

/// Percent-encodes what a template puts between a URL's `://` and its `@`, so that any password survives there.
fn encode_user_info(source: &str) -> String {
    let Some((scheme, mut rest)) = source.split_once("://") else { return source.into() };
    let mut encoded = format!("{scheme}://");
    loop {
        let Some(at) = rest.find(['{', '@', '/', ' ']) else { return source.into() };
        encoded.push_str(&rest[..at]);
        if rest[at..].starts_with('@') {
            return encoded + &rest[at..];
        }
        let Some((expression, after)) = rest[at..].strip_prefix("{{").and_then(|rest| rest.split_once("}}")) else {
            return source.into();
        };
        encoded += &match expression.contains("urlencode") {
            true => format!("{{{{{expression}}}}}"),
            false => format!("{{{{ ({}) | urlencode }}}}", expression.trim_matches('-')),
        };
        rest = after;
    }
}

/// A list, or one value standing for a list of one.
fn each<T>(node: &Node, read: impl Fn(&Node) -> Result<T>) -> Result<Vec<T>> {
    match &node.value {
        Value::Sequence(items) => items.iter().map(read).collect(),
        _ => Ok(vec![read(node)?]),
    }
}

fn table<T>(
    node: &Node,
    check_key: impl Fn(&str) -> Result<()>,
    read: impl Fn(&Node) -> Result<T>,
) -> Result<BTreeMap<String, T>> {
    let Value::Mapping(entries) = &node.value else {
        return Err(invalid(&node.place, "expected a mapping", "Write `name: value` entries."));
    };
    entries.iter().map(|(key, node)| Ok((checked(node, key, &check_key)?, read(node)?))).collect()
}

fn command(node: &Node) -> Result<Command> {
    match &node.value {
        Value::Sequence(words) if !words.is_empty() => each(node, |node| text(node).map(String::from)),
        _ => Err(invalid(&node.place, "a command is a list", "Write `[program, argument]` or `[sh, -c, 'script']`.")),
    }
}
