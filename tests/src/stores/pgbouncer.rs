//! PgBouncer.

use std::net::SocketAddr;

use super::{Home, Postgres, postgres};
use crate::{Port, Process, programs::installed};

/// PgBouncer in transaction mode. It takes turns among three server connections, so that a client
/// which counts on keeping one finds out.
#[derive(Debug)]
pub struct PgBouncer {
    /// To kill or freeze it, and to read its log.
    pub process: Process,
    port: Port,
    _home: Home,
}

impl PgBouncer {
    /// Starts one in front of `postgres`, and waits until it listens.
    pub async fn start(postgres: &Postgres) -> Self {
        let (home, port) = (Home::unprivileged("pgbouncer"), Port::reserve());
        home.write("users.txt", format!("\"soloist\" \"{}\"\n", Postgres::PASSWORD));
        let config = format!(
            "[databases]\nsoloist = host=127.0.0.1 port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users.txt\npool_mode = transaction\n\
             default_pool_size = 3\nserver_round_robin = 1\nserver_login_retry = 1\n",
            postgres.addr().port()
        );
        let program = installed("pgbouncer", vec!["/usr/sbin".into()], "pgbouncer");
        let mut command = home.command(&program);
        command.arg(home.write("pgbouncer.ini", config));
        let mut process = Process::spawn(&format!("PgBouncer {port}"), command);
        process.wait_for_line("process up").await;
        Self { process, port, _home: home }
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// The URL of the database behind it, with no query.
    pub fn url(&self) -> String {
        postgres::url(self.addr())
    }
}
