//! The gateway as a function of the records: Caddy's configuration, and which containers are live.
//!
//! A route names its upstream through a small file that Caddy reads for each request. A redeploy rewrites that
//! file and leaves the configuration alone, so it causes no reload and drops no connection.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::code::Code;
use crate::compose::Protocol;
use crate::diagnostic::{Diagnostic, Result};
use crate::record::{App, Phase, Records};
use crate::rows::{HostKey, PortKey};
use crate::secret::Secret;

pub const IMAGE: &str = "caddy:2.11.2-alpine";
/// The name of the container and of its network, and the id in the labels of all its objects.
pub const NAME: &str = "plugwire-gateway";
/// The directory of the files that name the live upstreams.
pub const POINTERS: &str = "/config/plugwire";
/// Inside the container alone; no app can reach it.
pub const ADMIN: &str = "127.0.0.1:2019";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tls {
    /// ACME for public names, a local CA for the rest.
    #[default]
    Auto,
    Internal,
    Off,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub address: Option<IpAddr>,
    pub http_port: u16,
    pub https_port: u16,
    pub tls: Tls,
    pub email: Option<String>,
    /// The directory of an ACME server other than Caddy's defaults, and the PEM roots that its API is signed by.
    pub acme_url: Option<String>,
    pub acme_roots: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let (address, tls, email, acme_url, acme_roots) = Default::default();
        Self { address, http_port: 80, https_port: 443, tls, email, acme_url, acme_roots }
    }
}

/// The gateway's record. It pins the image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    pub settings: Settings,
    pub image: String,
    /// Digests of the configuration and pointers that it was last given, for runs that cannot look inside it. `None` while that changes.
    pub served: Option<[String; 2]>,
}

/// What one configuration says about the gateway. What it leaves open stays as recorded.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub settings: Option<Settings>,
    pub image: Option<String>,
    /// Stands in for the record on a target that has none.
    pub former: Option<Gateway>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RouteTls {
    /// `None` follows the gateway.
    pub mode: Option<Tls>,
    pub certificate: Option<Certificate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certificate {
    pub chain: String,
    pub key: Secret,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub service: String,
    pub port: u16,
    /// The network that the app shares with the gateway.
    pub network: String,
    /// The name there of the containers of one revision of the service.
    pub alias: String,
    pub tls: RouteTls,
}

impl Wishes {
    pub fn resolve(&self, records: &Records) -> Gateway {
        let recorded = records.gateway.as_deref().or(self.former.as_ref());
        Gateway {
            settings: self.settings.clone().or(recorded.map(|gateway| gateway.settings.clone())).unwrap_or_default(),
            image: self.image.clone().or(recorded.map(|gateway| gateway.image.clone())).unwrap_or(IMAGE.into()),
            served: recorded.and_then(|gateway| gateway.served.clone()),
        }
    }
}

impl Settings {
    /// Fails with the name of a setting, or none for the whole, and the form that it must have.
    pub fn check(&self) -> Result<(), (Option<&'static str>, &'static str)> {
        let fits = |text: &Option<String>, is_valid: fn(&str) -> bool| text.as_deref().is_none_or(is_valid);
        let (http, https) = (self.http_port, self.https_port);
        // Caddy would read braces as placeholders.
        let rules = [
            (
                fits(&self.email, |it| it.contains('@') && !it.contains(['{', ' '])),
                Some("email"),
                "Write an email address.",
            ),
            (
                fits(&self.acme_url, |it| it.starts_with("https://") && !it.contains('{')),
                Some("acme_url"),
                "Write an https:// URL.",
            ),
            (
                fits(&self.acme_roots, |it| it.contains("BEGIN CERTIFICATE")),
                Some("acme_roots"),
                "Give the certificates' PEM text.",
            ),
            (
                http != https && [http, https].iter().all(|port| ![0, 2019].contains(port)),
                None,
                "Give two different ports, and not 2019, which Caddy uses itself.",
            ),
        ];
        rules.into_iter().find(|(holds, ..)| !holds).map_or(Ok(()), |(_, name, form)| Err((name, form)))
    }

    pub fn mode(&self, tls: &RouteTls) -> Tls {
        if tls.certificate.is_some() { Tls::Auto } else { tls.mode.unwrap_or(self.tls) }
    }

    /// Where a route's certificate comes from. `Auto` is the ACME server, or the route itself if it has one.
    pub fn issuer(&self, key: &HostKey, tls: &RouteTls) -> Tls {
        match self.mode(tls) {
            Tls::Auto if tls.certificate.is_none() && !is_public(&key.hostname) => Tls::Internal,
            mode => mode,
        }
    }

    pub fn url(&self, key: &HostKey, tls: &RouteTls) -> String {
        let (scheme, port, usual) =
            if self.mode(tls) == Tls::Off { ("http", self.http_port, 80) } else { ("https", self.https_port, 443) };
        let port = if port == usual { String::new() } else { format!(":{port}") };
        format!("{scheme}://{}{port}{}", key.hostname, key.path)
    }

    /// The host ports that the gateway takes. They are the same inside its container.
    pub fn ports(&self) -> [PortKey; 2] {
        [self.http_port, self.https_port].map(|port| PortKey { port, protocol: Protocol::Tcp, address: self.address })
    }

    pub fn check_route(&self, key: &HostKey, tls: &RouteTls) -> Result<()> {
        let needs_acme = self.mode(tls) == Tls::Auto && tls.certificate.is_none() && is_public(&key.hostname);
        if needs_acme && key.hostname.starts_with('*') {
            let summary = format!("ACME cannot issue a certificate for `{}` over HTTP", key.hostname);
            let advice = "Bring a certificate with `plugwire_deployment_host`, or route each name by itself.";
            return Err(Diagnostic::error(Code::RouteInvalid, summary).detail(advice).into());
        }
        Ok(())
    }
}

/// Whether a public CA could issue for the name.
fn is_public(hostname: &str) -> bool {
    const PRIVATE: [&str; 9] = ["localhost", "local", "internal", "arpa", "test", "example", "invalid", "lan", "home"];
    let is_ending = |ending: &str| !PRIVATE.contains(&ending) && ending.parse::<u8>().is_err();
    hostname.rsplit_once('.').is_some_and(|(_, ending)| is_ending(ending))
}

/// All that the gateway should serve.
#[derive(Debug, Default)]
pub struct Table<'a> {
    pub routes: BTreeMap<&'a HostKey, (&'a App, &'a Route)>,
}

