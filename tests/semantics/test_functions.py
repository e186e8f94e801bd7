"""The inexact functions, with and without @fast_math, and random numbers."""

import math

import numpy as np
import pytest

from oracle import DTYPES, EXACT, FLOATS, edge_values, exact, last_place, name_of, random_codes, round_to
from semantics.expressions import assert_all_match, check_elementwise, evaluate_elementwise

FUNCTIONS = {
    "rsqrt(a)": lambda a, b: 1 / np.sqrt(a),
    "exp(a)": lambda a, b: np.exp(a),
    "exp2(a)": lambda a, b: np.exp2(a),
    "log(a)": lambda a, b: np.log(a),
    "log2(a)": lambda a, b: np.log2(a),
    "log1p(a)": lambda a, b: np.log1p(a),
    "expm1(a)": lambda a, b: np.expm1(a),
    "pow(a, b)": np.power,
    "sin(a)": lambda a, b: np.sin(a),
    "cos(a)": lambda a, b: np.cos(a),
    "tan(a)": lambda a, b: np.tan(a),
    "atan2(a, b)": np.arctan2,
    "sinh(a)": lambda a, b: np.sinh(a),
    "cosh(a)": lambda a, b: np.cosh(a),
    "tanh(a)": lambda a, b: np.tanh(a),
    "erf(a)": lambda a, b: np.array([math.erf(x) for x in a], EXACT),
    "asin(a)": lambda a, b: np.arcsin(a),
    "acos(a)": lambda a, b: np.arccos(a),
    "atan(a)": lambda a, b: np.arctan(a),
    "log10(a)": lambda a, b: np.log10(a),
    "cbrt(a)": lambda a, b: np.cbrt(a),
    "hypot(a, b)": np.hypot,
    "sigmoid(a)": lambda a, b: 1 / (1 + np.exp(-a)),
}


def outside(tolerance):
    """A comparison that wants NaN and infinities exactly, and other results within `tolerance(truth)`."""

    @np.errstate(all="ignore")
    def compare(actual, truth):
        got, rounded = exact(actual), exact(round_to(truth, name_of(actual)))
        is_right = (got == rounded) | (np.isnan(got) & np.isnan(truth))
        return ~(is_right | (np.isfinite(truth) & (abs(got - truth) <= tolerance(truth))))

    return compare


@np.errstate(all="ignore")
def check_functions(device, functions, name, tolerance, a, b, prelude=""):
    truth = {expression: function(exact(a), exact(b)) for expression, function in functions.items()}
    actual = evaluate_elementwise(
        device, dict.fromkeys(functions, np.empty(0, DTYPES[name])), prelude, a=a, b=b
    )
    assert_all_match(actual, truth, outside(tolerance), a=a, b=b)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", FLOATS)
def test_within_4_ulp(device, name):
    pairs = np.reshape(np.meshgrid(edge_values(name), edge_values(name)), (2, -1))
    moderate = np.random.default_rng(0).normal(size=(2, 3000)) * np.repeat([0.1, 3, 50], 1000)
    a, b = np.concatenate(
        [pairs, moderate.astype(DTYPES[name]), random_codes(name, 2000).reshape(2, -1)], axis=1
    )
    a, b = (
        np.where(np.isnan(exact(x)), x.dtype.type(np.nan), x) for x in (a, b)
    )  # no signalling NaN for pow
    check_functions(device, FUNCTIONS, name, lambda truth: 4 * last_place(truth, name), a, b)
    erfc = {"erfc(a)": lambda a, b: np.array([math.erfc(x) for x in a], EXACT)}
    check_functions(device, erfc, name, lambda truth: 6 * last_place(truth, name), a, b)


