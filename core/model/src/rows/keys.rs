//! The keys and values of the `hosts` and `ports` maps.
//!
//! A key's parser brings it to normal form and its `Display` prints that form, so one identity serves merging,
//! matching and printing.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use crate::code::Code;
use crate::compose::Protocol;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::identity::{check_word, split_optional};
use crate::text::serde_as_text;

pub(super) fn malformed(text: &str, what: &str, form: &str) -> Diagnostics {
    Diagnostic::error(Code::TokenInvalid, format!("{text:?} is not {what}")).detail(form).into()
}

/// A port number, written with digits alone.
pub fn port_number(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port != 0 && !text.starts_with('+'))
}

/// `hostname[/path]`. The hostname is in lower case; the path is empty or starts, and never ends, with `/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostKey {
    pub hostname: String,
    pub path: String,
}

impl FromStr for HostKey {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let (hostname, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        let hostname = hostname.strip_suffix('.').unwrap_or(hostname).to_ascii_lowercase();
        let path = path.trim_end_matches('/');
        let is_label = |label: &str| {
            let fits = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            fits && (1..=63).contains(&label.len()) && !label.starts_with('-') && !label.ends_with('-')
        };
        if hostname.len() > 253 || !hostname.strip_prefix("*.").unwrap_or(&hostname).split('.').all(is_label) {
            let form = "Write `hostname[/path]`, such as `blog.example.com/api`, with no scheme or port. \
                        Write an international name in its `xn--` form.";
            return Err(malformed(text, "a hostname", form));
        }
        let is_segment = |segment: &str| {
            let fits = segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
            fits && !matches!(segment, "" | "." | "..")
        };
        if path.len() > 1024 || !path.split('/').skip(1).all(is_segment) {
            let form = "A path is a prefix, and its parts hold letters, digits, `-`, `.`, `_` and `~`.";
            return Err(malformed(text, "a hostname with a valid path", form));
        }
        Ok(Self { hostname, path: path.into() })
    }
}

impl fmt::Display for HostKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.hostname, self.path)
    }
}

/// `[address:]port[/tcp|/udp]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PortKey {
    pub port: u16,
    pub protocol: Protocol,
    pub address: Option<IpAddr>,
}

impl PortKey {
    pub fn is_public(&self) -> bool {
        !self.address.is_some_and(|address| address.is_loopback())
    }

    /// Whether the two cannot both be bound.
    pub fn overlaps(&self, other: &Self) -> bool {
        let shares_address = match (self.address, other.address) {
            (Some(a), Some(b)) => a == b || a.is_ipv4() == b.is_ipv4() && (a.is_unspecified() || b.is_unspecified()),
            _ => true,
        };
        self.port == other.port && self.protocol == other.protocol && shares_address
    }
}

impl FromStr for PortKey {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let form = "Write `[address:]port[/tcp|/udp]`, such as `53/udp`, `127.0.0.1:8080` or `[::1]:8080`.";
        let refusal = || malformed(text, "a host port", form);
        let (socket, protocol) = split_optional(text, '/');
        let protocol = [Protocol::Tcp, Protocol::Udp, Protocol::Sctp]
            .into_iter()
            .find(|known| protocol.unwrap_or("tcp").eq_ignore_ascii_case(protocol_name(*known)))
            .ok_or_else(refusal)?;
        match socket.parse::<SocketAddr>() {
            Ok(socket) if socket.port() != 0 => Ok(Self { port: socket.port(), protocol, address: Some(socket.ip()) }),
            _ => Ok(Self { port: port_number(socket).ok_or_else(refusal)?, protocol, address: None }),
        }
    }
}

impl fmt::Display for PortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => write!(f, "{}", SocketAddr::new(address, self.port))?,
            None => write!(f, "{}", self.port)?,
        }
        write!(f, "/{}", protocol_name(self.protocol))
    }
}

pub fn protocol_name(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Tcp => "tcp",
        Protocol::Udp => "udp",
        Protocol::Sctp => "sctp",
    }
}

/// `service[:port]`: where a hostname or a host port leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    pub service: String,
    pub port: Option<u16>,
}

impl FromStr for Upstream {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = || malformed(text, "a service and port", "Write `service:port`, such as `web:3000`.");
        let (service, port) = split_optional(text, ':');
        check_word("service", service).map_err(|_| refusal())?;
        let port = port.map(|port| port_number(port).ok_or_else(refusal)).transpose()?;
        Ok(Self { service: service.into(), port })
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.service)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

serde_as_text!(HostKey, PortKey, Upstream);
