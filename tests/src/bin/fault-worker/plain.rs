//! The usual Redis lock, with all the care that it allows: a random owner, renewal, a local
//! deadline, a counter for tokens, and a key for each tick.

use std::{cell::Cell, path::Path, time::Duration};

use redis::{AsyncConnectionConfig, FromRedisValue, aio::MultiplexedConnection};
use soloist::Ending;
use soloist_tests::{
    RedisSentinels,
    journal::{Job, Stage, System, now},
};
use tokio::time::sleep;

use crate::{Run, TTL, current_tick, pause};

const TAKE: &str = "
    if ARGV[3] ~= '' and redis.call('EXISTS', ARGV[3]) == 1 then return false end
    if not redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2]) then return false end
    if ARGV[3] ~= '' then redis.call('SET', ARGV[3], '', 'EX', 600) end
    return redis.call('INCR', 'plain:token')";
/// An expiry of zero deletes it.
const EXTEND: &str = "
    return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('PEXPIRE', KEYS[1], ARGV[2])";

/// A connection that finds its primary anew after any error.
struct Primary<'a> {
    /// A sentinel's, if it ends in `#sentinel`.
    url: &'a str,
    connection: Option<MultiplexedConnection>,
}

impl Primary<'_> {
    async fn connect(&self) -> Option<MultiplexedConnection> {
        let open = async |url: &str| {
            let config = AsyncConnectionConfig::new().set_response_timeout(Some(TTL / 4));
            let client = redis::Client::open(url).ok()?;
            client.get_multiplexed_async_connection_with_config(&config).await.ok()
        };
        let Some(sentinel) = self.url.strip_suffix("#sentinel") else {
            return open(self.url).await;
        };
        let mut question = redis::cmd("SENTINEL");
        question.arg(&["GET-MASTER-ADDR-BY-NAME", RedisSentinels::PRIMARY]);
        let (host, port): (String, u16) =
            question.query_async(&mut open(sentinel).await?).await.ok()?;
        open(&format!("redis://{host}:{port}")).await
    }

    async fn eval<T: FromRedisValue>(&mut self, script: &str, words: &[&str]) -> Option<T> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let mut command = redis::cmd("EVAL");
        let reply =
            command.arg(script).arg(1).arg(words).query_async(&mut connection).await.ok()?;
        self.connection = Some(connection);
        Some(reply)
    }
}

pub(crate) async fn compete(url: &str, job: Job, journal: &Path) {
    let (mut primary, ttl) = (Primary { url, connection: None }, TTL.as_millis().to_string());
    loop {
        pause().await;
        let key = format!("plain:{job:?}:{}", fastrand::u32(..job.max_holders()));
        let tick = (job == Job::Scheduled).then(current_tick);
        let tick_key = tick.map(|tick| format!("plain:tick:{tick}")).unwrap_or_default();
        let (owner, asked) = (fastrand::u64(..).to_string(), now());
        let taken = primary.eval(TAKE, &[&key, &owner, &ttl, &tick_key]).await;
        let Some(Some(token)) = taken else { continue };

        let deadline = Cell::new(asked + TTL * 9 / 10);
        let renew = async {
            loop {
                sleep(TTL / 3).await;
                let sent = now();
                match primary.eval::<Option<i64>>(EXTEND, &[&key, &owner, &ttl]).await {
                    Some(Some(_)) => deadline.set(sent + TTL * 9 / 10),
                    Some(None) => deadline.set(Duration::ZERO),
                    None => {}
                }
            }
        };
        let run = Run::start(System::Plain, job, asked, token, tick, journal);
        let ending = tokio::select! {
            ending = run.work(|| now() < deadline.get()) => ending,
            ending = renew => ending,
        };
        let released = primary.eval::<Option<i64>>(EXTEND, &[&key, &owner, "0"]).await;
        if released.flatten().is_some() && ending == Ending::Succeeded {
            run.log(Stage::Succeeded, now());
        }
    }
}
