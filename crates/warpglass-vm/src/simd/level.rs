//! The vector instructions of the host, and the two operations that need them by name.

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
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("popcnt") {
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

/// A value of a type that implements this is proof that the CPU has its instructions.
pub(crate) trait Level: Copy {
    /// The mask of the lanes that are not zero.
    #[inline(always)]
    fn nonzero(self, row: &Row) -> u32 {
        (0..32).fold(0, |mask, lane| mask | u32::from(row.0[lane] != 0) << lane)
    }

    /// Reads a word for each lane at `origin` plus that lane's offset in bytes.
    ///
    /// # Safety
    ///
    /// All 32 addresses must be valid for reads.
    #[inline(always)]
    unsafe fn gather(self, origin: *const u8, offsets: &Row) -> Row {
        // SAFETY: by the caller's word.
        Row::from_fn(|lane| unsafe {
            origin.wrapping_add(offsets.0[lane] as usize).cast::<u32>().read_unaligned()
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Level for Portable {}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx2, Avx512};

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{Level, Row};

    #[derive(Clone, Copy)]
    pub(crate) struct Avx2(());

    #[derive(Clone, Copy)]
    pub(crate) struct Avx512(());

    impl Avx2 {
        #[target_feature(enable = "avx2")]
        pub fn new() -> Self {
            Self(())
        }
    }

    impl Avx512 {
        #[target_feature(enable = "avx512f")]
        pub fn new() -> Self {
            Self(())
        }
    }

    // AVX2's gather is no faster than plain loads on many CPUs, so it keeps the default.
    impl Level for Avx2 {
        #[inline(always)]
        fn nonzero(self, row: &Row) -> u32 {
            // SAFETY: `self` proves AVX2, and a row is four vectors of plain integers.
            unsafe {
                let mut zero = 0;
                for (index, part) in transmute::<Row, [__m256i; 4]>(*row).into_iter().enumerate() {
                    let equal =
                        _mm256_castsi256_ps(_mm256_cmpeq_epi32(part, _mm256_setzero_si256()));
                    zero |= (_mm256_movemask_ps(equal) as u32) << (8 * index);
                }
                !zero
            }
        }
    }

    impl Level for Avx512 {
        #[inline(always)]
        fn nonzero(self, row: &Row) -> u32 {
            // SAFETY: `self` proves AVX-512, and a row is two vectors of plain integers.
            unsafe {
                let [low, high] = transmute::<Row, [__m512i; 2]>(*row);
                u32::from(_mm512_test_epi32_mask(low, low))
                    | u32::from(_mm512_test_epi32_mask(high, high)) << 16
            }
        }

        #[inline(always)]
        unsafe fn gather(self, origin: *const u8, offsets: &Row) -> Row {
            // The instruction takes signed offsets, so move the origin to the middle of their range.
            let middle = origin.wrapping_add(1 << 31).cast();
            // SAFETY: as in `nonzero`; the caller vouches for the addresses.
            unsafe {
                let [low, high] =
                    transmute::<Row, [__m512i; 2]>(Row::from_fn(|lane| offsets.0[lane] ^ 1 << 31));
                transmute([
                    _mm512_i32gather_epi32::<1>(low, middle),
                    _mm512_i32gather_epi32::<1>(high, middle),
                ])
            }
        }
    }
}
