//! One target that grows to 200 apps, 200 edges to one PostgreSQL, and 100 routes.

use std::time::Duration;

use plugwire_tests::{Cli, Proxy};

use crate::peers::{Contender, Tool, USUAL, Workload, idle_resources};
use crate::{delay, figure, heading, median, row, seconds, typical};

/// Apps, and the seconds between their health checks. The last takes the engine's own load away.
const STAGES: [(usize, u64); 4] = [(20, 10), (100, 10), (200, 10), (200, 3600)];

/// For each process of the provider: the most that it has had resident in kB, and its processor time in hundredths of a second.
fn provider_use() -> impl Iterator<Item = (u64, u64)> {
    let of = |entry: std::fs::DirEntry| {
        let read = |name| std::fs::read_to_string(entry.path().join(name)).ok();
        let stat = read("stat").filter(|it| it.contains("(terraform-prov"))?;
        let ticks = stat.split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some((read("status")?.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?, ticks))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(of)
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
    let (memory, ticks) = std::thread::scope(|scope| {
        let (planning, mut most) = (scope.spawn(|| contender.plan()), (0, 0));
        while !planning.is_finished() {
            most = provider_use().fold(most, |most, now| (most.0.max(now.0), most.1.max(now.1)));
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
        ("The provider's memory in a plan, MB", (memory * 1024 / 1_000_000).to_string()),
        ("Its processor time", format!("{:.2}", ticks as f64 / 100.0)),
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
