//! Whether a target can run Plugwire's apps. It changes nothing, so some things it cannot tell.

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostics, Result};
use plugwire_model::gateway;
use plugwire_model::rows::PortKey;
use plugwire_model::swarm::Mode;
use plugwire_model::text::list;
use plugwire_model::world::World;
use serde::Serialize;
use serde_json::Value;

use crate::host::Host;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Support {
    Supported,
    Unsupported,
    Unverifiable,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: String,
    pub verdict: Support,
    pub evidence: String,
}

fn finding(check: &str, verdict: Support, evidence: String) -> Finding {
    Finding { check: check.into(), verdict, evidence }
}

fn support(holds: bool) -> Support {
    if holds { Support::Supported } else { Support::Unsupported }
}

fn in_one_line(errors: &Diagnostics) -> String {
    errors.to_string().replace("\n  ", " ")
}

impl Finding {
    /// For a target that gave these errors instead of a connection.
    pub fn of_failure(errors: &Diagnostics) -> Self {
        let verdict = if errors.has(Code::EngineUnreachable) { Support::Unverifiable } else { Support::Unsupported };
        finding("engine", verdict, in_one_line(errors))
    }
}

impl Host {
    pub async fn doctor(&self) -> Result<Vec<Finding>> {
        let info = self.docker.info().await?;
        let text = |key: &str| info[key].as_str().unwrap_or("unknown");
        let engine = format!(
            "Docker {} on {} ({}, {})",
            text("ServerVersion"),
            text("OperatingSystem"),
            text("OSType"),
            text("Architecture")
        );
        let mut findings = vec![
            finding("engine", support(text("OSType") == "linux"), engine),
            finding(
                "api",
                Support::Supported,
                format!("version 1.{} is in use; 1.41 is the least", self.docker.version),
            ),
            rootless(&info),
        ];
        match self.snapshot().await {
            Err(errors) => findings.push(finding("records", Support::Unsupported, in_one_line(&errors))),
            Ok(snapshot) => {
                let world = &snapshot.world;
                let lost = world.unrecorded(&world.records).count();
                let records =
                    format!("{} apps can be read; {lost} containers have no record", world.records.apps.len());
                findings.push(finding("records", support(lost == 0), records));
                // A Swarm picks subnets itself.
                findings.extend((self.docker.target.mode == Mode::Engine).then(|| self.subnets(world)));
                findings
                    .extend(self.options.gateway.resolve(&world.records).settings.ports().map(|key| port(&key, world)));
            }
        }
        Ok(findings)
    }

    fn subnets(&self, world: &World) -> Finding {
        const ENOUGH: usize = 256;
        let (pool, trial) = (self.options.subnet_pool, crate::runtime::Reserved::default());
        let free = std::iter::from_fn(|| trial.take(pool, 27, &world.networks)).take(ENOUGH).count();
        let count = if free == ENOUGH { format!("at least {free}") } else { free.to_string() };
        let evidence = format!(
            "{pool} has {count} /27 subnets that no network of the engine uses; the host's own routes are not seen"
        );
        finding("subnets", support(free > 0), evidence)
    }
}

fn rootless(info: &Value) -> Finding {
    let options: Vec<_> = info["SecurityOptions"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    match options.iter().find(|option| ["name=rootless", "name=userns"].contains(option)) {
        None => {
            finding("rootless", Support::Supported, format!("not rootless: its security options are {}", list(options)))
        }
        Some(option) => finding(
            "rootless",
            Support::Unverifiable,
            format!("{option}: Plugwire is not tested there, and ports below 1024 may need a setting on the host"),
        ),
    }
}

fn port(key: &PortKey, world: &World) -> Finding {
    let (verdict, evidence) =
        match world.containers.iter().find(|found| found.ports.iter().any(|held| held.overlaps(key))) {
            Some(holder) if holder.owner() == Some(gateway::NAME) => (Support::Supported, "the gateway has it".into()),
            Some(holder) => {
                (Support::Unsupported, format!("the container `{}` has it, so the gateway cannot", holder.name))
            }
            None => (Support::Unverifiable, "no container has it; other programs on the host are not seen".into()),
        };
    finding(&format!("port {key}"), verdict, evidence)
}
