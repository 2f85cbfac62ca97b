//! The `plugwire_app` data source.

use plugwire_engine::{Inspection, app_missing};
use plugwire_model::diagnostic::Result;
use plugwire_model::record::Phase;

use super::app::{describe, with_drift};
use super::{Call, Lookup, location, maps};
use crate::plugin::schema::Type::{Text, TextList, TextMap, TextSet};
use crate::plugin::schema::{Schema, computed, required};
use crate::plugin::value::Value;

pub struct AppLookup;

#[tonic::async_trait]
impl Lookup for AppLookup {
    fn schema(&self) -> Schema {
        let own = vec![
            required("name", Text, "The app's name."),
            computed("id", Text, "The deployment's id."),
            computed("ref", Text, "The value for another app's `integrations`."),
            computed("sockets", TextSet, "The names of the sockets that it offers."),
            computed("integrations", TextMap, "Its edges, whoever declared them."),
            computed("hosts", TextMap, "Its routes, whoever declared them."),
            computed("ports", TextMap, "Its rows of host ports."),
            computed("urls", TextMap, "The URL of each route."),
            computed("status", Text, "`healthy`, `drifted` or `released`."),
            computed("drift", TextList, "How the target departs from the app's record."),
        ];
        Schema {
            description: "An app that another configuration deployed.",
            attributes: [own, location::attributes()].concat(),
        }
    }

    async fn read(&self, call: &Call, config: Value) -> Result<Value> {
        let mut state = config.clone();
        location::fill(call, &config, &mut state)?;
        let address = call.address(&state)?;
        let missing = || app_missing(&address).on(&["name"]);
        let Inspection::Found { app, drift, .. } = call.host(&state).await?.inspect(&address).await? else {
            return Err(missing());
        };
        let applied = app.serving().ok_or_else(missing)?;
        describe(&mut state, &app);
        ["integrations", "hosts", "ports"].into_iter().for_each(|name| state.set(name, Value::Map(Default::default())));
        maps::refresh_all(&mut state, &applied.spec.all_rows(), &address.scope);
        state.set("sockets", Value::list(applied.shape.sockets.keys()));
        state.set("urls", Value::map(applied.urls.clone()));
        let mut state = with_drift(state, drift.iter().map(ToString::to_string).collect());
        if app.phase == Phase::Released {
            state.set("status", "released");
        }
        Ok(state)
    }
}
