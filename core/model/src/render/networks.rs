//! An app's networks: its own, one for each edge, and one that it shares with the gateway.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Renderer, ownership};
use crate::code::Code;
use crate::compose::{ApiFields, Namespace, Network};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::digest;
use crate::record::NetworkShape;
use crate::world::{Labels, label};

/// One service's endpoint settings, by network name. The first is where the container is created.
pub type Attachments = Vec<(String, Value)>;

/// 29 addresses: room for an app of a dozen containers while each is being replaced.
const USUAL_PREFIX: u8 = 27;

/// Engine 28 and later also ask networks for names in this order, so the app's own come first.
pub fn private_endpoint(aliases: &[&str]) -> Value {
    json!({"Aliases": aliases, "GwPriority": -1_000_000})
}

impl Renderer<'_> {
    pub(super) fn gateway_network(&self) -> String {
        super::gateway_network(&self.draft.app)
    }

    /// The service whose network stack this one uses, if that can join further networks.
    pub(super) fn network_holder<'s>(&'s self, service: &'s str) -> Option<&'s str> {
        match &self.draft.project.services[service].network_mode {
            None => Some(service),
            Some(Namespace::Service(other)) => self.network_holder(other),
            Some(Namespace::Engine(mode)) => (mode == "bridge" || mode == "default").then_some(service),
        }
    }

    /// Adds every network, and says which services join which. The gateway's is left to the containers' hashes.
    pub(super) fn add_networks(&mut self) -> Result<BTreeMap<String, Attachments>> {
        let draft = self.draft;
        let mut attachments = BTreeMap::new();
        for (name, service) in &draft.project.services {
            let mut own: Vec<_> = service.networks.iter().collect();
            own.sort_by_key(|(_, attachment)| -attachment.priority);
            let links = draft.project.services.values().flat_map(|other| &other.links);
            let links: Vec<_> = links.filter(|(target, _)| target == name).map(|(_, alias)| alias).collect();
            let endpoints = own.into_iter().map(|(key, attachment)| {
                let mut aliases: Vec<_> = [name].into_iter().chain(&service.container_name).collect();
                aliases.extend(attachment.aliases.iter().chain(links.iter().copied()));
                aliases.sort();
                aliases.dedup();
                let mut endpoint = attachment.endpoint.clone();
                endpoint.insert("Aliases".into(), json!(aliases));
                (self.network_name(key, &draft.project.networks[key]), Value::Object(endpoint))
            });
            let mut endpoints: Attachments = endpoints.collect();
            if service.network_mode.is_some() && self.network_holder(name) == Some(name) {
                self.shape().networks.insert("bridge".into(), NetworkShape { hash: None, prefix: None });
                endpoints.push(("bridge".into(), json!({})));
            }
            // A task with no network would get the node's default one, so `none` is a network of its own.
            if self.is_swarm() && service.network_mode.is_some() {
                let own = format!("{}_none-{name}", self.project);
                self.add_network(&own, [("Internal".into(), json!(true))].into_iter().collect(), Labels::new());
                endpoints.push((own, json!({})));
            }
            attachments.insert(name.clone(), endpoints);
        }

        for (key, network) in &draft.project.networks {
            let name = self.network_name(key, network);
            if network.external {
                self.shape().networks.insert(name, NetworkShape { hash: None, prefix: None });
            } else {
                let labels = network.labels.clone().into_iter().chain([(label::NETWORK.into(), key.clone())]);
                self.add_network(&name, network.config.clone(), labels.collect());
            }
        }

        let mut errors = Diagnostics::default();
        for (plug, edge) in &draft.edges {
            let Some(link) = &edge.link else { continue };
            self.add_private_network(&link.network, &edge.provider_id, &link.alias);
            let mut receivers: Vec<_> =
                draft.project.services.keys().filter(|name| self.receives(name, plug)).collect();
            if receivers.is_empty() {
                receivers.extend(draft.project.services.keys().take(1));
            }
            for service in receivers {
                let Some(holder) = errors.keep(self.joinable(service, &["integrations", plug])) else { continue };
                let joined = attachments.entry(holder).or_default();
                if joined.iter().all(|(network, _)| *network != link.network) {
                    // The name by which a provider that collects, as Prometheus does, finds the consumer.
                    joined.push((
                        link.network.clone(),
                        private_endpoint(&[&crate::edges::holding_name(&draft.app, plug)]),
                    ));
                }
            }
        }
        for (key, upstream) in &self.rows.hosts {
            errors.keep(self.joinable(&upstream.service, &["hosts", &key.to_string()]));
        }
        for socket in draft.wiring.sockets.values() {
            if errors.keep(self.joinable(&socket.service, &["source"])).is_some_and(|holder| holder != socket.service) {
                errors.extend(unjoinable(&socket.service).on(&["source"]));
            }
        }
        if !self.rows.hosts.is_empty() {
            self.add_private_network(&self.gateway_network(), crate::gateway::NAME, crate::gateway::NAME);
        }
        errors.finish().map(|_| attachments)
    }

    fn joinable(&self, service: &str, setting: &[&str]) -> Result<String> {
        self.network_holder(service).map(String::from).ok_or_else(|| unjoinable(service).on(setting).into())
    }

    /// A preview keeps to its own networks, whatever the file calls them.
    fn network_name(&self, key: &str, network: &Network) -> String {
        let fixed = network.name.clone().filter(|_| network.external || !self.draft.spec.settings.side_by_side);
        fixed.unwrap_or_else(|| format!("{}_{key}", self.project))
    }

    /// Internal, because joining an ordinary network can move a container's default route and published ports.
    fn add_private_network(&mut self, name: &str, provider_id: &str, door: &str) {
        let door = self.is_swarm().then_some((label::DOOR, door));
        let labels = door.into_iter().chain([(label::PROVIDER, provider_id)]).map(|(key, it)| (key.into(), it.into()));
        self.add_network(name, [("Internal".into(), json!(true))].into_iter().collect(), labels.collect());
    }

    fn add_network(&mut self, name: &str, mut request: ApiFields, mut labels: Labels) {
        let hash = digest::short(&(&request, &labels), 16);
        let ipam = request.get("IPAM").unwrap_or(&Value::Null);
        let is_default =
            |driver: &Value, default: &str| driver.as_str().is_none_or(|name| ["", default].contains(&name));
        let picks_subnet = !self.is_swarm()
            && is_default(request.get("Driver").unwrap_or(&Value::Null), "bridge")
            && is_default(&ipam["Driver"], "default")
            && ipam["Config"].as_array().is_none_or(Vec::is_empty);
        labels.extend(ownership(&self.draft.app, name));
        labels.insert(label::SETTINGS.into(), hash.clone());
        request.extend([("Name".into(), json!(name)), ("Labels".into(), json!(labels))]);
        self.out.networks.insert(name.into(), Value::Object(request));

        // Twice the containers, for replacing them, and a few for the bridge and a provider or the gateway.
        let containers: usize = self.draft.project.services.values().map(|service| service.replicas).sum();
        let bits = (2 * containers + 8).next_power_of_two().ilog2() as u8;
        let prefix = picks_subnet.then_some(USUAL_PREFIX.min(32 - bits));
        self.shape().networks.insert(name.into(), NetworkShape { hash: Some(hash), prefix });
    }
}

fn unjoinable(service: &str) -> Diagnostic {
    Diagnostic::error(Code::ServiceUnknown, format!("the service `{service}` cannot join a network"))
        .detail("Edges and routes use networks of their own. Remove the service's `network_mode`.")
}
