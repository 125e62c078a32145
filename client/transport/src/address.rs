//! Coordinators' addresses, as people type them.

use tonic::transport::Uri;

use crate::SettingsError;

const DEFAULT_PORT: u16 = 7070;

/// Reads `URL[,URL]` into `scheme://host[:port]` URLs, in order and each once.
pub(crate) fn parse_list(list: &str) -> Result<Vec<String>, SettingsError> {
    // Checked first, because the other messages repeat the address.
    if list.contains('@') {
        return Err(SettingsError(
            "a server address takes no user name or password; use a token".into(),
        ));
    }
    let mut urls = Vec::new();
    for typed in list.split(',').map(str::trim).filter(|typed| !typed.is_empty()) {
        let url = parse(&typed.to_ascii_lowercase())
            .map_err(|cause| SettingsError(format!("server address {typed:?}: {cause}")))?;
        if !urls.contains(&url) {
            urls.push(url);
        }
    }
    if urls.is_empty() {
        return Err(SettingsError("no server address is given".into()));
    }
    Ok(urls)
}

fn parse(typed: &str) -> Result<String, &'static str> {
    let (scheme, authority) = match typed.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => (Some(scheme), rest),
        Some(_) => return Err("a coordinator's URL starts with http:// or https://"),
        None => (None, typed),
    };
    let authority = authority.trim_end_matches('/');
    if authority.contains(['/', '?', '#']) {
        return Err("a coordinator's URL has no path");
    }
    let url = format!("{}://{authority}", scheme.unwrap_or("http"));
    let uri = url.parse::<Uri>().ok();
    let host = uri.as_ref().and_then(Uri::host).filter(|host| !host.is_empty());
    let host = host.ok_or("expected HOST:PORT, with commas between several")?;
    match uri.as_ref().and_then(Uri::port_u16) {
        Some(1..) => Ok(url),
        _ if host != authority => Err("the port must be a number from 1 to 65535"),
        _ if scheme.is_none() => Ok(format!("{url}:{DEFAULT_PORT}")),
        _ => Ok(url),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_list;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        assert_eq!(
            parse_list(" a:1, HTTPS://B.example/ ,[::1]:2,c,,http://a:1\r\n").unwrap(),
            ["http://a:1", "https://b.example", "http://[::1]:2", "http://c:7070"],
        );
    }

    #[test]
    fn a_wrong_address_names_the_cause() {
        for (typed, cause) in [
            (" , ", "no server address"),
            ("redis://a:1", "http:// or https://"),
            ("a:1/locks", "no path"),
            ("a:1 b:2", "commas"),
            (":7070", "HOST:PORT"),
            ("a:70700", "port"),
            ("a:0", "port"),
        ] {
            let error = parse_list(typed).unwrap_err().to_string();
            assert!(error.contains(cause), "{typed}: {error}");
        }
    }

    #[test]
    fn a_password_in_an_address_is_not_repeated() {
        let error = parse_list("redis://me:hunter2@a:1").unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
}
