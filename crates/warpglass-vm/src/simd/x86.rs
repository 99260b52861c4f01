//! [`Level`] for AVX2 and AVX-512. In each `unsafe` block here, `self` proves that the CPU has the
//! instructions, and a row and an array of vectors are both 128 bytes of plain integers.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{Level, Pattern, Row};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx2 {
    /// # Safety
    ///
    /// [`Simd::detect`](super::Simd::detect) must give at least this level.
    pub unsafe fn new() -> Self {
        Self(())
    }

    #[inline(always)]
    fn zeros(self, part: __m256i) -> u32 {
        // SAFETY: see the top of the file.
        unsafe {
            _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(
                part,
                _mm256_setzero_si256(),
            ))) as u32
        }
    }
}

// AVX2's gather is no faster than plain loads on many CPUs, so it keeps the default.
impl Level for Avx2 {
    #[inline(always)]
    fn apart<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: see the top of the file.
        unsafe { run(work) }
    }

    #[inline(always)]
    fn nonzero(self, row: &Row) -> u32 {
        // SAFETY: see the top of the file.
        let [a, b, c, d] = unsafe { transmute::<Row, [__m256i; 4]>(*row) };
        !(self.zeros(a) | self.zeros(b) << 8 | self.zeros(c) << 16 | self.zeros(d) << 24)
    }

    #[inline(always)]
    fn misfits(self, row: &Row, Pattern { origin, step, room, odd }: Pattern) -> u32 {
        // SAFETY: see the top of the file.
        unsafe {
            let (room, odd) = (_mm256_set1_epi32(room as i32), _mm256_set1_epi32(odd as i32));
            let steps = _mm256_mullo_epi32(
                _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                _mm256_set1_epi32(step as i32),
            );
            let mut fits = 0;
            for (first, part) in (0..).step_by(8).zip(transmute::<Row, [__m256i; 4]>(*row)) {
                let origin = _mm256_set1_epi32(origin.wrapping_add(step * first) as i32);
                let rest = _mm256_sub_epi32(_mm256_sub_epi32(part, origin), steps);
                let beyond = _mm256_xor_si256(_mm256_max_epu32(rest, room), room);
                fits |= self.zeros(_mm256_or_si256(beyond, _mm256_and_si256(rest, odd))) << first;
            }
            !fits
        }
    }
}

impl Avx512 {
    /// # Safety
    ///
    /// [`Simd::detect`](super::Simd::detect) must give this level.
    pub unsafe fn new() -> Self {
        Self(())
    }

    /// The halves of a row, less `origin + step * lane`.
    #[inline(always)]
    fn less(self, row: &Row, origin: u32, step: u32) -> [__m512i; 2] {
        // SAFETY: see the top of the file.
        unsafe {
            let [low, high] = transmute::<Row, [__m512i; 2]>(*row);
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let first = _mm512_add_epi32(
                _mm512_mullo_epi32(lanes, _mm512_set1_epi32(step as i32)),
                _mm512_set1_epi32(origin as i32),
            );
            let second = _mm512_add_epi32(first, _mm512_set1_epi32(16 * step as i32));
            [_mm512_sub_epi32(low, first), _mm512_sub_epi32(high, second)]
        }
    }
}

impl Level for Avx512 {
    const PICKS: bool = true;

    #[inline(always)]
    fn apart<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
        #[inline(never)]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: see the top of the file.
        unsafe { run(work) }
    }

    #[inline(always)]
    fn nonzero(self, row: &Row) -> u32 {
        self.misfits(row, Pattern::exactly(0, 0))
    }

    #[inline(always)]
    fn misfits(self, row: &Row, Pattern { origin, step, room, odd }: Pattern) -> u32 {
        let [low, high] = self.less(row, origin, step);
        // SAFETY: see the top of the file.
        unsafe {
            let (room, odd) = (_mm512_set1_epi32(room as i32), _mm512_set1_epi32(odd as i32));
            u32::from(_mm512_cmpgt_epu32_mask(low, room) | _mm512_test_epi32_mask(low, odd))
                | u32::from(_mm512_cmpgt_epu32_mask(high, room) | _mm512_test_epi32_mask(high, odd))
                    << 16
        }
    }

    #[inline(always)]
    unsafe fn gather(self, start: *const u8, row: &Row, origin: u32, mask: u32) -> Row {
        // The instruction takes signed offsets, so measure them from the middle of their range.
        let (middle, [low, high]) =
            (start.wrapping_add(1 << 31).cast(), self.less(row, origin ^ 1 << 31, 0));
        // SAFETY: see the top of the file; the caller vouches for the addresses.
        unsafe {
            let zero = _mm512_setzero_si512();
            transmute([
                _mm512_mask_i32gather_epi32::<1>(zero, mask as u16, low, middle),
                _mm512_mask_i32gather_epi32::<1>(zero, (mask >> 16) as u16, high, middle),
            ])
        }
    }

    #[inline(always)]
    unsafe fn pick(self, start: *const u8, row: &Row, origin: u32, _: u32) -> Row {
        let [low, high] = self.less(row, origin, 0);
        // SAFETY: as in `gather`.
        unsafe {
            let [first, second] = start.cast::<[__m512i; 2]>().read_unaligned();
            transmute([
                _mm512_permutex2var_epi32(first, _mm512_srli_epi32::<2>(low), second),
                _mm512_permutex2var_epi32(first, _mm512_srli_epi32::<2>(high), second),
            ])
        }
    }
}
