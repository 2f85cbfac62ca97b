//! Tables that turn Compose keys into fields of an Engine API request.

use std::net::IpAddr;

use indexmap::IndexSet;
use serde_json::Value;

use super::ApiFields;
use super::field::Field;

/// A Compose key, the API's name for it, and how to read it. A reader gives `None` to leave the field out.
pub(super) type Row = (&'static str, &'static str, fn(Field<'_>) -> Option<Value>);

pub(super) fn keys(rows: &'static [Row]) -> impl Iterator<Item = &'static str> + Clone {
    rows.iter().map(|(key, ..)| *key)
}

pub(super) fn fields(mapping: Field<'_>, rows: &[Row]) -> ApiFields {
    let read = |(key, name, read): &Row| {
        let field = mapping.get(key);
        Some((name.to_string(), field.is_set().then(|| read(field))??))
    };
    rows.iter().filter_map(read).collect()
}

/// Reads a mapping that may have only the keys of `rows` and `others`, and gives the values of the others.
pub(super) fn split<'a, const N: usize>(
    mapping: Field<'a>,
    rows: &'static [Row],
    others: [&'static str; N],
) -> (ApiFields, [Field<'a>; N]) {
    mapping.check_keys(keys(rows).chain(others));
    (fields(mapping, rows), others.map(|key| mapping.get(key)))
}

pub(super) fn object(mapping: Field<'_>, rows: &'static [Row]) -> Option<Value> {
    filled(split(mapping, rows, []).0)
}

pub(super) fn objects(list: Field<'_>, rows: &'static [Row]) -> Option<Value> {
    filled(list.list().filter_map(|entry| object(entry, rows)).collect::<Vec<_>>())
}

/// The value, unless it is what the engine takes for "not set".
pub(super) fn filled(value: impl Into<Value>) -> Option<Value> {
    Some(value.into()).filter(|value| match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        other => *other != 0,
    })
}

pub(super) fn word(field: Field<'_>) -> Option<Value> {
    field.word().map(Into::into)
}

pub(super) fn words(field: Field<'_>) -> Option<Value> {
    filled(field.words())
}

pub(super) fn flag(field: Field<'_>) -> Option<Value> {
    field.flag().map(Into::into)
}

pub(super) fn integer(field: Field<'_>) -> Option<Value> {
    filled(field.integer::<i64>()?)
}

pub(super) fn size(field: Field<'_>) -> Option<Value> {
    filled(field.size::<i64>()?)
}

pub(super) fn duration(field: Field<'_>) -> Option<Value> {
    filled(field.nanoseconds()?)
}

pub(super) fn dictionary(field: Field<'_>) -> Option<Value> {
    filled(Value::from_iter(field.dictionary()))
}

pub(super) fn address(field: Field<'_>) -> Option<Value> {
    field.word()?;
    field.parse("an IP address", |text| text.parse::<IpAddr>().is_ok().then(|| text.into()))
}

pub(super) fn addresses(field: Field<'_>) -> Option<Value> {
    let valid: IndexSet<_> = field.list().filter_map(address).collect();
    filled(Vec::from_iter(valid))
}

pub(super) fn subnet(field: Field<'_>) -> Option<Value> {
    field.word()?;
    field.parse("a subnet such as `172.28.0.0/16`", |text| text.parse::<ipnet::IpNet>().is_ok().then(|| text.into()))
}
