//! Providers that Plugwire runs on demand.

use std::time::Duration;

use plugwire_tests::{Cli, Fault, FaultKind, Proxy, both_clis};

use crate::edges::KV_SOCKET;
use crate::stack::*;

both_clis!(
    three_apps_share_one_server_that_comes_and_goes_with_them,
    to_dedicated_and_back_killed_half_way_loses_nothing,
);

pub const SHARED: &str = "shared-postgres-postgres-1";

/// The notes app with no plug file, so that its needs alone wire it.
pub fn needy(name: &str, body: &str) -> String {
    app(name, &format!("source = \"./needy\"\n{body}"))
}

pub fn needy_stack(cli: Cli) -> Stack {
    let stack = Stack::new(cli);
    copy_folder(&stack.ws.dir().join("notes"), &stack.ws.dir().join("needy"));
    std::fs::remove_file(stack.ws.dir().join("needy/db.plug.yaml")).unwrap();
    stack
}

/// Writes a catalogue entry whose socket `kv` also answers to `capability`.
pub fn entry(stack: &Stack, name: &str, capability: &str, manifest: &str) {
    stack
        .ws
        .write(format!("catalog/{name}/compose.yaml"), tiny_compose("    volumes: ['data:/data']\nvolumes: { data: }"));
    stack.ws.write(
        format!("catalog/{name}/kv.socket.yaml"),
        format!("{KV_SOCKET}provides: [{capability}]\nfunction: its {capability}"),
    );
    stack.ws.write(format!("catalog/{name}/plugwire.yaml"), manifest);
}

pub const CATALOG: &str = "catalogs = [\"./catalog\"]";

fn three_apps_share_one_server_that_comes_and_goes_with_them(cli: Cli) {
    let stack = needy_stack(cli);
    stack.deploy(&[&needy("alone", "")]);
    assert_eq!(stack.containers(), ["alone-web-1"]);

    let names = ["one", "three", "two"];
    let apps = names.map(|name| needy(name, "needs = [\"sql\"]")).concat();
    stack.deploy(&[&apps]).says("the provider `shared-postgres` is started");
    assert_eq!(stack.containers(), ["one-web-1", SHARED, "three-web-1", "two-web-1"]);
    assert_eq!(stack.logins(SHARED).len(), 3);
    names.iter().for_each(|name| drop(stack.sql(name, &format!("CREATE TABLE mine AS SELECT '{name}' AS name"))));

    stack.bed.docker(&["rm", "-f", SHARED]);
    stack.converge().says("in the provider `shared-postgres`, a container of service `postgres` is missing");
    stack.bed.docker(&["stop", SHARED]);
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    stack.converge();
    assert_eq!(names.map(|name| stack.sql(name, "SELECT name FROM mine")), names);
}

fn to_dedicated_and_back_killed_half_way_loses_nothing(cli: Cli) {
    let stack = needy_stack(cli);
    let proxy = Proxy::start(&stack.bed);
    stack.ws.env("DOCKER_HOST", proxy.target());
    let placed = |placement: &str| {
        needy("other", "needs = [\"sql\"]") + &needy("mover", &format!("needs = [\"sql\"]\n{placement}"))
    };
    stack.deploy(&[&placed("")]);
    ["mover", "other"].into_iter().for_each(|name| stack.mark(name));
    let bystanders = || stack.generations().into_iter().filter(|line| !line.contains("mover")).collect::<Vec<_>>();
    let before = bystanders();

    let cuts: [fn(&str) -> bool; 2] =
        [|call| call.ends_with("/start") && call.contains("/containers/"), |call| call.ends_with("/stop")];
    let mut is_marked = [false, true];
    for (round, cut) in cuts.into_iter().enumerate() {
        for (placement, is_marked) in ["integrations = { sql = \"dedicated\" }", ""].into_iter().zip(&mut is_marked) {
            stack.config(&[&placed(placement)]);
            assert!(stack.consent_to(&stack.ws.plan().fails().says("is not copied")));
            proxy.arm(Fault { nth: 1, filter: cut, kind: FaultKind::CutAfter });
            stack.ws.apply().fails();
            proxy.reset();
            proxy.advance_clock(Duration::from_secs(30));
            stack.converge();
            if std::mem::replace(is_marked, true) {
                stack.assert_marked("mover")
            } else {
                stack.mark("mover")
            }
            let is_dedicated = !placement.is_empty();
            assert_eq!(
                (stack.containers().len(), stack.logins(SHARED).len()),
                if is_dedicated { (4, 1) } else { (3, 2) },
                "round {round}"
            );
        }
    }
    assert_eq!(bystanders(), before);
    stack.assert_marked("other");
}

