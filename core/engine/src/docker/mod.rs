//! The Engine API, with every call bounded and every error naming what was being done.

mod archive;
mod build;
mod cluster;
mod images;
mod list;
mod objects;
mod process;
mod stream;

use std::error::Error as _;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bollard::errors::Error;
use bollard::{BollardRequest, ClientVersion};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::{Method, Response};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

pub use archive::{Archive, unpack};
pub use cluster::{Kind, Object};
pub use images::ImageFields;
pub use process::{Exit, read_end, tail};
pub use stream::{Console, LogQuery, Sink, Tether, WindowSizes};

use crate::share::lock;
use crate::target::Target;
use crate::transport::Transport;

/// Engine 20.10.
const OLDEST_API: usize = 41;
/// Engine 29.
const NEWEST_API: usize = 52;
/// A call that takes longer than this has the engine asked whether it is still there.
const SLOW: Duration = Duration::from_secs(5);
const PING_LIMIT: Duration = Duration::from_secs(20);
/// For calls that do not wait on a container, a registry or a build.
const CALL_LIMIT: Duration = Duration::from_secs(180);

type Body = <BollardRequest as HasBody>::Body;
type Http = Client<Transport, Body>;

/// Names bollard's body type, which it does not export.
trait HasBody {
    type Body;
}

impl<B> HasBody for hyper::Request<B> {
    type Body = B;
}

pub struct Docker {
    api: bollard::Docker,
    wire: Arc<Wire>,
    transport: Transport,
    pub target: Target,
    /// The minor version of the API in use.
    pub version: usize,
}

struct Wire {
    http: Http,
    /// The engine's clock, from the `Date` of a response, and when that came.
    clock: Mutex<(SystemTime, Instant)>,
    /// When the engine was last found not to answer.
    silent_at: Mutex<Option<Instant>>,
}

impl Wire {
    async fn send(self: Arc<Self>, request: BollardRequest) -> Result<Response<Incoming>, Error> {
        // Bodies hold secrets, so only the request line is logged.
        tracing::trace!("{} {}", request.method(), request.uri().path());
        let response = self.http.request(request).await.map_err(|error| Error::from(std::io::Error::other(error)))?;
        let date = response.headers().get("date").and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        if let Some(date) = date {
            *lock(&self.clock) = (date, Instant::now());
        }
        Ok(response)
    }

    /// The newest API version that the engine speaks.
    async fn ping(self: &Arc<Self>) -> Result<String, Error> {
        let request = hyper::Request::get("http://docker/_ping").body(bollard::body_full(Default::default()))?;
        let response =
            timeout(PING_LIMIT, self.clone().send(request)).await.map_err(|_| Error::RequestTimeoutError)??;
        let version =
            response.headers().get("api-version").map(|version| version.to_str()).transpose()?.map(String::from);
        response.into_body().collect().await?;
        version.ok_or(Error::HttpHeaderNotFoundError("Api-Version".into()))
    }
}

impl Docker {
    pub async fn connect(target: &Target) -> Result<Self> {
        let transport = Transport::open(target).await?;
        let http = Client::builder(TokioExecutor::new()).build(transport.clone());
        let wire = Arc::new(Wire {
            http,
            clock: Mutex::new((SystemTime::now(), Instant::now())),
            silent_at: Mutex::default(),
        });
        let mut answer = wire.ping().await;
        if answer.is_err() && transport.try_other_way() {
            answer = wire.ping().await;
        }
        let offered = answer.map_err(|error| unreachable(target, &transport, "connect", &error))?;
        let minor = offered.strip_prefix("1.").and_then(|minor| minor.parse().ok()).unwrap_or(NEWEST_API);
        if minor < OLDEST_API {
            let error = Diagnostic::error(Code::EngineRefused, format!("the engine at {target} speaks API {offered}"));
            return Err(error.detail("Plugwire needs Docker Engine 20.10 or later.").into());
        }
        let version = minor.min(NEWEST_API);
        tracing::debug!("connected to {target} with API 1.{version}");
        let sender = wire.clone();
        let send = move |request| sender.clone().send(request);
        let pinned = ClientVersion { major_version: 1, minor_version: version };
        // Calls have their own limits here, so bollard's is put out of reach.
        let api = bollard::Docker::connect_with_custom_transport(send, Some("http://docker"), u32::MAX.into(), &pinned)
            .map_err(|error| unreachable(target, &transport, "connect", &error))?;
        Ok(Self { api, wire, transport, target: target.clone(), version })
    }

    pub async fn close(&self) {
        self.transport.close().await;
    }

    /// What the engine says of itself.
    pub async fn info(&self) -> Result<Value> {
        self.call("ask the engine about itself", self.json("/info", None)).await
    }

