//! Rebuilds a lost record from what runs. A credential that data depends on is recovered or refused, never made anew.

use std::collections::{BTreeMap, BTreeSet};

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::identity::Address;
use plugwire_model::record::{App, Login, Past, Phase, Secrets};
use plugwire_model::render::BINDINGS;
use plugwire_model::secret::Secret;
use plugwire_model::text::list;
use plugwire_model::wiring::is_generated;
use plugwire_model::world::{World, get, label};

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
