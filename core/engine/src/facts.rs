//! A closer look at one app than the listings give. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use bollard::models::ContainerInspectResponse;
use futures_util::future::try_join_all;
use plugwire_model::compose::PullPolicy;
use plugwire_model::diagnostic::Result;
use plugwire_model::digest;
use plugwire_model::offer::Offer;
use plugwire_model::record::{App, Edge, LoginState};
use plugwire_model::wiring::Hook;
use plugwire_model::world::{Facts, World};
use tokio::sync::OnceCell;

use crate::gateway::Served;
use crate::hooks::serving_container;
use crate::host::Host;
use crate::share::PerKey;

/// One look at the target, and the closer looks that were taken with it.
pub struct Snapshot {
    pub world: World,
    /// By the app's id.
    facts: PerKey<String, OnceCell<Facts>>,
    /// The users that each provider's socket has. `None` where it could not say.
    users: PerKey<(String, String), OnceCell<Option<BTreeSet<String>>>>,
    pub served: OnceCell<Option<Served>>,
}

impl Snapshot {
    pub fn new(world: World) -> Self {
        Self { world, facts: PerKey::default(), users: PerKey::default(), served: OnceCell::new() }
    }
}

/// A digest of the settings that `docker update` can change under a running container.
pub fn fingerprint(container: &ContainerInspectResponse) -> String {
    let config = container.host_config.clone().unwrap_or_default();
    let restart = config.restart_policy.unwrap_or_default();
    // Engine versions differ in how they write "not set".
    let policy = restart.name.map(|name| name.to_string()).filter(|name| !["", "no"].contains(&&**name));
    let numbers = [
        restart.maximum_retry_count,
        config.memory,
        config.memory_reservation,
        config.memory_swap,
        config.nano_cpus,
        config.cpu_shares,
        config.cpu_quota,
        config.cpu_period,
        config.pids_limit,
        config.blkio_weight.map(i64::from),
    ];
    let sets = [config.cpuset_cpus, config.cpuset_mems].map(Option::unwrap_or_default);
    digest::short(&(policy, numbers.map(|number| number.unwrap_or(0).max(0)), sets), 12)
}

impl Host {
    pub(crate) async fn facts(&self, app: &App, snapshot: &Snapshot) -> Result<Facts> {
        let gathering = || async {
            let (altered, lost_logins, moved_images, gateway_astray) = tokio::try_join!(
                self.altered(app, &snapshot.world),
                self.lost_logins(app, snapshot),
                self.moved_images(app),
                self.is_gateway_astray(app, snapshot),
            )?;
            Result::<_>::Ok(Facts { altered, lost_logins, moved_images, gateway_astray })
        };
        snapshot.facts.get(app.id.clone()).get_or_try_init(gathering).await.cloned()
    }

    async fn altered(&self, app: &App, world: &World) -> Result<BTreeSet<String>> {
        let known = world.containers_of(app).filter_map(|container| app.containers.get_key_value(&container.id));
        let checks = known.map(|(id, recorded)| async move {
            Result::<_>::Ok(
                self.docker.inspect(id).await?.filter(|found| fingerprint(found) != *recorded).map(|_| id.clone()),
            )
        });
        Ok(try_join_all(checks).await?.into_iter().flatten().collect())
    }

    async fn lost_logins(&self, app: &App, snapshot: &Snapshot) -> Result<BTreeSet<String>> {
        let edges = app.serving().into_iter().flat_map(|revision| revision.edges.values());
        let checks = edges.map(|edge| async move {
            Result::<_>::Ok(self.is_lost(app, edge, snapshot).await?.then(|| edge.user.clone()))
        });
        Ok(try_join_all(checks).await?.into_iter().flatten().collect())
    }

    /// A login that cannot be checked is not called lost. A connection's would need a container to be started.
    async fn is_lost(&self, app: &App, edge: &Edge, snapshot: &Snapshot) -> Result<bool> {
        let world = &snapshot.world;
        let login = app.login(&edge.user).filter(|login| matches!(login.state, LoginState::Granted(_)));
        let (Some(login), Some(offer @ Offer::App(provider, _))) = (login, Offer::find(&world.records, &edge.provider))
        else {
            return Ok(false);
        };
        let service = offer.socket(&edge.socket).map_or("", |socket| &socket.service);
        let Some(container) = serving_container(&world.containers, provider, service) else { return Ok(false) };
        if let Some(command) = offer.hook(&edge.socket, Hook::Logins) {
            let listing = || async {
                let exit = self.look_with(&container.id, command, &BTreeMap::new()).await?;
                Result::<_>::Ok(
                    exit.filter(|exit| exit.is_success())
                        .map(|exit| exit.output.lines().map(|user| user.trim().to_owned()).collect()),
                )
            };
            let users = snapshot.users.get((provider.id.clone(), edge.socket.clone()));
            return Ok(users.get_or_try_init(listing).await?.as_ref().is_some_and(|users| !users.contains(&edge.user)));
        }
        let Some(command) = offer.hook(&edge.socket, Hook::Verify) else { return Ok(false) };
        let exit = self.look_with(&container.id, command, &offer.hook_env(Some(login), &edge.params)?).await?;
        Ok(exit.is_some_and(|exit| !exit.is_success()))
    }

    /// `None` if the command hangs.
    async fn look_with(
        &self,
        id: &str,
        command: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Option<crate::docker::Exit>> {
        tokio::time::timeout(std::time::Duration::from_secs(30), self.docker.exec(id, command, env))
            .await
            .ok()
            .transpose()
    }

    async fn moved_images(&self, app: &App) -> Result<BTreeSet<String>> {
        let services = app.serving().into_iter().flat_map(|revision| &revision.shape.services);
        let checks =
            services.filter(|(_, service)| service.image.policy == PullPolicy::Always).map(
                |(name, service)| async move {
                    Result::<_>::Ok(self.has_moved(&service.image).await?.then(|| name.clone()))
                },
            );
        Ok(try_join_all(checks).await?.into_iter().flatten().collect())
    }
}
