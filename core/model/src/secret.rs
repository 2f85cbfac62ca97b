//! Text that must not be printed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::digest;

/// Serialises as plain text, for the record, and hides from `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Up to 64 hexadecimal digits that depend on this secret and `purpose` and give neither away.
    /// The core draws no random numbers: callers pass it one random secret, and it derives the rest.
    pub fn derive(&self, purpose: &impl Serialize, length: usize) -> String {
        digest::short(&(self, purpose), length)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

const MASK: &str = "(secret)";
/// Masking shorter text would garble messages and show the reader what the text is.
const SHORTEST_MASKED: usize = 4;

/// Removes known secrets from text that others wrote: container logs, hook output, the engine's errors.
#[derive(Debug, Default)]
pub struct Redactor(Vec<Secret>);

impl Redactor {
    pub fn learn<'a>(&mut self, secrets: impl IntoIterator<Item = &'a Secret>) {
        for secret in secrets {
            let text = secret.expose();
            let quoted = serde_json::Value::from(text).to_string();
            let forms = [text, &crate::template::percent_encode(text), &quoted[1..quoted.len() - 1]];
            // A log tail may hold only some lines of a key.
            let forms = forms.into_iter().chain(text.lines().map(str::trim));
            self.0.extend(forms.filter(|form| form.len() >= SHORTEST_MASKED).map(Secret::new));
        }
        self.0.sort_by(|a, b| (b.0.len(), &b.0).cmp(&(a.0.len(), &a.0)));
        self.0.dedup();
    }

    pub fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose(), MASK))
    }

    /// Summaries are Plugwire's own words; details may quote others.
    pub fn diagnostics(&self, diagnostics: Diagnostics) -> Diagnostics {
        diagnostics.map(|diagnostic| Diagnostic { detail: self.text(&diagnostic.detail), ..diagnostic })
    }
}
