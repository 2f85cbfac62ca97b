//! A Compose document once it is interpolated. Each item remembers where it came from, so that its errors and its
//! relative paths stay right however it is merged.

use std::rc::Rc;

use indexmap::IndexMap;

use super::dotenv::{Format, Reader};
use super::merge::Rule;
use super::report::{ENTRY_BYTES, Report, excerpt};
use super::variables::{Text, Values, Variables, interpolate};
use crate::diagnostic::{Diagnostic, Place};
use crate::files::{self, Files};
use crate::yaml::{Node, Value};

/// What opening a file counts for, so that many small ones add up.
const FILE_BYTES: usize = 1024;
/// Past this length a name takes no more keys.
const NAME_BYTES: usize = 120;

/// A path in the app's files.
#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    pub real: String,
    /// What messages call it: the same, with `${…}` left where a value may be a secret.
    pub shown: String,
}

impl Path {
    pub fn join(&self, real: &str, shown: &str) -> Self {
        Self { real: files::join(&self.real, real), shown: files::join(&self.shown, shown) }
    }

    pub fn child(&self, name: &str) -> Self {
        self.join(name, name)
    }

    pub fn parent(&self) -> Self {
        Self { real: files::parent(&self.real).into(), shown: files::parent(&self.shown).into() }
    }

    /// The file's text. Where there is no such file, `missing` has its say.
    pub fn read(&self, files: &dyn Files, report: &Report, missing: impl FnOnce()) -> Option<String> {
        let place = Place::file(&self.shown);
        report.spend(FILE_BYTES, &place)?;
        let disguise = |error: Diagnostic| Diagnostic {
            summary: error.summary.replace(&self.real, &self.shown),
            detail: error.detail.replace(&self.real, &self.shown),
            place: Some(Place { line: error.place.map_or(0, |place| place.line), ..place.clone() }),
            ..error
        };
        let Some(text) = report.keep(files.text(&self.real).map_err(|errors| errors.map(disguise)))? else {
            missing();
            return None;
        };
        report.spend(text.len(), &place).map(|()| text)
    }
}

/// What the text of a file is read against.
#[derive(Clone)]
pub(super) struct Scope {
    /// Where relative paths start.
    pub directory: Path,
    pub variables: Rc<Variables>,
    pub report: Rc<Report>,
}

impl Scope {
    /// The scope of a project in `directory`, with the variables of `env_files` (path and text) under the present ones.
    pub fn nested(&self, directory: Path, env_files: impl IntoIterator<Item = (Path, String)>) -> Rc<Self> {
        let reader = Reader { outer: &|name| self.variables.get(name), check: |_, _, _| {}, report: &self.report };
        let mut own = Values::new();
        for (path, text) in env_files {
            reader.read(&path.shown, &text, Format::Dotenv, &mut own);
        }
        let variables = Variables::new(Some(self.variables.clone()), own);
        Rc::new(Self { directory, variables, report: self.report.clone() })
    }

    /// The same, with the directory's `.env` if it has one.
    pub fn project(&self, directory: Path, files: &dyn Files) -> Rc<Self> {
        let path = directory.child(".env");
        let text = path.read(files, &self.report, || {});
        self.nested(directory, text.map(|text| (path, text)))
    }
}

#[derive(Clone)]
pub(super) struct Item {
    pub data: Data,
    pub place: Place,
    /// The keys that lead here, for messages: `services.web.ports`.
    pub name: Rc<str>,
    /// The start of a scalar as the file has it, where interpolation may have changed it.
    pub written: Option<Rc<str>>,
    /// A scalar that YAML may read as a number or a boolean.
    pub plain: bool,
    pub tag: Option<Tag>,
    pub rule: Rule,
    pub scope: Rc<Scope>,
}

#[derive(Clone)]
pub(super) enum Data {
    Null,
    /// Awaits an open variable, or has an error that is already reported.
    Unknown,
    Text(Text),
    List(Vec<Item>),
    Map(Box<IndexMap<String, Item>>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag {
    Reset,
    Override,
}

impl Item {
    pub fn new(data: Data, place: Place, name: Rc<str>, scope: &Rc<Scope>) -> Self {
        Self { data, place, name, written: None, plain: false, tag: None, rule: Rule::Deep, scope: scope.clone() }
    }

    pub fn from_yaml(node: &Node, name: Rc<str>, scope: &Rc<Scope>) -> Option<Self> {
        scope.report.spend(ENTRY_BYTES, &node.place)?;
        let mut item = Self::new(Data::Null, node.place.clone(), name, scope);
        match node.tag.as_deref() {
            None => {}
            Some("!reset") => return Some(Self { tag: Some(Tag::Reset), ..item }),
            Some("!override") => item.tag = Some(Tag::Override),
            Some(tag) => item.field().warn(
                &format!("has the tag `{}`, which has no effect", excerpt(tag)),
                "Compose knows `!reset` and `!override`. Put quotes round a value that starts with `!`.",
            ),
        }
        item.data = match &node.value {
            Value::Null => Data::Null,
            Value::Scalar(text) => {
                item.written = text.contains('$').then(|| excerpt(text).into());
                item.plain = node.plain && item.written.is_none();
                let lookup = |name: &str| scope.variables.get(name);
                interpolate(text, &lookup, &node.place, &scope.report).map_or(Data::Unknown, Data::Text)
            }
            Value::Sequence(nodes) => {
                let items = nodes.iter().map(|node| Self::from_yaml(node, item.name.clone(), scope));
                Data::List(items.collect::<Option<_>>()?)
            }
            Value::Mapping(nodes) => {
                let entry = |(key, node): (&String, &Node)| {
                    scope.report.spend(key.len(), &node.place)?;
                    Some((key.clone(), Self::from_yaml(node, item.name_of(key), scope)?))
                };
                Data::Map(Box::new(nodes.iter().map(entry).collect::<Option<_>>()?))
            }
        };
        Some(item)
    }

    pub fn name_of(&self, key: &str) -> Rc<str> {
        match self.name.len() {
            0 => excerpt(key).into(),
            NAME_BYTES.. => self.name.clone(),
            _ => format!("{}.{}", self.name, excerpt(key)).into(),
        }
    }

    /// Other data from the same line.
    pub fn with(&self, data: Data) -> Self {
        Self { written: self.written.clone(), ..Self::new(data, self.place.clone(), self.name.clone(), &self.scope) }
    }

    pub fn entries_mut(&mut self) -> Option<&mut IndexMap<String, Item>> {
        match &mut self.data {
            Data::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// A copy, counted against the load's limit.
    pub fn copy(&self) -> Option<Self> {
        self.scope.report.spend(self.weight(), &self.place).map(|()| self.clone())
    }

    /// What the item counts for against the load's limit.
    pub fn weight(&self) -> usize {
        ENTRY_BYTES
            + match &self.data {
                Data::Null | Data::Unknown => 0,
                Data::Text(text) => text.value.len(),
                Data::List(items) => items.iter().map(Self::weight).sum(),
                Data::Map(entries) => entries.iter().map(|(key, item)| key.len() + item.weight()).sum(),
            }
    }
}
