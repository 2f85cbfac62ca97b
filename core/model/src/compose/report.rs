//! What one load has found wrong so far, and how much work it has left.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::limits::LOAD_BYTES;

/// What a setting or a port counts for, beside its text.
pub(super) const ENTRY_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Report {
    /// See [`super::Options::open`].
    pub open: bool,
    /// Keyed so that a line which many services share is reported once, and in file order.
    found: RefCell<BTreeMap<(Option<Place>, String), Diagnostic>>,
    spent: Cell<usize>,
    stopped: Cell<bool>,
    dormant: Cell<bool>,
    incomplete: Cell<bool>,
    pub awaited: RefCell<BTreeSet<String>>,
}

impl Report {
    pub fn new(open: bool) -> Self {
        Self { open, ..Self::default() }
    }

    pub fn push(&self, diagnostic: Diagnostic) {
        let matters_when_dormant = diagnostic.is_error() && diagnostic.code != Code::ComposeUnsupported;
        if self.stopped() || (self.is_dormant() && !matters_when_dormant) {
            return;
        }
        self.stopped.set(diagnostic.code == Code::LimitExceeded);
        let cost = ENTRY_BYTES + 2 * diagnostic.summary.len() + diagnostic.detail.len();
        let place = diagnostic.place.clone();
        let repeated = self.found.borrow_mut().insert((place.clone(), diagnostic.summary.clone()), diagnostic);
        if let (None, Some(place)) = (repeated, place) {
            self.spend(cost, &place);
        }
    }

    /// Notes a variable that an open load has no value for.
    pub fn awaits(&self, name: &str) {
        self.awaited.borrow_mut().insert(name.into());
    }

    /// Gives the value, or keeps the errors and carries on without one.
    pub fn keep<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|errors| errors.0.into_iter().for_each(|error| self.push(error))).ok()
    }

    /// Counts work that is about to be done. `None` means that it must not be.
    pub fn spend(&self, bytes: usize, place: &Place) -> Option<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.spent.get() > LOAD_BYTES && !self.stopped() {
            let summary = format!("the project expands to more than {} MiB", LOAD_BYTES >> 20);
            let remedy = "Look for an `include`, `extends`, `${…}` or port range that multiplies.";
            self.push(Diagnostic::error(Code::LimitExceeded, summary).detail(remedy).at(place));
        }
        (!self.stopped()).then_some(())
    }

    /// Whether a limit was passed. Nothing is reported after that, since the project is then only partly read.
    pub fn stopped(&self) -> bool {
        self.stopped.get()
    }

    /// Runs `read` on a part of the project. One that is not in use need only be well formed.
    pub fn in_use<T>(&self, used: bool, read: impl FnOnce() -> T) -> Option<T> {
        let before = self.dormant.replace(!used);
        let value = read();
        self.dormant.set(before);
        used.then_some(value)
    }

    pub fn is_dormant(&self) -> bool {
        self.dormant.get()
    }

    /// Notes that a file or a base service could not be read, so that what seems missing may lie in it.
    pub fn mark_incomplete(&self) {
        self.incomplete.set(true);
    }

    /// Whether settings can be judged against each other.
    pub fn sees_all(&self) -> bool {
        !self.incomplete.get() && !self.is_dormant()
    }

    pub fn finish(&self) -> Result<Diagnostics> {
        Diagnostics(self.found.take().into_values().collect()).finish()
    }
}

/// Text from a file, short enough for a message.
pub(super) fn excerpt(text: &str) -> String {
    let end = text.char_indices().enumerate().find(|(count, (_, letter))| *count == 80 || *letter == '\n');
    end.map_or_else(|| text.into(), |(_, (index, _))| format!("{}…", &text[..index]))
}
