//! The merge at three sizes: in Rust, and through the C interface with its JSON both ways.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use plugwire::{PlugwireStatus, plugwire_free, plugwire_merge};
use plugwire_model::identity::Scope;
use plugwire_model::rows::{Integrations, Names, Rows, TokenTexts, Tokens, parse_table};
use serde_json::json;

/// As many tokens as rows, in no order: a quarter each repoint, remove, restate and add.
fn workload(size: usize) -> (Vec<(String, String)>, Vec<String>) {
    let stored = (0..size).map(|n| (format!("plug{n}"), format!("provider{}", n % 97))).collect();
    let token = |n: usize| match n % 4 {
        0 => format!("plug{n}=other"),
        1 => format!("plug{n}!"),
        2 => format!("plug{n}=provider{}", n % 97),
        _ => format!("new{n}=provider1"),
    };
    (stored, (0..size).map(|n| token(n * 7919 % size)).collect())
}

fn merges(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("merge");
    group.sample_size(20);
    for size in [1_000, 10_000, 100_000] {
        let ((stored, texts), scope) = (workload(size), Scope::default());
        let integrations = parse_table::<Integrations>(stored.iter().map(|(k, v)| (&**k, &**v)), &scope).unwrap();
        let rows = Rows { integrations, ..Rows::default() };
        let texts = TokenTexts { integrations: texts, ..TokenTexts::default() };
        let tokens = Tokens::parse(&texts, &Names::default(), &scope).unwrap();
        group.bench_function(BenchmarkId::new("rust", size), |run| {
            run.iter(|| black_box(&rows).merge(&tokens, true).unwrap())
        });

        let stored: Vec<_> =
            stored.iter().map(|(plug, provider)| json!({"plug": plug, "provider": provider})).collect();
        let request =
            CString::new(json!({"version": 1, "stored": {"integrations": stored}, "tokens": texts}).to_string())
                .unwrap();
        let through_c = || unsafe {
            let mut reply = std::ptr::null_mut();
            assert_eq!(plugwire_merge(request.as_ptr(), &mut reply), PlugwireStatus::Ok);
            plugwire_free(reply);
        };
        group.bench_function(BenchmarkId::new("c", size), |run| run.iter(through_c));
    }
}

criterion_group!(benches, merges);
criterion_main!(benches);
