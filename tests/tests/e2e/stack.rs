//! An engine with a workspace on it, and the apps that most tests deploy there.

use std::path::Path;

use plugwire_tests::{Bed, Cli, Output, Running, Workspace, eventually, form_swarm, http, repo_path};
use serde_json::Value;

pub const HTTP: u16 = 8080;
pub const HTTPS: u16 = 8443;
/// The tests in `swarm` share this file, and some of those beside it.
pub const ON_SWARM: bool = matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"swarm");
pub const GATEWAY: &str = match ON_SWARM {
    false => r#"gateway = { address = "127.0.0.1", http_port = 8080, https_port = 8443, tls = "off" }"#,
    true => r#"gateway = { http_port = 8080, https_port = 8443, tls = "off" }"#,
};
/// On one engine no test may wait for this. On a Swarm all must.
const CHECK_INTERVAL: &str = if ON_SWARM { "interval: 1s" } else { "interval: 10s" };
pub const POSTGRES: &str = "postgres-postgres-1";
pub const WIRED: &str = "integrations = { db = plugwire_app.postgres.ref }";

pub struct Stack {
    pub ws: Workspace,
    pub bed: Bed,
    /// On a Swarm, the other nodes.
    pub workers: Vec<Bed>,
    cli: Cli,
}

/// A `plugwire_app` whose label is its name.
pub fn app(name: &str, body: &str) -> String {
    format!("resource \"plugwire_app\" \"{name}\" {{\nname = \"{name}\"\n{body}\n}}\n")
}

pub fn postgres(name: &str) -> String {
    let often = format!("services: {{ postgres: {{ healthcheck: {{ {CHECK_INTERVAL} }} }} }}");
    let more = if ON_SWARM { files(&[("compose.override.yaml", &often)]) } else { String::new() };
    app(name, &format!("source = \"builtin:postgres\"\n{more}"))
}

/// The app in `fixtures/notes`.
pub fn notes(name: &str, body: &str) -> String {
    app(name, &format!("source = \"./notes\"\n{body}"))
}

/// HCL for any text.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{")
}

pub fn files(files: &[(&str, &str)]) -> String {
    let entries: String = files.iter().map(|(path, text)| format!("{} = {}\n", quoted(path), quoted(text))).collect();
    format!("files = {{\n{entries}}}")
}

/// A service `web` that serves its hostname on port 80. `more` is further YAML, indented as the service's keys.
pub fn tiny_compose(more: &str) -> String {
    format!(
        "services:\n  web:\n    image: busybox:1.37\n    init: true\n    restart: unless-stopped\n    \
         command: [sh, -c, 'mkdir -p /tmp/www && hostname > /tmp/www/index.html && exec httpd -f -h /tmp/www']\n    \
         healthcheck: {{ test: [CMD, wget, -qO-, 'http://127.0.0.1/'], {CHECK_INTERVAL} }}\n{more}\n"
    )
}

pub fn tiny(name: &str, more: &str, body: &str) -> String {
    app(name, &format!("{}\n{body}", files(&[("compose.yaml", &tiny_compose(more))])))
}

