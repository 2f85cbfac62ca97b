//! Plan ids from the command line, and from a person at a terminal.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use plugwire_engine::{Control, Host, Options};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::report::{Impact, Level};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::printable;
use crate::context::Context;

#[derive(Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Given {
    /// A plan id whose consequences the user has read
    #[arg(long, value_name = "PLAN_ID")]
    acknowledge: Vec<String>,
    /// A plan id that is to go ahead
    #[arg(long, value_name = "PLAN_ID")]
    confirm: Vec<String>,
    /// A plan id that may delete data
    #[arg(long, value_name = "PLAN_ID")]
    delete_data: Vec<String>,
}

pub fn declined(summary: &str, advice: &str) -> Diagnostics {
    Diagnostic::error(Code::Declined, summary).detail(advice).into()
}

impl Context {
    /// Anything but yes refuses, and so do the end of input and Ctrl-C.
    pub async fn ask(&self, question: String) -> Result<()> {
        self.spinner.finish_and_clear();
        write!(std::io::stderr(), "{} [y/N] ", printable(&question)).ok();
        let reading = plugwire_engine::off_thread(|| std::io::stdin().lines().next());
        let patience = Control::new(Duration::from_secs(24 * 3600)).or(&self.stop);
        let Ok(Some(Ok(answer))) = patience.guard(async { Ok(reading.await) }).await else {
            writeln!(std::io::stderr()).ok();
            return Err(declined("there was no answer", "Nothing has changed."));
        };
        let is_yes = ["y", "yes"].contains(&&*answer.trim().to_lowercase());
        is_yes.then_some(()).ok_or_else(|| declined("the answer was not yes", "Nothing has changed."))
    }

    pub async fn ask_about(&self, impact: &Impact, deletes: bool) -> Result<()> {
        self.ask(format!("{impact}\nHave you read these consequences?")).await?;
        self.ask(format!("Go ahead with this change to `{}`?", impact.subject)).await?;
        if deletes {
            self.ask("Delete the data listed above, for good?".into()).await?;
        }
        self.spin();
        Ok(())
    }

    /// Acts with the ids that were given. If that is refused for lack of consent, asks where it can and acts again.
    pub async fn consenting<T, F: Future<Output = Result<T>>>(
        &self,
        given: &Given,
        adjust: impl Fn(&mut Options),
        act: impl Fn(Arc<Host>) -> F,
    ) -> Result<T> {
        let connect = async |agreed: Option<String>| {
            let mut options = self.options()?;
            adjust(&mut options);
            let with = |ids: &Vec<String>| ids.iter().chain(&agreed).cloned().collect();
            let consent = &mut options.consent;
            (consent.acknowledge, consent.confirm) = (with(&given.acknowledge), with(&given.confirm));
            consent.delete_data = with(&given.delete_data);
            self.host_with(options).await
        };
        let errors = match act(connect(None).await?).await {
            Err(errors) if self.can_ask() && errors.0.iter().filter(|found| found.is_error()).count() == 1 => errors,
            other => return other,
        };
        let Some(impact) = errors.0.iter().find_map(|found| found.impact.as_deref()) else { return Err(errors) };
        self.ask_about(impact, impact.consent == Level::Delete).await?;
        act(connect(impact.plan_id.clone()).await?).await
    }
}
