//! `zookeeper://[USER:PASSWORD@]HOST[:PORT],.../PATH`.

use percent_encoding::percent_decode_str;

use crate::store::{StoreError, login};

const DEFAULT_ROOT: &str = "/soloist";

#[derive(Clone)]
pub(super) struct Address {
    /// `user:password`, as the `digest` scheme wants it.
    pub(super) login: Option<String>,
    pub(super) servers: String,
    pub(super) root: String,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self, StoreError> {
        let (login, rest) = login::split(url)?;
        if login.is_some_and(|login| !login.contains(':')) {
            return Err(StoreError::new("a ZooKeeper user needs a password: USER:PASSWORD@HOST"));
        }
        if rest.contains('?') {
            return Err(StoreError::new("a ZooKeeper URL takes no parameters"));
        }
        let (servers, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Ok(Self {
            login: login.map(decode),
            servers: servers.replace(' ', ""),
            root: match path.trim_end_matches('/') {
                "" => DEFAULT_ROOT.into(),
                path => decode(path),
            },
        })
    }
}
