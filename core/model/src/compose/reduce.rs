//! Reduces the merged document to the enabled services and what they use.

use std::collections::{BTreeMap, BTreeSet};

use super::field::Field;
use super::report::{Report, excerpt};
use super::service::{self, is_name};
use super::{MountSource, Project, Service, mounts, networks, relations};
use crate::code::Code;
use crate::diagnostic::Diagnostic;
use crate::files::Files;
use crate::limits;
use crate::text::list;

pub(super) fn project(root: Field<'_>, profiles: &BTreeSet<String>, files: &dyn Files, report: &Report) -> Project {
    let defined = root.get("services");
    let enabled: BTreeMap<_, _> = named(defined).map(|(name, service)| (name, is_enabled(service, profiles))).collect();
    if enabled.is_empty() {
        root.inconsistent("defines no services", "Add one under `services`.");
    }
    let read = |(name, service): (&str, Field<'_>)| {
        let item = service.item().filter(|_| !report.stopped() && !service.is_unknown())?;
        Some((name.to_string(), report.in_use(enabled[name], || service::read(item, root, &enabled, files))?))
    };
    let services: BTreeMap<_, _> = defined.entries().filter_map(read).collect();
    check_services(&services, defined);

    let joined: BTreeSet<_> =
        services.values().flat_map(|service| service.networks.keys()).map(String::as_str).collect();
    let mut networks = in_use(root.get("networks"), &joined, networks::network, report);
    if joined.contains(networks::DEFAULT) {
        networks.entry(networks::DEFAULT.into()).or_default();
    }
    let mounted = services.values().flat_map(|service| &service.mounts).filter_map(|mount| match &mount.source {
        MountSource::Volume { key, .. } => key.as_deref(),
        _ => None,
    });
    let volumes = in_use(root.get("volumes"), &mounted.collect(), networks::volume, report);
    // The ones in use were read with the services that use them.
    for section in ["configs", "secrets"] {
        in_use(root.get(section), &BTreeSet::new(), |_, field| mounts::definition(field, section), report);
    }
    root.get("models").refuse("Run the model server as a service.");
    Project { name: project_name(root.get("name")), services, networks, volumes, ..Project::default() }
}

fn named(section: Field<'_>) -> impl Iterator<Item = (&str, Field<'_>)> {
    section.entries().inspect(|(name, field)| {
        if !is_name(name) {
            field.invalid("is not a valid name", "Use only letters, digits, `.`, `_` and `-`.");
        }
    })
}

/// Checks every definition of a section, and gives those that are used.
fn in_use<T>(
    section: Field<'_>,
    used: &BTreeSet<&str>,
    read: impl Fn(&str, Field<'_>) -> T,
    report: &Report,
) -> BTreeMap<String, T> {
    let definition =
        |(key, field)| Some((str::to_string(key), report.in_use(used.contains(key), || read(key, field))?));
    named(section).filter_map(definition).collect()
}

/// Compose passes over a profile that no service has, and so over a typing mistake.
pub(super) fn check_profiles(root: Field<'_>, chosen: &[String], report: &Report) {
    let lists = root.get("services").entries().flat_map(|(_, service)| service.get("profiles").list());
    let Some(known) = lists.map(Field::text).collect::<Option<BTreeSet<_>>>().filter(|_| report.sees_all()) else {
        return;
    };
    for name in chosen.iter().filter(|name| *name != "*" && !known.contains(name.as_str())) {
        let warning = Diagnostic::warning(Code::ServiceUnknown, format!("no service has the profile `{name}`"));
        report.push(warning.detail(format!("The project's profiles: {}.", list(&known))).on(&["profiles"]));
    }
}

/// A service whose profile is still unknown counts as enabled.
fn is_enabled(service: Field<'_>, active: &BTreeSet<String>) -> bool {
    let profiles: Vec<_> = service.get("profiles").list().map(Field::text).collect();
    profiles.is_empty()
        || active.contains("*")
        || profiles.iter().any(|name| name.is_none_or(|name| active.contains(name)))
}

/// As Compose spells it: in lower case, and without what a name cannot hold.
fn project_name(field: Field<'_>) -> Option<String> {
    let mut name = field.text()?.to_ascii_lowercase();
    name.retain(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    Some(name.trim_start_matches(['_', '-']).to_string()).filter(|name| !name.is_empty())
}

fn check_services(services: &BTreeMap<String, Service>, defined: Field<'_>) {
    for cycle in relations::cycles(services) {
        let circle = [&cycle[..], &cycle[..1]].concat().join(" → ");
        defined.get(cycle[0]).invalid(&format!("depends on itself: {}", excerpt(&circle)), "Break the circle.");
    }
    let mut owners = BTreeMap::new();
    let mut containers = 0usize;
    for (name, service) in services {
        let field = defined.get(name);
        if let Some(first) = service.container_name.as_ref().and_then(|container| owners.insert(container, name)) {
            let problem = format!("is also that of the service `{}`", excerpt(first));
            field.get("container_name").invalid(&problem, "Give each container a name of its own.");
        }
        containers = containers.saturating_add(service.replicas);
        if containers > limits::CONTAINERS {
            let problem = format!("takes the app past {} containers", limits::CONTAINERS);
            return field.fail(Code::LimitExceeded, &problem, "Run fewer replicas, or split the app.");
        }
    }
}
