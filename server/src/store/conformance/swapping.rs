//! `Store::swap`, one call at a time.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::probe::{MINUTE, Probe, Verdict, appending, confirm, ensure, fresh, same, stored, swap};
use crate::store::{
    Batch,
    SwapResult::{Conflict, Done, Rejected},
    Time, Version, Write,
};

/// 2020 to 2200. Any other unit or epoch falls outside.
const PLAUSIBLE: std::ops::Range<i64> = 1_577_836_800_000_000..7_258_118_400_000_000;
/// Allows for a clock that counts in milliseconds, or is being slewed.
const SLACK: Duration = Duration::from_millis(20);

pub(super) async fn the_clock_runs_in_microseconds(probe: Probe) -> Verdict {
    let (partitions, other) = (probe.store.partitions(), probe.other());
    ensure(partitions >= 1, "there are no partitions")?;
    same("the other handle's partitions", other.store.partitions(), partitions)?;

    let mut readings = Vec::new();
    for partition in 0..partitions {
        readings.push((Instant::now(), probe.ping(partition).await?.now, Instant::now()));
    }
    sleep(10 * SLACK).await;
    for (partition, (asked, first, answered)) in readings.into_iter().enumerate() {
        ensure(PLAUSIBLE.contains(&first.as_micros()), &format!("the clock reads {first}"))?;
        let least = answered.elapsed();
        let passed = other.ping(partition).await?.now.since(first);
        let most = asked.elapsed();
        ensure(
            least <= passed + SLACK && passed <= most + SLACK,
            &format!("the clock moved {passed:?} while {least:?} to {most:?} passed"),
        )?;
    }
    Ok(())
}

pub(super) async fn a_write_needs_the_expected_version(probe: Probe) -> Verdict {
    let (key, first, second, loser) = (probe.key("job"), fresh(), fresh(), fresh());
    let result = probe.settle(swap(&key, Some(first.version), &loser)).await?;
    same("replacing a record that is not there", result, Conflict(None))?;

    probe.make(vec![swap(&key, None, &first)]).await?;
    probe.make(vec![swap(&key, Some(first.version), &second)]).await?;
    for expected in [None, Some(first.version), Some(loser.version)] {
        let result = probe.settle(swap(&key, expected, &loser)).await?;
        same("a write with the wrong version", result, Conflict(Some(stored(&second))))?;
    }
    probe.expect("the record after conflicts", &key, Some(&second)).await
}

pub(super) async fn a_check_confirms_and_changes_nothing(probe: Probe) -> Verdict {
    let (key, write, wrong) = (probe.key("job"), appending([1]), Some(fresh().version));
    same("confirming no record", probe.settle(confirm(&key, None)).await?, Done)?;
    same("confirming a missing record", probe.settle(confirm(&key, wrong)).await?, Conflict(None))?;
    same("the listing after checks", probe.keys("").await?, Vec::new())?;

    probe.put(&key, &write).await?;
    same("the right version", probe.settle(confirm(&key, Some(write.version))).await?, Done)?;
    let result = probe.settle(confirm(&key, wrong)).await?;
    same("a wrong version", result, Conflict(Some(stored(&write))))?;
    probe.expect("the record after checks", &key, Some(&write)).await?;
    probe.expect_history("the history after checks", &key, [1]).await
}

pub(super) async fn swaps_in_a_batch_are_independent(probe: Probe) -> Verdict {
    let (keys, old, new) = (probe.neighbours(6), fresh(), fresh());
    probe.make(keys[..4].iter().map(|key| swap(key, None, &old)).collect()).await?;
    let cases = [
        (swap(&keys[0], None, &new), Conflict(Some(stored(&old))), Some(&old)),
        (swap(&keys[1], Some(old.version), &new), Done, Some(&new)),
        (confirm(&keys[2], Some(new.version)), Conflict(Some(stored(&old))), Some(&old)),
        (confirm(&keys[3], Some(old.version)), Done, Some(&old)),
        (swap(&keys[4], Some(old.version), &new), Conflict(None), None),
        (swap(&keys[5], None, &new), Done, Some(&new)),
    ];
    let results = probe.settle_in(0, cases.iter().map(|case| case.0.clone()).collect()).await?;
    for ((swap, wanted, left), result) in cases.into_iter().zip(results) {
        same("a result in a mixed batch", result, wanted)?;
        probe.expect("a record after a mixed batch", &swap.key, left).await?;
    }
    Ok(())
}

