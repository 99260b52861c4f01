// Telling the host of bad data. `alarm.rs` reads the words, and has the same list of complaints.
#pragma once
#include "letters.cuh"

enum class Complaint : u64 { gather = 1, scatter, offsets, edges, division, take, output_full };

// Any number of threads may call it. One of them is heard, unless an earlier launch has been.
__device__ inline void raise(u64* alarm, Letters letters, Complaint complaint, u64 a, u64 b = 0,
                             u64 c = 0, u64 d = 0, u64 e = 0) {
  const u64 claim = u64(letters.stamp) << 32;
  if (load_relaxed(letters.words) == claim || atomicExch(letters.words, claim) == claim) return;
  if (load_from_host(alarm)) return;
  const u64 numbers[] = {a, b, c, d, e};
#pragma unroll
  for (u32 k = 0; k < 5; k++) store_for_host(alarm + 1 + k, numbers[k]);
  fence_for_host();
  store_for_host(alarm, u64(complaint));
  fence_for_host();
}

// Gives the number of results, after complaining if they did not all fit.
__device__ inline void deliver_count(u64 count, u64 needed, u64 room, void* output, u64* mailbox,
                                     u64* alarm, Letters letters) {
  if (needed > room) raise(alarm, letters, Complaint::output_full, needed, room);
  deliver(count, output, mailbox);
}
