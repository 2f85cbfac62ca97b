//! Times whole CLI runs on a private engine, and prints a Markdown table for each workload.
//!
//! Arguments choose workloads: `plain`, `wired`, `large`, `folder`.

use std::time::Instant;

use plugwire_tests::{Bed, Cli, Output, Running, Workspace};

/// One network, one volume and one small HTTP container, whose check has an interval of 10 s.
const COMPOSE: &str = "
services:
  web:
    image: busybox:1.37
    init: true
    command: [httpd, -f, -h, /etc]
    environment: ['VERSION=${VERSION:-1}']
    volumes: ['data:/data']
    healthcheck: { test: [CMD, wget, -qO-, 'http://127.0.0.1/hostname'], interval: 10s }
volumes: { data: }
";
const PROVIDER: &str = r#"provider "plugwire" { gateway = { http_port = 8080, https_port = 8443, tls = "off" } }"#;
const WIRED: &str = r#"
    needs = ["sql"]
    hosts = { "app${count.index}.test" = "web:80" }"#;

fn seconds(run: impl FnOnce() -> Output) -> f64 {
    let began = Instant::now();
    run().ok();
    began.elapsed().as_secs_f64()
}

fn median(runs: usize, mut time: impl FnMut(usize) -> f64) -> f64 {
    let mut times: Vec<_> = (0..runs).map(&mut time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

/// Create, plan, change one app and destroy.
fn plugwire(cli: Cli, count: usize, more: &str, prepare: impl Fn(&Workspace)) -> [f64; 4] {
    let bed = Bed::new();
    let ws = Workspace::new(cli, &bed);
    ws.write("app/compose.yaml", COMPOSE);
    prepare(&ws);
    let declare = |version: usize| {
        ws.config(format!(
            "{PROVIDER}\nresource \"plugwire_app\" \"app\" {{\ncount = {count}\nname = \"app${{count.index}}\"\n\
             source = \"./app\"\nvars = {{ VERSION = count.index == 0 ? {version} : 1 }}\n{more}\n}}"
        ));
    };
    declare(1);
    ws.run(&["validate"]).ok();
    let create = seconds(|| ws.apply());
    let plan = median(5, |_| seconds(|| ws.run(&["plan", "-detailed-exitcode"])));
    let change = median(3, |round| {
        declare(round + 2);
        seconds(|| ws.apply())
    });
    [create, plan, change, seconds(|| ws.destroy())]
}

/// The same apps as one project, which is Compose's fastest way.
fn compose(count: usize) -> [f64; 4] {
    let bed = Bed::new();
    let service = |n: usize| {
        let version = if n == 0 { "${CHANGED:-1}" } else { "1" };
        format!(
            "  app{n}: {{ extends: {{ file: one.yaml, service: web }}, networks: [n{n}], volumes: ['v{n}:/data'], environment: ['VERSION={version}'] }}\n"
        )
    };
    let names = |prefix: &str| (0..count).map(|n| format!("{prefix}{n}: {{}}")).collect::<Vec<_>>().join(", ");
    let services: String = (0..count).map(service).collect();
    std::fs::write(bed.dir().join("one.yaml"), COMPOSE).unwrap();
    let project =
        format!("name: all\nservices:\n{services}networks: {{ {} }}\nvolumes: {{ {} }}\n", names("n"), names("v"));
    std::fs::write(bed.dir().join("compose.yaml"), project).unwrap();
    let run = |arguments: &[&str], changed: usize| {
        let mut command = bed.command("docker-compose");
        seconds(|| {
            Running::start(command.current_dir(bed.dir()).env("CHANGED", changed.to_string()).args(arguments)).wait()
        })
    };
    [
        run(&["up", "-d", "--wait"], 1),
        median(5, |_| run(&["up", "-d"], 1)),
        run(&["up", "-d", "--wait"], 2),
        run(&["down"], 2),
    ]
}

/// What the CLI takes to plan as many resources that do nothing.
fn floor(cli: Cli, count: usize) -> f64 {
    let ws = Workspace::offline(cli);
    ws.config(format!("resource \"terraform_data\" \"app\" {{ count = {count} }}"));
    ws.apply().ok();
    median(5, |_| seconds(|| ws.plan()))
}

fn large_folder(ws: &Workspace) {
    ws.write("app/compose.override.yaml", "services: { web: { volumes: ['./site:/site:ro'] } }");
    (0..5000).for_each(|n| ws.write(format!("app/site/{}/{n}.html", n % 50), format!("{n:4000}")));
}

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    let row =
        |name: &str, times: [f64; 4]| println!("| {name} | {} |", times.map(|time| format!("{time:.2}")).join(" | "));
    println!("| Seconds | Create | Plan, no change | Change one | Destroy |\n|---|---|---|---|---|");
    for cli in [Cli::Tofu, Cli::Terraform] {
        let name = cli.program();
        if wants("plain") {
            row(&format!("20 apps, {name}"), plugwire(cli, 20, "", |_| {}));
            println!("| 20 `terraform_data`, {name} | | {:.2} | | |", floor(cli, 20));
        }
        if wants("wired") {
            row(&format!("20 apps on one PostgreSQL, routed, {name}"), plugwire(cli, 20, WIRED, |_| {}));
        }
        if wants("folder") {
            row(&format!("One app of 5,000 files, {name}"), plugwire(cli, 1, "", large_folder));
        }
    }
    if wants("plain") {
        row("20 apps, Compose 5", compose(20));
    }
    if wants("large") {
        row("200 apps, tofu", plugwire(Cli::Tofu, 200, "", |_| {}));
        println!("| 200 `terraform_data`, tofu | | {:.2} | | |", floor(Cli::Tofu, 200));
    }
}
