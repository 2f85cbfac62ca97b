//! The verbs that reach into what runs.

use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use plugwire_engine::Console;
use plugwire_model::diagnostic::Result;
use tokio::io::{stderr, stdin, stdout};

use crate::answer::{Answer, complain};
use crate::context::Context;
use crate::terminal::Raw;

async fn on_console(run: impl AsyncFnOnce(Console<'_>) -> Result<i64>) -> Result<Answer> {
    let (_raw, terminal) = Raw::enter().unzip();
    let code = run(Console { input: &mut stdin(), output: &mut stdout(), errors: &mut stderr(), terminal }).await?;
    Ok(Answer { code: code.try_into().unwrap_or(u8::MAX), ..Answer::default() })
}

/// Run a command in one of an app's services.
#[derive(clap::Args)]
pub struct Exec {
    app: String,
    /// Needed if the app has several
    service: Option<String>,
    #[arg(last = true, default_value = "sh")]
    command: Vec<String>,
}

impl Exec {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (address, host) = (self.app.parse()?, context.host().await?);
        on_console(async |console| host.exec(&address, self.service.as_deref(), &self.command, console).await).await
    }
}

/// Open the provider's own client, such as psql, with the app's login.
#[derive(clap::Args)]
pub struct Connect {
    app: String,
    plug: String,
    /// For the client
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Connect {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (address, host) = (self.app.parse()?, context.host().await?);
        on_console(async |console| host.shell(&address, &self.plug, &self.arguments, console).await).await
    }
}

/// Forward a port on 127.0.0.1 to a plug's provider or to a service, until Ctrl-C.
#[derive(clap::Args)]
pub struct Tunnel {
    app: String,
    /// A plug, or `service:port`
    to: String,
    /// The local port; by default any that is free
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    listen: u16,
}

impl Tunnel {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let unusable = |error: std::io::Error| plugwire_model::diagnostic::invalid(&["--listen"], &error.to_string());
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, self.listen)).await.map_err(unusable)?;
        let (address, host) = (self.app.parse()?, context.host().await?);
        let tunnel = Arc::new(host.tunnel(&address, &self.to).await?);
        let (local, control) =
            (listener.local_addr().map_err(unusable)?, context.control_for(Duration::from_secs(1 << 30)));
        context.spinner.finish_and_clear();
        let answer = Answer::new(&serde_json::json!({"listening": local}), format!("Listening on {local}"));
        writeln!(
            std::io::stdout(),
            "{}",
            if context.shared.json { crate::answer::reply(Ok(answer)) } else { answer.text }
        )
        .ok();
        while let Ok((connection, _)) = control.guard(async { listener.accept().await.map_err(unusable) }).await {
            let tunnel = tunnel.clone();
            tokio::spawn(async move { tunnel.carry(connection).await.inspect_err(complain) });
        }
        tunnel.close().await.map(|()| Answer::default())
    }
}
