//! The bed's own tests, with `docker` in place of the provider. A broken bed would make other tests pass or fail in vain.

use std::fs;
use std::time::{Duration, SystemTime};

use crate::*;

const SOON: Duration = Duration::from_secs(60);

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[track_caller]
fn docker_at(bed: &Bed, target: &str, line: &str) -> Output {
    Running::start(bed.command("docker").env("DOCKER_HOST", target).args(words(line))).wait()
}

fn answers(port: u16, path: &str) -> bool {
    http::get(port, "localhost", path).is_ok_and(|response| response.status == 200)
}

#[test]
fn phrases_are_found_across_wrapped_lines() {
    let text = "╷\n│ Error: no such\n│   plug\n╵".to_owned();
    Output { success: false, code: 1, text, stdout: String::new() }.fails().says("no such plug").never_says("socket");
}

#[test]
fn engines_are_separate_survive_a_reboot_and_leave_nothing() {
    let bed = Bed::new();
    let other = bed.another();
    let id = |bed: &Bed| bed.docker(&words("info --format {{.ID}}"));
    let first_id = id(&bed);
    assert_ne!(first_id, id(&other));

    fs::write(bed.dir().join("index.html"), "hello").unwrap();
    let run = format!("run -d --init --restart unless-stopped -p 80:80 -v {}:/www", bed.dir().display());
    bed.docker(&words(&format!("{run} busybox:1.37 httpd -f -h /www")));
    eventually("the page", SOON, || answers(80, "/"));
    assert!(!other.inside(|| answers(80, "/")));

    let load = Load::start(80, "localhost", "/");
    bed.restart();
    eventually("the page after a reboot", SOON, || answers(80, "/"));
    let tally = load.stop();
    assert!(!tally.failures.is_empty() && tally.failures.len() <= tally.sent);
    assert_eq!(id(&bed), first_id);

    let dir = bed.dir().to_owned();
    drop(bed);
    assert!(!dir.parent().unwrap().exists());
}

#[test]
fn the_stand_ins_hold_a_working_postgres_and_gitea() {
    let bed = Bed::new();
    fs::write(bed.dir().join("first.sql"), "CREATE EXTENSION pg_trgm; CREATE EXTENSION pgcrypto;").unwrap();
    bed.docker(&words("network create net"));
    bed.docker(&words(&format!(
        "run -d --name db --network net -e POSTGRES_PASSWORD=secret -e POSTGRES_DB=git \
         -v {}:/docker-entrypoint-initdb.d postgres:18.3-alpine -c max_connections=30",
        bed.dir().display()
    )));
    eventually("PostgreSQL", SOON, || bed.try_docker(&words("exec db pg_isready -h 127.0.0.1")).success);
    let query = "SELECT similarity('a', 'a'), current_setting('server_encoding'), now() AT TIME ZONE 'Asia/Tokyo'";
    bed.try_docker(&["exec", "db", "psql", "-U", "postgres", "-At", "git", "-c", query]).ok().says("1|UTF8|");
    bed.try_docker(&words("run --rm --network net postgres:18.3-alpine psql postgres://postgres:wrong@db"))
        .fails()
        .says("password authentication failed");

    bed.docker(&words(
        "run -d --name git --network net -p 3000:3000 -e GITEA__security__INSTALL_LOCK=true \
         -e GITEA__database__DB_TYPE=postgres -e GITEA__database__HOST=db -e GITEA__database__NAME=git \
         -e GITEA__database__USER=postgres -e GITEA__database__PASSWD=secret gitea/gitea:1.25.5-rootless",
    ));
    eventually("Gitea", SOON, || answers(3000, "/api/healthz"));
    bed.docker(&words("exec git gitea admin user create --username ada --password lovelace1 --email a@example.com"));
    bed.docker(&words(
        "exec git curl -fsS -u ada:lovelace1 -d name=notes -d auto_init=true localhost:3000/api/v1/user/repos",
    ));
    assert!(answers(3000, "/ada/notes/raw/branch/main/README.md"));
    bed.try_docker(&["exec", "db", "psql", "-U", "postgres", "git", "-c", "TABLE repository"]).says("notes");
}

