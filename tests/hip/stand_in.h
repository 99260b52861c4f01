// A stand-in for the HSA layer, under AMD's own libamdhip64. It has one GPU, or HSA_STAND_IN_GPUS,
// of the chip that HSA_STAND_IN_CHIP names. Their memory is the virtual GPU's, which it reaches as
// a program under `warpglass run` does, and all work is done within the call that submits it.
#pragma once
#include <cuda.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdint>
#include <cstring>
#include <mutex>
#include <string>

constexpr hsa_status_t ok = HSA_STATUS_SUCCESS;

[[noreturn]] void give_up(const std::string& why);

// While it lives, this thread has the virtual GPU to itself. At its end, all work has finished.
class Turn {
  std::lock_guard<std::mutex> guard;

 public:
  Turn();
  ~Turn();
};

void check(CUresult status, const char* call);
#define CHECK(call) check(call, #call)

void copy(void* to, const void* from, size_t bytes);
void dispatch(const hsa_kernel_dispatch_packet_t& packet);

template <class T> hsa_status_t answer(void* place, T value) {
  std::memcpy(place, &value, sizeof value);
  return ok;
}
