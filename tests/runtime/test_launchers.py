"""`--emit c`: the launcher builds cleanly, needs only the driver, and agrees with the library."""

import ctypes
import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness import ROOT, run_cli, run_program

pytestmark = pytest.mark.no_asan


def cuda_headers():
    nvcc = shutil.which("nvcc")
    roots = [
        *([Path(nvcc).resolve().parents[1]] if nvcc else []),
        Path("/usr/local/cuda"),
        ROOT / ".tools/cuda",
    ]
    return next(root / "include" for root in roots if (root / "include/cuda.h").exists())


def build_and_run(kernel, main, env, folder, *flags):
    run_cli("compile", kernel, "--emit", "c", "-o", folder / f"{kernel.stem}.c", *flags, env=env)
    driver = env.get("TILEC_CUDA_DRIVER") or real_driver()
    link = [driver, f"-Wl,-rpath,{Path(driver).parent}"]
    strict = [
        "-std=c11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsanitize=undefined",
        "-fsanitize-undefined-trap-on-error",
    ]
    sources = [main, folder / f"{kernel.stem}.c"]
    run_program(
        "cc", *strict, "-I", folder, "-isystem", cuda_headers(), *sources, *link, "-lm", "-o", folder / "main"
    )
    return run_program(folder / "main", env=env | {"TILEC_NVRTC": "/nowhere"}, timeout=60).stdout


def real_driver():
    """The loader knows where it is; the linker may not."""
    ctypes.CDLL("libcuda.so.1")
    return re.search(r"/\S*/libcuda\.so\S*", Path("/proc/self/maps").read_text())[0]


@pytest.mark.parametrize("flags", ["", "-D M=192 -D K=128 -D N=320 --hint cluster=2"], ids=["any", "paired"])
def test_the_example(flags, gpu, tmp_path):
    output = build_and_run(
        ROOT / "examples/matmul.tile", ROOT / "examples/c/ahead_of_time/main.c", gpu, tmp_path, *flags.split()
    )
    assert "0 wrong elements" in output
    assert "with an odd pitch: a: bf16[M, K] needs stride 1 on axis 1, 16-byte aligned" in output


MAIN = """
#include <stdio.h>
#include "main.h"
static main_kernel kernel;
static inline void show(const char *message) { puts(message ? message : "ok"); }
int main(void) {
    CUcontext context;
    void *memory;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuMemHostAlloc(&memory, 1 << 22, CU_MEMHOSTALLOC_DEVICEMAP))
        return 1;
    const char *failure = main_load(&kernel);
    if (failure)
        return puts(failure), main_unload(&kernel) != NULL;
    int64_t *m = memory;
    BODY
    return main_unload(&kernel) != NULL;
}
"""


def run_launcher(source, body, env, folder, flags=""):
    (folder / "main.tile").write_text(source)
    (folder / "driver.c").write_text(MAIN.replace("BODY", body))
    return build_and_run(folder / "main.tile", folder / "driver.c", env, folder, *flags.split()).splitlines()


def test_checks_fills_scratch_and_assertions(gpu, tmp_path):
    source = """
    kernel class(int: i64[NULL], errno: i32) -> (y: i64[NULL + 1] = 7)
        const TN = 4 requires NULL <= TN scratch s: i16[2, 3] = 5 grid errno
    {
        assert(errno != 2, "two \\"blocks\\"?");
        store(y, [0], load(int, [0], [TN]) + s[1, 2], mask = arange(TN) < NULL);
    }"""
    body = r"""
    m[0] = 10, m[1] = 20;
    show(main_launch(&kernel, NULL, m, 1, m + 16, 2));
    cuStreamSynchronize(NULL);
    printf("%d %d %d\n", (int)m[16], (int)m[17], (int)m[18]);
    show(main_failed_assertion(&kernel));
    show(main_launch(&kernel, NULL, m, 2, m + 16, 2));
    cuStreamSynchronize(NULL);
    show(main_failed_assertion(&kernel));
    show(main_launch(&kernel, NULL, m, 1, m + 16, 5));
    show(main_launch(&kernel, NULL, m + 1, 1, m + 16, 2));
    show(main_launch(&kernel, NULL, m, 1, m + 2, 3));
    """
    lines = run_launcher(source, body, gpu, tmp_path)
    assert lines[:4] == ["ok", "15 25 7", "ok", "ok"]
    expected = [
        'main.tile:5: assertion failed: two "blocks"?',
        "NULL <= TN",
        "16-byte aligned",
        "overlaps another",
    ]
    for line, part in zip(lines[4:], expected, strict=True):
        assert part in line


EXPRESSIONS = [
    *(f"a {operator} b" for operator in ["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"]),
    *(
        f"(a as {t} {operator} b as {t}) as i64"
        for t in ["i8", "u16", "u64"]
        for operator in ["*", "/", "%", ">>"]
    ),
    *["cdiv(a, b)", "cdiv(a as u32, b as u32) as i64", "next_pow2(a)", "abs(a)", "-a", "~a", "minimum(a, b)"],
    *[
        "where(a < b && !(a == 0), a, b)",
        "(a as f32 / b as f32) as i32 as i64",
        "ceil(sqrt(a as f64) * 1.5) as i64",
    ],
    "steps(a, b)",
]
STEPS = """
fn steps(a, b) {
    var (n, m) = (0, 1);
    for i in a % 9..b % 9 by 1 - 3 * (a & 1) { (n, m) = (m, n + i); }
    while n < 20 { if n % 2 == 0 { n += 3; } else { n += 7; } }
    return n;
}
"""


def test_host_arithmetic_matches_the_interpreter(simulated, cpu, tmp_path):
    outputs = ", ".join(f"y{i}: i64[1] = {expression}" for i, expression in enumerate(EXPRESSIONS))
    source = f"{STEPS} kernel k(a: i64, b: i64) -> ({outputs}) grid 0 {{}}"
    pairs = list(itertools.product([-(2**63), -7, -1, 0, 2, 63, 64, 2**63 - 1], repeat=2))
    pointers = ", ".join(f"m + {2 * i}" for i in range(len(EXPRESSIONS)))
    body = rf"""
    static const uint64_t pairs[][2] = {{{", ".join(f"{{{a % 2**64}u, {b % 2**64}u}}" for a, b in pairs)}}};
    for (int i = 0; i < {len(pairs)}; i++) {{
        if (main_launch(&kernel, NULL, (int64_t)pairs[i][0], (int64_t)pairs[i][1], {pointers}))
            return 1;
        cuStreamSynchronize(NULL);
        for (int j = 0; j < {len(EXPRESSIONS)}; j++)
            printf("%lld ", (long long)m[2 * j]);
        puts("");
    }}"""
    for (a, b), line in zip(pairs, run_launcher(source, body, simulated, tmp_path), strict=True):
        expected = np.concatenate(cpu.run(source, a, b)).tolist()
        got = map(int, line.split())
        assert dict(zip(EXPRESSIONS, got, strict=True)) == dict(zip(EXPRESSIONS, expected, strict=True)), (
            a,
            b,
        )
