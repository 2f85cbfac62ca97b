//! Gathers what the core's reports are made from. It changes nothing.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::Party;
use plugwire_model::inventory::{Inventory, Measure, Node};
use plugwire_model::needs::Chooser;
use plugwire_model::report::{self, Footprint, Impact, Proposal, Receipt, Sketch};
use plugwire_model::shipping::Found;
use plugwire_model::world::{Container, Facts};
use plugwire_model::{plan, proposal};
use x509_parser::pem::Pem;

use crate::converge::{Request, app_missing};
use crate::facts::Snapshot;
use crate::host::Host;

impl Host {
    /// The inventory with what takes a closer look: drift, and certificates' dates.
    pub async fn inventory(&self) -> Result<Inventory> {
        let snapshot = self.snapshot().await?;
        let (world, mut inventory) = (&snapshot.world, snapshot.inventory().clone());
        let serving: Vec<_> = world.records.apps.values().filter(|app| app.serving().is_some()).collect();
        snapshot.visit(serving.len());
        let drifts: Vec<_> = serving.iter().map(|app| self.drift(&app.address, &snapshot)).collect();
        let (issued, drifts) = tokio::try_join!(self.issued_certificates(&snapshot), try_join_all(drifts))?;
        for (app, drift) in serving.into_iter().zip(drifts) {
            let Some(node) = inventory.nodes.get_mut(&app.address.to_string()) else { continue };
            node.pending = drift.iter().map(ToString::to_string).collect();
            for (key, route) in &app.routes {
                let own = route.tls.certificate.as_ref().map(|own| own.chain.as_bytes());
                let pem = own.or_else(|| issued.get(&key.hostname.replace('*', "wildcard_")).map(|pem| &**pem));
                node.certificates
                    .entry(key.hostname.clone())
                    .and_modify(|facts| facts.chain = validity(pem.unwrap_or_default()));
            }
        }
        Ok(inventory)
    }

    /// The same with the providers' memory in use, for which an engine may take a second.
    pub async fn measured_inventory(&self) -> Result<Inventory> {
        let (mut inventory, snapshot) = (self.inventory().await?, self.snapshot().await?);
        let providers = inventory
            .nodes
            .values_mut()
            .filter(|node| !node.sockets.is_empty() || node.id == plugwire_model::gateway::NAME);
        let measuring: Vec<_> = providers.map(|node| self.measure(node, &snapshot)).collect();
        stream::iter(measuring).buffer_unordered(32).try_collect::<()>().await?;
        Ok(inventory)
    }

    async fn measure(&self, node: &mut Node, snapshot: &Snapshot) -> Result<()> {
        let running =
            snapshot.world.containers.iter().filter(|found| found.owner() == Some(&node.id) && found.state.is_up());
        let asking: Vec<_> = running.map(|container| self.memory(container)).collect();
        let used: Vec<_> = stream::iter(asking).buffered(8).try_collect().await?;
        if let Some(value) = used.iter().copied().sum::<Option<u64>>().filter(|_| !used.is_empty()) {
            node.memory = Measure::Measured { value, source: "the engine's container statistics".into() };
        }
        Ok(())
    }

    /// A Swarm's manager does not know what its other nodes use.
    async fn memory(&self, container: &Container) -> Result<Option<u64>> {
        if container.scheduled.is_some() { Ok(None) } else { self.docker.memory(&container.id).await }
    }

    /// The PEM chains that the gateway has obtained, by hostname.
    async fn issued_certificates(&self, snapshot: &Snapshot) -> Result<BTreeMap<String, plugwire_model::files::Bytes>> {
        let Some(gateway) = snapshot.world.gateway().and_then(Container::local) else {
            return Ok(BTreeMap::new());
        };
        let files = self.docker.download(gateway, "/data/caddy/certificates", 64 << 20).await?.unwrap_or_default();
        let chain = |(path, found): (String, Found)| match found {
            Found::File(pem) => Some((path.rsplit('/').next()?.strip_suffix(".crt")?.to_owned(), pem)),
            _ => None,
        };
        Ok(files.into_iter().filter_map(chain).collect())
    }

