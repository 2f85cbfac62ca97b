//! Views of a folder for the Compose loader.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::diagnostic::{Place, Result};
use crate::files::{self, Bytes, Files};
use crate::template::{Context, Template};

pub const TEMPLATE_SUFFIX: &str = ".j2";

pub(super) fn template(path: &str, text: &str) -> Result<Template> {
    Template::new(text, &Place::file(path))
}

pub(super) fn is_compose_template(name: &str) -> bool {
    let stem = name.strip_suffix(TEMPLATE_SUFFIX).filter(|stem| is_yaml(stem));
    stem.is_some_and(|stem| stem.trim_start_matches("docker-").starts_with("compose."))
}

fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

/// Shows `name.j2`, rendered, as `name`.
pub struct Rendering<'a> {
    pub files: &'a dyn Files,
    pub context: &'a Context,
}

impl Rendering<'_> {
    /// The rendered template for `path`, under either of its names, if there is one.
    pub fn rendered(&self, path: &str) -> Result<Option<String>> {
        let path = format!("{}{TEMPLATE_SUFFIX}", path.strip_suffix(TEMPLATE_SUFFIX).unwrap_or(path));
        let Some(content) = self.files.read_capped(&path)? else { return Ok(None) };
        template(&path, files::decode(&path, &content)?)?.render(self.context).map(Some)
    }
}

impl Files for Rendering<'_> {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        match if is_yaml(path) { None } else { self.rendered(path)? } {
            Some(text) => Ok(Some(text.into_bytes().into())),
            None => self.files.read_capped(path),
        }
    }
}

/// Keeps a copy of each file that is read.
pub(super) struct Recording<'a> {
    files: &'a dyn Files,
    texts: RefCell<BTreeMap<String, String>>,
}

impl<'a> Recording<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, texts: RefCell::default() }
    }

    pub fn into_texts(self) -> BTreeMap<String, String> {
        self.texts.into_inner()
    }
}

impl Files for Recording<'_> {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        let content = self.files.read_capped(path)?;
        if let Some(content) = &content {
            self.texts.borrow_mut().insert(path.into(), files::decode(path, content)?.into());
        }
        Ok(content)
    }
}
