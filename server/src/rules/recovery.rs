//! Restoring a lease that the store has lost, from its holder's copy.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Denial, Outcome, Text, Turn,
    holding::Ending,
    record::{Lease, is_default, to_json},
};
use crate::{
    limits::{COUNT, LABEL_BYTES, MAX_DURATION, MAX_TTL, MIN_TTL, TEXT_BYTES},
    time::{Time, micros},
};

/// A caller's word that it holds a lease.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub(crate) id: Text,
    /// `None` unless the caller passed its lease back whole.
    pub(crate) copy: Option<LeaseCopy>,
}

/// Input like any other: nothing in it is checked until a recovery needs it.
#[derive(Clone, Debug)]
pub(crate) struct LeaseCopy {
    pub(crate) token: i64,
    pub(crate) granted_at: Time,
    pub(crate) expires_at: Time,
    pub(crate) tick: Option<Time>,
    pub(crate) attempt: u32,
    pub(crate) notes: Vec<u8>,
}

/// The lease's terms that a grant shows no field for. Clients carry these across upgrades, so
/// fields may only be added. Names are short because every call carries them.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Notes {
    ttl: i64,
    /// What the copy promised, where that is more than the ttl.
    #[serde(skip_serializing_if = "is_default")]
    left: i64,
    #[serde(rename = "n")]
    max_holders: u32,
    #[serde(rename = "by", skip_serializing_if = "str::is_empty")]
    holder: Text,
    #[serde(skip_serializing_if = "str::is_empty")]
    note: Text,
    #[serde(rename = "min", skip_serializing_if = "Option::is_none")]
    min_hold_until: Option<Time>,
    #[serde(rename = "max", skip_serializing_if = "Option::is_none")]
    max_hold_until: Option<Time>,
    #[serde(rename = "log", skip_serializing_if = "is_default")]
    keep_history: bool,
    #[serde(rename = "cron", skip_serializing_if = "str::is_empty")]
    schedule: Text,
    #[serde(rename = "tz", skip_serializing_if = "str::is_empty")]
    time_zone: Text,
    /// No further attempt at the tick may follow this one unasked.
    #[serde(skip_serializing_if = "is_default")]
    closed: bool,
}

impl Notes {
    fn promised(&self) -> i64 {
        self.ttl.max(self.left)
    }

    fn are_possible(&self, now: Time) -> bool {
        let labels = [&self.holder, &self.schedule, &self.time_zone];
        let holds = [self.min_hold_until, self.max_hold_until];
        self.ttl >= micros(MIN_TTL)
            && self.promised() <= micros(MAX_TTL)
            && (1..=COUNT).contains(&self.max_holders)
            && labels.iter().all(|label| label.len() <= LABEL_BYTES)
            && self.note.len() <= TEXT_BYTES
            && holds.iter().all(|until| *until <= Some(now + MAX_DURATION))
    }
}

