//! Plugwire's pure core. Nothing here does I/O, reads a clock or draws a random number.
//!
//! A deployment passes through these modules in order:
//!
//! 1. [`source`] reads a folder, with [`compose`] and [`wiring`], into a bundle.
//! 2. [`change`] judges who may change what, and merges [`rows`] into the next spec.
//! 3. [`draft`] resolves its [`edges`] against each provider's [`offer`].
//! 4. [`render`] turns the draft into Docker objects, and [`conflicts`] finds what is in their way.
//! 5. [`plan`] compares them with the observed [`world`] and the [`record`], and lists the steps.
//!
//! Beside that path, [`needs`] chooses providers and [`report`] says what a change means, both from an [`inventory`].

pub mod adopt;
pub mod api;
pub mod backup;
pub mod change;
pub mod check;
pub mod code;
pub mod compose;
pub mod conflicts;
pub mod diagnostic;
pub mod digest;
pub mod dockerfile;
pub mod draft;
pub mod edges;
pub mod files;
pub mod gateway;
pub mod graph;
pub mod identity;
pub mod inventory;
pub mod limits;
pub mod listing;
pub mod minting;
pub mod needs;
pub mod offer;
pub mod operation;
pub mod plan;
pub mod proposal;
pub mod record;
pub mod render;
pub mod report;
pub mod rows;
pub mod secret;
pub mod shipping;
pub mod source;
pub mod swarm;
pub mod template;
pub mod text;
pub mod wiring;
pub mod world;
pub mod yaml;
