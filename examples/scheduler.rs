//! Recurring jobs, to copy into a service. Start it as often as you like: each tick runs once.
//!
//! ```sh
//! cargo run --bin soloist-server &
//! cargo run -p soloist-examples --bin scheduler
//! ```

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use soloist::{Client, Lease};

/// Stands in for what the jobs share, such as a database pool.
struct Shop {
    name: String,
}

#[soloist::job(name = "sync-orders", schedule = "*/2 * * * * *", timeout = "30s", attempts = 3)]
async fn sync_orders(shop: Arc<Shop>, lease: Lease) -> Result<()> {
    tokio::time::sleep(Duration::from_millis(100)).await;
    println!("synced the orders of {} on attempt {}", shop.name, lease.attempt());
    Ok(())
}

// A plain function runs on a thread where it may block.
#[soloist::job(
    name = "invoices",
    schedule = "0 2 * * *",
    time_zone = "Europe/Berlin",
    catch_up = "6h"
)]
fn send_invoices(shop: Arc<Shop>, lease: Lease) -> Result<()> {
    for customer in 1..=3 {
        lease.check()?;
        println!("{} sent an invoice to customer {customer}", shop.name);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    // Runs, failures and outages are logged through `tracing`.
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let shop = Arc::new(Shop { name: "the shop".into() });
    Client::from_env()?
        .scheduler()
        .task(sync_orders(shop.clone()))
        .task(send_invoices(shop))
        .run(soloist::shutdown_signal())
        .await?;
    println!("stopped, and no job was cut short");
    Ok(())
}
