//! Building a service's image on the target's engine.

use plugwire_model::code::Code;
use plugwire_model::compose::{Build, Dockerfile, PullPolicy};
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::dockerfile::base_images;
use plugwire_model::draft::Wanted;
use plugwire_model::source::{Entry, build_context};
use plugwire_model::{digest, files};
use serde_json::json;

use crate::docker::Archive;
use crate::host::Host;
use crate::source::{Source, off_thread, packing_failure};

/// The name in the archive of a Dockerfile that is inline or lies outside the context.
/// With no session, BuildKit reads the Dockerfile from the context, so `COPY .` sees it too.
const PLACED: &str = ".plugwire.Dockerfile";

struct Context {
    archive: Archive,
    dockerfile: String,
    text: String,
}

impl Host {
    pub(crate) async fn build(&self, wanted: &Wanted<'_>, build: &Build, source: Option<&Source>) -> Result<()> {
        let source = source.cloned().ok_or_else(|| {
            Diagnostic::error(Code::ImageUnavailable, "a built image is gone, or must be built again")
                .detail("Apply the app's own resource.")
        })?;
        let (owned, now) = (build.clone(), self.docker.now());
        let context = off_thread(move || pack(&source, &owned, now)).await?;

        // A stage may be for another target or platform, so only the builder can say that a missing image matters.
        let mut unpulled = Diagnostics::default();
        for reference in base_images(&context.text, &build.args) {
            let policy = if build.pull { PullPolicy::Always } else { PullPolicy::Missing };
            unpulled
                .keep(self.obtain(&Wanted { reference, policy, platform: wanted.platform, build: None }, None).await);
        }
        if build.pull {
            unpulled = unpulled.finish()?;
        }

        let mut options = vec![
            ("t", wanted.reference.clone()),
            ("dockerfile", context.dockerfile),
            ("buildargs", json!(build.args).to_string()),
            ("labels", json!(build.labels).to_string()),
            ("cachefrom", json!(build.cache_from).to_string()),
            ("nocache", build.no_cache.to_string()),
        ];
        let optional = [
            ("target", build.target.clone()),
            ("networkmode", build.network.clone()),
            ("platform", wanted.platform.map(String::from)),
            ("shmsize", build.shm_size.map(|size| size.to_string())),
        ];
        options.extend(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));
        options.extend(build.extra_hosts.iter().map(|entry| ("extrahosts", entry.clone())));
        self.docker.build(&options, context.archive).await.map_err(|errors| {
            let mut errors = errors.map(|error| error.at(&build.place));
            errors.extend(unpulled);
            errors
        })
    }
}

fn pack(source: &Source, build: &Build, now: u64) -> Result<Context> {
    let folder = &*source.folder;
    let tree = build_context(folder, build)?;
    if !source.bundle.contexts.values().any(|known| *known == digest::of(&tree)) {
        return Err(Diagnostic::error(Code::FileMissing, "the build context changed during the run")
            .detail("Plan again.")
            .into());
    }
    let mut archive = Archive::new(now);
    for (path, entry) in &tree {
        let Some(inner) = files::below(&build.context, path).filter(|inner| !inner.is_empty()) else { continue };
        let packed = match entry {
            Entry::Directory => archive.directory(inner, (0, 0)),
            Entry::Link { target } => archive.link(inner, target, (0, 0)),
            Entry::File { executable, .. } => archive.file(
                inner,
                &folder.read(path)?.unwrap_or_default(),
                if *executable { 0o755 } else { 0o644 },
                (0, 0),
            ),
        };
        packed.map_err(packing_failure)?;
    }
    let (inside, text) = match &build.dockerfile {
        Dockerfile::Inline(text) => (None, text.clone()),
        Dockerfile::Path(path) => (files::below(&build.context, path), folder.text(path)?.unwrap_or_default()),
    };
    if inside.is_none() {
        archive.file(PLACED, text.as_bytes(), 0o644, (0, 0)).map_err(packing_failure)?;
    }
    Ok(Context { archive, dockerfile: inside.unwrap_or(PLACED).into(), text })
}
