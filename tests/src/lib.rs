//! The test bed: real Docker engines, CLIs and servers, each private to one test.
//!
//! A test makes a [`Bed`] and drives the provider through a [`Workspace`]. It needs root, and the programs and images
//! that `scripts/setup test` prepares. Everything here panics on failure, with what it saw.

mod bed;
mod daemon;
mod differences;
mod generated;
pub mod http;
mod load;
pub mod merge_cases;
mod output;
mod pebble;
mod proxy;
mod registry;
mod running;
mod sshd;
mod swarm;
mod terminal;
mod tls;
mod wait;
mod wire;
mod workspace;

pub use bed::Bed;
pub use differences::differences;
pub use generated::{assert_current, assert_fits_schema};
pub use load::{Load, Tally};
pub use output::Output;
pub use pebble::Pebble;
pub use proxy::{Fault, FaultKind, Proxy};
pub use registry::Registry;
pub use running::Running;
pub use sshd::Sshd;
pub use swarm::{form_swarm, plug_in};
pub use terminal::Terminal;
pub use tls::TlsEndpoint;
pub use wait::eventually;
pub use workspace::{Cli, Workspace, built};

#[cfg(test)]
mod self_tests;

use std::path::{Path, PathBuf};

/// The absolute form of a path in the repository.
pub fn repo_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the repository").join(path)
}

/// Makes the tests `NAME::tofu` and `NAME::terraform` from `fn NAME(cli: Cli)`.
#[macro_export]
macro_rules! both_clis {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn tofu() {
                super::$name($crate::Cli::Tofu)
            }

            #[test]
            fn terraform() {
                super::$name($crate::Cli::Terraform)
            }
        }
    )+};
}
