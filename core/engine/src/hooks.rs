//! Running a provider's hooks: in its socket's service, or for a connection in a container of their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::minting::OneShot;
use plugwire_model::offer::{Offer, Texts};
use plugwire_model::record::{App, Connection, Edge, Endpoint, Key, Login, Records};
use plugwire_model::secret::Redactor;
use plugwire_model::swarm::unsupported;
use plugwire_model::wiring::Hook;
use plugwire_model::world::{Container, State, label};
use serde_json::json;
use tokio::io::AsyncRead;

use crate::control::Control;
use crate::docker::{Console, Exit, Sink, Tether, tail};
use crate::host::Host;

const HOOK_LIMIT: Duration = Duration::from_secs(300);
/// Hooks are repeatable, so one that fails is tried again for a moment: its server may be just restarting.
const RETRY_FOR: Duration = Duration::from_secs(3);
/// How long to wait for a provider that is being changed.
const PROVIDER_PATIENCE: Duration = Duration::from_secs(120);

/// The running container of a provider's service, preferring one that was seen healthy.
pub fn serving_container<'a>(
    containers: impl IntoIterator<Item = &'a Container>,
    provider: &App,
    service: &str,
) -> Option<&'a Container> {
    let running = containers.into_iter().filter(|found| matches!(found.state, State::Running | State::Unhealthy));
    let candidates = running.filter(|found| found.service() == service && found.belongs_to(provider));
    candidates.min_by_key(|found| (!provider.containers.contains_key(&found.id), &found.name))
}

/// The container's id for a stream, which only the engine that runs it can carry.
pub fn at_hand(container: &Container) -> Result<&str> {
    container.local().ok_or_else(|| {
        let advice = "Set the target to a manager that runs one of its tasks, or use `docker exec` on such a node.";
        unsupported(&format!("a stream to `{}` on another node", container.name), advice).into()
    })
}

/// The provider and the login of an edge.
pub fn wired<'a>(app: &'a App, edge: &Edge, records: &'a Records) -> Result<(Offer<'a>, &'a Login)> {
    Offer::find(records, &edge.provider).zip(app.login(&edge.user)).ok_or_else(|| {
        Diagnostic::error(Code::ProviderMissing, format!("`{}` is not deployed on this target", edge.provider)).into()
    })
}

fn hook_failed(offer: Offer, hook: Hook, login: &Login, exit: &Exit) -> Diagnostics {
    let (hook, provider, plug) = (hook.name(), offer.party(), &login.holding.plug);
    let summary = format!("the `{hook}` hook of `{provider}` exited with {} for the plug `{plug}`", exit.code);
    Diagnostic::error(Code::HookFailed, summary).detail(tail(&offer.redactor(login).text(&exit.output))).into()
}

fn provider_down(offer: Offer) -> Diagnostics {
    Diagnostic::error(Code::ProviderDown, format!("`{}` is not running", offer.party()))
        .detail("Its hooks run in its container. Apply the provider, which starts it, and try again.")
        .into()
}

impl Host {
    /// Runs those of `hooks` that the login's socket has, in order. One provider runs one consumer's hooks at a time.
    pub(crate) async fn run_hooks(
        self: &Arc<Self>,
        offer: Offer<'_>,
        hooks: &[Hook],
        login: &Login,
        params: &BTreeMap<String, Vec<String>>,
        control: &Control,
    ) -> Result<()> {
        let socket = &login.holding.socket;
        let commands: Vec<_> = hooks.iter().filter_map(|hook| Some((*hook, offer.hook(socket, *hook)?))).collect();
        if commands.is_empty() {
            return Ok(());
        }
        let env = offer.hook_env(Some(login), params)?;
        let running = async {
            for (hook, command) in commands {
                let exit = self.run_hook(offer, socket, command, &env, control).await?;
                if !exit.is_success() {
                    return Err(hook_failed(offer, hook, login, &exit));
                }
            }
            Ok(())
        };
        self.exclusively(Key::Hooks(offer.id().into()), control, running).await
    }

    async fn run_hook(
        &self,
        offer: Offer<'_>,
        socket: &str,
        command: &[String],
        env: &Texts,
        control: &Control,
    ) -> Result<Exit> {
        let (retries, patience) = (control.patience(RETRY_FOR), control.patience(PROVIDER_PATIENCE));
        loop {
            let running = async {
                match offer {
                    Offer::Connection(connection, endpoint) => {
                        self.run_outside(connection, endpoint, command, env).await.map(Some)
                    }
                    Offer::App(provider, _) => {
                        self.run_inside(
                            provider,
                            offer.socket(socket).map_or("", |socket| &socket.service),
                            command,
                            env,
                        )
                        .await
                    }
                }
            };
            let timed_out =
                || Ok(Some(Exit { code: -1, output: format!("It did not end in {} s.", HOOK_LIMIT.as_secs()) }));
            let exit = tokio::time::timeout(HOOK_LIMIT, running).await.unwrap_or_else(|_| timed_out())?;
            if let Some(exit) = exit.clone().filter(Exit::is_success) {
                return Ok(exit);
            }
            let key = Key::Party(offer.party());
            let is_changing = async {
                let is_returning = |found: &Container| found.waiting().is_some();
                Result::<_>::Ok(
                    self.record(&key).await?.is_leased(&key)
                        || self.runtime.containers_of(offer.id()).await?.iter().any(is_returning),
                )
            };
            if exit.is_some() && retries.again().await? || is_changing.await? && patience.again().await? {
                continue;
            }
            return exit.ok_or_else(|| provider_down(offer));
        }
    }

