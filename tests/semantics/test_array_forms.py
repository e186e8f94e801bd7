"""Views with a step, `accumulate`, arrays of rank 0, and arrays that may be absent."""

import numpy as np
import pytest

from harness import TilecError
from oracle import DTYPES, assert_equal, small_integers

HUGE = 2**63 - 1


def stepped(array, lo, hi, step):
    return array[max(lo, 0) : max(hi, 0) : step] if step > 0 else array[:0]


def window(array, corner, length, pad):
    return np.array([array[i] if 0 <= i < len(array) else pad for i in range(corner, corner + length)])


def test_views_with_any_bounds_and_steps(device):
    source = """
    kernel k(x: i32[N], cases: i64[C, 7]) -> (y: i32[C, 4, 16], lengths: i64[C, 2]) grid C {
        let (c, out) = (cases[bid(0)], y[bid(0)]);
        let view = x[c[0]..c[1] by c[2]];
        let inner = view[c[3]..c[4] by c[5]];
        store(out[0], [0], load_at(view, [c[6]], [16], pad = -1));
        store(out[1], [0], load_at(inner, [c[6]], [16], pad = -1));
        store(out[2], [0], gather(x[c[0]..c[1] by 3][c[3]..c[4] by 2], [c[6] + arange(16)], pad = -1));
        store(out[3], [0], broadcast(view[c[6]], [16]));
        store(lengths[bid(0)], [0], cat(shape(view, 0)[none], shape(inner, 0)[none]));
    }"""
    rng = np.random.default_rng(0)
    starts, ends = [-HUGE, -3, 0, 0, 1, 5, 200], [-1, 9, 64, 99, 100, 101, HUGE]
    steps = [-HUGE, -1, 0, 1, 2, 2, 3, 3, 7, 100, 2**32, 2**62, HUGE]
    corners = [0, 0, 0, 1, -2, 5, 2**32, 2**62, -(2**62), 2**64 // 3 + 1]
    cases = np.stack([rng.choice(values, 200) for values in [starts, ends, steps] * 2 + [corners]], axis=1)
    x = np.arange(1, 101, dtype=np.int32)
    y, lengths = device.run(source, x, cases)
    for case, rows, length in zip(cases.tolist(), y, lengths, strict=True):
        view, corner = stepped(x, *case[:3]), case[6]
        inner, fixed = stepped(view, *case[3:6]), stepped(stepped(x, *case[:2], 3), *case[3:5], 2)
        expected = [window(part, corner, 16, -1) for part in (view, inner, fixed)]
        assert_equal(rows, np.stack([*expected, np.repeat(window(view, corner, 1, 0), 16)]), case)
        assert_equal(length, np.array([len(view), len(inner)]), case)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("name", ["u8", "bf16", "f32", "i64"])
def test_tiles_move_through_views_with_steps(device, name):
    source = """
    kernel k(x: T[B, M, N], y: mut T[M, N]) grid 2, 2 {
        let t = load(x[1, 1..M by 2], [bid(0), bid(1)], [16, 32], mask = arange(16)[:, none] != 3);
        store(y[0..M by 2, 0..N], [bid(0), bid(1)], t, mask = arange(32) != 5);
        store(y[1..M by 2, 0..N by 4][bid(0)], [bid(1)], ones([4], T));
    }"""
    x, y = small_integers(name, 2, 50, 48), small_integers(name, 50, 48, seed=1)
    expected, moved = y.copy(), x[1, 1::2].copy()
    moved[3::16] = 0
    expected[::2] = np.where(np.arange(48) % 32 != 5, moved, y[::2])
    expected[1:4:2, :32:4] = 1
    device.run(source, x, y)
    assert_equal(y, expected)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("name", ["i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("columns", [100, 128])
def test_accumulate(device, name, columns):
    source = """
    kernel k(x: T[B, M, N]) -> (y: T[2, M, N] = 1, first: T[N] = 0) grid B, cdiv(M, 32), cdiv(N, 64) {
        let t = load(x[bid(0)], [bid(1), bid(2)], [32, 64]);
        accumulate(y[0], [bid(1), bid(2)], t);
        accumulate(y[1, 2..M by 2], [bid(1), bid(2)], t, mask = arange(64) % 2 == 0);
        accumulate(first, [bid(2)], load(x[bid(0), 0], [bid(2)], [64]), mask = bid(1) == 0);
        accumulate(first, [-1], ones([64], T));
    }"""
    x = small_integers(name, 3, 40, columns)
    total = x.astype(np.float64).sum(0)
    expected = np.ones((2, 40, columns))
    expected[0] += total
    expected[1, 2::2, ::2] += total[:19, ::2]
    y, first = device.run(source, x)
    assert_equal(y, expected)
    assert_equal(first, total[0])


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["i32", "f32", "f64"])
def test_arrays_of_rank_0(device, name):
    source = """
    kernel k(x: T[N], gain: T[]) -> (total: T[] = 1, copy: T[]) scratch count: i32[] = 0 grid cdiv(N, 64) {
        let part = sum(load(x, [bid(0)], [64])) * load(gain, [], []);
        atomic_add(total, [], part);
        accumulate(total, [], part);
        if atomic_add(count, [], 1) == 0 { store(copy, [], gather(gain, [])); }
    }"""
    x = small_integers(name, 200)
    total, copy = device.run(source, x, np.array(3, DTYPES[name]))
    assert (total.shape, total[()], copy.shape, copy[()]) == ((), 1 + 6 * x.sum(), (), 3)
    with pytest.raises(TilecError, match="rank"):
        device.run(source, x, np.array([3], DTYPES[name]))


OPTIONAL = """
kernel k(x: T[N], bias: T[N] = none, gain: T[] = none, seen: mut i32[N] = none) -> (y: T[N], facts: i64[2])
    const BOTH = present(bias) && present(gain)
    grid 1
{
    store(y, [0], (load(x, [0], [64]) + load(bias, [0], [64])) * load(gain, [], [], pad = 1) + bias[0]);
    store(seen, [0], ones([64], i32));
    atomic_add(seen, [arange(64)], 1);
    store(facts, [0], shape(bias, 0));
    if BOTH { store(facts, [1], 1); } else { store(facts, [1], 0); }
}"""


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("passed", ["", "bias", "gain seen", "bias gain seen"])
def test_optional_arrays(device, passed):
    x = small_integers("f32", 50)
    arrays = {"bias": x + 5, "gain": np.array(2, np.float32), "seen": np.zeros(50, np.int32)}
    arrays = {name: arrays[name] for name in passed.split()}
    y, facts = device.run(OPTIONAL, x, **arrays)
    bias = arrays.get("bias", np.zeros(50))
    assert_equal(y, (x + bias) * arrays.get("gain", 1) + bias[0])
    assert_equal(facts, np.array([50 * ("bias" in arrays), "bias" in arrays and "gain" in arrays]))
    assert (arrays.get("seen", 2) == np.int32(2)).all()


def test_an_optional_array_is_checked_but_binds_nothing(cpu):
    x = np.zeros(4, np.float32)
    with pytest.raises(TilecError, match="bias: axis 0 has length 3, but the kernel takes N = 4"):
        cpu.run(OPTIONAL, x, x[:3])
    with pytest.raises(TilecError, match="bias: element type is f64"):
        cpu.run(OPTIONAL, x, np.zeros(4))
    with pytest.raises(TilecError, match=r"(?s)no array gives the extent 'N'.*binds nothing"):
        cpu.run("kernel k(x: f32[N] = none) grid 1 { }", x)
