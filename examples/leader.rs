//! A service in which one replica at a time leads. Start it twice, and press Ctrl-C in the leader:
//! it finishes its round and steps down, and the other takes over at once.
//!
//! ```sh
//! cargo run --bin soloist-server &
//! cargo run -p soloist-examples --bin leader
//! ```

use std::time::Duration;

use anyhow::Result;
use soloist::{Client, Lease};
use tokio::{sync::watch, time::sleep};

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::from_env()?;
    let (stop, mut stopping) = watch::channel(false);
    tokio::spawn(async move {
        soloist::shutdown_signal().await;
        stop.send_replace(true);
    });

    while !*stopping.borrow() {
        println!("standing by");
        let seat = client.lock("example-leader").wait(Duration::MAX).retry_for(Duration::MAX);
        let leader = tokio::select! {
            leader = seat.acquire() => leader?,
            _ = stopping.changed() => break,
        };
        println!("leading, with token {}", leader.fencing_token());
        tokio::select! {
            // First, so that no further step is taken once the lease has gone.
            biased;
            why = leader.cancelled() => println!("deposed: {why}"),
            () = lead(&leader, &stopping) => {
                // Without this the next leader would have to wait for the lease to expire.
                leader.release().await?;
                println!("stepped down");
            }
        }
    }
    Ok(())
}

/// Works in rounds, and stops only between two of them.
async fn lead(lease: &Lease, stopping: &watch::Receiver<bool>) {
    while !*stopping.borrow() {
        sleep(Duration::from_secs(1)).await;
        println!("rebalanced the shards under token {}", lease.fencing_token());
    }
}
