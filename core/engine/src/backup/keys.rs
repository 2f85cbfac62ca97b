//! The age keys of an archive.

use age::secrecy::SecretString;
use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::secret::Secret;

/// Who can open an archive that is being written.
pub struct Lock(pub(super) age::Encryptor);

/// What an archive is opened with.
pub struct Unlock(pub(super) Vec<Box<dyn age::Identity + Send + Sync>>);

fn unusable(cause: impl ToString, form: &str) -> Diagnostics {
    Diagnostic::error(Code::SettingInvalid, "the key cannot be used")
        .detail(format!("{}. {form}", cause.to_string()))
        .into()
}

impl Lock {
    #[expect(deprecated, reason = "most keys in use are classic ones")]
    pub fn for_recipients(recipients: &[String]) -> Result<Self> {
        let form = "Give a public key that starts with `age1`, as `age-keygen -y` prints it.";
        let parsed = recipients.iter().map(|text| match text.trim() {
            hybrid if hybrid.starts_with("age1pq1") => {
                hybrid.parse().map(|key: age::pq::Recipient| Box::new(key) as Box<dyn age::Recipient>)
            }
            classic => classic.parse().map(|key: age::x25519::Recipient| Box::new(key) as _),
        });
        let parsed = parsed.collect::<Result<Vec<_>, _>>().map_err(|cause| unusable(cause, form))?;
        let encryptor = age::Encryptor::with_recipients(parsed.iter().map(|recipient| &**recipient));
        encryptor.map(Self).map_err(|cause| unusable(cause, form))
    }

    pub fn for_passphrase(passphrase: &Secret) -> Self {
        let mut recipient = age::scrypt::Recipient::new(SecretString::from(passphrase.expose()));
        // Fixed, so that an archive from a fast machine opens on a small one. It takes 32 MiB for a moment.
        recipient.set_work_factor(15);
        Self(age::Encryptor::with_recipients([&recipient as _].into_iter()).expect("one passphrase is a valid set"))
    }
}

impl Unlock {
    /// From the text of an identity file.
    pub fn with_identities(text: &str) -> Result<Self> {
        let form = "Give a file as `age-keygen` writes it.";
        let file = age::IdentityFile::from_buffer(text.trim_start_matches('\u{feff}').as_bytes());
        let identities = file.map_err(|cause| unusable(cause, form))?.into_identities();
        identities.map(Self).map_err(|cause| unusable(cause, form))
    }

    pub fn with_passphrase(passphrase: &Secret) -> Self {
        let mut identity = age::scrypt::Identity::new(SecretString::from(passphrase.expose()));
        identity.set_max_work_factor(20);
        Self(vec![Box::new(identity)])
    }
}
