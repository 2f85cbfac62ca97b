//! Slips that would otherwise pass in silence, and plans that say why they act.

use plugwire_tests::{Cli, Workspace, both_clis};

use crate::edges::{TO_KV, file_provider};
use crate::stack::*;

both_clis!(a_misspelt_key_is_refused);

fn a_misspelt_key_is_refused(cli: Cli) {
    let ws = Workspace::offline(cli);
    let cases = [
        ("gateway = { tls = \"off\", adress = \"127.0.0.1\" }", "", "`gateway` has no key `adress`"),
        ("gateway = { http_port = 0 }", "", "from 1 to 65535"),
        ("registry_auth = { r = { username = \"u\", password = \"p\", token = \"t\" } }", "", "has no key `token`"),
        ("registry_auth = { r = { username = \"u\" } }", "", "lacks `password`"),
        ("images = { s3 = \"mirror/caddy\" }", "", "Give an image for one of"),
        ("", "timeouts = { destroy = \"1m\" }", "`timeouts` has no key `destroy`"),
    ];
    for (provider, body, message) in cases {
        configure(&ws, provider, &[&tiny("blog", "", body)]);
        ws.run(&["validate"]).fails().says(message);
    }
    ws.write("site/compose.yaml", tiny_compose(""));
    configure(&ws, "", &[&app("blog", &format!("source = \"./site\"\n{}", files(&[(".dockerignore", ".env")])))]);
    ws.run(&["validate"]).fails().says("would leave nothing out");
    configure(
        &ws,
        "gateway = { http_port = 8080, email = null }",
        &[&tiny("blog", "", "timeouts = { delete = \"1m\" }")],
    );
    ws.run(&["validate"]).ok();
}

#[test]
fn a_plan_and_the_history_say_what_changes() {
    let stack = Stack::new(Cli::Tofu);
    let (kv, blog) =
        (file_provider("kv", ""), |body: &str| tiny("blog", "    environment: { A: '${LEVEL:-}$KEY', LEVL: 2 }", body));
    stack
        .deploy(&[&kv, &blog("vars = { LEVL = 1 }\nsecrets = { KEY = \"first-key\" }")])
        .says("nothing uses `LEVL`")
        .never_says("uses `KEY`");
    let second = blog(&format!("vars = {{ LEVEL = 1 }}\nsecrets = {{ KEY = \"second-key\" }}\n{TO_KV}"));
    let said = stack.deploy(&[&kv, &second]).never_says("nothing uses").never_says("its files change");
    said.says("var `LEVEL` changes").says("secret `KEY` changes").says("plug `kv` is wired to `kv`");

    stack.bed.docker(&["stop", "blog-web-1"]);
    stack.converge();
    stack.ws.plugwire(&["history", "blog"]).ok().says("secret `KEY` changes").says("mended: a container");
    stack.ws.plugwire(&["rollback", "blog"]).ok();
    stack.ws.plugwire(&["hold", "blog"]).ok();
    stack.ws.plugwire(&["hold", "--release", "blog"]).ok();
    stack.ws.plan().ok().says("the last `plugwire rollback` is undone");
    stack.ws.destroy().ok().says("the data of `kv` is kept").says("plugwire purge kv --target unix://");
}
