//! Which image a service runs: the one that it is pinned to, the one that the engine has, or a pulled one.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use plugwire_model::code::Code;
use plugwire_model::compose::PullPolicy;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::draft::{Draft, Wanted};
use plugwire_model::record::Image;

use crate::control::Control;
use crate::docker_config::credentials;
use crate::host::Host;
use crate::source::Source;

impl Host {
    /// With `keep_pins`, a service that still names the same image keeps the one that it has, wherever the tag is now.
    pub(crate) async fn resolve_images(
        &self,
        draft: &Draft<'_>,
        source: Option<&Source>,
        keep_pins: bool,
        control: &Control,
    ) -> Result<BTreeMap<String, Image>> {
        let resolving = draft.images()?.into_iter().map(|(service, wanted)| async move {
            let pinned = draft
                .pinned(service, &wanted)
                .filter(|_| keep_pins && (wanted.policy != PullPolicy::Always || source.is_none()));
            if let Some(pinned) = pinned
                && self.runtime.has_image(&pinned.id).await?
            {
                return Ok((service.to_owned(), pinned));
            }
            let image = control.guard(self.obtain(&wanted, source)).await.map_err(|errors| errors.on(&["source"]))?;
            Result::<_>::Ok((service.to_owned(), image))
        });
        Ok(try_join_all(resolving).await?.into_iter().collect())
    }

    /// The image with this name, pulled if the engine lacks it.
    pub(crate) async fn obtain_named(&self, reference: &str) -> Result<Image> {
        self.obtain(
            &Wanted { reference: reference.into(), policy: PullPolicy::Missing, platform: None, build: None },
            None,
        )
        .await
    }

    pub(crate) async fn obtain(&self, wanted: &Wanted<'_>, source: Option<&Source>) -> Result<Image> {
        let reference = &wanted.reference;
        let turn = self.image_turns.get(reference.clone());
        let _turn = turn.lock().await;
        let mut found = self.docker.image(reference, wanted.platform).await?;
        if wanted.policy == PullPolicy::Always || found.is_none() && wanted.policy != PullPolicy::Never {
            match wanted.build {
                Some(build) => Box::pin(self.build(wanted, build, source)).await?,
                None => {
                    self.docker
                        .pull(reference, wanted.platform, credentials(reference, &self.options.registry_logins).await?)
                        .await?
                }
            }
            found = self.docker.image(reference, wanted.platform).await?;
        }
        let found = found.ok_or_else(|| {
            Diagnostic::error(Code::ImageUnavailable, format!("the target does not have the image {reference}"))
                .detail("Load it there, or allow pulling with `pull_policy`.")
        })?;
        let (id, config) = (self.runtime.pin(reference, &found).await?, found.config.unwrap_or_default());
        let sorted = |list: Option<Vec<String>>| {
            list.into_iter().flatten().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        };
        Ok(Image {
            id,
            user: config.user.unwrap_or_default(),
            volumes: sorted(config.volumes),
            exposed: sorted(config.exposed_ports),
            ..wanted.unresolved()
        })
    }

    /// Whether the registry has another image under the name. A registry that does not answer has none.
    pub(crate) async fn has_moved(&self, image: &Image) -> Result<bool> {
        let login = credentials(&image.reference, &self.options.registry_logins).await?;
        let published = self.docker.published_digest(&image.reference, login).await?;
        let Some(published) = published else { return Ok(false) };
        let known = match image.id.contains('@') {
            true => Some(vec![image.id.clone()]),
            false => self.docker.image(&image.id, None).await?.map(|local| local.repo_digests.unwrap_or_default()),
        };
        Ok(known.is_some_and(|known| !known.iter().any(|known| known.ends_with(&published))))
    }
}
