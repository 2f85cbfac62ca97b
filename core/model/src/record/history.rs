//! What an app has been through, and what it takes to go one step back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{App, Image, Revision, Spec};
use crate::report::Interface;

/// Every refresh reads them, so they are few and short.
const EVENTS: usize = 20;
const EVENT_CHARACTERS: usize = 160;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Unix time, by the engine's clock.
    pub at: u64,
    pub by: Interface,
    pub verb: Verb,
    pub succeeded: bool,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Create,
    Update,
    Repair,
    Rollback,
    Rotate,
    Backup,
    Restore,
    Hold,
    Release,
    Destroy,
}

/// The revision before the applied one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Previous {
    pub spec: Spec,
    pub images: BTreeMap<String, Image>,
    /// The digest of a blob with the content of the files that its successor replaced.
    pub files: Option<String>,
}

impl Previous {
    pub fn of(revision: &Revision) -> Self {
        let images = revision.shape.services.iter().map(|(name, service)| (name.clone(), service.image.clone()));
        Self { spec: revision.spec.clone(), images: images.collect(), files: None }
    }
}

impl App {
    /// Whether all that is known of it is that creating it failed.
    pub fn has_only_failed(&self) -> bool {
        self.spec().is_none()
            && self.last_change().is_none()
            && self.events.iter().any(|event| event.verb == Verb::Create)
    }

    /// Whether its spec was last set by a rollback.
    pub fn is_rolled_back(&self) -> bool {
        self.last_change() == Some(Verb::Rollback)
    }

    fn last_change(&self) -> Option<Verb> {
        let sets_spec = |verb: &Verb| matches!(verb, Verb::Create | Verb::Update | Verb::Restore | Verb::Rollback);
        self.events.iter().filter(|event| event.succeeded).map(|event| event.verb).rfind(sets_spec)
    }

    pub fn note(&mut self, mut event: Event) {
        if let Some((end, _)) = event.summary.char_indices().nth(EVENT_CHARACTERS) {
            event.summary.replace_range(end.., "…");
        }
        self.events.push(event);
        self.events.drain(..self.events.len().saturating_sub(EVENTS));
    }
}
