//! The four maps, between a configuration's spelling and the core's rows.

use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::identity::Scope;
use plugwire_model::rows::{Hosts, Integrations, Kind, Ports, Rows, Table, Vars, parse_table};

use crate::plugin::value::Value;

/// The known entries. A key whose value is unknown is checked all the same.
fn table<K: Kind>(state: &Value, scope: &Scope, errors: &mut Diagnostics) -> Table<K> {
    for (key, _) in state[K::MAP].entries().filter(|(_, value)| !value.is_known()) {
        errors.keep(K::key(key).map_err(|error| error.on(&[K::MAP, key])));
    }
    errors.keep(parse_table::<K>(state[K::MAP].texts(), scope)).unwrap_or_default()
}

pub fn rows(state: &Value, scope: &Scope) -> Result<Rows> {
    let mut errors = Diagnostics::default();
    let rows = Rows {
        integrations: table::<Integrations>(state, scope, &mut errors),
        hosts: table::<Hosts>(state, scope, &mut errors),
        ports: table::<Ports>(state, scope, &mut errors),
        vars: table::<Vars>(state, scope, &mut errors),
    };
    errors.finish().map(|_| rows)
}

/// Brings a map in the state to the stored rows, keeping the state's spelling of each row that means the same.
/// Gives a line for each row that differed.
pub fn refresh<K: Kind>(state: &mut Value, stored: &Table<K>, scope: &Scope) -> Vec<String> {
    let mut unseen = stored.clone();
    let mut changed = Vec::new();
    let mut entries = Vec::new();
    for (text, value) in state[K::MAP].entries() {
        match (value.text(), K::key(text).ok().and_then(|key| unseen.remove(&key))) {
            (None, None) => entries.push((text.to_owned(), Value::Null)),
            (Some(old), Some(new)) if K::value(old, scope).is_ok_and(|old| old == new) => {
                entries.push((text.into(), value.clone()))
            }
            (_, new) => {
                changed.push(text.to_owned());
                entries.extend(new.map(|new| (text.into(), K::show(&new, scope).into())));
            }
        }
    }
    changed.extend(unseen.keys().map(ToString::to_string));
    entries.extend(unseen.iter().map(|(key, value)| (key.to_string(), K::show(value, scope).into())));
    if !changed.is_empty() {
        state.set(K::MAP, Value::map(entries));
    }
    changed.into_iter().map(|key| format!("the row `{key}` of `{}` was changed from elsewhere", K::MAP)).collect()
}

pub fn refresh_all(state: &mut Value, stored: &Rows, scope: &Scope) -> Vec<String> {
    let changes = [
        refresh::<Integrations>(state, &stored.integrations, scope),
        refresh::<Hosts>(state, &stored.hosts, scope),
        refresh::<Ports>(state, &stored.ports, scope),
        refresh::<Vars>(state, &stored.vars, scope),
    ];
    changes.concat()
}
