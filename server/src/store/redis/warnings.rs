//! Settings of Redis that put locks at risk.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use redis::{InfoDict, RedisResult};

use super::link::Link;

/// Asks every primary, and logs each risk once.
pub(super) async fn warn_of_risky_settings(link: &dyn Link) -> RedisResult<()> {
    let risks = try_join_all((0..link.tags()).map(|tag| risk(link, tag))).await?;
    for risk in risks.into_iter().flatten().collect::<BTreeSet<_>>() {
        tracing::warn!("{risk}");
    }
    Ok(())
}

async fn risk(link: &dyn Link, tag: usize) -> RedisResult<Option<String>> {
    let info: InfoDict = match link.send(tag, redis::cmd("INFO").arg("memory")).await {
        Ok(reply) => redis::from_redis_value(reply)?,
        Err(error) if matches!(error.code(), Some("NOPERM" | "ERR")) => {
            let risk = "this Redis user may not run INFO, so a restart or failover that loses \
                        writes can go unnoticed and give a lock two holders: allow it with +info";
            return Ok(Some(risk.to_owned()));
        }
        Err(error) => return Err(error),
    };
    let policy = info.get::<String>("maxmemory_policy");
    Ok(policy.filter(|policy| policy.starts_with("allkeys")).map(|policy| {
        format!(
            "Redis has maxmemory-policy {policy}, which can evict held locks and what has run: \
             set it to noeviction or a volatile-* policy"
        )
    }))
}
