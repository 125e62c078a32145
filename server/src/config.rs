//! A coordinator's settings.

use std::{fmt, net::SocketAddr, time::Duration};

use soloist_schedule::format_duration;

use crate::{StartError, limits::MAX_DURATION, store};

/// Shorter, and a coordinator that probes once a second could miss the whole of it.
const MIN_RECOVERY_GRACE: Duration = Duration::from_secs(1);
const MAX_HISTORY: usize = 100_000;

/// How a coordinator runs. Start from [`Config::default`], which has the flags' defaults.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The store's URL, such as `redis://cache:6379` or `sqlite::memory:`.
    pub store: String,
    /// Where to serve gRPC. Port 0 picks a free one.
    pub listen: SocketAddr,
    /// Where to serve HTTP, if at all.
    pub http: Option<SocketAddr>,
    /// How long nothing is granted after the store loses data or its clock jumps.
    pub recovery_grace: Duration,
    /// How long a free lock with history, and no schedule, is remembered.
    pub retention: Duration,
    /// How many runs each lock's history keeps.
    pub history: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            store: "sqlite:soloist.db".to_owned(),
            listen: ([127, 0, 0, 1], 7070).into(),
            http: Some(([127, 0, 0, 1], 7071).into()),
            recovery_grace: store::StoreOptions::default().recovery_grace,
            retention: Duration::from_secs(7 * 24 * 60 * 60),
            history: 100,
        }
    }
}

/// Leaves out the store's password.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("store", &store::describe(&self.store))
            .field("listen", &self.listen)
            .field("http", &self.http)
            .finish_non_exhaustive()
    }
}

impl Config {
    pub(crate) fn check(&self) -> Result<(), StartError> {
        let within = |flag: &str, value: Duration, least: Duration| {
            if (least..=MAX_DURATION).contains(&value) {
                return Ok(());
            }
            let (least, most) = (format_duration(least), format_duration(MAX_DURATION));
            Err(StartError::new(format_args!("{flag} must be from {least} to {most}")))
        };
        within("--recovery-grace", self.recovery_grace, MIN_RECOVERY_GRACE)?;
        within("--retention", self.retention, Duration::ZERO)?;
        if !(1..=MAX_HISTORY).contains(&self.history) {
            return Err(StartError::new(format_args!("--history must be from 1 to {MAX_HISTORY}")));
        }
        Ok(())
    }
}
