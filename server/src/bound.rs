//! A limit on how many of something there are at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

#[derive(Clone)]
pub(crate) struct Bound {
    places: Arc<Semaphore>,
    limit: usize,
}

impl Bound {
    pub(crate) fn new(limit: usize) -> Self {
        Self { places: Arc::new(Semaphore::new(limit)), limit }
    }

    /// A place, until it is dropped. It never waits.
    pub(crate) fn take(&self) -> Option<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().ok()
    }

    pub(crate) fn used(&self) -> usize {
        self.limit - self.places.available_permits()
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }
}
