//! Reaching into what runs: logs, commands, a provider's own client, and TCP. It all goes through the engine's API.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::identity::Address;
use plugwire_model::offer::Texts;
use plugwire_model::record::App;
use plugwire_model::rows::Upstream;
use plugwire_model::text::list;
use plugwire_model::wiring::Hook;
use plugwire_model::world::Container;
use serde::Serialize;
use serde_json::json;
use tokio::net::TcpStream;

use crate::docker::{Console, LogQuery, Tether};
use crate::hooks::{at_hand, serving_container, wired};
use crate::host::Host;

#[derive(Debug, Serialize)]
pub struct LogLine {
    pub time: String,
    pub container: String,
    pub text: String,
}

/// A helper in a container's network namespace, which connects on our behalf.
pub struct Tunnel {
    host: Arc<Host>,
    helper: Tether,
    command: Vec<String>,
}

fn choose_service<'a>(app: &'a App, service: Option<&'a str>) -> Result<&'a str> {
    app.check_deployed()?;
    let services = || app.revisions().flat_map(|revision| &revision.shape.services);
    let (all, lasting): (BTreeSet<_>, BTreeSet<_>) = (
        services().map(|(name, _)| &**name).collect(),
        services().filter(|(_, it)| !it.job).map(|(name, _)| &**name).collect(),
    );
    let chosen = service.or(lasting.first().copied().filter(|_| lasting.len() == 1));
    chosen.filter(|name| all.contains(name)).ok_or_else(|| {
        let summary = match service {
            Some(service) => format!("`{}` has no service `{service}`", app.address),
            None => format!("`{}` has no single service to choose", app.address),
        };
        Diagnostic::error(Code::ServiceUnknown, summary).detail(format!("Name one of {}.", list(&all))).into()
    })
}

fn running<'a>(containers: &'a [Container], app: &App, service: &str) -> Result<&'a Container> {
    serving_container(containers, app, service).ok_or_else(|| {
        let error =
            Diagnostic::error(Code::Unhealthy, format!("the service `{service}` of `{}` does not run", app.address));
        error.detail(format!("See `plugwire status {0}` and `plugwire logs {0}`.", app.address)).into()
    })
}

impl Host {
    /// The lines of an app's containers, with known secrets masked. Unless it follows, they come in order of time.
    pub async fn logs(
        &self,
        address: &Address,
        service: Option<&str>,
        query: LogQuery,
    ) -> Result<BoxStream<'_, Result<LogLine>>> {
        let (app, snapshot) = (self.app(address).await?, self.snapshot().await?);
        service.map(|service| choose_service(&app, Some(service))).transpose()?;
        let redactor = Arc::new(self.redactor(&snapshot.world.records));
        let mut streams = Vec::new();
        for found in
            snapshot.world.containers_of(&app).filter(|found| service.is_none_or(|name| found.service() == name))
        {
            let (name, redactor) = (found.name.clone(), redactor.clone());
            let line = move |piece: String| {
                let (time, text) = piece.split_once(' ').unwrap_or(("", &piece));
                LogLine {
                    time: time.into(),
                    container: name.clone(),
                    text: redactor.text(text.trim_end_matches(['\r', '\n'])),
                }
            };
            streams.push(self.runtime.logs(&found.id, query).map(move |piece| piece.map(&line)).boxed());
        }
        let merged = stream::select_all(streams);
        if query.follow {
            return Ok(merged.boxed());
        }
        let mut lines = merged.collect::<Vec<_>>().await.into_iter().collect::<Result<Vec<_>>>()?;
        lines.sort_by(|a, b| a.time.cmp(&b.time));
        Ok(stream::iter(lines).map(Ok).boxed())
    }

    /// Runs a command in a service, and gives its exit code.
    pub async fn exec(
        &self,
        address: &Address,
        service: Option<&str>,
        command: &[String],
        console: Console<'_>,
    ) -> Result<i64> {
        let (app, snapshot) = (self.app(address).await?, self.snapshot().await?);
        let container = running(&snapshot.world.containers, &app, choose_service(&app, service)?)?;
        self.docker.converse(at_hand(container)?, command, &Texts::new(), console).await
    }

    /// Runs the provider's own client with the plug's login, and gives its exit code.
    pub async fn shell(
        &self,
        address: &Address,
        plug: &str,
        arguments: &[String],
        console: Console<'_>,
    ) -> Result<i64> {
        let (app, snapshot) = (self.app(address).await?, self.snapshot().await?);
        let edge = app.edge(plug)?;
        let (offer, login) = wired(&app, edge, &snapshot.world.records)?;
        self.converse_with_hook(offer, (login, edge), (Hook::Shell, arguments), console).await
    }

    /// `to` is a plug, whose provider is reached as the app reaches it, or `service:port`.
    pub async fn tunnel(self: &Arc<Self>, address: &Address, to: &str) -> Result<Tunnel> {
        let (app, snapshot) = (self.app(address).await?, self.snapshot().await?);
        let containers = &snapshot.world.containers;
        let (container, host, port) = match to.parse::<Upstream>()? {
            Upstream { service, port: Some(port) } => (
                running(containers, &app, choose_service(&app, Some(&service))?)?,
                "127.0.0.1".into(),
                port.to_string(),
            ),
            Upstream { service: plug, port: None } => {
                let edge = app.edge(&plug)?;
                let has_path = |found: &&Container| {
                    edge.link.as_ref().is_none_or(|link| found.networks.contains_key(&link.network))
                };
                let near = snapshot.world.containers_of(&app).filter(has_path).find(|found| found.state.is_up());
                let output = |name: &str| edge.outputs.get(name).map(|value| value.expose().to_owned());
                let (Some(container), Some(host), Some(port)) = (near, output("host"), output("port")) else {
                    let error = Diagnostic::error(
                        Code::ProviderDown,
                        format!("the plug `{plug}` of `{address}` leads nowhere now"),
                    );
                    return Err(error
                        .detail("A tunnel needs a running service of the app, and an edge with a `host` and a `port`.")
                        .into());
                };
                (container, host, port)
            }
        };
        let request = json!({"Image": self.tools_image().await?, "HostConfig": {"NetworkMode": format!("container:{}", at_hand(container)?)}});
        let helper = self.docker.tether(request, &[]).await?;
        Ok(Tunnel { host: self.clone(), helper, command: vec!["nc".into(), "--".into(), host, port] })
    }
}

impl Tunnel {
    /// Carries one connection, until either side ends it.
    pub async fn carry(&self, mut connection: TcpStream) -> Result<()> {
        connection.set_nodelay(true).ok();
        let ((mut input, mut output), mut errors) = (connection.split(), Vec::new());
        let console = Console { input: &mut input, output: &mut output, errors: &mut errors, terminal: None };
        self.host.docker.converse(&self.helper.id, &self.command, &Texts::new(), console).await?;
        let error = Diagnostic::error(Code::ProviderDown, "the tunnel's far end failed");
        errors.is_empty().then_some(()).ok_or(error.detail(String::from_utf8_lossy(&errors)).into())
    }

    pub async fn close(&self) -> Result<()> {
        self.host.docker.remove_container(&self.helper.id, "of a tunnel", true).await
    }
}
