//! The provider block.

use std::str::FromStr;

use plugwire_engine::{Catalogs, Options, RegistryLogin, Target, builtin_names};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::gateway::{self, Tls, Wishes};
use plugwire_model::identity::{Name, Reference, check_word};
use plugwire_model::report::Consent;
use plugwire_model::secret::Secret;
use plugwire_model::text::list;

use crate::plugin::schema::Type::{Bool, Number, Object, ObjectMap, Text, TextList, TextMap};
use crate::plugin::schema::{Schema, optional, required};
use crate::plugin::value::Value;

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
    let login =
        vec![required("username", Text, "The user."), required("password", Text, "The password or token.").sensitive()];
    Schema {
        description: "Plugwire runs Compose apps on Docker hosts and wires them together.",
        attributes: vec![
            optional(
                "target",
                Text,
                "The engine: `unix://`, `ssh://` or `tcp://` with TLS. Default: what the `docker` command would use.",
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
                Object(gateway),
                "The target's gateway. Without this attribute, an existing gateway stays as it is.",
            ),
            optional(
                "images",
                TextMap,
                "Images to use in place of the usual ones, by name: `caddy`, `busybox` or a built-in.",
            ),
            optional("subnet_pool", Text, "The IPv4 range that networks' subnets come from. Default: `10.213.0.0/16`."),
            optional(
                "registry_auth",
                ObjectMap(login),
                "Logins by registry address, above Docker's config and credential helpers.",
            ),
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

pub fn invalid(setting: &[&str], form: &str) -> Diagnostics {
    let error =
        Diagnostic::error(Code::SettingInvalid, format!("`{}` has a value that it cannot take", setting.join(".")));
    error.detail(form).on(setting).into()
}

/// An attribute whose type has a parser of its own. `None` if it is null or unknown.
pub fn parsed<T: FromStr<Err = Diagnostics>>(object: &Value, name: &str) -> Result<Option<T>> {
    object[name].text().map(str::parse).transpose().map_err(|errors: Diagnostics| errors.on(&[name]))
}

pub fn port(value: &Value, setting: &[&str]) -> Result<Option<u16>> {
    match value {
        Value::Null | Value::Unknown => Ok(None),
        Value::Integer(port @ 1..=65535) => Ok(Some(*port as u16)),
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
    errors.keep(parsed::<Target>(config, "target"));
    errors.keep(parsed::<Name>(config, "tenant"));
    errors.keep(parsed::<Name>(config, "environment"));

    options.images = config["images"].text_map();
    let known: Vec<_> = ["busybox", "caddy"].into_iter().chain(builtin_names()).collect();
    for (name, _) in
        options.images.iter().filter(|(name, image)| !known.contains(&name.as_str()) || image.trim().is_empty())
    {
        errors.extend(invalid(&["images", name], &format!("Give an image for one of {}.", list(&known))));
    }
    let settings = (!config["gateway"].is_null()).then(|| errors.keep(read_gateway(&config["gateway"]))).flatten();
    options.gateway = Wishes { settings, image: options.images.get("caddy").cloned() };

    if let Some(pool) = config["subnet_pool"].text() {
        let pool = pool.parse::<ipnet::Ipv4Net>().ok().filter(|pool| pool.prefix_len() <= 26 && *pool == pool.trunc());
        let pool = pool.ok_or_else(|| {
            invalid(&["subnet_pool"], "Write an IPv4 range of /26 or larger, such as \"10.213.0.0/16\".")
        });
        options.subnet_pool = errors.keep(pool).unwrap_or(options.subnet_pool);
    }
    let login = |login: &Value| {
        Some(RegistryLogin {
            username: login["username"].text()?.into(),
            password: Secret::new(login["password"].text()?),
        })
    };
    options.registry_logins =
        config["registry_auth"].entries().filter_map(|(address, it)| Some((address.into(), login(it)?))).collect();

    options.defaults = config["defaults"].text_map();
    for (capability, reference) in &options.defaults {
        let checked = check_word("capability", capability).and(reference.parse::<Reference>());
        errors.keep(checked.map_err(|error| error.on(&["defaults", capability])));
    }
    let catalogs = Catalogs::new(config["catalogs"].items().map(Into::into).collect());
    options.catalogs = errors.keep(catalogs.map_err(|error| error.on(&["catalogs"]))).unwrap_or_default();
    let ids = |name: &str| {
        let variable = std::env::var(format!("PLUGWIRE_{}", name.to_uppercase())).unwrap_or_default();
        config[name]
            .items()
            .chain(variable.split(','))
            .map(|id| id.trim().to_lowercase())
            .filter(|id| !id.is_empty())
            .collect()
    };
    options.consent =
        Consent { acknowledge: ids("acknowledge"), confirm: ids("confirm"), delete_data: ids("delete_data") };

    options.strict_removals = config["strict_removals"].is_true();
    match std::env::var("PLUGWIRE_STRICT_REMOVALS").unwrap_or_default().to_lowercase().as_str() {
        "" | "0" | "false" => {}
        "1" | "true" => options.strict_removals = true,
        _ => errors.push(Diagnostic::error(Code::SettingInvalid, "PLUGWIRE_STRICT_REMOVALS is neither 1 nor 0")),
    }
    errors.finish().map(|_| options)
}

fn read_gateway(block: &Value) -> Result<gateway::Settings> {
    let usual = gateway::Settings::default();
    let text = |name: &str, is_valid: fn(&str) -> bool, form: &str| match block[name].text() {
        Some(text) if !is_valid(text) => Err(invalid(&["gateway", name], form)),
        text => Ok(text.map(String::from)),
    };
    let address = block["address"].text().map(str::parse).transpose();
    // Caddy would read braces as placeholders.
    let settings = gateway::Settings {
        address: address.map_err(|_| invalid(&["gateway", "address"], "Write an IP address of the host."))?,
        http_port: port(&block["http_port"], &["gateway", "http_port"])?.unwrap_or(usual.http_port),
        https_port: port(&block["https_port"], &["gateway", "https_port"])?.unwrap_or(usual.https_port),
        tls: tls(&block["tls"], &["gateway", "tls"])?.unwrap_or_default(),
        email: text("email", |email| email.contains('@') && !email.contains(['{', ' ']), "Write an email address.")?,
        acme_url: text("acme_url", |url| url.starts_with("https://") && !url.contains('{'), "Write an https:// URL.")?,
        acme_roots: text("acme_roots", |pem| pem.contains("BEGIN CERTIFICATE"), "Give the certificates' PEM text.")?,
    };
    if block.is_known()
        && (settings.http_port == settings.https_port || [settings.http_port, settings.https_port].contains(&2019))
    {
        return Err(invalid(&["gateway"], "Give two different ports, and not 2019, which Caddy uses itself."));
    }
    Ok(settings)
}
