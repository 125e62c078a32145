//! Random cron expressions, each with its meaning. The meaning is made up along with the text and
//! judges one date at a time, so it shares neither parsing nor arithmetic with the crate.

use std::ops::RangeInclusive;

use fastrand::Rng;
use jiff::civil::{Date, DateTime};

const MONTHS: [&str; 13] =
    ["", "JAN", "feb", "Mar", "APR", "may", "Jun", "JUL", "aug", "Sep", "OCT", "nov", "Dec"];
const WEEKDAYS: [&str; 7] = ["SUN", "mon", "Tue", "WED", "thu", "Fri", "SAT"];

/// A field, or an item of one.
struct Part<T> {
    text: String,
    allows: Box<dyn Fn(T) -> bool>,
}

impl<T: Copy + 'static> Part<T> {
    fn new(text: impl Into<String>, allows: impl Fn(T) -> bool + 'static) -> Self {
        Self { text: text.into(), allows: Box::new(allows) }
    }

    fn star() -> Self {
        Self::new("*", |_| true)
    }

    /// A star, at the given odds, or else a list of items.
    fn field(rng: &mut Rng, star_odds: f32, item: impl Fn(&mut Rng) -> Self) -> Self {
        if rng.f32() < star_odds {
            return Self::star();
        }
        let items: Vec<_> = (0..rng.u8(1..=3)).map(|_| item(rng)).collect();
        let text = items.iter().map(|item| item.text.as_str()).collect::<Vec<_>>().join(",");
        Self::new(text, move |value| items.iter().any(|item| (item.allows)(value)))
    }
}

fn numbers(rng: &mut Rng, range: RangeInclusive<i8>, names: &[&str]) -> Part<i8> {
    let (min, max) = (*range.start(), *range.end());
    let low = rng.i8(min..max);
    let high = rng.i8(low + 1..=max);
    let single = rng.i8(range);
    let step = rng.i8(1..=max / 2);
    let form = rng.u8(0..6);
    let mut write = |value: i8| match names.get(value as usize) {
        Some(name) if rng.bool() => (*name).to_owned(),
        _ => value.to_string(),
    };
    let (text, first, last, step) = match form {
        0 => (format!("*/{step}"), min, max, step),
        1 => (format!("{low}/{step}"), low, max, step),
        2 => (format!("{}-{}", write(low), write(high)), low, high, 1),
        3 => (format!("{}-{}/{step}", write(low), write(high)), low, high, step),
        _ => (write(single), single, single, 1),
    };
    Part::new(text, move |value| (first..=last).contains(&value) && (value - first) % step == 0)
}

fn weekday_number(date: Date) -> i8 {
    date.weekday().to_sunday_zero_offset()
}

fn is_workday(date: Date) -> bool {
    (1..=5).contains(&weekday_number(date))
}

fn day_item(rng: &mut Rng, spring: bool) -> Part<Date> {
    let n = rng.i8(1..=30);
    match if spring { rng.u8(0..8) } else { u8::MAX } {
        0 => Part::new("L", |date: Date| date == date.last_of_month()),
        1 => Part::new(format!("L-{n}"), move |date: Date| date.day() + n == date.days_in_month()),
        2 => Part::new("LW", |date: Date| {
            let later = std::iter::successors(date.tomorrow().ok(), |day| day.tomorrow().ok());
            is_workday(date) && !later.take_while(|day| day.day() > 1).any(is_workday)
        }),
        3 => {
            let n = if rng.bool() { n } else { rng.choice([1, 30, 31]).expect("a day") };
            Part::new(format!("{n}W"), move |date: Date| match date.day() - n {
                _ if n > date.days_in_month() => false,
                -1 => weekday_number(date) == 5,
                0 => is_workday(date),
                1 => weekday_number(date) == 1,
                2 => weekday_number(date) == 1 && n == 1,
                _ => false,
            })
        }
        _ => {
            let days = numbers(rng, 1..=31, &[]);
            Part::new(days.text, move |date: Date| (days.allows)(date.day()))
        }
    }
}

fn weekday_item(rng: &mut Rng, spring: bool) -> Part<Date> {
    let (weekday, n) = (rng.i8(0..=7), rng.i8(1..=5));
    let is_it = move |date| weekday_number(date) == weekday % 7;
    match if spring { rng.u8(0..5) } else { u8::MAX } {
        0 => Part::new(format!("{weekday}L"), move |date: Date| {
            is_it(date) && date.day() + 7 > date.days_in_month()
        }),
        1 => Part::new(format!("{weekday}#{n}"), move |date: Date| {
            is_it(date) && (date.day() + 6) / 7 == n
        }),
        _ => {
            let days = numbers(rng, i8::from(spring)..=7, &WEEKDAYS);
            Part::new(days.text, move |date| match weekday_number(date) {
                0 => (days.allows)(0) || (days.allows)(7),
                number => (days.allows)(number),
            })
        }
    }
}

pub(crate) struct Model {
    /// `None` in the Unix dialect.
    second: Option<Part<i8>>,
    minute: Part<i8>,
    hour: Part<i8>,
    day: Part<Date>,
    month: Part<i8>,
    weekday: Part<Date>,
}

impl Model {
    /// `star_odds` is the chance that each of the three date fields is a star.
    pub(crate) fn random(rng: &mut Rng, spring: bool, star_odds: f32) -> Self {
        // Most clocks change in the small hours.
        let last_hour = if rng.bool() { 3 } else { 23 };
        let hour = |rng: &mut Rng| match numbers(rng, 0..=last_hour, &[]) {
            open_ended if open_ended.text.contains('/') => numbers(rng, 0..=23, &[]),
            hours => hours,
        };
        Self {
            second: spring.then(|| Part::field(rng, 0.1, |rng| numbers(rng, 0..=59, &[]))),
            minute: Part::field(rng, 0.2, |rng| numbers(rng, 0..=59, &[])),
            hour: Part::field(rng, 0.25, hour),
            day: Part::field(rng, star_odds, |rng| day_item(rng, spring)),
            month: Part::field(rng, star_odds, |rng| numbers(rng, 1..=12, &MONTHS)),
            weekday: Part::field(rng, star_odds, |rng| weekday_item(rng, spring)),
        }
    }

    pub(crate) fn at_midnight(self) -> Self {
        let zero = || Part::new("0", |value| value == 0);
        Self { second: self.second.map(|_| zero()), minute: zero(), hour: zero(), ..self }
    }

    pub(crate) fn text(&self) -> String {
        let Self { second, minute, hour, day, month, weekday } = self;
        let second = second.as_ref().map_or(String::new(), |second| format!("{} ", second.text));
        format!(
            "{second}{} {} {} {} {}",
            minute.text, hour.text, day.text, month.text, weekday.text
        )
    }

    pub(crate) fn allows_every_hour(&self) -> bool {
        (0..24).all(&self.hour.allows)
    }

    pub(crate) fn matches(&self, time: DateTime) -> bool {
        let second = time.second();
        (self.hour.allows)(time.hour())
            && (self.minute.allows)(time.minute())
            && self.second.as_ref().map_or(second == 0, |field| (field.allows)(second))
            && self.matches_date(time.date())
    }

    pub(crate) fn matches_date(&self, date: Date) -> bool {
        let starred = self.day.text.starts_with('*') || self.weekday.text.starts_with('*');
        (self.month.allows)(date.month())
            && if self.second.is_some() || starred {
                (self.day.allows)(date) && (self.weekday.allows)(date)
            } else {
                (self.day.allows)(date) || (self.weekday.allows)(date)
            }
    }
}
