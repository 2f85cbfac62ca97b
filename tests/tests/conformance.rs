//! Loads every project under `PLUGWIRE_CORPUS` with Plugwire and with `docker-compose config`, and compares them.
//!
//! Compose prints a project merged, interpolated and in long syntax. That must load to the same model as the folder
//! does. The commonest keys are also compared directly, so that a fault cannot hide by being on both sides.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use plugwire_model::code::Code;
use plugwire_model::compose::{self, Options};
use plugwire_model::diagnostic::Result;
use plugwire_model::files::{Bytes, Files, join};
use plugwire_tests::{Running, differences, repo_path};
use serde_json::{Value, json};

const NAMES: [&str; 4] = ["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"];
const PROJECT: &str = "conformance";
const PRINTED: &str = "printed-by-compose.json";

/// A project's folder, with Compose's output as one more file.
struct Folder<'a> {
    path: &'a str,
    printed: String,
}

impl Files for Folder<'_> {
    fn read(&self, path: &str) -> Result<Option<Bytes>> {
        let content = if path == PRINTED { Ok(self.printed.clone().into()) } else { fs::read(self.absolute(path)) };
        Ok(content.ok().map(Into::into))
    }
}

impl Folder<'_> {
    fn absolute(&self, path: &str) -> String {
        format!("/{}", join(if path.starts_with('/') { "" } else { self.path }, path))
    }

    /// The model, with absolute paths as Compose has them.
    fn load(&self, files: &[String]) -> Result<Value> {
        let options = Options { files, project_name: PROJECT, profiles: &[], variables: &BTreeMap::new(), open: false };
        let mut model = json!(compose::load(self, options)?);
        model["name"].take();
        let resolve = |path: &mut Value| *path = self.absolute(path.as_str().unwrap()).into();
        for service in members(&mut model["services"]) {
            // Compose does not print a flag that is off, which is the engine's default too.
            for section in ["config", "host_config"] {
                service[section].as_object_mut().unwrap().retain(|key, value| *value != false || key == "Init");
            }
            for mount in members(&mut service["mounts"]) {
                let source = mount["source"].as_object_mut().unwrap();
                if let Some(mut bind) = source.remove("Folder").or_else(|| source.remove("Host")) {
                    resolve(&mut bind["path"]);
                    source.insert("Bind".into(), bind);
                }
            }
            for pointer in ["/build/context", "/build/dockerfile/Path"] {
                service.pointer_mut(pointer).map(resolve);
            }
        }
        for section in ["networks", "volumes"] {
            for (key, object) in model[section].as_object_mut().unwrap() {
                object["name"] = object["name"].as_str().map_or(format!("{PROJECT}_{key}"), String::from).into();
            }
        }
        Ok(model)
    }
}

fn members(collection: &mut Value) -> Vec<&mut Value> {
    match collection {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    }
}

/// Compose's output as a file that Plugwire accepts: build contexts are relative, and nothing names a label file,
/// which is read already, or an optional service that is not printed.
fn loadable(mut printed: Value, folder: &str) -> String {
    let enabled = printed["services"].clone();
    for service in members(&mut printed["services"]) {
        if let Some(Value::Object(others)) = service.get_mut("depends_on") {
            others.retain(|name, _| enabled.get(name).is_some());
        }
        service.as_object_mut().unwrap().remove("label_file");
        if let Some(Value::String(context)) = service.pointer_mut("/build/context") {
            *context = "../".repeat(folder.matches('/').count()) + context.trim_start_matches('/');
        }
    }
    format!("{printed:#}")
}

