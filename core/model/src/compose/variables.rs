//! Variables, and the `${…}` forms that read them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::report::{Report, excerpt};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Place};
use crate::limits;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Text {
    pub value: Rc<str>,
    /// Part of it came from the caller's variables, so it may be a secret.
    pub private: bool,
}

impl Text {
    pub fn public(value: &str) -> Self {
        Self { value: value.into(), private: false }
    }

    /// Text cut from this one.
    pub fn part(&self, value: &str) -> Self {
        Self { value: value.into(), private: self.private }
    }
}

/// A variable's value. `None` is unknown: it awaits an open variable, or its error is already reported.
pub(super) type Variable = Option<Text>;
pub(super) type Values = BTreeMap<String, Variable>;
pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<Variable>;

/// Layers of variables, of which the outermost wins.
pub(super) struct Variables {
    outer: Option<Rc<Variables>>,
    pub own: Values,
    /// The names that were asked for. The outermost layer is asked for all.
    pub asked: RefCell<BTreeSet<String>>,
}

impl Variables {
    pub fn new(outer: Option<Rc<Variables>>, own: Values) -> Rc<Self> {
        Rc::new(Self { outer, own, asked: RefCell::default() })
    }

    pub fn get(&self, name: &str) -> Option<Variable> {
        if self.outer.is_none() {
            self.asked.borrow_mut().insert(name.into());
        }
        self.outer.as_ref().and_then(|outer| outer.get(name)).or_else(|| self.own.get(name).cloned())
    }
}

/// Replaces each `$NAME` and `${…}`. Values arrive whole: a `$` in one is never read again.
pub(super) fn interpolate(template: &str, lookup: Lookup<'_>, place: &Place, report: &Report) -> Variable {
    let mut expansion = Expansion { lookup, place, report, output: String::new(), private: false, known: true };
    expansion.template(template, 0)?;
    expansion.known.then(|| Text { value: expansion.output.into(), private: expansion.private })
}

struct Expansion<'a> {
    lookup: Lookup<'a>,
    place: &'a Place,
    report: &'a Report,
    output: String,
    private: bool,
    known: bool,
}

impl Expansion<'_> {
    fn template(&mut self, mut rest: &str, depth: usize) -> Option<()> {
        if depth > limits::NESTING {
            let summary = format!("`${{…}}` nests more than {} levels deep", limits::NESTING);
            self.fail(Diagnostic::error(Code::LimitExceeded, summary).detail("Flatten it."));
            return None;
        }
        while let Some((literal, after)) = rest.split_once('$') {
            self.append(literal)?;
            rest = if let Some(braced) = after.strip_prefix('{') {
                let Some(end) = closing_brace(braced) else { return self.malformed() };
                self.substitute(&braced[..end], depth)?;
                &braced[end + 1..]
            } else if let name @ 1.. = name_length(after) {
                self.substitute(&after[..name], depth)?;
                &after[name..]
            } else {
                self.append("$")?;
                after.strip_prefix('$').unwrap_or(after)
            };
        }
        self.append(rest)
    }

    /// One `NAME`, or `NAME` with an operator and its argument.
    fn substitute(&mut self, form: &str, depth: usize) -> Option<()> {
        let (name, rest) = form.split_at(name_length(form));
        let (empty_is_unset, rest) = rest.strip_prefix(':').map_or((false, rest), |rest| (true, rest));
        let (operator, argument) = rest.split_at_checked(1).unwrap_or((rest, ""));
        if name.is_empty() || !matches!((operator, empty_is_unset), ("-" | "+" | "?", _) | ("", false)) {
            return self.malformed();
        }
        let value = match (self.lookup)(name) {
            Some(Some(text)) => Some(text).filter(|text| !(empty_is_unset && text.value.is_empty())),
            None if operator == "-" || !self.report.open => None,
            found => {
                if found.is_none() && operator != "+" {
                    self.report.awaits(name);
                }
                self.known = false;
                return Some(());
            }
        };
        if matches!((operator, &value), ("+", Some(_)) | ("-", None)) {
            return self.template(argument, depth + 1);
        }
        // A variable in the branch that is not taken is in use all the same.
        for after in argument.split('$').skip(1).map(|after| after.trim_start_matches('{')) {
            (self.lookup)(&after[..name_length(after)]);
        }
        match (operator, value) {
            (_, Some(text)) => {
                self.private |= text.private;
                self.append(&text.value)?;
            }
            ("?", None) => self.fail(required(name, argument)),
            ("", None) => self.report.push(unset(name).at(self.place)),
            _ => {}
        }
        Some(())
    }

    fn append(&mut self, text: &str) -> Option<()> {
        self.report.spend(text.len(), self.place)?;
        self.output.push_str(text);
        Some(())
    }

    fn malformed(&mut self) -> Option<()> {
        let remedy =
            "Write `${NAME}`, `${NAME:-default}`, `${NAME:+other}` or `${NAME:?message}`. `$$` is a dollar sign.";
        self.fail(Diagnostic::error(Code::ComposeInvalid, "a `${` here does not start a variable").detail(remedy));
        None
    }

    fn fail(&mut self, diagnostic: Diagnostic) {
        self.known = false;
        self.report.push(diagnostic.at(self.place));
    }
}

pub(super) fn required(name: &str, reason: &str) -> Diagnostic {
    let reason = if reason.is_empty() { String::new() } else { format!(": {}", excerpt(reason)) };
    Diagnostic::error(Code::VariableRequired, format!("the variable `{}` needs a value{reason}", excerpt(name)))
        .detail("Set it in `vars`, `secrets` or `.env`.")
}

fn unset(name: &str) -> Diagnostic {
    let name = excerpt(name);
    let remedy = match &*name {
        "PWD" => "Your shell's variables take no part. Write `.` for the app's folder.".into(),
        _ => format!("Set it in `vars`, `secrets` or `.env`, or write `${{{name}:-}}`. `$$` is a dollar sign."),
    };
    Diagnostic::warning(Code::VariableUnset, format!("the variable `{name}` is not set and reads as empty"))
        .detail(remedy)
}

fn name_length(text: &str) -> usize {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// The `}` that balances a `${`, or the last one where a default has a stray `{`.
fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    let balanced = text.bytes().position(|byte| {
        open += i32::from(byte == b'{') - i32::from(byte == b'}');
        open == 0
    });
    balanced.or_else(|| text.rfind('}'))
}
