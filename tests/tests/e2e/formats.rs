//! State, records and archives as each format first wrote them. The files in `fixtures/formats` never change.

use std::fs;
use std::path::{Path, PathBuf};

use plugwire_model::record::{FORMAT, Record};
use plugwire_tests::{Cli, differences, repo_path};
use serde_json::{Value, json};

use crate::stack::*;

/// Stands for the engine's address in the frozen state.
const TARGET: &str = "unix:///frozen.sock";
const PASSPHRASE: (&str, &str) = ("PLUGWIRE_PASSPHRASE", "frozen");

fn folder(format: u32) -> PathBuf {
    repo_path(&format!("tests/fixtures/formats/{format}"))
}

fn read(folder: &Path, name: &str) -> Value {
    serde_json::from_slice(&fs::read(folder.join(name)).unwrap()).unwrap()
}

fn stack_for(folder: &Path) -> Stack {
    let stack = Stack::new(Cli::Tofu);
    copy_folder(&folder.join("main.tf"), stack.ws.dir());
    stack.ws.env(PASSPHRASE.0, PASSPHRASE.1);
    stack
}

/// What must not change when a newer Plugwire takes over.
fn essentials(stack: &Stack) -> Value {
    json!([
        stack.attributes("blog")["id"],
        stack.sh("blog-web-1", "echo $KV_USER $MAIL_KEY; cat /bindings/kv/password /conf/key").ok().stdout
    ])
}

#[test]
#[ignore = "it writes the fixtures of a new format, whose folder has only main.tf so far"]
fn freeze() {
    let (folder, stack) = (folder(FORMAT), stack_for(&folder(FORMAT)));
    stack.converge();
    stack.ws.env("TF_VAR_title", "second");
    stack.converge();
    stack.sh("kv-web-1", "echo frozen > /data/mark").ok();
    stack.ws.plugwire(&["backup", "kv", "-o", "kv.age"]).ok();
    let request = |name: &String| {
        let volume = stack.bed.call("GET", &format!("/volumes/{name}"), &Value::Null);
        name.contains("plugwire-")
            .then(|| json!({"Name": name, "Labels": volume["Labels"], "DriverOpts": volume["Options"]}))
    };
    let records: Value = stack.volumes().iter().filter(|name| name.contains('.')).filter_map(request).collect();
    let state = format!("{:#}\n", stack.ws.state()).replace(&stack.bed.target(), TARGET);
    let files = [
        ("records.json", format!("{records:#}\n")),
        ("state.json", state),
        ("essentials.json", format!("{}\n", essentials(&stack))),
    ];
    for (name, content) in files {
        fs::File::create_new(folder.join(name)).and_then(|_| fs::write(folder.join(name), content)).unwrap();
    }
    fs::copy(stack.ws.dir().join("kv.age"), folder.join("kv.age")).unwrap();
}

#[test]
fn every_field_of_a_frozen_record_is_read() {
    let volumes = read(&folder(1), "records.json");
    let records =
        volumes.as_array().unwrap().iter().filter(|volume| volume["Name"].as_str().unwrap().contains("-record."));
    let texts: Vec<_> = records.map(|volume| volume["Labels"]["plugwire.data"].as_str().unwrap()).collect();
    assert_eq!(texts.len(), 4);
    for text in texts {
        let (stored, understood) =
            (serde_json::from_str::<Value>(text).unwrap(), json!(Record::parse("a fixture", text).unwrap()));
        assert_eq!(differences("", &stored, &understood), [""; 0]);
    }
}

#[test]
fn frozen_state_records_and_archives_open() {
    for folder in (1..=FORMAT).map(folder) {
        let stack = stack_for(&folder);
        for volume in read(&folder, "records.json").as_array().unwrap() {
            stack.bed.call("POST", "/volumes/create", volume);
        }
        stack
            .ws
            .write("terraform.tfstate", read(&folder, "state.json").to_string().replace(TARGET, &stack.bed.target()));
        stack.ws.env("TF_VAR_title", "second");

        // The containers are not frozen, so the apply mends that.
        stack.converge().says("0 added").says("0 destroyed");
        assert_eq!(essentials(&stack), read(&folder, "essentials.json"));
        assert_eq!(stack.status("blog.test", "/"), Some(200));

        let clean = stack.bed.another();
        stack.ws.plugwire(&["restore", folder.join("kv.age").to_str().unwrap(), "--target", &clean.target()]).ok();
        assert_eq!(clean.docker(&["exec", "kv-web-1", "cat", "/data/mark"]), "frozen");
    }
}
