//! Looking without touching: what an app is like now, and what a change would do to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plugwire_model::change::{Change, Claim};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::Severity;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::identity::{Address, Party};
use plugwire_model::plan::{self, Reason};
use plugwire_model::record::{App, Body, Connection, Phase, Records};
use plugwire_model::rows::{Integrations, Token};
use plugwire_model::source::Bundle;

use crate::converge::{Request, Scene};
use crate::facts::Snapshot;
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
    destroyed: BTreeSet<String>,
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
        warnings: Diagnostics,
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
        snapshot.visit(1);
        let (drift, is_present) = self.full_drift(app, &snapshot).await?;
        let unchecked = |plug: String| {
            Diagnostic::warning(Code::HookFailed, format!("the login of plug `{plug}` of `{address}` could not be checked"))
                .detail("Its provider's `logins` hook fails, or its `verify` hook hangs. Until that is mended, a lost login goes unseen.")
        };
        let warnings =
            Diagnostics(self.facts(app, &snapshot).await?.unchecked_logins.into_iter().map(unchecked).collect());
        Ok(Inspection::Found { app: app.clone(), drift, is_present, warnings })
    }

    /// All that an apply of the app would mend, and whether it is present.
    pub(crate) async fn full_drift(&self, app: &App, snapshot: &Snapshot) -> Result<(Vec<Reason>, bool)> {
        let address = &app.address;
        let (party, leaving) = (Party::App(address.clone()), snapshot.leaving(&self.options.consent));
        let is_half_removed = app.phase == Phase::Destroying || app.sweeping || leaving.contains(&party);
        // A run may have died between this app leaving a provider and that provider's removal.
        let is_neighbour = |other: &Party| matches!(other, Party::App(other) if other.scope == address.scope && app.phase == Phase::Live);
        let owes_sweep = leaving.iter().any(|other| app.departed.contains(other) || is_neighbour(other));
        let mut drift = self.drift(address, snapshot).await?;
        drift.extend(
            [(is_half_removed, Reason::Unfinished), (owes_sweep, Reason::SweepPending)]
                .into_iter()
                .filter_map(|(is_so, reason)| is_so.then_some(reason)),
        );
        drift.dedup();
        let is_present = app.phase == Phase::Live && app.provision.is_none()
            || is_half_removed
            || app.phase == Phase::Destroyed && owes_sweep;
        Ok((drift, is_present))
    }

    /// The connection, if it is live or its destroy has work left.
    pub async fn connection(&self, party: &Party) -> Result<Option<Arc<Connection>>> {
        let snapshot = self.snapshot().await?;
        let is_present = |found: &&Arc<Connection>| {
            found.phase == Phase::Live || snapshot.leaving(&self.options.consent).contains(party)
        };
        Ok(snapshot.world.records.connections.get(party).filter(is_present).cloned())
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

    /// A preview of a change that is made alone, so that nothing else will clear its way.
    pub async fn rehearse(&self, request: &Request) -> Result<Preview> {
        let preview = self.preview(request, false).await;
        self.plan_done(&Party::App(request.address.clone()));
        let raise = |found: Diagnostic| match found.code.may_pass() || found.code == Code::AppUnfinished {
            true => Diagnostic { severity: Severity::Error, ..found },
            false => found,
        };
        preview.and_then(|preview| Ok(Preview { warnings: preview.warnings.map(raise).finish()?, ..preview }))
    }

    async fn try_preview(&self, request: &Request, replacing: bool) -> Result<Preview> {
        let snapshot = self.snapshot().await?;
        let records = self.planned_records(&snapshot.world.records);
        let scene = Scene { snapshot: &snapshot, records: &records, control: None, provisioned: &[] };
        let mut app = self.starting_point(request, &scene).await?;
        if replacing && app.phase == Phase::Live && matches!(request.change, Change::Own { .. }) {
            app.phase = Phase::Released;
        }
        let (spec, mut warnings) = request.change.apply(&app, self.options.strict_removals)?;
        let is_own = matches!(request.change, Change::Own { .. });
        if !request.change.declares() && app.serving().is_none() {
            return Ok(Preview { acts: app.spec() != Some(&spec), warnings, ..Preview::default() });
        }
        let is_recorded = snapshot.world.records.apps.contains_key(&request.address);
        let has_drift =
            is_own && (!is_recorded || app.hold.is_none() && !self.full_drift(&app, &snapshot).await?.0.is_empty());
        let holds = matches!(&request.change, Change::Own { claim: Claim::Hold(title), .. } if *title == app.title);
        let acts = has_drift
            || matches!(request.change, Change::Operate(_))
            || app.spec() != Some(&spec)
            || is_own && !(holds && app.phase == Phase::Live);
        if let Err(refusal) = request.change.admit(&app) {
            // Only this app's apply fails, so that the others go on.
            warnings.extend(refusal.map(Diagnostic::into_warning));
            return Ok(Preview { acts, warnings, ..Preview::default() });
        }
        if !acts {
            return Ok(Preview { warnings, ..Preview::default() });
        }

        let before = app.clone();
        let prepared = self.prepare(app, spec, request, &scene).await?;
        let goal = &prepared.rendered.revision;
        warnings.extend(prepared.warnings.clone());
        let mended = |reason: &Reason| match reason {
            Reason::AtProvider(..) => Reason::Mended(Box::new(reason.clone())),
            _ => reason.clone(),
        };
        let mut consequences: Vec<_> =
            prepared.reasons.iter().map(mended).chain(plan::consequences(&before, goal, &records)).collect();
        lock(&self.planned).bundles.insert(goal.spec.source.bundle.clone(), prepared.bundle.clone());
        self.plan_body(Party::App(request.address.clone()), Body::App(prepared.outcome()));
        if !goal.shape.sockets.is_empty() {
            consequences.extend(plan::consumers_following(&before.id, &self.planned_records(&snapshot.world.records)));
        }
        consequences.extend(plan::outgrown(goal, &self.planned_records(&snapshot.world.records), &snapshot.world));
        if !goal.shape.routes.is_empty() && self.would_replace_gateway(&snapshot.world) {
            consequences.push(Reason::GatewayRestarts);
        }
        Ok(Preview { acts, consequences, warnings })
    }

    /// Says that the party will be made or changed in ways that cannot be told yet.
    pub fn plan_unknown(&self, party: &Party) {
        lock(&self.planned).unknown.push(party.clone());
    }

    /// Notes that the app or connection is to be destroyed, and gives all that are so far.
    pub(crate) fn plan_destroyed(&self, name: &str) -> BTreeSet<String> {
        let mut planned = lock(&self.planned);
        planned.destroyed.insert(name.into());
        planned.destroyed.clone()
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
        let Some(tokens) = request.change.tokens() else { return false };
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
        let mut redactor = plugwire_model::secret::Redactor::default();
        redactor.learn(request.change.secrets().values());
        redactor.diagnostics(diagnostics)
    }
}
