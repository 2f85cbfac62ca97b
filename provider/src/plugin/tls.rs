//! Mutual TLS with the CLI that started this process, and with nobody else.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

pub struct Identity {
    pub certificate: CertificateDer<'static>,
    pub acceptor: TlsAcceptor,
}

impl Identity {
    /// `client` is the CLI's certificate, in PEM.
    pub fn new(client: &str) -> Result<Self, Box<dyn std::error::Error>> {
        // The CLI's key is P-521, which aws-lc has and ring has not.
        let crypto = aws_lc_rs::default_provider();
        let pinned = Pinned {
            certificate: CertificateDer::from_pem_slice(client.as_bytes())?,
            algorithms: crypto.signature_verification_algorithms,
        };
        let own = rcgen::generate_simple_self_signed(["localhost".into()])?;
        let (certificate, key) = (own.cert.der().clone(), PrivatePkcs8KeyDer::from(own.signing_key.serialize_der()));
        let mut config = ServerConfig::builder_with_provider(crypto.into())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(Arc::new(pinned))
            .with_single_cert(vec![certificate.clone()], key.into())?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok(Self { certificate, acceptor: Arc::new(config).into() })
    }
}

/// Accepts one certificate, byte for byte. It is a self-signed CA, which ordinary verification would refuse.
#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict = Result<HandshakeSignatureValid, Error>;

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        (*leaf == self.certificate).then(ClientCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        verify_tls12_signature(message, leaf, signed, &self.algorithms)
    }

    fn verify_tls13_signature(&self, message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Verdict {
        verify_tls13_signature(message, leaf, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{CertifiedKey, KeyPair};
    use rustls::sign::SingleCertAndKey;
    use rustls::{ClientConfig, RootCertStore};

    use super::*;

    fn new_client() -> CertifiedKey<KeyPair> {
        let signing_key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P521_SHA512).unwrap();
        CertifiedKey { cert: rcgen::CertificateParams::default().self_signed(&signing_key).unwrap(), signing_key }
    }

    /// Whether a client that shows `shown` and signs with `key` gets in.
    async fn is_let_in(identity: &Identity, credentials: Option<(&CertifiedKey<KeyPair>, &KeyPair)>) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add(identity.certificate.clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match credentials {
            None => builder.with_no_client_auth(),
            Some((shown, key)) => {
                let key =
                    aws_lc_rs::sign::any_supported_type(&PrivatePkcs8KeyDer::from(key.serialize_der()).into()).unwrap();
                let pair = rustls::sign::CertifiedKey::new(vec![shown.cert.der().clone()], key);
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
        };
        let (near, far) = tokio::io::duplex(1 << 16);
        let connecting =
            tokio_rustls::TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), near);
        tokio::join!(connecting, identity.acceptor.accept(far)).1.is_ok()
    }

    #[tokio::test]
    async fn only_the_holder_of_the_pinned_certificate_gets_in() {
        let (cli, stranger) = (new_client(), new_client());
        let identity = Identity::new(&cli.cert.pem()).unwrap();
        assert!(is_let_in(&identity, Some((&cli, &cli.signing_key))).await);
        assert!(!is_let_in(&identity, None).await);
        assert!(!is_let_in(&identity, Some((&stranger, &stranger.signing_key))).await);
        assert!(!is_let_in(&identity, Some((&cli, &stranger.signing_key))).await);
    }
}
