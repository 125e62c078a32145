//! Waiting for conditions instead of sleeping.

use std::time::Duration;

/// How long any wait lasts before it fails the test. Generous, because it only costs time on failure.
pub const PATIENCE: Duration = Duration::from_secs(90);

const POLL: Duration = Duration::from_millis(25);

/// Awaits `future`, and panics with "gave up waiting for `what`" after [`PATIENCE`].
pub async fn within<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what} after {PATIENCE:?}"))
}

/// Polls until `check` is true.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    within(what, async {
        while !check().await {
            pause().await;
        }
    })
    .await;
}

/// Polls until `check` gives a value.
pub async fn eventually_some<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    within(what, async {
        loop {
            match check().await {
                Some(value) => return value,
                None => pause().await,
            }
        }
    })
    .await
}

/// The gap between two polls.
pub(crate) async fn pause() {
    tokio::time::sleep(POLL).await;
}
