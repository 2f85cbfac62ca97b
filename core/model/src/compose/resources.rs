//! `deploy`, replicas, devices and block I/O: what a service may use of its host.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::api::{self, Row, dictionary, filled, integer, size, word, words};
use super::container::restart_policy;
use super::field::Field;
use super::tree::Data;
use super::{ApiFields, Cluster, UpdateOrder};

pub(super) const KEYS: [&str; 5] = ["blkio_config", "deploy", "devices", "gpus", "scale"];

const OWN_ROLLOUT: &str = "Plugwire replaces all replicas together, and rolls the whole app back. Remove it.";

const LIMITS: &[Row] = &[("cpus", "NanoCpus", cpus), ("memory", "Memory", size), ("pids", "PidsLimit", integer)];
const RESERVATIONS: &[Row] = &[("memory", "MemoryReservation", size)];
const RATE: &[Row] = &[("path", "Path", word), ("rate", "Rate", size)];
const WEIGHT: &[Row] = &[("path", "Path", word), ("weight", "Weight", integer)];
const BLKIO: &[Row] = &[
    ("weight", "BlkioWeight", integer),
    ("weight_device", "BlkioWeightDevice", |field| api::objects(field, WEIGHT)),
    ("device_read_bps", "BlkioDeviceReadBps", |field| api::objects(field, RATE)),
    ("device_read_iops", "BlkioDeviceReadIOps", |field| api::objects(field, RATE)),
    ("device_write_bps", "BlkioDeviceWriteBps", |field| api::objects(field, RATE)),
    ("device_write_iops", "BlkioDeviceWriteIOps", |field| api::objects(field, RATE)),
];
const DEVICE_REQUEST: &[Row] = &[
    ("driver", "Driver", word),
    ("count", "Count", |field| if field.text()?.eq_ignore_ascii_case("all") { filled(ALL) } else { integer(field) }),
    ("device_ids", "DeviceIDs", words),
    ("options", "Options", dictionary),
];
/// The count that asks for every device.
const ALL: i64 = -1;

pub(super) struct Deployment {
    pub replicas: usize,
    pub update_order: Option<UpdateOrder>,
    pub cluster: Cluster,
}

/// Reads [`KEYS`]. `host` already has the service's own limits and restart policy.
pub(super) fn read(service: Field<'_>, host: &mut ApiFields) -> Deployment {
    let [blkio, deploy, devices, gpus, scale] = KEYS.map(|key| service.get(key));
    let [replicas, resources, restart, update, rollback, ..] = deploy.keys([
        "replicas",
        "resources",
        "restart_policy",
        "update_config",
        "rollback_config",
        "mode",
        "endpoint_mode",
        "labels",
        "placement",
    ]);
    rollback.ignore(OWN_ROLLOUT);
    host.extend(api::split(blkio, BLKIO, []).0);
    host.extend(deploy_restart(restart).map(|policy| ("RestartPolicy".into(), policy)));

    let mut requests: Vec<_> = limits(resources, host).list().map(|request| device_request(request, None)).collect();
    let (mapped, named) = device_mappings(devices);
    requests.extend(filled(named).map(|names| json!({"Driver": "cdi", "DeviceIDs": names})));
    match gpus.data() {
        Data::Text(_) => {
            requests.extend(gpus.one_of(&["all"]).map(|_| json!({"Count": ALL, "Capabilities": [["gpu"]]})))
        }
        _ => requests.extend(gpus.list().map(|request| device_request(request, Some("gpu")))),
    }
    host.extend(filled(mapped).map(|mapped| ("Devices".into(), mapped)));
    host.extend(filled(requests).map(|requests| ("DeviceRequests".into(), requests)));

    Deployment {
        replicas: replica_count(scale, replicas),
        update_order: update_order(update),
        cluster: super::cluster::read(service),
    }
}

pub(super) fn cpus(field: Field<'_>) -> Option<Value> {
    // Compose works in single precision, which shows in what it sends.
    let count = |text: &str| text.parse::<f32>().ok().filter(|count| count.is_finite() && *count >= 0.0);
    filled((field.parse("a number of processors, such as `0.5`", count)? * 1e9) as i64)
}

