"""Loads, stores, views, gathers, scatters, fills and scratch arrays."""

import numpy as np
import pytest

from harness import aligned
from oracle import DTYPES, assert_equal, random_codes

COPIES = ["direct", "shared", "ldgsts", "tma"]


def numbered(*shape, dtype=np.int32):
    return aligned(np.arange(1, np.prod(shape) + 1).astype(dtype).reshape(shape))


def take(x, indices, pad=0, mask=True):
    """x[indices], or `pad` where those are outside or masked."""
    *indices, inside = np.broadcast_arrays(*indices, mask)
    for index, extent in zip(indices, x.shape, strict=True):
        inside = inside & (index >= 0) & (index < extent)
    values = np.full(inside.shape, pad, x.dtype)
    values[inside] = x[tuple(index[inside] for index in indices)]
    return values


def put(x, indices, values, mask=True):
    """A copy of x with x[indices] = values, where those are inside and not masked."""
    places = take(np.arange(x.size).reshape(x.shape), indices, -1, mask)
    changed = x.copy()
    changed.flat[places[places >= 0]] = np.broadcast_to(values, places.shape)[places >= 0]
    return changed


def box(corner, shape):
    return np.ix_(*(np.arange(extent) + start for start, extent in zip(corner, shape, strict=True)))


LAYOUTS = {
    "row_major": lambda x: aligned(x),
    "column_major": lambda x: aligned(x.T).T,
    "odd_pitch": lambda x: aligned(np.pad(x, [(0, 0), (1, 2)]))[:, 1:-2],
    "every_other": lambda x: aligned(np.repeat(x, 2, axis=1))[:, ::2],
    "reversed": lambda x: aligned(x[::-1, ::-1])[::-1, ::-1],
}

COPY = """
kernel copy(x: T[M, N]) -> (y: T[M, N])
    grid cdiv(M, 32), cdiv(N, 64)
{
    store(y, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [32, 64]));
}"""


