//! A Terraform configuration in a temporary folder, run by a real CLI against the provider just built.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::bed::search_path;
use crate::{Bed, Output, Running};

const PROVIDER: &str = "terraform-provider-plugwire";

fn requirement(source: &str) -> String {
    format!("terraform {{\n  required_providers {{ {} = {{ source = {source:?} }} }}\n}}\n", type_of(source))
}

fn type_of(source: &str) -> &str {
    source.rsplit('/').next().unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Tofu,
    Terraform,
}

impl Cli {
    /// The command's name.
    pub fn program(self) -> &'static str {
        match self {
            Cli::Tofu => "tofu",
            Cli::Terraform => "terraform",
        }
    }
}

/// A root module with its own state, home folder and environment.
pub struct Workspace {
    cli: Cli,
    root: TempDir,
    module: PathBuf,
    variables: Mutex<BTreeMap<String, String>>,
    initialized: Mutex<bool>,
}

impl Workspace {
    /// A workspace whose `DOCKER_HOST` is the bed's engine.
    pub fn new(cli: Cli, bed: &Bed) -> Workspace {
        let workspace = Workspace::offline(cli);
        workspace.env("DOCKER_HOST", bed.target());
        workspace
    }

    /// A workspace whose `DOCKER_HOST` is a socket that does not exist.
    pub fn offline(cli: Cli) -> Workspace {
        let root = tempfile::Builder::new().prefix("plugwire-ws-").tempdir().unwrap();
        let path = |name: &str| root.path().join(name).display().to_string();
        for folder in ["module", "home", "bin", "tmp"] {
            fs::create_dir(path(folder)).unwrap();
        }
        let provider = env::var_os("PLUGWIRE_PROVIDER").map_or_else(|| built(PROVIDER), PathBuf::from);
        fill_mirror(&root.path().join("mirror"), "plugwire/plugwire", &provider);
        symlink(built("plugwire"), path("bin/plugwire")).unwrap();
        let settings = format!("provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}\n", path("mirror"));
        fs::write(path("cli.tfrc"), settings).unwrap();
        fs::write(path("module/versions.tf"), requirement("plugwire/plugwire")).unwrap();
        let variables = [
            ("PATH", format!("{}:{}", path("bin"), search_path())),
            ("HOME", path("home")),
            ("TMPDIR", path("tmp")),
            ("DOCKER_HOST", format!("unix://{}", path("no-engine.sock"))),
            ("TF_CLI_CONFIG_FILE", path("cli.tfrc")),
            ("TF_CLI_ARGS", "-no-color".into()),
            ("TF_INPUT", "0".into()),
            ("CHECKPOINT_DISABLE", "1".into()),
        ];
        Workspace {
            cli,
            module: root.path().join("module"),
            variables: Mutex::new(variables.map(|(name, value)| (name.to_owned(), value)).into()),
            initialized: Mutex::new(false),
            root,
        }
    }

    /// Makes the module use another provider in place of Plugwire.
    pub fn require_instead(&self, source: &str, provider: &Path) {
        fill_mirror(&self.root.path().join("mirror"), source, provider);
        self.write("versions.tf", requirement(source));
    }

    /// The root module's folder, where commands run.
    pub fn dir(&self) -> &Path {
        &self.module
    }

    /// The commands' `HOME`.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// A folder that is first on the commands' `PATH`. It has `plugwire`.
    pub fn bin(&self) -> PathBuf {
        self.root.path().join("bin")
    }

    /// Writes a file, relative to [`Workspace::dir`], and makes its parents.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.module.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Replaces `main.tf`. The provider's requirement is in `versions.tf`.
    pub fn config(&self, hcl: impl AsRef<str>) {
        self.write("main.tf", hcl.as_ref());
    }

    /// Sets a variable for all later commands.
    pub fn env(&self, name: &str, value: impl AsRef<str>) {
        self.variables.lock().unwrap().insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// Unsets a variable for all later commands.
    pub fn env_remove(&self, name: &str) {
        self.variables.lock().unwrap().remove(name);
    }

    /// Any program, set to run in this workspace's folder and environment. It inherits no other variable.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.module).env_clear().envs(&*self.variables.lock().unwrap());
        command
    }

    /// Runs the `plugwire` command.
    #[track_caller]
    pub fn plugwire(&self, args: &[&str]) -> Output {
        Running::start(self.command("plugwire").args(args)).wait()
    }

    /// Runs the CLI, after `init` if that has not succeeded yet. If `init` fails, this is its output.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.failed_init().unwrap_or_else(|| self.start(args).wait())
    }

    /// Starts the CLI, after `init` if that has not succeeded yet.
    #[track_caller]
    pub fn spawn(&self, args: &[&str]) -> Running {
        if let Some(failure) = self.failed_init() {
            failure.ok();
        }
        self.start(args)
    }

    #[track_caller]
    fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command(self.cli.program()).args(args))
    }

    #[track_caller]
    fn failed_init(&self) -> Option<Output> {
        let mut initialized = self.initialized.lock().unwrap();
        if *initialized {
            return None;
        }
        let output = self.start(&["init"]).wait();
        *initialized = output.success;
        (!output.success).then_some(output)
    }

    #[track_caller]
    pub fn plan(&self) -> Output {
        self.run(&["plan"])
    }

    #[track_caller]
    pub fn apply(&self) -> Output {
        self.run(&["apply", "-auto-approve"])
    }

    #[track_caller]
    pub fn destroy(&self) -> Output {
        self.run(&["destroy", "-auto-approve"])
    }

    /// Asserts that a new plan is empty.
    #[track_caller]
    pub fn assert_settled(&self) {
        let plan = self.run(&["plan", "-detailed-exitcode"]);
        assert!(plan.success, "the plan should be empty:\n{}", plan.text);
    }

    /// The value of an output.
    #[track_caller]
    pub fn output(&self, name: &str) -> Value {
        serde_json::from_str(&self.run(&["output", "-json", name]).ok().stdout).unwrap()
    }

    /// The state file as it is on disk, or null if there is none.
    #[track_caller]
    pub fn state(&self) -> Value {
        match fs::read(self.module.join("terraform.tfstate")) {
            Ok(state) if !state.is_empty() => serde_json::from_slice(&state).unwrap(),
            _ => Value::Null,
        }
    }
}

/// Links a provider into a mirror, under the name that each CLI gives to `source`.
fn fill_mirror(mirror: &Path, source: &str, provider: &Path) {
    let provider = provider
        .canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}: run `cargo build --workspace`", provider.display()));
    let version = env!("CARGO_PKG_VERSION");
    let cpu = env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    for registry in ["registry.terraform.io", "registry.opentofu.org"] {
        let folder = mirror.join(format!("{registry}/{source}/{version}/linux_{cpu}"));
        fs::create_dir_all(&folder).unwrap();
        symlink(&provider, folder.join(format!("terraform-provider-{}_v{version}", type_of(source)))).unwrap();
    }
}

/// A binary of the same profile as this test, which is in that profile's `deps` folder.
pub fn built(name: &str) -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name)
}
