//! The edge is the permission, shown with real connections from inside containers.

use plugwire_tests::Cli;

use crate::edges::{TO_KV, file_provider};
use crate::stack::*;

const ADDRESSES: &str = r#"ip -o -4 address show scope global | awk '{ sub("/.*", "", $4); printf "%s ", $4 }'"#;

#[test]
fn only_an_edge_opens_a_path() {
    let stack = Stack::new(Cli::Tofu);
    let routed = |name: &str| format!("hosts = {{ \"{name}.test\" = \"web\" }}");
    let with_worker = "  worker: { extends: web }";
    let only_web = files(&[("compose.yaml", &tiny_compose(with_worker)), ("kv.plug.yaml", "services: [web]")]);
    let provider =
        file_provider("kv", "").replace("volumes: { data: }", &format!("{with_worker}\\nvolumes: {{ data: }}"));
    let one = app("one", &format!("{only_web}\n{TO_KV}\n{}", routed("one")));
    stack.deploy(&[&provider, &one, &tiny("two", "", &format!("{TO_KV}\n{}", routed("two"))), &tiny("loner", "", "")]);

    let containers = ["kv-web-1", "kv-worker-1", "one-web-1", "one-worker-1", "two-web-1", "loner-web-1"];
    let allowed = [
        ("kv-web-1", "kv-worker-1"),
        ("one-web-1", "one-worker-1"),
        ("one-web-1", "kv-web-1"),
        ("two-web-1", "kv-web-1"),
    ];
    let hostname = |container: &str| stack.id(container)[..12].to_owned();
    let addresses = containers.map(|name| stack.sh(name, ADDRESSES).ok().stdout);
    let targets = format!("{} {} web worker", containers.join(" "), addresses.join(" "));
    for from in containers {
        // Each server answers with its hostname, so this lists whom the container reaches under any name or address.
        let probe = format!("for to in {targets}; do timeout 2 wget -qO- http://$to/ 2>/dev/null & done; wait");
        let answers = stack.sh(from, &probe).ok().stdout;
        for to in containers {
            let is_allowed = from == to || allowed.contains(&(from, to)) || allowed.contains(&(to, from));
            assert_eq!(answers.contains(&hostname(to)), is_allowed, "from {from} to {to}");
        }
        let own_web = from.replace("worker", "web");
        assert_eq!(stack.sh(from, "wget -qO- http://web/").ok().stdout.trim(), hostname(&own_web), "`web` in {from}");
    }
    assert_eq!(stack.env("one-worker-1", "KV_USER"), "");

    let gateway = stack.sh("plugwire-gateway", ADDRESSES).ok().stdout;
    let admin = format!("for to in {gateway}; do timeout 2 wget -qO- http://$to:2019/config/ 2>/dev/null & done; wait");
    assert_eq!(stack.sh("one-web-1", &admin).ok().stdout, "");
    assert_eq!(stack.page("one.test", "/"), hostname("one-web-1"));
}
