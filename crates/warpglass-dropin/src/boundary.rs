//! What every call passes through: no panic gets out, and each mistake becomes a finding.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_int;
use std::io::Write;
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};

use warpglass_vm::{Finding, Kind, Observer, Running, Severity, Site, session};

use crate::code::{self, Code};
use crate::{caller, driver};

pub type Result<T = ()> = std::result::Result<T, Failure>;

/// A status for the program, and perhaps a finding for its author.
#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    finding: Option<Box<Finding>>,
}

impl Failure {
    fn found(code: Code, finding: Finding) -> Self {
        Self { code, finding: Some(Box::new(finding)) }
    }

    fn amend(mut self, change: impl FnOnce(&mut Finding)) -> Self {
        self.finding.as_deref_mut().map(change);
        self
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        self.amend(|finding| finding.help = Some(help.into()))
    }

    #[must_use]
    pub fn in_kernel(self, name: String) -> Self {
        self.amend(|finding| finding.kernel = Some(name))
    }

    /// The same status with no finding, for a call that correct programs use as a question.
    #[must_use]
    pub fn quiet(self) -> Self {
        self.code.into()
    }

    /// The same finding as a warning.
    #[must_use]
    pub fn warning(self) -> Self {
        self.amend(|finding| finding.severity = Severity::Warning)
    }

    /// What went wrong, for a log.
    pub fn message(&self) -> &str {
        self.finding.as_ref().map_or("", |finding| &finding.message)
    }

    /// Reports the finding now, for a call that goes on all the same.
    pub fn report(&self) {
        let Some(mut finding) = self.finding.as_deref().cloned() else { return };
        finding.name_call(|| Reporter.caller());
        match driver::config().is_ok_and(|config| !config.judge(&mut finding)) {
            true => Reporter.suppressed(&finding),
            false => Reporter.finding(&finding),
        }
    }
}

/// An answer that a correct program can get.
impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, finding: None }
    }
}

/// The virtual GPU has reported its own findings already.
impl From<warpglass_vm::Error> for Failure {
    fn from(error: warpglass_vm::Error) -> Self {
        Code(error.status as u32).into()
    }
}

/// A mistake that no correct program makes.
pub fn misuse(code: Code, message: impl Into<String>) -> Failure {
    Failure::found(code, Finding::new(Kind::ApiMisuse, message))
}

/// Refuses an argument unless `valid`. `rule` says what it must be.
pub fn require(valid: bool, rule: &str) -> Result {
    if valid { Ok(()) } else { Err(misuse(code::INVALID_VALUE, rule)) }
}

/// Refuses flags outside `known`.
pub fn known_flags(flags: impl Into<u64>, known: u64) -> Result {
    match flags.into() & !known {
        0 => Ok(()),
        bits => Err(misuse(code::INVALID_VALUE, format!("this call has no flag {bits:#x}"))),
    }
}

/// Something that hardware can do and the virtual GPU cannot.
pub fn unsupported(what: impl std::fmt::Display) -> Failure {
    let message = format!("the virtual GPU does not support {what}");
    Failure::found(code::NOT_SUPPORTED, Finding::new(Kind::Unsupported, message))
        .help("this is not a fault in your program; run this part of it on a real GPU")
}

thread_local! {
    // This has no destructor, so it still works in a program's exit handlers.
    static SYMBOL: Cell<&'static str> = const { Cell::new("") };
}

/// Whether the current call came through a name whose null stream is the thread's own.
pub fn has_per_thread_default() -> bool {
    SYMBOL.get().ends_with("_ptsz") || SYMBOL.get().ends_with("_ptds")
}

/// The name that the manual uses: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`.
pub fn manual_name(symbol: &str) -> &str {
    symbol.split('_').find(|part| !part.is_empty()).unwrap_or(symbol)
}

/// Runs the body of the entry point `symbol`.
pub fn enter(symbol: &'static str, body: impl FnOnce() -> Result) -> Code {
    let outer = SYMBOL.replace(symbol);
    let body = || match manual_name(symbol) {
        call if caller::matters(call) && !driver::is_forked() => caller::capture(call).enter(body),
        _ => Site::Unknown.enter(body),
    };
    let code = match panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|panic| Err(bug(&*panic)))
    {
        Ok(()) => code::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.code
        }
    };
    SYMBOL.set(outer);
    code
}

fn bug(panic: &(dyn Any + Send)) -> Failure {
    Failure::found(code::UNKNOWN, warpglass_vm::Error::internal(panic).findings.remove(0))
}

/// Sends findings to `warpglass run`, and what kernels print to the program's stdout.
pub struct Reporter;

impl Observer for Reporter {
    fn caller(&self) -> Site {
        caller::of_refusal(manual_name(SYMBOL.get()))
    }

    fn finding(&self, finding: &Finding) {
        let mut finding = finding.clone();
        let call = manual_name(SYMBOL.get());
        // These come to light in a later call than the one at fault.
        let is_late = matches!(finding.kind, Kind::StreamRace | Kind::Leak);
        if !is_late
            && finding.kernel.is_none()
            && !call.is_empty()
            && !finding.message.contains(call)
        {
            finding.message.insert_str(0, &format!("{call}: "));
        }

        if !session::send(&finding) {
            let _ = writeln!(std::io::stderr(), "{finding}\n");
        }
    }

    fn repeated(&self, finding: &Finding, more: u64) {
        session::send_repeats(finding, more);
    }

    fn suppressed(&self, finding: &Finding) {
        session::send_suppressed(finding);
    }

    fn running(&self, kernel: &Running) -> ControlFlow<()> {
        session::send_running(kernel)
    }

    fn ended(&self) {
        session::send_ended();
    }

    fn print(&self, text: &[u8]) {
        unsafe extern "C" {
            static stdout: *mut libc::FILE;
        }
        // SAFETY: `text` is that many bytes. Going through C's own stream keeps the order with the
        // program's `printf`; flushing keeps it with programs that write to the descriptor.
        let _: c_int = unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout)
        };
    }
}

/// Exports functions whose bodies return a [`Result`], each also under the names in `#[also]`.
macro_rules! entry_points {
    ($($items:tt)*) => {
        $crate::boundary::exported!("" $crate::boundary::enter; $($items)*);
    };
}

/// The same, with a prefix for the symbols and another function in place of [`enter`].
macro_rules! exported {
    ($prefix:literal $enter:path;
     $($(#[also($($alias:ident),*)])? fn $name:ident $parameters:tt $body:block)*) => {$(
        pub fn $name $parameters -> $crate::boundary::Result $body
        $crate::boundary::exported!(@each $prefix $enter; $name $parameters [$name $($($alias)*)?]);
    )*};
    (@each $prefix:literal $enter:path; $name:ident $parameters:tt [$($symbol:ident)*]) => {
        $($crate::boundary::exported!(@one $prefix $enter; $symbol $name $parameters);)*
    };
    (@one $prefix:literal $enter:path;
     $symbol:ident $name:ident ($($parameter:ident: $type:ty),* $(,)?)) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, stringify!($symbol)))]
            extern "C" fn export($($parameter: $type),*) -> $crate::code::Code {
                $enter(stringify!($symbol), || $name($($parameter),*))
            }
        };
    };
}

pub(crate) use {entry_points, exported};
