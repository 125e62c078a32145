//! The gRPC services. They validate and translate, and hold no rule.

mod admin;
mod health;
mod lock;
mod reply;
mod request;

use std::sync::Arc;

use soloist_proto::{
    FILE_DESCRIPTOR_SET,
    v1::{admin_service_server::AdminServiceServer, lock_service_server::LockServiceServer},
};
use tonic::service::Routes;

pub(crate) use self::health::Health;
use crate::{engine::Engine, limits::MESSAGE_BYTES};

pub(crate) fn routes(
    engine: &Arc<Engine>,
    health: &Health,
    recovery_grace: std::time::Duration,
) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let locks = lock::Locks::new(engine.clone(), recovery_grace);
    let admin = admin::Admin::new(engine.clone());
    Routes::new(LockServiceServer::new(locks).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(AdminServiceServer::new(admin).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(health.service())
        .add_service(reflection().build_v1().expect("the descriptors are built in"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are built in"))
        .prepare()
}
