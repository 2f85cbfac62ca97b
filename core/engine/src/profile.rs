//! Targets that colleagues share: an address, the engine's identity and what vouches for the host. Never a secret.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use plugwire_model::digest;
use plugwire_model::identity::Name;
use plugwire_model::text::list;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use crate::docker_config::{certificate_directory, variable};
use crate::host::Fleet;
use crate::host::Host;
use crate::target::{Target, Way};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub address: String,
    pub engine_id: String,
    /// Public host keys as `TYPE BASE64`, or CA certificates in PEM, by their fingerprints.
    pub trust: BTreeMap<String, String>,
    /// Unix time.
    pub expires: Option<u64>,
}

/// The document that is exported, and also the user's own file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profiles {
    version: u32,
    pub profiles: BTreeMap<Name, Profile>,
}

fn refusal(summary: impl Into<String>, advice: impl ToString) -> Diagnostics {
    Diagnostic::error(Code::ProfileInvalid, summary).detail(advice.to_string()).into()
}

fn pem_block(der: &CertificateDer) -> String {
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----", BASE64_STANDARD.encode(der))
}

/// As `ssh-keygen -l` prints it. `None` for anything but one public key or certificate.
fn fingerprint(text: &str) -> Option<String> {
    let bytes = match text.split(' ').collect::<Vec<_>>()[..] {
        [kind, key] if kind.starts_with(char::is_alphabetic) && kind.chars().all(|it| it.is_ascii_graphic()) => {
            BASE64_STANDARD.decode(key).ok()?
        }
        _ => CertificateDer::from_pem_slice(text.as_bytes()).ok().filter(|der| pem_block(der) == text)?.to_vec(),
    };
    Some(format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(hex::decode(digest::of_bytes(&bytes)).ok()?)))
}

impl Profile {
    /// The target as this user reaches and trusts it now.
    pub async fn of(target: &Target, fleet: &Fleet, expires: Option<u64>) -> Result<Self> {
        let engine_id = fleet.host(target).await?.engine_id().await?;
        let (address, trusted) = match (&target.way, &target.trust) {
            (Way::Unix(_), _) => {
                return Err(refusal("a local socket cannot be shared", "Export an ssh:// or tcp:// target."));
            }
            (Way::Ssh { .. }, Some(keys)) => (target.to_string(), keys.lines().map(String::from).collect()),
            (Way::Ssh { user, host, port, socket }, None) => {
                let (place, keys) = known_host(host, *port).await?;
                let user = user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
                (format!("ssh://{user}{place}{}", socket.as_deref().unwrap_or("")), keys)
            }
            (Way::Tls { .. }, pem) => {
                let own = || std::fs::read_to_string(certificate_directory(&target.to_string()).join("ca.pem")).ok();
                let pem = pem.clone().or_else(own).unwrap_or_default();
                // Encoded anew, so that nothing else in that file comes along.
                (
                    target.to_string(),
                    CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().map(|der| pem_block(&der)).collect(),
                )
            }
        };
        let trust = trusted.into_iter().filter_map(|text: String| Some((fingerprint(&text)?, text))).collect();
        let profile = Self { address, engine_id, trust, expires };
        profile.target().map(|_| profile)
    }

    fn target(&self) -> Result<Target> {
        let mut target: Target = self.address.parse()?;
        let is_sound = |(print, text): (&String, &String)| fingerprint(text).as_ref() == Some(print);
        if matches!(target.way, Way::Unix(_)) || self.trust.is_empty() || !self.trust.iter().all(is_sound) {
            let advice = "A profile needs a remote address, and host keys or a CA under their own fingerprints.";
            return Err(refusal(format!("nothing vouches for {target}"), advice));
        }
        target.trust = Some(self.trust.values().cloned().collect::<Vec<_>>().join("\n"));
        Ok(target)
    }

    /// The target, unless the profile has expired.
    fn usable(&self, name: &Name) -> Result<Target> {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        match self.expires.is_some_and(|expires| expires <= now) {
            true => Err(refusal(format!("the profile `{name}` has expired"), "Import a new one.")),
            false => self.target(),
        }
    }

    /// Connects, trusting only what the profile names, and checks that its engine answers.
    pub async fn verified(&self, name: &Name, fleet: &Fleet) -> Result<Target> {
        let target = self.usable(name)?;
        match fleet.host(&target).await?.engine_id().await? {
            found if found == self.engine_id => Ok(target),
            found => Err(refusal(
                format!("another engine answers at {}", self.address),
                format!("The profile `{name}` is for {}, and this is {found}.", self.engine_id),
            )),
        }
    }

    fn lines(&self) -> Vec<String> {
        let day =
            |time: u64| httpdate::fmt_http_date(std::time::UNIX_EPOCH + Duration::from_secs(time.min(253_402_300_799)));
        let trust = self.trust.keys().map(|print| format!("trusts {print}"));
        let expiry = self.expires.map(|time| format!("expires {}", day(time)));
        [format!("address {}", self.address), format!("engine {:?}", self.engine_id)]
            .into_iter()
            .chain(trust)
            .chain(expiry)
            .collect()
    }
}

