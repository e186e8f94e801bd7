"""Blocks that take fewer columns or rows than their tiles have, and epilogues that borrow operands' slots."""

import re

import numpy as np
import pytest

from codegen.choices import applied, schedule
from codegen.ptxas import check_log
from harness import emit, explain, memory
from harness.mirror import Mirror, Mirrored
from oracle import assert_equal, small_integers

LAYER = """
kernel k(a: f16[M, K], b: f16[K, N], bias: f32[N], r: S[M, N]) -> (c: S[M, N])
    const TM = 128, TN = 256
    grid cdiv(M, TM), COUNT
{
    let (i, j) = (bid(0), bid(1));
    let columns = j * TN + arange(TN);
    var acc = zeros([TM, TN], f32);
    for k in 0..cdiv(K, 64) {
        acc = mma(load(a, [i, k], [TM, 64]), load(b, [k, j], [64, TN]), acc);
    }
    store(c, [i, j], (END) as S);
}"""
RESIDUAL = "maximum(acc + load(bias, [j], [TN]), 0) + load(r, [i, j], [TM, TN])"


def layer(end=RESIDUAL, count="cdiv(N, TN)"):
    return LAYER.replace("END", end).replace("COUNT", count)


def arrays(m, n, k, dtype="f16", transposed=False):
    b = small_integers("f16", n, k, limit=2).T if transposed else small_integers("f16", k, n, limit=2)
    return small_integers("f16", m, k, limit=2), b, small_integers("f32", n), small_integers(dtype, m, n)


def trimming(source, *flags):
    """Such as "144 columns", or "" for whole tiles."""
    reason = schedule(source, *flags).get("trim", {}).get("reason", "")
    return "".join(re.findall(r"\d+ (?:rows|columns)", reason))


def whole_rounds(device, width):
    """M, N and K at which blocks of 128 rows and `width` columns fill the GPU, ragged both ways."""
    down, across = (2, 4) if device.kind == "sim" else (11, 12)
    return down * 128 - 3, across * width - 8, 2048


def width_taken(device, source, inputs, **constants):
    inputs = *inputs, inputs[-1].copy()  # and the output
    mirror = Mirror(memory.GPU_STREAM, inputs)
    try:
        kernel = device.kernel(source, hints={"split": 1}).with_constants(**constants)
        cuda = kernel.emit("cuda", *(Mirrored(mirror, array) for array in inputs))
    finally:
        mirror.free()
    return int(re.search(r"wgmma_m64n(\d+)", cuda)[1])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("tile", "width", "dtype"),
    [(256, 144, "f16"), (256, 192, "f16"), (256, 176, "f32"), (128, 80, "bf16"), (128, 96, "f16")],
)
def test_trimmed_tiles_give_the_same_results(check, compiled, tile, width, dtype, transposed):
    inputs = arrays(*whole_rounds(compiled, width), dtype, transposed)
    if compiled.arch == "sm_90a":
        assert width_taken(compiled, layer(), inputs, TN=tile) == width
    check(layer(), *inputs, TN=tile, hints={"split": 1})


def whole_rounds_of_rows(device, height):
    """The same for blocks of `height` rows and 128 columns. Narrower ones would take a second round."""
    down, across = (2, 4) if device.kind == "sim" else (6, 22)
    return down * height - 3, across * 128 - 8, 2048


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("tile", "height", "dtype"), [(256, 144, "f16"), (256, 176, "f32"), (128, 80, "bf16")]
)
def test_trimmed_rows_give_the_same_results(check, compiled, tile, height, dtype, transposed):
    inputs = arrays(*whole_rounds_of_rows(compiled, height), dtype, transposed)
    if compiled.arch == "sm_90a":
        assert width_taken(compiled, layer(), inputs, TM=tile, TN=128) == height
    check(layer(), *inputs, TM=tile, TN=128, hints={"split": 1})


TALL = ("-DM=477", "-DN=5632", "-DK=2048", "-DS=f16", "-DTM=256", "-DTN=128", "--hint", "split=1")


@pytest.mark.parametrize(
    ("end", "is_trimmed"),
    [
        ("acc * load(r, [i, 0], [TM, 1]) + columns", True),
        ("where((i * TM + arange(TM))[:, none] > columns, acc, 0)", True),
        ("acc + j", True),
        ("acc + i", False),
        ("acc + arange(TM)[:, none]", False),
        ("acc - max(acc, axis = 0)", False),
        ("acc + load(r, [0, j], [TM, TN])", False),
    ],
)
def test_rows_may_be_treated_by_their_position_alone(check, compiled, end, is_trimmed):
    assert (trimming(layer(end), *TALL) == "160 rows") == is_trimmed
    check(layer(end), *arrays(*whole_rounds_of_rows(compiled, 160)), TM=256, TN=128, hints={"split": 1})


def test_a_residual_meets_trimmed_rows_in_their_layout():
    assert {"trim", "tma_store"} <= applied(layer(), *TALL)
    assert explain(layer(), *TALL)["conversions"] == []


def test_zeros_beyond_an_array_take_longer_than_data():
    def estimate(rows):
        flags = (f"-DM={rows}", "-DN=8192", "-DK=8192", "-DS=f16", "-DTN=64", "--hint", "split=1")
        return explain(layer("acc + i"), *flags)["estimated_microseconds"]

    assert estimate(70) > estimate(128)


SIZES = ("-DM=1536", "-DN=1536", "-DK=1024", "-DS=f16")


