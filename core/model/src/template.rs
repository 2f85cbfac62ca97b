//! Jinja templates: `.j2` files, and the values in plug and socket files.

use std::io;
use std::sync::LazyLock;

use minijinja::machinery::tokenize;
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::limits;

/// Escapes everything but the characters that mean the same in every part of a URL.
pub fn percent_encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(false);
    environment.set_fuel(Some(limits::TEMPLATE_FUEL));
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("default delimiters"));
    // The stock filter leaves `/` alone, which breaks a password in a URL.
    environment.add_filter("urlencode", |value: String| percent_encode(&value));
    environment
}

/// Printing what is not defined is an error; testing for it is not.
static STRICT: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));
static OPEN: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));

/// The values that a template sees.
#[derive(Clone)]
pub struct Context {
    values: Value,
    open: bool,
}

impl Context {
    pub fn new(values: &impl Serialize) -> Self {
        Self { values: Value::from(minijinja::value::Serde(values)), open: false }
    }

    /// A context to which values may be added later, so that a missing one is no error.
    pub fn open(self) -> Self {
        Self { open: true, ..self }
    }

    /// This context with `more` beside it. Where both have a name, `more` wins.
    pub fn with(&self, more: &impl Serialize) -> Self {
        Self { values: minijinja::value::merge_maps([self.values.clone(), Self::new(more).values]), open: self.open }
    }
}

/// A template, and where it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template {
    pub source: String,
    #[serde(skip)]
    pub place: Option<Place>,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Template {
    /// Fails if `source` does not parse.
    pub fn new(source: &str, place: &Place) -> Result<Self> {
        let template = Self { source: source.into(), place: Some(place.clone()) };
        if tokens(source) > limits::TEMPLATE_TOKENS {
            let summary = format!("the template has more than {} words and signs in its tags", limits::TEMPLATE_TOKENS);
            return Err(Diagnostic::error(Code::LimitExceeded, summary).detail("Split it.").at(place).into());
        }
        with_room(source, || STRICT.template_from_str(source).map(drop)).map_err(|error| template.failure(&error))?;
        Ok(template)
    }

    pub fn render(&self, context: &Context) -> Result<String> {
        let environment = if context.open { &*OPEN } else { &*STRICT };
        let mut output = Capped::default();
        let rendered = with_room(&self.source, || {
            environment
                .template_from_str(&self.source)?
                .render_captured_to(context.values.clone(), &mut output)
                .map(drop)
        });
        match rendered {
            Err(error) if !context.open || is_limit(&error) => Err(self.failure(&error)),
            _ => Ok(String::from_utf8_lossy(&output.0).into_owned()),
        }
    }

    fn failure(&self, error: &minijinja::Error) -> Diagnostics {
        let expression = error.range().and_then(|range| self.source.get(range)).unwrap_or_default();
        let diagnostic = match error.kind() {
            _ if is_limit(error) => Diagnostic::error(Code::LimitExceeded, "the template does too much work").detail(
                format!("The limits are {} steps and {} MiB.", limits::TEMPLATE_FUEL, limits::TEXT_BYTES >> 20),
            ),
            ErrorKind::UndefinedError => {
                Diagnostic::error(Code::TemplateInvalid, format!("`{expression}` uses a value that is not defined"))
                    .detail("Define it, test for it with `{% if … %}`, or give it a `| default(…)`.")
            }
            kind => Diagnostic::error(Code::TemplateInvalid, format!("the template has a fault: {kind}"))
                .detail(error.detail().unwrap_or(expression)),
        };
        let Some(place) = &self.place else { return diagnostic.into() };
        let line = place.line.max(1) + error.line().unwrap_or(1).saturating_sub(1);
        diagnostic.at(&Place { line, ..place.clone() }).into()
    }
}

/// An upper bound on how deep a template can nest: each level takes a word or a sign inside a tag.
fn tokens(source: &str) -> usize {
    let tokens = tokenize(source, false, SyntaxConfig::default()).map_while(std::result::Result::ok);
    tokens.take(limits::TEMPLATE_TOKENS + 1).count()
}

/// Runs the template engine on a stack that holds whatever the limits let through, however small the caller's is.
/// Pages that are not touched cost nothing, and a short expression is not worth a thread.
fn with_room<T: Send>(source: &str, work: impl FnOnce() -> T + Send) -> T {
    if source.len() < 200 && !source.contains("for") {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work);
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn is_limit(error: &minijinja::Error) -> bool {
    matches!(error.kind(), ErrorKind::OutOfFuel | ErrorKind::WriteFailure)
}

#[derive(Default)]
struct Capped(Vec<u8>);

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::TEXT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
