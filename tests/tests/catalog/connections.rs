//! The sources for connections, each against a real server that Plugwire does not manage.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use plugwire_tests::{Output, Running, eventually};
use serde_json::Value;

use crate::stack::*;

/// Where containers reach the ports that the servers publish.
const BRIDGE: &str = "172.17.0.1";
const SERVER: &str = "outside";
const APP: &str = "blog-web-1";
/// With what is special to shells, URLs and curl's configuration. Each spelling of either secret has the mark.
const SECRET: &str = r#"hushhush"\t$x&@/"#;
const WRONG: &str = "hushhush-but-wrong";
const MARK: &str = "hushhush";

const COMPOSE: &str = "services:
  web:
    image: caddy:2.11.2-alpine
    volumes: ['./Caddyfile:/etc/caddy/Caddyfile:ro']
    healthcheck: { test: [CMD, curl, -fsS, 'http://127.0.0.1/'], interval: 1s }
";

/// The authorization code flow, as both the browser and the app. It prints who signed in.
const SIGN_IN: &str = r#"
set -e
export CURL_CA_BUNDLE=/bindings/identity/ca
at() { curl -fsS "$OIDC_DISCOVERY_URL" | grep -o "\"$1_endpoint\": *\"[^\"]*" | cut -d '"' -f 4; }
browse() { curl -fsS -b /tmp/jar -c /tmp/jar "$@"; }
request="client_id=$OIDC_CLIENT_ID&redirect_uri=http://blog.test/callback&state=s&scope=$(echo "$OIDC_SCOPES" | tr ' ' +)"
browse -d 'user_name=ada&password=a-long-password' "$OIDC_ISSUER/user/login"
csrf=$(browse "$(at authorization)?response_type=code&$request" | grep -m 1 -o '_csrf" value="[^"]*' | cut -d '"' -f 3)
back=$(browse -d "$request&granted=true&_csrf=$csrf" -w '%{redirect_url}' "$OIDC_ISSUER/login/oauth/grant")
token=$(curl -fsS -d "grant_type=authorization_code&$request&client_secret=$OIDC_CLIENT_SECRET&${back#*\?}" "$(at token)" |
    grep -o '"access_token":"[^"]*' | cut -d '"' -f 4)
curl -fsS --oauth2-bearer "$token" "$(at userinfo)"
"#;

type Pairs<'a> = &'a [(&'a str, &'a str)];

/// A connection from one built-in source, and an app that is wired to it.
struct Trial {
    stack: Stack,
    source: &'static str,
    socket: &'static str,
    /// More for the app's Caddyfile.
    directive: &'static str,
}

impl Trial {
    fn new(source: &'static str, socket: &'static str) -> Self {
        Self { stack: crate::stack(), source, socket, directive: "" }
    }

    /// Makes `NAME.pem` and `NAME.key`, which the server finds in `/tls`, and gives the certificate.
    fn certificate(&self, name: &str) -> String {
        let dir = self.stack.bed.dir();
        let arguments = format!(
            "req -config /dev/null -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -addext subjectAltName=IP:{BRIDGE} -keyout {name}.key -out {name}.pem"
        );
        Running::start(self.stack.bed.command("openssl").current_dir(dir).args(arguments.split(' '))).wait().ok();
        fs::set_permissions(dir.join(format!("{name}.key")), fs::Permissions::from_mode(0o644)).unwrap();
        fs::read_to_string(dir.join(format!("{name}.pem"))).unwrap()
    }

    /// Starts the server, and waits until the script `ready` passes in it.
    fn serve(&self, image: &str, port: u16, env: &[&str], command: &str, ready: &str) {
        let publish = format!("{BRIDGE}:{port}:{port}");
        let mount = format!("{}:/tls:ro", self.stack.bed.dir().display());
        let mut arguments: Vec<&str> = vec!["run", "-dt", "--name", SERVER, "-p", &publish, "-v", &mount];
        for &variable in env {
            arguments.extend(["-e", variable]);
        }
        arguments.push(image);
        arguments.extend(command.split_whitespace());
        self.stack.bed.docker(&arguments);
        eventually("the server is up", Duration::from_secs(120), || self.stack.sh(SERVER, ready).success);
    }

