//! Byte streams to an engine, whichever way it is reached.

mod ssh;
mod tls;

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use plugwire_model::diagnostic::Diagnostic;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

pub use tls::check_certificate;

use crate::target::{Target, Way};

const CONNECT_LIMIT: Duration = Duration::from_secs(20);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

#[derive(Clone)]
pub enum Transport {
    Unix(Arc<str>),
    Ssh(Arc<ssh::Tunnel>),
    Tls(Arc<tls::Dialer>),
}

impl Transport {
    /// Fails with `EngineUnreachable` if waiting could help, as for a host that is still booting.
    pub async fn open(target: &Target) -> Result<Self, Diagnostic> {
        Ok(match &target.way {
            Way::Unix(path) => Self::Unix(path.as_str().into()),
            Way::Ssh { .. } => Self::Ssh(Arc::new(ssh::Tunnel::open(target).await?)),
            Way::Tls { host, port } => Self::Tls(Arc::new(tls::Dialer::new(target, host, *port)?)),
        })
    }

    async fn dial(self) -> io::Result<Box<dyn Duplex>> {
        match self {
            Self::Unix(path) => Ok(Box::new(UnixStream::connect(&*path).await?)),
            Self::Ssh(tunnel) => tunnel.dial().await,
            Self::Tls(dialer) => tokio::time::timeout(CONNECT_LIMIT, dialer.dial()).await?,
        }
    }

    /// Switches to another way of reaching the engine over the same connection, if there is one.
    pub fn try_other_way(&self) -> bool {
        matches!(self, Self::Ssh(tunnel) if tunnel.use_sessions())
    }

    /// What the transport itself has said about a failure.
    pub fn complaints(&self) -> String {
        if let Self::Ssh(tunnel) = self { tunnel.complaints() } else { String::new() }
    }

    pub async fn close(&self) {
        if let Self::Ssh(tunnel) = self {
            tunnel.close().await;
        }
    }
}

impl tower_service::Service<Uri> for Transport {
    type Response = Stream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<Stream>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let dialing = self.clone().dial();
        Box::pin(async { Ok(Stream(TokioIo::new(dialing.await?))) })
    }
}

pub struct Stream(TokioIo<Box<dyn Duplex>>);

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, buffer)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
