//! Where an app's files come from: a folder, a built-in, or the configuration itself.

mod catalogs;
mod disk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::Address;
use plugwire_model::record::{App, SourceId, Spec};
use plugwire_model::source::{Bundle, Folder, Overlay};
use plugwire_model::text::list;
use plugwire_model::{digest, draft};

pub use catalogs::Catalogs;

static CATALOG: Dir = include_dir!("$CARGO_MANIFEST_DIR/../catalog");

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    CATALOG.dirs().filter_map(|folder| folder.path().to_str()).filter(|name| !name.starts_with('.'))
}

/// A folder as a configuration names it.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// A path, or `builtin:NAME`.
    pub source: Option<String>,
    pub files: BTreeMap<String, String>,
}

/// A folder that has been read.
#[derive(Clone)]
pub struct Source {
    pub id: SourceId,
    pub bundle: Arc<Bundle>,
    pub folder: Arc<dyn Folder>,
    /// Where it lies on this machine, if it does.
    pub directory: Option<PathBuf>,
}

impl Origin {
    pub fn named(source: &str) -> Self {
        Self { source: Some(source.into()), ..Self::default() }
    }

    pub fn builtin(name: &str) -> Self {
        Self::named(&format!("builtin:{name}"))
    }

    fn builtin_name(&self) -> Option<&str> {
        self.source.as_deref()?.strip_prefix("builtin:")
    }

    pub fn open(&self) -> Result<Overlay> {
        let missing = |summary: String, advice: String| {
            Diagnostic::error(Code::SourceMissing, summary).detail(advice).on(&["source"])
        };
        let base: Option<Box<dyn Folder>> = match (self.builtin_name(), &self.source) {
            (Some(name), _) => {
                let folder = CATALOG.get_dir(name).filter(|_| builtin_names().any(|known| known == name));
                let advice = || format!("The built-ins: {}.", list(builtin_names()));
                let folder = folder.ok_or_else(|| missing(format!("there is no built-in `{name}`"), advice()))?;
                Some(Box::new(Overlay::new(&embedded(folder, folder.path()), None)?))
            }
            (None, Some(path)) if Path::new(path).is_dir() => Some(Box::new(disk::Disk(path.into()))),
            (None, Some(path)) => {
                let advice = "Name the folder that holds the Compose file, such as \"${path.module}/blog\".";
                return Err(missing(format!("{path:?} is not a folder"), advice.into()).into());
            }
            (None, None) if self.files.is_empty() => {
                return Err(missing(
                    "the app has no files".into(),
                    "Set `source` to a folder, or give `files`.".into(),
                )
                .into());
            }
            (None, None) => None,
        };
        Overlay::new(&self.files, base)
    }

    /// Identifies the folder by `content`, the digest of what is used of it. `images` is the provider block's.
    pub fn identify(
        &self,
        content: String,
        images: &BTreeMap<String, String>,
        runs: impl Fn(&str) -> bool,
    ) -> SourceId {
        let builtin = self.builtin_name();
        SourceId {
            digest: builtin.map_or_else(|| content.clone(), |name| digest::of(&(name, &self.files))),
            bundle: content,
            images: images.clone().into_iter().filter(|(service, _)| builtin.is_some() && runs(service)).collect(),
            builtin: builtin.map(String::from),
            needs: Vec::new(),
        }
    }

    /// Reads all that the app uses. It blocks, and takes as long as hashing those files does.
    pub fn read(&self, address: &Address, spec: &Spec, images: &BTreeMap<String, String>) -> Result<Source> {
        let folder = self.open()?;
        let survey = draft::survey(&folder, address, spec, &[])?;
        let bundle = survey.bundle(&folder).map_err(|errors| errors.on(&["source"]))?;
        let runs = |service: &str| survey.project.services.contains_key(service);
        let id = SourceId { needs: survey.wiring.needs, ..self.identify(bundle.digest(), images, runs) };
        let directory = self.source.as_ref().and_then(real_path);
        Ok(Source { id, bundle: Arc::new(bundle), folder: Arc::new(folder), directory })
    }
}

impl Source {
    /// Whether this is the very folder that the app's adopted bind mounts show.
    pub(crate) fn is_mounted_by(&self, app: &App) -> bool {
        app.adopted.directory.as_ref().and_then(real_path).is_some_and(|adopted| Some(adopted) == self.directory)
    }
}

fn real_path(path: &String) -> Option<PathBuf> {
    Path::new(path).canonicalize().ok()
}

fn embedded(folder: &Dir, root: &Path) -> BTreeMap<String, String> {
    let text = |file: &include_dir::File| {
        Some((file.path().strip_prefix(root).ok()?.to_str()?.into(), file.contents_utf8()?.into()))
    };
    folder.files().filter_map(text).chain(folder.dirs().flat_map(|inner| embedded(inner, root))).collect()
}

/// Runs work that reads a folder without holding up other resources, or the renewal of their leases.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

pub(crate) fn packing_failure(error: std::io::Error) -> Diagnostics {
    Diagnostic::error(Code::FileUnreadable, "a file cannot be packed for the target").detail(error.to_string()).into()
}
