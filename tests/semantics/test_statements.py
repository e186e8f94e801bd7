"""Control flow, assignments, helpers, the grid, `print` and `assert`."""

import ctypes
import itertools

import numpy as np
import pytest

from harness import TilecError
from oracle import DTYPES, assert_equal, edge_values, small_integers


def test_loop_bounds_and_steps(device):
    source = """
    kernel count(cases: i64[N, 3]) -> (seen: i64[N, 2])
        grid N
    {
        let case = cases[bid(0)];
        var (trips, last) = (0, -1);
        for i in case[0]..case[1] by case[2] {
            trips += 1;
            last = i;
        }
        store(seen, [bid(0), 0], trips);
        store(seen, [bid(0), 1], last);
    }"""
    top = 2**63 - 1
    cases = list(itertools.product([-7, 0, 5], [-8, 0, 5, 12], [-5, -1, 0, 1, 3]))
    cases += [(top - 5, top, 3), (-top + 4, -top - 1, -2), (-top - 1, top, top), (top, -top - 1, -top - 1)]
    cases += [(2**31 - 3, 2**31 + 3, 2), (0, 2**40, 2**38)]
    ranges = [range(*case) if case[2] else [] for case in cases]
    assert device.run(source, np.int64(cases)).tolist() == [[len(r), r[-1] if r else -1] for r in ranges]


@pytest.mark.parametrize("step", [-5, -1, 1, 3])
@pytest.mark.parametrize("dtype", ["i8", "i32", "i64"])
def test_loops_with_a_constant_step(device, dtype, step):
    source = """
    kernel count(cases: T[N, 2]) -> (sums: i64[N, 3]) const STEP = 1 grid N {
        let (lo, hi) = (cases[bid(0), 0], cases[bid(0), 1]);
        var (plain, shifted, short) = (0, 0, 0);
        for i in lo..hi by STEP { plain += 3 * i + 1; }
        for i in (lo as i64) - 1..-1 by STEP { shifted += 3 * i + 1; }
        for i in (hi as i64) + 2..(hi as i64) - 9 by STEP { short += 3 * i + 1; }
        store(sums[bid(0)], [0], plain);
        store(sums[bid(0)], [1], shifted);
        store(sums[bid(0)], [2], short);
    }"""
    cases = list(itertools.product([-128, -7, 0, 5, 127], repeat=2))
    expected = [
        [sum(3 * i + 1 for i in range(*ends, step)) for ends in ((lo, hi), (lo - 1, -1), (hi + 2, hi - 9))]
        for lo, hi in cases
    ]
    assert device.run(source, np.array(cases, DTYPES[dtype]), STEP=step).tolist() == expected


def test_loops_near_the_end_of_32_bits(device):
    source = """
    kernel count(lo: i32, hi: i32) -> (sums: i64[2])
        grid 1
    {
        var (up, down) = (0, 0);
        for i in lo..hi by 4 { up += i; }
        for i in hi..lo by -4 { down += i; }
        store(sums, [0], up);
        store(sums, [1], down);
    }"""
    for lo, hi in (2**31 - 10, 2**31 - 1), (-(2**31), -(2**31) + 9), (2**31 - 1, -(2**31)):
        assert device.run(source, lo, hi).tolist() == [sum(range(lo, hi, 4)), sum(range(hi, lo, -4))]


def test_break_continue_and_return(device):
    source = """
    kernel walk(x: i32[B, N, 64]) -> (y: i32[B, 64] = -1)
        grid B
    {
        var total = zeros([64], i32);
        for i in 0..N {
            let row = load(x[bid(0), i], [0], [64]);
            let head = x[bid(0), i, 0];
            if head == 0 { continue; } else if head == 4 { break; } else if head == -4 && i > 3 { return; }
            var j = 0;
            while true {
                j += 1;
                if j == 2 { continue; }
                if j > head + 2 { break; }
                total += row * j as i32;
            }
            total -= max(row);
        }
        store(y, [bid(0), 0], total);
    }"""

    def walk(rows):
        total = 0
        for i, row in enumerate(rows):
            if row[0] == 4:
                break
            if row[0] == -4 and i > 3:
                return -1
            if row[0]:
                total += row * sum(j for j in range(1, row[0] + 3) if j != 2) - row.max()
        return total

    x = small_integers("i32", 24, 9, 64)
    assert_equal(device.run(source, x), [np.broadcast_to(walk(rows), 64) for rows in x])


