//! One service as a container-create request.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::mounts::{Backing, Mount};
use super::networks::{Attachments, private_endpoint};
use super::{Renderer, gateway_alias, ownership};
use crate::code::Code;
use crate::compose::{ApiFields, Namespace, Port, Protocol, Service, UpdateOrder, VolumesFrom};
use crate::diagnostic::{Diagnostic, Result};
use crate::record::{App, Image, Login, ServiceShape};
use crate::rows::{PortKey, protocol_name};
use crate::secret::Secret;
use crate::swarm::Deploy;
use crate::world::{Labels, label};

/// Where edges' outputs are mounted as files, unless the service sets the variable itself.
pub const BINDINGS: (&str, &str) = ("SERVICE_BINDING_ROOT", "/bindings");
/// A shorter secret may well appear in a label by chance.
const SHORTEST_TRACED: usize = 8;

/// What a service's containers are made from. Its serialisation is what the service's hash covers.
#[derive(Clone, Debug, Serialize)]
pub struct Blueprint {
    config: ApiFields,
    host_config: ApiFields,
    labels: Labels,
    pub(super) mounts: Vec<Mount>,
    modes: Vec<(&'static str, Namespace)>,
    volumes_from: Vec<VolumesFrom>,
    /// The networks to join, with their endpoint settings. The first is joined at creation.
    pub networks: Attachments,
    /// The directory of the Service Binding files, and the files by their paths in it.
    pub bindings: Option<(String, BTreeMap<String, Secret>)>,
    pub platform: Option<String>,
    /// The user as the service or its image names it.
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploy: Option<Deploy>,
    #[serde(skip)]
    notes: Labels,
}

/// What only the engine knows when a container is created.
pub struct Site<'a> {
    pub app: &'a App,

    /// The host directory of the files volume.
    pub files: &'a str,
    /// The id of the container of each service that this one is tied to.
    pub tied: &'a BTreeMap<String, String>,
}

impl Blueprint {
    /// The request for the replica at `index`, whose final name is `name`.
    pub fn request(&self, name: &str, index: usize, site: &Site) -> Value {
        let mut host_config = self.host_config.clone();
        let mut push = |key: &str, item: Value| {
            if let Value::Array(items) = host_config.entry(key).or_insert(json!([])) {
                items.push(item);
            }
        };
        // On a Swarm, files are placed one by one.
        let mounts_files = self.deploy.is_none();
        for mount in self.mounts.iter().filter(|mount| mounts_files || !matches!(mount.backing, Backing::Files { .. }))
        {
            let (key, item) = mount.request(index, |path| host_path(site.app, site.files, path));
            push(key, item);
        }
        if let Some((root, _)) = self.bindings.as_ref().filter(|_| mounts_files) {
            let options = json!({"Labels": {label::BINDINGS: site.app.id}});
            push("Mounts", json!({"Type": "volume", "Target": root, "VolumeOptions": options}));
        }
        let container = |service: &String| site.tied.get(service).unwrap_or(service).clone();
        for VolumesFrom { source, read_only } in &self.volumes_from {
            let source = match source {
                Namespace::Service(service) => container(service),
                Namespace::Engine(name) => name.clone(),
            };
            push("VolumesFrom", json!(if *read_only { format!("{source}:ro") } else { source }));
        }
        let mut body = self.config.clone();
        if let Some((network, endpoint)) = self.networks.first() {
            host_config.insert("NetworkMode".into(), json!(network));
            body.insert("NetworkingConfig".into(), json!({"EndpointsConfig": {network: endpoint}}));
        }
        host_config.extend(self.modes.iter().map(|(key, mode)| match mode {
            Namespace::Service(service) => ((*key).into(), json!(format!("container:{}", container(service)))),
            Namespace::Engine(mode) => ((*key).into(), json!(mode)),
        }));
        let mut labels = self.labels.clone();
        labels.extend(self.notes.clone().into_iter().chain(ownership(site.app, name)));
        labels.insert(label::NUMBER.into(), (index + 1).to_string());
        let fields = [("Labels", json!(labels)), ("HostConfig", json!(host_config))];
        body.extend(fields.map(|(key, value)| (key.into(), value)));
        Value::Object(body)
    }

    pub(super) fn published_twice(&self) -> Option<&String> {
        let mut bindings = self.host_config["PortBindings"].as_object()?.iter();
        bindings.find(|(_, hosts)| hosts.get(1).is_some()).map(|(port, _)| port)
    }

    pub fn endpoint(&self, network: &str) -> Value {
        self.networks.iter().find(|(name, _)| name == network).map_or(json!({}), |(_, endpoint)| endpoint.clone())
    }
}

/// Where a path in the files volume is on the host. `files` is the volume's mount point.
pub fn host_path(app: &App, files: &str, path: &str) -> String {
    match &app.adopted.directory {
        Some(directory) if !path.starts_with("inline/") => {
            format!("/{}", crate::files::join(directory, &super::folder_path_of(path)))
        }
        _ => format!("{files}/{path}"),
    }
}

pub(super) fn port_name(port: u16, protocol: Protocol) -> String {
    format!("{port}/{}", protocol_name(protocol))
}

