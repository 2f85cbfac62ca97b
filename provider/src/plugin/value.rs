//! Terraform's values, and their msgpack and JSON forms.

use std::collections::BTreeMap;
use std::ops::Index;

use rmpv::Value as Packed;

/// Any value may be null or not yet known, at any depth. Objects are maps, and sets are lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Integer(i64),
    /// Also a number that is no integer: the protocol takes its decimal text, which loses nothing.
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<String, Value>),
}

/// Far deeper than any schema here.
const DEEPEST: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error(transparent)]
    Msgpack(#[from] rmpv::decode::Error),
    #[error("a string or key is not UTF-8 text")]
    NotText,
    #[error("a value is nested too deeply")]
    TooDeep,
}

impl Value {
    pub fn decode(mut bytes: &[u8]) -> Result<Self, DecodeError> {
        if bytes.is_empty() {
            return Ok(Self::Null);
        }
        // The library counts some kinds of value as deeper than others, so its limit only guards the stack.
        Self::unpack(rmpv::decode::read_value_with_max_depth(&mut bytes, 4 * DEEPEST)?, DEEPEST)
    }

    fn unpack(packed: Packed, levels: usize) -> Result<Self, DecodeError> {
        let inner = |packed| Self::unpack(packed, levels.checked_sub(1).ok_or(DecodeError::TooDeep)?);
        let text = |packed| String::try_from(packed).map_err(|_| DecodeError::NotText);
        Ok(match packed {
            Packed::Nil => Self::Null,
            // What is known about an unknown, such as a prefix, may be dropped.
            Packed::Ext(..) => Self::Unknown,
            Packed::Boolean(flag) => Self::Bool(flag),
            Packed::Integer(number) => number.as_i64().map_or_else(|| Self::Text(number.to_string()), Self::Integer),
            Packed::F32(number) => Self::Text(number.to_string()),
            Packed::F64(number) => Self::Text(number.to_string()),
            Packed::String(_) | Packed::Binary(_) => Self::Text(text(packed)?),
            Packed::Array(items) => Self::List(items.into_iter().map(inner).collect::<Result<_, _>>()?),
            Packed::Map(entries) => {
                let entry = |(key, value)| Ok::<_, DecodeError>((text(key)?, inner(value)?));
                Self::Map(entries.into_iter().map(entry).collect::<Result<_, _>>()?)
            }
        })
    }

    pub fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        rmpv::encode::write_value(&mut bytes, &self.pack()).expect("writing to memory succeeds");
        bytes
    }

    fn pack(self) -> Packed {
        match self {
            Self::Null => Packed::Nil,
            Self::Unknown => Packed::Ext(0, vec![0]),
            Self::Bool(flag) => flag.into(),
            Self::Integer(number) => number.into(),
            Self::Text(text) => text.into(),
            Self::List(items) => Packed::Array(items.into_iter().map(Self::pack).collect()),
            Self::Map(entries) => {
                Packed::Map(entries.into_iter().map(|(key, value)| (key.into(), value.pack())).collect())
            }
        }
    }

    pub fn is_null(&self) -> bool {
        *self == Self::Null
    }

    /// Whether nothing in it is unknown.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::List(items) => items.iter().all(Self::is_known),
            Self::Map(entries) => entries.values().all(Self::is_known),
            _ => true,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn is_true(&self) -> bool {
        *self == Self::Bool(true)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        let entries = if let Self::Map(entries) = self { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    /// The entries of a map of strings that are known. A null entry counts as absent.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries().filter_map(|(key, value)| Some((key, value.text()?)))
    }

    pub fn text_map(&self) -> BTreeMap<String, String> {
        self.texts().map(|(key, text)| (key.into(), text.into())).collect()
    }

    /// The known strings of a list or set.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        items.iter().filter_map(Self::text)
    }

    /// Sets an attribute, making a null value an object first.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        match self {
            Self::Map(entries) => drop(entries.insert(key.into(), value.into())),
            _ => *self = Self::Map([(key.into(), value.into())].into()),
        }
    }

    pub fn map<K: ToString, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.to_string(), value.into())).collect())
    }

    pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(|item| Self::Text(item.to_string())).collect())
    }
}

/// What is inside an unknown is unknown, and what is not there is null.
impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        match self {
            Self::Map(entries) => entries.get(key).unwrap_or(&Self::Null),
            Self::Unknown => self,
            _ => &Self::Null,
        }
    }
}

/// Stored state comes as JSON.
impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(flag),
            Json::Number(number) => number.as_i64().map_or_else(|| Self::Text(number.to_string()), Self::Integer),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => Self::map(entries),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn null_and_unknown_have_their_wire_forms() {
        assert_eq!(Value::Null.encode(), [0xc0]);
        assert_eq!(Value::Unknown.encode(), [0xd4, 0, 0]);
        let refined_with_a_prefix = [0xc7, 5, 12, 0x81, 2, 0xa2, b'x', b'-'];
        assert_eq!(Value::decode(&refined_with_a_prefix).unwrap(), Value::Unknown);
    }

    #[test]
    fn values_survive_the_round_trip() {
        let inner = Value::List(vec![Value::Unknown, Value::Null, Value::Integer(-7), "0.1".into(), Value::Bool(true)]);
        let value = Value::map([("a", inner), ("empty", Value::map::<&str, Value>([]))]);
        assert!(!value.is_known());
        assert_eq!(Value::decode(&value.clone().encode()).unwrap(), value);
    }

    #[test]
    fn numbers_that_are_no_small_integers_keep_their_text() {
        assert_eq!(Value::decode(&[0xcf, 0x80, 0, 0, 0, 0, 0, 0, 0]).unwrap(), "9223372036854775808".into());
        assert_eq!(Value::decode(&[0xcb, 0x3f, 0xe0, 0, 0, 0, 0, 0, 0]).unwrap(), "0.5".into());
    }

    #[test]
    fn broken_input_is_an_error() {
        for bytes in [&[0x92, 0xc0][..], &[0x81, 1, 1], &[0xa1, 0xff], &[0x91; 1000]] {
            assert!(Value::decode(bytes).is_err(), "{bytes:x?}");
        }
    }
}
