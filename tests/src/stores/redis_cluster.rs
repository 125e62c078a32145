//! A Redis Cluster of three shards.

use futures_util::future::join_all;

use crate::{Redis, RedisBuilder, eventually};

const SHARDS: usize = 3;
const SLOTS: usize = 16384;

/// Three primaries, and perhaps replicas.
#[derive(Debug)]
pub struct RedisCluster {
    /// The first three begin as primaries, and each further one as a replica of the first.
    pub nodes: Vec<Redis>,
}

impl RedisCluster {
    /// Starts `count` nodes with `settings`, and forms them.
    pub async fn start(count: usize, settings: RedisBuilder) -> Self {
        Self::form(join_all((0..count).map(|_| settings.clone().clustered().start())).await).await
    }

    /// Joins nodes that are [`clustered`](RedisBuilder::clustered), and waits until all serve.
    pub async fn form(nodes: Vec<Redis>) -> Self {
        for (shard, node) in nodes[..SHARDS].iter().enumerate() {
            let [first, last] = [shard * SLOTS / SHARDS, (shard + 1) * SLOTS / SHARDS - 1]
                .map(|slot| slot.to_string());
            node.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", &first, &last]).await;
            node.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(shard + 1).to_string()]).await;
        }
        for (index, node) in nodes.iter().enumerate() {
            for other in &nodes[..index] {
                let [port, bus] =
                    [other.addr(), other.bus_addr()].map(|addr| addr.port().to_string());
                node.run::<()>(&["CLUSTER", "MEET", "127.0.0.1", &port, &bus]).await;
            }
        }
        let first = id(&nodes[0]).await;
        for replica in &nodes[SHARDS..] {
            let follow =
                async || replica.try_run::<()>(&["CLUSTER", "REPLICATE", &first]).await.is_ok();
            eventually("a replica to meet its primary", follow).await;
            eventually("a replica to catch up", async || {
                replica.reports("master_link_status:up").await
            })
            .await;
        }
        for node in &nodes {
            eventually("the cluster to form", async || {
                let members: String = node.run(&["CLUSTER", "NODES"]).await;
                let state: String = node.run(&["CLUSTER", "INFO"]).await;
                state.contains("cluster_state:ok")
                    && members.matches("slave").count() == nodes.len() - SHARDS
            })
            .await;
        }
        Self { nodes }
    }

    /// A store URL that lists the first three nodes.
    pub fn url(&self) -> String {
        self.nodes[0].url_of("+cluster", self.nodes[..SHARDS].iter().map(Redis::addr))
    }

    /// Moves the slot of `key` from one primary to another, as `redis-cli --cluster reshard` does.
    /// `midway` runs when `key` has moved and the slot's other keys have not.
    pub async fn move_slot(
        &self,
        key: &str,
        from: usize,
        to: usize,
        midway: impl Future<Output = ()>,
    ) {
        let (source, target) = (&self.nodes[from], &self.nodes[to]);
        let slot = source.run::<u16>(&["CLUSTER", "KEYSLOT", key]).await.to_string();
        let set_slot = async |node: &Redis, state, other| {
            node.run::<()>(&["CLUSTER", "SETSLOT", &slot, state, &id(other).await]).await;
        };
        let port = target.addr().port().to_string();
        let migrate = async |key: &str| {
            source.run::<()>(&["MIGRATE", "127.0.0.1", &port, key, "0", "60000"]).await;
        };
        set_slot(target, "IMPORTING", source).await;
        set_slot(source, "MIGRATING", target).await;
        migrate(key).await;
        midway.await;
        for key in source.run::<Vec<String>>(&["CLUSTER", "GETKEYSINSLOT", &slot, "100"]).await {
            migrate(&key).await;
        }
        set_slot(target, "NODE", target).await;
        set_slot(source, "NODE", target).await;
    }
}

async fn id(node: &Redis) -> String {
    node.run(&["CLUSTER", "MYID"]).await
}
