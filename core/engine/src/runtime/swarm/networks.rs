//! Overlay networks.
//!
//! A service joins a network only by restarting its tasks. So a provider, like the gateway, is on some spare networks
//! from the start: its slots. An edge claims one, with a config that has the slot's name, and frees it when it goes.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::swarm::fit;
use plugwire_model::world::{Container, State, get, label};
use serde_json::{Value, json};

use super::cluster::{Cluster, attached, claimed};
use super::services::{CALL_PATIENCE, NODE_PATIENCE, renew};
use super::{KEEPER, LISTED, Swarm, items, label_config, push, refused, text};
use crate::control::Control;
use crate::docker::{Kind, Object};
use crate::store::DATA;

/// On a slot, its door. On a claim, its slot.
pub const SLOT: &str = "plugwire.slot";

fn slot_name(door: &str, index: usize) -> String {
    format!("plugwire-slot-{}-{index}", digest::short(&door, 12))
}

/// How many slots a door has, so that this one is among them: 4, 16, 64, and then 64 more each time.
fn pool_size(index: usize) -> usize {
    [4, 16].into_iter().find(|size| index < *size).unwrap_or((index / 64 + 1) * 64)
}

impl Cluster {
    fn claim_of(&self, network: &str) -> Option<&Object> {
        self.listed("slot").find(|claim| claimed(claim)["Name"] == network)
    }

    /// The slots that are claimed, or that an earlier consumer may still be on.
    fn taken_slots(&self, door: &str) -> BTreeSet<&str> {
        let is_door =
            |id: &str| self.services.iter().any(|service| service.id == id && service.label(label::DOOR) == door);
        let others = self.services.iter().filter(|service| service.label(label::DOOR) != door);
        let tasks = self
            .tasks
            .iter()
            .filter(|(service, _)| !is_door(service))
            .flat_map(|(_, tasks)| tasks)
            .filter(|task| !task.is_over());
        let used = others
            .flat_map(|service| attached(&service.spec))
            .chain(tasks.flat_map(|task| task.addresses().map(|(id, _)| id)));
        let used = used.filter_map(|id| Some(&*self.overlays.get(id)?.name));
        self.listed("slot").map(|claim| claim.label(SLOT)).chain(used).collect()
    }
}

impl Swarm {
    /// Gives its id, also if it is there already.
    pub(super) async fn create_overlay(&self, mut request: Value, encrypted: bool) -> Result<String> {
        let name = fit(text(&request["Name"]));
        (request["Name"], request["Driver"], request["CheckDuplicate"]) = (json!(name), json!("overlay"), json!(true));
        if encrypted {
            request["Options"]["encrypted"] = "".into();
        }
        if let Some(id) = self.docker.create(Kind::Network, &request, None).await? {
            return Ok(id);
        }
        let is_it = |key: &str, found: &plugwire_model::world::Network| {
            get(&found.labels, key) == text(&request["Labels"][key])
        };
        let mut all = self.docker.networks(&[("name", &name), ("scope", "swarm")]).await?.into_iter();
        all.find(|found| found.name == name && is_it(label::ID, found) && is_it(KEEPER, found))
            .map(|found| found.id)
            .ok_or_else(|| {
                let error = Diagnostic::error(
                    Code::ForeignObject,
                    format!("the network `{name}` exists, and is not this app's on this Swarm"),
                );
                error.detail("Remove it, or choose another name.").into()
            })
    }

    async fn create_slot(&self, door: &str, keeper: &str, name: &str) -> Result<String> {
        self.create_overlay(
            json!({"Name": name, "Internal": true, "Labels": {SLOT: door, KEEPER: keeper}}),
            self.encrypts().await?,
        )
        .await
    }

    pub(super) async fn add_network(&self, request: &Value) -> Result<()> {
        let Some(door) = request["Labels"][label::DOOR].as_str() else {
            return self.create_overlay(request.clone(), self.encrypts().await?).await.map(drop);
        };
        let cluster = self.cluster().await?;
        let mut own = cluster.claim_of(text(&request["Name"])).map(|claim| claim.label(SLOT).to_owned());
        let taken = cluster.taken_slots(door);
        let mut free = (0..).map(|index| slot_name(door, index)).filter(|name| !taken.contains(&**name));
        while own.is_none() {
            let slot = free.next().expect("the names never end");
            let claim = label_config(&slot, json!({LISTED: "slot", SLOT: slot, DATA: request.to_string()}));
            own = self.docker.create(Kind::Config, &claim, None).await?.map(|_| slot);
        }
        self.create_slot(door, text(&request["Labels"][label::PROVIDER]), &own.unwrap_or_default()).await.map(drop)
    }

    /// The ids of all the slots that the service must be on. Those that are missing are created.
    async fn slots(&self, spec: &Value, cluster: &Cluster) -> Result<Vec<String>> {
        let Some(door) = spec["Labels"][label::DOOR].as_str() else { return Ok(Vec::new()) };
        let own = cluster.listed("slot").filter_map(|claim| {
            let index = claim.label(SLOT).rsplit('-').next()?.parse().ok()?;
            (claim.label(SLOT) == slot_name(door, index)).then_some(index)
        });
        let slot = |index| async move {
            let name = slot_name(door, index);
            match cluster.overlays.values().find(|overlay| overlay.name == name) {
                Some(overlay) => Ok(overlay.id.clone()),
                None => self.create_slot(door, text(&spec["Labels"][label::ID]), &name).await,
            }
        };
        try_join_all((0..pool_size(own.max().unwrap_or(0))).map(slot)).await
    }

