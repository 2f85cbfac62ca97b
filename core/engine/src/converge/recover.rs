//! Rebuilds a lost record from what runs. A credential that data depends on is recovered or refused, never made anew.

use std::collections::{BTreeMap, BTreeSet};

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::identity::Address;
use plugwire_model::record::{App, Login, Past, Phase, Secrets};
use plugwire_model::render::BINDINGS;
use plugwire_model::secret::Secret;
use plugwire_model::text::list;
use plugwire_model::world::{World, get, label};

use crate::host::Host;
use crate::share::entropy;

impl Host {
    /// `None` if nothing on the target was ever this app's. `supplied` may stand in for generated secrets.
    pub(crate) async fn recover(&self, address: &Address, supplied: &Secrets, world: &World) -> Result<Option<App>> {
        let Some(id) = world.traces_of(address) else { return Ok(None) };
        let mut app = App { id: id.into(), ..App::new(address.clone(), &entropy()) };
        let containers: Vec<_> = world.containers.iter().filter(|found| found.owner() == Some(id)).collect();
        let volumes: Vec<_> = world.volumes.values().filter(|found| found.owner() == Some(id)).collect();
        (app.phase, app.inherited) = (Phase::Live, !containers.is_empty());
        app.volumes = volumes.iter().map(|volume| volume.name.clone()).collect();
        let labels = containers.iter().map(|found| &found.labels).chain(volumes.iter().map(|found| &found.labels));
        let mut lost: BTreeSet<_> =
            labels.flat_map(|labels| get(labels, label::GENERATED).split_terminator(',')).collect();

        for container in containers {
            let config = self.docker.inspect(&container.id).await?.and_then(|found| found.config).unwrap_or_default();
            let env: BTreeMap<_, _> = config.env.iter().flatten().filter_map(|entry| entry.split_once('=')).collect();
            app.generated.extend(lost.iter().filter_map(|name| Some((name.to_string(), Secret::new(*env.get(name)?)))));
            for login in serde_json::from_str::<Vec<Login>>(container.label(label::LOGINS)).unwrap_or_default() {
                let path = format!("{}/{}/password", env.get(BINDINGS.0).unwrap_or(&BINDINGS.1), login.holding.plug);
                if app.login(&login.user).is_none() {
                    // A connection that mints nothing may have no password, and then its login needs none.
                    let password = Secret::new(
                        self.docker.read_text(&container.id, &path).await?.unwrap_or_else(crate::share::nonce),
                    );
                    app.delivered.insert(login.holding.plug.clone(), login.user.clone());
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
