//! `backup` and `restore`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use plugwire_engine::{BackupOptions, Host, Lock, Sealed, Unlock, off_thread};
use plugwire_model::backup::{Contents, unreadable};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result, invalid};
use plugwire_model::identity::Address;
use plugwire_model::secret::Secret;
use plugwire_model::text::{list, moment};
use serde_json::json;

use crate::answer::Answer;
use crate::change::{conclude, rehearse};
use crate::consent::Given;
use crate::context::Context;

const PASSPHRASE: &str = "PLUGWIRE_PASSPHRASE";
const USUAL_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

fn passphrase(option: &str) -> Result<Secret> {
    let missing = || {
        Diagnostic::error(Code::SettingInvalid, "an archive needs a key")
            .detail(format!("Give {option}, or set {PASSPHRASE}."))
    };
    std::env::var(PASSPHRASE).ok().filter(|text| !text.is_empty()).map(Secret::new).ok_or_else(|| missing().into())
}

fn failed(place: &str, cause: io::Error) -> Diagnostic {
    Diagnostic::error(Code::BackupFailed, format!("cannot write {place}")).detail(cause.to_string())
}

fn left_out(contents: &Contents) -> Diagnostics {
    let warning = |what| Diagnostic::warning(Code::BackupPartial, format!("the archive lacks {what}"));
    Diagnostics(contents.left_out.iter().map(warning).collect())
}

/// Write one encrypted archive of an app's record, volumes and data at its providers.
///
/// The app is paused while its data is copied, unless that is one snapshot, such as PostgreSQL's dump.
#[derive(clap::Args)]
pub struct Backup {
    app: String,
    /// The file to write, which appears only once it is whole; by default standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// An age public key that can open it. Without one, PLUGWIRE_PASSPHRASE is used
    #[arg(short, long = "recipient", value_name = "KEY")]
    recipients: Vec<String>,
    /// Do not pause the app. What it writes meanwhile may be inconsistent
    #[arg(long)]
    live: bool,
    /// Go ahead though some of its data, such as a host path, cannot be in the archive
    #[arg(long)]
    partial: bool,
}

impl Backup {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let (address, options) = (self.app.parse()?, BackupOptions { live: self.live, partial: self.partial });
        let lock = match self.recipients.is_empty() {
            true => Lock::for_passphrase(&passphrase("--recipient")?),
            false => Lock::for_recipients(&self.recipients)?,
        };
        let Some(path) = self.output.filter(|path| path != Path::new("-")) else {
            if io::stdout().is_terminal() || context.shared.json {
                return Err(invalid(&["--output"], "Name a file: standard output is a terminal, or is for the JSON."));
            }
            // A copy of the descriptor, so that a reader that stalls does not keep the lock that exiting needs.
            let output = io::stdout().as_fd().try_clone_to_owned().map_err(|cause| failed("standard output", cause))?;
            let (host, output) = (context.host().await?, Box::new(File::from(output)));
            let contents = host.back_up(&address, (lock, output), options, &context.control_for(USUAL_TIMEOUT)).await?;
            return Ok(Answer::default().warning(left_out(&contents)));
        };
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(invalid(&["--output"], "Name a regular file. For a device or a pipe, use standard output."));
        }
        let failed = |cause| failed(&path.to_string_lossy(), cause);
        let directory = Path::new(".").join(&path).with_file_name("");
        let file = tempfile::Builder::new().prefix(".plugwire-backup").tempfile_in(&directory).map_err(failed)?;
        let (host, output) = (context.host().await?, Box::new(file.reopen().map_err(failed)?));
        let contents = host.back_up(&address, (lock, output), options, &context.control_for(USUAL_TIMEOUT)).await?;
        let bytes = file.as_file().sync_all().and(file.as_file().metadata()).map_err(failed)?.len();
        file.persist(&path).map_err(|error| failed(error.error))?;
        File::open(directory).and_then(|directory| directory.sync_all()).map_err(failed)?;
        let parts: Vec<_> = contents.parts().iter().map(ToString::to_string).collect();
        let text = format!("{} holds the record of `{address}` and these parts: {}.\n", path.display(), list(&parts));
        let json = json!({"id": contents.app.id, "taken_at": contents.taken_at, "parts": parts, "bytes": bytes});
        Ok(Answer::new(&json, text).warning(left_out(&contents)))
    }
}

/// Bring an app back from an archive, with the same id and secrets.
///
/// The whole archive is checked before anything changes. Overwriting data takes consent.
#[derive(clap::Args)]
pub struct Restore {
    /// The archive, or `-` for standard input
    archive: PathBuf,
    /// A file with the age key that opens it. Without one, PLUGWIRE_PASSPHRASE is used
    #[arg(short, long, value_name = "FILE")]
    identity: Option<PathBuf>,
    /// Put only the data into this app, which keeps its own settings
    #[arg(long, value_name = "APP")]
    into: Option<String>,
    /// Put only this plug's dump into the provider that it is wired to now
    #[arg(long = "plug", value_name = "PLUG")]
    plugs: Vec<String>,
    /// Check the archive, and only say what would happen
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    given: Given,
}

/// It is read twice, so what comes through a pipe is kept in a temporary file, still encrypted.
fn open(path: &Path) -> io::Result<File> {
    let mut file = File::open(if path == Path::new("-") { Path::new("/dev/stdin") } else { path })?;
    if file.metadata()?.is_file() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy).map(|_| copy)
}

impl Restore {
    pub async fn run(self, context: &Context) -> Result<Answer> {
        let Self { archive, identity, into, plugs, dry_run, given } = self;
        let into: Option<Address> = into.as_deref().map(str::parse).transpose()?;
        let key = match identity.map(std::fs::read_to_string) {
            Some(text) => {
                Unlock::with_identities(&text.map_err(|error| invalid(&["--identity"], &error.to_string()))?)?
            }
            None => Unlock::with_passphrase(&passphrase("--identity")?),
        };
        let control = &context.control_for(USUAL_TIMEOUT);
        let checking = control.clone();
        let sealed = off_thread(move || {
            let file = open(&archive).map_err(|error| unreadable(format!("{}: {error}", archive.display())))?;
            Sealed::open(file, key, &checking)
        });
        let sealed = sealed.await?;
        let request = &sealed.request(into.as_ref(), plugs.into_iter().collect());
        let act = |host: Arc<Host>| async move {
            if dry_run {
                rehearse(&host, request, Vec::new()).await
            } else {
                conclude(host.restore(request, control).await, Vec::new(), "is restored")
            }
        };
        let contents = &sealed.contents;
        let mut answer = context.consenting(&given, |it| it.gateway.former = contents.gateway.clone(), act).await?;
        answer.text = format!(
            "The archive is of `{}`, from {}.\n{}",
            contents.app.address,
            moment(contents.taken_at),
            answer.text
        );
        answer.warnings.extend(left_out(contents));
        Ok(answer)
    }
}
