//! The provider plan, impact and consent, on inventories made by hand and at random.

use plugwire_model::inventory::*;
use plugwire_model::needs::Provision;
use plugwire_model::record::Phase;
use plugwire_model::report::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

/// `shop` signs in at `sso`, which keeps its data in `pg`, as `wiki` does. Nobody uses `spare`.
fn town() -> Inventory {
    let sql = json!({"sql": {"holds_data": true, "purges": true, "function": "its database"}});
    let wired = |name: &str| {
        let held = json!({"plug": "db", "provider": "pg", "provider_id": "pg-id", "socket": "sql", "name": name});
        (json!({"db": {"required": true, "provider": "pg", "socket": "sql", "home": held}}), json!([held]))
    };
    let ((sso_plugs, sso_holdings), (wiki_plugs, wiki_holdings)) = (wired("ssodb"), wired("wikidb"));
    serde_json::from_value(json!({"complete": true, "nodes": {
        "pg": {"id": "pg-id", "health": "working", "sockets": sql, "volumes": ["pg_data"], "data": {"databases": "volume"}},
        "spare": {"id": "spare-id", "health": "working", "sockets": sql, "data": {"cache": "memory"}},
        "sso": {"id": "sso-id", "health": "working", "plugs": sso_plugs, "holdings": sso_holdings, "provision": {"kind": "sso", "edge": null},
                "sockets": {"oidc": {"provides": ["identity"], "function": "signing in"}}},
        "wiki": {"id": "wiki-id", "changes": 1, "health": "working", "plugs": wiki_plugs, "holdings": wiki_holdings},
        "shop": {"id": "shop-id", "health": "working", "public": true, "plugs": {"login": {"provider": "sso", "socket": "oidc"}},
                 "certificates": {"shop.test": {"managed": true, "chain": [[1_700_000_000, 1_900_000_000], [1_600_000_000, 1_800_000_000]]},
                                  "old.test": {"chain": [[1_500_000_000, 1_600_000_000]]}, "unseen.test": {"managed": true}}},
    }}))
    .unwrap()
}

fn rewire(plug: &str, to: Option<&str>) -> Proposal {
    let to = to.map(|provider| Rewire { reference: provider.into(), provider: provider.into(), socket: "sql".into() });
    Proposal::Change { plugs: [(plug.into(), to)].into(), volumes_left: Vec::new(), ephemeral: None, public: None }
}

fn ask(inventory: &Inventory, subject: &str, proposal: &Proposal) -> Impact {
    impact(inventory, subject, proposal, 1_750_000_000)
}

#[test]
fn the_five_cases_are_told_apart() {
    let cases = [
        ("shop", Proposal::Destroy, Case::NoLongerNeeded, Level::Ordinary),
        ("pg", Proposal::Remove, Case::RemovedWhileNeeded, Level::Acknowledge),
        ("wiki", rewire("db", Some("spare")), Case::Replaced, Level::Acknowledge),
        ("wiki", rewire("db", None), Case::StillShared, Level::Ordinary),
        ("spare", Proposal::Destroy, Case::Unused, Level::Ordinary),
    ];
    let mut texts = String::new();
    for (subject, proposal, case, level) in cases {
        let impact = ask(&town(), subject, &proposal);
        assert_eq!((impact.providers[0].case, impact.consent), (case, level), "{subject}");
        texts += &format!("=== {subject}: {case:?}\n{impact}\n");
    }
    insta::assert_snapshot!(texts);
}

