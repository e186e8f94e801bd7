"""Choices and estimates, as compile, explain and run show them."""

import json
import re

import pytest

from harness import real_environment, simulator_environment

MATMUL = """
kernel matmul(a: T[M, K], b: T[K, N]) -> (c: T[M, N])
    const T = bf16, TM in [1024, 16, 128], TN in [64, 128], TK = 64, AREA = TM * TN
    grid cdiv(M, TM), cdiv(N, TN)
{
    var acc = zeros([TM, TN], f32);
    for k in 0..cdiv(K, TK) {
        acc = mma(load(a, [bid(0), k], [TM, TK]), load(b, [k, bid(1)], [TK, TN]), acc);
    }
    store(c, [bid(0), bid(1)], acc as T);
}
"""
# Its result shows the constant, which is for a test only: a real choice may not change the result.
TELLING = """
@tune(V = [1, 2])
kernel telling(x: mut f32[N], step: f32 = sm_count())
    const W in [1048576, 64], V = 1, S = sm_count()
    grid cdiv(N, W)
{
    store(x, [bid(0)], load(x, [bid(0)], [W]) + (W + S + V) + step);
}
"""
NO_PTXAS = {"TILEC_COMPILE": "never"}


def explain(folder, words):
    return json.loads(folder.tilec(f"explain k.tile --json {words}", env=real_environment(**NO_PTXAS)).stdout)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_the_choice_follows_the_extents(folder, arch):
    folder.write("k.tile", MATMUL)
    thin, large = (explain(folder, f"--arch {arch} -D M={rows} -D N=8192 -D K=8192") for rows in (8, 8192))
    assert (thin["constants"]["TM"], large["constants"]["TM"]) == (16, 128)
    for report in (thin, large):
        constants = report["constants"]
        assert (constants["T"], constants["AREA"]) == ("bf16", constants["TM"] * constants["TN"])
        assert 0 < report["estimated_microseconds"] <= report["runner_up"]["estimated_microseconds"]
        assert report["runner_up"]["constants"] != constants
    assert thin["bound"] != "tensor cores"
    unknown = explain(folder, f"--arch {arch}")
    assert unknown["constants"]["TM"] == 128
    assert "estimated_microseconds" not in unknown


def test_the_caller_may_set_any_value(folder):
    folder.write("k.tile", MATMUL)
    assert explain(folder, "-D TM=32")["constants"]["TM"] == 32
    assert "runner_up" not in explain(folder, "-D TM=32 -D TN=32")
    text = folder.tilec("explain k.tile -D M=8 -D N=64 -D K=64", env=real_environment(**NO_PTXAS)).stdout
    assert "  chosen: TM = 16, TN = " in text
    assert "  runner-up: TM = " in text


def test_when_no_combination_fits(folder):
    folder.write("k.tile", MATMUL)
    assert "no other combination of the choices fits either" in folder.error("compile k.tile -D TM=4096")


def test_requires_rules_out_combinations(folder):
    folder.write("k.tile", MATMUL.replace("    grid", "    requires M % TM == 0 && AREA != 16384\n    grid"))
    assert explain(folder, "-D M=8208")["constants"]["TM"] == 16
    assert explain(folder, "-D M=8192")["constants"]["AREA"] == 8192


def test_explain_reports_ptxas(folder):
    report = json.loads(folder.tilec("explain copy.tile --json").stdout)
    assert (report["spill_bytes"], report["serialized"]) == (0, False)
    assert 0 < report["registers"] < 256


@pytest.mark.parametrize(
    ("words", "alignment"), [("-D N=6", 8), ("-D N=6 --align 16", 16), ("-D N=6 -D M=1", 16), ("", 16)]
)
def test_extents_describe_contiguous_arrays(folder, words, alignment):
    text = folder.tilec(f"explain copy.tile {words}", env=real_environment(**NO_PTXAS)).stdout
    assert f"x: stride 1 on axis 1, {alignment}-byte aligned" in text


@pytest.mark.parametrize(("head", "bound"), [(32, None), (40, 48), (96, 96), (120, None), (130, 160)])
def test_only_an_extent_that_sizes_a_tile_is_bounded(folder, head, bound):
    folder.write("k.tile", MATMUL.replace("TK = 64", "TK = next_pow2(K)"))
    words = f"explain k.tile -D TM=16 -D TN=64 -D M=96 -D N=96 -D K={head}"
    text = folder.tilec(words, env=real_environment(**NO_PTXAS)).stdout
    assert re.findall(r"  (\w): .*at most (\d+) elements", text) == ([("a", str(bound))] if bound else [])


@pytest.mark.no_asan
def test_check_gives_the_interpreter_the_constants_of_the_gpu(folder):
    """The CPU would take the first W, which no GPU fits, its own sm_count(), and no tuning record."""
    folder.write("k.tile", TELLING)
    env = simulator_environment(TILEC_SIM_SMS=7, TILEC_CACHE_DIR=folder / "cache")
    run = "run k.tile -D N=300 --device cuda --check"
    untuned = folder.tilec(run, env=env)
    assert "x matches the interpreter exactly" in untuned.stderr
    folder.tilec(
        "tune k.tile -D N=300 --hint warps=2 --hint stages=1 --hint cluster=1 --hint occupancy=1", env=env
    )
    (record,) = (folder / "cache/tuning").iterdir()
    record.write_text(record.read_text().rpartition("settings")[0] + "settings V=2\n")
    tuned = folder.tilec(f"{run} --hint warps=2 --hint stages=1 --hint cluster=1 --hint occupancy=1", env=env)
    assert "x matches the interpreter exactly" in tuned.stderr
    assert tuned.stdout != untuned.stdout
