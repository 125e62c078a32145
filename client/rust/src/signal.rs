//! The operating system's request to stop.

use std::future::pending;

/// Completes at Ctrl-C or, on Unix, at the SIGTERM that Kubernetes, Docker and systemd send.
///
/// From its first poll on, these signals no longer end the process, even if the future is dropped.
/// It needs a tokio runtime with I/O enabled.
pub async fn shutdown_signal() {
    // A signal that cannot be watched keeps its usual effect.
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        Some(()) = terminate() => {}
        else => pending().await,
    }
}

#[cfg(unix)]
async fn terminate() -> Option<()> {
    use tokio::signal::unix::{SignalKind, signal};
    signal(SignalKind::terminate()).ok()?.recv().await
}

#[cfg(not(unix))]
async fn terminate() -> Option<()> {
    None
}
