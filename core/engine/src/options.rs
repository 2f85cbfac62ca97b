//! The settings that are the same for every target, whichever interface gives them.

use std::collections::BTreeMap;

use ipnet::Ipv4Net;
use plugwire_model::diagnostic::{Diagnostics, Result, invalid};
use plugwire_model::gateway::Wishes;
use plugwire_model::identity::{Reference, check_word};
use plugwire_model::report::Consent;
use plugwire_model::text::list;

use crate::docker_config::{RegistryLogin, variable};
use crate::source::{Catalogs, builtin_names};

pub struct Options {
    pub gateway: Wishes,
    /// Images in place of the built-ins' own, by the built-in's name.
    pub images: BTreeMap<String, String>,
    pub subnet_pool: Ipv4Net,
    pub registry_logins: BTreeMap<String, RegistryLogin>,
    pub strict_removals: bool,
    /// Capability to provider reference, for `auto`.
    pub defaults: BTreeMap<String, String>,
    pub catalogs: Catalogs,
    pub consent: Consent,
}

impl Default for Options {
    fn default() -> Self {
        let (gateway, images, registry_logins, defaults, catalogs, consent) = Default::default();
        let subnet_pool = Ipv4Net::new_assert([10, 213, 0, 0].into(), 16);
        Self { gateway, images, subnet_pool, registry_logins, strict_removals: false, defaults, catalogs, consent }
    }
}

impl Options {
    pub fn parse_pool(text: &str) -> Result<Ipv4Net> {
        let pool = text.parse::<Ipv4Net>().ok().filter(|pool| pool.prefix_len() <= 26 && *pool == pool.trunc());
        pool.ok_or_else(|| {
            invalid(&["subnet_pool"], "Write an IPv4 range of /26 or larger, such as \"10.213.0.0/16\".")
        })
    }

    /// What is wrong with `images` and `defaults`.
    pub fn check(&self) -> Diagnostics {
        let mut errors = Diagnostics::default();
        // These only check a connection, in Caddy's image.
        let has_image = |name: &&str| !["oidc", "otlp", "s3", "smtp"].contains(name);
        let known: Vec<_> = ["busybox", "caddy"].into_iter().chain(builtin_names().filter(has_image)).collect();
        for (name, _) in
            self.images.iter().filter(|(name, image)| !known.contains(&name.as_str()) || image.trim().is_empty())
        {
            errors.extend(invalid(&["images", name], &format!("Give an image for one of {}.", list(&known))));
        }
        for (capability, reference) in &self.defaults {
            let checked = check_word("capability", capability).and(reference.parse::<Reference>());
            errors.keep(checked.map_err(|error| error.on(&["defaults", capability])));
        }
        errors
    }

    /// Adds the plan ids and the strict mode that the process's environment sets.
    pub fn add_environment(&mut self) -> Result<()> {
        let Consent { acknowledge, confirm, delete_data, .. } = &mut self.consent;
        for (name, ids) in [("ACKNOWLEDGE", acknowledge), ("CONFIRM", confirm), ("DELETE_DATA", delete_data)] {
            let more = variable(&format!("PLUGWIRE_{name}")).unwrap_or_default();
            let all = ids.iter().map(String::as_str).chain(more.split(','));
            *ids = all.map(|id| id.trim().to_lowercase()).filter(|id| !id.is_empty()).collect();
        }
        match &*variable("PLUGWIRE_STRICT_REMOVALS").unwrap_or_default().to_lowercase() {
            "" | "0" | "false" => {}
            "1" | "true" => self.strict_removals = true,
            _ => return Err(invalid(&["PLUGWIRE_STRICT_REMOVALS"], "Write 1 or 0.")),
        }
        Ok(())
    }
}
