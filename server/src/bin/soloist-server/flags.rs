//! The command line.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use clap::{Parser, ValueEnum};
use soloist_schedule::parse_duration;
use soloist_server::Config;

/// The Soloist lock coordinator. It hands out leases over gRPC, and keeps them in a store.
#[derive(Parser)]
#[command(
    name = "soloist-server",
    version,
    after_help = "Durations read 500ms, 90s, 1h30m, 2d, or bare seconds."
)]
pub(crate) struct Flags {
    /// Where locks are kept: sqlite:PATH, redis:// or rediss:// [default: sqlite:soloist.db]
    #[arg(long, env = "SOLOIST_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,

    /// Where to serve gRPC
    #[arg(long, env = "SOLOIST_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:7070", value_parser = address)]
    listen: SocketAddr,

    /// Where to serve /healthz and /readyz, or "off"
    #[arg(long, env = "SOLOIST_HTTP", value_name = "HOST:PORT", default_value = "127.0.0.1:7071", value_parser = address_or_off)]
    http: MaybeAddress,

    /// How long to grant nothing after the store loses data or its clock jumps. It protects leases
    /// whose ttl is at most two thirds of it
    #[arg(long, env = "SOLOIST_RECOVERY_GRACE", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    recovery_grace: Duration,

    /// How long to remember a free lock that has history but no schedule
    #[arg(long, env = "SOLOIST_RETENTION", value_name = "DURATION", default_value = "7d", value_parser = parse_duration)]
    retention: Duration,

    /// How many runs each lock's history keeps
    #[arg(long, env = "SOLOIST_HISTORY", value_name = "RUNS", default_value_t = 100)]
    history: usize,

    /// How to write the log, which goes to standard error
    #[arg(
        long,
        env = "SOLOIST_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub(crate) log_format: LogFormat,

    /// The least that is logged: error, warn, info, debug or trace
    #[arg(long, env = "SOLOIST_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    pub(crate) log_level: tracing::Level,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Under another name, because clap takes `Option` to mean that a flag may be left out.
type MaybeAddress = Option<SocketAddr>;

impl Flags {
    pub(crate) fn config(&self) -> Config {
        let mut config = Config::default();
        config.store = self.store.clone().unwrap_or(config.store);
        config.listen = self.listen;
        config.http = self.http;
        config.recovery_grace = self.recovery_grace;
        config.retention = self.retention;
        config.history = self.history;
        config
    }
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = text.trim().to_socket_addrs();
    let addresses = addresses.map_err(|error| format!("{error}; write it like 127.0.0.1:7070"))?;
    // Clients default to 127.0.0.1, so that is what `localhost` should mean.
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the name has no address".to_owned())
}

fn address_or_off(text: &str) -> Result<MaybeAddress, String> {
    if text.trim().eq_ignore_ascii_case("off") { Ok(None) } else { address(text).map(Some) }
}
