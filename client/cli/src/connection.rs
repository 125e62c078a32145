//! From the global flags to a coordinator, and what to try when that fails.

use std::{ffi::OsString, path::PathBuf};

use soloist_transport::Settings;

use crate::args::Global;

pub(crate) const UNREACHABLE_HINT: &str =
    "check that soloist-server and its store are up, and that --server (SOLOIST_SERVER) names it";
pub(crate) const UNAUTHENTICATED_HINT: &str =
    "set SOLOIST_TOKEN to a token that is in the coordinator's auth file";
pub(crate) const DENIED_HINT: &str =
    "check --namespace, and the token's role and namespaces in the coordinator's auth file";

/// A blank value counts as none, as an empty variable does for the SDKs.
pub(crate) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

pub(crate) fn settings(global: &Global) -> Settings {
    let path = |path: &Option<OsString>| path.as_ref().filter(|p| !p.is_empty()).map(PathBuf::from);
    let mut settings = Settings::default();
    if let Some(servers) = given(&global.server) {
        settings.servers = servers.into();
    }
    settings.token = given(&global.token).map(String::from);
    settings.tls_ca = path(&global.tls_ca);
    settings.tls_client_cert = path(&global.tls_client_cert);
    settings.tls_client_key = path(&global.tls_client_key);
    settings
}
