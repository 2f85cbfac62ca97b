//! Keeps the files that a change replaced, so that `rollback` needs no folder.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::record::App;
use plugwire_model::source::{Bundle, Entry, TEMPLATE_SUFFIX};
use plugwire_model::text::list;

use super::Session;
use crate::host::Host;
use crate::share::lock;

/// Content in base64, by its digest.
type Kept = BTreeMap<String, String>;

impl Host {
    async fn kept_files(&self, app: &App) -> Result<Kept> {
        let Some(digest) = app.previous.as_ref().and_then(|previous| previous.files.as_ref()) else {
            return Ok(Kept::new());
        };
        Ok(self.blobs(app).get(digest).await?.unwrap_or_default())
    }

    /// Fails unless each file of `bundle` is in place or was kept.
    pub(super) async fn check_way_back(&self, app: &App, bundle: &Bundle) -> Result<()> {
        let Some(latest) = app.revisions().last() else { return Ok(()) };
        let (current, kept) = (self.bundle(app, &latest.spec, None).await?, self.kept_files(app).await?);
        let is_lost = |(path, entry): &(&String, &Entry)| {
            matches!(entry, Entry::File { digest, .. } if !kept.contains_key(digest))
                && !path.ends_with(TEMPLATE_SUFFIX)
                && current.mounted.get(*path) != Some(entry)
        };
        let lost: Vec<_> = bundle.mounted.iter().filter(is_lost).map(|(path, _)| format!("./{path}")).collect();
        let error =
            Diagnostic::error(Code::FileMissing, format!("the earlier content of {} was not kept", list(&lost)));
        lost.is_empty()
            .then_some(())
            .ok_or(error.detail("Go back with `plugwire update` and the earlier folder.").into())
    }
}

impl Session {
    pub(super) async fn keep_files(&self, before: Option<&App>) -> Result<()> {
        let (app, displaced) = (self.app(), lock(&self.displaced).clone());
        let size: usize = displaced.values().map(|content| content.len()).sum();
        if displaced.is_empty()
            || size > self.host.runtime.blob_bytes()
            || before.is_none_or(|before| before.previous == app.previous)
        {
            return Ok(());
        }
        let kept: Kept =
            displaced.into_iter().map(|(digest, content)| (digest, BASE64_STANDARD.encode(content))).collect();
        self.host.blobs(&app).put(&kept).await?;
        self.edit(|app| app.previous.iter_mut().for_each(|previous| previous.files = Some(digest::of(&kept))));
        Ok(())
    }

    pub(super) async fn recall_files(&self) -> Result<()> {
        let kept = self.host.kept_files(&self.app()).await?;
        let decoded =
            kept.into_iter().filter_map(|(digest, text)| Some((digest, BASE64_STANDARD.decode(text).ok()?.into())));
        lock(&self.displaced).extend(decoded);
        Ok(())
    }
}
