//! The planner: what people read of it, and what holds for any sequence of changes and crashes.

mod simulator;

use plugwire_model::plan::{Step, deletion, plan};
use plugwire_model::record::Revision;
use plugwire_model::world::{Facts, State};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use simulator::Simulator;

const SHOP: &str = "
services:
  db: { image: 'db:1', volumes: ['data:/data'] }
  migrate: { image: 'shop:V', depends_on: { db: { condition: service_healthy } } }
  web: { image: 'shop:V', depends_on: { migrate: { condition: service_completed_successfully } } }
volumes: { data: }
";

#[test]
fn plans_read_as_lists_of_steps() {
    let mut engine = Simulator::new();
    engine.declare(&SHOP.replace('V', "1"), true);
    let create = engine.plan();
    engine.run(usize::MAX);
    engine.declare(&SHOP.replace('V', "2"), true);
    let update = engine.plan();
    engine.run(usize::MAX);
    engine.app.begin_destroy();
    let destroy = plan(&engine.app, &Revision::default(), &engine.world, &Facts::default());
    insta::with_settings!({filters => vec![(r"-[0-9a-f]{6,8}\b", "-HASH")]}, {
        insta::assert_snapshot!(format!("create\n{create}\nupdate\n{update}\ndestroy\n{destroy}"));
    });
}

/// `web` and one more service, which pass a port and a volume between them.
fn compose() -> impl Strategy<Value = String> {
    (0..2u8, 0..2u8, 1..3u8, prop::sample::select(vec!["db", "store"]), any::<[bool; 4]>()).prop_map(
        |(web, other, replicas, name, [web_has_port, has_job, is_internal, is_named])| {
            let port = "ports: ['80:80'],";
            let (web_port, other_port) = if web_has_port && replicas == 1 { (port, "") } else { ("", port) };
            let job = if has_job { ", migrate: { condition: service_completed_successfully }" } else { "" };
            let fixed_name = if is_named { "container_name: fixed," } else { "" };
            format!(
                "services:
  web: {{ image: 'web:{web}', {web_port} scale: {replicas}, depends_on: {{ {name}: {{ condition: service_started }} {job} }} }}
  {name}: {{ image: 'db:{other}', {other_port} {fixed_name} volumes: ['data:/data'] }}
  {}
volumes: {{ data: }}
networks: {{ default: {{ internal: {is_internal} }} }}",
                if has_job { format!("migrate: {{ image: 'web:{web}' }}") } else { String::new() }
            )
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    /// The simulator itself refuses two containers on one name, port or volume.
    #[test]
    fn after_any_crashes_and_drift_one_plan_settles(rounds in prop::collection::vec((compose(), any::<bool>(), 0..25usize, 0..8usize), 1..5)) {
        let mut engine = Simulator::new();
        for (compose, routed, steps, mishap) in rounds {
            engine.declare(&compose, routed);
            engine.run(steps);
            match (mishap, engine.world.containers.last_mut()) {
                (0, Some(container)) => container.state = State::Exited(137),
                (1, Some(container)) => container.networks.clear(),
                (2, _) => drop(engine.world.containers.pop()),
                _ => {}
            }
        }
        engine.run(usize::MAX);
        prop_assert_eq!(engine.plan().to_string(), "");
        let running = engine.world.containers.iter().filter(|found| found.state == State::Running).count();
        prop_assert_eq!(running, engine.goal().shape.services.values().filter(|it| !it.job).map(|it| it.names.len()).sum::<usize>());
    }

    #[test]
    fn no_plan_touches_a_stranger_or_deletes_data(first in compose(), second in compose(), is_ephemeral: bool) {
        let mut engine = Simulator::new();
        engine.declare(&first, true);
        engine.run(usize::MAX);
        // Copies that inherited every label.
        let world = &mut engine.world;
        for mut copy in Vec::clone(&world.containers) {
            (copy.id, copy.name, copy.ports, copy.mounts) = (format!("stranger-{}", copy.id), format!("stranger-{}", copy.name), vec![], vec![]);
            world.containers.push(copy);
        }
        let mut volume = world.volumes["shop_data"].clone();
        volume.name = "stranger".into();
        world.volumes.insert(volume.name.clone(), volume);

        engine.declare(&second, false);
        engine.app.ephemeral = is_ephemeral;
        for plan in [engine.plan(), plan(&engine.app, &Revision::default(), &engine.world, &Facts::default())] {
            prop_assert!(!plan.to_string().contains("stranger"));
            prop_assert!(!plan.steps().any(|step| matches!(step, Step::Purge(_) | Step::DeleteVolume(_))));
        }
        let deleted = deletion(&engine.app, &engine.world).map(|plan| plan.to_string());
        prop_assert_eq!(deleted.as_deref(), is_ephemeral.then_some("2. delete the volume shop_data\n"));
    }
}
