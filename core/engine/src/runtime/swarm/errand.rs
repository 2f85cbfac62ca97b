//! Services that exist for one call. If a run dies, a later sweep removes them.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plugwire_model::diagnostic::Result;
use plugwire_model::swarm::node_down;
use serde_json::{Value, json};

use super::services::{CALL_PATIENCE, NODE_PATIENCE};
use super::standing::Task;
use super::{Swarm, push, refused};
use crate::control::Control;
use crate::docker::{Docker, Exit, Kind, Object};
use crate::share::nonce;

/// When it was made, by the manager's clock.
pub const ERRAND: &str = "plugwire.errand";
/// Well past the time that any caller waits for one.
const ABANDONED: Duration = Duration::from_secs(900);
const SECRET_BYTES: usize = 500_000;

/// What a call has made. It also goes when the caller gives up, or a hook could run after its change was undone.
struct Made {
    docker: Arc<Docker>,
    objects: Vec<(Kind, String)>,
}

impl Made {
    /// The latest first, since a secret cannot go before its service.
    fn remove(&mut self) -> impl Future<Output = Result<()>> + use<> {
        let (docker, objects) = (self.docker.clone(), std::mem::take(&mut self.objects));
        async move {
            for (kind, id) in objects.iter().rev() {
                docker.delete(*kind, id).await?;
            }
            Ok(())
        }
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        tokio::spawn(self.remove());
    }
}

impl Swarm {
    /// The name and labels of something that is made for one call.
    pub(super) fn errand_spec(&self) -> Value {
        json!({"Name": format!("plugwire-errand-{}", nonce()), "Labels": {ERRAND: self.docker.now().to_string()}})
    }

    /// A service whose one task is never restarted.
    pub(super) fn errand_service(&self, mut template: Value) -> Value {
        template["RestartPolicy"] = json!({"Condition": "none"});
        template["LogDriver"] = json!({"Name": "json-file"});
        template["ContainerSpec"]["Healthcheck"] = json!({"Test": ["NONE"]});
        let mut spec = self.errand_spec();
        (spec["TaskTemplate"], spec["EndpointSpec"]) = (template, json!({"Mode": "dnsrr"}));
        spec
    }

    /// Waits until the service has tasks and `is_there` holds for all.
    pub(super) async fn await_tasks(
        &self,
        id: &str,
        is_there: fn(&Task) -> bool,
        control: &Control,
    ) -> Result<Vec<Task>> {
        let patience = control.all_patience();
        loop {
            let seen = self.see(id).await?.ok_or_else(|| refused("a helper service was removed".into(), ""))?;
            let (standing, tasks) = (seen.standing(), seen.standing().tasks);
            if !tasks.is_empty() && tasks.iter().all(is_there) {
                return Ok(tasks.to_vec());
            }
            if let Some(node) = standing.stranded_on() {
                return Err(node_down("what this step needs", &node).into());
            }
            if let Some(task) = tasks.iter().find(|task| task.node.is_empty() && patience.waited() > NODE_PATIENCE) {
                return Err(refused("Swarm finds no node for a service".into(), task.error()));
            }
            patience.again().await?;
        }
    }

    /// Runs a container on a node. Its input is in the files `/run/secrets/input.*`, so it travels encrypted.
    pub(super) async fn run_on(
        &self,
        node: &str,
        mut container: Value,
        input: &[u8],
        control: &Control,
    ) -> Result<Exit> {
        let mut made = Made { docker: self.docker.clone(), objects: Vec::new() };
        let running = async {
            for (index, piece) in input.chunks(SECRET_BYTES).enumerate() {
                let mut spec = self.errand_spec();
                spec["Data"] = BASE64_STANDARD.encode(piece).into();
                let id = self.docker.create(Kind::Secret, &spec, None).await?;
                made.objects.extend(id.clone().map(|id| (Kind::Secret, id)));
                let file = json!({"Name": format!("input.{index:04}"), "UID": "0", "GID": "0", "Mode": 0o400});
                push(&mut container["Secrets"], json!({"SecretID": id, "SecretName": spec["Name"], "File": file}));
            }
            let template =
                json!({"ContainerSpec": container, "Placement": {"Constraints": [format!("node.id=={node}")]}});
            let id = &self.submit(&self.errand_service(template)).await?;
            made.objects.push((Kind::Service, id.clone()));
            let task = self.await_tasks(id, Task::is_over, control).await?.remove(0);
            let output = if task.never_started() {
                task.error().into()
            } else {
                control.guard(self.log(id, i32::MAX as usize)).await?
            };
            Ok(Exit { code: task.exit_code(), output })
        };
        let exit = running.await;
        made.remove().await.and(exit)
    }

    /// The node that Swarm picks for a task with this template. Nothing of the image runs.
    pub(super) async fn ask_scheduler(&self, mut template: Value) -> Result<String> {
        template["ContainerSpec"] =
            json!({"Image": template["ContainerSpec"]["Image"], "Command": ["/plugwire-placement"]});
        let id = self.submit(&self.errand_service(template)).await?;
        let tasks = self.await_tasks(&id, |task| !task.node.is_empty(), &Control::new(CALL_PATIENCE)).await;
        self.docker.delete(Kind::Service, &id).await?;
        Ok(tasks?.remove(0).node)
    }

    pub(super) async fn sweep_errands(&self) -> Result<()> {
        let is_abandoned =
            |made: &str| made.parse::<u64>().is_ok_and(|made| made + ABANDONED.as_secs() < self.docker.now());
        let filter = [("label", ERRAND)];
        for kind in [Kind::Service, Kind::Secret] {
            for object in
                self.docker.list::<Object>(kind, &filter).await?.iter().filter(|it| is_abandoned(it.label(ERRAND)))
            {
                self.docker.delete(kind, &object.id).await?;
            }
        }
        for network in self.docker.networks(&filter).await?.iter().filter(|it| is_abandoned(&it.labels[ERRAND])) {
            self.docker.delete(Kind::Network, &network.id).await?;
        }
        Ok(())
    }
}
