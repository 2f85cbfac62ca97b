//! How a service stands, from its tasks.

use std::collections::BTreeMap;

use plugwire_model::digest;
use plugwire_model::swarm::{STOPPED, keeps_data, may_end};
use plugwire_model::world::State;
use serde::Deserialize;
use serde_json::Value;

use super::{items, text};
use crate::docker::Object;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Task {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "ServiceID")]
    pub service: String,
    /// Empty until it is scheduled.
    #[serde(rename = "NodeID")]
    pub node: String,
    /// Which replica it is. 0 in a global service.
    slot: u64,
    desired_state: String,
    created_at: String,
    status: Value,
    spec: Generation,
    networks_attachments: Vec<Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Generation {
    force_update: u64,
}

impl Task {
    pub fn is_over(&self) -> bool {
        ["complete", "shutdown", "failed", "rejected", "orphaned"].contains(&text(&self.status["State"]))
    }

    /// It ended without being told to.
    pub fn has_ended(&self) -> bool {
        ["complete", "failed", "rejected"].contains(&text(&self.status["State"]))
    }

    /// What it and its successors have in common.
    pub fn seat(&self) -> (u64, &str) {
        (self.slot, if self.slot == 0 { &self.node } else { "" })
    }

    /// The engine gives such a task an exit code too.
    pub fn never_started(&self) -> bool {
        self.exit_code() < 0 || self.error().starts_with("starting container failed")
    }

    fn is_wanted(&self) -> bool {
        ["ready", "running"].contains(&&*self.desired_state)
    }

    /// Swarm says so only once its health check has passed. One on a lost node is no longer wanted.
    pub fn is_running(&self) -> bool {
        self.is_wanted() && self.status["State"] == "running"
    }

    pub fn container(&self) -> String {
        text(&self.status["ContainerStatus"]["ContainerID"]).into()
    }

    /// -1 if it never ran.
    pub fn exit_code(&self) -> i64 {
        let code = self.status["ContainerStatus"]["ExitCode"].as_i64().filter(|code| *code != 0);
        code.unwrap_or(if self.status["State"] == "complete" { 0 } else { -1 })
    }

    pub fn error(&self) -> &str {
        text(&self.status["Err"])
    }

    /// Each network's id, with the task's address there.
    pub fn addresses(&self) -> impl Iterator<Item = (&str, &str)> {
        self.networks_attachments.iter().map(|attached| {
            (text(&attached["Network"]["ID"]), text(&attached["Addresses"][0]).split('/').next().unwrap_or_default())
        })
    }
}

/// By id.
pub struct Nodes(BTreeMap<String, Value>);

impl Nodes {
    pub fn new(all: Vec<Value>) -> Self {
        Self(all.into_iter().map(|node| (text(&node["ID"]).into(), node)).collect())
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.contains_key(id)
    }

    /// The id of the node with this id or hostname. Of namesakes, one that works.
    pub fn named(&self, name: &str) -> Option<&str> {
        let is_it = |(id, node): &(&String, &Value)| {
            *id == name || text(&node["Description"]["Hostname"]).eq_ignore_ascii_case(name)
        };
        self.0.iter().filter(is_it).map(|(id, _)| &**id).max_by_key(|id| self.lost(id).is_none())
    }

    pub fn any_working(&self) -> Option<&str> {
        self.0.keys().map(String::as_str).find(|id| self.lost(id).is_none())
    }

    pub fn working(&self) -> usize {
        self.0.keys().filter(|id| self.lost(id).is_none()).count()
    }

    /// Its name, if no task can start there now.
    pub fn lost(&self, id: &str) -> Option<String> {
        let Some(node) = self.0.get(id) else { return Some(format!("{id}, no longer in the Swarm")) };
        let works = node["Status"]["State"] == "ready" && node["Spec"]["Availability"] == "active";
        (!works).then(|| format!("{} ({id})", text(&node["Description"]["Hostname"])))
    }
}

/// The ids of the nodes that a service's constraints name.
pub fn bound_to(service: &Object) -> impl Iterator<Item = &str> {
    constraints(service).filter(|it| *it != STOPPED).filter_map(|it| it.strip_prefix("node.id=="))
}

fn constraints(service: &Object) -> impl Iterator<Item = &str> {
    items(&service.spec["TaskTemplate"]["Placement"]["Constraints"]).map(text)
}

pub fn fingerprint(service: &Object) -> String {
    digest::short(&plugwire_model::swarm::fingerprint(&service.spec), 12)
}

/// A service with its tasks.
pub struct Standing<'a> {
    pub service: &'a Object,
    pub tasks: &'a [Task],
    pub nodes: &'a Nodes,
}

