//! The verbs that change an app.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use plugwire_engine::{Host, Order, Origin, Outcome, Request, nonce};
use plugwire_model::change::Change;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result, invalid};
use plugwire_model::identity::Party;
use plugwire_model::operation::{self, OWNER, Operation};
use plugwire_model::record::Title;
use plugwire_model::report::Proposal;
use plugwire_model::rows::{self, RowReport, Token, TokenTexts};
use plugwire_model::text::things;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::answer::{Answer, word};
use crate::consent::{Given, declined};
use crate::context::Context;

#[derive(Clone, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Edit {
    /// `[tenant/]name[@environment]`
    pub app: String,
    /// A folder with a Compose file, or `builtin:NAME`
    #[arg(value_name = "SOURCE")]
    pub source: Option<String>,
    /// Path to content, laid over `source` or alone
    #[arg(skip)]
    pub files: BTreeMap<String, String>,
    /// `plug=provider` or `provider` to wire, `plug!` to unwire
    #[arg(short, long = "integration", value_name = "TOKEN")]
    integrations: Vec<String>,
    /// `service[:port]@hostname[/path]` to route, `hostname[/path]!` to remove
    #[arg(long = "host", value_name = "TOKEN")]
    hosts: Vec<String>,
    /// `[address:]port[/udp]=service:port` to publish, `[address:]port[/udp]!` to remove
    #[arg(long = "port", value_name = "TOKEN")]
    ports: Vec<String>,
    /// `NAME=value` to set, `NAME!` to remove
    #[arg(long = "var", value_name = "TOKEN")]
    vars: Vec<String>,
    /// `NAME` to set a secret from that environment variable, `NAME!` to remove it
    #[arg(long = "secret", value_name = "NAME")]
    #[serde(skip)]
    secrets: Vec<String>,
    /// `capability[.plug]` to add, with `!` to remove
    #[arg(long = "need", value_name = "NEED")]
    needs: Vec<String>,
    /// All the Compose profiles to enable
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    profiles: Option<Vec<String>>,
    /// All the other tenants that may wire to it
    #[arg(long, value_name = "TENANT,…", value_delimiter = ',')]
    shared_with: Option<Vec<String>>,
    /// Removing it deletes its data
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    ephemeral: Option<bool>,
    /// For previews: fixed names and host ports of the Compose file do not apply
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    side_by_side: Option<bool>,
    /// A Compose project on the target to take over, with its data
    #[arg(long, value_name = "PROJECT")]
    pub adopt: Option<String>,
    /// `auto`, `rollback` or `halt`
    #[arg(long, value_name = "POLICY")]
    on_failure: Option<String>,
    /// Make a removal that matches nothing an error
    #[arg(long)]
    strict_removals: bool,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    #[serde(flatten)]
    given: Given,
}

fn secret(text: &str) -> Result<Token<rows::Vars>> {
    if text.contains('=') {
        return Err(invalid(&["--secret"], "Give only a name: other users can see a command's arguments."));
    }
    if text.ends_with('!') {
        return Token::parse(text, &Default::default());
    }
    let value = std::env::var(text).map_err(|_| invalid(&["--secret"], &format!("Set {text} in the environment.")))?;
    plugwire_model::identity::check_variable(text).map(|()| Token::Add(text.into(), value))
}

impl Edit {
    fn order(self, installs: bool) -> Result<Order> {
        let origin = (self.source.is_some() || !self.files.is_empty())
            .then_some(Origin { source: self.source, files: self.files });
        if installs && origin.is_none() {
            let error = Diagnostic::error(Code::SourceMissing, format!("`{}` has no source", self.app));
            return Err(error.detail("Give the app's folder, or `builtin:NAME`.").into());
        }
        let need = |text: &String| Ok((text.trim_end_matches('!').parse()?, !text.ends_with('!')));
        let named = |names: Vec<String>| names.into_iter().filter(|name| !name.is_empty()).collect::<BTreeSet<_>>();
        let policy = |text: String| {
            serde_json::from_value(text.into()).map_err(|_| invalid(&["on_failure"], "Write auto, rollback or halt."))
        };
        let edit = operation::Edit {
            title: installs.then(|| Title { token: nonce(), owner: Some(OWNER.into()) }),
            secrets: self.secrets.iter().map(|text| secret(text)).collect::<Result<_>>()?,
            needs: self.needs.iter().map(need).collect::<Result<_>>()?,
            profiles: self.profiles.map(|names| named(names).into_iter().collect()),
            shared_with: self
                .shared_with
                .map(|names| named(names).iter().map(|name| name.parse()).collect())
                .transpose()?,
            ephemeral: self.ephemeral,
            side_by_side: self.side_by_side,
            adopt: self.adopt,
            on_failure: self.on_failure.map(policy).transpose()?,
            ..Default::default()
        };
        let tokens =
            TokenTexts { integrations: self.integrations, hosts: self.hosts, ports: self.ports, vars: self.vars };
        Ok(Order { address: self.app.parse()?, origin, tokens, edit })
    }

    pub async fn run(self, context: &Context, installs: bool) -> Result<Answer> {
        let (order, control, dry_run) = (&self.clone().order(installs)?, &context.control(), self.dry_run);
        let act = |host: Arc<Host>| async move {
            let (request, rows) = host.request_for(order).await?;
            if dry_run {
                rehearse(&host, &request, rows).await
            } else {
                conclude(host.converge(&request, control).await, rows, "is running")
            }
        };
        context.consenting(&self.given, |options| options.strict_removals = self.strict_removals, act).await
    }
}

