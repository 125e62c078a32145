use std::time::Duration;

use soloist_schedule::{format_duration, parse_duration};

#[test]
fn durations_are_read_as_people_type_them() {
    for (texts, millis) in [
        (&["0", "0s", "0.0", "0h0m"][..], 0),
        (&["500ms", "500 MS", ".5", "0.5s", "500000us", "500000µs"], 500),
        (&["1.5", " 1.5\r\n", "1s500ms", "1.50 seconds"], 1500),
        (&["10S", "10", "10.", "010 sec"], 10_000),
        (&["90s", "1m30s", "1M30S", "1.5m"], 90_000),
        (&["5m", "5 min", "5\tMinutes"], 300_000),
        (&["1h30m", "1h 30m", "1H30M", "1.5h", "1 hour 30 minutes"], 5_400_000),
        (&["2d", "2 Days", "48h"], 172_800_000),
        (&["1w", "7d"], 604_800_000),
    ] {
        for text in texts {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text:?}");
        }
    }
}

#[test]
fn fractions_are_exact_to_the_nanosecond() {
    assert_eq!(parse_duration("0.30000000000000004"), Ok(Duration::from_millis(300)));
    assert_eq!(parse_duration("4.35"), Ok(Duration::from_millis(4350)));
    assert_eq!(parse_duration("0.0000000001d"), Ok(Duration::from_nanos(8640)));
    assert_eq!(parse_duration("18446744073709551615.999999999"), Ok(Duration::MAX));
}

#[test]
fn a_refusal_names_the_cause() {
    for (text, expected) in [
        ("", "it is empty"),
        ("-5s", r#"invalid duration "-5s": it cannot be negative"#),
        ("1M", "minutes or months; write 1m for minutes"),
        ("1 month", "months and years vary in length"),
        ("1y", "months and years vary in length"),
        ("1h30", "30 needs a unit"),
        ("1 000ms", "1 needs a unit"),
        ("1:30", "1 needs a unit; write it like"),
        ("1,500s", "a comma is ambiguous"),
        ("1M2d", "from large to small"),
        ("5s5s", "each once"),
        ("5 parsecs", r#"unknown unit "parsecs""#),
        ("1e3", r#"unknown unit "e""#),
        ("PT10M", "write it like 500ms"),
        ("1h-5m", r#"expected a number at "-5m""#),
        ("1.2.3s", "is not a number"),
        (".", "is not a number"),
        ("0.1ns", "shorter than a nanosecond"),
        ("18446744073709551616", "too long"),
        (&format!("{0}w {0}d", "9".repeat(100)), "too long"),
        (&"1".repeat(257), "the limit is 256"),
    ] {
        let error = parse_duration(text).expect_err(text);
        assert!(error.to_string().contains(expected), "{text:?}: {error}");
    }
}

#[test]
fn durations_are_written_in_the_largest_units() {
    for text in ["0s", "1ns", "500ms", "1s500ms", "1m30s", "1h30m", "30d", "1d1us"] {
        assert_eq!(format_duration(parse_duration(text).unwrap()), text);
    }
}

#[test]
fn what_is_written_reads_back_exactly() {
    let mut rng = fastrand::Rng::with_seed(7);
    let random = || Duration::new(rng.u64(..) >> rng.u32(..64), rng.u32(..1_000_000_000));
    for duration in std::iter::repeat_with(random).take(2000).chain([Duration::MAX]) {
        assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }
}

#[test]
fn rough_durations_show_at_most_two_units() {
    let millis = [0, 999, 1_000, 59_999, 60_000, 200_000, 850_000, 7_500_000, 90_000_000];
    let shown =
        millis.map(|millis| soloist_schedule::format_roughly(Duration::from_millis(millis)));
    assert_eq!(shown, ["0ms", "999ms", "1s", "59s", "1m", "3m20s", "14m", "2h5m", "1d1h"]);
}
