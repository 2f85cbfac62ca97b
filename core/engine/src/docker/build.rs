//! A BuildKit build from a tar archive.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::Method;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::template::percent_encode;
use prost::Message;
use serde_json::Value;

use super::{Archive, Docker, tail};

const KEPT_BYTES: usize = 64 << 10;

/// The part of BuildKit's status message that holds what commands print.
#[derive(Message)]
struct Status {
    #[prost(message, repeated, tag = "3")]
    logs: Vec<Log>,
}

#[derive(Message)]
struct Log {
    #[prost(bytes, tag = "4")]
    text: Vec<u8>,
}

impl Docker {
    /// `options` are those of `POST /build`.
    pub async fn build(&self, options: &[(&str, String)], context: Archive) -> Result<()> {
        let query: String = options.iter().map(|(name, value)| format!("&{name}={}", percent_encode(value))).collect();
        let building = async {
            let mut body = self
                .send(Method::POST, &format!("/build?version=2{query}"), "application/x-tar", context.finish()?)
                .await?;
            let (mut unread, mut printed) = (Vec::new(), Vec::new());
            while let Some(frame) = body.frame().await {
                unread.extend(frame?.into_data().unwrap_or_default());
                while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                    let line: Value =
                        serde_json::from_slice(&unread.drain(..=end).collect::<Vec<_>>()).unwrap_or_default();
                    if let Some(message) = line["errorDetail"]["message"].as_str() {
                        return Ok(Some(format!(
                            "{message}\nIts output ends:\n{}",
                            tail(&String::from_utf8_lossy(&printed))
                        )));
                    }
                    let trace = BASE64_STANDARD.decode(line["aux"].as_str().unwrap_or("")).unwrap_or_default();
                    printed
                        .extend(Status::decode(&*trace).unwrap_or_default().logs.into_iter().flat_map(|log| log.text));
                    printed.drain(..printed.len().saturating_sub(KEPT_BYTES));
                }
            }
            Ok(None)
        };
        match self.long_call("build an image", building).await? {
            None => Ok(()),
            Some(words) => Err(Diagnostic::error(Code::BuildFailed, "the image did not build").detail(words).into()),
        }
    }
}