impl<'a> Table<'a> {
    /// A released app's routes yield to any other claim.
    pub fn of(records: &'a Records) -> Self {
        let (released, others): (Vec<_>, Vec<_>) = records.apps.values().partition(|app| app.phase == Phase::Released);
        let routes_of =
            |app: &'a std::sync::Arc<App>| app.routes.iter().map(move |(key, route)| (key, (&**app, route)));
        Self { routes: released.into_iter().chain(others).flat_map(routes_of).collect() }
    }

    pub fn networks(&self) -> BTreeSet<&'a str> {
        self.routes.values().map(|(_, route)| route.network.as_str()).collect()
    }

    /// The files under [`POINTERS`], by name.
    pub fn pointers(&self, settings: &Settings) -> BTreeMap<String, String> {
        let upstreams = self.routes.values().map(|(app, route)| (pointer(app, route), route.alias.clone()));
        upstreams.chain(settings.acme_roots.clone().map(|roots| (roots_file(&roots), roots))).collect()
    }

    pub fn digest(&self, settings: &Settings) -> [String; 2] {
        [crate::digest::of(&self.config(settings)), crate::digest::of(&self.pointers(settings))]
    }

    /// The hostnames that the local CA issues for.
    pub fn internal_names(&self, settings: &Settings) -> BTreeSet<&'a str> {
        self.routes
            .iter()
            .filter(|(key, (_, route))| settings.issuer(key, &route.tls) == Tls::Internal)
            .map(|(key, _)| &*key.hostname)
            .collect()
    }

    pub fn config(&self, settings: &Settings) -> Value {
        // Caddy takes the first match: exact names go before wildcards, and long paths before short.
        let mut routes: Vec<_> = self.routes.iter().map(|(key, (app, route))| (*key, *app, *route)).collect();
        routes.sort_by_key(|(key, ..)| (key.hostname.starts_with('*'), std::cmp::Reverse(key.path.len())));
        let (mut plain, mut secure) = (Vec::new(), Vec::new());
        let (internal, mut public) = (self.internal_names(settings), BTreeSet::new());
        let mut certificates = BTreeMap::new();
        for (key, app, route) in routes {
            let mode = settings.mode(&route.tls);
            if mode == Tls::Off {
                plain.push(handle(key, proxy(app, route)));
                continue;
            }
            plain.push(handle(key, redirect(settings)));
            secure.push(handle(key, proxy(app, route)));
            if let Some(own) = &route.tls.certificate {
                certificates.insert(&key.hostname, json!({"certificate": own.chain, "key": own.key}));
            } else if !internal.contains(&*key.hostname) {
                public.insert(&key.hostname);
            }
        }
        let mut policies = Vec::new();
        if !internal.is_empty() {
            policies.push(json!({"subjects": internal, "issuers": [{"module": "internal"}]}));
        }
        if !public.is_empty() {
            policies.push(json!({"subjects": public, "issuers": [acme(settings)]}));
        }
        let server = |port: u16, mut routes: Vec<Value>| {
            routes.push(json!({"handle": [{"handler": "static_response", "status_code": 404}]}));
            json!({"listen": [format!(":{port}")], "routes": routes, "protocols": ["h1", "h2"],
                   "automatic_https": {"disable_redirects": true, "skip_certificates": certificates.keys().collect::<Vec<_>>()}})
        };
        let mut https = server(settings.https_port, secure);
        https["tls_connection_policies"] = json!([{}]);
        json!({
            "admin": {"listen": ADMIN},
            "apps": {
                "http": {
                    "http_port": settings.http_port,
                    "https_port": settings.https_port,
                    "servers": {"http": server(settings.http_port, plain), "https": https},
                },
                "tls": {
                    "certificates": {"load_pem": certificates.values().collect::<Vec<_>>()},
                    "automation": {"policies": policies},
                },
                "pki": {"certificate_authorities": {"local": {"install_trust": false}}},
            },
        })
    }
}

