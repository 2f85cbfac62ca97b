//! A run may die at any point, and the next apply converges by itself.

use std::time::Duration;

use plugwire_tests::{Cli, Fault, FaultKind, eventually};

use crate::scene::{Blog, Scene};
use crate::stack::*;

type Operation = (&'static str, fn(&mut Blog));

/// `make soak` cuts at every point. `make test` has time for every fifth.
fn stride() -> usize {
    std::env::var("PLUGWIRE_FAULT_STRIDE").map_or(5, |text| text.parse().unwrap())
}

/// Cuts the run off before its first call that changes something, and after each one, which is before the next.
/// Each edit of `cycle` is one operation, and together they lead back to where they began.
fn cut_at_every_point(cli: Cli, cycle: &[Operation], least: usize) {
    let mut scene = Scene::new(cli);
    let mut points = vec![0; cycle.len()];
    for nth in (0..).step_by(stride()) {
        let (call, kind) = if nth == 0 { (1, FaultKind::CutBefore) } else { (nth, FaultKind::CutAfter) };
        for ((name, edit), points) in cycle.iter().zip(&mut points) {
            edit(&mut scene.blog);
            if scene.apply_with_fault(call, kind) {
                *points = nth + 1;
            }
            scene.let_time_pass();
            scene.converge(&format!("a cut after call {nth} of {name}"));
        }
        if points.iter().all(|points| *points <= nth) {
            break;
        }
    }
    for ((name, _), points) in cycle.iter().zip(points) {
        eprintln!("{name}: {points} fault points");
        assert!(points + stride() > least, "{name} had only {points} fault points");
    }
}

#[test]
fn create_and_delete() {
    cut_at_every_point(Cli::Tofu, &[("delete", |blog| blog.exists = false), ("create", |blog| blog.exists = true)], 15);
}

#[test]
fn update() {
    cut_at_every_point(Cli::Terraform, &[("update", |blog| blog.title += 1)], 20);
}

#[test]
fn repoint() {
    let swap = |blog: &mut Blog| blog.server = Some(if blog.server == Some("left") { "right" } else { "left" });
    cut_at_every_point(Cli::Tofu, &[("repoint", swap)], 25);
}

#[test]
fn rotate() {
    cut_at_every_point(Cli::Terraform, &[("rotate", |blog| blog.rotation += 1)], 25);
}

/// The first create of a provider and its consumer, where nothing was there to fall back on.
#[test]
fn the_very_first_create() {
    use crate::edges::{TO_KV, file_provider};
    let stack = Stack::new(Cli::Tofu);
    let proxy = plugwire_tests::Proxy::start(&stack.bed);
    stack.ws.env("DOCKER_HOST", proxy.target());
    for nth in (1..).step_by(stride()) {
        stack.forget_state();
        configure(
            &stack.ws,
            &format!("environment = \"n{nth}\""),
            &[&file_provider("kv", ""), &tiny("blog", "", TO_KV)],
        );
        proxy.arm(Fault { nth, filter: crate::scene::changes_something, kind: FaultKind::CutAfter });
        stack.ws.apply().never_says("[internal]");
        if !proxy.tripped() {
            eprintln!("first create: {} fault points", nth - 1);
            assert!(nth > 20);
            break;
        }
        proxy.reset();
        proxy.advance_clock(Duration::from_secs(30));
        stack.converge();
        let containers = [format!("blog--n{nth}-web-1"), format!("kv--n{nth}-web-1")];
        assert_eq!(stack.sh(&containers[1], "ls /data/users").ok().stdout.trim(), stack.env(&containers[0], "KV_USER"));
        assert_eq!((stack.containers(), stack.networks().len()), (containers.to_vec(), 3), "after call {nth}");
        stack.bed.docker(&["rm", "-f", &containers[0], &containers[1]]);
        stack.bed.docker(&["network", "prune", "-f"]);
    }
}

const SLOW_START: &str = "vars = { TITLE = \"new\", START = \"sleep 4\" }";

fn begin_slow_update(stack: &Stack) -> plugwire_tests::Running {
    let blog = |body: &str| notes("blog", &format!("{WIRED}\n{}\n{body}", route("blog")));
    stack.deploy(&[&postgres("postgres"), &blog("")]);
    stack.mark("blog");
    stack.config(&[&postgres("postgres"), &blog(&format!("{SLOW_START}\nrotate = {{ db = \"1\" }}"))]);
    let run = stack.ws.spawn(&["apply", "-auto-approve"]);
    let is_starting = || stack.bed.docker(&["ps", "-q", "--filter", "name=blog-web-1-"]).len() > 1;
    eventually("the new container starts", Duration::from_secs(60), is_starting);
    run
}

fn assert_one_of_everything(stack: &Stack, title: &str) {
    assert_eq!(stack.page("blog.test", "/cgi-bin/title"), title);
    assert_eq!(stack.containers(), ["blog-web-1", "plugwire-gateway", POSTGRES]);
    assert_eq!(stack.logins(POSTGRES), [stack.login_of("blog").user]);
    stack.assert_marked("blog");
}

#[test]
fn after_sigkill_the_lease_lapses_and_the_next_apply_finishes() {
    let stack = Stack::new(Cli::Tofu);
    let run = begin_slow_update(&stack);
    run.kill();
    run.wait().fails();
    assert_eq!(stack.page("blog.test", "/cgi-bin/title"), "untitled");
    stack.converge().says("a change was begun and not finished");
    assert_one_of_everything(&stack, "new");
}

plugwire_tests::both_clis!(ctrl_c_rolls_back_and_frees_the_lease);

fn ctrl_c_rolls_back_and_frees_the_lease(cli: Cli) {
    let stack = Stack::new(cli);
    let run = begin_slow_update(&stack);
    run.interrupt();
    run.wait().fails().says("[interrupted]").says("[rolled-back]");
    assert_one_of_everything(&stack, "untitled");
    stack.converge();
    assert_one_of_everything(&stack, "new");
}
