//! Whether overlay networks are encrypted. Where a kernel or firewall lacks ESP, Swarm makes such a network all the same,
//! and it carries nothing. So that is tried once, with real packets, and the answer kept.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use serde_json::json;

use super::services::CALL_PATIENCE;
use super::standing::Task;
use super::{Swarm, refused, text};
use crate::control::Control;
use crate::docker::{Kind, tail};

/// A config that holds `on` or `off`. Users may make it themselves.
const VERDICT: &str = "plugwire-encryption";

/// Arguments: each task's plain and encrypted address.
const PROBE: &str = r#"
reach() { for _ in $(seq "$2"); do ping -c 1 -W 1 "$1" >/dev/null && return; sleep 0.2; done; false; }
while [ $# -gt 0 ]; do
    reach "$1" 20 || exit 2
    reach "$2" 5 || exit 1
    shift 2
done
"#;

impl Swarm {
    pub(super) async fn encrypts(&self) -> Result<bool> {
        let finding = || async {
            loop {
                if let Some(config) = self.docker.get(Kind::Config, VERDICT).await? {
                    let verdict = BASE64_STANDARD.decode(text(&config.spec["Data"])).unwrap_or_default();
                    return Result::<_>::Ok(!verdict.trim_ascii().eq_ignore_ascii_case(b"off"));
                }
                if self.nodes().await?.working() < 2 {
                    return Ok(true);
                }
                let verdict = if self.passes_encrypted().await? { "on" } else { "off" };
                self.docker
                    .create(Kind::Config, &json!({"Name": VERDICT, "Data": BASE64_STANDARD.encode(verdict)}), None)
                    .await?;
            }
        };
        self.encrypts.get_or_try_init(finding).await.copied()
    }

    pub(super) async fn encryption_warning(&self) -> Result<Diagnostics> {
        let warning = Diagnostic::warning(Code::Unencrypted, "traffic between the Swarm's nodes is not encrypted").detail(format!(
            "The config {VERDICT} says so: a kernel or a firewall does not pass ESP. Once that is mended, remove the \
             config, and networks that are made from then on are encrypted."
        ));
        Ok(Diagnostics(Vec::from_iter((!self.encrypts().await?).then_some(warning))))
    }

    async fn passes_encrypted(&self) -> Result<bool> {
        let networks = [
            self.create_overlay(self.errand_spec(), false).await?,
            self.create_overlay(self.errand_spec(), true).await?,
        ];
        let container =
            json!({"Image": self.relay_image().await?, "Command": ["sleep", "900"], "StopSignal": "SIGKILL"});
        let mut spec = self.errand_service(
            json!({"ContainerSpec": container, "Networks": networks.each_ref().map(|id| json!({"Target": id}))}),
        );
        spec["Mode"] = json!({"Global": {}});
        let id = self.submit(&spec).await?;
        let verdict = self.ping_all(&id, &networks).await;
        self.docker.delete(Kind::Service, &id).await?;
        for network in &networks {
            self.delete_overlay(network).await?;
        }
        verdict
    }

    async fn ping_all(&self, id: &str, networks: &[String; 2]) -> Result<bool> {
        let failed = |words: &str| refused("overlay networks do not work between the Swarm's nodes".into(), words);
        let tasks =
            self.await_tasks(id, |task| task.is_running() || task.is_over(), &Control::new(CALL_PATIENCE)).await?;
        match tasks.iter().find(|task| task.is_over()).map(Task::error) {
            Some(error) if error.contains("secure network") || error.contains("encrypt") => return Ok(false),
            Some(error) => return Err(failed(error)),
            None => {}
        }
        let addresses =
            tasks.iter().flat_map(|task| networks.iter().filter_map(|id| task.addresses().find(|it| it.0 == id)));
        let command: Vec<_> =
            ["sh", "-c", PROBE, "probe"].into_iter().chain(addresses.map(|(_, it)| it)).map(String::from).collect();
        let here = self.here().await?;
        let from = tasks.iter().find(|task| task.node == *here).unwrap_or(&tasks[0]);
        let exit = self.exec_on(&from.node, &from.container(), &command, &BTreeMap::new()).await?;
        match exit.code {
            0 | 1 => Ok(exit.is_success()),
            _ => Err(failed(&format!("{}\nOpen 7946/tcp, 7946/udp and 4789/udp between them.", tail(&exit.output)))),
        }
    }
}
