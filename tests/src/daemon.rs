//! A server beside the engine, which cannot outlive the test.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Bed;
use crate::wait::within;

/// Process 1 of the server's namespace: it exits when its input ends, and the kernel then ends the rest.
/// The new `/run` hides the machine's own engine, and has the folder that sshd insists on.
const INIT: &str = r#"mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd &&
    ln -s "${DOCKER_HOST#unix://}" /run/docker.sock && { "$@" & read -r _; }"#;

pub(crate) struct Daemon {
    child: Child,
}

impl Daemon {
    /// Runs a command in `dir` and in the calling thread's network namespace, and waits until it listens on `port`.
    /// Its output is added to the file `log` there.
    pub fn start(bed: &Bed, dir: &Path, port: u16, command: &[&str]) -> Daemon {
        let log = File::options().create(true).append(true).open(dir.join("log")).unwrap();
        let child = bed
            .command("unshare")
            .args(["--pid", "--mount-proc", "--fork", "--kill-child", "bash", "-c", INIT, "init"])
            .args(command)
            .current_dir(dir)
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .expect("unshare runs");
        let daemon = Daemon { child };
        let listens = || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok();
        let started = within(Duration::from_secs(30), Duration::from_millis(20), listens);
        assert!(started, "{command:?} did not start:\n{}", fs::read_to_string(dir.join("log")).unwrap());
        daemon
    }

    /// Signals the server and all that it started.
    pub fn signal(&self, signal: Signal) {
        let namespace = fs::read_link(format!("/proc/{}/ns/pid_for_children", self.child.id())).unwrap();
        let init = |process: &PathBuf| fs::read_to_string(process.join("comm")).is_ok_and(|name| name == "bash\n");
        let members = fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| Some(entry.ok()?.path()))
            .filter(|process| fs::read_link(process.join("ns/pid")).is_ok_and(|link| link == namespace))
            .filter(|process| !init(process))
            .filter_map(|process| Pid::from_raw(process.file_name()?.to_str()?.parse().ok()?));
        for pid in members {
            // It may have ended since it was listed.
            let _ = kill_process(pid, signal);
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.child.wait();
    }
}

/// A port that is free in the calling thread's network namespace.
pub(crate) fn free_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port()
}