    fn config(&self, values: Pairs, secrets: Pairs) {
        let map = |pairs: Pairs| -> String {
            pairs.iter().map(|(name, value)| format!("{name} = {}\n", quoted(value))).collect()
        };
        let (source, socket, values, secrets) = (self.source, self.socket, map(values), map(secrets));
        let connection = format!(
            "resource \"plugwire_connection\" \"outside\" {{\nname = \"outside\"\nsocket = \"{socket}\"\n\
             source = \"builtin:{source}\"\nvalues = {{\n{values}}}\nsecrets = {{\n{secrets}}}\n}}\n"
        );
        let caddyfile = format!(":80 {{\n{}\nrespond ok\n}}\n", self.directive);
        let folder = files(&[("compose.yaml", COMPOSE), ("Caddyfile", &caddyfile)]);
        let blog = app("blog", &format!("{folder}\nintegrations = {{ {socket} = plugwire_connection.outside.ref }}"));
        self.stack.config(&[&connection, &blog]);
    }

    /// Adds an unknown value to right ones, and then leaves out the first, which is required.
    #[track_caller]
    fn assert_names_are_checked(&self, values: Pairs, secrets: Pairs) {
        let mut more = values.to_vec();
        more.push(("colour", "blue"));
        self.config(&more, secrets);
        self.stack.ws.plan().fails().says("[setting-invalid]").says("colour");
        self.config(&values[1..], secrets);
        self.stack.ws.plan().fails().says("[setting-invalid]").says(values[0].0);
    }

    #[track_caller]
    fn refused(&self, values: Pairs, secrets: Pairs) -> Output {
        self.config(values, secrets);
        let refusal = self.stack.ws.apply().fails().says("[hook-failed]").never_says(MARK);
        assert_eq!(self.stack.containers(), [SERVER]);
        refusal
    }

    #[track_caller]
    fn accepted(&self, values: Pairs, secrets: Pairs) {
        self.config(values, secrets);
        let (applied, state) = (self.stack.converge(), self.stack.ws.state().to_string());
        assert!(!state.contains(MARK) && !applied.contains(MARK));
        assert!(secrets.iter().all(|&(_, secret)| !state.contains(secret) && !applied.contains(secret)));
    }
}

#[test]
fn oidc_hands_over_a_client_of_gitea() {
    let trial = Trial::new("oidc", "identity");
    let (ca, issuer) = (trial.certificate("server"), format!("https://{BRIDGE}:3000"));
    let root = format!("GITEA__server__ROOT_URL={issuer}/");
    let env: [&str; 5] = [
        &root,
        "GITEA__security__INSTALL_LOCK=true",
        "GITEA__server__PROTOCOL=https",
        "GITEA__server__CERT_FILE=/tls/server.pem",
        "GITEA__server__KEY_FILE=/tls/server.key",
    ];
    let api = format!("curl -fsS --cacert /tls/server.pem {issuer}/api");
    trial.serve("gitea/gitea:1.25.5-rootless", 3000, &env, "", &format!("{api}/healthz"));
    let user = "--username ada --password a-long-password --email ada@example.test --must-change-password=false";
    trial.stack.sh(SERVER, &format!("gitea admin user create {user}")).ok();
    let client = r#"{"name": "blog", "confidential_client": true, "redirect_uris": ["http://blog.test/callback"]}"#;
    let register = format!("{api}/v1/user/applications/oauth2 -u ada:a-long-password --json '{client}'");
    let client: Value = serde_json::from_str(&trial.stack.sh(SERVER, &register).ok().stdout).unwrap();
    let (id, secret) = (client["client_id"].as_str().unwrap(), client["client_secret"].as_str().unwrap());

    let values = [("issuer", issuer.as_str()), ("client_id", id), ("ca", ca.as_str())];
    let secrets = [("client_secret", secret)];
    trial.assert_names_are_checked(&values, &secrets);
    trial.refused(&values, &[("client_secret", WRONG)]).says("invalid client secret");
    let slashed = format!("{issuer}/");
    trial.refused(&[("issuer", slashed.as_str()), values[1], values[2]], &secrets).says("calls its issuer");

    trial.accepted(&values, &secrets);
    assert_eq!(trial.stack.env(APP, "OIDC_ISSUER"), issuer);
    trial.stack.sh(APP, SIGN_IN).ok().says("ada@example.test");
}

