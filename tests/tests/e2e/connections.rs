//! A PostgreSQL that Plugwire does not manage, whose administrator is no superuser, as at a cloud provider.

use std::time::Duration;

use plugwire_tests::{Cli, both_clis, eventually};

use crate::stack::*;

both_clis!(logins_are_minted_and_revoked_outside);

const PASSWORD: &str = "adm!n $ecret'";

/// Starts the server, and gives the address that containers reach it at.
fn outside_server(stack: &Stack, name: &str, port: u16) -> String {
    let publish = format!("172.17.0.1:{port}:5432");
    let settings = ["-e", "POSTGRES_PASSWORD=root", "-e", "POSTGRES_INITDB_ARGS=--auth-host=scram-sha-256"];
    stack
        .bed
        .docker(&[&["run", "-d", "--name", name, "-p", &publish], &settings[..], &["postgres:18.3-alpine"]].concat());
    eventually("the server is up", Duration::from_secs(60), || stack.sh(name, "pg_isready -h 127.0.0.1").success);
    stack.admin_sql(name, &format!("CREATE ROLE admin LOGIN CREATEDB CREATEROLE PASSWORD $p${PASSWORD}$p$"));
    format!("host = \"172.17.0.1\", port = \"{port}\"")
}

fn logins_are_minted_and_revoked_outside(cli: Cli) {
    let stack = Stack::new(cli);
    let (first, second) = (outside_server(&stack, "first", 5433), outside_server(&stack, "second", 5434));
    let secrets = format!("secrets = {{ password = {} }}", quoted(PASSWORD));
    let managed = |place: &str, secrets: &str| {
        format!(
            "resource \"plugwire_connection\" \"managed\" {{\nname = \"managed\"\nsocket = \"postgres\"\n\
             source = \"builtin:postgres\"\nvalues = {{ {place}, user = \"admin\", sslmode = \"disable\" }}\n{secrets}\n}}\n"
        )
    };
    let blog =
        |body: &str| notes("blog", &format!("integrations = {{ db = plugwire_connection.managed.ref }}\n{body}"));
    stack.config(&[&managed(&first, "secrets = { password = \"wrong-one\" }"), &blog("")]);
    stack.ws.apply().fails().says("the values of `@managed` do not work").says("password authentication failed");
    stack.deploy(&[&managed(&first, &secrets), &blog("")]);
    stack.mark("blog");
    let login = stack.login_of("blog");
    assert_eq!(stack.env("blog-web-1", "PGSSLMODE"), "disable");
    assert_eq!(stack.logins("first"), ["admin", &login.user]);
    stack.sh("blog-web-1", "env; cat /bindings/db/*").ok().never_says(PASSWORD);
    assert!(!stack.ws.state().to_string().contains("$ecret"));

    stack.deploy(&[&managed(&first, &secrets), &notes("blog", "")]);
    assert_eq!(stack.logins("first"), ["admin"]);
    stack.ws.run(&["state", "rm", "plugwire_connection.managed"]).ok();
    stack.ws.run(&["import", "plugwire_connection.managed", "@managed"]).ok();
    stack.deploy(&[&managed(&first, ""), &blog("")]);
    stack.assert_marked("blog");

    stack.consent_to(&stack.ws.plugwire(&["remove", "@managed"]).fails());
    stack.ws.plugwire(&["remove", "@managed"]).ok();
    stack.deploy(&[&managed(&first, &secrets), &blog("")]);
    stack.assert_marked("blog");

    stack.config(&[&managed(&second, ""), &blog("")]);
    stack.ws.apply().fails().says("[secrets-needed]");
    stack.deploy_consenting(&[&managed(&second, &secrets), &blog("")]);
    assert_eq!((stack.logins("first").len(), stack.logins("second").len()), (1, 2));

    stack.deploy_consenting(&[&postgres("postgres"), &notes("blog", WIRED)]);
    assert_eq!(stack.logins("second"), ["admin"]);
    assert_eq!(stack.containers(), ["blog-web-1", "first", POSTGRES, "second"]);
    let databases = format!("SELECT count(*) FROM pg_database WHERE datname = '{}'", login.database);
    assert_eq!([stack.admin_sql("first", &databases), stack.admin_sql("second", &databases)], ["1", "1"]);
}

#[test]
fn kept_secrets_count_as_given_and_new_ones_reach_on_change() {
    let stack = Stack::new(Cli::Tofu);
    stack.ws.write("mail/compose.yaml", tiny_compose(""));
    stack.ws.write(
        "mail/mail.socket.yaml",
        "{ service: web, port: 25, values: { key: required }, outputs: { key: '{{ vars.key }}' } }",
    );
    let mail = |secrets: &str| {
        format!(
            "resource \"plugwire_connection\" \"mail\" {{\nname = \"mail\"\nsocket = \"mail\"\nsource = \"./mail\"\n{secrets}\n}}\n"
        )
    };
    let plug = "on_change: [sh, -c, 'printf $PLUGWIRE_KEY > /tmp/told']";
    let folder = files(&[("compose.yaml", &tiny_compose("")), ("mail.plug.yaml", plug)]);
    let blog = app("blog", &format!("{folder}\nintegrations = {{ mail = plugwire_connection.mail.ref }}"));
    stack.config(&[&mail("")]);
    stack.ws.plan().fails().says("the source needs the value `key`");
    stack.deploy(&[&mail("secrets = { key = \"first\" }"), &blog]);
    stack.deploy(&[&mail(""), &blog]);
    stack.deploy(&[&mail("secrets = { key = \"second\" }"), &blog]);
    assert_eq!(stack.cat("blog-web-1", "/tmp/told"), "second");
}
