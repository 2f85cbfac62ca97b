//! Creating, starting, stopping and awaiting services.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::swarm::{REPLICAS, STOPPED, keeps_data, node_down, service_spec};
use plugwire_model::world::State;
use serde_json::{Value, json};

use super::standing::{Nodes, Standing, Task, fingerprint};
use super::{Swarm, items, push, refused, text};
use crate::control::Control;
use crate::docker::{Kind, LogQuery, Object};
use crate::docker_config::credentials;
use crate::runtime::{Expected, Launch, Verdict, WATCH};

/// Each costs seconds here, so they are fewer than on one engine.
const CRASH_LOOP: usize = 3;
/// How long a task may find no node, or wait for a lost one.
pub const NODE_PATIENCE: Duration = Duration::from_secs(30);
/// For waits that are part of one call. A pull may be among them.
pub const CALL_PATIENCE: Duration = Duration::from_secs(600);

pub struct Seen {
    service: Object,
    tasks: Vec<Task>,
    nodes: Nodes,
}

impl Seen {
    pub fn standing(&self) -> Standing<'_> {
        Standing { service: &self.service, tasks: &self.tasks, nodes: &self.nodes }
    }
}

/// Makes Swarm replace every task, and lets the new ones be told from the old.
pub fn renew(spec: &mut Value) {
    let generation = &mut spec["TaskTemplate"]["ForceUpdate"];
    *generation = json!(generation.as_u64().unwrap_or(0) + 1);
}

/// Completes "the service …", from its last task that ended. `how` comes before an exit code.
fn ending(last: Option<&Task>, how: &str, is_checked: bool) -> String {
    const AS_JOB: &str = "If it is a job, list it under `jobs` in plugwire.yaml";
    let Some(task) = last else { return "does not start".into() };
    match task.exit_code() {
        _ if task.error().contains("unhealthy") => "is unhealthy".into(),
        _ if task.never_started() => format!("does not start: {}", task.error()),
        // Swarm keeps the cause only of an exit code other than 0.
        0 if is_checked => format!("is unhealthy, or ends by itself. {AS_JOB}"),
        0 => format!("ends by itself, and Swarm starts it again. {AS_JOB}"),
        code => format!("{how} code {code}"),
    }
}

impl Swarm {
    pub(super) async fn see(&self, id: &str) -> Result<Option<Seen>> {
        let Some(service) = self.docker.get(Kind::Service, id).await? else { return Ok(None) };
        let filter = [("service", id)];
        let (tasks, nodes) = tokio::try_join!(self.docker.list(Kind::Task, &filter), self.nodes())?;
        Ok(Some(Seen { service, tasks, nodes }))
    }

