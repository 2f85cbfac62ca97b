//! The same projects run by Docker Compose and by Plugwire, compared as the engine sees them.

use std::collections::BTreeSet;
use std::fs;

use plugwire_model::yaml;
use plugwire_tests::{Cli, Output, Running, Workspace, differences, repo_path};
use serde_json::{Value, json};

use crate::stack::*;

const REFUSED: [&str; 8] = [
    "credential_spec",
    "models",
    "post_start",
    "pre_start",
    "pre_stop",
    "provider",
    "pull_refresh_after",
    "use_api_socket",
];

/// The loader's own tests cover what these become in a request.
const NOT_RUNNABLE: [(&str, &str); 10] = [
    ("annotations", "needs Docker Engine 24"),
    ("blkio_config", "needs a known block device, or a kernel with I/O weights"),
    ("cgroup_parent", "would leave a cgroup outside the test engine's own"),
    ("cpu_count", "needs Windows"),
    ("cpu_percent", "needs Windows"),
    ("cpu_rt_period", "needs an engine with a real-time budget"),
    ("cpu_rt_runtime", "needs an engine with a real-time budget"),
    ("gpus", "needs a GPU"),
    ("privileged", "needs every capability, which a test run in a container may lack"),
    ("storage_opt", "needs XFS with project quotas"),
];

/// Runs Docker Compose in a folder of the workspace.
#[track_caller]
pub fn compose(stack: &Stack, folder: &str, arguments: &[&str]) -> Output {
    let mut command = stack.bed.command("docker-compose");
    Running::start(command.current_dir(stack.ws.dir().join(folder)).args(arguments)).wait().ok()
}

/// Drops what means "not set", which clients spell in different ways.
fn without_blanks(value: Value) -> Value {
    let Value::Object(entries) = value else { return value };
    let blanks = [json!(null), json!(""), json!([]), json!(false), json!(0)];
    entries
        .into_iter()
        .map(|(key, value)| (key, without_blanks(value)))
        .filter(|(_, it)| !blanks.contains(it))
        .collect()
}

fn sorted(list: &Value) -> Value {
    json!(list.as_array().into_iter().flatten().filter_map(Value::as_str).collect::<BTreeSet<_>>())
}

/// A container's mounts by target. Where the folder's files and anonymous volumes lie differs by design.
fn mounts(found: &Value) -> Value {
    let describe = |mount: &Value| {
        let mut requests = found["HostConfig"]["Mounts"].as_array().into_iter().flatten();
        let request = requests.find(|request| request["Target"] == mount["Destination"]).unwrap_or(&Value::Null);
        json!({
            "Type": mount["Type"], "RW": mount["RW"],
            "Name": mount["Name"].as_str().filter(|_| mount["Destination"] != "/anonymous"),
            "Host": mount["Source"].as_str().filter(|path| path.starts_with("/etc/")).map(|path| json!([path, mount["Propagation"]])),
            "NoCopy": request["VolumeOptions"]["NoCopy"], "Size": request["TmpfsOptions"]["SizeBytes"],
        })
    };
    let all = found["Mounts"].as_array().unwrap().iter().map(|mount| (mount["Destination"].as_str().unwrap(), mount));
    // Compose copies an inline config or secret into the container, so those are compared by content.
    all.filter(|(target, _)| !target.starts_with("/run/secrets/")).map(|(target, it)| (target, describe(it))).collect()
}

