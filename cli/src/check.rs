//! The verbs that try an app's folder.

use std::path::{Path, PathBuf};
use std::time::Duration;

use plugwire_engine::{ContractRequest, Origin, Verdict};
use plugwire_model::check::{self, Outline};
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::record::Spec;
use plugwire_model::rows::{Names, Rows, TokenTexts, Tokens};
use plugwire_model::text::list;

use crate::answer::{Answer, table};
use crate::context::Context;

/// Check an app's folder or Compose file. It needs no engine.
#[derive(clap::Args)]
pub struct Check {
    /// A folder, a Compose file, or `builtin:NAME`
    #[arg(default_value = ".")]
    path: PathBuf,
    /// A value for `${NAME}`. What depends on a variable with no value goes unchecked
    #[arg(long = "var", value_name = "NAME=VALUE")]
    vars: Vec<String>,
    /// A Compose profile to enable
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,
}

impl Check {
    pub fn run(self) -> Result<Answer> {
        let (outline, warnings) = self.check()?;
        let Outline { services, plugs, sockets, variables } = &outline;
        let mut text =
            format!("ok. Services: {}. Plugs: {}. Sockets: {}.\n", list(services), list(plugs), list(sockets));
        if !variables.is_empty() {
            text += &format!("Variables that have no value yet: {}.\n", list(variables));
        }
        Ok(Answer::new(&outline, text).warning(warnings))
    }

    fn check(&self) -> Result<(Outline, Diagnostics)> {
        let tokens = Tokens::parse(
            &TokenTexts { vars: self.vars.clone(), ..Default::default() },
            &Names::default(),
            &Default::default(),
        )?;
        let mut spec = Spec { rows: Rows::default().merge(&tokens, true)?.into_parts().0, ..Spec::default() };
        spec.settings.profiles = self.profiles.clone();

        let file = self.path.file_name().filter(|_| self.path.is_file());
        let folder = if file.is_some() { self.path.parent().unwrap_or(Path::new("")) } else { &self.path };
        let source = if folder.as_os_str().is_empty() { ".".into() } else { folder.display().to_string() };
        let opened = Origin::named(&source).open()?;

        // Paths as the user's editor would open them.
        let from_here = |found: Diagnostic| {
            let moved = |place: Place| Place {
                file: folder.join(&*place.file).display().to_string().trim_start_matches("./").into(),
                ..place
            };
            Diagnostic { place: found.place.clone().map(moved), ..found }
        };
        let compose_files = Vec::from_iter(file.map(|name| name.to_string_lossy().into_owned()));
        let checked = check::folder(&opened, &spec, &compose_files);
        checked.map(|(outline, warnings)| (outline, warnings.map(from_here))).map_err(|errors| errors.map(from_here))
    }
}

/// Put a folder's sockets through their contracts, in an environment of their own on the target.
#[derive(clap::Args)]
pub struct Contract {
    /// A folder or `builtin:NAME`
    source: String,
    /// Only this socket
    #[arg(long)]
    socket: Option<String>,
    /// Provision one instance for each client
    #[arg(long)]
    dedicated: bool,
    /// After a failure, leave the apps there
    #[arg(long)]
    keep: bool,
}

impl Contract {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let Self { source, socket, dedicated, keep } = self;
        let mut options = context.options()?;
        if dedicated {
            options.catalogs.set(plugwire_engine::SUBJECT, &source);
        }
        let request = ContractRequest { origin: Origin::named(&source), socket, dedicated, keep };
        let host = context.host_with(options).await?;
        let verdicts = host.try_contract(&request, &context.control_for(Duration::from_secs(3600))).await?;
        let row = |verdict: &Verdict| {
            let result = verdict.skipped.as_ref().map_or("passed".into(), |why| format!("skipped: {why}"));
            [verdict.socket.clone(), verdict.step.name(), result]
        };
        Ok(Answer::new(&verdicts, table(["SOCKET", "STEP", "RESULT"], verdicts.iter().map(row))))
    }
}
