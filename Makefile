# Builds, tests and installs tilec. Everything generated goes to $(BUILD); `make help` lists the targets.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= python3
OBJCOPY ?= objcopy
CCACHE := $(shell command -v ccache)
ABI_VERSION := 1
LIBRARY_FOLDERS := support lexer parser ir codegen runtime
SOURCE_FOLDERS := $(LIBRARY_FOLDERS) cli lsp python examples bench tests

# The toolkit, else NVIDIA's wheels where scripts/setup.sh puts them, which programs then find by an rpath.
CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v nvcc))) /usr/local/cuda
has_cuda_headers = $(and $(realpath $1/include/cuda.h),$(realpath $1/include/nvrtc.h),$1)
CUDA_ROOT := $(firstword $(foreach root,$(CUDA_HOME) .tools/cuda,$(call has_cuda_headers,$(root))))
NVRTC_RPATH := $(if $(filter .tools/cuda,$(CUDA_ROOT)),-Xlinker -rpath='$(CURDIR)/.tools/cuda/lib')
SETUP = CUDA_ROOT='$(CUDA_ROOT)' CC='$(CC)' PYTHON='$(PYTHON)' scripts/setup.sh

# Contraction is off because the interpreter must round each operation as the GPU does.
LANGUAGE_FLAGS = -std=c11 -Wall -Wextra -D_POSIX_C_SOURCE=200809L -ffp-contract=off -pthread \
	-I. -Iruntime -I$(BUILD) $(patsubst %,-isystem %/include,$(filter-out /usr,$(CUDA_ROOT)))
