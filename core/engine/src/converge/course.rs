//! Whether an app can converge now, or something else must happen first.

use std::sync::Arc;
use std::time::Duration;

use plugwire_model::conflicts;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::identity::{Address, Party};
use plugwire_model::record::{App, Key, Phase};
use plugwire_model::report::Interface;

use super::{Prepared, Request, Scene};
use crate::control::Patience;
use crate::host::Host;

/// How long a conflict is given to clear, as when a renamed resource's old self is deleted in the same apply.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same, while other runs are at work on the target.
const PATIENCE_WHILE_BUSY: Duration = Duration::from_secs(300);

/// What one attempt under the lease found to do.
pub(super) enum Course {
    Converge(Box<Prepared>),
    /// The app is destroyed, so the rows only lie dormant.
    Store(Box<App>),
    /// The record says that the app is on its way to these providers, so that nobody removes them meanwhile.
    Provision(Box<App>, Vec<Request>),
    WaitFor(Key),
    Yield(Address, plugwire_model::rows::PortKey),
}

impl Host {
    pub(super) async fn find_course(
        &self,
        request: &Request,
        scene: &Scene<'_>,
        patience: &Patience<'_>,
    ) -> Result<(Course, Diagnostics)> {
        let records = scene.records;
        let mut app = self.starting_point(request, scene).await?;
        request.change.admit(&app)?;
        let (spec, mut warnings) = request.change.apply(&app, self.options.strict_removals)?;
        if !request.change.declares() && app.serving().is_none() {
            *app.applied.as_mut().map_or(app.kept.get_or_insert_default(), |applied| &mut applied.spec) = spec;
            return Ok((Course::Store(Box::new(app)), warnings));
        }
        let prepared = self.prepare(app.clone(), spec, request, scene).await?;
        if !prepared.providers.is_empty() {
            app.set_out_for(
                prepared.providers.iter().map(|provider| Party::App(provider.address.clone())),
                records.now,
            );
            // Other consumers must know a provider for what it is while it waits for its own.
            app.provision = app.provision.or(prepared.app.provision);
            return Ok((Course::Provision(Box::new(app), prepared.providers), warnings));
        }
        let goal = &prepared.rendered.revision;
        let mut providers = goal
            .edges
            .values()
            .filter_map(|edge| if let Party::App(address) = &edge.provider { records.apps.get(address) } else { None });
        let changing =
            providers.find(|provider| provider.pending.is_some() && records.is_leased(&Key::app(&provider.address)));
        if let Some(provider) = changing.filter(|_| patience.waited() < PATIENCE_WHILE_BUSY) {
            return Ok((Course::WaitFor(Key::app(&provider.address)), warnings));
        }
        if let Some((released, port)) = conflicts::yielding(&prepared.app, goal, records).pop() {
            return Ok((Course::Yield(released, port), warnings));
        }
        warnings.extend(prepared.warnings.clone());
        Ok((Course::Converge(Box::new(prepared)), warnings))
    }

    /// Pauses and says so, if the errors are of the kind that another resource may clear and there is patience left.
    pub(crate) async fn waits_out(&self, errors: &Diagnostics, patience: &Patience<'_>) -> bool {
        let has_siblings = self.options.consent.interface == Interface::Terraform;
        if !has_siblings || !errors.0.iter().all(|found| !found.is_error() || found.code.may_pass()) {
            return false;
        }
        tokio::time::sleep((patience.waited() / 4).min(Duration::from_secs(1))).await;
        // A waiter holds a lease for a moment too, but has no pending revision.
        let is_at_work = |app: &Arc<App>, records: &plugwire_model::record::Records| {
            (app.pending.is_some() || app.phase == Phase::Destroying) && records.is_leased(&Key::app(&app.address))
        };
        let is_busy = async {
            self.records().await.is_ok_and(|records| records.apps.values().any(|app| is_at_work(app, &records)))
        };
        (patience.waited() < PATIENCE || patience.waited() < PATIENCE_WHILE_BUSY && is_busy.await)
            && patience.again().await.unwrap_or(false)
    }
}
