//! The `plugwire` command: a thin front on the core.

mod answer;
mod backup;
mod change;
mod check;
mod consent;
mod context;
mod mcp;
mod profile;
mod reach;
mod see;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use context::{Context, Shared};
use plugwire_model::diagnostic::Result;

use crate::answer::Answer;

/// Runs Compose apps on Docker hosts and wires them together.
///
/// An app is named [tenant/]name[@environment], and a connection [tenant/]@name.
#[derive(Parser)]
#[command(name = "plugwire", version, after_help = answer::EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Verb {
    Ls(see::Ls),
    Status(see::Status),
    Logs(see::Logs),
    Graph(see::Graph),
    Footprint(see::Footprint),
    Impact(see::Impact),
    History(see::History),
    Catalog(see::Catalog),
    Doctor(see::Doctor),
    Check(check::Check),
    Contract(check::Contract),
    /// Deploy an app from a folder or a built-in.
    Install(change::Edit),
    /// Change an app. What is not named stays as it is.
    Update(change::Edit),
    Rotate(change::Rotate),
    Rollback(change::Rollback),
    Hold(change::Hold),
    Exec(reach::Exec),
    Connect(reach::Connect),
    Tunnel(reach::Tunnel),
    /// Remove an app or connection at once, whoever uses it. Its data is kept, unless it is ephemeral.
    Remove(change::Remove),
    /// Remove an app and delete its data.
    Purge(change::Remove),
    Backup(backup::Backup),
    Restore(backup::Restore),
    /// Share targets with colleagues.
    #[command(subcommand)]
    Profile(profile::Verb),
    /// Serve agents over the Model Context Protocol, on standard input and output.
    Mcp,
    /// Print a completion script.
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Verb {
    async fn run(self, context: &Context) -> Result<Answer> {
        match self {
            Self::Ls(verb) => verb.run(context).await,
            Self::Status(verb) => verb.run(context).await,
            Self::Logs(verb) => verb.run(context).await,
            Self::Graph(verb) => verb.run(context).await,
            Self::Footprint(verb) => verb.run(context).await,
            Self::Impact(verb) => verb.run(context).await,
            Self::History(verb) => verb.run(context).await,
            Self::Catalog(verb) => verb.run(context).await,
            Self::Doctor(verb) => verb.run(context).await,
            Self::Check(verb) => verb.run(),
            Self::Contract(verb) => verb.run(context).await,
            Self::Install(verb) => verb.run(context, true).await,
            Self::Update(verb) => verb.run(context, false).await,
            Self::Rotate(verb) => verb.run(context).await,
            Self::Rollback(verb) => verb.run(context).await,
            Self::Hold(verb) => verb.run(context).await,
            Self::Exec(verb) => verb.run(context).await,
            Self::Connect(verb) => verb.run(context).await,
            Self::Tunnel(verb) => verb.run(context).await,
            Self::Remove(verb) => verb.run(context, false).await,
            Self::Purge(verb) => verb.run(context, true).await,
            Self::Backup(verb) => verb.run(context).await,
            Self::Restore(verb) => verb.run(context).await,
            Self::Profile(verb) => verb.run(context).await,
            Self::Mcp => mcp::serve(context.shared.clone()).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Arguments::command(), "plugwire", &mut script);
                Ok(Answer::new(&String::from_utf8_lossy(&script), String::from_utf8_lossy(&script)))
            }
        }
    }
}

fn main() -> ExitCode {
    let Arguments { verb, shared } = Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can be built");
    let context = Context::for_command(shared);
    let answered = runtime.block_on(async {
        let answered = verb.run(&context).await;
        context.close().await;
        answered
    });
    // A read of standard input may still be under way.
    runtime.shutdown_background();
    answer::print(answered, context.shared.json)
}
