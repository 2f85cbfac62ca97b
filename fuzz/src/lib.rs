//! What must hold of each parser, whatever its input. The files in `seeds` are starting points and past findings.

#[expect(dead_code, reason = "only the codec is fuzzed")]
#[path = "../../provider/src/plugin/value.rs"]
mod value;

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fmt::{Debug, Display};
use std::str::FromStr;

use plugwire::*;
use plugwire_model::compose;
use plugwire_model::identity::{Address, Party, Reference, Scope};
use plugwire_model::inventory::Inventory;
use plugwire_model::needs::Need;
use plugwire_model::record::{Record, Records};
use plugwire_model::rows::{Hosts, Integrations, Kind, Ports, Table, Token, Vars, merge};
use plugwire_model::world::World;
use serde_json::json;

use value::Value;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 6] = [
    ("tokens", tokens),
    ("references", references),
    ("codec", codec),
    ("interpolation", interpolation),
    ("record", record),
    ("c", c),
];

fn scope() -> Scope {
    Scope { tenant: "red".parse().unwrap(), environment: "prod".parse().unwrap() }
}

/// A token on each line. Any that is printed reads back the same, and a merge can be repeated.
fn tokens(data: &[u8]) {
    fn of<K: Kind + PartialEq + Debug>(text: &str) {
        let tokens: Vec<_> = text.lines().filter_map(|line| Token::<K>::parse(line, &scope()).ok()).collect();
        for token in &tokens {
            assert_eq!(Token::parse(&token.print(&scope()), &scope()).as_ref(), Ok(token));
        }
        let once = merge(&Table::<K>::new(), &tokens).table;
        assert_eq!(merge(&once, &tokens).table, once);
    }
    let text = String::from_utf8_lossy(data);
    [of::<Integrations>, of::<Hosts>, of::<Ports>, of::<Vars>].iter().for_each(|check| check(&text));
}

fn references(data: &[u8]) {
    fn reads_back<T: FromStr + Display + PartialEq + Debug>(text: &str) {
        if let Ok(value) = text.parse::<T>() {
            assert_eq!(value.to_string().parse().ok(), Some(value));
        }
    }
    let text = String::from_utf8_lossy(data);
    [reads_back::<Reference>, reads_back::<Address>, reads_back::<Party>, reads_back::<Need>]
        .iter()
        .for_each(|check| check(&text));
    if let Ok(reference) = Reference::parse(&text, &scope()) {
        assert_eq!(Reference::parse(&reference.relative_to(&scope()), &scope()), Ok(reference));
    }
}

fn codec(data: &[u8]) {
    if let Ok(value) = Value::decode(data) {
        assert_eq!(Value::decode(&value.clone().encode()).unwrap(), value);
    }
}

/// The first line is a value in the Compose file, and the rest is `.env`. No message may show a variable's value.
fn interpolation(data: &[u8]) {
    const SECRET: &str = "kept-out-of-messages";
    let text = String::from_utf8_lossy(data);
    let (value, dotenv) = text.split_once('\n').unwrap_or((&text, ""));
    let file = json!({"services": {"web": {"image": "web", "environment": {"IT": value}, "ports": [value], "volumes": [value]}}});
    let files = BTreeMap::from([("compose.yaml".to_owned(), file.to_string()), (".env".into(), dotenv.into())]);
    let variables = [("A".into(), format!("${{B}}{SECRET}")), ("E".into(), String::new())].into();
    let options =
        compose::Options { files: &[], project_name: "app", profiles: &[], variables: &variables, open: false };
    let said = compose::load(&files, options).map_or_else(|errors| errors, |project| project.warnings).to_string();
    assert!(text.contains(SECRET) || !said.contains(SECRET), "{said}");
}

fn record(data: &[u8]) {
    let Ok(record) = Record::parse("a test", &String::from_utf8_lossy(data)) else { return };
    assert_eq!(Record::parse("a test", &json!(record).to_string()).as_ref(), Ok(&record));
    let mut records = Records::default();
    record.body.into_iter().for_each(|body| records.insert(body));
    Inventory::of(&records, &World::default());
}

/// The first byte chooses the function.
#[allow(unsafe_code)]
fn c(data: &[u8]) {
    let calls = [
        plugwire_parse_token,
        plugwire_diff,
        plugwire_merge,
        plugwire_check_required,
        plugwire_validate_folder,
        plugwire_footprint,
        plugwire_plan,
        plugwire_impact,
        plugwire_check_consent,
        plugwire_receipt,
    ];
    let Some((choice, Ok(request))) = data.split_first().map(|(choice, rest)| (choice, CString::new(rest))) else {
        return;
    };
    let mut reply = std::ptr::null_mut();
    // SAFETY: the request is a C string, and the reply is read before it is freed.
    let (status, parsed) = unsafe {
        let status = calls[usize::from(choice.wrapping_sub(b'0')) % calls.len()](request.as_ptr(), &mut reply);
        let parsed = serde_json::from_slice::<serde_json::Value>(CStr::from_ptr(reply).to_bytes());
        plugwire_free(reply);
        (status, parsed)
    };
    assert_ne!(status, PlugwireStatus::Panic);
    assert_eq!(parsed.unwrap()["ok"], status == PlugwireStatus::Ok);
}

#[test]
fn every_seed_and_finding_passes() {
    for (name, target) in TARGETS {
        let files = std::fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(
            files.map(|file| target(&std::fs::read(file.unwrap().path()).unwrap())).count() > 0,
            "{name} has no seed"
        );
    }
}
