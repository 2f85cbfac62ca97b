//! Looking without touching: what an app is like now, and what a change would do to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use plugwire_model::change::{Change, Claim, Declaration};
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::{Address, Party};
use plugwire_model::plan::{self, Reason};
use plugwire_model::record::{App, Body, Phase, Records};
use plugwire_model::rows::{Integrations, Token};
use plugwire_model::source::Bundle;

use crate::converge::{Prepared, Request, Scene};
use crate::host::Host;
use crate::share::lock;

/// What earlier previews of this process would make. A consumer is previewed after its provider, and so is judged
/// against a provider that does not exist yet.
#[derive(Default)]
pub struct Planned {
    /// The snapshot's records, with the planned ones over them.
    records: Option<Arc<Records>>,
    bodies: BTreeMap<Party, Body>,
    /// Those whose future could not be told, because their configuration is not fully known yet.
    unknown: Vec<Party>,
    pub bundles: BTreeMap<String, Arc<Bundle>>,
}

pub enum Inspection {
    Absent,
    /// Its containers or volumes are there, and its record is not.
    Unrecorded,
    Found {
        app: Arc<App>,
        drift: Vec<Reason>,
        /// Whether it is live, or its destroy has work left.
        is_present: bool,
    },
}

#[derive(Default)]
pub struct Preview {
    /// Whether a converge would do anything.
    pub acts: bool,
    pub consequences: Vec<Reason>,
    pub warnings: Diagnostics,
}

impl Host {
    pub async fn inspect(&self, address: &Address) -> Result<Inspection> {
        let snapshot = self.snapshot().await?;
        let world = &snapshot.world;
        let Some(app) = world.records.apps.get(address) else {
            return Ok(if world.traces_of(address).is_some() { Inspection::Unrecorded } else { Inspection::Absent });
        };
        let drift = plan::drift(app, world, &self.facts(app, &snapshot).await?, &self.options.gateway);
        let is_present = app.phase == Phase::Live
            || world.records.is_half_removed(&Party::App(address.clone()))
            || app.phase == Phase::Destroyed && world.records.is_sweep_owed(app);
        Ok(Inspection::Found { app: app.clone(), drift, is_present })
    }

    /// The records as this process last saw them, or has since made them.
    pub async fn known_records(&self) -> Result<Records> {
        Ok(self.snapshot().await?.world.records.clone())
    }

    /// Fails with whatever would make the converge fail before it changes anything. What another resource of the same
    /// apply may yet clear is only a warning. With `replacing`, the app is judged as if it had just been destroyed.
    pub async fn preview(&self, request: &Request, replacing: bool) -> Result<Preview> {
        let party = Party::App(request.address.clone());
        let previewed = self.try_preview(request, replacing).await;
        let errors = match previewed {
            Err(errors)
                if errors.0.iter().all(|found| {
                    !found.is_error() || found.code.may_pass() || self.depends_on_unknown(found, request)
                }) =>
            {
                errors
            }
            other => return other.map_err(|errors| self.mask(errors, request)),
        };
        let is_foreseen = |found: &Diagnostic| !self.depends_on_unknown(found, request);
        let warnings = Diagnostics(errors.0.into_iter().filter(is_foreseen).map(Diagnostic::into_warning).collect());
        if matches!(request.change, Change::Own { .. }) {
            self.plan_unknown(&party);
        }
        Ok(Preview { acts: true, consequences: Vec::new(), warnings })
    }

