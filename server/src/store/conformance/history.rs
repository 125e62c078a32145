//! A key's capped history.

use super::probe::{Probe, Verdict, appending, entries, fresh, same, swap};
use crate::store::Write;

pub(super) async fn history_is_newest_first(probe: Probe) -> Verdict {
    let key = probe.key("job");
    probe.expect_history("the history of an unknown key", &key, []).await?;
    // Past 9, so that numbers sorted as text show, and with a repeat, so that a set shows.
    for write in [appending(1..=9), fresh(), appending([10, 11, 11])] {
        probe.put(&key, &write).await?;
    }
    let all = [11].into_iter().chain((1..=11).rev());
    probe.expect_history("the whole history", &key, all).await?;
    same("the newest three", probe.store.history(&key, 3).await?, entries([11, 11, 10]))?;
    same("the newest none", probe.store.history(&key, 0).await?, Vec::new())
}

pub(super) async fn history_is_capped(mut probe: Probe) -> Verdict {
    let key = probe.key("job");
    let steps = [
        (3, 1..=2, 1..=2),
        (3, 3..=4, 2..=4),
        (3, 5..=9, 7..=9),
        (1, 10..=10, 10..=10),
        (1000, 11..=1010, 11..=1010),
        (2, 1011..=1011, 1010..=1011),
    ];
    for (limit, appended, kept) in steps {
        probe.history_limit = limit;
        probe.put(&key, &appending(appended)).await?;
        probe.expect_history(&format!("a history capped at {limit}"), &key, kept.rev()).await?;
    }
    Ok(())
}

pub(super) async fn history_can_be_cleared(probe: Probe) -> Verdict {
    let key = probe.key("job");
    let clearing = |write| Write { clear_history: true, ..write };
    let steps = [
        (clearing(fresh()), vec![]),
        (appending([1, 2]), vec![2, 1]),
        (clearing(appending([3])), vec![3]),
        (clearing(fresh()), vec![]),
        (appending([4]), vec![4]),
    ];
    for (write, left) in steps {
        probe.put(&key, &write).await?;
        probe.expect_history("the history", &key, left).await?;
    }
    Ok(())
}

pub(super) async fn history_changes_only_with_its_record(probe: Probe) -> Verdict {
    let (key, missing) = (probe.key("job"), probe.key("missing"));
    probe.put(&key, &appending([1])).await?;
    let loser = Write { clear_history: true, ..appending([2]) };
    probe.settle(swap(&key, None, &loser)).await?;
    probe.settle(swap(&missing, Some(fresh().version), &loser)).await?;
    probe.expect_history("the history after a conflict", &key, [1]).await?;
    probe.expect_history("a missing key's history after a conflict", &missing, []).await
}
