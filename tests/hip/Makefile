# Makes a ROCm in OUT out of the real one whose libamdhip64 is RUNTIME, with the stand-in as its HSA
# layer. HEADERS has those of HSA, from ROCm 6.3. NVRTC is that library's file, of version 12.9 or
# later. The driver comes from `warpglass run`.
CXXFLAGS = -std=c++20 -O1 -g -fPIC -Wall -Wextra -Werror -Wno-missing-field-initializers \
	-isystem $(HEADERS) -isystem $(dir $(NVRTC))../include -DLITTLEENDIAN_CPU -DROCM=$(MAJOR)
OBJECTS = $(addprefix $(OUT)/,agents.o code.o queues.o)
FILE = $(realpath $(RUNTIME))
FROM = $(dir $(FILE))
MAJOR = $(word 3,$(subst ., ,$(notdir $(FILE))))
COPY = $(OUT)/lib/libamdhip64.so.$(MAJOR)
# Until ROCm 7, the runtime holds a compiler too.
COMPILER = $(firstword $(wildcard $(FROM)libhiprtc.so.$(MAJOR)) $(FILE))

all: $(OUT)/lib/libhsa-runtime64.so.1 $(OUT)/lib/libhiprtc.so.$(MAJOR)

# The runtime is a copy, as it may look for its libraries beside its own file.
$(COPY): $(FILE)
	mkdir -p $(@D)
	ln -sf $(filter-out $(FROM)libamdhip64% $(FROM)libhiprtc% $(FROM)libhsa%,$(wildcard $(FROM)*.so*)) $(@D)
	cp $< $(@D)
	ln -sf $(<F) $@

$(OUT)/%.o: %.cpp stand_in.h | $(COPY)
	$(CXX) $(CXXFLAGS) -c $< -o $@

# Whatever else the runtime imports says that it is missing, unless a real definition comes first.
$(OUT)/missing.c: $(COPY)
	nm -D --undefined-only $< | sed -n 's/.* \(hsa_[a-z_0-9]*\)@.*/__attribute__((weak)) void \1(void) { __builtin_printf("the stand-in lacks \1\\n"); __builtin_exit(70); }/p' > $@

# OUT itself is for the loader's path, where the runtime looks if it does not look beside itself.
$(OUT)/lib/libhsa-runtime64.so.1: $(OBJECTS) $(OUT)/missing.c
	echo 'ROCR_1 { global: hsa_*; local: *; };' > $(OUT)/versions
	$(CXX) -shared -fPIC $(OBJECTS) -x c $(OUT)/missing.c -Wl,-soname,$(@F),--version-script,$(OUT)/versions -o $@
	ln -sf $@ $(OUT)

$(OUT)/lib/libhiprtc.so.$(MAJOR): compiler.cpp twin.cuh | $(COPY)
	$(CXX) $(CXXFLAGS) -shared $< -DREAL_HIPRTC='"$(COMPILER)"' -DTWIN='"$(CURDIR)/twin.cuh"' $(NVRTC) -o $@
