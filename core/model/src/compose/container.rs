//! The service keys that pass straight into a container-create request.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::api::{self, Row, addresses, dictionary, duration, filled, flag, integer, size, word, words};
use super::field::Field;
use super::tree::Data;
use super::{ApiFields, resources, scalars};
use crate::files::Files;

pub(super) const CONFIG: &[Row] = &[
    ("command", "Cmd", command),
    ("domainname", "Domainname", word),
    ("entrypoint", "Entrypoint", command),
    ("healthcheck", "Healthcheck", healthcheck),
    ("hostname", "Hostname", word),
    ("stdin_open", "OpenStdin", flag),
    ("stop_grace_period", "StopTimeout", |field| Some((field.nanoseconds()? / 1_000_000_000).into())),
    ("stop_signal", "StopSignal", word),
    ("tty", "Tty", flag),
    ("user", "User", word),
    ("working_dir", "WorkingDir", word),
];

pub(super) const HOST_CONFIG: &[Row] = &[
    ("annotations", "Annotations", dictionary),
    ("cap_add", "CapAdd", words),
    ("cap_drop", "CapDrop", words),
    ("cgroup", "CgroupnsMode", |field| field.one_of(&["host", "private"]).map(Into::into)),
    ("cgroup_parent", "CgroupParent", word),
    ("cpu_count", "CpuCount", integer),
    ("cpu_percent", "CpuPercent", |field| filled(i64::from(field.integer::<u8>()?) * 100)),
    ("cpu_period", "CpuPeriod", integer),
    ("cpu_quota", "CpuQuota", integer),
    ("cpu_rt_period", "CpuRealtimePeriod", integer),
    ("cpu_rt_runtime", "CpuRealtimeRuntime", integer),
    ("cpu_shares", "CpuShares", integer),
    ("cpus", "NanoCpus", resources::cpus),
    ("cpuset", "CpusetCpus", word),
    ("device_cgroup_rules", "DeviceCgroupRules", words),
    ("dns", "Dns", addresses),
    ("dns_opt", "DnsOptions", words),
    ("dns_search", "DnsSearch", words),
    ("external_links", "Links", external_links),
    ("extra_hosts", "ExtraHosts", |field| filled(extra_hosts(field))),
    ("group_add", "GroupAdd", words),
    ("init", "Init", flag),
    ("isolation", "Isolation", word),
    ("logging", "LogConfig", |field| {
        api::object(field, &[("driver", "Type", word), ("options", "Config", dictionary)])
    }),
    ("mem_limit", "Memory", size),
    ("mem_reservation", "MemoryReservation", size),
    ("mem_swappiness", "MemorySwappiness", swappiness),
    ("memswap_limit", "MemorySwap", size),
    ("oom_kill_disable", "OomKillDisable", flag),
    ("oom_score_adj", "OomScoreAdj", integer),
    ("pids_limit", "PidsLimit", integer),
    ("privileged", "Privileged", flag),
    ("read_only", "ReadonlyRootfs", flag),
    ("restart", "RestartPolicy", restart),
    ("runtime", "Runtime", word),
    ("shm_size", "ShmSize", size),
    ("storage_opt", "StorageOpt", dictionary),
    ("sysctls", "Sysctls", dictionary),
    ("tmpfs", "Tmpfs", tmpfs),
    ("ulimits", "Ulimits", ulimits),
    ("userns_mode", "UsernsMode", word),
    ("uts", "UTSMode", word),
];

const HEALTHCHECK: &[Row] = &[
    ("test", "Test", health_test),
    ("interval", "Interval", duration),
    ("timeout", "Timeout", duration),
    ("start_period", "StartPeriod", duration),
    ("start_interval", "StartInterval", duration),
    ("retries", "Retries", |field| filled(field.integer::<u32>()?)),
];

/// A list of arguments. One that is unknown leaves the whole out.
fn arguments(field: Field<'_>) -> Option<Value> {
    let texts: Vec<_> = field.list().map(Field::text).collect();
    texts.into_iter().collect()
}

fn command(field: Field<'_>) -> Option<Value> {
    if matches!(field.data(), Data::List(_)) {
        return arguments(field);
    }
    let line = field.parse("a list, or text whose quotes are closed and hold any `(`", scalars::command_line)?;
    if line.cut {
        field.warn(
            "ends at its first `;`, `&`, `|`, `<` or `>`, since no shell reads it",
            "To run the rest too, write it as `[sh, -c, '…']`.",
        );
    }
    Some(line.words.into())
}

fn healthcheck(field: Field<'_>) -> Option<Value> {
    let (mut check, [disable]) = api::split(field, HEALTHCHECK, ["disable"]);
    if disable.flag() == Some(true) {
        check.insert("Test".into(), json!(["NONE"]));
    }
    if !field.get("start_period").is_set() {
        field.get("start_interval").inconsistent("needs `start_period`", "Add `start_period`, or remove it.");
    }
    filled(check)
}