    /// Unix time by the engine's clock, so that runners need not agree on theirs.
    pub fn now(&self) -> u64 {
        let (date, seen) = *lock(&self.wire.clock);
        (date + seen.elapsed()).duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
    }

    /// For the few calls where bollard's types would drop a field or fail on one.
    async fn send(&self, method: Method, path: &str, content_type: &str, body: Vec<u8>) -> Result<Incoming, Error> {
        self.send_body(method, path, content_type, bollard::body_full(body.into())).await
    }

    async fn send_body(&self, method: Method, path: &str, content_type: &str, body: Body) -> Result<Incoming, Error> {
        self.submit(self.request(method, path, content_type).body(body)?).await
    }

    fn request(&self, method: Method, path: &str, content_type: &str) -> hyper::http::request::Builder {
        let request = hyper::Request::builder().method(method).uri(format!("http://docker/v1.{}{path}", self.version));
        request.header("content-type", content_type)
    }

    async fn submit(&self, request: BollardRequest) -> Result<Incoming, Error> {
        let (head, body) = self.wire.clone().send(request).await?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let text = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
        let message =
            serde_json::from_str::<Value>(&text).ok().and_then(|error| error["message"].as_str().map(String::from));
        Err(Error::DockerResponseServerError { status_code: head.status.as_u16(), message: message.unwrap_or(text) })
    }

    /// A POST with a body, or a GET without.
    async fn json<T: DeserializeOwned>(&self, path: &str, body: Option<&Value>) -> Result<T, Error> {
        let (method, body) =
            body.map_or((Method::GET, Vec::new()), |body| (Method::POST, body.to_string().into_bytes()));
        Ok(serde_json::from_slice(
            &self.send(method, path, "application/json", body).await?.collect().await?.to_bytes(),
        )?)
    }

    /// Runs a call that should not take long. `doing` completes "cannot …".
    async fn call<T>(&self, doing: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T> {
        self.long_call(doing, async { timeout(CALL_LIMIT, work).await.unwrap_or(Err(Error::RequestTimeoutError)) })
            .await
    }

    /// Runs a call for as long as the engine stays alive.
    async fn long_call<T>(&self, doing: &str, work: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let dies = async {
            loop {
                // Once it has gone silent, the calls that tidy up need not each wait for it again.
                if lock(&self.wire.silent_at).is_some_and(|at| at.elapsed() < PING_LIMIT) {
                    return Error::RequestTimeoutError;
                }
                sleep(SLOW).await;
                if let Err(error) = self.wire.ping().await {
                    *lock(&self.wire.silent_at) = Some(Instant::now());
                    return error;
                }
            }
        };
        let result = tokio::select! {
            biased;
            error = dies => Err(error),
            result = Box::pin(work) => result,
        };
        result.map_err(|error| self.failure(doing, &error))
    }

    fn failure(&self, doing: &str, error: &Error) -> Diagnostics {
        let refused =
            |words: &str| Diagnostic::error(Code::EngineRefused, format!("cannot {doing}")).detail(words).into();
        match error {
            Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
                refused(message)
            }
            Error::JsonDataError { .. } | Error::JsonSerdeError { .. } => refused(&error.to_string()),
            _ => unreachable(&self.target, &self.transport, doing, error).into(),
        }
    }
}

fn unreachable(target: &Target, transport: &Transport, doing: &str, error: &Error) -> Diagnostic {
    let mut cause: &dyn std::error::Error = error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    let cause =
        if matches!(error, Error::RequestTimeoutError) { "no answer came in time".into() } else { cause.to_string() };
    let is_tls = error.source().is_some() && (cause.contains("certificate") || cause.contains("fatal alert"));
    let code = if is_tls { Code::EngineRefused } else { Code::EngineUnreachable };
    Diagnostic::error(code, format!("the engine at {target} cannot be reached")).on(&["target"]).detail(format!(
        "Cannot {doing}: {cause}.\n{}Check that Docker runs there and that this user may use it.",
        transport.complaints()
    ))
}

/// Turns "no such thing" into `None`.
fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::DockerResponseServerError { status_code: 404, .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Treats a refusal with one of these phrases as success: what was asked for is already so.
fn unless_already<T>(result: Result<T, Error>, phrases: &[&str]) -> Result<(), Error> {
    match result {
        Err(Error::DockerResponseServerError { message, .. })
            if phrases.iter().any(|phrase| message.contains(phrase)) =>
        {
            Ok(())
        }
        other => found(other).map(drop),
    }
}

fn typed<T: DeserializeOwned>(request: &Value) -> Result<T, Error> {
    Ok(T::deserialize(request)?)
}
