// The machine that the stand-in describes, and its memory.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "stand_in.h"

namespace {

// The GPUs follow the CPU.
constexpr uint64_t cpu = 1;
enum Pool : uint64_t { fine = 1, arguments, coarse, device, local };

constexpr size_t memory_bytes = size_t(4) << 30, page = 4096;

std::string chip() {
  const char* name = std::getenv("HSA_STAND_IN_CHIP");
  return name ? name : "gfx1100";
}

hsa_status_t answer_text(void* place, const std::string& text) {
  std::strcpy(static_cast<char*>(place), text.c_str());
  return ok;
}

// HIP's threads may still be running when static objects are destroyed.
std::mutex& turns = *new std::mutex;
std::map<void*, Pool>& allocations = *new std::map<void*, Pool>;

CUcontext context() {
  static const CUcontext primary = [] {
    CUcontext primary;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    return primary;
  }();
  return primary;
}

}  // namespace

void give_up(const std::string& why) {
  std::fprintf(stderr, "the HSA stand-in gives up: %s\n", why.c_str());
  _exit(70);
}

void check(CUresult status, const char* call) {
  if (status != CUDA_SUCCESS) give_up(call + (" gave " + std::to_string(status)));
}

Turn::Turn() : guard(turns) { CHECK(cuCtxSetCurrent(context())); }
Turn::~Turn() { CHECK(cuCtxSynchronize()); }

void copy(void* to, const void* from, size_t bytes) {
  const Turn turn;
  CHECK(cuMemcpy(CUdeviceptr(to), CUdeviceptr(from), bytes));
}

hsa_status_t hsa_init() { return ok; }
hsa_status_t hsa_shut_down() { return ok; }

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t, void*) {
  return ok;
}

hsa_status_t hsa_status_string(hsa_status_t, const char** text) {
  return answer(text, "refused by the stand-in");
}

// Here and below, HIP has a default for whatever is left unanswered.
hsa_status_t hsa_system_get_info(hsa_system_info_t what, void* place) {
  return what == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY ? answer(place, uint64_t(1e9)) : ok;
}

hsa_status_t hsa_system_extension_supported(uint16_t, uint16_t, uint16_t, bool* is_supported) {
  return answer(is_supported, false);
}

