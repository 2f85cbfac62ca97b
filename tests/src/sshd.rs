//! A real OpenSSH server before an engine.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Mutex;
use std::{env, io};

use rustix::process::Signal;

use crate::bed::search_path;
use crate::daemon::{Daemon, free_port};
use crate::{Bed, Running, Workspace};

/// An sshd with fresh keys and the default limits. It listens on the calling thread's loopback address, so one made
/// for [`Bed::another`] is in reach too.
pub struct Sshd {
    daemon: Mutex<Option<Daemon>>,
    dir: PathBuf,
    port: u16,
    socket: PathBuf,
}

impl Sshd {
    pub fn start(bed: &Bed) -> Sshd {
        Sshd::start_with(bed, &[])
    }

    /// With lines for `sshd_config`, which win over the usual ones.
    pub fn start_with(bed: &Bed, lines: &[&str]) -> Sshd {
        let (dir, port) = (bed.folder("sshd-"), free_port());
        for key in ["host", "user"] {
            let mut keygen = bed.command("ssh-keygen");
            Running::start(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(dir.join(key))).wait().ok();
        }
        let (extra, home) = (lines.join("\n"), dir.display());
        let config = format!(
            "{extra}
            ListenAddress 127.0.0.1:{port}
            HostKey {home}/host
            AuthorizedKeysFile {home}/user.pub
            AuthenticationMethods publickey
            StrictModes no
            PidFile none
            SetEnv HOME={home}
            "
        );
        fs::write(dir.join("config"), config).unwrap();
        let sshd = Sshd { daemon: Mutex::new(None), dir, port, socket: bed.socket() };
        sshd.restart(bed);
        sshd
    }

    /// `ssh://root@127.0.0.1:PORT/…/docker.sock`. Without the path it leads to the same engine.
    pub fn target(&self) -> String {
        format!("ssh://root@127.0.0.1:{}{}", self.port, self.socket.display())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Gives the workspace's `ssh` the user's key and the host's. Its settings are `.ssh/config` in the workspace's home.
    pub fn authorize(&self, workspace: &Workspace) {
        let dir = workspace.home().join(".ssh");
        fs::create_dir_all(&dir).unwrap();
        let (key, known_hosts) = (self.dir.join("user"), dir.join("known_hosts"));
        let host_key = fs::read_to_string(self.dir.join("host.pub")).unwrap();
        let settings = format!("IdentityFile {}\nUserKnownHostsFile {}\n", key.display(), known_hosts.display());
        append(dir.join("config"), &settings).unwrap();
        append(known_hosts, &format!("{} {host_key}", self.host())).unwrap();

        // ssh finds its settings through the password file, whatever HOME says.
        let wrapper = workspace.bin().join("ssh");
        let script = format!("#!/bin/sh\nexec '{}' -F '{}/config' \"$@\"\n", locate("ssh"), dir.display());
        fs::write(&wrapper, script).unwrap();
        fs::set_permissions(wrapper, Permissions::from_mode(0o755)).unwrap();
    }

    /// Makes this server a stranger to the workspace.
    pub fn forget_host_key(&self, workspace: &Workspace) {
        let mut keygen = workspace.command("ssh-keygen");
        keygen.args(["-R", &self.host(), "-f"]).arg(workspace.home().join(".ssh/known_hosts"));
        Running::start(&mut keygen).wait().ok();
    }

    /// The logins accepted so far.
    pub fn connections(&self) -> usize {
        fs::read_to_string(self.dir.join("log")).unwrap().matches("Accepted publickey").count()
    }

    /// Makes open and new connections hang.
    pub fn freeze(&self) {
        self.daemon.lock().unwrap().as_ref().expect("sshd runs").signal(Signal::STOP);
    }

    /// Drops open connections and refuses new ones.
    pub fn kill(&self) {
        self.daemon.lock().unwrap().take();
    }

    /// Drops open connections and serves again, on the same port and with the same keys.
    pub fn restart(&self, bed: &Bed) {
        self.kill();
        let config = self.dir.join("config").display().to_string();
        let daemon = Daemon::start(bed, &self.dir, self.port, &[&locate("sshd"), "-D", "-e", "-f", &config]);
        *self.daemon.lock().unwrap() = Some(daemon);
    }

    fn host(&self) -> String {
        format!("[127.0.0.1]:{}", self.port)
    }
}

fn locate(program: &str) -> String {
    let found = env::split_paths(&search_path()).map(|dir| dir.join(program)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{program} is missing: run `scripts/setup test`")).display().to_string()
}

fn append(path: PathBuf, text: &str) -> io::Result<()> {
    fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text)
}
