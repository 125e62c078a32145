//! How checks talk to a store, and say what is wrong with it.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc, time::Duration};

use super::Options;
use crate::store::{
    Batch, BatchReply, Key, Store, StoreError, Stored, Swap, SwapResult, Time, Version, Write,
};

/// A store may reject a swap that lost a race, but not forever.
const ATTEMPTS: usize = 100;
const DEADLINE: Duration = Duration::from_secs(10);
pub(super) const MINUTE: Duration = Duration::from_secs(60);

/// How the store broke its contract.
pub(super) struct Breach(pub(super) String);

pub(super) type Verdict<T = ()> = Result<T, Breach>;

impl From<StoreError> for Breach {
    fn from(error: StoreError) -> Self {
        Self(format!("a call failed: {error}"))
    }
}

pub(super) fn ensure(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(Breach(otherwise.into())) }
}

pub(super) fn same<T: PartialEq + Debug>(what: &str, got: T, wanted: T) -> Verdict {
    if got == wanted {
        return Ok(());
    }
    let (got, wanted) = (format!("{got:?}"), format!("{wanted:?}"));
    // Values can be megabytes long, so show them from just before they differ.
    let alike = got.chars().zip(wanted.chars()).take_while(|(got, wanted)| got == wanted).count();
    let excerpt =
        |text: &str| -> String { text.chars().skip(alike.saturating_sub(100)).take(300).collect() };
    Err(Breach(format!("{what}: got {}, wanted {}", excerpt(&got), excerpt(&wanted))))
}

