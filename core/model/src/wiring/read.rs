//! Reads the wiring files at the top of an app's folder.

use std::collections::BTreeMap;

use super::fields::{Fields, checked, command, each, flag, invalid, table, text, word};
use super::{Hook, Plug, Socket, Templates, Wiring};
use crate::diagnostic::{Diagnostics, Result};
use crate::files::Files;
use crate::identity::{check_variable, check_word};
use crate::template::Template;
use crate::yaml::{Node, Value};

const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 16..=64;
const SECRET_LENGTH: usize = 48;

/// Whether this has the form of a generated secret.
pub fn is_generated(text: &str) -> bool {
    SECRET_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) enum Role<'a> {
    Plug(&'a str),
    Socket(&'a str),
    Contract(&'a str),
    Manifest,
}

pub(super) fn role(file: &str) -> Option<Role<'_>> {
    let (stem, extension) = file.rsplit_once('.')?;
    // macOS leaves `._name` files beside others in archives and on shares.
    if !["yaml", "yml"].contains(&&*extension.to_ascii_lowercase()) || file.starts_with("._") || file.contains('/') {
        return None;
    }
    match stem.rsplit_once('.') {
        Some((name, kind)) if kind.eq_ignore_ascii_case("plug") => Some(Role::Plug(name)),
        Some((name, kind)) if kind.eq_ignore_ascii_case("socket") => Some(Role::Socket(name)),
        Some((name, kind)) if kind.eq_ignore_ascii_case("contract") => Some(Role::Contract(name)),
        _ => stem.eq_ignore_ascii_case("plugwire").then_some(Role::Manifest),
    }
}

impl Wiring {
    pub fn is_in(file: &str) -> bool {
        role(file).is_some()
    }

    /// Reads those of `names` that are wiring files.
    pub fn read<'a>(files: &dyn Files, names: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let mut wiring = Self::default();
        let mut errors = Diagnostics::default();
        for file in names {
            let Some(role) = role(file).filter(|role| !matches!(role, Role::Contract(_))) else { continue };
            let Some(mut fields) = errors.keep(Fields::read(files, file)) else { continue };
            let repeated = match role {
                Role::Plug(name) => wiring.plugs.insert(name.into(), plug(name, &mut fields)).is_some(),
                Role::Socket(name) => {
                    socket(name, &mut fields).is_some_and(|socket| wiring.sockets.insert(name.into(), socket).is_some())
                }
                Role::Manifest | Role::Contract(_) => {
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
    let is_required = |node: &Node| match text(node)? {
        word @ ("required" | "optional") => Ok(word == "required"),
        _ => Err(invalid(&node.place, "expected `required` or `optional`", "Write one of the two.")),
    };
    let values = fields.take("values", |node| table(node, check_variable, is_required));
    let dump_is_snapshot = fields.take("dump_is_snapshot", flag).unwrap_or(false);
    Some(Socket {
        service: service?,
        port: port?,
        provides,
        holds_data,
        dump_is_snapshot,
        function,
        params,
        values,
        hooks,
        outputs,
        env,
    })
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
    wiring.per_edge = fields.take("per_edge", flag).unwrap_or(false);
    wiring.outside = fields.take("outside", flag).unwrap_or(false);
    let placed = |node: &Node| Ok((command(node)?, node.place.clone()));
    let preflight = fields.take("preflight", |node| table(node, |name| check_word("service", name), placed));
    wiring.preflight = preflight.unwrap_or_default();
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

pub(super) fn template(node: &Node) -> Result<Template> {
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
