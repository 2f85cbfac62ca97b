//! An app's folder as a whole: what it lists, and `files` laid over it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::digest;
use crate::files::{self, Bytes, Files};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Directory,
    File { digest: String, size: u64, executable: bool },
    Link { target: String },
}

impl Entry {
    pub fn file(content: &[u8], executable: bool) -> Self {
        Self::File { digest: digest::of_bytes(content), size: content.len() as u64, executable }
    }
}

/// Entries by path.
pub type Tree = BTreeMap<String, Entry>;

/// The entries of `tree` at and below `root`.
pub fn subtree<'a, T>(tree: &'a BTreeMap<String, T>, root: &'a str) -> impl Iterator<Item = (&'a String, &'a T)> {
    let from_root = tree.range(root.to_owned()..).take_while(move |(path, _)| path.starts_with(root));
    from_root.filter(move |(path, _)| files::below(root, path).is_some())
}

/// Why a tree is read, which decides the file that says what to leave out.
#[derive(Clone, Copy, Debug)]
pub enum Purpose<'a> {
    /// `.plugwireignore` applies.
    Mount,
    /// `.dockerignore` applies, given the Dockerfile's path.
    Build { dockerfile: Option<&'a str> },
}

pub trait Folder: Files + Send + Sync {
    /// The names of the files at the top.
    fn names(&self) -> Result<Vec<String>>;

    /// `root` and all below it that is not left out. Empty where there is no `root`.
    fn tree(&self, root: &str, purpose: Purpose) -> Result<Tree>;
}

/// Files given as text, over a folder or alone.
#[derive(Default)]
pub struct Overlay {
    texts: BTreeMap<String, String>,
    base: Option<Box<dyn Folder>>,
}

pub const IGNORE_FILE: &str = ".plugwireignore";

impl Overlay {
    pub fn new(given: &BTreeMap<String, String>, base: Option<Box<dyn Folder>>) -> Result<Self> {
        let mut errors = Diagnostics::default();
        let mut texts = BTreeMap::new();
        for (given_path, text) in given {
            let path = files::join("", given_path);
            let inside = !given_path.starts_with('/') && files::below("", &path).is_some_and(|rest| !rest.is_empty());
            if base.is_some() && (path == IGNORE_FILE || path.ends_with(".dockerignore")) {
                let error = Diagnostic::error(Code::SettingInvalid, format!("{given_path:?} would leave nothing out"));
                errors.push(
                    error.detail("It counts only in the folder itself. Put it there.").on(&["files", given_path]),
                );
            }
            if !inside || path.contains('\0') || texts.insert(path, text.clone()).is_some() {
                let summary = format!("{given_path:?} is not a path of its own inside the app's folder");
                let error = Diagnostic::error(Code::SettingInvalid, summary).on(&["files", given_path]);
                errors.push(error.detail("Write a relative path, such as `conf/app.ini`, once."));
            }
        }
        errors.finish().map(|_| Self { texts, base })
    }

    fn holder(&self, path: &str) -> &dyn Files {
        match &self.base {
            Some(base) if !self.texts.contains_key(path) => &**base,
            _ => &self.texts,
        }
    }
}

impl Files for Overlay {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        self.holder(path).read(path)
    }

    fn read_capped(&self, path: &str) -> Result<Option<Bytes>> {
        self.holder(path).read_capped(path)
    }
}

impl Folder for Overlay {
    fn names(&self) -> Result<Vec<String>> {
        let mut names = self.base.as_ref().map(|base| base.names()).transpose()?.unwrap_or_default();
        names.extend(self.texts.keys().filter(|path| !path.contains('/')).cloned());
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn tree(&self, root: &str, purpose: Purpose) -> Result<Tree> {
        let mut tree = self.base.as_ref().map(|base| base.tree(root, purpose)).transpose()?.unwrap_or_default();
        for (path, text) in subtree(&self.texts, root) {
            tree.insert(path.clone(), Entry::file(text.as_bytes(), text.starts_with("#!")));
            let mut inner = path.as_str();
            while inner != root {
                inner = files::parent(inner);
                tree.insert(inner.into(), Entry::Directory);
            }
        }
        Ok(tree)
    }
}
