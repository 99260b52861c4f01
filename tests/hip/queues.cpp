// Signals, queues and the copy engine.
#include <hsa/amd_hsa_queue.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>
#include <vector>

#include "stand_in.h"

namespace {

using Value = hsa_signal_value_t;
using Packet = hsa_kernel_dispatch_packet_t;

struct Queue {
  amd_queue_t visible{};
  std::atomic<uint64_t> written, read;
  std::mutex reading;
  std::vector<Packet> packets;
};

// It starts as `amd_signal_t` does. None is ever freed, as a handler may still be watching it.
struct alignas(64) Signal {
  int64_t kind;
  std::atomic<Value> value;
  // Set in a doorbell.
  Queue* queue;
  uint64_t began, ended;
};

Signal& of(hsa_signal_t signal) { return *reinterpret_cast<Signal*>(signal.handle); }
Queue& of(const hsa_queue_t* queue) { return *(Queue*)queue; }

uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

void await(hsa_signal_t signal) {
  if (signal.handle) hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, ~0ull, {});
}

void complete(hsa_signal_t signal, uint64_t began) {
  if (!signal.handle) return;
  of(signal).began = began, of(signal).ended = now();
  of(signal).value--;
}

// It stops at a packet that another thread is still writing, which will ring in its turn.
void drain(Queue& queue) {
  const std::lock_guard guard(queue.reading);
  for (; queue.read < queue.written; queue.read++) {
    Packet& packet = queue.packets[queue.read % queue.packets.size()];
    const uint64_t began = now();
    switch (uint8_t(std::atomic_ref(packet.header).load())) {
      case HSA_PACKET_TYPE_INVALID:
        return;
      case HSA_PACKET_TYPE_KERNEL_DISPATCH:
        dispatch(packet);
        break;
      case HSA_PACKET_TYPE_BARRIER_AND: {
        hsa_barrier_and_packet_t barrier;
        std::memcpy(&barrier, &packet, sizeof barrier);
        for (const hsa_signal_t dependency : barrier.dep_signal) await(dependency);
        break;
      }
      // AMD's barrier on a signal's value, for work that has been done already.
      case HSA_PACKET_TYPE_VENDOR_SPECIFIC:
        break;
      default:
        give_up("a packet of an unknown type");
    }
    packet.header = HSA_PACKET_TYPE_INVALID;
    complete(packet.completion_signal, began);
  }
}

}  // namespace

hsa_status_t hsa_signal_create(Value value, uint32_t, const hsa_agent_t*, hsa_signal_t* made) {
  return answer(made, new Signal{1, value, nullptr, 0, 0});
}

hsa_status_t hsa_amd_signal_create(Value value, uint32_t, const hsa_agent_t*, uint64_t,
                                   hsa_signal_t* made) {
  return hsa_signal_create(value, 0, nullptr, made);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t) { return ok; }
Value hsa_signal_load_relaxed(hsa_signal_t signal) { return of(signal).value; }
void hsa_signal_add_relaxed(hsa_signal_t signal, Value value) { of(signal).value += value; }
void hsa_signal_subtract_relaxed(hsa_signal_t signal, Value value) { of(signal).value -= value; }
void hsa_signal_silent_store_relaxed(hsa_signal_t signal, Value value) { of(signal).value = value; }

void hsa_signal_store_relaxed(hsa_signal_t signal, Value value) {
  of(signal).value = value;
  if (of(signal).queue) drain(*of(signal).queue);
}

void hsa_signal_store_screlease(hsa_signal_t signal, Value value) {
  hsa_signal_store_relaxed(signal, value);
}

Value hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition, Value other,
                                uint64_t nanoseconds, hsa_wait_state_t) {
  for (const uint64_t began = now();; std::this_thread::sleep_for(std::chrono::microseconds(50))) {
    const Value value = of(signal).value;
    const bool holds[] = {value == other, value != other, value < other, value >= other};
    if (holds[condition] || now() - began >= nanoseconds) return value;
  }
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t signal, hsa_signal_condition_t condition,
                                          Value other, hsa_amd_signal_handler handler, void* data) {
  // HSA runs its handlers one at a time.
  static std::mutex& handling = *new std::mutex;
  // One that is late must not find HIP torn down. This runs first, as it is registered last.
  static std::atomic<int> pending = std::atexit([] {
    for (int wait = 0; wait < 5000 && pending; wait++) usleep(1000);
  });
  pending++;
  std::thread([=] {
    for (bool again = true; again;) {
      const Value value = hsa_signal_wait_scacquire(signal, condition, other, ~0ull, {});
      const std::lock_guard guard(handling);
      again = handler(value, data);
    }
    pending--;
  }).detach();
  return ok;
}

hsa_status_t hsa_queue_create(hsa_agent_t, uint32_t size, hsa_queue_type32_t,
                              void (*)(hsa_status_t, hsa_queue_t*, void*), void*, uint32_t,
                              uint32_t, hsa_queue_t** made) {
  Queue& queue = *new Queue;
  Packet empty{};
  empty.header = HSA_PACKET_TYPE_INVALID;
  queue.packets.resize(size, empty);
  hsa_queue_t& visible = queue.visible.hsa_queue;
  visible.size = size, visible.base_address = queue.packets.data();
  answer(&visible.doorbell_signal, new Signal{-1, 0, &queue, 0, 0});
  return answer(made, &visible);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t*) { return ok; }
hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t*, hsa_amd_queue_priority_t) { return ok; }
uint64_t hsa_queue_load_write_index_relaxed(const hsa_queue_t* queue) { return of(queue).written; }
uint64_t hsa_queue_load_read_index_relaxed(const hsa_queue_t* queue) { return of(queue).read; }
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) { return of(queue).read; }

uint64_t hsa_queue_add_write_index_screlease(const hsa_queue_t* queue, uint64_t count) {
  return of(queue).written.fetch_add(count);
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t, const void* from, hsa_agent_t,
                                       size_t bytes, uint32_t count, const hsa_signal_t* earlier,
                                       hsa_signal_t done) {
  for (uint32_t k = 0; k < count; k++) await(earlier[k]);
  const uint64_t began = now();
  copy(to, from, bytes);
  complete(done, began);
  return ok;
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void* to, hsa_agent_t, const void* from,
                                                 hsa_agent_t, size_t bytes, uint32_t count,
                                                 const hsa_signal_t* earlier, hsa_signal_t done,
                                                 hsa_amd_sdma_engine_id_t, bool) {
  return hsa_amd_memory_async_copy(to, {}, from, {}, bytes, count, earlier, done);
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t, uint32_t* free_engines) {
  return answer(free_engines, uint32_t(1));
}

// ROCm 6.3's headers lack it.
extern "C" hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t, hsa_agent_t,
                                                                 uint32_t* engines) {
  return answer(engines, uint32_t(1));
}

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t*, int) { return ok; }
hsa_status_t hsa_amd_profiling_async_copy_enable(bool) { return ok; }

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t signal,
                                                 hsa_amd_profiling_dispatch_time_t* time) {
  *time = {of(signal).began, of(signal).ended};
  return ok;
}

hsa_status_t hsa_amd_profiling_get_async_copy_time(hsa_signal_t signal,
                                                   hsa_amd_profiling_async_copy_time_t* time) {
  *time = {of(signal).began, of(signal).ended};
  return ok;
}
