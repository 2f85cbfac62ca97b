//! Plugwire beside its peers. The tools take turns, each on a fresh engine, and a figure is the median of the rounds.

use plugwire_tests::Cli;

use crate::peers::{Contender, Tool, USUAL, Workload};
use crate::{chart, delay, figure, heading, median, row, seconds, typical};

const PLUGWIRE: Tool = Tool::Plugwire(Cli::Tofu);
const TASKS: [&str; 5] = ["Plan, no change", "The same over SSH", "Create", "Change one", "Destroy"];

/// For each tool, the median of each of its figures.
fn race<const N: usize>(tools: &[Tool], measure: impl Fn(Tool) -> [f64; N]) -> Vec<[f64; N]> {
    let rounds = std::env::var("ROUNDS").map_or(3, |rounds| rounds.parse().expect("ROUNDS is a number"));
    let rounds: Vec<Vec<_>> = (0..rounds).map(|_| tools.iter().map(|tool| measure(*tool)).collect()).collect();
    (0..tools.len())
        .map(|tool| std::array::from_fn(|task| median(rounds.iter().map(|round| round[tool][task]))))
        .collect()
}

/// The times of [`TASKS`], and the SSH connections of one plan.
fn life(tool: Tool) -> [f64; 6] {
    let contender = Contender::new(tool, USUAL);
    let create = seconds(|| contender.create());
    let is_slow = tool == Tool::Provider;
    let plan = typical(if is_slow { 1 } else { 7 }, || contender.plan());

    let ((sshd, target), runs) = (delay::distant(&contender.bed, &contender.ws), if is_slow { 1 } else { 3 });
    contender.reach_at(&target);
    let afar = typical(runs, || contender.plan_from_afar());
    contender.reach_at(&contender.bed.target());

    let change = if tool == Tool::Floor { f64::NAN } else { seconds(|| contender.change_one(2)) };
    [plan, afar, create, change, seconds(|| contender.destroy()), (sshd.connections() / runs) as f64]
}

fn report(tools: &[Tool]) -> Vec<[f64; 6]> {
    let results = race(tools, life);
    heading(&[&["20 apps, seconds"], &TASKS[..], &["SSH connections"]].concat());
    for (tool, figures) in tools.iter().zip(&results) {
        let times = figures[..5].iter().map(|time| if time.is_nan() { String::new() } else { figure(*time) });
        row(tool.name(), times.chain([figures[5].to_string()]));
    }
    results
}

pub fn own() {
    report(&[PLUGWIRE, Tool::Floor]);
}

pub fn peers() {
    let tools =
        [PLUGWIRE, Tool::Provider, Tool::Compose, Tool::Floor, Tool::Plugwire(Cli::Terraform), Tool::OneProject];
    let results = report(&tools);
    heading(&[&["Plugwire"], &TASKS[..]].concat());
    let ratios =
        |above: usize, below: usize| (0..5).map(|task| results[above][task] / results[below][task]).collect::<Vec<_>>();
    for (name, ratios) in [
        ("Times faster than the provider", ratios(1, 0)),
        ("Times faster than Compose", ratios(2, 0)),
        ("Times the floor", ratios(0, 3)),
    ] {
        row(name, ratios.iter().map(|ratio| if ratio.is_nan() { String::new() } else { format!("{ratio:.2}") }));
    }
    let bars =
        |task: usize| tools[..4].iter().zip(&results).map(|(tool, figures)| (tool.name(), figures[task])).collect();
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/performance.svg");
    std::fs::write(path, chart::svg(&std::array::from_fn::<_, 5, _>(|task| (TASKS[task], bars(task))))).unwrap();
    println!("\nThe chart is in {path}.");
}

fn creation(tool: Tool, load: Workload) -> f64 {
    let contender = Contender::new(tool, load);
    seconds(|| contender.create())
}

pub fn intervals() {
    let tools = [PLUGWIRE, Tool::Provider, Tool::Compose, Tool::Floor];
    let both = |tool| {
        // Plugwire always waits.
        let unwaited = if tool == PLUGWIRE { f64::NAN } else { creation(tool, Workload { waits: false, ..USUAL }) };
        [creation(tool, Workload { interval: 1, ..USUAL }), unwaited]
    };
    heading(&["Create 20 apps, seconds", "Interval of 1 s", "Without waiting"]);
    for (tool, figures) in tools.iter().zip(race(&tools, both)) {
        row(tool.name(), figures.map(|time| if time.is_nan() { String::new() } else { figure(time) }));
    }
}

pub fn wired() {
    let tools = [PLUGWIRE, Tool::Provider];
    heading(&["20 routed apps on one PostgreSQL, seconds", "Create"]);
    for (tool, [time]) in tools.iter().zip(race(&tools, |tool| [creation(tool, Workload { wired: Some(1), ..USUAL })]))
    {
        row(tool.name(), [figure(time)]);
    }
}
