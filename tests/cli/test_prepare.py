"""tilec prepare, and launches from the cache that it fills."""

import re
import shutil

import pytest

from harness import BUILD, real_environment, run_program, simulator_environment

MATMUL = """
kernel matmul(a: T[M, K], b: T[K, N]) -> (c: T[M, N])
    const T = bf16, %s
    grid cdiv(M, TM), cdiv(N, TN)
{
    var acc = zeros([TM, TN], f32);
    for k in 0..cdiv(K, TK) {
        acc = mma(load(a, [bid(0), k], [TM, TK]), load(b, [k, bid(1)], [TK, TN]), acc);
    }
    store(c, [bid(0), bid(1)], acc as T);
}
"""
SHIFT = """
kernel shift(x: f32[N], bias: f32[N] = none, step: f32) -> (y: f32[N])
    const W = minimum(next_pow2(N), 64)
    requires N % 16 == 0
    grid 1
{
    store(y, [0], load(x, [0], [W]) + load(bias, [0], [W]) + step);
}
"""
NOTHING = {"TILEC_COMPILE": "never", "TILEC_NVRTC": "/nowhere"}
pytestmark = pytest.mark.no_asan


def prepare(folder, words, environment=simulator_environment):
    """Fills a cache with no GPU, moves it, and returns the listing and the variables of a server."""
    cache = folder / "filled"
    result = folder.tilec(
        f"prepare {words}", env=environment(TILEC_CUDA_DRIVER="/nowhere", TILEC_CACHE_DIR=cache)
    )
    return result.stdout.splitlines(), NOTHING | {"TILEC_CACHE_DIR": shutil.move(cache, folder / "copied")}


def serve(folder, *numbers, env):
    return run_program(BUILD / "tests/tools/serve_matmul", folder / "k.tile", *numbers, env=env).stdout


def test_every_batch_size_is_served_on_any_gpu_of_the_architecture(folder):
    folder.write("k.tile", MATMUL % "TM in [16, 128], TN = 64, TK = 64")
    listing, server = prepare(folder, "k.tile -D M=1..8192 -D N=64 -D K=64 --arch sm_90a")
    assert all(
        re.fullmatch(r"matmul for sm_90a with T=bf16 TM=\d+ .*; within M=[\d.]+", line) for line in listing
    )
    assert any("TM=16 " in line and "M=1.." in line for line in listing)
    for sms in (4, 20):
        env = simulator_environment(**server, TILEC_SIM_SMS=sms)
        assert serve(folder, 8192, 64, 64, 4001, env=env) == "2 of 2 launches are right\n"
    error = folder.error("run k.tile --device cuda -D M=7 -D N=64 -D K=64 -D T=f16 -D TM=16", env=env)
    assert "k.tile:2:8: error: matmul for sm_90a with T=f16 TM=16 TN=64 TK=64 is not in the cache" in error
    assert "M=7 K=64 N=64" in error


@pytest.mark.gpu
def test_every_batch_size_is_served_on_a_real_gpu(folder):
    folder.write("k.tile", MATMUL % "TM in [16, 64, 128, 256], TN in [64, 128, 256], TK in [64, 128]")
    arch = re.match(r"\w+ for (\w+)", folder.tilec("explain copy.tile").stdout)[1]
    _, server = prepare(folder, f"k.tile -D M=1..8192 -D N=1024 -D K=4096 --arch {arch}", real_environment)
    assert (
        serve(folder, 8192, 1024, 4096, 1, env=real_environment(**server))
        == "8192 of 8192 launches are right\n"
    )


def test_constants_optional_arrays_and_requirements(folder):
    folder.write("k.tile", SHIFT)
    listing, server = prepare(folder, "k.tile -D N=0..40 --arch sm_80")
    found = {re.match(r"shift for sm_80 with (.*): ", line)[1] for line in listing}
    assert found == {"W=1", "W=16", "W=32", "bias=none W=1", "bias=none W=16", "bias=none W=32"}
    env = simulator_environment(**server, TILEC_SIM_ARCH=80)
    assert "matches" in folder.tilec("run k.tile step=3 -D N=32 --device cuda --check", env=env).stderr
    assert "W=64 is not in the cache" in folder.error("run k.tile step=3 -D N=48 --device cuda", env=env)


def test_a_grid_of_multiprocessors_and_a_long_range(folder):
    folder.write(
        "k.tile", "kernel k(x: mut f32[N]) grid 4 * sm_count() { if bid(0) == 0 { store(x, [0], 1.0); } }"
    )
    _, server = prepare(folder, "k.tile -D N=1..10000000000 -w")
    assert (
        "matches"
        in folder.tilec(
            "run k.tile -D N=777 --device cuda --check", env=simulator_environment(**server)
        ).stderr
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("copy.tile -D M=1..9", "copy.tile:2:21: error: the variants depend on 'N'; give -D N=..."),
        ("copy.tile -D M=9..1 -D N=8", "the range of M is 9..1, but must rise"),
        ("copy.tile -D T=1..2", "only an extent or a scalar can have a range"),
        ("copy.tile -D Q=1..2", "'copy' has no extent or scalar called 'Q'"),
        ("k.tile -D N=1..15", "shift requires N % 16 == 0, but N = 1"),
    ],
)
def test_mistakes(folder, words, message):
    folder.write("k.tile", SHIFT)
    assert message in folder.error(f"prepare {words}")


def test_a_cache_that_keeps_nothing_is_an_error(folder):
    error = folder.error("prepare copy.tile -D M=4 -D N=8", env=simulator_environment(TILEC_CACHE_MIB=0))
    assert "did not keep every variant" in error


@pytest.mark.parametrize(
    "words", ["run copy.tile -D M=1..9", "compile copy.tile -D M=1..9", "prepare copy.tile -D M=1..x"]
)
def test_misplaced_ranges(folder, words):
    assert re.search(r"is a range, which only|not 'M=1\.\.x'", folder.tilec(words, status=2).stderr)
