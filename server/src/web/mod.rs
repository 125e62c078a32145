//! The HTTP port.

use axum::{Router, http::StatusCode, routing::get};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

pub(crate) async fn serve(
    listener: TcpListener,
    is_ready: watch::Receiver<bool>,
    stopping: CancellationToken,
) {
    let readiness = move || async move {
        if *is_ready.borrow() {
            (StatusCode::OK, "ready\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the store does not answer, or shutting down\n")
        }
    };
    let router =
        Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(readiness));
    let served = axum::serve(listener, router).with_graceful_shutdown(stopping.cancelled_owned());
    if let Err(error) = served.await {
        tracing::error!(%error, "HTTP stopped");
    }
}