def test_assignments(device):
    source = """
    kernel assign(x: i32[128], n: i64) -> (y: i32[4, 128])
        grid 1
    {
        let first = load(x, [0], [128]);
        var (a, b, c) = (first, first + 1, first * 2);
        for i in 0..n { (a, b, c) = (b, c, a + b); }
        var d = first;
        d += 9; d -= 2; d *= 5; d /= 3; d %= 17; d &= 29; d |= 64; d ^= 5; d <<= 3; d >>= 1;
        if n == 1 { c = 7; }
        let first = first - 1;
        store(y, [0, 0], a + first);
        store(y, [1, 0], b);
        store(y, [2, 0], c);
        store(y, [3, 0], d);
    }"""
    x = small_integers("i32", 128, limit=50)
    d = ((((x + 7) * 5 // 3 % 17 & 29) | 64) ^ 5) << 2
    a, b, c = x, x + 1, x * 2
    for n in range(5):
        assert_equal(device.run(source, x, n), [a + x - 1, b, np.full(128, 7) if n == 1 else c, d], n)
        a, b, c = b, c, a + b


def test_helpers_constants_and_unrolling(device):
    source = """
    const WIDTH = 2 * HALF;
    const HALF = 16;
    fn row(array, i, T) { return load(array[i], [0], [WIDTH]) as T; }
    fn ordered(a, b) {
        if sum(a) > sum(b) { return (b, a); }
        return (a, b);
    }
    fn first_negative(array) {
        for i in 0..shape(array, 0) { if array[i] < 0 { return i; } }
        return -1;
    }
    fn exp(x) { return x + 1000; }
    fn save(array, i, tile) { store(array, [i, 0], tile); }
    kernel helpers(x: i8[2, WIDTH]) -> (y: f32[4, WIDTH])
        grid 1
    {
        let (low, high) = ordered(row(x, 0, f32), row(x, 1, f32));
        save(y, 0, low);
        save(y, 1, exp(high));
        save(y, 2, full([WIDTH], first_negative(x[1]), f32));
        var total = low;
        unroll for i in 0..4 {
            const SIZE = 1 << i;
            if i != 2 { total += sum(extract(high, [1], [SIZE])); }
        }
        save(y, 3, total);
    }"""
    x = small_integers("i8", 2, 32, limit=100)
    for rows in x, x[::-1].copy(), abs(x):
        low, high = sorted(rows.astype(int), key=sum)
        position = next((i for i, value in enumerate(rows[1]) if value < 0), -1)
        total = low + high[1:4].sum() + high[8:16].sum()
        assert_equal(device.run(source, rows), [low, high + 1000, np.full(32, position), total])


def test_scalars_of_every_type(device):
    names = [name for name in DTYPES if not name.startswith("f8")]
    source = f"""
    kernel scalars({", ".join(f"s_{name}: {name}" for name in names)})
        -> ({", ".join(f"y_{name}: {name}[1]" for name in names)})
        grid 1
    {{
        {" ".join(f"store(y_{name}, [0], s_{name});" for name in names)}
    }}"""
    for position in 0, 1, -2, -1:
        values = [edge_values(name)[position] for name in names]
        for name, value, y in zip(
            names, values, device.run(source, *(v.item() for v in values)), strict=True
        ):
            assert_equal(y, value, name)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize(
    "grid", [(3, 4, 5), (1, 1, 1), (0, 2, 2), (2, -1, -1), (1, 70000, 1), (2, 1, 66000)], ids=str
)
def test_each_block_runs_once(device, grid):
    if device.kind == "sim":
        grid = tuple(min(count, 70) for count in grid)
    source = """
    kernel visit(a: i64, b: i64, c: i64, visits: mut i32[A, B, C])
        grid a, b, c
    {
        let is_right = num_blocks(0) == a && num_blocks(1) == b && num_blocks(2) == c && sm_count() > 0;
        atomic_add(visits, [bid(0), bid(1), bid(2)], is_right as i32);
    }"""
    visits = np.zeros([abs(count) + 1 for count in grid], np.int32)
    device.run(source, *grid, visits)
    expected = np.zeros_like(visits)
    expected[tuple(slice(max(count, 0)) for count in grid)] = 1
    assert_equal(visits, expected)


def test_a_grid_from_helpers_with_control_flow(cpu):
    source = """
    fn steps(start) {
        var (n, count) = (start, 0);
        while n != 1 {
            if n % 2 == 0 { n /= 2; } else { n = 3 * n + 1; }
            count += 1;
        }
        return count;
    }
    kernel collatz(n: i64) -> (blocks: i32[1] = 0)
        grid steps(n)
    {
        atomic_add(blocks, [0], 1);
    }"""
    assert [cpu.run(source, n)[0] for n in (1, 6, 27)] == [0, 8, 111]


def test_print(device, capfd):
    source = r"""
    kernel show(x: f16[2, 2], n: u64)
        grid 2
    {
        let tile = load(x, [0, 0], [2, 2]);
        if bid(0) == 1 {
            print("x =", tile, "and", transpose(tile) > 1);
            print("100%s \"%d\"", n, -bid(0), (arange(4) - 1) as i8, 0.1, 1e20 as f64);
        }
    }"""
    device.run(source, np.float16([[1, 2.5], [-np.inf, np.nan]]), 2**64 - 1)
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out.splitlines() == [
        "x = [[1, 2.5], [-inf, nan]] and [[false, false], [true, false]]",
        '100%s "%d" 18446744073709551615 -1 [-1, 0, 1, 2] 0.1 1e+20',
    ]


@pytest.mark.sanitize
def test_a_failed_assert_is_reported_and_the_kernel_carries_on(device):
    source = """kernel positive(x: f32[N], y: mut f32[N])
        grid cdiv(N, 256)
    {
        let tile = load(x, [bid(0)], [256], pad = 1);
        assert(N > 0, "never fails");
        assert(tile > 0, "x is 100% positive");
        store(y, [bid(0)], tile);
    }"""
    x, y = np.ones(1000, np.float32), np.zeros(1000, np.float32)
    x[600] = -1
    with pytest.raises(TilecError, match="x is 100% positive") as failure:
        device.run(source, x, y)
    assert "test.tile:6" in str(failure.value)
    assert "(2, 0, 0)" in str(failure.value)
    assert_equal(y, x)
    device.run(source, abs(x), y)
    assert_equal(y, 1)
