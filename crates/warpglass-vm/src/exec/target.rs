//! The variable that a whole warp's access falls in, and the moving of its bytes.

use warpglass_ptx::Space;

use super::reached::Reached;
use super::space::Span;
use crate::check::LINE;
use crate::lower::Access;
use crate::simd::{ALL, Level, Pattern, Registers, Row, first_lane, lanes, lanes_where};

/// The variable that a warp's first active lane falls in, seen from the low words of the lanes'
/// addresses. Their high words are all the same.
#[derive(Clone, Copy)]
pub(super) struct Target {
    /// The low words that are in bounds and aligned.
    pub valid: Pattern,
    /// The host address that `valid.origin` stands for.
    pub start: *mut u8,
    /// How far apart the lanes' copies of the variable are.
    pub stride: u32,
    /// The first active lane's low word, less `valid.origin`. It is valid.
    pub leader: u32,
    /// The high word of the addresses, if they have 64 bits.
    pub high: Option<u32>,
    pub span: Span,
}

// SAFETY: its pointers are into its own block's storage, which moves with it, or into allocations that
// every thread of the launch may use.
unsafe impl Send for Target {}

impl Target {
    pub const NONE: Self = Self {
        valid: Pattern { origin: 0, step: 0, room: 0, odd: 0 },
        start: std::ptr::null_mut(),
        stride: 0,
        leader: 0,
        high: None,
        span: Span::EMPTY,
    };

    /// The host address for a lane whose low word is valid.
    #[inline(always)]
    fn at(&self, low: u32, lane: usize) -> *mut u8 {
        self.start.wrapping_add(
            low.wrapping_sub(self.valid.origin) as usize + lane * self.stride as usize,
        )
    }

    /// The offset of a line of global memory, if a whole warp's `row` is exactly one.
    #[inline(always)]
    pub fn line(&self, row: Option<*mut u8>, mask: u32) -> Option<u64> {
        let offset = (row? as usize - self.span.host as usize) as u64;
        (mask == ALL
            && self.span.space == Space::Global
            && (self.span.address + offset).is_multiple_of(LINE))
        .then_some(offset)
    }

    /// For an access whose lanes are all valid.
    #[inline(always)]
    pub fn reached<'r>(&self, low: &'r Row, mask: u32) -> Reached<'r> {
        let start = (self.start as usize - self.span.host as usize) as u64;
        Reached {
            span: self.span,
            mask,
            low,
            origin: self.valid.origin,
            start,
            leader: self.leader,
        }
    }

    /// The offset of 32 valid words among which every lane of `mask` finds its first.
    #[inline(always)]
    pub fn near(&self, level: impl Level, access: &Access, low: &Row, mask: u32) -> Option<u32> {
        let near = self.leader.min(self.valid.room.checked_sub(124)? & !self.valid.odd);
        let within =
            Pattern { origin: self.valid.origin.wrapping_add(near), room: 124, ..self.valid };
        let fits = access.width == 4 && self.stride == 0 && access.needed == access.bytes;
        if fits && level.misfits(low, within) & mask == 0 { Some(near) } else { None }
    }

    /// # Safety
    ///
    /// `near` must come from [`Target::near`] for an access that has this word.
    #[inline(always)]
    pub unsafe fn pick(
        &self,
        level: impl Level,
        near: u32,
        word: usize,
        low: &Row,
        mask: u32,
    ) -> Row {
        // SAFETY: by the caller's word.
        unsafe {
            level.pick(
                self.start.add(near as usize + 4 * word),
                low,
                self.valid.origin.wrapping_add(near),
                mask,
            )
        }
    }

    /// Where 32 valid words start, if lane `n` of `mask` wants the `n`th of them.
    #[inline(always)]
    pub fn row(&self, level: impl Level, access: &Access, low: &Row, mask: u32) -> Option<*mut u8> {
        let first = self.leader.checked_sub(4 * first_lane(mask) as u32)?;
        let fits = (access.width, access.bytes, self.stride) == (4, 4, 0)
            && self.valid.room - first >= 124;
        let in_order = Pattern::exactly(self.valid.origin.wrapping_add(first), 4);
        if fits && level.misfits(low, in_order) & mask == 0 {
            Some(self.start.wrapping_add(first as usize))
        } else {
            None
        }
    }
}

