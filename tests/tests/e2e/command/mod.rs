//! The `plugwire` command, as an operator types it.

mod archives;
mod mcp;
mod merge;
mod operate;
mod profiles;
mod recovery;
mod removal;
mod see;

use std::time::Duration;

use plugwire_tests::{Output, Running, Workspace};
use serde_json::Value;

use crate::stack::{plan_ids, tiny_compose};

const PATIENCE: Duration = Duration::from_secs(60);

/// Each `line` is what follows `plugwire` in a shell, pipes and all.
trait Operator {
    fn start_line(&self, line: &str) -> Running;

    #[track_caller]
    fn cli(&self, line: &str) -> Output {
        self.start_line(line).wait()
    }

    /// The whole reply under `--json`, which is all that standard output may hold.
    #[track_caller]
    fn reply(&self, line: &str) -> Value {
        let output = self.cli(&format!("--json {line}"));
        let reply: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("no JSON:\n{}", output.text));
        assert_eq!(reply["version"], 1);
        reply
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let reply = self.reply(line);
        assert_eq!(reply["ok"], true, "{reply}");
        reply["result"].clone()
    }

    /// The line with all the consent that it is refused without.
    #[track_caller]
    fn agreed(&self, line: &str) -> String {
        let id = &plan_ids(&self.cli(line).exits(3))[0];
        format!("{line} --acknowledge {id} --confirm {id} --delete-data {id}")
    }

    /// Runs a script in an app's only service, and gives what it prints.
    #[track_caller]
    fn inside(&self, app: &str, script: &str) -> String {
        self.cli(&format!("exec {app} -- sh -c '{script}'")).ok().stdout.trim().into()
    }

    /// Runs a query with a plug's login.
    #[track_caller]
    fn query(&self, app_and_plug: &str, query: &str) -> String {
        self.cli(&format!("connect {app_and_plug} -- -XAtqc \"{query}\"")).ok().stdout.trim().into()
    }
}

impl Operator for Workspace {
    fn start_line(&self, line: &str) -> Running {
        Running::start(self.command("bash").args(["-o", "pipefail", "-c", &format!("plugwire {line}")]))
    }
}

/// A tiny app with a volume at `/data`.
fn keeper_compose() -> String {
    tiny_compose("    volumes: ['data:/data']\nvolumes: { data: }")
}

/// A socket that only opens a path.
const PLAIN_SOCKET: &str = "{ service: web, port: 80 }";

/// The entry of `ls` or `status` for one app.
fn summary<'a>(overview: &'a Value, name: &str) -> &'a Value {
    overview["apps"].as_array().unwrap().iter().find(|app| app["name"] == name).unwrap_or(&Value::Null)
}
