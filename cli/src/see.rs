//! The verbs that change nothing.

use std::io::Write;

use futures_util::{StreamExt, TryStreamExt};
use plugwire_engine::{Finding, LogLine, LogQuery, Support};
use plugwire_model::diagnostic::Result;
use plugwire_model::inventory::Measure;
use plugwire_model::record::Phase;
use plugwire_model::report::{Proposal, Sketch, Summary};
use plugwire_model::text::moment;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::{Answer, FOUND_FAULT, printable, table, word};
use crate::context::Context;

/// List apps and connections, with released ones, kept data and pending work.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Ls {}

fn state(app: &Summary) -> String {
    match app.phase {
        _ if app.hold.is_some() => "held".into(),
        Phase::Live if app.role == "connection" => "registered".into(),
        Phase::Live => word(&app.health),
        Phase::Destroyed => "data kept".into(),
        phase => word(&phase),
    }
}

fn edges(app: &Summary) -> Vec<String> {
    app.edges.iter().map(|(plug, provider)| format!("{plug}={provider}")).collect()
}

impl Ls {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let overview = context.host().await?.overview(None, false).await?;
        let row = |app: &Summary| {
            let [kept, pending] = [&app.kept, &app.pending].map(|items| items.len().to_string());
            [app.name.clone(), app.role.into(), state(app), kept, pending, edges(app).join(" "), app.urls.join(" ")]
        };
        let heading = ["NAME", "ROLE", "STATE", "DATA", "PENDING", "EDGES", "URLS"];
        Ok(Answer::new(&overview, table(heading, overview.apps.iter().map(row))))
    }
}

/// Check apps for drift as a refresh does, and show one in full.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Status {
    /// An app or connection; without it, all
    app: Option<String>,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let party = self.app.as_deref().map(str::parse).transpose()?;
        let overview = context.host().await?.overview(party.as_ref(), true).await?;
        let text = match &overview.apps[..] {
            [app] if party.is_some() => in_full(app),
            all => table(
                ["NAME", "STATE", "DRIFT"],
                all.iter().map(|app| [app.name.clone(), state(app), app.pending.join("; ")]),
            ),
        };
        let is_sound = overview.apps.iter().all(|app| app.pending.is_empty());
        Ok(Answer { code: if is_sound { 0 } else { FOUND_FAULT }, ..Answer::new(&overview, text) })
    }
}

fn in_full(app: &Summary) -> String {
    let fields = [
        ("id", vec![app.id.clone()]),
        ("owner", Vec::from_iter(app.owner.clone())),
        ("hold", Vec::from_iter(app.hold.clone())),
        ("url", app.urls.clone()),
        ("edge", edges(app)),
        ("consumer", app.consumers.clone()),
        ("container", app.containers.iter().map(|(name, state)| format!("{name}: {state}")).collect()),
        ("data", app.kept.clone()),
        ("drift", app.pending.clone()),
    ];
    let rows = fields.into_iter().flat_map(|(name, values)| values.into_iter().map(move |value| [name.into(), value]));
    table([&app.name, &state(app)], rows)
}

/// Print the logs of an app's containers, with known secrets masked.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Logs {
    app: String,
    /// Without it, all
    service: Option<String>,
    /// How many lines of each container, from the end; by default 100
    #[arg(short = 'n', long)]
    lines: Option<usize>,
    /// Go on printing. With --json, each line is an object
    #[arg(short, long)]
    #[serde(skip)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (address, host) = (self.app.parse()?, context.host().await?);
        let query = LogQuery { lines: self.lines.unwrap_or(100), follow: self.follow };
        let mut lines = host.logs(&address, self.service.as_deref(), query).await?;
        let text = |line: &LogLine| format!("{:.19} {} | {}\n", line.time, line.container, line.text);
        if !self.follow {
            let lines: Vec<_> = lines.try_collect().await?;
            return Ok(Answer::new(&lines, lines.iter().map(text).collect::<String>()));
        }
        while let Some(line) = lines.next().await.transpose()? {
            let line =
                if context.shared.json { format!("{}\n", serde_json::json!(line)) } else { printable(&text(&line)) };
            if std::io::stdout().write_all(line.as_bytes()).is_err() {
                break;
            }
        }
        Ok(Answer::default())
    }
}

/// Draw the edges, and mark those that are broken.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Graph {
    #[arg(long, value_enum, default_value_t)]
    #[serde(skip)]
    format: Notation,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Notation {
    #[default]
    Text,
    Mermaid,
    Dot,
}

impl Graph {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let graph = context.host().await?.graph().await?;
        let text = match self.format {
            Notation::Text => graph.text(),
            Notation::Mermaid => graph.mermaid(),
            Notation::Dot => graph.dot(),
        };
        Ok(Answer::new(&graph, text))
    }
}

