//! The gateway: one Caddy for each target, brought in line with all records whenever one's routes change.

mod container;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::digest;
use plugwire_model::gateway::{self, ADMIN, Gateway, POINTERS, Table};
use plugwire_model::inventory::GATEWAY;
use plugwire_model::record::{App, Body, Key};
use plugwire_model::render::{gateway_network, private_endpoint};
use plugwire_model::shipping::Found;
use plugwire_model::swarm::{Mode, node_down};
use plugwire_model::world::World;
use serde_json::Value;
use tokio::time::Instant;

use crate::control::Control;
use crate::docker::{Archive, tail};
use crate::facts::Snapshot;
use crate::host::Host;

/// Caddy saves what it last loaded here, and `--resume` starts from it, so a restart needs nobody's help.
const LOADED: &str = "caddy/autosave.json";
const STAGING: &str = "next";

/// Moves the staged pointers into place one by one, each atomically, and loads a staged configuration.
/// Arguments: the hostnames whose local certificates to wait for.
const ACTIVATE: &str = r#"
set -e
mkdir -p "$POINTERS"
for file in /config/next/pointers/*; do [ ! -e "$file" ] || mv -f "$file" "$POINTERS/"; done
[ -e /config/next/caddy.json ] || exit 0
caddy reload --config /config/next/caddy.json --address "$ADMIN"
rm /config/next/caddy.json
for name in $STALE; do rm -f "$POINTERS/$name"; done
for host; do
  tries=0
  until [ -e "/data/caddy/certificates/local/$host/$host.crt" ] || [ $((tries += 1)) -gt 200 ]; do sleep 0.05; done
done
"#;

/// What a running gateway serves.
#[derive(Clone, Debug, Default)]
pub struct Served {
    config: Value,
    pointers: BTreeMap<String, String>,
    /// Files that an interrupted run staged, which must not go live with the next.
    has_leftovers: bool,
}

impl Host {
    async fn read_served(&self, id: &str, directory: &str) -> Result<Served> {
        let files = self.runtime.download(id, directory, 256 << 20).await?.unwrap_or_default();
        let texts = files.into_iter().filter_map(|(path, found)| match found {
            Found::File(content) => Some((path, String::from_utf8_lossy(&content).into_owned())),
            _ => None,
        });
        let mut served = Served::default();
        for (path, text) in texts {
            served.has_leftovers |= path.starts_with(STAGING);
            if path == LOADED {
                served.config = serde_json::from_str(&text).unwrap_or_default();
            } else if let Some(name) = plugwire_model::files::below(POINTERS, &format!("{directory}/{path}")) {
                served.pointers.insert(name.into(), text);
            }
        }
        Ok(served)
    }

    /// Whether the gateway fails to serve this app's routes as the records have them.
    pub(crate) async fn is_gateway_astray(&self, app: &App, snapshot: &Snapshot) -> Result<bool> {
        let world = &snapshot.world;
        if app.routes.is_empty() {
            // A run may have died between recording that the routes are gone and telling the gateway.
            return Ok(world.network(&gateway_network(app)).is_some());
        }
        let wanted = self.options.gateway.resolve(&world.records);
        let Some(container) = world.gateway().filter(|found| container::is_sound(found, &wanted)) else {
            return Ok(true);
        };
        let reading = || async {
            let table = Table::of(&world.records);
            // Looking into another node of a Swarm takes a job, and a refresh starts nothing.
            if container.local().is_none() {
                let served = Served { pointers: table.pointers(&wanted.settings), ..Served::default() };
                return Ok((wanted.served == Some(table.digest(&wanted.settings))).then_some(served));
            }
            let served = self.read_served(&container.id, "/config").await?;
            let is_current = served.config == table.config(&wanted.settings);
            Result::<_>::Ok(is_current.then_some(served))
        };
        let Some(served) = snapshot.served.get_or_try_init(reading).await? else { return Ok(true) };
        let is_served = |route: &gateway::Route| {
            container.networks.contains_key(&route.network)
                && served.pointers.get(&gateway::pointer(app, route)) == Some(&route.alias)
        };
        Ok(world.records.gateway.as_deref() != Some(&wanted) || !app.routes.values().all(is_served))
    }

    pub(crate) fn would_replace_gateway(&self, world: &World) -> bool {
        let wanted = self.options.gateway.resolve(&world.records);
        world.gateway().is_some_and(|found| container::is_outdated(found, &wanted))
    }

    /// Makes the gateway serve what the records say now. Apps that ask at the same time share one pass.
    pub(crate) async fn sync_gateway(self: &Arc<Self>, control: &Control) -> Result<()> {
        let syncing = async {
            let held = self.lease(Key::Gateway, control).await?;
            let work = async {
                let snapshot = self.observe().await?;
                let world = &snapshot.world;
                let (wanted, table) = (self.options.gateway.resolve(&world.records), Table::of(&world.records));
                if snapshot
                    .providers(&self.options.consent)
                    .action(GATEWAY)
                    .is_none_or(|planned| planned.consumers.is_empty())
                {
                    return self.remove_gateway(world).await;
                }
                if let Some(node) = world
                    .volumes
                    .values()
                    .filter(|it| it.owner() == Some(gateway::NAME))
                    .find_map(|it| it.stranded_on.as_ref())
                {
                    return Err(node_down("the gateway", node).into());
                }
                let given = (self.docker.target.mode == Mode::Swarm).then(|| table.digest(&wanted.settings));
                if let Some(before) = world.records.gateway.as_deref().filter(|before| before.served != given) {
                    held.save(|| Body::Gateway(Arc::new(Gateway { served: None, ..before.clone() }))).await?;
                }
                let served = self.serve(&wanted, &table, world, control).await;
                match (&served, world.records.gateway.as_deref()) {
                    (Ok(()), _) => held.stage(Some(Body::Gateway(Arc::new(Gateway { served: given, ..wanted })))).await,
                    // Settings that do not work must not leave every other app without its gateway.
                    (Err(_), Some(before)) if *before != wanted => {
                        self.serve(
                            &Gateway { served: None, ..before.clone() },
                            &table,
                            &self.observe().await?.world,
                            &control.for_undoing(),
                        )
                        .await?;
                    }
                    (Err(_), _) => {}
                }
                served
            };
            let result = work.await;
            held.release(result).await
        };
        self.gateway_syncs.run(Some(Instant::now()), syncing).await
    }

    async fn serve(&self, wanted: &Gateway, table: &Table<'_>, world: &World, control: &Control) -> Result<()> {
        let running = world.gateway().filter(|found| container::is_sound(found, wanted));
        let id = match running {
            Some(container) => container.id.clone(),
            None => self.replace_gateway(wanted, world, control).await?,
        };
        for network in
            table.networks().into_iter().filter(|name| running.is_none_or(|found| !found.networks.contains_key(*name)))
        {
            self.runtime.connect(network, &id, &private_endpoint(&[])).await?;
        }

        let (config, pointers) = (table.config(&wanted.settings), table.pointers(&wanted.settings));
        let served = match self.docker.target.mode {
            Mode::Engine => self.read_served(&id, "/config").await?,
            // The configuration may hold keys, which must not pass through the log of an errand.
            Mode::Swarm => {
                let is_loaded = wanted.served.as_ref().is_some_and(|[given, _]| *given == digest::of(&config));
                let config = if is_loaded { config.clone() } else { Value::Null };
                Served { config, has_leftovers: wanted.served.is_none(), ..self.read_served(&id, POINTERS).await? }
            }
        };
        let changed = pointers.iter().filter(|(name, content)| served.pointers.get(*name) != Some(content));
        let mut staged: Vec<_> =
            changed.map(|(name, content)| (format!("{STAGING}/pointers/{name}"), content.clone())).collect();
        // A new container is loaded too, which shows that it has come up.
        if served.config != config || running.is_none() {
            staged.push((format!("{STAGING}/caddy.json"), config.to_string()));
        }
        if staged.is_empty() {
            return Ok(());
        }
        if served.has_leftovers {
            self.runtime.exec(&id, &["rm", "-rf", "/config/next"].map(String::from), &BTreeMap::new()).await?;
        }
        let files = staged.iter().map(|(path, content)| (&**path, content.as_bytes()));
        self.runtime.upload(&id, "/config", Archive::of(self.docker.now(), 0o600, files)?).await?;

        let stale: Vec<_> =
            served.pointers.keys().filter(|name| !pointers.contains_key(*name)).map(String::as_str).collect();
        let env = [("POINTERS", POINTERS), ("ADMIN", ADMIN), ("STALE", &stale.join(" "))]
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        let hosts = table.internal_names(&wanted.settings).into_iter().map(|name| name.replace('*', "wildcard_"));
        let command: Vec<_> = ["sh", "-c", ACTIVATE, "activate"].into_iter().map(String::from).chain(hosts).collect();
        let patience = control.patience(Duration::from_secs(15));
        loop {
            let exit = self.runtime.exec(&id, &command, &env).await?;
            if exit.is_success() {
                return Ok(());
            }
            if !(exit.output.contains("connection refused") && patience.again().await?) {
                let detail = format!("{}\nIts log ends:\n{}", tail(&exit.output), self.runtime.log_tail(&id).await);
                return Err(Diagnostic::error(Code::GatewayFailed, "the gateway did not take its routes")
                    .detail(detail)
                    .on(&["hosts"])
                    .into());
            }
        }
    }
}