#[test]
fn otlp_takes_the_traces_of_an_app_to_a_viewer() {
    // Caddy's tracing is the OpenTelemetry SDK, which reads the variables itself.
    let trial = Trial { directive: "tracing {\nspan frontpage\n}", ..Trial::new("otlp", "telemetry") };
    let image = trial.stack.bed.load("otel-tui");
    trial.serve(&image, 4318, &[&format!("AUTH_TOKEN={MARK}=/")], "", "nc 127.0.0.1 4318 </dev/null");
    let screen = Running::start(trial.stack.bed.command("docker").args(["attach", "--no-stdin", SERVER]));

    let endpoint = format!("http://{BRIDGE}:4318");
    let values = [("endpoint", endpoint.as_str())];
    let headers = format!("x-team=blog,authorization=Bearer%20{MARK}%3D%2F");
    let secrets = [("headers", headers.as_str())];
    trial.assert_names_are_checked(&values, &secrets);
    trial.refused(&values, &[("headers", &format!("authorization=Bearer%20{WRONG}"))]).says("status 401");

    trial.accepted(&values, &secrets);
    eventually("a trace is shown", Duration::from_secs(60), || screen.text().contains("frontpage"));
}

#[test]
fn s3_hands_over_a_bucket_of_seaweedfs() {
    let trial = Trial::new("s3", "object_storage");
    let image = crate::load(&trial.stack.bed, "seaweedfs");
    let key = format!("AWS_SECRET_ACCESS_KEY={SECRET}");
    let command = "server -s3 -ip.bind=0.0.0.0 -master.telemetry=false -volume.max=100";
    let ready = r#"curl -fsS 127.0.0.1:8333/healthz && curl -fsS 127.0.0.1:9333/dir/status | grep -q '"Url"'"#;
    trial.serve(&image, 8333, &["AWS_ACCESS_KEY_ID=ada", &key], command, ready);
    trial.stack.sh(SERVER, "echo s3.bucket.create -name photos | weed shell").ok().says("created bucket");

    let endpoint = format!("http://{BRIDGE}:8333");
    let values = [("bucket", "photos"), ("endpoint", endpoint.as_str()), ("access_key_id", "ada")];
    let secrets = [("secret_access_key", SECRET)];
    trial.assert_names_are_checked(&values, &secrets);
    trial.refused(&values, &[("secret_access_key", WRONG)]).says("SignatureDoesNotMatch");
    trial.refused(&[("bucket", "films"), values[1], values[2]], &secrets).says("NoSuchBucket");

    trial.accepted(&values, &secrets);
    let object = r#"curl -fsS --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "$AWS_ENDPOINT_URL_S3/$AWS_BUCKET/note""#;
    trial.stack.sh(APP, &format!("{object} -X PUT -H 'Content-Type: text/plain' -d kept")).ok();
    assert_eq!(trial.stack.sh(APP, object).ok().stdout, "kept");
}

#[test]
fn smtp_logs_in_at_mailpit_and_sends_nothing() {
    let trial = Trial::new("smtp", "smtp");
    let (ca, stranger) = (trial.certificate("server"), trial.certificate("stranger"));
    let image = trial.stack.bed.load("mailpit");
    let login = format!("MP_SMTP_AUTH=ada@example.test:{SECRET}");
    let command = "--smtp-tls-cert /tls/server.pem --smtp-tls-key /tls/server.key --smtp-require-starttls";
    let mailbox = "wget -qO- http://127.0.0.1:8025/api/v1/messages";
    let env: [&str; 3] = [&login, "MP_SMTP_DISABLE_RDNS=true", "MP_DISABLE_VERSION_CHECK=true"];
    trial.serve(&image, 1025, &env, command, mailbox);

    let mut values = [
        ("host", BRIDGE),
        ("port", "1025"),
        ("user", "ada@example.test"),
        ("from", "blog@example.test"),
        ("ca", stranger.as_str()),
    ];
    let secrets = [("password", SECRET)];
    trial.assert_names_are_checked(&values, &secrets);
    trial.refused(&values, &secrets).says("curl: (60)");
    values[4].1 = ca.as_str();
    trial.refused(&values, &[("password", WRONG)]).says("535 5.7.8 Authentication credentials invalid");

    trial.accepted(&values, &secrets);
    trial.stack.sh(SERVER, mailbox).ok().says(r#""total":0"#);
    let send = r#"printf 'From: %s\r\nSubject: Welcome\r\n\r\nHello.\r\n' "$SMTP_FROM" |
        curl -sS --ssl-reqd --cacert /bindings/smtp/ca \
        --mail-from "$SMTP_FROM" --mail-rcpt grace@example.test --upload-file - "$SMTP_URL""#;
    trial.stack.sh(APP, send).ok();
    trial.stack.sh(SERVER, mailbox).ok().says("Welcome").says("blog@example.test");
}