/// Adds `deploy.resources` to `host`, and gives its device requests.
fn limits<'a>(resources: Field<'a>, host: &mut ApiFields) -> Field<'a> {
    let [limits, reservations] = resources.keys(["limits", "reservations"]);
    let (reserved, [devices, ..]) = api::split(reservations, RESERVATIONS, ["devices", "cpus", "generic_resources"]);

    for (mapping, rows, values) in
        [(limits, LIMITS, api::split(limits, LIMITS, []).0), (reservations, RESERVATIONS, reserved)]
    {
        for (key, name, _) in rows {
            let Some(value) = values.get(*name) else { continue };
            if host.insert(name.to_string(), value.clone()).is_some_and(|own| own != *value) {
                mapping.get(key).inconsistent("differs from the same limit outside `deploy`", "Remove one of the two.");
            }
        }
    }
    devices
}

fn deploy_restart(policy: Field<'_>) -> Option<Value> {
    let [condition, max_attempts, ..] = policy.keys(["condition", "max_attempts", "delay", "window"]);

    let attempts = max_attempts.integer().unwrap_or(0);
    if policy.is_set() && !condition.is_set() {
        policy.warn("has no `condition`, so the service is never restarted", "Add `condition: any` or `on-failure`.");
        return restart_policy("no", 0);
    }
    let value = condition.parse("`none`, `on-failure` or `any`", |text| restart_policy(text, attempts))?;
    if attempts > 0 && value["Name"] != "on-failure" {
        max_attempts.inconsistent("works only with `condition: on-failure`", "Change the condition, or remove it.");
    }
    Some(value)
}

fn update_order(update: Field<'_>) -> Option<UpdateOrder> {
    let [order, others @ ..] =
        update.keys(["order", "parallelism", "delay", "failure_action", "monitor", "max_failure_ratio"]);
    others.into_iter().for_each(|field| field.ignore(OWN_ROLLOUT));
    order.choice(&[("start-first", UpdateOrder::StartFirst), ("stop-first", UpdateOrder::StopFirst)])
}

fn replica_count(scale: Field<'_>, replicas: Field<'_>) -> usize {
    match (scale.integer::<usize>(), replicas.integer()) {
        (Some(one), Some(other)) if one != other => {
            scale.inconsistent("differs from `deploy.replicas`", "Remove one of the two.");
            one
        }
        (one, other) => one.or(other).unwrap_or(1),
    }
}

fn device_request(request: Field<'_>, implied: Option<&str>) -> Value {
    let (mut fields, [capabilities]) = api::split(request, DEVICE_REQUEST, ["capabilities"]);
    if implied.is_none() {
        request.require("capabilities");
    }
    match (request.get("count").is_set(), request.get("device_ids").is_set()) {
        (true, true) => request.invalid("has both `count` and `device_ids`", "Remove one of the two."),
        (false, false) => drop(fields.insert("Count".into(), ALL.into())),
        _ => {}
    }
    let mut capabilities = capabilities.words();
    capabilities.extend(implied.map(Into::into));
    fields.insert("Capabilities".into(), json!([capabilities]));
    fields.into()
}

/// The device files to map, and the Container Device Interface names to request.
fn device_mappings(devices: Field<'_>) -> (Vec<Value>, Vec<&str>) {
    let by_target: IndexMap<_, _> =
        devices.list().filter_map(device).map(|[source, target, access]| (target, (source, access))).collect();
    let (mut mapped, mut named) = (Vec::new(), Vec::new());
    for (target, (source, access)) in by_target {
        if source == target && !source.starts_with('/') && source.contains('=') {
            named.push(source);
        } else {
            mapped.push(json!({"PathOnHost": source, "PathInContainer": target, "CgroupPermissions": access}));
        }
    }
    (mapped, named)
}

/// A device's source, target and permissions.
fn device(entry: Field<'_>) -> Option<[&str; 3]> {
    let [source, target, access] = match entry.data() {
        Data::Map(_) => {
            entry.require("source");
            entry.keys(["source", "target", "permissions"]).map(Field::text)
        }
        _ => entry.parse("`source[:target[:permissions]]`", |text| {
            let mut parts = text.split(':');
            let fields = [parts.next().filter(|source| !source.is_empty()), parts.next(), parts.next()];
            (fields[0].is_some() && parts.next().is_none()).then_some(fields)
        })?,
    };
    Some([source?, target.filter(|target| !target.is_empty()).or(source)?, access.unwrap_or("rwm")])
}
