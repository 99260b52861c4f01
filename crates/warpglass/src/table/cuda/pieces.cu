// Adds up each piece of a batch that lies wholly within a run, so that no thread has to add all the
// rows of a key that comes very often.
#include "batch.cuh"

extern "C" __global__ void __launch_bounds__(threads)
    add_pieces(const u64* hashes, const u32* positions, u32 length, const void* rows,
               void* pieces) {
  const Batch batch{hashes, positions, length};
  const u64 first = thread_number() / dimension * piece;
  if (first + piece > length || hashes[first] != hashes[first + piece - 1]) return;
  static_cast<Total*>(pieces)[thread_number()] =
      batch.add(-Total(0), rows, thread_number() % dimension, first, first + piece);
}
