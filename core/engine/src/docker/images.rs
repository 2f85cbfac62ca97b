//! Looking at and pulling images.

use bollard::auth::DockerCredentials;
use bollard::models::ImageConfig;
use bollard::query_parameters::CreateImageOptions;
use futures_util::TryStreamExt;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};

use plugwire_model::template::percent_encode;

use super::{Docker, found, unless_already};

#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ImageFields {
    pub id: String,
    pub config: Option<ImageConfig>,
    pub repo_digests: Option<Vec<String>>,
    architecture: Option<String>,
}

fn usual_architecture(name: &str) -> &str {
    match name {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

impl Docker {
    /// An engine may hold several platforms under one name, and from API 1.49 can be asked for one.
    pub async fn image(&self, reference: &str, platform: Option<&str>) -> Result<Option<ImageFields>> {
        let mut path =
            format!("/images/{}/json", reference.split('/').map(percent_encode).collect::<Vec<_>>().join("/"));
        let mut parts = platform.unwrap_or_default().split('/');
        let (os, architecture) = (parts.next(), parts.next().map(usual_architecture));
        if architecture.is_some() && self.version >= 49 {
            let wanted =
                serde_json::json!({"os": os, "architecture": architecture, "variant": parts.next().unwrap_or("")});
            path += &format!("?platform={}", percent_encode(&wanted.to_string()));
        }
        let inspecting = async { found(self.json::<ImageFields>(&path, None).await) };
        let image = self.call(&format!("look at the image {reference}"), inspecting).await?;
        Ok(image.filter(|image| architecture.is_none() || architecture == image.architecture.as_deref()))
    }

    /// Takes a name away. An image that is in use stays.
    pub async fn untag(&self, reference: &str) -> Result<()> {
        let path = format!("/images/{reference}");
        let removing = async {
            unless_already(self.send(hyper::Method::DELETE, &path, "text/plain", Vec::new()).await, &["conflict"])
        };
        self.call(&format!("remove the image {reference}"), removing).await
    }

    pub async fn pull(&self, reference: &str, platform: Option<&str>, login: Option<DockerCredentials>) -> Result<()> {
        // Without a tag the engine pulls every tag of the repository.
        let has_version = reference.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let options = CreateImageOptions {
            from_image: Some(reference.into()),
            tag: (!has_version).then(|| "latest".into()),
            platform: platform.unwrap_or_default().into(),
            ..Default::default()
        };
        let pulling = self.api.create_image(Some(options), None, login).try_for_each(|_| async { Ok(()) });
        let advise = |error: Diagnostic| {
            match error.code {
            Code::EngineRefused => Diagnostic::error(Code::ImageUnavailable, error.summary).detail(format!(
                "{}\nCheck the name, and the login in `registry_auth` or Docker's config. A built-in's image is set in `images`.",
                error.detail
            )),
            _ => error,
        }
        };
        self.long_call(&format!("pull the image {reference}"), pulling).await.map_err(|errors| errors.map(advise))
    }

    /// The digest that the registry has for a tag now, if it answers. The engine asks; nothing is pulled.
    pub async fn published_digest(&self, reference: &str, login: Option<DockerCredentials>) -> Result<Option<String>> {
        let asking = self.api.inspect_registry_image(reference, login);
        match self.call(&format!("ask the registry about {reference}"), asking).await {
            Err(errors) if errors.has(Code::EngineRefused) => Ok(None),
            answer => Ok(answer?.descriptor.digest),
        }
    }
}
