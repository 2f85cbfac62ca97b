//! One workload, written for each tool: apps of one network, one volume and one small HTTP container.

use std::sync::atomic::{AtomicUsize, Ordering};

use plugwire_tests::{Bed, Cli, Running, Workspace, repo_path};
use serde_json::{Value, json};

/// As many as the CLIs run at once.
const PARALLELISM: usize = 10;
const PROBE: [&str; 3] = ["wget", "-qO-", "http://127.0.0.1/hostname"];

#[derive(Clone, Copy)]
pub struct Workload {
    pub apps: usize,
    /// Of the health check, in seconds.
    pub interval: u64,
    pub waits: bool,
    /// Each app has a database at one PostgreSQL, and every `n`th a route.
    pub wired: Option<usize>,
}

pub const USUAL: Workload = Workload { apps: 20, interval: 10, waits: true, wired: None };

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Plugwire(Cli),
    Provider,
    Compose,
    /// All apps as one project.
    OneProject,
    Floor,
}

/// A tool with an engine of its own.
pub struct Contender {
    pub ws: Workspace,
    pub bed: Bed,
    pub load: Workload,
    tool: Tool,
}

pub fn compose_file(interval: u64) -> Value {
    let check = json!({"test": ([&["CMD"], &PROBE[..]].concat()), "interval": format!("{interval}s")});
    let web = json!({
        "image": "busybox:1.37", "init": true, "command": ["httpd", "-f", "-h", "/etc"],
        "environment": ["VERSION=${VERSION:-1}"], "volumes": ["data:/data"], "healthcheck": check,
    });
    json!({"services": {"web": web}, "volumes": {"data": {}}})
}

/// A workspace whose resources do nothing, already applied.
pub fn idle_resources(count: usize) -> Workspace {
    let ws = Workspace::offline(Cli::Tofu);
    ws.write("versions.tf", "");
    ws.config(format!("resource \"terraform_data\" \"app\" {{ count = {count} }}"));
    ws.apply().ok();
    ws
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plugwire(Cli::Tofu) => "Plugwire",
            Self::Plugwire(Cli::Terraform) => "Plugwire, under Terraform",
            Self::Provider => "kreuzwerker/docker",
            Self::Compose => "Compose",
            Self::OneProject => "Compose, as one project",
            Self::Floor => "Floor",
        }
    }
}

impl Contender {
    /// It is ready to create.
    pub fn new(tool: Tool, load: Workload) -> Self {
        let bed = Bed::new();
        let ws = match tool {
            Tool::Plugwire(cli) => Workspace::new(cli, &bed),
            Tool::Floor => idle_resources(load.apps),
            _ => Workspace::new(Cli::Tofu, &bed),
        };
        ws.env("DOCKER_HOST", bed.target());

        let contender = Self { ws, bed, load, tool };
        contender.declare(1);
        if tool == Tool::Provider {
            contender.ws.require_instead("kreuzwerker/docker", &repo_path(".tools/bin/terraform-provider-docker"));
        }
        if matches!(tool, Tool::Plugwire(_) | Tool::Provider) {
            contender.ws.run(&["validate"]).ok();
        }
        contender
    }

    /// The first app has `version`.
    pub fn declare(&self, version: usize) {
        let Workload { apps, interval, waits, wired } = self.load;
        self.ws.write("app/compose.yaml", format!("{:#}", compose_file(interval)));
        let (routed, wired) = (wired.unwrap_or(1), wired.is_some());
        let locals = format!(
            "locals {{\napps = {apps}\nversion = {version}\ninterval = {interval}\nwaits = {waits}\nwired = {wired}\nrouted = {routed}\n}}\n"
        );
        match self.tool {
            Tool::Plugwire(_) => self.ws.config(locals + include_str!("plugwire.tf")),
            Tool::Provider => self.ws.config(locals + include_str!("docker.tf")),
            Tool::OneProject => {
                let mut project = json!({"name": "all"});
                for n in 0..apps {
                    let (name, mut web) = (format!("app{n}"), compose_file(interval)["services"]["web"].take());
                    (web["networks"], web["volumes"]) = (json!([name]), json!([format!("{name}:/data")]));
                    web["environment"] = json!({"VERSION": if n == 0 { version } else { 1 }});
                    (project["services"][&name], project["networks"][&name], project["volumes"][&name]) =
                        (web, json!({}), json!({}));
                }
                self.ws.write("app/compose.yaml", project.to_string());
            }
            Tool::Compose | Tool::Floor => {}
        }
    }

