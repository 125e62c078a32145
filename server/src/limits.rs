//! Every bound and default, each with its reason.

use std::time::Duration;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

// What a request may hold. Together these keep the fullest record near 2 MB.
pub(crate) const NAME_BYTES: usize = 512;
pub(crate) const NAMESPACE_BYTES: usize = 64;
/// For a holder, a request id, a lease id, a schedule and a time zone.
pub(crate) const LABEL_BYTES: usize = 256;
/// For a note, a reason and a release's message.
pub(crate) const TEXT_BYTES: usize = 1024;
/// Room for a lease's labels and note, even if each byte needs a six-byte JSON escape.
pub(crate) const RESTORE_BYTES: usize = 16 * 1024;
/// For `max_holders`, `max_attempts` and a page.
pub(crate) const COUNT: u32 = 1000;
pub(crate) const MIN_TTL: Duration = Duration::from_millis(1);
pub(crate) const MAX_TTL: Duration = DAY;
pub(crate) const MAX_DURATION: Duration = DAY.saturating_mul(366);

pub(crate) const DEFAULT_NAMESPACE: &str = "default";
pub(crate) const DEFAULT_TTL: Duration = Duration::from_secs(20);
pub(crate) const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
pub(crate) const DEFAULT_PAGE_SIZE: usize = 100;

/// A caller this early is taken for one whose clock runs ahead, and is held until the tick.
pub(crate) const EARLY_CALL: Duration = Duration::from_secs(10);
/// No call arrives in the very microsecond of its tick, so a shorter `catch_up` would refuse all.
pub(crate) const MIN_CATCH_UP: Duration = Duration::from_millis(100);
/// The latest tick counts as missed at this age. Before that a replica may just be slow.
pub(crate) const MISSED_AFTER: Duration = Duration::from_secs(60);
/// How long a dead coordinator's waiters keep their place in a queue.
pub(crate) const TICKET_TTL: Duration = Duration::from_secs(2);

/// A store refuses a write that is delayed for longer than this...
pub(crate) const SWAP_DEADLINE: Duration = Duration::from_secs(10);
/// ...and a record outlives its last use by this, so no delayed write lands on a removed name.
pub(crate) const LINGER: Duration = Duration::from_secs(60);
/// A clock reading further than this outside the bounds is a step, not noise.
pub(crate) const CLOCK_STEP: Duration = Duration::from_secs(1);

/// Outlasts a stall of two seconds, yet leaves a default lease time to try another coordinator.
pub(crate) const STORE_TIMEOUT: Duration = Duration::from_secs(3);
/// How often an engine checks its store. A loss is dated this precisely.
pub(crate) const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// Keeps one batch's stay in Redis to a few milliseconds.
pub(crate) const BATCH_SWAPS: usize = 512;
/// One for the store to work on while the engine answers the other.
pub(crate) const BATCHES_IN_FLIGHT: usize = 2;
/// Waiters notice another coordinator's release by polling, backing off between these.
pub(crate) const FIRST_POLL: Duration = Duration::from_millis(2);
pub(crate) const SLOWEST_POLL: Duration = Duration::from_millis(250);
/// After writing one record back to back for this long, an engine lets other coordinators in.
pub(crate) const WRITE_STREAK: Duration = Duration::from_millis(100);

/// How long calls may finish after a shutdown signal: one store timeout, and a little more.
pub(crate) const SHUTDOWN: Duration = Duration::from_secs(5);
/// gRPC's usual limit, so that a release with a huge error in it is cut and not refused.
pub(crate) const MESSAGE_BYTES: usize = 4 << 20;
/// For a message on a stream, which can be all tiny calls that each take memory.
pub(crate) const STREAM_MESSAGE_BYTES: usize = 64 << 10;
/// For health checks and reflection, which carry one name.
pub(crate) const SMALL_MESSAGE_BYTES: usize = 4 << 10;

/// For the calls that the engine's bounds do not cover: exchanges, health checks and reflection.
pub(crate) const STREAMS_PER_CONNECTION: usize = 100;
pub(crate) const HTTP_CONNECTIONS: usize = 128;
/// How many connections past its bound a port takes, to tell them so. Any more are just closed.
pub(crate) const SPARE_CONNECTIONS: usize = 128;
/// Long enough for a heartbeat to reach the store and come back.
pub(crate) const SURPLUS_LIFETIME: Duration = Duration::from_secs(4);
/// How long a new connection may take over its TLS handshake, and again over its first words.
pub(crate) const GREETING: Duration = Duration::from_secs(10);
/// An HTTP connection carries one request.
pub(crate) const HTTP_LIFETIME: Duration = Duration::from_secs(30);
/// A changed auth or TLS file is in force after two of these.
pub(crate) const RELOAD_POLL: Duration = Duration::from_millis(500);
/// At eight series each, about 15 MB a scrape.
pub(crate) const JOBS_IN_METRICS: usize = 20_000;

/// How much work a coordinator holds at once. Past a bound, calls get `RESOURCE_EXHAUSTED`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// Acquires that are queued for a lock or held for a tick.
    pub(crate) waiters: usize,
    /// Acquires and admin calls on their way to the store: well under a second of work.
    pub(crate) requests: usize,
    /// Heartbeats and releases, counted apart so that a flood of acquires cannot crowd them out.
    pub(crate) renewals: usize,
    /// Memory for the records last seen: enough for 100,000 held locks.
    pub(crate) cache_bytes: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { waiters: 100_000, requests: 20_000, renewals: 200_000, cache_bytes: 96 << 20 }
    }
}
