//! How a command reaches the primary that holds a hash tag.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, FromRedisValue, IntoConnectionInfo,
    RedisError, RedisResult, Value, aio::MultiplexedConnection, io::tcp::TcpSettings,
};
use tokio::sync::OnceCell;

use super::url::{Access, Address};
use crate::locked;

/// A way of finding primaries. Every command is safe to send twice, so a link may.
#[async_trait]
pub(super) trait Link: Send + Sync {
    /// How many hash tags the locks are spread over.
    fn tags(&self) -> usize;

    /// Sends `command` to the primary that holds `tag`. A server's error is an `Err`.
    async fn send(&self, tag: usize, command: &Cmd) -> RedisResult<Value>;
}

type LazyConnection = Arc<OnceCell<MultiplexedConnection>>;

/// One address, and a connection to it that is replaced whenever it is in doubt.
pub(super) struct Node {
    address: Address,
    access: Access,
    connection: Mutex<LazyConnection>,
}

impl Node {
    pub(super) fn new(address: Address, access: &Access) -> Self {
        Self { address, access: access.clone(), connection: Mutex::default() }
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    pub(super) async fn query<T: FromRedisValue>(&self, command: Cmd) -> RedisResult<T> {
        Ok(redis::from_redis_value(self.send(0, &command).await?)?)
    }

    async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let Address { host, port } = self.address.clone();
        let server = match self.access.tls {
            Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            None => ConnectionAddr::Tcp(host, port),
        };
        let server = (server.into_connection_info()?)
            .set_redis_settings(self.access.login.clone())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match self.access.tls.clone() {
            Some(certificates) => Client::build_with_tls(server, certificates)?,
            None => Client::open(server)?,
        };
        // The engine times calls out, by dropping them.
        let config =
            AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
        client.get_multiplexed_async_connection_with_config(&config).await
    }

    async fn send_once(&self, command: &Cmd) -> RedisResult<Value> {
        let connection = locked(&self.connection).clone();
        let mut doubt = Doubt { node: self, connection: Some(&connection) };
        let connect = || self.connect();
        let reply =
            command.query_async(&mut connection.get_or_try_init(connect).await?.clone()).await;
        if !reply.as_ref().is_err_and(needs_new_connection) {
            doubt.connection = None;
        }
        reply
    }
}

/// After `READONLY`, the same name or proxy may lead to the new primary.
fn needs_new_connection(error: &RedisError) -> bool {
    error.is_io_error() || error.is_unrecoverable_error() || error.code() == Some("READONLY")
}

#[async_trait]
impl Link for Node {
    /// One script then serves a whole batch, and no proxy can find its keys on different shards.
    fn tags(&self) -> usize {
        1
    }

    async fn send(&self, _tag: usize, command: &Cmd) -> RedisResult<Value> {
        let was_connected = locked(&self.connection).initialized();
        match self.send_once(command).await {
            // A connection that was closed while idle says nothing about the server.
            Err(error) if was_connected && needs_new_connection(&error) => {
                self.send_once(command).await
            }
            reply => reply,
        }
    }
}

/// Retires the connection unless the call gets an answer: its socket may have gone silent.
struct Doubt<'a> {
    node: &'a Node,
    connection: Option<&'a LazyConnection>,
}

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        let mut current = locked(&self.node.connection);
        if self.connection.is_some_and(|doubted| Arc::ptr_eq(doubted, &current)) {
            *current = LazyConnection::default();
        }
    }
}
