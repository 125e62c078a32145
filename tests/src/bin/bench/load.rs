//! How every contender is driven. Any failed call ends the benchmark.

use std::{
    pin::Pin,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::try_join_all;
use tokio::task::{LocalSet, spawn_local};

pub(crate) const CALLERS: usize = 256;

/// Gives one figure for a stretch of the length given.
pub(crate) type Contender = Box<dyn Fn(Duration) -> Pin<Box<dyn Future<Output = Result<f64>>>>>;

pub(crate) fn median(figures: &[f64]) -> f64 {
    quantile(figures, 0.5)
}

pub(crate) fn quantile(figures: &[f64], share: f64) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// Operations a second, with each caller in a task of its own and told its number.
pub(crate) fn throughput(operation: impl AsyncFn(usize) -> Result<()> + 'static) -> Contender {
    let operation = Rc::new(operation);
    Box::new(move |length| {
        let operation = operation.clone();
        Box::pin(async move {
            let began = Instant::now();
            let caller = |number| {
                let operation = operation.clone();
                spawn_local(async move {
                    let mut done = 0;
                    while done == 0 || began.elapsed() < length {
                        operation(number).await?;
                        done += 1;
                    }
                    anyhow::Ok(done)
                })
            };
            let tasks = LocalSet::new();
            let counts = tasks.run_until(async { try_join_all((0..CALLERS).map(caller)).await });
            let done: u32 = counts.await?.into_iter().sum::<Result<_>>()?;
            Ok(f64::from(done) / began.elapsed().as_secs_f64())
        })
    })
}

/// The median, in microseconds, of the times that one caller's operation reports.
pub(crate) fn latency(operation: impl AsyncFn() -> Result<Duration> + 'static) -> Contender {
    let operation = Rc::new(operation);
    Box::new(move |length| {
        let operation = operation.clone();
        Box::pin(async move {
            let (began, mut times) = (Instant::now(), Vec::new());
            while times.is_empty() || began.elapsed() < length {
                times.push(operation().await?.as_secs_f64() * 1e6);
            }
            Ok(median(&times))
        })
    })
}
