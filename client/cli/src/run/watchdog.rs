//! A second process that stops the command when the wrapper cannot, being killed or frozen.
//!
//! The wrapper tells it each new end of the lease over a socket. It sits in a process group of its
//! own and blocks every signal, so that what hits the wrapper or the command misses it.

use std::{
    ffi::{CStr, OsStr},
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::{Signal, kill},
        wait::waitpid,
    },
    unistd::Pid,
};

use crate::{
    os::{self, Group},
    output::say,
};

/// Its `argv[0]`. Without "soloist" in it, killing the wrapper by name leaves it to do its work.
const NAME: &CStr = c"lease-watchdog";
const STARTUP_LIMIT: Duration = Duration::from_secs(30);
/// Timers stand still while the machine sleeps and the lease does not, so the clock is read often.
const LONGEST_NAP: Duration = Duration::from_millis(250);
const EXIT_POLL: Duration = Duration::from_millis(10);

// The watchdog's only two answers.
const READY: u8 = b'r';
const FIRED: u8 = b'f';

#[derive(Clone, Copy)]
pub(super) enum Order {
    Guard(Group),
    /// The [`os::uptime`] by which the group must be dead.
    Deadline(Duration),
    KillAfter(Duration),
    /// The wrapper has sent SIGTERM itself. A second one might cut the command's clean-up short.
    Warned,
}

impl Order {
    fn encode(self) -> [u8; 9] {
        let micros = |duration: Duration| duration.as_micros() as u64;
        let (tag, value) = match self {
            Self::Guard(group) => (b'g', group.leader().as_raw() as u64),
            Self::Deadline(uptime) => (b'd', micros(uptime)),
            Self::KillAfter(grace) => (b'k', micros(grace)),
            Self::Warned => (b'w', 0),
        };
        let mut frame = [tag; 9];
        frame[1..].copy_from_slice(&value.to_le_bytes());
        frame
    }

    fn decode([tag, value @ ..]: [u8; 9]) -> Option<Self> {
        let value = u64::from_le_bytes(value);
        match tag {
            b'g' => Group::led_by(Pid::from_raw(value.try_into().ok()?)).map(Self::Guard),
            b'd' => Some(Self::Deadline(Duration::from_micros(value))),
            b'k' => Some(Self::KillAfter(Duration::from_micros(value))),
            b'w' => Some(Self::Warned),
            _ => None,
        }
    }
}

/// The wrapper's end of the socket. When the last copy closes, the watchdog stops the command.
#[derive(Clone)]
pub(super) struct Line(Arc<UnixStream>);

impl Line {
    /// Async-signal-safe, and never blocks.
    pub(super) fn send(&self, order: Order) -> io::Result<()> {
        (&*self.0).write_all(&order.encode())
    }
}

pub(super) struct Watchdog {
    pub(super) line: Line,
    /// `None` once it has been reaped, when the number may come to mean another process.
    pub(super) pid: Option<Pid>,
}

impl Watchdog {
    pub(super) fn start(kill_after: Duration, deadline: Duration) -> io::Result<Self> {
        let (mut ours, theirs) = UnixStream::pair()?;
        let child = Command::new(os::own_executable()?)
            .arg0(OsStr::from_bytes(NAME.to_bytes()))
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()?;
        ours.set_read_timeout(Some(STARTUP_LIMIT))?;
        ours.read_exact(&mut [READY])?;
        ours.set_nonblocking(true)?;
        let line = Line(Arc::new(ours));
        line.send(Order::KillAfter(kill_after))?;
        line.send(Order::Deadline(deadline))?;
        Ok(Self { line, pid: Some(Pid::from_raw(child.id().cast_signed())) })
    }

    /// True once, if it has begun to stop the command. It says so before its first signal.
    pub(super) fn has_fired(&self) -> bool {
        matches!((&*self.line.0).read(&mut [FIRED]), Ok(1))
    }

    pub(super) fn dismiss(&mut self) {
        if let Some(pid) = self.pid.take() {
            let _ = kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}

pub(crate) fn is_this_process() -> bool {
    std::env::args_os().next().is_some_and(|name| name.as_bytes() == NAME.to_bytes())
}

/// The whole life of the watchdog process.
pub(crate) fn serve() -> io::Result<()> {
    os::block_all_signals()?;
    os::set_process_name(NAME);
    let mut line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    line.write_all(&[READY])?;

    let mut watch = Watch::default();
    let cause = watch.until_trouble(&mut line);
    let Some(group) = watch.group.filter(|group| group.exists()) else {
        return Ok(());
    };
    let _ = line.write_all(&[FIRED]);
    if !watch.warned {
        group.signal_and_wake(Signal::SIGTERM);
    }
    let kill_at = watch.deadline.min(os::uptime() + watch.kill_after);
    while group.exists() {
        let left = kill_at.saturating_sub(os::uptime());
        if left.is_zero() {
            group.signal(Signal::SIGKILL);
            break;
        }
        thread::sleep(left.min(EXIT_POLL));
    }
    // Last of all, because a write can block.
    if !watch.warned {
        say(format!("{cause}, so its watchdog stopped the command"));
    }
    Ok(())
}

#[derive(Default)]
struct Watch {
    group: Option<Group>,
    deadline: Duration,
    kill_after: Duration,
    warned: bool,
}

impl Watch {
    fn until_trouble(&mut self, line: &mut UnixStream) -> &'static str {
        loop {
            // Once a group has ended, its number may come to mean another.
            self.group = self.group.filter(|group| group.exists());
            let left = self.time_left();
            let nap = PollTimeout::try_from(left.min(LONGEST_NAP)).unwrap_or(PollTimeout::ZERO);
            // Orders come first: a renewal may be waiting behind a deadline that has passed.
            if poll(&mut [PollFd::new(line.as_fd(), PollFlags::POLLIN)], nap) != Ok(1) {
                if left.is_zero() {
                    return "the wrapper was not renewing the lease";
                }
                continue;
            }
            let mut frame = [0; 9];
            match line.read_exact(&mut frame).ok().and_then(|()| Order::decode(frame)) {
                Some(Order::Guard(group)) => self.group = Some(group),
                Some(Order::Deadline(deadline)) => self.deadline = deadline,
                Some(Order::KillAfter(grace)) => self.kill_after = grace,
                Some(Order::Warned) => self.warned = true,
                None => return "the wrapper was killed",
            }
        }
    }

    fn time_left(&self) -> Duration {
        if self.group.is_none() {
            return Duration::MAX;
        }
        // A wrapper that is awake sends SIGTERM `kill_after` before the deadline. Let it go first.
        let lead = if self.warned { Duration::ZERO } else { self.kill_after * 4 / 5 };
        self.deadline.saturating_sub(os::uptime() + lead)
    }
}
