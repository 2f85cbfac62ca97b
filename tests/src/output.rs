//! What a command printed, and assertions about it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// A finished command. Each assertion gives it back, so that they chain.
#[derive(Clone, Debug)]
pub struct Output {
    pub success: bool,
    /// The exit code, or 128 plus the signal that ended it.
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
    pub stdout: String,
}

impl Output {
    pub(crate) fn new(status: ExitStatus, stdout: String, stderr: &str) -> Self {
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap();
        Self { success: status.success(), code, text: format!("{stdout}{stderr}"), stdout }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "the exit code, after:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.success, "the command failed with code {}:\n{}", self.code, self.text);
        self
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(!self.success, "the command should have failed:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, phrase: &str) -> Self {
        assert!(self.contains(phrase), "expected {phrase:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn never_says(self, phrase: &str) -> Self {
        assert!(!self.contains(phrase), "did not expect {phrase:?} in:\n{}", self.text);
        self
    }

    /// Whether the text has this phrase, wherever the CLI wrapped its lines.
    pub fn contains(&self, phrase: &str) -> bool {
        fold(&self.text).contains(&fold(phrase))
    }
}

/// Turns each run of white space and diagnostic gutters into one space.
fn fold(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || "│╷╵".contains(c)).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}
