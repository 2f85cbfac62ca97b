//! A private image registry.

use std::fs;

use serde_json::json;

use crate::daemon::{Daemon, free_port};
use crate::{Bed, Running};

/// An empty registry with one login, on the engine's loopback address, where Docker accepts plain HTTP.
pub struct Registry {
    _daemon: Daemon,
    address: String,
}

impl Registry {
    pub fn start(bed: &Bed, user: &str, password: &str) -> Registry {
        let (dir, port) = (bed.folder("registry-"), bed.inside(free_port));
        let address = format!("127.0.0.1:{port}");
        Running::start(bed.command("htpasswd").args(["-Bbc", "logins", user, password]).current_dir(&dir)).wait().ok();
        let config = json!({
            "version": "0.1",
            "http": { "addr": address },
            "storage": { "filesystem": { "rootdirectory": dir.join("images") } },
            "auth": { "htpasswd": { "realm": "tests", "path": dir.join("logins") } },
        });
        fs::write(dir.join("config.yml"), config.to_string()).unwrap();
        let daemon = bed.inside(|| Daemon::start(bed, &dir, port, &["docker-registry", "serve", "config.yml"]));
        Registry { _daemon: daemon, address }
    }

    /// `127.0.0.1:PORT`, the first part of its images' names.
    pub fn address(&self) -> String {
        self.address.clone()
    }
}
