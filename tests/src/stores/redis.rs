//! Redis, or a server that passes for it.

use std::{
    env, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult, aio::MultiplexedConnection};

use super::{Home, escaped};
use crate::{
    Certs, PATIENCE, Port, Process,
    programs::installed,
    wait::{pause, within},
};

/// Names another binary to test against, such as `valkey-server`.
const PROGRAM_VARIABLE: &str = "SOLOIST_TEST_REDIS_SERVER";

/// A `redis-server` process. It saves nothing unless it is configured or told to.
#[derive(Debug)]
pub struct Redis {
    /// To kill or freeze it, and to read its log.
    pub process: Process,
    settings: RedisBuilder,
    port: Port,
    home: Home,
}

/// Settings for a [`Redis`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RedisBuilder {
    config: Vec<String>,
    args: Vec<String>,
    password: Option<String>,
    user: Option<(String, String)>,
    tls: bool,
}

impl Redis {
    /// Starts one with no password, and waits until it answers.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    /// For one with more settings.
    pub fn builder() -> RedisBuilder {
        RedisBuilder::default()
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// Its URL, as the ACL user if there is one.
    pub fn url(&self) -> String {
        self.url_via(self.addr())
    }

    /// Its URL, through a proxy.
    pub fn url_via(&self, addr: SocketAddr) -> String {
        let scheme = if self.settings.tls { "rediss" } else { "redis" };
        let login = match (&self.settings.user, &self.settings.password) {
            (Some((user, password)), _) => format!("{}:{}@", escaped(user), escaped(password)),
            (None, Some(password)) => format!(":{}@", escaped(password)),
            (None, None) => String::new(),
        };
        format!("{scheme}://{login}{addr}")
    }

    /// The folder that holds `dump.rdb` and the append-only files.
    pub fn dir(&self) -> &Path {
        self.home.path()
    }

    /// Runs a command with full rights, and panics if it fails: `redis.run::<()>(&["FLUSHALL"])`.
    pub async fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_run(words).await.unwrap_or_else(|error| panic!("{words:?}: {error}"))
    }

    /// Runs a command with full rights.
    pub async fn try_run<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(words).query_async(&mut self.connect().await?).await
    }

    /// A connection with full rights. It uses a Unix socket, so TLS makes no difference to it.
    pub async fn connect(&self) -> RedisResult<MultiplexedConnection> {
        let mut url = format!("redis+unix://{}", socket(&self.home).display());
        if let Some(password) = &self.settings.password {
            url += &format!("?pass={}", escaped(password));
        }
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        redis::Client::open(url)?.get_multiplexed_async_connection_with_config(&config).await
    }

    /// Kills it if it still runs, and starts it again from whatever it has saved.
    pub async fn restart(&mut self) {
        self.process.restart();
        self.ready().await;
    }

    /// Kills it if it still runs, and starts it again with no data.
    pub async fn restart_empty(&mut self) {
        self.process.kill();
        // Either may never have been written.
        let _ = fs::remove_file(self.dir().join("dump.rdb"));
        let _ = fs::remove_dir_all(self.dir().join("appendonlydir"));
        self.restart().await;
    }

    async fn ready(&mut self) {
        within("Redis to answer", async {
            while self.try_run::<()>(&["PING"]).await.is_err() {
                self.process.assert_running();
                pause().await;
            }
        })
        .await;
    }
}

impl RedisBuilder {
    /// Adds a line to `redis.conf`, such as `appendonly yes`.
    pub fn config(mut self, line: impl Into<String>) -> Self {
        self.config.push(line.into());
        self
    }

    /// Adds a command-line argument, such as `--sentinel`.
    pub fn arg(mut self, arg: &str) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Requires a password of the default user.
    pub fn password(mut self, password: &str) -> Self {
        self.password = Some(password.into());
        self.config(format!("requirepass {password:?}"))
    }

    /// Adds the ACL user that [`Redis::url`] names, with `rules` such as `~* +@all -info`.
    pub fn user(mut self, name: &str, password: &str, rules: &str) -> Self {
        self.user = Some((name.into(), password.into()));
        self.config(format!("user {name} on {:?} {rules}", format!(">{password}")))
    }

    /// Speaks only TLS on its port. A coordinator trusts it if `SSL_CERT_FILE` is `certs.ca`.
    pub fn tls(mut self, certs: &Certs) -> Self {
        self.tls = true;
        self.config(format!("tls-cert-file {:?}", certs.server_cert))
            .config(format!("tls-key-file {:?}", certs.server_key))
            .config(format!("tls-ca-cert-file {:?}", certs.ca))
            .config("tls-auth-clients no")
    }

    /// Starts it, and waits until it answers.
    pub async fn start(self) -> Redis {
        let (home, port) = (Home::new("redis"), Port::reserve());
        let listen = if self.tls { "port 0\ntls-port" } else { "port" };
        let config = format!(
            "bind 127.0.0.1\n{listen} {port}\nunixsocket {:?}\nsave \"\"\n{}\n",
            socket(&home),
            self.config.join("\n")
        );
        let program = env::var(PROGRAM_VARIABLE).unwrap_or_else(|_| "redis-server".into());
        let mut command = home.command(&installed(&program, Vec::new(), "redis-server"));
        command.arg(home.write("redis.conf", config)).args(&self.args);
        let process = Process::spawn(&format!("Redis {port}"), command);
        let mut redis = Redis { process, settings: self, port, home };
        redis.ready().await;
        redis
    }
}

fn socket(home: &Home) -> PathBuf {
    home.path().join("redis.sock")
}
