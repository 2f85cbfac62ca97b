//! Waiting for a service to be healthy, or for a job to finish.

use plugwire_model::code::Code;
use plugwire_model::compose::Condition;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::plan::Instance;

use super::run::Run;
use crate::docker::tail;
use crate::runtime::{Expected, Verdict};

impl Run<'_> {
    pub async fn await_ready(&self, instance: &Instance) -> Result<()> {
        let id = self.id(instance);
        let mut last_check = None;
        let shape = &self.goal.shape.services[&instance.service];
        let expected = Expected { is_job: shape.job, may_end: !self.is_depended_on(&instance.service) };
        let verdict = match self.host.runtime.watch(&id, expected, &self.control, &mut last_check).await {
            Ok(Verdict::Ready(fingerprint)) => {
                self.session.edit(|app| app.containers.insert(id, fingerprint));
                return Ok(());
            }
            Ok(Verdict::Finished(fingerprint)) => {
                self.session.edit(|app| app.jobs.insert(shape.hash.clone()));
                return self.session.save(|app| drop(app.containers.insert(id, fingerprint))).await;
            }
            Ok(Verdict::Failed(verdict)) => verdict,
            Err(errors) if errors.has(Code::Interrupted) && self.control.is_past_deadline() => {
                "was not ready within `timeouts`".into()
            }
            Err(errors) => return Err(errors),
        };
        let (kind, code) = if shape.job { ("job", Code::JobFailed) } else { ("service", Code::Unhealthy) };
        let address = self.session.edit(|app| app.address.clone());
        let check =
            last_check.map(|exit| format!("Its health check exited with {}:\n{}\n", exit.code, tail(&exit.output)));
        let detail = format!("{}Its log ends:\n{}", check.unwrap_or_default(), self.host.runtime.log_tail(&id).await);
        let summary = format!("the {kind} `{}` of `{address}` {verdict}", instance.service);
        Err(Diagnostics::from(Diagnostic::error(code, summary).detail(detail)))
    }

    /// Whether something needs the service to keep running, so that ending well is still a failure.
    fn is_depended_on(&self, service: &str) -> bool {
        let shape = &self.goal.shape;
        let mut waits = shape.services.values().filter_map(|other| other.depends_on.get(service));
        !shape.services[service].ports.is_empty()
            || shape.routes.values().any(|route| route.service == service)
            || shape.sockets.values().any(|socket| socket.service == service)
            || waits.any(|dependency| dependency.condition == Condition::Healthy)
    }
}