#[test]
fn the_proxy_passes_streams_and_injects_faults() {
    let bed = Bed::new();
    let proxy = Proxy::start(&bed);
    let docker = |line: &str| docker_at(&bed, &proxy.target(), line);
    docker("run -d --name box busybox:1.37 sleep 600").ok();
    assert!(proxy.calls().contains(&"POST /containers/create".to_owned()));
    docker("cp /etc/passwd box:/copy").ok();
    docker("exec box cat /copy").ok().says("root:");
    Running::start(bed.command("sh").args(["-c", "echo ping | docker -H $0 exec -i box rev", &proxy.target()]))
        .wait()
        .says("gnip");

    let arm = |nth, kind| {
        proxy.reset();
        proxy.arm(Fault { nth, filter: |call| call.ends_with("/create") || call.ends_with("/start"), kind });
    };
    arm(2, FaultKind::FailOnce);
    docker("volume create first").ok();
    assert!(!proxy.tripped());
    docker("volume create failed").fails().says("injected fault");
    docker("volume create third").ok();
    arm(1, FaultKind::CutBefore);
    docker("volume create before").fails();
    docker("ps").fails();
    arm(1, FaultKind::CutAfter);
    docker("volume create after").fails();
    docker("volume create later").fails();
    arm(1, FaultKind::CutAfter);
    docker("exec box touch /done").fails();
    bed.docker(&words("exec box ls /done"));
    arm(1, FaultKind::Hang);
    let hung = Running::start(bed.command("docker").args(["-H", &proxy.target(), "volume", "create", "hung"]));
    eventually("the call", SOON, || proxy.tripped());
    hung.kill();
    assert_eq!(hung.wait().code, 137);
    assert_eq!(bed.docker(&words("volume ls -q")), "after\nfirst\nthird");

    proxy.reset();
    proxy.advance_clock(Duration::from_secs(3600));
    let socket = proxy.target().replace("unix://", "");
    let ping = ["-so", "/dev/null", "-w", "%header{date}", "--unix-socket", &socket, "localhost/_ping"];
    let date = httpdate::parse_http_date(&Running::start(bed.command("curl").args(ping)).wait().ok().stdout).unwrap();
    assert!(date > SystemTime::now() + Duration::from_secs(3500));
}

#[test]
fn ssh_and_tls_lead_to_the_engine() {
    let bed = Bed::new();
    bed.docker(&words("volume create mark"));
    let workspace = Workspace::new(Cli::Tofu, &bed);
    let start = |line: &str| Running::start(workspace.command("docker").args(words(line)));

    let sshd = Sshd::start(&bed);
    sshd.authorize(&workspace);
    workspace.env("DOCKER_HOST", format!("ssh://root@127.0.0.1:{}", sshd.port()));
    start("volume ls").wait().ok().says("mark");
    assert!(sshd.connections() > 0);
    sshd.freeze();
    let ssh = format!("-o ConnectTimeout=1 -p {} root@127.0.0.1 true", sshd.port());
    Running::start(workspace.command("ssh").args(words(&ssh))).wait().fails().says("timed out");
    sshd.kill();
    start("volume ls").wait().fails().says("refused");
    sshd.restart(&bed);
    start("volume ls").wait().ok();
    sshd.forget_host_key(&workspace);
    let ssh = format!("-o BatchMode=yes {ssh}");
    Running::start(workspace.command("ssh").args(words(&ssh))).wait().says("Host key verification failed");

    let tls = TlsEndpoint::start(&bed);
    workspace.env("DOCKER_HOST", tls.target());
    workspace.env("DOCKER_CERT_PATH", tls.cert_path().to_str().unwrap());
    start("--tlsverify volume ls").wait().ok().says("mark");
    fs::remove_file(tls.cert_path().join("cert.pem")).unwrap();
    fs::remove_file(tls.cert_path().join("key.pem")).unwrap();
    start("--tlsverify volume ls").wait().fails();
}

#[test]
fn the_registry_wants_a_login_and_pebble_issues_certificates() {
    let bed = Bed::new();
    let registry = Registry::start(&bed, "ada", "secret");
    let image = format!("{}/box:1", registry.address());
    bed.docker(&["tag", "busybox:1.37", &image]);
    bed.try_docker(&["push", &image]).fails();
    bed.docker(&["login", "-u", "ada", "-p", "secret", &registry.address()]);
    bed.docker(&["push", &image]);
    bed.docker(&["pull", &image]);

    let pebble = Pebble::start(&bed);
    let file = |name: &str, text: String| fs::write(bed.dir().join(name), text).unwrap();
    file("trust.pem", pebble.trust_pem());
    file("root.pem", pebble.root_pem());
    let options = format!("acme_ca {}\nacme_ca_root /etc/caddy/trust.pem", pebble.directory_url());
    file("Caddyfile", format!("{{\n{options}\n}}\nshop.example.com\nrespond hello\n"));
    bed.docker(&words("network create net"));
    let run = format!("run -d --network net -p 80:80 -p 443:443 -v {}:/etc/caddy", bed.dir().display());
    bed.docker(&words(&format!("{run} caddy:2.11.2-alpine")));
    let fetch = words("-s --cacert root.pem --resolve shop.example.com:443:127.0.0.1 https://shop.example.com");
    eventually("a certificate", SOON, || {
        Running::start(bed.command("curl").args(&fetch).current_dir(bed.dir())).wait().stdout == "hello"
    });
}

fn a_workspace_applies_and_settles(cli: Cli) {
    let workspace = Workspace::offline(cli);
    workspace.write("versions.tf", "");
    workspace
        .config("resource \"terraform_data\" \"it\" { input = 7 }\noutput \"it\" { value = terraform_data.it.output }");
    workspace.apply().ok().says("1 added").never_says("\x1b");
    workspace.assert_settled();
    assert_eq!(workspace.output("it"), 7);
    assert_eq!(workspace.state()["resources"][0]["name"], "it");
    workspace.run(&["state", "list"]).ok().says("terraform_data.it");
    workspace.destroy().ok();
}
both_clis!(a_workspace_applies_and_settles);
