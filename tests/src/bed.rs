//! A Docker engine for one test. `scripts/engine` does the work; this holds its leash.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, OnceLock};
use std::{env, panic, thread};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::{Output, Running, repo_path};

/// A private engine that has the stand-in images and no route out. It ends with the test, however that ends.
pub struct Bed {
    engine: Mutex<Child>,
    network: File,
    /// The namespace of the switch that joins it to other engines.
    switch: OnceLock<File>,
    root: PathBuf,
    scratch: PathBuf,
}

impl Bed {
    /// Starts an engine and moves the calling thread into its network namespace, so that this thread, and the threads
    /// and processes that it starts from now on, find published ports on 127.0.0.1.
    #[expect(clippy::new_without_default, reason = "starting an engine is no default value")]
    pub fn new() -> Bed {
        let bed = Bed::start();
        bed.enter();
        bed
    }

    /// Starts a further engine, and leaves the thread where it is. Reach its ports with [`Bed::inside`].
    pub fn another(&self) -> Bed {
        Bed::start()
    }

    fn start() -> Bed {
        assert!(
            rustix::process::geteuid().is_root(),
            "this test starts a Docker engine of its own: run `make test` as root"
        );
        assert!(repo_path(".tools/template.made").exists(), "the test images are missing: run `scripts/setup test`");
        let root = tempfile::Builder::new().prefix("plugwire-").tempdir().unwrap().keep();
        // In a group of its own, it survives Ctrl-C for long enough to clean up.
        let mut engine = Command::new(repo_path("scripts/engine"))
            .arg(&root)
            .arg(repo_path(".tools/template"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("scripts/engine runs");
        await_ready(&mut engine);
        let network = File::open(format!("/proc/{}/ns/net", engine.id())).unwrap();
        let scratch = root.join("scratch");
        fs::create_dir(&scratch).unwrap();
        Bed { engine: Mutex::new(engine), network, switch: OnceLock::new(), root, scratch }
    }

    fn enter(&self) {
        move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network)).expect("setns");
    }

    /// Runs `work` on a thread in this engine's network namespace.
    pub fn inside<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| {
            let worker = scope.spawn(|| {
                self.enter();
                work()
            });
            worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }

    /// The engine's address, `unix://…`.
    pub fn target(&self) -> String {
        format!("unix://{}", self.socket().display())
    }

    /// A scratch folder, which the engine sees at the same path.
    pub fn dir(&self) -> &Path {
        &self.scratch
    }

    /// Loads `.tools/images/NAME.tar`, an image that few tests need, and gives its name in the engine.
    #[track_caller]
    pub fn load(&self, name: &str) -> String {
        let archive = repo_path(&format!(".tools/images/{name}.tar"));
        assert!(archive.exists(), "{} is missing: run `make test-catalog`", archive.display());
        let loaded = self.docker(&["load", "--quiet", "--input", archive.to_str().unwrap()]);
        loaded.rsplit_once("Loaded image: ").expect("the archive names its image").1.into()
    }

    /// Runs `docker`, which must succeed, and gives its trimmed standard output.
    #[track_caller]
    pub fn docker(&self, args: &[&str]) -> String {
        self.try_docker(args).ok().stdout.trim().to_owned()
    }

    /// Runs `docker`.
    #[track_caller]
    pub fn try_docker(&self, args: &[&str]) -> Output {
        Running::start(self.command("docker").args(args)).wait()
    }

    /// One call of the engine's API, which must succeed. Gives null for an answer that is not JSON.
    pub fn call(&self, method: &str, path: &str, body: &serde_json::Value) -> serde_json::Value {
        let (stream, json) =
            (std::os::unix::net::UnixStream::connect(self.socket()).unwrap(), [("Content-Type", "application/json")]);
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let response = crate::http::exchange(stream, (method, "docker", path), &json, &body).unwrap();
        assert!(response.status < 300, "{method} {path}: {}", response.body);
        serde_json::from_str(&response.body).unwrap_or_default()
    }

    /// A command, such as `docker-compose`, that talks to this engine and sees none of the user's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", search_path()).env("HOME", &self.root).env("DOCKER_HOST", self.target());
        command
    }

    /// Reboots: the engine gets three seconds to stop its containers, whatever is left is killed, and it starts again.
    pub fn restart(&self) {
        let mut engine = self.engine.lock().unwrap();
        writeln!(engine.stdin.as_mut().unwrap(), "reboot").unwrap();
        await_ready(&mut engine);
    }

    /// Ends the engine and its containers at once, as when a machine loses power.
    pub fn kill(&self) {
        self.engine.lock().unwrap().wait().unwrap();
    }

    /// A process in its network namespace.
    pub(crate) fn pid(&self) -> u32 {
        self.engine.lock().unwrap().id()
    }

    pub(crate) fn keep(&self, switch: File) {
        self.switch.set(switch).expect("an engine is in one Swarm");
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.root.join("docker.sock")
    }

    /// A file of this engine's certificate authority, server or client.
    pub(crate) fn tls_file(&self, name: &str) -> PathBuf {
        self.root.join("tls").join(name)
    }

    /// A new folder for a helper's files, deleted with the engine.
    pub(crate) fn folder(&self, prefix: &str) -> PathBuf {
        tempfile::Builder::new().prefix(prefix).tempdir_in(&self.root).unwrap().keep()
    }
}

impl Drop for Bed {
    fn drop(&mut self) {
        // Waiting closes the script's input, which is its signal to clean up.
        let _ = self.engine.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner()).wait();
    }
}

fn await_ready(engine: &mut Child) {
    let mut line = String::new();
    BufReader::new(engine.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n", "the engine did not start; its reason is on standard error");
}

/// `PATH`, with the programs that `scripts/setup` chose in front.
pub(crate) fn search_path() -> String {
    format!("{}:{}:/usr/sbin:/sbin", repo_path(".tools/bin").display(), env::var("PATH").unwrap_or_default())
}
