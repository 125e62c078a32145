//! Reads one field of a cron expression: a list of values, ranges, steps and Spring's day rules.

use std::num::NonZeroU32;

use crate::days::{DayRule, Days};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Unix,
    Spring,
}

pub(crate) struct Field {
    label: &'static str,
    min: u32,
    max: u32,
    /// The names of `min` and the values after it.
    names: &'static [&'static str],
}

pub(crate) const SECOND: Field = Field { label: "second", min: 0, max: 59, names: &[] };
pub(crate) const MINUTE: Field = Field { label: "minute", min: 0, max: 59, names: &[] };
pub(crate) const HOUR: Field = Field { label: "hour", min: 0, max: 23, names: &[] };
const DAY: Field = Field { label: "day of month", min: 1, max: 31, names: &[] };
pub(crate) const MONTH: Field = Field {
    label: "month",
    min: 1,
    max: 12,
    names: &["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"],
};
const WEEKDAY: Field = Field {
    label: "day of week",
    min: 0,
    max: 7,
    names: &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"],
};

pub(crate) fn days_of_month(text: &str, dialect: Dialect) -> Result<Days, String> {
    DAY.days(text, |item| {
        let rule = if item.eq_ignore_ascii_case("L") {
            DayRule::BeforeLast(0)
        } else if item.eq_ignore_ascii_case("LW") {
            DayRule::LastWorkday
        } else if let Some(offset) = item.strip_prefix("L-").or(item.strip_prefix("l-")) {
            DayRule::BeforeLast(number_within(offset, 1, 30, "the number after L-")?)
        } else if let Some(day) = item.strip_suffix(['W', 'w']) {
            DayRule::WorkdayNearest(number_within(day, DAY.min, DAY.max, "the day before W")?)
        } else {
            return DAY
                .item(star_for_question_mark(item, dialect)?, dialect)
                .map(DayRule::Numbered);
        };
        spring_only(item, dialect).map(|()| rule)
    })
}

pub(crate) fn days_of_week(text: &str, dialect: Dialect) -> Result<Days, String> {
    WEEKDAY.days(text, |item| {
        let rule = if let Some((weekday, nth)) = item.split_once('#') {
            let weekday = WEEKDAY.value(weekday)? % 7;
            DayRule::NthWeekday { weekday, nth: number_within(nth, 1, 5, "the number after #")? }
        } else if item.eq_ignore_ascii_case("L") {
            return Err("L needs a weekday before it, as in FRIL for the last Friday".to_owned());
        } else if let Some(Ok(weekday)) = item.strip_suffix(['L', 'l']).map(|it| WEEKDAY.value(it))
        {
            DayRule::LastWeekday(weekday % 7)
        } else {
            let weekdays = WEEKDAY.item(star_for_question_mark(item, dialect)?, dialect)?;
            // 7 is Sunday too.
            return Ok(DayRule::Weekdays(weekdays & 0x7f | weekdays >> 7));
        };
        spring_only(item, dialect).map(|()| rule)
    })
}

fn star_for_question_mark(item: &str, dialect: Dialect) -> Result<&str, String> {
    if item == "?" { spring_only(item, dialect).map(|()| "*") } else { Ok(item) }
}

/// Five fields with Spring's syntax in them may be six with one left out, so they are not guessed at.
fn spring_only(item: &str, dialect: Dialect) -> Result<(), String> {
    match dialect {
        Dialect::Spring => Ok(()),
        Dialect::Unix => Err(format!(
            "{item:?} is Spring's syntax, which needs six fields (seconds first), and there are five"
        )),
    }
}

impl Field {
    /// The values that `text` allows: bit `n` for the value `n`.
    pub(crate) fn values(&self, text: &str, dialect: Dialect) -> Result<u64, String> {
        self.fold_items(text, 0, |values, item| Ok(values | self.item(item, dialect)?))
    }