pub fn pointer(app: &App, route: &Route) -> String {
    format!("{}.{}.{}", app.id, route.service, route.port)
}

fn roots_file(roots: &str) -> String {
    format!("roots.{}.pem", crate::digest::short(&roots, 12))
}

fn acme(settings: &Settings) -> Value {
    let roots: Vec<_> = settings.acme_roots.iter().map(|roots| format!("{POINTERS}/{}", roots_file(roots))).collect();
    json!({"module": "acme", "email": settings.email, "ca": settings.acme_url, "trusted_roots_pem_files": roots})
}

fn handle(key: &HostKey, handler: Value) -> Value {
    let mut matcher = json!({"host": [key.hostname]});
    if !key.path.is_empty() {
        // Caddy's plain path matcher ignores case, and a route's path does not.
        matcher["path_regexp"] = json!({"pattern": format!("^{}(/|$)", key.path.replace('.', r"\."))});
    }
    json!({"match": [matcher], "handle": [handler], "terminal": true})
}

fn redirect(settings: &Settings) -> Value {
    let port = if settings.https_port == 443 { String::new() } else { format!(":{}", settings.https_port) };
    let location = format!("https://{{http.request.host}}{port}{{http.request.uri}}");
    json!({"handler": "static_response", "status_code": 308, "headers": {"Location": [location]}})
}

fn proxy(app: &App, route: &Route) -> Value {
    json!({
        "handler": "reverse_proxy",
        "dynamic_upstreams": {
            "source": "a",
            "name": format!("{{file.{POINTERS}/{}}}", pointer(app, route)),
            "port": route.port.to_string(),
            "refresh": "1s",
            "versions": {"ipv4": true, "ipv6": false},
        },
        // A request that finds nobody listening waits out a restart instead of failing.
        "load_balancing": {"try_duration": "5s", "try_interval": "100ms"},
        "transport": {"protocol": "http", "dial_timeout": "1s"},
        // Without this, a reload for another app's route closes every WebSocket.
        "stream_close_delay": "168h",
    })
}