    /// `None` if the service has no running container.
    async fn run_inside(&self, provider: &App, service: &str, command: &[String], env: &Texts) -> Result<Option<Exit>> {
        let containers = self.runtime.containers_of(&provider.id).await?;
        let Some(container) = serving_container(&containers, provider, service) else { return Ok(None) };
        self.runtime.exec(&container.id, command, env).await.map(Some)
    }

    async fn run_outside(
        &self,
        connection: &Connection,
        endpoint: &Endpoint,
        command: &[String],
        env: &Texts,
    ) -> Result<Exit> {
        let mut one_shot = self.one_shot(endpoint, command, env).await?;
        self.remove_hook_containers(&connection.id).await?;
        let name = format!("plugwire-hook-{}", connection.id);
        one_shot.request["Labels"] = json!({label::ID: connection.id, label::NAME: name});
        let id = self.docker.create_container(&name, None, &one_shot.request).await?;
        let running = async {
            self.docker.upload_scripts(&id, &one_shot.files).await?;
            self.docker.run_to_end(&id, &name).await
        };
        let exit = running.await;
        self.docker.remove_container(&id, &name, true).await?;
        exit
    }

    async fn one_shot(&self, endpoint: &Endpoint, command: &[String], env: &Texts) -> Result<OneShot> {
        let minting = endpoint.minting.as_ref().expect("only a connection with a source has hooks");
        let one_shot = minting.one_shot(endpoint, command, env)?;
        self.obtain_named(&one_shot.image).await.map(|_| one_shot)
    }

    /// Fails unless the outside service takes the connection's values.
    pub(crate) async fn check_connection(self: &Arc<Self>, connection: &Connection, control: &Control) -> Result<()> {
        let (offer, socket) = (Offer::Connection(connection, &connection.endpoint), &connection.endpoint.socket_name);
        let Some(command) = offer.hook(socket, Hook::Check) else { return Ok(()) };
        let env = offer.hook_env(None, &BTreeMap::new())?;
        let helper = self.outside_helper(&connection.endpoint).await?;
        let checking = control.guard(self.docker.exec(&helper.id, command, &env));
        let exit = checking.await;
        self.docker.remove_container(&helper.id, "of a connection's check", true).await?;
        let exit = exit?;
        let mut redactor = Redactor::default();
        redactor.learn(connection.endpoint.secrets.values());
        let error = Diagnostic::error(Code::HookFailed, format!("the values of `{}` do not work", connection.party));
        let detail = format!("Its `check` hook exited with {}:\n{}", exit.code, tail(&redactor.text(&exit.output)));
        exit.is_success().then_some(()).ok_or(error.detail(detail).on(&["values"]).into())
    }

    async fn outside_helper(&self, endpoint: &Endpoint) -> Result<Tether> {
        let one_shot = self.one_shot(endpoint, &[], &Texts::new()).await?;
        self.docker.tether(one_shot.request, &one_shot.files).await
    }

    /// Runs an edge's `dump`, `restore` or `shell`, for as long as it takes, and gives its exit code.
    pub(crate) async fn converse_with_hook(
        &self,
        offer: Offer<'_>,
        (login, edge): (&Login, &Edge),
        (hook, arguments): (Hook, &[String]),
        console: Console<'_>,
    ) -> Result<i64> {
        let command = offer.hook(&edge.socket, hook).ok_or_else(|| {
            let summary = format!("the socket `{}` of `{}` has no `{}` hook", edge.socket, edge.provider, hook.name());
            Diagnostic::error(Code::SocketMismatch, summary)
        })?;
        let (command, env) = ([command, arguments].concat(), offer.hook_env(Some(login), &edge.params)?);
        match offer {
            Offer::App(provider, _) => {
                let containers = self.runtime.containers_of(&provider.id).await?;
                let service = offer.socket(&edge.socket).map_or("", |socket| &socket.service);
                let container =
                    serving_container(&containers, provider, service).ok_or_else(|| provider_down(offer))?;
                self.docker.converse(at_hand(container)?, &command, &env, console).await
            }
            Offer::Connection(_, endpoint) => {
                let helper = self.outside_helper(endpoint).await?;
                let code = self.docker.converse(&helper.id, &command, &env, console).await;
                self.docker.remove_container(&helper.id, "of a connection's hook", true).await.and(code)
            }
        }
    }

    /// Runs `dump` or `restore`, which must succeed.
    pub(crate) async fn transfer(
        &self,
        offer: Offer<'_>,
        wired: (&Login, &Edge),
        hook: Hook,
        input: &mut (dyn AsyncRead + Send + Unpin),
        output: Sink<'_>,
    ) -> Result<()> {
        let (mut errors, said) = tokio::io::duplex(64 << 10);
        let running = async move {
            self.converse_with_hook(
                offer,
                wired,
                (hook, &[]),
                Console { input, output, errors: &mut errors, terminal: None },
            )
            .await
        };
        let (code, said) = tokio::join!(running, crate::docker::read_end(said));
        let exit = Exit { code: code?, output: said };
        if exit.is_success() { Ok(()) } else { Err(hook_failed(offer, hook, wired.0, &exit)) }
    }

    /// One that a killed run left behind holds the connection's secrets.
    pub(crate) async fn remove_hook_containers(&self, connection_id: &str) -> Result<()> {
        for container in
            self.docker.containers_labelled(connection_id).await?.iter().filter(|found| found.owner().is_some())
        {
            self.docker.remove_container(&container.id, &container.name, true).await?;
        }
        Ok(())
    }
}