fn direct_differences(printed: &Value, model: &Value) -> Vec<String> {
    let names = |object: &Value| json!(object.as_object().into_iter().flat_map(|all| all.keys()).collect::<Vec<_>>());
    let filled = |object: &Value| -> Value {
        object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
            .map(|(k, v)| (k, v.clone()))
            .collect()
    };
    let targets =
        |list: &Value| -> Value { list.as_array().into_iter().flatten().map(|it| it["target"].clone()).collect() };
    let outline = |service: &Value, command: &Value, entrypoint: &Value| {
        json!({
            "image": service["image"], "container_name": service["container_name"], "command": command,
            "entrypoint": entrypoint, "environment": filled(&service["environment"]), "labels": filled(&service["labels"]),
            "networks": names(&service["networks"]), "ports": targets(&service["ports"]),
        })
    };
    let mut found = differences("services", &names(&printed["services"]), &names(&model["services"]));
    for (name, theirs) in printed["services"].as_object().into_iter().flatten() {
        let theirs: Value = serde_json::from_str(&theirs.to_string().replace("$$", "$")).unwrap();
        let ours = &model["services"][name];
        found.extend(differences(
            name,
            &outline(&theirs, &theirs["command"], &theirs["entrypoint"]),
            &outline(ours, &ours["config"]["Cmd"], &ours["config"]["Entrypoint"]),
        ));
    }
    found
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Agrees,
    RefusedByName,
    RejectedByBoth,
    Disagrees,
}

/// The verdict on one project, and the reasons for it.
fn judge(path: &str) -> (Verdict, String) {
    let mut command = Command::new(repo_path(".tools/bin/docker-compose"));
    command.current_dir(path).env_clear().args(["-p", PROJECT, "config", "--format", "json"]);
    let output = Running::start(&mut command).wait();
    let mut folder = Folder { path, printed: String::new() };
    let model = match (folder.load(&[]), output.success) {
        (Ok(model), true) => model,
        (Ok(_), false) => return (Verdict::Disagrees, format!("only Compose rejects it: {}", output.text)),
        (Err(errors), accepted) => {
            let errors: Vec<_> = errors.0.iter().filter(|found| found.is_error()).collect();
            let verdict = match errors.iter().all(|error| error.code == Code::ComposeUnsupported) {
                _ if !accepted => Verdict::RejectedByBoth,
                true => Verdict::RefusedByName,
                false => Verdict::Disagrees,
            };
            return (verdict, errors.iter().map(|error| error.headline()).collect::<Vec<_>>().join("\n"));
        }
    };
    let printed: Value = serde_json::from_str(&output.stdout).unwrap();
    let mut found = direct_differences(&printed, &model);
    folder.printed = loadable(printed, path);
    match folder.load(&[PRINTED.into()]) {
        Ok(expected) => found.extend(differences("", &expected, &model)),
        Err(errors) => found.push(format!("Compose's output does not load: {errors}")),
    }
    (if found.is_empty() { Verdict::Agrees } else { Verdict::Disagrees }, found.join("\n"))
}

fn projects(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    let inner = entries.map(Result::unwrap).filter(|entry| entry.file_type().unwrap().is_dir());
    let mut found: Vec<_> = inner.flat_map(|entry| projects(&entry.path())).collect();
    found.extend(NAMES.iter().any(|name| folder.join(name).is_file()).then(|| folder.canonicalize().unwrap()));
    found.sort();
    found
}

#[test]
fn every_project_loads_as_in_compose() {
    let corpus = env::var("PLUGWIRE_CORPUS").ok().filter(|corpus| !corpus.is_empty());
    let roots = corpus.as_deref().map_or(vec!["tests/fixtures", "examples"], |corpus| vec![corpus]);
    let mut tally = BTreeMap::<_, usize>::new();
    for project in roots.into_iter().flat_map(|root| projects(&repo_path(root))) {
        let (verdict, reasons) = judge(project.to_str().unwrap());
        println!("{verdict:?}: {}", project.display());
        reasons.lines().for_each(|reason| println!("    {reason}"));
        *tally.entry(verdict).or_default() += 1;
    }
    println!("{} projects: {tally:?}", tally.values().sum::<usize>());
    assert!(!tally.is_empty(), "there is no Compose project in the corpus");
    assert!(!tally.contains_key(&Verdict::Disagrees), "Plugwire and Compose disagree");
    assert!(corpus.is_some() || tally.keys().eq([&Verdict::Agrees]), "a project of this repository does not load");
}
