//! Decides how to bring the files volume to a manifest without harming what containers wrote there.

use std::collections::{BTreeMap, BTreeSet};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::digest;
use crate::files::Bytes;
use crate::render::{Manifest, folder_path_of};
use crate::source::Entry;
use crate::text::list;

/// What lies at a path in a container.
#[derive(Clone, Debug, PartialEq)]
pub enum Found {
    Directory,
    File(Bytes),
    Link(String),
    Other,
}

impl Found {
    fn is(&self, entry: &Entry) -> bool {
        match (self, entry) {
            (Self::Directory, Entry::Directory) => true,
            (Self::File(content), Entry::File { digest, .. }) => digest::of_bytes(content) == *digest,
            (Self::Link(found), Entry::Link { target }) => found == target,
            _ => false,
        }
    }
}

/// The paths that may have to change. `earlier` are the manifests whose files may be in the volume.
pub fn changed<'a>(earlier: &'a [Manifest], goal: &'a Manifest) -> BTreeSet<&'a str> {
    let paths = earlier.iter().chain([goal]).flat_map(Manifest::keys);
    let is_settled =
        |path: &String| !earlier.is_empty() && earlier.iter().all(|manifest| manifest.get(path) == goal.get(path));
    paths.filter(|path| !is_settled(path)).map(String::as_str).collect()
}

#[derive(Debug, Default, PartialEq)]
pub struct Moves<'a> {
    pub remove_files: Vec<&'a str>,
    /// Deepest first. One that a container has put files in stays.
    pub remove_directories: Vec<&'a str>,
    pub write: Vec<&'a str>,
    /// Files that left the folder, and stay because they may be part of a container's data.
    pub spared: Vec<&'a str>,
}

/// `found` is what lies at the changed paths now. `is_torn` says whether some content is the start of the goal's,
/// and `is_data` whether a path has only been left out of a directory that a container writes.
pub fn moves<'a>(
    earlier: &'a [Manifest],
    goal: &'a Manifest,
    found: &BTreeMap<String, Found>,
    is_torn: impl Fn(&str, &[u8]) -> bool,
    is_data: impl Fn(&str) -> bool,
) -> Result<Moves<'a>> {
    let mut moves = Moves::default();
    let mut clashes = Vec::new();
    for path in changed(earlier, goal) {
        let wanted = goal.get(path).map(|shipped| &shipped.entry);
        let Some(found) = found.get(path) else {
            moves.write.extend(wanted.map(|_| path));
            continue;
        };
        let was_shipped =
            earlier.iter().filter_map(|manifest| manifest.get(path)).any(|shipped| found.is(&shipped.entry))
                || earlier.len() > 1 && matches!(found, Found::File(content) if is_torn(path, content));
        let is_directory = *found == Found::Directory;
        match wanted {
            // A directory keeps the owner and mode that a container gave it, and so does a file that it wrote.
            Some(wanted) if found.is(wanted) && (is_directory || !was_shipped) => {}
            Some(_) if !was_shipped => clashes.push(format!("./{}", folder_path_of(path))),
            None if is_data(path) => {}
            None if !was_shipped => moves.spared.push(path),
            Some(wanted) if !is_directory && *wanted != Entry::Directory => moves.write.push(path),
            _ => {
                if is_directory {
                    moves.remove_directories.insert(0, path)
                } else {
                    moves.remove_files.push(path)
                }
                moves.write.extend(wanted.map(|_| path));
            }
        }
    }
    // A container that has changed some of what left, as a database does its seed, needs the rest of it too.
    if !moves.spared.is_empty() {
        moves.spared.extend(moves.remove_files.extract_if(.., |path| !goal.contains_key(*path)));
        moves.remove_directories.retain(|path| goal.contains_key(*path));
    }
    if clashes.is_empty() {
        return Ok(moves);
    }
    let error = Diagnostic::error(
        Code::FileClash,
        format!("a container has written {}, which the folder ships too", list(clashes)),
    );
    let advice = "Plugwire never overwrites that. Copy the container's version into the folder, remove the file in the \
                  container, or name it in `.plugwireignore`.";
    Err(Diagnostics::from(error.detail(advice).on(&["source"])))
}