@pytest.mark.sim_every(20)
@pytest.mark.parametrize("copy", ["direct", "tma"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["bool", "u8", "f8e5m2", "f16", "f32", "i64"])
def test_copy_with_any_strides(device, name, layout, copy):
    x = random_codes(name, 48 * 80).reshape(48, 80)
    y = LAYOUTS[layout](np.zeros_like(x))
    device.run(COPY, LAYOUTS[layout](x), y, hints={"copy": copy})
    assert y.tobytes() == x.tobytes()


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("copy", COPIES)
def test_input_that_repeats_its_elements(device, copy):
    for line in numbered(80), numbered(48, 1):
        x = np.broadcast_to(line, (48, 80))
        assert_equal(device.run(COPY, x, hints={"copy": copy}), x)


CORNERS = [(0, 0), (8, 16), (3, 1), (-5, -3), (30, 60), (-16, 0), (40, 0), (0, 72), (2**32, 0), (0, -(2**32))]


@pytest.mark.sim_every(6)
@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("name", ["i8", "bf16", "f64"])
def test_corners_pads_and_masks(device, name, copy):
    source = """
    kernel window(x: T[M, N], keep: bool[16, 64], r: i64, c: i64, pad: T,
                  plain: mut T[M, N], masked: mut T[M, N])
        -> (zeros: T[16, 64], padded: T[16, 64])
        grid 1
    {
        let mask = load(keep, [0, 0], [16, 64]);
        store(zeros, [0, 0], load_at(x, [r, c], [16, 64]));
        store(padded, [0, 0], load_at(x, [r, c], [16, 64], pad = pad, mask = mask));
        let values = (arange(16)[:, none] + arange(64)) as T;
        store_at(plain, [r, c], values);
        store_at(masked, [r, c], values, mask = mask);
    }"""
    x, keep = (
        aligned((numbered(40, 80) % 101).astype(DTYPES[name])),
        random_codes("bool", 1024).reshape(16, 64),
    )
    values = sum(box((0, 0), (16, 64))).astype(x.dtype)
    for corner in [*CORNERS, (2**63 - 20, 0), (0, -(2**63))]:
        plain, masked, indices = aligned(x), aligned(x), box(corner, (16, 64))
        zeros, padded = device.run(source, x, keep, *corner, -7, plain, masked, hints={"copy": copy})
        assert_equal(zeros, take(x, indices), corner)
        assert_equal(padded, take(x, indices, -7, keep), corner)
        assert_equal(plain, put(x, indices, values), corner)
        assert_equal(masked, put(x, indices, values, keep), corner)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("copy", COPIES)
def test_tile_indices_never_wrap_round(device, copy):
    source = """
    kernel far(x: mut i32[N], i: i64) -> (y: i32[1024])
        grid 1
    {
        store(y, [0], load(x, [i], [1024], pad = -1));
        store(x, [i], zeros([1024], i32));
    }"""
    for i in -1, 2, 2**22, 2**32, 2**54, -(2**54), 2**63 - 1, -(2**63):
        x = numbered(2048)
        assert_equal(device.run(source, x, i, hints={"copy": copy}), -1, i)
        assert_equal(x, numbered(2048), i)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("copy", COPIES)
def test_views(device, copy):
    source = """
    kernel views(x: i32[A, B, C], i: i64, lo: i64, hi: i64)
        -> (first: i32[16, 64], second: i32[4, 64], last: i32[4, 16], part: i32[16, 64], nested: i32[8],
            facts: i64[4])
        grid 1
    {
        store(first, [0, 0], load(x[i], [0, 0], [16, 64], pad = -1));
        store(second, [0, 0], load(x[:, i], [0, 0], [4, 64], pad = -1));
        store(last, [0, 0], load(x[:, :, i], [0, 0], [4, 16], pad = -1));
        let narrow = x[i, :, lo..hi];
        store(part, [0, 0], load(narrow, [0, 0], [16, 64], pad = -1));
        store(nested, [0], load_at(narrow[2][1..6], [-1], [8], pad = -1));
        store(facts, [0], shape(narrow, 0));
        store(facts, [1], shape(narrow, 1));
        store(facts, [2], narrow[1, 0]);
        store(facts, [3], x[i, lo, hi]);
    }"""
    x = numbered(3, 12, 40)

    def fix(array, axis, index):
        return (
            array.take(index, axis)
            if 0 <= index < array.shape[axis]
            else np.zeros([0] * (array.ndim - 1), int)
        )

    def tile(array, shape, corner=(0, 0)):
        return take(array, box(corner, shape), -1)

    for case in (
        (0, 0, 40),
        (2, 4, 20),
        (1, 3, 6),
        (1, -5, 99),
        (1, 9, 2),
        (3, 0, 8),
        (-1, 0, 8),
        (2**32, 0, 8),
    ):
        i, lo, hi = case
        first, second, last, part, nested, facts = device.run(source, x, *case, hints={"copy": copy})
        narrow = fix(x, 0, i)[:, max(lo, 0) : hi]
        assert_equal(first, tile(fix(x, 0, i), (16, 64)), case)
        assert_equal(second, tile(fix(x, 1, i), (4, 64)), case)
        assert_equal(last, tile(fix(x, 2, i), (4, 16)), case)
        assert_equal(part, tile(narrow, (16, 64)), case)
        assert_equal(nested, tile(fix(narrow, 0, 2)[1:6], (8,), (-1,)), case)
        assert facts.tolist() == [*narrow.shape, take(narrow, (1, 0)), take(x, case)], case


def test_stores_through_views_and_of_lower_rank(device):
    source = """
    kernel mark(x: mut i32[A, B, C], i: i64)
        grid 1
    {
        store(x, [0, 1, 1], -arange(8) as i32);
        store(x[:, i], [0, 0], full([4, 2], -20, i32));
        store(x[2, 3..5, 6..9], [0, 0], full([4, 8], -30, i32));
        store(x, [1, i, 11], -40);
        store(x[i + 1], [0, 0], full([8, 16], -50, i32));
    }"""
    x, expected = numbered(3, 6, 12), numbered(3, 6, 12)
    device.run(source, x, 2)
    expected[0, 1, 8:], expected[:, 2, :2], expected[2, 3:5, 6:9], expected[1, 2, 11] = (
        -np.arange(4),
        -20,
        -30,
        -40,
    )
    assert_equal(x, expected)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("copy", COPIES)
def test_rank_8(device, copy):
    source = """
    kernel deep(x: i32[A, B, C, D, E, F, G, H]) -> (y: i32[A, B, C, D, E, F, G, H])
        grid A
    {
        let tile = load(x, [bid(0), 0, 0, 0, 0, 0, 0, 0], [1, 2, 4, 1, 2, 4, 2, 8]);
        store(y[bid(0)], [0, 0, 0, 0, 0, 0, 0], -reshape(tile, [2, 4, 1, 2, 4, 2, 8]));
    }"""
    x = numbered(3, 2, 3, 1, 2, 3, 2, 8)
    assert_equal(device.run(source, x, hints={"copy": copy}), -x)


@pytest.mark.sim_every(5)
@pytest.mark.parametrize("layout", ["row_major", "column_major", "odd_pitch"])
@pytest.mark.parametrize(("name", "index"), [("f32", "i64"), ("bf16", "i32"), ("i8", "u8"), ("f64", "i16")])
def test_gather_and_scatter(device, name, index, layout):
    source = """
    kernel shuffle(x: T[M, N], rows: I[16], columns: I[64], by_rows: mut T[M, N], by_both: mut T[M, N])
        -> (whole_rows: T[16, 64], elements: T[16, 64], line: T[64])
        grid 1
    {
        let (r, c) = (load(rows, [0], [16])[:, none], load(columns, [0], [64]));
        store(whole_rows, [0, 0], gather(x, [r, arange(64)]));
        store(elements, [0, 0], gather(x, [r, c], pad = -7, mask = c % 3 != 0));
        store(line, [0], gather(x[2..9], [3, c]));
        scatter(by_rows, [r, arange(64)], (arange(16)[:, none] + arange(64)) as T);
        scatter(by_both, [r, c], -arange(64) as T, mask = r % 2 == 0);
    }"""
    rng = np.random.default_rng(0)
    r, c = (
        rng.permutation(np.arange(-4, n + 12))[:count].astype(DTYPES[index])
        for n, count in [(20, 16), (56, 64)]
    )
    x = (numbered(20, 56) % 101).astype(DTYPES[name])
    arrange, column, every = LAYOUTS[layout], r[:, None], np.arange(64)
    by_rows, by_both = arrange(x), arrange(x)
    whole_rows, elements, line = device.run(source, arrange(x), r, c, by_rows, by_both)
    assert_equal(whole_rows, take(x, (column, every)))
    assert_equal(elements, take(x, (column, c), -7, c % 3 != 0))
    assert_equal(line, take(x[2:9], (3, c)))
    assert_equal(by_rows, put(x, (column, every), np.arange(16)[:, None] + every))
    assert_equal(by_both, put(x, (column, c), -every, column % 2 == 0))


def test_indices_far_outside_and_repeated(device):
    source = """
    kernel far(x: mut i32[N], signed: i64[8], unsigned: u64[8]) -> (a: i32[8], b: i32[8])
        grid 1
    {
        store(a, [0], gather(x, [load(signed, [0], [8])], pad = -1));
        store(b, [0], gather(x[1..N], [load(unsigned, [0], [8])], pad = -1));
        scatter(x, [load(signed, [0], [8])], 100 + arange(8) as i32);
    }"""
    indices = np.int64([2, 2**32, 2**32 + 1, -(2**32), 2**62, -(2**63), -1, 2])
    x = numbered(4)
    a, b = device.run(source, x, indices, indices.view(np.uint64))
    assert a.tolist() == [3, *[-1] * 6, 3]
    assert b.tolist() == [4, *[-1] * 6, 4]
    assert x.tolist() in ([1, 2, 100, 4], [1, 2, 107, 4])


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("copy", COPIES)
def test_accesses_take_effect_in_program_order(device, copy):
    source = """
    kernel churn(a: mut i32[64, 64], b: mut i32[64, 64]) -> (seen: i32[2])
        grid 1
    {
        store(a, [0, 0], transpose(load(b, [0, 0], [64, 64])) + 1);
        store(seen, [0], b[5, 60]);
        scatter(b, [63 - arange(64)[:, none], arange(64)], load(a, [0, 0], [64, 64]) * 2);
        store(a, [0, 0], -1);
        store(seen, [1], sum(load(b, [0, 0], [64, 64])));
    }"""
    x = numbered(64, 64)
    expected = (x.T[::-1] + 1) * 2
    expected[0, 0] = -1
    seen = device.run(source, x, x, hints={"copy": copy})
    assert_equal(x, expected)
    assert seen.tolist() == [60 * 64 + 5 + 2, expected.sum()]


def test_fills_and_scratch_start_afresh_at_each_launch(device):
    source = """
    kernel tally(x: i32[N]) -> (total: i32[1] = 100, rest: bf16[N, 3] = -2.5, spare: i32[N])
        scratch seven: i32[N] = 7, staging: i32[cdiv(N, 64), 64]
        grid cdiv(N, 64)
    {
        let i = bid(0);
        store(staging, [i, 0], load(x, [i], [64]));
        atomic_add(total, [0], sum(gather(staging, [i, 63 - arange(64)])));
        store(spare, [i], load(seven, [i], [64]));
        store(seven, [i], zeros([64], i32));
    }"""
    x = numbered(150)
    for _ in range(2):
        total, rest, spare = device.run(source, x)
        assert_equal(total, 100 + x.sum())
        assert_equal(rest, -2.5)
        assert_equal(spare, 7)