#[test]
fn fifty_previews_leave_nothing_behind() {
    let stack = needy_stack(Cli::Tofu);
    let lasting = needy("lasting", "needs = [\"sql\"]");
    stack.deploy(&[&lasting]);
    // A record's name ends in its revision.
    let volumes =
        || stack.volumes().iter().map(|name| name.trim_end_matches(char::is_numeric).to_owned()).collect::<Vec<_>>();
    let catalog =
        || stack.admin_sql(SHARED, "SELECT datname FROM pg_database UNION ALL SELECT rolname FROM pg_roles ORDER BY 1");
    let everything = || (stack.containers(), stack.networks(), volumes(), catalog());
    let before = everything();

    let body = "count = 50\nneeds = [\"sql\"]\nephemeral = true";
    let previews = tiny("preview", "    volumes: ['data:/data']\nvolumes: { data: }", body)
        .replace("name = \"preview\"", "name = \"pr${count.index}\"");
    stack.deploy(&[&lasting, &previews]);
    assert_eq!(stack.logins(SHARED).len(), 51);
    stack.deploy(&[&lasting]);
    assert_eq!(everything(), before);
}

#[test]
fn a_provider_that_only_previews_used_goes_with_them() {
    let stack = needy_stack(Cli::Tofu);
    let preview = needy("preview", "needs = [\"sql\", \"sql.analytics\"]\nephemeral = true\nenvironment = \"pr-1\"");
    stack.deploy(&[&preview]);
    let [plain, prefixed] =
        ["DATABASE_URL", "ANALYTICS_DATABASE_URL"].map(|name| stack.env("preview--pr-1-web-1", name));
    assert!(plain.starts_with("postgresql://") && prefixed.starts_with("postgresql://") && plain != prefixed);
    stack.ws.destroy().ok().says("deleted");
    assert_eq!((stack.containers(), stack.networks(), stack.volumes()), Default::default());
}

#[test]
fn bindings_stay_put_and_providers_may_need_providers() {
    let stack = Stack::new(Cli::Terraform);
    entry(&stack, "sso", "login", "needs: [storage]");
    entry(&stack, "store", "storage", "");
    entry(&stack, "solo", "memo", "per_edge: true");
    let deploy = |provider: &str, apps: &[&str]| {
        configure(&stack.ws, &format!("{CATALOG}\n{provider}"), apps);
        stack.converge();
        stack.containers().iter().map(|name| name.trim_end_matches("-web-1").to_owned()).collect::<Vec<_>>()
    };
    let shop = tiny("shop", "", "needs = [\"login\"]");
    assert_eq!(deploy("", &[&shop]), ["shared-sso", "shared-store", "shop"]);
    stack.sh("shared-sso-web-1", "wget -qO- http://$KV_HOST/").ok();
    let host = stack.env("shop-web-1", "KV_HOST");

    // A new default, even after the need was gone for a while, is only for plugs that have no provider yet.
    entry(&stack, "rival", "login", "");
    let default = "defaults = { login = \"auto:rival\" }";
    assert_eq!(deploy(default, &[&tiny("shop", "", "")]), ["shop"]);
    assert_eq!(
        deploy(default, &[&shop, &tiny("new", "", "needs = [\"login\"]")]),
        ["new", "shared-rival", "shared-sso", "shared-store", "shop"]
    );
    assert_eq!(stack.env("shop-web-1", "KV_HOST"), host);

    let memos = deploy("", &[&tiny("a", "", "needs = [\"memo\"]"), &tiny("b", "", "needs = [\"memo\"]")]);
    assert!(
        matches!(&memos[..], [own_a, a, own_b, b] if [a, b] == ["a", "b"] && own_a.starts_with("a-solo-") && own_b.starts_with("b-solo-")),
        "{memos:?}"
    );
}

