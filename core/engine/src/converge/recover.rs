//! Rebuilds a lost record from what runs. A credential that data depends on is recovered or refused, never made anew.

use std::collections::{BTreeMap, BTreeSet};

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::identity::Address;
use plugwire_model::record::{App, Login, Past, Phase, Secrets};
use plugwire_model::render::{BINDINGS, files_volume};
use plugwire_model::secret::Secret;
use plugwire_model::text::list;
use plugwire_model::wiring::is_generated;
use plugwire_model::world::{Container, Mounted, World, get, label};

use crate::host::Host;
use crate::share::entropy;

impl Host {
    /// `None` if nothing on the target was ever this app's. `supplied` may stand in for generated secrets.
    pub(crate) async fn recover(&self, address: &Address, supplied: &Secrets, world: &World) -> Result<Option<App>> {
        let Some(id) = world.traces_of(address) else { return Ok(None) };
        let mut app = App { id: id.into(), ..self.new_app(address) };
        let containers: Vec<_> = world.containers.iter().filter(|found| found.owner() == Some(id)).collect();
        let volumes: Vec<_> = world.volumes.values().filter(|found| found.owner() == Some(id)).collect();
        (app.phase, app.inherited) = (Phase::Live, !containers.is_empty());
        app.volumes = volumes.iter().map(|volume| volume.name.clone()).collect();
        let labels = containers.iter().map(|found| &found.labels).chain(volumes.iter().map(|found| &found.labels));
        let mut lost: BTreeSet<_> =
            labels.flat_map(|labels| get(labels, label::GENERATED).split_terminator(',')).collect();

        let closer = self.runtime.look_closer(&containers.iter().map(|found| &*found.id).collect::<Vec<_>>()).await?;
        for container in containers {
            note_mounts(&mut app, container, world);
            let entries = closer.get(&container.id).into_iter().flat_map(|closer| &closer.env);
            let env: BTreeMap<_, _> = entries.filter_map(|entry| entry.split_once('=')).collect();
            // A variable of its name may hold more than the secret, as `base64:${KEY}` does.
            let bare = |name: &str| env.get(name).filter(|value| is_generated(value)).map(|value| Secret::new(*value));
            app.generated.extend(lost.iter().filter_map(|name| Some((name.to_string(), bare(name)?))));
            for login in serde_json::from_str::<Vec<Login>>(container.label(label::LOGINS)).unwrap_or_default() {
                let path = format!("{}/{}/password", env.get(BINDINGS.0).unwrap_or(&BINDINGS.1), login.holding.plug);
                if app.login(&login.user).is_none() {
                    // A Swarm gives no secret back. A login whose password is not found is granted and delivered anew.
                    let is_readable = container.scheduled.is_none();
                    let found = if is_readable { self.docker.read_text(&container.id, &path).await? } else { None };
                    let stored = found.as_ref().map(|_| login.user.clone()).unwrap_or_default();
                    let password = Secret::new(found.unwrap_or_else(|| entropy().derive(&"password", 40)));
                    app.delivered.insert(login.holding.plug.clone(), stored);
                    app.holdings.push(login.holding.clone());
                    let (home, bound) = (Some(login.holding.clone()), Some(login.holding.provider.clone()));
                    app.history.insert(login.holding.plug.clone(), Past { home, bound, ..Past::default() });
                    app.logins.push(Login { password, ..login });
                }
            }
        }
        lost.retain(|name| !app.generated.contains_key(*name) && !supplied.contains_key(*name));
        if lost.is_empty() {
            return Ok(Some(app));
        }
        let advice = format!(
            "Its data was made with the generated secrets {}, and no container holds them. New ones would lock it \
             out. Give their values in `secrets`; or, to start empty, remove its volumes: {}.",
            list(lost),
            list(&app.volumes)
        );
        Err(Diagnostic::error(Code::RecordMissing, format!("the record of `{address}` is gone"))
            .detail(advice)
            .on(&["secrets"])
            .into())
    }
}

/// So that mounting something else there takes consent. What an adoption had taken over is known in no other way.
fn note_mounts(app: &mut App, container: &Container, world: &World) {
    let files = world.volumes.get(&files_volume(app)).map(|volume| &*volume.mountpoint);
    let is_data = |mount: &&Mounted| {
        mount.writable && mount.target != BINDINGS.1 && files.is_none_or(|files| !mount.source.starts_with(files))
    };
    let is_first = container.scheduled.is_none() && container.label(label::NUMBER) == "1";
    for mount in container.mounts.iter().filter(is_data).filter(|_| is_first) {
        app.mounted.insert(format!("{}:{}", container.service(), mount.target), mount.source.clone());
        app.volumes.extend(world.volumes.get(&mount.source).map(|volume| volume.name.clone()));
    }
}
