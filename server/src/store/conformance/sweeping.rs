//! `Store::sweep`.

use super::probe::{Breach, MINUTE, Probe, Verdict, appending, fresh, same, stored, swap};
use crate::store::{
    SwapResult::{Conflict, Done},
    Time, Write,
};

fn kept_until(keep_until: Option<Time>) -> Write {
    Write { keep_until, ..appending([1]) }
}

/// Sweeps until the store says that nothing more is due.
async fn drain(probe: &Probe) -> Verdict {
    for _ in 0..10_000 {
        if !probe.store.sweep().await? {
            return Ok(());
        }
    }
    Err(Breach("sweeps never stop saying that more is due".into()))
}

/// Finishes any round of sweeping that an earlier check began, and gives a time that has passed.
async fn begin(probe: &Probe) -> Verdict<Time> {
    drain(probe).await?;
    Ok(probe.now().await? - MINUTE)
}

pub(super) async fn a_sweep_removes_only_what_is_due(probe: Probe) -> Verdict {
    let past = Some(begin(&probe).await?);
    let future = Some(probe.now().await? + 10 * MINUTE);
    let cases = [
        ("due", vec![past], false),
        ("kept for good", vec![None], true),
        ("not due", vec![future], true),
        ("due at the end of time", vec![Some(Time::from_micros(i64::MAX))], true),
        ("put off", vec![past, future], true),
        ("reprieved", vec![past, None], true),
        ("brought forward", vec![future, past], false),
        ("retired", vec![None, past], false),
    ];
    for (name, times, _) in &cases {
        for &time in times {
            probe.other().put(&probe.key(name), &kept_until(time)).await?;
        }
    }
    drain(&probe).await?;
    let listed = probe.keys("").await?;
    for (name, times, stays) in cases {
        let (key, what) = (probe.key(name), format!("whether a record that is {name} stays"));
        same(&what, probe.read(&key).await?.is_some(), stays)?;
        same(&format!("{what} listed"), listed.contains(&key), stays)?;
        let history = vec![1; if stays { times.len() } else { 0 }];
        probe.expect_history(&format!("the history of one that is {name}"), &key, history).await?;
    }

    // A record that one sweep spared must not be forgotten by the next.
    let reprieved = probe.key("reprieved");
    probe.put(&reprieved, &kept_until(past)).await?;
    drain(&probe).await?;
    probe.expect("a record that fell due after a sweep", &reprieved, None).await
}

pub(super) async fn a_swept_key_starts_afresh(probe: Probe) -> Verdict {
    let (key, old, new) =
        (probe.key("job"), kept_until(Some(begin(&probe).await?)), appending([2]));
    probe.other().put(&key, &old).await?;
    drain(&probe).await?;
    let stale = swap(&key, Some(old.version), &fresh());
    same("replacing a swept record", probe.other().settle(stale.clone()).await?, Conflict(None))?;

    probe.make(vec![swap(&key, None, &new)]).await?;
    let result = probe.other().settle(stale).await?;
    same("a version from before the sweep", result, Conflict(Some(stored(&new))))?;
    probe.expect_history("the history of a reused key", &key, [2]).await
}

pub(super) async fn a_sweep_says_when_more_is_due(probe: Probe) -> Verdict {
    let due = Write { keep_until: Some(begin(&probe).await?), ..fresh() };
    probe.make(probe.neighbours(1100).iter().map(|key| swap(key, None, &due)).collect()).await?;
    drain(&probe).await?;
    same("due records left when no more were said to be", probe.keys("").await?.len(), 0)
}

pub(super) async fn a_sweep_spares_a_record_written_meanwhile(probe: Probe) -> Verdict {
    let (past, writer) = (begin(&probe).await?, probe.other());
    for keys in probe.neighbours(100).chunks(10) {
        let (due, kept) = (kept_until(Some(past)), appending([2]));
        writer.make(keys.iter().map(|key| swap(key, None, &due)).collect()).await?;
        let rewrite = async {
            let mut results = Vec::new();
            for key in keys {
                results.push(writer.settle(swap(key, Some(due.version), &kept)).await?);
            }
            Verdict::Ok(results)
        };
        let ((), results) = tokio::try_join!(drain(&probe), rewrite)?;
        for (key, result) in keys.iter().zip(results) {
            let (record, history) = if result == Done { (Some(&kept), 2) } else { (None, 0) };
            probe.expect("a record rewritten during a sweep", key, record).await?;
            probe.expect_history("its history", key, (1..=history).rev()).await?;
        }
    }
    Ok(())
}
