//! The process's table of watched host memory, and the page protection that follows from it.
//!
//! A [`Guard`] names some bytes and the pages that are protected for their sake. Guards may overlap, and
//! a page gets the strictest protection that any of them asks for. [`host_fault`](super::host_fault) says
//! what happens when the host touches one.

use std::cell::UnsafeCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use libc::{PROT_NONE, PROT_READ, PROT_WRITE};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::range_map::RangeMap;
use crate::Site;
use crate::memory::host::{is_mapped, page_size};

pub(super) const ALL_MEMORY: Range<u64> = 0..u64::MAX;
/// How many of the host's instructions may be single-stepped at first, and how many more for each guard.
const FIRST_STEPS: u32 = 4096;
const STEPS_PER_GUARD: u32 = 4;

pub(super) fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

/// Whether some bytes are among ranges that are in order and apart.
pub(super) fn any_overlaps(ranges: &[Range<u64>], bytes: &Range<u64>) -> bool {
    let first = ranges.partition_point(|range| range.end <= bytes.start);
    ranges.get(first).is_some_and(|range| overlap(range, bytes))
}

/// The pages that hold any of these bytes.
pub(super) fn pages_of(bytes: &Range<u64>) -> Range<u64> {
    let page = page_size();
    bytes.start / page * page..bytes.end.saturating_add(page - 1) / page * page
}

/// This thread, in a way that a signal handler may ask for.
pub(super) fn this_thread() -> usize {
    // SAFETY: the call takes nothing, and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

/// The host's first access to a guard's bytes.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub address: u64,
    pub writes: bool,
    pub site: Site,
}

/// What lets a read of a kernel's atomic total be told from a loop that polls a counter.
pub(super) struct Total {
    /// What each of the guard's ranges held before the kernel ran.
    pub before: Vec<Box<[u8]>>,
    /// The thread that launched the kernel.
    pub thread: usize,
    /// The identity of each call stack that has read it, with the address.
    pub reads: HashSet<(usize, u64)>,
}

#[derive(Default)]
pub(super) struct Guard {
    /// In order, and apart. There is at least one.
    pub ranges: Vec<Range<u64>>,
    /// Whether the device writes them, so that the host may not even read them.
    pub is_written: bool,
    /// Whether they are the program's own memory, which it may unmap.
    pub is_borrowed: bool,
    /// The protected pages that hold nothing else, and those that do.
    pub own_pages: Vec<Range<u64>>,
    pub shared_pages: Vec<Range<u64>>,
    /// The hash of the bytes from when protection no longer covered them all.
    pub hash: Option<u64>,
    pub touch: Option<Touch>,
    pub total: Option<Total>,
}

impl Guard {
    pub fn pages(&self) -> impl Iterator<Item = &Range<u64>> {
        self.own_pages.iter().chain(&self.shared_pages)
    }

    /// From the first page of its bytes to the last.
    pub fn span(&self) -> Range<u64> {
        pages_of(&(self.ranges[0].start..self.ranges[self.ranges.len() - 1].end))
    }
}

/// What is known of some pinned, managed or registered pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageUse {
    Live,
    /// A system call has been given them, and may still be running. It would fail on a protected page.
    InSystemCall,
    /// They have been freed, and protected.
    Freed,
}

pub(super) struct Table {
    pub guards: BTreeMap<u64, Guard>,
    last_id: u64,
    pub uses: RangeMap<PageUse>,
    /// The pages that are read-only now, and those that cannot be touched.
    protected: [RangeMap<()>; 2],
    /// Pages that are not protected for the moment, each with the thread that single-steps there, if any.
    pub open: Vec<(Range<u64>, Option<usize>)>,
    /// The true contents of bytes that hold an earlier value during a single step.
    pub hidden: Vec<(u64, Box<[u8]>)>,
    pub steps_left: u32,
    /// How many faults in a row no guard has explained.
    pub retries: u32,
}

/// A lock that knows its owner, so that a signal handler which interrupts the owner does not wait for it.
struct OwnedLock {
    owner: AtomicUsize,
    table: UnsafeCell<Table>,
}

// SAFETY: only the thread that is in `owner` reaches the table.
unsafe impl Sync for OwnedLock {}

static LOCK: OwnedLock = OwnedLock {
    owner: AtomicUsize::new(0),
    table: UnsafeCell::new(Table {
        guards: BTreeMap::new(),
        last_id: 0,
        uses: RangeMap::new(),
        protected: [RangeMap::new(), RangeMap::new()],
        open: Vec::new(),
        hidden: Vec::new(),
        steps_left: FIRST_STEPS,
        retries: 0,
    }),
};

/// Whether the table has ever had anything in it.
pub(super) static IS_IN_USE: AtomicBool = AtomicBool::new(false);
/// How many guards are on memory that the program owns.
pub(super) static BORROWED: AtomicUsize = AtomicUsize::new(0);