pub(super) async fn a_late_write_is_rejected(probe: Probe) -> Verdict {
    let (keys, old, late) = (probe.neighbours(2), fresh(), appending([1]));
    probe.put(&keys[0], &old).await?;
    let swaps = vec![swap(&keys[0], Some(old.version), &late), swap(&keys[1], None, &late)];
    let batch = Batch { deadline: probe.now().await?, ..probe.batch(0, swaps).await? };
    sleep(SLACK).await;

    same("late writes", probe.send(&batch).await?.results, vec![Rejected, Rejected])?;
    probe.expect("a record after a late write", &keys[0], Some(&old)).await?;
    probe.expect("a new key after a late write", &keys[1], None).await?;
    probe.expect_history("the history after a late write", &keys[0], []).await
}

/// This bites only on a store that reports a loss, so run the suite again after causing one.
pub(super) async fn a_batch_must_know_of_the_last_loss(probe: Probe) -> Verdict {
    for partition in 0..probe.store.partitions() {
        let (one, other) = (probe.ping(partition).await?, probe.other().ping(partition).await?);
        same("the loss that the other handle reports", other.last_loss, one.last_loss)?;
    }
    let Some(loss) = probe.ping(0).await?.last_loss else { return Ok(()) };

    let keys = probe.neighbours(2);
    for last_loss in [None, Some(loss - MINUTE), Some(Time::from_micros(loss.as_micros() + 1))] {
        let swaps = vec![swap(&keys[0], None, &fresh()), confirm(&keys[1], None)];
        let reply = probe.send(&Batch { last_loss, ..probe.batch(0, swaps).await? }).await?;
        same("swaps that know of another loss", reply.results, vec![Rejected, Rejected])?;
        same("the loss reported with them", reply.last_loss, Some(loss))?;
    }
    probe.expect("a record after a rejected write", &keys[0], None).await
}

pub(super) async fn versions_keep_all_64_bits(probe: Probe) -> Verdict {
    let key = probe.key("job");
    for version in [i64::MAX, i64::MIN, (1 << 53) + 1, -1, 0] {
        let write = Write { version: Version(version), ..fresh() };
        probe.put(&key, &write).await?;
        for expected in [Some(Version(version ^ 1)), None] {
            let result = probe.settle(swap(&key, expected, &fresh())).await?;
            same("a write that expects a nearby version", result, Conflict(Some(stored(&write))))?;
        }
    }
    Ok(())
}

pub(super) async fn records_come_back_byte_for_byte(probe: Probe) -> Verdict {
    let text = r#" {"z":1.0,"a":1e3, "z":9007199254740993,"s":"\u0000\n\\\"' $1 %s 任务🎻\/"} "#;
    let write = Write { record: text.into(), append_history: vec![text.into()], ..fresh() };
    let key = probe.key("job");
    probe.put(&key, &write).await?;
    probe.expect("the record in a conflict", &key, Some(&write)).await?;
    same("the history", probe.store.history(&key, 10).await?, vec![text.into()])?;
    let listed = probe.store.list(key.as_str(), None, 10).await?;
    same("the record in a listing", listed, vec![(key, stored(&write))])
}

fn padded(bytes: usize) -> Write {
    let noise = (0..bytes.saturating_sub(2)).map(|_| char::from(rand::random_range(b'a'..=b'z')));
    Write { record: format!("\"{}\"", noise.collect::<String>()), ..appending([1]) }
}

pub(super) async fn a_big_record_fits(probe: Probe) -> Verdict {
    let (keys, big) = (probe.neighbours(2), padded(probe.options.max_record_bytes));
    probe.make(keys.iter().map(|key| swap(key, None, &big)).collect()).await?;
    probe.expect("a big record", &keys[1], Some(&big)).await?;
    probe.expect_history("the history of a big record", &keys[1], [1]).await?;
    same("the listing of big records", &probe.keys("").await?, &keys)?;
    probe.make(keys.iter().map(|key| swap(key, Some(big.version), &fresh())).collect()).await
}

pub(super) async fn a_big_batch_fits(probe: Probe) -> Verdict {
    let (keys, write) = (probe.neighbours(1000), padded(1200.min(probe.options.max_record_bytes)));
    let swaps: Vec<_> = keys.iter().map(|key| swap(key, None, &write)).collect();
    probe.make(swaps.clone()).await?;
    let results = probe.settle_in(0, swaps).await?;
    same("the same batch again", results, vec![Conflict(Some(stored(&write))); keys.len()])?;

    let due = Write { keep_until: Some(Time::default()), ..fresh() };
    probe.make(keys.iter().map(|key| swap(key, Some(write.version), &due)).collect()).await
}
