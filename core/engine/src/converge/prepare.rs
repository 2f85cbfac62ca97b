//! Everything that comes before a change: the next spec, its rendering, and every reason to refuse it.
//! A preview and a converge both go through here, so they cannot disagree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::draft::Draft;
use plugwire_model::identity::Address;
use plugwire_model::inventory::Inventory;
use plugwire_model::operation::Operation;
use plugwire_model::plan::{Reason, empty_volumes};
use plugwire_model::record::{App, Image, Phase, Records, Spec};
use plugwire_model::render::{Rendered, render};
use plugwire_model::report::impact;
use plugwire_model::source::Bundle;
use plugwire_model::{adopt, check, conflicts, proposal};

use super::Request;
use crate::control::Control;
use crate::facts::Snapshot;
use crate::host::Host;
use crate::share::{entropy, lock};
use crate::source::Source;

/// A change that may go ahead.
pub struct Prepared {
    /// The record with the change's new logins and secrets, and no pending revision for it yet.
    pub app: App,
    pub rendered: Rendered,
    pub bundle: Arc<Bundle>,
    pub warnings: Diagnostics,
    /// What it takes over from a Compose project, and does to provisioned providers.
    pub reasons: Vec<Reason>,
    /// The providers to bring up first. If there are any, the rest was judged as if they were up.
    pub providers: Vec<Request>,
    /// Their records as they would then be.
    pub imagined: Vec<Arc<App>>,
}

/// What a change is judged against.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub snapshot: &'a Snapshot,
    /// The snapshot's records; in a preview, with the changes planned before this one.
    pub records: &'a Records,
    /// `None` in a preview, which asks the engine for no image.
    pub control: Option<&'a Control>,
    /// Providers that this converge has already brought up.
    pub provisioned: &'a [Address],
}

impl Prepared {
    /// The record as it would be once the change has been made.
    pub fn outcome(&self) -> Arc<App> {
        let mut app = self.app.clone();
        app.intend(&self.rendered.revision);
        app.commit();
        Arc::new(app)
    }
}

pub fn app_missing(address: &impl std::fmt::Display) -> Diagnostics {
    Diagnostic::error(Code::AppMissing, format!("`{address}` is not deployed on this target"))
        .detail("Check the name, tenant, environment and target. `plugwire ls` and a refresh show what is there.")
        .into()
}

impl Host {
    /// The record that the request applies to: the stored one, one recovered from what runs, or a new one.
    pub(crate) async fn starting_point(&self, request: &Request, scene: &Scene<'_>) -> Result<App> {
        if let Some(app) = scene.records.apps.get(&request.address) {
            return Ok(App::clone(app));
        }
        let change = &request.change;
        if !change.declares() {
            return Err(app_missing(&request.address).on(&["app"]));
        }
        let world = &scene.snapshot.world;
        let seed = change.restore().filter(|restore| restore.is_whole).map(|restore| restore.contents.seed());
        if let Some(seed) = seed.filter(|seed| world.traces_of(&request.address).is_none_or(|id| id == seed.id)) {
            return Ok(App { mode: self.docker.target.mode, ..seed });
        }
        let may_create = change.founds().is_some() || matches!(change, Change::Provision { source: Some(_), .. });
        let recovered = self.recover(&request.address, &change.secrets(), world).await?;
        recovered
            .or_else(|| may_create.then(|| self.new_app(&request.address)))
            .ok_or_else(|| app_missing(&request.address))
    }

