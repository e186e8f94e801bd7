"""Atomics, their orders and scopes, and what kernels build from them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oracle
from oracle import DTYPES, INTEGERS, assert_equal, bits_of, differing_bits, edge_values, small_integers

WIDE = ["i32", "u32", "i64", "u64", "f32", "f64"]


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("name", WIDE)
@np.errstate(all="ignore")
def test_each_operation_on_edge_values(device, name):
    edges = edge_values(name)
    if name == "f32":  # whose atomic sum may flush subnormals
        edges = edges[~((abs(edges) < 1e-30) & (edges != 0))]
    x, v = (grid.ravel() for grid in np.meshgrid(edges, edges))
    updates = {
        "atomic_add({}, v)": x + v,
        "atomic_min({}, v)": oracle.minimum(x, v),
        "atomic_max({}, v, order = acq_rel, scope = system)": oracle.maximum(x, v),
        "atomic_xchg({}, v, order = relaxed, scope = block)": v,
        "atomic_cas({}, v, 42)": np.where(bits_of(x) == bits_of(v), x.dtype.type(42), x),
        "atomic_load({})": x,
    }
    if name in INTEGERS:
        updates |= {"atomic_and({}, v)": x & v, "atomic_or({}, v)": x | v, "atomic_xor({}, v)": x ^ v}
    calls = [f"store(old, [{i}, bid(0)], {call.format(f'x, [{i}, at]')});" for i, call in enumerate(updates)]
    source = f"""
    kernel update(x: mut T[R, N], values: T[N]) -> (old: T[R, N], stored: T[N])
        grid cdiv(N, 128)
    {{
        let (at, v) = (bid(0) * 128 + arange(128), load(values, [bid(0)], [128]));
        {" ".join(calls)}
        atomic_store(stored, [at], v);
    }}"""
    rows = np.tile(x, (len(updates), 1))
    old, stored = device.run(source, rows, v)
    assert not differing_bits(stored, v).any()
    for i, (call, expected) in enumerate(updates.items()):
        assert not differing_bits(old[i], x).any(), call
        wrong = differing_bits(rows[i], expected)
        assert not wrong.any(), f"{call}: {oracle.describe_mismatch(wrong, rows[i], expected, x=x, v=v)}"


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", [*WIDE, "f16", "bf16"])
def test_sums_from_many_blocks(device, name):
    source = """
    kernel accumulate(x: T[B, 8, 128], bins: i32[B, 64]) -> (total: T[7, 120] = 0, counts: T[20] = 0)
        grid B
    {
        atomic_add(total, [arange(8)[:, none], arange(128)], load(x[bid(0)], [0, 0], [8, 128]));
        let bin = load(bins[bid(0)], [0], [64]);
        atomic_add(counts, [bin], 1, mask = bin != 3);
    }"""
    x, bins = small_integers(name, 24, 8, 128), small_integers("i32", 24, 64, limit=24)
    total, counts = device.run(source, x, bins)
    assert_equal(total, x.astype(np.float64).sum(0)[:7, :120])
    assert_equal(counts, np.bincount(bins[(bins >= 0) & (bins != 3)])[:20])


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["i32", "bf16"])
def test_old_values_are_distinct_and_zero_where_dropped(device, name):
    source = """
    kernel tickets(next: mut T[1]) -> (taken: T[6, 32])
        grid 6
    {
        let i = arange(32);
        store(taken, [bid(0), 0], atomic_add(next, [i / 24], 1, mask = i >= 4));
    }"""
    counter = np.ones(1, DTYPES[name])
    taken = device.run(source, counter).astype(np.int64)
    assert sorted(taken[:, 4:24].ravel()) == list(range(1, 121))
    assert not taken[:, :4].any()
    assert not taken[:, 24:].any()
    assert_equal(counter, 121)


LOCKED_SUM = """
kernel locked_sum(x: i32[B, 32, 64], lock: mut i32[1], total: mut i32[32, 64])
    grid B
{
    let mine = load(x[bid(0)], [0, 0], [32, 64]);
    while atomic_cas(lock, [0], 0, 1) != 0 { }
    store(total, [0, 0], load(total, [0, 0], [32, 64]) + mine);
    atomic_store(lock, [0], 0);
}"""


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("copy", ["auto", "direct", "ldgsts", "tma"])
def test_the_obvious_lock(device, copy):
    x = small_integers("i32", 400 if device.kind == "cuda" else 12, 32, 64)
    total = np.zeros((32, 64), np.int32)
    device.run(LOCKED_SUM, x, np.zeros(1, np.int32), total, hints={"copy": copy})
    assert_equal(total, x.sum(0))


def test_a_lock_holds_between_threads_on_the_cpu(cpu):
    x = small_integers("i32", 2000, 32, 64)
    lock, total, kernel = np.zeros(1, np.int32), np.zeros((32, 64), np.int32), cpu.kernel(LOCKED_SUM)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: kernel(x, lock, total), range(4)))
    assert_equal(total, 4 * x.sum(0))


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("copy", ["auto", "ldgsts", "tma"])
def test_the_last_block_sees_what_the_others_released(device, copy):
    source = """
    kernel two_stage(x: i32[B, 1024]) -> (y: i32[1024])
        scratch done: i32[1] = 0, parts: i32[B, 1024] = -1
        grid B
    {
        store(parts[bid(0)], [0], load(x[bid(0)], [0], [1024]) * 3);
        if atomic_add(done, [0], 1, order = acq_rel) == B - 1 {
            var total = zeros([1024], i32);
            for b in 0..B { total += load(parts[b], [0], [1024]); }
            store(y, [0], total);
        }
    }"""
    x = small_integers("i32", 400 if device.kind == "cuda" else 12, 1024)
    assert_equal(device.run(source, x, hints={"copy": copy}), 3 * x.sum(0))