fn describe(stack: &Stack, name: &str, mut found: Value) -> Value {
    let secrets = "cd /run/secrets && stat -c '%n %u:%g %a' * && cat *";
    let mounts = mounts(&found);
    let (mut config, mut host) = (found["Config"].take(), found["HostConfig"].take());
    let is_bookkeeping = |key: &str| key.starts_with("plugwire.") || key.starts_with("com.docker.compose.");
    let identity = ["project", "service", "container-number"].map(|key| format!("com.docker.compose.{key}"));
    config["Labels"].as_object_mut().unwrap().retain(|key, _| !is_bookkeeping(key) || identity.contains(key));
    config["Env"] = sorted(&config["Env"]);
    // These matter only to `docker run` in the foreground, and `Volumes` repeats the mounts.
    for key in ["AttachStdin", "AttachStdout", "AttachStderr", "StdinOnce", "Volumes"] {
        config[key].take();
    }
    // Compose 5 does not set it on Engine 20.10, so Plugwire's is checked by itself.
    config["MacAddress"].take();
    if config["Labels"]["made"] == "here" {
        config["Image"].take();
    }
    host["Binds"].take();
    host["Mounts"].take();
    for key in ["CapDrop", "ExtraHosts"] {
        host[key] = sorted(&host[key]);
    }
    host["Ulimits"].as_array_mut().into_iter().for_each(|limits| limits.sort_by_key(Value::to_string));
    let endpoint = |(network, endpoint): (&String, &Value)| {
        // A container's own name resolves without an alias. A link is an alias of the service that it names.
        let mut aliases = sorted(&endpoint["Aliases"]);
        aliases.as_array_mut().unwrap().retain(|alias| alias != name && alias != "origin");
        (network.clone(), json!({"Aliases": aliases, "IPAMConfig": endpoint["IPAMConfig"]["IPv4Address"]}))
    };
    let networks: Value = found["NetworkSettings"]["Networks"].as_object().unwrap().iter().map(endpoint).collect();
    without_blanks(json!({
        "Config": config, "HostConfig": host, "Mounts": mounts, "Networks": networks,
        "State": [found["State"]["Status"], found["State"]["ExitCode"]],
        "Secrets": name.contains("mounted").then(|| stack.sh(name, secrets).ok().stdout),
    }))
}

/// Every container by name, with names in the place of ids.
fn snapshot(stack: &Stack) -> Value {
    let names = stack.containers();
    let arguments: Vec<_> = ["container", "inspect"].into_iter().chain(names.iter().map(String::as_str)).collect();
    // The engine takes a capability with or without this prefix.
    let mut text = stack.bed.docker(&arguments).replace("\"CAP_", "\"");
    let parse = |text: &str| serde_json::from_str::<Vec<Value>>(text).unwrap();
    for (name, found) in names.iter().zip(parse(&text)) {
        let id = found["Id"].as_str().unwrap();
        text = text.replace(id, name).replace(&id[..12], name);
    }
    names.iter().zip(parse(&text)).map(|(name, found)| (name, describe(stack, name, found))).collect()
}

fn assert_same_containers(stack: &Stack, fixture: &str, count: usize) {
    copy_folder(&repo_path(&format!("tests/fixtures/compose/{fixture}")), stack.ws.dir());
    if fixture == "keys" {
        // Compose would need the buildx plugin to build it.
        let context = stack.ws.dir().join("keys/image");
        let options = ["--build-arg", "WORD=built", "--label", "made=here", context.to_str().unwrap()];
        stack.bed.docker(&[&["build", "-t", "keys-built"], &options[..]].concat());
    }
    compose(stack, fixture, &["up", "--detach"]);
    let expected = snapshot(stack);
    compose(stack, fixture, &["down", "--volumes", "--timeout", "0"]);
    stack.deploy(&[&app(fixture, &format!("source = \"./{fixture}\""))]);
    let found = differences("", &expected, &snapshot(stack));
    assert!(found.is_empty(), "{}", found.join("\n"));
    assert_eq!(stack.containers().len(), count);
}

#[test]
fn each_key_makes_the_container_that_compose_makes() {
    let stack = Stack::new(Cli::Tofu);
    stack.bed.docker(&["volume", "create", "outside"]);
    assert_same_containers(&stack, "keys", 11);
    assert_eq!(stack.cat("keys-published-1", "/sys/class/net/eth0/address"), "02:42:ac:11:00:77\n");
}

