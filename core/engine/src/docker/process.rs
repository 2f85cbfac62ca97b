//! Running commands in containers, and reading what they print.

use std::collections::BTreeMap;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use bollard::query_parameters::LogsOptions;
use futures_util::{Stream, StreamExt};
use plugwire_model::diagnostic::Result;

use super::Docker;

/// Only the end of a longer output is kept.
const KEPT_BYTES: usize = 4 << 20;
const TAIL_LINES: usize = 25;
const TAIL_BYTES: usize = 4000;

#[derive(Clone, Debug)]
pub struct Exit {
    pub code: i64,
    /// Standard output and standard error together.
    pub output: String,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        self.code == 0
    }
}

/// The end of some output, for a message. It is cut only between lines, so that no secret is left half masked.
pub fn tail(output: &str) -> String {
    let mut room = TAIL_BYTES;
    let lines = output
        .trim_end()
        .lines()
        .rev()
        .take(TAIL_LINES)
        .map(|line| if line.len() > TAIL_BYTES { "(a very long line)" } else { line });
    let mut lines: Vec<_> =
        lines.take_while(|line| room.checked_sub(line.len()).map(|left| room = left).is_some()).collect();
    lines.reverse();
    if lines.is_empty() { "(nothing)".into() } else { lines.join("\n") }
}

async fn gather(mut stream: impl Stream<Item = Result<LogOutput, Error>> + Unpin) -> Result<String, Error> {
    let mut bytes = Vec::new();
    while let Some(chunk) = stream.next().await {
        bytes.extend_from_slice(chunk?.as_ref());
        if bytes.len() > 2 * KEPT_BYTES {
            bytes.drain(..KEPT_BYTES);
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Docker {
    /// Runs a command in a container. One that is not running counts as the command failing.
    pub async fn exec(&self, id: &str, command: &[impl AsRef<str>], env: &BTreeMap<String, String>) -> Result<Exit> {
        let config = ExecConfig {
            cmd: Some(command.iter().map(|word| word.as_ref().to_owned()).collect()),
            env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let running = async {
            let exec = self.api.create_exec(id, config).await?.id;
            let StartExecResults::Attached { output, input: _input } = self.api.start_exec(&exec, None).await? else {
                unreachable!("the exec is started attached")
            };
            let output = gather(output).await?;
            drop(_input);
            loop {
                // The stream can end a moment before the engine records the exit code.
                let state = self.api.inspect_exec(&exec).await?;
                if state.running != Some(true) {
                    return Ok(Exit { code: state.exit_code.unwrap_or(-1), output });
                }
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        };
        let running = async {
            match running.await {
                Err(Error::DockerResponseServerError { status_code: 404 | 409, message }) => {
                    Ok(Exit { code: -1, output: message })
                }
                other => other,
            }
        };
        self.long_call("run a command in a container", running).await
    }

    /// Starts a container and waits for it to end.
    pub async fn run_to_end(&self, id: &str, name: &str) -> Result<Exit> {
        self.start(id, name).await?;
        let waiting = async {
            match self.api.wait_container(id, None).next().await {
                Some(Err(Error::DockerContainerWaitError { code, .. })) => Ok(code),
                other => Ok(other.transpose()?.map_or(-1, |ended| ended.status_code)),
            }
        };
        let code = self.long_call(&format!("wait for {name}"), waiting).await?;
        Ok(Exit { code, output: if code == 0 { String::new() } else { self.log_tail(id).await } })
    }

    /// For a message about another failure, which a failure here must not hide.
    pub async fn log_tail(&self, id: &str) -> String {
        let options = LogsOptions { stdout: true, stderr: true, tail: TAIL_LINES.to_string(), ..Default::default() };
        match self.call("read the log", gather(Box::pin(self.api.logs(id, Some(options))))).await {
            Ok(log) => tail(&log),
            Err(error) => format!("({error})"),
        }
    }
}
