//! Variables and labels, from the Compose file and from the files that it names.

use std::collections::BTreeMap;

use super::dotenv::{Format, Reader};
use super::field::Field;
use super::report::Report;
use super::variables::{Text, Values, Variable};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place};
use crate::files::Files;

const RESERVED_LABELS: [&str; 2] = ["com.docker.compose.", "plugwire."];

/// `env_file` with `environment` over it.
pub(super) fn environment(service: Field<'_>, files: &dyn Files) -> BTreeMap<String, String> {
    let own = assignments(service.get("environment"));
    let mut values = Values::new();
    for entry in service.get("env_file").list() {
        let [path, required, format] = entry.keys(["path", "required", "format"]);
        entry.require("path");
        let format = format.choice(&[("raw", Format::Raw)]).unwrap_or_default();
        let required = required.flag().unwrap_or(!required.is_unknown());
        let (Some((file, text)), Some(item)) = (path.read(files, required), path.item()) else { continue };
        let outer = |name: &str| item.scope.variables.get(name).or_else(|| own.get(name)?.clone());
        let reader = Reader { outer: &outer, check: |_, _, _| {}, report: &item.scope.report };
        reader.read(&file.shown, &text, format, &mut values);
    }
    // A name that has no value anywhere stays unset, even if a file gave it one.
    values.extend(own.into_iter().map(|(name, value)| (name, value.flatten())));
    known(values, service)
}

/// `build.args`.
pub(super) fn arguments(field: Field<'_>) -> BTreeMap<String, String> {
    known(assignments(field).into_iter().map(|(name, value)| (name, value.flatten())).collect(), field)
}

/// Each name with its value. One that has none takes the variable of that name, if there is one.
fn assignments(field: Field<'_>) -> BTreeMap<String, Option<Variable>> {
    let assignment = |(name, value): (&str, Field<'_>)| {
        if name.is_empty() {
            if value.is_set() {
                value.inconsistent("has an entry with no name", "Write `NAME=value`.");
            }
            return None;
        }
        let variable = match value.is_set() {
            true => Some(value.value().and_then(|text| Some(value.scalar()?.part(&text)))),
            false => value.item()?.scope.variables.get(name),
        };
        Some((name.into(), variable))
    };
    field.entries().filter_map(assignment).collect()
}

fn known(values: Values, owner: Field<'_>) -> BTreeMap<String, String> {
    let copy = |text: Text| owner.spend(text.value.len()).map(|()| text.value.to_string());
    values.into_iter().filter_map(|(name, value)| Some((name, copy(value?)?))).collect()
}

/// `label_file` with `labels` over it.
pub(super) fn service_labels(service: Field<'_>, files: &dyn Files) -> BTreeMap<String, String> {
    let mut values = Values::new();
    for entry in service.get("label_file").list() {
        let (Some((file, text)), Some(item)) = (entry.read(files, true), entry.item()) else { continue };
        let reader = Reader { outer: &|_| None, check: check_label, report: &item.scope.report };
        reader.read(&file.shown, &text, Format::Dotenv, &mut values);
    }
    let mut all = known(values, service);
    all.extend(labels(service.get("labels")));
    all
}

pub(super) fn labels(field: Field<'_>) -> BTreeMap<String, String> {
    for (name, item) in field.entries().filter_map(|(name, value)| Some((name, value.item()?))) {
        check_label(name, &item.place, &item.scope.report);
    }
    let mut labels = field.dictionary();
    // What `${OPTIONAL_LABEL:-}` leaves in a list.
    labels.remove("");
    labels
}

fn check_label(name: &str, place: &Place, report: &Report) {
    if let Some(prefix) = RESERVED_LABELS.into_iter().find(|prefix| name.starts_with(prefix)) {
        let error =
            Diagnostic::error(Code::ComposeUnsupported, format!("labels that start with `{prefix}` are reserved"));
        report.push(error.detail("Plugwire knows its own objects by them. Rename the label, or remove it.").at(place));
    }
}
