//! Bringing an app back on a clean engine, and the guides of the manual.

use std::os::unix::fs::symlink;
use std::{env, fs};

use plugwire_tests::{Bed, Cli, Sshd};

use super::archives::make_key;
use super::*;
use crate::stack::*;

const MEMORY_BYTES: u64 = 100_000_000;

/// Runs the command, and checks the most memory that it held.
#[track_caller]
fn in_bounded_memory(ws: &Workspace, line: &str) {
    let script = format!("/usr/bin/time -o usage -f '%M KiB at most, %e s' plugwire {line}");
    Running::start(ws.command("sh").args(["-c", &script])).wait().ok();
    let usage = fs::read_to_string(ws.dir().join("usage")).unwrap();
    println!("{line}: {usage}");
    assert!(usage.split(' ').next().unwrap().parse::<u64>().unwrap() * 1024 < MEMORY_BYTES, "{line}: {usage}");
}

/// An app with two databases, a large volume and secrets loses its host. A clean one takes the same address.
/// A server that is declared comes back from an archive of its own; otherwise it is provisioned.
fn a_lost_host_is_restored(cli: Cli, over_ssh: bool, server: Option<&str>) {
    let stack = Stack::new(cli);
    let (ws, clean) = (&stack.ws, stack.bed.another());
    let socket = clean.dir().join("host.sock");
    let lead_to = |bed: &Bed| {
        fs::remove_file(&socket).ok();
        symlink(bed.target().trim_start_matches("unix://"), &socket).unwrap();
    };
    let sshd = over_ssh.then(|| Sshd::start(&clean));
    sshd.iter().for_each(|sshd| sshd.authorize(ws));
    let way = sshd.as_ref().map_or("unix://".into(), |sshd| format!("ssh://root@127.0.0.1:{}", sshd.port()));
    ws.env("DOCKER_HOST", format!("{way}{}", socket.display()));
    // A passphrase takes more memory than a key.
    ws.env("PLUGWIRE_PASSPHRASE", "open sesame");
    make_key(ws, "ops");
    let (lock, unlock) = if over_ssh { ("-r $(cat ops.pub)", "-i ops.key") } else { ("", "") };

    lead_to(&stack.bed);
    let more = "    environment: [MADE, GIVEN]\n    volumes: ['data:/data', './page:/page']\nvolumes: { data: }";
    let folder = [("compose.yaml", &*tiny_compose(more)), ("plugwire.yaml", "generate: [MADE]"), ("page/one", "1")];
    let settings = "needs = [\"sql\", \"sql.audit\"]\nsecrets = { GIVEN = \"hunter2-hunter2\" }";
    let edges = |name| format!("integrations = {{ sql = plugwire_app.{name}.ref, audit = plugwire_app.{name}.ref }}");
    let rows = format!("{}\nhosts = {{ \"shop.test\" = \"web\" }}", server.map(edges).unwrap_or_default());
    let shop = app("shop", &format!("{}\n{settings}\n{rows}", files(&folder)));
    stack.deploy(&[&server.map(postgres).unwrap_or_default(), &shop]);
    let megabytes = env::var("PLUGWIRE_BACKUP_MB").unwrap_or("300".into());
    ws.inside("shop", &format!("dd if=/dev/urandom of=/data/bulk bs=1M count={megabytes}; echo 2 >/page/two"));
    ws.inside("shop", "mkdir -m 750 /data/own && ln -s ../bulk /data/own/link && chown 70:71 /data /data/own");
    for plug in ["sql", "audit"] {
        ws.query(&format!("shop {plug}"), &format!("CREATE TABLE marks AS SELECT '{plug}' || generate_series(1, 3)"));
    }
    let everything = || {
        let files = "md5sum /data/own/link; stat -c \"%a %u:%g\" /data /data/own; cat /page/*";
        let rows = ["shop sql", "shop audit"].map(|plug| ws.query(plug, "TABLE marks"));
        let id = summary(&ws.json("ls"), "shop")["id"].clone();
        (id, rows, ws.inside("shop", &format!("{files}; echo $MADE $GIVEN $PGUSER $PGPASSWORD $AUDIT_PGPASSWORD")))
    };
    if let Some(server) = server {
        ws.cli(&format!("backup {server} {lock} -o server.age")).ok();
        ws.query("shop sql", "INSERT INTO marks VALUES ('newer than the server''s archive')");
    }
    let before = everything();
    assert!(before.1[1] == "audit1\naudit2\naudit3" && before.2.contains("750 70:71"), "{before:?}");
    in_bounded_memory(ws, &format!("backup shop {lock} -o shop.age"));

    lead_to(&clean);
    let mut restore = format!("restore shop.age {unlock}");
    if server.is_some() {
        ws.cli(&format!("restore server.age {unlock}")).ok();
        restore = ws.agreed(&restore);
    }
    in_bounded_memory(ws, &restore);
    assert_eq!(everything(), before);
    assert_eq!(clean.inside(|| stack.status("shop.test", "/")), Some(200));
    ws.assert_settled();
}

