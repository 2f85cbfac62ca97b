//! The address of an engine.

use std::fmt;
use std::str::FromStr;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Diagnostics, Result};
use plugwire_model::rows::port_number;
use plugwire_model::swarm::Mode;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    text: String,
    pub(crate) way: Way,
    pub mode: Mode,
    /// What alone vouches for the host, in place of the user's own files: SSH host keys or a CA, as text.
    pub(crate) trust: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Way {
    Unix(String),
    Ssh { user: Option<String>, host: String, port: Option<u16>, socket: Option<String> },
    Tls { host: String, port: u16 },
}

impl Target {
    pub fn in_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What the `docker` command would use.
    pub fn from_environment() -> Result<Self> {
        crate::docker_config::default_target()?.parse()
    }
}

impl FromStr for Target {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        let forms = "Write `unix:///path/to/docker.sock`, `ssh://[user@]host[:port][/path/to/docker.sock]` or `tcp://host[:port]`.";
        let (user_info, _) = text.rsplit_once('@').unwrap_or_default();
        if user_info.split("://").last().is_some_and(|user| user.contains(':')) {
            let error = Diagnostic::error(Code::TargetInvalid, "the target holds a password");
            return Err(error.detail("State would keep it. Log in with a key or an agent.").into());
        }
        let way = parse(text)
            .ok_or_else(|| Diagnostic::error(Code::TargetInvalid, format!("{text:?} is not a target")).detail(forms))?;
        Ok(Self { text: text.into(), way, mode: Mode::default(), trust: None })
    }
}

fn parse(text: &str) -> Option<Way> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let path = Some(path).filter(|path| !["", "/"].contains(path)).map(String::from);
    if scheme == "unix" {
        return path.filter(|_| authority.is_empty()).map(Way::Unix);
    }
    let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
    let (host, port) = match place.rsplit_once(':').filter(|(_, port)| !port.contains(']')) {
        Some((host, port)) => (host, Some(port_number(port)?)),
        None => (place, None),
    };
    let host = host.trim_matches(['[', ']']);
    // These words reach ssh's command line, and through a ProxyCommand a shell.
    let is_plain = |word: &str| {
        !word.is_empty() && !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "._-:@/+".contains(c))
    };
    let is_sound = [Some(host), user, path.as_deref()].into_iter().flatten().all(is_plain);
    match scheme {
        "ssh" if is_sound => Some(Way::Ssh { user: user.map(String::from), host: host.into(), port, socket: path }),
        "tcp" if is_sound && user.is_none() && path.is_none() => {
            Some(Way::Tls { host: host.into(), port: port.unwrap_or(2376) })
        }
        _ => None,
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form() {
        assert_eq!(parse("unix:///run/docker.sock"), Some(Way::Unix("/run/docker.sock".into())));
        assert_eq!(parse("tcp://[::1]"), Some(Way::Tls { host: "::1".into(), port: 2376 }));
        let ssh =
            Way::Ssh { user: Some("me".into()), host: "web1".into(), port: Some(2222), socket: Some("/d.sock".into()) };
        assert_eq!(parse("ssh://me@web1:2222/d.sock"), Some(ssh));
    }

    #[test]
    fn refuses_what_ssh_could_read_as_an_option_or_a_command() {
        for text in [
            "ssh://-oProxyCommand=x",
            "ssh://a;b",
            "ssh://$(x)@h",
            "ssh://h/a b",
            "web1",
            "http://h",
            "unix://rel",
            "ssh://",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
        let refusal = "ssh://me:hunter2@web1".parse::<Target>().unwrap_err().to_string();
        assert!(refusal.contains("password") && !refusal.contains("hunter2"), "{refusal}");
    }
}
