//! The core as versioned JSON, for programs in other languages.

mod folder;
mod reports;
mod rows;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use folder::{CheckRequired, ValidateFolder};
pub use reports::{AskFootprint, AskImpact, AskPlan, AskReceipt, CheckConsent};
pub use rows::{Diff, Merge, ParseToken};

use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// The version of every request and result. Fields may be added to results within a version.
pub const VERSION: u32 = 1;
pub const REQUEST_BYTES: usize = 256 << 20;

/// A request, and how it is answered.
pub trait Call: DeserializeOwned {
    type Answer: Serialize;

    /// The answer and its warnings.
    fn answer(self) -> Result<(Self::Answer, Diagnostics)>;
}

/// A field that reads only as [`VERSION`].
#[derive(Deserialize)]
#[serde(try_from = "u32")]
pub struct Version;

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == VERSION).then_some(Self).ok_or(format!("this library speaks version {VERSION}, not {version}"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Answered,
    /// The request is well formed, and what it asks about has errors.
    Refused,
    Malformed,
    WrongVersion,
}

#[derive(Serialize)]
struct Reply<T> {
    version: u32,
    ok: bool,
    result: Option<T>,
    diagnostics: Diagnostics,
}

pub fn reply<T: Serialize>(answered: Result<(T, Diagnostics)>) -> String {
    let (result, diagnostics) =
        answered.map_or_else(|errors| (None, errors), |(answer, warnings)| (Some(answer), warnings));
    serde_json::to_string(&Reply { version: VERSION, ok: result.is_some(), result, diagnostics })
        .expect("replies have text keys")
}

/// A reply that has only this error.
pub fn failure(error: Diagnostic) -> String {
    reply::<()>(Err(error.into()))
}

pub fn call<C: Call>(json: &str) -> (Verdict, String) {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    if json.len() > REQUEST_BYTES {
        let summary = format!("the request is larger than {} MiB", REQUEST_BYTES >> 20);
        return (Verdict::Refused, failure(Diagnostic::error(Code::LimitExceeded, summary)));
    }
    match serde_json::from_str::<C>(json).map(C::answer) {
        Ok(answered) => (if answered.is_ok() { Verdict::Answered } else { Verdict::Refused }, reply(answered)),
        Err(error) => {
            let is_other = serde_json::from_str(json).is_ok_and(|Header { version }| version != u64::from(VERSION));
            let error = Diagnostic::error(Code::RequestInvalid, "the request cannot be read").detail(error.to_string());
            (if is_other { Verdict::WrongVersion } else { Verdict::Malformed }, failure(error))
        }
    }
}
