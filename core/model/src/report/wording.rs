//! An impact in words. The text reads as it is in a terminal, and as Markdown in a pull request.

use std::fmt::{self, Display, Formatter};

use super::consent::Concern;
use super::impact::{Affected, Case, CertificateImpact, Datum, Effect, Fate, Impact, ProviderChange, Renewal};
use super::providers::Action;
use crate::text::{list, moment, things};

fn section<T: Display>(f: &mut Formatter<'_>, title: &str, items: &[T]) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(f, "{title}:")?;
    items.iter().try_for_each(|item| writeln!(f, "- {item}"))?;
    writeln!(f)
}

impl Display for Impact {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        section(f, "Needs consent", &self.concerns)?;
        section(f, "Providers", &self.providers)?;
        section(f, "Consumers", &self.consumers)?;
        section(f, "Data", &self.data)?;
        section(f, "Certificates", &self.certificates)?;
        if !self.complete {
            writeln!(f, "Some containers on the target have no record, so there may be more consumers.\n")?;
        }
        match &self.plan_id {
            Some(id) => writeln!(f, "Plan id: `{id}`"),
            None => writeln!(f, "This change to `{}` needs no consent.", self.subject),
        }
    }
}

impl Display for Concern {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::RemovedInUse { consumers } if consumers.is_empty() => write!(f, "It is removed, and may be in use."),
            Self::RemovedInUse { consumers } => write!(f, "It is removed while in use by {}.", list(consumers)),
            Self::DataLeft { plug, provider, reference, .. } => {
                write!(
                    f,
                    "Plug `{plug}` goes to `{reference}`. Its data does not move and is not copied: it stays at `{provider}`."
                )
            }
            Self::VolumeLeft { volume } => {
                write!(f, "A service starts without the data in `{volume}`, which is kept and not copied.")
            }
            Self::Moved { to, data } => {
                write!(f, "It becomes {to}. Its data does not move and is not copied: {}.", things(data))
            }
            Self::EphemeralHolder { plug, reference } => {
                write!(
                    f,
                    "Plug `{plug}` keeps its data in `{reference}`, which is ephemeral: destroying that deletes it."
                )
            }
            Self::LoginProviderLost { plug } => {
                write!(
                    f,
                    "Plug `{plug}` signs users in, and the app stays public without it. It may then let everyone in."
                )
            }
            Self::VolatileLost { data } => write!(f, "What only its containers hold is lost: {}.", things(data)),
            Self::BecomesEphemeral { data } => {
                write!(f, "It becomes ephemeral, so destroying or replacing it deletes {}.", things(data))
            }
            Self::Overwritten { taken_at, data, .. } => {
                write!(f, "The archive from {} replaces what is now in {}.", moment(*taken_at), things(data))
            }
            Self::Deleted { data } => write!(f, "This is deleted for good: {}.", things(data)),
        }
    }
}

impl Display for ProviderChange {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.before)?;
        self.plug.iter().try_for_each(|plug| write!(f, " (plug `{plug}`)"))?;
        match self.case {
            Case::NoLongerNeeded => write!(f, " is no longer needed")?,
            Case::RemovedWhileNeeded => write!(f, " is removed while it is needed")?,
            Case::Replaced => write!(f, " is replaced by `{}`", self.after.as_deref().unwrap_or_default())?,
            Case::StillShared => write!(f, " is still shared")?,
            Case::Unused => write!(f, " is unused")?,
        }
        f.write_str(match self.action {
            Some(Action::RemoveRuntime) => "; its containers go.",
            Some(Action::Stop) => "; its containers stop.",
            Some(Action::Reuse) if self.case == Case::RemovedWhileNeeded => {
                "; it keeps serving until its consumers have left."
            }
            Some(Action::Reuse | Action::Restart | Action::Preserve) => "; it stays.",
            Some(Action::Add) | None => ".",
        })
    }
}

impl Display for Affected {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let function = self.function.as_deref().unwrap_or("whatever it uses the provider for");
        let effect = match self.effect {
            Effect::Remains => "remains",
            Effect::Changes => "changes",
            Effect::Lost => "is lost",
            Effect::Unknown => "may be lost",
        };
        write!(f, "`{}`: {function} {effect}. Path: `{}`", self.app, self.app)?;
        self.path.iter().try_for_each(|hop| write!(f, " -({})-> `{}`", hop.plug, hop.provider))
    }
}

impl Display for Fate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Datum {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}, of `{}`, in {}", self.fate, self.what, self.owner, self.location)
    }
}

impl Display for CertificateImpact {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let day = |time: i64| {
            time::OffsetDateTime::from_unix_timestamp(time).map_or("?".into(), |moment| moment.date().to_string())
        };
        match self.valid_from.zip(self.valid_until) {
            Some((from, until)) => {
                write!(f, "`{}`: {}, valid from {} to {}", self.hostname, self.fate, day(from), day(until))?
            }
            None => write!(f, "`{}`: its validity is unknown", self.hostname)?,
        }
        f.write_str(match self.renewal {
            Renewal::Continues => "; renewal continues.",
            Renewal::Stops => "; renewal stops.",
            Renewal::Manual => "; its owner renews it.",
        })
    }
}
