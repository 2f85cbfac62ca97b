//! `plugwire mcp`: the verbs as tools, with the same arguments, results and consent rules.

use std::env;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result, invalid};
use plugwire_model::text::list;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::answer::Answer;
use crate::change::Edit;
use crate::context::{Context, Shared};
use crate::see;

const INSTRUCTIONS: &str = "Plugwire runs Compose apps on one Docker host and wires them together. An app is named \
    [tenant/]name[@environment]. A change that loses or deletes something is refused with its impact and a plan id. \
    Show the impact to the user, and pass the id only once they have agreed.";

type Run = Box<dyn for<'a> Fn(JsonObject, &'a Context) -> BoxFuture<'a, Result<Answer>> + Send + Sync>;

struct Server {
    shared: Shared,
    tools: Vec<(Tool, Run)>,
}

/// Without a description, the tool only reads, and its arguments' own says what it does.
fn tool<A: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    description: Option<(&str, &[&str])>,
    run: for<'a> fn(A, &'a Context) -> BoxFuture<'a, Result<Answer>>,
) -> (Tool, Run) {
    let mut schema = schemars::schema_for!(A).as_object().cloned().unwrap_or_default();
    schema.insert("additionalProperties".into(), false.into());
    let known: Vec<_> = schema
        .entry("properties")
        .or_insert(JsonObject::new().into())
        .as_object()
        .into_iter()
        .flat_map(JsonObject::keys)
        .cloned()
        .collect();
    let own = schema.remove("description").and_then(|text| text.as_str().map(String::from)).unwrap_or_default();
    schema.extend(description.map(|(_, required)| ("required".into(), required.into())));
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let read = move |arguments: JsonObject| {
        if arguments.contains_key("id") {
            return Err(invalid(&["id"], "Plugwire makes each deployment's id itself. Leave it out."));
        }
        if let Some(name) = arguments.keys().find(|name| !known.contains(name)) {
            return Err(invalid(&[name], &format!("There is no such argument. The tool takes {}.", list(&known))));
        }
        if let Some(name) =
            required.iter().filter_map(Value::as_str).find(|name| arguments.get(*name).is_none_or(Value::is_null))
        {
            return Err(invalid(&[name], "It is required."));
        }
        serde_json::from_value(arguments.into()).map_err(|error| invalid(&["arguments"], &error.to_string()))
    };
    let hints = ToolAnnotations::new().read_only(description.is_none()).idempotent(true);
    let tool = Tool::new(name, description.map_or(own, |(text, _)| text.into()), schema).annotate(hints);
    let run: Run = Box::new(move |arguments, context| match read(arguments) {
        Ok(arguments) => run(arguments, context),
        Err(errors) => std::future::ready(Err(errors)).boxed(),
    });
    (tool, run)
}

fn tools() -> Vec<(Tool, Run)> {
    let create = ("Deploy an app from `source` or `files`.", &["app"][..]);
    let adopt =
        ("Deploy an app in place of the running Compose project `adopt`, with its data.", &["app", "adopt"][..]);
    let update = (
        "Change an app. What is not named stays as it is, but `source` and `files` together are its whole folder.",
        &["app"][..],
    );
    vec![
        tool("ls", None, |verb: see::Ls, context| verb.run(context).boxed()),
        tool("status", None, |verb: see::Status, context| verb.run(context).boxed()),
        tool("logs", None, |verb: see::Logs, context| verb.run(context).boxed()),
        tool("graph", None, |verb: see::Graph, context| verb.run(context).boxed()),
        tool("footprint", None, |verb: see::Footprint, context| verb.run(context).boxed()),
        tool("impact", None, |verb: see::Impact, context| verb.run(context).boxed()),
        tool("history", None, |verb: see::History, context| verb.run(context).boxed()),
        tool("catalog", None, |verb: see::Catalog, context| verb.run(context).boxed()),
        tool("doctor", None, |verb: see::Doctor, context| verb.run(context).boxed()),
        tool("create", Some(create), |verb: Edit, context| verb.run(context, true).boxed()),
        tool("adopt", Some(adopt), |verb: Edit, context| verb.run(context, true).boxed()),
        tool("update", Some(update), |verb: Edit, context| verb.run(context, false).boxed()),
    ]
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("plugwire", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|(tool, _)| tool.clone()).collect()))
    }

    /// Each call looks at the target anew. One that is cancelled stops as at Ctrl-C.
    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, run)) = self.tools.iter().find(|(tool, _)| tool.name == request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None));
        };
        let context = Context::for_agent(self.shared.clone());
        let mut running = run(request.arguments.unwrap_or_default(), &context);
        let answered = tokio::select! {
            answered = &mut running => answered,
            () = call.ct.cancelled() => {
                context.stop.request();
                running.await
            }
        };
        context.close().await;
        let result = if answered.is_ok() { CallToolResult::structured } else { CallToolResult::structured_error };
        Ok(result(serde_json::from_str(&crate::answer::reply(answered)).expect("a reply is JSON")).into())
    }
}

pub async fn serve(shared: Shared) -> Result<Answer> {
    let failed = |cause: String| Diagnostic::error(Code::RequestInvalid, "the MCP session failed").detail(cause);
    let session = Server { shared, tools: tools() }.serve(rmcp::transport::stdio()).await;
    session.map_err(|error| failed(error.to_string()))?.waiting().await.map_err(|error| failed(error.to_string()))?;
    Ok(Answer::default())
}
