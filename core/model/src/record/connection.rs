//! The record of something outside the target that apps can be wired to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Phase, Secrets, SourceId, Title};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Result};
use crate::digest;
use crate::identity::Party;
use crate::minting::Minting;
use crate::template::Context;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub party: Party,
    pub id: String,
    pub title: Title,
    pub phase: Phase,
    pub endpoint: Endpoint,
    /// Advances when a change that needed consent completes.
    pub changes: u32,
    /// How often it was removed while in use. Its consumers are then granted again.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rebirths: u32,
    /// Where it pointed before, for as long as logins minted there are not revoked.
    pub former: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub socket_name: String,
    pub values: BTreeMap<String, String>,
    pub secrets: Secrets,
    /// Whether consumers keep data there.
    pub holds_data: bool,
    pub source: Option<SourceId>,
    pub minting: Option<Minting>,
}

/// Endings of the names of values that say where secrets are sent.
const LOCATING: [&str; 9] = ["host", "hostname", "port", "url", "uri", "endpoint", "issuer", "address", "server"];

impl Endpoint {
    /// The values and secrets that say where it points. Of a secret URL, only the server and path count.
    pub fn place(&self) -> Vec<(&str, &str)> {
        let locates = |name: &str| LOCATING.iter().any(|ending| name.to_ascii_lowercase().ends_with(ending));
        let secrets = self.secrets.iter().map(|(name, secret)| (&**name, without_login(secret.expose())));
        let values = self.values.iter().map(|(name, value)| (&**name, &**value));
        values.chain(secrets).filter(|(name, _)| locates(name)).collect()
    }

    /// Where it points, with a secret named and not shown.
    pub fn describe_place(&self) -> String {
        let shown = |(name, value): (&str, &str)| match self.secrets.contains_key(name) {
            true => format!("secrets.{name}"),
            false => value.into(),
        };
        crate::text::list(self.place().into_iter().map(shown))
    }

    /// A digest of where it points, and of whether logins are minted there.
    pub fn location(&self) -> String {
        digest::short(&(self.place(), self.minting.is_some()), 16)
    }

    /// Values and secrets together.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let secrets = self.secrets.iter().map(|(name, secret)| (name.clone(), secret.expose().to_owned()));
        self.values.clone().into_iter().chain(secrets).collect()
    }

    /// Its source's templates see each value under both names: only the user knows which are secret.
    pub fn context(&self) -> Context {
        let all = self.settings();
        Context::new(&serde_json::json!({"vars": all, "secrets": all}))
    }

    /// Carries over what a declaration leaves open: a pinned built-in, and secrets that were not supplied.
    pub fn inherit(&mut self, stored: &Endpoint, secrets_supplied: bool) -> Result<()> {
        if let (Some(new), Some(old)) = (&self.source, &stored.source)
            && new.builtin.is_some()
            && (&new.digest, &new.images, &self.socket_name) == (&old.digest, &old.images, &stored.socket_name)
        {
            (self.source, self.minting) = (stored.source.clone(), stored.minting.clone());
        }
        if secrets_supplied || stored.secrets.is_empty() {
            return Ok(());
        }
        if (&self.values, &self.source) != (&stored.values, &stored.source) {
            let error = Diagnostic::error(Code::SecretsNeeded, "the connection changes, and its secrets are not given");
            let advice = "Kept secrets are never sent to a new place. Set `secrets` again, or to `{}` to drop them.";
            return Err(error.detail(advice).on(&["secrets"]).into());
        }
        self.secrets = stored.secrets.clone();
        Ok(())
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

fn without_login(url: &str) -> &str {
    url.rsplit('@').next().and_then(|rest| rest.split(['?', ';']).next()).unwrap_or_default()
}

impl Connection {
    pub fn endpoint_at(&self, location: Option<&str>) -> Option<&Endpoint> {
        [&self.endpoint].into_iter().chain(&self.former).find(|endpoint| Some(&*endpoint.location()) == location)
    }

    /// Points it somewhere else. `in_use` tells which earlier locations still have logins.
    pub fn repoint(&mut self, endpoint: Endpoint, in_use: impl Fn(&str) -> bool) {
        self.former.push(std::mem::replace(&mut self.endpoint, endpoint));
        let current = self.endpoint.location();
        self.former.retain(|former| former.location() != current && in_use(&former.location()));
    }
}
