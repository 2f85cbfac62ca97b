//! Provisioned providers. They are in nobody's state, so their consumers report their drift and bring them up.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use plugwire_model::change::Change;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::edges::wanted_names;
use plugwire_model::identity::{Address, Party, Reference};
use plugwire_model::inventory::Inventory;
use plugwire_model::needs::{Choice, Chooser, Provision, check_distinct};
use plugwire_model::plan::{self, Reason};
use plugwire_model::record::{App, Phase, Records, Spec};
use plugwire_model::source::Bundle;

use crate::converge::{Request, Scene};
use crate::facts::Snapshot;
use crate::host::Host;

/// How an app's `auto` and `dedicated` plugs are to be provided for.
#[derive(Default)]
pub struct Supply {
    pub chosen: BTreeMap<String, Reference>,
    /// The providers that need a converge first.
    pub providers: Vec<Request>,
    /// Their records, and their own providers', as they would then be.
    pub imagined: Vec<Arc<App>>,
    pub reasons: Vec<Reason>,
    pub warnings: Diagnostics,
}

impl Host {
    /// Boxed, because a provider is prepared like any app, and may have needs of its own.
    pub(crate) fn supply<'a>(
        &'a self,
        app: &'a App,
        spec: &'a Spec,
        bundle: &'a Bundle,
        scene: &'a Scene,
    ) -> BoxFuture<'a, Result<Supply>> {
        Box::pin(async move {
            let mut supply = Supply::default();
            let mut providers = BTreeMap::new();
            for (plug, Choice { reference, provision }) in self.choose(app, spec, bundle, scene)? {
                if let (Reference::App { address, .. }, Some(provision)) = (&reference, provision) {
                    providers.insert(address.clone(), provision);
                }
                supply.chosen.insert(plug, reference);
            }
            for (address, provision) in providers {
                let request = self.provision_request(&address, provision, spec.settings.ephemeral)?;
                let reasons = self.unmet(&request, scene.snapshot, scene.records).await?;
                // Drift that a converge did not mend is the provider's to report, and no reason to go round again.
                let is_up = scene.records.apps.get(&address).is_some_and(|provider| provider.is_live());
                if reasons.is_empty() || is_up && scene.provisioned.contains(&address) {
                    continue;
                }
                let imagining = Scene { control: None, ..*scene };
                let provider = self.starting_point(&request, &imagining).await?;
                let (spec, _) = request.change.apply(&provider, false)?;
                let prepared = self.prepare(provider, spec, &request, &imagining).await?;
                supply.imagined.extend(prepared.imagined.iter().cloned().chain([prepared.outcome()]));
                supply.reasons.extend(prepared.reasons.into_iter().chain(reasons));
                supply.warnings.extend(prepared.warnings);
                supply.providers.push(request);
            }
            Ok(supply)
        })
    }

    fn choose(&self, app: &App, spec: &Spec, bundle: &Bundle, scene: &Scene) -> Result<BTreeMap<String, Choice>> {
        check_distinct(spec.needs())?;
        let rows = spec.all_rows().integrations;
        let mut chosen = BTreeMap::new();
        if !rows.values().any(|reference| matches!(reference, Reference::Provisioned { .. })) {
            return Ok(chosen);
        }
        // A recovered record is not stored yet, and says where the plugs are wired.
        let mut records = scene.records.clone();
        records.apps.insert(app.address.clone(), Arc::new(app.clone()));
        let (wiring, inventory) = (bundle.wiring()?, Inventory::of(&records, &scene.snapshot.world));
        let chooser = Chooser {
            inventory: &inventory,
            catalog: self.options.catalogs.entries()?,
            defaults: &self.options.defaults,
        };
        let mut errors = Diagnostics::default();
        for (plug, reference) in &rows {
            let Reference::Provisioned { placement, kind } = reference else { continue };
            let setting =
                if spec.rows.integrations.contains_key(plug) { &["integrations", plug][..] } else { &["needs"] };
            let closure =
                chooser.choose(&app.address, plug, &wanted_names(spec, &wiring, plug), *placement, kind.as_ref());
            chosen.extend(
                errors
                    .keep(closure.map_err(|error| error.on(setting)))
                    .map(|mut closure| (plug.clone(), closure.remove(0))),
            );
        }
        errors.finish().map(|_| chosen)
    }

    pub(crate) fn provision_request(
        &self,
        address: &Address,
        provision: Provision,
        ephemeral: bool,
    ) -> Result<Request> {
        let source = self.options.catalogs.source(&provision.kind, &self.options.images)?;
        let change =
            Change::Provision { provision, source: source.as_ref().map(|source| source.id.clone()), ephemeral };
        Ok(Request::new(address, change).with_source(source))
    }

    /// Why a provider needs a converge. Empty if it can be used as it is.
    async fn unmet(&self, request: &Request, snapshot: &Snapshot, records: &Records) -> Result<Vec<Reason>> {
        let party = Party::App(request.address.clone());
        let provider = records.apps.get(&request.address).filter(|provider| provider.phase == Phase::Live);
        let Some((provider, applied)) = provider.and_then(|provider| Some((provider, provider.applied.as_ref()?)))
        else {
            return Ok(vec![Reason::ProviderAbsent(party)]);
        };
        if provider.hold.is_some() {
            return Ok(Vec::new());
        }
        let drift = self.drift(&request.address, snapshot).await?;
        let is_outdated = request.change.apply(provider, false)?.0 != applied.spec;
        let drift = drift.into_iter().map(|reason| Reason::AtProvider(party.clone(), Box::new(reason)));
        Ok(drift.chain(is_outdated.then(|| Reason::ProviderOutdated(party.clone()))).collect())
    }

    /// The stored app's drift, with that of the providers that were provisioned for it.
    pub(crate) fn drift<'a>(
        &'a self,
        address: &'a Address,
        snapshot: &'a Snapshot,
    ) -> BoxFuture<'a, Result<Vec<Reason>>> {
        Box::pin(async move {
            let Some(app) = snapshot.world.records.apps.get(address) else { return Ok(Vec::new()) };
            snapshot.drift.get(app.id.clone()).get_or_try_init(|| self.find_drift(app, snapshot)).await.cloned()
        })
    }

    async fn find_drift(&self, app: &App, snapshot: &Snapshot) -> Result<Vec<Reason>> {
        let records = &snapshot.world.records;
        let mut drift = plan::drift(app, &snapshot.world, &self.facts(app, snapshot).await?, &self.options.gateway);
        let Some(applied) = app.serving() else { return Ok(drift) };
        let rows = applied.spec.all_rows().integrations;
        let is_chosen = |provider: &App| {
            let is_provisioned = |plug: &String| matches!(rows.get(plug), Some(Reference::Provisioned { .. }));
            applied.edges.iter().any(|(plug, edge)| edge.provider_id == provider.id && is_provisioned(plug))
        };
        let providers = records.provisioned_for(app).filter(|provider| is_chosen(provider));
        let providers: Vec<_> =
            providers.filter_map(|provider| Some((&provider.address, provider.provision.clone()?))).collect();
        for (address, provision) in providers {
            drift.extend(
                self.unmet(&self.provision_request(address, provision, app.ephemeral)?, snapshot, records).await?,
            );
        }
        Ok(drift)
    }
}
