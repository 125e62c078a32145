//! Plain gRPC calls with no SDK in the way. Any but the expected kind of answer is a panic.

use std::time::Duration;

use soloist_proto::v1::*;

use crate::{Grpc, eventually, within};

/// A duration for the wire.
pub fn millis(count: u64) -> Option<prost_types::Duration> {
    Duration::from_millis(count).try_into().ok()
}

/// A request for a lease that outlasts any test.
pub fn ask(name: &str) -> AcquireRequest {
    AcquireRequest { name: name.into(), ttl: millis(3_600_000), ..AcquireRequest::default() }
}

/// A request to release `lease` as a success.
pub fn success(lease: &Lease) -> ReleaseRequest {
    let outcome = Outcome::Succeeded.into();
    ReleaseRequest { lease: Some(lease.clone()), outcome, ..ReleaseRequest::default() }
}

/// The lease, or the refusal.
pub fn verdict(response: AcquireResponse) -> Result<Lease, Refusal> {
    match response.result.expect("a result") {
        acquire_response::Result::Granted(lease) => Ok(lease),
        acquire_response::Result::Refused(refusal) => Err(refusal),
    }
}

impl Grpc {
    /// `Acquire`.
    pub async fn acquire(self, request: AcquireRequest) -> Result<Lease, Refusal> {
        let response = within("an acquire", self.locks().acquire(request)).await;
        verdict(response.expect("acquire").into_inner())
    }

    /// `Heartbeat`.
    pub async fn heartbeat(self, lease: &Lease) -> Result<Lease, Loss> {
        let request = HeartbeatRequest { lease: Some(lease.clone()), ttl: None };
        let response = self.locks().heartbeat(request).await.expect("heartbeat").into_inner();
        match response.result.expect("a result") {
            heartbeat_response::Result::Renewed(lease) => Ok(lease),
            heartbeat_response::Result::Lost(loss) => Err(loss),
        }
    }

    /// `Release`, as a success. Returns whether the lease was still live.
    pub async fn release(self, lease: &Lease) -> bool {
        self.locks().release(success(lease)).await.expect("release").get_ref().released
    }

    /// `GetLock`. A lock that is not found is the default one.
    pub async fn lock(self, name: &str) -> Lock {
        let request = GetLockRequest { name: name.into(), ..GetLockRequest::default() };
        match self.admin().get_lock(request).await {
            Err(status) if status.code() == tonic::Code::NotFound => Lock::default(),
            response => response.expect("get a lock").into_inner().lock.expect("a lock"),
        }
    }

    /// `ListRuns`: the first page, newest first.
    pub async fn runs(self, name: &str) -> Vec<Run> {
        let request = ListRunsRequest { name: name.into(), ..ListRunsRequest::default() };
        self.admin().list_runs(request).await.expect("list runs").into_inner().runs
    }

    /// Waits until exactly `count` callers queue for a lock.
    pub async fn queue_reaches(self, name: &str, count: u32) {
        let what = format!("{count} waiters for {name}");
        eventually(&what, async || self.lock(name).await.waiters == count).await;
    }
}