impl Renderer<'_> {
    pub(super) fn add_service(
        &mut self,
        name: &str,
        service: &Service,
        image: &Image,
        networks: &Attachments,
    ) -> Result<()> {
        let ports = self.ports(name, service);
        let mounts = self.mounts(name, service, image);
        let mut blueprint = self.blueprint(name, service, image, &ports, mounts);
        blueprint.networks = networks.clone();
        self.check_labels(service)?;
        let is_routed = self.rows.hosts.values().any(|upstream| self.network_holder(&upstream.service) == Some(name));

        blueprint.deploy = self.deploy(name, service, &blueprint, is_routed)?;

        let sources =
            blueprint.modes.iter().map(|(_, mode)| mode).chain(service.volumes_from.iter().map(|from| &from.source));
        let tied_to: BTreeSet<_> = sources
            .filter_map(|source| if let Namespace::Service(other) = source { Some(other.clone()) } else { None })
            .collect();
        let shapes = &self.out.revision.shape.services;
        let tied_hashes: Vec<_> = tied_to.iter().filter_map(|other| Some(&shapes.get(other)?.hash)).collect();
        let hash = self.draft.app.salt.derive(&(name, &blueprint, &image.id, tied_hashes), 64);

        // What follows can change without touching the service's containers.

        if is_routed {
            blueprint.networks.push((self.gateway_network(), private_endpoint(&[&gateway_alias(&hash)])));
        }
        let notes = [
            (label::SERVICE, name.into()),
            (label::HASH, hash.clone()),
            (label::ONE_OFF, "False".into()),
            (label::GENERATED, self.generated_names()),
            (label::LOGINS, self.logins_note(name)),
        ];
        blueprint.notes = notes.into_iter().map(|(key, value)| (key.into(), value)).collect();

        let fixed = |port: &Port| {
            let (port_number, _) = port.published.filter(|(first, last)| first == last)?;
            Some(PortKey { port: port_number, protocol: port.protocol, address: port.address })
        };
        let shape = ServiceShape {
            names: self.container_names(name, service, &hash),
            hash,
            image: image.clone(),
            job: self.is_job(name),
            order: self.order(service, is_routed, &ports, &blueprint)?,
            depends_on: service.depends_on.clone(),
            tied_to,
            networks: blueprint.networks.iter().map(|(network, _)| network.clone()).collect(),
            ports: ports.iter().filter(|_| service.replicas > 0).filter_map(fixed).collect(),
            writable: blueprint
                .mounts
                .iter()
                .filter_map(|mount| Some((mount.target.clone(), self.on_its_node(service, mount.written()?))))
                .collect(),
            uses_files: !self.is_swarm()
                && blueprint.mounts.iter().any(|mount| matches!(mount.backing, Backing::Files { .. })),
        };
        self.shape().services.insert(name.into(), shape.clone());
        self.out.blueprints.insert(name.into(), blueprint);
        if shape.names.len() > 1 && !shape.ports.is_empty() {
            let error = Diagnostic::error(Code::PortClaimed, format!("the replicas of `{name}` share a host port"));
            return Err(error.detail("Only one container can bind it. Route a hostname to them instead.").into());
        }
        if service.network_mode.is_some()
            && self.network_holder(name) != Some(name)
            && self.rows.ports.values().any(|to| to.service == name)
        {
            let error =
                Diagnostic::error(Code::ServiceUnknown, format!("`{name}` has no network to publish a port from"));
            return Err(error.detail("Remove its `network_mode`, or the row of `ports`.").on(&["ports"]).into());
        }
        Ok(())
    }

    fn blueprint(&self, name: &str, service: &Service, image: &Image, ports: &[Port], mounts: Vec<Mount>) -> Blueprint {
        let mut env = service.environment.clone();
        let mut files = BTreeMap::new();
        for (plug, edge) in self.draft.edges.iter().filter(|(plug, _)| self.receives(name, plug)) {
            env.extend(edge.env.iter().map(|(name, value)| (name.clone(), value.expose().into())));
            files.insert(format!("{plug}/type"), Secret::new(&edge.socket));
            // The Service Binding specification calls it `username`.
            files.extend(edge.outputs.get("user").map(|user| (format!("{plug}/username"), user.clone())));
            files.extend(edge.outputs.iter().map(|(output, value)| (format!("{plug}/{output}"), value.clone())));
        }
        let bindings =
            (!files.is_empty()).then(|| (env.entry(BINDINGS.0.into()).or_insert(BINDINGS.1.into()).clone(), files));

        let mut published: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for port in ports {
            let host_port = match port.published {
                None => String::new(),
                Some((first, last)) if first == last => first.to_string(),
                Some((first, last)) => format!("{first}-{last}"),
            };
            let address = port.address.map(|address| address.to_string()).unwrap_or_default();
            let binding = json!({"HostIp": address, "HostPort": host_port});
            published.entry(port_name(port.target, port.protocol)).or_default().push(binding);
        }
        let exposed: BTreeMap<_, _> = published.keys().chain(&service.expose).map(|port| (port, json!({}))).collect();
        let (mut config, mut host_config) = (service.config.clone(), service.host_config.clone());
        config.insert("Env".into(), env.iter().map(|(name, value)| format!("{name}={value}")).collect());
        config.insert("ExposedPorts".into(), json!(exposed));
        host_config.insert("PortBindings".into(), json!(published));

        let modes = [("NetworkMode", &service.network_mode), ("IpcMode", &service.ipc), ("PidMode", &service.pid)];
        Blueprint {
            user: config.get("User").and_then(Value::as_str).unwrap_or(&image.user).into(),
            config,
            host_config,
            labels: service.labels.clone(),
            mounts,
            modes: modes
                .into_iter()
                .filter_map(|(key, mode)| Some((key, mode.clone().filter(|_| !self.is_swarm())?)))
                .collect(),
            volumes_from: service.volumes_from.clone(),
            networks: Vec::new(),
            bindings,
            deploy: None,
            platform: service.platform.clone(),
            notes: Labels::new(),
        }
    }

    /// The Compose file's ports and the rows of `ports`. A row takes the place of a port of the file.
    fn ports(&self, name: &str, service: &Service) -> Vec<Port> {
        let is_among = |port: &Port, mut keys: std::slice::Iter<&PortKey>| {
            let key = |number| PortKey { port: number, protocol: port.protocol, address: port.address };
            port.published.is_some_and(|(first, last)| first == last && keys.any(|other| other.overlaps(&key(first))))
        };
        let (rows, yielded): (Vec<_>, Vec<_>) =
            (self.rows.ports.keys().collect(), self.draft.app.yielded.iter().collect());
        let own =
            service.ports.iter().filter(|port| !self.draft.spec.settings.side_by_side && !is_among(port, rows.iter()));
        let declared =
            self.rows.ports.iter().filter(|(_, upstream)| upstream.service == name).map(|(key, upstream)| {
                let target = upstream.port.unwrap_or(key.port);
                Port { address: key.address, published: Some((key.port, key.port)), target, protocol: key.protocol }
            });
        own.cloned().chain(declared).filter(|port| !is_among(port, yielded.iter())).collect()
    }

    fn container_names(&self, name: &str, service: &Service, hash: &str) -> Vec<String> {
        if self.is_swarm() {
            // One service has all the replicas, and it can never be renamed.
            return Vec::from_iter((service.replicas > 0).then(|| format!("{}-{name}-{hash:.8}", self.project)));
        }
        let fixed = service.container_name.as_ref().filter(|_| !self.draft.spec.settings.side_by_side);
        (1..=service.replicas)
            .map(|n| fixed.cloned().unwrap_or_else(|| format!("{}-{name}-{n}", self.project)))
            .collect()
    }

    /// Two generations can overlap only if they share no host port, address or data.
    fn order(&self, service: &Service, is_routed: bool, ports: &[Port], blueprint: &Blueprint) -> Result<UpdateOrder> {
        let has_fixed_address = blueprint.networks.iter().any(|(_, endpoint)| !endpoint["IPAMConfig"].is_null());
        let is_exclusive = has_fixed_address || ports.iter().any(|port| port.published.is_some());
        let writes = blueprint.mounts.iter().any(|mount| mount.written().is_some())
            || service.volumes_from.iter().any(|from| !from.read_only);
        match service.update_order {
            Some(UpdateOrder::StartFirst) if is_exclusive => Err(Diagnostic::error(
                Code::ComposeInvalid,
                "`order: start-first` cannot work with a host port or fixed address",
            )
            .detail("The old container still holds it. Remove one of the two.")
            .into()),
            Some(order) => Ok(order),
            None if is_routed && !is_exclusive && !writes => Ok(UpdateOrder::StartFirst),
            None => Ok(UpdateOrder::StopFirst),
        }
    }

    /// Labels flow into events, logs and metrics.
    fn check_labels(&self, service: &Service) -> Result<()> {
        let secrets = self.draft.app.all_secrets().chain(self.draft.spec.secrets.values());
        let secrets: Vec<_> = secrets.map(Secret::expose).filter(|text| text.len() >= SHORTEST_TRACED).collect();
        match service
            .labels
            .iter()
            .chain(&service.cluster.labels)
            .find(|(_, value)| secrets.iter().any(|secret| value.contains(secret)))
        {
            None => Ok(()),
            Some((name, _)) => {
                Err(Diagnostic::error(Code::ComposeUnsupported, format!("the label `{name}` would hold a secret"))
                    .detail("Labels show up in events and metrics. Pass the value in `environment` or a file.")
                    .into())
            }
        }
    }

    fn logins_note(&self, service: &str) -> String {
        let edges = self.draft.edges.iter().filter(|(plug, _)| self.receives(service, plug));
        let logins = edges.filter_map(|(_, edge)| self.draft.app.login(&edge.user));
        let state = crate::record::LoginState::Intended;
        let bare = |login: &Login| Login { password: Secret::default(), state: state.clone(), ..login.clone() };
        json!(logins.map(bare).collect::<Vec<_>>()).to_string()
    }
}
