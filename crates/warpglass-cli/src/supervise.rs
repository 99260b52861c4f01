//! Runs a child as though it had been started directly: signals reach it, and its status returns.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use libc::{c_int, pid_t, sigset_t};

use crate::collector::Collector;
use crate::descendants;

const ENDING: [(c_int, &str); 4] =
    [(SIGHUP, "SIGHUP"), (SIGINT, "SIGINT"), (SIGQUIT, "SIGQUIT"), (SIGTERM, "SIGTERM")];
/// The status that `timeout` gives.
pub const TIMED_OUT: u8 = 124;
/// When time is up, how long kernels have to stop, and then the program to end.
const GRACE: Duration = Duration::from_secs(5);

pub struct Supervisor {
    awaited: sigset_t,
    inherited: sigset_t,
    /// The status that stands for what has cut the run short, if anything has.
    pub cut_short: Option<u8>,
}

impl Supervisor {
    /// Blocks the signals that are to be passed on. Call it before starting any thread.
    pub fn new() -> Self {
        let (mut awaited, mut inherited) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: a `sigset_t` is plain integers, and each call gets pointers to live ones.
        unsafe {
            libc::sigemptyset(awaited.as_mut_ptr());
            for signal in [SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM] {
                libc::sigaddset(awaited.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, awaited.as_ptr(), inherited.as_mut_ptr());
            // If the parent ignored it, the kernel would discard the child's status.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            Self {
                awaited: awaited.assume_init(),
                inherited: inherited.assume_init(),
                cut_short: None,
            }
        }
    }

    /// The child's exit status, or 128 plus the signal that ended it.
    pub fn run(
        &mut self,
        mut command: Command,
        limit: Option<Duration>,
        collector: &Collector,
    ) -> io::Result<u8> {
        let inherited = self.inherited;
        // SAFETY: both calls are async-signal-safe, as code between `fork` and `exec` must be.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, so have the kernel do it.
                libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL as libc::c_ulong);
                libc::sigprocmask(libc::SIG_SETMASK, &inherited, std::ptr::null_mut());
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        if let Some(status) = self.wait(&mut child, limit, collector)? {
            return Ok(status);
        }
        self.cut_short = Some(TIMED_OUT);
        collector
            .cut_short(format!("--timeout, after {} s", limit.unwrap_or_default().as_secs_f64()));
        self.end(&mut child, collector).map(|()| TIMED_OUT)
    }

    /// Ends the child and all that it has started, once their kernels have said what they found.
    fn end(&mut self, child: &mut Child, collector: &Collector) -> io::Result<()> {
        let (mut family, deadline) = (descendants::of(child.id() as pid_t), Instant::now() + GRACE);
        while collector.has_running_kernel() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        for (signal, limit) in [(SIGTERM, Some(GRACE)), (SIGKILL, None)] {
            if child.try_wait()?.is_none() {
                let newer = descendants::of(child.id() as pid_t);
                family.retain(|process| !newer.contains(process));
                family.extend(newer);
                send(child, signal);
            }
            family.iter().for_each(|process| process.signal(signal));
            self.wait(child, limit, collector)?;
        }
        Ok(())
    }

    /// Passes signals on until the child has ended, or `limit` has passed.
    fn wait(
        &mut self,
        child: &mut Child,
        limit: Option<Duration>,
        collector: &Collector,
    ) -> io::Result<Option<u8>> {
        let start = Instant::now();
        loop {
            if let Some(status) = child.try_wait()? {
                // The signal that ended it may still be waiting here.
                while self.take_signal(Duration::ZERO, collector).is_some() {}
                let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
                return Ok(Some(code as u8));
            }
            let Some(left) = limit.unwrap_or(Duration::MAX).checked_sub(start.elapsed()) else {
                return Ok(None);
            };
            // The terminal sends Ctrl-C to the whole group, so the child already has it.
            if let Some((signal, code)) = self.take_signal(left, collector)
                && signal != SIGCHLD
                && !(matches!(signal, SIGINT | SIGQUIT) && code == libc::SI_KERNEL)
            {
                send(child, signal);
            }
        }
    }

    /// The next signal and its `si_code`, if one comes in time.
    fn take_signal(&mut self, limit: Duration, collector: &Collector) -> Option<(c_int, c_int)> {
        let limit = libc::timespec {
            tv_sec: limit.as_secs().min(1 << 20) as _,
            tv_nsec: limit.subsec_nanos().into(),
        };
        // SAFETY: zeroes are a valid `siginfo_t`, and each pointer is to a live value.
        let (signal, code) = unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            (libc::sigtimedwait(&self.awaited, &mut info, &limit), info.si_code)
        };
        if let Some((_, name)) = ENDING.iter().find(|it| it.0 == signal && !is_ignored(signal)) {
            self.cut_short.get_or_insert(128 + signal as u8);
            collector.cut_short(name.to_string());
        }
        (signal > 0).then_some((signal, code))
    }
}

/// The child must not have been reaped, so that its id is still its own.
fn send(child: &Child, signal: c_int) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::kill(child.id() as pid_t, signal) };
}

/// Whether the command was started so as to outlast this signal, as by `nohup`.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
