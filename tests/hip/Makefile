# Makes a ROCm in OUT out of the real one in HIP, with the stand-in as its HSA layer. NVRTC is
# that library's file, of version 12.9 or later. The driver comes from `warpglass run`.
CXXFLAGS = -std=c++20 -O1 -g -fPIC -Wall -Wextra -Werror -Wno-missing-field-initializers \
	-isystem $(HIP)/include -isystem $(dir $(NVRTC))../include -DLITTLEENDIAN_CPU
OBJECTS = $(addprefix $(OUT)/,agents.o code.o queues.o)
RUNTIME = $(notdir $(realpath $(HIP)/lib/libamdhip64.so))

all: $(OUT)/lib/libhsa-runtime64.so.1 $(OUT)/lib/libhiprtc.so.6

# The runtime is a copy, as it looks for its libraries beside its own file.
$(OUT)/lib/libamdhip64.so.6: $(HIP)/lib/libamdhip64.so
	mkdir -p $(@D)
	ln -sf $(filter-out $(HIP)/lib/libamdhip64% $(HIP)/lib/libhiprtc% $(HIP)/lib/libhsa%,$(wildcard $(HIP)/lib/*.so*)) $(@D)
	cp $< $(@D)/$(RUNTIME)
	ln -sf $(RUNTIME) $@

$(OUT)/%.o: %.cpp stand_in.h | $(OUT)/lib/libamdhip64.so.6
	$(CXX) $(CXXFLAGS) -c $< -o $@

# Whatever else the runtime imports says that it is missing, unless a real definition comes first.
$(OUT)/missing.c: $(OUT)/lib/libamdhip64.so.6
	nm -D --undefined-only $< | sed -n 's/.* \(hsa_[a-z_0-9]*\)@.*/__attribute__((weak)) void \1(void) { __builtin_printf("the stand-in lacks \1\\n"); __builtin_exit(70); }/p' > $@

$(OUT)/lib/libhsa-runtime64.so.1: $(OBJECTS) $(OUT)/missing.c
	echo 'ROCR_1 { global: hsa_*; local: *; };' > $(OUT)/versions
	$(CXX) -shared -fPIC $(OBJECTS) -x c $(OUT)/missing.c -Wl,-soname,$(@F),--version-script,$(OUT)/versions -o $@

$(OUT)/lib/libhiprtc.so.6: compiler.cpp twin.cuh | $(OUT)/lib/libamdhip64.so.6
	$(CXX) $(CXXFLAGS) -shared $< -DREAL_HIPRTC='"$(HIP)/lib/libhiprtc.so.6"' -DTWIN='"$(CURDIR)/twin.cuh"' \
		$(NVRTC) -o $@
