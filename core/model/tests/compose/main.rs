//! The Compose loader, through its public face.

mod assembling;
mod errors;
mod keys;
mod limits;
mod variables;

use std::collections::BTreeMap;

use plugwire_model::code::Code;
use plugwire_model::compose::{self, Options, Project};
use plugwire_model::diagnostic::{Diagnostics, Result};
use serde_json::Value;

#[derive(Clone, Default)]
struct App {
    files: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    chosen: Vec<String>,
    profiles: Vec<String>,
    open: bool,
}

impl App {
    fn new(compose: &str) -> Self {
        Self::default().file("compose.yaml", compose)
    }

    /// One service, `web`, whose `keys` start on line 4.
    fn web(keys: &str) -> Self {
        let keys = keys.trim_start_matches('\n').replace('\n', "\n    ");
        Self::new(&format!("services:\n  web:\n    image: nginx\n    {keys}\n"))
    }

    fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.into(), text.into());
        self
    }

    fn var(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    fn load(&self) -> Result<Project> {
        let Self { files, variables, chosen, profiles, open } = self;
        compose::load(files, Options { files: chosen, project_name: "app", profiles, variables, open: *open })
    }

    /// The project, which must load without a warning.
    fn json(&self) -> Value {
        let project = self.load().unwrap_or_else(|errors| panic!("{errors}"));
        assert_eq!(project.warnings.to_string(), "");
        serde_json::to_value(project).unwrap()
    }

    fn service(&self) -> Value {
        self.json()["services"]["web"].take()
    }

    fn errors(&self) -> Diagnostics {
        self.load().expect_err("the project loaded")
    }

    fn codes(&self) -> Vec<Code> {
        self.errors().0.iter().map(|error| error.code).collect()
    }
}

fn headlines(diagnostics: &Diagnostics) -> Vec<String> {
    diagnostics.0.iter().map(|diagnostic| diagnostic.headline()).collect()
}

/// The keys of a JSON object.
fn names(object: &Value) -> Vec<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// One field of each object in a JSON array.
fn each(array: &Value, pointer: &str) -> Value {
    array.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