    pub(crate) async fn prepare(
        &self,
        mut app: App,
        spec: Spec,
        request: &Request,
        scene: &Scene<'_>,
    ) -> Result<Prepared> {
        let (world, control, declares) = (&scene.snapshot.world, scene.control, request.change.declares());
        if !declares && app.pending.as_ref().is_some_and(|pending| !pending.spec.same_own_part(&spec)) {
            // Going on from the applied revision would be a rollback that nobody asked for.
            let error = Diagnostic::error(Code::AppUnfinished, format!("`{}` has an unfinished change", app.address));
            return Err(error.detail("Apply its own resource first.").into());
        }
        // Replacing the resource is how a user asks for what a tag means now.
        let keep_pins = !request.change.revives() || app.phase == Phase::Live;
        let mut records = Cow::Borrowed(scene.records);
        if !records.apps.contains_key(&app.address) && !app.is_blank() {
            records.to_mut().apps.insert(app.address.clone(), Arc::new(app.clone()));
        }
        request.change.take_charge(&mut app);

        let bundle = self.bundle(&app, &spec, request.source.as_ref()).await?;
        if let Change::Operate(Operation::Rollback { .. }) = request.change {
            self.check_way_back(&app, &bundle).await?;
        }
        let supply = self.supply(&app, &spec, &bundle, scene).await?;
        supply
            .imagined
            .iter()
            .for_each(|provider| drop(records.to_mut().apps.insert(provider.address.clone(), provider.clone())));
        let gateway = self.options.gateway.resolve(&records).settings;
        let mut draft = Draft::new(app, spec, &bundle, (&records, &supply.chosen), &gateway, &entropy())?;
        let reasons = [adopt::adopt(&mut draft, world)?, supply.reasons].concat();
        if request.source.as_ref().is_some_and(|source| source.is_mounted_by(&draft.app)) {
            adopt::refuse_live_data(&draft)?;
        }
        let inventory = match records.apps.contains_key(&draft.app.address) || !draft.edges.is_empty() {
            true => Inventory::of(&records, world),
            false => Inventory::default(),
        };
        let unused = check::unused_values(&draft.spec, &draft.project, &bundle);
        let judge = |images: &BTreeMap<String, Image>| {
            let rendered = render(&draft, images)?;
            let (app, goal) = (&draft.app, &rendered.revision);
            let mut found = conflicts::obstacles(app, goal, world, &gateway, draft.project.name.as_deref());
            found.extend(conflicts::claims(app, goal, &records, &gateway));
            found.extend(conflicts::abandoned_consumers(app, goal, &records));
            found.extend(empty_volumes(app, goal, world));
            found.extend(unused.clone());
            found.extend(check::engine_support(&draft.project, self.docker.version));
            found.extend(request.change.restore().map(|restore| restore.other_images(goal)).unwrap_or_default());
            let proposal = match request.change.restore() {
                Some(restore) => restore.proposal((app, &bundle), &rendered, (&records, world))?,
                None => proposal::of(app, goal),
            };
            let impact = impact(&inventory, &app.address.to_string(), &proposal, self.docker.now() as i64);
            found.keep(self.options.consent.check(&impact));
            let may_pass = |found: Diagnostic| {
                if control.is_none() && found.code.may_pass() { found.into_warning() } else { found }
            };
            found
                .map(may_pass)
                .finish()
                .map(|warnings| (rendered, warnings, impact.concerns.iter().any(|concern| concern.plug().is_none())))
        };

        // Judged first on what is known, so that nothing is pulled or built for a change that is refused.
        let assumed = draft
            .images()?
            .into_iter()
            .map(|(service, wanted)| (service.into(), draft.assumed(service, &wanted)))
            .collect();
        let mut judged = judge(&assumed)?;
        if let Some(control) = control.filter(|_| supply.providers.is_empty()) {
            control.report(&"get the images");
            let images = self.resolve_images(&draft, request.source.as_ref(), keep_pins, control).await?;
            if images != assumed {
                judged = judge(&images)?;
            }
            if request.change.restore().is_none_or(|restore| !restore.has_volumes()) {
                self.preflight(&draft, &judged.0.revision, world, control).await?;
            }
        }
        let (rendered, mut warnings, consented) = judged;
        warnings.extend(draft.warnings);
        warnings.extend(supply.warnings);
        adopt::settle_networks(&mut draft.app, &rendered.revision, world);
        let app = App { consented, ..draft.app };
        Ok(Prepared {
            app,
            rendered,
            bundle: bundle.clone(),
            warnings,
            reasons,
            providers: supply.providers,
            imagined: supply.imagined,
        })
    }

    pub(crate) async fn bundle(&self, app: &App, spec: &Spec, source: Option<&Source>) -> Result<Arc<Bundle>> {
        let digest = &spec.source.bundle;
        let at_hand = source.filter(|source| source.id.bundle == *digest).map(|source| source.bundle.clone());
        if let Some(bundle) = at_hand.or_else(|| lock(&self.planned).bundles.get(digest).cloned()) {
            return Ok(bundle);
        }
        self.blobs(app).get(digest).await?.map(Arc::new).ok_or_else(|| {
            Diagnostic::error(Code::RecordMissing, format!("the stored copy of the files of `{}` is gone", app.address))
                .detail("Apply the app's own resource with a change to its `source` or `files`.")
                .into()
        })
    }
}
