//! Finds a project's Compose files, its variables and its profiles.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Options;
use super::report::Report;
use super::tree::{Data, Item, Path, Scope};
use super::variables::{Text, Values, Variables};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place};
use crate::files::Files;

const MAIN: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] =
    ["compose.override.yml", "compose.override.yaml", "docker-compose.override.yml", "docker-compose.override.yaml"];
const PROJECT_NAME: &str = "COMPOSE_PROJECT_NAME";

pub(super) struct Start {
    pub paths: Vec<Path>,
    pub scope: Rc<Scope>,
    /// The caller's variables.
    pub given: Rc<Variables>,
    pub profiles: BTreeSet<String>,
    /// `COMPOSE_PROJECT_NAME` as `.env` has it.
    pub name: Option<String>,
}

pub(super) fn discover(files: &dyn Files, options: Options<'_>, report: &Rc<Report>) -> Start {
    let private =
        |(name, value): (&String, &String)| (name.clone(), Some(Text { value: (**value).into(), private: true }));
    let mut own: Values = options.variables.iter().map(private).collect();
    own.insert(PROJECT_NAME.into(), Some(Text::public(options.project_name)));
    let given = Variables::new(None, own);
    let folder = Path::default();
    let mut scope = Rc::new(Scope { directory: folder.clone(), variables: given.clone(), report: report.clone() });
    let project_name = |scope: &Scope| Some(scope.variables.own.get(PROJECT_NAME)?.as_ref()?.value.to_string());

    let mut name = None;
    let mut paths: Vec<_> = options.files.iter().map(|file| folder.child(file)).collect();
    if paths.is_empty() {
        scope = scope.project(folder, files);
        name = project_name(&scope);
        paths = listed_files(&scope).unwrap_or_else(|| usual_files(files, report));
    }
    // The first file's directory is the project's, and may have a `.env` of its own.
    if let Some(directory) = paths.first().map(Path::parent)
        && !(options.files.is_empty() && directory.real.is_empty())
    {
        scope = scope.project(directory, files);
        name = name.or(project_name(&scope));
    }
    let profiles = match options.profiles {
        [] => {
            let listed = scope.variables.get("COMPOSE_PROFILES").flatten();
            listed.iter().flat_map(|text| text.value.split(',')).map(|profile| profile.trim().into()).collect()
        }
        chosen => chosen.iter().cloned().collect(),
    };
    Start { paths, scope, given, profiles, name: name.filter(|name| !name.is_empty()) }
}

/// The files that `COMPOSE_FILE` lists, if it is set.
fn listed_files(scope: &Rc<Scope>) -> Option<Vec<Path>> {
    let Some(list) = scope.variables.get("COMPOSE_FILE")? else { return Some(Vec::new()) };
    let separator = scope.variables.get("COMPOSE_PATH_SEPARATOR").flatten().filter(|text| !text.value.is_empty());
    let path = |entry| {
        let item = Item::new(Data::Text(list.part(entry)), Place::file(".env"), "COMPOSE_FILE".into(), scope);
        Item { written: Some("${COMPOSE_FILE}".into()), ..item }.field().path()
    };
    let entries = list.value.split(separator.as_ref().map_or(":", |text| &text.value));
    (!list.value.is_empty()).then(|| entries.filter_map(path).collect())
}

fn usual_files(files: &dyn Files, report: &Report) -> Vec<Path> {
    let Some(main) = first_of(MAIN, files, report) else {
        let remedy = format!("Add one of {}, or correct the path to the folder.", MAIN.join(", "));
        report.push(Diagnostic::error(Code::ComposeMissing, "the folder has no Compose file").detail(remedy));
        return Vec::new();
    };
    [main].into_iter().chain(first_of(OVERRIDES, files, report)).collect()
}

fn first_of(names: [&str; 4], files: &dyn Files, report: &Report) -> Option<Path> {
    // A file that cannot be read is still there. Its error comes when it is loaded.
    let mut present = names.into_iter().filter(|name| !matches!(files.read(name), Ok(None)));
    let first = present.next()?;
    for other in present {
        let warning =
            Diagnostic::warning(Code::ComposeAmbiguous, format!("this file is not read, as {first} comes first"));
        report.push(warning.detail("Remove one of the two.").at(&Place::file(other)));
    }
    Some(Path::default().child(first))
}