@pytest.mark.parametrize(
    "end",
    [
        RESIDUAL,
        "where(columns % 3 == 0, acc, gather(bias, [N - 1 - columns]))",
        "acc * load(r, [i, 0], [TM, 1]) + load_at(bias, [j * TN + 5], [TN])",
    ],
)
def test_columns_may_be_treated_by_their_position(check, compiled, end):
    assert "columns" in trimming(layer(end), *SIZES)
    check(layer(end), *arrays(*whole_rounds(compiled, 160)), hints={"split": 1})


@pytest.mark.parametrize(
    "pieces",
    [
        {"end": "acc + arange(TN)"},
        {"end": "acc + j"},
        {"end": "acc + load(bias, [0], [TN])"},
        {"end": "acc * bias[j * TN]"},
        {"end": "acc - max(acc, axis = 1)[:, none]"},
        {"end": "flip(acc)"},
        {"end": "acc + num_blocks(1)"},
        {"end": "acc + load(bias, [j + 1], [TN])"},
        {"count": "N / TN"},
        {"count": "cdiv(K, TN)"},
    ],
    ids=str,
)
def test_a_kernel_that_can_tell_its_blocks_apart_keeps_its_columns(pieces):
    assert "columns" not in trimming(layer(**pieces), *SIZES)


def test_whole_tiles_are_kept_where_they_fill_the_gpu():
    assert "trim" not in applied(layer(), "-DM=2048", "-DN=2048", "-DK=1024", "-DS=f16")


IN_PLACE = """
kernel k(a: f16[M, K], b: f16[K, N], c: mut f16[M, N]) grid cdiv(M, 128), cdiv(N, 256) {
    let (i, j) = (bid(0), bid(1));
    var acc = zeros([128, 256], f32);
    for k in 0..cdiv(K, 64) {
        acc = mma(load(a, [i, k], [128, 64]), load(b, [k, j], [64, 256]), acc);
    }
    store(c, [i, j], (acc + 2 * load(c, [i, j], [128, 256])) as f16);
}"""


@pytest.mark.parametrize("width", [176, 256])
def test_an_array_that_is_updated_in_place(compiled, width):
    a, b, _, c = arrays(*whole_rounds(compiled, width))
    expected = (a.astype(np.float32) @ b + 2 * c).astype(np.float16)
    compiled.run(IN_PLACE, a, b, c, hints={"split": 1})
    assert_equal(c, expected)


@pytest.mark.parametrize("width", [144, 176])
def test_trimmed_stores_go_in_parts_with_their_loads(check, compiled, width):
    source = layer("acc * x + y").replace("(c: S[M, N])", "(c: S[M, N], d: S[M, N])")
    source = source.replace("r: S[M, N])", "r: S[M, N], t: S[M, N])").replace(
        "    store(c",
        "let (x, y) = (load(r, [i, j], [TM, TN]) as f32, load(t, [i, j], [TM, TN]) as f32);"
        "store(d, [i, j], (acc * y - x) as S); store(c",
    )
    inputs = arrays(*whole_rounds(compiled, width))
    sizes = ("-DM=1408", f"-DN={12 * width}", "-DK=2048", "-DS=f16")
    assert {"trim", "tma_store"} <= applied(source, *sizes)
    check(source, *inputs, -inputs[-1], hints={"split": 1})


DROPOUT = layer(f"where(random(1, (i * TM + arange(TM))[:, none] * N + columns) > 0.5, {RESIDUAL}, 0)")


@pytest.mark.no_asan
@pytest.mark.parametrize(
    ("flags", "kept"), [(("-DM=1408", "-DN=2688", "-DK=2048", "-DS=f16"), "224 columns"), (TALL, "160 rows")]
)
def test_a_long_epilogue_fits_beside_trimmed_sums(flags, kept):
    assert trimming(DROPOUT, *flags) == kept
    check_log(emit(DROPOUT, "ptxas-log", *flags))


def test_a_long_epilogue_of_trimmed_tiles(check, compiled):
    check(DROPOUT, *arrays(*whole_rounds(compiled, 176)), hints={"split": 1})
    check(DROPOUT, *arrays(*whole_rounds_of_rows(compiled, 144)), TM=256, TN=128, hints={"split": 1})


def test_an_update_in_place_goes_through_tma_both_ways():
    assert {"trim", "tma_store"} <= applied(IN_PLACE, *SIZES[:3])
    assert {load["copy"] for load in explain(IN_PLACE, *SIZES[:3])["loads"]} == {"tma"}


def test_an_input_that_is_also_the_output_keeps_its_one_block(compiled):
    a, b, bias, r = arrays(100, 256, 256)
    expected = (a.astype(np.float32) @ b).astype(np.float16)
    compiled.run(layer("acc"), a, b, bias, r, c=a)
    assert_equal(a, expected)


@pytest.mark.parametrize("hints", [{}, {"stages": 1}, {"stages": 2, "cluster": 1}], ids=str)
def test_a_residual_takes_no_shared_memory_of_its_own(check, hints):
    sizes = ("-DM=4096", "-DN=4096", "-DK=4096", "-DS=f16")
    assert "r_tile" not in emit(layer(), "cuda", *sizes)
    assert [load["copy"] for load in explain(layer(), *sizes)["loads"] if load["array"] == "r"] == ["tma"] * 2
    check(layer(), *arrays(700, 1016, 136), hints=hints)


@pytest.mark.parametrize("kept", [16, 40, 96, 100])
def test_a_mask_of_the_first_columns_spares_the_others(check, kept):
    source = (
        layer()
        .replace("as S);", f"as S, mask = arange(TN) < {kept});")
        .replace("-> (c: S[M, N]", "-> (c: S[M, N] = 7")
    )
    assert f"wgmma_m64n{-(-kept // 16) * 16}k16" in emit(source, "cuda", *SIZES)
    check(source, *arrays(200, 520, 136))
