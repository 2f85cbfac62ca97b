//! A closer look at one app than the listings give. It changes nothing.

use std::collections::{BTreeMap, BTreeSet};

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::try_join_all;
use plugwire_model::compose::PullPolicy;
use plugwire_model::diagnostic::Result;
use plugwire_model::identity::Party;
use plugwire_model::inventory::Inventory;
use plugwire_model::offer::Offer;
use plugwire_model::plan::Reason;
use plugwire_model::record::{App, Edge, LoginState};
use plugwire_model::report::{Consent, ProviderPlan, provider_plan};
use plugwire_model::wiring::Hook;
use plugwire_model::world::{Container, Facts, World, label};
use tokio::sync::OnceCell;

use crate::gateway::Served;
use crate::hooks::serving_container;
use crate::host::Host;
use crate::runtime::Closer;
use crate::share::PerKey;

/// One look at the target, and the closer looks that were taken with it.
pub struct Snapshot {
    pub world: World,
    /// By the app's id.
    facts: PerKey<String, OnceCell<Facts>>,
    /// The users that each provider's socket has. `None` where it could not say.
    users: PerKey<(String, String), OnceCell<Option<BTreeSet<String>>>>,
    pub served: OnceCell<Option<Served>>,
    /// How many apps the run has set out to look at.
    visits: AtomicUsize,
    closer: OnceCell<BTreeMap<String, Closer>>,
    /// By the app's id.
    pub drift: PerKey<String, OnceCell<Vec<Reason>>>,
    inventory: OnceLock<Inventory>,
    providers: OnceLock<ProviderPlan>,
}

impl Snapshot {
    pub fn new(world: World) -> Self {
        let (facts, users, served, visits, closer, drift, inventory, providers) = Default::default();
        Self { world, facts, users, served, visits, closer, drift, inventory, providers }
    }

    /// From the second app on, all containers are looked at together, so that round trips do not grow with the apps.
    pub fn visit(&self, apps: usize) {
        self.visits.fetch_add(apps, Ordering::Relaxed);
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

impl Host {
    pub(crate) async fn facts(&self, app: &App, snapshot: &Snapshot) -> Result<Facts> {
        let gathering = || async {
            let (found, (lost_logins, unchecked_logins), moved_images, gateway_astray) = tokio::try_join!(
                self.look_closer(app, snapshot),
                self.lost_logins(app, snapshot),
                self.moved_images(app),
                self.is_gateway_astray(app, snapshot),
            )?;
            let ids = |is_so: &dyn Fn(&String, &Closer) -> bool| {
                found.iter().filter(|(id, found)| is_so(id, found)).map(|(id, _)| id.clone()).collect()
            };
            let altered =
                ids(&|id, found| app.containers.get(id).is_some_and(|recorded| *recorded != found.fingerprint));
            let failing = ids(&|_, found| found.is_failing);
            Result::<_>::Ok(Facts { altered, failing, lost_logins, unchecked_logins, moved_images, gateway_astray })
        };
        snapshot.facts.get(app.id.clone()).get_or_try_init(gathering).await.cloned()
    }

    async fn look_closer(&self, app: &App, snapshot: &Snapshot) -> Result<BTreeMap<String, Closer>> {
        let ids: Vec<_> = snapshot.world.containers_of(app).map(|found| &*found.id).collect();
        if snapshot.visits.load(Ordering::Relaxed) > 1 {
            let touring = || async {
                let managed = snapshot.world.containers.iter().filter(|found| found.labels.contains_key(label::APP));
                self.runtime.look_closer(&managed.map(|found| &*found.id).collect::<Vec<_>>()).await
            };
            let all = snapshot.closer.get_or_try_init(touring).await?;
            if let Some(own) = ids.iter().map(|id| Some((id.to_string(), all.get(*id)?.clone()))).collect() {
                return Ok(own);
            }
        }
        self.runtime.look_closer(&ids).await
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
        // Reaching another node of a Swarm takes a job, and a refresh starts nothing.
        let Some(id) = serving_container(world.containers_of(provider), provider, service).and_then(Container::local)
        else {
            return Ok(Some(false));
        };
        if let Some(command) = offer.hook(&edge.socket, Hook::Logins) {
            let listing = || async {
                let exit = self.look_with(id, command, &BTreeMap::new()).await?;
                Result::<_>::Ok(
                    exit.filter(|exit| exit.is_success())
                        .map(|exit| exit.output.lines().map(|user| user.trim().to_owned()).collect()),
                )
            };
            let users = snapshot.users.get((provider.id.clone(), edge.socket.clone()));
            return Ok(users.get_or_try_init(listing).await?.as_ref().map(|users| !users.contains(&edge.user)));
        }
        let Some(command) = offer.hook(&edge.socket, Hook::Verify) else { return Ok(Some(false)) };
        let exit = self.look_with(id, command, &offer.hook_env(Some(login), &edge.params)?).await?;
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
