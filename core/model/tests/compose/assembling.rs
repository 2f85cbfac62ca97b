//! Which files are read, and how they merge.

use plugwire_model::code::Code;
use serde_json::json;

use crate::{App, each, headlines, names};

const BASE: &str = "
services:
  web:
    image: one
    command: [a, b]
    environment: {KEEP: 1, SWAP: 1, DROP: 1, BLANK: 1}
    dns: 192.0.2.1
    extra_hosts: {a: 192.0.2.1, b: 192.0.2.2}
    ports: ['80:80']
    expose: [1]
    labels: [a=1]
    volumes: ['./a:/a', './b:/b']
    logging: {driver: local, options: {x: y}}
    healthcheck: {test: [CMD, a], retries: 2}
    build: ./src
networks:
  default: {ipam: {config: [{subnet: 10.0.0.0/24}]}}
";
const OVERRIDE: &str = "
services:
  web:
    image: two
    command: [c]
    environment: {SWAP: 2, DROP: !reset , BLANK: }
    dns: [192.0.2.2]
    extra_hosts: {b: !reset }
    ports: ['80:80', '81:81']
    expose: !override [2]
    labels: !reset []
    volumes: ['./c:/a']
    logging: {driver: syslog}
    healthcheck: {test: [CMD, b]}
    build: {target: prod}
networks:
  default: {ipam: {config: [{subnet: 10.0.0.0/24, gateway: 10.0.0.9}]}}
";

#[test]
fn an_override_file_merges_by_composes_rules() {
    let project = App::new(BASE).file("compose.override.yaml", OVERRIDE).json();
    let web = &project["services"]["web"];
    assert_eq!(web["image"], "two");
    assert_eq!(web["config"], json!({"Cmd": ["c"], "Healthcheck": {"Test": ["CMD", "b"], "Retries": 2}}));
    assert_eq!(web["environment"], json!({"KEEP": "1", "SWAP": "2"}));
    let host =
        json!({"Dns": ["192.0.2.1", "192.0.2.2"], "ExtraHosts": ["a:192.0.2.1"], "LogConfig": {"Type": "syslog"}});
    assert_eq!(web["host_config"], host);
    assert_eq!(each(&web["ports"], "/target"), json!([80, 81]));
    assert_eq!((&web["expose"], &web["labels"]), (&json!(["2/tcp"]), &json!({})));
    assert_eq!(each(&web["mounts"], "/source/Folder/path"), json!(["c", "b"]));
    assert_eq!((&web["build"]["context"], &web["build"]["target"]), (&json!("src"), &json!("prod")));
    let pools = &project["networks"]["default"]["config"]["IPAM"]["Config"];
    assert_eq!(*pools, json!([{"Subnet": "10.0.0.0/24", "Gateway": "10.0.0.9"}]));
}

#[test]
fn documents_and_listed_files_merge_as_override_files_do() {
    let expected = App::new(BASE).file("compose.override.yaml", OVERRIDE).json();
    assert_eq!(App::new(&format!("{BASE}---{OVERRIDE}")).json(), expected);
    let named = App::new("not: read").file("a.yml", BASE).file("b.yml", OVERRIDE);
    assert_eq!(named.clone().file(".env", "COMPOSE_FILE=a.yml:./b.yml").json(), expected);
    assert_eq!(App { chosen: vec!["a.yml".into(), "b.yml".into()], ..named }.json(), expected);
}

#[test]
fn the_first_files_directory_is_the_projects() {
    let app = App::default()
        .file("sub/a.yml", "services: {web: {image: $IMAGE, volumes: ['./x:/x']}}")
        .file("sub/.env", "IMAGE=inner");
    let web = App { chosen: vec!["sub/a.yml".into()], ..app }.service();
    assert_eq!((&web["image"], &web["mounts"][0]["source"]["Folder"]["path"]), (&json!("inner"), &json!("sub/x")));
}

#[test]
fn usual_names_are_tried_in_order() {
    assert_eq!(App::default().codes(), [Code::ComposeMissing]);
    let app = App::default().file("docker-compose.yml", "services: {old: {image: a}}");
    assert_eq!(names(&app.json()["services"]), ["old"]);
    let project = app.file("compose.yml", "services: {new: {image: a}}").load().unwrap();
    assert!(project.services.contains_key("new"));
    let warning = "docker-compose.yml: this file is not read, as compose.yml comes first [compose-ambiguous]";
    assert_eq!(headlines(&project.warnings), [warning]);
}

