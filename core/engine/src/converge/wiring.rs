//! The steps that open and close edges and routes.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::offer::Offer;
use plugwire_model::offer::hook_variable;
use plugwire_model::plan::{Instance, consumer_links, off_link};
use plugwire_model::record::{App, Holding, Key, Link, Login, LoginState, Phase};
use plugwire_model::render::private_endpoint;
use plugwire_model::wiring::Hook;
use plugwire_model::world::World;

use super::run::Run;
use crate::docker::tail;

impl Run<'_> {
    /// The provider's containers are looked up after the network exists, and a provider looks for networks after
    /// its containers do, so whichever comes second joins the two.
    pub async fn open_path(&self, plug: &str) -> Result<()> {
        let edge = &self.goal.edges[plug];
        let (Some(Offer::App(provider, _)), Some(link)) =
            (Offer::find(&self.world.records, &edge.provider), &edge.link)
        else {
            return Ok(());
        };
        let world =
            World { containers: self.host.runtime.containers_of(&provider.id).await?.into(), ..World::default() };
        let joining = self.join(&world, provider, link);
        // Joining may restart a Swarm service, which must not cut another consumer's hook short.
        match off_link(&world, provider, link).any(|found| found.scheduled.is_some()) {
            true => self.host.exclusively(Key::Hooks(provider.id.clone()), &self.control, joining).await,
            false => joining.await,
        }
    }

    pub async fn serve_consumers(&self) -> Result<()> {
        self.revoke_resurrected().await?;
        let (snapshot, app) = (self.host.observe().await?, self.session.app());
        for link in consumer_links(&snapshot.world, &app) {
            self.join(&snapshot.world, &app, link).await?;
        }
        Ok(())
    }

    async fn join(&self, world: &World, provider: &App, link: &Link) -> Result<()> {
        let endpoint = private_endpoint(&[&link.alias]);
        let joining =
            off_link(world, provider, link).map(|found| self.host.runtime.connect(&link.network, &found.id, &endpoint));
        try_join_all(joining).await.map(drop)
    }

    pub async fn grant(&self, plug: &str) -> Result<()> {
        let (app, edge) = (self.session.app(), &self.goal.edges[plug]);
        let (Some(login), Some(offer)) = (app.login(&edge.user), Offer::find(&self.world.records, &edge.provider))
        else {
            return Ok(());
        };
        let granting = self.host.run_hooks(offer, &[Hook::Grant, Hook::Verify], login, &edge.params, &self.control);
        granting.await.map_err(|errors| errors.on(&["integrations", plug]))?;
        self.session.edit(|app| app.set_login_state(&edge.user, LoginState::Granted(offer.grant_digest(edge))));
        Ok(())
    }

    /// A revoke that cannot run now stays in the record, and does not hold up the rest.
    pub async fn revoke(&self, user: &str) -> Result<()> {
        let app = self.session.app();
        let Some(login) = app.login(user) else { return Ok(()) };
        let holding = &login.holding;
        let records = self.host.record(&Key::Party(holding.provider.clone())).await?;
        let revoked = match (Offer::of(&records, holding), records.standing(&holding.provider)) {
            (Some(offer), _) => {
                self.host.run_hooks(offer, &[Hook::Revoke], login, &BTreeMap::new(), &self.control).await
            }
            // A provider takes back every login that is left before it goes.
            (None, Some((_, Phase::Destroying | Phase::Destroyed))) => Ok(()),
            (None, _) if holding.endpoint.is_none() && self.is_gone_whole(&holding.provider_id) => Ok(()),
            (None, _) => {
                Err(Diagnostic::error(Code::ProviderDown, format!("`{}` has no record to revoke by", holding.provider))
                    .into())
            }
        };
        match revoked {
            Ok(()) => self.session.edit(|app| app.revoked(user)),
            Err(errors)
                if errors.has(Code::ProviderDown)
                    || errors.has(Code::HookFailed)
                    || errors.has(Code::ImageUnavailable) =>
            {
                let summary =
                    format!("the login {user} of `{}` at `{}` is not revoked yet", app.address, holding.provider);
                let detail = format!("{errors}\nIt stays in the record. The next apply of either side tries again.");
                self.session.warn(Diagnostic::warning(Code::RevokePending, summary).detail(detail));
            }
            Err(errors) => return Err(errors),
        }
        Ok(())
    }

    /// Data that cannot be deleted from here is named, and left.
    pub async fn purge(&self, holding: &Holding) -> Result<()> {
        let records = self.host.record(&Key::Party(holding.provider.clone())).await?;
        if let Some(offer) =
            Offer::of(&records, holding).filter(|offer| offer.hook(&holding.socket, Hook::Purge).is_some())
        {
            self.host
                .run_hooks(offer, &[Hook::Purge], &Login::nobody(holding), &BTreeMap::new(), &self.control)
                .await?;
        } else if records.standing(&holding.provider).is_some_and(|(id, _)| id == holding.provider_id) {
            let warning = Diagnostic::warning(
                Code::Preserved,
                format!("`{}` at `{}` is not deleted", holding.name, holding.provider),
            );
            self.session.warn(warning.detail(
                "The provider is destroyed, or its socket has no `purge` hook. Delete it there, or purge the provider.",
            ));
        }
        self.session.edit(|app| app.holdings.retain(|other| other != holding));
        Ok(())
    }

    fn is_gone_whole(&self, provider_id: &str) -> bool {
        self.world.containers.iter().all(|found| found.owner() != Some(provider_id))
            && self.world.volumes.values().all(|found| found.owner() != Some(provider_id))
    }

    pub async fn deliver(&self, plug: &str, instance: &Instance) -> Result<()> {
        // From here until it has passed, nobody knows which login the app has stored.
        self.session.save(|app| drop(app.delivered.insert(plug.into(), String::new()))).await?;
        let ((_, command), edge) = (&self.goal.shape.on_change[plug], &self.goal.edges[plug]);

        let env = edge.outputs.iter().map(|(name, value)| (hook_variable(name), value.expose().into())).collect();
        let patience = self.control.patience(Duration::from_secs(5));
        loop {
            let exit = self.control.guard(self.host.runtime.exec(&self.id(instance), command, &env)).await?;
            if exit.is_success() {
                self.session.edit(|app| app.delivered.insert(plug.into(), edge.login_mark(&app.salt)));
                return Ok(());
            }
            if !patience.again().await? {
                let error = Diagnostic::error(
                    Code::HookFailed,
                    format!("`on_change` of the plug `{plug}` exited with {}", exit.code),
                );
                return Err(error.detail(tail(&exit.output)).on(&["integrations", plug]).into());
            }
        }
    }

    pub async fn switch_routes(&self) -> Result<()> {
        let (app, routes) = (self.session.app(), &self.goal.shape.routes);
        let moves = routes.iter().filter_map(|(key, new)| Some((app.routes.get(key)?, new)));
        let moves =
            moves.filter(|(old, new)| app.pending.is_some() && (&old.alias, old.port) != (&new.alias, new.port));
        for (old, new) in
            moves.map(|(old, new)| ((&new.alias, new.port), (old, new))).collect::<BTreeMap<_, _>>().into_values()
        {
            self.host.await_upstream(old, new, self.world, &self.control).await?;
        }
        self.session.save(|app| app.routes = routes.clone()).await?;
        self.host.sync_gateway(&self.control).await
    }
}