fn health_test(field: Field<'_>) -> Option<Value> {
    if !matches!(field.data(), Data::List(_)) {
        return Some(json!(["CMD-SHELL", field.text()?]));
    }
    field.list().next()?.one_of(&["CMD", "CMD-SHELL", "NONE"])?;
    arguments(field)
}

fn restart(field: Field<'_>) -> Option<Value> {
    field.word()?;
    field.parse("`no`, `always`, `unless-stopped`, `on-failure` or `on-failure:COUNT`", |text| {
        let (name, count) = match text.split_once(':') {
            Some((name @ "on-failure", count)) => (name, count.parse().ok()?),
            _ => (text, 0),
        };
        restart_policy(name, count)
    })
}

pub(super) fn restart_policy(condition: &str, attempts: u32) -> Option<Value> {
    let name = match condition {
        "no" | "none" => "no",
        "always" | "any" => "always",
        "on-failure" | "unless-stopped" => condition,
        _ => return None,
    };
    Some(json!({"Name": name, "MaximumRetryCount": attempts}))
}

fn swappiness(field: Field<'_>) -> Option<Value> {
    let value = filled(field.integer::<i64>()?);
    if value.is_none() {
        field.ignore("Compose takes 0 for \"not set\". Write 1, or set `memswap_limit` to `mem_limit`.");
    }
    value
}

fn tmpfs(field: Field<'_>) -> Option<Value> {
    let mounts = field.words();
    filled(mounts.iter().map(|mount| mount.split_once(':').unwrap_or((mount, ""))).collect::<Value>())
}

fn ulimits(field: Field<'_>) -> Option<Value> {
    let limits: BTreeMap<_, _> = field.entries().filter(|(name, _)| !name.starts_with("x-")).collect();
    let limit = |(name, limit): (&str, Field<'_>)| {
        let bounds = match limit.data() {
            Data::Map(_) => limit.keys(["soft", "hard"]),
            _ => [limit; 2],
        };
        limit.require("soft");
        limit.require("hard");
        let [soft, hard] = bounds.map(Field::integer::<i64>);
        Some(json!({"Name": name, "Soft": soft?, "Hard": hard?}))
    };
    filled(limits.into_iter().filter_map(limit).collect::<Vec<_>>())
}

fn external_links(field: Field<'_>) -> Option<Value> {
    let link = |link: String| if link.contains(':') { link } else { format!("{link}:{link}") };
    filled(field.words().into_iter().map(link).collect::<Vec<_>>())
}

/// As `host:address`, by host. One host's addresses keep their order.
pub(super) fn extra_hosts(field: Field<'_>) -> Vec<String> {
    let mut pairs = IndexSet::new();
    for (host, addresses) in field.entries().collect::<BTreeMap<_, _>>() {
        let pair = |address: &str| {
            let address = address.trim_start_matches('[').trim_end_matches(']');
            (!host.is_empty() && !host.contains(':') && !address.is_empty()).then(|| format!("{host}:{address}"))
        };
        let counted = addresses.list().take_while(|address| address.spend(host.len()).is_some());
        pairs.extend(counted.filter_map(|address| address.parse("`host=address`", pair)));
    }
    pairs.into_iter().collect()
}

/// `security_opt`, two of whose options are the client's work and not the engine's.
pub(super) fn security(field: Field<'_>, files: &dyn Files) -> ApiFields {
    let mut fields = ApiFields::new();
    let mut options = IndexSet::new();
    for entry in field.list() {
        let Some(text) = entry.text() else { continue };
        match text.split_once('=').or_else(|| text.split_once(':')) {
            Some(("systempaths", "unconfined")) => {
                fields.extend(["MaskedPaths", "ReadonlyPaths"].map(|name| (name.into(), json!([]))));
            }
            Some(("seccomp", path)) if !matches!(path, "unconfined" | "builtin") => {
                options.extend(seccomp_profile(entry, path, files).map(|profile| format!("seccomp={profile}")));
            }
            None if text != "no-new-privileges" => {
                entry.inconsistent(&format!("cannot be {}", entry.quoted()), "Write `name=value`.");
            }
            _ => drop(options.insert(text.to_string())),
        }
    }
    fields.extend(filled(Vec::from_iter(options)).map(|options| ("SecurityOpt".into(), options)));
    fields
}

fn seccomp_profile(entry: Field<'_>, path: &str, files: &dyn Files) -> Option<Value> {
    let path = entry.item()?.with(Data::Text(entry.scalar()?.part(path)));
    let (_, text) = path.field().read(files, true)?;
    let invalid = |error: serde_json::Error| {
        entry.invalid("names a profile that is not JSON", &format!("Mend line {} of the profile.", error.line()));
    };
    serde_json::from_str(&text).map_err(invalid).ok()
}
