//! Running commands in containers, and reading what they print.

use std::collections::BTreeMap;
use std::pin::Pin;

use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::exec::{StartExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bollard::query_parameters::LogsOptions;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use plugwire_model::diagnostic::Result;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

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

#[derive(Clone, Copy, Default)]
pub(super) struct Wires {
    pub input: bool,
    pub terminal: bool,
}

pub(super) struct Started {
    pub exec: String,
    pub output: BoxStream<'static, Result<LogOutput, Error>>,
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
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

/// The end of what a reader gives.
pub async fn read_end(reader: impl AsyncRead + Unpin) -> String {
    let chunks = stream::unfold(reader, |mut reader| async move {
        let mut chunk = Vec::with_capacity(8 << 10);
        reader.read_buf(&mut chunk).await.ok().filter(|length| *length > 0)?;
        Some((Ok(LogOutput::Console { message: chunk.into() }), reader))
    });
    gather(Box::pin(chunks)).await.unwrap_or_default()
}

impl Docker {
    pub(super) async fn start_exec(
        &self,
        id: &str,
        command: &[impl AsRef<str>],
        env: &BTreeMap<String, String>,
        wires: Wires,
    ) -> Result<Started, Error> {
        let config = ExecConfig {
            cmd: Some(command.iter().map(|word| word.as_ref().to_owned()).collect()),
            env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            attach_stdin: Some(wires.input),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(wires.terminal),
            ..Default::default()
        };
        let exec = self.api.create_exec(id, config).await?.id;
        let options = StartExecOptions { tty: wires.terminal, output_capacity: Some(64 << 10), detach: false };
        let StartExecResults::Attached { output, input } = self.api.start_exec(&exec, Some(options)).await? else {
            unreachable!("the exec is started attached")
        };
        Ok(Started { exec, output, input })
    }

    pub(super) async fn exit_code(&self, exec: &str) -> Result<i64, Error> {
        loop {
            // The stream can end a moment before the engine records the exit code.
            let state = self.api.inspect_exec(exec).await?;
            if state.running != Some(true) {
                return Ok(state.exit_code.unwrap_or(-1));
            }
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    }

    /// Runs a command in a container. One that is not running counts as the command failing.
    pub async fn exec(&self, id: &str, command: &[impl AsRef<str>], env: &BTreeMap<String, String>) -> Result<Exit> {
        let running = async {
            let Started { exec, output, input } = self.start_exec(id, command, env, Wires::default()).await?;
            let output = gather(output).await?;
            drop(input);
            Ok(Exit { code: self.exit_code(&exec).await?, output })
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
