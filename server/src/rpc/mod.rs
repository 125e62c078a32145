//! The gRPC services. They validate and translate, and hold no rule.

mod admin;
mod health;
mod lock;
mod reply;
mod request;
mod stream;

use std::{sync::Arc, time::Duration};

use soloist_proto::{
    FILE_DESCRIPTOR_SET,
    v1::{
        admin_service_server::AdminServiceServer, lock_service_server::LockServiceServer,
        stream_service_server::StreamServiceServer,
    },
};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

pub(crate) use self::health::Health;
use crate::{
    engine::Engine,
    limits::{MESSAGE_BYTES, STREAM_MESSAGE_BYTES},
};

pub(crate) fn routes(
    engine: &Arc<Engine>,
    health: &Health,
    recovery_grace: Duration,
    stopping: CancellationToken,
) -> Routes {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let locks = Arc::new(lock::Locks::new(engine.clone(), recovery_grace));
    let streams = stream::Streams { locks: locks.clone(), stopping };
    let admin = admin::Admin::new(engine.clone());
    Routes::new(LockServiceServer::from_arc(locks).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(
            StreamServiceServer::new(streams).max_decoding_message_size(STREAM_MESSAGE_BYTES),
        )
        .add_service(AdminServiceServer::new(admin).max_decoding_message_size(MESSAGE_BYTES))
        .add_service(health.service())
        .add_service(reflection().build_v1().expect("the descriptors are built in"))
        .add_service(reflection().build_v1alpha().expect("the descriptors are built in"))
        .prepare()
}
