//! One connection through the user's own `ssh`, so that their config, agent, jump hosts and known hosts apply.
//!
//! The engine's socket is forwarded, which sshd's `MaxSessions` does not count. Where the host forbids that, or
//! keeps the socket elsewhere, `docker system dial-stdio` runs in a few sessions of the same connection.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::Diagnostic;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::Semaphore;

use super::{CONNECT_LIMIT, Duplex};
use crate::share::lock;
use crate::target::{Target, Way};

/// Below sshd's default of 10, with room for the session that holds the connection and for ones that are closing.
const SESSIONS: usize = 7;
/// What ssh says of a host that may only be booting.
const NOT_UP_YET: [&str; 8] = [
    "Connection refused",
    "timed out",
    "No route to host",
    "Network is unreachable",
    "Could not resolve",
    "Connection reset",
    "Connection closed",
    "booting up",
];

pub struct Tunnel {
    directory: Mutex<Option<TempDir>>,
    forwarded: PathBuf,
    /// Arguments that every `ssh` of this tunnel gets, ending with the host.
    arguments: Vec<String>,
    socket: Option<String>,
    /// The remote command reads this pipe. So however this process ends, that command ends, and ssh with it.
    master: Mutex<Option<(Child, Option<ChildStdin>)>>,
    complaints: Arc<Mutex<String>>,
    uses_sessions: AtomicBool,
    sessions: Arc<Semaphore>,
}

impl Tunnel {
    pub async fn open(target: &Target) -> Result<Self, Diagnostic> {
        let Way::Ssh { user, host, port, socket } = &target.way else { unreachable!("only ssh targets come here") };
        let failure =
            |code, cause: &str| Diagnostic::error(code, format!("cannot reach {target} over SSH")).detail(cause.trim());
        let local =
            |error: io::Error| failure(Code::EngineRefused, &format!("OpenSSH's `ssh` must be on the PATH: {error}"));
        let directory = crate::socket_directory().map_err(local)?;
        let forwarded = directory.path().join("engine");
        let mut arguments = vec!["-T".into(), "-S".into(), directory.path().join("control").display().to_string()];
        let options =
            ["BatchMode=yes", "RemoteCommand=none", "ForwardAgent=no", "ForwardX11=no", "PermitLocalCommand=no"];
        arguments.extend(options.map(|option| format!("-o{option}")));
        arguments
            .extend(user.iter().map(|user| format!("-l{user}")).chain(port.iter().map(|port| format!("-p{port}"))));
        if let Some(keys) = &target.trust {
            let file = directory.path().join("known_hosts");
            std::fs::write(&file, keys.lines().map(|key| format!("plugwire {key}\n")).collect::<String>())
                .map_err(local)?;
            let options = [
                "StrictHostKeyChecking=yes",
                "HostKeyAlias=plugwire",
                "GlobalKnownHostsFile=/dev/null",
                "UpdateHostKeys=no",
                "CheckHostIP=no",
                "VerifyHostKeyDNS=no",
            ];
            arguments.extend(
                options
                    .map(|option| format!("-o{option}"))
                    .into_iter()
                    .chain([format!("-oUserKnownHostsFile={}", file.display())]),
            );
        }
        arguments.extend(["--".into(), host.clone()]);

        let options = [
            "ControlMaster=yes",
            "ControlPersist=no",
            "ConnectTimeout=15",
            "ServerAliveInterval=5",
            "ServerAliveCountMax=4",
        ];
        let mut command = ssh();
        command.args(options.map(|option| format!("-o{option}")));
        command.arg(format!("-L{}:{}", forwarded.display(), socket.as_deref().unwrap_or("/var/run/docker.sock")));
        let mut child = command.args(&arguments).arg("cat").stdout(Stdio::null()).spawn().map_err(local)?;
        let complaints = Arc::default();
        let mut listening = tokio::spawn(collect(child.stderr.take(), Arc::clone(&complaints)));

        let appears = async {
            while !forwarded.exists() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        let is_open = tokio::select! {
            appeared = tokio::time::timeout(2 * CONNECT_LIMIT, appears) => appeared.is_ok(),
            _ = &mut listening => false,
        };
        if !is_open {
            let words = lock(&complaints).clone();
            return Err(match words.is_empty() || NOT_UP_YET.iter().any(|sign| words.contains(sign)) {
                true => failure(
                    Code::EngineUnreachable,
                    if words.is_empty() { "The host does not answer." } else { &words },
                ),
                false => failure(
                    Code::EngineRefused,
                    &format!(
                        "{words}`ssh {host}` must work without asking anything: the host's key must be known, and yours accepted."
                    ),
                ),
            });
        }
        let input = child.stdin.take();
        Ok(Self {
            directory: Mutex::new(Some(directory)),
            forwarded,
            arguments,
            socket: socket.clone(),
            master: Mutex::new(Some((child, input))),
            complaints,
            uses_sessions: AtomicBool::new(false),
            sessions: Arc::new(Semaphore::new(SESSIONS)),
        })
    }

    pub async fn dial(&self) -> io::Result<Box<dyn Duplex>> {
        if !self.uses_sessions.load(Ordering::Relaxed) {
            return Ok(Box::new(UnixStream::connect(&self.forwarded).await?));
        }
        let permit = Arc::clone(&self.sessions).acquire_owned().await.map_err(io::Error::other)?;
        let mut command = ssh();
        // Without the master, ssh would open a connection of its own. The proxy that fails forbids that.
        command
            .args(["-oControlMaster=no", "-oClearAllForwardings=yes", "-oProxyCommand=false"])
            .args(&self.arguments)
            .arg("docker");
        command.args(self.socket.iter().map(|socket| format!("--host=unix://{socket}"))).args(["system", "dial-stdio"]);
        // A socket, because a pipe cannot pass on the end of a command's input and stay open for its output.
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let mut child = command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?;
        let listening = collect(child.stderr.take(), Arc::clone(&self.complaints));
        tokio::spawn(async move {
            let _ = tokio::join!(listening, child.wait());
            drop(permit);
        });
        ours.set_nonblocking(true)?;
        Ok(Box::new(UnixStream::from_std(ours)?))
    }

    /// Gives `false` if sessions were in use already.
    pub fn use_sessions(&self) -> bool {
        !self.uses_sessions.swap(true, Ordering::Relaxed)
    }

    pub fn complaints(&self) -> String {
        lock(&self.complaints).clone()
    }

    pub async fn close(&self) {
        let master = lock(&self.master).take();
        if let Some((mut child, _)) = master {
            child.kill().await.ok();
        }
        lock(&self.directory).take();
    }
}

/// In a group of its own, so that Ctrl-C does not cut the connection that a rollback needs. It inherits none of
/// this process's pipes, which the CLI waits on.
fn ssh() -> Command {
    let mut command = Command::new("ssh");
    command.stdin(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
    command
}

async fn collect(stream: Option<tokio::process::ChildStderr>, complaints: Arc<Mutex<String>>) {
    let Some(mut lines) = stream.map(|stream| BufReader::new(stream).lines()) else { return };
    while let Ok(Some(line)) = lines.next_line().await {
        let mut complaints = lock(&complaints);
        if complaints.len() < 4096 && !complaints.contains(line.trim()) {
            complaints.extend([line.trim(), "\n"]);
        }
    }
}
