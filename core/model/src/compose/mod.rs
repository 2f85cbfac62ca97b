//! Reads a Compose project as `docker compose` does.

mod project;

use std::collections::BTreeMap;

pub use project::*;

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
