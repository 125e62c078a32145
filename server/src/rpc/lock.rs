//! `LockService`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use soloist_proto::v1::{self as pb, lock_service_server::LockService};
use soloist_schedule::format_duration;
use tonic::{Request, Response, Status, metadata::MetadataMap};

use super::{reply, request};
use crate::{
    engine::{Engine, Patience, Priority},
    key::Key,
};

pub(super) struct Locks {
    engine: Arc<Engine>,
    /// The longest ttl, in milliseconds, that a recovery covers or that the log has warned of.
    ttl_to_warn_above: AtomicU64,
    recovery_grace: Duration,
}

impl Locks {
    pub(super) fn new(engine: Arc<Engine>, recovery_grace: Duration) -> Self {
        Self { engine, ttl_to_warn_above: millis(recovery_grace * 2 / 3).into(), recovery_grace }
    }

    /// Warns again only of a ttl twice as long, so that callers cannot fill the log.
    fn warn_of_long_ttl(&self, key: &Key, ttl: Duration) {
        if millis(ttl) > self.ttl_to_warn_above.load(Ordering::Relaxed) {
            self.ttl_to_warn_above.fetch_max(millis(ttl) * 2, Ordering::Relaxed);
            tracing::warn!(
                namespace = key.namespace(),
                lock = ?key.name(),
                "a ttl of {} is more than two thirds of --recovery-grace {}: if the store loses data \
                 or its clock jumps, this lock can get a second holder",
                format_duration(ttl),
                format_duration(self.recovery_grace),
            );
        }
    }
}

#[tonic::async_trait]
impl LockService for Locks {
    async fn acquire(
        &self,
        request: Request<pb::AcquireRequest>,
    ) -> Result<Response<pb::AcquireResponse>, Status> {
        let timeout = grpc_timeout(request.metadata());
        let (key, acquire, wait) = request::acquire(request.into_inner())?;
        self.warn_of_long_ttl(&key, acquire.ttl);
        let answer = self.engine.acquire(key.clone(), acquire, Patience { wait, timeout })?.await?;
        Ok(Response::new(reply::answer(&key, answer)))
    }

    async fn heartbeat(
        &self,
        request: Request<pb::HeartbeatRequest>,
    ) -> Result<Response<pb::HeartbeatResponse>, Status> {
        let (key, heartbeat) = request::heartbeat(request.into_inner())?;
        self.warn_of_long_ttl(&key, heartbeat.ttl.unwrap_or_default());
        let pending = self
            .engine
            .apply(key.clone(), Priority::Renewal, move |turn| turn.heartbeat(&heartbeat))?;
        let renewal = pending.await?.map_err(|denial| reply::denied(&key, denial))?;
        Ok(Response::new(reply::renewal(&key, renewal)))
    }

    async fn release(
        &self,
        request: Request<pb::ReleaseRequest>,
    ) -> Result<Response<pb::ReleaseResponse>, Status> {
        let (key, release) = request::release(request.into_inner())?;
        let pending = self
            .engine
            .apply(key.clone(), Priority::Renewal, move |turn| turn.release(&release))?;
        let released = pending.await?.map_err(|denial| reply::denied(&key, denial))?;
        Ok(Response::new(pb::ReleaseResponse { released }))
    }
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

/// tonic enforces the caller's deadline but does not reveal it.
fn grpc_timeout(metadata: &MetadataMap) -> Option<Duration> {
    let header = metadata.get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}
