//! `plugwire profile`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use plugwire_engine::{Profile, Profiles};
use plugwire_model::diagnostic::{Result, invalid};
use plugwire_model::identity::Name;
use plugwire_model::text::moment;
use serde_json::json;

use crate::answer::{Answer, table};
use crate::consent::declined;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Print --target as a profile: its address, engine and public keys.
    Export {
        /// What colleagues will give as --target
        name: String,
        /// How long it is valid, such as 720h
        #[arg(long, value_name = "DURATION", value_parser = crate::context::duration)]
        expires_in: Option<Duration>,
    },
    /// Show what a file of profiles would change, and add them once they are trusted and verified.
    Import {
        file: PathBuf,
        /// A fingerprint that you have checked with the author, instead of being asked
        #[arg(long, value_name = "FINGERPRINT")]
        trust: Vec<String>,
    },
    /// List your profiles.
    Ls,
    /// Forget a profile.
    Rm { name: String },
}

impl Verb {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let mut own = Profiles::load()?;
        match self {
            Self::Export { name, expires_in } => {
                let name: Name = name.parse()?;
                let fleet = context.fleet(context.options()?)?;
                let target = context.target(&fleet).await?;
                let expires =
                    expires_in.map(|limit| (std::time::UNIX_EPOCH.elapsed().unwrap_or_default() + limit).as_secs());
                let mut document = Profiles::default();
                document.profiles.insert(name, Profile::of(&target, &fleet, expires).await?);
                Ok(Answer::new(&document, format!("{:#}\n", json!(document))))
            }
            Self::Import { file, trust } => {
                let text = std::fs::read_to_string(&file).map_err(|error| invalid(&["FILE"], &error.to_string()))?;
                let changes = import(context, &mut own, Profiles::parse(&text)?, &trust).await?;
                let lines = changes.iter().map(|(name, diff)| match diff.is_empty() {
                    true => format!("`{name}` is unchanged.\n"),
                    false => format!("`{name}` is imported:\n{}\n", diff.join("\n")),
                });
                own.save().map(|()| Answer::new(&changes, lines.collect::<String>()))
            }
            Self::Ls => {
                let rows = own.profiles.iter().map(|(name, it)| {
                    [name.to_string(), it.address.clone(), it.expires.map(moment).unwrap_or_default()]
                });
                Ok(Answer::new(&own, table(["NAME", "ADDRESS", "EXPIRES"], rows)))
            }
            Self::Rm { name } => {
                let name = name.parse()?;
                own.get(&name)?;
                own.profiles.remove(&name);
                own.save().map(|()| Answer::new(&name, format!("`{name}` is forgotten.\n")))
            }
        }
    }
}

/// Nothing is contacted before it is trusted.
async fn import(
    context: &Context,
    own: &mut Profiles,
    given: Profiles,
    trusted: &[String],
) -> Result<BTreeMap<Name, Vec<String>>> {
    let diffs = given.profiles.iter().map(|(name, profile)| Ok((name.clone(), own.diff(name, profile)?)));
    let diffs: BTreeMap<_, _> = diffs.collect::<Result<_>>()?;
    let fleet = context.fleet(context.options()?)?;
    for (name, profile) in given.profiles.into_iter().filter(|(name, _)| !diffs[name].is_empty()) {
        let diff = format!("The profile `{name}`:\n{}\n", diffs[&name].join("\n"));
        let options: String = profile.trust.keys().map(|print| format!(" --trust {print}")).collect();
        match (profile.trust.keys().all(|print| trusted.contains(print)), context.can_ask()) {
            (true, _) => {}
            (false, true) => context.ask(format!("{diff}Do you trust it?")).await?,
            (false, false) => {
                let advice = format!("{diff}Check the fingerprints with its author, and add{options}");
                return Err(declined("there is no terminal to ask on", &advice));
            }
        }
        profile.verified(&name, &fleet).await?;
        own.profiles.insert(name, profile);
    }
    Ok(diffs)
}
