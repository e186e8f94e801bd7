"""Each boundary of the table that chooses how a tile reaches shared memory, in `explain` and in the PTX."""

import pytest

from codegen.ptx import check_claims
from harness import emit, explain

pytestmark = pytest.mark.no_asan

# A loop over tiles of BYTES bytes, beside which COMPANION adds a load that is large enough for TMA.
SOURCE = """
kernel walk(x: f16[M, N], big: f16[M, N]) -> (y: f32[M, N])
    const BYTES = 4096, COMPANION = false
    grid cdiv(N, 64)
{
    const ROWS = BYTES / 128;
    var total = zeros([64], f32);
    for i in 0..cdiv(M, ROWS) {
        total += sum(load(x, [i, bid(0)], [ROWS, 64], copy = shared), axis = 0);
        if COMPANION {
            total += sum(load(big, [i, bid(0)], [64, 64], copy = shared), axis = 0);
        }
    }
    store(y, [0, bid(0)], total);
}
"""
SIZES = [512, 1024, 2048, 4096]


def compile_checked(source, flags):
    report, ptx = explain(source, *flags.split()), emit(source, "ptx", *flags.split())
    check_claims(report, ptx)
    return report["loads"][0], ptx


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("alignment", [2, 4, 8, 16])
def test_alignment_and_size(alignment, size, arch):
    load, ptx = compile_checked(SOURCE, f"--arch {arch} --align {alignment} -D BYTES={size}")
    assert (load["bytes"], load["align"]) == (size, alignment)
    if alignment == 2:
        assert load["copy"] == "ldg_sts"
    elif alignment == 16 and size > 2048 and arch == "sm_90a":
        assert load["copy"] == "tma"
        assert "cp.async.bulk.tensor" in ptx
    else:
        assert load["copy"] == "ldgsts"
        assert ("cp.async.cg" in ptx, "cp.async.ca" in ptx) == (alignment == 16, alignment < 16)
    assert load["stages"] > 1 or load["copy"] == "ldg_sts"


@pytest.mark.parametrize(("size", "copy"), list(zip(SIZES, ["ldgsts", "tma", "tma", "tma"], strict=True)))
def test_a_middling_tile_joins_a_loop_that_waits_for_tma(size, copy):
    load, _ = compile_checked(SOURCE, f"--arch sm_90a -D BYTES={size} -D COMPANION=true")
    assert load["copy"] == copy


@pytest.mark.parametrize("option", ["pad = 1", "mask = arange(64) < i"])
def test_masks_and_pads_do_not_change_the_choice(option):
    load, _ = compile_checked(SOURCE.replace("copy = shared", f"copy = shared, {option}"), "--arch sm_90a")
    assert load["copy"] == "tma"


@pytest.mark.parametrize("flags", ["--arch sm_80", "--arch sm_90a --align 8"])
def test_a_hint_that_cannot_be_met_falls_back(flags):
    load, _ = compile_checked(SOURCE, f"{flags} --hint copy=tma")
    assert load["copy"] == "ldgsts"
