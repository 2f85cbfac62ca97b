//! What an archive holds, and what becomes of backups and restores that go wrong.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;

use age::secrecy::ExposeSecret;
use plugwire_tests::{Cli, Proxy, eventually};

use super::*;
use crate::stack::*;

/// Keeps each consumer's data in one file. Its hooks fail while `/tmp/broken` exists.
const FILE_SOCKET: &str = r#"service: web
port: 80
grant: [sh, -c, 'touch /data/$PLUGWIRE_NAME']
shell: [sh, -c, 'eval "$0" /data/$PLUGWIRE_NAME']
dump: [sh, -c, 'cat /data/$PLUGWIRE_NAME && test ! -e /tmp/broken']
restore: [sh, -c, 'cat >/data/$PLUGWIRE_NAME && test ! -e /tmp/broken']
"#;

/// Writes `NAME.key` and `NAME.pub` into the workspace.
pub fn make_key(ws: &Workspace, name: &str) -> age::pq::Identity {
    let identity = age::pq::Identity::generate();
    ws.write(format!("{name}.key"), identity.to_string().expose_secret());
    ws.write(format!("{name}.pub"), identity.to_public().to_string());
    identity
}

/// Opens an archive as the manual describes it, without Plugwire: its parts by name.
fn parts(archive: &[u8], identity: &age::pq::Identity) -> BTreeMap<String, Vec<u8>> {
    let mut parts = BTreeMap::<_, Vec<u8>>::new();
    for (name, content) in members(&age::decrypt(identity, archive).unwrap()) {
        parts.entry(name.rsplit_once('/').map_or(&*name, |(part, _)| part).to_owned()).or_default().extend(content);
    }
    parts
}

fn members(tar: &[u8]) -> BTreeMap<String, Vec<u8>> {
    let member = |entry: std::io::Result<tar::Entry<_>>| {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), content)
    };
    tar::Archive::new(tar).entries().unwrap().map(member).collect()
}

/// `site`, with marks in its volume and in its data at `store`.
fn marked_site() -> Stack {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    ws.write("store/compose.yaml", keeper_compose());
    ws.write("store/kv.socket.yaml", FILE_SOCKET);
    ws.write("site/compose.yaml", keeper_compose());
    ws.write("site/kv.plug.yaml", "on_change: [touch, /tmp/told]");
    ws.cli("install store store && plugwire install site site -i store").ok();
    ws.inside("site", "head -c 9000000 /dev/urandom >/data/bulk");
    mark(ws, "first");
    stack
}

fn mark(ws: &Workspace, text: &str) {
    ws.inside("site", &format!("echo {text} >/data/mark"));
    ws.cli(&format!("connect site kv -- 'echo {text} >'")).ok();
}

fn marks(ws: &Workspace, app: &str) -> [String; 2] {
    [ws.inside(app, "cat /data/mark"), ws.cli(&format!("connect {app} kv -- cat")).ok().stdout.trim().into()]
}

