//! The settings of a service that only a Swarm reads.

use super::api::{self, Row, duration};
use super::field::Field;
use super::{Cluster, environment, resources};

const RESTART: &[Row] = &[("delay", "Delay", duration), ("window", "Window", duration)];

pub(super) fn read(service: Field<'_>) -> Cluster {
    let deploy = service.get("deploy");
    let (reservations, restart) = (deploy.get("resources").get("reservations"), deploy.get("restart_policy"));
    let [labels, placement, endpoint] =
        ["labels", "placement", "endpoint_mode"].map(|key| deploy.get(key).swarm_only());
    let [constraints, preferences, most] = placement.keys(["constraints", "preferences", "max_replicas_per_node"]);
    let [cpus, generic] = ["cpus", "generic_resources"].map(|key| reservations.get(key).swarm_only());
    for key in api::keys(RESTART) {
        restart.get(key).swarm_only();
    }
    let mode = deploy.get("mode").text().filter(|mode| *mode != "replicated");
    if mode.is_some() {
        deploy.get("mode").swarm_only();
    }

    let refused = [
        mode.filter(|mode| *mode != "global").map(|mode| format!("deploy.mode: {mode}")),
        endpoint.text().filter(|mode| *mode != "dnsrr").map(|mode| format!("deploy.endpoint_mode: {mode}")),
        generic.is_set().then(|| "generic_resources".into()),
        service
            .get("ports")
            .list()
            .any(|port| port.get("mode").text() == Some("ingress"))
            .then(|| "mode: ingress".into()),
    ];
    Cluster {
        global: mode == Some("global"),
        labels: environment::labels(labels),
        constraints: constraints.words(),
        spread: preferences.list().filter_map(|preference| preference.keys(["spread"])[0].word()).collect(),
        most_per_node: most.integer(),
        reserved_cpus: resources::cpus(cpus),
        restart: api::fields(restart, RESTART),
        refused: refused.into_iter().flatten().collect(),
    }
}

impl Cluster {
    /// The id or name of the one node that its constraints allow.
    pub fn node(&self) -> Option<&str> {
        let mut equalities = self.constraints.iter().filter_map(|constraint| constraint.split_once("=="));
        equalities.find(|(key, _)| ["node.id", "node.hostname"].contains(&key.trim())).map(|(_, node)| node.trim())
    }
}