    fn days(
        &self,
        text: &str,
        rule: impl Fn(&str) -> Result<DayRule, String>,
    ) -> Result<Days, String> {
        self.fold_items(text, Days::default(), |days, item| Ok(days | rule(item)?.into()))
    }

    fn fold_items<T>(
        &self,
        text: &str,
        empty: T,
        add: impl Fn(T, &str) -> Result<T, String>,
    ) -> Result<T, String> {
        text.split(',')
            .try_fold(empty, |sum, item| match item {
                "" => Err("the list has an empty item (a field has no spaces in it)".to_owned()),
                _ => add(sum, item),
            })
            .map_err(|cause| format!("{} field {text:?}: {cause}", self.label))
    }

    /// `*`, `5` or `5-10`, each perhaps with a step.
    fn item(&self, item: &str, dialect: Dialect) -> Result<u64, String> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => self.range(first, last, dialect)?,
            None if range == "*" => (self.first_of_star(dialect), self.max),
            None => {
                let first = self.dialect_value(range, dialect)?;
                (first, if step.is_some() { self.max } else { first })
            }
        };
        let step = match step {
            Some(step) => step.parse::<NonZeroU32>().map_err(|_| {
                format!("the step must be a number from 1 up, found {}", describe(step))
            })?,
            None => NonZeroU32::MIN,
        };
        Ok((first..=last).step_by(step.get() as usize).fold(0, |values, value| values | 1 << value))
    }

    fn is_weekday(&self) -> bool {
        self.label == WEEKDAY.label
    }

    /// Spring's week runs from Monday (1) to Sunday (7), which shows in `*/2`.
    fn first_of_star(&self, dialect: Dialect) -> u32 {
        if self.is_weekday() && dialect == Dialect::Spring { 1 } else { self.min }
    }

    /// For the same reason its `SUN` is 7, which shows in `SUN/2`.
    fn dialect_value(&self, text: &str, dialect: Dialect) -> Result<u32, String> {
        let is_spring_sunday =
            self.is_weekday() && dialect == Dialect::Spring && text.eq_ignore_ascii_case("SUN");
        if is_spring_sunday { Ok(7) } else { self.value(text) }
    }

    fn range(&self, from: &str, to: &str, dialect: Dialect) -> Result<(u32, u32), String> {
        let (first, last) =
            match (dialect, self.dialect_value(from, dialect)?, self.dialect_value(to, dialect)?) {
                // Sunday is at whichever end of the week the range needs it.
                (Dialect::Spring, 7, last) if self.is_weekday() => (0, last),
                (Dialect::Unix, first @ 1.., 0) if self.is_weekday() => (first, 7),
                (_, first, last) => (first, last),
            };
        if first > last {
            let Self { min, max, .. } = self;
            return Err(format!(
                "the range runs backwards; to wrap around, write {first}-{max},{min}-{last}"
            ));
        }
        Ok((first, last))
    }

    fn value(&self, text: &str) -> Result<u32, String> {
        let Self { min, max, names, .. } = *self;
        let by_name = || (min..).zip(names).find(|(_, name)| name.eq_ignore_ascii_case(text));
        let value = text.parse().ok().or_else(|| by_name().map(|(value, _)| value));
        value.filter(|value| (min..=max).contains(value)).ok_or_else(|| {
            let found = describe(text);
            match names {
                _ if text == "?" => "? stands alone, and only in a day field".to_owned(),
                [first, .., last] => {
                    format!("expected {min} to {max} or {first} to {last}, found {found}")
                }
                _ => format!("expected {min} to {max}, found {found}"),
            }
        })
    }
}

fn number_within(text: &str, min: u32, max: u32, what: &str) -> Result<u32, String> {
    match text.parse() {
        Ok(number) if (min..=max).contains(&number) => Ok(number),
        _ => Err(format!("{what} must be from {min} to {max}, found {}", describe(text))),
    }
}

fn describe(text: &str) -> String {
    if text.is_empty() { "nothing".to_owned() } else { format!("{text:?}") }
}
