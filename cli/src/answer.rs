//! What a verb comes to, and how that is printed.

use std::io::Write;
use std::process::ExitCode;

use plugwire_model::api;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostics, Result};
use serde::Serialize;
use serde_json::Value;

pub const EXIT_CODES: &str = "Exit codes:
  0  Done
  1  Failed
  2  Wrong usage
  3  It needs consent, or a question was not answered with yes; nothing has changed
  4  The engine cannot be reached
  5  `status` or `doctor` found something wrong
`exec` and `connect` exit with their command's code.";

pub const FOUND_FAULT: u8 = 5;

#[derive(Default)]
pub struct Answer {
    /// `None` where the verb has written standard output itself.
    pub json: Option<Value>,
    pub text: String,
    pub warnings: Diagnostics,
    pub code: u8,
}

impl Answer {
    pub fn new(json: &impl Serialize, text: impl Into<String>) -> Self {
        Self { json: Some(serde_json::json!(json)), text: text.into(), ..Self::default() }
    }

    pub fn warning(self, warnings: Diagnostics) -> Self {
        Self { warnings, ..self }
    }
}

/// The versioned reply that every interface gives.
pub fn reply(answered: Result<Answer>) -> String {
    api::reply(answered.map(|answer| (answer.json, answer.warnings)))
}

/// Columns. The first row is the heading.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = tabwriter::TabWriter::new(Vec::new());
    for row in [heading.map(String::from)].into_iter().chain(rows) {
        writeln!(table, "{}", row.map(|cell| cell.replace(['\t', '\n'], " ")).join("\t"))
            .expect("memory takes any write");
    }
    let text = table.into_inner().expect("memory takes any write");
    String::from_utf8_lossy(&text).lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// A value's name in JSON.
pub fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

/// Others' text, such as a log's, must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && !['\n', '\t'].contains(&c), "\u{fffd}")
}

pub fn complain(diagnostics: &Diagnostics) {
    for found in &diagnostics.0 {
        let severity = if found.is_error() { "error" } else { "warning" };
        writeln!(std::io::stderr(), "{severity}: {}", printable(&found.to_string())).ok();
    }
}

pub fn print(answered: Result<Answer>, as_json: bool) -> ExitCode {
    let code = match &answered {
        Ok(answer) => answer.code,
        Err(errors) if errors.has(Code::ConsentNeeded) || errors.has(Code::Declined) => 3,
        Err(errors) if errors.has(Code::EngineUnreachable) => 4,
        Err(_) => 1,
    };
    let (found, text) = match answered {
        Ok(Answer { json: None, warnings, .. }) => (warnings, String::new()),
        answered if as_json => (Diagnostics::default(), reply(answered) + "\n"),
        Ok(answer) => (answer.warnings, printable(&answer.text)),
        Err(errors) => (errors, String::new()),
    };
    complain(&found);
    // A reader that has seen enough and closed the pipe does not change the result.
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            writeln!(std::io::stderr(), "error: cannot write to standard output: {cause}").ok();
            ExitCode::FAILURE
        }
        _ => code.into(),
    }
}
