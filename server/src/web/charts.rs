//! Where runs lie on a lock's two charts, in percent.

use std::time::Duration;

use super::wording::{RunText, When};
use crate::time::Time;

/// Further replicas share a lane.
const LANES: usize = 12;
/// Fewer bars than this do not grow wider.
const FEWEST_COLUMNS: usize = 30;

pub(super) struct Timeline<'a> {
    pub(super) lanes: Vec<(&'a str, Vec<Bar<'a>>)>,
    pub(super) start: When,
    pub(super) middle: When,
}

pub(super) struct Bar<'a> {
    pub(super) run: &'a RunText,
    pub(super) left: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

impl Bar<'_> {
    pub(super) fn middle(&self) -> f64 {
        self.left + self.width / 2.0
    }
}

impl<'a> Timeline<'a> {
    /// `runs` are newest first.
    pub(super) fn new(runs: &'a [RunText], now: Time) -> Option<Self> {
        let start = runs.iter().map(|run| run.began).min()?;
        let span = now.since(start);
        let mut lanes: Vec<(&str, Vec<Bar<'_>>)> = Vec::new();
        for run in runs {
            let has_lane = |name| lanes.iter().position(|(lane, _)| *lane == name);
            let name = Some(replica(run))
                .filter(|&name| lanes.len() < LANES || has_lane(name).is_some())
                .unwrap_or("(others)");
            let lane = has_lane(name).unwrap_or(lanes.len());
            if lane == lanes.len() {
                lanes.push((name, Vec::new()));
            }
            let left = percent(run.began.since(start), span);
            let width = percent(run.duration.unwrap_or_default(), span).max(0.3);
            lanes[lane].1.push(Bar { run, left, width, height: 100.0 });
        }
        // By name, so that lanes stay where they are when the page refreshes.
        lanes.sort_by_key(|(name, _)| (name.starts_with('('), *name));
        Some(Self { lanes, start: When::new(start, now), middle: When::new(start + span / 2, now) })
    }
}

/// A holder is `host:pid` by default, and under cron each run has a pid of its own.
fn replica(run: &RunText) -> &str {
    let holder = &*run.run.holder;
    match holder.rsplit_once(':') {
        _ if run.duration.is_none() => "(nobody)",
        _ if holder.is_empty() => "(unnamed)",
        Some((host, pid)) if pid.parse::<u32>().is_ok() => host,
        _ => holder,
    }
}

/// One bar a run, with the newest on the right.
pub(super) fn duration_bars(runs: &[RunText], longest: Duration) -> Vec<Bar<'_>> {
    let timed: Vec<_> = runs.iter().filter_map(|run| Some((run, run.duration?))).collect();
    let column = 100.0 / timed.len().max(FEWEST_COLUMNS) as f64;
    let bar = |(index, (run, duration))| Bar {
        run,
        left: 100.0 - column * (index as f64 + 0.9),
        width: column * 0.8,
        height: percent(duration, longest).max(2.0),
    };
    timed.into_iter().enumerate().map(bar).collect()
}

fn percent(part: Duration, whole: Duration) -> f64 {
    (100.0 * part.div_duration_f64(whole.max(Duration::from_micros(1)))).min(100.0)
}
