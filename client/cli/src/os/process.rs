//! Starts a process group, signals it and collects its ends.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus},
};

use nix::{
    errno::Errno,
    libc,
    sys::signal::{Signal, killpg},
    unistd::{Pid, getpgrp},
};

use super::Signals;

/// The command's process group. No other group is ever signalled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Group(Pid);

impl Group {
    /// Refuses the caller's own group, and the numbers that `kill` takes for it or for everybody.
    pub(crate) fn led_by(leader: Pid) -> Option<Self> {
        (leader.as_raw() > 1 && leader != getpgrp()).then_some(Self(leader))
    }

    pub(crate) fn leader(self) -> Pid {
        self.0
    }

    /// A group that has ended needs no signal, so that is no error.
    pub(crate) fn signal(self, signal: Signal) {
        let _ = killpg(self.0, signal);
    }

    /// A stopped process acts on a signal only once it is continued.
    pub(crate) fn signal_and_wake(self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::SIGCONT);
    }

    pub(crate) fn exists(self) -> bool {
        killpg(self.0, None) != Err(Errno::ESRCH)
    }

    /// Whether all that is left belongs to another user, as it may after `sudo`.
    pub(crate) fn is_out_of_reach(self) -> bool {
        killpg(self.0, None) == Err(Errno::EPERM)
    }
}

/// Starts `command` as the leader of a new group, with the signal state that the wrapper inherited.
/// As the leader it cannot leave, not even if it calls `setpgid`, as `timeout` does.
///
/// `before_exec` runs in the child, and so must neither allocate nor take a lock. Its error stops
/// the command from starting.
#[expect(unsafe_code, reason = "the group must be guarded before the command's first instruction")]
pub(crate) fn spawn_leader(
    mut command: Command,
    signals: &Signals,
    before_exec: impl Fn(Group) -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Group> {
    let inherited = signals.inherited;
    let prepare = move || {
        before_exec(Group(Pid::this()))?;
        Ok(inherited.restore()?)
    };
    // SAFETY: `restore` and the one caller's `before_exec` make only async-signal-safe system calls.
    let child = unsafe { command.process_group(0).pre_exec(prepare) }.spawn()?;
    Ok(Group(Pid::from_raw(child.id().cast_signed())))
}

/// The next child, adopted orphans included, that has ended or stopped.
#[expect(unsafe_code, reason = "nix's waitpid loses the status of a death by a real-time signal")]
pub(crate) fn reap() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: the call writes only to `status`.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_group_stands_for_the_callers_own_or_for_every_process() {
        for number in [i32::MIN, -2, -1, 0, 1, getpgrp().as_raw()] {
            assert!(Group::led_by(Pid::from_raw(number)).is_none(), "{number}");
        }
        assert!(Group::led_by(Pid::from_raw(i32::MAX)).is_some());
    }
}