#[test]
fn services_relate_as_in_compose() {
    let stack = Stack::new(Cli::Terraform);
    stack.bed.docker(&["network", "create", "outside"]);
    stack.bed.docker(&["run", "-d", "--init", "--name=stranger", "--network=outside", "busybox:1.37", "sleep", "1d"]);
    assert_same_containers(&stack, "relations", 10);
    for name in ["server", "www", "origin", "guest", "relations-server-1"] {
        stack.sh("relations-client-1", &format!("ping -c 1 {name}")).ok();
    }
}

/// The service keys of the schema that Compose carries in its binary.
fn schema_keys() -> BTreeSet<String> {
    let binary = fs::read(repo_path(".tools/bin/docker-compose")).unwrap();
    let text = String::from_utf8_lossy(&binary);
    let start = text[..text.find(r#""$id": "compose_spec.json""#).unwrap()].rfind('{').unwrap();
    let schema: Value = serde_json::Deserializer::from_str(&text[start..]).into_iter().next().unwrap().unwrap();
    schema["$defs"]["service"]["properties"].as_object().unwrap().keys().cloned().collect()
}

fn entries(node: yaml::Node) -> Vec<(String, yaml::Node)> {
    let yaml::Value::Mapping(entries) = node.value else { panic!("{node:?} is no mapping") };
    entries.into_iter().collect()
}

#[test]
fn every_key_of_the_schema_is_run_refused_or_excused() {
    let mut covered: BTreeSet<_> =
        NOT_RUNNABLE.map(|(key, _)| key).into_iter().chain(REFUSED).map(String::from).collect();
    for fixture in ["keys", "relations"] {
        let text = fs::read_to_string(repo_path(&format!("tests/fixtures/compose/{fixture}/compose.yaml"))).unwrap();
        let services = entries(yaml::parse(fixture, &text).unwrap()).into_iter().find(|(key, _)| key == "services");
        covered.extend(entries(services.unwrap().1).into_iter().flat_map(|(_, it)| entries(it)).map(|(key, _)| key));
    }
    let schema = schema_keys();
    assert!(schema.len() >= 92, "{schema:?}");
    assert_eq!(schema.difference(&covered).collect::<Vec<_>>(), [""; 0]);

    let ws = Workspace::offline(Cli::Tofu);
    ws.write(
        "compose.yaml",
        format!("services:\n  web:\n    image: a\n{}", REFUSED.map(|key| format!("    {key}: x\n")).concat()),
    );
    let mut output = ws.plugwire(&["check"]).fails();
    for (key, line) in REFUSED.iter().zip(4..) {
        output = output.says(&format!("compose.yaml:{line}: `services.web.{key}` is not supported"));
    }
}

#[test]
fn previews_share_a_host_with_side_by_side() {
    let stack = Stack::new(Cli::Tofu);
    let fixed = "    container_name: shop\n    ports: ['9301:80']\n    volumes: ['data:/data']\n\
                 volumes: { data: { name: shop-data } }\nnetworks: { default: { name: shop-net } }";
    let main = tiny("main", fixed, "");
    let preview =
        |name: &str| tiny(name, fixed, &format!("side_by_side = true\nhosts = {{ \"{name}.test\" = \"web\" }}"));
    stack.deploy(&[&main, &preview("one"), &preview("two")]);
    stack.sh("shop", "touch /data/main").ok();
    for name in ["one", "two"] {
        let container = format!("{name}-web-1");
        assert_eq!(stack.page(&format!("{name}.test"), "/"), stack.id(&container)[..12]);
        assert_eq!(stack.bed.docker(&["port", &container]), "");
        assert_eq!(
            stack.sh(&container, "ls /data; wget -qO- http://shop/").ok().stdout.trim(),
            &stack.id(&container)[..12]
        );
    }
    assert!(stack.bed.docker(&["port", "shop"]).contains(":9301"));
}
