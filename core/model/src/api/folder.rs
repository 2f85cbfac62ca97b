//! Checks of an app's files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::rows::LooseRows;
use super::{Call, Version};
use crate::diagnostic::{Diagnostics, Result};
use crate::identity::{Address, Scope};
use crate::offer::{self, Texts};
use crate::record::{Secrets, Spec};
use crate::rows::Rows;
use crate::source::Overlay;
use crate::wiring::Wiring;

pub(super) fn check_required(wiring: &Wiring, rows: &Rows, scope: &Scope) -> Result<()> {
    if wiring.plugs.is_empty() {
        return Ok(());
    }
    let address = Address { scope: scope.clone(), name: "app".parse()? };
    let spec = Spec { rows: Rows { vars: rows.vars.clone(), ..Rows::default() }, ..Spec::default() };
    let context = offer::context(&address, &spec, &Secrets::new(), &BTreeMap::new(), &BTreeMap::new());
    wiring.check_required(&rows.integrations.keys().map(String::as_str).collect(), &context)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckRequired {
    #[serde(rename = "version")]
    _version: Version,
    #[serde(default)]
    scope: Scope,
    files: Texts,
    rows: LooseRows,
}

#[derive(Serialize)]
pub struct Passed {}

impl Call for CheckRequired {
    type Answer = Passed;

    fn answer(self) -> Result<(Passed, Diagnostics)> {
        let (rows, stored) = self.rows.read(&self.scope)?;
        check_required(&Wiring::read(&self.files, self.files.keys())?, &rows, &self.scope)?;
        Ok((Passed {}, stored.warnings))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValidateFolder {
    #[serde(rename = "version")]
    _version: Version,
    files: Texts,
    #[serde(default)]
    vars: Texts,
    #[serde(default)]
    profiles: Vec<String>,
}

impl Call for ValidateFolder {
    type Answer = crate::check::Outline;

    fn answer(self) -> Result<(Self::Answer, Diagnostics)> {
        let mut spec = Spec::default();
        (spec.rows.vars, spec.settings.profiles) = (self.vars, self.profiles);
        crate::check::folder(&Overlay::new(&self.files, None)?, &spec, &[])
    }
}
