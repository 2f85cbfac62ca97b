//! The gateway's own container, network and volumes.

use std::collections::BTreeMap;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::gateway::{Gateway, NAME};
use plugwire_model::render::KEPT_VOLUME_OPTIONS;
use plugwire_model::swarm::Deploy;
use plugwire_model::world::{Container, State, World, label};
use serde_json::{Value, json};

use crate::control::Control;
use crate::host::Host;
use crate::runtime::Launch;

/// What needs a new container when it changes.
fn hash(gateway: &Gateway) -> String {
    digest::short(&(&gateway.image, gateway.settings.ports()), 16)
}

pub fn is_outdated(container: &Container, wanted: &Gateway) -> bool {
    container.label(label::HASH) != hash(wanted)
}

pub fn is_sound(container: &Container, wanted: &Gateway) -> bool {
    container.state == State::Running && !is_outdated(container, wanted) && container.networks.contains_key(NAME)
}

fn labels(name: &str) -> Value {
    json!({label::ID: NAME, label::NAME: name})
}

impl Host {
    /// Gives the id of a new, started container. Its certificates and last configuration are in volumes.
    pub(super) async fn replace_gateway(&self, wanted: &Gateway, world: &World, control: &Control) -> Result<String> {
        let volumes = ["data", "config"].map(|directory| (format!("{NAME}-{directory}"), format!("/{directory}")));
        let owners = [
            world.containers.iter().find(|found| found.name == NAME).map(Container::owner),
            world.network(NAME).map(|found| found.owner()),
        ];
        let volume_owners = volumes.iter().map(|(name, _)| world.volumes.get(name).map(|found| found.owner()));
        if owners.into_iter().chain(volume_owners).flatten().any(|owner| owner != Some(NAME)) {
            let summary = format!("a container, network or volume named {NAME}… exists and is not Plugwire's");
            return Err(Diagnostic::error(Code::ForeignObject, summary).detail("Rename or remove it.").into());
        }
        let image = control.guard(self.obtain_named(&wanted.image)).await?;
        if world.network(NAME).is_none() {
            self.runtime
                .create_network(&json!({"Name": NAME, "Labels": labels(NAME)}), Some(29), &world.networks)
                .await?;
        }
        for (name, _) in volumes.iter().filter(|(name, _)| !world.volumes.contains_key(name)) {
            let options = BTreeMap::from(KEPT_VOLUME_OPTIONS);
            self.runtime.create_volume(&json!({"Name": name, "DriverOpts": options, "Labels": labels(name)})).await?;
        }
        self.remove_gateway_container(world).await?;

        let ports = wanted.settings.ports().map(|key| {
            let binding =
                json!([{"HostIp": key.address.map(|address| address.to_string()), "HostPort": key.port.to_string()}]);
            (format!("{}/tcp", key.port), binding)
        });
        let mut request = json!({

            "Entrypoint": ["caddy"],
            "Cmd": ["run", "--resume"],
            "Env": ["XDG_CONFIG_HOME=/config", "XDG_DATA_HOME=/data"],
            "Labels": labels(NAME),
            "ExposedPorts": ports.iter().map(|(port, _)| (port, json!({}))).collect::<BTreeMap<_, _>>(),
            "HostConfig": {
                "NetworkMode": NAME,
                "PortBindings": BTreeMap::from(ports.clone()),
                "RestartPolicy": {"Name": "always"},
                "Mounts": volumes.map(|(name, target)| json!({"Type": "volume", "Source": name, "Target": target})),
                // It sits on every routed app's network, and must not carry packets between them.
                "Sysctls": {"net.ipv4.ip_forward": "0"},
                "CapDrop": ["ALL"],
                "CapAdd": ["NET_BIND_SERVICE"],
            },
        });
        request["Labels"][label::HASH] = hash(wanted).into();
        // On a Swarm it settles where the target's hostnames already lead.
        let deploy = Deploy { replicas: 1, door: Some(NAME.into()), settles_here: true, ..Deploy::default() };
        let (networks, deploy) = (&[(NAME.into(), json!({}))], Some(&deploy));
        let launch = Launch { name: NAME, image: &image, request, networks, bindings: None, deploy, files: Vec::new() };
        let advise = |error: Diagnostic| match error.code {
            Code::EngineRefused => Diagnostic::error(Code::GatewayFailed, "the gateway did not start")
                .detail(format!("{}\nIts address and ports are set in the provider block's `gateway`.", error.detail)),
            _ => error,
        };
        self.runtime.launch(&launch).await.map_err(|errors| errors.map(advise))
    }

    async fn remove_gateway_container(&self, world: &World) -> Result<()> {
        let Some(container) = world.gateway() else { return Ok(()) };
        self.runtime.stop(&container.id, NAME).await?;
        self.runtime.remove(&container.id, NAME, false).await
    }

    /// Keeps the certificates. The last configuration goes, since it may hold keys of routes that are gone.
    pub(super) async fn remove_gateway(&self, world: &World) -> Result<()> {
        self.remove_gateway_container(world).await?;
        if let Some(network) = world.network(NAME).filter(|network| network.owner() == Some(NAME)) {
            self.runtime.remove_network(NAME, Some(network)).await?;
        }
        self.runtime.sweep(NAME).await?;
        match world.volumes.get(&format!("{NAME}-config")).filter(|volume| volume.owner() == Some(NAME)) {
            Some(volume) => self.runtime.remove_volume(&volume.name).await,
            None => Ok(()),
        }
    }
}
