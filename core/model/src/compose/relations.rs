//! How services refer to each other, and the order that this gives them.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::field::Field;
use super::{Condition, Dependency, Namespace, Service, VolumesFrom};

const CONDITIONS: [(&str, Condition); 3] = [
    ("service_started", Condition::Started),
    ("service_healthy", Condition::Healthy),
    ("service_completed_successfully", Condition::Completed),
];

/// Gathers one service's dependencies while its references are read.
pub(super) struct Relations<'a> {
    /// Every service, and whether the profiles enable it.
    services: &'a BTreeMap<&'a str, bool>,
    pub depends_on: BTreeMap<String, Dependency>,
}

impl<'a> Relations<'a> {
    pub fn new(depends_on: Field<'_>, services: &'a BTreeMap<&'a str, bool>) -> Self {
        let mut relations = Self { services, depends_on: BTreeMap::new() };
        for (name, entry) in depends_on.entries() {
            let [condition, restart, required] = entry.keys(["condition", "restart", "required"]);
            entry.require("condition");
            let dependency = Dependency {
                condition: condition.choice(&CONDITIONS).unwrap_or(Condition::Started),
                restart: restart.flag().unwrap_or(false),
            };
            if required.flag().unwrap_or(!required.is_unknown()) || services.get(name) != Some(&false) {
                relations.add(name, entry, dependency);
            }
        }
        relations
    }

    fn add(&mut self, name: &str, by: Field<'_>, dependency: Dependency) {
        match self.services.get(name) {
            Some(true) => drop(self.depends_on.entry(name.into()).or_insert(dependency)),
            Some(false) => by.inconsistent(
                "names a service that no active profile enables",
                "Add one of that service's profiles to `profiles`, or depend on it with `required: false`.",
            ),
            None => by.inconsistent("names a service that is not defined", "Correct the name, or add the service."),
        }
    }

    fn imply(&mut self, name: &str, by: Field<'_>, restart: bool) {
        self.add(name, by, Dependency { condition: Condition::Started, restart });
    }

    pub fn links(&mut self, field: Field<'_>) -> Vec<(String, String)> {
        let link = |entry: Field<'_>| {
            let text = entry.text()?;
            let (service, alias) = text.split_once(':').unwrap_or((text, text));
            self.imply(service, entry, true);
            Some((service.into(), alias.into()))
        };
        field.list().filter_map(link).collect::<IndexSet<_>>().into_iter().collect()
    }

    pub fn namespace(&mut self, field: Field<'_>) -> Option<Namespace> {
        let text = field.word()?;
        let Some(service) = text.strip_prefix("service:") else { return Some(Namespace::Engine(text)) };
        self.imply(service, field, true);
        Some(Namespace::Service(service.into()))
    }

    pub fn volumes_from(&mut self, field: Field<'_>) -> Vec<VolumesFrom> {
        let parse = |text: &str| {
            let container = text.strip_prefix("container:");
            let rest = container.unwrap_or(text);
            let (name, access) = rest.split_once(':').unwrap_or((rest, "rw"));
            let source = if container.is_some() { Namespace::Engine } else { Namespace::Service }(name.into());
            matches!(access, "ro" | "rw").then_some(VolumesFrom { source, read_only: access == "ro" })
        };
        let read = |entry: Field<'_>| {
            let from = entry.parse("`service` or `container:name`, with `:ro` or `:rw` if you wish", parse)?;
            if let Namespace::Service(name) = &from.source {
                self.imply(name, entry, false);
            }
            Some(from)
        };
        field.list().filter_map(read).collect()
    }
}

/// Each circle of dependencies that a walk meets, but none that shares a service with another.
pub(super) fn cycles(services: &BTreeMap<String, Service>) -> Vec<Vec<&str>> {
    let mut cycles = Vec::new();
    let mut seen = BTreeSet::new();
    for start in services.keys() {
        // Depth first with a stack of its own, since a chain can be as long as the file.
        let mut path = IndexSet::new();
        let mut pending = vec![vec![start.as_str()]];
        while let Some(siblings) = pending.last_mut() {
            let Some(name) = siblings.pop() else {
                pending.pop();
                path.pop();
                continue;
            };
            if let Some(index) = path.get_index_of(name) {
                cycles.push(path.drain(index..).collect());
                break;
            }
            if let Some(service) = services.get(name).filter(|_| seen.insert(name)) {
                path.insert(name);
                pending.push(service.depends_on.keys().map(String::as_str).collect());
            }
        }
    }
    cycles
}
