//! Cron schedules and durations, as Soloist reads them.