fn row_lines(rows: &[RowReport]) -> String {
    let changed = rows.iter().filter(|row| row.outcome != rows::Outcome::Unchanged);
    let was = |row: &RowReport| row.old.as_ref().map(|old| format!(" (was {old})")).unwrap_or_default();
    let outcome = |row: &RowReport| match (row.map, row.outcome) {
        ("vars", rows::Outcome::Repointed) => "changed".into(),
        (_, outcome) => word(&outcome),
    };
    changed.map(|row| format!("{} {}: {}{}\n", row.map, row.key, outcome(row), was(row))).collect()
}

pub async fn rehearse(host: &Host, request: &Request, rows: Vec<RowReport>) -> Result<Answer> {
    let preview = host.rehearse(request).await?;
    let consequences: Vec<_> = preview.consequences.iter().map(ToString::to_string).collect();
    let lines: String = consequences.iter().map(|line| format!("- {line}\n")).collect();
    let text = format!("{}{lines}This was a dry run: nothing has changed.\n", row_lines(&rows));
    Ok(Answer::new(&json!({"rows": rows, "consequences": consequences}), text).warning(preview.warnings))
}

/// `state` follows the app's name.
pub fn conclude(outcome: Outcome, rows: Vec<RowReport>, state: &str) -> Result<Answer> {
    let Some(app) = outcome.done else { return Err(outcome.diagnostics) };
    let urls: Vec<_> = app.serving().into_iter().flat_map(|revision| revision.urls.values()).collect();
    let lines: String = urls.iter().map(|url| format!("{url}\n")).collect();
    let text = format!("{}`{}` {state}.\n{lines}", row_lines(&rows), app.address);
    let json = json!({"id": app.id, "rows": rows, "urls": urls, "receipt": outcome.receipt});
    Ok(Answer::new(&json, text).warning(outcome.diagnostics))
}

async fn operate(context: &Context, app: &str, operation: Operation, given: &Given, dry_run: bool) -> Result<Answer> {
    let state = if matches!(operation, Operation::Rotate(_)) { "runs with new logins" } else { "is rolled back" };
    let (request, control) = (&Request::new(&app.parse()?, Change::Operate(operation)), &context.control());
    let act = |host: Arc<Host>| async move {
        if dry_run {
            rehearse(&host, request, Vec::new()).await
        } else {
            conclude(host.converge(request, control).await, Vec::new(), state)
        }
    };
    context.consenting(given, |_| {}, act).await
}

/// Give plugs new logins, and revoke the old ones.
#[derive(clap::Args)]
pub struct Rotate {
    app: String,
    /// Without any, all
    plugs: Vec<String>,
}

impl Rotate {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        operate(context, &self.app, Operation::Rotate(self.plugs), &Given::default(), false).await
    }
}

/// Go back to the revision before the last change. Data stays as it is.
#[derive(clap::Args)]
pub struct Rollback {
    app: String,
    /// Let an older image start on data that a newer one has opened
    #[arg(long)]
    downgrade: bool,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    given: Given,
}

impl Rollback {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        operate(context, &self.app, Operation::Rollback { downgrade: self.downgrade }, &self.given, self.dry_run).await
    }
}

/// Keep Terraform's applies off an app while it is under repair.
#[derive(clap::Args)]
pub struct Hold {
    app: String,
    /// What plans and `status` show
    #[arg(long, default_value = "under repair")]
    reason: String,
    /// End the hold
    #[arg(long, conflicts_with = "reason")]
    release: bool,
}

impl Hold {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (address, reason) = (self.app.parse()?, (!self.release).then_some(self.reason));
        context.host().await?.hold(&address, reason.clone(), &context.control()).await?;
        let text = format!("`{address}` is {}on hold.\n", if self.release { "no longer " } else { "" });
        Ok(Answer::new(&json!({"hold": reason}), text))
    }
}

#[derive(clap::Args)]
pub struct Remove {
    /// An app or connection
    app: String,
    /// Ask nothing where the change needs no plan id
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    given: Given,
}

impl Remove {
    pub async fn run(self, context: &Context, purges: bool) -> Result<Answer> {
        let (party, control, yes): (&Party, _, _) = (&self.app.parse()?, &context.control(), self.yes);
        let act = |host: Arc<Host>| async move {
            let impact = host.impact(&host.inventory().await?, party, &Proposal::removal(purges))?;
            match (&impact.plan_id, yes, context.can_ask()) {
                (None, false, true) => context.ask_about(&impact, impact.deletes()).await?,
                (None, false, false) => {
                    return Err(declined(
                        "there is no terminal to ask on",
                        &format!("{impact}To go ahead, add --yes."),
                    ));
                }
                _ => {}
            }
            let outcome = host.remove(party, purges, control).await;
            outcome.done.ok_or(outcome.diagnostics.clone())?;
            let kept = outcome.receipt.as_ref().map_or(&[][..], |receipt| &receipt.kept);
            let kept = if kept.is_empty() { String::new() } else { format!(" Kept data: {}.", things(kept)) };
            let text = format!("`{party}` is removed.{kept}\n");
            Ok(Answer::new(&json!({"impact": impact, "receipt": outcome.receipt}), text).warning(outcome.diagnostics))
        };
        context.consenting(&self.given, |_| {}, act).await
    }
}
