//! An app's folder on this machine.

use std::fs::{self, Metadata};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::files::{self, Bytes, Files};
use plugwire_model::source::{Entry, Folder, IGNORE_FILE, Purpose, Tree, check_totals};
use plugwire_model::{digest, limits};

/// Terraform's own files change with every apply, and its state and variables may hold others' secrets.
const NEVER_SHIPPED: [&str; 9] = [
    ".terraform",
    ".terraform.lock.hcl",
    ".terraform.tfstate.lock.info",
    "*.tfstate",
    "*.tfstate.*",
    "tfplan",
    "*.tfplan",
    "*.tfvars",
    "*.tfvars.json",
];

pub struct Disk(pub PathBuf);

fn unreadable(path: &str, error: io::Error) -> Diagnostics {
    let advice = format!("{error}. Make it readable, or leave it out with `{IGNORE_FILE}`.");
    Diagnostic::error(Code::FileUnreadable, "it cannot be read").detail(advice).at(&Place::file(path)).into()
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

impl Files for Disk {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        let Some(size) = self.size(path)? else { return Ok(None) };
        check_totals(1, size)?;
        self.read_start(path, size).map(Some)
    }

    fn read_capped(&self, path: &str) -> Result<Option<Bytes>> {
        self.size(path)?.map(|_| self.read_start(path, limits::TEXT_BYTES as u64 + 1)).transpose()
    }
}

impl Folder for Disk {
    fn names(&self) -> Result<Vec<String>> {
        self.list("")
    }

    fn tree(&self, root: &str, purpose: Purpose) -> Result<Tree> {
        // Docker follows a link that is itself the source of a mount, and keeps those inside as links.
        let metadata = match fs::metadata(self.0.join(root)) {
            Err(error) if is_absent(&error) => return Ok(Tree::new()),
            other => other.map_err(|error| unreadable(root, error))?,
        };
        let rules = Rules::read(self, root, purpose)?;
        let (mut found, mut bytes) = (Vec::new(), 0);
        let mut waiting = vec![(root.to_owned(), metadata)];
        while let Some((path, metadata)) = waiting.pop() {
            let is_left_out = rules.leaves_out(&path, metadata.is_dir());
            if metadata.is_dir() && (!is_left_out || rules.has_exception_below(&path)) {
                for inner in self.list(&path)?.iter().map(|name| files::join(&path, name)) {
                    let metadata =
                        fs::symlink_metadata(self.0.join(&inner)).map_err(|error| unreadable(&inner, error))?;
                    waiting.push((inner, metadata));
                }
            }
            // A mounted directory that is left out is still there, and empty.
            if !is_left_out || path == root && metadata.is_dir() {
                bytes += if metadata.is_file() { metadata.len() } else { 0 };
                found.push((path, metadata));
            }
            check_totals(found.len(), bytes)?;
        }
        let entry = |(path, metadata): (String, Metadata)| {
            Some(self.entry(&path, &metadata).transpose()?.map(|entry| (path, entry)))
        };
        found.into_iter().filter_map(entry).collect()
    }
}

impl Disk {
    /// `None` for all but a regular file: opening a pipe would block, and a device may never end.
    fn size(&self, path: &str) -> Result<Option<u64>> {
        match fs::metadata(self.0.join(path)) {
            Err(error) if !is_absent(&error) => Err(unreadable(path, error)),
            found => Ok(found.ok().filter(Metadata::is_file).map(|metadata| metadata.len())),
        }
    }

    fn open(&self, path: &str, length: u64) -> io::Result<impl BufRead> {
        Ok(BufReader::new(fs::File::open(self.0.join(path))?.take(length)))
    }

    fn read_start(&self, path: &str, length: u64) -> Result<Bytes> {
        let mut content = Vec::new();
        let read = self.open(path, length).and_then(|mut file| file.read_to_end(&mut content));
        read.map(|_| content.into()).map_err(|error| unreadable(path, error))
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| {
            entry?.file_name().into_string().map_err(|name| io::Error::other(format!("The name {name:?} is not UTF-8")))
        };
        let names =
            fs::read_dir(self.0.join(directory)).and_then(|entries| entries.map(name).collect::<io::Result<Vec<_>>>());
        let mut names = names.map_err(|error| unreadable(&format!("./{directory}"), error))?;
        names.sort();
        Ok(names)
    }

