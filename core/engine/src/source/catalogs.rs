//! The entries that needs can be met from: the built-ins, and those in the provider block's folders.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::draft;
use plugwire_model::identity::{Address, Name};
use plugwire_model::needs::{Catalog, CatalogEntry};
use plugwire_model::record::Spec;

use super::{Origin, Source, builtin_names};

/// Nothing is read until a need asks for it, and nothing twice.
pub struct Catalogs {
    /// Each entry's `source`, by name.
    origins: BTreeMap<String, (String, OnceLock<Result<Source>>)>,
    entries: OnceLock<Result<Catalog>>,
}

impl Default for Catalogs {
    fn default() -> Self {
        let origins = builtin_names().map(|name| (name.into(), (format!("builtin:{name}"), OnceLock::new()))).collect();
        Self { origins, entries: OnceLock::new() }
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

    pub fn entries(&self) -> Result<&Catalog> {
        let entry = |(name, (source, _)): (&String, &(String, _))| {
            let survey =
                within(source, |origin, address| draft::survey(&origin.open()?, address, &Spec::default(), &[]))?;
            let containers = survey.project.services.values().map(|service| service.replicas).sum();
            Ok((name.clone(), CatalogEntry::of(&survey.wiring, containers)))
        };
        self.entries.get_or_init(|| self.origins.iter().map(entry).collect()).as_ref().map_err(Clone::clone)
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
    read(&Origin { source: Some(source.into()), ..Origin::default() }, &"provider".parse()?)
        .map_err(|errors: Diagnostics| errors.map(relocate))
}
