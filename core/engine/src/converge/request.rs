//! What a converge is asked for, and what it comes to.

use std::sync::Arc;

use plugwire_model::change::Change;
use plugwire_model::diagnostic::Diagnostics;
use plugwire_model::identity::Address;
use plugwire_model::record::App;
use plugwire_model::report::Receipt;

use crate::backup::Sealed;
use crate::source::Source;

#[derive(Clone)]
pub struct Request {
    pub address: Address,
    pub change: Change,
    /// The app's folder, where the caller has it.
    pub source: Option<Source>,
    /// What a restore loads.
    pub archive: Option<Arc<Sealed>>,
}

impl Request {
    pub fn new(address: &Address, change: Change) -> Self {
        Self { address: address.clone(), change, source: None, archive: None }
    }

    pub fn with_source(self, source: Option<Source>) -> Self {
        Self { source, ..self }
    }
}

/// What a change came to. Its messages hold no secret.
pub struct Outcome<T = Arc<App>> {
    /// The record afterwards, if the change was made.
    pub done: Option<T>,
    pub diagnostics: Diagnostics,
    pub(super) wanted: Wanted,
    pub receipt: Option<Receipt>,
}

/// What was set out for, once acting has begun. The receipt is judged by it.
#[derive(PartialEq)]
pub(super) enum Wanted {
    Nothing,
    Revision(String),
    Gone,
}

impl<T> Outcome<T> {
    pub(crate) fn new(done: Option<T>, diagnostics: Diagnostics) -> Self {
        Self { done, diagnostics, wanted: Wanted::Nothing, receipt: None }
    }
}

impl<T> From<Diagnostics> for Outcome<T> {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::new(None, diagnostics)
    }
}
