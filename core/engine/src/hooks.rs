//! Running a provider's hooks: in its socket's service, or for a connection in a container of their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::offer::{Offer, Texts};
use plugwire_model::record::{App, Connection, Endpoint, Key, Login};
use plugwire_model::wiring::Hook;
use plugwire_model::world::{Container, State, label};
use serde_json::json;

use crate::control::Control;
use crate::docker::{Exit, tail};
use crate::host::Host;

const HOOK_LIMIT: Duration = Duration::from_secs(300);
/// Hooks are repeatable, so one that fails is tried again for a moment: its server may be just restarting.
const RETRY_FOR: Duration = Duration::from_secs(3);
/// How long to wait for a provider that is being changed.
const PROVIDER_PATIENCE: Duration = Duration::from_secs(120);

/// The running container of a provider's service, preferring one that was seen healthy.
pub fn serving_container<'a>(containers: &'a [Container], provider: &App, service: &str) -> Option<&'a Container> {
    let running = containers.iter().filter(|found| matches!(found.state, State::Running | State::Unhealthy));
    let candidates = running.filter(|found| found.service() == service && found.belongs_to(provider));
    candidates.min_by_key(|found| (!provider.containers.contains_key(&found.id), &found.name))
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
                    let (hook, provider, plug) = (hook.name(), offer.party(), &login.holding.plug);
                    let summary =
                        format!("the `{hook}` hook of `{provider}` exited with {} for the plug `{plug}`", exit.code);
                    let output = offer.redactor(login).text(&exit.output);
                    return Err(Diagnostic::error(Code::HookFailed, summary).detail(tail(&output)).into());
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
            let is_changing = async { Result::<_>::Ok(self.store.record(&self.docker, &key).await?.is_leased(&key)) };
            if exit.is_some() && retries.again().await? || is_changing.await? && patience.again().await? {
                continue;
            }
            return exit.ok_or_else(|| {
                Diagnostic::error(Code::ProviderDown, format!("`{}` is not running", offer.party()))
                    .detail("Its hooks run in its container. Apply the provider, which starts it, and apply again.")
                    .into()
            });
        }
    }

    /// `None` if the service has no running container.
    async fn run_inside(&self, provider: &App, service: &str, command: &[String], env: &Texts) -> Result<Option<Exit>> {
        let containers = self.containers_labelled(&provider.id).await?;
        let Some(container) = serving_container(&containers, provider, service) else { return Ok(None) };
        self.docker.exec(&container.id, command, env).await.map(Some)
    }

    async fn run_outside(
        &self,
        connection: &Connection,
        endpoint: &Endpoint,
        command: &[String],
        env: &Texts,
    ) -> Result<Exit> {
        let minting = endpoint.minting.as_ref().expect("only a connection with a source has hooks");
        let mut one_shot = minting.one_shot(endpoint, command, env)?;
        self.obtain_named(&one_shot.image).await?;
        self.remove_hook_containers(&connection.id).await?;
        let name = format!("plugwire-hook-{}", connection.id);
        one_shot.request["Labels"] = json!({label::ID: connection.id, label::NAME: name});
        let id = self.docker.create_container(&name, None, &one_shot.request).await?;
        let running = async {
            if !one_shot.files.is_empty() {
                self.docker
                    .upload_files(&id, "/", 0o755, one_shot.files.iter().map(|(path, content)| (&**path, &**content)))
                    .await?;
            }
            self.docker.run_to_end(&id, &name).await
        };
        let exit = running.await;
        self.docker.remove_container(&id, &name, true).await?;
        exit
    }

    /// One that a killed run left behind holds the connection's secrets.
    pub(crate) async fn remove_hook_containers(&self, connection_id: &str) -> Result<()> {
        for container in self.containers_labelled(connection_id).await?.iter().filter(|found| found.owner().is_some()) {
            self.docker.remove_container(&container.id, &container.name, true).await?;
        }
        Ok(())
    }

    pub(crate) async fn containers_labelled(&self, owner_id: &str) -> Result<Vec<Container>> {
        self.docker.containers(&[("label", &format!("{}={owner_id}", label::ID))]).await
    }
}
