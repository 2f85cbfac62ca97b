//! Routes, TLS, and one app's changes beside another's traffic.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use plugwire_tests::{Cli, Output, Pebble, Running, eventually, http};

use crate::rows::host;
use crate::stack::*;

fn routed(name: &str, key: &str) -> String {
    tiny(name, "", &format!("hosts = {{ \"{key}\" = \"web\" }}"))
}

/// Fetches over HTTPS, trusting only `roots`.
fn fetch(stack: &Stack, hostname: &str, port: u16, roots: &str) -> Output {
    stack.ws.write("roots.pem", roots);
    let place = format!("{hostname}:{port}");
    let arguments = [
        "-fsS",
        "-m",
        "10",
        "--cacert",
        "roots.pem",
        "--resolve",
        &format!("{place}:127.0.0.1"),
        &format!("https://{place}/"),
    ];
    Running::start(stack.ws.command("curl").args(arguments)).wait()
}

#[test]
fn https_uses_a_local_ca_that_outlives_the_gateway() {
    let stack = Stack::new(Cli::Terraform);
    configure(&stack.ws, &GATEWAY.replace("off", "auto"), &[&routed("one", "one.test")]);
    stack.converge();
    assert_eq!(stack.attributes("one")["urls"]["one.test"], "https://one.test:8443");
    let roots = stack.cat("plugwire-gateway", "/data/caddy/pki/authorities/local/root.crt");
    fetch(&stack, "one.test", HTTPS, &roots).ok().says(&stack.id("one-web-1")[..12]);
    let redirect = http::get(HTTP, "one.test", "/a?b").unwrap();
    assert_eq!((redirect.status, &*redirect.headers["location"]), (308, "https://one.test:8443/a?b"));

    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    stack.converge();
    fetch(&stack, "one.test", HTTPS, &roots).ok();

    let app = stack.id("one-web-1");
    stack.deploy(&[&routed("one", "one.test")]).says("the gateway's settings differ");
    assert_eq!(stack.page("one.test", "/"), &app[..12]);
}

#[test]
fn a_public_name_gets_its_certificate_by_acme() {
    let stack = Stack::new(Cli::Tofu);
    let pebble = Pebble::start(&stack.bed);
    let (url, trust) = (pebble.directory_url(), quoted(&pebble.trust_pem()));
    let gateway = format!("gateway = {{ email = \"ops@example.com\", acme_url = \"{url}\", acme_roots = {trust} }}");
    configure(&stack.ws, &gateway, &[&routed("shop", "shop.example.com")]);
    stack.converge();
    eventually("the certificate is issued", Duration::from_secs(90), || {
        fetch(&stack, "shop.example.com", 443, &pebble.root_pem()).success
    });
}

#[test]
fn the_longest_path_wins_and_its_case_counts() {
    let stack = Stack::new(Cli::Tofu);
    let api = tiny("api", "", "hosts = { \"a.test/v1\" = \"web\" }")
        .replace("hostname > /tmp/www/index.html", "hostname > /tmp/www/index.html && ln -s . /tmp/www/v1");
    stack.deploy(&[&routed("site", "a.test"), &api, &routed("any", "*.test")]);
    let hostname = |name: &str| stack.id(&format!("{name}-web-1"))[..12].to_owned();
    assert_eq!(
        [stack.page("a.test", "/"), stack.page("a.test", "/v1/"), stack.page("b.test", "/")],
        ["site", "api", "any"].map(hostname)
    );
    stack.sh("site-web-1", "cd /tmp/www && ln -s . V1 && ln -s . v10").ok();
    assert_eq!([stack.page("a.test", "/V1/"), stack.page("a.test", "/v10/")], ["site", "site"].map(hostname));
}

#[test]
fn a_websocket_stays_open_while_other_apps_change() {
    let stack = Stack::new(Cli::Tofu);
    let script = "#!/bin/sh\nwhile read -r line && [ ${#line} -gt 1 ]; do :; done\n\
                  printf 'HTTP/1.1 101 Switching Protocols\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n\\r\\n'\nexec cat\n";
    let compose = "services: { web: { image: 'busybox:1.37', init: true, command: 'nc -ll -p 80 -e /echo', volumes: ['./echo:/echo:ro'] } }";
    let chat = app(
        "chat",
        &format!("{}\nhosts = {{ \"chat.test\" = \"web\" }}", files(&[("compose.yaml", compose), ("echo", script)])),
    );
    stack.deploy(&[&chat, &routed("other", "other.test")]);

    let mut socket = TcpStream::connect(("127.0.0.1", HTTP)).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    write!(socket, "GET / HTTP/1.1\r\nHost: chat.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n").unwrap();
    let mut lines = BufReader::new(socket.try_clone().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("101"));
    lines.find(String::is_empty);
    let redeployed = tiny("other", "    hostname: new", "hosts = { \"other.test\" = \"web\" }");
    for change in [&[&*chat, &redeployed][..], &[&chat, &redeployed, &routed("third", "third.test")], &[&chat]] {
        stack.deploy(change);
        writeln!(socket, "still here").unwrap();
        assert_eq!(lines.next().as_deref(), Some("still here"));
    }
}

#[test]
fn an_own_certificate_is_served_and_a_bad_route_harms_no_other() {
    let stack = Stack::new(Cli::Terraform);
    for name in ["own", "other"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}.test -addext subjectAltName=DNS:{name}.test -keyout {name}.key -out {name}.crt"
        );
        Running::start(stack.ws.command("openssl").args(request.split(' '))).wait().ok();
    }
    let own = |certificate: &str, key: &str| {
        host(
            "own",
            "plugwire_app.site.ref",
            &format!(
                "hostname = \"own.test\"\ncertificate = file(\"{certificate}.crt\")\nprivate_key = file(\"{key}.key\")"
            ),
        )
    };
    let site = routed("site", "site.test");
    stack.deploy(&[&site, &own("own", "own")]);
    let [roots, key] = ["own.crt", "own.key"].map(|name| std::fs::read_to_string(stack.ws.dir().join(name)).unwrap());
    assert!(!stack.ws.state().to_string().contains(key.lines().nth(1).unwrap()));

    let internal = "hostname = \"own.test\"\npath = \"/admin\"\ntls = \"internal\"";
    let bad_routes = [
        (own("own", "other"), "[route-invalid]"),
        (own("own", "own") + &host("admin", "plugwire_app.site.ref", internal), "differ in their TLS"),
        (own("other", "other"), "[route-invalid]"),
        (own("own", "own") + &routed("bad", "{env.HOME}.test"), "[token-invalid]"),
        (own("own", "own") + &routed("bad", "site.test"), "[host-claimed]"),
    ];
    for (bad, code) in bad_routes {
        stack.config(&[&site, &bad]);
        stack.ws.apply().fails().says(code);
    }
    stack.bed.restart();
    eventually("the routes are back", Duration::from_secs(30), || stack.status("site.test", "/") == Some(200));
    fetch(&stack, "own.test", HTTPS, &roots).ok();
}
