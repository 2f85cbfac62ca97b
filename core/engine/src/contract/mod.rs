//! Puts a socket through its contract, with real clients, in an environment of its own that is removed afterwards.

mod bench;
mod trials;

use std::sync::Arc;

use bench::Bench;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::record::Spec;
use plugwire_model::text::list;
use plugwire_model::wiring::{Contract, Trial};
use serde::Serialize;

use crate::control::Control;
use crate::host::Host;
use crate::source::Origin;

/// The name of the provider under test, as an app and as a catalogue entry.
pub const SUBJECT: &str = "subject";

#[derive(Clone)]
pub struct ContractRequest {
    pub origin: Origin,
    /// Without one, every socket that has a contract.
    pub socket: Option<String>,
    /// Each client gets a provider of its own, from the catalogue entry [`SUBJECT`].
    pub dedicated: bool,
    /// After a failure, everything stays.
    pub keep: bool,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub socket: String,
    pub step: Trial,
    /// Why it does not apply. Null if it passed.
    pub skipped: Option<String>,
}

impl Host {
    /// Fails at the first step that does.
    pub async fn try_contract(self: &Arc<Self>, request: &ContractRequest, control: &Control) -> Result<Vec<Verdict>> {
        let folder = request.origin.open()?;
        let survey = plugwire_model::draft::survey(&folder, &SUBJECT.parse()?, &Spec::default(), &[])?;
        let mut contracts = Contract::read_all(&folder, &survey.wiring.sockets)?;
        contracts.retain(|name, _| request.socket.as_ref().is_none_or(|chosen| chosen == name));
        if contracts.is_empty() {
            let file = format!("{}.contract.yaml", request.socket.as_deref().unwrap_or("SOCKET"));
            let error = Diagnostic::error(Code::FileMissing, format!("the folder has no {file}"));
            return Err(error.detail(format!("Its sockets: {}.", list(survey.wiring.sockets.keys()))).into());
        }
        let mut verdicts = Vec::new();
        for (socket, contract) in &contracts {
            let service = &survey.wiring.sockets[socket].service;
            let own = self.options.images.get(service).or(survey.project.services[service].image.as_ref());
            let image = contract.image.as_ref().or(own).ok_or_else(|| {
                Diagnostic::error(
                    Code::WiringInvalid,
                    format!("the contract of `{socket}` needs an `image` for its clients"),
                )
            })?;
            let bench = Bench::new(self, request, (socket, contract), image, control)?;
            let tried = bench.run().await;
            if tried.is_err() && request.keep {
                let kept = format!("the apps in the environment `{}` are kept", bench.scope.environment);
                let note = Diagnostic::warning(Code::Preserved, kept).detail("Remove each with `plugwire purge`.");
                return tried.map(|()| verdicts).map_err(|errors| Diagnostics([errors.0, vec![note]].concat()));
            }
            tried.and(bench.clear().await)?;
            let verdict =
                |step| Verdict { socket: socket.clone(), step, skipped: contract.skipped.get(&step).cloned() };
            verdicts.extend(Trial::ALL.map(verdict));
        }
        Ok(verdicts)
    }
}
