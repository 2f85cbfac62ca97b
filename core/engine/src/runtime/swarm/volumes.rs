//! A manager cannot see other nodes' volumes, so each has a claim: a config with its settings and, once it is used, its node.

use std::collections::{BTreeMap, BTreeSet};

use hyper::Method;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::swarm::{Deploy, fit, is_local, literal, node_and_path, node_down, unsupported};
use plugwire_model::template::percent_encode;
use plugwire_model::world::{Volume, label};
use serde_json::{Value, json};

use super::cluster::{claimed, labels_of};
use super::services::{CALL_PATIENCE, NODE_PATIENCE};
use super::standing::bound_to;
use super::{LISTED, Swarm, items, label_config, push, refused, text};
use crate::control::Control;
use crate::docker::{Exit, Kind, Object};
use crate::store::DATA;

/// The id of the node that has the data.
pub const NODE: &str = "plugwire.node";

/// Above the ports that Linux gives to outgoing connections.
const LATCHES: std::ops::RangeInclusive<u64> = 61_000..=65_535;
const DISCARD: u16 = 9;

fn claim_name(volume: &str) -> String {
    format!("plugwire-volume-{volume}")
}

fn mounted_volumes(mounts: &Value) -> BTreeSet<String> {
    items(mounts).filter(|mount| mount["Type"] == "volume").map(|mount| text(&mount["Source"]).into()).collect()
}

/// The node that a service with this volume must run on.
fn binding_node(claim: &Object) -> Option<&str> {
    Some(claim.label(NODE)).filter(|node| !node.is_empty() && is_local(&claimed(claim)))
}

/// A volume that is not local is made anew, from its mount, on each node that a task comes to.
fn describe_volumes(mounts: &mut Value, claims: &BTreeMap<String, Object>) {
    for mount in mounts.as_array_mut().into_iter().flatten().filter(|it| it["Type"] == "volume") {
        let Some(claim) = claims.get(text(&mount["Source"])) else { continue };
        let request = literal(&claimed(claim));
        mount["VolumeOptions"]["Labels"] = request["Labels"].clone();
        mount["VolumeOptions"]["DriverConfig"] =
            json!({"Name": request["Driver"].as_str().unwrap_or("local"), "Options": request["DriverOpts"]});
    }
}

impl Swarm {
    async fn claim(&self, volume: &str) -> Result<Option<Object>> {
        self.docker.get(Kind::Config, &fit(&claim_name(volume))).await
    }

    pub(super) async fn claim_volume(&self, request: &Value) -> Result<Volume> {
        let name = text(&request["Name"]);
        // If only the claim was lost, the service that mounts the volume still says where it is.
        let cluster = self.cluster().await?;
        let mounts_it = |service: &&Object| {
            service.label(label::ID) == request["Labels"][label::ID]
                && mounted_volumes(&service.spec["TaskTemplate"]["ContainerSpec"]["Mounts"]).contains(name)
        };
        let node = cluster.services.iter().filter(mounts_it).flat_map(bound_to).find(|node| cluster.nodes.has(node));
        let labels = json!({LISTED: "volume", DATA: request.to_string(), NODE: node.unwrap_or_default()});
        self.docker.create(Kind::Config, &label_config(&claim_name(name), labels), None).await?;
        let labels = self.claim(name).await?.map(|claim| labels_of(&claimed(&claim))).unwrap_or_default();
        Ok(Volume { name: name.into(), labels, ..Volume::default() })
    }

    /// Binds the service to the node of its volumes. That is on record before any task can write there.
    pub(super) async fn pin_to_volumes(&self, spec: &mut Value, deploy: &Deploy) -> Result<()> {
        let mounted = mounted_volumes(&spec["TaskTemplate"]["ContainerSpec"]["Mounts"]);
        if mounted.is_empty() {
            return Ok(());
        }
        let turn = self.placing.get(text(&spec["Labels"][label::ID]).into());
        let _turn = turn.lock().await;
        let mut claims = BTreeMap::new();
        for name in deploy.volumes.union(&mounted) {
            let gone = || refused(format!("the volume `{name}` has just been removed"), "Apply again.");
            claims.insert(name.clone(), self.claim(name).await?.ok_or_else(gone)?);
        }
        let own: BTreeSet<_> = mounted.iter().filter_map(|name| binding_node(&claims[name])).collect();
        if own.len() > 1 {
            let what = format!("mounting {}, which are on different nodes,", plugwire_model::text::list(&mounted));
            return Err(unsupported(&what, "Mount only those of one node.").into());
        }
        let node = match own.first().copied().or_else(|| claims.values().find_map(binding_node)) {
            Some(node) => node.to_owned(),
            None if deploy.settles_here => {
                let here = self.here().await?;
                if let Some(name) = self.nodes().await?.lost(here) {
                    let error = Diagnostic::error(
                        Code::TargetInvalid,
                        format!("the gateway would settle on {name}, which runs no tasks"),
                    );
                    return Err(error
                        .detail("Apply the first route through a manager whose availability is `active`.")
                        .into());
                }
                here.clone()
            }
            None => {
                let mut template = spec["TaskTemplate"].clone();
                template["Placement"]["Constraints"] = json!(deploy.home);
                self.ask_scheduler(template).await?
            }
        };
        for claim in claims.values().filter(|claim| claim.label(NODE).is_empty()) {
            self.settle(claim, &node).await?;
        }

        if mounted.iter().any(|name| is_local(&claimed(&claims[name]))) {
            push(&mut spec["TaskTemplate"]["Placement"]["Constraints"], format!("node.id=={node}").into());
        }
        describe_volumes(&mut spec["TaskTemplate"]["ContainerSpec"]["Mounts"], &claims);
        Ok(())
    }

