//! Observes a Docker engine and executes the core's plans on it. It knows nothing of Terraform.
//!
//! A [`Fleet`] gives one [`Host`] for each target. A host's `inspect` and `preview` methods write nothing and start
//! nothing. The others can be repeated, interrupted or run twice at once, and end in the same state.

mod backup;
mod build;
mod connection;
mod contract;
mod control;
mod converge;
mod docker;
mod docker_config;
mod doctor;
mod facts;
mod gateway;
mod hooks;
mod host;
mod images;
mod inspect;
mod needs;
mod operate;
mod options;
mod profile;
mod reach;
mod reports;
mod runtime;
mod share;
mod source;
mod store;
mod target;
mod transport;

pub use backup::{BackupOptions, Lock, Sealed, Unlock};
pub use connection::ConnectionRequest;
pub use contract::{ContractRequest, SUBJECT, Verdict};
pub use control::{Control, Progress, Stop};
pub use converge::{Outcome, Request, app_missing};
pub use docker::{Console, LogQuery, WindowSizes};
pub use docker_config::RegistryLogin;
pub use doctor::{Finding, Support};
pub use host::{Fleet, Host};
pub use inspect::{Inspection, Preview};
pub use operate::Order;
pub use options::Options;
pub use profile::{Profile, Profiles};
pub use reach::{LogLine, Tunnel};
pub use share::{lock, nonce};
pub use source::{Catalogs, Origin, Source, builtin_names, off_thread};
pub use target::Target;
pub use transport::check_certificate;

/// A private directory whose path is short enough for Unix sockets, however long `TMPDIR` is.
pub fn socket_directory() -> std::io::Result<tempfile::TempDir> {
    use std::os::unix::fs::PermissionsExt;
    let usual = std::env::temp_dir();
    let fits = usual.to_str().is_some_and(|path| path.len() < 50 && !path.contains([':', '%', '|', ' ']));
    let parent = if fits && usual.is_absolute() { usual } else { "/tmp".into() };
    tempfile::Builder::new().prefix("plugwire").permissions(std::fs::Permissions::from_mode(0o700)).tempdir_in(parent)
}
