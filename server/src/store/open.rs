//! Chooses a store by its URL.

use std::sync::Arc;

use super::{Store, StoreError, StoreOptions};

/// Opens the store that `url` names, and creates its schema if need be.
///
/// The error says what is wrong with the URL or why the store refused, and holds no password.
#[allow(unused_variables, reason = "not every store needs all of these")]
pub async fn open(url: &str, options: &StoreOptions) -> Result<Arc<dyn Store>, StoreError> {
    // Fails only if the embedding program has chosen a provider already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    let url = format!("{scheme}:{rest}");
    match scheme.as_str() {
        #[cfg(feature = "sqlite")]
        "sqlite" => Ok(Arc::new(super::sqlite::SqliteStore::open(rest).await?)),
        #[cfg(feature = "redis")]
        "redis" | "rediss" | "redis+sentinel" | "rediss+sentinel" | "redis+cluster"
        | "rediss+cluster" => Ok(Arc::new(super::redis::RedisStore::open(&url, options).await?)),
        #[cfg(feature = "postgres")]
        "postgres" | "postgresql" => {
            Ok(Arc::new(super::postgres::PostgresStore::open(&url).await?))
        }
        #[cfg(feature = "zookeeper")]
        "zookeeper" => Ok(Arc::new(super::zookeeper::ZooKeeperStore::open(&url).await?)),
        _ => Err(StoreError::new(format_args!(
            "its URL must start with one of: {}",
            SCHEMES.join(", ")
        ))),
    }
}

const SCHEMES: &[&str] = &[
    #[cfg(feature = "sqlite")]
    "sqlite:",
    #[cfg(feature = "redis")]
    "redis://, redis+sentinel://, redis+cluster:// (each with rediss for TLS)",
    #[cfg(feature = "postgres")]
    "postgres://",
    #[cfg(feature = "zookeeper")]
    "zookeeper://",
];

/// `url` without its user, password and options, for a log or an error.
pub(crate) fn describe(url: &str) -> String {
    let url = url.trim();
    let Some((scheme, rest)) = url.split_once("://") else {
        let is_sqlite = url.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("sqlite:"));
        // Any part of something that is no URL could be a password.
        return if is_sqlite { url.escape_debug().to_string() } else { "(not a URL)".to_owned() };
    };
    // A password may hold an unescaped `?` or `@`, and so may an option: with both, show neither.
    let place = match (rest.rfind('@'), rest.find(['?', '#'])) {
        (Some(at), Some(options)) if options < at => "...",
        (at, options) => &rest[at.map_or(0, |at| at + 1)..options.unwrap_or(rest.len())],
    };
    format!("{}://{}", scheme.escape_debug(), place.escape_debug())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_described_url_holds_no_password() {
        for (url, described) in [
            ("redis://app:s3cret@cache:6379/2", "redis://cache:6379/2"),
            ("redis://:s3@cr/et@cache", "redis://cache"),
            ("redis://:s3?cret@cache", "redis://..."),
            ("postgres://db/locks?password=s3cret", "postgres://db/locks"),
            ("postgres://db/locks?password=s3@cret", "postgres://..."),
            ("host=db password=s3cret", "(not a URL)"),
            (" sqlite:data/soloist.db\n", "sqlite:data/soloist.db"),
        ] {
            assert_eq!(describe(url), described);
        }
    }
}
