//! Shipped files as configs, and credentials as secrets. Each is named for its content, so revisions share them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, TryStreamExt, stream};
use plugwire_model::diagnostic::Result;
use plugwire_model::files::Bytes;
use plugwire_model::world::label;
use serde_json::{Value, json};

use super::{KEEPER, Swarm, push, refused, text};
use crate::docker::{Kind, Object};
use crate::runtime::File;

/// Swarm takes no empty content. It renders this to nothing.
const EMPTY: &[u8] = br#"{{""}}"#;

impl Swarm {
    pub(super) async fn place_files(&self, spec: &mut Value, files: &[File]) -> Result<()> {
        let owner = text(&spec["Labels"][label::ID]).to_owned();
        let storing: Vec<_> = files.iter().map(|file| self.store_file(&owner, file)).collect();
        let stored: Vec<_> = stream::iter(storing).buffered(16).try_collect().await?;
        for (list, reference) in stored {
            push(&mut spec["TaskTemplate"]["ContainerSpec"][list], reference);
        }
        Ok(())
    }

    /// Gives the list of a task's specification that it belongs in, and its entry there.
    async fn store_file(&self, owner: &str, file: &File) -> Result<(String, Value)> {
        let (name, placed) = (format!("plugwire-file-{}", file.mark), &file.placed);
        let kind = if placed.is_secret { Kind::Secret } else { Kind::Config };
        let mut id = None;
        if let Ok(content) = &file.content {
            let mut spec = json!({"Name": name, "Labels": {KEEPER: owner}, "Data": BASE64_STANDARD.encode(content)});
            if content.is_empty() {
                (spec["Data"], spec["Templating"]) = (BASE64_STANDARD.encode(EMPTY).into(), json!({"Name": "golang"}));
            }
            id = self.docker.create(kind, &spec, None).await?;
        }
        if id.is_none() {
            id = self.docker.get(kind, &name).await?.map(|stored| stored.id);
        }
        let id = id.ok_or_else(|| {
            file.content.clone().err().unwrap_or_else(|| refused(format!("the {kind} {name} was removed"), ""))
        })?;
        let target = json!({"Name": placed.target, "UID": placed.owner.0.to_string(), "GID": placed.owner.1.to_string(), "Mode": placed.mode});
        Ok((format!("{kind:?}s"), json!({format!("{kind:?}ID"): id, format!("{kind:?}Name"): name, "File": target})))
    }

    /// Swarm itself refuses to remove one that a service uses. Gives the content of the configs that go.
    pub(super) async fn sweep_files(&self, owner: &str) -> Result<Vec<Bytes>> {
        let (kept, owned) = (format!("{KEEPER}={owner}"), format!("{}={owner}", label::ID));
        let services = self.docker.list::<Value>(Kind::Service, &[("label", &owned)]).await?;
        let in_use: String = services.iter().map(|service| service["Spec"].to_string()).collect();
        let mut contents = Vec::new();
        for kind in [Kind::Config, Kind::Secret] {
            for file in self
                .docker
                .list::<Object>(kind, &[("label", &kept)])
                .await?
                .iter()
                .filter(|it| !in_use.contains(&it.id))
            {
                if self.docker.delete(kind, &file.id).await? && kind == Kind::Config {
                    let data = if file.spec["Templating"].is_null() { text(&file.spec["Data"]) } else { "" };
                    contents.extend(BASE64_STANDARD.decode(data).ok().map(Bytes::from));
                }
            }
        }
        Ok(contents)
    }
}
