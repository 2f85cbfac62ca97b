//! Calls to the engine of another node. A manager cannot pass them on, so each is an errand that has that node's socket.
//!
//! It listens nowhere. The request travels as a secret and the answer as its log, both over Swarm's own TLS.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::Method;
use plugwire_model::diagnostic::Result;
use plugwire_model::record::{Key, Record, Records};
use serde_json::json;

use super::services::CALL_PATIENCE;
use super::{Swarm, refused};
use crate::control::Control;
use crate::docker::{Exit, tail};
use crate::docker_config::credentials;
use crate::runtime::Runtime;
use crate::store::Ledger;

const PRELUDE: &str = r#"
set -o pipefail
api() { path=$1; shift; curl -sS --noproxy '*' --unix-socket /docker.sock -H "Content-Type: $TYPE" "$@" "http://docker$path"; }
input() { cat /run/secrets/input.* 2>/dev/null || true; }
"#;

/// Arguments: the method and the path. It prints the body and then the status.
const CALL: &str = r#"input | api "$2" -X "$1" --data-binary @- -w '%{http_code}' | base64"#;

/// Argument: the container. It exits as the command does.
const EXEC: &str = r#"
made=$(input | api "/containers/$1/exec" --data-binary @-)
id=$(echo "$made" | sed -n 's/.*"Id":"\([0-9a-f]*\)".*/\1/p')
[ -n "$id" ] || { echo "$made"; exit 125; }
api "/exec/$id/start" -d '{}' | base64 || exit 125
while state=$(api "/exec/$id/json") && echo "$state" | grep -q '"Running":true'; do sleep 0.1; done
exit "$(echo "$state" | sed -n 's/.*"ExitCode":\([0-9]*\).*/\1/p' | grep . || echo 125)"
"#;

/// The answer, and what curl, Swarm or the engine said in words. No mask would know a secret in base64, so none is among those.
fn decode(output: &str) -> (Vec<u8>, String) {
    let (words, encoded): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.trim().contains(' '));
    (
        BASE64_STANDARD.decode(encoded.into_iter().map(str::trim).collect::<String>()).unwrap_or_default(),
        words.join("\n"),
    )
}

/// The text in a stream of frames, each with its length in the last four of eight bytes.
fn unframe(mut frames: &[u8]) -> String {
    let mut text = Vec::new();
    while let Some((&[_, _, _, _, length @ ..], rest)) = frames.split_first_chunk::<8>() {
        let (content, rest) = rest.split_at(rest.len().min(u32::from_be_bytes(length) as usize));
        text.extend_from_slice(content);
        frames = rest;
    }
    String::from_utf8_lossy(&text).into_owned()
}

impl Swarm {
    /// The gateway's image has a shell and curl. By its digest, a node that has it asks no registry.
    pub(super) async fn relay_image(&self) -> Result<&String> {
        let pinning = || async {
            let mut records = Records::default();
            for filed in self.read(Some(&Key::Gateway)).await? {
                Record::parse(&filed.place, &filed.data)?.body.into_iter().for_each(|body| records.insert(body));
            }
            let reference = &self.options.gateway.resolve(&records).image;
            if self.docker.image(reference, None).await?.is_none() {
                self.docker.pull(reference, None, credentials(reference, &self.options.registry_logins).await?).await?;
            }
            match self.docker.image(reference, None).await? {
                Some(image) => self.pin(reference, &image).await,
                None => Ok(reference.into()),
            }
        };
        self.relay_image.get_or_try_init(pinning).await
    }

    async fn relay(
        &self,
        node: &str,
        (script, arguments): (&str, &[&str]),
        content_type: &str,
        input: &[u8],
    ) -> Result<Exit> {
        let container = json!({
            "Image": self.relay_image().await?,
            "Command": ["sh", "-c", format!("{PRELUDE}{script}"), "relay"],
            "Args": arguments,
            "Env": [format!("TYPE={content_type}")],
            "User": "0",
            "Mounts": [{"Type": "bind", "Source": "/var/run/docker.sock", "Target": "/docker.sock"}],
        });
        self.run_on(node, container, input, &Control::new(CALL_PATIENCE)).await
    }

    /// Gives the status and body of the answer.
    pub(super) async fn ask_node(
        &self,
        node: &str,
        method: Method,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<(u16, Vec<u8>)> {
        if node == self.here().await? {
            return self.docker.exchange(method, path, content_type, body).await;
        }
        let exit = self.relay(node, (CALL, &[method.as_str(), path]), content_type, &body).await?;
        let split = |mut answer: Vec<u8>| {
            let status = answer.split_off(answer.len().checked_sub(3)?);
            Some((str::from_utf8(&status).ok()?.parse().ok()?, answer))
        };
        let (answer, words) = decode(&exit.output);
        let answer = split(answer).filter(|_| exit.is_success());
        answer.ok_or_else(|| refused(format!("cannot reach the engine of the node {node}"), tail(&words)))
    }

    pub(super) async fn exec_on(
        &self,
        node: &str,
        container: &str,
        command: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<Exit> {
        if node == self.here().await? {
            return self.docker.exec(container, command, env).await;
        }
        let env: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let config = json!({"Cmd": command, "Env": env, "AttachStdout": true, "AttachStderr": true}).to_string();
        let exit = self.relay(node, (EXEC, &[container]), "application/json", config.as_bytes()).await?;
        let (frames, words) = decode(&exit.output);
        Ok(Exit { code: exit.code, output: unframe(&frames) + &words })
    }
}