#[test]
fn a_backup_is_of_one_moment_and_one_that_fails_is_an_error() {
    let stack = marked_site();
    let (ws, identity) = (&stack.ws, make_key(&stack.ws, "ops"));
    let backup = "backup site -r $(cat ops.pub)";
    let read = || fs::read(ws.dir().join("out/site.age")).unwrap();
    let state = || stack.inspect("site-web-1", "{{.State.Status}}");

    // The two logs lie on either side of the bulk, and never differ by more than a line.
    let writer = "while :; do echo >>/data/a; echo >>/data/z; usleep 1000; done";
    stack.bed.docker(&["exec", "-d", "site-web-1", "sh", "-c", writer]);
    eventually("the app writes", PATIENCE, || stack.sh("site-web-1", "test -s /data/z").success);
    ws.write("out/site.age", "");
    let result = ws.json(&format!("{backup} -o out/site.age"));
    let (archive, parts) = (read(), parts(&read(), &identity));
    assert_eq!(Vec::from_iter(parts.keys()), ["contents.json", "dumps/kv", "volumes/data"]);
    assert_eq!(serde_json::from_slice::<Value>(&parts["contents.json"]).unwrap()["app"]["id"], result["id"]);
    assert_eq!(parts["dumps/kv"], b"first\n");
    let files = members(&parts["volumes/data"]);
    assert!(files["plugwire/a"].len().abs_diff(files["plugwire/z"].len()) <= 1);

    ws.cli("backup site -o out/site.age").exits(1).says("an archive needs a key");
    ws.cli("backup site -r age1nonsense -o out/site.age").exits(1).says("the key cannot be used");
    ws.cli(&format!("{backup} >/dev/full")).exits(1).says("No space left").says("[backup-failed]");
    ws.cli(&format!("{backup} | head -c 1000000 >/dev/null")).exits(1).says("[backup-failed]");
    ws.cli(&format!("{backup} -o absent/site.age")).exits(1).says("[backup-failed]");
    let limited = format!("-V; trap '' XFSZ; ulimit -f 5000; plugwire {backup} -o out/site.age");
    ws.cli(&limited).exits(1).says("File too large");
    ws.inside("store", "touch /tmp/broken");
    ws.cli(&format!("{backup} -o out/site.age")).exits(1).says("the `dump` hook of `store` exited with 1");
    assert!(read() == archive && fs::read_dir(ws.dir().join("out")).unwrap().count() == 1);
    assert_eq!(state(), "running");
    ws.cli("history site").ok().says("backup done").says("backup failed");

    let stalled = ws.start_line(&format!("{backup} > >(sleep 300)"));
    eventually("it says where it is", PATIENCE, || stalled.text().contains("back up volumes/data"));
    assert_eq!(state(), "paused");
    stalled.interrupt();
    stalled.wait().fails();
    eventually("the app runs again, and no helper is left", PATIENCE, || ws.cli("status").success);

    let host_path = format!("    volumes: ['{}/example.com:/host']", stack.bed.dir().display());
    ws.write("hosted/compose.yaml", tiny_compose(&host_path));
    ws.cli("install hosted hosted").ok();
    ws.env("PLUGWIRE_PASSPHRASE", "open sesame");
    ws.cli("backup hosted -o hosted.age").exits(1).says("on the host").says("--partial");
    ws.cli("backup hosted -o hosted.age --partial").ok().says("warning: the archive lacks");
    ws.cli("restore hosted.age --into site").exits(1).says("has no data to put into an app");
    ws.cli("ls >/dev/full").exits(1).says("No space left");
}

#[test]
fn only_a_whole_archive_with_consent_overwrites_data() {
    let stack = marked_site();
    let ws = &stack.ws;
    ["ops", "other"].into_iter().for_each(|name| drop(make_key(ws, name)));
    ws.cli("backup site -r $(cat ops.pub) >site.age").ok();
    mark(ws, "second");
    ws.inside("site", "touch /data/.later");
    let (plain, before) = ("restore site.age -i ops.key", stack.generations());
    ws.cli(plain).exits(3).says("deleted: what `site_data` has").says("The archive from 20");
    let restore = ws.agreed(plain);
    ws.cli(restore.split(" --delete-data").next().unwrap()).exits(3);
    ws.cli(&format!("{restore} --dry-run")).ok().says("nothing has changed");

    let (archive, proxy) = (fs::read(ws.dir().join("site.age")).unwrap(), Proxy::start(&stack.bed));
    let mut flipped = archive.clone();
    flipped[archive.len() / 2] ^= 1;
    let whole = archive.len();
    ws.env("PLUGWIRE_TARGET", proxy.target());
    for damaged in [&[], &archive[..100], &archive[..whole / 2], &archive[..whole - 1], &flipped] {
        ws.write("bad.age", damaged);
        ws.cli(&restore.replace("site.age", "bad.age")).exits(1).says("[archive-unreadable]");
    }
    ws.cli(&restore.replace("ops.key", "other.key")).exits(1).says("does not open with this key");
    ws.env("PLUGWIRE_PASSPHRASE", "a guess");
    ws.cli(&restore.replace("-i ops.key", "")).exits(1).says("does not open with this key");
    assert_eq!((proxy.calls(), stack.generations()), (Vec::new(), before));
    ws.env_remove("PLUGWIRE_TARGET");
    assert_eq!(marks(ws, "site"), ["second"; 2]);

    ws.inside("store", "touch /tmp/broken");
    ws.cli(&restore).exits(1).says("the `restore` hook of `store` exited with 1").says("it stays down");
    ws.inside("store", "rm /tmp/broken");
    for half_measure in ["update site --var A=1", &format!("{plain} --plug kv")] {
        ws.cli(half_measure).exits(1).says("was cut short").says("`volumes/data`");
    }
    assert_eq!(stack.containers(), ["store-web-1"]);
    let restore = ws.agreed(plain);
    ws.cli(&restore).ok().says("`site` is restored");
    assert_eq!(
        (marks(ws, "site"), ws.inside("site", "ls -A /data")),
        (["first"; 2].map(String::from), "bulk\nmark".into())
    );
    ws.inside("site", "test -e /tmp/told");
    ws.cli(&restore).exits(3);

    ws.cli("install copy site -i store").ok();
    ws.cli(&format!("{plain} --into copy --plug db")).exits(1).says("no dump of `db`");
    ws.cli(&ws.agreed(&format!("{plain} --into copy"))).ok();
    assert_eq!(marks(ws, "copy"), ["first"; 2]);
    ws.cli(&ws.agreed("purge site")).ok();
    ws.cli("install site site -i store").ok();
    ws.cli(plain).exits(1).says("is not the one that was backed up");
    ws.cli("status").ok();
}

