//! `LockService`. A call is checked and queued when it starts, whether it is unary or on a stream.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::FutureExt;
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

    pub(super) fn start_acquire(
        &self,
        request: pb::AcquireRequest,
        timeout: Option<Duration>,
    ) -> Result<impl Future<Output = Result<pb::AcquireResponse, Status>> + use<>, Status> {
        let (key, acquire, wait) = request::acquire(request)?;
        self.warn_of_long_ttl(&key, acquire.ttl);
        let pending = self.engine.acquire(key.clone(), acquire, Patience { wait, timeout })?;
        Ok(pending.map(move |answer| Ok(reply::answer(&key, answer?))))
    }

    pub(super) fn start_heartbeat(
        &self,
        request: pb::HeartbeatRequest,
    ) -> Result<impl Future<Output = Result<pb::HeartbeatResponse, Status>> + use<>, Status> {
        let (key, heartbeat) = request::heartbeat(request)?;
        self.warn_of_long_ttl(&key, heartbeat.ttl.unwrap_or_default());
        let pending = self
            .engine
            .apply(key.clone(), Priority::Renewal, move |turn| turn.heartbeat(&heartbeat))?;
        Ok(pending.map(move |renewal| {
            Ok(reply::renewal(&key, renewal?.map_err(|denial| reply::denied(&key, denial))?))
        }))
    }

    pub(super) fn start_release(
        &self,
        request: pb::ReleaseRequest,
    ) -> Result<impl Future<Output = Result<pb::ReleaseResponse, Status>> + use<>, Status> {
        let (key, release) = request::release(request)?;
        let pending = self
            .engine
            .apply(key.clone(), Priority::Renewal, move |turn| turn.release(&release))?;
        Ok(pending.map(move |released| {
            Ok(pb::ReleaseResponse {
                released: released?.map_err(|denial| reply::denied(&key, denial))?,
            })
        }))
    }

    pub(super) fn give_back(&self, lease: pb::Lease) -> Result<(), Status> {
        let (key, claim) = request::claim(Some(lease))?;
        self.engine.apply(key, Priority::Renewal, move |turn| turn.give_back(&claim.id))?;
        Ok(())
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
        self.start_acquire(request.into_inner(), timeout)?.await.map(Response::new)
    }

    async fn heartbeat(
        &self,
        request: Request<pb::HeartbeatRequest>,
    ) -> Result<Response<pb::HeartbeatResponse>, Status> {
        self.start_heartbeat(request.into_inner())?.await.map(Response::new)
    }

    async fn release(
        &self,
        request: Request<pb::ReleaseRequest>,
    ) -> Result<Response<pb::ReleaseResponse>, Status> {
        self.start_release(request.into_inner())?.await.map(Response::new)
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
