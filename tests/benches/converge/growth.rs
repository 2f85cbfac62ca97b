//! One target that grows to 200 apps, 200 edges to one PostgreSQL, and 100 routes.

use std::time::Duration;

use plugwire_tests::{Cli, Proxy};

use crate::peers::{Contender, Tool, USUAL, Workload, idle_resources};
use crate::{delay, figure, heading, median, row, seconds, typical};

/// Apps, and the seconds between their health checks. The last takes the engine's own load away.
const STAGES: [(usize, u64); 4] = [(20, 10), (100, 10), (200, 10), (200, 3600)];

/// The most that any process of the provider has had resident, in MB.
fn provider_memory() -> u64 {
    let of = |entry: std::fs::DirEntry| {
        let status = std::fs::read_to_string(entry.path().join("status"))
            .ok()
            .filter(|it| it.starts_with("Name:\tterraform-prov"))?;
        status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<u64>().ok()
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(of).max().unwrap_or(0) * 1024 / 1_000_000
}

fn measure(contender: &Contender) -> Vec<(&'static str, String)> {
    let (ws, apps) = (&contender.ws, contender.load.apps);
    contender.declare(1);
    // An apply of this size outlasts the patience of a test.
    let create =
        seconds(|| assert!(ws.command("tofu").args(["apply", "-auto-approve"]).output().unwrap().status.success()));

    let idle = idle_resources(apps);
    let (plans, floors): (Vec<_>, Vec<_>) =
        (0..7).map(|_| (seconds(|| contender.plan()), seconds(|| idle.assert_settled()))).unzip();
    let memory = std::thread::scope(|scope| {
        let (planning, mut most) = (scope.spawn(|| contender.plan()), 0);
        while !planning.is_finished() {
            most = most.max(provider_memory());
            std::thread::sleep(Duration::from_millis(5));
        }
        most
    });

    let proxy = Proxy::start(&contender.bed);
    contender.reach_at(&proxy.target());
    contender.plan();
    let inspections = proxy
        .calls()
        .iter()
        .filter(|call| call.starts_with("GET /containers/") && call.len() > 64 && call.ends_with("/json"))
        .count();
    let (_sshd, target) = delay::distant(&contender.bed, ws);
    contender.reach_at(&target);
    let afar = typical(3, || contender.plan());
    contender.reach_at(&contender.bed.target());
    std::fs::remove_dir_all(ws.home().join(".ssh")).unwrap();

    let command = |arguments: &[&str]| figure(typical(7, || ws.plugwire(arguments).ok()));
    vec![
        ("The apply that leads there", figure(create)),
        ("Plan, no change", figure(median(plans))),
        ("As many `terraform_data`", figure(median(floors))),
        ("The plan over SSH", figure(afar)),
        ("The provider's memory in a plan, MB", memory.to_string()),
        ("Containers inspected in a plan", inspections.to_string()),
        ("Other requests in a plan", (proxy.calls().len() - inspections).to_string()),
        ("`plugwire status`", command(&["status"])),
        ("`plugwire ls`", command(&["ls"])),
        ("`plugwire impact` of the PostgreSQL", command(&["impact", "shared-postgres"])),
        ("`plugwire rotate` of one app", figure(seconds(|| ws.plugwire(&["rotate", "app1"]).ok()))),
        ("Change one app", figure(seconds(|| contender.change_one(2)))),
    ]
}

pub fn run() {
    let mut contender = Contender::new(Tool::Plugwire(Cli::Tofu), Workload { wired: Some(2), ..USUAL });
    let columns = STAGES.map(|(apps, interval)| {
        (contender.load.apps, contender.load.interval) = (apps, interval);
        measure(&contender)
    });
    heading(&["Seconds", "20 apps", "100 apps", "200 apps", "200, checked hourly"]);
    for (index, (name, _)) in columns[0].iter().enumerate() {
        row(name, columns.iter().map(|column| column[index].1.clone()));
    }
}
