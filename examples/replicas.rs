//! Three processes want one job. The one that gets it is killed halfway, and another takes over.
//!
//! ```sh
//! cargo run -p soloist-examples --bin replicas
//! ```
//!
//! It starts a coordinator of its own, unless `SOLOIST_SERVER` names one.

use std::{
    collections::HashMap,
    env,
    process::{self, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use soloist::{Client, Outcome};
use soloist_server::{Config, Server};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::mpsc,
    time::sleep,
};

const STEPS: u32 = 4;
const TTL: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() -> Result<()> {
    match env::args().nth(1) {
        Some(job) => replica(&job).await,
        None => direct().await,
    }
}

/// What each replica of a service would run.
async fn replica(name: &str) -> Result<()> {
    let run = Client::from_env()?
        .job(name)
        // Every replica names the same occurrence, so it is never started again after a success.
        .tick(SystemTime::UNIX_EPOCH + Duration::from_secs(env::var("TICK")?.parse()?))
        .attempts(2)
        .ttl(TTL)
        // Replicas that lose the race stand by, in case the winner dies.
        .wait(Duration::from_secs(120))
        .run(async |lease| {
            println!("got the lease: attempt {}, token {}", lease.attempt(), lease.fencing_token());
            for step in 1..=STEPS {
                sleep(Duration::from_millis(600)).await;
                println!("did step {step} of {STEPS}");
            }
        })
        .await;
    if let Outcome::Skipped(refusal) = &run.outcome {
        println!("skipped: {refusal}");
    }
    if run.into_result()?.is_some() {
        println!("finished the job");
    }
    Ok(())
}

/// Starts the replicas, repeats what they say, and kills the first to get halfway.
async fn direct() -> Result<()> {
    let server = match env::var("SOLOIST_SERVER") {
        Ok(server) => server,
        Err(_) => start_coordinator().await?,
    };
    println!("Three replicas ask the coordinator at {server} for the same job.");
    let tick = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let (lines, mut said) = mpsc::unbounded_channel();
    let mut replicas = HashMap::new();
    for name in ["web-1", "web-2", "web-3"] {
        replicas.insert(name, start_replica(name, &server, tick, lines.clone())?);
    }
    drop(lines);

    let mut has_killed = false;
    while let Some((name, line)) = said.recv().await {
        println!("  {name}: {line}");
        if !has_killed && line.starts_with(&format!("did step {}", STEPS / 2)) {
            replicas.remove(name).context("an unknown replica")?.kill().await?;
            println!(
                "Killed {name}. It cannot release, so its lease must expire: {TTL:?} at most."
            );
            has_killed = true;
        }
    }
    for (name, mut replica) in replicas {
        ensure!(replica.wait().await?.success(), "{name} failed");
    }
    println!("One replica ran at a time, and none started the job again once it had succeeded.");
    Ok(())
}

fn start_replica(
    name: &'static str,
    server: &str,
    tick: u64,
    lines: mpsc::UnboundedSender<(&'static str, String)>,
) -> Result<Child> {
    let mut replica = Command::new(env::current_exe()?)
        .arg(format!("replicas-example-{}", process::id()))
        .envs([("SOLOIST_SERVER", server), ("SOLOIST_HOLDER", name), ("TICK", &tick.to_string())])
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut output = BufReader::new(replica.stdout.take().context("no output")?).lines();
    tokio::spawn(async move {
        while let Ok(Some(line)) = output.next_line().await {
            let _ = lines.send((name, line));
        }
    });
    Ok(replica)
}

async fn start_coordinator() -> Result<String> {
    let mut config = Config::default();
    config.store = "sqlite::memory:".into();
    config.listen = "127.0.0.1:0".parse()?;
    config.http = None;
    let server = Server::bind(config).await?;
    let address = server.grpc_addr().to_string();
    tokio::spawn(server.serve(std::future::pending()));
    Ok(address)
}
