//! The provider and the two clients of a contract, and what can be done with them.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use plugwire_model::change::Change;
use plugwire_model::diagnostic::Result;
use plugwire_model::identity::{Address, Party, Scope};
use plugwire_model::offer::{Offer, Texts, hook_variable};
use plugwire_model::operation::Edit;
use plugwire_model::operation::{OWNER, Operation};
use plugwire_model::record::{App, Edge, Login, Spec, Title};
use plugwire_model::rows::{Names, TokenTexts, Tokens};
use plugwire_model::wiring::{Contract, Hook, Probe};
use serde_json::json;

use super::{ContractRequest, SUBJECT};
use crate::control::Control;
use crate::converge::destroy::Right;
use crate::converge::{Request, app_missing};
use crate::docker::Exit;
use crate::facts::Snapshot;
use crate::hooks::{serving_container, wired};
use crate::host::Host;
use crate::share::nonce;
use crate::source::{Origin, Source};

pub const CLIENTS: [&str; 2] = ["one", "two"];
pub const PLUG: &str = "it";
const SERVICE: &str = "client";
/// A client that hangs counts as refused.
const PROBE_LIMIT: Duration = Duration::from_secs(60);

pub struct Bench<'a> {
    pub host: &'a Arc<Host>,
    pub contract: &'a Contract,
    pub control: &'a Control,
    pub scope: Scope,
    pub socket: &'a str,
    request: &'a ContractRequest,
    client: Origin,
}

/// A client as it is wired now.
pub struct Client {
    snapshot: Arc<Snapshot>,
    pub container: String,
    pub login: Login,
    pub edge: Edge,
}

impl Client {
    pub fn offer(&self) -> Offer<'_> {
        Offer::find(&self.snapshot.world.records, &self.edge.provider).expect("it was found in this snapshot")
    }

    /// What an app with this login is given at this client's provider.
    pub fn env_for(&self, login: &Login) -> Result<Texts> {
        let offered = self.offer().offered(login)?;
        let outputs = offered.outputs.into_iter().map(|(name, value)| (hook_variable(&name), value));
        Ok(outputs.chain(offered.env).collect())
    }
}

impl<'a> Bench<'a> {
    pub fn new(
        host: &'a Arc<Host>,
        request: &'a ContractRequest,
        (socket, contract): (&'a str, &'a Contract),
        image: &str,
        control: &'a Control,
    ) -> Result<Self> {
        let idle = ["sh", "-c", "while :; do sleep 3600; done"].map(String::from).to_vec();
        let service = json!({
            "image": image, "entrypoint": contract.command.as_ref().unwrap_or(&idle), "command": [], "init": true,
            "stop_signal": "SIGKILL", "healthcheck": {"test": ["CMD", "sh", "-c", ":"], "interval": "1h"},
        });
        let files = [
            ("compose.yaml".into(), json!({"services": {SERVICE: service}}).to_string().replace('$', "$$")),
            (format!("{PLUG}.plug.yaml"), json!({"socket": socket, "params": contract.params}).to_string()),
        ];
        let scope = Scope { environment: format!("contract-{:.6}", nonce()).parse()?, ..Scope::default() };
        Ok(Self {
            host,
            contract,
            control,
            scope,
            socket,
            request,
            client: Origin { source: None, files: files.into() },
        })
    }

    fn address(&self, name: &str) -> Result<Address> {
        Address::parse(name, &self.scope)
    }

    pub async fn operate(&self, name: &str, operation: Operation, source: Option<Source>) -> Result<()> {
        let request = Request::new(&self.address(name)?, Change::Operate(operation)).with_source(source);
        self.host.converge(&request, self.control).await.diagnostics.finish().map(drop)
    }

    /// Installs `name` or changes its edge. `token` is as on the command line.
    async fn edit(&self, name: &str, origin: Option<&Origin>, token: Option<String>) -> Result<()> {
        let source = origin
            .map(|origin| origin.read(&self.address(name)?, &Spec::default(), &self.host.options.images))
            .transpose()?;
        let texts = TokenTexts { integrations: Vec::from_iter(token), ..TokenTexts::default() };
        let edit = Edit {
            title: origin.map(|_| Title { token: nonce(), owner: Some(OWNER.into()) }),
            source: source.as_ref().map(|source| source.id.clone()),
            tokens: Tokens::parse(&texts, &Names::default(), &self.scope)?,
            ..Edit::default()
        };
        self.operate(name, Operation::Edit(Box::new(edit)), source).await
    }

