"""The CMake package, installed, moved, and used from a project outside the checkout."""

import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, real_environment, run_program, simulator_environment
from harness.paths import SIMULATOR

pytestmark = pytest.mark.no_asan

VERSION = "#include <stdio.h>\n#include <tilec.h>\nint main(void) { puts(tilec_dtype_name(TILEC_BF16)); }\n"
KERNELS = """
import "steps.tile";
kernel other() grid 1 {}
kernel count(y: mut i32[N]) const W = 1 grid cdiv(N, W) { store(y, [bid(0)], arange(W) as i32 + STEP); }
"""
LAUNCH = """
#include <stdio.h>
#include "counter.h"
int main(void) {
    CUcontext context;
    counter_kernel kernel;
    int *y;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemHostAlloc((void **)&y, 64, CU_MEMHOSTALLOC_DEVICEMAP) || counter_load(&kernel) ||
        counter_launch(&kernel, NULL, y, 4) || cuStreamSynchronize(NULL))
        return 1;
    printf("%d\\n", y[3]);
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = f"BUILD={BUILD.relative_to(ROOT)}"
    run_program(
        "make", "-C", ROOT, build, f"PREFIX={folder}/first", "install", env=real_environment(MAKEFLAGS="")
    )
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def project(prefix, tmp_path):
    """Configures and builds the given files, and returns a function that builds again."""
    root = run_program(
        "make", "-s", "-C", ROOT, "cuda-root", env=real_environment(MAKEFLAGS="")
    ).stdout.strip()
    env = simulator_environment(MAKEFLAGS="", CUDA_HOME=ROOT / root)

    def build(**options):
        return run_program("cmake", "--build", tmp_path / "build", env=env, **options)

    def create(languages, commands, files, *flags):
        heading = f"cmake_minimum_required(VERSION 3.20)\nproject(user LANGUAGES {languages})\n"
        files["CMakeLists.txt"] = (
            f"{heading}find_package(tilec 0.1 REQUIRED)\nfind_package(tilec)\n{commands}"
        )
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        run_program(
            "cmake",
            "-S",
            tmp_path,
            "-B",
            tmp_path / "build",
            f"-DCMAKE_PREFIX_PATH={prefix}",
            *flags,
            env=env,
        )
        build()
        return build

    return create


def test_the_libraries_from_c(project, tmp_path):
    commands = "".join(
        f"add_executable({name} main.c)\ntarget_link_libraries({name} tilec::{name})\n"
        for name in ("tilec", "static")
    )
    project("C", commands, {"main.c": VERSION})
    assert (
        run_program(tmp_path / "build/tilec").stdout
        == run_program(tmp_path / "build/static").stdout
        == "bf16\n"
    )


def test_a_kernel_is_rebuilt_when_its_import_changes(project, tmp_path):
    commands = """
    tilec_add_library(counter count.tile KERNEL count ARCH sm_80 DEFINES W=4 HINTS warps=1
                      IMPORT_PATHS "my lib")
    add_executable(main main.cpp)
    target_link_libraries(main PRIVATE counter)
    """
    files = {"main.cpp": LAUNCH, "count.tile": KERNELS, "my lib/steps.tile": "const STEP = 10;"}
    build = project("CXX", commands, files, f"-DTILEC_CUDA_DRIVER={SIMULATOR}")
    assert run_program(tmp_path / "build/main").stdout == "13\n"
    assert "Compiling the kernel" not in build().stdout

    def edit(text):
        (tmp_path / "my lib/steps.tile").write_text(text)
        later = (tmp_path / "build/main").stat().st_mtime + 1
        os.utime(tmp_path / "my lib/steps.tile", (later, later))

    edit("const STEP = 20;")
    build()
    assert run_program(tmp_path / "build/main").stdout == "23\n"
    edit("const STEP = ;")
    assert "steps.tile:1:14: error" in build(status=None).stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_from_cuda(project, tmp_path):
    commands = """
    tilec_add_library(counter count.tile KERNEL count DEFINES W=4 ARCH sm_90a)
    add_executable(main main.cu)
    target_link_libraries(main PRIVATE counter tilec::tilec)
    """
    main = f"#include <tilec.h>\n__global__ void own() {{}}\n{LAUNCH}".replace(
        "printf", "tilec_synchronize(cudaStream_t{});\nprintf"
    )
    files = {"main.cu": main, "count.tile": KERNELS, "steps.tile": "const STEP = 10;"}
    libraries = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
    flags = [
        f"-DTILEC_CUDA_DRIVER={SIMULATOR}",
        "-DCMAKE_CUDA_ARCHITECTURES=80",
        f"-DCMAKE_CUDA_FLAGS=-L{libraries}",
    ]
    project("CUDA", commands, files, *flags)
    assert run_program(tmp_path / "build/main", env=simulator_environment()).stdout == "13\n"
