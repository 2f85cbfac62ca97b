//! Waiting for a condition, with a deadline.

use std::thread;
use std::time::{Duration, Instant};

/// Waits until `check` holds, and panics, naming `what`, if that takes longer than `limit`.
#[track_caller]
pub fn eventually(what: &str, limit: Duration, check: impl FnMut() -> bool) {
    assert!(within(limit, Duration::from_millis(50), check), "waited {limit:?} in vain for: {what}");
}

pub(crate) fn within(limit: Duration, pause: Duration, mut check: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !check() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(pause);
    }
    true
}
