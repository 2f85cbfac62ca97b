//! A command under way.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;

use crate::Output;
use crate::wait::within;

/// No command in a test has reason to take this long.
const PATIENCE: Duration = Duration::from_secs(300);

/// A command in a process group of its own, which is killed if this is dropped early.
pub struct Running {
    child: Child,
    // Files rather than pipes: they never fill up, and an orphan cannot hold them open.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    /// Starts a command with no input.
    #[track_caller]
    pub fn start(command: &mut Command) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        match command.process_group(0).spawn() {
            Ok(child) => Running { child, stdout, stderr },
            Err(error) => panic!("cannot run {:?} ({error}): try `scripts/setup test`", command.get_program()),
        }
    }

    /// Waits for the end, for five minutes at most.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let ended = within(PATIENCE, Duration::from_millis(5), || self.child.try_wait().unwrap().is_some());
        assert!(ended, "the command still runs after {PATIENCE:?}:\n{}", self.text());
        Output::new(self.child.wait().unwrap(), read(&self.stdout), &read(&self.stderr))
    }

    /// What it has printed so far.
    pub fn text(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    /// Sends SIGINT to the group, as Ctrl-C does.
    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    /// Sends SIGKILL to the group.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Freezes the group, as a sleeping laptop does.
    pub fn suspend(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        // The group may have ended by itself.
        let _ = kill_process_group(Pid::from_child(&self.child), signal);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.kill();
            let _ = self.child.wait();
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
