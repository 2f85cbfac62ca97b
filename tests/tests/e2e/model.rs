//! Seeded random sequences of edits, faults, replays and drift. After each, one apply must put everything right.

use plugwire_tests::{Cli, FaultKind};

use crate::scene::{SERVERS, Scene};

/// SplitMix64.
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % sides
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.roll(items.len())].clone()
    }
}

fn edit(scene: &mut Scene, dice: &mut Dice) {
    let blog = &mut scene.blog;
    match dice.roll(7) {
        _ if !blog.exists => blog.exists = true,
        0 => blog.exists = false,
        1 | 2 => blog.server = dice.pick(&[None, Some(SERVERS[0]), Some(SERVERS[1])]),
        3 => blog.rotation += 1,
        4 => blog.routed ^= true,
        _ => blog.title += 1,
    }
}

/// Does something by hand, and says what.
fn drift(scene: &Scene, dice: &mut Dice) -> String {
    let stack = &scene.stack;
    let (container, network) = (dice.pick(&stack.containers()), dice.pick(&stack.networks()));
    let commands = [
        vec!["stop", "-t1", &container],
        vec!["rm", "-fv", &container],
        vec!["pause", &container],
        vec!["update", "--restart=no", &container],
        vec!["network", "disconnect", &network, &container],
        vec!["system", "prune", "-f", "--volumes"],
    ];
    let command = dice.pick(&commands);
    stack.bed.try_docker(&command);
    format!("docker {}", command.join(" "))
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

#[test]
fn any_sequence_converges() {
    let seed = setting("PLUGWIRE_SOAK_SEED", 1);
    let (mut dice, mut scene) = (Dice(seed), Scene::new(Cli::Tofu));
    let state = scene.stack.ws.dir().join("terraform.tfstate");
    for step in 0..setting("PLUGWIRE_SOAK_STEPS", 20) {
        let mut story = format!("seed {seed}, step {step}");
        // Mishaps pile up, so that one may meet what another left half done.
        for _ in 0..=dice.roll(3) {
            story += ", ";
            story += &match dice.roll(6) {
                0 | 1 => drift(&scene, &mut dice),
                2 if scene.blog.exists && !scene.stack.attributes("blog").is_null() => {
                    scene.stack.forget_state();
                    scene.converge(&format!("{story}losing the state"));
                    "a lost state".into()
                }
                3 if scene.blog.exists && !scene.stack.attributes("blog").is_null() => {
                    let stale = std::fs::read(&state).unwrap();
                    scene.blog.server = None;
                    scene.converge(&format!("{story}unwiring"));
                    std::fs::write(&state, stale).unwrap();
                    scene.stack.ws.run(&["apply", "-auto-approve", "-refresh=false"]).never_says("[internal]");
                    "a replayed removal".into()
                }
                _ => {
                    edit(&mut scene, &mut dice);
                    let (nth, kind) = (
                        1 + dice.roll(30),
                        dice.pick(&[FaultKind::CutBefore, FaultKind::CutAfter, FaultKind::FailOnce]),
                    );
                    scene.apply_with_fault(nth, kind);
                    scene.let_time_pass();
                    // A create or delete that the state missed is only finished by the same intent.
                    if scene.blog.exists == scene.stack.attributes("blog").is_null() {
                        scene.converge(&format!("{story}{kind:?} at call {nth}"));
                    }
                    format!("{kind:?} at call {nth} towards {:?}", scene.blog)
                }
            };
        }
        scene.converge(&story);
    }
}
