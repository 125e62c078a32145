//! A coordinator inside the test process.

use std::{future::pending, ops::Deref, sync::Arc};

use soloist_server::{Config, Server, StartError, store::Store};
use tokio_util::task::AbortOnDropHandle;

use crate::{BACKGROUND, Grpc};

/// A coordinator that needs no binary and starts in milliseconds. It runs on threads of its own.
#[derive(Debug)]
pub struct InProcess {
    grpc: Grpc,
    _task: AbortOnDropHandle<()>,
}

impl InProcess {
    /// Starts one on a throw-away store.
    pub async fn start() -> Self {
        Self::start_with(|_| {}).await
    }

    /// The same, with other settings, such as the store's URL.
    pub async fn start_with(change: impl FnOnce(&mut Config)) -> Self {
        let mut config = config();
        change(&mut config);
        Self::serve(Server::bind(config)).await
    }

    /// Starts one on a store that the test has opened, or written.
    pub async fn on_store(store: Arc<dyn Store>) -> Self {
        Self::serve(Server::bind_with_store(config(), store)).await
    }

    async fn serve(
        bind: impl Future<Output = Result<Server, StartError>> + Send + 'static,
    ) -> Self {
        let bound = BACKGROUND.spawn(bind).await.expect("the coordinator panicked");
        let server = bound.unwrap_or_else(|error| panic!("{error}"));
        let grpc = Grpc(server.grpc_addr());
        Self { grpc, _task: AbortOnDropHandle::new(BACKGROUND.spawn(server.serve(pending()))) }
    }
}

impl Deref for InProcess {
    type Target = Grpc;

    fn deref(&self) -> &Grpc {
        &self.grpc
    }
}

fn config() -> Config {
    let mut config = Config::default();
    config.store = "sqlite::memory:".into();
    config.listen = ([127, 0, 0, 1], 0).into();
    config.http = None;
    config
}
