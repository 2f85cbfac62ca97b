//! Plugin protocol 6: the handshake, the RPCs, and the values that they carry. No product logic lives here.

mod handshake;
mod logging;
pub mod schema;
mod server;
mod tls;
pub mod value;

pub use handshake::main;
