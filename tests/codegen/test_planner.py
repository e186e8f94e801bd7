"""Plans other than the first, and the overlap of products with other work."""

import re

import numpy as np
import pytest

from codegen.choices import applied, schedule
from harness import emit, explain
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


ROTATED_BEFORE_EPILOGUE = """
kernel k(q: f16[S, 64], keys: f16[L, 64], v: f16[L, 64]) -> (o: f32[S, 64]) grid cdiv(S, 64) {
    let queries = load(q, [bid(0), 0], [64, 64]);
    var acc = zeros([64, 64], f32);
    for j in 0..cdiv(L, 128) {
        let s = queries @ transpose(load(keys, [j, 0], [128, 64]));
        acc = mma(clamp(floor(s), -2, 2) as f16, load(v, [j, 0], [128, 64]), acc);
    }
    unroll for again in 0..120 { acc = floor(sqrt(abs(acc))) * 3 - acc; }
    store(o, [bid(0), 0], acc);
}"""


@pytest.mark.parametrize("length", [0, 100, 300])
def test_a_team_hands_over_the_rings_before_the_product_that_it_put_off(check, compiled, length):
    assert {"ping_pong", "mma_overlap"} <= applied(ROTATED_BEFORE_EPILOGUE)
    queries = small_integers("f16", 40000 if compiled.kind == "cuda" else 1200, 64)
    check(ROTATED_BEFORE_EPILOGUE, queries, *(small_integers("f16", length, 64) for _ in "kv"))


def test_one_block_for_each_multiprocessor_has_nothing_to_overlap():
    assert "ping_pong" not in applied(
        HEAVY_EPILOGUE.replace("TRIPS", "cdiv(K, 64)"), "-DM=128", "-DN=128", "-DK=512"
    )


GATED_CHUNKS = """
kernel k(q: f16[H, T, 128], k: f16[H, T, 128], v: f16[H, T, 128], g: f32[H, T, 128]) -> (o: f16[H, T, 128])
    grid H
{
    let h = bid(0);
    var state = zeros([128, 128], f32);
    for n in 0..cdiv(T, 64) {
        let gate = clamp(cumsum(load(g[h], [n, 0], [64, 128]), axis = 0), -1, 1);
        let queries = (load(q[h], [n, 0], [64, 128]) * gate) as f16;
        let (keys, values) = (load(k[h], [n, 0], [64, 128]), load(v[h], [n, 0], [64, 128]));
        let scores = clamp(queries @ transpose((keys * -gate) as f16), -1, 1);
        store(o[h], [n, 0], mma(scores as f16, values, queries @ clamp(state, -1, 1) as f16) as f16);
        state = mma(transpose((keys * (gate[63] - gate)) as f16), values, state * gate[63][:, none]);
    }
}"""


def test_computed_operands_give_up_their_second_slots_before_loads_go_direct(check):
    assert {load["copy"] for load in explain(GATED_CHUNKS)["loads"]} == {"tma"}
    halves = (small_integers("f16", 2, 200, 128, limit=1, seed=seed) for seed in range(3))
    check(GATED_CHUNKS, *halves, small_integers("f32", 2, 200, 128, limit=1))


def test_buffers_are_given_up_for_a_second_block(check, compiled):
    source = GATED_CHUNKS.replace("128", "64")
    assert "beside a second block" in schedule(source)["replanned"]["reason"].split(";")[0]
    report = explain(source)
    assert report["shared_bytes"] <= 113 * 1024
    assert {load["copy"] for load in report["loads"]} == {"tma"}
    shape = (300 if compiled.kind == "cuda" else 20, 150, 64)
    halves = (small_integers("f16", *shape, limit=1, seed=seed) for seed in range(3))
    check(source, *halves, small_integers("f32", *shape, limit=1))


DELTA_RULE = """
kernel k(q: f16[H, T, 128], k: f16[H, T, 128], w: f16[H, T, 128], v: f16[H, T, 64]) -> (o: f16[H, T, 64])
    grid H
{
    let h = bid(0);
    var state = zeros([128, 64], f32);
    for n in 0..cdiv(T, 64) {
        let (queries, keys) = (load(q[h], [n, 0], [64, 128]), load(k[h], [n, 0], [64, 128]));
        let fresh = (load(v[h], [n, 0], [64, 64]) - load(w[h], [n, 0], [64, 128]) @ state as f16) as f16;
        let scores = where(arange(64)[:, none] >= arange(64), queries @ transpose(keys), 0);
        store(o[h], [n, 0], mma(scores as f16, fresh, queries @ state as f16) as f16);
        state = mma(transpose(keys), fresh, state * 0.5);
    }
}"""


