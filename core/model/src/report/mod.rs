//! What can be said about a target and about a change to it. All of it is versioned JSON.

mod consent;
mod footprint;
mod graph;
mod impact;
mod overview;
mod providers;
mod receipt;
mod study;
mod wording;

pub use consent::{Concern, Consent, Interface, Level};
pub use footprint::{Footprint, Sketch, footprint};
pub use graph::Graph;
pub use impact::{Case, Effect, Fate, Impact, Proposal, Renewal, Rewire};
pub use overview::{Drift, Overview, Summary};
pub use providers::{Action, ProviderAction, ProviderPlan, Why, provider_plan};
pub use receipt::{Receipt, Status, receipt};
pub use study::impact;

/// The version of every report.
pub const VERSION: u32 = 1;
