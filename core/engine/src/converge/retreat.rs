//! What happens after a change fails.

use std::sync::Arc;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::draft::Draft;
use plugwire_model::plan::{plan, rollback_hazard};
use plugwire_model::record::{App, OnFailure, Phase, Revision};
use plugwire_model::render::render;

use super::Request;
use super::run::{Run, Session};
use crate::control::Control;
use crate::host::Host;

impl Host {
    /// Goes back to how things were, where that is safe, and says what became of the app. `phase` is the one that it
    /// was serving in, if it was.
    pub(super) async fn retreat(
        self: &Arc<Self>,
        session: &Session,
        phase: Option<Phase>,
        request: &Request,
        cause: &Diagnostics,
        control: &Control,
    ) -> Diagnostics {
        // Without the engine or the lease nothing can be done. The pending revision tells the next run.
        if cause.has(Code::EngineUnreachable) || cause.has(Code::LeaseLost) {
            return Diagnostics::default();
        }
        let (app, control) = (session.app(), control.for_undoing());
        let halted = |why: String| {
            Diagnostic::error(Code::RollbackHalted, format!("`{}` was not rolled back", app.address)).detail(why)
        };
        let retreating = async {
            let policy = app.pending.as_ref().map(|pending| pending.spec.settings.on_failure).unwrap_or_default();
            match app.applied.as_ref().filter(|_| phase.is_some()) {
                None if app.inherited => self.step_back(session, &control).await.map(|why| why.map(halted)),
                None => self.take_down(session, &control).await.map(|()| None),
                Some(_) if policy == OnFailure::Halt => {
                    Ok(Some(halted("`on_failure` is \"halt\". Mend the cause and apply again.".into())))
                }
                Some(applied) => {
                    let snapshot = self.observe().await?;
                    if let Some(service) =
                        rollback_hazard(&app, &snapshot.world).filter(|_| policy != OnFailure::Rollback)
                    {
                        return Ok(Some(halted(hazard(service))));
                    }
                    self.roll_back(session, applied, phase, request, &control).await?;
                    let summary = format!("`{}` was rolled back, and its previous revision is serving", app.address);
                    Ok(Some(Diagnostic::warning(Code::RolledBack, summary)))
                }
            }
        };
        let said = retreating
            .await
            .unwrap_or_else(|errors: Diagnostics| Some(halted(format!("Going back failed too:\n{errors}"))));
        Diagnostics(said.into_iter().collect())
    }

    async fn roll_back(
        self: &Arc<Self>,
        session: &Session,
        applied: &Revision,
        phase: Option<Phase>,
        request: &Request,
        control: &Control,
    ) -> Result<()> {
        let app = session.app();
        let bundle = self.bundle(&app, &applied.spec, request.source.as_ref()).await?;
        let images =
            applied.shape.services.iter().map(|(name, service)| (name.clone(), service.image.clone())).collect();
        let rendered = render(&Draft::again(app, applied, &bundle)?, &images)?;
        let back = |app: &mut App| {
            app.abandon();
            app.opened.clear();
            app.phase = phase.unwrap_or(app.phase);
        };
        session.save(back).await?;
        let (snapshot, app) = (self.observe().await?, session.app());
        let facts = self.facts(&app, &snapshot).await?;
        let mut run = Run::new(session, applied, &snapshot.world, control);
        (run.rendered, run.request) = (Some(&rendered), Some(request));
        run.execute(&plan(&app, applied, &snapshot.world, &facts)).await?;
        session.sweep().await
    }

    /// Puts back containers that ran before there was a record. Gives the reason if it does not.
    async fn step_back(self: &Arc<Self>, session: &Session, control: &Control) -> Result<Option<String>> {
        let (snapshot, app) = (self.observe().await?, session.app());
        let plan = match plugwire_model::plan::step_back(&app, &snapshot.world) {
            Ok(plan) => plan,
            Err(service) => return Ok(Some(hazard(&service))),
        };
        Run::new(session, &Revision::default(), &snapshot.world, control).execute(&plan).await?;
        // Containers of its own that are left are from before a lost record, and go on serving.
        if app.adopted.project.is_some() && self.runtime.containers_of(&app.id).await?.is_empty() {
            session.edit(App::disown);
            self.take_down(session, control).await?;
        }
        Ok(None)
    }
}

fn hazard(service: &str) -> String {
    format!(
        "A newer image has opened the data of the service `{service}`, and may have changed its format. Starting the \
         old image on it could destroy it, so the service stays down. Mend the cause and apply again. If the data is \
         untouched or restored, go back by applying the old configuration, or set on_failure = \"rollback\"."
    )
}
