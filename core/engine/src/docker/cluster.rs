//! The objects in a Swarm's replicated store, which all have an id, a version and a specification.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use bollard::auth::DockerCredentials;
use bollard::errors::Error;
use http_body_util::BodyExt;
use hyper::Method;
use plugwire_model::diagnostic::Result;
use plugwire_model::template::percent_encode;
use plugwire_model::world::Labels;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::list::filters;
use super::{Docker, found};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Config,
    Network,
    Node,
    Secret,
    Service,
    Task,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Object {
    #[serde(rename = "ID")]
    pub id: String,
    version: Value,
    pub spec: Value,
}

impl Object {
    pub fn version(&self) -> u64 {
        self.version["Index"].as_u64().unwrap_or(0)
    }

    pub fn name(&self) -> &str {
        self.spec["Name"].as_str().unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> &str {
        self.spec["Labels"][key].as_str().unwrap_or_default()
    }

    pub fn labels(&self) -> Labels {
        Labels::deserialize(&self.spec["Labels"]).unwrap_or_default()
    }
}

/// Turns a refusal with one of these phrases into `None`.
fn unless<T>(result: Result<T, Error>, phrases: &[&str]) -> Result<Option<T>, Error> {
    match result {
        Err(Error::DockerResponseServerError { message, .. }) if phrases.iter().any(|it| message.contains(it)) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Docker {
    pub async fn list<T: DeserializeOwned>(&self, kind: Kind, filter: &[(&str, &str)]) -> Result<Vec<T>> {
        let path = format!("/{kind}s?filters={}", percent_encode(&json!(filters(filter)).to_string()));
        self.call(&format!("list the Swarm's {kind}s"), self.json(&path, None)).await
    }

    /// By its id or name.
    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Object>> {
        let reading = async { found(self.json(&format!("/{kind}s/{}", percent_encode(name)), None).await) };
        self.call(&format!("read the {kind} {name}"), reading).await
    }

    /// Gives the id, or `None` if the name is taken. A service's nodes pull its image with `login`.
    pub async fn create(&self, kind: Kind, spec: &Value, login: Option<DockerCredentials>) -> Result<Option<String>> {
        let creating = async {
            let mut request = self.request(Method::POST, &format!("/{kind}s/create"), "application/json");
            if let Some(login) = login {
                request = request.header("x-registry-auth", BASE64_URL_SAFE.encode(json!(login).to_string()));
            }
            let reply = self.submit(request.body(bollard::body_full(spec.to_string().into()))?).await?;
            let reply: Value = serde_json::from_slice(&reply.collect().await?.to_bytes())?;
            Ok(reply["ID"].as_str().or(reply["Id"].as_str()).unwrap_or_default().to_owned())
        };
        let creating = async { unless(creating.await, &["already exists", "conflicts with an existing object"]) };
        self.call(&format!("create the {kind} {}", spec["Name"].as_str().unwrap_or_default()), creating).await
    }

    /// Compare-and-swap. Gives `false` if the object has changed or gone since it had this version.
    pub async fn update(&self, kind: Kind, (id, version): (&str, u64), spec: &Value) -> Result<bool> {
        let updating = async {
            let path = format!("/{kind}s/{id}/update?version={version}");
            let sent = self.send(Method::POST, &path, "application/json", spec.to_string().into_bytes()).await;
            Ok(found(unless(sent, &["out of sequence"]))?.flatten().is_some())
        };
        self.call(&format!("update the {kind} {}", spec["Name"].as_str().unwrap_or_default()), updating).await
    }

    /// Gives `false` if it is in use.
    pub async fn delete(&self, kind: Kind, name: &str) -> Result<bool> {
        let deleting = async {
            let sent = self
                .send(Method::DELETE, &format!("/{kind}s/{}", percent_encode(name)), "text/plain", Vec::new())
                .await;
            Ok(unless(found(sent), &["is in use"])?.is_some())
        };
        self.call(&format!("remove the {kind} {name}"), deleting).await
    }

    /// Any request, with the status and body of its answer.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<(u16, Vec<u8>)> {
        let exchanging = async {
            let request = self.request(method, path, content_type).body(bollard::body_full(body.into()))?;
            let (head, body) = self.wire.clone().send(request).await?.into_parts();
            Ok((head.status.as_u16(), body.collect().await?.to_bytes().into()))
        };
        self.call(&format!("ask the engine for {path}"), exchanging).await
    }
}