    pub fn footprint(&self, inventory: &Inventory, sketch: Option<&Sketch>) -> Result<Footprint> {
        report::footprint(
            &Chooser { inventory, catalog: self.options.catalogs.entries()?, defaults: &self.options.defaults },
            sketch,
        )
    }

    pub fn impact(&self, inventory: &Inventory, party: &Party, proposal: &Proposal) -> Result<Impact> {
        let subject = party.to_string();
        if !inventory.nodes.contains_key(&subject) {
            return Err(app_missing(party));
        }
        if let Proposal::Change { plugs, .. } = proposal {
            let is_wired =
                |plug: &String| inventory.nodes[&subject].plugs.get(plug).is_some_and(|it| it.provider.is_some());
            if let Some((plug, _)) = plugs.iter().find(|(plug, to)| to.is_none() && !is_wired(plug)) {
                let error =
                    Diagnostic::error(Code::PlugUnknown, format!("the plug `{plug}` of `{party}` is not wired"));
                return Err(error.detail("Name a plug of the app that is wired.").on(&["plug"]).into());
            }
        }
        Ok(report::impact(inventory, &subject, proposal, self.docker.now() as i64))
    }

    /// Fails unless the proposal needs no consent, or has it.
    pub async fn check_consent(&self, party: &Party, proposal: &Proposal) -> Result<()> {
        let snapshot = self.snapshot().await?;
        self.options.consent.check(&report::impact(
            snapshot.inventory(),
            &party.to_string(),
            proposal,
            self.docker.now() as i64,
        ))
    }

    /// Rows are taken away even from an app that cannot be prepared, so their consent is checked apart from that.
    pub async fn check_withdrawal(&self, request: &Request) -> Result<()> {
        let snapshot = self.snapshot().await?;
        let Some(app) = snapshot.world.records.apps.get(&request.address) else { return Ok(()) };
        let Ok((spec, _)) = request.change.apply(app, false) else { return Ok(()) };
        self.check_consent(&Party::App(request.address.clone()), &proposal::withdrawal(app, &spec)).await
    }

    /// Warns if destroying the party deletes data, or leaves it serving consumers that this plan does not destroy.
    pub async fn preview_destroy(&self, party: &Party) -> Result<Diagnostics> {
        let snapshot = self.snapshot().await?;
        let (inventory, name) = (snapshot.inventory(), party.to_string());
        let destroyed = self.plan_destroyed(&name);
        let is_kept = |consumer: &String| !destroyed.contains(consumer);
        let planned = snapshot.providers(&self.options.consent).action(&name);
        let is_in_use = planned.is_some_and(|planned| planned.consumers.iter().any(is_kept));
        if !is_in_use && !inventory.nodes.get(&name).is_some_and(|node| node.ephemeral) {
            return Ok(Diagnostics::default());
        }
        let impact = self.impact(inventory, party, &Proposal::Destroy)?;
        let is_notable = is_in_use || impact.deletes();
        let warning =
            Diagnostic::warning(Code::Consequences, format!("what destroying `{party}` does, as things stand"));
        Ok(Diagnostics(Vec::from_iter(is_notable.then(|| warning.detail(impact.to_string())))))
    }

    /// From the listings alone: the converge has just run the closer checks itself.
    pub(crate) fn receipt(&self, party: &Party, wanted: Option<&str>, snapshot: &Snapshot) -> Receipt {
        let (world, name, mut inventory) = (&snapshot.world, party.to_string(), snapshot.inventory().clone());
        let app = if let Party::App(address) = party { world.records.apps.get(address) } else { None };
        if let Some((app, node)) =
            app.filter(|app| app.revisions().next().is_some()).zip(inventory.nodes.get_mut(&name))
        {
            node.pending = plan::drift(app, world, &Facts::default(), &self.options.gateway)
                .iter()
                .map(ToString::to_string)
                .collect();
        }
        report::receipt(&inventory, &name, wanted)
    }
}

/// The first and last moment of each certificate in a chain.
fn validity(pem: &[u8]) -> Vec<(i64, i64)> {
    let span = |block: Pem| {
        block
            .parse_x509()
            .ok()
            .map(|parsed| (parsed.validity().not_before.timestamp(), parsed.validity().not_after.timestamp()))
    };
    Pem::iter_from_buffer(pem).map_while(std::result::Result::ok).filter_map(span).collect()
}
