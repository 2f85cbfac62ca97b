//! The `plugwire_binding` ephemeral resource.

use plugwire_engine::app_missing;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::identity::Party;
use plugwire_model::record::Secrets;
use plugwire_model::text::list;

use super::{Call, Lookup, location};
use crate::plugin::schema::Type::{Text, TextMap};
use crate::plugin::schema::{Schema, computed, required};
use crate::plugin::value::Value;

const OUTPUTS: [&str; 6] = ["host", "port", "name", "user", "password", "url"];

pub struct Binding;

#[tonic::async_trait]
impl Lookup for Binding {
    fn schema(&self) -> Schema {
        let own = vec![
            required("app", Text, "The consumer's `ref`, or `[tenant/]name[@environment]`."),
            required("plug", Text, "The edge's plug."),
            computed("host", Text, "The provider's name on the edge's network, or a connection's host."),
            computed("port", Text, "Its port there."),
            computed("name", Text, "The edge's database, bucket or vhost."),
            computed("user", Text, "The login's user."),
            computed("password", Text, "The login's password.").sensitive(),
            computed("url", Text, "The socket's `url` output, if it has one.").sensitive(),
            computed("outputs", TextMap, "All the edge's outputs.").sensitive(),
            computed("env", TextMap, "The variables that the edge sets in the app.").sensitive(),
        ];
        let description = "One edge's credentials, for other providers. They are in no plan or state.";
        Schema { description, attributes: [own, location::attributes()].concat() }
    }

    async fn read(&self, call: &Call, config: Value) -> Result<Value> {
        let mut state = config.clone();
        location::fill(call, &config, &mut state)?;
        let unknown = |mut state: Value| {
            OUTPUTS.into_iter().chain(["outputs", "env"]).for_each(|name| state.set(name, Value::Unknown));
            Ok(state)
        };
        let (Some(address), Some(plug), true) = (location::address(&state)?, config["plug"].text(), state.is_known())
        else {
            return unknown(state);
        };
        let host = call.host(&state).await?;
        let records = host.known_records().await?;
        let applied = records.apps.get(&address).and_then(|app| app.serving());
        let Some(edge) = applied.and_then(|applied| applied.edges.get(plug)) else {
            // The CLI opens it in the plan too, before the edge exists.
            if host.is_planned(&Party::App(address.clone())) {
                return unknown(state);
            }
            let plugs = list(applied.ok_or_else(|| app_missing(&address).on(&["app"]))?.edges.keys());
            let error = Diagnostic::error(Code::PlugUnknown, format!("the plug `{plug}` of `{address}` is not wired"));
            return Err(error.detail(format!("Wired plugs: {plugs}.")).on(&["plug"]).into());
        };
        let exposed = |secrets: &Secrets| Value::map(secrets.iter().map(|(name, secret)| (name, secret.expose())));
        OUTPUTS.into_iter().for_each(|name| state.set(name, edge.outputs.get(name).map(|secret| secret.expose())));
        state.set("outputs", exposed(&edge.outputs));
        state.set("env", exposed(&edge.env));
        Ok(state)
    }
}
