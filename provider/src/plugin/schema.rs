//! Schemas: what a resource's attributes are, and what they are for.

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::text::list;
use plugwire_proto::tfplugin6 as wire;

use super::value::Value;

/// The version of every resource's stored state.
pub const STATE_VERSION: i64 = 1;

#[derive(Clone)]
pub enum Type {
    Text,
    Number,
    Bool,
    TextMap,
    TextList,
    TextSet,
    /// A map of strings with fixed keys. The CLIs drop an object's unknown keys without a word, and a map's they pass on.
    Keys(Vec<Attribute>),
    KeysMap(Vec<Attribute>),
}

#[derive(Clone)]
pub struct Attribute {
    pub name: &'static str,
    kind: Type,
    description: &'static str,
    required: bool,
    optional: bool,
    computed: bool,
    sensitive: bool,
    pub write_only: bool,
}

pub fn optional(name: &'static str, kind: Type, description: &'static str) -> Attribute {
    let (required, computed, sensitive, write_only) = Default::default();
    Attribute { name, kind, description, required, optional: true, computed, sensitive, write_only }
}

pub fn required(name: &'static str, kind: Type, description: &'static str) -> Attribute {
    Attribute { required: true, optional: false, ..optional(name, kind, description) }
}

pub fn computed(name: &'static str, kind: Type, description: &'static str) -> Attribute {
    Attribute { computed: true, optional: false, ..optional(name, kind, description) }
}

/// Optional, and filled in by the provider where it is left out.
pub fn defaulted(name: &'static str, description: &'static str) -> Attribute {
    Attribute { computed: true, ..optional(name, Type::Text, description) }
}

impl Attribute {
    pub fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// It reaches the provider in the configuration, and is in no plan or state.
    pub fn write_only(self) -> Self {
        Self { write_only: true, ..self.sensitive() }
    }

    fn to_wire(&self) -> wire::Attribute {
        let kind = match &self.kind {
            Type::Text => r#""string""#,
            Type::Number => r#""number""#,
            Type::Bool => r#""bool""#,
            Type::TextMap | Type::Keys(_) => r#"["map","string"]"#,
            Type::TextList => r#"["list","string"]"#,
            Type::TextSet => r#"["set","string"]"#,
            Type::KeysMap(_) => r#"["map",["map","string"]]"#,
        };
        let keys = if let Type::Keys(keys) | Type::KeysMap(keys) = &self.kind { &keys[..] } else { &[] };
        let keys: String = keys.iter().map(|key| format!("\n- `{}`: {}", key.name, key.description)).collect();
        let Self { required, optional, computed, sensitive, write_only, .. } = *self;
        wire::Attribute {
            name: self.name.into(),
            r#type: kind.into(),
            description: format!("{}{keys}", self.description),
            description_kind: wire::StringKind::Markdown.into(),
            required,
            optional,
            computed,
            sensitive,
            write_only,
        }
    }
}

pub struct Schema {
    pub description: &'static str,
    pub attributes: Vec<Attribute>,
}

impl Schema {
    pub fn to_wire(&self, version: i64) -> wire::Schema {
        let attributes = self.attributes.iter().map(Attribute::to_wire).collect();
        let description_kind = wire::StringKind::Markdown.into();
        wire::Schema {
            version,
            block: Some(wire::Block { attributes, description: self.description.into(), description_kind }),
        }
    }

    /// Gives an object exactly the schema's attributes, with null for those that it lacks and for write-only ones.
    pub fn conform(&self, value: Value) -> Value {
        let Value::Map(mut entries) = value else { return value };
        Value::map(self.attributes.iter().map(|attribute| {
            (attribute.name, entries.remove(attribute.name).filter(|_| !attribute.write_only).unwrap_or_default())
        }))
    }

    pub fn check_keys(&self, config: &Value) -> Result<()> {
        let mut errors = Diagnostics::default();
        for Attribute { name, kind, .. } in &self.attributes {
            match kind {
                Type::Keys(keys) => errors.extend(check_keys(keys, &config[name], &[name])),
                Type::KeysMap(keys) => {
                    config[name].entries().for_each(|(key, one)| errors.extend(check_keys(keys, one, &[name, key])))
                }
                _ => {}
            }
        }
        errors.finish().map(drop)
    }
}

fn check_keys(keys: &[Attribute], value: &Value, path: &[&str]) -> Diagnostics {
    let unknown = value.entries().map(|(name, _)| name).filter(|name| keys.iter().all(|key| key.name != *name));
    let missing = keys.iter().filter(|key| key.required && !value.is_null() && value[key.name].is_null());
    let faults =
        unknown.map(|name| format!("has no key `{name}`")).chain(missing.map(|key| format!("lacks `{}`", key.name)));
    let error = |fault| {
        let error = Diagnostic::error(Code::SettingInvalid, format!("`{}` {fault}", path[0]));
        error.detail(format!("Its keys are {}.", list(keys.iter().map(|key| key.name)))).on(path)
    };
    Diagnostics(faults.map(error).collect())
}
