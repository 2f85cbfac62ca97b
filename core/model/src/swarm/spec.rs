//! From a container-create request to the specification of a service.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Deploy, fit, is_local};
use crate::compose::parse_size;
use crate::world::label;

/// The label that remembers how many replicas a stopped service has.
pub const REPLICAS: &str = "plugwire.replicas";
/// No node meets this, which is the only way to stop a global service.
pub const STOPPED: &str = "node.id==stopped";
/// Lets `docker stack ps` and its kin find an app's services.
const STACK: &str = "com.docker.stack.namespace";
const SECOND: i64 = 1_000_000_000;
const BRACES: (&str, &str) = ("{{", "{{\"{{\"}}");

/// Fields that a task takes as they are, with its names for them.
const PASSED: [(&str, &str); 16] = [
    ("CapAdd", "CapabilityAdd"),
    ("CapDrop", "CapabilityDrop"),
    ("Cmd", "Args"),
    ("Entrypoint", "Command"),
    ("GroupAdd", "Groups"),
    ("Healthcheck", "Healthcheck"),
    ("Hostname", "Hostname"),
    ("Init", "Init"),
    ("Isolation", "Isolation"),
    ("OpenStdin", "OpenStdin"),
    ("ReadonlyRootfs", "ReadOnly"),
    ("StopSignal", "StopSignal"),
    ("Sysctls", "Sysctls"),
    ("Tty", "TTY"),
    ("Ulimits", "Ulimits"),
    ("User", "User"),
];
const REWRITTEN: [&str; 13] = [
    "Dns",
    "DnsOptions",
    "DnsSearch",
    "ExtraHosts",
    "LogConfig",
    "Memory",
    "MemoryReservation",
    "NanoCpus",
    "PidsLimit",
    "RestartPolicy",
    "ShmSize",
    "StopTimeout",
    "WorkingDir",
];

/// Whether [`service_spec`] carries this field of a request over.
pub(super) fn takes(field: &str, value: &Value) -> bool {
    match field {
        "Tmpfs" => entries(value).all(|(target, options)| tmpfs(target, options).is_some()),
        _ => REWRITTEN.contains(&field) || PASSED.iter().any(|(name, _)| *name == field),
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Swarm reads variables and mounts as templates. This keeps every text in the value as it is.
pub fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => text.replace(BRACES.0, BRACES.1).into(),
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), literal(value))).collect(),
        other => other.clone(),
    }
}

/// A service's variables, as its tasks get them.
pub fn environment(spec: &Value) -> Vec<String> {
    let entries = items(&spec["TaskTemplate"]["ContainerSpec"]["Env"]).filter_map(Value::as_str);
    entries.map(|entry| entry.replace(BRACES.1, BRACES.0)).collect()
}

/// Whether its tasks have data that is on one node alone, in a volume or a host path.
pub fn keeps_data(spec: &Value) -> bool {
    let is_data = |mount: &Value| {
        let driver = &mount["VolumeOptions"]["DriverConfig"];
        match (mount["Type"].as_str(), mount["Source"].as_str()) {
            (Some("volume"), _) => is_local(&json!({"Driver": driver["Name"], "DriverOpts": driver["Options"]})),
            (Some("bind"), Some(path)) => mount["ReadOnly"] != true && crate::plan::holds_data(path),
            _ => false,
        }
    };
    spec["Mode"].get("Global").is_none() && items(&spec["TaskTemplate"]["ContainerSpec"]["Mounts"]).any(is_data)
}

/// Whether Swarm lets a task that has ended well rest.
pub fn may_end(spec: &Value) -> bool {
    spec["TaskTemplate"]["RestartPolicy"]["Condition"].as_str().is_some_and(|condition| condition != "any")
}

/// `None` for an option that a service's mount does not have.
fn tmpfs(target: &str, options: &Value) -> Option<Value> {
    let mut settings = Map::new();
    for option in
        options.as_str()?.split(',').filter(|option| !["", "rw", "noexec", "nosuid", "nodev"].contains(option))
    {
        match option.split_once('=')? {
            ("size", size) => settings.insert("SizeBytes".into(), parse_size(size)?.into()),
            ("mode", mode) => settings.insert("Mode".into(), u32::from_str_radix(mode, 8).ok()?.into()),
            _ => return None,
        };
    }
    Some(json!({"Type": "tmpfs", "Target": target, "TmpfsOptions": settings}))
}

fn container_spec(request: &Value, image: &str) -> Value {
    let host = &request["HostConfig"];
    let passed = PASSED.iter().filter_map(|(from, to)| Some((*to, request.get(from).or(host.get(from))?.clone())));
    let mut spec: Value = passed.collect();
    // An empty list cannot switch the image's entry point off there. A command in its place does.
    if spec["Command"] == json!([]) {
        spec["Command"] = spec["Args"].take();
    }
    let shm = host
        .get("ShmSize")
        .map(|size| json!({"Type": "tmpfs", "Target": "/dev/shm", "TmpfsOptions": {"SizeBytes": size}}));
    let in_memory = entries(&host["Tmpfs"]).filter_map(|(target, options)| tmpfs(target, options)).chain(shm);
    let hosts = items(&host["ExtraHosts"]).filter_map(|entry| entry.as_str()?.split_once(':'));
    // A task's container must not pass for one that Plugwire made on that node's own engine.
    let labels = entries(&request["Labels"]).filter(|(name, _)| !name.starts_with("plugwire.") && *name != label::HASH);
    let rewritten = json!({
        "Image": image,
        "Dir": request["WorkingDir"],
        "Env": literal(&request["Env"]),
        "Labels": labels.collect::<BTreeMap<_, _>>(),
        "Mounts": literal(&items(&host["Mounts"]).cloned().chain(in_memory).collect()),
        "StopGracePeriod": request["StopTimeout"].as_i64().map(|seconds| seconds.saturating_mul(SECOND)),
        "Hosts": hosts.map(|(name, address)| format!("{address} {name}")).collect::<Vec<_>>(),
        "DNSConfig": {"Nameservers": host["Dns"], "Search": host["DnsSearch"], "Options": host["DnsOptions"]},
    });
    entries(&rewritten).for_each(|(key, value)| spec[key] = value.clone());
    spec
}

