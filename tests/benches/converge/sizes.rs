//! One app, small and large, through each interface that deploys.

use plugwire_tests::{Bed, Cli, Workspace};
use serde_json::json;

use crate::peers::compose_file;
use crate::{figure, heading, row, seconds, typical};

fn files(ws: &Workspace, count: usize) {
    let mut compose = compose_file(10);
    compose["services"]["web"]["volumes"] = json!(["./site:/site:ro"]);
    ws.write("app/compose.yaml", compose.to_string());
    (0..count).for_each(|n| ws.write(format!("app/site/{}/{n}.html", n % 50), format!("{n:4000}")));
}

fn services(ws: &Workspace, count: usize) {
    let mut compose = compose_file(10);
    for n in 1..count {
        compose["services"][format!("web{n}")] = compose["services"]["web"].clone();
        compose["services"][format!("web{n}")]["environment"] = json!([]);
    }
    ws.write("app/compose.yaml", compose.to_string());
}

/// Create, find no change, and change one service. Without a CLI it is the command.
fn life(cli: Option<Cli>, prepare: impl Fn(&Workspace)) -> [f64; 3] {
    let bed = Bed::new();
    let ws = Workspace::new(cli.unwrap_or(Cli::Tofu), &bed);
    prepare(&ws);
    let deploy = |version: usize| match cli {
        Some(_) => {
            ws.config(format!("resource \"plugwire_app\" \"app\" {{\nname = \"app\"\nsource = \"./app\"\nvars = {{ VERSION = {version} }}\n}}"));
            ws.apply().ok()
        }
        None => ws.plugwire(&["install", "app", "./app", "--var", &format!("VERSION={version}")]).ok(),
    };
    ws.run(&["validate"]).ok();
    let idle = || if cli.is_some() { ws.assert_settled() } else { drop(deploy(1)) };
    [seconds(|| deploy(1)), typical(5, idle), seconds(|| deploy(2))]
}

fn backup(megabytes: usize) -> [f64; 2] {
    let bed = Bed::new();
    let ws = Workspace::new(Cli::Tofu, &bed);
    services(&ws, 1);
    ws.env("PLUGWIRE_PASSPHRASE", "for the benchmark");
    ws.plugwire(&["install", "app", "./app"]).ok();
    bed.docker(&[
        "exec",
        "app-web-1",
        "dd",
        "if=/dev/urandom",
        "of=/data/noise",
        "bs=1M",
        &format!("count={megabytes}"),
    ]);
    let backup = seconds(|| ws.plugwire(&["backup", "app", "-o", "app.age"]).ok());
    let clean = bed.another();
    [backup, seconds(|| ws.plugwire(&["restore", "app.age", "--target", &clean.target()]).ok())]
}

pub fn run() {
    heading(&["One app, seconds", "Through", "Create", "No change", "Change one service"]);
    type Prepare = fn(&Workspace, usize);
    let shapes: [(_, _, Prepare); 4] =
        [(50, "files", files), (5000, "files", files), (5, "services", services), (50, "services", services)];
    for (count, what, prepare) in shapes {
        for cli in [Some(Cli::Tofu), Some(Cli::Terraform), None] {
            let through = format!("`{}`", cli.map_or("plugwire", Cli::program));
            row(
                &format!("{count} {what}"),
                [through].into_iter().chain(life(cli, |ws| prepare(ws, count)).map(figure)),
            );
        }
    }
    heading(&["One volume, seconds", "`plugwire backup`", "`plugwire restore`"]);
    for megabytes in [10, 1000] {
        row(&format!("{megabytes} MB"), backup(megabytes).map(figure));
    }
}
