//! A 10 ms job whose name and schedule are known only at run time. The system tests race it.
//!
//! ```sh
//! cargo run --bin soloist-server &
//! cargo run -p soloist-examples --bin worker -- NAME SCHEDULE [ATTEMPTS [TTL]]
//! ```

use std::{env, time::Duration};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use soloist::{Client, Lease};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [name, schedule, options @ ..] = arguments.as_slice() else {
        bail!("usage: worker NAME SCHEDULE [ATTEMPTS [TTL]]");
    };
    let attempts =
        options.first().map_or(Ok(1), |attempts| attempts.parse()).context("ATTEMPTS")?;
    let ttl: SignedDuration =
        options.get(1).map_or("20s", String::as_str).parse().context("TTL")?;

    let client = Client::from_env()?;
    let job = client.job(name).schedule(schedule).ttl(ttl.try_into()?).attempts(attempts);
    let job = job.retry_delay(Duration::from_millis(50));
    Ok(client.scheduler().task(job.task(work)).run(soloist::shutdown_signal()).await?)
}

async fn work(lease: Lease) -> Result<()> {
    let tick = Timestamp::try_from(lease.tick().context("a scheduled run has a tick")?)?;
    eprintln!("started tick={tick} token={}", lease.fencing_token());
    tokio::time::sleep(Duration::from_millis(10)).await;
    println!("ran tick={tick} token={}", lease.fencing_token());
    Ok(())
}
