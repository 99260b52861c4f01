// Sets the epoch. Where the clock counts the batches of an epoch, a new one restarts it.
#include "store.cuh"

extern "C" __global__ void set_epoch(u64* words, u32 epoch) {
  Counters& counters = *reinterpret_cast<Counters*>(words);
  if (threadIdx.x == 0 && counters.epoch != epoch) counters.epoch = epoch, counters.clock = 0;
}