#[test]
fn the_files_name_the_project_but_its_variable_is_the_callers() {
    let app = App::new("name: My.Blog\nversion: '3'\nservices: {web: {image: $COMPOSE_PROJECT_NAME}}");
    assert_eq!(app.json()["name"], "myblog");
    let project = app.file(".env", "COMPOSE_PROJECT_NAME=other").json();
    assert_eq!((&project["name"], &project["services"]["web"]["image"]), (&json!("other"), &json!("app")));
}

#[test]
fn profiles_choose_services_and_what_they_use() {
    let app = App::new(
        "
services:
  web: {image: a}
  debug: {image: a, profiles: [dev, ops], volumes: ['logs:/logs']}
  never: {image: a, profiles: [other], env_file: absent.env, post_start: [{command: x}]}
volumes: {logs: }",
    );
    assert_eq!((names(&app.json()["services"]), names(&app.json()["volumes"])), (vec!["web"], vec![]));
    let app = app.file(".env", "COMPOSE_PROFILES=x, ops");
    assert_eq!((names(&app.json()["services"]), names(&app.json()["volumes"])), (vec!["debug", "web"], vec!["logs"]));
    let mistyped = App { profiles: vec!["x".into()], ..app.clone() }.load().unwrap();
    assert_eq!(Vec::from_iter(mistyped.services.keys()), ["web"]);
    assert!(mistyped.warnings.to_string().contains("no service has the profile `x`"));
    assert_eq!(App { profiles: vec!["*".into()], ..app }.codes(), [Code::FileMissing, Code::ComposeUnsupported]);
}

#[test]
fn extends_follows_chains_and_keeps_each_files_paths() {
    let web = App::new(
        "
services:
  web: {extends: middle, environment: [C=3], ports: !override ['2']}
  middle: {extends: {file: lib/base.yml, service: base}, environment: {B: 2}, volumes: ['./own:/own']}",
    )
    .file(
        "lib/base.yml",
        "services: {base: {extends: root, ports: ['1']}, root: {image: a, env_file: a.env, volumes: ['./x:/x']}}",
    )
    .file("lib/a.env", "A=1\nB=1")
    .service();
    assert_eq!(web["environment"], json!({"A": "1", "B": "2", "C": "3"}));
    assert_eq!(each(&web["mounts"], "/source/Folder/path"), json!(["lib/x", "own"]));
    assert_eq!(each(&web["ports"], "/target"), json!([2]));
}

#[test]
fn an_included_project_has_its_own_directory_and_variables() {
    let project = App::new(
        "
include:
  - db/compose.yaml
  - {path: [q/a.yml, q/b.yml], project_directory: elsewhere, env_file: q.env}
services:
  web: {image: 'web${INNER:-}', depends_on: [db]}
  db: {user: me}",
    )
    .file(".env", "TAG=outer")
    .file("db/.env", "TAG=inner\nINNER=yes")
    .file("db/compose.yaml", "name: ignored\nservices: {db: {image: '$TAG-$INNER', build: .}}")
    .file("q/a.yml", "services: {queue: {image: a, volumes: ['./d:/d']}}")
    .file("q/b.yml", "services: {queue: {image: $Q}}")
    .file("q.env", "Q=b")
    .json();
    let [web, db, queue] = ["web", "db", "queue"].map(|name| &project["services"][name]);
    assert_eq!([&web["image"], &db["image"], &queue["image"]], ["web", "outer-yes", "b"]);
    assert_eq!([&db["build"]["context"], &db["config"]["User"]], ["db", "me"]);
    assert_eq!(queue["mounts"][0]["source"]["Folder"]["path"], "elsewhere/d");
    assert_eq!(project["name"], json!(null));
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let clean = App::web("env_file: a.env\ncommand: |\n  a\n  $B\nlabels:\n  text: >\n    x\n    y")
        .file(".env", "B=b\n")
        .file("a.env", "A=1\nM=\"x\ny\"\n");
    let mut saved = clean.clone();
    saved.files.values_mut().for_each(|text| *text = format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(saved.json(), clean.json());
    assert_eq!(saved.service()["environment"], json!({"A": "1", "M": "x\ny"}));
}
