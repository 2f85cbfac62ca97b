//! Calls that carry any amount of data, in bounded memory.

use std::io;

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::query_parameters::{AttachContainerOptions, LogsOptions, ResizeExecOptions};
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http_body_util::BodyExt;
use hyper::Method;
use plugwire_model::diagnostic::Result;
use plugwire_model::offer::Texts;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::Docker;
use super::process::{Started, Wires};

const CHUNK_BYTES: usize = 256 << 10;

pub type Sink<'a> = &'a mut (dyn AsyncWrite + Send + Unpin);
/// A terminal's columns and rows: at first, and at each change.
pub type WindowSizes = BoxStream<'static, (u16, u16)>;

/// The streams of a command.
pub struct Console<'a> {
    pub input: &'a mut (dyn AsyncRead + Send + Unpin),
    pub output: Sink<'a>,
    pub errors: Sink<'a>,
    pub terminal: Option<WindowSizes>,
}

#[derive(Clone, Copy)]
pub struct LogQuery {
    pub lines: usize,
    pub follow: bool,
}

impl LogQuery {
    fn options(self) -> LogsOptions {
        let (tail, follow) = (self.lines.to_string(), self.follow);
        LogsOptions { stdout: true, stderr: true, timestamps: true, follow, tail, ..Default::default() }
    }
}

/// A container that idles for as long as this lives. It reads our connection, so it goes however this process ends.
pub struct Tether {
    pub id: String,
    _line: std::sync::Mutex<AttachContainerResults>,
}

/// A failure at this end of a stream, which must not pass for the engine's.
fn local(error: io::Error) -> Error {
    Error::DockerStreamError { error: error.to_string() }
}

impl Docker {
    /// Runs a command in a container, and gives its exit code.
    pub async fn converse(&self, id: &str, command: &[String], env: &Texts, console: Console<'_>) -> Result<i64> {
        let Console { input, output, errors, terminal } = console;
        let talking = async {
            let wires = Wires { input: true, terminal: terminal.is_some() };
            let Started { exec, output: mut heard, input: mut said } = self.start_exec(id, command, env, wires).await?;
            // The command may end before its input does, and its exit code then says why.
            let feeding = async {
                tokio::io::copy_buf(&mut tokio::io::BufReader::with_capacity(CHUNK_BYTES, input), &mut said).await.ok();
                said.shutdown().await.ok();
            };
            let resizing = async {
                let Some(mut sizes) = terminal else { return };
                while let Some((columns, rows)) = sizes.next().await {
                    self.api.resize_exec(&exec, ResizeExecOptions { w: columns.into(), h: rows.into() }).await.ok();
                }
            };
            let hearing = async {
                while let Some(chunk) = heard.next().await.transpose()? {
                    let sink = if matches!(chunk, LogOutput::StdErr { .. }) { &mut *errors } else { &mut *output };
                    sink.write_all(chunk.as_ref()).await.and(sink.flush().await).map_err(local)?;
                }
                Ok::<_, Error>(())
            };
            let beside = async {
                tokio::join!(feeding, resizing);
                std::future::pending().await
            };
            tokio::select! { ended = hearing => ended?, () = beside => {} }
            self.exit_code(&exec).await
        };
        self.long_call("run a command in a container", talking).await
    }

    /// Makes and starts a [`Tether`] from a create request. `files` are copied in first.
    pub async fn tether(&self, mut request: Value, files: &[(String, plugwire_model::files::Bytes)]) -> Result<Tether> {
        let settings =
            json!({"Entrypoint": ["cat"], "Cmd": [], "OpenStdin": true, "StdinOnce": true, "AttachStdin": true});
        settings.as_object().into_iter().flatten().for_each(|(key, value)| request[key] = value.clone());
        request["HostConfig"]["AutoRemove"] = true.into();
        let name = format!("plugwire-helper-{}", crate::share::nonce());
        let id = self.create_container(&name, None, &request).await?;
        let starting = async {
            self.upload_scripts(&id, files).await?;
            let options = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
            let line = self.call("attach to a helper", self.api.attach_container(&id, Some(options))).await?;
            self.start(&id, &name).await.map(|()| line)
        };
        match starting.await {
            Ok(line) => Ok(Tether { id, _line: line.into() }),
            Err(errors) => self.remove_container(&id, &name, true).await.and(Err(errors)),
        }
    }

    /// A container's log, in pieces that each start with their time.
    pub fn logs(&self, id: &str, query: LogQuery) -> BoxStream<'_, Result<String>> {
        self.pieces(self.api.logs(id, Some(query.options())))
    }

    pub fn service_logs(&self, id: &str, query: LogQuery) -> BoxStream<'_, Result<String>> {
        self.pieces(self.api.service_logs(id, Some(query.options())))
    }

    fn pieces<'a>(
        &'a self,
        log: impl Stream<Item = Result<LogOutput, Error>> + Send + 'a,
    ) -> BoxStream<'a, Result<String>> {
        let text = |chunk: Result<LogOutput, Error>| match chunk {
            Ok(chunk) => Ok(String::from_utf8_lossy(chunk.as_ref()).into_owned()),
            Err(error) => Err(self.failure("read the log", &error)),
        };
        log.map(text).boxed()
    }

    /// Copies the body of a GET.
    pub async fn export(&self, doing: &str, path: &str, sink: Sink<'_>) -> Result<()> {
        let copying = async {
            let mut body = self.send(Method::GET, path, "text/plain", Vec::new()).await?;
            while let Some(frame) = body.frame().await {
                sink.write_all(&frame?.into_data().unwrap_or_default()).await.map_err(local)?;
            }
            Ok(())
        };
        self.long_call(doing, copying).await
    }

    /// Sends a tar archive.
    pub async fn import(
        &self,
        doing: &str,
        method: Method,
        path: &str,
        tar: impl AsyncRead + Send + Unpin + 'static,
    ) -> Result<()> {
        let chunks = stream::try_unfold(tar, |mut tar| async move {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            Ok((tar.read_buf(&mut chunk).await? > 0).then(|| (chunk.into(), tar)))
        });
        let sending = async {
            let reply = self.send_body(method, path, "application/x-tar", bollard::body_try_stream(chunks)).await?;
            let reply = reply.collect().await?.to_bytes();
            // Loading an image reports its failure after a status of 200.
            let mut messages =
                serde_json::Deserializer::from_slice(&reply).into_iter::<Value>().map_while(std::result::Result::ok);
            let failure = messages.find_map(|message| message["errorDetail"]["message"].as_str().map(String::from));
            failure.map_or(Ok(()), |error| Err(Error::DockerStreamError { error }))
        };
        self.long_call(doing, sending).await
    }
}
