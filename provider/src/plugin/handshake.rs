//! The life of the process: greet the CLI, serve it, and leave when it says so.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use futures_util::{StreamExt, stream};
use plugwire_proto::plugin::Empty;
use plugwire_proto::plugin::grpc_controller_server::{GrpcController, GrpcControllerServer};
use plugwire_proto::tfplugin6::provider_server::ProviderServer;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tonic::{Request, Response, Status};

use super::server::Server;
use super::tls;

const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
/// A plan request carries an object three times, and tonic's default is 4 MiB.
const LARGEST_MESSAGE: usize = 1 << 30;

pub fn main() -> ExitCode {
    if std::env::var(COOKIE.0).as_deref() != Ok(COOKIE.1) {
        eprintln!(
            "This is Plugwire {}, a provider. Terraform or OpenTofu runs it; see the README.",
            env!("CARGO_PKG_VERSION")
        );
        return ExitCode::FAILURE;
    }
    super::logging::start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can be built");
    let served = runtime.block_on(serve());
    // Nothing that is still running may hold up the exit.
    runtime.shutdown_background();
    served.map_or_else(
        |error| {
            eprintln!("[ERROR] Plugwire cannot serve: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn serve() -> Result<(), Box<dyn std::error::Error>> {
    // Ctrl-C reaches the whole process group. The CLI then calls StopProvider and waits for results.
    let _ignored = signal(SignalKind::interrupt())?;
    let directory = plugwire_engine::socket_directory()?;
    let path = directory.path().join("plugin");
    let listener = UnixListener::bind(&path)?;
    let identity = std::env::var("PLUGIN_CLIENT_CERT").ok().map(|client| tls::Identity::new(&client)).transpose()?;
    let certificate = identity.as_ref().map(|identity| BASE64_STANDARD_NO_PAD.encode(&identity.certificate));
    writeln!(std::io::stdout(), "1|6|unix|{}|grpc|{}", path.display(), certificate.unwrap_or_default())?;

    let (server, shutdown) = (Server::default(), Arc::new(Notify::new()));
    let router = tonic::transport::Server::builder()
        .add_service(ProviderServer::new(server.clone()).max_decoding_message_size(LARGEST_MESSAGE))
        .add_service(GrpcControllerServer::new(Controller(shutdown.clone())));
    let incoming = stream::unfold(listener, |listener| async {
        Some((listener.accept().await.map(|(stream, _)| stream), listener))
    });
    let serving = async {
        let Some(identity) = identity else { return router.serve_with_incoming(Box::pin(incoming)).await };
        // A peer that stalls or fails its handshake must not keep the CLI out.
        let handshakes = incoming.map(|stream| async { identity.acceptor.accept(stream?).await }).buffer_unordered(64);
        router.serve_with_incoming(Box::pin(handshakes.filter(|accepted| std::future::ready(accepted.is_ok())))).await
    };
    tokio::select! {
        served = serving => served?,
        () = shutdown.notified() => {}
        () = orphaned(&server) => {}
    }
    server.close().await;
    Ok(())
}

/// Ends once the CLI has died, and what it had begun has been stopped and undone.
async fn orphaned(server: &Server) {
    let parent = std::os::unix::process::parent_id();
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    server.wind_down().await;
}

struct Controller(Arc<Notify>);

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        self.0.notify_one();
        Ok(Response::new(Empty {}))
    }
}
