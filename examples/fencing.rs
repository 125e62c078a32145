//! No lock can stop a holder that stalls past its lease and then carries on. A fencing token can:
//! the storage refuses a write whose token is lower than one that it has seen.
//!
//! ```sh
//! cargo run --bin soloist-server &
//! cargo run -p soloist-examples --bin fencing
//! ```

use std::time::Duration;

use anyhow::{Result, ensure};
use soloist::Client;

#[derive(Default)]
struct Account {
    balance: u32,
    fence: i64,
}

impl Account {
    /// In SQL: `UPDATE accounts SET balance = $1, fence = $2 WHERE id = $3 AND fence <= $2`.
    fn write(&mut self, balance: u32, token: i64) -> Result<()> {
        ensure!(token >= self.fence, "token {token} is older than {}", self.fence);
        *self = Self { balance, fence: token };
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lock = Client::from_env()?.lock("example-account").wait(Duration::from_secs(60));
    let mut account = Account::default();

    // `max_hold` stands in for a frozen process: either way the lease ends under its holder.
    let stalled = lock.clone().max_hold(Duration::from_secs(2)).acquire().await?;
    println!("A holds the lock with token {}, and stalls", stalled.fencing_token());

    let next = lock.acquire().await?;
    account.write(200, next.fencing_token())?;
    println!(
        "A's lease has ended. B holds the lock with token {}, and writes",
        next.fencing_token()
    );
    next.release().await?;

    match account.write(100, stalled.fencing_token()) {
        Ok(()) => println!("A wakes up, and overwrites B's work"),
        Err(refusal) => println!("A wakes up, and its write is refused: {refusal}"),
    }
    println!("The balance is {}", account.balance);
    Ok(())
}
