//! The life of one `plugwire_app`.

use plugwire_tests::{Cli, both_clis, http};
use serde_json::json;

use crate::stack::*;

both_clis!(
    an_image_with_its_own_settings_replans_empty,
    odd_spellings_and_unknown_values_apply_and_settle,
    any_text_arrives_whole,
    a_stopped_container_is_reported_and_then_started,
    whatever_is_deleted_by_hand_is_repaired_and_destroy_passes,
    import_after_losing_the_state_restarts_nothing,
    a_saved_plan_is_bound_to_the_files,
);

fn an_image_with_its_own_settings_replans_empty(cli: Cli) {
    let stack = Stack::new(cli);
    stack.bed.docker(&["create", "--name", "base", "busybox:1.37", "true"]);
    let changes =
        ["USER 1000", "WORKDIR /tmp", "ENV FROM_IMAGE=yes", "VOLUME /state", "EXPOSE 99", "CMD [\"sleep\", \"1d\"]"];
    let changes: Vec<_> = changes.iter().flat_map(|change| ["-c", change]).collect();
    stack.bed.docker(&[&["commit"], &changes[..], &["base", "own:1"]].concat());
    let compose =
        |more| files(&[("compose.yaml", &format!("services: {{ web: {{ image: 'own:1', init: true {more} }} }}"))]);
    stack.deploy(&[&app("own", &compose(""))]);
    let before = stack.generations();
    stack.converge().says("0 added, 0 changed");
    assert_eq!(stack.generations(), before);
    stack.sh("own-web-1", "test $(id -u):$PWD:$FROM_IMAGE = 1000:/tmp:yes").ok();

    stack.bed.docker(&["exec", "-u0", "own-web-1", "touch", "/state/kept"]);
    stack.deploy(&[&app("own", &compose(", hostname: other"))]);
    stack.sh("own-web-1", "test $(hostname) = other -a -e /state/kept").ok();
}

fn odd_spellings_and_unknown_values_apply_and_settle(cli: Cli) {
    let stack = Stack::new(cli);
    let later = "resource \"terraform_data\" \"later\" { input = \"later\" }\n";
    let mixed = r#"
        hosts = { "Mixed.TEST/Api/" = "web", "mixed.test" = "web:80" }
        ports = { "127.0.0.1:9001" = "web:80" }
        vars = { ABSENT = null }
        integrations = {}"#;
    let unknown = r#"
        vars = { TITLE = "x-${terraform_data.later.id}" }
        hosts = { "${terraform_data.later.output}.test" = "web:3000" }
        tenant = terraform_data.later.output
        integrations = null"#;
    stack.deploy(&[later, &tiny("mixed", "", mixed), &notes("unknown", unknown)]);
    let urls = json!({"Mixed.TEST/Api/": "http://mixed.test:8080/Api", "mixed.test": "http://mixed.test:8080"});
    assert_eq!(stack.attributes("mixed")["urls"], urls);
    assert_eq!(stack.page("MIXED.test", "/"), http::get(9001, "any", "/").unwrap().body.trim());
    assert!(stack.page("later.test", "/cgi-bin/title").starts_with("x-"));
    assert_eq!(stack.attributes("unknown")["ref"], "later/unknown@default");
    assert_eq!(stack.status("other.test", "/"), Some(404));

    let before = stack.generations();
    stack.deploy(&[
        later,
        &tiny("mixed", "", &mixed.replace("Mixed.TEST/Api/", "mixed.test/Api")),
        &notes("unknown", unknown),
    ]);
    assert_eq!(stack.generations(), before);
}

fn any_text_arrives_whole(cli: Cli) {
    let stack = Stack::new(cli);
    let text = "a$b ${c} $$d {{ e }} 'f' \"g\" \\n #h: `i` %41@/\nsecond line, é, 日本 ";
    let outside = format!(
        "resource \"plugwire_connection\" \"outside\" {{\nname = \"outside\"\nsocket = \"mail\"\n\
         values = {{ host = \"mail.test\", user = \"me@home\" }}\nsecrets = {{ password = {} }}\n}}\n",
        quoted("p@ss/w:rd $1#?")
    );
    let compose = tiny_compose(
        "    environment: { VAR: '${VAR}', SECRET: '${SECRET}' }\n    volumes: ['./page.txt:/page.txt:ro']",
    );
    let plug = "env: { MAIL_URL: 'smtp://{{ user }}:{{ password }}@{{ host }}', MAIL_PASSWORD: '{{ password }}' }";
    let folder = files(&[("compose.yaml", &compose), ("page.txt.j2", "{{ vars.VAR }}"), ("mail.plug.yaml", plug)]);
    let settings = format!("vars = {{ VAR = {0} }}\nsecrets = {{ SECRET = {0} }}", quoted(text));
    stack.deploy(&[
        &outside,
        &app("text", &format!("{folder}\n{settings}\nintegrations = {{ mail = plugwire_connection.outside.ref }}")),
    ]);
    assert_eq!(stack.env("text-web-1", "VAR"), text);
    assert_eq!(stack.env("text-web-1", "SECRET"), text);
    assert_eq!(stack.cat("text-web-1", "/page.txt"), text);
    assert_eq!(stack.env("text-web-1", "MAIL_PASSWORD"), "p@ss/w:rd $1#?");
    assert_eq!(stack.env("text-web-1", "MAIL_URL"), "smtp://me%40home:p%40ss%2Fw%3Ard%20%241%23%3F@mail.test");
}

