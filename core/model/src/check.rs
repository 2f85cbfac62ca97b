//! Checks between an app's settings, wiring files and services that need no engine.

use std::collections::BTreeSet;

use crate::code::Code;
use crate::compose::{MountSource, Project};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::draft;
use crate::gateway::Settings;
use crate::record::Spec;
use crate::rows::Rows;
use crate::source::{Bundle, Folder, TEMPLATE_SUFFIX};
use crate::text::list;
use crate::wiring::{Contract, Wiring};

pub fn spec(spec: &Spec, wiring: &Wiring, gateway: &Settings) -> Diagnostics {
    let mut found = Diagnostics::default();
    let rows = spec.all_rows();
    if wiring.outside {
        let error = Diagnostic::error(Code::SettingInvalid, "this source describes a service outside the target");
        found.push(error.detail("Use it as the `source` of a `plugwire_connection`.").on(&["source"]));
    }
    if spec.settings.ephemeral && spec.settings.adopt.is_some() {
        let error = Diagnostic::error(Code::SettingInvalid, "an app that adopts a project cannot be ephemeral");
        found.push(error.detail("Plugwire does not delete data that it did not make.").on(&["ephemeral"]));
    }
    for name in rows.vars.keys() {
        let other = match (spec.secrets.contains_key(name), wiring.generate.contains_key(name)) {
            (true, _) => "in `secrets`",
            (_, true) => "a generated secret",
            _ => continue,
        };
        let error = Diagnostic::error(Code::SettingInvalid, format!("`{name}` is in `vars` and is also {other}"));
        found
            .push(error.detail("Remove it from `vars`. To choose its value, set it in `secrets`.").on(&["vars", name]));
    }
    for plug in spec.settings.rotate.keys().filter(|plug| !rows.integrations.contains_key(*plug)) {
        let warning = Diagnostic::warning(Code::PlugUnknown, format!("`rotate` names `{plug}`, which is not wired"));
        found.push(warning.detail(format!("Wired plugs: {}.", list(rows.integrations.keys()))).on(&["rotate", plug]));
    }
    for key in rows.hosts.keys() {
        found.keep(gateway.check_route(key, &spec.tls_of(key)).map_err(|error| error.on(&["hosts", &key.to_string()])));
    }
    found
}

/// What a sound folder holds, by name.
#[derive(Debug, serde::Serialize)]
pub struct Outline {
    pub services: Vec<String>,
    pub plugs: Vec<String>,
    pub sockets: Vec<String>,
    /// Those that have no value yet, under any profile.
    pub variables: Vec<String>,
}

/// Checks a folder with no engine, and gives its warnings. `compose_files` replaces the usual names.
pub fn folder(folder: &dyn Folder, spec: &Spec, compose_files: &[String]) -> Result<(Outline, Diagnostics)> {
    let survey = draft::survey(folder, &"app".parse()?, spec, compose_files)?;
    let mut found = services(&survey.project, &survey.wiring, &spec.rows);
    found.keep(survey.bundle(folder));
    found.keep(Contract::read_all(folder, &survey.wiring.sockets));
    found.extend(survey.project.warnings.clone());
    let awaited = survey.project.variables.awaited.into_iter();
    let outline = Outline {
        variables: awaited.filter(|name| !survey.wiring.generate.contains_key(name)).collect(),
        services: survey.project.services.into_keys().collect(),
        plugs: survey.wiring.plugs.into_keys().collect(),
        sockets: survey.wiring.sockets.into_keys().collect(),
    };
    found.finish().map(|warnings| (outline, warnings))
}

