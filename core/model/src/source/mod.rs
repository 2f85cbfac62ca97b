//! From a folder to a bundle: all that is needed to deploy the app again without the folder.

mod folder;
mod view;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use folder::{Entry, Folder, IGNORE_FILE, Overlay, Purpose, Tree, subtree};
pub use view::{Rendering, TEMPLATE_SUFFIX};

use crate::code::Code;
use crate::compose::{self, Build, Dockerfile, Mount, MountSource, Project};
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::files::{Bytes, Files};
use crate::template::Context;
use crate::wiring::Wiring;
use crate::{digest, limits};

/// The parts of a folder that an app uses. Other files, and where the folder lies, are no part of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    /// The files that Plugwire parses or renders.
    pub texts: BTreeMap<String, String>,
    /// What services mount. The content stays in the folder.
    pub mounted: Tree,
    /// For each service that is built, the digest of its context.
    pub contexts: BTreeMap<String, String>,
}

/// What reading a folder depends on, apart from its files.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The Compose files to read. Empty means the usual names.
    pub compose_files: &'a [String],
    pub project_name: &'a str,
    pub profiles: &'a [String],
    /// The vars and secrets that are known so far.
    pub variables: &'a BTreeMap<String, String>,
    pub context: &'a Context,
}

/// A folder that has been read and found sound, as far as can be told before its edges are known.
pub struct Survey {
    pub wiring: Wiring,
    pub project: Project,
    texts: BTreeMap<String, String>,
}

impl Survey {
    /// Reads the Compose and wiring files, and reports every error in them.
    pub fn read(folder: &dyn Folder, inputs: Inputs) -> Result<Self> {
        let recording = view::Recording::new(folder);
        let names = folder.names()?;
        let mut errors = Diagnostics::default();
        for name in names.iter().filter(|name| view::is_compose_template(name)) {
            let error = Diagnostic::error(Code::TemplateInvalid, "a Compose file is never a template");
            errors.push(error.detail("Drop the `.j2` and use `${NAME}` for vars.").at(&Place::file(name)));
        }
        let wiring = errors.keep(Wiring::read(&recording, &names));
        let options = compose::Options {
            files: inputs.compose_files,
            project_name: inputs.project_name,
            profiles: inputs.profiles,
            variables: inputs.variables,
            open: true,
        };
        let context = inputs.context.clone().open();
        let project = errors.keep(compose::load(&Rendering { files: &recording, context: &context }, options));
        match (wiring, project) {
            (Some(wiring), Some(project)) if !errors.has_errors() => {
                Ok(Self { wiring, project, texts: recording.into_texts() })
            }
            _ => Err(errors),
        }
    }

    /// Adds what the services mount and build.
    pub fn bundle(&self, folder: &dyn Folder) -> Result<Bundle> {
        let mut bundle = Bundle { texts: self.texts.clone(), ..Bundle::default() };
        let mut errors = Diagnostics::default();
        let mounts = self.project.services.values().flat_map(|service| &service.mounts);
        let mut mounts: Vec<_> = mounts.filter_map(|mount| Some((folder_path(mount)?, mount))).collect();
        mounts.sort_by_key(|(path, _)| *path);
        for (path, mount) in mounts {
            errors.keep(bundle.add_mount(folder, path, mount));
        }
        // Services often share a context, which is then read once.
        let mut digests = BTreeMap::new();
        for (name, service) in &self.project.services {
            let Some(build) = &service.build else { continue };
            let read = || errors.keep(build_context(folder, build)).map(|tree| digest::of(&tree));
            let digest = digests.entry((&build.context, dockerfile_path(build))).or_insert_with(read);
            bundle.contexts.extend(digest.clone().map(|digest| (name.clone(), digest)));
        }
        errors.keep(check_size(&bundle.mounted));
        errors.finish().map(|_| bundle)
    }
}

impl Bundle {
    pub fn digest(&self) -> String {
        digest::of(self)
    }

    pub fn wiring(&self) -> Result<Wiring> {
        Wiring::read(self, self.texts.keys())
    }

