//! Calls on one connection: over its stream where they can be, and unary otherwise.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use soloist_proto::v1::{
    AcquireRequest, AcquireResponse, Call, HeartbeatRequest, HeartbeatResponse, ReleaseRequest,
    ReleaseResponse, call::Request as Asked, lock_service_client::LockServiceClient,
    reply::Result as Answered,
};
use tonic::{Code, Request, Status, metadata::MetadataMap, transport::Channel};

use crate::exchange::{self, Exchange, Sent};

#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) channel: Channel,
    /// Sent with every call. The token in it is marked sensitive, which keeps it out of `Debug`.
    metadata: MetadataMap,
    exchange: Mutex<Option<Arc<Exchange>>>,
    /// Set behind a gateway that routes only `LockService`.
    is_unary_only: AtomicBool,
}

impl Connection {
    pub(crate) fn new(channel: Channel, metadata: MetadataMap) -> Self {
        Self { channel, metadata, exchange: Mutex::default(), is_unary_only: false.into() }
    }

    pub(crate) async fn acquire(
        self: Arc<Self>,
        request: &AcquireRequest,
        wait: Option<prost_types::Duration>,
        timeout: Duration,
    ) -> Result<AcquireResponse, Status> {
        match self
            .call(|| Asked::Acquire(AcquireRequest { wait, ..request.clone() }), timeout)
            .await?
        {
            Answered::Acquire(response) => Ok(response),
            _ => Err(mismatch()),
        }
    }

    pub(crate) async fn heartbeat(
        self: Arc<Self>,
        request: &HeartbeatRequest,
        timeout: Duration,
    ) -> Result<HeartbeatResponse, Status> {
        match self.call(|| Asked::Heartbeat(request.clone()), timeout).await? {
            Answered::Heartbeat(response) => Ok(response),
            _ => Err(mismatch()),
        }
    }

    pub(crate) async fn release(
        self: Arc<Self>,
        request: &ReleaseRequest,
        timeout: Duration,
    ) -> Result<ReleaseResponse, Status> {
        match self.call(|| Asked::Release(request.clone()), timeout).await? {
            Answered::Release(response) => Ok(response),
            _ => Err(mismatch()),
        }
    }

    async fn call(
        &self,
        request: impl Fn() -> Asked,
        timeout: Duration,
    ) -> Result<Answered, Status> {
        if let Some(sent) = self.stream(request(), timeout) {
            match sent.reply().await {
                Err(status) if status.code() == Code::Unimplemented => {
                    self.is_unary_only.store(true, Relaxed);
                }
                outcome => return outcome,
            }
        }
        // Boxed, so that this rare path does not make every call's future large.
        Box::pin(self.unary(request(), timeout)).await
    }

    /// `None` if the call cannot go by the stream. One too large for it would end it for all.
    fn stream(&self, request: Asked, timeout: Duration) -> Option<Sent> {
        if self.is_unary_only.load(Relaxed) || !exchange::fits(&request) {
            return None;
        }
        let timeout = matches!(request, Asked::Acquire(_)).then(|| timeout.try_into().ok());
        let mut call = Call { id: 0, request: Some(request), timeout: timeout.flatten() };
        let mut current = self.exchange.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(exchange) = &*current {
            match exchange.send(call) {
                Ok(sent) => return Some(sent),
                Err(unsent) => call = *unsent,
            }
        }
        let (exchange, sent) = Exchange::open(self.channel.clone(), self.metadata.clone(), call);
        *current = Some(exchange);
        Some(sent)
    }

    async fn unary(&self, request: Asked, timeout: Duration) -> Result<Answered, Status> {
        let mut client = LockServiceClient::new(self.channel.clone());
        Ok(match request {
            Asked::Acquire(message) => Answered::Acquire(
                client.acquire(self.request(message, timeout)).await?.into_inner(),
            ),
            Asked::Heartbeat(message) => Answered::Heartbeat(
                client.heartbeat(self.request(message, timeout)).await?.into_inner(),
            ),
            Asked::Release(message) => Answered::Release(
                client.release(self.request(message, timeout)).await?.into_inner(),
            ),
        })
    }

    pub(crate) fn request<M>(&self, message: M, timeout: Duration) -> Request<M> {
        // `set_timeout` panics on what its header cannot hold.
        const LONGEST: Duration = Duration::from_secs(1000 * 24 * 3600);
        let mut request = Request::new(message);
        *request.metadata_mut() = self.metadata.clone();
        request.set_timeout(timeout.min(LONGEST));
        request
    }
}

fn mismatch() -> Status {
    Status::internal("the coordinator answered another kind of call")
}
