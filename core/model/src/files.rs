//! The core's window on an app's files. Callers bring the I/O.
//!
//! A path is relative to the app's folder, with `/` between its parts and no `.` part. `..` stands only at its
//! start, and the empty path is the folder itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::limits;

pub type Bytes = Arc<[u8]>;

pub trait Files {
    /// The file's content, or `None` where there is no such file.
    fn read(&self, path: &str) -> Result<Option<Bytes>>;

    /// The same for [`decode`]: a file may be cut just past the limit on text, so that refusing it costs no memory.
    fn read_capped(&self, path: &str) -> Result<Option<Bytes>> {
        self.read(path)
    }

    /// The file as text, without a byte-order mark and with LF line ends.
    fn text(&self, path: &str) -> Result<Option<String>> {
        let Some(bytes) = self.read_capped(path)? else { return Ok(None) };
        Ok(Some(decode(path, &bytes)?.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    }
}

impl Files for BTreeMap<String, String> {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        Ok(self.get(path).map(|text| text.as_bytes().into()))
    }
}

/// The bytes of a file that Plugwire parses or renders, as they are.
pub fn decode<'a>(path: &str, bytes: &'a [u8]) -> Result<&'a str> {
    let place = Place::file(path);
    if bytes.len() > limits::TEXT_BYTES {
        let summary = format!("the file is larger than {} MiB", limits::TEXT_BYTES >> 20);
        return Err(Diagnostic::error(Code::LimitExceeded, summary).at(&place).into());
    }
    str::from_utf8(bytes).map_err(|error| {
        let line = 1 + bytes[..error.valid_up_to()].iter().filter(|byte| **byte == b'\n').count();
        let diagnostic = Diagnostic::error(Code::FileUnreadable, "the file is not UTF-8 text");
        diagnostic.detail("Save it as UTF-8.").at(&Place { line, ..place }).into()
    })
}

/// `relative` as seen from the directory `base`, in normal form.
pub fn join(base: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in base.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The directory that holds `path`.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// What is left of `path` below `root`, if it is `root` or lies inside it.
pub fn below<'a>(root: &str, path: &'a str) -> Option<&'a str> {
    let rest = match path.strip_prefix(root)? {
        rest if root.is_empty() || rest.is_empty() => rest,
        rest => rest.strip_prefix('/')?,
    };
    (rest != ".." && !rest.starts_with("../")).then_some(rest)
}