#[test]
fn each_bad_choice_has_its_own_error_and_changes_nothing() {
    let stack = Stack::new(Cli::Tofu);
    entry(&stack, "red", "memo", "");
    entry(&stack, "blue", "memo", "");
    entry(&stack, "hen", "egg", "needs: [chick]");
    entry(&stack, "egg", "chick", "needs: [egg]");
    let theirs = crate::edges::file_provider("kv", "tenant = \"them\"");
    let cases = [
        ("needs = [\"sqll\"]", "", "no catalogue entry offers `sqll` [need-missing]"),
        (
            "needs = [\"sql\"]\nintegrations = { sql = \"auto:red\" }",
            "",
            "`red` does not offer `sql` [need-incompatible]",
        ),
        ("needs = [\"memo\"]", "", "`blue`, `red` all offer `memo` [need-ambiguous]"),
        ("needs = [\"kv\"]\ndepends_on = [plugwire_app.kv]", "defaults = { kv = \"them/kv\" }", "[need-foreign]"),
        ("needs = [\"sql.main\", \"memo.main\"]", "", "[need-conflicting]"),
        ("needs = [\"egg\"]\nintegrations = { egg = \"auto:hen\" }", "", "[need-cyclic]"),
    ];
    for (body, provider, message) in cases {
        configure(&stack.ws, &format!("{CATALOG}\n{provider}"), &[&theirs, &tiny("shop", "", body)]);
        stack.ws.apply().fails().says(message);
        assert_eq!((stack.containers(), stack.volumes()), Default::default());
    }

    // A consumer that fails takes the provider that was started for it along.
    configure(
        &stack.ws,
        CATALOG,
        &[&tiny("shop", "    entrypoint: 'false'", "integrations = { memo = \"auto:red\" }")
            .replace("unless-stopped", "'no'")],
    );
    stack.ws.apply().fails().says("[unhealthy]");
    stack.assert_nothing_runs();
}

#[test]
fn a_provider_with_data_outside_its_volumes_is_stopped_or_preserved() {
    let stack = Stack::new(Cli::Tofu);
    entry(&stack, "queue", "mail", "data: { messages: memory }");
    entry(&stack, "spool", "notes", "data: { spool: container }");
    let apply = |needs: &str| {
        configure(&stack.ws, CATALOG, &[&tiny("shop", "", &format!("needs = [{needs}]"))]);
        stack.converge()
    };
    let states = || stack.bed.docker(&["ps", "-a", "--filter", "name=shared", "--format", "{{.Names}} {{.State}}"]);
    apply("\"mail\", \"notes.out\"");
    stack.sh("shared-spool-web-1", "touch /spooled").ok();
    let warned = apply("").says("`shared-queue` is no longer needed, and keeps running");
    assert!(states().contains("shared-queue-web-1 running") && states().contains("shared-spool-web-1 exited"));

    let id = &warned.text.split("acknowledge = [\"").nth(1).unwrap()[..16];
    stack.ws.env("PLUGWIRE_ACKNOWLEDGE", id);
    stack.ws.assert_settled();
    stack.ws.env("PLUGWIRE_CONFIRM", id);
    apply("\"notes.out\"");
    assert_eq!(states(), "shared-spool-web-1 running");
    stack.sh("shared-spool-web-1", "test -e /spooled").ok();
}

#[test]
fn an_incomplete_inventory_preserves_every_provider() {
    let stack = Stack::new(Cli::Terraform);
    entry(&stack, "store", "storage", "");
    let other = stack.second_workspace();
    configure(
        &other,
        &format!("catalogs = [\"{}/catalog\"]", stack.ws.dir().display()),
        &[&tiny("lost", "", "needs = [\"storage\"]")],
    );
    configure(&stack.ws, CATALOG, &[&tiny("shop", "", "needs = [\"storage\"]")]);
    stack.converge();
    other.apply().ok();
    for record in stack.volumes().iter().filter(|name| name.starts_with("plugwire-record.app.lost.")) {
        stack.bed.docker(&["volume", "rm", record]);
    }
    stack.ws.destroy().ok();
    stack.sh("lost-web-1", "wget -qO- http://$KV_HOST/").ok();
    other.apply().ok();
    other.destroy().ok();
    stack.assert_nothing_runs();
}

#[test]
fn a_default_keeps_the_socket_that_it_names() {
    let stack = Stack::new(Cli::Tofu);
    let socket =
        |port: u16| format!("{{ service: web, port: {port}, provides: [memo], env: {{ PORT: '{{{{ port }}}}' }} }}");
    let folder = [("compose.yaml", &*tiny_compose("")), ("a.socket.yaml", &socket(80)), ("b.socket.yaml", &socket(81))];
    let store = app("store", &files(&folder));
    for version in [1, 2] {
        let shop =
            tiny("shop", &format!("    hostname: v{version}"), "needs = [\"memo\"]\ndepends_on = [plugwire_app.store]");
        configure(&stack.ws, "defaults = { memo = \"store#b\" }", &[&store, &shop]);
        stack.converge();
        assert_eq!(stack.env("shop-web-1", "PORT"), "81");
    }
}
