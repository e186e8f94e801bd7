"""Operators and the exact elementwise built-ins, bit for bit, on every pair of edge values."""

import ctypes
import platform

import numpy as np
import pytest

import oracle
from harness import aligned
from oracle import DTYPES, FLOATS, INTEGERS, edge_values, exact, random_codes, round_to, wrap
from semantics.expressions import check_elementwise


def operands(*names, extra=512):
    """Every pair of edge values for the first two, then random ones."""
    pairs = [grid.ravel() for grid in np.meshgrid(*map(edge_values, names[:2]))]
    rest = [np.random.default_rng(1).choice(edge_values(name), pairs[0].size) for name in names[2:]]
    return [
        np.concatenate([edges, random_codes(name, extra, seed)])
        for seed, (name, edges) in enumerate(zip(names, pairs + rest, strict=True))
    ]


def comparisons(a, b):
    x, y = exact(a), exact(b)
    return {
        "a == b": x == y,
        "a != b": x != y,
        "a < b": x < y,
        "a <= b": x <= y,
        "a > b": x > y,
        "a >= b": x >= y,
    }


def in_python_integers(rules, name, *arrays):
    columns = [array.tolist() for array in arrays]
    return {expression: wrap(map(rule, *columns), name) for expression, rule in rules.items()}


def divide(a, b):
    return a // b if b else 0


def shift_rules(width, count="b"):
    return {
        f"a << {count}": lambda a, b, *_: a << b if 0 <= b < width else 0,
        f"a >> {count}": lambda a, b, *_: a >> (b if 0 <= b < width else width),
    }


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", INTEGERS)
def test_integers(device, name):
    a, b, c = operands(name, name, name)
    width = 8 * a.itemsize
    rules = shift_rules(width) | {
        "a + b": lambda a, b, c: a + b,
        "a - b": lambda a, b, c: a - b,
        "a * b": lambda a, b, c: a * b,
        "a / b": lambda a, b, c: divide(a, b),
        "a % b": lambda a, b, c: a % b if b else 0,
        "cdiv(a, b)": lambda a, b, c: -divide(-a, b),
        "-a": lambda a, b, c: -a,
        "~a": lambda a, b, c: ~a,
        "a & b": lambda a, b, c: a & b,
        "a | b": lambda a, b, c: a | b,
        "a ^ b": lambda a, b, c: a ^ b,
        "abs(a)": lambda a, b, c: abs(a),
        "maximum(a, b)": lambda a, b, c: max(a, b),
        "minimum(a, b)": lambda a, b, c: min(a, b),
        "clamp(a, b, c)": lambda a, b, c: min(max(a, b), c),
        "where(a < b, a, c)": lambda a, b, c: a if a < b else c,
        "fma(a, b, c)": lambda a, b, c: a * b + c,
        "mul_hi(a, b)": lambda a, b, c: a * b >> width,
        "popcount(a)": lambda a, b, c: (a % 2**width).bit_count(),
        "next_pow2(a)": lambda a, b, c: 1 << max(a - 1, 0).bit_length(),
        "floor(a) ^ ceil(b) ^ round(c)": lambda a, b, c: a ^ b ^ c,
    }
    expected = in_python_integers(rules, name, a, b, c) | comparisons(a, b)
    expected["isnan(a) || isinf(a)"] = np.zeros(a.shape, bool)
    expected["a + 1 > a"] = a != np.iinfo(a.dtype).max  # what C would take for granted
    check_elementwise(device, expected, a=a, b=b, c=c)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", INTEGERS)
