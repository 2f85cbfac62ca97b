//! Creating, changing and removing containers, networks and volumes. Removing what is gone succeeds.

use bollard::errors::Error;
use bollard::models::{
    ContainerCreateResponse, ContainerInspectResponse, NetworkConnectRequest, NetworkDisconnectRequest,
};
use bollard::query_parameters::{RemoveContainerOptions, RemoveVolumeOptions, RenameContainerOptions};
use plugwire_model::diagnostic::Result;
use plugwire_model::template::percent_encode;
use plugwire_model::world::Volume;
use serde_json::Value;

use super::{Docker, found, list, typed, unless_already};

impl Docker {
    /// Gives the container's id.
    pub async fn create_container(&self, name: &str, platform: Option<&str>, request: &Value) -> Result<String> {
        let path = format!(
            "/containers/create?name={}&platform={}",
            percent_encode(name),
            percent_encode(platform.unwrap_or(""))
        );
        let mut request = request.clone();
        // Before API 1.44 the address of the first network was a setting of the container.
        let first = request["NetworkingConfig"]["EndpointsConfig"].as_object().and_then(|all| all.values().next());
        if let Some(address) =
            first.and_then(|endpoint| endpoint.get("MacAddress")).cloned().filter(|_| self.version < 44)
        {
            request["MacAddress"] = address;
        }
        let creating = self.json::<ContainerCreateResponse>(&path, Some(&request));
        Ok(self.call(&format!("create the container {name}"), creating).await?.id)
    }

    pub async fn start(&self, id: &str, name: &str) -> Result<()> {
        self.call(&format!("start {name}"), self.api.start_container(id, None)).await.map(drop)
    }

    /// Waits for as long as the container's own grace period.
    pub async fn stop(&self, id: &str, name: &str) -> Result<()> {
        self.long_call(&format!("stop {name}"), async { found(self.api.stop_container(id, None).await).map(drop) })
            .await
    }

    /// Its anonymous volumes go with it only if `with_volumes`.
    pub async fn remove_container(&self, id: &str, name: &str, with_volumes: bool) -> Result<()> {
        let options = RemoveContainerOptions { v: with_volumes, force: true, link: false };
        let removing =
            async { unless_already(self.api.remove_container(id, Some(options)).await, &["already in progress"]) };
        self.call(&format!("remove the container {name}"), removing).await
    }

    pub async fn pause(&self, id: &str, name: &str) -> Result<()> {
        let pausing = async { unless_already(self.api.pause_container(id).await, &["not running", "already paused"]) };
        self.call(&format!("pause {name}"), pausing).await
    }

    pub async fn unpause(&self, id: &str, name: &str) -> Result<()> {
        self.call(&format!("unpause {name}"), async {
            unless_already(self.api.unpause_container(id).await, &["not paused"])
        })
        .await
    }

    pub async fn rename(&self, id: &str, to: &str) -> Result<()> {
        self.call(
            &format!("rename a container to {to}"),
            self.api.rename_container(id, RenameContainerOptions { name: to.into() }),
        )
        .await
    }

    pub async fn inspect(&self, id: &str) -> Result<Option<ContainerInspectResponse>> {
        self.call("inspect a container", async { found(self.api.inspect_container(id, None).await) }).await
    }

    /// The bytes that a running container uses, without the file cache that the kernel can take back.
    pub async fn memory(&self, id: &str) -> Result<Option<u64>> {
        let asking = async {
            found(self.json::<Value>(&format!("/containers/{id}/stats?stream=false&one-shot=true"), None).await)
        };
        let memory =
            self.call("read a container's memory use", asking).await?.unwrap_or_default()["memory_stats"].take();
        let cache = ["total_inactive_file", "inactive_file"].iter().find_map(|name| memory["stats"][name].as_u64());
        Ok(memory["usage"].as_u64().map(|usage| usage.saturating_sub(cache.unwrap_or(0))))
    }

    /// Gives `false` if the request's subnet is in use.
    pub async fn create_network(&self, name: &str, request: &Value) -> Result<bool> {
        let creating = async {
            match self.api.create_network(typed(request)?).await {
                Err(Error::DockerResponseServerError { message, .. }) if message.contains("overlap") => Ok(false),
                other => other.map(|_| true),
            }
        };
        self.call(&format!("create the network {name}"), creating).await
    }

    pub async fn remove_network(&self, name: &str) -> Result<()> {
        self.call(&format!("remove the network {name}"), async { found(self.api.remove_network(name).await).map(drop) })
            .await
    }

    /// Does nothing if the container is on the network already, or if either is gone.
    pub async fn connect_network(&self, network: &str, id: &str, endpoint: &Value) -> Result<()> {
        let connecting = async {
            let request = NetworkConnectRequest { container: id.into(), endpoint_config: Some(typed(endpoint)?) };
            unless_already(
                self.api.connect_network(network, request).await,
                &["already exists", "already attached", "marked for removal"],
            )
        };
        self.call(&format!("connect a container to {network}"), connecting).await
    }

    pub async fn disconnect_network(&self, network: &str, id: &str) -> Result<()> {
        let request = NetworkDisconnectRequest { container: id.into(), force: Some(true) };
        let disconnecting = async {
            unless_already(self.api.disconnect_network(network, request).await, &["is not connected", "not found"])
        };
        self.call(&format!("disconnect a container from {network}"), disconnecting).await
    }

    /// If the name is taken, gives that volume unchanged.
    pub async fn create_volume(&self, request: &Value) -> Result<Volume> {
        let doing = format!("create the volume {}", request["Name"].as_str().unwrap_or_default());
        self.call(&doing, self.json::<list::VolumeFields>("/volumes/create", Some(request))).await.map(Volume::from)
    }

    pub async fn volume(&self, name: &str) -> Result<Option<Volume>> {
        let inspecting =
            async { found(self.json::<list::VolumeFields>(&format!("/volumes/{}", percent_encode(name)), None).await) };
        Ok(self.call(&format!("read the volume {name}"), inspecting).await?.map(Volume::from))
    }

    pub async fn remove_volume(&self, name: &str) -> Result<()> {
        let removing = async { found(self.api.remove_volume(name, None::<RemoveVolumeOptions>).await).map(drop) };
        self.call(&format!("remove the volume {name}"), removing).await
    }
}
