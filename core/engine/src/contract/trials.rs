//! The steps of a contract. Each refusal is tried beside the same command with a good login, so none passes by accident.

use std::collections::BTreeMap;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::digest;
use plugwire_model::identity::Address;
use plugwire_model::operation::Operation;
use plugwire_model::record::Login;
use plugwire_model::secret::Secret;
use plugwire_model::wiring::{Hook, Probe, Trial};
use tokio::io::AsyncBufReadExt;

use super::bench::{Bench, CLIENTS, Client};
use crate::docker::{Console, Exit, tail};
use crate::share::entropy;

const KEY: &str = "mark";
/// For a server to come back, or for what was written to show.
const PATIENCE: Duration = Duration::from_secs(120);
const SESSION_PATIENCE: Duration = Duration::from_secs(30);

fn broken(what: &str, evidence: &str) -> Diagnostics {
    Diagnostic::error(Code::ContractBroken, what).detail(evidence).into()
}

fn ensure(holds: bool, what: &str, exit: &Exit) -> Result<()> {
    let evidence = || format!("The client exited with {}:\n{}", exit.code, tail(&exit.output));
    holds.then_some(()).ok_or_else(|| broken(what, &evidence()))
}

/// What a client stores under [`KEY`].
fn mark(client: &Client) -> String {
    format!("v{}", digest::short(&client.login.holding.name, 12))
}

