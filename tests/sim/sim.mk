# The simulator: one library that poses as both the CUDA driver and NVRTC. See docs/testing.md.

SIM := $(BUILD)/sim/libtilec_sim.so
SIM_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/sim/*/*.cpp))

# It switches stacks, so it never takes a sanitizer from CFLAGS. Its reports follow frame pointers.
$(SIM_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CCACHE) $(CXX) -std=c++17 -Wall -Wextra $(filter -Werror,$(CFLAGS) $(CPPFLAGS)) \
	    -O2 -ftree-vectorize -fPIC -fno-semantic-interposition -fno-omit-frame-pointer \
	    -I. $(filter -isystem %/include,$(LANGUAGE_FLAGS)) -MMD -MP -c $< -o $@

# ccache does not see the files that it embeds.
$(BUILD)/tests/sim/driver/translate.o: CCACHE =
$(BUILD)/tests/sim/driver/translate.o: $(wildcard tests/sim/kernel/*.h)

# Kernels find the maths library through it.
$(SIM): $(SIM_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) -shared -o $@ $^ -Wl,-soname,$(@F),-Bsymbolic,-z,defs,-z,nodelete,--no-as-needed -lm -ldl -pthread
	for name in libcuda.so libcuda.so.1 libnvrtc.so; do ln -sf $(@F) $(@D)/$$name; done

.PHONY: sim
sim: $(SIM) ## the simulator

PROGRAMS += $(SIM)
