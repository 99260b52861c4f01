//! The signal handler, which turns the host's faults into findings and passes on all others.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use libc::{SIGSEGV, SIGTRAP, siginfo_t, ucontext_t};
use warpglass_vm::host_fault::{self, Fault, FaultHandler, Resume};
use warpglass_vm::{System, is_device_address};

use super::{signals, step};
use crate::caller;
use crate::fork::is_forked;

/// `si_code` of a fault in a page that is mapped.
const SEGV_ACCERR: c_int = 2;
/// The handler may start on a signal stack of a few kilobytes, and a finding needs far more.
const STACK_BYTES: usize = 1 << 20;

static SYSTEM: OnceLock<System> = OnceLock::new();

/// The system whose host is watched. A forked child has none.
fn system() -> Option<&'static System> {
    SYSTEM.get().filter(|_| !is_forked())
}

/// What the virtual GPU asks about the handlers.
pub struct Handlers;

impl Handlers {
    pub fn install(system: &System) -> &'static Self {
        SYSTEM.get_or_init(|| system.clone());
        signals::take(SIGSEGV);
        &Self
    }
}

impl FaultHandler for Handlers {
    fn is_installed(&self) -> bool {
        signals::is_installed(SIGSEGV)
    }

    fn can_step(&self) -> bool {
        step::is_possible()
    }
}

fn is_on_signal_stack() -> bool {
    // SAFETY: zeroes are a valid `stack_t`, and with no new one the call only reads.
    unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_ONSTACK != 0
    }
}

/// Runs our part of a handler or a wrapper, with room on the stack. It keeps `errno`, and lets no panic out.
fn shielded<T: Default>(work: impl FnOnce() -> T) -> T {
    // SAFETY: `errno` is this thread's own.
    let errno = unsafe { *libc::__errno_location() };
    let work = std::panic::AssertUnwindSafe(|| match is_on_signal_stack() {
        true => stacker::grow(STACK_BYTES, work),
        false => stacker::maybe_grow(STACK_BYTES, STACK_BYTES, work),
    });
    let result = std::panic::catch_unwind(work).unwrap_or_default();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    result
}

/// Comes before the C library reads or writes some of the program's bytes in a system call.
pub fn before_system_call(bytes: Range<u64>, writes: bool) {
    let Some(system) = system().filter(|_| !bytes.is_empty()) else { return };
    let (start, site) = (bytes.start, || shielded(|| caller::of_access(None)));
    if is_device_address(start) || host_fault::on_system_call(bytes, writes, site) {
        shielded(|| system.report_host_access(start, writes, caller::of_access(None)));
    }
}

/// Whether a block that the program frees is the driver's, which is then reported.
#[inline]
pub fn is_foreign_block(address: u64) -> bool {
    // The driver's start at a page, as few of the C library's do.
    if address == 0 || !address.is_multiple_of(4096) {
        return false;
    }
    let Some(system) = system() else { return false };
    let Some(allocation) = system.allocation_at(address) else { return false };
    shielded(|| system.report_foreign_free(&allocation, caller::of_access(None)));
    true
}

/// Returns whether the instruction may be run again.
fn on_fault(address: u64, is_mapped: bool, context: &mut ucontext_t) -> bool {
    let Some(system) = system() else { return false };
    let (instruction, writes, is_atomic) = step::faulting_instruction(context);
    let site = || caller::of_access(Some(instruction));
    let fault = Fault { address, writes, is_atomic, can_step: step::can_begin(context) };
    match if is_mapped { host_fault::on_fault(fault, site) } else { Resume::Foreign } {
        Resume::Retry => true,
        Resume::Step => {
            step::set(context, true);
            true
        }
        Resume::Foreign if !is_device_address(address) => false,
        Resume::Freed | Resume::Foreign => system.report_host_access(address, writes, site()),
    }
}

/// The handler of every signal that [`signals`] has taken.
pub extern "C-unwind" fn handle(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a `siginfo_t` and a `ucontext_t`, and so does a handler that chains to this one.
    let (code, address, registers) = unsafe {
        ((*info).si_code, (*info).si_addr() as u64, context.cast::<ucontext_t>().as_mut())
    };
    let is_ours = registers.is_some_and(|registers| match signal {
        SIGSEGV
            if code > 0
                && (is_device_address(address)
                    || (code == SEGV_ACCERR && host_fault::may_be_guarded(address))) =>
        {
            shielded(|| on_fault(address, code == SEGV_ACCERR, registers))
        }
        SIGTRAP if code > 0 && (step::end_probe() || shielded(host_fault::end_step)) => {
            step::set(registers, false);
            true
        }
        _ => false,
    });
    if is_ours {
        return;
    }
    // A value that was read too soon may be why the program is ending.
    if (signals::is_fatal(signal) || signal == libc::SIGABRT)
        && let Some(system) = system()
        && host_fault::has_unreported_access()
    {
        shielded(|| system.report_early_accesses());
    }
    // SAFETY: these are the handler's arguments.
    unsafe { signals::forward(signal, info, context) };
}
