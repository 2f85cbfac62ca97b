//! The built-in catalogue, with real servers and their own clients.

mod connections;
mod entries;
mod folders;
mod own;
#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/stack.rs"]
mod stack;
mod upgrade;

use plugwire_tests::{Bed, Cli};
use stack::{Stack, app, files};

/// Whether `make test-catalog PULL=1` has fetched the official images, to take the stand-ins' place.
fn has_official_images() -> bool {
    std::env::var_os("PLUGWIRE_OFFICIAL_IMAGES").is_some_and(|value| !value.is_empty())
}

/// Gives the engine the image of an entry or of a client, and returns its name.
fn load(bed: &Bed, name: &str) -> String {
    bed.load(&if has_official_images() { format!("official/{name}") } else { name.into() })
}

/// Every engine starts with the stand-ins of Caddy and PostgreSQL.
fn stack() -> Stack {
    let stack = Stack::new(Cli::Terraform);
    if has_official_images() {
        load(&stack.bed, "caddy");
        load(&stack.bed, "postgres");
    }
    stack
}

/// An app whose service `web` runs `script`, with further files.
fn running(name: &str, (image, script): (&str, &str), more: &[(&str, &str)], body: &str) -> String {
    let service = serde_json::json!({
        "image": image, "entrypoint": ["sh", "-c", script], "init": true, "restart": "unless-stopped",
        "stop_signal": "SIGKILL", "healthcheck": {"test": ["CMD", "true"], "interval": "1h"},
    });
    let compose = serde_json::json!({"services": {"web": service}}).to_string();
    app(name, &format!("{}\n{body}", files(&[&[("compose.yaml", &*compose)], more].concat())))
}

/// An app that only waits, for a test to run the image's client programs in.
fn client(name: &str, image: &str, more: &[(&str, &str)], body: &str) -> String {
    running(name, (image, "sleep 86400"), more, body)
}

const POSTGRES_IMAGE: &str = "postgres:18.3-alpine";
