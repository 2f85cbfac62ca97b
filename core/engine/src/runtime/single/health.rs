//! The engine first runs a health check after its interval, often 10 or 30 s. Plugwire runs the same command at
//! once and often, and leaves it to the engine only to say when a container has failed for good.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bollard::models::{ContainerInspectResponse, ContainerStateStatusEnum as Status, HealthStatusEnum};
use plugwire_model::diagnostic::Result;
use plugwire_model::digest;
use tokio::time::timeout;

use crate::control::Control;
use crate::docker::{Docker, Exit};
use crate::runtime::{Expected, Verdict, WATCH};

/// Many apps crash a few times while what they need starts. The engine's back-off spreads six over 6 s.
const CRASH_LOOP: i64 = 6;
/// The engine's own default.
const CHECK_LIMIT: Duration = Duration::from_secs(30);

pub(super) async fn watch(
    docker: &Docker,
    id: &str,
    expected: Expected,
    control: &Control,
    last_check: &mut Option<Exit>,
) -> Result<Verdict> {
    let patience = control.all_patience();
    let mut first_count = None;
    let mut steady = (0, Instant::now());
    loop {
        let Some(found) = docker.inspect(id).await? else { return Ok(Verdict::Failed("was removed".into())) };
        let state = found.state.clone().unwrap_or_default();
        let count = found.restart_count.unwrap_or(0);
        let crashes = count - *first_count.get_or_insert(count);
        let (code, check) = (state.exit_code.unwrap_or(-1), check_command(&found));
        let killed = if state.oom_killed == Some(true) { ", out of memory" } else { "" };
        if steady.0 != count || state.status != Some(Status::RUNNING) {
            steady = (count, Instant::now());
        }
        let is_ready = match state.status {
            Some(Status::EXITED) if code == 0 && (expected.is_job || check.is_none() && expected.may_end) => {
                return Ok(Verdict::Finished(fingerprint(&found)));
            }
            Some(Status::EXITED | Status::DEAD) => {
                return Ok(Verdict::Failed(format!("exited with code {code}{killed}")));
            }
            Some(Status::RESTARTING) if crashes >= CRASH_LOOP => {
                return Ok(Verdict::Failed(format!("keeps crashing, last with exit code {code}{killed}")));
            }
            Some(Status::RUNNING) if !expected.is_job => match check {
                None => steady.1.elapsed() >= if count == 0 { WATCH } else { 3 * WATCH },
                Some(check) => {
                    let passed = last_check.insert(control.guard(run_check(docker, id, check)).await?).is_success();
                    if !passed && state.health.and_then(|health| health.status) == Some(HealthStatusEnum::UNHEALTHY) {
                        return Ok(Verdict::Failed("is unhealthy".into()));
                    }
                    passed
                }
            },
            _ => false,
        };
        if is_ready {
            return Ok(Verdict::Ready(fingerprint(&found)));
        }
        patience.again().await?;
    }
}

async fn run_check(docker: &Docker, id: &str, (command, limit): (Vec<String>, Duration)) -> Result<Exit> {
    let hung = |_| Ok(Exit { code: -1, output: "It timed out.".into() });
    timeout(limit, docker.exec(id, &command, &BTreeMap::new())).await.unwrap_or_else(hung)
}

/// Checks also fail while the engine is busy, so one is run again before the container is restarted for it.
pub(super) async fn is_failing(docker: &Docker, id: &str, found: &ContainerInspectResponse) -> Result<bool> {
    let state = found.state.as_ref();
    let health = state.and_then(|state| state.health.as_ref());
    let has_failed =
        health.is_some_and(|it| it.status == Some(HealthStatusEnum::UNHEALTHY) && it.failing_streak > Some(0));
    match check_command(found).filter(|_| has_failed && state.and_then(|state| state.status) == Some(Status::RUNNING)) {
        Some(check) => Ok(!run_check(docker, id, check).await?.is_success()),
        None => Ok(has_failed),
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

/// A digest of the settings that `docker update` can change under a running container.
pub(super) fn fingerprint(container: &ContainerInspectResponse) -> String {
    let config = container.host_config.clone().unwrap_or_default();
    let restart = config.restart_policy.unwrap_or_default();
    // Engine versions differ in how they write "not set".
    let policy = restart.name.map(|name| name.to_string()).filter(|name| !["", "no"].contains(&&**name));
    let numbers = [
        restart.maximum_retry_count,
        config.memory,
        config.memory_reservation,
        config.memory_swap,
        config.nano_cpus,
        config.cpu_shares,
        config.cpu_quota,
        config.cpu_period,
        config.pids_limit,
        config.blkio_weight.map(i64::from),
    ];
    let sets = [config.cpuset_cpus, config.cpuset_mems].map(Option::unwrap_or_default);
    digest::short(&(policy, numbers.map(|number| number.unwrap_or(0).max(0)), sets), 12)
}
