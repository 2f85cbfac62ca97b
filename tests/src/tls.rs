//! The engine's own TCP endpoint, with mutual TLS.

use std::fs;
use std::path::{Path, PathBuf};

use crate::Bed;

/// A client's view of the port that every bed's engine listens on. Each bed has its own certificate authority.
pub struct TlsEndpoint {
    cert_path: PathBuf,
}

impl TlsEndpoint {
    pub fn start(bed: &Bed) -> TlsEndpoint {
        let cert_path = bed.folder("client-");
        for name in ["ca.pem", "cert.pem", "key.pem"] {
            fs::copy(bed.tls_file(name), cert_path.join(name)).unwrap();
        }
        TlsEndpoint { cert_path }
    }

    /// The address within the bed's network namespace.
    pub fn target(&self) -> String {
        "tcp://127.0.0.1:2376".into()
    }

    /// A folder for `DOCKER_CERT_PATH`, with `ca.pem`, `cert.pem` and `key.pem`.
    pub fn cert_path(&self) -> &Path {
        &self.cert_path
    }
}
