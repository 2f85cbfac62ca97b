//! Reads a Compose project as `docker compose` does.
//!
//! `discover` finds the files, `tree` interpolates them, `assemble` merges them into one document, and `reduce` reads
//! that into a [`Project`]. No step stops at an error, so one load reports them all.

mod api;
mod assemble;
mod cluster;
mod container;
mod discover;
mod dotenv;
mod environment;
mod field;
mod merge;
mod mounts;
mod networks;
mod ports;
mod project;
mod reduce;
mod relations;
mod report;
mod resources;
mod scalars;
mod service;
mod tree;
mod variables;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use project::*;

use self::assemble::Assembler;
use self::field::Field;
use self::report::Report;
use self::tree::{Data, Item};
use crate::diagnostic::{Place, Result};
use crate::files::Files;

/// What a load depends on, apart from the files.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The Compose files to read. Empty means the usual names and their override file.
    pub files: &'a [String],
    /// The value of `${COMPOSE_PROJECT_NAME}`.
    pub project_name: &'a str,
    pub profiles: &'a [String],
    /// Values for `${…}`, above the folder's `.env`. They are never interpolated themselves.
    pub variables: &'a BTreeMap<String, String>,
    /// More variables may come later. One that has no value and no default is then neither an error nor a warning,
    /// and whatever depends on it goes unchecked.
    pub open: bool,
}

/// Loads the project, or gives every error and warning found.
///
/// Only Compose, environment, label and seccomp files are read; whether mounted files and build contexts exist is the
/// caller's to check. No message shows a value from [`Options::variables`].
pub fn load(files: &dyn Files, options: Options<'_>) -> Result<Project> {
    let report = Rc::new(Report::new(options.open));
    let start = discover::discover(files, options, &report);
    let sources: Vec<_> = start.paths.into_iter().map(|path| (path, Field::default())).collect();
    let empty = || Some(Item::new(Data::Null, Place::file(&sources.first()?.0.shown), "".into(), &start.scope));
    let root = Assembler::new(files, &report).project(&sources, &start.scope).or_else(empty);
    let root = root.as_ref().map(Item::field).unwrap_or_default();
    let project = reduce::project(root, &start.profiles, files, &report);
    reduce::check_profiles(root, options.profiles, &report);
    let variables = Usage { read: start.given.asked.take(), awaited: report.awaited.take() };
    Ok(Project { name: start.name.or(project.name), variables, warnings: report.finish()?, ..project })
}

/// A duration as Compose and Terraform write one: `90s`, `1h30m`.
pub fn parse_duration(text: &str) -> Option<std::time::Duration> {
    scalars::nanoseconds(text)?.try_into().ok().map(std::time::Duration::from_nanos)
}

/// A size in bytes as Compose writes one: `64m`.
pub fn parse_size(text: &str) -> Option<u64> {
    scalars::size(text)?.try_into().ok()
}

/// The Compose key behind a field of a container-create request.
pub(crate) fn key_of(field: &str) -> &str {
    let tabled = container::CONFIG.iter().chain(container::HOST_CONFIG).find(|(_, name, _)| *name == field);
    match (tabled, field) {
        (Some((key, ..)), _) => key,
        (None, "SecurityOpt" | "MaskedPaths" | "ReadonlyPaths") => "security_opt",
        (None, "Devices" | "DeviceRequests") => "devices",
        (None, _) if field.starts_with("Blkio") => "blkio_config",
        (None, _) => field,
    }
}
