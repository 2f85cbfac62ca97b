//! Asks a new image whether it can open a service's data, before anything stops.

use plugwire_model::code::Code;
use plugwire_model::conflicts::repository;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::draft::Draft;
use plugwire_model::identity::Address;
use plugwire_model::record::{Revision, ServiceShape, Spec};
use plugwire_model::render::{files_volume, host_path, volume_path};
use plugwire_model::world::World;
use serde_json::json;

use crate::control::Control;
use crate::docker::tail;
use crate::host::Host;
use crate::source::Origin;

impl Host {
    pub(super) async fn preflight(
        &self,
        draft: &Draft<'_>,
        goal: &Revision,
        world: &World,
        control: &Control,
    ) -> Result<()> {
        let app = &draft.app;
        let files = world.volumes.get(&files_volume(app)).map(|volume| &*volume.mountpoint);
        let mount = |(target, source): (&String, &String)| {
            app.mounted.values().find(|used| *used == source)?;
            let (kind, source) = match source.strip_prefix("./") {
                Some(path) => ("bind", host_path(app, files.or(app.adopted.directory.as_deref())?, &volume_path(path))),
                None if source.starts_with('/') => ("bind", source.clone()),
                None => ("volume", world.volumes.get(source)?.name.clone()),
            };
            Some(json!({"Type": kind, "Source": source, "Target": target, "ReadOnly": true}))
        };
        for (service, ServiceShape { image, writable, .. }) in &goal.shape.services {
            let mounts: Vec<_> = writable.iter().filter_map(mount).collect();
            let last = app.applied.as_ref().and_then(|applied| applied.shape.services.get(service));
            if mounts.is_empty() || last.is_some_and(|last| last.image.id == image.id) {
                continue;
            }
            let own = draft.wiring.preflight.get(service).map(|(command, _)| command.clone());
            let Some(command) = own.or_else(|| builtin_preflight(repository(&image.reference))) else { continue };
            let env = draft.project.services[service].environment.iter();
            let env: Vec<_> = env.map(|(name, value)| format!("{name}={value}")).collect();
            let request = json!({
                "Image": image.id, "Env": env, "User": "0:0", "Healthcheck": {"Test": ["NONE"]},
                "HostConfig": {"NetworkMode": "none", "Mounts": mounts},
            });
            let exit = self.runtime.try_out(request, &command, control).await?;
            if !exit.is_success() {
                let summary =
                    format!("{} cannot open the data of the service `{service}` of `{}`", image.reference, app.address);
                let detail = format!("{}\nNothing has been stopped or changed.", tail(&exit.output));
                return Err(Diagnostic::error(Code::ImageRefused, summary).detail(detail).into());
            }
        }
        Ok(())
    }
}

/// A built-in's preflight also guards any other service that runs its image.
fn builtin_preflight(image: &str) -> Option<plugwire_model::wiring::Command> {
    crate::source::builtin_names().find_map(|name| {
        let folder = Origin::builtin(name).open().ok()?;
        let mut survey = plugwire_model::draft::survey(&folder, &Address::default(), &Spec::default(), &[]).ok()?;
        let runs_it = |(_, service): &(String, plugwire_model::compose::Service)| {
            service.image.as_deref().map(repository) == Some(image)
        };
        let (service, _) = survey.project.services.into_iter().find(runs_it)?;
        survey.wiring.preflight.remove(&service).map(|(command, _)| command)
    })
}
