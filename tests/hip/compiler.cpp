// A libhiprtc that passes everything on to AMD's, at REAL_HIPRTC. It also has NVRTC compile each
// source after `twin.cuh`, and adds that PTX to the code object as the variable `__twin`.
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

using Strings = std::vector<std::string>;

struct Program {
  std::string source, name;
  Strings headers, header_names;
  void* real = nullptr;
};

template <class Result = int, class... Arguments>
Result real(const char* function, Arguments... arguments) {
  static void* library = dlopen(REAL_HIPRTC, RTLD_NOW);
  if (!library) std::fprintf(stderr, "%s\n", dlerror()), std::abort();
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(library, function))(arguments...);
}

std::vector<const char*> pointers(const Strings& strings) {
  std::vector<const char*> all;
  for (const std::string& string : strings) all.push_back(string.c_str());
  return all;
}

// Or NVRTC's log, which is shown if the code object is ever loaded.
std::string twin(const Program& program, const Strings& hip_options) {
  Strings options = {"-arch=compute_90", "-lineinfo", "--no-cache", "--device-int128",
                     "--pre-include=" TWIN};
  for (const std::string& option : hip_options) {
    if (option.starts_with("-D") || option.starts_with("-I")) options.push_back(option);
    if (option.starts_with("--include=")) options.push_back("--pre-" + option.substr(2));
    if (option.starts_with("--std=")) options.push_back(option);
    if (option == "-ffp-contract=off") options.push_back("--fmad=false");
    if (option.starts_with("-DCONSTANT_WORDS")) options.push_back("-default-device");
  }
  nvrtcProgram twin;
  nvrtcCreateProgram(&twin, program.source.c_str(), program.name.c_str(), program.headers.size(),
                     pointers(program.headers).data(), pointers(program.header_names).data());
  const bool failed = nvrtcCompileProgram(twin, options.size(), pointers(options).data());
  size_t size = 0;
  (failed ? nvrtcGetProgramLogSize : nvrtcGetPTXSize)(twin, &size);
  std::string text(size, '\0');
  (failed ? nvrtcGetProgramLog : nvrtcGetPTX)(twin, text.data());
  nvrtcDestroyProgram(&twin);
  return text;
}

std::string literal(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    char escape[5];
    std::snprintf(escape, sizeof escape, "\\%03o", c);
    if (c >= ' ' && c < 127 && c != '"' && c != '\\' && c != '?') quoted += c;
    else quoted += escape;
  }
  return quoted + '"';
}

}  // namespace

extern "C" {

int hiprtcCreateProgram(Program** made, const char* source, const char* name, int count,
                        const char** headers, const char** names) {
  *made = new Program{source, name, {headers, headers + count}, {names, names + count}};
  return 0;
}

int hiprtcCompileProgram(Program* program, int count, const char** options) {
  std::string source = program->source;
  // Questions about types are never loaded.
  if (source.find("__wg_prelude") == std::string::npos) {
    const std::string ptx = literal(twin(*program, {options, options + count}));
    source += "\nextern \"C\" { __attribute__((used)) __device__ char __twin[] = " + ptx + "; }\n";
  }
  int status = real("hiprtcCreateProgram", &program->real, source.c_str(), program->name.c_str(),
                    int(program->headers.size()), pointers(program->headers).data(),
                    pointers(program->header_names).data());
  return status ? status : real("hiprtcCompileProgram", program->real, count, options);
}

int hiprtcDestroyProgram(Program** program) {
  const int status = real("hiprtcDestroyProgram", &(*program)->real);
  delete *program;
  return status;
}

const char* hiprtcGetErrorString(int status) { return real<const char*>(__func__, status); }

#define GETTER(name) \
  int name(Program* program, void* result) { return real(#name, program->real, result); }
GETTER(hiprtcGetProgramLogSize)
GETTER(hiprtcGetProgramLog)
GETTER(hiprtcGetCodeSize)
GETTER(hiprtcGetCode)
}
