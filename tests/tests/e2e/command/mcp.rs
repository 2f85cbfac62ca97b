//! `plugwire mcp`, driven by a real client.

use std::process::Stdio;

use plugwire_tests::Cli;
use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use serde_json::json;

use super::*;
use crate::compose::compose;
use crate::stack::*;

const READERS: [&str; 9] = ["ls", "status", "logs", "graph", "footprint", "impact", "history", "catalog", "doctor"];

#[tokio::test]
async fn an_agent_reads_creates_adopts_and_updates_under_the_same_consent() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    let mut command = tokio::process::Command::from(ws.command("plugwire"));
    let mut server =
        command.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let client = ().serve((server.stdout.take().unwrap(), server.stdin.take().unwrap())).await.unwrap();
    let call = async |tool: &'static str, arguments: Value| {
        let request = CallToolRequestParams::new(tool).with_arguments(arguments.as_object().unwrap().clone());
        let result = client.call_tool(request).await.unwrap();
        let reply = result.structured_content.unwrap();
        assert_eq!(reply["ok"], result.is_error != Some(true), "{reply}");
        reply
    };
    let done = async |tool, arguments| {
        let reply = call(tool, arguments).await;
        assert_eq!(reply["ok"], true, "{tool}: {reply}");
        reply["result"].clone()
    };
    let refused = async |tool, arguments| call(tool, arguments).await["diagnostics"][0].clone();

    let tools = client.list_all_tools().await.unwrap();
    let named = |reads| {
        let chosen = tools.iter().filter(|tool| tool.annotations.as_ref().unwrap().read_only_hint == Some(reads));
        chosen.map(|tool| &*tool.name).collect::<Vec<_>>()
    };
    assert_eq!((named(true), named(false)), (READERS.into(), vec!["create", "adopt", "update"]));
    assert!(tools.iter().all(|tool| tool.description.as_ref().is_some_and(|text| !text.is_empty())));

    let files = json!({"compose.yaml": keeper_compose(), "kv.socket.yaml": PLAIN_SOCKET});
    assert_eq!(refused("create", json!({"app": "store", "files": files, "id": "mine"})).await["setting"][0], "id");
    assert_eq!(refused("create", json!({"app": "store", "file": files})).await["setting"][0], "file");
    assert_eq!(refused("adopt", json!({"app": "store", "files": files})).await["setting"][0], "adopt");
    stack.assert_nothing_runs();
    let id = done("create", json!({"app": "store", "files": files})).await["id"].clone();
    assert_eq!(done("create", json!({"app": "store", "files": files})).await["id"], id);

    ws.write("site/compose.yaml", keeper_compose());
    compose(&stack, "site", &["up", "--detach"]);
    stack.sh("site-web-1", "echo kept >/data/mark").ok();
    assert_eq!(refused("create", json!({"app": "site", "source": "site"})).await["code"], "foreign-object");
    done("adopt", json!({"app": "site", "source": "site", "adopt": "site"})).await;
    assert_eq!(ws.inside("site", "cat /data/mark"), "kept");
    let updated = done("update", json!({"app": "site", "integrations": ["store"]})).await;
    assert_eq!(updated["rows"][0]["outcome"], "added");

    for tool in READERS {
        let takes_app = ["logs", "impact", "history"].contains(&tool);
        let result = done(tool, if takes_app { json!({"app": "store"}) } else { json!({}) }).await;
        let typed = ws.json(&format!("{tool} {}", if takes_app { "store" } else { "" }));
        // Measured memory differs from one moment to the next.
        let steady = |result: Value| if tool == "footprint" { result["requirements"].clone() } else { result };
        assert_eq!(steady(result), steady(typed), "{tool}");
    }
    assert_eq!(ws.json("history store")[0]["by"], "agent");

    let refusal = refused("update", json!({"app": "store", "ephemeral": true})).await;
    let ids = json!([refusal["impact"]["plan_id"]]);
    assert!(refusal["detail"].as_str().unwrap().contains(&format!("\"delete_data\": {ids}")), "{refusal}");
    let mut agreed = json!({"app": "store", "ephemeral": true, "acknowledge": ids, "confirm": ids});
    assert_eq!(refused("update", agreed.clone()).await["code"], "consent-needed");
    agreed["delete_data"] = ids;
    done("update", agreed).await;
    ws.cli("impact store").ok().says("deleted: `store_data`");

    client.cancel().await.unwrap();
    assert!(server.wait().await.unwrap().success());
}