/// A write with a new version and a record that is like no other.
pub(super) fn fresh() -> Write {
    let version: i64 = rand::random();
    Write::new(Version(version), format!(r#"{{"written":"{version}"}}"#))
}

/// A [`fresh`] write that appends the numbered [`entries`].
pub(super) fn appending(numbers: impl IntoIterator<Item = usize>) -> Write {
    Write { append_history: entries(numbers), ..fresh() }
}

pub(super) fn entries(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    numbers.into_iter().map(|number| format!(r#"{{"run":{number}}}"#)).collect()
}

pub(super) fn stored(write: &Write) -> Stored {
    Stored::new(write.version, write.record.clone())
}

pub(super) fn swap(key: &Key, expected: Option<Version>, write: &Write) -> Swap {
    Swap::new(key.clone(), expected, Some(write.clone()))
}

pub(super) fn confirm(key: &Key, expected: Option<Version>) -> Swap {
    Swap::new(key.clone(), expected, None)
}

/// One check's access to the store, in a namespace of its own.
#[derive(Clone)]
pub(super) struct Probe {
    pub(super) store: Arc<dyn Store>,
    other: Arc<dyn Store>,
    pub(super) options: Options,
    pub(super) namespace: String,
    pub(super) history_limit: usize,
}

impl Probe {
    pub(super) fn new(store: Arc<dyn Store>, other: Arc<dyn Store>, options: Options) -> Self {
        // As long as a namespace can be, so that the longest key is tried.
        let namespace = format!("conformance-{:052x}", rand::random::<u128>());
        Self { store, other, options, namespace, history_limit: 100 }
    }

    /// The same, through the other handle.
    pub(super) fn other(&self) -> Self {
        Self { store: Arc::clone(&self.other), other: Arc::clone(&self.store), ..self.clone() }
    }

    pub(super) fn key(&self, name: &str) -> Key {
        Key::new(&self.namespace, name)
    }

    pub(super) fn partition(&self, key: &Key) -> usize {
        key.partition(self.store.partitions())
    }

    /// Keys of partition 0, in order, which can therefore share a batch.
    pub(super) fn neighbours(&self, count: usize) -> Vec<Key> {
        let keys = (0_u32..).map(|number| self.key(&format!("{number:09}")));
        keys.filter(|key| self.partition(key) == 0).take(count).collect()
    }

    pub(super) async fn send(&self, batch: &Batch) -> Verdict<BatchReply> {
        let reply = self.store.swap(batch).await?;
        same("the number of results", reply.results.len(), batch.swaps.len())?;
        Ok(reply)
    }

    /// Sends an empty batch.
    pub(super) async fn ping(&self, partition: usize) -> Verdict<BatchReply> {
        self.send(&Batch { partition, ..Batch::new(Time::default(), Vec::new()) }).await
    }

    pub(super) async fn now(&self) -> Verdict<Time> {
        Ok(self.ping(0).await?.now)
    }

    /// A batch as the engine would make it now.
    pub(super) async fn batch(&self, partition: usize, swaps: Vec<Swap>) -> Verdict<Batch> {
        let BatchReply { now, last_loss, .. } = self.ping(partition).await?;
        let history_limit = self.history_limit;
        Ok(Batch { partition, last_loss, history_limit, ..Batch::new(now + DEADLINE, swaps) })
    }

    /// Sends swaps of one partition, in key order, until each is done or in conflict.
    pub(super) async fn settle_in(
        &self,
        partition: usize,
        swaps: Vec<Swap>,
    ) -> Verdict<Vec<SwapResult>> {
        let mut results = vec![SwapResult::Rejected; swaps.len()];
        for _ in 0..ATTEMPTS {
            let open: Vec<_> =
                (0..swaps.len()).filter(|&at| results[at] == SwapResult::Rejected).collect();
            if open.is_empty() {
                return Ok(results);
            }
            let again = open.iter().map(|&at| swaps[at].clone()).collect();
            let reply = self.send(&self.batch(partition, again).await?).await?;
            for (at, result) in open.into_iter().zip(reply.results) {
                ensure(result != SwapResult::Unknown, "a swap ended as Unknown with no fault")?;
                results[at] = result;
            }
        }
        Err(Breach(format!("a timely swap was rejected {ATTEMPTS} times in a row")))
    }

    pub(super) async fn settle(&self, swap: Swap) -> Verdict<SwapResult> {
        Ok(self.settle_in(self.partition(&swap.key), vec![swap]).await?.remove(0))
    }

    /// Makes swaps, of any partitions and in any order, that must all succeed.
    pub(super) async fn make(&self, swaps: Vec<Swap>) -> Verdict {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for swap in swaps {
            batches.entry(self.partition(&swap.key)).or_default().push(swap);
        }
        for (partition, mut swaps) in batches {
            swaps.sort_by(|a, b| a.key.cmp(&b.key));
            for result in self.settle_in(partition, swaps).await? {
                same("a swap that expects what is stored", result, SwapResult::Done)?;
            }
        }
        Ok(())
    }

    /// Replaces whatever the key holds.
    pub(super) async fn put(&self, key: &Key, write: &Write) -> Verdict {
        let expected = self.read(key).await?.map(|stored| stored.version);
        self.make(vec![swap(key, expected, write)]).await
    }

    /// Reads as the engine does: by expecting nothing, and looking at the conflict.
    pub(super) async fn read(&self, key: &Key) -> Verdict<Option<Stored>> {
        match self.settle(confirm(key, None)).await? {
            SwapResult::Done => Ok(None),
            SwapResult::Conflict(Some(stored)) => Ok(Some(stored)),
            other => Err(Breach(format!("expecting no record gave {other:?}"))),
        }
    }

    /// Demands that the other handle finds `write` stored.
    pub(super) async fn expect(&self, what: &str, key: &Key, write: Option<&Write>) -> Verdict {
        same(what, self.other().read(key).await?, write.map(stored))
    }

    /// Demands that the other handle finds these [`entries`], newest first.
    pub(super) async fn expect_history(
        &self,
        what: &str,
        key: &Key,
        numbers: impl IntoIterator<Item = usize>,
    ) -> Verdict {
        same(what, self.other.history(key, 1000).await?, entries(numbers))
    }

    /// Every key of this check that starts with `prefix`.
    pub(super) async fn keys(&self, prefix: &str) -> Verdict<Vec<Key>> {
        let listed = self.store.list(self.key(prefix).as_str(), None, 10_000).await?;
        Ok(listed.into_iter().map(|(key, _)| key).collect())
    }
}
