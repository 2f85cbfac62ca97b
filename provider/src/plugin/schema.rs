//! Schemas: what a resource's attributes are, and what they are for.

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
    Object(Vec<Attribute>),
    ObjectMap(Vec<Attribute>),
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
        let nested = |attributes: &[Attribute], nesting: wire::object::Nesting| {
            Some(wire::Object { attributes: attributes.iter().map(Self::to_wire).collect(), nesting: nesting.into() })
        };
        let (plain, nested_type) = match &self.kind {
            Type::Text => (r#""string""#, None),
            Type::Number => (r#""number""#, None),
            Type::Bool => (r#""bool""#, None),
            Type::TextMap => (r#"["map","string"]"#, None),
            Type::TextList => (r#"["list","string"]"#, None),
            Type::TextSet => (r#"["set","string"]"#, None),
            Type::Object(attributes) => ("", nested(attributes, wire::object::Nesting::Single)),
            Type::ObjectMap(attributes) => ("", nested(attributes, wire::object::Nesting::Map)),
        };
        let Self { required, optional, computed, sensitive, write_only, .. } = *self;
        wire::Attribute {
            name: self.name.into(),
            r#type: plain.into(),
            nested_type,
            description: self.description.into(),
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
        conform(&self.attributes, value)
    }
}

fn conform(attributes: &[Attribute], value: Value) -> Value {
    let Value::Map(mut entries) = value else { return value };
    Value::map(attributes.iter().map(|attribute| {
        let value = entries.remove(attribute.name).filter(|_| !attribute.write_only).unwrap_or_default();
        let value = match (&attribute.kind, value) {
            (Type::Object(inner), value) => conform(inner, value),
            (Type::ObjectMap(inner), Value::Map(all)) => {
                Value::map(all.into_iter().map(|(key, one)| (key, conform(inner, one))))
            }
            (_, value) => value,
        };
        (attribute.name, value)
    }))
}
