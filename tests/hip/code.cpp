// Loading code objects, and dispatching their kernels. No AMD machine code runs: a kernel's twin in
// PTX (see `compiler.cpp`) is launched with the argument bytes that HIP has packed, and HIP's own
// kernels for copying and filling are imitated.
#include <elf.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <regex>
#include <vector>

#include "stand_in.h"

namespace {

struct Executable;

struct Symbol {
  std::string name;
  // In the host's copy of the code object.
  const char* address;
  uint32_t size;
  Executable* owner;

  bool is_kernel() const { return name.ends_with(".kd"); }
};

struct Executable {
  std::vector<char> image;
  std::map<std::string, Symbol> symbols;
  std::string ptx;
  CUmodule twin = nullptr;
};

// By their descriptors' addresses, and used only during a turn.
std::map<uint64_t, Symbol*>& kernels = *new std::map<uint64_t, Symbol*>;

template <class T> T read(const void* bytes, size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(bytes) + offset, sizeof value);
  return value;
}

void place_segments(const char* file, Executable& executable) {
  const auto header = read<Elf64_Ehdr>(file, 0);
  for (size_t k = 0; k < header.e_phnum; k++) {
    const auto segment = read<Elf64_Phdr>(file, header.e_phoff + k * header.e_phentsize);
    if (segment.p_type != PT_LOAD) continue;
    executable.image.resize(std::max(executable.image.size(), segment.p_vaddr + segment.p_memsz));
    std::copy_n(file + segment.p_offset, segment.p_filesz, &executable.image[segment.p_vaddr]);
  }
}

void list_symbols(const char* file, Executable& executable) {
  const auto header = read<Elf64_Ehdr>(file, 0);
  const auto section = [&](size_t k) {
    return read<Elf64_Shdr>(file, header.e_shoff + k * header.e_shentsize);
  };
  for (size_t k = 0; k < header.e_shnum; k++) {
    const Elf64_Shdr table = section(k);
    for (size_t at = 0; table.sh_type == SHT_DYNSYM && at < table.sh_size; at += table.sh_entsize) {
      const auto entry = read<Elf64_Sym>(file, table.sh_offset + at);
      if (ELF64_ST_TYPE(entry.st_info) != STT_OBJECT) continue;
      const std::string name = file + section(table.sh_link).sh_offset + entry.st_name;
      const char* address = &executable.image[entry.st_value];
      executable.symbols[name] = {name, address, uint32_t(entry.st_size), &executable};
    }
  }
}

void fill(uint64_t to, size_t size, uint64_t pattern, size_t period) {
  std::vector<char> bytes(size);
  for (size_t k = 0; k < size; k++) bytes[k] = read<char>((void*)pattern, k % period);
  CHECK(cuMemcpyHtoD(to, bytes.data(), size));
}

// Their parameters are those of ROCm 5, or of 6.3 and later.
void imitate(const std::string& name, const void* arguments) {
  const auto word = [&](size_t offset) { return read<uint64_t>(arguments, offset); };
  const auto half = [&](size_t offset) { return read<uint32_t>(arguments, offset); };
  if (name == "__amd_rocclr_copyBuffer" && ROCM == 5) {
    // The last thread copies the bytes that make no whole word.
    CHECK(cuMemcpy(word(8) + word(24), word(0) + word(16), 4 * (word(32) - 1) + half(40)));
  } else if (name == "__amd_rocclr_copyBuffer") {
    const uint64_t from = word(0), to = word(8), remainder = half(24), end = word(32);
    CHECK(cuMemcpy(to, from, end - to + remainder));
  } else if (name == "__amd_rocclr_fillBufferAligned" && ROCM == 5) {
    // There is a pointer for each width of element, and all but one are null.
    size_t width = 1, at = 0;
    while (!word(at)) width *= 2, at += 8;
    const size_t period = width * half(40);
    fill(word(at) + width * word(48), period * word(56), word(32), period);
  } else if (name == "__amd_rocclr_fillBufferAligned") {
    fill(word(0), word(24) - word(0), word(8), half(16) * half(20));
  } else if (name != "__amd_rocclr_initHeap" && name != "__amd_rocclr_gwsInit") {
    give_up("there is nothing to run for " + name);
  }
}

// Whether AMD's machine code has an `s_sleep`, as gfx9 encodes it.
bool sleeps(const Executable& executable) {
  for (size_t at = 0; at + 4 <= executable.image.size(); at += 4) {
    if (read<uint32_t>(executable.image.data(), at) >> 7 == 0xbf8e0000 >> 7) return true;
  }
  return false;
}

// The bytes of a kernel's own arguments, which HIP follows with hidden ones.
size_t argument_bytes(const std::string& ptx, const std::string& name, CUfunction function) {
  const size_t start = ptx.find(".entry " + name + "("), end = ptx.find(')', start);
  size_t count = 0, offset = 0, size = 0;
  for (size_t at = start; (at = ptx.find(".param ", at + 1)) < end;) count++;
  if (count) CHECK(cuFuncGetParamInfo(function, count - 1, &offset, &size));
  return offset + size;
}

