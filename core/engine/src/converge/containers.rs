//! The steps that create and remove containers, networks and volumes.

use std::collections::BTreeMap;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::plan::{Instance, newly_opened};
use plugwire_model::record::App;
use plugwire_model::render::{Placed, Site, files_volume};
use plugwire_model::world::{Container, State, interim_name, label};

use super::run::Run;
use crate::runtime::{File, Launch};
use crate::share::lock;

impl Run<'_> {
    pub fn id(&self, instance: &Instance) -> String {
        lock(&self.ids).get(&instance.name).cloned().expect("a plan names only containers that were seen or launched")
    }

    pub async fn create_volume(&self, name: &str) -> Result<()> {
        let app = self.session.app();
        let is_files = name == files_volume(&app);
        if app.volumes.contains(name) || is_files && !app.shipped.is_empty() {
            let forget = |app: &mut App| {
                app.rebirths += 1;
                app.shipped.retain(|_| !is_files);
            };
            self.session.save(forget).await?;
        }
        let volume = self.host.runtime.create_volume(&self.rendered()?.volumes[name]).await?;
        if volume.owner() != Some(&app.id) {
            return Err(Diagnostic::error(
                Code::ForeignObject,
                format!("someone else has just created the volume `{name}`"),
            )
            .into());
        }
        Ok(())
    }

    pub async fn launch(&self, instance: &Instance, index: usize) -> Result<()> {
        let (docker, app) = (&self.host.docker, self.session.app());
        let (shape, blueprint) =
            (&self.goal.shape.services[&instance.service], &self.rendered()?.blueprints[&instance.service]);
        let files = match shape.uses_files {
            true => docker.volume(&files_volume(&app)).await?.map(|volume| volume.mountpoint).unwrap_or_default(),
            false => String::new(),
        };
        let tied: BTreeMap<_, _> =
            shape.tied_to.iter().filter_map(|other| Some((other.clone(), self.first_of(other)?))).collect();
        let request = blueprint.request(&shape.names[index], index, &Site { app: &app, files: &files, tied: &tied });
        let shipment = &self.rendered()?.shipment;
        let file = |placed: Placed| File {
            mark: app.salt.derive(&placed.digest, 40),
            content: placed.content.clone().map_or_else(|| self.content(&placed.path, &shipment.manifest), Ok),
            placed,
        };
        let launch = Launch {
            name: &instance.name,
            image: &shape.image,
            request,
            networks: &blueprint.networks,
            bindings: blueprint.bindings.as_ref(),
            deploy: blueprint.deploy.as_ref(),
            files: blueprint.deploy.iter().flat_map(|_| blueprint.placed(shipment)).map(file).collect(),
        };

        let opened = newly_opened(&app, &instance.service, shape);
        if !opened.is_empty() {
            self.session.save(|app| app.opened.extend(opened.clone())).await?;
        }
        let launched = self.host.runtime.launch(&launch).await;
        let has_run = |found: &Container| found.name == instance.name && found.state != State::Created;
        if launched.is_err()
            && !opened.is_empty()
            && !self.host.runtime.containers_of(&app.id).await?.iter().any(has_run)
        {
            self.session.edit(|app| app.opened.retain(|source| !opened.contains(source)));
        }
        lock(&self.ids).insert(instance.name.clone(), launched?);
        Ok(())
    }

    /// The id of a service's first container in the goal's revision.
    fn first_of(&self, service: &str) -> Option<String> {
        let shape = &self.goal.shape.services[service];
        let (name, ids) = (shape.names.first()?, lock(&self.ids));
        ids.get(&interim_name(name, &shape.hash)).or(ids.get(name)).cloned()
    }

    pub async fn remove(&self, instance: &Instance) -> Result<()> {
        let id = self.id(instance);
        // Plugwire's own containers keep data only in named volumes. An adopted one may keep it in anonymous ones.
        let is_adopted = self.session.edit(|app| app.adopted.objects.contains(&id));
        self.host.runtime.remove(&id, &instance.name, !is_adopted).await?;
        lock(&self.ids).remove(&instance.name);
        self.session.edit(|app| {
            app.containers.remove(&id);
            app.adopted.objects.remove(&id);
        });
        Ok(())
    }

    pub async fn rename(&self, instance: &Instance, to: &str) -> Result<()> {
        let id = self.id(instance);
        self.host.docker.rename(&id, to).await?;
        let mut ids = lock(&self.ids);
        ids.remove(&instance.name);
        ids.insert(to.into(), id);
        Ok(())
    }

    /// Takes Plugwire's containers off the network first. Someone else's container keeps it in being.
    pub async fn remove_network(&self, name: &str) -> Result<()> {
        let (runtime, app) = (&self.host.runtime, self.session.app());
        let is_managed = |container: &Container| {
            container.owner().is_some() || self.world.records.apps.values().any(|other| container.belongs_to(other))
        };
        let network = self.world.network(name);
        // Another app's use of this app's own network, as an external one, is not Plugwire's to end.
        let is_private = network.is_none_or(|network| !network.labels.contains_key(label::NETWORK));
        let members = runtime.containers_on(name).await?;
        let (ours, others): (Vec<_>, Vec<_>) =
            members.iter().partition(|found| found.belongs_to(&app) || is_private && is_managed(found));
        for container in ours {
            runtime.disconnect(name, &container.id).await?;
        }
        if let Some(other) = others.iter().find(|container| container.state.is_up()) {
            let error = Diagnostic::error(
                Code::ForeignObject,
                format!("the network `{name}` stays: the container `{}` is on it", other.name),
            );
            let error = error.detail("Disconnect that container, and apply again.");
            if self.goal.shape.networks.contains_key(name) {
                return Err(error.into());
            }
            self.session.warn(error.into_warning());
            return Ok(());
        }
        runtime.remove_network(name, network).await?;
        if let Some(network) = network {
            self.session.edit(|app| app.adopted.objects.remove(&network.id));
        }
        Ok(())
    }
}