/// Reads the element that goes to the word numbered `word`.
///
/// # Safety
///
/// The whole access must be valid for reads at `start`.
#[inline(always)]
pub(super) unsafe fn read(start: *const u8, access: &Access, word: usize) -> u32 {
    // SAFETY: the element is within the access.
    unsafe {
        match (access.width, access.signed) {
            (1, false) => start.add(word).read().into(),
            (1, true) => start.add(word).read() as i8 as u32,
            (2, false) => start.cast::<u16>().add(word).read_unaligned().into(),
            (2, true) => start.cast::<i16>().add(word).read_unaligned() as u32,
            _ => start.cast::<u32>().add(word).read_unaligned(),
        }
    }
}

/// Writes the element from the word numbered `word`, and says whether that changed it.
///
/// # Safety
///
/// The whole access must be valid for reads and writes at `start`.
#[inline(always)]
pub(super) unsafe fn write(start: *mut u8, access: &Access, word: usize, value: u32) -> bool {
    // SAFETY: the element is within the access, which is aligned.
    unsafe {
        match access.width {
            1 => start.add(word).replace(value as u8) != value as u8,
            2 => start.cast::<u16>().add(word).replace(value as u16) != value as u16,
            _ => start.cast::<u32>().add(word).replace(value) != value,
        }
    }
}

impl Target {
    /// Loads lanes that are not in order.
    ///
    /// # Safety
    ///
    /// The word of `low` must be valid in every lane of `mask`.
    #[inline(always)]
    pub unsafe fn gather<L: Level>(
        &self,
        level: L,
        low: &Row,
        mask: u32,
        access: &Access,
        registers: Registers<'_>,
    ) {
        let &Self { valid, start, stride, leader, .. } = self;
        let uniform = stride == 0
            && level.misfits(low, Pattern::exactly(valid.origin.wrapping_add(leader), 0)) & mask
                == 0;
        if !uniform && (stride != 0 || access.width != 4) {
            // SAFETY: by the caller's word.
            return unsafe { gather_slowly(self, mask, access, registers) };
        }
        let near = if L::PICKS && !uniform { self.near(level, access, low, mask) } else { None };
        for word in 0..registers.results() {
            // SAFETY: by the caller's word.
            let row = unsafe {
                match near {
                    _ if uniform => Row::splat(read(start.add(leader as usize), access, word)),
                    Some(near) => self.pick(level, near, word, low, mask),
                    None => level.gather(start.add(4 * word), low, valid.origin, mask),
                }
            };
            registers.set(word, &row, mask);
        }
    }
}

/// # Safety
///
/// The address of every lane of `mask` must be valid for `target`.
#[inline(never)]
unsafe fn gather_slowly(target: &Target, mask: u32, access: &Access, registers: Registers<'_>) {
    let (low, access) = (registers.get(0), *access);
    for word in 0..registers.results() {
        for lane in lanes(mask) {
            // SAFETY: by the caller's word.
            let value = unsafe { read(target.at(low.0[lane], lane), &access, word) };
            registers.set_word(word, lane, value);
        }
    }
}

/// Stores each lane's elements, and returns the lanes that changed memory.
///
/// # Safety
///
/// The address of every lane of `mask` must be valid for `target`, which must allow writes.
#[inline(never)]
pub(super) unsafe fn scatter(
    registers: Registers<'_>,
    target: &Target,
    mask: u32,
    access: &Access,
) -> u32 {
    let (low, access) = (registers.get(0), *access);
    (0..registers.operands() - 2).fold(0, |changed, word| {
        let row = registers.get(2 + word);
        // SAFETY: by the caller's word.
        changed
            | lanes_where(mask, |lane| unsafe {
                write(target.at(low.0[lane], lane), &access, word, row.0[lane])
            })
    })
}
