//! Times as people read them. "Now" is always the store's, so a wrong local clock misleads nobody.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

pub(crate) fn from_proto(time: Option<prost_types::Timestamp>) -> Option<Timestamp> {
    time.and_then(|time| Timestamp::new(time.seconds, time.nanos).ok())
}

/// At most two units, rounded down: `340ms`, `12s`, `3m20s`, `14m`, `2h5m`, `6d`.
pub(crate) fn roughly(duration: Duration) -> String {
    const UNITS: [(u64, &str); 4] = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];
    let seconds = duration.as_secs();
    let mut units = UNITS.into_iter().skip_while(|(size, _)| seconds < *size);
    let Some((size, unit)) = units.next() else {
        return format!("{}ms", duration.as_millis());
    };
    let (whole, rest) = (seconds / size, seconds % size);
    match units.next() {
        Some((small, small_unit)) if whole < 10 && rest >= small => {
            format!("{whole}{unit}{}{small_unit}", rest / small)
        }
        _ => format!("{whole}{unit}"),
    }
}

/// The time from `start` to `end`, or zero if they are the other way round.
pub(crate) fn between(start: Timestamp, end: Timestamp) -> String {
    roughly(end.duration_since(start).try_into().unwrap_or_default())
}

/// `in 12s`, or `3m ago`.
pub(crate) fn relative(time: Timestamp, now: Timestamp) -> String {
    if time > now {
        format!("in {}", between(now, time))
    } else {
        format!("{} ago", between(time, now))
    }
}

/// To the second, in the user's own time zone.
pub(crate) fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%F %T %Z").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_show_at_most_two_units() {
        let millis = [0, 999, 1_000, 59_999, 60_000, 200_000, 850_000, 7_500_000, 90_000_000];
        let shown = millis.map(|millis| roughly(Duration::from_millis(millis)));
        assert_eq!(shown, ["0ms", "999ms", "1s", "59s", "1m", "3m20s", "14m", "2h5m", "1d1h"]);
    }

    #[test]
    fn relative_times_say_which_side_of_now_they_are_on() {
        let at = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(relative(at(112), at(100)), "in 12s");
        assert_eq!(relative(at(40), at(100)), "1m ago");
    }
}