    fn add_mount(&mut self, folder: &dyn Folder, path: &str, mount: &Mount) -> Result<()> {
        if self.mounted.contains_key(path) {
            return Ok(());
        }
        let mut tree = folder.tree(&format!("{path}{TEMPLATE_SUFFIX}"), Purpose::Mount)?;
        if tree.is_empty() {
            tree = folder.tree(path, Purpose::Mount)?;
        }
        if tree.is_empty() {
            check_creatable(path, mount)?;
        }
        let mut errors = Diagnostics::default();
        for (path, entry) in &tree {
            if path.ends_with(TEMPLATE_SUFFIX) && matches!(entry, Entry::File { .. }) {
                errors.keep(self.add_template(folder, path));
            }
        }
        self.mounted.extend(tree);
        errors.finish().map(drop)
    }

    fn add_template(&mut self, folder: &dyn Folder, path: &str) -> Result<()> {
        let content = folder.read_capped(path)?.unwrap_or_default();
        let text = crate::files::decode(path, &content)?;
        view::template(path, text)?;
        self.texts.insert(path.into(), text.into());
        Ok(())
    }
}

impl Files for Bundle {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        self.texts.read(path)
    }
}

/// The path in the folder that a mount shows. A template is mounted under either of its names.
pub fn folder_path(mount: &Mount) -> Option<&str> {
    match &mount.source {
        MountSource::Folder { path, .. } => Some(path.strip_suffix(TEMPLATE_SUFFIX).unwrap_or(path)),
        _ => None,
    }
}

/// Compose makes a directory for any missing source, which is how `./nginx.conf` ends up as one.
pub(crate) fn check_creatable(path: &str, mount: &Mount) -> Result<()> {
    let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
    let looks_like_file = name.rsplit_once('.').is_some_and(|(_, end)| end != "d" && end.contains(char::is_alphabetic));
    if matches!(mount.source, MountSource::Folder { create: true, .. }) && !mount.read_only && !looks_like_file {
        return Ok(());
    }
    let error = Diagnostic::error(Code::FileMissing, format!("`./{path}` is not in the app's folder"));
    Err(error.detail("Add it. Only a writable directory is made where there is none.").at(&mount.place).into())
}

/// What is sent to the builder: the context and the Dockerfile, by their paths in the folder.
pub fn build_context(folder: &dyn Folder, build: &Build) -> Result<Tree> {
    let missing = |path: &str| {
        let error = Diagnostic::error(Code::FileMissing, format!("`./{path}` is not in the app's folder"));
        error.detail("The build needs it.").at(&build.place)
    };
    let dockerfile = dockerfile_path(build);
    let mut tree = folder.tree(&build.context, Purpose::Build { dockerfile })?;
    if tree.is_empty() {
        return Err(missing(&build.context).into());
    }
    if let Some(path) = dockerfile {
        tree.insert(path.into(), Entry::file(&folder.read(path)?.ok_or_else(|| missing(path))?, false));
    }
    check_size(&tree).map(|()| tree)
}

fn dockerfile_path(build: &Build) -> Option<&str> {
    match &build.dockerfile {
        Dockerfile::Path(path) => Some(path),
        Dockerfile::Inline(_) => None,
    }
}

fn check_size(tree: &Tree) -> Result<()> {
    let size = |entry: &Entry| if let Entry::File { size, .. } = entry { *size } else { 0 };
    check_totals(tree.len(), tree.values().map(size).sum())
}

/// Refuses more files or bytes than one app may ship. A reader calls it as it goes, to stop early.
pub fn check_totals(files: usize, bytes: u64) -> Result<()> {
    if files <= limits::FOLDER_FILES && bytes <= limits::FOLDER_BYTES {
        return Ok(());
    }
    let summary =
        format!("the app ships more than {} files or {} MiB", limits::FOLDER_FILES, limits::FOLDER_BYTES >> 20);
    let advice = "Leave data and build output out with `.plugwireignore` or `.dockerignore`.";
    Err(Diagnostic::error(Code::LimitExceeded, summary).detail(advice).into())
}
