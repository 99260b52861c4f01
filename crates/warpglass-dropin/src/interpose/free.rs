//! `free` and `realloc`, which end the lifetime of pageable memory. The work is still done by the program's own allocator.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warpglass_vm::host_fault;

use super::next::{Next, next};
use crate::host::{fault, lifetime};

static FREE: Next = Next::new("free\0");
static USABLE_SIZE: Next = Next::new("malloc_usable_size\0");
/// Whether those two are of one allocator.
static KNOWS_SIZES: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = look_up;

extern "C" fn look_up() {
    let library = |address: *mut c_void| {
        // SAFETY: zeroes are a valid `Dl_info`, and `dladdr` takes any address.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address, &mut info) != 0).then_some(info.dli_fbase)
        }
    };
    let allocator = library(real_free());
    KNOWS_SIZES.store(allocator.is_some() && allocator == library(USABLE_SIZE.get()), Relaxed);
}

/// Null while it is being looked up, as `dlsym` may free the text of an earlier error.
#[inline]
fn real_free() -> *mut c_void {
    static IS_LOOKING: AtomicBool = AtomicBool::new(false);
    if FREE.known().is_null() && !IS_LOOKING.swap(true, Relaxed) {
        FREE.get();
    }
    FREE.known()
}

/// The bytes of a block that is about to be given back, if any memory is being followed.
#[inline]
unsafe fn before_release(block: *mut c_void) -> Option<Range<u64>> {
    type UsableSize = unsafe extern "C" fn(*mut c_void) -> usize;
    if block.is_null() || !(lifetime::follows_any() || host_fault::guards_borrowed_memory()) {
        return None;
    }
    let bytes = match KNOWS_SIZES.load(Relaxed) {
        // SAFETY: that is the function's signature, and the block is that allocator's.
        true => unsafe {
            std::mem::transmute::<*mut c_void, UsableSize>(USABLE_SIZE.known())(block)
        },
        false => 1,
    };
    let bytes = block as u64..(block as u64).saturating_add(bytes as u64);
    if host_fault::guards_borrowed_memory() {
        fault::before_system_call(bytes.clone(), true);
    }
    Some(bytes)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn warpglass_realloc(block: *mut c_void, size: usize) -> *mut c_void {
    type Realloc = unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void;
    // SAFETY: that is the function's signature, and the program vouches for the block.
    unsafe {
        let bytes = before_release(block);
        let new =
            next!(realloc: Realloc).map_or(std::ptr::null_mut(), |realloc| realloc(block, size));
        if let Some(bytes) = bytes.filter(|_| !new.is_null() && new != block) {
            lifetime::note_free(&bytes);
        }
        new
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn warpglass_free(block: *mut c_void) {
    type Free = unsafe extern "C" fn(*mut c_void);
    if fault::is_foreign_block(block as u64) {
        return;
    }
    // SAFETY: that is the function's signature, and the program vouches for the block.
    unsafe {
        if let Some(bytes) = before_release(block) {
            lifetime::note_free(&bytes);
        }
        if let Some(free) = std::mem::transmute::<*mut c_void, Option<Free>>(real_free()) {
            free(block);
        }
    }
}
