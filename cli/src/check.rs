//! `plugwire check`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use plugwire_engine::Origin;
use plugwire_model::api;
use plugwire_model::check::{self, Outline};
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::record::Spec;
use plugwire_model::rows::{Names, Rows, TokenTexts, Tokens};
use plugwire_model::text::list;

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
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub fn run(self) -> ExitCode {
        let checked = self.check();
        let code = if checked.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
        let (found, verdict) = match checked {
            checked if self.json => (Diagnostics::default(), Some(api::reply(checked))),
            Ok((Outline { services, plugs, sockets }, warnings)) => (
                warnings,
                Some(format!("ok. Services: {}. Plugs: {}. Sockets: {}.", list(services), list(plugs), list(sockets))),
            ),
            Err(errors) => (errors, None),
        };
        // A reader that has seen enough and closed the pipe does not change the result.
        for diagnostic in found.0 {
            writeln!(std::io::stderr(), "{}: {diagnostic}", if diagnostic.is_error() { "error" } else { "warning" })
                .ok();
        }
        verdict.and_then(|verdict| writeln!(std::io::stdout(), "{verdict}").ok());
        code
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
        let opened = Origin { source: Some(source), ..Origin::default() }.open()?;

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