#[test]
fn a_chain_lasts_from_its_latest_start_to_its_earliest_expiry() {
    let found = ask(&town(), "shop", &Proposal::Destroy).certificates;
    let found: Vec<_> = found.iter().map(|it| (it.valid_from, it.valid_until, it.fate, it.renewal)).collect();
    let expected = [
        (Some(1_500_000_000), Some(1_600_000_000), Fate::Expired, Renewal::Manual),
        (Some(1_700_000_000), Some(1_800_000_000), Fate::Retained, Renewal::Stops),
        (None, None, Fate::Unknown, Renewal::Stops),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_replacement_is_continuity_only_when_all_of_it_was_seen_working() {
    let mut town = town();
    town.nodes.get_mut("wiki").unwrap().plugs.get_mut("db").unwrap().home = None;
    let effect = |town: &Inventory| ask(town, "wiki", &rewire("db", Some("sso"))).consumers[0].effect;
    assert_eq!(effect(&town), Effect::Remains);
    town.nodes.get_mut("pg").unwrap().health = Health::Unknown;
    assert_eq!(effect(&town), Effect::Unknown);
}

#[test]
fn host_directories_stay_behind_only_on_another_target() {
    let mut town = town();
    town.nodes.get_mut("shop").unwrap().borrowed.insert("/srv/shop".into());
    let moving = |leaves_target| ask(&town, "shop", &Proposal::Move { to: "elsewhere".into(), leaves_target });
    assert_eq!((moving(false).consent, moving(false).providers), (Level::Ordinary, Vec::new()));
    assert!(matches!(&moving(true).concerns[..], [Concern::Moved { data, .. }] if data == &["/srv/shop"]));
}

#[test]
fn renaming_a_plug_leaves_its_data_too() {
    let to = Rewire { reference: "auto".into(), provider: "pg".into(), socket: "sql".into() };
    let change = |plugs| Proposal::Change { plugs, volumes_left: Vec::new(), ephemeral: None, public: None };
    let renamed = ask(&town(), "wiki", &change([("db".into(), None), ("sql".into(), Some(to.clone()))].into()));
    assert!(
        matches!(&renamed.concerns[..], [Concern::DataLeft { plug, reference, .. }] if plug == "db" && reference == "sql=auto")
    );
    assert_eq!(ask(&town(), "wiki", &change([("second".into(), Some(to))].into())).consent, Level::Ordinary);
}

#[test]
fn a_public_app_does_not_lose_its_sign_in_unasked() {
    let mut town = town();
    assert_eq!(
        ask(&town, "shop", &rewire("login", None)).concerns,
        [Concern::LoginProviderLost { plug: "login".into() }]
    );
    town.nodes.get_mut("shop").unwrap().public = false;
    assert_eq!(ask(&town, "shop", &rewire("login", None)).consent, Level::Ordinary);
}

#[test]
fn a_plan_id_survives_others_changes_and_no_material_one() {
    let id = |change: &dyn Fn(&mut Inventory), to: &str| {
        let mut town = town();
        change(&mut town);
        ask(&town, "wiki", &rewire("db", Some(to))).plan_id.unwrap()
    };
    let first = id(&|_| {}, "spare");
    assert_eq!(id(&|town| drop(town.nodes.remove("spare")), "spare"), first);
    assert_eq!(id(&|town| town.nodes.get_mut("pg").unwrap().phase = Phase::Released, "spare"), first);
    assert_ne!(id(&|_| {}, "sso"), first);
    assert_ne!(id(&|town| town.nodes.get_mut("wiki").unwrap().plugs.get_mut("db").unwrap().moves += 1, "spare"), first);
    assert_ne!(id(&|town| town.nodes.get_mut("spare").unwrap().ephemeral = true, "spare"), first);
}

fn node() -> impl Strategy<Value = Node> {
    use prop::sample::select;
    let phase = select(vec![Phase::Live, Phase::Live, Phase::Released, Phase::Destroyed]);
    let health = select(vec![Health::Working, Health::Working, Health::Failing, Health::Stopped, Health::Unknown]);
    let data = prop::option::of(select(vec![Storage::Volume, Storage::Container, Storage::Memory]));
    let needs = prop::collection::vec((0..7usize, any::<bool>()), 0..3);
    (phase, health, data, needs, 0..4u8, any::<[bool; 2]>()).prop_map(
        |(phase, health, data, needs, role, [ephemeral, has_volume])| {
            let mut node =
                Node { phase, health, ephemeral: ephemeral && role != 0, external: role == 0, ..Node::default() };
            node.provision = (role > 1).then(|| Provision { kind: "kind".into(), edge: None });
            node.data = data.map(|storage| [("data".into(), storage)].into());
            node.volumes.extend((has_volume && !node.external).then(|| "volume".into()));
            node.sockets.insert("sql".into(), SocketFacts { holds_data: true, purges: true, ..SocketFacts::default() });
            for (provider, is_pending) in needs.into_iter().map(|(index, is_pending)| (format!("n{index}"), is_pending))
            {
                if is_pending || !node.serves() {
                    node.awaits.insert(provider);
                } else {
                    let held = Held {
                        plug: provider.clone(),
                        provider: provider.clone(),
                        socket: "sql".into(),
                        ..Held::default()
                    };
                    let facts = PlugFacts {
                        provider: Some(provider.clone()),
                        socket: Some("sql".into()),
                        home: Some(held.clone()),
                        ..PlugFacts::default()
                    };
                    node.holdings.push(held);
                    node.plugs.insert(provider, facts);
                }
            }
            node
        },
    )
}

fn inventory() -> impl Strategy<Value = Inventory> {
    (prop::collection::vec(node(), 6), prop::bool::weighted(0.8)).prop_map(|(nodes, complete)| Inventory {
        complete,
        nodes: nodes.into_iter().enumerate().map(|(index, node)| (format!("n{index}"), node)).collect(),
    })
}

fn proposal() -> impl Strategy<Value = Proposal> {
    let ephemeral =
        Proposal::Change { plugs: Default::default(), volumes_left: Vec::new(), ephemeral: Some(true), public: None };
    let moved = Proposal::Move { to: "elsewhere".into(), leaves_target: true };
    prop::sample::select(vec![
        Proposal::Destroy,
        Proposal::Remove,
        Proposal::Purge,
        moved,
        ephemeral,
        rewire("n1", None),
        rewire("n1", Some("n2")),
    ])
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_needed_foreign_or_unknown_is_touched(inventory in inventory()) {
        let plan = provider_plan(&inventory, &Consent::default());
        let is_removed = |name: &str| plan.action(name).is_some_and(|it| it.action == Action::RemoveRuntime);
        for planned in plan.leaving() {
            let node = &inventory.nodes[&planned.provider];
            prop_assert!(inventory.complete && (node.external || node.health != Health::Unknown));
            prop_assert!(node.provision.is_some() || node.phase == Phase::Released, "its owner still declares it");
            prop_assert!(planned.consumers.iter().all(|consumer| is_removed(consumer)), "{planned:?} is still needed");
            let is_in_memory = node.data.iter().flatten().any(|(_, storage)| *storage == Storage::Memory) && node.health != Health::Stopped;
            let is_undeclared = node.data.is_none() && node.volumes.is_empty();
            prop_assert!(!((is_in_memory || is_undeclared) && node.provision.is_some() && !node.ephemeral), "it would lose data");
        }
        for planned in plan.actions.iter().filter(|it| it.action == Action::Restart) {
            let node = &inventory.nodes[&planned.provider];
            prop_assert!(!node.external && (node.provision.is_some() || node.phase == Phase::Released));
        }
    }

    #[test]
    fn no_data_is_deleted_without_consent_to_delete(inventory in inventory(), proposal in proposal()) {
        let (impact, node) = (ask(&inventory, "n0", &proposal), &inventory.nodes["n0"]);
        // What is in an ephemeral provider had its consent when it was wired there.
        let is_fleeting = |place: &str| inventory.nodes.get(place).is_some_and(|provider| provider.ephemeral);
        let deletes = impact.data.iter().any(|datum| datum.fate == Fate::Deleted && !is_fleeting(&datum.location));
        prop_assert!(!(deletes && node.external));
        let becomes_ephemeral = matches!(proposal, Proposal::Change { ephemeral: Some(true), .. }) && !node.volumes.is_empty();
        if (deletes || becomes_ephemeral) && !node.ephemeral {
            let ids: std::collections::BTreeSet<_> = impact.plan_id.iter().cloned().collect();
            let mut consent = Consent { acknowledge: ids.clone(), confirm: ids.clone(), ..Consent::default() };
            prop_assert!(consent.check(&impact).is_err());
            consent.delete_data = ids;
            prop_assert!(consent.check(&impact).is_ok());
        }
        if proposal == Proposal::Destroy || proposal == rewire("n1", None) {
            prop_assert_eq!(impact.consent, Level::Ordinary);
        }
    }
}
