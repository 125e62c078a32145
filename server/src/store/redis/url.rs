//! Redis URLs. No error here quotes one, because any part of a mistyped URL may be a password.

use std::{collections::HashMap, fmt, fs};

use percent_encoding::percent_decode_str;
use redis::{ClientTlsConfig, RedisConnectionInfo, TlsCertificates};
use url::Host;

use crate::store::StoreError;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

pub(super) struct RedisUrl {
    pub(super) topology: Topology,
    /// For the servers that hold data.
    pub(super) access: Access,
}

pub(super) enum Topology {
    Standalone(Address),
    Sentinel { sentinels: Vec<Address>, access: Box<Access>, primary: String },
    Cluster(Vec<Address>),
}

/// What it takes to connect to a server, apart from its address.
#[derive(Clone)]
pub(super) struct Access {
    pub(super) login: RedisConnectionInfo,
    pub(super) tls: Option<TlsCertificates>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    /// An IPv6 address has no brackets.
    pub(super) host: String,
    pub(super) port: u16,
}

impl RedisUrl {
    /// `url` starts with one of the schemes that `open` sends here, in lower case.
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        let (scheme, rest) = (url.split_once("://"))
            .ok_or_else(|| StoreError::new("write its URL like redis://HOST:PORT"))?;
        let (rest, options) = rest.split_once('?').unwrap_or((rest, ""));
        if options.contains('@') {
            return Err(StoreError::new("in a password, write ? as %3F and @ as %40"));
        }
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        if !user.is_empty() && !login.contains(':') {
            return Err(StoreError::new(
                "write :PASSWORD@HOST or USER:PASSWORD@HOST, with a colon",
            ));
        }
        let (hosts, path) = place.split_once('/').unwrap_or((place, ""));
        let mut path = path.trim_end_matches('/');
        let mut options = Options::parse(options)?;
        let tls = scheme.starts_with("rediss").then(|| options.certificates()).transpose()?;

        let topology = match scheme.split_once('+') {
            None if hosts.contains(',') => {
                return Err(StoreError::new(
                    "several hosts need redis+sentinel:// or redis+cluster://",
                ));
            }
            None => Topology::Standalone(Address::parse(hosts, REDIS_PORT)?),
            Some((_, "sentinel")) => {
                let primary;
                (primary, path) = path.split_once('/').unwrap_or((path, ""));
                if primary.is_empty() {
                    return Err(StoreError::new(
                        "name the primary: redis+sentinel://HOST:PORT,HOST:PORT/PRIMARY",
                    ));
                }
                let login =
                    log_in(options.take("sentinel_user"), options.take("sentinel_password"))?;
                Topology::Sentinel {
                    sentinels: Address::parse_all(hosts, SENTINEL_PORT)?,
                    access: Box::new(Access { login, tls: tls.clone() }),
                    primary: decode(primary)?,
                }
            }
            Some(_) if !matches!(path, "" | "0") => {
                return Err(StoreError::new(
                    "a cluster has only database 0, so its URL takes no path",
                ));
            }
            Some(_) => Topology::Cluster(Address::parse_all(hosts, REDIS_PORT)?),
        };
        if !options.0.is_empty() {
            return Err(StoreError::new(
                "its URL has an option that does not apply: rediss takes tls_ca, tls_cert and \
                 tls_key, and +sentinel takes sentinel_user and sentinel_password",
            ));
        }
        let database: u32 = (if path.is_empty() { Ok(0) } else { path.parse() })
            .map_err(|_| StoreError::new("its URL may end with a database number, such as /2"))?;
        let login = log_in(user, password)?.set_db(database.into());
        Ok(Self { topology, access: Access { login, tls } })
    }
}

fn log_in(user: &str, password: &str) -> Result<RedisConnectionInfo, StoreError> {
    let login = RedisConnectionInfo::default();
    Ok(match (user, password) {
        ("", "") => login,
        ("", _) => login.set_password(decode(password)?),
        _ => login.set_username(decode(user)?).set_password(decode(password)?),
    })
}

fn decode(text: &str) -> Result<String, StoreError> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| StoreError::new("in its URL, write % as %25"))?.into_owned())
}

/// The options that have not been used yet. A `+` is no space: generated passwords are full of them.
struct Options<'a>(HashMap<String, &'a str>);

impl<'a> Options<'a> {
    fn parse(text: &'a str) -> Result<Self, StoreError> {
        let options = text.split('&').filter(|option| !option.is_empty()).map(|option| {
            let (name, value) = (option.split_once('='))
                .ok_or_else(|| StoreError::new("write options as NAME=VALUE, and & as %26"))?;
            Ok((name.to_ascii_lowercase(), value))
        });
        options.collect::<Result<_, _>>().map(Self)
    }