    /// Puts a new service on its networks and its slots.
    pub(super) async fn attach(&self, spec: &mut Value, networks: &[(String, Value)]) -> Result<()> {
        let cluster = self.cluster().await?;
        for (name, endpoint) in networks {
            let network = cluster
                .network(name)
                .ok_or_else(|| refused(format!("the network `{name}` has just been removed"), "Apply again."))?;
            add(spec, &network.id, endpoint);
        }
        let slots = self.slots(spec, &cluster).await?;
        add_slots(spec, &slots);
        Ok(())
    }

    pub(super) async fn join(&self, name: &str, id: &str, endpoint: &Value) -> Result<()> {
        let cluster = self.cluster().await?;
        let (Some(network), Some(service)) = (cluster.network(name), cluster.services.iter().find(|it| it.id == id))
        else {
            return Ok(());
        };
        let is_own_slot = network.labels.get(label::DOOR).is_some_and(|door| door == service.label(label::DOOR));
        let slots = if is_own_slot { self.slots(&service.spec, &cluster).await? } else { Vec::new() };
        let join = |spec: &mut Value| {
            if !attached(spec).any(|id| id == network.id) {
                if is_own_slot {
                    add_slots(spec, &slots)
                } else {
                    add(spec, &network.id, endpoint)
                }
                renew(spec);
            }
        };
        self.rewire(id, join).await
    }

    pub(super) async fn leave(&self, name: &str, id: &str) -> Result<()> {
        let cluster = self.cluster().await?;
        let by_own_name = || cluster.overlays.values().find(|overlay| overlay.name == name);
        let Some(network) = cluster.network(name).or_else(by_own_name) else { return Ok(()) };
        let leave = |spec: &mut Value| {
            let is_own_slot = network.labels.get(label::DOOR).is_some_and(|door| spec["Labels"][label::DOOR] == **door);
            if !is_own_slot && attached(spec).any(|id| id == network.id) {
                let networks = &mut spec["TaskTemplate"]["Networks"];
                *networks = items(networks).filter(|it| it["Target"] != *network.id).cloned().collect();
                renew(spec);
            }
        };
        // Any change would run a finished job again. The record remembers that it ran.
        let has_ended = |found: &Container| found.id == id && matches!(found.state, State::Exited(_));
        let is_once = |it: &Object| it.id == id && plugwire_model::swarm::may_end(&it.spec);
        if cluster.services.iter().any(is_once) && cluster.containers().any(|found| has_ended(&found)) {
            return self.docker.delete(Kind::Service, id).await.map(drop);
        }
        // Access is taken away whether or not the service runs without it.
        self.edit(id, leave).await.map(drop)
    }

    async fn rewire(&self, id: &str, edit: impl Fn(&mut Value)) -> Result<()> {
        let was_up = self.see(id).await?.is_some_and(|seen| seen.standing().state().0.is_up());
        if self.edit(id, edit).await? && was_up { self.await_return(id).await } else { Ok(()) }
    }

    pub(super) async fn drop_network(&self, name: &str) -> Result<()> {
        let cluster = self.cluster().await?;
        let network = cluster.network(name);
        let Some(claim) = cluster.claim_of(name) else {
            return if let Some(network) = network { self.delete_overlay(&network.id).await } else { Ok(()) };
        };
        // This succeeds only if its door is gone, and then nobody else would remove it.
        self.docker.delete(Kind::Network, claim.label(SLOT)).await?;
        self.docker.delete(Kind::Config, &claim.id).await.map(drop)
    }

    /// The tasks of a service outlast it for a moment.
    pub(super) async fn delete_overlay(&self, id: &str) -> Result<()> {
        let control = Control::new(CALL_PATIENCE);
        let patience = control.patience(NODE_PATIENCE);
        while !self.docker.delete(Kind::Network, id).await? {
            if !patience.again().await? {
                return Err(refused(
                    format!("cannot remove the network {id}"),
                    "A service or task is still on it. Apply again.",
                ));
            }
        }
        Ok(())
    }

    /// Removes the slots of doors that the owner no longer has.
    pub(super) async fn sweep_slots(&self, owner: &str) -> Result<()> {
        let cluster = self.cluster().await?;
        let is_open = |door: &str| cluster.services.iter().any(|service| service.label(label::DOOR) == door);
        let unclaimed = cluster.overlays.values().filter(|overlay| !cluster.networks.contains_key(&overlay.id));
        let unused = unclaimed.filter(|slot| get(&slot.labels, KEEPER) == owner && !is_open(get(&slot.labels, SLOT)));
        try_join_all(unused.map(|slot| self.delete_overlay(&slot.id))).await.map(drop)
    }
}

fn add(spec: &mut Value, id: &str, endpoint: &Value) {
    push(
        &mut spec["TaskTemplate"]["Networks"],
        json!({"Target": id, "Aliases": endpoint["Aliases"], "DriverOpts": endpoint["DriverOpts"]}),
    );
}

fn add_slots(spec: &mut Value, slots: &[String]) {
    let endpoint = json!({"Aliases": [spec["Labels"][label::DOOR]]});
    for slot in slots {
        if !attached(spec).any(|id| id == slot) {
            add(spec, slot, &endpoint);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pool_always_has_the_slot_that_it_grew_for() {
        assert_eq!([0, 3, 4, 15, 16, 63, 64, 128].map(super::pool_size), [4, 4, 16, 16, 64, 64, 128, 192]);
    }
}
