//! A closer look at one app than the listings give. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use std::sync::OnceLock;

use bollard::models::ContainerInspectResponse;
use futures_util::future::try_join_all;
use plugwire_model::compose::PullPolicy;
use plugwire_model::diagnostic::Result;
use plugwire_model::digest;
use plugwire_model::identity::Party;
use plugwire_model::inventory::Inventory;
use plugwire_model::offer::Offer;
use plugwire_model::plan::Reason;
use plugwire_model::record::{App, Edge, LoginState};
use plugwire_model::report::{Consent, ProviderPlan, provider_plan};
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
    /// By the app's id.
    pub drift: PerKey<String, OnceCell<Vec<Reason>>>,
    inventory: OnceLock<Inventory>,
    providers: OnceLock<ProviderPlan>,
}

impl Snapshot {
    pub fn new(world: World) -> Self {
        let (facts, users, served, drift, inventory, providers) = Default::default();
        Self { world, facts, users, served, drift, inventory, providers }
    }

    pub fn inventory(&self) -> &Inventory {
        self.inventory.get_or_init(|| Inventory::of(&self.world.records, &self.world))
    }

    pub fn providers(&self, consent: &Consent) -> &ProviderPlan {
        self.providers.get_or_init(|| provider_plan(self.inventory(), consent))
    }

    /// The apps and connections that nothing needs and that are to be stopped or removed.
    pub fn leaving(&self, consent: &Consent) -> Vec<Party> {
        self.providers(consent).leaving().into_iter().filter_map(|planned| planned.provider.parse().ok()).collect()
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
            let (found, (lost_logins, unchecked_logins), moved_images, gateway_astray) = tokio::try_join!(
                self.inspect_all(app, &snapshot.world),
                self.lost_logins(app, snapshot),
                self.moved_images(app),
                self.is_gateway_astray(app, snapshot),
            )?;
            let ids = |is_so: &dyn Fn(&String, &ContainerInspectResponse) -> bool| {
                found.iter().filter(|(id, found)| is_so(id, found)).map(|(id, _)| id.clone()).collect()
            };
            let altered =
                ids(&|id, found| app.containers.get(id).is_some_and(|recorded| *recorded != fingerprint(found)));
            let failing =
                ids(&|_, found| found.state.as_ref().and_then(|state| state.health.as_ref()?.failing_streak) > Some(0));
            Result::<_>::Ok(Facts { altered, failing, lost_logins, unchecked_logins, moved_images, gateway_astray })
        };
        snapshot.facts.get(app.id.clone()).get_or_try_init(gathering).await.cloned()
    }

    async fn inspect_all(&self, app: &App, world: &World) -> Result<Vec<(String, ContainerInspectResponse)>> {
        let inspecting = world.containers_of(app).map(|container| async {
            Result::<_>::Ok(self.docker.inspect(&container.id).await?.map(|found| (container.id.clone(), found)))
        });
        Ok(try_join_all(inspecting).await?.into_iter().flatten().collect())
    }

    /// The users that are lost, and the plugs of which a hook failed to say.
    async fn lost_logins(&self, app: &App, snapshot: &Snapshot) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        let edges: Vec<_> = app.serving().into_iter().flat_map(|revision| &revision.edges).collect();
        let answers = try_join_all(edges.iter().map(|(_, edge)| self.is_lost(app, edge, snapshot))).await?;
        let those = |wanted| edges.iter().zip(&answers).filter(move |(_, answer)| **answer == wanted).map(|(it, _)| it);
        let lost = those(Some(true)).map(|(_, edge)| edge.user.clone()).collect();
        Ok((lost, those(None).map(|(plug, _)| plug.to_string()).collect()))
    }

    /// `None` if the hook fails to answer. With no hook to ask, or a container to start first, it is not called lost.
    async fn is_lost(&self, app: &App, edge: &Edge, snapshot: &Snapshot) -> Result<Option<bool>> {
        let world = &snapshot.world;
        let login = app.login(&edge.user).filter(|login| matches!(login.state, LoginState::Granted(_)));
        let (Some(login), Some(offer @ Offer::App(provider, _))) = (login, Offer::find(&world.records, &edge.provider))
        else {
            return Ok(Some(false));
        };
        let service = offer.socket(&edge.socket).map_or("", |socket| &socket.service);
        let Some(container) = serving_container(&world.containers, provider, service) else { return Ok(Some(false)) };
        if let Some(command) = offer.hook(&edge.socket, Hook::Logins) {
            let listing = || async {
                let exit = self.look_with(&container.id, command, &BTreeMap::new()).await?;
                Result::<_>::Ok(
                    exit.filter(|exit| exit.is_success())
                        .map(|exit| exit.output.lines().map(|user| user.trim().to_owned()).collect()),
                )
            };
            let users = snapshot.users.get((provider.id.clone(), edge.socket.clone()));
            return Ok(users.get_or_try_init(listing).await?.as_ref().map(|users| !users.contains(&edge.user)));
        }
        let Some(command) = offer.hook(&edge.socket, Hook::Verify) else { return Ok(Some(false)) };
        let exit = self.look_with(&container.id, command, &offer.hook_env(Some(login), &edge.params)?).await?;
        Ok(exit.map(|exit| !exit.is_success()))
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