@pytest.mark.sim_every(2)
def test_integers_become_f32(device):
    a = np.arange(-50, 50, dtype=np.int32)
    check_functions(device, FUNCTIONS, "f32", lambda truth: 4 * last_place(truth, "f32"), a, a[::-1] // 8)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", FLOATS)
def test_fast_math_is_close_and_keeps_infinities_and_nan(device, name):
    special = [0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan]
    pairs = np.reshape(np.meshgrid(special, special), (2, -1))
    moderate = np.random.default_rng(0).normal(size=(2, 3000)) * np.repeat([0.1, 2, 20], 1000)
    a, b = np.concatenate([pairs, moderate], axis=1).astype(DTYPES[name])
    functions = FUNCTIONS | {
        "a / b": np.divide,
        "a / 3": lambda a, b: a / 3,
        "sqrt(a)": lambda a, b: np.sqrt(a),
        "maximum(a, b)": np.maximum,
        "a * 0": lambda a, b: a * 0,
        "a - a": lambda a, b: a - a,
    }
    del functions["tanh(a)"]

    def tolerance(truth):
        return 2e-6 + 1e-5 * abs(truth) + last_place(truth, name)

    check_functions(device, functions, name, tolerance, a, b, "@fast_math")


def test_fast_tanh(device):
    a = np.float32([*np.linspace(-12, 12, 999), 1e-10, np.inf, -np.inf, np.nan])
    functions = {"tanh(a)": FUNCTIONS["tanh(a)"]}
    check_functions(device, functions, "f32", lambda truth: abs(truth) / 2**11, a, a, "@fast_math")


@pytest.mark.sim_every(2)
def test_fast_math_on_large_numbers(device):
    a, b = np.float32([[1e38, np.inf, 1, 1e5, -54321.5], [3e38, 3e38, 2e-38, 1, 1]])
    functions = {"a / b": np.divide, "sin(minimum(a, 1e5))": lambda a, b: np.sin(np.minimum(a, 1e5))}
    check_functions(device, functions, "f32", lambda truth: 2e-6 * (1 + abs(truth)), a, b, "@fast_math")


def philox(key, counter):
    words = [counter >> shift & 0xFFFFFFFF for shift in (0, 32, 64, 96)]
    for step in range(10):
        keys = [(key + step * 0x9E3779B9) % 2**32, ((key >> 32) + step * 0xBB67AE85) % 2**32]
        (high0, low0), (high2, low2) = (
            divmod(0xD2511F53 * words[0], 2**32),
            divmod(0xCD9E8D57 * words[2], 2**32),
        )
        words = [high2 ^ words[1] ^ keys[0], low2, high0 ^ words[3] ^ keys[1], low0]
    return words


def random_words(seeds, counters):
    pairs = zip(*(x.astype(np.uint64).tolist() for x in np.broadcast_arrays(seeds, counters)), strict=True)
    return np.uint32([philox(seed, counter >> 2)[counter & 3] for seed, counter in pairs])


def test_the_reference_philox_gives_the_published_vectors():
    assert philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox(2**64 - 1, 2**128 - 1) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]


def test_random_with_any_seed_and_counter(device):
    seed, counter = (np.concatenate([edge_values("i64"), random_codes("i64", 200, seed)]) for seed in (0, 1))
    words = random_words(seed, counter)
    expected = {
        "random_bits(seed, counter)": words,
        "random(seed, counter)": np.float32((words >> 8) / 2**24),
        "random_bits(7, counter as i32)": random_words(np.int64(7), counter.astype(np.int32)),
    }
    check_elementwise(device, expected, seed=seed, counter=counter)


@pytest.mark.parametrize("offset", range(4))
def test_random_with_neighbouring_counters(device, offset):
    source = """
    kernel noise(seed: u64, first: i64) -> (bits: u32[4096])
        const OFFSET = 0
        grid 2
    {
        store(bits, [bid(0)], random_bits(seed, (first + bid(0)) * 2048 + arange(2048) + OFFSET));
    }"""
    seed, first = 0xFEDCBA9876543210, 2**23 - 1
    bits = device.run(source, seed, first, OFFSET=offset)
    np.testing.assert_array_equal(
        bits, random_words(np.uint64(seed), first * 2048 + np.arange(4096) + offset)
    )


@pytest.mark.parametrize(("dtype", "first"), [("i64", -1022), ("i32", 2**31 - 1022), ("u8", 2)])
def test_random_with_counters_that_wrap_within_a_run(device, dtype, first):
    source = """
    kernel noise(first: i64) -> (bits: u32[2048]) const T = i64 grid 1 {
        store(bits, [0], random_bits(3, (first as T) + (arange(2048) as T)));
    }"""
    counters = (first + np.arange(2048)).astype(DTYPES[dtype])
    np.testing.assert_array_equal(device.run(source, first, T=dtype), random_words(np.uint64(3), counters))