#[test]
fn a_lost_host_is_restored_locally() {
    a_lost_host_is_restored(Cli::Terraform, false, None);
}

#[test]
fn a_lost_host_is_restored_over_ssh() {
    a_lost_host_is_restored(Cli::Tofu, true, Some("postgres"));
}

#[test]
fn the_guide_moves_an_app_to_another_host() {
    let stack = Stack::new(Cli::Tofu);
    let (ws, new_bed) = (&stack.ws, stack.bed.another());
    let sshd = Sshd::start(&new_bed);
    sshd.authorize(ws);
    make_key(ws, "ops");
    let (old, new) = (stack.bed.target(), sshd.target());
    ws.write("blog/compose.yaml", keeper_compose().replace("image: busybox:1.37", "build: ."));
    ws.write("blog/Dockerfile", "FROM busybox:1.37\nRUN head -c 30 /dev/urandom | md5sum >/built\n");
    let blog = |target: &str, server: &str| {
        let edge = format!("integrations = {{ db = plugwire_app.{server}.ref }}");
        app("blog", &format!("source = \"./blog\"\ntarget = \"{target}\"\n{edge}"))
    };
    stack.deploy(&[&postgres("postgres"), &blog(&old, "postgres")]);
    ws.query("blog db", "CREATE TABLE marks AS SELECT 'kept'");
    let (id, built) = (stack.attributes("blog")["id"].clone(), ws.inside("blog", "cp /built /data/mark; cat /built"));

    let new_server = app("postgres", &format!("source = \"builtin:postgres\"\ntarget = \"{new}\"")).replacen(
        "\"postgres\"",
        "\"new_postgres\"",
        1,
    );
    let servers = postgres("postgres") + &new_server;
    ws.cli("backup blog -r $(cat ops.pub) -o early.age").ok();
    ws.cli(&format!("restore early.age -i ops.key --target {new}")).exits(1).says("[provider-missing]");
    stack.deploy(&[&servers, &blog(&old, "postgres")]);
    ws.cli(&format!("backup blog --target {old} -r $(cat ops.pub) | plugwire restore - --target {new} -i ops.key"))
        .ok();
    let running = new_bed.docker(&["ps", "-q"]);
    stack.deploy(&[&servers, &blog(&new, "new_postgres")]).says("0 added, 1 changed, 0 destroyed");
    ws.cli(&format!("remove blog --target {old} --yes")).ok();

    assert_eq!((stack.containers(), new_bed.docker(&["ps", "-q"])), (vec![POSTGRES.into()], running));
    ws.assert_settled();
    ws.env("PLUGWIRE_TARGET", new);
    assert_eq!(ws.inside("blog", "cat /built /data/mark"), format!("{built}\n{built}"));
    assert_eq!((ws.query("blog db", "TABLE marks"), &stack.attributes("blog")["id"]), ("kept".into(), &id));
}

#[test]
fn the_guide_takes_data_along_when_a_plug_is_repointed() {
    let stack = Stack::new(Cli::Terraform);
    let ws = &stack.ws;
    make_key(ws, "ops");
    let servers = postgres("old") + &postgres("new");
    let blog = |server| notes("blog", &format!("integrations = {{ db = plugwire_app.{server}.ref }}"));
    stack.deploy(&[&servers, &blog("old")]);
    stack.mark("blog");

    ws.cli("backup blog -r $(cat ops.pub) -o blog.age").ok();
    stack.deploy_consenting(&[&servers, &blog("new")]);
    stack.sql("blog", "CREATE TABLE made_by_a_migration ()");
    ws.cli(&ws.agreed("restore blog.age -i ops.key --plug db")).ok();

    stack.assert_marked("blog");
    stack.sql("blog", "ALTER TABLE marks ADD COLUMN more int; CREATE TABLE made_by_a_migration ()");
    assert_eq!((stack.logins("old-postgres-1").len(), stack.logins("new-postgres-1").len()), (0, 1));
    ws.assert_settled();
}
