//! Processes, signals and the terminal. Everything that is particular to a platform, and all the
//! `unsafe` code, is in this module.

#[cfg(not(unix))]
compile_error!("the soloist CLI needs Linux or macOS");

mod platform;
mod process;
mod signals;
mod terminal;

pub(crate) use platform::{adopt_orphans, own_executable, set_process_name, uptime};
pub(crate) use process::{Group, reap, spawn_leader};
pub(crate) use signals::{Signals, block_all_signals, raise_by_default};
pub(crate) use terminal::{Terminal, even_in_background, is_whole_job};
