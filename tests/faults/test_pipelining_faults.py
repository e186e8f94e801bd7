"""Faults of pipelines, barriers and block schedules that other tile compilers have had."""

import numpy as np
import pytest

from faults.hints import each_hint
from harness import aligned, emit
from oracle import DTYPES, assert_equal, small_integers

pytestmark = [pytest.mark.sanitize, pytest.mark.sim_every(9)]


@pytest.mark.parametrize("stages", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("copy", ["direct", "shared", "ldgsts", "tma"])
@pytest.mark.sim_every(12)
def test_short_loops(device, copy, stages):
    source = """
    kernel first_rows(x: f32[M, 128], n: i64) -> (y: f32[128])
        grid 1
    {
        var total = zeros([128], f32);
        for i in 0..n { total += load(x[i], [0], [128]); }
        store(y, [0], total);
    }"""
    x = aligned(np.repeat(2 ** np.arange(8, dtype=np.float32)[:, None], 128, axis=1))
    for n in range(-1, 9):
        hints = {"copy": copy, "stages": stages, "warps": 1 << stages % 3}
        assert_equal(device.run(source, x, n, hints=hints), 2 ** max(n, 0) - 1, n)


@each_hint
def test_stale_accumulator(device, hints):
    source = """
    kernel products(a: bf16[64, 128], b: bf16[128, 64], depths: i32[4]) -> (c: f32[4, 64, 64])
        grid 1
    {
        for i in 0..4 {
            var acc = zeros([64, 64], f32);
            for k in 0..depths[i] / 32 {
                acc = mma(load(a, [0, k], [64, 32]), load(b, [k, 0], [32, 64]), acc);
            }
            store(c[i], [0, 0], acc);
        }
    }"""
    ones, depths = aligned(np.ones((64, 128), DTYPES["bf16"])), np.int32([128, 0, 64, 0])
    assert_equal(device.run(source, ones, aligned(ones.T), depths, hints=hints), depths[:, None, None])


@pytest.mark.parametrize("cluster", [1, 2])
@each_hint
@pytest.mark.sim_every(12)
def test_short_loops_and_stale_accumulators_across_blocks(device, hints, cluster):
    """A persistent block meets trip counts of every length, one after another."""
    source = """
    kernel products(a: bf16[M, K], b: bf16[K, 128], depths: i32[B]) -> (c: f32[M, 128])
        grid B, 2
    {
        let (i, j) = (bid(0), bid(1));
        var acc = zeros([64, 64], f32);
        for k in 0..depths[i] { acc = mma(load(a, [i, k], [64, 64]), load(b, [k, j], [64, 64]), acc); }
        store(c, [i, j], acc);
    }"""
    blocks = 501 if device.kind == "cuda" else 11
    depths = np.resize(np.int32([2, 0, 1, 0, 6, -1, 3]), blocks)
    a, b = small_integers("bf16", 64 * blocks, 384), small_integers("bf16", 384, 128)
    used = np.arange(384) < 64 * np.repeat(depths, 64)[:, None]
    c = device.run(source, aligned(a), aligned(b), depths, hints=hints | {"cluster": cluster})
    assert np.array_equal(c, (a.astype(np.float32) * used) @ b.astype(np.float32))


@each_hint
def test_load_moved_over_a_store(device, hints):
    source = """
    fn step_down(from, to) {
        for i in 0..shape(from, 0) - 1 { store(to[i + 1], [0], load(from[i], [0], [1024]) + 1); }
    }
    kernel one_argument(x: mut f32[M, 1024]) grid 1 { step_down(x, x); }
    kernel two_arguments(x: f32[M, 1024], y: mut f32[M, 1024]) grid 1 { step_down(x, y); }"""
    for kernel, count in ("one_argument", 1), ("two_arguments", 2):
        x = aligned(small_integers("f32", 12, 1024))
        device.run(source, *[x] * count, kernel=kernel, hints=hints)
        assert_equal(x, x[0] + np.arange(12)[:, None], kernel)


@each_hint
def test_shared_memory_reused_by_reductions(device, hints):
    source = """
    kernel peaks(x: f32[64, 1024]) -> (y: f32[64])
        grid 1
    {
        for i in 0..64 {
            let row = load(x[i], [0], [1024]);
            store(y, [i], sum(row - max(row)));
        }
    }"""
    x = aligned(small_integers("f32", 64, 1024, limit=2000))
    for _ in range(3):
        assert_equal(device.run(source, x, hints=hints), (x - x.max(1, keepdims=True)).sum(1))


@each_hint
def test_shared_memory_reused_by_an_epilogue(device, hints):
    source = """
    kernel gram(a: f16[M, K]) -> (c: f32[64, M])
        grid M / 64
    {
        var acc = zeros([64, 64], f32);
        for k in 0..cdiv(K, 64) {
            acc = mma(load(a, [bid(0), k], [64, 64]), transpose(load(a, [0, k], [64, 64])), acc);
        }
        store(c, [0, bid(0)], transpose(acc - max(acc, axis = 0)));
    }"""
    blocks = 400 if device.kind == "cuda" else 6
    a = aligned(small_integers("f16", 64 * blocks, 320))
    products = (a.astype(np.float32) @ a[:64].astype(np.float32).T).reshape(blocks, 64, 64)
    expected = (products - products.max(1, keepdims=True)).reshape(-1, 64).T
    assert np.array_equal(device.run(source, a, hints=hints), expected)


# Two loops and a last step, each with its own loads, as causal attention is often written.
PHASES = """
fn step(q, k, v, j, acc) {
    let scores = clamp(q @ transpose(load(k, [j, 0], [64, 64])), -2, 2);
    return mma(scores as f16, load(v, [j, 0], [64, 64]), -acc);
}
kernel phases(q: f16[M, 64], k: f16[L, 64], v: f16[L, 64], middle: i32, end: i32) -> (o: f32[M, 64])
    grid M / 128
{
    let held = load(q, [bid(0), 0], [128, 64]);
    var acc = zeros([128, 64], f32);
    for j in 0..middle { acc = step(held, k, v, j, acc); }
    for j in middle..end { acc = step(held, v, k, j, acc); }
    store(o, [bid(0), 0], step(held, k, v, end, acc));
}"""


@each_hint
def test_slots_shared_by_successive_loops(device, cpu, hints):
    blocks = 266 if device.kind == "cuda" else 6
    q, k, v = (
        aligned(small_integers("f16", rows, 64, seed=n)) for n, rows in enumerate([128 * blocks, 384, 384])
    )
    for trips in (0, 0), (1, 5), (3, 3):
        expected = cpu.run(PHASES, q, k, v, *trips)
        assert_equal(device.run(PHASES, q, k, v, *trips, hints=hints), expected, trips)


def test_successive_loops_share_their_rings():
    assert emit(PHASES, "cuda").count("init_ring(") == 1 + 3  # its definition, and for q, k and v


# With both operands computed, swapping them cannot keep the second out of shared memory.
COMPUTED_OPERAND = """
kernel computed(a: f16[128, 64], b: f16[K, 64]) -> (c: f16[K / 64, 128, 64])
    grid 1
{
    let left = -load(a, [0, 0], [128, 64]);
    for k in 0..K / 64 { store(c[k], [0, 0], (left @ (load(b, [k, 0], [64, 64]) + 1)) as f16); }
}"""


@each_hint
def test_computed_operand(device, hints):
    a, b = aligned(small_integers("f16", 128, 64)), aligned(small_integers("f16", 256, 64))
    hints = hints | {"warps": max(hints.get("warps", 4), 4)}
    expected = -a.astype(np.float32) @ (b.astype(np.float32) + 1).reshape(4, 64, 64)
    assert_equal(device.run(COMPUTED_OPERAND, a, b, hints=hints), expected)


def test_computed_operand_is_behind_a_proxy_fence():
    ptx = emit(COMPUTED_OPERAND, "ptx", "--arch", "sm_90a")
    assert 0 <= ptx.find("fence.proxy.async") < ptx.find("wgmma.mma_async")


@each_hint
def test_padding_survives_a_pipeline(device, hints):
    source = """
    kernel peak(x: f32[N]) -> (y: f32[1])
        grid 1
    {
        var best = full([128], -inf, f32);
        for i in 0..cdiv(N, 128) { best = maximum(best, load(x, [i], [128], pad = -inf)); }
        store(y, [0], max(best));
    }"""
    assert_equal(device.run(source, aligned(np.full(300, -5, np.float32)), hints=hints), -5)


IRREGULAR = """
fn product(a, b, first, last) {
    var acc = zeros([64, 64], f32);
    for k in first..last { acc = mma(load(a, [bid(0), k], [64, 64]), load(b, [k, bid(1)], [64, 64]), acc); }
    return acc;
}
kernel early_return(a: bf16[M, K], b: bf16[K, N]) -> (c: f32[M, N] = 0)
    grid cdiv(M, 64), cdiv(N, 64)
{
    if (bid(0) + bid(1)) % 3 == 0 { return; }
    store(c, [bid(0), bid(1)], product(a, b, 0, cdiv(K, 64)));
}
kernel unequal_trips(a: bf16[M, K], b: bf16[K, N]) -> (c: f32[M, N])
    grid cdiv(M, 64), cdiv(N, 64)
{
    store(c, [bid(0), bid(1)], product(a, b, 0, (bid(0) + bid(1)) % 5));
}
kernel locked(a: bf16[M, K], b: bf16[K, N]) -> (c: f32[M, N] = 0)
    scratch lock: i32[cdiv(M, 64)] = 0
    grid cdiv(M, 64), cdiv(N, 64), 2
{
    while atomic_cas(lock, [bid(0)], 0, 1) != 0 { }
    let part = product(a, b, 2 * bid(2), 2 * bid(2) + 2);
    store(c, [bid(0), bid(1)], load(c, [bid(0), bid(1)], [64, 64]) + part);
    atomic_store(lock, [bid(0)], 0);
}"""
TRIPS = {
    "early_return": lambda diagonal: np.where(diagonal % 3 == 0, 0, 4),
    "unequal_trips": lambda diagonal: diagonal % 5,
    "locked": lambda diagonal: np.full_like(diagonal, 4),
}


@each_hint
@pytest.mark.parametrize("kernel", TRIPS)
@pytest.mark.sim_every(12)
def test_no_deadlock_in_clusters(device, kernel, hints):
    m, n = (64 * 41, 64 * 9) if device.kind == "cuda" else (64 * 3, 64 * 3)
    a, b = aligned(small_integers("bf16", m, 256)), aligned(small_integers("bf16", 256, n))
    x, y = a.astype(np.float32), b.astype(np.float32)
    trips = TRIPS[kernel](np.arange(m)[:, None] // 64 + np.arange(n) // 64)
    expected = sum((x[:, k : k + 64] @ y[k : k + 64]) * (k < 64 * trips) for k in range(0, 256, 64))
    assert np.array_equal(device.run(IRREGULAR, a, b, kernel=kernel, hints=hints | {"cluster": 2}), expected)
