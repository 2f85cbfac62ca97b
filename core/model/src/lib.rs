//! Plugwire's pure core. Nothing here does I/O, reads a clock or draws a random number.

pub mod code;
pub mod compose;
pub mod diagnostic;
pub mod files;
pub mod limits;
pub mod yaml;
