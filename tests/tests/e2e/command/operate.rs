//! Reaching into an app, rotating its logins and rolling it back.

use std::io::{Read, Write};
use std::net::TcpStream;

use plugwire_tests::{Cli, Terminal, eventually, http};

use super::*;
use crate::stack::*;

/// Opens a tunnel, and gives its port.
fn tunnel(ws: &Workspace, to: &str) -> (Running, u16) {
    let running = ws.start_line(&format!("tunnel blog {to}"));
    eventually("the tunnel listens", PATIENCE, || running.text().ends_with('\n'));
    let port = running.text().trim().strip_prefix("Listening on 127.0.0.1:").map(|port| port.parse().unwrap());
    let port = port.unwrap_or_else(|| panic!("{}", running.text()));
    (running, port)
}

#[test]
fn exec_connect_tunnel_and_rotate_reach_a_wired_app() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    stack.deploy(&[&postgres("postgres"), &notes("blog", WIRED)]);
    let (login, containers) = (stack.login_of("blog"), stack.containers());

    assert_eq!(ws.cli("exec blog -- sh -c 'echo out; echo err >&2; exit 7'").exits(7).says("err").stdout, "out\n");
    let bytes: Vec<u8> = (0..=255).cycle().take(3 << 20).collect();
    ws.write("bytes", bytes);
    ws.cli("exec blog web -- cat <bytes | cmp - bytes").ok();
    ws.cli("exec blog api -- true").exits(1).says("[service-unknown]");
    let shell = Terminal::start(ws, "plugwire exec blog").answer("# ", "stty size; exit 9\n");
    shell.wait().exits(9).says("30 100");

    assert_eq!(ws.query("blog db", "SELECT session_user"), login.user);
    ws.cli("update postgres --image postgres=postgres:absent --dry-run").ok().says("service `postgres` restarts");
    ws.cli("connect blog cache").exits(1).says("Wired plugs: `db`");
    let psql = Terminal::start(ws, "plugwire connect blog db -- -XAt").answer("=> ", "SELECT 6 * 7 * 1001;\n");
    psql.answer("42042", "\\q\n").wait().ok();

    let (to_service, port) = tunnel(ws, "web:3000");
    assert_eq!(http::get(port, "any", "/cgi-bin/title").unwrap().body, "untitled");
    to_service.interrupt();
    to_service.wait().ok();
    let (to_plug, port) = tunnel(ws, "db");
    let (mut connection, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), [0]);
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    // PostgreSQL's request for TLS, which this server declines.
    connection.write_all(&[0, 0, 0, 8, 4, 210, 22, 47]).and(connection.read_exact(&mut answer)).unwrap();
    assert_eq!(&answer, b"N");
    to_plug.kill();
    eventually("no helper is left", PATIENCE, || stack.containers() == containers);

    stack.mark("blog");
    ws.cli("rotate blog cache").exits(1).says("[plug-unknown]");
    ws.cli("rotate blog db").ok().says("new logins");
    assert_eq!(stack.logins(POSTGRES), [stack.login_of("blog").user]);
    stack.log_in(POSTGRES, &login).fails();
    stack.assert_marked("blog");
    ws.assert_settled();
}

#[test]
fn a_rollback_brings_back_vars_and_files_but_no_old_image_onto_newer_data() {
    let stack = Stack::new(Cli::Tofu);
    let ws = &stack.ws;
    let more = "    environment: [WORD, KEY]\n    volumes: ['data:/data', './page:/page:ro']\nvolumes: { data: }";
    ws.write("site/compose.yaml", tiny_compose(more).replace("busybox:1.37", "${IMAGE:-busybox:1.37}"));
    ws.write("site/page", "first");
    ws.env("KEY", "hunter2-hunter2");
    ws.cli("install site site --var WORD=one --secret KEY").ok().never_says("hunter2");
    ws.cli("rollback site").exits(1).says("no earlier revision");
    let state = || ws.inside("site", "echo $WORD $KEY $(cat /page /data/*)");

    ws.write("site/page", "second");
    ws.cli("update site site --var WORD=two").ok();
    ws.inside("site", "echo +data >/data/mark");
    assert_eq!(state(), "two hunter2-hunter2 second+data");
    std::fs::remove_dir_all(ws.dir().join("site")).unwrap();
    ws.cli("rollback site --dry-run").ok().says("service `web` restarts");
    ws.cli("rollback site").ok().says("is rolled back");
    assert_eq!(state(), "one hunter2-hunter2 first+data");

    ws.cli("update site --var IMAGE=postgres:18.3-alpine").ok();
    ws.cli("rollback site").exits(1).says("data that a newer one has opened");
    ws.cli("rollback site --downgrade").ok();
    assert_eq!(stack.inspect("site-web-1", "{{.Config.Image}}"), "busybox:1.37");
    ws.cli("status").ok();
}
