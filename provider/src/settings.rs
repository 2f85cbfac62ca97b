//! The provider block.

use std::num::NonZeroU16;
use std::str::FromStr;

use plugwire_engine::{Catalogs, Options, RegistryLogin, Target};
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::gateway::{self, Tls, Wishes};
use plugwire_model::identity::Name;
use plugwire_model::report::Consent;
use plugwire_model::secret::Secret;

use crate::plugin::schema::Type::{Bool, Keys, KeysMap, Number, Text, TextList, TextMap};
use crate::plugin::schema::{Schema, optional, required};
use crate::plugin::value::Value;

pub use plugwire_model::diagnostic::invalid;

pub fn schema() -> Schema {
    let gateway = vec![
        optional("address", Text, "The host address to listen on. Default: all."),
        optional("http_port", Number, "Default: 80."),
        optional("https_port", Number, "Default: 443."),
        optional(
            "tls",
            Text,
            "`auto` (the default: ACME for public names, a local CA for the rest), `internal` or `off`.",
        ),
        optional("email", Text, "The contact of the ACME account."),
        optional("acme_url", Text, "The directory of an ACME server. Default: Let's Encrypt."),
        optional("acme_roots", Text, "PEM certificates to trust when talking to that server."),
    ];
    let login = vec![required("username", Text, "The user."), required("password", Text, "The password or token.")];
    Schema {
        description: "Plugwire runs Compose apps on Docker hosts and wires them together.",
        attributes: vec![
            optional(
                "target",
                Text,
                "The engine: `unix://`, `ssh://` or `tcp://` with TLS. Default: what the `docker` command would use.",
            ),
            optional(
                "mode",
                Text,
                "`engine` (the default), or `swarm` to run apps across the Swarm that `target` manages.",
            ),
            optional("tenant", Text, "The tenant of resources that name none. Default: `default`."),
            optional("environment", Text, "The environment of resources that name none. Default: `default`."),
            optional(
                "owner",
                Text,
                "A name for this configuration, so that it can take back its own apps after losing its state.",
            ),
            optional(
                "gateway",
                Keys(gateway),
                "The target's gateway. Without this attribute, an existing gateway stays as it is.",
            ),
            optional(
                "images",
                TextMap,
                "Images to use in place of the usual ones, by name: `caddy`, `busybox` or a built-in that runs a server.",
            ),
            optional(
                "subnet_pool",
                Text,
                "The IPv4 range that networks' subnets come from on a single engine. Default: `10.213.0.0/16`.",
            ),
            optional(
                "registry_auth",
                KeysMap(login),
                "Logins by registry address, above Docker's config and credential helpers.",
            )
            .sensitive(),
            optional(
                "defaults",
                TextMap,
                "Capability to provider reference: what `auto` takes for a plug that has no provider yet.",
            ),
            optional("catalogs", TextList, "Folders of further catalogue entries, one app folder in each subfolder."),
            optional(
                "acknowledge",
                TextList,
                "Plan ids whose consequences you have read. Also `PLUGWIRE_ACKNOWLEDGE`, with commas.",
            ),
            optional("confirm", TextList, "Plan ids that are to go ahead. Also `PLUGWIRE_CONFIRM`."),
            optional("delete_data", TextList, "Plan ids that may delete data. Also `PLUGWIRE_DELETE_DATA`."),
            optional(
                "strict_removals",
                Bool,
                "Makes a removal that matches nothing an error. Also `PLUGWIRE_STRICT_REMOVALS=1`.",
            ),
        ],
    }
}

/// An attribute whose type has a parser of its own. `None` if it is null or unknown.
pub fn parsed<T: FromStr<Err = Diagnostics>>(object: &Value, name: &str) -> Result<Option<T>> {
    object[name].text().map(str::parse).transpose().map_err(|errors: Diagnostics| errors.on(&[name]))
}

pub fn port(value: &Value, setting: &[&str]) -> Result<Option<u16>> {
    match value {
        Value::Null | Value::Unknown => Ok(None),
        Value::Integer(port @ 1..=65535) => Ok(Some(*port as u16)),
        Value::Text(text) if text.parse::<NonZeroU16>().is_ok() => Ok(text.parse().ok()),
        _ => Err(invalid(setting, "Write a whole number from 1 to 65535.")),
    }
}

pub fn tls(value: &Value, setting: &[&str]) -> Result<Option<Tls>> {
    let read = |word: &str| {
        serde_json::from_value(word.into()).map_err(|_| invalid(setting, "Write \"auto\", \"internal\" or \"off\"."))
    };
    value.text().map(read).transpose()
}

/// Checks all that is known of the block. What is unknown takes its default.
pub fn read(config: &Value) -> Result<Options> {
    let mut errors = Diagnostics::default();
    let mut options = Options::default();
    errors.keep(schema().check_keys(config));
    errors.keep(parsed::<Target>(config, "target"));
    errors.keep(parsed::<plugwire_model::swarm::Mode>(config, "mode"));
    errors.keep(parsed::<Name>(config, "tenant"));
    errors.keep(parsed::<Name>(config, "environment"));

    options.images = config["images"].text_map();
    let settings = (!config["gateway"].is_null()).then(|| errors.keep(read_gateway(&config["gateway"]))).flatten();
    options.gateway = Wishes { settings, image: options.images.get("caddy").cloned(), former: None };

    let pool = config["subnet_pool"].text().and_then(|pool| errors.keep(Options::parse_pool(pool)));
    options.subnet_pool = pool.unwrap_or(options.subnet_pool);
    let login = |login: &Value| {
        Some(RegistryLogin {
            username: login["username"].text()?.into(),
            password: Secret::new(login["password"].text()?),
        })
    };
    options.registry_logins =
        config["registry_auth"].entries().filter_map(|(address, it)| Some((address.into(), login(it)?))).collect();

    options.defaults = config["defaults"].text_map();
    errors.extend(options.check());
    let catalogs = Catalogs::new(config["catalogs"].items().map(Into::into).collect());
    options.catalogs = errors.keep(catalogs.map_err(|error| error.on(&["catalogs"]))).unwrap_or_default();
    let ids = |name: &str| config[name].items().map(String::from).collect();
    options.consent = Consent {
        acknowledge: ids("acknowledge"),
        confirm: ids("confirm"),
        delete_data: ids("delete_data"),
        ..Consent::default()
    };
    options.strict_removals = config["strict_removals"].is_true();
    errors.keep(options.add_environment());
    errors.finish().map(|_| options)
}

fn read_gateway(block: &Value) -> Result<gateway::Settings> {
    let usual = gateway::Settings::default();
    let text = |name: &str| block[name].text().map(String::from);
    let address = block["address"].text().map(str::parse).transpose();

    let settings = gateway::Settings {
        address: address.map_err(|_| invalid(&["gateway", "address"], "Write an IP address of the host."))?,
        http_port: port(&block["http_port"], &["gateway", "http_port"])?.unwrap_or(usual.http_port),
        https_port: port(&block["https_port"], &["gateway", "https_port"])?.unwrap_or(usual.https_port),
        tls: tls(&block["tls"], &["gateway", "tls"])?.unwrap_or_default(),
        email: text("email"),
        acme_url: text("acme_url"),
        acme_roots: text("acme_roots"),
    };
    match settings.check() {
        Err((Some(name), form)) => Err(invalid(&["gateway", name], form)),
        Err((None, form)) if block.is_known() => Err(invalid(&["gateway"], form)),
        _ => Ok(settings),
    }
}
