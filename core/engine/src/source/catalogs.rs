//! The entries that needs can be met from: the built-ins, and those in the provider block's folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::draft;
use plugwire_model::identity::{Address, Name};
use plugwire_model::needs::{Catalog, CatalogEntry, Need, answers};
use plugwire_model::record::Spec;
use plugwire_model::wiring::Wiring;
use serde::Serialize;

use super::{Origin, Source, builtin_names};

/// Nothing is read until a need asks for it, and nothing twice.
pub struct Catalogs {
    /// Each entry's `source`, by name.
    origins: BTreeMap<String, (String, OnceLock<Result<Source>>)>,
    surveys: OnceLock<Result<Vec<(String, Wiring, usize)>>>,
    entries: OnceLock<Result<Catalog>>,
}

/// One socket of an entry.
#[derive(Serialize)]
pub struct Listed {
    pub entry: String,
    pub runs: &'static str,
    pub offers: Vec<String>,
    pub needs: Vec<Need>,
    pub variables: Vec<String>,
    pub params: Option<Vec<String>>,
    pub values: Option<BTreeMap<String, bool>>,
}

impl Default for Catalogs {
    fn default() -> Self {
        let origins = builtin_names().map(|name| (name.into(), (format!("builtin:{name}"), OnceLock::new()))).collect();
        Self { origins, surveys: OnceLock::new(), entries: OnceLock::new() }
    }
}

impl Catalogs {
    pub fn new(folders: Vec<PathBuf>) -> Result<Self> {
        let mut catalogs = Self::default();
        for folder in folders {
            let listing = std::fs::read_dir(&folder).map_err(|error| {
                Diagnostic::error(Code::SourceMissing, format!("{} is not a folder that can be read", folder.display()))
                    .detail(error.to_string())
            })?;
            let entries =
                listing.flatten().map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
            let entries: Vec<_> = entries.filter(|(name, path)| path.is_dir() && !name.starts_with('.')).collect();
            if entries.is_empty() {
                let error = Diagnostic::error(
                    Code::SourceMissing,
                    format!("the catalogue {} has no entries", folder.display()),
                );
                return Err(error.detail("Each entry is an app folder inside it.").into());
            }
            for (name, path) in entries {
                name.parse::<Name>()?;
                if let Some((other, _)) =
                    catalogs.origins.insert(name.clone(), (path.display().to_string(), OnceLock::new()))
                {
                    let error =
                        Diagnostic::error(Code::NeedConflicting, format!("two catalogues have an entry `{name}`"));
                    return Err(error.detail(format!("They are {other} and {}. Rename one.", path.display())).into());
                }
            }
        }
        Ok(catalogs)
    }

    /// Adds one entry, in place of any other of that name.
    pub fn set(&mut self, name: &str, source: &str) {
        self.origins.insert(name.into(), (source.into(), OnceLock::new()));
    }

    /// Each entry's name, wiring and number of containers.
    fn surveys(&self) -> Result<&[(String, Wiring, usize)]> {
        let read = |(name, (source, _)): (&String, &(String, _))| {
            let survey =
                within(source, |origin, address| draft::survey(&origin.open()?, address, &Spec::default(), &[]))?;
            Ok((name.clone(), survey.wiring, survey.project.services.values().map(|service| service.replicas).sum()))
        };
        self.surveys.get_or_init(|| self.origins.iter().map(read).collect()).as_deref().map_err(Clone::clone)
    }

    /// Those that can be run.
    pub fn entries(&self) -> Result<&Catalog> {
        let read = || {
            let runnable = self.surveys()?.iter().filter(|(_, wiring, _)| !wiring.outside);
            Ok(runnable
                .map(|(name, wiring, containers)| (name.clone(), CatalogEntry::of(wiring, *containers)))
                .collect())
        };
        self.entries.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// One line for each socket.
    pub fn listing(&self) -> Result<Vec<Listed>> {
        let lines = self.surveys()?.iter().flat_map(|(entry, wiring, _)| {
            wiring.sockets.iter().map(move |(name, socket)| Listed {
                entry: entry.clone(),
                runs: if wiring.outside {
                    "outside"
                } else if wiring.per_edge {
                    "per edge"
                } else {
                    "shared"
                },
                offers: [name].into_iter().chain(&socket.provides).cloned().collect(),
                needs: wiring.needs.clone(),
                variables: socket.env.keys().cloned().collect(),
                params: socket.params.clone(),
                values: socket.values.clone(),
            })
        });
        Ok(lines.collect())
    }

    /// Whether some entry keeps its consumers' data behind a socket of this kind.
    pub fn holds_data(&self, kind: &str) -> Result<bool> {
        let mut sockets = self.surveys()?.iter().flat_map(|(_, wiring, _)| &wiring.sockets);
        Ok(sockets.any(|(name, socket)| socket.holds_data && answers([(name, &socket.provides)], &[kind])))
    }

    /// `None` if no catalogue here has the entry. `images` is the provider block's.
    pub(crate) fn source(&self, kind: &str, images: &BTreeMap<String, String>) -> Result<Option<Source>> {
        let read = |source: &str| within(source, |origin, address| origin.read(address, &Spec::default(), images));
        self.origins.get(kind).map(|(source, known)| known.get_or_init(|| read(source)).clone()).transpose()
    }
}

/// Reads an entry, so that its errors say which one it is.
fn within<T>(source: &str, read: impl FnOnce(&Origin, &Address) -> Result<T>) -> Result<T> {
    let relocate = |error: Diagnostic| {
        let place = error.place.clone().unwrap_or(Place::file(""));
        Diagnostic {
            setting: Vec::new(),
            ..error.at(&Place { file: format!("{source}/{}", place.file).into(), ..place })
        }
    };
    read(&Origin::named(source), &"provider".parse()?).map_err(|errors: Diagnostics| errors.map(relocate))
}