fn restart_policy(policy: &Value, deploy: &Deploy) -> Value {
    // Only a policy that restarts a task also moves it off a lost node, so that is the default here.
    let condition = match policy["Name"].as_str() {
        Some("on-failure") => "on-failure",
        _ if deploy.is_job => "none",
        Some("no") => "none",
        _ => "any",
    };
    let mut policy = json!({"Condition": condition, "MaxAttempts": policy["MaximumRetryCount"], "Delay": SECOND});
    deploy.cluster.restart.iter().for_each(|(key, value)| policy[key] = value.clone());
    policy
}

fn ports(bindings: &Value) -> Vec<Value> {
    let of_port = |(name, bindings): (&String, &Value)| {
        let (target, protocol) = name.split_once('/').unwrap_or_default();
        let number = |text: &str| text.parse::<u16>().ok();
        let port = |binding: &Value| {
            json!({
                "Protocol": protocol, "PublishMode": "host", "TargetPort": number(target), "PublishedPort": binding["HostPort"].as_str().and_then(number),
            })
        };
        items(bindings).map(port).collect::<Vec<_>>()
    };
    entries(bindings).flat_map(of_port).collect()
}

/// All but its networks, configs and secrets, which go by the cluster's ids.
pub fn service_spec(name: &str, request: &Value, image: &str, deploy: &Deploy) -> Value {
    let (host, cluster) = (&request["HostConfig"], &deploy.cluster);
    let mut labels = request["Labels"].clone();
    cluster.labels.iter().for_each(|(name, value)| labels[name] = json!(value));
    labels[REPLICAS] = json!(deploy.replicas.to_string());
    deploy.door.iter().for_each(|door| labels[label::DOOR] = json!(door));
    request["Labels"].get(label::PROJECT).into_iter().for_each(|project| labels[STACK] = project.clone());
    let spread: Vec<_> = cluster.spread.iter().map(|label| json!({"Spread": {"SpreadDescriptor": label}})).collect();
    json!({
        "Name": fit(name),
        "Labels": labels,
        "Mode": if cluster.global { json!({"Global": {}}) } else { json!({"Replicated": {"Replicas": deploy.replicas}}) },
        // Only a change of networks is made in place, and an old task must not keep one that was taken away.
        "UpdateConfig": {"Parallelism": 0, "Order": "stop-first"},
        "EndpointSpec": {"Mode": "dnsrr", "Ports": ports(&host["PortBindings"])},
        "TaskTemplate": {
            "ContainerSpec": container_spec(request, image),
            "RestartPolicy": restart_policy(&host["RestartPolicy"], deploy),
            "Placement": {"Constraints": cluster.constraints, "Preferences": spread, "MaxReplicas": cluster.most_per_node},
            "LogDriver": host.get("LogConfig").map(|log| json!({"Name": log["Type"], "Options": log["Config"]})),
            "Resources": {
                "Limits": {"NanoCPUs": host["NanoCpus"], "MemoryBytes": host["Memory"], "Pids": host["PidsLimit"]},
                "Reservations": {"NanoCPUs": cluster.reserved_cpus, "MemoryBytes": host["MemoryReservation"]},
            },
        },
    })
}

/// What `docker service update` and `scale` commonly change. It names each field, since engines add others.
pub fn fingerprint(spec: &Value) -> Value {
    let (task, resources) = (&spec["TaskTemplate"], &spec["TaskTemplate"]["Resources"]);
    let container = &task["ContainerSpec"];
    let of_each =
        |list: &Value, fields: [&str; 2]| items(list).map(|item| fields.map(|it| item[it].clone())).collect::<Vec<_>>();
    let replicas = spec["Mode"]["Replicated"]["Replicas"]
        .as_u64()
        .filter(|count| *count > 0)
        .map(|count| json!(count.to_string()));
    json!([
        (["Image", "Command", "Args", "Env", "User", "Dir", "ReadOnly", "CapabilityAdd"]
            .map(|field| &container[field])),
        (["Limits", "Reservations"]
            .map(|kind| ["NanoCPUs", "MemoryBytes"].map(|field| resources[kind][field].as_i64().unwrap_or(0)))),
        of_each(&container["Mounts"], ["Source", "Target"]),
        of_each(&container["Secrets"], ["SecretID", "SecretName"]),
        of_each(&container["Configs"], ["ConfigID", "ConfigName"]),
        of_each(&spec["EndpointSpec"]["Ports"], ["PublishedPort", "TargetPort"]),
        items(&task["Placement"]["Constraints"]).filter(|constraint| *constraint != STOPPED).collect::<Vec<_>>(),
        task["RestartPolicy"]["Condition"],
        replicas.as_ref().unwrap_or(&spec["Labels"][REPLICAS]),
    ])
}
