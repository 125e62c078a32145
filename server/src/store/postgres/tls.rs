//! libpq's TLS settings, which the driver leaves to us.

use std::{fmt::Display, sync::Arc};

use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::StoreError;

/// As `sslrootcert`: the operating system's authorities.
const SYSTEM: &str = "system";

/// The URL's parameters of the same names.
#[derive(Default)]
pub(super) struct TlsSettings {
    pub(super) sslmode: Option<String>,
    pub(super) sslrootcert: Option<String>,
    pub(super) sslcert: Option<String>,
    pub(super) sslkey: Option<String>,
}

impl TlsSettings {
    pub(super) fn connector(&self) -> Result<(SslMode, MakeRustlsConnect), StoreError> {
        let (mode, trust) = self.policy()?;
        let provider = CryptoProvider::get_default()
            .ok_or_else(|| StoreError::new("no TLS provider is installed"))?;
        let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(Arc::clone(provider))
            .with_safe_default_protocol_versions()
            .map_err(StoreError::new)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.sslcert, &self.sslkey) {
            (None, None) => builder.with_no_client_auth(),
            (Some(cert), Some(key)) => {
                let secret = PrivateKeyDer::from_pem_file(key).map_err(unusable("sslkey", key))?;
                let chain = certificates("sslcert", cert)?;
                builder.with_client_auth_cert(chain, secret).map_err(unusable("sslkey", key))?
            }
            _ => return Err(StoreError::new("give both sslcert and sslkey, or neither")),
        };
        // `sslnegotiation=direct` needs it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }

    fn policy(&self) -> Result<(SslMode, Trust), StoreError> {
        let root = self.sslrootcert.as_deref();
        // Whoever names an authority means it to be used.
        let default = if root.is_some() { "verify-full" } else { "prefer" };
        let mode = self.sslmode.as_deref().unwrap_or(default).to_ascii_lowercase();
        Ok(match (mode.as_str(), root) {
            ("disable", _) => (SslMode::Disable, Trust::Anyone),
            ("allow" | "prefer", None) => (SslMode::Prefer, Trust::Anyone),
            ("require", None) => (SslMode::Require, Trust::Anyone),
            // Anybody can get some certificate from a public authority, so there the name counts.
            ("verify-full", _)
            | ("verify-ca", None)
            | ("allow" | "prefer" | "require" | "verify-ca", Some(SYSTEM)) => {
                (SslMode::Require, Trust::IssuerAndName(roots(root.unwrap_or(SYSTEM))?))
            }
            ("allow" | "prefer", Some(file)) => (SslMode::Prefer, Trust::Issuer(roots(file)?)),
            ("require" | "verify-ca", Some(file)) => {
                (SslMode::Require, Trust::Issuer(roots(file)?))
            }
            _ => {
                return Err(StoreError::new(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full",
                ));
            }
        })
    }
}

fn roots(source: &str) -> Result<RootCertStore, StoreError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match source {
        SYSTEM => rustls_native_certs::load_native_certs().certs,
        file => certificates("sslrootcert", file)?,
    });
    if roots.is_empty() {
        return Err(unusable("sslrootcert", source)("it holds no certificate"));
    }
    Ok(roots)
}

fn certificates(parameter: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(unusable(parameter, file))
}

fn unusable<E: Display>(parameter: &str, file: &str) -> impl FnOnce(E) -> StoreError {
    move |cause| StoreError::new(format!("cannot use {parameter} {file:?}: {cause}"))
}

/// What is checked of the server's certificate.
#[derive(Debug)]
enum Trust {
    Anyone,
    Issuer(RootCertStore),
    IssuerAndName(RootCertStore),
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Trust::Issuer(roots) | Trust::IssuerAndName(roots) = &self.trust {
            let cert = ParsedCertificate::try_from(cert)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&cert, roots, chain, now, algorithms)?;
            if matches!(self.trust, Trust::IssuerAndName(_)) {
                verify_server_name(&cert, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, cert, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, cert, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
