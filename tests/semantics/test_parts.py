"""Subscripts of tiles, assignments to parts, `insert`, `take`, `roll` and `flip`."""

import numpy as np
import pytest

from oracle import DTYPES, assert_equal, differing_bits, random_codes, small_integers
from semantics.expressions import check_tiles

SHAPES = [(2, 8), (16, 32), (64, 128)]
# Each type runs at one shape, and each width at all.
CASES = [(name, SHAPES[i % 3]) for i, name in enumerate(DTYPES)]
CASES += [
    (name, shape) for name in ["u8", "f16", "f32", "i64"] for shape in SHAPES if (name, shape) not in CASES
]


def _tile(name, shape, seed=0):
    return random_codes(name, int(np.prod(shape)), seed).reshape(shape)


def _taken(t, index, axis):
    inside = (index >= 0) & (index < t.shape[axis])
    taken = np.take_along_axis(t, np.where(inside, index, 0).astype(np.int64), axis)
    return np.where(inside, taken, np.zeros(1, t.dtype))


def _replaced(t, place, part):
    t = t.copy()
    t[place] = part
    return t


@pytest.mark.sim_every(6)
@pytest.mark.parametrize(("name", "shape"), CASES, ids=str)
def test_subscripts(device, name, shape):
    m, n = shape
    t, i = _tile(name, shape), np.array([1, n - 3, -1, n], np.int32)
    expected = {
        "t[1]": t[1],
        "t[:, 5]": t[:, 5],
        "t[1, 2, none]": t[1, 2],
        "t[i[0]]": t[1],
        "t[:, i[1]]": t[:, n - 3],
        "t[i[0], i[1], none]": t[1, n - 3],
        "t[i[2]]": np.zeros(n, t.dtype),
        "t[:, i[3]]": np.zeros(m, t.dtype),
        "t[-1]": np.zeros(n, t.dtype),
        f"t[{m // 2}..{m}]": t[m // 2 :],
        f"t[:, 1..{n} by 2]": t[:, 1::2],
        f"t[:, 2..{n} by 4, none]": t[:, 2::4, None],
        "t[none, 1, 3..7]": t[None, 1, 3:7],
        "t[:, 1..5 by 3]": t[:, 1:5:3],
        f"t[:, 1..{n // 2 + 1}][0]": t[0, 1 : n // 2 + 1],
        "t[:, 3..4 by 100]": t[:, 3:4],
    }
    check_tiles(device, expected, compare=differing_bits, t=t, i=i)


ASSIGNMENTS = """
fn column(t, j, e) { var v = t; v[:, j] = e; return v; }
fn odd(t, e) { var v = t; v[:, 1..shape(t, 1) by 2] = e; return v; }
fn shifted(t, e) { var v = t; v[0..2, 1..5 by 3] = e; return v; }
fn nested(t, i, e) { var v = t; v[i][3..7] = e; return v; }
fn swapped(t) { var v = t; (v[0], v[1]) = (v[1], v[0]); return v; }
"""


@pytest.mark.sim_every(6)
@pytest.mark.parametrize(("name", "shape"), CASES, ids=str)
def test_replacing_parts(device, name, shape):
    m, n = shape
    t, u, i = _tile(name, shape), _tile(name, shape, 1), np.array([1, n - 3, -1, n], np.int64)
    expected = {
        "column(t, 2, u[:, 0])": _replaced(t, np.s_[:, 2], u[:, 0]),
        "column(t, i[1], u[0, 0])": _replaced(t, np.s_[:, n - 3], u[0, 0]),
        "column(t, i[2], u[:, 0])": t,
        "column(t, i[3], u[:, 0])": t,
        f"odd(t, u[1, 0..{n // 2}])": _replaced(t, np.s_[:, 1::2], u[1, : n // 2]),
        "shifted(t, u[0..2, 0..2])": _replaced(t, np.s_[:2, 1:5:3], u[:2, :2]),
        "nested(t, i[0], u[0, 0..4])": _replaced(t, np.s_[1, 3:7], u[0, :4]),
        "nested(t, i[2], u[0, 0..4])": t,
        "swapped(t)": _replaced(t, np.s_[:2], t[1::-1]),
        f"insert(t, [1, i[0]], u[0..{m // 2}, 0..4])": _replaced(t, np.s_[m // 2 :, 4:8], u[: m // 2, :4]),
        "insert(t, [0, i[3]], u[:, 0..1])": t,
        "insert(t, [0, 0], u)": u,
    }
    check_tiles(device, expected, ASSIGNMENTS, compare=differing_bits, t=t, u=u, i=i)


def test_parts_accumulate_in_a_loop(device):
    source = """
    kernel k(x: i16[8, 64], steps: i32) -> (y: i32[8, 64]) grid 1 {
        var v = zeros([8, 64], i32);
        for i in 0..steps {
            v[i] += load(x, [0, 0], [8, 64])[7 - i];
            v[:, 16..32] -= 1;
            v[0, i] *= 2;
        }
        store(y, [0, 0], v);
    }"""
    x, expected = _tile("i16", (8, 64)), np.zeros((8, 64), np.int32)
    for i in range(10):
        if i < 8:
            expected[i] += x[7 - i]
        expected[:, 16:32] -= 1
        expected[0, i] *= 2
    assert_equal(device.run(source, x, 10), expected)


@pytest.mark.sim_every(6)
@pytest.mark.parametrize(("name", "shape"), CASES, ids=str)
def test_take_roll_and_flip(device, name, shape):
    m, n = shape
    t, shifts = _tile(name, shape), np.array([3, -5, 2**40 + 1, -(2**63)], np.int64)
    index = np.random.default_rng(1).integers(-2, n + 2, shape).astype(np.int16)
    expected = {
        "take(t, index)": _taken(t, index, 1),
        "take(t, index, axis = 0)": _taken(t, index, 0),
        "take(t, index[:, 0..2] as u64)": _taken(t, index[:, :2], 1),
        "take(t, index[:, 0..1], axis = 0)": _taken(t, index[:, :1], 0),
        "take(t[0..1, 0..4], index)": _taken(t[:1, :4], index, 1),
        "take(t[0..1], index)": _taken(t[:1], index, 1),
        "take(t, index as i64 + (1 << 32))": np.zeros_like(t),
        "roll(t, 1)": np.roll(t, 1, 1),
        "roll(t, -3, axis = 0)": np.roll(t, -3, 0),
        "roll(t, shifts[1])": np.roll(t, -5, 1),
        "roll(t, shifts[2], axis = 0)": np.roll(t, 1, 0),
        "roll(t, shifts[3])": t,
        "flip(t)": t[:, ::-1],
        "flip(t, axis = 0)": t[::-1],
        f"flip(reshape(t, [-1, {m}]))": t.reshape(n, m)[:, ::-1],
    }
    check_tiles(device, expected, compare=differing_bits, t=t, index=index, shifts=shifts)


@pytest.mark.parametrize("size", [4096, 65536])
def test_parts_of_a_tile_that_is_spread_over_a_cluster(device, size):
    t = np.arange(size, dtype=np.int32) * 3
    index = np.random.default_rng(0).integers(-9, size, 16)
    expected = {
        "t[index[1], none]": t[index[1]],
        f"t[{size - 64}..{size}]": t[-64:],
        "take(t, index)": _taken(t, index, 0),
        f"t[1..{size} by 2]": t[1::2],
    }
    if size <= 4096:
        expected |= {"flip(t)": t[::-1], "roll(t, index[1])": np.roll(t, index[1])}
    check_tiles(device, expected, hints={"cluster": 4}, t=t, index=index)


def test_a_large_tile_is_taken_in_rounds(device):
    t = _tile("i64", (16384,))
    index = np.random.default_rng(0).integers(0, t.size, 512)
    check_tiles(device, {"take(t, index)": t[index]}, t=t, index=index)


def test_several_axes_reduce_at_once(device):
    t = np.random.default_rng(0).integers(-2, 3, (4, 8, 2, 16)).astype(np.int8)
    expected = {
        "sum(t, axis = [0, 2])": t.sum((0, 2), np.int32),
        "sum(t as f16, axis = [-1, 1], keepdims = true)": t.sum((3, 1), np.float32, keepdims=True),
        "prod(t | 1, axis = [2, 0])": (t | 1).prod((0, 2), np.int32),
        "max(t, axis = [0, 1, 2, 3])[none]": t.max(),
        "min(t, axis = [2])": t.min(2),
        "any(t == 2, axis = [0, 2])": (t == 2).any((0, 2)),
        "all(t, axis = [0, 2], keepdims = true)": t.all((0, 2), keepdims=True),
        "sum(t, axis = [])": t.astype(np.int32),
    }
    check_tiles(device, expected, t=t)


def test_parts_of_loaded_tiles_and_of_sums_are_multiplied(device):
    source = """
    kernel k(a: f16[B, M, K], b: f16[K, N]) -> (c: f32[M, 32]) grid 1 {
        let (left, right) = (load(a[1], [0, 0], [128, 64]), load(b, [0, 0], [64, 128]));
        let sums = left[64..128, 0..32] @ right[32..64] + left[0..64, 32..64] @ right[0..64 by 2];
        store(c, [0, 0], sums[:, 0..128 by 4] - sums[:, 96..128]);
    }"""
    a, b = small_integers("f16", 2, 104, 56), small_integers("f16", 56, 128, seed=1)
    left, right = np.pad(a[1], ((0, 24), (0, 8))).astype("f4"), np.pad(b, ((0, 8), (0, 0))).astype("f4")
    sums = left[64:, :32] @ right[32:] + left[:64, 32:] @ right[::2]
    assert_equal(device.run(source, a, b)[:64], sums[:, ::4] - sums[:, 96:])
