//! `plugwire check`, as a user runs it.

mod limits;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The address space that every run here must fit in.
const MEMORY_KIB: usize = 512 << 10;
const WEB: &str = "services:\n  web:\n    image: nginx\n";

struct Folder(TempDir);

impl Folder {
    fn of(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, text)| folder.write(path, text));
        folder
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The exit code, unless a signal ended it, and all that it printed.
    fn check(&self, arguments: &[&str]) -> (Option<i32>, String) {
        let mut command = Command::new("/bin/sh");
        command.args([
            "-c",
            &format!("ulimit -v {MEMORY_KIB} && exec \"$0\" check \"$@\""),
            env!("CARGO_BIN_EXE_plugwire"),
        ]);
        let output = command.args(arguments).current_dir(&self.0).env_clear().output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    /// The `file:line` of each error.
    fn error_places(&self, arguments: &[&str]) -> Vec<String> {
        let (code, text) = self.check(arguments);
        assert_eq!(code, Some(1), "{text}");
        let mut places: Vec<_> = text
            .lines()
            .filter_map(|line| Some(line.strip_prefix("error: ")?.split_once(": ")?.0.to_owned()))
            .collect();
        places.sort();
        places
    }
}

#[test]
fn a_folder_a_file_and_a_builtin_are_outlined() {
    let folder = Folder::of(&[
        ("app/compose.yaml", &format!("{WEB}    volumes: ['/only/on/the/target.conf:/a:ro', './data:/data']\n")),
        ("app/other.yml", "services: { other: { image: a }, extra: { image: a, profiles: [more] } }"),
        ("app/db.plug.yaml", "socket: postgres"),
    ]);
    let outline = |services: &str| (Some(0), format!("ok. Services: {services}. Plugs: `db`. Sockets: none.\n"));
    assert_eq!(folder.check(&["app"]), outline("`web`"));
    assert_eq!(folder.check(&["app/other.yml"]), outline("`other`"));
    assert_eq!(folder.check(&["app/other.yml", "--profile", "more"]), outline("`extra`, `other`"));
    assert!(folder.check(&["builtin:postgres"]).1.contains("Sockets: `postgres`"));
    let reply: Value = serde_json::from_str(&folder.check(&["--json", "app"]).1).unwrap();
    assert!(reply.to_string().contains(r#""services":["web"]"#), "{reply}");
}

#[test]
fn every_error_is_shown_with_its_line() {
    let folder = Folder::of(&[
        ("app/compose.yaml", &format!("{WEB}    ports: [http]\n    restrat: always\n    depends_on: [absent]\n")),
        ("app/db.plug.yaml", "socket: postgres\nrequired: perhaps\n"),
    ]);
    let places = ["app/compose.yaml:4", "app/compose.yaml:5", "app/compose.yaml:6", "app/db.plug.yaml:2"];
    assert_eq!(folder.error_places(&["app"]), places);

    let folder = Folder::of(&[
        (
            "compose.yaml",
            &format!("{WEB}    build: absent\n    volumes:\n      - ./absent.conf:/a\n      - ./conf:/b\n"),
        ),
        ("conf/one.j2", "fine\n{% if %}"),
        ("conf/two.j2", "{{ open"),
    ]);
    assert_eq!(folder.error_places(&[]), ["compose.yaml:4", "compose.yaml:6", "conf/one.j2:2", "conf/two.j2:1"]);
}

#[test]
fn a_variable_is_checked_once_it_has_a_value() {
    let folder = Folder::of(&[("compose.yaml", &format!("{WEB}    ports: ['${{PORT:?}}:80']\n"))]);
    assert_eq!(folder.check(&[]).0, Some(0));
    assert_eq!(folder.error_places(&["--var", "PORT=http"]), ["compose.yaml:4"]);
}

#[test]
fn exit_codes_tell_bad_input_from_wrong_usage() {
    let folder = Folder::of(&[]);
    let codes = [&[][..], &["absent"], &["--json"], &["--no-such-option"]].map(|arguments| folder.check(arguments).0);
    assert_eq!(codes, [1, 1, 1, 2].map(Some));
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let files = [
        (
            "compose.yaml",
            "services:\n  web:\n    image: nginx\n    profiles:\n      - ${PROFILE}\n    scale: ${COUNT}\n",
        ),
        (".env", "COUNT=2\nPROFILE=\"on\"\nCOMPOSE_PROFILES=on\n"),
        ("db.plug.yaml", "socket: postgres\nservices: [web]\nrequired: true\n"),
        ("kv.socket.yaml", "service: web\nport: 80\n"),
    ];
    let savings: [fn(&str) -> String; 6] = [
        str::to_owned,
        |text| text.replace('\n', "\r\n"),
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', " \t\n\n"),
        |text| text.replace(": ", " :   ").replace('=', " = ").replace("  ", "     "),
        |text| text.trim_end().into(),
    ];
    for save in savings {
        let folder = Folder::of(&[]);
        files.iter().for_each(|(path, text)| folder.write(path, &save(text)));
        let expected = (Some(0), "ok. Services: `web`. Plugs: `db`. Sockets: `kv`.\n".into());
        assert_eq!(folder.check(&[]), expected, "{:?}", save(files[0].1));
    }
}
