//! Which bucket a key belongs to. `cuda/store.cuh` has the same.
//!
//! It must never change: a full table that was saved fits only into the buckets that it came from.

pub const BUCKET_SLOTS: usize = 128;

fn hash(key: u64) -> u64 {
    let key = (key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let key = (key ^ key >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    key ^ key >> 32
}

/// Among the buckets of a table that is fully grown.
pub fn final_bucket(key: u64, final_buckets: u32) -> usize {
    (((hash(key) >> 32) * u64::from(final_buckets)) >> 32) as usize
}
