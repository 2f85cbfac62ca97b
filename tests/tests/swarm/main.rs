//! Plugwire on a Swarm of real engines. The tests of edges and isolation are the very ones that one engine passes.

#[path = "../e2e/edges.rs"]
mod edges;
mod failures;
#[path = "../e2e/isolation.rs"]
mod isolation;
mod services;
#[expect(dead_code, reason = "other tests use the rest")]
#[path = "../e2e/stack.rs"]
mod stack;

/// YAML for a service that runs only on the node with this number.
fn on_node(number: usize) -> String {
    format!("deploy: {{ placement: {{ constraints: [node.labels.n=={number}] }} }}")
}
