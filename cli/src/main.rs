//! The `plugwire` command: a thin front on the core.

mod check;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs Compose apps on Docker hosts and wires them together.
#[derive(Parser)]
#[command(name = "plugwire", version, after_help = "Exit codes: 0 success, 1 the input has errors, 2 wrong usage.")]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Check an app's folder or Compose file. It needs no engine.
    Check(check::Check),
}

fn main() -> ExitCode {
    match Arguments::parse().verb {
        Verb::Check(check) => check.run(),
    }
}
