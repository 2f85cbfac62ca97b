//! What holds for the merge over any rows and tokens. The keys come from small sets, so that they often collide.

use plugwire_model::identity::Scope;
use plugwire_model::rows::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn scope() -> Scope {
    Scope { tenant: "team".parse().unwrap(), environment: "prod".parse().unwrap() }
}

fn table<K: Kind>(keys: &'static str, values: &'static str) -> impl Strategy<Value = Table<K>> {
    let row = |(key, value): (String, String)| (K::key(&key).unwrap(), K::value(&value, &scope()).unwrap());
    prop::collection::vec((keys, values).prop_map(row), 0..8).prop_map(Table::<K>::from_iter)
}

fn tokens<K: Kind>(keys: &'static str, values: &'static str) -> impl Strategy<Value = Vec<Token<K>>> {
    let token = |(key, value): (String, Option<String>)| match value {
        Some(value) => Token::Add(K::key(&key).unwrap(), K::value(&value, &scope()).unwrap()),
        None => Token::parse(&format!("{key}!"), &scope()).unwrap(),
    };
    prop::collection::vec((keys, prop::option::of(values)).prop_map(token), 0..10)
}

fn holds<K: Kind>(stored: &Table<K>, tokens: &[Token<K>], other: &Table<K>) {
    let merged = merge(stored, tokens);
    assert_eq!(merge(&merged.table, tokens).table, merged.table, "merging twice equals merging once");

    for removals_first in [true, false] {
        let mut moved = tokens.to_vec();
        moved.sort_by_key(|token| matches!(token, Token::Add(..)) == removals_first);
        let again = merge(stored, &moved);
        assert_eq!((&again.table, &again.report), (&merged.table, &merged.report), "removals commute with adds");
    }

    let printed: std::collections::BTreeSet<_> = merged.table.keys().map(ToString::to_string).collect();
    assert_eq!(printed.len(), merged.table.len(), "one row for each identity");
    for (key, value) in stored.iter().filter(|(key, _)| tokens.iter().all(|token| !token.keys().contains(key))) {
        assert_eq!(merged.table.get(key), Some(value), "a row that no token names is unchanged");
    }
    for (key, old) in merged.teardown() {
        assert!(merged.table.get(key) != Some(old) && stored.get(key) == Some(old), "only what goes is torn down");
    }
    let gone = stored.iter().filter(|(key, value)| merged.table.get(key) != Some(value));
    assert!(gone.eq(merged.teardown()), "all that goes is torn down");

    let retyped = |token: &Token<K>| Token::<K>::parse(&token.print(&scope()), &scope()).unwrap();
    for key in stored.keys() {
        let mut expected = stored.clone();
        expected.remove(key);
        assert_eq!(merge(stored, &[retyped(&Token::removal(key))]).table, expected, "a printed token removes one row");
    }

    let reached = merge(stored, &diff::<K>(stored, other).iter().map(retyped).collect::<Vec<_>>());
    assert_eq!((&reached.table, &reached.warnings.0[..]), (other, &[][..]), "the diff leads to the other map");
}

macro_rules! properties {
    ($($name:ident: $kind:ty, $keys:literal, $values:literal;)*) => {
        proptest! {
            #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

            $(#[test]
            fn $name(
                stored in table::<$kind>($keys, $values),
                tokens in tokens::<$kind>($keys, $values),
                other in table::<$kind>($keys, $values),
            ) {
                holds::<$kind>(&stored, &tokens, &other);
            })*

            #[test]
            fn an_integration_token_names_at_most_one_row(text in "[ab@=!/#:]{0,7}") {
                if let Ok(token) = Token::<Integrations>::parse(&text, &scope()) {
                    prop_assert_eq!(token.keys().len(), 1);
                }
            }

            #[test]
            fn no_text_panics_a_parser(text in "\\PC{0,12}|[a1@=!/#:.*\\[\\]-]{0,12}") {
                $(let _ = Token::<$kind>::parse(&text, &scope());)*
            }
        }
    };
}

properties! {
    integrations: Integrations, "db|Db|db2|pg|auto", "(team/|other/)?(pg|auto)(@prod|@test)|pg(#sql)?|@pg|auto(:pg)?|dedicated";
    hosts: Hosts, "(a|A|b|\\*\\.a)\\.com\\.?(/api|/API|/api/v1)?/?", "(web|api)(:80|:81)?";
    ports: Ports, "(127\\.0\\.0\\.1:|\\[::1\\]:)?(53|80)(/tcp|/udp|/UDP)?", "(web|dns):(53|80)";
    vars: Vars, "K|k|K2|_", "[a=!@ ]{0,3}";
}