hsa_status_t hsa_agent_extension_supported(uint16_t, hsa_agent_t, uint16_t, uint16_t,
                                           bool* is_supported) {
  return answer(is_supported, false);
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  const char* count = std::getenv("HSA_STAND_IN_GPUS");
  const uint64_t last = cpu + (count ? std::atoi(count) : 1);
  hsa_status_t status = ok;
  for (uint64_t agent = cpu; status == ok && agent <= last; agent++) status = visit({agent}, data);
  return status;
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void*),
                                    void* data) {
  return visit({agent.handle}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t, hsa_isa_info_t what, void* place) {
  // The chips of data centres have features that are part of a target's name.
  const std::string features = chip().starts_with("gfx9") ? ":sramecc+:xnack-" : "";
  const std::string name = "amdgcn-amd-amdhsa--" + chip() + features;
  if (what == HSA_ISA_INFO_NAME_LENGTH) return answer(place, uint32_t(name.size()));
  name.copy(static_cast<char*>(place), name.size());
  return ok;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t what, void* place) {
  const std::map<int, uint32_t> numbers = {
      {HSA_AGENT_INFO_DEVICE, agent.handle != cpu ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU},
      {HSA_AGENT_INFO_PROFILE, HSA_PROFILE_BASE},
      {HSA_AGENT_INFO_QUEUE_MAX_SIZE, 1 << 14},
      {HSA_AGENT_INFO_WAVEFRONT_SIZE, chip().starts_with("gfx9") ? 64 : 32},
      {HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, 1024},
      {HSA_AMD_AGENT_INFO_CACHELINE_SIZE, 64},
      {HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, 16},
      {HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT, 16},
      {HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU, 32},
      {HSA_AMD_AGENT_INFO_NUM_SDMA_ENG, 1},
      {HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU, 2},
      {HSA_AMD_AGENT_INFO_NUM_XCC, 1}};
  if (numbers.contains(what)) return answer(place, numbers.at(what));
  switch (int(what)) {
    case HSA_AGENT_INFO_NAME:
      return answer_text(place, chip());
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      return answer_text(place, "HSA stand-in");
    case HSA_AMD_AGENT_INFO_UUID:
      return answer_text(place, "GPU-00000000000000aa");
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR:
      return answer(place, uint16_t(1));
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
      return answer(place, std::array<uint16_t, 3>{1024, 1024, 1024});
    case HSA_AGENT_INFO_CACHE_SIZE:
      return answer(place, std::array<uint32_t, 4>{1 << 14, 1 << 20});
    case HSA_AGENT_INFO_EXTENSIONS:
      return answer(place, std::array<uint8_t, 128>{});
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES:
      return answer(place, true);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH:
      return answer(place, hsa_amd_hdp_flush_t{});
    case HSA_AMD_AGENT_INFO_MEMORY_AVAIL:
      return answer(place, memory_bytes);
    case HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY:
      return answer(place, uint64_t(1e9));
    default:
      return ok;
  }
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*visit)(hsa_amd_memory_pool_t, void*),
                                                void* data) {
  hsa_status_t status = ok;
  for (const Pool pool : {fine, arguments, coarse, local, device}) {
    if (status == ok && (pool >= device) == (agent.handle != cpu)) status = visit({pool}, data);
  }
  return status;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
                                          hsa_amd_memory_pool_info_t what, void* place) {
  uint32_t flags = pool.handle <= arguments ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED
                                            : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  if (pool.handle == arguments) flags |= HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  const bool is_local = pool.handle == local;
  switch (what) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
      return answer(place, is_local ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
      return answer(place, flags);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
      return answer<size_t>(place, is_local ? 64 << 10 : memory_bytes);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED:
      return answer(place, !is_local);
    // The rest are granules and alignments.
    default:
      return answer(place, page);
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t what,
                                                void* place) {
  if (what == HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS) return answer(place, uint32_t(1));
  if (what == HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS) {
    // The virtual GPU's addresses mean nothing to the host.
    return answer(place, agent.handle == cpu && pool.handle == device
                             ? HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
                             : HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
  }
  hsa_amd_memory_pool_link_info_t link{};
  link.link_type = HSA_AMD_LINK_INFO_TYPE_PCIE;
  link.atomic_support_32bit = link.atomic_support_64bit = true;
  return answer(place, link);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t,
                                          void** memory) {
  if (bytes > memory_bytes) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  const Turn turn;
  if (pool.handle == device) CHECK(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(memory), bytes));
  else if (pool.handle == arguments) *memory = std::aligned_alloc(page, (bytes / page + 1) * page);
  else CHECK(cuMemHostAlloc(memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP));
  allocations[*memory] = Pool(pool.handle);
  return ok;
}

hsa_status_t hsa_amd_memory_pool_free(void* memory) {
  if (!memory) return ok;
  const Turn turn;
  const auto allocation = allocations.extract(memory);
  if (!allocation) give_up("HIP freed what it had not allocated");
  if (allocation.mapped() == device) CHECK(cuMemFree(CUdeviceptr(memory)));
  else if (allocation.mapped() == arguments) std::free(memory);
  else CHECK(cuMemFreeHost(memory));
  return ok;
}

hsa_status_t hsa_amd_agents_allow_access(uint32_t, const hsa_agent_t*, const uint32_t*,
                                         const void*) {
  return ok;
}

// HIP locks pageable memory only to copy it, which needs nothing here.
hsa_status_t hsa_amd_memory_lock_to_pool(void* memory, size_t, hsa_agent_t*, int,
                                         hsa_amd_memory_pool_t, uint32_t, void** for_agents) {
  return answer(for_agents, memory);
}

hsa_status_t hsa_amd_memory_unlock(void*) { return ok; }

hsa_status_t hsa_amd_pointer_info(const void*, hsa_amd_pointer_info_t* info, void* (*)(size_t),
                                  uint32_t*, hsa_agent_t**) {
  return answer(&info->type, HSA_EXT_POINTER_TYPE_UNKNOWN);
}

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t bytes) {
  copy(to, from, bytes);
  return ok;
}
