"""The language's types and roundings in terms of NumPy, sharing nothing with the compiler."""

from fractions import Fraction

import ml_dtypes
import numpy as np

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "bool": np.bool_,
        "i8": np.int8,
        "i16": np.int16,
        "i32": np.int32,
        "i64": np.int64,
        "u8": np.uint8,
        "u16": np.uint16,
        "u32": np.uint32,
        "u64": np.uint64,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
        "f8e4m3": ml_dtypes.float8_e4m3fn,
        "f8e5m2": ml_dtypes.float8_e5m2,
    }.items()
}
INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]
FLOAT8S = ["f8e4m3", "f8e5m2"]

# Holds every value of every type exactly.
EXACT = np.longdouble
assert np.finfo(EXACT).nmant >= 63


def name_of(array):
    return next(name for name, dtype in DTYPES.items() if dtype == array.dtype)


def is_float(array):
    return name_of(array) in FLOATS + FLOAT8S


def bits_of(array):
    return array.view(f"u{array.itemsize}")


def exact(array):
    with np.errstate(invalid="ignore"):
        return (array.astype(np.float64) if is_float(array) else array).astype(EXACT)


def accumulator_of(name):
    """The type in which sums and products of this one are taken."""
    if name in ["f16", "bf16", "tf32", *FLOAT8S]:
        return "f32"
    return "i32" if DTYPES[name].itemsize < 4 else name


def wrap(values, name):
    """Python integers as an array of their low bits."""
    return np.array([int(value) % 2**64 for value in values], np.uint64).astype(DTYPES[name])


def last_place(values, name):
    """The gap between the floats of a type around each value."""
    info = ml_dtypes.finfo(DTYPES["f32" if name == "tf32" else name])
    exponent = np.where(values == 0, info.minexp, np.maximum(np.frexp(values)[1] - 1, info.minexp))
    return np.ldexp(EXACT(1), exponent - (10 if name == "tf32" else info.nmant))


@np.errstate(all="ignore")
def round_to(values, name):
    """Rounds exact values once. A tf32 comes as the f32 that stores it."""
    step = last_place(values, name)
    if name == "tf32":
        return (np.copysign(np.floor(abs(values) / step + 0.5), values) * step).astype(np.float32)
    rounded = np.rint(values / step) * step
    if name in FLOAT8S:
        largest = float(ml_dtypes.finfo(DTYPES[name]).max)
        rounded = np.clip(rounded, -largest, largest)
    return rounded.astype(np.float64).astype(DTYPES[name])


@np.errstate(all="ignore")
def cast(array, name):
    """`array as name`."""
    if name == "bool":
        return exact(array) != 0
    if name not in INTEGERS:
        return array if name == name_of(array) else round_to(exact(array), name)
    if not is_float(array):
        return array.astype(DTYPES[name])
    info = np.iinfo(DTYPES[name])
    values = np.trunc(np.nan_to_num(exact(array), nan=0))
    return np.clip(values, EXACT(info.min), EXACT(info.max)).astype(DTYPES[name])


def _with_sticky_bit(fraction):
    """The fraction to about 60 bits, of which the last is set if more would have followed."""
    shift = 60 - fraction.numerator.bit_length() + fraction.denominator.bit_length()
    whole, rest = divmod(abs(fraction) * Fraction(2) ** shift, 1)
    return np.ldexp(EXACT(whole | bool(rest)), -shift) * (-1 if fraction < 0 else 1)


@np.errstate(all="ignore")
def fma(a, b, c):
    values = exact(a) * exact(b) + exact(c)  # right for infinities, NaN and the sign of a zero
    for i in np.flatnonzero(np.isfinite(values)):
        if total := Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i])):
            values[i] = _with_sticky_bit(total)
    return round_to(values, name_of(a))


def maximum(a, b):
    x, y = exact(a), exact(b)
    return np.where(np.isnan(x) | (x > y) | ((x == y) & np.signbit(y)), a, b)


def minimum(a, b):
    x, y = exact(a), exact(b)
    return np.where(np.isnan(x) | (x < y) | ((x == y) & np.signbit(x)), a, b)


def edge_values(name):
    """The values of a type at which operations tend to go wrong."""
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        info = np.iinfo(DTYPES[name])
        values = [
            0,
            1,
            2,
            3,
            5,
            7,
            8,
            36,
            100,
            info.bits - 1,
            info.bits,
            2 ** (info.bits // 2),
            info.max // 2 + 2,
        ]
        return np.unique(wrap([*values, *(-v for v in values), info.max - 1, info.max, info.max + 1], name))
    info = ml_dtypes.finfo(DTYPES[name])
    tiny, normal, largest, eps = map(float, (info.smallest_subnormal, info.tiny, info.max, info.eps))
    values = [0, tiny, normal - tiny, normal, 0.1, 0.5, 1, 1 + eps, 1.5, 2, 2.5, 3, 7, 100, largest, np.inf]
    return np.array([*values, *(-float(v) for v in values), np.nan]).astype(DTYPES[name])


def random_codes(name, count, seed=0):
    """Elements with random bits, and so of every magnitude."""
    codes = np.random.default_rng(seed).integers(
        0, 2 if name == "bool" else 256, count * DTYPES[name].itemsize
    )
    return codes.astype(np.uint8).view(DTYPES[name])


def small_integers(name, *shape, seed=0, limit=4):
    """Values whose sums and products are exact in any order."""
    low = 0 if name[0] == "u" or name == "bool" else -limit
    values = np.random.default_rng([seed, *shape]).integers(low, 2 if name == "bool" else limit + 1, shape)
    return values.astype(np.float64).astype(DTYPES[name])


def describe_mismatch(wrong, actual, expected, **inputs):
    """Says how many elements are wrong, and shows the first few."""
    lines = [f"{wrong.sum()} of {wrong.size} elements are wrong"]
    for at in map(tuple, np.argwhere(wrong)[:6].tolist()):
        given = "".join(f", {name} = {array[at]!r}" for name, array in inputs.items())
        lines.append(f"  at {at}: {actual[at]!r}, not {expected[at]!r}{given}")
    return "\n".join(lines)


def differing_bits(actual, expected):
    """Where two arrays differ, NaN payloads aside."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return (bits_of(actual) != bits_of(expected)) & ~(np.isnan(exact(actual)) & np.isnan(exact(expected)))


def differing_values(actual, expected):
    """Like `differing_bits`, but the types may differ, and so may the signs of zeros."""
    assert actual.shape == expected.shape
    x, y = exact(actual), exact(expected)
    return (x != y) & ~(np.isnan(x) & np.isnan(y))


def assert_equal(actual, expected, context=""):
    expected = np.broadcast_to(expected, actual.shape)
    wrong = differing_values(actual, expected)
    assert not wrong.any(), f"{context} {describe_mismatch(wrong, actual, expected)}"
