//! An app wired to the built-in PostgreSQL.

use plugwire_tests::{Cli, Running, both_clis, eventually};

use crate::stack::*;

both_clis!(
    unwiring_and_destroying_keep_the_data,
    each_consumer_has_its_own_database_and_no_privilege,
    no_secret_reaches_state_plan_log_or_label,
    the_first_query_works_after_a_slow_initialisation,
);

fn unwiring_and_destroying_keep_the_data(cli: Cli) {
    let stack = Stack::new(cli);
    let (server, wired, unwired) =
        (postgres("postgres"), notes("blog", &format!("{WIRED}\n{}", route("blog"))), notes("blog", &route("blog")));
    stack.deploy(&[&server, &wired]).says("`blog.test` becomes public");
    let (first, id) = (stack.login_of("blog"), stack.attributes("blog")["id"].clone());
    assert_eq!(stack.page("blog.test", "/cgi-bin/sql"), first.user);
    assert_eq!(stack.attributes("blog")["urls"]["blog.test"], "http://blog.test:8080");
    stack.mark("blog");
    let host = stack.env("blog-web-1", "PGHOST");
    let url = format!("postgresql://{}:{}@127.0.0.1/{}", first.user, first.password, first.database);
    let session = Running::start(stack.bed.command("docker").args([
        "exec",
        POSTGRES,
        "psql",
        &url,
        "-c",
        "SELECT pg_sleep(300)",
    ]));
    let is_open =
        || stack.admin_sql(POSTGRES, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") == "1";
    eventually("the session is open", std::time::Duration::from_secs(20), is_open);

    stack.deploy(&[&server, &unwired]).says("the login of plug `db` at `postgres` is revoked");
    session.wait().fails().says("terminating connection");
    stack.log_in(POSTGRES, &first).fails().says("password authentication failed");
    assert_eq!(stack.env("blog-web-1", "DATABASE_URL"), "");
    stack.sh("blog-web-1", &format!("nc -w 1 {host} 5432 </dev/null")).fails();
    assert!(stack.networks().iter().all(|name| !name.contains("plug-db")));

    stack.deploy(&[&server, &wired]);
    stack.assert_marked("blog");
    stack.sql("blog", "ALTER TABLE marks ADD COLUMN more int");
    stack.log_in(POSTGRES, &first).fails();

    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
    stack.converge();
    stack.assert_marked("blog");
    assert_eq!(stack.attributes("blog")["id"], id);
}

fn each_consumer_has_its_own_database_and_no_privilege(cli: Cli) {
    let stack = Stack::new(cli);
    let plug = files(&[("db.plug.yaml", "socket: sql\nparams: { extensions: [pg_trgm] }")]);
    stack.deploy(&[&postgres("postgres"), &notes("one", WIRED), &notes("two", &format!("{WIRED}\n{plug}"))]);
    let (one, two) = (stack.login_of("one"), stack.login_of("two"));
    stack.log_in(POSTGRES, &one).ok();
    stack.sh("one-web-1", "env").ok().never_says("PGSSLMODE");
    for (login, database) in [(&one, &*two.database), (&two, &one.database), (&one, "postgres"), (&one, "template1")] {
        stack.log_in(POSTGRES, &Login { database: database.into(), ..login.clone() }).fails().says("permission denied");
    }
    let powers = "SELECT bool_or(rolsuper OR rolcreatedb OR rolcreaterole) FROM pg_roles WHERE pg_has_role(session_user, oid, 'member')";
    assert_eq!(stack.sql("one", powers), "f");
    assert_eq!(stack.sql("two", "SELECT similarity('a', 'a')"), "1");

    // A grant runs as the administrator, in a database whose owner may have shadowed what it calls.
    let trap = "RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''shadowed''; END'";
    stack.sql("two", &format!("CREATE FUNCTION format(text, text) {trap}; CREATE FUNCTION unnest(text[]) {trap}"));
    stack.sql("two", "CREATE TABLE noted (); COMMENT ON TABLE noted IS 'a note'");
    stack.ws.env("PLUGWIRE_PASSPHRASE", "a phrase");
    stack.ws.plugwire(&["backup", "two", "-o", "two.age"]).ok();
    let id = &plan_ids(&stack.ws.plugwire(&["restore", "two.age"]).fails())[0];
    stack.ws.plugwire(&["restore", "two.age", "--acknowledge", id, "--confirm", id, "--delete-data", id]).ok();
    stack.ws.plugwire(&["rotate", "two"]).ok();
    assert_eq!(stack.sql("two", "SELECT obj_description('noted'::regclass)"), "a note");
}

fn no_secret_reaches_state_plan_log_or_label(cli: Cli) {
    let stack = Stack::new(cli);
    let log = stack.bed.dir().join("trace.log");
    stack.ws.env("TF_LOG", "trace");
    stack.ws.env("TF_LOG_PATH", log.to_str().unwrap());
    let secret = "variable \"title\" {\ntype = string\nephemeral = true\n}\n";
    let blog = |more: &str| notes("blog", &format!("{WIRED}\nsecrets = {{ TITLE = var.title }}\n{more}"));
    stack.ws.env("TF_VAR_title", "written-only-1");
    let mut seen = stack.deploy(&[secret, &postgres("postgres"), &blog("")]).text;
    assert_eq!(stack.env("blog-web-1", "TITLE"), "written-only-1");
    let mut secrets =
        vec![stack.login_of("blog").password, stack.env(POSTGRES, "POSTGRES_PASSWORD"), "written-only".into()];

    stack.ws.env("TF_VAR_title", "written-only-2");
    seen += &stack.ws.run(&["plan", "-out=saved"]).ok().says("1 to change").says("service `web` restarts").text;
    seen += &stack.ws.run(&["show", "-json", "saved"]).ok().text;
    seen += &stack.ws.run(&["apply", "saved"]).ok().text;
    assert_eq!(stack.env("blog-web-1", "TITLE"), "written-only-2");

    // A failing app that prints its environment must not carry it into the error.
    stack.config(&[
        secret,
        &postgres("postgres"),
        &blog("vars = { START = \"env; exit 3\" }\nrotate = { db = \"1\" }"),
    ]);
    let failure = stack.ws.apply().fails().says("exit code 3").says("TITLE=(secret)").says("PGPASSWORD=(secret)");
    seen += &failure.text;
    secrets.push(stack.login_of("blog").password);

    seen += &stack.ws.state().to_string();
    let trace = std::fs::read_to_string(log).unwrap();
    assert!(trace.contains("grant the login of the plug db"), "the provider's own log is in the trace");
    seen += &trace;
    for container in stack.containers() {
        seen += &stack.inspect(&container, "{{json .Config.Labels}}");
    }
    seen += &stack.bed.try_docker(&["events", "--since", "1h", "--until", "0s"]).ok().says("exec_create").text;
    seen += &stack.bed.try_docker(&["logs", POSTGRES]).text;
    for secret in secrets {
        assert!(secret.len() > 8 && !seen.contains(&secret), "{secret} leaked");
    }
}

fn the_first_query_works_after_a_slow_initialisation(cli: Cli) {
    let stack = Stack::new(cli);
    let mount = "services: { postgres: { volumes: ['./slow.sql:/docker-entrypoint-initdb.d/slow.sql:ro'] } }";
    let slow =
        files(&[("compose.override.yaml", mount), ("slow.sql", "SELECT pg_sleep(4); CREATE TABLE initialised ();")]);
    let once = files(&[("compose.override.yaml", "services: { web: { restart: 'no' } }")]);
    let blog = notes("blog", &format!("{WIRED}\n{once}\nvars = {{ START = \"psql -c 'CREATE TABLE first ()'\" }}"));
    stack.deploy(&[&app("postgres", &format!("source = \"builtin:postgres\"\n{slow}")), &blog]);
    assert_eq!(stack.admin_sql(POSTGRES, "SELECT count(*) FROM initialised"), "0");
    assert_eq!(stack.sql("blog", "SELECT count(*) FROM first"), "0");
}
