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
