//! Times whole runs on private engines, and prints Markdown tables. Arguments choose among [`WORKLOADS`].

mod chart;
mod delay;
mod growth;
mod peers;
mod race;
mod sizes;

use std::time::Instant;

const WORKLOADS: [(&str, fn()); 6] = [
    ("peers", race::peers),
    ("intervals", race::intervals),
    ("wired", race::wired),
    ("growth", growth::run),
    ("sizes", sizes::run),
    ("own", race::own),
];

fn seconds<T>(run: impl FnOnce() -> T) -> f64 {
    let began = Instant::now();
    run();
    began.elapsed().as_secs_f64()
}

fn median(times: impl IntoIterator<Item = f64>) -> f64 {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The median of several runs.
fn typical<T>(runs: usize, mut run: impl FnMut() -> T) -> f64 {
    median((0..runs).map(|_| seconds(&mut run)))
}

/// Three digits.
fn figure(seconds: f64) -> String {
    format!("{seconds:.*}", [100.0, 10.0, 1.0].iter().filter(|limit| seconds < **limit).count())
}

fn heading(cells: &[&str]) {
    println!("\n| {} |\n|{}", cells.join(" | "), "---|".repeat(cells.len()));
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for word in &chosen {
        assert!(WORKLOADS.iter().any(|(name, _)| name == word), "the workloads are {:?}", WORKLOADS.map(|it| it.0));
    }
    for (name, run) in WORKLOADS {
        // `own` is a part of `peers`, for quick runs while tuning.
        if chosen.iter().any(|word| word == name) || chosen.is_empty() && name != "own" {
            run();
        }
    }
}
