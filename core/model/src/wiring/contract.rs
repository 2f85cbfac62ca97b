//! `SOCKET.contract.yaml`: how a real client uses a socket, so that what the socket promises can be put to the test.

use std::collections::BTreeMap;

use serde::Serialize;

use super::fields::{Fields, command, each, invalid, table, text};
use super::read::{Role, role};
use super::{Command, Hook, Socket};
use crate::code::Code;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::identity::check_variable;
use crate::source::Folder;
use crate::text::list;
use crate::yaml::Node;

/// One promise of a socket. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    Data,
    Isolation,
    Repeat,
    Sessions,
    Revocation,
    Rotation,
    Restart,
    Recreation,
    Backup,
    Purge,
}

/// What a client does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Probe {
    Login,
    Write,
    Read,
    Hold,
}

#[derive(Clone, Debug)]
pub struct Contract {
    pub image: Option<String>,
    pub command: Option<Command>,
    pub params: BTreeMap<String, Vec<String>>,
    pub probes: BTreeMap<Probe, Command>,
    /// Each with the reason why it means nothing for this socket.
    pub skipped: BTreeMap<Trial, String>,
}

impl Probe {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Trial {
    pub const ALL: [Trial; 10] = {
        use Trial::*;
        [Data, Isolation, Repeat, Sessions, Revocation, Rotation, Restart, Recreation, Backup, Purge]
    };

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn needs(self) -> (&'static [Probe], &'static [Hook]) {
        match self {
            Self::Data | Self::Isolation => (&[Probe::Write, Probe::Read], &[]),
            Self::Repeat => (&[], &[Hook::Grant, Hook::Verify]),
            Self::Sessions => (&[Probe::Hold], &[Hook::Revoke]),
            Self::Revocation | Self::Rotation => (&[], &[Hook::Revoke]),
            Self::Restart | Self::Recreation => (&[], &[]),
            Self::Backup => (&[Probe::Write, Probe::Read], &[Hook::Dump, Hook::Restore]),
            Self::Purge => (&[], &[Hook::Purge]),
        }
    }
}

impl Contract {
    /// The contracts in a folder, by socket. A trial that one cannot run must be skipped by name.
    pub fn read_all(folder: &dyn Folder, sockets: &BTreeMap<String, Socket>) -> Result<BTreeMap<String, Self>> {
        let (mut contracts, mut errors) = (BTreeMap::new(), Diagnostics::default());
        for file in folder.names()? {
            let Some(Role::Contract(name)) = role(&file) else { continue };
            let Some(mut fields) = errors.keep(Fields::read(folder, &file)) else { continue };
            let contract = Self::read(&mut fields);
            let place = fields.place.clone();
            errors.extend(fields.finish());
            errors.extend(match sockets.get(name) {
                Some(socket) => contract.gaps(socket, &place),
                None => invalid(&place, &format!("there is no socket `{name}`"), "Name the file after its socket."),
            });
            contracts.insert(name.into(), contract);
        }
        errors.finish().map(|_| contracts)
    }

    fn read(fields: &mut Fields) -> Self {
        let owned = |node: &Node| text(node).map(String::from);
        let trial = |name: &str| {
            Trial::ALL.into_iter().find(|trial| trial.name() == name).ok_or_else(|| {
                let error = Diagnostic::error(Code::WiringInvalid, format!("there is no step `{name}`"));
                Diagnostics::from(error.detail(format!("The steps: {}.", list(Trial::ALL.map(Trial::name)))))
            })
        };
        let skipped = fields.take("skip", |node| table(node, |name| trial(name).map(drop), owned));
        let login = fields.need("login", command).map(|command| (Probe::Login, command));
        let others = [Probe::Write, Probe::Read, Probe::Hold].map(|it| Some((it, fields.take(&it.name(), command)?)));
        Self {
            image: fields.take("image", owned),
            command: fields.take("command", command),
            params: fields.take("params", |node| table(node, check_variable, |n| each(n, owned))).unwrap_or_default(),
            probes: others.into_iter().chain([login]).flatten().collect(),
            skipped: skipped.into_iter().flatten().filter_map(|(name, why)| Some((trial(&name).ok()?, why))).collect(),
        }
    }

    fn gaps(&self, socket: &Socket, place: &Place) -> Diagnostics {
        let mut errors = Diagnostics::default();
        for trial in Trial::ALL.into_iter().filter(|trial| !self.skipped.contains_key(trial)) {
            let (probes, hooks) = trial.needs();
            let probes = probes.iter().filter(|probe| !self.probes.contains_key(probe)).map(|probe| probe.name());
            let hooks = hooks.iter().filter(|hook| !socket.hooks.contains_key(hook)).map(|hook| hook.name());
            let missing: Vec<_> = probes.chain(hooks).collect();
            if !missing.is_empty() {
                let advice = format!("Add that, or say why it does not apply: `skip: {{ {}: REASON }}`.", trial.name());
                errors.extend(invalid(place, &format!("the step `{}` needs {}", trial.name(), list(missing)), &advice));
            }
        }
        errors
    }
}
