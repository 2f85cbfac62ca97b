//! The `plugwire_footprint` and `plugwire_impact` data sources.

use plugwire_model::diagnostic::Result;
use plugwire_model::identity::{Party, Reference};
use plugwire_model::report::{Proposal, Sketch};
use serde_json::json;

use super::location::{self, known};
use super::{Call, Lookup, app_config};
use crate::plugin::schema::Type::{Text, TextList, TextSet};
use crate::plugin::schema::{Attribute, Schema, computed, optional, required};
use crate::plugin::value::Value;
use crate::settings::{invalid, parsed};

fn inventory_attribute() -> Attribute {
    computed("inventory", Text, "JSON: what the report was made from. It holds no secret, and the C library takes it.")
}

pub struct FootprintLookup;

#[tonic::async_trait]
impl Lookup for FootprintLookup {
    fn schema(&self) -> Schema {
        let own = vec![
            optional("needs", TextSet, "Needs to add, to see which providers they would bring."),
            optional("app", Text, "The app that would have those needs. Default: a new one."),
            computed("json", Text, "The footprint."),
            inventory_attribute(),
        ];
        let description = "What the apps on a target need, what provides it, and what that costs.";
        Schema { description, attributes: [own, location::attributes()].concat() }
    }

    async fn read(&self, call: &Call, config: Value) -> Result<Value> {
        let mut state = config.clone();
        location::fill(call, &config, &mut state)?;
        let needs = Vec::from_iter(app_config::settings(&config)?.needs);
        if needs.is_empty() && !config["app"].is_null() {
            return Err(invalid(&["app"], "It only says whose `needs` those are. Set both, or neither."));
        }
        let mut named = state.clone();
        named.set("name", "new-app");
        let sketch = Sketch { app: known(location::address(&named)?)?, needs };
        let host = call.host(&state).await?;
        let inventory = host.measured_inventory().await?;
        state.set("json", json!(host.footprint(&inventory, Some(&sketch))?).to_string());
        state.set("inventory", json!(inventory).to_string());
        Ok(state)
    }
}

pub struct ImpactLookup;

#[tonic::async_trait]
impl Lookup for ImpactLookup {
    fn schema(&self) -> Schema {
        let own = vec![
            required("app", Text, "The `ref` of an app or connection."),
            optional(
                "action",
                Text,
                "`remove` (the default: at once, whoever uses it), `destroy` (what Terraform does) or `purge` (with its data).",
            ),
            optional("plug", Text, "Asks about unwiring this plug of the app instead."),
            computed("text", Text, "The impact, for a terminal or as Markdown."),
            computed("json", Text, "The impact."),
            computed("consumers", TextList, "The apps that it affects, directly or through others."),
            computed("plan_id", Text, "Null if the change needs no consent."),
            inventory_attribute(),
        ];
        Schema {
            description: "What would happen if an app, a connection or an edge were removed.",
            attributes: [own, location::attributes()].concat(),
        }
    }

    fn validate(&self, config: &Value) -> Result<()> {
        parsed::<Reference>(config, "app")?;
        proposal(config).map(drop)
    }

    async fn read(&self, call: &Call, config: Value) -> Result<Value> {
        let mut state = config.clone();
        location::fill(call, &config, &mut state)?;
        let scope = known(location::scope(&state)?)?;
        let party: Option<Party> = Reference::parse(known(config["app"].text())?, &scope)?.party(&scope);
        let party = party.ok_or_else(|| invalid(&["app"], "Name an app or a connection."))?;
        let host = call.host(&state).await?;
        let inventory = host.inventory().await?;
        let impact = host.impact(&inventory, &party, &proposal(&config)?).map_err(|errors| errors.on(&["app"]))?;
        state.set("text", impact.to_string());
        state.set("json", json!(impact).to_string());
        state.set(
            "consumers",
            Value::list(impact.consumers.iter().map(|it| &it.app).collect::<std::collections::BTreeSet<_>>()),
        );
        state.set("plan_id", impact.plan_id);
        state.set("inventory", json!(inventory).to_string());
        Ok(state)
    }
}

fn proposal(config: &Value) -> Result<Proposal> {
    match (config["action"].text(), config["plug"].text()) {
        (None, Some(plug)) => Ok(Proposal::unwiring([plug.into()])),
        (None | Some("remove"), None) => Ok(Proposal::Remove),
        (Some("destroy"), None) => Ok(Proposal::Destroy),
        (Some("purge"), None) => Ok(Proposal::Purge),
        _ => Err(invalid(&["action"], "Write \"remove\", \"destroy\" or \"purge\", or set `plug` alone.")),
    }
}