def test_fewer_warps_may_win_once_their_products_are_turned():
    assert re.search(r"size: 4 warps turning round", schedule(DELTA_RULE)["replanned"]["reason"])


SCATTERED_SUMS = """
kernel k(a: f16[M, 64], b: f16[N, 64]) -> (c: f32[M, 64] = 0) grid cdiv(N, 64) {
    let right = load(b, [bid(0), 0], [64, 64]);
    for i in 0..cdiv(M, 64) { accumulate(c, [i, 0], load(a, [i, 0], [64, 64]) @ right); }
}"""


def test_atomics_take_longer_in_l2_than_stores():
    def estimate(source):
        return explain(source, "-DM=4096", "-DN=65536")["estimated_microseconds"]

    assert estimate(SCATTERED_SUMS) > 1.5 * estimate(SCATTERED_SUMS.replace("accumulate", "store"))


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
    assert emit(source, "cuda").count("__grid_constant__ TensorMap") <= 3
    check(source, small_integers("f16", 16, 70, 72), small_integers("f16", 16, 72, 64))


def test_explain_names_the_plans_that_lost():
    reason = schedule(HEAVY_EPILOGUE.replace("TRIPS", "cdiv(K, 64)"))["replanned"]["reason"]
    assert re.search(r"two teams of 4 warps, \d+; against 8 warps, \d+", reason)


SKIPPING = """
kernel k(q: f16[128, 32], x: f16[L, 32], live: i32[W]) -> (o: f32[128, 32]) grid 1 {
    var acc = zeros([128, 32], f32);
    for j in 0..cdiv(L, 64) {
        if SKIP { continue; }
        let keys = load(x, [j, 0], [64, 32]);
        let scores = load(q, [0, 0], [128, 32]) @ transpose(keys);
        acc = mma(floor(clamp(scores, -2, 2) * 0.5) as f16, load(x, [j + 1, 0], [64, 32]), acc);
    }
    store(o, [0, 0], acc);
}"""


@pytest.mark.parametrize("skip", ["j % 3 != 1", "live[j] == 0", "j < W"])
def test_a_loop_that_skips_iterations_overlaps_the_others(check, skip):
    source = SKIPPING.replace("SKIP", skip)
    assert re.search(r"for \(i32 trip\w* = \d; trip\w* < taken", emit(source, "cuda"))
    live = np.array([0, 1, 1, 0, 0, 1, 0], np.int32)
    check(source, small_integers("f16", 128, 32), small_integers("f16", 400, 32), live)


PADDED = """
kernel k(a: f16[M, D], b: f16[M, E], v: f16[64, D]) -> (o: f32[M, D])
    const TD = next_pow2(D), TE = next_pow2(E)
    grid 1
{
    let scores = load(a, [0, 0], [64, TD]) @ transpose(load(b, [0, 0], [64, TE]));
    let out = scores as f16 @ load(v, [0, 0], [64, TD]);
    store(o, [0, 0], OUT);
}"""


@pytest.mark.parametrize(
    ("head", "other", "out", "steps", "columns"),
    [
        (96, 96, "out", 6, 96),
        (72, 80, "out * 2", 5, 80),
        (96, 128, "out", 8, 96),
        (48, 48, "out - max(out)", 3, 64),
    ],
)
def test_padding_is_skipped_only_where_no_result_changes(check, head, other, out, steps, columns):
    source = PADDED.replace("OUT", out)
    cuda = emit(source, "cuda", f"-DD={head}", f"-DE={other}")
    assert f"ks < {steps}; ++ks" in cuda
    assert f"wgmma_m64n{columns}k16_f32_f16_rs" in cuda
    b = small_integers("f16", 64, other, limit=1)
    b[3, -1] = np.inf if other > head else 1  # times the padding of `a`, it makes NaN
    check(source, small_integers("f16", 64, head, limit=1), b, small_integers("f16", 64, head, limit=1))