/// Settings that an engine with this minor API version would pass over without a word.
pub fn engine_support(project: &Project, version: usize) -> Diagnostics {
    let mut found = Diagnostics::default();
    for service in project.services.values() {
        let mut endpoints: Vec<_> = service.networks.values().collect();
        endpoints.sort_by_key(|attachment| -attachment.priority);
        let has = |field: &str, skipped: usize| {
            endpoints.iter().skip(skipped).any(|attachment| attachment.endpoint.contains_key(field))
        };
        let has_subpath =
            service.mounts.iter().any(|mount| matches!(mount.source, MountSource::Volume { subpath: Some(_), .. }));
        let has_start_interval =
            service.config.get("Healthcheck").is_some_and(|check| !check["StartInterval"].is_null());
        let uses = [
            (has_subpath, "subpath", 45, "26"),
            (has("MacAddress", 1), "mac_address", 44, "25"),
            (has("GwPriority", 0), "gw_priority", 48, "28"),
            (service.host_config.contains_key("Annotations"), "annotations", 43, "24"),
            (has_start_interval, "start_interval", 44, "25"),
        ];
        for (_, key, _, engine) in uses.into_iter().filter(|(is_used, _, since, _)| *is_used && version < *since) {
            let error =
                Diagnostic::error(Code::ComposeUnsupported, format!("`{key}` needs Docker Engine {engine} or later"));
            let error = error.detail("Upgrade the target's engine, or remove it.").at(&service.place).on(&["source"]);
            // Plugwire runs a starting service's check often anyway.
            found.push(if key == "start_interval" { error.into_warning() } else { error });
        }
    }
    found
}

/// Every service that a row or wiring file names must be one that runs.
pub fn services(project: &Project, wiring: &Wiring, rows: &Rows) -> Diagnostics {
    let mut errors = Diagnostics::default();
    if project.services.is_empty() {
        let error = Diagnostic::error(Code::ServiceUnknown, "the app has no service to run");
        errors.push(error.detail("Add one, or name its profile in `profiles`.").on(&["source"]));
    }
    let mut check = |service: &str, setting: &[&str], place: Option<&Place>| {
        if !project.services.contains_key(service) {
            let error = Diagnostic::error(Code::ServiceUnknown, format!("the app runs no service `{service}`"))
                .detail(format!("Its services, under the chosen profiles: {}.", list(project.services.keys())));
            errors.push(Diagnostic { place: place.cloned(), ..error.on(setting) });
        }
    };
    rows.hosts.iter().for_each(|(key, upstream)| check(&upstream.service, &["hosts", &key.to_string()], None));
    rows.ports.iter().for_each(|(key, upstream)| check(&upstream.service, &["ports", &key.to_string()], None));
    for (_, plug) in wiring.plugs.iter().filter(|(name, _)| rows.integrations.contains_key(*name)) {
        plug.services.iter().flatten().for_each(|service| check(service, &["source"], Some(&plug.place)));
    }
    for socket in wiring.sockets.values() {
        let file = socket.port.place.as_ref().map(|place| Place::file(&place.file));
        check(&socket.service, &["source"], file.as_ref());
    }
    wiring.preflight.iter().for_each(|(service, (_, place))| check(service, &["source"], Some(place)));
    wiring.jobs.iter().for_each(|(service, place)| check(service, &["source"], Some(place)));
    errors
}

/// Warns of each var and secret that the project does not read, and that no template or wiring file names.
pub fn unused_values(spec: &Spec, project: &Project, bundle: &Bundle) -> Diagnostics {
    let templates = bundle.texts.iter().filter(|(path, _)| path.ends_with(TEMPLATE_SUFFIX) || Wiring::is_in(path));
    let words = templates.flat_map(|(_, text)| text.split(|it: char| !it.is_alphanumeric() && it != '_'));
    let used: BTreeSet<_> = words.chain(project.variables.read.iter().map(String::as_str)).collect();
    let names =
        spec.rows.vars.keys().map(|name| ("vars", name)).chain(spec.secrets.keys().map(|name| ("secrets", name)));
    let warning = |(map, name): (&str, &String)| {
        let warning = Diagnostic::warning(Code::VariableUnused, format!("nothing uses `{name}` of `{map}`"));
        warning.detail(format!("A service gets it only if the Compose file says so, as with `${{{name}}}`.")).on(&[map])
    };
    Diagnostics(names.filter(|(_, name)| !used.contains(name.as_str())).map(warning).collect())
}
