//! Run a job on one replica at a time, and once per tick.