#[test]
fn an_archive_follows_renamed_keys_replicas_and_shares() {
    let stack = Stack::new(Cli::Tofu);
    let (ws, share) = (&stack.ws, stack.bed.dir().join("share"));
    fs::create_dir(&share).unwrap();
    ws.env("PLUGWIRE_PASSPHRASE", "a phrase");
    let on_share = format!("share: {{ driver_opts: {{ type: none, o: bind, device: {} }} }}", share.display());
    let declare = |mounts: &str, volumes: &str| {
        let more = format!(
            "    scale: 2\n    volumes: ['share:/share', /own, {mounts}]\nvolumes: {{ {on_share}, {volumes} }}"
        );
        ws.write("site/compose.yaml", tiny_compose(&more));
    };
    declare("'db:/db', 'old:/old'", "db: {}, old: {}");
    ws.cli("install site site --ephemeral").ok();
    declare("'data:/db'", "data: { name: site_db }");
    ws.cli("update site site").ok();
    stack.sh("site-web-2", "echo first | tee /db/mark /own/mark /share/mark").ok();
    ws.cli("backup site -o site.age").ok().says("volumes/data").says("`site_old`, which is kept and no longer mounted");

    stack.sh("site-web-2", "echo second | tee /db/mark /own/mark /share/mark").ok();
    ws.cli(&ws.agreed("restore site.age --into site")).ok();
    assert_eq!(stack.sh("site-web-2", "cat /db/mark /own/mark /share/mark").ok().stdout, "first\n".repeat(3));

    ws.cli("update site --ephemeral=false").ok();
    ws.cli("restore site.age").exits(3).says("It becomes ephemeral");
    let clean = stack.bed.another();
    ws.cli(&format!("restore site.age --target {}", clean.target())).exits(3).says("what is now in `site_share`.");
}

#[test]
fn a_dump_that_is_no_snapshot_pauses_its_app() {
    let stack = Stack::new(Cli::Tofu);
    let (ws, proxy) = (&stack.ws, Proxy::start(&stack.bed));
    ws.env("PLUGWIRE_PASSPHRASE", "a phrase");
    ws.write("store/compose.yaml", keeper_compose());
    ws.write("site/compose.yaml", tiny_compose(""));
    ws.write("site/kv.plug.yaml", "socket: kv");
    for (more, pauses) in [("dump_is_snapshot: true", 0), ("", 1)] {
        ws.write("store/kv.socket.yaml", format!("{FILE_SOCKET}{more}"));
        ws.cli("install store store && plugwire install site site -i store").ok();
        ws.cli(&format!("backup site -o site.age --target {}", proxy.target())).ok();
        assert_eq!(proxy.calls().iter().filter(|call| call.ends_with("/pause")).count(), pauses);
    }
}
