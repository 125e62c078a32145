//! Where Linux and macOS differ.

use std::time::Duration;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use macos::*;

/// A clock that all processes share and that, like a lease, runs on while the machine sleeps.
pub(crate) fn uptime() -> Duration {
    CLOCK.now().expect("the platform has this clock").into()
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{ffi::CStr, io, path::PathBuf};

    use nix::{sys::prctl, time::ClockId};

    pub(super) const CLOCK: ClockId = ClockId::CLOCK_BOOTTIME;

    /// Orphans count as members of their group until they are reaped, and a container's first
    /// process may never do that.
    pub(crate) fn adopt_orphans() {
        let _ = prctl::set_child_subreaper(true);
    }

    /// This very program, even after an upgrade has replaced its file.
    pub(crate) fn own_executable() -> io::Result<PathBuf> {
        Ok("/proc/self/exe".into())
    }

    pub(crate) fn set_process_name(name: &CStr) {
        let _ = prctl::set_name(name);
    }
}

#[cfg(not(target_os = "linux"))]
mod macos {
    use std::{ffi::CStr, io, path::PathBuf};

    use nix::time::ClockId;

    pub(super) const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

    /// launchd reaps them.
    pub(crate) fn adopt_orphans() {}

    pub(crate) fn own_executable() -> io::Result<PathBuf> {
        std::env::current_exe()
    }

    pub(crate) fn set_process_name(_: &CStr) {}
}
