//! Moving requests from old containers to new ones without losing any.

use std::collections::BTreeMap;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::gateway::{ADMIN, Route};
use plugwire_model::world::{Container, World};
use serde_json::Value;

use crate::control::Control;
use crate::host::Host;

/// Requests that outlast this, such as WebSockets, end when their container stops.
const DRAIN_LIMIT: Duration = Duration::from_secs(30);
const LISTEN_LIMIT: Duration = Duration::from_secs(60);

impl Host {
    /// Waits until the new upstream takes connections, if the old one does. A service with no health check counts as
    /// healthy before it listens, and a wrong port must not replace a right one.
    pub(crate) async fn await_upstream(
        &self,
        old: &Route,
        new: &Route,
        world: &World,
        control: &Control,
    ) -> Result<()> {
        let Some(gateway) = world.gateway() else { return Ok(()) };
        let listens = async |route: &Route| {
            let command = ["sh", "-c", r#"nc -w 1 "$0" "$1" </dev/null"#, &route.alias, &route.port.to_string()]
                .map(String::from);
            Result::<_>::Ok(self.runtime.exec(&gateway.id, &command, &BTreeMap::new()).await?.is_success())
        };
        if listens(new).await? || !listens(old).await? {
            return Ok(());
        }
        let patience = control.patience(LISTEN_LIMIT);
        while patience.again().await? {
            if listens(new).await? {
                return Ok(());
            }
        }
        Err(Diagnostic::error(
            Code::NotListening,
            format!("the service `{}` does not listen on port {}", new.service, new.port),
        )
        .detail("Check the port in `hosts`, and that the service listens on all its addresses.")
        .on(&["hosts"])
        .into())
    }

    /// Waits until the gateway has no request under way to the container.
    pub(crate) async fn drain(&self, container: &Container, world: &World, control: &Control) -> Result<()> {
        let Some(gateway) = world.gateway() else { return Ok(()) };
        let addresses: Vec<_> = container
            .networks
            .values()
            .flat_map(|endpoint| &endpoint.addresses)
            .map(|address| format!("{address}:"))
            .collect();
        let command = ["wget", "-q", "-O", "-", &format!("http://{ADMIN}/reverse_proxy/upstreams")].map(String::from);
        let patience = control.patience(DRAIN_LIMIT);
        loop {
            let exit = self.runtime.exec(&gateway.id, &command, &BTreeMap::new()).await?;
            let upstreams: Vec<Value> = serde_json::from_str(&exit.output).unwrap_or_default();
            let is_busy = |upstream: &Value| {
                let is_this = |address: &str| addresses.iter().any(|own| address.starts_with(own));
                upstream["num_requests"] != 0 && upstream["address"].as_str().is_some_and(is_this)
            };
            if !upstreams.iter().any(is_busy) || !patience.again().await? {
                return Ok(());
            }
        }
    }
}
