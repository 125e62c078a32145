//! `soloist next`: when a schedule fires.

use std::io::{self, BufWriter, Write};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use soloist_schedule::Schedule;

use crate::{args::Next, exit::Failure};

pub(crate) fn print(args: &Next, json: bool) -> Result<(), Failure> {
    let schedule = Schedule::parse(&args.schedule, &args.tz).map_err(Failure::undecided)?;
    let zone = schedule.time_zone();
    let after = match &args.after {
        Some(text) => parse_time(text.trim(), zone)?,
        None => Timestamp::now(),
    };
    let times = std::iter::successors(schedule.next_after(after), |&at| schedule.next_after(at))
        .take(args.count as usize)
        .map(|time| rfc3339(time, zone));

    let mut out = BufWriter::new(io::stdout());
    if json {
        write!(out, "{{\"times\":[")?;
        for (index, time) in times.enumerate() {
            write!(out, "{}\"{time}\"", if index == 0 { "" } else { "," })?;
        }
        writeln!(out, "]}}")?;
    } else {
        for time in times {
            writeln!(out, "{time}")?;
        }
    }
    Ok(out.flush()?)
}

fn rfc3339(time: Timestamp, zone: &TimeZone) -> String {
    match zone.to_offset(time) {
        offset if offset.is_zero() => time.to_string(),
        offset => time.display_with_offset(offset).to_string(),
    }
}

fn parse_time(text: &str, zone: &TimeZone) -> Result<Timestamp, Failure> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let local: DateTime = text.parse().map_err(|error| {
        Failure::undecided(format!("--after {text:?} is not a time: {error}"))
            .hint("write it as 2027-03-28, '2027-03-28 01:30' or 2027-03-28T01:30:00+01:00")
    })?;
    zone.to_ambiguous_timestamp(local).unambiguous().map_err(|_| {
        Failure::undecided(format!("the clocks skip or repeat {local} in that time zone"))
            .hint("add the offset that you mean, as in 2027-03-28T01:30:00+01:00")
    })
}
