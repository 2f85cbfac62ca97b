//! Reads typed values from a document. A reader reports what is wrong and gives `None`, so one pass finds every error.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::report::excerpt;
use super::scalars;
use super::tree::{Data, Item, Path};
use super::variables::Text;
use crate::code::Code;
use crate::diagnostic::Diagnostic;
use crate::files::Files;

/// What the search for a similar key counts for.
const SUGGESTION_BYTES: usize = 2048;

/// A setting that may be absent. An absent, null or unknown one reads as `None` or as empty, and is no error.
#[derive(Clone, Copy, Default)]
pub(super) struct Field<'a>(Option<&'a Item>);

impl Item {
    pub fn field(&self) -> Field<'_> {
        Field(Some(self))
    }
}

/// Structure.
impl<'a> Field<'a> {
    pub fn item(self) -> Option<&'a Item> {
        self.0
    }

    pub fn data(self) -> &'a Data {
        self.0.map_or(&Data::Null, |item| &item.data)
    }

    pub fn is_set(self) -> bool {
        !matches!(self.data(), Data::Null)
    }

    pub fn is_unknown(self) -> bool {
        matches!(self.data(), Data::Unknown)
    }

    /// The value of a key, even if it is null.
    pub fn entry(self, key: &str) -> Self {
        match self.data() {
            Data::Map(entries) => Self(entries.get(key)),
            _ => Self(None),
        }
    }

    /// The value of a key, where null is the same as absent.
    pub fn get(self, key: &str) -> Self {
        Self(self.entry(key).0.filter(|item| item.field().is_set()))
    }

    pub fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = match self.data() {
            Data::Map(entries) => self.spend(entries.len()).map(|()| entries.iter()),
            _ => self.mismatch("a mapping"),
        };
        entries.into_iter().flatten().map(|(key, item)| (key.as_str(), item.field()))
    }

    pub fn list(self) -> impl DoubleEndedIterator<Item = Self> {
        let items = match self.data() {
            Data::List(items) => self.spend(items.len()).map(|()| items.iter()),
            _ => self.mismatch("a list"),
        };
        items.into_iter().flatten().map(Item::field).inspect(|entry| {
            if !entry.is_set() && entry.0.is_some_and(|item| item.tag.is_none()) {
                entry.invalid("has an empty entry", "Fill it in, or remove it.");
            }
        })
    }

    /// The values of `keys`, which are all that this mapping may have.
    pub fn keys<const N: usize>(self, keys: [&'static str; N]) -> [Self; N] {
        self.check_keys(keys.into_iter());
        keys.map(|key| self.get(key))
    }

    pub fn check_keys(self, known: impl Iterator<Item = &'static str> + Clone) {
        for (key, value) in self.entries() {
            if key.starts_with("x-") || known.clone().any(|known| known == key) {
                continue;
            }
            let Some(()) = self.spend(SUGGESTION_BYTES) else { return };
            let remedy = match scalars::nearest(key, known.clone()) {
                Some(nearest) => format!("Did you mean `{nearest}`?"),
                None => "Check its indentation. A key of your own must start with `x-`.".into(),
            };
            value.invalid("is not a Compose key", &remedy);
        }
    }

    pub fn require(self, key: &str) {
        if matches!(self.data(), Data::Map(_)) && !self.get(key).is_set() {
            self.invalid(&format!("has no `{key}`"), "Add it.");
        }
    }

    fn mismatch<T>(self, expected: &str) -> Option<T> {
        let found = match self.data() {
            Data::Null | Data::Unknown => return None,
            Data::Text(_) => "a single value",
            Data::List(_) => "a list",
            Data::Map(_) => "a mapping",
        };
        let remedy = "Check the indentation and the dashes. Put quotes round a value that holds `: `.";
        self.invalid(&format!("has {found} where {expected} belongs"), remedy);
        None
    }
}

/// Values.
impl<'a> Field<'a> {
    pub fn scalar(self) -> Option<&'a Text> {
        match self.data() {
            Data::Text(text) => Some(text),
            _ => self.mismatch("a single value"),
        }
    }

    pub fn text(self) -> Option<&'a str> {
        self.scalar().map(|text| &*text.value)
    }

    /// Text, where empty is the same as absent.
    pub fn word(self) -> Option<String> {
        self.text().filter(|text| !text.is_empty()).map(Into::into)
    }

    /// The value of a variable, label or option. Compose reads these as YAML first, so a bare `1.10` is `1.1`.
    pub fn value(self) -> Option<String> {
        let text = self.text()?;
        Some(self.0?.plain.then(|| scalars::respell(text)).flatten().unwrap_or_else(|| text.into()))
    }

    /// Text that `parse` must accept. `expected` finishes the sentence "Write …".
    pub fn parse<T>(self, expected: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = parse(self.text()?);
        if value.is_none() {
            self.invalid(&format!("cannot be {}", self.quoted()), &format!("Write {expected}."));
        }
        value
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.one_of(&names).and_then(|text| Some(choices.iter().find(|(name, _)| *name == text)?.1))
    }

    pub fn one_of(self, names: &[&str]) -> Option<&'a str> {
        self.parse(&format!("one of `{}`", names.join("`, `")), |text| names.contains(&text).then_some(text))
    }

    pub fn flag(self) -> Option<bool> {
        self.parse("`true` or `false`", scalars::boolean)
    }

    pub fn integer<T: TryFrom<i64>>(self) -> Option<T> {
        self.number("a whole number in this setting's range", |text| text.parse().ok())
    }

    pub fn size<T: TryFrom<i64>>(self) -> Option<T> {
        self.number("a size such as `512m` or `2g`", scalars::size)
    }

    pub fn file_mode(self) -> Option<u32> {
        self.number("an octal mode such as `0440`", |text| i64::from_str_radix(text, 8).ok())
    }

    /// A YAML integer, or else text that `parse` accepts.
    fn number<T: TryFrom<i64>>(self, expected: &str, parse: fn(&str) -> Option<i64>) -> Option<T> {
        let plain = self.0?.plain;
        self.parse(expected, |text| {
            plain.then(|| scalars::yaml_integer(text)).flatten().or_else(|| parse(text))?.try_into().ok()
        })
    }

    pub fn nanoseconds(self) -> Option<i64> {
        self.parse("a duration with its unit, such as `30s` or `1m30s`", scalars::nanoseconds)
    }

    /// The entries of a list that are not empty, each once.
    pub fn words(self) -> Vec<String> {
        self.list().filter_map(Self::word).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// A mapping of values, where null is empty.
    pub fn dictionary(self) -> BTreeMap<String, String> {
        let value = |field: Self| if field.is_set() { field.value() } else { Some(String::new()) };
        self.entries().filter_map(|(key, field)| Some((key.into(), value(field)?))).collect()
    }
}

