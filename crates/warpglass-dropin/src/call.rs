//! The entry point that this thread is in.

use std::cell::Cell;

thread_local! {
    /// Its name, or nothing. This has no destructor, so it still works in a program's exit handlers.
    pub static SYMBOL: Cell<&'static str> = const { Cell::new("") };
}

/// Whether the current call came through a name whose null stream is the thread's own.
pub fn has_per_thread_default() -> bool {
    SYMBOL.get().ends_with("_ptsz") || SYMBOL.get().ends_with("_ptds")
}

/// Whether this thread is inside an entry point.
pub fn is_in_call() -> bool {
    !SYMBOL.get().is_empty()
}
