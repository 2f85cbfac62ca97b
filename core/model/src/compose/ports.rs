//! `ports` and `expose`.

use std::net::{IpAddr, Ipv4Addr};

use indexmap::{IndexMap, IndexSet};

use super::field::Field;
use super::report::ENTRY_BYTES;
use super::tree::Data;
use super::{Port, Protocol};

const PROTOCOLS: [(&str, Protocol); 3] = [("tcp", Protocol::Tcp), ("udp", Protocol::Udp), ("sctp", Protocol::Sctp)];

/// A first and a last port.
type Range = (u16, u16);

/// One entry, whose container ports may be a range.
struct Mapping {
    address: Option<IpAddr>,
    published: Option<Range>,
    targets: Range,
    protocol: Protocol,
}

pub(super) fn ports(field: Field<'_>) -> Vec<Port> {
    let mut ports = IndexMap::new();
    for entry in field.list() {
        let mapping = match entry.data() {
            Data::Map(_) => long(entry),
            _ => entry.parse("`[[address:]host:]container[/protocol]`, with ports or ranges of one length", short),
        };
        let Some(Mapping { address, published, targets, protocol }) = mapping else { continue };
        for target in spell_out(targets, entry) {
            let paired = |(first, _): Range| (first + (target - targets.0), first + (target - targets.0));
            let published = if targets.0 == targets.1 { published } else { published.map(paired) };
            let identity = (address.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), published, target, protocol);
            ports.insert(identity, Port { address, published, target, protocol });
        }
    }
    ports.into_values().collect()
}

pub(super) fn expose(field: Field<'_>) -> Vec<String> {
    let mut exposed = IndexSet::new();
    for entry in field.list() {
        if let Some((targets, (name, _))) = entry.parse("a container port or range, such as `53/udp`", targets) {
            exposed.extend(spell_out(targets, entry).map(|port| format!("{port}/{name}")));
        }
    }
    exposed.into_iter().collect()
}

fn spell_out((first, last): Range, entry: Field<'_>) -> impl Iterator<Item = u16> {
    entry.spend(usize::from(last - first) * ENTRY_BYTES).map(|()| first..=last).into_iter().flatten()
}

fn short(text: &str) -> Option<Mapping> {
    let mut parts = text.rsplitn(3, ':');
    let (targets, (_, protocol)) = targets(parts.next()?)?;
    let published = published(parts.next().unwrap_or(""))?;
    let address = address(parts.next().unwrap_or(""))?;
    let length = |(first, last): Range| last - first;
    let fits = length(targets) == 0 || published.is_none_or(|published| length(published) == length(targets));
    fits.then_some(Mapping { address, published, targets, protocol })
}

fn long(entry: Field<'_>) -> Option<Mapping> {
    // The last three only describe the port, or choose a Swarm routing mode.
    let [target, host_port, host_ip, protocol, ..] =
        entry.keys(["target", "published", "host_ip", "protocol", "name", "app_protocol", "mode"]);
    entry.require("target");
    let target = target.parse("a port from 1 to 65535", |text| text.parse().ok().filter(|port| *port > 0));
    let published = host_port.parse("a port, or a range such as `8000-8010`", published).flatten();
    let address = host_ip.parse("an IP address", address).flatten();
    let chosen = protocol.parse("`tcp`, `udp` or `sctp`", self::protocol).map_or(Protocol::Tcp, |(_, chosen)| chosen);
    let known = ![host_port, host_ip, protocol].into_iter().any(Field::is_unknown);
    known.then_some(Mapping { address, published, targets: (target?, target?), protocol: chosen })
}

fn targets(text: &str) -> Option<(Range, (&'static str, Protocol))> {
    let (ports, name) = text.split_once('/').unwrap_or((text, ""));
    Some((range(ports)?, protocol(name)?))
}

fn protocol(text: &str) -> Option<(&'static str, Protocol)> {
    PROTOCOLS.into_iter().find(|(name, _)| text.is_empty() || name.eq_ignore_ascii_case(text))
}

fn range(text: &str) -> Option<Range> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some((first.parse().ok()?, last.parse().ok()?)).filter(|(first, last)| 0 < *first && first <= last)
}

fn published(text: &str) -> Option<Option<Range>> {
    if matches!(text, "" | "0") { Some(None) } else { range(text).map(Some) }
}

fn address(text: &str) -> Option<Option<IpAddr>> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if text.is_empty() { Some(None) } else { bare.parse().ok().map(Some) }
}
