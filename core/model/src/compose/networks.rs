//! The top-level `networks` and `volumes`, and how a service joins its networks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::Value;

use super::api::{self, Row, address, addresses, dictionary, filled, flag, integer, subnet, word};
use super::environment::labels;
use super::field::Field;
use super::tree::Data;
use super::{Attachment, Network, Volume};

pub(super) const DEFAULT: &str = "default";
const INTERFACE_NAME: &str = "com.docker.network.endpoint.ifname";

const NETWORK: &[Row] = &[
    ("attachable", "Attachable", flag),
    ("driver", "Driver", word),
    ("driver_opts", "Options", dictionary),
    ("enable_ipv4", "EnableIPv4", flag),
    ("enable_ipv6", "EnableIPv6", flag),
    ("internal", "Internal", flag),
    ("ipam", "IPAM", |field| api::object(field, IPAM)),
];
const IPAM: &[Row] = &[
    ("driver", "Driver", word),
    ("config", "Config", |field| api::objects(field, POOL)),
    ("options", "Options", dictionary),
];
const POOL: &[Row] = &[
    ("subnet", "Subnet", subnet),
    ("ip_range", "IPRange", subnet),
    ("gateway", "Gateway", address),
    ("aux_addresses", "AuxiliaryAddresses", dictionary),
];
const ENDPOINT: &[Row] = &[
    ("driver_opts", "DriverOpts", dictionary),
    ("gw_priority", "GwPriority", integer),
    ("mac_address", "MacAddress", word),
];
const ENDPOINT_IPAM: &[Row] = &[
    ("ipv4_address", "IPv4Address", address),
    ("ipv6_address", "IPv6Address", address),
    ("link_local_ips", "LinkLocalIPs", addresses),
];

pub(super) fn network(key: &str, field: Field<'_>) -> Network {
    let (config, [.., own_labels]) = api::split(field, NETWORK, ["name", "external", "labels"]);
    match identity(key, field) {
        (name, true) => Network { name, external: true, ..Network::default() },
        (name, false) => Network { name, external: false, labels: labels(own_labels), config },
    }
}

pub(super) fn volume(key: &str, field: Field<'_>) -> Volume {
    let [driver, options, own_labels, ..] = field.keys(["driver", "driver_opts", "labels", "name", "external"]);
    let (name, external) = identity(key, field);
    if external {
        return Volume { name, external, ..Volume::default() };
    }
    let driver_opts = options.dictionary();
    let binds = driver_opts.get("o").is_some_and(|flags| flags.split(',').any(|flag| flag == "bind"));
    if binds && driver_opts.get("device").is_some_and(|device| !device.starts_with('/')) {
        options.get("device").refuse_value("Write an absolute path on the target, or mount the folder in the service.");
    }
    Volume { name, external, labels: labels(own_labels), driver: driver.word(), driver_opts }
}

/// The name that the file fixes, and whether the object is external.
fn identity(key: &str, field: Field<'_>) -> (Option<String>, bool) {
    let (mut name, external) = (field.get("name").word(), field.get("external"));
    if matches!(external.data(), Data::Map(_)) {
        let [old_style] = external.keys(["name"]);
        if name.is_some() && old_style.word().is_some_and(|other| Some(other) != name) {
            old_style.invalid("differs from `name`", "Keep `name`, and write `external: true`.");
        }
        name = name.or(old_style.word());
    } else if external.flag() != Some(true) {
        return (name, false);
    }
    for (setting, value) in field.entries() {
        if !matches!(setting, "name" | "external") && !setting.starts_with("x-") {
            value.ignore("What is external is used as it is. Remove the setting.");
        }
    }
    (name.or(Some(key.into())), true)
}

/// A service's networks. `links` are its `external_links`, which the engine keeps on each endpoint.
pub(super) fn attachments(service: Field<'_>, root: Field<'_>, links: Option<&Value>) -> BTreeMap<String, Attachment> {
    let [networks, mode, mac_address] = ["networks", "network_mode", "mac_address"].map(|key| service.get(key));
    let mut attachments = BTreeMap::new();
    for (key, field) in networks.entries() {
        if key != DEFAULT && root.get("networks").entry(key).item().is_none() {
            field.inconsistent("is not a defined network", "Add it to the top-level `networks`.");
        }
        attachments.insert(key.to_string(), attachment(field));
    }
    if mode.word().is_some() {
        if !attachments.is_empty() {
            mode.inconsistent("cannot stand beside `networks`", "Remove one of the two.");
        }
        mac_address.ignore("Compose sets it only on one of the service's `networks`. Remove it.");
        return BTreeMap::new();
    }
    if attachments.is_empty() {
        attachments.insert(DEFAULT.into(), Attachment::default());
    }
    let first = attachments.values_mut().min_by_key(|attachment| Reverse(attachment.priority));
    if let (Some(first), Some(mac)) = (first, word(mac_address))
        && first.endpoint.insert("MacAddress".into(), mac.clone()).is_some_and(|own| own != mac)
    {
        mac_address.inconsistent("differs from the one on the service's first network", "Remove one of the two.");
    }
    if let Some(links) = links {
        let size = links.to_string().len();
        for attachment in attachments.values_mut().take_while(|_| service.spend(size).is_some()) {
            attachment.endpoint.insert("Links".into(), links.clone());
        }
    }
    attachments
}

fn attachment(field: Field<'_>) -> Attachment {
    let own = ["aliases", "priority", "interface_name"];
    field.check_keys(api::keys(ENDPOINT).chain(api::keys(ENDPOINT_IPAM)).chain(own));
    let [aliases, priority, interface] = own.map(|key| field.get(key));
    let mut endpoint = api::fields(field, ENDPOINT);
    endpoint.extend(filled(api::fields(field, ENDPOINT_IPAM)).map(|ipam| ("IPAMConfig".into(), ipam)));
    if let Some(name) = word(interface) {
        endpoint.entry("DriverOpts").or_insert(Value::Null)[INTERFACE_NAME] = name;
    }
    Attachment { aliases: aliases.words(), priority: priority.integer().unwrap_or(0), endpoint }
}
