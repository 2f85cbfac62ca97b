//! Files that are generated from the code and kept in the repository.

use crate::repo_path;

/// Fails if the file differs from `content`. With `PLUGWIRE_REGENERATE` set, writes it instead.
#[track_caller]
pub fn assert_current(path: &str, content: &str) {
    let file = repo_path(path);
    if std::env::var_os("PLUGWIRE_REGENERATE").is_some() {
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, content).unwrap();
    }
    assert!(std::fs::read_to_string(file).is_ok_and(|kept| kept == content), "{path} is stale: run `make generate`");
}

/// Fails unless `value` is valid under the schema of that name in the manual.
#[track_caller]
pub fn assert_fits_schema(name: &str, value: &serde_json::Value) {
    let (path, mut schemas) = (repo_path(&format!("docs/schemas/{name}.json")), boon::Schemas::new());
    let schema = boon::Compiler::new().compile(path.to_str().unwrap(), &mut schemas).unwrap();
    schemas.validate(value, schema).unwrap_or_else(|error| panic!("{error:#}\nin {value:#}"));
    assert!(
        schemas.validate(&serde_json::json!({"version": "1", "nodes": 1}), schema).is_err(),
        "the schema takes anything"
    );
}