impl Bench<'_> {
    pub async fn run(&self) -> Result<()> {
        self.deploy().await?;
        // A `login` that always fails would pass for every refusal.
        self.expect_login(&self.client(CLIENTS[0]).await?).await?;
        for trial in Trial::ALL.into_iter().filter(|trial| !self.contract.skipped.contains_key(trial)) {
            let step = format!("step `{}` of the socket `{}`", trial.name(), self.socket);
            self.control.report(&step);
            let name = |error: Diagnostic| Diagnostic { summary: format!("{step}: {}", error.summary), ..error };
            self.try_one(trial).await.map_err(|errors| errors.map(name))?;
        }
        Ok(())
    }

    async fn clients(&self) -> Result<(Client, Client)> {
        Ok((self.client(CLIENTS[0]).await?, self.client(CLIENTS[1]).await?))
    }

    async fn try_one(&self, trial: Trial) -> Result<()> {
        let (one, two) = self.clients().await?;
        match trial {
            Trial::Data => {
                self.write(&one, KEY, &mark(&one)).await?;
                self.write(&two, KEY, &mark(&two)).await?;
            }
            Trial::Isolation => {
                self.trespass(&one, &two).await?;
                self.trespass(&two, &one).await?;
            }
            Trial::Repeat => self.repeat(&one).await?,
            Trial::Sessions => self.sessions(&one).await?,
            Trial::Revocation => {
                self.hooks(&one, &[Hook::Revoke, Hook::Revoke]).await?;
                self.expect_refused(&one, &one.login).await?;
                self.expect_sound(&two).await?;
                self.rewire(CLIENTS[0]).await?;
            }
            Trial::Rotation => self.rotation(&one).await?,
            Trial::Restart => self.restart_provider(&one).await?,
            Trial::Recreation => {
                self.take_down().await?;
                self.deploy().await?;
            }
            Trial::Backup => self.backup(&one, &two).await?,
            Trial::Purge => return self.purge(&one, &two).await,
        }
        let (now, other) = self.clients().await?;
        self.expect_sound(&now).await?;
        self.expect_sound(&other).await?;
        match trial {
            Trial::Revocation => self.expect_refused(&now, &one.login).await,
            _ => Ok(()),
        }
    }

    fn has_data(&self) -> bool {
        !self.contract.skipped.contains_key(&Trial::Data)
    }

    /// Tries a command with the client's own login until `holds`.
    async fn until(
        &self,
        client: &Client,
        probe: Probe,
        key: &str,
        what: &str,
        holds: impl Fn(&Exit) -> bool,
    ) -> Result<()> {
        let patience = self.control.patience(PATIENCE);
        loop {
            let exit = self.probe(client, &client.login, probe, (key, "")).await?;
            if holds(&exit) || !patience.again().await? {
                return ensure(holds(&exit), what, &exit);
            }
        }
    }

    async fn expect_value(&self, client: &Client, key: &str, value: &str) -> Result<()> {
        self.until(client, Probe::Read, key, "a client cannot read what it wrote", |exit| exit.output.contains(value))
            .await
    }

    async fn expect_gone(&self, client: &Client, key: &str, value: &str) -> Result<()> {
        self.until(client, Probe::Read, key, "data that should be gone is there", |exit| !exit.output.contains(value))
            .await
    }

    async fn write(&self, client: &Client, key: &str, value: &str) -> Result<()> {
        let exit = self.probe(client, &client.login, Probe::Write, (key, value)).await?;
        ensure(exit.is_success(), "a client cannot write", &exit)?;
        self.expect_value(client, key, value).await
    }

    async fn expect_login(&self, client: &Client) -> Result<()> {
        self.until(client, Probe::Login, "", "a granted login fails", Exit::is_success).await
    }

    async fn expect_sound(&self, client: &Client) -> Result<()> {
        if self.has_data() {
            self.expect_value(client, KEY, &mark(client)).await
        } else {
            self.expect_login(client).await
        }
    }

    /// From a container whose path is open.
    async fn expect_refused(&self, client: &Client, login: &Login) -> Result<()> {
        let exit = self.probe(client, login, Probe::Login, ("", "")).await?;
        ensure(!exit.is_success(), "a revoked or wrong login works", &exit)
    }

    /// From a container that reaches the victim's provider, so that a closed path cannot be why it fails. That is the
    /// intruder's own if it can be, since a provider may also collect from a container, whatever its login.
    async fn trespass(&self, intruder: &Client, victim: &Client) -> Result<()> {
        let from = if intruder.edge.provider == victim.edge.provider { intruder } else { victim };
        let login = Login { holding: victim.login.holding.clone(), ..intruder.login.clone() };
        let read = self.probe(from, &login, Probe::Read, (KEY, "")).await?;
        ensure(!read.output.contains(&mark(victim)), "one client reads the other's data", &read)?;
        // With its own mark, in case the server takes the write for one to its own data.
        let written = self.probe(from, &login, Probe::Write, (KEY, &mark(intruder))).await?;
        let read = self.probe(victim, &victim.login, Probe::Read, (KEY, "")).await?;
        ensure(!read.output.contains(&mark(intruder)), "one client writes the other's data", &written)
    }

    async fn repeat(&self, client: &Client) -> Result<()> {
        self.hooks(client, &[Hook::Grant, Hook::Grant, Hook::Verify]).await?;
        let wrong = Login { password: Secret::new(entropy().derive(&"wrong", 40)), ..client.login.clone() };
        self.expect_refused(client, &wrong).await?;
        if self.host.run_hooks(client.offer(), &[Hook::Verify], &wrong, &client.edge.params, self.control).await.is_ok()
        {
            return Err(broken("`verify` passes with a wrong password", ""));
        }
        self.expect_drift(false).await
    }

    /// Whether a refresh finds the first client's login lost.
    async fn expect_drift(&self, is_lost: bool) -> Result<()> {
        let (snapshot, address) = (self.host.observe().await?, Address::parse(CLIENTS[0], &self.scope)?);
        let facts = self.host.facts(&snapshot.world.records.apps[&address], &snapshot).await?;
        let holds = facts.unchecked_logins.is_empty() && facts.lost_logins.is_empty() != is_lost;
        holds.then_some(()).ok_or_else(|| broken("`logins` does not print exactly the users that can log in", ""))
    }

    async fn sessions(&self, client: &Client) -> Result<()> {
        let ((mut output, heard), mut errors) = (tokio::io::duplex(1 << 20), Vec::new());
        let (env, command) = (client.env_for(&client.login)?, &self.contract.probes[&Probe::Hold]);
        let console =
            Console { input: &mut tokio::io::empty(), output: &mut output, errors: &mut errors, terminal: None };
        let mut holding = Box::pin(self.host.docker.converse(&client.container, command, &env, console));
        let mut lines = tokio::io::BufReader::new(heard).lines();
        let opening = async {
            while lines.next_line().await.ok().flatten().is_some_and(|line| !line.contains("open")) {}
            // One that ends by itself would pass for one that was ended.
            tokio::time::sleep(Duration::from_secs(2)).await;
        };
        let is_open = tokio::select! {
            ended = &mut holding => ended.map(|_| false)?,
            opened = tokio::time::timeout(SESSION_PATIENCE, opening) => opened.is_ok(),
        };
        if !is_open {
            drop(holding);
            return Err(broken("`hold` does not print `open` and stay", &tail(&String::from_utf8_lossy(&errors))));
        }
        self.hooks(client, &[Hook::Revoke]).await?;
        let ended = tokio::time::timeout(SESSION_PATIENCE, holding).await;
        ended.map_err(|_| broken("an open session outlives its login", ""))??;
        self.expect_drift(true).await?;
        self.hooks(client, &[Hook::Grant]).await
    }

    /// An app uses its old login until it has moved, so granting one of the two must leave the other alone.
    async fn rotation(&self, before: &Client) -> Result<()> {
        self.operate(CLIENTS[0], Operation::Rotate(Vec::new()), None).await?;
        let now = self.client(CLIENTS[0]).await?;
        self.expect_refused(&now, &before.login).await?;
        self.hooks(before, &[Hook::Grant]).await?;
        let exit = self.probe(&now, &now.login, Probe::Login, ("", "")).await?;
        ensure(exit.is_success(), "an edge cannot have two logins at once", &exit)?;
        self.hooks(before, &[Hook::Revoke]).await
    }

    async fn restore(&self, client: &Client, mut dump: &[u8]) -> Result<()> {
        self.host
            .transfer(client.offer(), (&client.login, &client.edge), Hook::Restore, &mut dump, &mut tokio::io::sink())
            .await
    }

    async fn backup(&self, one: &Client, two: &Client) -> Result<()> {
        let mut dump = Vec::new();
        self.host
            .transfer(one.offer(), (&one.login, &one.edge), Hook::Dump, &mut tokio::io::empty(), &mut dump)
            .await?;
        self.write(one, KEY, "changedsince").await?;
        self.write(one, "later", "addedsince").await?;
        self.restore(one, &dump).await?;
        self.expect_sound(one).await?;
        self.expect_gone(one, "later", "addedsince").await?;
        self.expect_sound(two).await?;
        self.restore(two, &dump).await?;
        self.expect_value(two, KEY, &mark(one)).await?;
        self.write(two, KEY, &mark(two)).await
    }

    async fn purge(&self, one: &Client, two: &Client) -> Result<()> {
        self.hooks(one, &[Hook::Revoke]).await?;
        let nobody = Login::nobody(&one.login.holding);
        self.host.run_hooks(one.offer(), &[Hook::Purge, Hook::Purge], &nobody, &BTreeMap::new(), self.control).await?;
        self.hooks(one, &[Hook::Grant]).await?;
        self.expect_login(one).await?;
        if self.has_data() {
            self.expect_gone(one, KEY, &mark(one)).await?;
        }
        self.expect_sound(two).await
    }
}