    fn wiring(&self) -> String {
        format!("{PLUG}={}{SUBJECT}", if self.request.dedicated { "dedicated:" } else { "" })
    }

    pub async fn deploy(&self) -> Result<()> {
        if !self.request.dedicated {
            self.edit(SUBJECT, Some(&self.request.origin), None).await?;
        }
        try_join_all(CLIENTS.map(|name| self.edit(name, Some(&self.client), Some(self.wiring())))).await.map(drop)
    }

    pub async fn rewire(&self, name: &str) -> Result<()> {
        self.edit(name, None, Some(format!("{PLUG}!"))).await?;
        self.edit(name, None, Some(self.wiring())).await
    }

    /// The environment's apps, each before what it depends on.
    async fn apps(&self) -> Result<Vec<Arc<App>>> {
        let records = self.host.records().await?;
        let mut apps: Vec<_> = records.apps.into_values().filter(|app| app.address.scope == self.scope).collect();
        apps.sort_by_key(|app| (!CLIENTS.contains(&app.address.name.as_str()), app.logins.is_empty()));
        Ok(apps)
    }

    async fn remove(&self, apps: impl Iterator<Item = &Arc<App>>, purges: bool, control: &Control) -> Result<()> {
        for party in apps.map(|app| Party::App(app.address.clone())) {
            self.host
                .take_away(&party, Right::Order { purges, needs_consent: false }, control)
                .await
                .diagnostics
                .finish()?;
        }
        Ok(())
    }

    /// Removes every app, and keeps its data.
    pub async fn take_down(&self) -> Result<()> {
        self.remove(self.apps().await?.iter(), false, self.control).await
    }

    /// Providers go first, so that a `purge` hook that fails does not stand in the way.
    pub async fn clear(&self) -> Result<()> {
        self.remove(self.apps().await?.iter().rev(), true, &self.control.for_undoing()).await
    }

    /// As after a reboot: Plugwire runs no hook.
    pub async fn restart_provider(&self, client: &Client) -> Result<()> {
        let Offer::App(provider, revision) = client.offer() else { return Ok(()) };
        let (levels, docker) = (revision.shape.levels(), &self.host.docker);
        let mut running: Vec<_> =
            client.snapshot.world.containers_of(provider).filter(|found| found.state.is_up()).collect();
        running.sort_by_key(|found| levels.get(found.service()));
        for container in running.iter().rev() {
            docker.stop(&container.id, &container.name).await?;
        }
        for container in running {
            docker.start(&container.id, &container.name).await?;
        }
        Ok(())
    }

    pub async fn client(&self, name: &str) -> Result<Client> {
        let (snapshot, address) = (self.host.observe().await?, self.address(name)?);
        let world = &snapshot.world;
        let app = world.records.apps.get(&address).ok_or_else(|| app_missing(&address))?;
        let container =
            serving_container(world.containers_of(app), app, SERVICE).ok_or_else(|| app_missing(&address))?.id.clone();
        let edge = app.edge(PLUG)?.clone();
        let login = wired(app, &edge, &world.records)?.1.clone();
        Ok(Client { container, login, edge, snapshot })
    }

    /// Runs a client's command in its container, with this login.
    pub async fn probe(
        &self,
        client: &Client,
        login: &Login,
        probe: Probe,
        (key, value): (&str, &str),
    ) -> Result<Exit> {
        let mut env = client.env_for(login)?;
        env.extend([("KEY".into(), key.into()), ("VALUE".into(), value.into())]);
        let running = self.control.guard(self.host.docker.exec(&client.container, &self.contract.probes[&probe], &env));
        let hung = || Ok(Exit { code: -1, output: "It did not end in time.".into() });
        let exit = tokio::time::timeout(PROBE_LIMIT, running).await.unwrap_or_else(|_| hung())?;
        Ok(Exit { output: client.offer().redactor(login).text(&exit.output), ..exit })
    }

    pub async fn hooks(&self, client: &Client, hooks: &[Hook]) -> Result<()> {
        self.host.run_hooks(client.offer(), hooks, &client.login, &client.edge.params, self.control).await
    }
}
