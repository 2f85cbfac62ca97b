//! The pure core at several sizes, through the C interface with its JSON both ways. The merge also in Rust.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char};
use std::hint::black_box;
use std::time::Duration;

use criterion::{Bencher, BenchmarkId, Criterion, criterion_group, criterion_main};
use plugwire::{PlugwireStatus, plugwire_free, plugwire_impact, plugwire_merge, plugwire_validate_folder};
use plugwire_model::identity::Scope;
use plugwire_model::rows::{Integrations, Names, Rows, TokenTexts, Tokens, parse_table};
use serde_json::{Value, json};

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
        let request = json!({"version": 1, "stored": {"integrations": stored}, "tokens": texts});
        group.bench_function(BenchmarkId::new("c", size), through_c(plugwire_merge, &request));
    }
}

fn through_c(
    call: unsafe extern "C" fn(*const c_char, *mut *mut c_char) -> PlugwireStatus,
    request: &Value,
) -> impl Fn(&mut Bencher) {
    let request = CString::new(request.to_string()).unwrap();
    move |run| {
        run.iter(|| unsafe {
            let mut reply = std::ptr::null_mut();
            assert_eq!(call(request.as_ptr(), &mut reply), PlugwireStatus::Ok);
            plugwire_free(reply);
        })
    }
}

/// Each node is wired to two earlier ones, and the first is removed.
fn impacts(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("impact");
    group.sample_size(20);
    for size in [100, 1_000, 10_000] {
        let plug = |to: usize| json!({"provider": format!("n{to}"), "socket": "s", "required": true});
        let node = |n: usize| {
            let plugs =
                if n == 0 { json!({}) } else { json!({"a": plug((n - 1) / 2), "b": plug(n * 7919 % 10_007 % n)}) };
            (
                format!("n{n}"),
                json!({"id": n.to_string(), "health": "working", "plugs": plugs, "sockets": {"s": {"function": "it"}}}),
            )
        };
        let inventory = json!({"complete": true, "nodes": (0..size).map(node).collect::<Value>()});
        let request =
            json!({"version": 1, "inventory": inventory, "subject": "n0", "proposal": {"action": "remove"}, "now": 0});
        group.bench_function(BenchmarkId::new("c", size), through_c(plugwire_impact, &request));
    }
}

fn folders(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("validate_folder");
    group.sample_size(20);
    for (services, count) in [(5, 50), (50, 50), (5, 5_000)] {
        let service = |n| format!("  web{n}: {{ image: busybox, volumes: ['./site:/site:ro'] }}\n");
        let mut files: Value = (0..count).map(|n| (format!("site/{}/{n}.html", n % 50), format!("{n:4000}"))).collect();
        files["compose.yaml"] = format!("services:\n{}", (0..services).map(service).collect::<String>()).into();
        let id = BenchmarkId::new("c", format!("{services} services, {count} files"));
        group.bench_function(id, through_c(plugwire_validate_folder, &json!({"version": 1, "files": files})));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(500)).measurement_time(Duration::from_secs(2));
    targets = merges, impacts, folders
}
criterion_main!(benches);
