//! Runs a child as though it had been started directly: signals reach it, and its status returns.

use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

use libc::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, sigset_t};

const ENDING: [libc::c_int; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

pub struct Supervisor {
    awaited: sigset_t,
    inherited: sigset_t,
    /// Whether somebody has asked the command to end.
    pub interrupted: bool,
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
                interrupted: false,
            }
        }
    }

    /// The child's exit status, or 128 plus the signal that ended it.
    pub fn run(&mut self, mut command: Command) -> io::Result<u8> {
        let inherited = self.inherited;
        // SAFETY: both calls are async-signal-safe, as code between `fork` and `exec` must be.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, so have the kernel do it.
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                libc::sigprocmask(libc::SIG_SETMASK, &inherited, std::ptr::null_mut());
                Ok(())
            });
        }
        let mut child = command.spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                self.interrupted |= is_asked_to_end();
                let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
                return Ok(code as u8);
            }
            let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: zeroes are a valid `siginfo_t`. The child has not been reaped, so its id
            // is still its own.
            unsafe {
                let signal = libc::sigwaitinfo(&self.awaited, info.as_mut_ptr());
                // The terminal sends Ctrl-C to the whole group, so the child already has it.
                let typed = matches!(signal, SIGINT | SIGQUIT)
                    && info.assume_init().si_code == libc::SI_KERNEL;
                self.interrupted |= ENDING.contains(&signal);
                if signal > 0 && signal != SIGCHLD && !typed {
                    libc::kill(child.id() as libc::pid_t, signal);
                }
            }
        }
    }
}

/// Whether such a signal has come and not been taken yet.
fn is_asked_to_end() -> bool {
    let mut pending = MaybeUninit::<sigset_t>::zeroed();
    // SAFETY: a `sigset_t` is plain integers, and each call gets a pointer to a live one.
    unsafe {
        libc::sigpending(pending.as_mut_ptr());
        ENDING.iter().any(|&signal| libc::sigismember(pending.as_ptr(), signal) == 1)
    }
}
