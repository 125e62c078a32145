//! The log that the fault suite's workers share, one line of JSON an event.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::Path,
    time::Duration,
};

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// The machine's monotonic clock, which all processes share.
pub fn now() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).expect("read the clock").into()
}

/// Whose lock a run is under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum System {
    /// The Rust SDK, through two coordinators.
    Soloist,
    /// `SET NX PX`, straight to Redis.
    Plain,
}

/// What the workers compete for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Job {
    /// One at a time.
    Mutex,
    /// Two at a time.
    Semaphore,
    /// Once a second.
    Scheduled,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 3] = [Self::Mutex, Self::Semaphore, Self::Scheduled];
    /// How often a tick may be started.
    pub const ATTEMPTS: u32 = 2;

    /// How many may run at once.
    pub fn max_holders(self) -> u32 {
        if self == Self::Semaphore { 2 } else { 1 }
    }
}

/// How far a run has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Its lease was still good after `at`. So even a run that is killed or frozen has an end.
    Working,
    /// It was told to stop.
    Stopped,
    /// It has finished, and its release as a success is confirmed.
    Succeeded,
}

/// One event of one run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Whose lock it is.
    pub system: System,
    /// Which lock.
    pub job: Job,
    /// When the lock was asked for.
    pub asked: Duration,
    /// When the run started.
    pub started: Duration,
    /// Its fencing token.
    pub token: i64,
    /// In seconds since the Unix epoch.
    pub tick: Option<u64>,
    /// What happened.
    pub stage: Stage,
    /// When it did.
    pub at: Duration,
}

impl Entry {
    /// Adds it to the log in one write, so that no two lines mix.
    pub fn append_to(&self, path: &Path) {
        let line = serde_json::to_string(self).expect("an entry as JSON") + "\n";
        let file = File::options().append(true).open(path);
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("append to the journal");
    }

    /// The whole lines from `offset` on, which is moved past them.
    pub fn read_from(path: &Path, offset: &mut usize) -> Vec<Self> {
        let (mut file, mut bytes) = (File::open(path).expect("open the journal"), Vec::new());
        file.seek(SeekFrom::Start(*offset as u64)).expect("seek in the journal");
        file.read_to_end(&mut bytes).expect("read the journal");
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let lines =
            lines.filter(|line| line.ends_with(b"\n")).inspect(|line| *offset += line.len());
        lines.map(|line| serde_json::from_slice(line).expect("an entry")).collect()
    }
}
