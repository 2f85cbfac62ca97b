//! Everything that comes before a change: the next spec, its rendering, and every reason to refuse it.
//! A preview and a converge both go through here, so they cannot disagree.

use std::collections::BTreeMap;
use std::sync::Arc;

use plugwire_model::change::{Change, Claim};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::draft::Draft;
use plugwire_model::identity::Address;
use plugwire_model::plan::{Reason, empty_volumes};
use plugwire_model::record::{App, Image, Phase, Records, Spec};
use plugwire_model::render::{Rendered, render};
use plugwire_model::source::Bundle;
use plugwire_model::world::World;
use plugwire_model::{adopt, check, conflicts};

use super::Request;
use crate::control::Control;
use crate::host::Host;
use crate::share::{entropy, lock};

/// A change that may go ahead.
pub struct Prepared {
    /// The record with the change's new logins and secrets, and no pending revision for it yet.
    pub app: App,
    pub rendered: Rendered,
    pub bundle: Arc<Bundle>,
    pub warnings: Diagnostics,
    /// What it takes over from a Compose project.
    pub adopted: Vec<Reason>,
}

/// What a change is judged against.
pub struct Scene<'a> {
    pub world: &'a World,
    /// The world's records; in a preview, with the changes planned before this one.
    pub records: &'a Records,
    /// `None` in a preview, which asks the engine for no image.
    pub control: Option<&'a Control>,
}

pub fn app_missing(address: &Address) -> Diagnostics {
    Diagnostic::error(Code::AppMissing, format!("`{address}` is not deployed on this target"))
        .detail("Check the name, tenant, environment and target. If it was removed, plan again with a refresh.")
        .into()
}

impl Host {
    /// The record that the request applies to: the stored one, one recovered from what runs, or a new one.
    pub(crate) async fn starting_point(&self, request: &Request, scene: &Scene<'_>) -> Result<App> {
        if let Some(app) = scene.records.apps.get(&request.address) {
            return Ok(App::clone(app));
        }
        let Change::Own { claim, declaration } = &request.change else {
            return Err(app_missing(&request.address).on(&["app"]));
        };
        match (self.recover(&request.address, &declaration.secrets, scene.world).await?, claim) {
            (Some(recovered), _) => Ok(recovered),
            (None, Claim::Create(_)) => Ok(App::new(request.address.clone(), &entropy())),
            (None, Claim::Hold(_)) => Err(app_missing(&request.address)),
        }
    }

    pub(crate) async fn prepare(
        &self,
        mut app: App,
        spec: Spec,
        request: &Request,
        scene: &Scene<'_>,
    ) -> Result<Prepared> {
        let Scene { world, records, control } = *scene;
        let is_own = matches!(request.change, Change::Own { .. });
        if !is_own && app.pending.as_ref().is_some_and(|pending| !pending.spec.same_own_part(&spec)) {
            // Going on from the applied revision would be a rollback that nobody asked for.
            let error = Diagnostic::error(Code::AppUnfinished, format!("`{}` has an unfinished change", app.address));
            return Err(error.detail("Apply its own resource first.").into());
        }
        // Replacing the resource is how a user asks for what a tag means now.
        let keep_pins = !is_own || app.phase == Phase::Live;
        if is_own && app.phase != Phase::Live {
            (app.phase, app.title.token) = (Phase::Live, String::new());
            app.yielded.clear();
        }

        let bundle = self.bundle(&app, &spec, request).await?;
        let gateway = self.options.gateway.resolve(records).settings;
        let mut draft = Draft::new(app, spec, &bundle, records, &gateway, &entropy())?;
        let adopted = adopt::adopt(&mut draft, world)?;
        if request.source.as_ref().is_some_and(|source| source.is_mounted_by(&draft.app)) {
            adopt::refuse_live_data(&draft)?;
        }
        let judge = |images: &BTreeMap<String, Image>| {
            let rendered = render(&draft, images)?;
            let (app, goal) = (&draft.app, &rendered.revision);
            let mut found = conflicts::obstacles(app, goal, world, &gateway, draft.project.name.as_deref());
            found.extend(conflicts::claims(app, goal, records, &gateway));
            found.extend(conflicts::abandoned_consumers(app, goal, records));
            found.extend(empty_volumes(app, goal, world));
            found.extend(check::engine_support(&draft.project, self.docker.version));
            let may_pass = |found: Diagnostic| {
                if control.is_none() && found.code.may_pass() { found.into_warning() } else { found }
            };
            found.map(may_pass).finish().map(|warnings| (rendered, warnings))
        };

        // Judged first on what is known, so that nothing is pulled or built for a change that is refused.
        let known = |(service, wanted): (&str, _)| {
            (service.into(), draft.pinned(service, &wanted).unwrap_or_else(|| wanted.unresolved()))
        };
        let assumed: BTreeMap<_, _> = draft.images()?.into_iter().map(known).collect();
        let (mut rendered, mut warnings) = judge(&assumed)?;
        if let Some(control) = control {
            let images = self.resolve_images(&draft, request.source.as_ref(), keep_pins, control).await?;
            if images != assumed {
                (rendered, warnings) = judge(&images)?;
            }
        }
        warnings.extend(draft.warnings);
        adopt::settle_networks(&mut draft.app, &rendered.revision, world);
        Ok(Prepared { app: draft.app, rendered, bundle: bundle.clone(), warnings, adopted })
    }

    pub(crate) async fn bundle(&self, app: &App, spec: &Spec, request: &Request) -> Result<Arc<Bundle>> {
        let (digest, source) = (&spec.source.bundle, request.source.as_ref());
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
