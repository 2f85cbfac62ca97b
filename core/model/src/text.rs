//! Small helpers for messages, and for types that are stored as their text.

use std::fmt::Display;

const LISTED: usize = 50;

/// `` `a`, `b` ``, or "none". A long list is cut, so that messages stay in proportion to their input.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    phrases(items.into_iter().map(|item| format!("`{item}`")))
}

/// Like [`list`], where an item of several words is a description and not a name.
pub fn things(items: &[String]) -> String {
    phrases(items.iter().map(|item| if item.contains(' ') { item.clone() } else { format!("`{item}`") }))
}

fn phrases(mut items: impl Iterator<Item = String>) -> String {
    let shown: Vec<_> = items.by_ref().take(LISTED).collect();
    match (shown.is_empty(), items.count()) {
        (true, _) => "none".into(),
        (false, 0) => shown.join(", "),
        (false, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn moment(unix_time: u64) -> String {
    let moment = time::UtcDateTime::from_unix_timestamp(unix_time as i64).unwrap_or(time::UtcDateTime::UNIX_EPOCH);
    format!("{} {:02}:{:02}:{:02} UTC", moment.date(), moment.hour(), moment.minute(), moment.second())
}

/// A name as part of an environment variable's.
pub fn variable_name(name: &str) -> String {
    name.replace(['-', '.'], "_").to_uppercase()
}

/// Implements serde through `Display` and a `FromStr` that fails with a diagnostic.
macro_rules! serde_as_text {
    ($($kind:ty),*) => {$(
        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $kind {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

pub(crate) use serde_as_text;