/// Show what apps need, what provides it, and what that costs.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Footprint {
    /// Needs to add, to see which providers they would bring
    #[arg(long = "need", value_name = "NEED")]
    #[serde(default)]
    needs: Vec<String>,
    /// The app that would have them; by default a new one
    #[arg(long, requires = "needs")]
    app: Option<String>,
}

impl Footprint {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let needs = self.needs.iter().map(|need| need.parse()).collect::<Result<_>>()?;
        let sketch = Sketch { app: self.app.as_deref().unwrap_or("new-app").parse()?, needs };
        let host = context.host().await?;
        let footprint = host.footprint(&host.measured_inventory().await?, Some(&sketch))?;
        let measure = |measure: &Measure, unit: u64| match measure {
            Measure::Unknown => "unknown".into(),
            Measure::Measured { value, .. } => value.div_ceil(unit).to_string(),
            Measure::Estimated { value, .. } => format!("about {}", value.div_ceil(unit)),
        };
        let requirements = footprint.requirements.iter().cloned().map(|it| {
            let provider =
                it.provider.map_or("(not wired)".into(), |name| if it.bound { name } else { format!("({name})") });
            [it.app, it.plug, it.capability, provider]
        });
        let providers = footprint.providers.iter().map(|it| {
            let (containers, memory) = (measure(&it.containers, 1), measure(&it.memory, 1 << 20));
            [it.name.clone(), word(&it.standing), word(&it.scope), it.consumers.to_string(), containers, memory]
        });
        let text = [
            table(["APP", "PLUG", "CAPABILITY", "PROVIDER"], requirements),
            table(["PROVIDER", "STANDING", "SCOPE", "CONSUMERS", "CONTAINERS", "MIB"], providers),
        ];
        Ok(Answer::new(&footprint, text.join("\n")))
    }
}

/// Show what removing an app, a connection or an edge would do.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Impact {
    app: String,
    /// By default, remove
    #[arg(long, value_enum)]
    action: Option<Action>,
    /// Ask about unwiring this plug instead
    #[arg(long, conflicts_with = "action")]
    plug: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    /// At once, whoever uses it
    Remove,
    /// As Terraform does: it serves on while others use it
    Destroy,
    /// With its data
    Purge,
}

impl Impact {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let proposal = match (self.plug, self.action) {
            (Some(_), Some(_)) => {
                return Err(plugwire_model::diagnostic::invalid(&["action"], "Give it or `plug`, not both."));
            }
            (Some(plug), None) => Proposal::unwiring([plug]),
            (None, Some(Action::Destroy)) => Proposal::Destroy,
            (None, action) => Proposal::removal(matches!(action, Some(Action::Purge))),
        };
        let (party, host) = (self.app.parse()?, context.host().await?);
        let impact = host.impact(&host.inventory().await?, &party, &proposal)?;
        Ok(Answer::new(&impact, impact.to_string()))
    }
}

/// Show an app's last twenty changes.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct History {
    app: String,
}

impl History {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let address = self.app.parse()?;
        let app = context.host().await?.app(&address).await?;
        let rows = app.events.iter().map(|event| {
            let result = if event.succeeded { "done" } else { "failed" };
            [moment(event.at), word(&event.by), word(&event.verb), result.into(), event.summary.clone()]
        });
        Ok(Answer::new(&app.events, table(["WHEN", "BY", "WHAT", "RESULT", "DETAIL"], rows)))
    }
}

/// List the catalogue's entries and what they offer. It needs no engine.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Catalog {}

impl Catalog {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let listing = context.options()?.catalogs.listing()?;
        let rows = listing.iter().map(|it| {
            let needs: Vec<_> = it.needs.iter().map(ToString::to_string).collect();
            [it.entry.clone(), it.runs.into(), it.offers.join(" "), needs.join(" "), it.variables.join(" ")]
        });
        Ok(Answer::new(&listing, table(["ENTRY", "RUNS", "OFFERS", "NEEDS", "VARIABLES"], rows)))
    }
}

/// Say whether the target can run Plugwire's apps, with the evidence.
#[derive(clap::Args, Deserialize, JsonSchema)]
pub struct Doctor {}

impl Doctor {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (findings, is_reached) = match context.host_with(context.options()?).await {
            Ok(host) => (host.doctor().await?, true),
            Err(errors) => (vec![Finding::of_failure(&errors)], false),
        };
        let rows = findings.iter().map(|it| [it.check.clone(), word(&it.verdict), it.evidence.clone()]);
        let is_sound = is_reached && findings.iter().all(|it| it.verdict != Support::Unsupported);
        let answer = Answer::new(&findings, table(["CHECK", "VERDICT", "EVIDENCE"], rows));
        Ok(Answer { code: if is_sound { 0 } else { FOUND_FAULT }, ..answer })
    }
}