def test_integers_with_known_ranges(device, name):
    """Constants and masks let the compiler choose cheaper code, which must mean the same."""
    a, b = operands(name, name)
    top, last = np.iinfo(a.dtype).max >> 1, 8 * a.itemsize - 1
    rules = {
        "a / 8": lambda a, b: a // 8,
        "a % 8": lambda a, b: a % 8,
        "cdiv(a, 8)": lambda a, b: -(-a // 8),
        "a / 7": lambda a, b: a // 7,
        "a % 7": lambda a, b: a % 7,
        "cdiv(a, 7)": lambda a, b: -(-a // 7),
        "a / 1 + a / 0 + a % 1": lambda a, b: a,
        f"cdiv(a & {top}, 16)": lambda a, b: -(-(a & top) // 16),
        f"(a & {top}) / ((b & 15) + 1)": lambda a, b: (a & top) // ((b & 15) + 1),
        f"(a & {top}) % ((b & 15) + 1)": lambda a, b: (a & top) % ((b & 15) + 1),
        "(a & 127) / (b & 7)": lambda a, b: divide(a & 127, b & 7),
        "cdiv(a & 127, b & 7)": lambda a, b: -divide(-(a & 127), b & 7),
        "(a & 7) * (b & 7) + (a & 63)": lambda a, b: (a & 7) * (b & 7) + (a & 63),
        "(a & 7) - (b & 15)": lambda a, b: (a & 7) - (b & 15),
        "-(a & 7)": lambda a, b: -(a & 7),
        "abs(a & 63)": lambda a, b: a & 63,
        "(a & 7) << 3": lambda a, b: (a & 7) << 3,
        f"a << {last}": lambda a, b: a << last,
        f"a >> {last}": lambda a, b: a >> last,
        f"a << (b & {last})": lambda a, b: a << (b & last),
        f"a >> (b & {last})": lambda a, b: a >> (b & last),
        f"a ^ lowest({name})": lambda a, b: a ^ ((name[0] == "i") << last),
        f"a ^ highest({name})": lambda a, b: a ^ (2 * top + 1),
    }
    if name[0] == "i":
        rules["a / -1"] = lambda a, b: -a
        rules["a / -4"] = lambda a, b: a // -4
        rules["((a & 63) - 32) / ((b & 7) - 4)"] = lambda a, b: divide((a & 63) - 32, (b & 7) - 4)
    check_elementwise(device, in_python_integers(rules, name, a, b), a=a, b=b)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("names", [("i8", "i64"), ("u32", "i8"), ("i64", "u8"), ("i32", "u64")], ids="-".join)
def test_shift_counts_of_another_type(device, names):
    a, b = operands(*names)
    check_elementwise(device, in_python_integers(shift_rules(8 * a.itemsize), names[0], a, b), a=a, b=b)


def test_bools(device):
    a, b, c = operands("bool", "bool", "bool")
    expected = comparisons(a, b) | {
        "a & b": a & b,
        "a | b": a | b,
        "a ^ b": a ^ b,
        "a && b": a & b,
        "a || b": a | b,
        "!a": ~a,
        "~a": ~a,
        "maximum(a, b)": a | b,
        "minimum(a, b)": a & b,
        "where(a, b, c)": np.where(a, b, c),
    }
    check_elementwise(device, expected, a=a, b=b, c=c)


def fma_ties(name):
    """Products halfway between two floats, with addends too small to show in a sum that is rounded first."""
    eps = float(oracle.last_place(oracle.EXACT(1), name))
    tiny = float(edge_values(name)[1])
    triples = [(1 + k * eps, 1.5, sign * tiny) for k in (1, 3) for sign in (-1, 0, 1)]
    return np.array(triples).astype(DTYPES[name]).T


@pytest.mark.parametrize(("name", "tile"), [*((name, 1024) for name in FLOATS), ("f16", 1), ("bf16", 1)])
@np.errstate(all="ignore")
def test_floats(device, name, tile):
    """Threads work on pairs of 16-bit floats, unless a tile has only one."""
    near_one = np.random.default_rng(2).normal(size=(3, 1024)).astype(DTYPES[name])
    a, b, c = np.concatenate([operands(name, name, name), near_one, fma_ties(name)], axis=1)
    x, y, z = (array.astype(np.float64) for array in (a, b, c))

    def rounded(values):
        """Doubles have so many more digits than the other types that rounding twice does no harm."""
        return round_to(exact(values), name)

    product = rounded(x * y).astype(np.float64)
    expected = comparisons(a, b) | {
        "a + b": rounded(x + y),
        "a - b": rounded(x - y),
        "a * b": rounded(product),
        "a / b": rounded(x / y),
        "a % b": rounded(np.mod(x, y)),
        "-a": rounded(-x),
        "abs(a)": rounded(abs(x)),
        "sqrt(a)": rounded(np.sqrt(x)),
        "floor(a)": rounded(np.floor(x)),
        "ceil(a)": rounded(np.ceil(x)),
        "round(a)": rounded(np.rint(x)),
        "fma(a, b, c)": oracle.fma(a, b, c),
        "a * c + b": rounded(rounded(x * z).astype(np.float64) + y),
        "a / 4 - b": rounded(rounded(x / 4).astype(np.float64) - y),
        "a / 3": rounded(x / 3),
        "a + 0": rounded(x + 0),
        "a * 0": rounded(x * 0),
        "a - a": rounded(x - x),
        "maximum(a, b)": oracle.maximum(a, b),
        "minimum(a, b)": oracle.minimum(a, b),
        "clamp(a, b, c)": oracle.minimum(oracle.maximum(a, b), c),
        "where(a < b, c, -inf)": rounded(np.where(x < y, z, -np.inf)),
        "isnan(a)": np.isnan(x),
        "isinf(a)": np.isinf(x),
    }
    check_elementwise(device, expected, tile, a=a, b=b, c=c)


@pytest.mark.parametrize("spread", [0, 40, 100, None])
@np.errstate(all="ignore")
def test_a_row_divided_by_one_number(device, spread):
    """Dividends lie within 2^spread of 1, or are anything. Some quotients are next to a rounding boundary."""
    source = """
    kernel k(a: f32[M, 2048], b: f32[M]) -> (c: f32[M, 2048]) grid M {
        store(c[bid(0)], [0], load(a[bid(0)], [0], [2048]) / b[bid(0)]);
    }"""
    rng = np.random.default_rng(0)
    limits = np.float32([2.0**-32, 2.0**32, 2 - 2.0**-23, 3, 448])
    b = np.concatenate(
        [edge_values("f32"), limits, -limits, np.exp2(rng.uniform(-34, 34, 40), dtype=np.float32)]
    )
    shape = len(b), 2048
    if spread is None:
        a = rng.choice(np.concatenate([edge_values("f32"), random_codes("f32", 200)]), shape)
    else:
        midpoints = (rng.integers(2**23, 2**24, shape) + 0.5) * np.frexp(b)[0][:, None] / 2**23
        a = np.ldexp(midpoints, rng.integers(-spread, spread + 1, shape)).astype(np.float32)
        a *= rng.choice(np.float32([1, 1, -1, 0.0, -0.0]), shape)
    assert not oracle.differing_bits(device.run(source, aligned(a), b), a / b[:, None]).any()


def test_float_constants_keep_every_bit(device):
    odd = np.arange(8) % 2 == 1
    expected = {}
    for name in FLOATS:
        for value in [*edge_values(name)[[1, 2, 3, 4, 7, 14]].astype(np.float64).tolist(), -0.0, 1e4, np.nan]:
            choices = np.where(odd, value, 1).astype(DTYPES[name])
            expected[f"where(odd, full([1], {value!r}, {name}), 1)"] = choices
    check_elementwise(device, expected, odd=odd)


@np.errstate(all="ignore")
def test_promotion(device):
    names = ["bool", "i8", "u8", "i16", "u32", "i64", "f16", "bf16", "f32", "f64"]
    inputs = {f"x_{name}": np.resize(edge_values(name), 97) for name in names}
    promotions = "bool i8 i8, bool f16 f16, u8 i16 i16, u32 i64 i64, u8 u32 u32, i8 bf16 bf16, i64 f32 f32, "
    promotions += "f16 f32 f32, bf16 f64 f64, f32 f64 f64"
    expected = {}
    for left, right, name in map(str.split, promotions.split(",")):
        a, b = (oracle.cast(inputs[f"x_{side}"], name) for side in (left, right))
        expected[f"x_{left} + x_{right}"] = a + b
    expected["x_i8 + 100"] = inputs["x_i8"] + np.int8(100)
    expected["x_i16 * 0.5"] = inputs["x_i16"].astype(np.float32) / 2
    expected["x_bool + 1"] = inputs["x_bool"] + np.int64(1)
    expected["sqrt(x_u8)"] = np.sqrt(inputs["x_u8"].astype(np.float32))
    check_elementwise(device, expected, **inputs)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the constant is that of x86-64")
def test_the_rounding_mode_of_the_host_program_does_not_matter(cpu):
    a, b = np.float32([[1], [2**-30]])
    libm, upward = ctypes.CDLL("libm.so.6"), 0x800
    libm.fesetround(upward)
    try:
        check_elementwise(cpu, {"a + b": a}, a=a, b=b)
        assert libm.fegetround() == upward
    finally:
        libm.fesetround(0)
