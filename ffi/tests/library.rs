//! The C library as C programs use it, under AddressSanitizer, and beside the Rust that it wraps.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use plugwire_model::api;
use plugwire_tests::{assert_fits_schema, merge_cases};
use serde_json::{Value, json};
use tempfile::TempDir;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Cargo builds the library beside the test executable.
fn built() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

/// Compiles a C file of this crate with the flags of the pkg-config file.
fn compile(source: &str, is_static: bool) -> (TempDir, Command) {
    let prefix = TempDir::new().unwrap();
    std::os::unix::fs::symlink(Path::new(CRATE).join("include"), prefix.path().join("include")).unwrap();
    std::fs::create_dir(prefix.path().join("lib")).unwrap();
    let library =
        if is_static { "libplugwire.a".into() } else { format!("libplugwire{}", std::env::consts::DLL_SUFFIX) };
    std::os::unix::fs::symlink(built().join(&library), prefix.path().join("lib").join(&library)).unwrap();
    let descriptions = prefix.path().join("lib/pkgconfig");
    std::fs::create_dir(&descriptions).unwrap();
    std::fs::write(descriptions.join("plugwire.pc"), include_str!("../plugwire.pc.in").replace("@VERSION@", "0"))
        .unwrap();

    let mut flags = Command::new("pkg-config");
    flags
        .env("PKG_CONFIG_PATH", descriptions)
        .args(["--cflags", "--libs", "plugwire"])
        .args(is_static.then_some("--static"));
    let (flags, program) = (output(&mut flags), prefix.path().join("program"));
    let mut cc = Command::new("cc");
    cc.args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-pthread", "-o"])
        .arg(&program);
    output(cc.arg(Path::new(CRATE).join(source)).args(flags.split_whitespace()));
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", prefix.path().join("lib"));
    (prefix, command)
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A running `driver.c`.
struct Driver(Child, BufReader<std::process::ChildStdout>, #[expect(dead_code)] TempDir);

impl Driver {
    fn start() -> Self {
        let (prefix, mut command) = compile("tests/driver.c", false);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        Self(child, replies, prefix)
    }

    fn call(&mut self, name: &str, request: &Value) -> Value {
        let mut request = request.clone();
        request["version"] = 1.into();
        writeln!(self.0.stdin.as_mut().unwrap(), "{name} {request}").unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        let (status, reply) = line.split_once(' ').unwrap();
        let reply: Value = serde_json::from_str(reply).unwrap();
        assert_eq!((status, &reply["version"]), (if reply["ok"] == true { "0" } else { "1" }, &json!(1)), "{reply}");
        reply
    }

    /// The sanitizer reports leaks at exit.
    fn finish(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

#[test]
fn the_merge_cases_hold_in_rust() {
    merge_cases::check_all(|request| serde_json::from_str(&api::call::<api::Merge>(&request.to_string()).1).unwrap());
}

#[test]
fn the_merge_cases_hold_in_c() {
    let mut driver = Driver::start();
    merge_cases::check_all(|request| driver.call("merge", request));
    driver.finish();
}

#[test]
fn each_other_call_answers() {
    let mut driver = Driver::start();
    let mut parse =
        |map: &str, token: &str| driver.call("parse_token", &json!({"map": map, "token": token}))["result"].clone();
    assert_eq!(parse("hosts", "web:80@A.com/api/"), json!({"action": "add", "key": "a.com/api", "value": "web:80"}));
    assert_eq!(parse("ports", "[::1]:53!"), json!({"action": "remove", "keys": ["[::1]:53/tcp", "[::1]:53/udp"]}));
    assert_eq!(parse("integrations", "pg@default"), json!({"action": "bare", "value": "pg"}));
    assert_eq!(parse("vars", "K"), Value::Null);

    let before = json!({"integrations": [{"plug": "db", "provider": "pg"}, {"provider": "relay"}], "vars": {"K": "1"}});
    let after = json!({"integrations": [{"provider": "relay"}], "ports": {"53": "dns:53"}, "vars": {"K": "2"}});
    let tokens = json!({"integrations": ["db!"], "hosts": [], "ports": ["53/tcp=dns:53"], "vars": ["K=2"]});
    assert_eq!(driver.call("diff", &json!({"before": before, "after": after}))["result"], tokens);

    let files = json!({"db.plug.yaml": "required: true", "compose.yaml": "services: {web: {image: nginx}}"});
    assert_eq!(driver.call("check_required", &json!({"files": files, "rows": before}))["ok"], true);
    assert_eq!(
        driver.call("check_required", &json!({"files": files, "rows": after}))["diagnostics"][0]["code"],
        "plug-required"
    );

    let outline = json!({"services": ["web"], "plugs": ["db"], "sockets": [], "variables": []});
    assert_eq!(driver.call("validate_folder", &json!({"files": files}))["result"], outline);
    let broken = driver.call("validate_folder", &json!({"files": {"compose.yaml": "services:\n  web:\n    imag: x"}}));
    assert!(
        broken["diagnostics"]
            .as_array()
            .unwrap()
            .iter()
            .any(|found| found["place"] == json!({"file": "compose.yaml", "line": 3}))
    );
    driver.finish();
}

#[test]
fn the_reports_answer_and_fit_their_schemas() {
    let mut driver = Driver::start();
    let inventory = json!({"complete": true, "nodes": {
        "pg": {"id": "1", "changes": 1, "health": "working", "volumes": ["pg_data"], "provision": {"kind": "pg", "edge": null},
               "sockets": {"sql": {"holds_data": true, "function": "its database"}}},
        "blog": {"id": "2", "health": "working", "revision": "r", "plugs": {"db": {"capability": "sql", "provider": "pg", "socket": "sql"}}},
    }});
    assert_fits_schema("inventory", &inventory);
    let mut ask = |call: &str, mut request: Value| {
        request["inventory"] = inventory.clone();
        driver.call(call, &request)
    };
    let plan = &ask("plan", json!({}))["result"];
    assert_fits_schema("provider-plan", plan);
    assert_eq!(plan["actions"][0]["action"], "reuse");

    let sketch = json!({"catalog": {"kv": {"sockets": {"cache": []}, "memory": 5}}, "sketch": {"app": "blog", "needs": ["cache"]}});
    let footprint = &ask("footprint", sketch)["result"];
    assert_fits_schema("footprint", footprint);
    assert_eq!(
        [&footprint["providers"][1]["name"], &footprint["providers"][1]["standing"]],
        ["shared-kv", "additional"]
    );

    let mut purge = json!({"subject": "pg", "proposal": {"action": "purge"}});
    let answer = ask("impact", purge.clone())["result"].clone();
    assert_fits_schema("impact", &answer["impact"]);
    assert_eq!(answer["lacking"], json!(["acknowledge", "confirm", "delete_data"]));
    for list in ["acknowledge", "confirm", "delete_data"] {
        assert_eq!(ask("check_consent", purge.clone())["diagnostics"][0]["code"], "consent-needed", "without {list}");
        purge["consent"][list] = json!([answer["impact"]["plan_id"]]);
    }
    assert_eq!(ask("check_consent", purge)["ok"], true);

    for (revision, status) in [(json!("r"), "complete"), (json!("other"), "failed"), (json!(null), "failed")] {
        let receipt = &ask("receipt", json!({"subject": "blog", "revision": revision}))["result"];
        assert_fits_schema("receipt", receipt);
        assert_eq!(receipt["status"], status);
    }
    driver.finish();
}

#[test]
fn the_schemas_are_current() {
    use plugwire_model::{inventory, report};
    let schemas = [
        ("inventory", schemars::schema_for!(inventory::Inventory)),
        ("footprint", schemars::schema_for!(report::Footprint)),
        ("provider-plan", schemars::schema_for!(report::ProviderPlan)),
        ("impact", schemars::schema_for!(report::Impact)),
        ("receipt", schemars::schema_for!(report::Receipt)),
    ];
    for (name, schema) in schemas {
        plugwire_tests::assert_current(&format!("docs/schemas/{name}.json"), &format!("{:#}\n", schema.as_value()));
    }
}

#[test]
fn bad_pointers_and_text_give_codes_in_the_static_library() {
    let (_prefix, mut program) = compile("tests/boundary.c", true);
    assert_eq!(output(&mut program).trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_examples_run() {
    let (prefix, mut program) = compile("examples/merge.c", false);
    assert!(output(&mut program).contains(r#"{"map":"integrations","key":"db","outcome":"repointed","old":"old"}"#));
    let library = prefix.path().join(format!("lib/libplugwire{}", std::env::consts::DLL_SUFFIX));
    assert_eq!(
        output(Command::new("python3").arg(Path::new(CRATE).join("examples/merge.py")).arg(library)),
        "db repointed old\n"
    );
}

#[test]
fn the_header_is_current() {
    let config = cbindgen::Config::from_file(Path::new(CRATE).join("cbindgen.toml")).unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_src(Path::new(CRATE).join("src/lib.rs"))
        .with_config(config)
        .generate()
        .unwrap()
        .write(&mut header);
    plugwire_tests::assert_current("ffi/include/plugwire.h", &String::from_utf8(header).unwrap());
}