/// Works on the table. `None` if this thread is doing so already, or if another is and `waits` is false.
pub(super) fn try_with_table<T>(waits: bool, work: impl FnOnce(&mut Table) -> T) -> Option<T> {
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            LOCK.owner.store(0, Ordering::Release);
        }
    }
    let thread = this_thread();
    while let Err(owner) =
        LOCK.owner.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed)
    {
        if owner == thread || !waits {
            return None;
        }
        std::thread::yield_now();
    }
    let _release = Release;
    // SAFETY: this thread has just become the owner, and stays so until `work` has returned.
    Some(work(unsafe { &mut *LOCK.table.get() }))
}

/// Works on the table, unless this thread is doing so already.
pub(super) fn with_table<T>(work: impl FnOnce(&mut Table) -> T) -> Option<T> {
    try_with_table(true, work)
}

/// # Safety
///
/// The pages must be pinned, managed or registered ones that a guard names, or freed ones that are still mapped.
pub(super) unsafe fn protect(pages: &Range<u64>, protection: libc::c_int) {
    // SAFETY: the caller vouches for the pages. If this fails, a touch goes unseen.
    unsafe { libc::mprotect(pages.start as _, (pages.end - pages.start) as usize, protection) };
}

impl Table {
    /// Adds a guard, and returns its number. With `hashes`, it starts with a hash.
    ///
    /// # Safety
    ///
    /// Its pages must be mapped to be read and written, and its bytes to be read. Unless it is borrowed, they
    /// must stay so until it is removed. Warpglass itself may touch the pages only while they are open.
    pub unsafe fn add(&mut self, guard: Guard, hashes: bool) -> u64 {
        guard.pages().for_each(|pages| self.note_live(pages.clone()));
        BORROWED.fetch_add(guard.is_borrowed.into(), Ordering::Relaxed);
        self.steps_left = FIRST_STEPS.min(self.steps_left + STEPS_PER_GUARD);
        self.last_id += 1;
        let (id, span) = (self.last_id, guard.span());
        let hash = hashes.then(|| self.hash(&guard.ranges, guard.is_borrowed)).flatten();
        self.guards.insert(id, Guard { hash, ..guard });
        self.refresh(span);
        id
    }

    /// Takes a guard out. With `compares`, it also says whether its bytes have changed since they were hashed.
    pub fn remove(&mut self, id: u64, compares: bool) -> Option<(Guard, bool)> {
        self.reveal();
        let guard = self.guards.remove(&id)?;
        BORROWED.fetch_sub(guard.is_borrowed.into(), Ordering::Relaxed);
        if guard.pages().next().is_some() {
            self.refresh(guard.span());
        }
        let has_changed = compares
            && guard.hash.is_some()
            && guard.hash != self.hash(&guard.ranges, guard.is_borrowed);
        Some((guard, has_changed))
    }

    /// Notes pages that are in use, apart from any that a system call has.
    pub fn note_live(&mut self, pages: Range<u64>) {
        IS_IN_USE.store(true, Ordering::Relaxed);
        let known = self.uses.within(pages.clone());
        let busy: Vec<_> =
            known.filter(|it| *it.1 == PageUse::InSystemCall).map(|it| it.0).collect();
        self.uses.insert(pages, PageUse::Live);
        busy.into_iter().for_each(|pages| self.uses.insert(pages, PageUse::InSystemCall));
    }

    /// The hash of a guard's bytes. `None` if the program has unmapped them.
    pub fn hash(&mut self, ranges: &[Range<u64>], is_borrowed: bool) -> Option<u64> {
        let bytes = ranges.first()?.start..ranges.last()?.end;
        if is_borrowed && !is_mapped(bytes.start, bytes.end - bytes.start) {
            return None;
        }
        let pages = pages_of(&bytes);
        let is_closed = self.protected[1].within(pages.clone()).next().is_some();
        if is_closed {
            self.open.push((pages.clone(), None));
            self.refresh(pages.clone());
        }
        let hash = ranges.iter().fold(0, |seed, range| {
            let length = (range.end - range.start) as usize;
            // SAFETY: the bytes are mapped and can be read. Only a program that has the race writes them now.
            xxh3_64_with_seed(unsafe { std::slice::from_raw_parts(range.start as _, length) }, seed)
        });
        if is_closed {
            self.open.pop();
            self.refresh(pages);
        }
        Some(hash)
    }

    /// Puts back the bytes that a single step has hidden.
    pub fn reveal(&mut self) {
        for (address, bytes) in self.hidden.drain(..).rev() {
            // SAFETY: the bytes came from there. Their page stays open, and their guard stays, until this is done.
            unsafe { bytes.as_ptr().copy_to_nonoverlapping(address as _, bytes.len()) };
        }
    }

    /// Whether an access to a byte would fault now.
    pub fn forbids(&self, address: u64, writes: bool) -> bool {
        let levels = &self.protected[usize::from(!writes)..];
        levels.iter().any(|pages| pages.within(address..address + 1).next().is_some())
    }

