//! Three Redis sentinels.

use std::{collections::HashMap, net::SocketAddr};

use futures_util::future::join_all;

use super::escaped;
use crate::{Redis, RedisBuilder, eventually, eventually_some};

/// Sentinels that watch a primary under the name [`RedisSentinels::PRIMARY`].
#[derive(Debug)]
pub struct RedisSentinels {
    /// To kill or freeze them.
    pub nodes: Vec<Redis>,
    url: String,
}

impl RedisSentinels {
    /// The primary's name.
    pub const PRIMARY: &str = "main";

    /// Starts three with `settings`, and waits until they know each other and a replica. They
    /// begin a failover when the primary has been silent for `down_after_ms`.
    pub async fn watch(primary: &Redis, settings: RedisBuilder, down_after_ms: u32) -> Self {
        let (name, port) = (Self::PRIMARY, primary.addr().port());
        let mut settings = (settings.arg("--sentinel"))
            .config(format!("sentinel monitor {name} 127.0.0.1 {port} 2"))
            .config(format!("sentinel down-after-milliseconds {name} {down_after_ms}"))
            .config(format!("sentinel failover-timeout {name} 3000"));
        if let Some(password) = primary.password() {
            settings = settings.config(format!("sentinel auth-pass {name} {password:?}"));
        }
        let nodes = join_all((0..3).map(|_| settings.clone().start())).await;
        for node in &nodes {
            // Only to save time: Redis 6 lacks the command.
            let periods = ["info-period", "500", "publish-period", "500", "tilt-period", "1000"];
            let _ = node.try_run::<()>(&[&["SENTINEL", "DEBUG"], &periods[..]].concat()).await;
        }

        let mut url =
            format!("{}/{name}", primary.url_of("+sentinel", nodes.iter().map(Redis::addr)));
        if let Some(password) = nodes[0].password() {
            url += &format!("?sentinel_password={}", escaped(password));
        }
        let sentinels = Self { nodes, url };
        sentinels.settled().await;
        sentinels
    }

    /// A store URL that lists all three.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits until all of them name the same primary, and returns it.
    pub async fn primary(&self) -> SocketAddr {
        eventually_some("the sentinels to agree", async || {
            let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", Self::PRIMARY];
            let named: Vec<(String, u16)> =
                join_all(self.nodes.iter().map(|node| node.run(&question))).await;
            named
                .iter()
                .all(|other| *other == named[0])
                .then(|| ([127, 0, 0, 1], named[0].1).into())
        })
        .await
    }

    /// Waits until they could carry out a failover.
    pub async fn settled(&self) {
        for node in &self.nodes {
            eventually("a sentinel to know its peers and a healthy replica", async || {
                let ask = async |about| -> Vec<HashMap<String, String>> {
                    node.run(&["SENTINEL", about, Self::PRIMARY]).await
                };
                let is_healthy = |replica: &HashMap<String, String>| {
                    replica["flags"] == "slave" && replica["master-link-status"] == "ok"
                };
                ask("SENTINELS").await.len() == 2 && ask("REPLICAS").await.iter().any(is_healthy)
            })
            .await;
        }
    }
}