/// Paths.
impl Field<'_> {
    /// A path in the app's files.
    pub fn path(self) -> Option<Path> {
        let text = self.parse("a path", |text| (!text.is_empty()).then_some(text))?;
        let (kind, remedy) = if text.starts_with('~') {
            ("a path in a home directory", "Write a relative path or, for a mount, an absolute path on the target.")
        } else if text.contains("://") || text.starts_with("git@") || text.starts_with("github.com/") {
            ("a remote address", "Fetch it into the app's folder, and write a relative path.")
        } else if scalars::is_windows_path(text) {
            ("a Windows path", "Write a relative path with `/` between its parts.")
        } else if text.starts_with('/') {
            ("an absolute path", "Write it relative to the Compose file. It may start with `../`.")
        } else {
            let item = self.0?;
            let shown = item.written.as_deref().filter(|_| self.scalar().is_some_and(|text| text.private));
            let path = item.scope.directory.join(text, shown.unwrap_or(text));
            return self.spend(path.real.len() + path.shown.len()).map(|()| path);
        };
        self.fail(Code::ComposeUnsupported, &format!("is {}, {kind}, which is not supported", self.quoted()), remedy);
        None
    }

    /// The file that this setting names, and its text. What is not in use reads no files.
    pub fn read(self, files: &dyn Files, required: bool) -> Option<(Path, String)> {
        let report = &self.0?.scope.report;
        // `${EXTRA_ENV:-/dev/null}` is the usual way to name no file.
        if self.text()? == "/dev/null" || report.is_dormant() {
            return None;
        }
        let path = self.path()?;
        let missing = || {
            if required {
                self.file_missing(&path);
            }
        };
        let text = path.read(files, report, missing)?;
        Some((path, text))
    }

    pub fn file_missing(self, path: &Path) {
        let problem = format!("names the file `{}`, which does not exist", excerpt(&path.shown));
        self.fail(Code::FileMissing, &problem, "Add the file, or correct the path.");
    }
}

/// Messages. Each starts with the setting's name, and `problem` finishes the sentence.
impl Field<'_> {
    /// The scalar as the file has it, so that no variable's value is shown.
    pub fn quoted(self) -> String {
        match (self.0.and_then(|item| item.written.as_deref()), self.data()) {
            (Some(written), _) => format!("`{written}`"),
            (None, Data::Text(text)) if !text.value.is_empty() => format!("`{}`", excerpt(&text.value)),
            _ => "empty".into(),
        }
    }

    pub fn fail(self, code: Code, problem: &str, remedy: &str) {
        self.report(Diagnostic::error(code, problem).detail(remedy));
    }

    pub fn invalid(self, problem: &str, remedy: &str) {
        self.fail(Code::ComposeInvalid, problem, remedy);
    }

    /// An error that holds only if this part is in use and the whole project could be read.
    pub fn inconsistent(self, problem: &str, remedy: &str) {
        if self.0.is_some_and(|item| item.scope.report.sees_all()) {
            self.invalid(problem, remedy);
        }
    }

    /// Refuses the setting, if it is there.
    pub fn refuse(self, remedy: &str) {
        self.fail(Code::ComposeUnsupported, "is not supported", remedy);
    }

    pub fn refuse_value(self, remedy: &str) {
        self.fail(Code::ComposeUnsupported, &format!("is {}, which is not supported", self.quoted()), remedy);
    }

    pub fn warn(self, problem: &str, remedy: &str) {
        self.report(Diagnostic::warning(Code::ComposeUnsupported, problem).detail(remedy));
    }

    /// Says that the setting, if it is there, does nothing.
    pub fn ignore(self, reason: &str) {
        self.warn("has no effect", reason);
    }

    /// Says that the setting, if it is there, needs a Swarm. On one, that warning is dropped.
    pub fn swarm_only(self) -> Self {
        let advice = "It is a Swarm setting, which Compose ignores too. Remove it, or set `mode = \"swarm\"`.";
        self.report(Diagnostic::warning(Code::SwarmOnly, "has no effect on a single engine").detail(advice));
        self
    }

    fn report(self, diagnostic: Diagnostic) {
        let Some(item) = self.0.filter(|_| !self.is_unknown()) else { return };
        let subject = if item.name.is_empty() { "the file".into() } else { format!("`{}`", item.name) };
        let summary = format!("{subject} {}", diagnostic.summary);
        item.scope.report.push(Diagnostic { summary, ..diagnostic }.at(&item.place));
    }

    pub fn spend(self, bytes: usize) -> Option<()> {
        self.0.and_then(|item| item.scope.report.spend(bytes, &item.place))
    }
}
