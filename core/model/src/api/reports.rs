//! Footprint, provider plan, impact, consent and receipt, on an inventory that the caller brings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Call, Version};
use crate::diagnostic::{Diagnostics, Result};
use crate::inventory::Inventory;
use crate::needs::{Catalog, Chooser};
use crate::report::{self, Consent, Footprint, Impact, Proposal, ProviderPlan, Receipt, Sketch};

fn plainly<T>(answer: T) -> Result<(T, Diagnostics)> {
    Ok((answer, Diagnostics::default()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskFootprint {
    #[serde(rename = "version")]
    _version: Version,
    inventory: Inventory,
    #[serde(default)]
    catalog: Catalog,
    #[serde(default)]
    defaults: BTreeMap<String, String>,
    sketch: Option<Sketch>,
}

impl Call for AskFootprint {
    type Answer = Footprint;

    fn answer(self) -> Result<(Footprint, Diagnostics)> {
        let Self { inventory, catalog, defaults, sketch, .. } = &self;
        plainly(report::footprint(&Chooser { inventory, catalog, defaults }, sketch.as_ref())?)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskPlan {
    #[serde(rename = "version")]
    _version: Version,
    inventory: Inventory,
    #[serde(default)]
    consent: Consent,
}

impl Call for AskPlan {
    type Answer = ProviderPlan;

    fn answer(self) -> Result<(ProviderPlan, Diagnostics)> {
        plainly(report::provider_plan(&self.inventory, &self.consent))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskImpact {
    #[serde(rename = "version")]
    _version: Version,
    inventory: Inventory,
    subject: String,
    proposal: Proposal,
    /// Unix time, to tell which certificates have expired.
    #[serde(default)]
    now: i64,
    #[serde(default)]
    consent: Consent,
}

#[derive(Serialize)]
pub struct ImpactAnswer {
    impact: Impact,
    text: String,
    /// The lists that still lack the plan id.
    lacking: Vec<&'static str>,
}

impl Call for AskImpact {
    type Answer = ImpactAnswer;

    fn answer(self) -> Result<(ImpactAnswer, Diagnostics)> {
        let impact = report::impact(&self.inventory, &self.subject, &self.proposal, self.now);
        let lacking = self.consent.lacking(impact.plan_id.as_deref().unwrap_or_default(), impact.consent);
        plainly(ImpactAnswer { text: impact.to_string(), impact, lacking })
    }
}

/// The same request as for the impact, refused unless its consent is enough.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct CheckConsent(AskImpact);

impl Call for CheckConsent {
    type Answer = ImpactAnswer;

    fn answer(self) -> Result<(ImpactAnswer, Diagnostics)> {
        let consent = self.0.consent.clone();
        self.0.answer().and_then(|answered| consent.check(&answered.0.impact).map(|()| answered))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskReceipt {
    #[serde(rename = "version")]
    _version: Version,
    inventory: Inventory,
    subject: String,
    /// The revision that the subject should have. Null if it should be gone.
    revision: Option<String>,
}

impl Call for AskReceipt {
    type Answer = Receipt;

    fn answer(self) -> Result<(Receipt, Diagnostics)> {
        plainly(report::receipt(&self.inventory, &self.subject, self.revision.as_deref()))
    }
}