    fn take(&mut self, name: &str) -> &'a str {
        self.0.remove(name).unwrap_or_default()
    }

    fn file(&mut self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let Some(path) = self.0.remove(name) else { return Ok(None) };
        let unreadable = |error| StoreError::new(format_args!("cannot read {name}: {error}"));
        fs::read(decode(path)?).map(Some).map_err(unreadable)
    }

    fn certificates(&mut self) -> Result<TlsCertificates, StoreError> {
        let client_tls = match (self.file("tls_cert")?, self.file("tls_key")?) {
            (Some(client_cert), Some(client_key)) => {
                Some(ClientTlsConfig { client_cert, client_key })
            }
            (None, None) => None,
            _ => return Err(StoreError::new("tls_cert and tls_key go together")),
        };
        Ok(TlsCertificates { client_tls, root_cert: self.file("tls_ca")? })
    }
}

impl Address {
    fn parse_all(hosts: &str, default_port: u16) -> Result<Vec<Self>, StoreError> {
        hosts.split(',').map(|host| Self::parse(host, default_port)).collect()
    }

    fn parse(text: &str, default_port: u16) -> Result<Self, StoreError> {
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()),
            _ => (text, Some(default_port)),
        };
        match (Host::parse(host), port) {
            (Ok(Host::Ipv6(host)), Some(port)) => Ok(Self { host: host.to_string(), port }),
            (Ok(host), Some(port)) => Ok(Self { host: host.to_string(), port }),
            _ => Err(StoreError::new("write each server as HOST, HOST:PORT or [IPV6]:PORT")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, port) = (self.host.escape_debug(), self.port);
        if self.host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str) -> String {
        let RedisUrl { topology, access } = RedisUrl::parse(url).unwrap();
        let list =
            |all: &[Address]| all.iter().map(Address::to_string).collect::<Vec<_>>().join(" ");
        let login = |Access { login, tls }: &Access| {
            let (user, password) =
                (login.username().unwrap_or("-"), login.password().unwrap_or("-"));
            format!("{user} {password} {} tls={}", login.db(), tls.is_some())
        };
        let place = match &topology {
            Topology::Standalone(address) => address.to_string(),
            Topology::Cluster(seeds) => format!("cluster {}", list(seeds)),
            Topology::Sentinel { sentinels, access, primary } => {
                format!("{primary} from {} ({})", list(sentinels), login(access))
            }
        };
        format!("{place} ({})", login(&access))
    }

    #[test]
    fn urls_are_read_as_people_type_them() {
        for (url, expected) in [
            ("redis://Cache", "cache:6379 (- - 0 tls=false)"),
            ("redis://redis_1:7/", "redis_1:7 (- - 0 tls=false)"),
            ("rediss://app:p%40ss@[::1]/2", "[::1]:6379 (app p@ss 2 tls=true)"),
            ("redis://:a/b+c#d@e:f@cache:1", "cache:1 (- a/b+c#d@e:f 0 tls=false)"),
            ("redis+cluster://a:1, [::1]:2,c/0", "cluster a:1 [::1]:2 c:6379 (- - 0 tls=false)"),
            (
                "rediss+sentinel://:x@a,b:2/Main/3?Sentinel_Password=y+z=",
                "Main from a:26379 b:2 (- y+z= 0 tls=true) (- x 3 tls=true)",
            ),
        ] {
            assert_eq!(read(url), expected);
        }
    }

    #[test]
    fn a_mistake_is_named_and_never_quoted() {
        for (url, cause) in [
            ("redis:s3cret", "like redis://"),
            ("redis://:s3?cret@cache", "%3F"),
            ("redis://s3cret@cache", "with a colon"),
            ("redis://:s3cret%ff@cache", "%25"),
            ("redis://app:s3cret", "HOST:PORT"),
            ("redis://", "HOST:PORT"),
            ("redis://a,b", "several hosts"),
            ("redis://cache/s3cret", "database number"),
            ("redis://cache?password=s3cret", "does not apply"),
            ("redis://cache?tls_ca=s3cret", "does not apply"),
            ("rediss://cache?tls_ca=s3cret", "cannot read tls_ca"),
            ("redis+sentinel://a,b", "name the primary"),
            ("redis+sentinel://a/main?sentinel_password=x&s3cret", "%26"),
            ("redis+cluster://a/1", "only database 0"),
        ] {
            let error = RedisUrl::parse(url).err().expect(url).to_string();
            assert!(error.contains(cause) && !error.contains("s3"), "{url}: {error}");
        }
    }
}
