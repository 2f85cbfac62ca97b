//! Errors and warnings: what is wrong, where, and how to mend it.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::code::Code;
use crate::report::Impact;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

/// A line in one of the app's files. Line 0 stands for the whole file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: file.into(), line: 0 }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: Code,
    /// One line that says what is wrong.
    pub summary: String,
    /// How to mend it, and any evidence.
    pub detail: String,
    /// The setting at fault, outermost first: `["integrations", "db"]`.
    pub setting: Vec<String>,
    pub place: Option<Place>,
    /// What a refusal for lack of consent is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impact: Option<Box<Impact>>,
}

impl Diagnostic {
    pub fn error(code: Code, summary: impl Into<String>) -> Self {
        let (detail, setting) = Default::default();
        Self { severity: Severity::Error, code, summary: summary.into(), detail, setting, place: None, impact: None }
    }

    pub fn warning(code: Code, summary: impl Into<String>) -> Self {
        Self::error(code, summary).into_warning()
    }

    pub fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn at(self, place: &Place) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    /// Names the setting at fault, unless a closer caller already has.
    pub fn on(mut self, setting: &[&str]) -> Self {
        if self.setting.is_empty() {
            self.setting = setting.iter().map(ToString::to_string).collect();
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The summary with its place and code, as every interface prints it.
    pub fn headline(&self) -> String {
        let place = self.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
        format!("{place}{} [{}]", self.summary, self.code)
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        self.detail.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

/// Everything found wrong with one input, so that the user can mend it all at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

pub type Result<T, E = Diagnostics> = std::result::Result<T, E>;

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn extend(&mut self, more: impl Into<Diagnostics>) {
        self.0.extend(more.into().0);
    }

    /// Gives the value, or keeps the errors and carries on without one.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|errors| self.extend(errors)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }

    pub fn has(&self, code: Code) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.code == code)
    }

    /// Fails with everything if there is an error; otherwise gives the warnings.
    pub fn finish(self) -> Result<Diagnostics> {
        if self.has_errors() { Err(self) } else { Ok(self) }
    }

    pub fn map(self, change: impl FnMut(Diagnostic) -> Diagnostic) -> Self {
        Self(self.0.into_iter().map(change).collect())
    }

    pub fn on(self, setting: &[&str]) -> Self {
        self.map(|diagnostic| diagnostic.on(setting))
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// A setting has a value that it cannot take. `form` says which it can.
pub fn invalid(setting: &[&str], form: &str) -> Diagnostics {
    let error =
        Diagnostic::error(Code::SettingInvalid, format!("`{}` has a value that it cannot take", setting.join(".")));
    error.detail(form).on(setting).into()
}
