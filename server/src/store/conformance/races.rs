//! Two handles at once, and calls that are dropped.

use std::time::Duration;

use tokio::{task::JoinSet, time::timeout};

use super::probe::{Breach, Probe, Verdict, appending, confirm, ensure, fresh, same, stored, swap};
use crate::store::{
    Key,
    SwapResult::{Conflict, Done},
    Version, Write,
};

const RACERS: usize = 6;
const ROUNDS: usize = 20;

/// Runs `racer` on a task for each number, through the two handles in turn.
async fn race<T, F>(probe: &Probe, racer: impl Fn(Probe, usize) -> F) -> Verdict<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Verdict<T>> + Send + 'static,
{
    let handles = [probe.clone(), probe.other()].into_iter().cycle();
    let tasks: JoinSet<_> = handles.zip(0..RACERS).map(|(probe, n)| racer(probe, n)).collect();
    tasks.join_all().await.into_iter().collect()
}

pub(super) async fn no_stale_version_is_confirmed(probe: Probe) -> Verdict {
    let (key, mut expected) = (probe.key("job"), None);
    let (mut writer, mut reader) = (probe.other(), probe);
    for _ in 0..ROUNDS {
        let write = fresh();
        reader.make(vec![confirm(&key, expected)]).await?;
        writer.make(vec![swap(&key, expected, &write)]).await?;
        let result = reader.settle(confirm(&key, expected)).await?;
        same("a version that the other handle replaced", result, Conflict(Some(stored(&write))))?;
        expected = Some(write.version);
        std::mem::swap(&mut writer, &mut reader);
    }
    Ok(())
}

pub(super) async fn one_of_many_racers_wins(probe: Probe) -> Verdict {
    for round in 0..ROUNDS / 2 {
        let (key, mut expected, mut winners) = (probe.key(&round.to_string()), None, Vec::new());
        // First to create the record, then to replace it.
        for _ in 0..2 {
            let ends = race(&probe, |probe, number| {
                let (key, write) = (key.clone(), appending([number]));
                async move { Ok((probe.settle(swap(&key, expected, &write)).await?, number, write)) }
            });
            let (won, lost): (Vec<_>, Vec<_>) =
                ends.await?.into_iter().partition(|(result, ..)| *result == Done);
            let [(_, number, write)] = won.as_slice() else {
                return Err(Breach(format!("{} swaps of one version succeeded", won.len())));
            };
            for (result, ..) in lost {
                same("what a loser is told", result, Conflict(Some(stored(write))))?;
            }
            expected = Some(write.version);
            winners.insert(0, *number);
        }
        probe.expect_history("the history after a race", &key, winners).await?;
    }
    Ok(())
}

pub(super) async fn overlapping_batches_lose_no_update(probe: Probe) -> Verdict {
    let keys = probe.neighbours(8);
    race(&probe, |probe, _| count_up(probe, keys.clone())).await?;
    for key in &keys {
        let count = probe.read(key).await?.map(|stored| stored.record);
        same("a counter that racers raised", count, Some((RACERS * INCREMENTS).to_string()))?;
        probe.expect_history("its history", key, (1..=RACERS * INCREMENTS).rev()).await?;
    }
    Ok(())
}

const INCREMENTS: usize = 4;

/// A racer's view of one counter.
struct Counter {
    key: Key,
    version: Option<Version>,
    value: usize,
    increments: usize,
}

/// Adds [`INCREMENTS`] to each key's record, one at a time.
async fn count_up(probe: Probe, keys: Vec<Key>) -> Verdict {
    let new = |key| Counter { key, version: None, value: 0, increments: 0 };
    let mut counters: Vec<_> = keys.into_iter().map(new).collect();
    // Each attempt adds one, or learns of another racer's.
    for _ in 0..RACERS * INCREMENTS {
        let raise = |Counter { value, .. }: &Counter| Write {
            record: (value + 1).to_string(),
            ..appending([value + 1])
        };
        let writes: Vec<_> = counters.iter().map(raise).collect();
        let swaps =
            counters.iter().zip(&writes).map(|(at, write)| swap(&at.key, at.version, write));
        let results = probe.settle_in(0, swaps.collect()).await?;
        for ((counter, write), result) in counters.iter_mut().zip(&writes).zip(results) {
            counter.increments += usize::from(result == Done);
            let now = match result {
                Done => stored(write),
                Conflict(Some(now)) => now,
                other => return Err(Breach(format!("raising a counter gave {other:?}"))),
            };
            counter.version = Some(now.version);
            counter.value = now.record.parse().unwrap_or_default();
        }
        counters.retain(|counter| counter.increments < INCREMENTS);
    }
    ensure(counters.is_empty(), "a conflict reported a record that was already out of date")
}

pub(super) async fn a_dropped_call_does_no_harm(probe: Probe) -> Verdict {
    let (witness, known) = (probe.key("witness"), appending([7]));
    probe.put(&witness, &known).await?;
    for (key, polls) in probe.neighbours(4).iter().zip(1..) {
        let write = appending([1]);
        let batch = probe.batch(0, vec![swap(key, None, &write)]).await?;
        abandon(probe.store.swap(&batch), polls).await;
        same("a record after a dropped swap", probe.read(&witness).await?, Some(stored(&known)))?;

        abandon(probe.store.list("", None, 1), polls).await;
        abandon(probe.store.history(key, 1), polls).await;
        abandon(probe.store.sweep(), polls).await;
        probe.other().expect_history("a history after dropped calls", &witness, [7]).await?;

        // Either this overtakes the dropped write for good, or all of that write is there.
        let made = probe.settle(swap(key, None, &fresh())).await? != Done;
        probe.expect_history("the history of a dropped write", key, made.then_some(1)).await?;
    }
    Ok(())
}

/// Drops `call` once it has been polled that often, so at another await each time.
async fn abandon(call: impl Future, mut polls: usize) {
    let mut call = std::pin::pin!(call);
    let counted = std::future::poll_fn(|cx| {
        let finished = call.as_mut().poll(cx).is_ready();
        polls -= 1;
        if finished || polls == 0 { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    });
    let _ = timeout(Duration::from_secs(3), counted).await;
}
