//! Where Plugwire's JSON differs from Compose's.

use std::collections::BTreeSet;

use serde_json::Value;

/// One line for each value that differs, with its path below `at`. An absent key counts as null.
pub fn differences(at: &str, compose: &Value, plugwire: &Value) -> Vec<String> {
    match (compose, plugwire) {
        (Value::Object(theirs), Value::Object(ours)) => {
            let keys: BTreeSet<_> = theirs.keys().chain(ours.keys()).collect();
            keys.into_iter()
                .flat_map(|key| differences(&format!("{at}/{key}"), &compose[key], &plugwire[key]))
                .collect()
        }
        _ if compose == plugwire => Vec::new(),
        _ => vec![format!("{at}: Compose has {compose}, Plugwire {plugwire}")],
    }
}
