//! Finding the password in a URL that lists several hosts, which no general parser accepts.

use super::StoreError;

/// Splits `scheme://[login@]rest` into the login and the rest, both still escaped.
///
/// A URL that could be split in two ways is refused: a guess might put part of a password in a log.
pub(super) fn split(url: &str) -> Result<(Option<&str>, &str), StoreError> {
    let (_, body) = url.split_once("://").ok_or_else(|| StoreError::new("the URL lacks `://`"))?;
    match body.rsplit_once('@') {
        None => Ok((None, body)),
        Some((login, rest)) if !login.contains(['@', '/', '?']) => Ok((Some(login), rest)),
        Some(_) => Err(StoreError::new(
            "in a user name, password or parameter, write @ as %40, / as %2F and ? as %3F",
        )),
    }
}
