//! Joins a project's files into one document: overrides, `include` and `extends`.

use std::collections::HashMap;
use std::rc::Rc;

use super::field::Field;
use super::merge::{merge, normalize, settle};
use super::report::Report;
use super::tree::{Data, Item, Path, Scope};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place};
use crate::files::Files;
use crate::limits;
use crate::yaml::{self, Node};

const SECTIONS: [&str; 6] = ["services", "networks", "volumes", "configs", "secrets", "models"];

/// A file to read, and the setting that names it.
pub(super) type Source<'a> = (Path, Field<'a>);

pub(super) struct Assembler<'a> {
    files: &'a dyn Files,
    report: &'a Report,
    parsed: HashMap<String, Rc<[Node]>>,
    /// The files whose `include` is being followed.
    including: Vec<String>,
}

impl<'a> Assembler<'a> {
    pub fn new(files: &'a dyn Files, report: &'a Report) -> Self {
        Self { files, report, parsed: HashMap::new(), including: Vec::new() }
    }

    /// The files merged in order, or `None` if none could be read.
    pub fn project(&mut self, sources: &[Source<'_>], scope: &Rc<Scope>) -> Option<Item> {
        let mut project = None;
        for source in sources {
            self.including.push(source.0.real.clone());
            for document in self.documents(source, scope) {
                document.field().check_keys(SECTIONS.into_iter().chain(["name", "include", "version"]));
                let mut document = self.with_includes(document);
                self.extend_services(&mut document, &source.0);
                lay(&mut project, document);
            }
            self.including.pop();
        }
        project.iter_mut().for_each(settle);
        project
    }

    fn documents(&mut self, (path, named_by): &Source<'_>, scope: &Rc<Scope>) -> Vec<Item> {
        if !self.parsed.contains_key(&path.real) {
            let missing = || match named_by.item() {
                Some(_) => named_by.file_missing(path),
                None => {
                    let error = Diagnostic::error(Code::ComposeMissing, "this Compose file does not exist");
                    self.report.push(error.detail("Add it, or correct its name.").at(&Place::file(&path.shown)));
                }
            };
            let Some(text) = path.read(self.files, self.report, missing) else {
                self.report.mark_incomplete();
                return Vec::new();
            };
            let nodes = self.report.keep(yaml::parse_all(&path.shown, &text)).unwrap_or_else(|| {
                self.report.mark_incomplete();
                Vec::new()
            });
            self.parsed.insert(path.real.clone(), nodes.into());
        }
        let nodes = self.parsed[&path.real].iter();
        let mut documents: Vec<_> = nodes.map_while(|node| Item::from_yaml(node, "".into(), scope)).collect();
        documents.iter_mut().for_each(normalize);
        documents
    }

    /// The document laid over what it includes. Of two included files, the earlier wins.
    fn with_includes(&mut self, mut document: Item) -> Item {
        let Some(includes) = document.entries_mut().and_then(|keys| keys.swap_remove("include")) else {
            return document;
        };
        let mut merged = None;
        for include in includes.field().list().rev() {
            match self.include(include) {
                Some(included) => lay(&mut merged, included),
                None => self.report.mark_incomplete(),
            }
        }
        let Some(mut merged) = merged else { return document };
        merge(&mut merged, document);
        merged
    }

    fn include(&mut self, include: Field<'_>) -> Option<Item> {
        let [paths, env_files, directory] = include.keys(["path", "env_file", "project_directory"]);
        include.require("path");
        let sources: Vec<_> = paths.list().map(|field| Some((field.path()?, field))).collect();
        let sources: Vec<_> = sources.into_iter().collect::<Option<_>>()?;
        if let Some((_, field)) = sources.iter().find(|(path, _)| self.including.contains(&path.real)) {
            field.invalid(&format!("has {}, which leads back to this file", field.quoted()), "Break the circle.");
            return None;
        }
        within_depth(self.including.len(), include)?;
        let directory = if directory.is_set() { directory.path()? } else { sources.first()?.0.parent() };
        let outer = &include.item()?.scope;
        let scope = if env_files.is_set() {
            outer.nested(directory, env_files.list().filter_map(|field| field.read(self.files, true)))
        } else {
            outer.project(directory, self.files)
        };
        let mut included = self.project(&sources, &scope)?;
        included.entries_mut()?.retain(|key, _| SECTIONS.contains(&key.as_str()));
        Some(included)
    }

    fn extend_services(&mut self, document: &mut Item, path: &Path) {
        let mut others = HashMap::new();
        let services = document.field().get("services").entries();
        let extending = services.filter(|(_, service)| service.get("extends").is_set());
        let extended: Vec<_> =
            extending.map(|(name, _)| (name.to_string(), self.extend(document, path, name, &mut others))).collect();
        let services = document.entries_mut().and_then(|keys| keys.get_mut("services")?.entries_mut());
        let Some(services) = services else { return };
        for (name, service) in extended {
            match service {
                Some(service) => services[&name] = service,
                None => self.report.mark_incomplete(),
            }
            services[&name].entries_mut().map(|keys| keys.swap_remove("extends"));
        }
    }

    /// The service laid over its chain of bases. `others` keeps the files that were read for this document.
    fn extend(&mut self, document: &Item, path: &Path, name: &str, others: &mut HashMap<String, Item>) -> Option<Item> {
        let mut chain = vec![document.field().get("services").get(name).item()?.copy()?];
        let mut visited = vec![(path.real.clone(), name.to_string())];
        // `None` while the chain is still in this document.
        let mut current: Option<Path> = None;
        loop {
            let extends = chain.last()?.field().get("extends");
            if !extends.is_set() {
                break;
            }
            let [service, file] = extends.keys(["service", "file"]);
            extends.require("service");
            if file.is_set() {
                let source = (file.path()?, file);
                if !others.contains_key(&source.0.real) {
                    others.insert(source.0.real.clone(), self.base_file(&source)?);
                }
                current = Some(source.0);
            }
            let holder = current.as_ref().map_or(document, |path| &others[&path.real]);
            let step = (current.as_ref().unwrap_or(path).real.clone(), service.text()?.to_string());
            let Some(base) = holder.field().get("services").entry(&step.1).item() else {
                let problem = format!("names {}, which is not a service of that file", service.quoted());
                service.inconsistent(&problem, "Correct the name, or set `file` to the file that defines it.");
                return None;
            };
            if visited.contains(&step) {
                service.invalid(&format!("names {}, which extends it in turn", service.quoted()), "Break the circle.");
                return None;
            }
            within_depth(chain.len(), extends)?;
            visited.push(step);
            chain.push(base.copy()?);
        }
        chain.into_iter().rev().reduce(|mut base, over| {
            let identity = over.with(Data::Null);
            settle(&mut base);
            merge(&mut base, over);
            Item { data: base.data, tag: base.tag, ..identity }
        })
    }

    /// A file that `extends` names. Its relative paths start from its own directory.
    fn base_file(&mut self, source: &Source<'_>) -> Option<Item> {
        let scope = Rc::new(Scope { directory: source.0.parent(), ..Scope::clone(&source.1.item()?.scope) });
        let mut merged = None;
        self.documents(source, &scope).into_iter().for_each(|document| lay(&mut merged, document));
        Some(merged.unwrap_or_else(|| Item::new(Data::Null, Place::file(&source.0.shown), "".into(), &scope)))
    }
}

fn lay(base: &mut Option<Item>, over: Item) {
    match base {
        Some(base) => merge(base, over),
        None => *base = Some(over),
    }
}

fn within_depth(depth: usize, link: Field<'_>) -> Option<()> {
    if depth > limits::INCLUDE_DEPTH {
        let problem = format!("makes a chain of more than {} links", limits::INCLUDE_DEPTH);
        link.fail(Code::LimitExceeded, &problem, "Shorten the chain.");
        return None;
    }
    Some(())
}
