//! Waiting for a service to be healthy, or for a job to finish.
//!
//! The engine first runs a health check after its interval, often 10 or 30 s. Plugwire runs the same command at
//! once and often, and leaves it to the engine only to say when a container has failed for good.

use std::collections::BTreeMap;
use std::time::Duration;

use bollard::models::{ContainerInspectResponse, ContainerStateStatusEnum as Status, HealthStatusEnum};
use plugwire_model::code::Code;
use plugwire_model::compose::Condition;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::plan::Instance;
use tokio::time::{Instant, timeout};

use super::run::Run;
use crate::docker::{Exit, tail};
use crate::facts::fingerprint;

/// How long a service with no check must stay up; longer once it has been seen to crash.
const WATCH: Duration = Duration::from_secs(1);
/// Many apps crash a few times while what they need starts. The engine's back-off spreads six over 6 s.
const CRASH_LOOP: i64 = 6;
/// The engine's own default.
const CHECK_LIMIT: Duration = Duration::from_secs(30);

impl Run<'_> {
    pub async fn await_ready(&self, instance: &Instance) -> Result<()> {
        let id = self.id(instance);
        let mut last_check = None;
        let verdict = match self.watch(&id, instance, &mut last_check).await {
            Ok(None) => return Ok(()),
            Ok(Some(verdict)) => verdict,
            Err(errors) if errors.has(Code::Interrupted) && self.control.is_past_deadline() => {
                "was not ready within `timeouts`".into()
            }
            Err(errors) => return Err(errors),
        };
        let kind = if self.goal.shape.services[&instance.service].job { "job" } else { "service" };
        let address = self.session.edit(|app| app.address.clone());
        let check =
            last_check.map(|exit| format!("Its health check exited with {}:\n{}\n", exit.code, tail(&exit.output)));
        let detail = format!("{}Its log ends:\n{}", check.unwrap_or_default(), self.host.docker.log_tail(&id).await);
        let summary = format!("the {kind} `{}` of `{address}` {verdict}", instance.service);
        Err(Diagnostics::from(Diagnostic::error(Code::Unhealthy, summary).detail(detail)))
    }

    /// Gives what is wrong with the container, or `None` once it is ready.
    async fn watch(&self, id: &str, instance: &Instance, last_check: &mut Option<Exit>) -> Result<Option<String>> {
        let shape = &self.goal.shape.services[&instance.service];
        let patience = self.control.all_patience();
        let mut first_count = None;
        let mut steady = (0, Instant::now());
        loop {
            let Some(found) = self.host.docker.inspect(id).await? else { return Ok(Some("was removed".into())) };
            let state = found.state.clone().unwrap_or_default();
            let count = found.restart_count.unwrap_or(0);
            let crashes = count - *first_count.get_or_insert(count);
            let (code, check) = (state.exit_code.unwrap_or(-1), check_command(&found));
            let killed = if state.oom_killed == Some(true) { ", out of memory" } else { "" };
            if steady.0 != count || state.status != Some(Status::RUNNING) {
                steady = (count, Instant::now());
            }
            let is_ready = match state.status {
                Some(Status::EXITED)
                    if code == 0 && (shape.job || check.is_none() && !self.is_depended_on(&instance.service)) =>
                {
                    let record = |app: &mut plugwire_model::record::App| {
                        app.jobs.insert(shape.hash.clone());
                        app.containers.insert(id.into(), fingerprint(&found));
                    };
                    return self.session.save(record).await.map(|()| None);
                }
                Some(Status::EXITED | Status::DEAD) => return Ok(Some(format!("exited with code {code}{killed}"))),
                Some(Status::RESTARTING) if crashes >= CRASH_LOOP => {
                    return Ok(Some(format!("keeps crashing, last with exit code {code}{killed}")));
                }
                Some(Status::RUNNING) if !shape.job => match check {
                    None => steady.1.elapsed() >= if count == 0 { WATCH } else { 3 * WATCH },
                    Some((command, limit)) => {
                        let hung = || Ok(Exit { code: -1, output: "It timed out.".into() });
                        let no_env = BTreeMap::new();
                        let checking = async {
                            timeout(limit, self.host.docker.exec(id, &command, &no_env))
                                .await
                                .unwrap_or_else(|_| hung())
                        };
                        let passed = last_check.insert(self.control.guard(checking).await?).is_success();
                        if !passed && state.health.and_then(|health| health.status) == Some(HealthStatusEnum::UNHEALTHY)
                        {
                            return Ok(Some("is unhealthy".into()));
                        }
                        passed
                    }
                },
                _ => false,
            };
            if is_ready {
                self.session.edit(|app| app.containers.insert(id.into(), fingerprint(&found)));
                return Ok(None);
            }
            patience.again().await?;
        }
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

/// The container's health check, as the engine merged it with the image's, and how long it may take.
fn check_command(container: &ContainerInspectResponse) -> Option<(Vec<String>, Duration)> {
    let config = container.config.as_ref()?;
    let check = config.healthcheck.as_ref()?;
    let (kind, words) = check.test.as_ref()?.split_first()?;
    let command = match &**kind {
        "CMD" => words.to_vec(),
        "CMD-SHELL" => {
            let shell = config.shell.clone().filter(|shell| !shell.is_empty());
            [shell.unwrap_or(vec!["/bin/sh".into(), "-c".into()]), words.to_vec()].concat()
        }
        _ => return None,
    };
    Some((
        command,
        check.timeout.filter(|nanos| *nanos > 0).map_or(CHECK_LIMIT, |nanos| Duration::from_nanos(nanos as u64)),
    ))
}
