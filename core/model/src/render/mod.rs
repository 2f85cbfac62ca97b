//! From a draft and its images to the Docker objects that it means.

mod container;
mod deploy;
mod manifest;
mod mounts;
mod networks;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::code::Code;
use crate::compose::{Condition, Service};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::draft::Draft;
use crate::gateway::Route;
use crate::offer::Offer;
use crate::record::{App, Image, Revision, Shape};
use crate::rows::Rows;
use crate::text::list;
use crate::world::{Labels, label};
use crate::{digest, graph, limits};

pub use container::{BINDINGS, Blueprint, Site, host_path};
pub use deploy::Placed;
pub use manifest::{Manifest, Shipment, Shipped, folder_path_of, volume_path};
pub use mounts::{FILES_KEY, KEPT_VOLUME_OPTIONS, files_volume, unnamed_key};
pub use networks::private_endpoint;

/// A revision, with the requests that create its objects.
#[derive(Clone, Debug, Default)]
pub struct Rendered {
    pub revision: Revision,
    pub blueprints: BTreeMap<String, Blueprint>,
    /// Create requests by name. A network's lacks its subnet where Plugwire picks that.
    pub networks: BTreeMap<String, Value>,
    pub volumes: BTreeMap<String, Value>,
    pub shipment: Shipment,
}

/// The state of one rendering.
struct Renderer<'a> {
    draft: &'a Draft<'a>,
    rows: Rows,
    project: String,
    out: Rendered,
}

pub fn render(draft: &Draft, images: &BTreeMap<String, Image>) -> Result<Rendered> {
    let services = &draft.project.services;
    if services.values().map(|service| service.replicas).sum::<usize>() > limits::CONTAINERS {
        let summary = format!("the app has more than {} containers", limits::CONTAINERS);
        return Err(Diagnostic::error(Code::LimitExceeded, summary).on(&["source"]).into());
    }
    let revision = Revision {
        spec: draft.spec.clone(),
        urls: draft.urls.clone(),
        edges: draft.edges.clone(),
        profile: draft.profile(),
        shape: Shape { sockets: draft.wiring.sockets.clone(), ..Shape::default() },
    };
    let shipment = Shipment::of(draft).map_err(|errors| errors.on(&["source"]))?;
    let out = Rendered { revision, shipment, ..Rendered::default() };
    let mut renderer = Renderer { draft, rows: draft.spec.all_rows(), project: draft.app.address.project(), out };
    if !renderer.is_swarm() {
        renderer.add_files_volume();
    }
    let attachments = renderer.add_networks()?;

    // A service's hash takes in those of the services that it is tied to, so they go first.
    let levels = graph::levels(services.iter().map(|(name, service)| (&**name, service.depends_on.keys())));
    let mut ordered: Vec<_> = services.iter().collect();
    ordered.sort_by_key(|(name, _)| levels[name.as_str()]);
    let mut errors = Diagnostics::default();
    for (name, service) in ordered {
        let added = renderer.add_service(name, service, &images[name], &attachments[name.as_str()]);
        errors.keep(added.map_err(|errors| errors.map(|error| error.at(&service.place)).on(&["source"])));
    }
    errors.finish()?;
    renderer.group_by_volumes();
    renderer.add_routes(images)?;
    renderer.add_on_change()?;
    Offer::App(&draft.app, &renderer.out.revision).check_sockets()?;
    Ok(renderer.out)
}

/// The name of the network that an app shares with the gateway.
pub fn gateway_network(app: &App) -> String {
    format!("{}_gateway-{:.6}", app.address.project(), app.id)
}

/// The labels that make an object this app's.
pub fn ownership(app: &App, name: &str) -> Labels {
    let (project, address) = (app.address.project(), app.address.to_string());
    let labels = [(label::PROJECT, &*project), (label::ID, &app.id), (label::APP, &address), (label::NAME, name)];
    labels.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

impl Renderer<'_> {
    fn shape(&mut self) -> &mut Shape {
        &mut self.out.revision.shape
    }

    fn is_job(&self, service: &str) -> bool {
        let awaits =
            |other: &Service| other.depends_on.get(service).is_some_and(|on| on.condition == Condition::Completed);
        self.draft.wiring.jobs.contains_key(service) || self.draft.project.services.values().any(awaits)
    }

    /// Whether the service gets the plug's path and values.
    fn receives(&self, service: &str, plug: &str) -> bool {
        match self.draft.wiring.plugs.get(plug).and_then(|plug| plug.services.as_ref()) {
            Some(chosen) => chosen.iter().any(|name| name == service),
            None => self.draft.edges[plug].link.is_none() || self.network_holder(service).is_some(),
        }
    }

    fn add_routes(&mut self, images: &BTreeMap<String, Image>) -> Result<()> {
        let mut errors = Diagnostics::default();
        for (key, upstream) in self.rows.hosts.clone() {
            let service = &upstream.service;
            let port = upstream.port.map_or_else(|| self.only_port(service, &images[service]), Ok);
            let Some(port) = errors.keep(port.map_err(|error| error.on(&["hosts", &key.to_string()]))) else {
                continue;
            };
            let holder = self.network_holder(service).unwrap_or(service).to_owned();
            let alias = gateway_alias(&self.out.revision.shape.services[&holder].hash);
            let route = Route {
                service: holder,
                port,
                network: self.gateway_network(),
                alias,
                tls: self.draft.spec.tls_of(&key),
            };
            self.shape().routes.insert(key, route);
        }
        errors.finish().map(drop)
    }

    /// The port of a route that names none: the only one that the service or else its image declares, or 80.
    fn only_port(&self, name: &str, image: &Image) -> Result<u16> {
        let service = &self.draft.project.services[name];
        let tcp = |exposed: &[String]| -> BTreeSet<u16> {
            exposed.iter().filter_map(|port| port.strip_suffix("/tcp")?.parse().ok()).collect()
        };
        let published = service.ports.iter().map(|port| container::port_name(port.target, port.protocol));
        let declared = tcp(&published.chain(service.expose.iter().cloned()).collect::<Vec<_>>());
        let ports = if declared.is_empty() { tcp(&image.exposed) } else { declared };
        match ports.first() {
            Some(only) if ports.len() == 1 => Ok(*only),
            Some(_) if !ports.contains(&80) => {
                Err(Diagnostic::error(Code::RouteInvalid, format!("the service `{name}` has several ports"))
                    .detail(format!("Write `{name}:PORT`, with one of {}.", list(ports)))
                    .into())
            }
            _ => Ok(80),
        }
    }

    fn add_on_change(&mut self) -> Result<()> {
        for (name, plug) in self.draft.wiring.plugs.iter().filter(|(name, _)| self.draft.edges.contains_key(*name)) {
            let Some(command) = &plug.on_change else { continue };
            let mut candidates = plug.services.iter().flatten().chain(self.draft.project.services.keys());
            let runs = |service: &&String| self.draft.project.services[*service].replicas > 0 && !self.is_job(service);
            let service =
                candidates.find(|service| self.receives(service, name) && runs(service)).ok_or_else(|| {
                    Diagnostic::error(Code::WiringInvalid, "`on_change` has no service to run in")
                        .detail("Add a service that keeps running to the plug's `services`.")
                        .at(&plug.place)
                        .on(&["source"])
                })?;
            self.out.revision.shape.on_change.insert(name.clone(), (service.clone(), command.clone()));
        }
        Ok(())
    }
}

/// The name, on the gateway's network, of the containers with this hash.
fn gateway_alias(hash: &str) -> String {
    format!("live-{}", digest::short(&hash, 20))
}
