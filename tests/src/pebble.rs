//! An ACME certificate authority.

use std::fs;

use serde_json::json;

use crate::daemon::Daemon;
use crate::{Bed, Running};

/// The address that `scripts/engine` gives to the default bridge, and puts in the server's certificate.
const BRIDGE: &str = "172.17.0.1";
const ACME_PORT: u16 = 14000;
const MANAGEMENT_PORT: u16 = 15000;
const DNS_PORT: u16 = 8053;

/// Pebble, in reach of any container on a network that is not internal. It resolves every name to 127.0.0.1, and
/// really validates challenges there, on ports 80 and 443. A bed has room for one.
pub struct Pebble {
    _daemons: [Daemon; 2],
    trust_pem: String,
    root_pem: String,
}

impl Pebble {
    pub fn start(bed: &Bed) -> Pebble {
        let dir = bed.folder("pebble-");
        let config = json!({ "pebble": {
            "listenAddress": format!("0.0.0.0:{ACME_PORT}"),
            "managementListenAddress": format!("127.0.0.1:{MANAGEMENT_PORT}"),
            "certificate": bed.tls_file("server.pem"),
            "privateKey": bed.tls_file("server-key.pem"),
            "httpPort": 80,
            "tlsPort": 443,
        }});
        fs::write(dir.join("config.json"), config.to_string()).unwrap();
        let dns = format!(
            "pebble-challtestsrv -dns01=127.0.0.1:{DNS_PORT} -management=127.0.0.1:8055 \
             -defaultIPv6= -http01= -https01= -tlsalpn01="
        );
        // By default Pebble delays and refuses at random, to test its clients.
        let authority = format!(
            "env PEBBLE_VA_NOSLEEP=1 PEBBLE_WFE_NONCEREJECT=0 pebble -config=config.json -dnsserver=127.0.0.1:{DNS_PORT}"
        );
        bed.inside(|| {
            let daemons = [(DNS_PORT, dns), (ACME_PORT, authority)]
                .map(|(port, command)| Daemon::start(bed, &dir, port, &command.split(' ').collect::<Vec<_>>()));
            let mut curl = bed.command("curl");
            curl.args(["-fsS", "--retry", "5", "--retry-connrefused", "--cacert"]).arg(bed.tls_file("ca.pem"));
            curl.arg(format!("https://127.0.0.1:{MANAGEMENT_PORT}/roots/0"));
            Pebble {
                _daemons: daemons,
                trust_pem: fs::read_to_string(bed.tls_file("ca.pem")).unwrap(),
                root_pem: Running::start(&mut curl).wait().ok().stdout,
            }
        })
    }

    pub fn directory_url(&self) -> String {
        format!("https://{BRIDGE}:{ACME_PORT}/dir")
    }

    /// The certificate that a client must trust to call the directory.
    pub fn trust_pem(&self) -> String {
        self.trust_pem.clone()
    }

    /// The root of the certificates that it issues.
    pub fn root_pem(&self) -> String {
        self.root_pem.clone()
    }
}
