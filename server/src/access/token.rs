//! Making tokens, and their digests.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Serialize;

use super::{Namespaces, file};
use crate::StartError;

pub(super) type Digest = [u8; 32];

/// A token is 256 random bits, so a slow hash would add nothing.
pub(super) fn digest(secret: &[u8]) -> Digest {
    let mut digest = Digest::default();
    digest.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, secret).as_ref());
    digest
}

/// A token that nobody has seen yet.
#[non_exhaustive]
pub struct NewToken {
    /// What clients send.
    pub secret: String,
    /// Its `[[token]]` table for the auth file, which holds only a digest of the secret.
    pub entry: String,
}

#[derive(Serialize)]
struct Table {
    name: String,
    sha256: String,
    role: &'static str,
    namespaces: Vec<String>,
}

impl NewToken {
    /// Makes a token. The arguments are those of the auth file.
    pub fn generate(
        name: &str,
        role: &str,
        namespaces: &[impl AsRef<str>],
    ) -> Result<Self, StartError> {
        // The prefix lets a scanner for leaked secrets recognise it.
        let secret = format!("soloist_{}", URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        let table = Table {
            name: file::parse_name(name).map_err(StartError::new)?,
            sha256: hex::encode(digest(secret.as_bytes())),
            role: file::parse_role(role).map_err(StartError::new)?.name(),
            namespaces: match file::parse_namespaces(namespaces).map_err(StartError::new)? {
                Namespaces::All => vec!["*".to_owned()],
                Namespaces::Only(namespaces) => namespaces.into_iter().collect(),
            },
        };
        let table = toml::to_string(&table).map_err(StartError::new)?;
        Ok(Self { secret, entry: format!("[[token]]\n{table}") })
    }
}
