//! What the engine knows of one partition's time: its clock, its last loss and its last jump.
//!
//! The store reports losses. Jumps are noticed here and kept in a record of the engine's own, so
//! that a coordinator which starts after one still honours its grace.

use std::{sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::{
    Settings,
    clock::{Clock, Reading},
    in_time,
};
use crate::{
    key::Key,
    limits::SWAP_DEADLINE,
    locked,
    rules::{Context, Step},
    store::{Batch, BatchReply, Store, StoreError, Swap, SwapResult, Version, Write},
    time::Time,
};

pub(super) struct Timeline {
    partition: usize,
    step_key: Key,
    recovery_grace: Duration,
    retention: Duration,
    history_limit: usize,
    state: Mutex<State>,
}

struct State {
    clock: Clock,
    last_loss: Option<Time>,
    last_step: Option<Step>,
    /// The version of the record that holds the last step.
    step_version: Option<Version>,
    step_is_stored: bool,
}

impl Timeline {
    pub(super) async fn read(
        store: &dyn Store,
        partition: usize,
        settings: &Settings,
    ) -> Result<Self, StoreError> {
        let step_key = (0u32..)
            .map(|number| Key::new("", &format!("clock-{number}")))
            .find(|key| key.partition(store.partitions()) == partition)
            .expect("keys spread over every partition");
        let empty = Batch {
            partition,
            deadline: Time::default(),
            last_loss: None,
            history_limit: settings.history,
            swaps: Vec::new(),
        };
        let (reply, reading) = round_trip(store, &empty).await?;
        let timeline = Self {
            partition,
            step_key,
            recovery_grace: settings.recovery_grace,
            retention: settings.retention,
            history_limit: settings.history,
            state: Mutex::new(State {
                clock: Clock::new(reading),
                last_loss: reply.last_loss,
                last_step: None,
                step_version: None,
                step_is_stored: true,
            }),
        };

        // Only a check is sent, so the version goes unused.
        let context = timeline.context(Instant::now());
        let probe = timeline.batch(&context, vec![timeline.probe(Version(0))]);
        let (reply, reading) = round_trip(store, &probe).await?;
        timeline.observe(&reply, reading);
        match reply.results.first() {
            Some(result @ (SwapResult::Done | SwapResult::Conflict(_))) => {
                timeline.probed(&probe.swaps[0], result);
                Ok(timeline)
            }
            _ => Err(StoreError::new("it confirmed no read")),
        }
    }

    pub(super) fn context(&self, now: Instant) -> Context {
        let state = locked(&self.state);
        let (earliest, latest) = state.clock.bounds(now);
        Context {
            earliest,
            latest,
            last_loss: state.last_loss,
            last_step: state.last_step,
            recovery_grace: self.recovery_grace,
            retention: self.retention,
        }
    }

    /// A batch of swaps that were worked out in `context`.
    pub(super) fn batch(&self, context: &Context, swaps: Vec<Swap>) -> Batch {
        Batch {
            partition: self.partition,
            deadline: context.earliest + SWAP_DEADLINE,
            last_loss: context.last_loss,
            history_limit: self.history_limit,
            swaps,
        }
    }

    pub(super) fn observe(&self, reply: &BatchReply, reading: Reading) {
        let (partition, grace) = (self.partition, self.recovery_grace);
        let mut state = locked(&self.state);
        if let Some(jump) = state.clock.observe(reading) {
            state.last_step =
                Some(Step::new(jump.before, reading.time, jump.shift, state.last_step));
            state.step_is_stored = false;
            let seconds = jump.shift as f64 / 1e6;
            tracing::warn!(
                partition,
                seconds,
                ?grace,
                "the store's clock jumped: granting nothing during the grace"
            );
        }
        if state.last_loss != reply.last_loss {
            state.last_loss = reply.last_loss;
            // The record of the last jump may now be that of an earlier one.
            state.step_is_stored &= state.last_step.is_none();
            if let Some(at) = reply.last_loss {
                tracing::warn!(partition, %at, ?grace, "the store may have lost data: granting nothing during the grace");
            }
        }
    }

    pub(super) fn has_step_to_store(&self) -> bool {
        !locked(&self.state).step_is_stored
    }

    /// Stores a step that was noticed here, or else looks for one that another coordinator stored.
    pub(super) fn probe(&self, version: Version) -> Swap {
        let state = locked(&self.state);
        let step = state.last_step.filter(|_| !state.step_is_stored);
        let write = step.and_then(|step| serde_json::to_string(&step).ok()).map(|record| Write {
            version,
            record,
            keep_until: None,
            clear_history: false,
            append_history: Vec::new(),
        });
        Swap { key: self.step_key.clone(), expected: state.step_version, write }
    }

    pub(super) fn probed(&self, probe: &Swap, result: &SwapResult) {
        let decode = |record: &str| serde_json::from_str::<Step>(record).ok();
        let mut state = locked(&self.state);
        match (result, &probe.write) {
            (SwapResult::Done, Some(write)) => {
                state.step_version = Some(write.version);
                state.step_is_stored = decode(&write.record) == state.last_step;
            }
            (SwapResult::Conflict(Some(stored)), _) => {
                state.step_version = Some(stored.version);
                if state.step_is_stored {
                    state.last_step = decode(&stored.record).or(state.last_step);
                }
            }
            // The store has lost the record.
            (SwapResult::Conflict(None), _) => {
                state.step_version = None;
                state.step_is_stored = state.last_step.is_none();
            }
            _ => {}
        }
    }
}

pub(super) async fn round_trip(
    store: &dyn Store,
    batch: &Batch,
) -> Result<(BatchReply, Reading), StoreError> {
    let sent = Instant::now();
    let reply = in_time(store.swap(batch)).await?;
    if reply.results.len() != batch.swaps.len() {
        return Err(StoreError::new("its reply does not have one result for each swap"));
    }
    let reading = Reading { sent, received: Instant::now(), time: reply.now };
    Ok((reply, reading))
}