    /// `None` for sockets, pipes and devices, which mean nothing on another machine.
    fn entry(&self, path: &str, metadata: &Metadata) -> Result<Option<Entry>> {
        if metadata.is_dir() {
            return Ok(Some(Entry::Directory));
        }
        if metadata.is_symlink() {
            let target = fs::read_link(self.0.join(path)).map_err(|error| unreadable(path, error))?;
            return Ok(Some(Entry::Link { target: target.to_string_lossy().into_owned() }));
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let (size, executable) = (metadata.len(), metadata.permissions().mode() & 0o100 != 0);
        let digest = self.open(path, size).and_then(digest::of_reader).map_err(|error| unreadable(path, error))?;
        Ok(Some(Entry::File { digest, size, executable }))
    }
}

/// What a tree leaves out.
struct Rules {
    /// The directory that the patterns are relative to.
    base: String,
    own: Gitignore,
    /// Docker's patterns, each with whether it is an exception. The last that matches a path or a parent decides.
    docker: Vec<(Gitignore, Option<String>)>,
}

impl Rules {
    fn read(disk: &Disk, root: &str, purpose: Purpose) -> Result<Self> {
        let mut lines: Vec<String> = NEVER_SHIPPED.map(String::from).into();
        let Purpose::Build { dockerfile } = purpose else {
            lines.push(".git".into());
            lines.extend(disk.text(IGNORE_FILE)?.unwrap_or_default().lines().map(String::from));
            return Ok(Self { base: String::new(), own: compile(IGNORE_FILE, &lines)?, docker: Vec::new() });
        };
        let mut docker = Vec::new();
        for file in dockerfile
            .map(|path| format!("{path}.dockerignore"))
            .into_iter()
            .chain([files::join(root, ".dockerignore")])
        {
            let Some(text) = disk.text(&file)? else { continue };
            for line in text.lines().filter(|line| !line.starts_with('#')).map(str::trim) {
                // Unlike git's, Docker's patterns are all anchored at the context.
                let pattern = files::join("", line.trim_start_matches('!').trim());
                let exception = line.starts_with('!').then(|| pattern.clone());
                if !pattern.is_empty() {
                    docker.push((
                        compile(&file, &[format!("/{}", pattern.replace('{', r"\{").replace('}', r"\}"))])?,
                        exception,
                    ));
                }
            }
            break;
        }
        Ok(Self { base: root.into(), own: compile(IGNORE_FILE, &lines)?, docker })
    }

    fn leaves_out(&self, path: &str, is_directory: bool) -> bool {
        let inner = files::below(&self.base, path).unwrap_or_else(|| path.trim_start_matches("../"));
        let matches =
            |rules: &Gitignore| !inner.is_empty() && rules.matched_path_or_any_parents(inner, is_directory).is_ignore();
        matches(&self.own)
            || self.docker.iter().rfind(|(rule, _)| matches(rule)).is_some_and(|(_, exception)| exception.is_none())
    }

    fn has_exception_below(&self, directory: &str) -> bool {
        let inner = files::below(&self.base, directory).unwrap_or_default();
        let mut exceptions = self.docker.iter().filter_map(|(_, exception)| exception.as_deref());
        exceptions.any(|pattern| {
            pattern.contains(['*', '?', '[']) && pattern.contains('/') || files::below(inner, pattern).is_some()
        })
    }
}

fn compile(file: &str, lines: &[String]) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    let built = lines.iter().try_for_each(|line| builder.add_line(None, line).map(drop)).and_then(|()| builder.build());
    built.map_err(|error| {
        Diagnostic::error(Code::SettingInvalid, "a pattern is not valid")
            .detail(error.to_string())
            .at(&Place::file(file))
            .into()
    })
}
