//! Reaching into a volume.
//!
//! The engine copies only to and from containers, so a helper that is never started holds the volume. It has no
//! way to delete, so for that a second helper runs a tool.

use std::collections::BTreeSet;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::record::{App, Revision};
use plugwire_model::render::ownership;
use serde_json::{Value, json};

use crate::host::Host;

/// Where a helper has the volume.
pub const ROOT: &str = "/plugwire";
/// For where none of the app's images has a tool.
const TOOLS_IMAGE: &str = "busybox:1.37";
const BATCH_PATHS: usize = 500;

pub struct Shelf<'a> {
    host: &'a Host,
    app: &'a App,
    revision: &'a Revision,
    pub mounts: Vec<Value>,
}

impl Host {
    /// The id of an image with the usual small tools.
    pub(crate) async fn tools_image(&self) -> Result<String> {
        Ok(self.obtain_named(self.options.images.get("busybox").map_or(TOOLS_IMAGE, String::as_str)).await?.id)
    }
}

impl<'a> Shelf<'a> {
    pub fn new(host: &'a Host, app: &'a App, revision: &'a Revision, volume: &str) -> Self {
        let mount = json!({"Type": "volume", "Source": volume, "Target": ROOT, "VolumeOptions": {"NoCopy": true}});
        Self { host, app, revision, mounts: vec![mount] }
    }

    fn images(&self) -> BTreeSet<String> {
        self.revision.shape.services.values().map(|service| service.image.id.clone()).collect()
    }

    /// Gives the id of a helper to copy through, made from `image` or any of the app's.
    pub async fn open(&self, image: Option<&String>) -> Result<String> {
        self.create(image.or(self.images().first()).expect("a revision has a service"), &["true"]).await
    }

    pub async fn close(&self, helper: &str) -> Result<()> {
        self.host.docker.remove_container(helper, "that holds a volume", true).await
    }

    /// If a run dies, the next plan removes the helper as left over.
    async fn create(&self, image: &str, command: &[&str]) -> Result<String> {
        let name = format!("{}-plugwire-files-{:.8}", self.app.address.project(), crate::share::nonce());
        let request = json!({
            "Image": image, "Entrypoint": command, "Cmd": [], "User": "0:0", "WorkingDir": ROOT,
            "Healthcheck": {"Test": ["NONE"]}, "Labels": ownership(self.app, &name),
            "HostConfig": {"NetworkMode": "none", "Mounts": self.mounts, "LogConfig": {"Type": "json-file"}},
        });
        self.host.docker.create_container(&name, None, &request).await
    }

    /// Runs a tool on paths in the volume.
    pub async fn run_tool(&self, tool: &[&str], paths: &[&str], must_pass: bool) -> Result<()> {
        for batch in paths.chunks(BATCH_PATHS) {
            self.run(&[tool, &["--"], batch].concat(), must_pass).await?;
        }
        Ok(())
    }

    /// Runs a command in the first of the app's images that has its program.
    pub async fn run(&self, command: &[&str], must_pass: bool) -> Result<()> {
        let mut images = self.images().into_iter();
        loop {
            let own = images.next();
            let image = match &own {
                Some(own) => own.clone(),
                None => self.host.tools_image().await?,
            };
            let helper = self.create(&image, command).await?;
            let ended = self.host.docker.run_to_end(&helper, command[0]).await;
            self.close(&helper).await?;
            match ended {
                Err(errors) if errors.has(Code::EngineRefused) && own.is_some() => {}
                Ok(exit) if must_pass && !exit.is_success() => {
                    let error = Diagnostic::error(Code::EngineRefused, "cannot remove files from a volume");
                    return Err(error.detail(exit.output).into());
                }
                ended => return ended.map(drop),
            }
        }
    }
}
