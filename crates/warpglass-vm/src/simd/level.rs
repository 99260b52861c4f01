//! The vector instructions of the host, and the few operations that need them by name.

use super::Row;

/// The vector instructions that the virtual GPU uses. Results are the same with each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Simd {
    /// Whatever the compiler's target always has.
    Portable,
    /// AVX2 and FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl Simd {
    /// The widest that this CPU has.
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2")
                && has!("fma")
                && has!("bmi1")
                && has!("bmi2")
                && has!("lzcnt")
                && has!("popcnt")
            {
                let wide =
                    has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return if wide { Self::Avx512 } else { Self::Avx2 };
            }
        }
        Self::Portable
    }
}

impl std::str::FromStr for Simd {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "portable" => Ok(Self::Portable),
            "avx2" => Ok(Self::Avx2),
            "avx512" => Ok(Self::Avx512),
            _ => Err(()),
        }
    }
}

/// The words `origin + step * lane + d`, for every `d` up to `room` with no bit of `odd`.
#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    pub origin: u32,
    pub step: u32,
    pub room: u32,
    pub odd: u32,
}

impl Pattern {
    #[inline(always)]
    pub fn exactly(origin: u32, step: u32) -> Self {
        Self { origin, step, room: 0, odd: 0 }
    }
}

/// A value of a type that implements this is proof that the CPU has its instructions.
pub(crate) trait Level: Copy {
    /// Whether `pick` is as fast as a plain load.
    const PICKS: bool = false;

    /// Runs `work`, which must be marked to be inlined, as a function of its own that is compiled
    /// for these instructions.
    #[inline(never)]
    fn apart<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
    /// The mask of the lanes that are not zero.
    #[inline(always)]
    fn nonzero(self, row: &Row) -> u32 {
        (0..32).fold(0, |mask, lane| mask | u32::from(row.0[lane] != 0) << lane)
    }

    /// The mask of the lanes that do not fit a pattern.
    #[inline(always)]
    fn misfits(self, row: &Row, Pattern { origin, step, room, odd }: Pattern) -> u32 {
        self.nonzero(&Row::from_fn(|lane| {
            let rest = row.0[lane].wrapping_sub(origin).wrapping_sub(step * lane as u32);
            u32::from(rest > room) | rest & odd
        }))
    }

    /// Reads a word for each lane of `mask`, at `start` plus that lane's word less `origin`.
    ///
    /// # Safety
    ///
    /// Those addresses must be valid for reads, and so must `start`.
    #[inline(always)]
    unsafe fn gather(self, start: *const u8, row: &Row, origin: u32, mask: u32) -> Row {
        let offsets =
            Row::from_fn(|lane| row.0[lane].wrapping_sub(origin)).or_else(mask, &Row::default());
        let offsets = std::hint::black_box(&offsets);
        // SAFETY: by the caller's word.
        Row::from_fn(|lane| unsafe {
            start.add(offsets.0[lane] as usize).cast::<u32>().read_unaligned()
        })
    }

    /// As `gather`, where every address is one of the 32 words at `start`.
    ///
    /// # Safety
    ///
    /// All 32 must be valid for reads.
    #[inline(always)]
    unsafe fn pick(self, start: *const u8, row: &Row, origin: u32, mask: u32) -> Row {
        // SAFETY: by the caller's word.
        unsafe { self.gather(start, row, origin, mask) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Level for Portable {}
