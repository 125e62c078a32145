//! `grpc.health.v1`, which follows the store.

use soloist_proto::v1::{admin_service_server, lock_service_server, stream_service_server};
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

const SERVICES: [&str; 4] = [
    "",
    lock_service_server::SERVICE_NAME,
    stream_service_server::SERVICE_NAME,
    admin_service_server::SERVICE_NAME,
];

#[derive(Default)]
pub(crate) struct Health(HealthReporter);

impl Health {
    pub(super) fn service(&self) -> HealthServer<HealthService> {
        HealthServer::new(HealthService::from_health_reporter(self.0.clone()))
    }

    pub(crate) async fn set_serving(&self, is_serving: bool) {
        let status = if is_serving { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in SERVICES {
            self.0.set_service_status(service, status).await;
        }
    }
}