// The two compilers mangle alike, but for the vendor's types and for internal linkage. Failing a
// whole match, it is the kernel whose name, with its length in front, is the same.
std::string twin_name(const std::string& ptx, const std::string& name) {
  if (ptx.find(".entry " + name + "(") != std::string::npos) return name;
  std::smatch part;
  std::regex_search(name, part, std::regex("^_Z(?:N12_GLOBAL__N_1|L)?([0-9]+)"));
  if (part.empty()) give_up(name + " has no twin");
  const std::string own = part.str(1) + part.suffix().str().substr(0, std::stoul(part.str(1)));
  if (!std::regex_search(ptx, part, std::regex("[.]entry (\\w*" + own + "\\w*)"))) {
    give_up(name + " has no twin");
  }
  return part.str(1);
}

}  // namespace

void dispatch(const hsa_kernel_dispatch_packet_t& packet) {
  const Turn turn;
  const Symbol& kernel = *kernels.at(packet.kernel_object);
  const Executable& executable = *kernel.owner;
  std::string name = kernel.name.substr(0, kernel.name.size() - 3);
  if (!executable.twin) return imitate(name, packet.kernarg_address);
  if (const char* log = std::getenv("STAND_IN_LOG"))
    std::ofstream(log, std::ios::app) << name + (sleeps(executable) ? " sleeps\n" : "\n");

  name = twin_name(executable.ptx, name);
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, executable.twin, name.c_str()));
  // A descriptor starts with the size of the kernel's static shared memory.
  const uint32_t shared = packet.group_segment_size - read<uint32_t>(kernel.address, 0);
  CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
  size_t bytes = argument_bytes(executable.ptx, name, function);
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packet.kernarg_address,
                   CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  const uint32_t x = packet.workgroup_size_x, y = packet.workgroup_size_y,
                 z = packet.workgroup_size_z;
  CHECK(cuLaunchKernel(function, packet.grid_size_x / x, packet.grid_size_y / y,
                       packet.grid_size_z / z, x, y, z, shared, nullptr, nullptr,
                       bytes ? extra : nullptr));
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t, size_t bytes,
                                                  void* table) {
  std::memset(table, 0, bytes);
  if (extension != HSA_EXTENSION_AMD_LOADER) return ok;
  static_cast<hsa_ven_amd_loader_1_00_pfn_t*>(table)->hsa_ven_amd_loader_query_host_address =
      [](const void* address, const void** on_host) { return answer(on_host, address); };
  return ok;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void* file, size_t,
                                                       hsa_code_object_reader_t* made) {
  return answer(made, file);
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t) { return ok; }

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t,
                                       const char*, hsa_executable_t* made) {
  return answer(made, new Executable);
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t handle, hsa_agent_t,
                                                   hsa_code_object_reader_t reader, const char*,
                                                   hsa_loaded_code_object_t*) {
  Executable& executable = *reinterpret_cast<Executable*>(handle.handle);
  place_segments(reinterpret_cast<const char*>(reader.handle), executable);
  list_symbols(reinterpret_cast<const char*>(reader.handle), executable);
  const Turn turn;
  for (auto& [name, symbol] : executable.symbols) {
    if (symbol.is_kernel()) kernels[uint64_t(symbol.address)] = &symbol;
  }
  if (const auto twin = executable.symbols.extract("__twin")) {
    executable.ptx = twin.mapped().address;
    if (executable.ptx.find("\n.version ") == std::string::npos) {
      std::fprintf(stderr, "a twin did not compile:\n%s", executable.ptx.c_str());
      return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
    }
    CHECK(cuModuleLoadData(&executable.twin, executable.ptx.c_str()));
  }
  return ok;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char*) { return ok; }

hsa_status_t hsa_executable_destroy(hsa_executable_t handle) {
  const auto* executable = reinterpret_cast<Executable*>(handle.handle);
  const Turn turn;
  std::erase_if(kernels, [&](const auto& kernel) { return kernel.second->owner == executable; });
  if (executable->twin) CHECK(cuModuleUnload(executable->twin));
  delete executable;
  return ok;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t handle, const char* name,
                                               const hsa_agent_t*, hsa_executable_symbol_t* found) {
  auto& symbols = reinterpret_cast<Executable*>(handle.handle)->symbols;
  if (!symbols.contains(name)) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  return answer(found, &symbols.at(name));
}

hsa_status_t hsa_executable_iterate_symbols(hsa_executable_t handle,
                                            hsa_status_t (*visit)(hsa_executable_t,
                                                                  hsa_executable_symbol_t, void*),
                                            void* data) {
  for (auto& [name, symbol] : reinterpret_cast<Executable*>(handle.handle)->symbols) {
    if (const hsa_status_t status = visit(handle, {uint64_t(&symbol)}, data)) return status;
  }
  return ok;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle,
                                            hsa_executable_symbol_info_t what, void* place) {
  const Symbol& symbol = *reinterpret_cast<Symbol*>(handle.handle);
  switch (what) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
      return answer(place, symbol.is_kernel() ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH:
      return answer(place, uint32_t(symbol.name.size()));
    case HSA_EXECUTABLE_SYMBOL_INFO_NAME:
      symbol.name.copy(static_cast<char*>(place), symbol.name.size());
      return ok;
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
      return answer(place, symbol.address);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
      return answer(place, false);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE:
      return answer(place, symbol.size);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: {
      const Turn turn;
      CHECK(cuModuleGetGlobal(static_cast<CUdeviceptr*>(place), nullptr, symbol.owner->twin,
                              symbol.name.c_str()));
      return ok;
    }
    default:
      return ok;
  }
}
