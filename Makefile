# Builds, tests and installs tilec. Everything generated goes to $(BUILD); `make help` lists the targets.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= python3
OBJCOPY ?= objcopy
CCACHE := $(shell command -v ccache)
ABI_VERSION := 1

# The toolkit on the PATH or in its usual place, else NVIDIA's wheels as scripts/setup.sh installs them.
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc)))
CUDA_ROOT := $(patsubst %/include/nvrtc.h,%,$(firstword $(wildcard \
	$(addsuffix /include/nvrtc.h,$(CUDA_HOME) /usr/local/cuda $(CURDIR)/.tools/cuda))))

# Contraction is off because the interpreter must round each operation as the GPU does.
LANGUAGE_FLAGS = -std=c11 -Wall -Wextra -D_POSIX_C_SOURCE=200809L -ffp-contract=off -pthread \
	-I. -I$(BUILD) $(CUDA_ROOT:%=-isystem %/include)
COMPILE = $(CCACHE) $(CC) $(LANGUAGE_FLAGS) -fPIC -fno-semantic-interposition -fdebug-prefix-map=$(CURDIR)=. \
	-MMD -MP $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS) -c $< -o $@
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(LDLIBS) -lm -ldl -pthread

find = $(sort $(if $(wildcard $1),$(shell find $(wildcard $1) -name '$2')))
objects = $(1:%.c=$(BUILD)/%.o)
programs = $(1:%.c=$(BUILD)/%)

.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

.PHONY: all
all: ## the command and the libraries

# ---- Generated sources

GRAMMAR := $(patsubst %.y,$(BUILD)/%.c,$(wildcard parser/*.y))
SCANNER := $(patsubst %.l,$(BUILD)/%.c,$(wildcard lexer/*.l))
DEVICE_SOURCES := $(sort $(wildcard codegen/device/*.cuh))
GENERATED := $(GRAMMAR) $(SCANNER) $(BUILD)/codegen/device/primitives.inc

$(BUILD)/%.c $(BUILD)/%.h: %.y
	@mkdir -p $(@D)
	bison -Wall -Werror --defines=$(BUILD)/$*.h -o $(BUILD)/$*.c $<

$(BUILD)/%.c $(BUILD)/%.h: %.l
	@mkdir -p $(@D)
	flex --header-file=$(BUILD)/$*.h -o $(BUILD)/$*.c $<

$(BUILD)/codegen/device/primitives.inc: codegen/device/embed.awk $(DEVICE_SOURCES) codegen/device
	@mkdir -p $(@D)
	LC_ALL=C awk -f $< $(DEVICE_SOURCES) > $@

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE)

$(GRAMMAR:.c=.o) $(SCANNER:.c=.o): %.o: %.c | $(GENERATED)
	$(COMPILE)

$(BUILD)/ir/arithmetic/%.o $(BUILD)/ir/interp/%.o: FILE_FLAGS = -O3

# ---- The libraries and the command

LIBRARY_SOURCES := $(call find,support lexer parser ir codegen runtime,*.c)
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(GRAMMAR:.c=.o) $(SCANNER:.c=.o)
CLI_OBJECTS := $(call objects,$(call find,cli,*.c))

all: $(BUILD)/libtilec.a $(BUILD)/libtilec.so $(if $(CLI_OBJECTS),$(BUILD)/tilec)

# Both libraries hold this one object, in which only tilec_* is still global.
$(BUILD)/libtilec.o: $(LIBRARY_OBJECTS)
	$(LD) -r -o $@ $^
	$(OBJCOPY) --wildcard --keep-global-symbol='tilec_*' $@

$(BUILD)/libtilec.a: $(BUILD)/libtilec.o

$(BUILD)/%.a:
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libtilec.so: $(BUILD)/libtilec.o
	$(LINK) -shared -Wl,-soname,libtilec.so.$(ABI_VERSION)
	ln -sf libtilec.so $@.$(ABI_VERSION)

$(BUILD)/tilec: $(CLI_OBJECTS) $(BUILD)/libtilec.a
	$(LINK)

# ---- Examples and benchmarks in C, which see tilec.h as its users do

EXAMPLE_PROGRAMS := $(call programs,$(wildcard examples/*.c examples/c/*.c bench/*.c))

$(BUILD)/examples/%.o $(BUILD)/bench/%.o: FILE_FLAGS = -Iruntime

$(EXAMPLE_PROGRAMS): %: %.o $(BUILD)/libtilec.a
	$(LINK)

.PHONY: examples
examples: $(EXAMPLE_PROGRAMS) ## the C examples

# ---- Tests in C, which may call the library's internals

C_TESTS := $(call programs,$(call find,tests,test_*.c))
C_TEST_HELPERS := $(filter-out tests/c/test_%,$(wildcard tests/c/*.c))
TEST_TOOLS := $(call programs,$(wildcard tests/tools/*.c))
FUZZERS := $(call programs,$(wildcard tests/fuzz/*.c))

$(BUILD)/internals.a: $(LIBRARY_OBJECTS) $(filter-out %/main.o,$(CLI_OBJECTS))

$(C_TESTS): %: %.o $(call objects,$(C_TEST_HELPERS)) $(BUILD)/internals.a
	$(LINK) -lcmocka

$(TEST_TOOLS): %: %.o $(BUILD)/internals.a
	$(LINK)

$(FUZZERS): %: %.o $(BUILD)/internals.a
	$(LINK) -fsanitize=fuzzer

# All that the tests and the benchmarks run or load.
PROGRAMS = $(BUILD)/libtilec.so $(if $(CLI_OBJECTS),$(BUILD)/tilec) $(EXAMPLE_PROGRAMS) $(C_TESTS) $(TEST_TOOLS)

.PHONY: programs
.SECONDEXPANSION:
programs: $$(PROGRAMS) ## all that the tests and the benchmarks run

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: asan
asan: ## the same under ASan and UBSan, in build/asan
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' programs

FUZZ_SECONDS ?= 600

fuzz-%: ## run tests/fuzz/%.c under libFuzzer for FUZZ_SECONDS
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(BUILD)/fuzz/tests/fuzz/$*
	mkdir -p $(BUILD)/fuzz/corpus/$*
	$(BUILD)/fuzz/tests/fuzz/$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/ \
	    $(BUILD)/fuzz/corpus/$* $(FUZZ_ARGS)

# ---- Housekeeping

.PHONY: clean help
clean: ## remove build/
	rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z%-]*\):.*## /\1\t/p' Makefile | expand -t 20

-include $(call find,$(addprefix $(BUILD)/,support lexer parser ir codegen runtime cli python examples bench tests),*.d)
