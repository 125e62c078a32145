//! The Lua scripts, and how they are called.

use std::sync::LazyLock;

use redis::{Cmd, FromRedisValue, RedisResult};

use super::link::Link;

pub(super) struct Script {
    source: &'static str,
    digest: LazyLock<String>,
}

macro_rules! script {
    ($file:literal) => {{
        const SOURCE: &str = concat!(include_str!("prelude.lua"), include_str!($file));
        Script {
            source: SOURCE,
            digest: LazyLock::new(|| redis::Script::new(SOURCE).get_hash().to_owned()),
        }
    }};
}

pub(super) static SWAP: Script = script!("swap.lua");
pub(super) static LIST: Script = script!("list.lua");
pub(super) static HISTORY: Script = script!("history.lua");
pub(super) static SWEEP: Script = script!("sweep.lua");

/// The keys of one hash tag, in the order that `prelude.lua` names them. None has an expiry:
/// managed Redis evicts exactly the keys that do.
pub(super) struct Tag {
    pub(super) number: usize,
    keys: [String; 4],
}

impl Tag {
    pub(super) fn new(number: usize) -> Self {
        let keys = ["records", "names", "expiry", "history"];
        Self { number, keys: keys.map(|key| format!("soloist:{{{number}}}:{key}")) }
    }
}

impl Script {
    pub(super) async fn run<T: FromRedisValue>(
        &self,
        link: &dyn Link,
        tag: &Tag,
        add_arguments: impl Fn(&mut Cmd),
    ) -> RedisResult<T> {
        let call = |verb: &str, script: &str| {
            let mut command = redis::cmd(verb);
            add_arguments(command.arg(script).arg(tag.keys.len()).arg(&tag.keys));
            command
        };
        let reply = match link.send(tag.number, &call("EVALSHA", &self.digest)).await {
            // EVAL loads the script on exactly the server that lacks it.
            Err(error) if error.code() == Some("NOSCRIPT") => {
                link.send(tag.number, &call("EVAL", self.source)).await
            }
            reply => reply,
        };
        Ok(redis::from_redis_value(reply?)?)
    }
}