    /// When a node comes back, Swarm starts a task's successor while it stops the task, and both have the volume open.
    /// It does wait for a host port, so the service gets one that leads nowhere.
    pub(super) async fn add_latch(&self, spec: &mut Value) -> Result<()> {
        let fixed = |spec: &Value| {
            items(&spec["EndpointSpec"]["Ports"]).filter_map(|port| port["PublishedPort"].as_u64()).collect::<Vec<_>>()
        };
        if fixed(spec).is_empty() {
            let taken: BTreeSet<_> =
                self.docker.list::<Object>(Kind::Service, &[]).await?.iter().flat_map(|it| fixed(&it.spec)).collect();
            // Runs that choose at the same moment start at different places.
            let start =
                u64::from_str_radix(&digest::short(&spec["Name"], 8), 16).unwrap_or(0) as usize % LATCHES.count();
            let port = LATCHES.skip(start).chain(LATCHES).find(|port| !taken.contains(port));
            push(
                &mut spec["EndpointSpec"]["Ports"],
                json!({"Protocol": "udp", "PublishMode": "host", "TargetPort": DISCARD, "PublishedPort": port}),
            );
        }
        Ok(())
    }

    /// Creates the volume on the node, unless something else has its name there.
    async fn settle(&self, claim: &Object, node: &str) -> Result<()> {
        let request = claimed(claim);
        let name = text(&request["Name"]);
        let (status, answer) = self
            .ask_node(node, Method::POST, "/volumes/create", "application/json", request.to_string().into_bytes())
            .await?;
        if status >= 300 {
            return Err(refused(
                format!("cannot create the volume {name} on the node {node}"),
                String::from_utf8_lossy(&answer),
            ));
        }
        if serde_json::from_slice::<Value>(&answer).unwrap_or_default()["Labels"][label::ID]
            != request["Labels"][label::ID]
        {
            let error = Diagnostic::error(
                Code::ForeignObject,
                format!("the node {node} has a volume `{name}` that is not this app's"),
            );
            return Err(error.detail("Give this one another `name` in the Compose file.").into());
        }
        let mut spec = claim.spec.clone();
        spec["Labels"][NODE] = node.into();
        let is_noted = self.docker.update(Kind::Config, (&claim.id, claim.version()), &spec).await?;
        is_noted
            .then_some(())
            .ok_or_else(|| refused(format!("another run has just placed the volume `{name}`"), "Apply again."))
    }

    pub(super) async fn delete_volume(&self, name: &str) -> Result<()> {
        let Some(claim) = self.claim(name).await? else { return Ok(()) };
        let (node, path, control) =
            (claim.label(NODE), format!("/volumes/{}", percent_encode(name)), Control::new(CALL_PATIENCE));
        let patience = control.patience(NODE_PATIENCE);
        // Only a name is left on a lost node of a volume that is not local.
        let mut is_there = binding_node(&claim).is_some() || self.nodes().await?.lost(node).is_none();
        while is_there {
            match self.ask_node(node, Method::DELETE, &path, "text/plain", Vec::new()).await? {
                (204 | 404, _) => is_there = false,
                // The node removes a service's containers a moment after the service.
                (409, _) if patience.again().await? => {}
                (_, words) => {
                    return Err(refused(format!("cannot remove the volume {name}"), String::from_utf8_lossy(&words)));
                }
            }
        }
        self.docker.delete(Kind::Config, &claim.id).await.map(drop)
    }

    pub(super) async fn try_beside_volumes(
        &self,
        request: Value,
        command: &[String],
        control: &Control,
    ) -> Result<Exit> {
        let (nodes, mut mounts) = (self.nodes().await?, literal(&request["HostConfig"]["Mounts"]));
        let mut claims = BTreeMap::new();
        for name in mounted_volumes(&mounts) {
            claims.extend(self.claim(&name).await?.filter(|claim| !claim.label(NODE).is_empty()).map(|it| (name, it)));
        }
        describe_volumes(&mut mounts, &claims);
        let mut node = claims.values().find_map(binding_node);
        let mut with_data = Vec::new();
        for mut mount in items(&mounts).cloned() {
            if let Some((name, path)) = node_and_path(text(&mount["Source"])) {
                node = node.or(Some(nodes.named(name).ok_or_else(|| node_down("the data", name))?));
                mount["Source"] = path.into();
            } else if !claims.contains_key(text(&mount["Source"])) {
                continue;
            }
            with_data.push(mount);
        }
        let Some(node) = node.or(nodes.any_working()).filter(|_| !with_data.is_empty()) else {
            return Ok(Exit { code: 0, output: "No node has data of it.".into() });
        };
        let container = json!({
            "Image": request["Image"], "Command": command, "User": request["User"], "Env": literal(&request["Env"]), "Mounts": with_data,
        });
        self.run_on(node, container, &[], control).await
    }
}