COMPILE = $(CCACHE) $(CC) $(LANGUAGE_FLAGS) -fPIC -fno-semantic-interposition -fdebug-prefix-map=$(CURDIR)=. \
	-MMD -MP $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS) -c $< -o $@
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(LDLIBS) $(NVRTC_RPATH) -Wl,--build-id -lm -ldl -pthread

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
# Primitives are printed in this order where their dependencies allow, so the types come first.
DEVICE_SOURCES := codegen/device/types.cuh $(filter-out %/types.cuh,$(sort $(wildcard codegen/device/*.cuh)))
GENERATED := $(GRAMMAR) $(SCANNER) $(BUILD)/codegen/device/primitives.inc \
	$(BUILD)/runtime/emit/launcher_support.in.inc

$(BUILD)/%.c $(BUILD)/%.h: %.y
	@$(SETUP) check && mkdir -p $(@D)
	bison -Wall -Werror --defines=$(BUILD)/$*.h -o $(BUILD)/$*.c $<

$(BUILD)/%.c $(BUILD)/%.h: %.l
	@$(SETUP) check && mkdir -p $(@D)
	flex --header-file=$(BUILD)/$*.h -o $(BUILD)/$*.c $<

$(BUILD)/codegen/device/primitives.inc: codegen/device/embed.awk $(DEVICE_SOURCES) codegen/device
	@mkdir -p $(@D)
	LC_ALL=C awk -f $< $(DEVICE_SOURCES) > $@

AS_C_STRING := sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/'

$(BUILD)/%.inc: %
	@mkdir -p $(@D)
	$(AS_C_STRING) $< > $@

# The parts of the manual that describe built-ins, which the language server shows.
$(BUILD)/lsp/manual.md.inc: $(wildcard docs/language.md docs/tiles.md docs/numbers.md)
	@$(SETUP) check-command && mkdir -p $(@D)
	{ sed -n '/^## Memory/,/^## Errors/p' $<; sed -s '$$G' $(filter-out $<,$^) /dev/null; } | $(AS_C_STRING) > $@

$(call objects,$(call find,lsp,*.c)) lint-installed: | $(BUILD)/lsp/manual.md.inc

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE)

$(GRAMMAR:.c=.o) $(SCANNER:.c=.o): %.o: %.c | $(GENERATED)
	$(COMPILE)

# The interpreter masks floating-point traps, so its loops may compute both sides of a choice and vectorize.
$(BUILD)/ir/arithmetic/%.o $(BUILD)/ir/interp/%.o: FILE_FLAGS = -O3 -fno-trapping-math

# Each new shape of a kernel with choices waits for this.
$(BUILD)/codegen/model/estimate.o: FILE_FLAGS = -O3 -fno-math-errno -fno-trapping-math

# ---- The libraries and the command

LIBRARY_SOURCES := $(call find,$(LIBRARY_FOLDERS),*.c)
LIBRARY_OBJECTS := $(call objects,$(LIBRARY_SOURCES)) $(GRAMMAR:.c=.o) $(SCANNER:.c=.o)
CLI_OBJECTS := $(call objects,$(call find,cli,*.c))

all: $(BUILD)/libtilec.a $(BUILD)/libtilec.so $(BUILD)/tilec

# Both libraries hold the first object, in which only tilec_* is still global. The command's is the same
# with the language server added, since that calls the compiler's internals.
$(BUILD)/libtilec_lsp.o: $(call objects,$(call find,lsp,*.c))
$(BUILD)/libtilec.o $(BUILD)/libtilec_lsp.o: $(LIBRARY_OBJECTS)
	$(LD) -r -o $@ $^
	$(OBJCOPY) --wildcard --keep-global-symbol='tilec_*' $@

$(BUILD)/libtilec.a: $(BUILD)/libtilec.o

$(BUILD)/%.a:
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libtilec.so: $(BUILD)/libtilec.o
	$(LINK) -shared -Wl,-soname,libtilec.so.$(ABI_VERSION)
	ln -sf libtilec.so $@.$(ABI_VERSION)

# Jansson is linked statically where it can be, so that a program runs on a machine without it.
JANSSON = $(firstword $(wildcard $(shell $(CC) -print-file-name=libjansson.a)) -ljansson)

$(BUILD)/tilec: $(CLI_OBJECTS) $(BUILD)/libtilec_lsp.o
	$(LINK) $(JANSSON)

# ---- The Python package, importable with PYTHONPATH=build/python

PYTHON_INCLUDE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
EXTENSION := $(BUILD)/python/tilec/_native.abi3.so
PYTHON_PACKAGE := $(EXTENSION) $(addprefix $(BUILD)/,$(wildcard python/tilec/*.py*))

$(BUILD)/python/native/%.o: FILE_FLAGS = -isystem $(PYTHON_INCLUDE) -fvisibility=hidden

$(EXTENSION): $(call objects,$(wildcard python/native/*.c)) $(BUILD)/libtilec.o
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-Bsymbolic-functions

$(BUILD)/python/tilec/%: python/tilec/%
	@install -D -m 644 $< $@

.PHONY: python
python: $(PYTHON_PACKAGE) ## the Python package, in build/python

# ---- Examples and benchmarks in C, which see tilec.h as its users do

EXAMPLE_PROGRAMS := $(call programs,$(wildcard examples/*.c examples/c/*.c examples/science/*.c bench/*.c))

$(EXAMPLE_PROGRAMS): %: %.o $(BUILD)/libtilec.a
	$(LINK)

LLAMA := $(BUILD)/examples/llama/llama

LLAMA_OBJECTS := $(call objects,$(wildcard examples/llama/*.c))

LLAMA_KERNELS := $(patsubst %,$(BUILD)/%.inc,$(wildcard examples/llama/*.tile examples/inference/top_p.tile))

$(LLAMA_OBJECTS): | $(LLAMA_KERNELS)

$(LLAMA): $(LLAMA_OBJECTS) $(BUILD)/libtilec.a
	$(LINK) $(JANSSON)

# The example of several GPUs is built only where NCCL is installed.
HAS_NCCL := $(shell $(CC) $(LANGUAGE_FLAGS) -include nccl.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)
NCCL_SOURCES := $(wildcard examples/nccl/*.c)
NCCL_EXAMPLES := $(if $(HAS_NCCL),$(call programs,$(NCCL_SOURCES)))
NCCL = $(firstword $(wildcard $(CUDA_ROOT)/lib64/libnccl.so* $(CUDA_ROOT)/lib/libnccl.so*) -lnccl)

$(NCCL_EXAMPLES): %: %.o $(BUILD)/libtilec.a
	$(LINK) $(NCCL)

.PHONY: examples
examples: $(EXAMPLE_PROGRAMS) $(LLAMA) $(NCCL_EXAMPLES) ## the C examples

# ---- Tests in C, which may call the library's internals

C_TESTS := $(call programs,$(call find,tests,test_*.c))
C_TEST_HELPERS := $(filter-out tests/c/test_%,$(wildcard tests/c/*.c))
TEST_TOOLS := $(call programs,$(wildcard tests/tools/*.c))
FUZZERS := $(call programs,$(wildcard tests/fuzz/*.c))

$(BUILD)/internals.a: $(LIBRARY_OBJECTS)

$(C_TESTS): %: %.o $(call objects,$(C_TEST_HELPERS)) $(BUILD)/internals.a
	$(LINK) -lcmocka

$(BUILD)/tests/runtime/test_allocations: LDLIBS += \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=posix_memalign,--wrap=free

$(BUILD)/tests/tools/run_with_other_ir: LDLIBS += -Wl,--wrap=print_kernel

$(TEST_TOOLS): %: %.o $(BUILD)/internals.a
	$(LINK)

# The command's names may be the same as the library's hidden ones, so the two never meet in one archive.
$(BUILD)/tests/fuzz/npy: $(filter-out %/main.o,$(CLI_OBJECTS)) $(BUILD)/libtilec_lsp.o
$(filter-out %/npy,$(FUZZERS)): $(BUILD)/internals.a

$(FUZZERS): %: %.o
	$(LINK) $(JANSSON) -fsanitize=fuzzer

# All that the tests and the benchmarks run or load.
PROGRAMS = $(addprefix $(BUILD)/,tilec libtilec.a libtilec.so) $(PYTHON_PACKAGE)
PROGRAMS += $(EXAMPLE_PROGRAMS) $(LLAMA) $(NCCL_EXAMPLES) $(C_TESTS) $(TEST_TOOLS)

include tests/sim/sim.mk

.PHONY: programs
.SECONDEXPANSION:
programs: $$(PROGRAMS) ## all that the tests and the benchmarks run

SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: asan
asan: ## the same under ASan and UBSan, in build/asan
	$(MAKE) BUILD=$(BUILD)/asan CFLAGS='$(SANITIZE)' programs

.PHONY: tsan
tsan: ## the test of threads under ThreadSanitizer, in build/tsan
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-g -fsanitize=thread' $(BUILD)/tsan/tests/runtime/test_threads

FUZZ_SECONDS ?= 600

fuzz-%: ## run tests/fuzz/%.c under libFuzzer for FUZZ_SECONDS
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' $(BUILD)/fuzz/tests/fuzz/$*
	mkdir -p $(BUILD)/fuzz/corpus/$*
	$(BUILD)/fuzz/tests/fuzz/$* -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(BUILD)/fuzz/ \
	    $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $(BUILD)/fuzz/corpus/$* \
	    $(wildcard tests/fuzz/corpus/$*) $(if $(filter source,$*),examples tests/diagnostics) $(FUZZ_ARGS)

# ---- Showing and testing. These targets first install what is missing.

TOOLS ?= .tools/venv/bin
JOBS := $(shell nproc)
PYTEST = $(TOOLS)/python -m pytest -n $(JOBS) --maxschedchunk=20 $(PYTEST_FLAGS)
SUBMAKE_JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: demo test test-asan golden lint format
demo: ## build, then explain, compile, run and check the matmul
	@$(SETUP) build
	@$(MAKE) -s $(SUBMAKE_JOBS) all $(BUILD)/examples/c/matmul
	@scripts/demo.sh $(BUILD)

test: ## every test that needs no GPU
	@$(SETUP) test
	@$(MAKE) -s $(SUBMAKE_JOBS) programs tsan
	TILEC_BUILD=$(BUILD) $(PYTEST)

# Python is not built with ASan, so the runtime is preloaded, and leaks count only in the programs it starts.
test-asan: ## the tests that need no simulator, under ASan and UBSan
	@$(SETUP) test
	@$(MAKE) -s $(SUBMAKE_JOBS) asan
	LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
	    TILEC_BUILD=$(BUILD)/asan $(PYTEST) --asan

golden: ## refresh the golden files
	@$(MAKE) test PYTEST_FLAGS='--update-golden -k golden'

LINT = TOOLS=$(TOOLS) JOBS=$(JOBS) HAS_NCCL=$(HAS_NCCL) scripts/lint.sh

lint: ## clang-format, clang-tidy, ruff and mypy
	@$(SETUP) lint
	@$(MAKE) -s lint-installed

.PHONY: lint-installed
lint-installed: $(GENERATED) $(LLAMA_KERNELS)
	@$(LINT) check $(LANGUAGE_FLAGS) -isystem $(PYTHON_INCLUDE)

format: ## reformat the C and Python sources
	@$(SETUP) lint
	@$(LINT) format

# ---- On a GPU. These targets install nothing, and use build/portable if it was made from these sources.

PORTABLE := $(BUILD)/portable
SOURCE_SUM = find Makefile $(SOURCE_FOLDERS) -type f \( -name Makefile -o -name '*.[chly]' -o -name '*.cuh' \
	-o -name '*.def' -o -name '*.in' -o -name llama.tile -o -name top_p.tile \
	-o -path 'python/tilec/*.py' \) | LC_ALL=C sort | xargs cat | cksum
GPU_PYTHON ?= $(if $(shell $(PYTHON) -c 'import xdist' 2>&1),$(TOOLS)/python,$(PYTHON))
WITH_PORTABLE = TILEC_BUILD=$(PORTABLE) PYTHONPATH=$(CURDIR)/$(PORTABLE)/python$${PYTHONPATH:+:$$PYTHONPATH} \
	LD_LIBRARY_PATH=$(CURDIR)/$(PORTABLE)/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}
GPU_PYTEST = $(GPU_PYTHON) -m pytest --gpu

.PHONY: portable copy-portable test-gpu test-gpu-sanitize bench
portable: ## build/portable: a small folder with all that the GPU targets need, to copy to another machine
	@if [ "$$($(SOURCE_SUM))" = "$$(cat $(PORTABLE)/sources.cksum 2>/dev/null)" ]; then :; \
	elif [ -d $(PORTABLE) ] && ! command -v bison >/dev/null; then \
	    echo 'warning: $(PORTABLE) was made from other sources, and cannot be rebuilt without bison' >&2; \
	else $(MAKE) -s $(SUBMAKE_JOBS) copy-portable; fi

copy-portable: programs
	rm -rf $(PORTABLE) && mkdir -p $(PORTABLE)/lib
	cd $(BUILD) && cp -a --parents $(PROGRAMS:$(BUILD)/%=%) libtilec.so.$(ABI_VERSION) portable
	cp -L $$($(CC) -print-file-name=libcmocka.so.0) $(PORTABLE)/lib
	find $(PORTABLE) -type f \( -perm -u+x -o -name '*.a' \) -exec strip --strip-debug {} +
	$(SOURCE_SUM) > $(PORTABLE)/sources.cksum

test-gpu: portable ## the tests that need a GPU
	$(WITH_PORTABLE) $(GPU_PYTEST) -n $(JOBS) --maxschedchunk=4 --max-worker-restart=100 $(PYTEST_FLAGS)

test-gpu-sanitize: portable ## some of them under compute-sanitizer's memcheck and racecheck
	$(WITH_PORTABLE) scripts/sanitize.sh $(JOBS) $(GPU_PYTEST) -q -m sanitize $(PYTEST_FLAGS)

bench: portable ## speed beside cuBLAS, cuDNN and Triton; try BENCH_ARGS=--help
	$(WITH_PORTABLE) $(PYTHON) -m bench $(BENCH_ARGS)

# ---- Installing

VERSION = $(shell sed -n 's/.*define TILEC_VERSION "\(.*\)"/\1/p' runtime/tilec.h)
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

.PHONY: install
install: all ## the command, the libraries, tilec.h, tilec.pc and the CMake package, under PREFIX
	install -D $(BUILD)/tilec '$(INSTALL_ROOT)/bin/tilec'
	install -D -m 644 runtime/tilec.h '$(INSTALL_ROOT)/include/tilec.h'
	install -D -m 644 $(BUILD)/libtilec.a '$(INSTALL_ROOT)/lib/libtilec.a'
	install $(BUILD)/libtilec.so '$(INSTALL_ROOT)/lib/libtilec.so.$(ABI_VERSION)'
	ln -sf libtilec.so.$(ABI_VERSION) '$(INSTALL_ROOT)/lib/libtilec.so'
	mkdir -p '$(INSTALL_ROOT)/lib/pkgconfig'
	sed "s|@PREFIX@|$$(realpath -ms '$(PREFIX)')|; s|@VERSION@|$(VERSION)|" runtime/tilec.pc.in \
	    > '$(INSTALL_ROOT)/lib/pkgconfig/tilec.pc'
	mkdir -p '$(INSTALL_ROOT)/lib/cmake/tilec'
	for file in $(notdir $(wildcard cmake/*.cmake)); do \
	    sed 's|@VERSION@|$(VERSION)|; s|@ABI_VERSION@|$(ABI_VERSION)|' cmake/$$file \
	        > '$(INSTALL_ROOT)/lib/cmake/tilec/'$$file || exit; done

# ---- Housekeeping

.PHONY: clean help cuda-root
clean: ## remove build/
	rm -rf $(BUILD)

cuda-root:
	@echo $(CUDA_ROOT)

help:
	@sed -n 's/^\([a-z%-]*\):.*## /\1\t/p' Makefile | expand -t 20

-include $(call find,$(addprefix $(BUILD)/,$(SOURCE_FOLDERS)),*.d)
