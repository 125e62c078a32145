//! A one-member etcd, and the three calls of its Lock API.

use std::process::Command;

use anyhow::Result;
use prost::Message;
use soloist_tests::{Grpc, Port, Process, eventually_some};
use tempfile::TempDir;
use tonic::{Request, transport::Channel};

use crate::load::CALLERS;

/// Its fields are those of `LockRequest` and, without the lease, of `UnlockRequest`.
#[derive(Message)]
struct Target {
    #[prost(bytes, tag = "1")]
    name: Vec<u8>,
    #[prost(int64, tag = "2")]
    lease: i64,
}

#[derive(Message)]
struct LockResponse {
    #[prost(bytes, tag = "2")]
    key: Vec<u8>,
}

#[derive(Message)]
struct LeaseGrantRequest {
    #[prost(int64, tag = "1")]
    ttl_seconds: i64,
}

#[derive(Message)]
struct LeaseGrantResponse {
    #[prost(int64, tag = "2")]
    id: i64,
}

pub(crate) struct Etcd {
    channel: Channel,
    /// One for each caller, made beforehand.
    leases: Vec<i64>,
    _server: (Process, [Port; 2], TempDir),
}

impl Etcd {
    pub(crate) async fn start() -> Result<Self> {
        let (ports, folder) = ([Port::reserve(), Port::reserve()], TempDir::new()?);
        let [clients, peers] = ports.each_ref().map(|port| format!("http://{}", port.addr()));
        let mut etcd = Command::new("etcd");
        etcd.current_dir(&folder)
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .args(["--initial-cluster", &format!("default={peers}")]);
        let (channel, process) = (Grpc(ports[0].addr()).channel(), Process::spawn("etcd", etcd));
        let mut etcd = Self { channel, leases: Vec::new(), _server: (process, ports, folder) };
        while etcd.leases.len() < CALLERS {
            let lease: LeaseGrantResponse = eventually_some("a lease from etcd", async || {
                let request = LeaseGrantRequest { ttl_seconds: 36_000 };
                etcd.call("/etcdserverpb.Lease/LeaseGrant", request).await.ok()
            })
            .await;
            etcd.leases.push(lease.id);
        }
        Ok(etcd)
    }

    pub(crate) async fn cycle(&self, caller: usize, name: &str) -> Result<()> {
        let lock = Target { name: name.into(), lease: self.leases[caller] };
        let LockResponse { key } = self.call("/v3lockpb.Lock/Lock", lock).await?;
        self.call("/v3lockpb.Lock/Unlock", Target { name: key, lease: 0 }).await
    }

    async fn call<Reply: Message + Default + 'static>(
        &self,
        path: &'static str,
        message: impl Message + 'static,
    ) -> Result<Reply> {
        let mut grpc = tonic::client::Grpc::new(self.channel.clone());
        grpc.ready().await?;
        let path = tonic::codegen::http::uri::PathAndQuery::from_static(path);
        let reply = grpc.unary(Request::new(message), path, tonic_prost::ProstCodec::default());
        Ok(reply.await?.into_inner())
    }
}
