"""Faults of arithmetic and layouts that other tile compilers have had."""

import itertools

import numpy as np
import pytest

from faults.hints import each_hint
from harness import aligned
from oracle import DTYPES, FLOAT8S, FLOATS, accumulator_of, assert_equal, exact, small_integers
from semantics.expressions import check_elementwise, check_tiles, evaluate_elementwise

pytestmark = pytest.mark.sim_every(9)


@each_hint
def test_nan_wins_at_every_position(device, hints):
    source = """
    kernel peak(x: f32[M, 256]) -> (value: f32[M], position: i64[M])
        grid M
    {
        let row = load(x[bid(0)], [0], [256]);
        store(value, [bid(0)], max(row));
        store(position, [bid(0)], argmax(row));
    }"""
    x, rows = aligned(small_integers("f32", 256, 256)), np.arange(256)
    x[rows, (rows + 101) % 256], x[rows, rows] = np.inf, np.nan
    value, position = device.run(source, x, hints=hints)
    assert_equal(value, np.nan)
    assert_equal(position, rows)


@pytest.mark.sim_every(1)
def test_negative_division(device):
    source = """
    fn divide(y, a, b) {
        store(y, [0, 0], broadcast(a / 2, [4]));
        store(y, [1, 0], broadcast(a % 2, [4]));
        store(y, [2, 0], broadcast(cdiv(b, 5), [4]));
    }
    kernel signs(a: i64, b: i32, tiles: i32[2, 4]) -> (y: i64[3, 3, 4])
        grid 1
    {
        divide(y[0], -7, -36);
        divide(y[1], a, b);
        divide(y[2], load(tiles[0], [0], [4]), load(tiles[1], [0], [4]));
    }"""
    assert_equal(device.run(source, -7, -36, np.int32([[-7] * 4, [-36] * 4])), [[-4], [1], [-7]])


@pytest.mark.sim_every(1)
def test_no_double_rounding(device):
    x, n = np.float32([1.0625, np.nextafter(np.float32(1.0625), 2, dtype=np.float32)]), np.int32([257, 259])
    expected = {
        "x as f8e4m3": np.array([1, 1.125], DTYPES["f8e4m3"]),
        "n as bf16": np.array([256, 260], DTYPES["bf16"]),
        "(x as f64 + 1e-12) as f8e4m3": np.array([1.125, 1.125], DTYPES["f8e4m3"]),
        "((n << 20) + 1) as bf16": np.array([258 << 20, 260 << 20], DTYPES["bf16"]),
    }
    check_elementwise(device, expected, x=x, n=n)


@pytest.mark.devices("cpu", "cuda")
@pytest.mark.parametrize("name", ["f16", "bf16", *FLOAT8S])
@np.errstate(all="ignore")
def test_every_code_converts_as_in_ml_dtypes(device, name):
    size = DTYPES[name].itemsize
    x = np.arange(256**size).astype(f"u{size}").view(DTYPES[name])
    expected = {f"x as {target}": x.astype(np.float32).astype(DTYPES[target]) for target in FLOATS + FLOAT8S}
    for expression, actual in evaluate_elementwise(device, expected, x=x).items():
        finite = np.isfinite(exact(expected[expression]))
        assert actual[finite].tobytes() == expected[expression][finite].tobytes(), expression


@pytest.mark.parametrize("k", [1, 2, 4, 8, 16, 32])
@pytest.mark.parametrize("name", ["i8", "u8", "i32", *FLOATS, *FLOAT8S, "tf32"])
@pytest.mark.sim_every(40)
def test_small_products(device, name, k):
    sizes, stored = [1, 2, 4, 8, 16, 32], "f32" if name == "tf32" else name
    inputs = {f"a{m}": small_integers(stored, m, k) for m in sizes}
    inputs |= {f"b{n}": small_integers(stored, k, n, seed=1) for n in sizes}
    wide = {key: array.astype(DTYPES[accumulator_of(name)]) for key, array in inputs.items()}
    expected = {
        f"a{m} as {name} @ b{n} as {name}": wide[f"a{m}"] @ wide[f"b{n}"]
        for m, n in itertools.product(sizes, sizes)
    }
    check_tiles(device, expected, **inputs)


