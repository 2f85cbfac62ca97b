//! Bad input gets a clear error at the right attribute, and nothing changes.

use plugwire_tests::{Cli, Workspace, both_clis};
use serde_json::Value;

use crate::stack::*;

both_clis!(each_mistake_is_named_at_its_attribute, an_unreachable_engine_is_an_error_and_leaves_the_state_alone);

/// The errors of an apply, each as its summary, its detail and the line of HCL that it points at.
fn errors(ws: &Workspace) -> Vec<(String, String)> {
    let output = ws.run(&["apply", "-auto-approve", "-json"]).fails();
    let lines = output.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let errors = lines.map(|line| line["diagnostic"].clone()).filter(|diagnostic| diagnostic["severity"] == "error");
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    errors
        .map(|error| (text(&error["summary"]) + "\n" + &text(&error["detail"]), text(&error["snippet"]["code"])))
        .collect()
}

fn each_mistake_is_named_at_its_attribute(cli: Cli) {
    let stack = Stack::new(cli);
    stack.ws.write("broken/compose.yaml", "services:\n  web:\n    image: [a\n");
    stack.ws.write("unsupported/compose.yaml", tiny_compose("    use_api_socket: true"));
    stack.ws.write("unmounted/compose.yaml", tiny_compose("    volumes: ['./nginx.conf:/etc/nginx.conf']"));
    let plug = |text: &str| files(&[("db.plug.yaml", text)]);
    let cases = [
        (app("a", "source = \"./nowhere\""), "source =", "\"./nowhere\" is not a folder [source-missing]"),
        (app("a", "source = \"builtin:postgress\""), "source =", "The built-ins: "),
        (app("a", "source = \"./broken\""), "source =", "compose.yaml:"),
        (app("a", "source = \"./unsupported\""), "source =", "compose.yaml:8: `services.web.use_api_socket`"),
        (app("a", "source = \"./unmounted\""), "source =", "`./nginx.conf` is not in the app's folder"),
        (
            notes("a", "integrations = { dbb = plugwire_app.postgres.ref }"),
            "integrations =",
            "no plug `dbb` [plug-unknown]\nIts plugs: `db`",
        ),
        (notes("a", &format!("{WIRED}\n{}", plug("socket: redis"))), "integrations =", "has no `redis` socket"),
        (
            notes("a", &format!("integrations = {{}}\n{}", plug("socket: sql\nrequired: true"))),
            "integrations =",
            "[plug-required]",
        ),
        (notes("a", &plug("sokcet: sql")), "files =", "db.plug.yaml:1: unknown key `sokcet`"),
        (notes("a", "hosts = { \"https://a.test\" = \"web\" }"), "hosts =", "with no scheme or port"),
        (notes("a", "hosts = { \"a.test\" = \"wbe:80\" }"), "hosts =", "no service `wbe`"),
        (notes("a", "hosts = { \"a.test\" = \"web\", \"A.test\" = \"web\" }"), "hosts =", "[row-repeated]"),
        (notes("a", "ports = { \"80\" = \"web\" }"), "ports =", "Add the port"),
        (notes("a", "timeouts = { create = \"soon\" }"), "timeouts =", "Write a duration"),
        (notes("a", "target = \"web1.example.com\""), "target =", "[target-invalid]"),
        (notes("a", "target = \"unix:///nowhere.sock\""), "target =", "[engine-unreachable]"),
        (notes("a", "").replace("name = \"a\"", "name = \"My App\""), "name =", "[name-invalid]"),
        (
            notes("a", "") + &notes("a", "").replace("\"a\" {", "\"b\" {"),
            "name =",
            "two resources of this configuration declare",
        ),
    ];
    for (resource, attribute, message) in cases {
        stack.config(&[&postgres("postgres"), &resource]);
        let errors = errors(&stack.ws);
        let is_expected = |(text, line): &(String, String)| text.contains(message) && line.starts_with(attribute);
        assert!(errors.iter().any(is_expected), "expected {message:?} at {attribute:?}, got {errors:#?}");
        assert_eq!((stack.containers(), stack.networks(), stack.volumes()), Default::default(), "after {message:?}");
    }
}

fn an_unreachable_engine_is_an_error_and_leaves_the_state_alone(cli: Cli) {
    let stack = Stack::new(cli);
    let link = stack.bed.dir().join("link.sock");
    std::os::unix::fs::symlink(stack.bed.target().trim_start_matches("unix://"), &link).unwrap();
    configure(&stack.ws, &format!("target = \"unix://{}\"", link.display()), &[&tiny("one", "", "")]);
    stack.converge();
    let (state, running) = (stack.attributes("one"), stack.generations());
    std::fs::remove_file(link).unwrap();
    // DOCKER_HOST still leads to the engine, and is not fallen back on.
    stack.ws.apply().fails().says("cannot be reached [engine-unreachable]");
    stack.ws.destroy().fails().says("[engine-unreachable]");
    assert_eq!((stack.attributes("one"), stack.generations()), (state, running));
}