    /// Gives whether the edit changed anything.
    pub(super) async fn edit(&self, id: &str, edit: impl Fn(&mut Value)) -> Result<bool> {
        // Swarm itself writes to a service, so a lost race is usual.
        while let Some(service) = self.docker.get(Kind::Service, id).await? {
            let mut spec = service.spec.clone();
            edit(&mut spec);
            if spec == service.spec {
                break;
            }
            if self.docker.update(Kind::Service, (id, service.version()), &spec).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives the id.
    pub(super) async fn submit(&self, spec: &Value) -> Result<String> {
        let login =
            credentials(text(&spec["TaskTemplate"]["ContainerSpec"]["Image"]), &self.options.registry_logins).await?;
        self.docker.create(Kind::Service, spec, login).await?.ok_or_else(|| {
            Diagnostic::error(
                Code::ForeignObject,
                format!("someone else has just created the service {}", spec["Name"]),
            )
            .into()
        })
    }

    pub(super) async fn create_service(&self, launch: &Launch<'_>) -> Result<String> {
        let deploy = launch.deploy.expect("what is rendered for a Swarm says how to deploy it");
        let mut spec = service_spec(launch.name, &launch.request, &launch.image.id, deploy);
        self.pin_to_volumes(&mut spec, deploy).await?;
        if deploy.replicas == 1 && keeps_data(&spec) {
            self.add_latch(&mut spec).await?;
        }
        self.attach(&mut spec, launch.networks).await?;
        self.place_files(&mut spec, &launch.files).await?;
        self.submit(&spec).await
    }

    pub(super) async fn start_service(&self, id: &str) -> Result<()> {
        let start = |spec: &mut Value| {
            match spec["Mode"].get("Global") {
                Some(_) => {
                    let constraints = &mut spec["TaskTemplate"]["Placement"]["Constraints"];
                    *constraints = items(constraints).filter(|it| *it != STOPPED).cloned().collect();
                }
                None => {
                    spec["Mode"]["Replicated"]["Replicas"] = json!(text(&spec["Labels"][REPLICAS]).parse().unwrap_or(1))
                }
            }
            renew(spec);
        };
        self.edit(id, start).await.map(drop)
    }

    /// Returns only when no task runs, so that two never have one volume open.
    pub(super) async fn stop_service(&self, id: &str, name: &str) -> Result<()> {
        let stop = |spec: &mut Value| match spec["Mode"].get("Global") {
            Some(_) => push(&mut spec["TaskTemplate"]["Placement"]["Constraints"], STOPPED.into()),
            None => spec["Mode"]["Replicated"]["Replicas"] = json!(0),
        };
        self.edit(id, stop).await?;
        let control = Control::new(Duration::from_secs(3600));
        let patience = control.all_patience();
        while let Some(seen) = self.see(id).await?.filter(|seen| seen.standing().has_live_tasks()) {
            let lost = seen
                .tasks
                .iter()
                .filter(|task| !task.is_over() && !task.node.is_empty())
                .find_map(|task| seen.nodes.lost(&task.node));
            if let Some(node) = lost.filter(|_| seen.standing().keeps_data() && patience.waited() > NODE_PATIENCE) {
                return Err(node_down(&format!("the data of {name}"), &node).into());
            }
            patience.again().await?;
        }
        Ok(())
    }

    /// Swarm runs the health check, on whichever node, and gives a task no traffic before that has passed.
    pub(super) async fn await_service(&self, id: &str, expected: Expected, control: &Control) -> Result<Verdict> {
        let patience = control.all_patience();
        let (mut earlier, mut crashed, mut is_checked) = (None, BTreeMap::<_, BTreeSet<_>>::new(), None);
        let (mut steady, mut scheduled_at) = ((Vec::new(), Instant::now()), Instant::now());
        loop {
            let Some(seen) = self.see(id).await? else { return Ok(Verdict::Failed("was removed".into())) };
            let standing = seen.standing();
            let (current, (state, waiting)) = (standing.current(), standing.state());
            let ended = current.iter().filter(|task| task.has_ended());
            let earlier: &BTreeSet<_> =
                earlier.get_or_insert_with(|| ended.clone().map(|task| task.id.clone()).collect());
            for task in ended.clone().filter(|task| !earlier.contains(&task.id)) {
                let (slot, node) = task.seat();
                crashed.entry((slot, node.to_owned())).or_default().insert(task.id.clone());
            }
            let last = ended.clone().next_back();
            let running: Vec<_> = current.iter().filter(|task| task.is_running()).map(|task| task.id.clone()).collect();
            if steady.0 != running {
                steady = (running, Instant::now());
            }
            if !current.is_empty() && current.iter().all(|task| task.is_over() || !task.node.is_empty()) {
                scheduled_at = Instant::now();
            }
            let is_checked = match is_checked {
                Some(known) => known,
                None => *is_checked.insert(self.is_checked(&seen.service).await?),
            };
            // A task that is stopped for its health, and exits with 0, passes for running for a moment.
            let watch = if is_checked {
                WATCH / 2
            } else if crashed.is_empty() {
                WATCH
            } else {
                3 * WATCH
            };
            let ending = |how: &str| ending(last.copied(), how, is_checked);
            let fingerprint = fingerprint(&seen.service);
            match state {
                State::Exited(0) if expected.is_job || expected.may_end && !is_checked => {
                    return Ok(Verdict::Finished(fingerprint));
                }
                State::Exited(0) if !is_checked => return Ok(Verdict::Failed("exited with code 0".into())),
                State::Exited(_) | State::Created => return Ok(Verdict::Failed(ending("exited with"))),
                State::Running if !expected.is_job && steady.1.elapsed() >= watch => {
                    return Ok(Verdict::Ready(fingerprint));
                }
                State::Running => {}
                _ if crashed.values().any(|tasks| tasks.len() >= CRASH_LOOP)
                    || !crashed.is_empty() && last.is_some_and(|task| task.error().contains("unhealthy")) =>
                {
                    return Ok(Verdict::Failed(ending("keeps crashing, last with exit")));
                }
                _ if scheduled_at.elapsed() > NODE_PATIENCE => {
                    return Ok(Verdict::Failed(waiting.unwrap_or("is stopped".into())));
                }
                _ => waiting.iter().for_each(|why| control.report(&format!("{} {why}", seen.service.name()))),
            }
            patience.again().await?;
        }
    }

    /// Whether it has a health check: its own, or else its image's.
    async fn is_checked(&self, service: &Object) -> Result<bool> {
        let container = &service.spec["TaskTemplate"]["ContainerSpec"];
        let kind = match container["Healthcheck"]["Test"][0].as_str() {
            Some(own) => Some(own.to_owned()),
            None => {
                let image = self.docker.image(text(&container["Image"]), None).await?;
                image.and_then(|image| image.config?.healthcheck?.test?.into_iter().next())
            }
        };
        Ok(kind.is_some_and(|kind| kind != "NONE"))
    }

    /// Waits for a service whose tasks are being replaced.
    pub(super) async fn await_return(&self, id: &str) -> Result<()> {
        match self.await_service(id, Expected { is_job: false, may_end: true }, &Control::new(CALL_PATIENCE)).await? {
            Verdict::Failed(why) => {
                Err(refused(format!("a service did not come back with its new networks: it {why}"), ""))
            }
            Verdict::Ready(_) | Verdict::Finished(_) => Ok(()),
        }
    }

    /// One on this manager, if there is one. It waits a while for one that is starting, and else says why there is none.
    pub(super) async fn running_task(&self, id: &str) -> Result<Result<Task, String>> {
        let (here, control) = (self.here().await?, Control::new(CALL_PATIENCE));
        let patience = control.all_patience();
        loop {
            let Some(seen) = self.see(id).await? else { return Ok(Err("The service is gone.".into())) };
            let standing = seen.standing();
            if let Some(task) =
                standing.current().into_iter().filter(|task| task.is_running()).max_by_key(|task| task.node == *here)
            {
                return Ok(Ok(task.clone()));
            }
            let waiting = standing.state().1;
            // A first try may have an image to pull. One that finds no node, or follows a crash, gets less time.
            let is_starting = standing.current().iter().all(|task| !task.node.is_empty() && !task.has_ended());
            if waiting.is_none() || !is_starting && patience.waited() > NODE_PATIENCE || !patience.again().await? {
                return Ok(Err(format!(
                    "The service {} {}.",
                    seen.service.name(),
                    waiting.unwrap_or("is stopped".into())
                )));
            }
        }
    }

    /// The last lines that its tasks printed.
    pub(super) async fn log(&self, id: &str, lines: usize) -> Result<String> {
        let pieces: Vec<_> = self.docker.service_logs(id, LogQuery { lines, follow: false }).try_collect().await?;
        Ok(pieces.iter().map(|piece| piece.split_once(' ').map_or(&**piece, |(_, text)| text)).collect())
    }
}