    /// Gives the pages in `span` the protection that the guards ask for, with as few calls as will do.
    pub fn refresh(&mut self, span: Range<u64>) {
        self.retries = 0;
        let mut wanted = [RangeMap::new(), RangeMap::new()];
        if !self.open.iter().any(|(pages, _)| pages.start <= span.start && span.end <= pages.end) {
            for guard in self.guards.values() {
                for pages in guard.pages().filter(|pages| overlap(pages, &span)) {
                    let inside = pages.start.max(span.start)..pages.end.min(span.end);
                    wanted[usize::from(guard.is_written)].insert(inside, ());
                }
            }
        }
        let [read_only, closed] = &mut wanted;
        closed.runs(1).for_each(|pages| read_only.remove(pages));
        for (pages, _) in &self.open {
            wanted.iter_mut().for_each(|level| level.remove(pages.clone()));
        }
        let mut released = RangeMap::new();
        for (pages, _) in self.protected.iter().flat_map(|level| level.within(span.clone())) {
            released.insert(pages, ());
        }
        for ((mut new, old), protection) in
            wanted.into_iter().zip(&mut self.protected).zip([PROT_READ, PROT_NONE])
        {
            let kept: Vec<_> = old.within(span.clone()).map(|(pages, _)| pages).collect();
            old.remove(span.clone());
            for pages in new.runs(1) {
                released.remove(pages.clone());
                old.insert(pages, ());
            }
            kept.into_iter().for_each(|pages| new.remove(pages));
            // SAFETY: a guard names these pages.
            new.runs(1).for_each(|pages| unsafe { protect(&pages, protection) });
        }
        // SAFETY: a guard named these pages until just now.
        released.runs(1).for_each(|pages| unsafe { protect(&pages, PROT_READ | PROT_WRITE) });
    }
}

/// While this lives, the device may touch some pages whatever guards them.
pub(crate) struct Unprotected(Range<u64>);

impl Unprotected {
    pub(super) fn new(bytes: &Range<u64>) -> Option<Self> {
        let pages = pages_of(bytes);
        with_table(|table| {
            table.reveal();
            table.open.push((pages.clone(), None));
            table.refresh(pages.clone());
            Self(pages)
        })
    }
}

impl Drop for Unprotected {
    fn drop(&mut self) {
        with_table(|table| {
            let own = table.open.iter().position(|open| *open == (self.0.clone(), None));
            own.map(|index| table.open.remove(index));
            table.refresh(self.0.clone());
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::memory::Backing;

    const PAGES: u64 = 12;

    /// Whether the system can read a byte, and whether it can write it.
    fn rights(address: u64) -> [bool; 2] {
        let mut ends = [0; 2];
        // SAFETY: a system call fails on a byte that it may not touch. The descriptors are this function's own.
        unsafe {
            assert_eq!(libc::pipe(ends.as_mut_ptr()), 0);
            libc::write(ends[1], [0u8].as_ptr().cast(), 1);
            let rights =
                [libc::write(ends[1], address as _, 1), libc::read(ends[0], address as _, 1)];
            ends.into_iter().for_each(|end| _ = libc::close(end));
            rights.map(|count| count == 1)
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn each_page_has_the_strictest_protection_of_its_guards_unless_it_is_open(
            steps in prop::collection::vec((0..6u8, 0..PAGES, 1..5u64), 1..24),
        ) {
            let (page, memory) = (page_size(), Backing::pages((PAGES * page_size()) as usize).unwrap());
            let at = |index: u64| memory.start() as u64 + index.min(PAGES) * page;
            let (mut guards, mut open) = (Vec::new(), Vec::new());
            for (action, first, count) in steps {
                let pages = at(first)..at(first + count);
                match action {
                    0..3 => {
                        let (ranges, is_written) = (vec![pages.clone()], action == 0);
                        let guard = Guard { own_pages: ranges.clone(), ranges, is_written, ..Guard::default() };
                        // SAFETY: the pages are mapped until every guard has been removed.
                        let id = with_table(|table| unsafe { table.add(guard, count == 1) }).unwrap();
                        guards.push((id, pages, is_written));
                    }
                    3 if !guards.is_empty() => {
                        let (id, ..) = guards.remove(first as usize % guards.len());
                        prop_assert!(!with_table(|table| table.remove(id, true)).flatten().unwrap().1);
                    }
                    4 => open.push(Unprotected::new(&pages).unwrap()),
                    _ => drop(open.pop()),
                }
                for address in (0..PAGES).map(at) {
                    let is_open = open.iter().any(|pages| pages.0.contains(&address));
                    let here = || guards.iter().filter(|guard| !is_open && guard.1.contains(&address));
                    prop_assert_eq!(rights(address), [here().all(|guard| !guard.2), here().count() == 0]);
                }
            }
            guards.into_iter().for_each(|(id, ..)| _ = with_table(|table| table.remove(id, false)));
        }
    }
}