    fn each_app(&self, work: impl Fn(usize) + Sync) {
        let next = AtomicUsize::new(0);
        let worker = || {
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                .take_while(|n| *n < self.load.apps)
                .for_each(&work)
        };
        std::thread::scope(|scope| (0..PARALLELISM).for_each(|_| drop(scope.spawn(worker))));
    }

    fn compose_one(&self, project: &str, version: usize, verb: &[&str]) {
        let mut command = self.ws.command("docker-compose");
        command.env("VERSION", version.to_string()).args(["-f", "app/compose.yaml", "-p", project]).args(verb);
        Running::start(&mut command).wait().ok();
    }

    fn compose(&self, verb: &[&str]) {
        match self.tool {
            Tool::OneProject => self.compose_one("all", 1, verb),
            _ => self.each_app(|n| self.compose_one(&format!("app{n}"), 1, verb)),
        }
    }

    pub fn create(&self) {
        match self.tool {
            Tool::Plugwire(_) | Tool::Provider => drop(self.ws.apply().ok()),
            Tool::Compose | Tool::OneProject => {
                self.compose(if self.load.waits { &["up", "-d", "--wait"] } else { &["up", "-d"] })
            }
            Tool::Floor => self.each_app(|n| self.create_by_api(&format!("app{n}"))),
        }
    }

    fn create_by_api(&self, name: &str) {
        let post = |path: &str, body: Value| self.bed.call("POST", path, &body);
        post("/networks/create", json!({"Name": name}));
        post("/volumes/create", json!({"Name": name}));
        post(
            &format!("/containers/create?name={name}"),
            json!({
                "Image": "busybox:1.37", "Cmd": ["httpd", "-f", "-h", "/etc"],
                "Healthcheck": {"Test": ([&["CMD"], &PROBE[..]].concat()), "Interval": self.load.interval * 1_000_000_000},
                "HostConfig": {"Init": true, "NetworkMode": name, "Binds": [format!("{name}:/data")]},
            }),
        );
        post(&format!("/containers/{name}/start"), Value::Null);
        let mut is_healthy = !self.load.waits;
        while !is_healthy {
            let exec = post(&format!("/containers/{name}/exec"), json!({"Cmd": PROBE, "AttachStdout": true}));
            let exec = format!("/exec/{}", exec["Id"].as_str().unwrap());
            post(&format!("{exec}/start"), json!({}));
            is_healthy = self.bed.call("GET", &format!("{exec}/json"), &Value::Null)["ExitCode"] == 0;
        }
    }

    /// Finds that there is nothing to do.
    pub fn plan(&self) {
        match self.tool {
            Tool::Compose | Tool::OneProject => self.compose(&["up", "-d"]),
            _ => self.ws.assert_settled(),
        }
    }

    /// From now on the engine is at this address.
    pub fn reach_at(&self, target: &str) {
        let path = self.ws.dir().join("terraform.tfstate");
        if let (Tool::Plugwire(_), Ok(state)) = (self.tool, std::fs::read_to_string(&path)) {
            let before = self.ws.state()["resources"][0]["instances"][0]["attributes"]["target"].to_string();
            std::fs::write(path, state.replace(&before, &json!(target).to_string())).unwrap();
        }
        self.ws.env("DOCKER_HOST", target);
    }

    pub fn plan_from_afar(&self) {
        match self.tool {
            Tool::Floor => drop(Running::start(self.ws.command("docker").arg("version")).wait().ok()),
            _ => self.plan(),
        }
    }

    pub fn change_one(&self, version: usize) {
        self.declare(version);
        match self.tool {
            Tool::Compose => self.compose_one("app0", version, &["up", "-d", "--wait"]),
            _ => self.create(),
        }
    }

    pub fn destroy(&self) {
        match self.tool {
            Tool::Plugwire(_) | Tool::Provider => drop(self.ws.destroy().ok()),
            Tool::Compose | Tool::OneProject => self.compose(&["down"]),
            Tool::Floor => self.each_app(|n| {
                for (method, path) in
                    [("POST", "containers/NAME/stop"), ("DELETE", "containers/NAME"), ("DELETE", "networks/NAME")]
                {
                    self.bed.call(method, &format!("/{}", path.replace("NAME", &format!("app{n}"))), &Value::Null);
                }
            }),
        }
    }
}
