//! Looking at and pulling images.

use bollard::auth::DockerCredentials;
use bollard::models::ImageInspect;
use bollard::query_parameters::{CreateImageOptions, InspectImageOptions};
use futures_util::TryStreamExt;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};

use super::{Docker, found};

impl Docker {
    pub async fn image(&self, reference: &str) -> Result<Option<ImageInspect>> {
        let inspecting = async { found(self.api.inspect_image(reference, None::<InspectImageOptions>).await) };
        self.call(&format!("look at the image {reference}"), inspecting).await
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

    /// The digest that the registry has for a tag now. The engine asks; nothing is pulled.
    pub async fn published_digest(&self, reference: &str, login: Option<DockerCredentials>) -> Result<Option<String>> {
        let asking = self.api.inspect_registry_image(reference, login);
        Ok(self.call(&format!("ask the registry about {reference}"), asking).await?.descriptor.digest)
    }
}