impl Turn<'_> {
    pub(super) fn restore_notes(&self, lease: &Lease, valid_for: Duration) -> Vec<u8> {
        let job = self.record.job.as_ref().filter(|_| lease.tick.is_some());
        let notes = Notes {
            ttl: lease.ttl,
            left: Some(micros(valid_for.min(MAX_TTL)))
                .filter(|&left| left > lease.ttl)
                .unwrap_or(0),
            max_holders: lease.max_holders,
            holder: lease.holder.clone(),
            note: lease.note.clone(),
            min_hold_until: lease.min_hold_until,
            max_hold_until: lease.max_hold_until,
            keep_history: lease.keep_history,
            schedule: job.map(|job| job.schedule.clone()).unwrap_or_default(),
            time_zone: job.map(|job| job.time_zone.clone()).unwrap_or_default(),
            closed: job.and_then(|job| job.tick.as_ref()).is_some_and(|state| state.closed),
        };
        to_json(&notes).into_bytes()
    }

    /// Finds the claimed lease if it is live, restoring it first if a recovery allows.
    pub(super) fn live_lease(&mut self, claim: &Claim) -> Result<Option<usize>, Denial> {
        let listed = self.index_of(&claim.id);
        let is_live = |&index: &usize| !self.now.has_passed(self.record.leases[index].expires_at);
        let mut live = listed.filter(is_live);

        if live.is_none()
            && self.now.recovering()
            && let Some(copy) = &claim.copy
            && let Some((lease, notes)) = self.lease_from(&claim.id, copy)?
        {
            match listed {
                // The record has only missed some renewals.
                Some(index) => self.record.leases[index].expires_at = lease.expires_at,
                None => self.restore(lease, &notes),
            }
            live = self.index_of(&claim.id);
        }
        Ok(live)
    }

    /// A holder that is still at work has the latest attempt, whatever the store forgot. A release
    /// shows no such thing: it may be a repeat, and a later attempt may have succeeded meanwhile.
    pub(super) fn vouch_for_tick(&mut self, tick: Option<Time>) {
        let last_loss = self.now.last_loss;
        if let Some(state) = self.state_of_mut(tick).filter(|state| !state.closed) {
            state.vouched_after = last_loss;
        }
    }

    /// The lease that `copy` describes, on the present clock, unless it has expired.
    fn lease_from(&self, id: &Text, copy: &LeaseCopy) -> Result<Option<(Lease, Notes)>, Denial> {
        let now = self.now;
        let step =
            now.last_step.filter(|step| !now.has_passed(step.noticed_at + now.recovery_grace));
        let step_back = step.map_or(0, |step| step.shift.min(0));
        // The furthest that any clock which had a hand in the copy can have got.
        let horizon = now.latest.shifted(-step_back) + now.failover_slack();

        let notes = (serde_json::from_slice::<Notes>(&copy.notes).ok())
            .filter(|notes| notes.are_possible(horizon))
            .ok_or(Denial::ImpossibleLease("lease.restore"))?;
        // A long job can date from before a jump back whose grace is over.
        let latest_grant = horizon.max(now.token_time() + now.failover_slack());
        let checks = [
            ("lease.fencing_token", (1..=latest_grant.as_micros()).contains(&copy.token)),
            ("lease.expire_time", copy.expires_at <= horizon.shifted(notes.promised())),
            ("lease.grant_time", copy.granted_at <= latest_grant),
            ("lease.tick_time", copy.tick <= Some(latest_grant)),
            ("lease.attempt", (1..u32::MAX / 2).contains(&copy.attempt)),
        ];
        if let Some((field, _)) = checks.into_iter().find(|(_, is_possible)| !is_possible) {
            return Err(Denial::ImpossibleLease(field));
        }

        let issued_at = copy.expires_at.shifted(-notes.promised());
        let shift = match step {
            Some(step) if step.jumped_ahead_after(issued_at) => step.shift,
            Some(step) if step.shift < 0 && issued_at > now.latest => step.shift,
            _ => 0,
        };
        let lease = Lease {
            id: id.clone(),
            token: copy.token,
            holder: notes.holder.clone(),
            note: notes.note.clone(),
            granted_at: copy.granted_at,
            expires_at: copy.expires_at.shifted(shift).min(now.latest.shifted(notes.promised())),
            ttl: notes.ttl,
            max_holders: notes.max_holders,
            min_hold_until: notes.min_hold_until.map(|until| until.shifted(shift)),
            max_hold_until: notes.max_hold_until.map(|until| until.shifted(shift)),
            keep_history: notes.keep_history,
            tick: copy.tick,
            attempt: copy.attempt,
            claimed: true,
            ..Lease::default()
        };
        Ok((!now.has_passed(lease.expires_at)).then_some((lease, notes)))
    }

    fn restore(&mut self, lease: Lease, notes: &Notes) {
        let restorable_above = self.record.restorable_above.unwrap_or(self.record.token);
        let latest_tick = self.latest_granted().map(|state| state.time);
        let has_ended = lease.token <= restorable_above
            || self.tombstone(&lease.id).is_some()
            || (lease.tick.is_some() && lease.tick < latest_tick);
        if has_ended {
            return;
        }
        self.record.restorable_above = Some(restorable_above);
        if !self.make_room_for(&lease) {
            return;
        }
        if let Some(tick) = lease.tick {
            let state = self.enter_tick(tick, &notes.schedule, &notes.time_zone);
            state.attempts = state.attempts.max(lease.attempt);
            state.holder = lease.holder.clone();
            state.closed |= notes.closed;
        }
        self.record.token = self.record.token.max(lease.token);
        self.record.used_at = self.record.used_at.max(Some(self.now.latest));
        let index = self.record.leases.partition_point(|other| other.token < lease.token);
        self.record.leases.insert(index, lease);
    }

    /// Ends the lowest tokens until `newcomer` fits. Returns false if it is the next to go.
    fn make_room_for(&mut self, newcomer: &Lease) -> bool {
        loop {
            let leases = &self.record.leases;
            let limits = leases.iter().map(|lease| lease.max_holders);
            if leases.len() < limits.fold(newcomer.max_holders, u32::min) as usize {
                return true;
            }
            if newcomer.token <= leases[0].token {
                return false;
            }
            let message = "the store lost this lease's end: a later lease was restored".into();
            self.end_lease(0, Ending::new(Outcome::Lost, message, self.now.latest));
        }
    }
}
