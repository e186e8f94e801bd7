"""`sort`, `argsort`, `topk` and `histogram`."""

import numpy as np
import pytest

from oracle import (
    DTYPES,
    FLOATS,
    INTEGERS,
    accumulator_of,
    assert_equal,
    bits_of,
    edge_values,
    exact,
    random_codes,
)
from semantics.expressions import check_tiles

ORDERED = ["bool", *INTEGERS, *FLOATS]
PARTS = """
fn values(pair) { let (first, second) = pair; return first; }
fn places(pair) { let (first, second) = pair; return second; }
"""


def _data(name, shape):
    """Any bits, with many repeats and every edge of the type."""
    size, rng = int(np.prod(shape)), np.random.default_rng(0)
    edges = edge_values(name)
    signed = (
        [edges, (bits_of(edges) ^ 1 << 8 * edges.itemsize - 1).view(edges.dtype)]
        if name in FLOATS
        else [edges]
    )
    pool = np.concatenate([*signed, random_codes(name, size // 2 + 1, 0)])
    return rng.choice(pool, size).reshape(shape)


def _order(t, axis, descending):
    value = exact(t)
    is_nan = np.isnan(value)
    keys = [np.where(is_nan, 0, ~np.signbit(value)), np.where(is_nan, 0, value), is_nan.astype(int)]
    return np.lexsort([-key if descending else key for key in keys], axis)


def _expectations(t, axis, count):
    rising, falling = _order(t, axis, False), _order(t, axis, True)
    top = np.take(falling, range(count), axis)
    return {
        f"sort(t, axis = {axis})": np.take_along_axis(t, rising, axis),
        f"sort(t, axis = {axis}, descending = true)": np.take_along_axis(t, falling, axis),
        f"argsort(t, axis = {axis})": rising,
        f"argsort(t, axis = {axis}, descending = true)": falling,
        f"values(topk(t, {count}, axis = {axis}))": np.take_along_axis(t, top, axis),
        f"places(topk(t, {count}, axis = {axis}))": top,
    }


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", ORDERED)
def test_every_type_sorts(device, name):
    t = _data(name, (4, 128))
    check_tiles(device, _expectations(t, -1, 8), PARTS, t=t)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize(
    ("shape", "axis", "count", "hints"),
    [
        ((1024,), 0, 16, {}),
        ((1,), 0, 1, {}),
        ((2,), 0, 1, {}),
        ((128,), 0, 128, {"warps": 8}),
        ((64, 8), 1, 2, {}),
        ((256, 4), 0, 64, {"warps": 4}),
        ((2, 32, 8), 1, 1, {"warps": 1}),
        ((2048,), 0, 256, {"cluster": 2}),
    ],
    ids=str,
)
def test_any_axis_sorts_in_any_layout(device, shape, axis, count, hints):
    t = _data("f32", shape)
    check_tiles(device, _expectations(t, axis, count), PARTS, hints, t=t)


def test_blocks_of_a_cluster_trade_their_shares_to_sort(device):
    t = _data("i32", (16384,))
    check_tiles(device, {"sort(t)": np.sort(t)}, hints={"cluster": 4}, t=t)


def test_sorting_only_moves_elements(device):
    t = _data("f16", (256,))
    source = "kernel k(x: f16[256]) -> (y: f16[256]) grid 1 { store(y, [0], sort(load(x, [0], [256]))); }"
    assert_equal(np.sort(bits_of(device.run(source, t))), np.sort(bits_of(t)))


@pytest.mark.sim_every(3)
@pytest.mark.parametrize(
    ("name", "rows", "size", "count"),
    [
        ("f32", 1, 32768, 32),
        ("i32", 1, 8192, 64),
        ("f64", 2, 2048, 8),
        ("u8", 2, 16384, 4),
        ("bf16", 1, 131072, 64),
    ],
)
def test_top_of_long_rows(device, name, rows, size, count):
    source = f"""
    kernel k(x: {name}[M, N]) -> (best: {name}[M, {count}], places: i64[M, {count}]) grid 1 {{
        let (values, positions) = topk(load(x, [0, 0], [{rows}, {size}]), {count});
        store(best, [0, 0], values);
        store(places, [0, 0], positions);
    }}"""
    x = np.random.default_rng(0).normal(100, 30, (rows, size)).round().astype(DTYPES[name])
    x[0, 700:710] = 255  # neighbours, which one group holds
    top = _order(x, 1, True)[:, :count]
    best, places = device.run(source, x)
    assert_equal(places, top)
    assert_equal(best, np.take_along_axis(x, top, 1))


def _counts(t, bins, weights=1, mask=True, dtype=np.int32):
    counted = np.broadcast_to(mask, t.shape) & (t >= 0) & (t < bins)
    sums = np.zeros(bins, dtype)
    np.add.at(sums, t[counted].astype(np.int64), np.broadcast_to(weights, t.shape)[counted].astype(dtype))
    return sums


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", INTEGERS)
def test_every_integer_type_is_counted(device, name):
    rng = np.random.default_rng(0)
    small = rng.integers(-3, 300, 900).astype(DTYPES[name])
    t = rng.choice(np.concatenate([small, edge_values(name)]), (16, 64))
    mask = rng.random(64) < 0.7
    expected = {
        "histogram(t, 256)": _counts(t.astype(object), 256),
        "histogram(t, 1)": _counts(t.astype(object), 1),
        "histogram(t, 8, mask = mask)": _counts(t.astype(object), 8, mask=mask),
        "histogram(t[0, 0..4], 512)": _counts(t[0, :4].astype(object), 512),
        "histogram(t[0, 0] & 1, 2)": _counts(t[0, :1] & 1, 2),
    }
    check_tiles(device, expected, t=t, mask=mask)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", ORDERED)
def test_weights_are_summed_as_by_sum(device, name):
    rng = np.random.default_rng(0)
    t = rng.integers(-1, 18, (8, 64)).astype(np.int8)
    w = rng.integers(-9, 9, t.shape).astype(DTYPES[name]) if name in FLOATS else _data(name, t.shape)
    dtype = DTYPES[accumulator_of(name)]
    if name in FLOATS:
        w[0, :2], t[0, :2] = [np.inf, np.nan], [3, 17]
    expected = {
        "histogram(t, 16, weights = w)": _counts(t, 16, w, dtype=dtype),
        "histogram(t, 16, weights = w[1], mask = t != 2)": _counts(t, 16, w[1], t != 2, dtype),
    }
    check_tiles(device, expected, t=t, w=w)


@pytest.mark.parametrize(("bins", "hints"), [(64, {}), (16384, {}), (32, {"cluster": 2})], ids=str)
def test_a_loop_adds_up_its_histograms(device, bins, hints):
    source = f"""
    kernel k(x: i16[M, N]) -> (counts: i32[M, {bins}], peaks: i32[M]) grid M {{
        var (total, peak) = (ones([{bins}], i32), 0 as i32);
        for i in 0..cdiv(N, 1024) {{
            let t = load(x[bid(0)], [i], [1024], pad = -1);
            total += histogram(t, {bins});
            peak = maximum(peak, max(histogram(t, 4)));
        }}
        store(counts[bid(0)], [0], total);
        store(peaks, [bid(0)], peak);
    }}"""
    x = np.random.default_rng(0).integers(-5, 70, (2, 3000)).astype(np.int16)
    counts, peaks = device.run(source, x, hints=hints)
    assert_equal(counts, np.stack([1 + _counts(row, bins) for row in x]))
    assert peaks.tolist() == [max(_counts(row[i : i + 1024], 4).max() for i in (0, 1024, 2048)) for row in x]


@pytest.mark.parametrize("name", ["f32", "i64"])
def test_an_extreme_and_its_position_together(device, name):
    t = _data(name, (8, 256))
    if name == "f32":
        t[1:] = -np.abs(np.nan_to_num(t[1:]))
        t[1, [5, 200]] = [-0.0, 0.0]
    expected = {
        "max(t, axis = 1)": np.take_along_axis(t, _order(t, 1, True)[:, :1], 1)[:, 0],
        "argmax(t, axis = 1)": t.argmax(1),
        "argmin(t[2])[none]": t[2].argmin(),
        "min(t[2])[none]": t[2].min(),
    }
    check_tiles(device, expected, t=t)