    async fn try_preview(&self, request: &Request, replacing: bool) -> Result<Preview> {
        let snapshot = self.snapshot().await?;
        let records = self.planned_records(&snapshot.world.records);
        let scene = Scene { world: &snapshot.world, records: &records, control: None };
        let mut app = self.starting_point(request, &scene).await?;
        if replacing && app.phase == Phase::Live && matches!(request.change, Change::Own { .. }) {
            app.phase = Phase::Released;
        }
        let (spec, mut warnings) = request.change.apply(&app, self.options.strict_removals)?;
        let is_own = matches!(request.change, Change::Own { .. });
        if !is_own && app.serving().is_none() {
            return Ok(Preview { acts: app.spec() != Some(&spec), warnings, ..Preview::default() });
        }
        let has_drift = is_own
            && !matches!(self.inspect(&request.address).await?, Inspection::Found { drift, .. } if drift.is_empty());
        let holds = matches!(&request.change, Change::Own { claim: Claim::Hold(title), .. } if *title == app.title);
        let acts = has_drift || app.spec() != Some(&spec) || is_own && !(holds && app.phase == Phase::Live);
        if !acts {
            return Ok(Preview { warnings, ..Preview::default() });
        }

        let before = app.clone();
        let Prepared { mut app, rendered, bundle, warnings: more, adopted } =
            self.prepare(app, spec, request, &scene).await?;
        warnings.extend(more);
        let consequences = [adopted, plan::consequences(&before, &rendered.revision, &records)].concat();
        lock(&self.planned).bundles.insert(rendered.revision.spec.source.bundle.clone(), bundle);
        app.pending = Some(rendered.revision);
        app.commit();
        self.plan_body(Party::App(request.address.clone()), Body::App(Arc::new(app)));
        Ok(Preview { acts, consequences, warnings })
    }

    /// Says that the party will be made or changed in ways that cannot be told yet.
    pub fn plan_unknown(&self, party: &Party) {
        lock(&self.planned).unknown.push(party.clone());
    }

    /// Whether a preview of this process has found that the party will be made or changed.
    pub fn is_planned(&self, party: &Party) -> bool {
        let planned = lock(&self.planned);
        planned.bodies.contains_key(party) || planned.unknown.contains(party)
    }

    pub(crate) fn plan_body(&self, party: Party, body: Body) {
        let mut planned = lock(&self.planned);
        planned.records.iter_mut().for_each(|records| Arc::make_mut(records).insert(body.clone()));
        planned.bodies.insert(party, body);
    }

    /// What has been done is in the next snapshot, and no longer a plan.
    pub(crate) fn plan_done(&self, party: &Party) {
        let mut planned = lock(&self.planned);
        planned.records = None;
        planned.bodies.remove(party);
        planned.unknown.retain(|other| other != party);
    }

    pub(crate) fn planned_records(&self, stored: &Records) -> Arc<Records> {
        let planned = &mut *lock(&self.planned);
        let overlay = || {
            let mut records = stored.clone();
            planned.bodies.values().for_each(|body| records.insert(body.clone()));
            Arc::new(records)
        };
        planned.records.get_or_insert_with(overlay).clone()
    }

    /// Whether the error is about an app or provider whose future is not known, and so may well not be one.
    fn depends_on_unknown(&self, error: &Diagnostic, request: &Request) -> bool {
        let is_unknown = |party: &Party| lock(&self.planned).unknown.contains(party);
        let (Change::Own { declaration: Declaration { tokens, .. }, .. } | Change::Guest { tokens, .. }) =
            &request.change
        else {
            return false;
        };
        let names_unknown = |token: &Token<Integrations>| match token {
            Token::Add(plug, reference) => {
                error.setting.get(1) == Some(plug)
                    && reference.party(&request.address.scope).is_some_and(|party| is_unknown(&party))
            }
            Token::Remove { .. } => false,
        };
        let is_guest = matches!(request.change, Change::Guest { .. });
        is_guest && is_unknown(&Party::App(request.address.clone())) || tokens.integrations.iter().any(names_unknown)
    }

    /// Masks the secrets of a request, which no record may hold yet.
    pub(crate) fn mask(&self, diagnostics: Diagnostics, request: &Request) -> Diagnostics {
        let Change::Own { declaration, .. } = &request.change else { return diagnostics };
        let mut redactor = plugwire_model::secret::Redactor::default();
        redactor.learn(declaration.secrets.values());
        redactor.diagnostics(diagnostics)
    }
}