impl Standing<'_> {
    /// The tasks that were made since it was last started or rewired, oldest first.
    pub fn current(&self) -> Vec<&Task> {
        let generation = self.service.spec["TaskTemplate"]["ForceUpdate"].as_u64().unwrap_or(0);
        let mut tasks: Vec<_> = self.tasks.iter().filter(|task| task.spec.force_update == generation).collect();
        tasks.sort_by_key(|task| &task.created_at);
        tasks
    }

    pub fn keeps_data(&self) -> bool {
        keeps_data(&self.service.spec)
    }

    /// The name of the node that it is bound to, if that is lost.
    pub fn stranded_on(&self) -> Option<String> {
        bound_to(self.service).find_map(|node| self.nodes.lost(node))
    }

    /// Tasks that may still run. One on a lost node matters only if a successor would share its data.
    pub fn has_live_tasks(&self) -> bool {
        let matters =
            |task: &&Task| !task.node.is_empty() && (self.keeps_data() || self.nodes.lost(&task.node).is_none());
        self.tasks.iter().filter(matters).any(|task| !task.is_over())
    }

    /// With what it waits for, if Swarm is still trying.
    pub fn state(&self) -> (State, Option<String>) {
        let spec = &self.service.spec;
        let replicas = spec["Mode"]["Replicated"]["Replicas"].as_u64();
        if replicas == Some(0) || constraints(self.service).any(|it| it == STOPPED) {
            let state = match self.has_live_tasks() {
                true => State::Paused,
                // A job that was stopped must not pass for one that finished.
                false if may_end(spec) => State::Created,
                false => State::Exited(0),
            };
            return (state, None);
        }
        let current = self.current();
        let wanted = current.iter().filter(|task| task.is_wanted()).count();
        let running = current.iter().filter(|task| task.is_running()).count();
        let last_tries: BTreeMap<_, _> = current.iter().map(|task| (task.seat(), task)).collect();
        let ended: Vec<_> = last_tries.into_values().filter(|task| task.has_ended()).collect();
        if running >= replicas.map_or(wanted.max(1), |count| count as usize) {
            return (State::Running, None);
        }
        if wanted == 0 && !current.is_empty() {
            let mut codes = ended.iter().map(|task| task.exit_code());
            return (
                State::Exited(codes.rfind(|code| *code != 0).unwrap_or(if ended.is_empty() { -1 } else { 0 })),
                None,
            );
        }
        let error = current.iter().map(|task| task.error()).rfind(|error| !error.is_empty());
        let why = match (self.stranded_on(), error) {
            (Some(node), _) if self.keeps_data() => {
                format!("waits for the node {node}, which has its data and is down or drained")
            }
            (_, Some(error)) => format!("has a task that does not run: {error}"),
            _ => "has a task that is starting".into(),
        };
        (if running > 0 { State::Unhealthy } else { State::Restarting }, Some(why))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge<T>(mounts: Value, tasks: Value, ask: impl Fn(Standing) -> T) -> T {
        let spec =
            json!({"Mode": {"Replicated": {"Replicas": 1}}, "TaskTemplate": {"ContainerSpec": {"Mounts": mounts}}});
        let service = &serde_json::from_value(json!({"ID": "s", "Version": {"Index": 1}, "Spec": spec})).unwrap();
        let nodes = &Nodes::new(vec![json!({"ID": "dead", "Status": {"State": "down"}})]);
        ask(Standing { service, tasks: &Vec::<Task>::deserialize(tasks).unwrap(), nodes })
    }

    #[test]
    fn a_task_on_a_lost_node_matters_only_if_its_data_is_there() {
        let nfs = json!({"DriverConfig": {"Name": "local", "Options": {"type": "nfs"}}});
        for (mount, matters) in [
            (json!({"Type": "volume"}), true),
            (json!({"Type": "volume", "VolumeOptions": nfs}), false),
            (json!({"Type": "bind", "Source": "/srv/db"}), true),
            (json!({"Type": "bind", "Source": "/srv/db", "ReadOnly": true}), false),
            (json!({"Type": "bind", "Source": "/run/docker.sock"}), false),
        ] {
            let tasks = json!([{"NodeID": "dead", "DesiredState": "shutdown", "Status": {"State": "running"}}]);
            assert_eq!(judge(json!([mount]), tasks, |it| it.has_live_tasks()), matters, "{mount}");
        }
    }

    #[test]
    fn each_replica_is_judged_by_its_last_try() {
        let task = |slot: u64, at: &str, code: i64| {
            let status =
                json!({"State": if code == 0 { "complete" } else { "failed" }, "ContainerStatus": {"ExitCode": code}});
            json!({"Slot": slot, "CreatedAt": at, "DesiredState": "shutdown", "Status": status})
        };
        let state = |tasks| judge(json!([]), tasks, |it| it.state().0);
        assert_eq!(state(json!([task(1, "2", 0), task(1, "1", 3)])), State::Exited(0));
        assert_eq!(state(json!([task(1, "2", 0), task(2, "1", 3)])), State::Exited(3));
    }
}
