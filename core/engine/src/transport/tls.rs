//! Mutual TLS to a `tcp://` engine, with the files that the `docker` command would use.

use std::io;
use std::sync::Arc;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use plugwire_model::gateway::Certificate;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Duplex;
use crate::target::Target;

type Fault = Box<dyn std::error::Error>;

pub struct Dialer {
    connector: TlsConnector,
    name: ServerName<'static>,
    address: (String, u16),
}

impl Dialer {
    pub fn new(target: &Target, host: &str, port: u16) -> Result<Self, Diagnostic> {
        let directory = crate::docker_config::certificate_directory(&target.to_string());
        let build = || -> Result<Self, Fault> {
            let mut roots = RootCertStore::empty();
            let pem = target.trust.clone().map_or_else(|| std::fs::read_to_string(directory.join("ca.pem")), Ok)?;
            for root in CertificateDer::pem_slice_iter(pem.as_bytes()) {
                roots.add(root?)?;
            }
            let chain = CertificateDer::pem_file_iter(directory.join("cert.pem"))?.collect::<Result<_, _>>()?;
            let config = ClientConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(directory.join("key.pem"))?)?;
            Ok(Self {
                connector: Arc::new(config).into(),
                name: host.to_owned().try_into()?,
                address: (host.into(), port),
            })
        };
        build().map_err(|cause| {
            Diagnostic::error(Code::TargetInvalid, format!("{target} needs TLS files")).detail(format!(
                "Plugwire sends secrets to the engine, so it never uses plain TCP. It looked for ca.pem, cert.pem and \
                 key.pem in {}: {cause}. Set DOCKER_CERT_PATH, or use ssh://.",
                directory.display()
            ))
        })
    }

    pub async fn dial(&self) -> io::Result<Box<dyn Duplex>> {
        let stream = TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(self.connector.connect(self.name.clone(), stream).await?))
    }
}

/// Refuses a certificate that the gateway could not serve `hostname` with, before it can spoil others' routes.
pub fn check_certificate(certificate: &Certificate, hostname: &str) -> Result<()> {
    let check = || -> Result<(), Fault> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate.chain.as_bytes()).collect::<Result<_, _>>()?;
        let leaf = rustls::server::ParsedCertificate::try_from(chain.first().ok_or("there is no PEM certificate")?)?;
        rustls::client::verify_server_name(&leaf, &hostname.replace('*', "any").try_into()?)?;
        let key = PrivateKeyDer::from_pem_slice(certificate.key.expose().as_bytes())
            .map_err(|_| "there is no PEM private key")?;
        Ok(rustls::sign::CertifiedKey::from_der(chain, key, &default_provider()).map(drop)?)
    };
    check().map_err(|cause| {
        Diagnostic::error(Code::RouteInvalid, format!("the certificate and key cannot serve `{hostname}`"))
            .detail(format!("{cause}. Give the PEM chain, leaf first, and the leaf's own unencrypted key."))
            .into()
    })
}
