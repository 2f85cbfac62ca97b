//! The attributes of `plugwire_app`, and what they mean to the core.

use plugwire_engine::Origin;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::identity::{Name, Scope, check_word};
use plugwire_model::needs::{Need, check_distinct};
use plugwire_model::record::{OnFailure, Secrets, Settings, Spec};
use plugwire_model::rows::{Vars, parse_table};
use plugwire_model::secret::Secret;

use super::{location, maps, timeouts_attribute, token_attribute};
use crate::plugin::schema::Type::{Bool, Text, TextList, TextMap, TextSet};
use crate::plugin::schema::{Schema, computed, optional, required};
use crate::plugin::value::Value;
use crate::settings::invalid;

pub fn schema() -> Schema {
    let own = vec![
        required("name", Text, "With `tenant` and `environment`, the app's identity on its target."),
        optional("source", Text, "A folder with a Compose file, or `builtin:NAME`."),
        optional(
            "files",
            TextMap,
            "Path to content, laid over `source` or alone. Content that starts with `#!` is executable.",
        ),
        optional(
            "integrations",
            TextMap,
            "Plug to provider: the `ref` of an app or a connection, `auto` or `dedicated`.",
        ),
        optional("hosts", TextMap, "`hostname[/path]` to `service[:port]`, served by the gateway."),
        optional("ports", TextMap, "`[address:]port[/udp]` on the host to `service:port`."),
        optional("vars", TextMap, "Values for `${NAME}` in the Compose file and `vars.NAME` in templates."),
        optional("secrets", TextMap, "Like `vars`, and in no plan or state. A changed value is noticed by itself.")
            .write_only(),
        optional("rotate", TextMap, "Plug to any text. A new text gives the plug a new login and revokes the old."),
        optional(
            "needs",
            TextSet,
            "Capabilities to provide for, as `capability` or `capability.plug`. Each is a plug that is wired `auto` unless `integrations` names it.",
        ),
        optional(
            "ephemeral",
            Bool,
            "For previews and tests: destroying or replacing the app deletes its volumes, databases and buckets.",
        ),
        optional("profiles", TextSet, "The Compose profiles to enable."),
        optional("shared_with", TextSet, "Other tenants whose apps may be wired to this one."),
        optional(
            "side_by_side",
            Bool,
            "For previews: `container_name` is only an alias, the Compose file's host ports stay unpublished, and its fixed network and volume names get the project's prefix.",
        ),
        optional(
            "adopt",
            Text,
            "The name of a Compose project on the target to take over, with its volumes and bind mounts.",
        ),
        optional(
            "on_failure",
            Text,
            "`auto` (the default) rolls a failed change back, unless that would start an old image on data that a newer one has opened. `rollback` always does; `halt` never does.",
        ),
        timeouts_attribute(),
        computed("id", Text, "Made once for each deployment. It outlives edits, destroy and re-create."),
        computed("ref", Text, "The value for another app's `integrations`. It is known at plan."),
        computed("urls", TextMap, "The URL of each key of `hosts`."),
        computed("status", Text, "`healthy`, or `drifted` while `drift` is not empty."),
        computed("drift", TextList, "How the target departed from the app's record at the last refresh."),
        computed("source_digest", Text, "A digest of the files that the app uses. It binds a saved plan to them."),
        computed("receipt", Text, "JSON: what was observed after the last change."),
        token_attribute(),
    ];
    Schema { description: "A Compose app on a Docker host.", attributes: [own, location::attributes()].concat() }
}

/// The attributes that decide which files the app uses.
pub const SOURCE_INPUTS: [&str; 8] =
    ["source", "files", "vars", "secrets", "profiles", "name", "tenant", "environment"];

pub fn origin(config: &Value) -> Origin {
    Origin { source: config["source"].text().map(String::from), files: config["files"].text_map() }
}

pub fn secrets(config: &Value) -> Result<Secrets> {
    let misplace = |error: plugwire_model::diagnostic::Diagnostic| {
        let setting = ["secrets".to_owned()].into_iter().chain(error.setting.iter().skip(1).cloned()).collect();
        plugwire_model::diagnostic::Diagnostic { setting, ..error }
    };
    let table =
        parse_table::<Vars>(config["secrets"].texts(), &Scope::default()).map_err(|errors| errors.map(misplace))?;
    Ok(table.into_iter().map(|(name, value)| (name, Secret::new(value))).collect())
}

pub fn settings(config: &Value) -> Result<Settings> {
    let mut errors = Diagnostics::default();
    for (plug, _) in config["rotate"].entries() {
        errors.keep(check_word("plug", plug).map_err(|error| error.on(&["rotate", plug])));
    }
    let tenant = |text: &str| errors.keep(text.parse::<Name>().map_err(|error| error.on(&["shared_with"])));
    let shared_with = config["shared_with"].items().filter_map(tenant).collect();
    let on_failure =
        config["on_failure"].text().map_or(Ok(OnFailure::Auto), |word| serde_json::from_value(word.into()));
    let on_failure =
        errors.keep(on_failure.map_err(|_| invalid(&["on_failure"], "Write \"auto\", \"rollback\" or \"halt\".")));
    let need = |text: &str| errors.keep(text.parse::<Need>().map_err(|error| error.on(&["needs"])));
    let needs = config["needs"].items().filter_map(need).collect();
    errors.keep(check_distinct(&needs));
    let mut profiles: Vec<_> = config["profiles"].items().map(String::from).collect();
    profiles.sort();
    errors.finish().map(|_| Settings {
        needs,
        ephemeral: config["ephemeral"].is_true(),
        rotate: config["rotate"].text_map(),
        profiles,
        shared_with,
        side_by_side: config["side_by_side"].is_true(),
        adopt: config["adopt"].text().map(String::from),
        on_failure: on_failure.unwrap_or_default(),
    })
}

/// Brings the state's settings to the stored ones, leaving alone those that mean the same.
pub fn refresh_settings(state: &mut Value, stored: &Settings) -> Result<()> {
    let attributes = |settings: &Settings| {
        let Settings { needs, ephemeral, rotate, profiles, shared_with, side_by_side, adopt, on_failure } =
            settings.clone();
        [
            ("needs", Value::list(needs)),
            ("ephemeral", Value::Bool(ephemeral)),
            ("rotate", Value::map(rotate)),
            ("profiles", Value::list(profiles)),
            ("shared_with", Value::list(shared_with)),
            ("side_by_side", Value::Bool(side_by_side)),
            ("adopt", adopt.into()),
            ("on_failure", serde_json::json!(on_failure).into()),
        ]
    };
    for ((name, old), (_, new)) in attributes(&settings(state)?).into_iter().zip(attributes(stored)) {
        if old != new {
            state.set(name, new);
        }
    }
    Ok(())
}

/// All that is known of the configuration, but for its source.
pub fn spec(config: &Value, scope: &Scope) -> Result<Spec> {
    let mut errors = Diagnostics::default();
    let spec = Spec {
        rows: errors.keep(maps::rows(config, scope)).unwrap_or_default(),
        secrets: errors.keep(secrets(config)).unwrap_or_default(),
        settings: errors.keep(settings(config)).unwrap_or_default(),
        ..Spec::default()
    };
    errors.finish().map(|_| spec)
}
