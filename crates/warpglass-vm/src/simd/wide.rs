//! Turns a function of one lane into a loop over a warp that the compiler vectorises.

use super::{Bases, Registers, Row, Simd, Slots};

/// Runs one operation on the lanes of a mask; the last argument is [`Wide::mode`].
///
/// # Safety
///
/// As [`Registers::new`], and the CPU must have the instructions that it was compiled for.
pub(crate) type Handler = unsafe fn(Bases, &Slots, u32, u32);

/// An operation that is computed for all 32 lanes at once, active or not, so it must not panic.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Wide {
    handlers: [Handler; 3],
    /// Passed to the function, so that one loop can serve several related instructions.
    pub mode: u32,
}

impl Wide {
    pub fn handler(&self, simd: Simd) -> Handler {
        self.handlers[simd as usize]
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }
}

/// What a lane function can take: words, or a tuple of such things.
pub(crate) trait Operands: Copy {
    const WORDS: usize;
    fn read(rows: &[Row], lane: usize) -> Self;
}

/// What a lane function can return.
pub(crate) trait Output: Operands {
    fn bits(self) -> u64;
}

macro_rules! scalars {
    ($($ty:ty: $words:literal, $from:expr, $to:expr;)*) => {$(
        impl Operands for $ty {
            const WORDS: usize = $words;

            #[inline(always)]
            fn read(rows: &[Row], lane: usize) -> Self {
                let high = if $words == 2 { rows[1].0[lane] } else { 0 };
                $from(u64::from(high) << 32 | u64::from(rows[0].0[lane]))
            }
        }

        impl Output for $ty {
            #[inline(always)]
            fn bits(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

scalars! {
    bool: 1, |bits| bits != 0, u64::from;
    u16: 1, |bits| bits as u16, u64::from;
    i16: 1, |bits| bits as i16, |value| value as u64;
    u32: 1, |bits| bits as u32, u64::from;
    i32: 1, |bits| bits as i32, |value| value as u64;
    f32: 1, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    u64: 2, |bits| bits, |value| value;
    i64: 2, |bits| bits as i64, |value| value as u64;
    f64: 2, f64::from_bits, f64::to_bits;
}

impl<A: Operands, B: Operands> Operands for (A, B) {
    const WORDS: usize = A::WORDS + B::WORDS;

    #[inline(always)]
    fn read(rows: &[Row], lane: usize) -> Self {
        (A::read(rows, lane), B::read(&rows[A::WORDS..], lane))
    }
}

impl<A: Operands, B: Operands, C: Operands> Operands for (A, B, C) {
    const WORDS: usize = A::WORDS + B::WORDS + C::WORDS;

    #[inline(always)]
    fn read(rows: &[Row], lane: usize) -> Self {
        (
            A::read(rows, lane),
            B::read(&rows[A::WORDS..], lane),
            C::read(&rows[A::WORDS + B::WORDS..], lane),
        )
    }
}

/// Compiles `function` for every level. It must capture nothing.
pub(crate) fn wide<A: Operands, D: Output, F: Fn(A, u32) -> D + Copy>(_function: F) -> Wide {
    const { assert!(size_of::<F>() == 0 && A::WORDS <= 6) };
    #[cfg(target_arch = "x86_64")]
    let handlers = [portable::<A, D, F> as Handler, avx2::<A, D, F>, avx512::<A, D, F>];
    #[cfg(not(target_arch = "x86_64"))]
    let handlers = [portable::<A, D, F> as Handler; 3];
    Wide { handlers, mode: 0 }
}

macro_rules! handlers {
    ($($(#[$attribute:meta])* $name:ident;)*) => {$(
        $(#[$attribute])*
        unsafe fn $name<A: Operands, D: Output, F: Fn(A, u32) -> D + Copy>(bases: Bases, slots: &Slots, mask: u32, mode: u32) {
            // SAFETY: the caller of a `Handler` vouches for the slots. `F` has no bytes, and
            // `wide` was given a value of it, which is `Copy`.
            let (registers, function) = unsafe { (Registers::new(bases, slots), std::mem::zeroed::<F>()) };
            apply(registers, mask, mode, function);
        }
    )*};
}

handlers! {
    portable;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    avx2;
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
    avx512;
}

#[inline(always)]
fn apply<A: Operands, D: Output>(
    registers: Registers<'_>,
    mask: u32,
    mode: u32,
    function: impl Fn(A, u32) -> D,
) {
    let get = |operand| if operand < A::WORDS { registers.get(operand) } else { Row::default() };
    let rows = [get(0), get(1), get(2), get(3), get(4), get(5)];
    let (mut low, mut high) = (Row::default(), Row::default());
    for lane in 0..32 {
        let bits = function(A::read(&rows, lane), mode).bits();
        low.0[lane] = bits as u32;
        if D::WORDS == 2 {
            high.0[lane] = (bits >> 32) as u32;
        }
    }
    registers.set(0, &low, mask);
    if D::WORDS == 2 {
        registers.set(1, &high, mask);
    }
}
