"""Plans other than the first, and the overlap of products with other work."""

import re

import pytest

from codegen.choices import applied, schedule
from harness import emit
from oracle import small_integers

HEAVY_EPILOGUE = """
kernel k(a: f16[M, K], b: f16[K, N], r: f32[M, N]) -> (c: f32[M, N])
    grid cdiv(M, 128), cdiv(N, 64)
{
    let (i, j) = (bid(0), bid(1));
    var acc = zeros([128, 64], f32);
    for k in 0..TRIPS {
        acc = mma(load(a, [i, k], [128, 64]), load(b, [k, j], [64, 64]), acc);
    }
    unroll for again in 0..12 { acc = floor(sqrt(abs(acc))) * 3 + acc; }
    store(c, [i, j], acc + load(r, [i, j], [128, 64]) - max(acc, axis = 0));
}"""


@pytest.mark.parametrize(
    ("trips", "depth"), [("cdiv(K, 64)", 200), ("cdiv(K, 64)", 0), ("cdiv(K, 64) - (3 * i - i / 2) % 3", 128)]
)
def test_two_teams_hide_each_others_epilogues(check, trips, depth):
    source = HEAVY_EPILOGUE.replace("TRIPS", trips)
    assert "ping_pong" in applied(source)
    arrays = (
        small_integers("f16", 700, depth),
        small_integers("f16", depth, 200),
        small_integers("f32", 700, 200),
    )
    check(source, *arrays)


def test_one_block_for_each_multiprocessor_has_nothing_to_overlap():
    assert "ping_pong" not in applied(
        HEAVY_EPILOGUE.replace("TRIPS", "cdiv(K, 64)"), "-DM=128", "-DN=128", "-DK=512"
    )


UNROLLED = """
kernel k(x: f16[H, W, 64], w: f16[3, 3, 64, 128]) -> (y: f32[H, W, 128]) grid cdiv(H, 8), cdiv(W, 16) {
    var acc = zeros([128, 128], f32);
    unroll for r in 0..3 { unroll for s in 0..3 {
        let t = load_at(x, [bid(0) * 8 + r - 1, bid(1) * 16 + s - 1, 0], [8, 16, 64]);
        acc = mma(reshape(t, [128, 64]), load(w[r, s], [0, 0], [64, 128]), acc);
    } }
    store(y, [bid(0), bid(1), 0], reshape(acc, [8, 16, 128]));
}"""


@pytest.mark.parametrize("hints", [{}, {"stages": 1}], ids=str)
def test_unrolled_loads_take_turns_in_one_ring(check, hints):
    assert len(re.findall(r"^ +Ring<", emit(UNROLLED, "cuda"), re.MULTILINE)) == 1
    check(UNROLLED, small_integers("f16", 20, 18, 64), small_integers("f16", 3, 3, 64, 128), hints=hints)


def test_loads_of_one_array_share_its_tensor_map(check):
    source = """
kernel k(a: f16[G, M, K], b: f16[G, K, N]) -> (c: f32[M, N]) grid cdiv(M, 64), cdiv(N, 64) {
    var acc = zeros([64, 64], f32);
    unroll for g in 0..16 {
        for k in 0..cdiv(K, 64) {
            acc = mma(load(a[g], [bid(0), k], [64, 64]), load(b[g], [k, bid(1)], [64, 64]), acc);
        }
    }
    store(c, [bid(0), bid(1)], acc);
}"""
    assert emit(source, "cuda").count("__grid_constant__ TensorMap") == 3
    check(source, small_integers("f16", 16, 70, 72), small_integers("f16", 16, 72, 64))


def test_explain_names_the_plans_that_lost():
    reason = schedule(HEAVY_EPILOGUE.replace("TRIPS", "cdiv(K, 64)"))["replanned"]["reason"]
    assert re.search(r"two teams of 4 warps, \d+; against 8 warps, \d+", reason)