/// Where an SSH host is, whatever the user calls it, and the keys that the user knows for it.
async fn known_host(host: &str, port: Option<u16>) -> Result<(String, Vec<String>)> {
    let run = async |program: &str, arguments: &[&str]| {
        let output = tokio::process::Command::new(program).args(arguments).output().await;
        let output = output.map_err(|error| refusal(format!("cannot run {program}"), error))?;
        Result::<_>::Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let port = port.map(|port| format!("-p{port}"));
    let settings = run("ssh", &[&["-G"], Vec::from_iter(port.as_deref()).as_slice(), &["--", host]].concat()).await?;
    let setting = |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let (host, port) = (setting("hostname").unwrap_or(host), setting("port").unwrap_or("22"));
    let usual = if port == "22" { host.into() } else { format!("[{host}]:{port}") };
    let mut keys = Vec::new();
    let files: Vec<_> = ["userknownhostsfile", "globalknownhostsfile"]
        .map(setting)
        .into_iter()
        .flatten()
        .flat_map(|it| it.split(' '))
        .collect();
    for file in files {
        let found = run("ssh-keygen", &["-F", setting("hostkeyalias").unwrap_or(&usual), "-f", file]).await?;
        let entries = found.lines().filter(|line| !line.starts_with(['#', '@']));
        keys.extend(entries.map(|line| line.split(' ').skip(1).take(2).collect::<Vec<_>>().join(" ")));
    }
    Ok((if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }, keys))
}

impl Default for Profiles {
    fn default() -> Self {
        Self { version: VERSION, profiles: BTreeMap::new() }
    }
}

impl Profiles {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = |cause: serde_json::Error| refusal("this is not a file of profiles", cause);
        let value: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(malformed)?;
        if value["version"].as_u64().is_some_and(|version| version != u64::from(VERSION)) {
            return Err(refusal(format!("the profiles have version {}", value["version"]), "Upgrade Plugwire."));
        }
        serde_json::from_value(value).map_err(malformed)
    }

    fn path() -> PathBuf {
        let usual = || std::env::home_dir().unwrap_or_default().join(".config");
        variable("XDG_CONFIG_HOME").map_or_else(usual, PathBuf::from).join("plugwire/profiles.json")
    }

    pub fn load() -> Result<Self> {
        let path = Self::path();
        let place = |error: Diagnostic| error.at(&Place::file(&path.display().to_string()));
        match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            read => read.map_err(|error| refusal("it cannot be read", error)).and_then(|text| Self::parse(&text)),
        }
        .map_err(|errors| errors.map(place))
    }

    pub fn save(&self) -> Result<()> {
        let path = Self::path();
        let write = || -> std::io::Result<()> {
            let directory = path.parent().expect("the file is in a folder");
            std::fs::create_dir_all(directory)?;
            let file = tempfile::NamedTempFile::new_in(directory)?;
            serde_json::to_writer_pretty(&file, self)?;
            Ok(file.persist(&path).map(drop)?)
        };
        write().map_err(|error| refusal(format!("cannot write {}", path.display()), error))
    }

    pub fn get(&self, name: &Name) -> Result<&Profile> {
        self.profiles.get(name).ok_or_else(|| {
            let advice =
                format!("Profiles: {}. An address starts with unix://, ssh:// or tcp://.", list(self.profiles.keys()));
            refusal(format!("there is no profile `{name}`"), advice)
        })
    }

    /// What importing the profile would change, as `+` and `-` lines. Empty if nothing.
    pub fn diff(&self, name: &Name, new: &Profile) -> Result<Vec<String>> {
        new.usable(name)?;
        let old = self.profiles.get(name);
        if let Some(old) = old.filter(|old| old.engine_id != new.engine_id) {
            let advice = format!(
                "It is for {:?} here, and for {:?} in the file. Remove it first, or rename it in the file.",
                old.engine_id, new.engine_id
            );
            return Err(refusal(format!("the name `{name}` would stand for two engines"), advice));
        }
        let (before, after) = (old.map(Profile::lines).unwrap_or_default(), new.lines());
        let removed = before.iter().filter(|line| !after.contains(line)).map(|line| format!("- {line}"));
        Ok(removed.chain(after.iter().filter(|line| !before.contains(line)).map(|line| format!("+ {line}"))).collect())
    }
}

impl Host {
    async fn engine_id(&self) -> Result<String> {
        let id = self.docker.info().await?["ID"].as_str().filter(|id| !id.is_empty()).map(String::from);
        id.ok_or_else(|| refusal("the engine does not say who it is", "A profile cannot be made for it."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_covers_all_that_would_be_trusted() {
        let pem = pem_block(&b"der".to_vec().into());
        assert!(fingerprint("sk-ssh-ed25519@openssh.com QQ==").is_some() && fingerprint(&pem).is_some());
        let smuggled = format!("ssh-ed25519 Qg==\n{pem}");
        for text in ["ssh-ed25519\tQg== QQ==", "ssh-ed25519 Qg== QQ==", "@cert-authority QQ==", &smuggled] {
            assert_eq!(fingerprint(text), None, "{text}");
        }
    }
}
