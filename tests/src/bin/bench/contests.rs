//! The eight ratios. The two sides of each take turns, and swap who goes first.

use std::{
    cell::Cell,
    env,
    process::Command,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use soloist::{Client, Error};
use soloist_proto::v1::{AcquireRequest, HeartbeatRequest, ReleaseRequest, heartbeat_response};
use soloist_tests::{
    Coordinator, Grpc, Port, Postgres, Process, Redis,
    calls::{ask, success, verdict},
    eventually,
};
use soloist_transport::{Settings, Transport};

use crate::{
    Size,
    etcd::Etcd,
    load::{CALLERS, Contender, latency, throughput},
    peers::{DirectPostgres, DirectRedis},
};

const ROUND: Duration = Duration::from_millis(1500);

pub(crate) struct Contest {
    pub(crate) key: &'static str,
    pub(crate) target: &'static str,
    pub(crate) unit: &'static str,
    /// One figure a round.
    pub(crate) ours: Vec<f64>,
    pub(crate) theirs: Vec<f64>,
}

/// A coordinator with default settings, on a Redis of its own.
pub(crate) struct Deployment {
    pub(crate) coordinator: Coordinator,
    pub(crate) redis: Redis,
}

impl Deployment {
    pub(crate) async fn start() -> Self {
        let redis = Redis::start().await;
        Self { coordinator: Coordinator::start(&redis.url()).await, redis }
    }
}

pub(crate) fn client(coordinator: &Coordinator) -> Result<Client> {
    Ok(Client::builder().server(coordinator.url()).build()?)
}

pub(crate) async fn run(size: Size, only: &str, rounds: usize) -> Result<Vec<Contest>> {
    for program in ["redis-server", "etcd"] {
        let version = Command::new(program).arg("--version").output().context(program)?.stdout;
        println!("{}", String::from_utf8_lossy(&version).lines().next().unwrap_or(program));
    }
    println!("etcd and PostgreSQL sync every write to disk. Redis does not.");
    let mut results = Vec::new();
    for (key, target, unit) in [
        ("redis_guard_vs_direct", ">= 0.8", "cycles/s"),
        ("redis_job_vs_direct", ">= 0.45", "cycles/s"),
        ("redis_guard_vs_etcd", ">= 20", "cycles/s"),
        ("postgres_guard_vs_direct", ">= 3", "cycles/s"),
        ("hot_lock_vs_direct", ">= 1", "attempts/s"),
        ("unary_vs_empty_rpc", ">= 0.4", "cycles/s"),
        ("single_latency_vs_direct", "<= 3", "us"),
        ("cost_at_10x_locks", "<= 1.3", "us"),
    ] {
        if !key.contains(only) {
            continue;
        }
        eprintln!("measuring {key}");
        // Fresh servers for each, so that none inherits another's records or background work.
        let (deployment, mut others) = (Deployment::start().await, Vec::new());
        let contenders = contenders(key, &deployment, &mut others, size).await?;
        let mut figures = [Vec::new(), Vec::new()];
        for round in 0..=rounds {
            for side in [round % 2, 1 - round % 2] {
                let figure = contenders[side](size.time(ROUND)).await?;
                // The first round only warms up.
                figures[side].extend((round > 0).then_some(figure));
            }
        }
        let [ours, theirs] = figures;
        results.push(Contest { key, target, unit, ours, theirs });
    }
    Ok(results)
}

/// Ours and theirs. Whatever must stay running for them goes into `servers`.
async fn contenders(
    key: &str,
    Deployment { coordinator, redis }: &Deployment,
    servers: &mut Vec<Box<dyn std::any::Any>>,
    size: Size,
) -> Result<[Contender; 2]> {
    let (soloist, direct) = (client(coordinator)?, DirectRedis::connect(redis).await?);
    Ok(match key {
        "redis_guard_vs_direct" => [guards(soloist), direct_cycles(direct)],
        "redis_job_vs_direct" => [jobs(soloist), direct_cycles(direct)],
        "redis_guard_vs_etcd" => {
            let etcd = Etcd::start().await?;
            [
                guards(soloist),
                on_own_locks(async move |caller, name| etcd.cycle(caller, name).await),
            ]
        }
        "postgres_guard_vs_direct" => {
            let postgres = Postgres::builder().config("fsync = on").start().await;
            let coordinator = Coordinator::start(&postgres.url()).await;
            let (soloist, direct) =
                (client(&coordinator)?, DirectPostgres::connect(&postgres).await?);
            servers.push(Box::new((coordinator, postgres)));
            [
                guards(soloist),
                on_own_locks(async move |caller, name| direct.cycle(caller, name).await),
            ]
        }
        "hot_lock_vs_direct" => hot_lock(soloist, direct),
        "unary_vs_empty_rpc" => {
            let (port, mut empty) = (Port::reserve(), Command::new(env::current_exe()?));
            empty.args(["empty", &port.to_string()]);
            let address = Grpc(port.addr());
            servers.push(Box::new((Process::spawn("the empty server", empty), port)));
            let call = async || address.locks().release(ReleaseRequest::default()).await.is_ok();
            eventually("the empty server", call).await;
            unary(**coordinator, address)
        }
        "single_latency_vs_direct" => single_latency(soloist, direct),
        _ => {
            let smaller = Deployment::start().await;
            let many = heartbeats(coordinator, size.count(100_000)).await?;
            let few = heartbeats(&smaller.coordinator, size.count(10_000)).await?;
            servers.push(Box::new(smaller));
            [many, few]
        }
    })
}

fn on_own_locks(cycle: impl AsyncFn(usize, &str) -> Result<()> + 'static) -> Contender {
    let names: Vec<_> = (0..CALLERS).map(|caller| format!("order:{caller}")).collect();
    throughput(async move |caller| cycle(caller, &names[caller]).await)
}

fn guards(client: Client) -> Contender {
    on_own_locks(async move |_, name| Ok(client.lock(name).acquire().await?.release().await?))
}

fn jobs(client: Client) -> Contender {
    on_own_locks(async move |_, name| {
        let run = client.job(name).run(async |_| ()).await;
        ensure!(run.release_error.is_none() && run.into_result()?.is_some(), "no clean run");
        Ok(())
    })
}

fn direct_cycles(direct: DirectRedis) -> Contender {
    on_own_locks(async move |_, name| {
        direct.free(name, direct.take(name).await?.context("held")?).await
    })
}

/// An attempt is a try at the lock, and its release if the try won.
fn hot_lock(client: Client, direct: DirectRedis) -> [Contender; 2] {
    let ours = throughput(async move |_| match client.lock("hot").acquire().await {
        Err(Error::Refused(_)) => Ok(()),
        guard => Ok(guard?.release().await?),
    });
    let theirs = throughput(async move |_| match direct.take("hot").await? {
        Some(owner) => direct.free("hot", owner).await,
        None => Ok(()),
    });
    [ours, theirs]
}

fn unary(coordinator: Grpc, empty: Grpc) -> [Contender; 2] {
    let request = |name: &str| AcquireRequest { name: name.into(), ..AcquireRequest::default() };
    let (real, empty) = (coordinator.locks(), empty.locks());
    let ours = on_own_locks(async move |_, name| {
        let mut real = real.clone();
        let lease =
            verdict(real.acquire(request(name)).await?.into_inner()).ok().context("held")?;
        ensure!(real.release(success(&lease)).await?.get_ref().released, "not released");
        Ok(())
    });
    let theirs = on_own_locks(async move |_, name| {
        let mut empty = empty.clone();
        empty.acquire(request(name)).await?;
        Ok(empty.release(ReleaseRequest::default()).await.map(drop)?)
    });
    [ours, theirs]
}

fn single_latency(client: Client, direct: DirectRedis) -> [Contender; 2] {
    let ours = latency(async move || {
        let began = Instant::now();
        let (guard, took) = (client.lock("single").acquire().await?, began.elapsed());
        Ok(guard.release().await.map(|()| took)?)
    });
    let theirs = latency(async move || {
        let began = Instant::now();
        let (owner, took) = (direct.take("single").await?, began.elapsed());
        direct.free("single", owner.context("held")?).await.map(|()| took)
    });
    [ours, theirs]
}

/// Microseconds a heartbeat, renewing `count` leases in turn. The SDK renews only by its timer, so
/// this uses the transport beneath it.
async fn heartbeats(coordinator: &Coordinator, count: usize) -> Result<Contender> {
    let mut settings = Settings::default();
    settings.servers = coordinator.url();
    let transport = Transport::new(&settings)?;
    let acquire = async |number| {
        let answer = transport.acquire(&ask(&format!("lease:{number}"))).await?;
        verdict(answer.message).ok().context("held")
    };
    let leases = stream::iter(0..count).map(acquire).buffer_unordered(CALLERS);
    let (leases, next): (Vec<_>, _) = (leases.try_collect().await?, Cell::new(0));
    let rate = Rc::new(throughput(async move |_| {
        let lease = Some(leases[next.replace((next.get() + 1) % count)].clone());
        let request = HeartbeatRequest { lease, ttl: None };
        let answer = transport.heartbeat(&request, Duration::from_secs(12));
        let result = answer.await?.message.result;
        ensure!(matches!(result, Some(heartbeat_response::Result::Renewed(_))), "a lost lease");
        Ok(())
    }));
    Ok(Box::new(move |length| {
        let rate = rate(length);
        Box::pin(async { Ok(1e6 / rate.await?) })
    }))
}
