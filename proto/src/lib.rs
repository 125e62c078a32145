//! The gRPC contract of Soloist: messages, clients and server traits.
//!
//! Rust applications want the `soloist` crate, which renews and releases leases for them.

/// Package `soloist.v1`.
#[allow(missing_docs, clippy::large_enum_variant, reason = "generated code")]
pub mod v1 {
    tonic::include_proto!("soloist.v1");
}

/// The contract as an encoded `FileDescriptorSet`, for reflection and for protobuf's JSON form.
pub const FILE_DESCRIPTOR_SET: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