@each_hint
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.sanitize
@pytest.mark.sim_every(18)
def test_transposed_operands(device, hints, orders):
    source = """
    kernel chain(a: f16[64, K], b: f16[K, 64], c: f16[64, 32]) -> (y: f32[64, 32])
        grid 1
    {
        var acc = zeros([64, 64], f32);
        for k in 0..cdiv(K, 32) { acc = mma(load(a, [0, k], [64, 32]), load(b, [k, 0], [32, 64]), acc); }
        store(y, [0, 0], transpose(acc as f16) @ load(c, [0, 0], [64, 32]));
    }"""
    inputs = [small_integers("f16", *shape) for shape in [(64, 96), (96, 64), (64, 32)]]
    a, b, c = (x.astype(np.float32) for x in inputs)
    stored = [
        aligned(x) if order == "C" else aligned(x.T).T
        for x, order in zip(inputs, orders + orders[0], strict=True)
    ]
    assert_equal(device.run(source, *stored, hints=hints), (a @ b).T @ c)


@each_hint
@pytest.mark.sanitize
def test_replicated_elements(device, hints):
    source = """
    kernel claim(next: mut i32[1], small: mut f32[B, 8]) -> (rows: i32[B, 512] = -1, wide: f32[B, 8, 512])
        grid B
    {
        let row = atomic_add(next, [0], 1);
        store(rows, [row, 0], full([512], row, i32));
        let old = load(small[bid(0)], [0], [8]);
        store(small[bid(0)], [0], old + 1);
        store(wide[bid(0)], [0, 0], broadcast(old[:, none], [8, 512]));
    }"""
    counter, before = np.zeros(1, np.int32), small_integers("f32", 6, 8, limit=100)
    small = aligned(before)
    rows, wide = device.run(source, counter, small, hints=hints)
    assert_equal(counter, 6)
    assert_equal(rows, np.arange(6)[:, None])
    assert_equal(small, before + 1)
    assert_equal(wide, before[:, :, None])


@each_hint
def test_scan_order(device, hints):
    prelude = """
    fn compose(earlier, later) {
        let (a, b) = earlier;
        let (c, d) = later;
        return (a * c, b * c + d);
    }
    fn states(b, reverse) {
        let (scale, h) = scan(compose, (full([4], 2, f32), b), reverse = reverse);
        return h;
    }"""
    expected = {
        "states(b, false)": np.float32([1, 4, 11, 26]),
        "states(b, true)": np.float32([49, 24, 11, 4]),
    }
    check_tiles(device, expected, prelude, hints, b=np.float32([1, 2, 3, 4]))


@pytest.mark.parametrize("divisor", [1e-310, 3.0, 1e308])
def test_fast_math_leaves_f64_division_alone(check, divisor):
    source = """@fast_math
    kernel k(x: f64[N], d: f64) -> (y: f64[2, N]) grid 1 {
        let t = load(x, [0], [256]);
        store(y[0], [0], t / d);
        store(y[1], [0], t / 49);
    }"""
    check(source, np.arange(200) / 200 * divisor, divisor)


@pytest.mark.parametrize("decay", ["d", "exp(d)", "exp(d - maximum(-d, 0))"])
def test_fast_math_keeps_an_infinite_decay(check, decay):
    source = f"""@fast_math
    kernel k(x: f32[M, N], d: f32) -> (y: f32[1]) grid 1 {{
        var c = 1.0;
        for i in 0..M {{ c = c * {decay} + sum(load(x[i], [0], [1024])); }}
        store(y, [0], c);
    }}"""
    check(source, np.float32([[1, -1] * 512] * 2), np.inf)