pub fn route(name: &str) -> String {
    format!(r#"hosts = {{ "{name}.test" = "web:3000" }}"#)
}

pub fn configure(ws: &Workspace, provider: &str, resources: &[&str]) {
    let mode = if ON_SWARM { "mode = \"swarm\"\n" } else { "" };
    ws.config(format!("provider \"plugwire\" {{\n{mode}{provider}\n}}\n{}", resources.concat()));
}

pub fn plan_ids(refusal: &Output) -> Vec<String> {
    refusal.text.split("Plan id: `").skip(1).map(|rest| rest[..16].to_owned()).collect()
}

pub fn copy_folder(from: &Path, to: &Path) {
    let copied = std::process::Command::new("cp").arg("-R").args([from, to]).status();
    assert!(copied.unwrap().success());
}

/// The attributes of a resource in a workspace's state.
pub fn attributes(ws: &Workspace, label: &str) -> Value {
    let state = ws.state();
    let resource = state["resources"].as_array().into_iter().flatten().find(|resource| resource["name"] == label);
    resource.map(|resource| resource["instances"][0]["attributes"].clone()).unwrap_or_default()
}

/// What a Swarm service's container would be called on one engine.
fn usual_name(service: &str) -> String {
    service.rsplit_once('-').filter(|(_, hash)| hash.len() == 8).map_or(service.into(), |(name, _)| format!("{name}-1"))
}

impl Stack {
    pub fn new(cli: Cli) -> Self {
        let stack = Self::with_workers(cli, usize::from(ON_SWARM));
        if ON_SWARM {
            stack.forgo_encryption();
        }
        stack
    }

    pub fn with_workers(cli: Cli, workers: usize) -> Self {
        let bed = Bed::new();
        let workers = if workers > 0 { form_swarm(&bed, workers) } else { Vec::new() };
        Self { ws: Self::workspace_on(cli, &bed), bed, workers, cli }
    }

    /// Finding out whether it works takes a while, and has a test of its own.
    pub fn forgo_encryption(&self) {
        Running::start(self.bed.command("sh").args(["-c", "echo off | docker config create plugwire-encryption -"]))
            .wait()
            .ok();
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Bed> {
        [&self.bed].into_iter().chain(&self.workers)
    }

    /// The engine that runs a container, and what that calls it. On a Swarm, a task stands for `PROJECT-SERVICE-1`.
    #[track_caller]
    pub fn locate(&self, container: &str) -> (&Bed, String) {
        if !ON_SWARM {
            return (&self.bed, container.into());
        }
        let mut tasks = self.nodes().filter_map(|node| {
            let listed = node.try_docker(&["ps", "--format", "{{.Names}}"]).stdout;
            Some((node, listed.lines().find(|name| usual_name(name.split('.').next().unwrap()) == container)?.into()))
        });
        tasks.next().unwrap_or_else(|| panic!("no node runs {container}"))
    }

    /// Runs `docker exec`.
    #[track_caller]
    pub fn exec(&self, container: &str, command: &[&str]) -> Output {
        let (node, name) = self.locate(container);
        node.try_docker(&[&["exec", &name], command].concat())
    }

    /// Removes a container by hand, or on a Swarm its service.
    pub fn remove(&self, container: &str) {
        let (node, name) = self.locate(container);
        if ON_SWARM {
            self.bed.docker(&["service", "rm", name.split('.').next().unwrap()]);
        }
        node.try_docker(&["rm", "-f", &name]);
        eventually("it is gone", std::time::Duration::from_secs(30), || {
            !node.try_docker(&["container", "inspect", &name]).success
        });
    }

    fn workspace_on(cli: Cli, bed: &Bed) -> Workspace {
        let ws = Workspace::new(cli, bed);
        copy_folder(&repo_path("tests/fixtures/notes"), ws.dir());
        let compose = std::fs::read_to_string(ws.dir().join("notes/compose.yaml")).unwrap();
        ws.write("notes/compose.yaml", compose.replace("interval: 10s", CHECK_INTERVAL));
        ws
    }

    /// Another configuration, with a state of its own, on the same engine.
    pub fn second_workspace(&self) -> Workspace {
        Self::workspace_on(self.cli, &self.bed)
    }

    pub fn config(&self, resources: &[&str]) {
        configure(&self.ws, GATEWAY, resources);
    }

    /// Applies, and checks that the next plan is empty.
    #[track_caller]
    pub fn deploy(&self, resources: &[&str]) -> Output {
        self.config(resources);
        self.converge()
    }

    #[track_caller]
    pub fn converge(&self) -> Output {
        let applied = self.ws.apply().ok();
        self.ws.assert_settled();
        applied
    }

    /// Agrees to the changes that a refusal names. Gives whether it names any.
    pub fn consent_to(&self, refusal: &Output) -> bool {
        let ids = plan_ids(refusal);
        for name in ["ACKNOWLEDGE", "CONFIRM", "DELETE_DATA"].into_iter().filter(|_| !ids.is_empty()) {
            self.ws.env(&format!("PLUGWIRE_{name}"), ids.join(","));
        }
        !ids.is_empty()
    }

    /// Like `deploy`, for a change that must be refused until it has consent.
    #[track_caller]
    pub fn deploy_consenting(&self, resources: &[&str]) -> Output {
        self.config(resources);
        assert!(self.consent_to(&self.ws.plan().fails()));
        self.converge()
    }

    pub fn attributes(&self, label: &str) -> Value {
        attributes(&self.ws, label)
    }

    pub fn forget_state(&self) {
        for name in ["terraform.tfstate", "terraform.tfstate.backup"] {
            std::fs::remove_file(self.ws.dir().join(name)).ok();
        }
    }

    fn lines(&self, arguments: &[&str]) -> Vec<String> {
        let mut lines: Vec<_> = self.bed.docker(arguments).lines().map(String::from).collect();
        lines.sort();
        lines
    }

    /// The names of all containers, running or not.
    pub fn containers(&self) -> Vec<String> {
        match ON_SWARM {
            true => {
                self.lines(&["service", "ls", "--format", "{{.Name}}"]).iter().map(|name| usual_name(name)).collect()
            }
            false => self.lines(&["ps", "-a", "--format", "{{.Names}}"]),
        }
    }

    /// Tells whether any container was replaced, stopped or restarted.
    pub fn generations(&self) -> Vec<String> {
        let names = self.containers();
        let inspect = ["inspect", "-f", "{{.Name}} {{.Id}} {{.State.Status}} {{.State.StartedAt}}"];
        if names.is_empty() {
            names
        } else {
            self.lines(&[&inspect[..], &names.iter().map(|n| &**n).collect::<Vec<_>>()].concat())
        }
    }

    pub fn networks(&self) -> Vec<String> {
        let mut names = self.lines(&["network", "ls", "--filter", "type=custom", "--format", "{{.Name}}"]);
        if ON_SWARM {
            let claimed = self.lines(&["config", "ls", "--format", "{{.Name}}"]);
            let is_spare = |name: &String| name.starts_with("plugwire-slot-") && !claimed.contains(name);
            names.retain(|name| !is_spare(name) && !["ingress", "docker_gwbridge"].contains(&&**name));
        }
        names
    }

    pub fn volumes(&self) -> Vec<String> {
        self.nodes()
            .flat_map(|node| node.docker(&["volume", "ls", "-q"]).lines().map(String::from).collect::<Vec<_>>())
            .collect()
    }

    pub fn network_like(&self, part: &str) -> String {
        self.networks().into_iter().find(|name| name.contains(part)).unwrap_or_else(|| panic!("no network like {part}"))
    }

    #[track_caller]
    pub fn assert_nothing_runs(&self) {
        assert_eq!((self.containers(), self.networks()), Default::default());
    }

    pub fn inspect(&self, container: &str, template: &str) -> String {
        let (node, name) = self.locate(container);
        node.docker(&["inspect", "-f", template, &name])
    }

    pub fn id(&self, container: &str) -> String {
        self.inspect(container, "{{.Id}}")
    }

    pub fn sh(&self, container: &str, script: &str) -> Output {
        self.exec(container, &["sh", "-c", script])
    }

    #[track_caller]
    pub fn cat(&self, container: &str, path: &str) -> String {
        self.exec(container, &["cat", path]).ok().stdout
    }

    #[track_caller]
    pub fn env(&self, container: &str, name: &str) -> String {
        self.sh(container, &format!("printf %s \"${name}\"")).ok().stdout
    }

    /// Runs a query as the app, from inside its container.
    #[track_caller]
    pub fn sql(&self, app: &str, query: &str) -> String {
        let script = r#"psql "$DATABASE_URL" -XAtq -v ON_ERROR_STOP=1 -c "$0""#;
        self.exec(&format!("{app}-web-1"), &["sh", "-c", script, query]).ok().stdout.trim().into()
    }

    pub fn mark(&self, app: &str) {
        self.sql(app, "CREATE TABLE marks AS SELECT 'kept' AS mark");
    }

    #[track_caller]
    pub fn assert_marked(&self, app: &str) {
        assert_eq!(self.sql(app, "SELECT mark FROM marks"), "kept");
    }

    #[track_caller]
    pub fn admin_sql(&self, server: &str, query: &str) -> String {
        self.exec(server, &["psql", "-U", "postgres", "-XAtqc", query]).ok().stdout.trim().into()
    }

    /// The users that can log in at a server, but for its administrator.
    pub fn logins(&self, server: &str) -> Vec<String> {
        let users = self
            .admin_sql(server, "SELECT rolname FROM pg_roles WHERE rolcanlogin AND rolname <> 'postgres' ORDER BY 1");
        users.lines().map(String::from).collect()
    }

    pub fn login_of(&self, app: &str) -> Login {
        let [user, password, database] =
            ["PGUSER", "PGPASSWORD", "PGDATABASE"].map(|name| self.env(&format!("{app}-web-1"), name));
        Login { user, password, database }
    }

    /// Tries a login over TCP from the server's own container, so that a closed path cannot be why it fails.
    pub fn log_in(&self, server: &str, login: &Login) -> Output {
        let url = format!("postgresql://{}:{}@127.0.0.1/{}", login.user, login.password, login.database);
        self.exec(server, &["psql", &url, "-XAtc", "SELECT 1"])
    }

    /// The page that the gateway serves.
    #[track_caller]
    pub fn page(&self, host: &str, path: &str) -> String {
        let response = http::get(HTTP, host, path).unwrap();
        assert_eq!(response.status, 200, "{}", response.body);
        response.body.trim().into()
    }

    pub fn status(&self, host: &str, path: &str) -> Option<u16> {
        http::get(HTTP, host, path).ok().map(|response| response.status)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: String,
    pub database: String,
}
