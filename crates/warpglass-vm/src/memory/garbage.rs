//! What memory holds before anything has written it.
//!
//! Every byte is from 0x60 to 0x6f or from 0xe0 to 0xef. So an integer is large, a pointer is wild, and a
//! float of any width is large and finite: a NaN would pass a test such as `fabs(x - y) > tolerance`.
//!
//! Small allocations are filled as they are made. A large one keeps its untouched pages, which cost nothing
//! and hold zeros, and the garbage is put into whatever a load, an atomic or a copy takes from bytes that
//! are not initialised. Garbage has no zero byte, so a byte that has had it is known.

/// An endless sequence of bytes, which depends only on a seed.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Garbage(u64);

/// SplitMix64.
fn mix(state: u64) -> u64 {
    let mixed = state.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl Garbage {
    pub fn new(seed: u64) -> Self {
        Self(mix(seed))
    }

    /// Whether a word could be part of any such sequence.
    #[inline(always)]
    pub fn resembles(word: u32) -> bool {
        word & 0x7070_7070 == 0x6060_6060
    }

    /// Another sequence, so that two unwritten buffers are not equal.
    pub fn for_allocation(self, number: u64) -> Self {
        Self(mix(self.0 ^ number))
    }

    fn word(self, index: u64) -> [u8; 8] {
        let bits = self.0.wrapping_add(index).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((bits ^ bits >> 32) & 0x8f8f_8f8f_8f8f_8f8f | 0x6060_6060_6060_6060).to_le_bytes()
    }

    pub fn byte(self, offset: u64) -> u8 {
        self.word(offset / 8)[offset as usize % 8]
    }

    /// Writes the start of the sequence.
    pub fn fill(self, bytes: &mut [u8]) {
        let (words, rest) = bytes.as_chunks_mut::<8>();
        rest.copy_from_slice(&self.word(words.len() as u64)[..rest.len()]);
        (0..).zip(words).for_each(|(index, word)| *word = self.word(index));
    }

    /// Replaces the zeros of `bytes`, which are those from `offset` on.
    pub fn cover_zeros(self, offset: u64, bytes: &mut [u8]) {
        let head = (offset.wrapping_neg() % 8).min(bytes.len() as u64);
        let (before, rest) = bytes.split_at_mut(head as usize);
        let (words, after) = rest.as_chunks_mut::<8>();
        let cover = |offset: u64, bytes: &mut [u8]| {
            let zeros = (offset..).zip(bytes).filter(|(_, byte)| **byte == 0);
            zeros.for_each(|(offset, byte)| *byte = self.byte(offset));
        };
        cover(offset, before);
        cover(offset + head + 8 * words.len() as u64, after);
        for (index, word) in ((offset + head) / 8..).zip(words) {
            if *word == [0; 8] { *word = self.word(index) } else { cover(8 * index, word) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_piece_gets_the_same_bytes_and_keeps_those_that_it_has() {
        let garbage = Garbage::new(3).for_allocation(1);
        for (offset, length) in (0..17).flat_map(|offset| (0..30).map(move |it| (offset, it))) {
            let held = |index: u64| u8::from(index % 11 == 10);
            let mut bytes: Vec<_> = (0..length).map(held).collect();
            garbage.cover_zeros(offset, &mut bytes);
            for (index, byte) in (0..).zip(bytes) {
                assert_eq!(byte, if held(index) == 1 { 1 } else { garbage.byte(offset + index) });
            }
        }
    }

    #[test]
    fn floats_are_large_and_finite_and_depend_on_the_seed() {
        let words = |seed| (0..1000).map(move |index| Garbage::new(seed).word(index));
        for word in words(0) {
            let (double, single) =
                (f64::from_le_bytes(word), f32::from_bits(u64::from_le_bytes(word) as u32));
            assert!(double.is_finite() && double.abs() > 1e19);
            assert!(single.is_finite() && single.abs() > 1e19);
        }
        assert!(words(0).zip(words(1)).all(|(one, other)| one != other));
    }
}