fn a_stopped_container_is_reported_and_then_started(cli: Cli) {
    let stack = Stack::new(cli);
    stack.deploy(&[&tiny("one", "", "")]);
    let id = stack.id("one-web-1");
    stack.bed.docker(&["stop", "one-web-1"]);
    let (stopped, records) = (stack.generations(), stack.volumes());
    stack.ws.plan().ok().says("a container of service `web` is stopped").says("0 to add, 1 to change, 0 to destroy");
    assert_eq!((stack.generations(), stack.volumes()), (stopped, records), "a plan writes nothing");
    stack.converge();
    assert_eq!(stack.inspect("one-web-1", "{{.Id}} {{.State.Status}}"), format!("{id} running"));
}

fn whatever_is_deleted_by_hand_is_repaired_and_destroy_passes(cli: Cli) {
    let stack = Stack::new(cli);
    stack.deploy(&[&postgres("postgres"), &notes("blog", &format!("{WIRED}\n{}", route("blog")))]);
    stack.mark("blog");
    let remove_network = |part: &str| {
        let network = stack.network_like(part);
        for container in stack.containers() {
            stack.bed.try_docker(&["network", "disconnect", "-f", &network, &container]);
        }
        stack.bed.docker(&["network", "rm", &network]);
    };
    let remove = |container: &str| drop(stack.bed.docker(&["rm", "-f", container]));
    let losses: [(&dyn Fn(), &str); 7] = [
        (&|| remove("blog-web-1"), "a container of service `web` is missing"),
        (&|| remove(POSTGRES), "a container of service `postgres` is missing"),
        (&|| remove("plugwire-gateway"), "the gateway does not serve"),
        (&|| remove_network("blog_default"), "network `blog_default` is missing"),
        (&|| remove_network("blog_plug-db"), "is missing or differs"),
        (&|| remove_network("blog_gateway"), "is missing or differs"),
        (
            &|| drop(stack.bed.docker(&["volume", "rm", "blog_plugwire-files"])),
            "volume `blog_plugwire-files` is missing",
        ),
    ];
    for (lose, drift) in losses {
        lose();
        stack.converge().says(drift);
        assert_eq!(stack.page("blog.test", "/cgi-bin/sql"), stack.login_of("blog").user, "after {drift}");
        stack.assert_marked("blog");
    }

    ["blog-web-1", POSTGRES, "plugwire-gateway"].into_iter().for_each(remove);
    remove_network("blog_default");
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
}

fn import_after_losing_the_state_restarts_nothing(cli: Cli) {
    let stack = Stack::new(cli);
    let blog =
        notes("blog", &format!("{WIRED}\n{}\nrotate = {{ db = \"1\" }}\nvars = {{ TITLE = \"t\" }}", route("blog")));
    stack.deploy(&[&postgres("postgres"), &blog]);
    let (before, login, id) = (stack.generations(), stack.login_of("blog"), stack.attributes("blog")["id"].clone());
    stack.forget_state();
    stack.ws.run(&["import", "plugwire_app.blog", "nobody"]).fails().says("[app-missing]");
    stack.ws.run(&["import", "plugwire_app.postgres", "postgres"]).ok();
    stack.ws.run(&["import", "plugwire_app.blog", "default/blog@default"]).ok();
    stack.converge().says("0 added").says("0 destroyed").never_says("restarts");
    assert_eq!(
        (stack.generations(), stack.login_of("blog"), stack.attributes("blog")["id"].clone()),
        (before, login, id)
    );
    stack.ws.destroy().ok();
    stack.assert_nothing_runs();
}

fn a_saved_plan_is_bound_to_the_files(cli: Cli) {
    let stack = Stack::new(cli);
    stack.config(&[&notes("blog", "")]);
    stack.ws.run(&["plan", "-out=saved"]).ok();
    stack.ws.write("notes/www/index.html", "not what was reviewed");
    stack.ws.run(&["apply", "saved"]).fails().says("source_digest");
    stack.assert_nothing_runs();

    // Files that the app does not use, and where the folder lies, are no part of it.
    stack.converge();
    let before = stack.generations();
    stack.ws.write("notes/README.md", "unused");
    stack.ws.assert_settled();
    copy_folder(&stack.ws.dir().join("notes"), &stack.ws.dir().join("moved"));
    stack.deploy(&[&app("blog", "source = \"./moved\"")]);
    assert_eq!(stack.generations(), before);
}
