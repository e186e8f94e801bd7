"""Reductions and scans, built in and custom, on every axis."""

import numpy as np
import pytest

from oracle import DTYPES, FLOATS, INTEGERS, accumulator_of, differing_bits, random_codes, small_integers
from semantics.expressions import check_tiles

SHAPES = [(1,), (8,), (4096,), (4, 8), (64, 64), (2, 1024), (512, 2), (1, 32), (4, 16, 8), (2, 2, 32, 4)]


def reverse_scan(scan, x, axis, **options):
    return np.flip(scan(np.flip(x, axis), axis, **options), axis)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", ["bool", *INTEGERS, *FLOATS])
def test_every_type(device, name):
    shape = (8, 32)
    x = small_integers(name, *shape, limit=100) if name in FLOATS else random_codes(name, 256).reshape(shape)
    factors = x | x.dtype.type(1) if name in INTEGERS else small_integers(name, *shape, limit=2)
    wide = DTYPES[accumulator_of(name)]
    expected = {
        "sum(x, axis = 1)": x.astype(wide).sum(1, dtype=wide),
        "prod(factors, axis = 0)": factors.astype(wide).prod(0, dtype=wide),
        "max(x, axis = 0)": x.max(0),
        "min(x, axis = 1)": x.min(1),
        "argmax(x, axis = 1)": x.argmax(1),
        "argmin(x, axis = 0)": x.argmin(0),
        "cumsum(x)": x.astype(wide).cumsum(1, dtype=wide),
        "cumprod(factors, axis = 0)": factors.astype(wide).cumprod(0, dtype=wide),
    }
    check_tiles(device, expected, x=x, factors=factors)


@pytest.mark.sim_every(7)
@pytest.mark.parametrize("warps", [1, 4, 8])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_axis(device, shape, warps):
    x = small_integers("f32", *shape, limit=50)
    expected = {
        "sum(x)": x.sum(),
        "min(x, keepdims = true)": x.min(keepdims=True),
        "argmax(x)": x.argmax(),
        "any(x == 50)": (x == 50).any(),
        "all(x > -50, axis = -1)": (x > -50).all(-1),
    }
    for axis in range(x.ndim):
        expected |= {
            f"sum(x, {axis})": x.sum(axis),
            f"x - max(x, axis = {axis - x.ndim}, keepdims = true)": x - x.max(axis, keepdims=True),
            f"argmin(x, axis = {axis})": x.argmin(axis),
            f"cumsum(x, axis = {axis})": x.cumsum(axis),
            f"cumsum(x, axis = {axis}, reverse = true)": reverse_scan(np.cumsum, x, axis),
        }
    check_tiles(device, expected, hints={"warps": warps}, x=x)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("name", FLOATS)
def test_nan_zeros_and_ties(device, name):
    inf, nan = np.inf, np.nan
    rows = [[1, nan, inf, nan], [-0.0, 0.0, -0.0, -0.0], [0.0, 0.0, -0.0, 0.0], [-inf, 3, 3, -inf]]
    x = np.array(rows).astype(DTYPES[name])
    expected = {
        "max(x, axis = 1)": np.array([nan, 0.0, 0.0, 3]).astype(x.dtype),
        "min(x, axis = 1)": np.array([nan, -0.0, -0.0, -inf]).astype(x.dtype),
        "argmax(x, axis = 1)": np.array([1, 0, 0, 1]),
        "argmin(x, axis = 1)": np.array([1, 0, 0, 0]),
    }
    check_tiles(device, expected, compare=differing_bits, x=x)


CUSTOM = """
fn compose(earlier, later) {
    let (a, b) = earlier;
    let (c, d) = later;
    return (a * c, b * c + d);
}
fn offsets(pair) { let (scale, offset) = pair; return offset; }
fn first_odd(earlier, later) {
    if earlier % 2 == 1 { return earlier; }
    return later;
}
fn gcd(earlier, later) {
    var (a, b) = (earlier, later);
    while b != 0 { (a, b) = (b, a % b); }
    return a;
}
"""


def recurrence(a, b, axis):
    """h = a * h + b along an axis, which no reordering leaves the same."""
    h, a = np.moveaxis(b.copy(), axis, 0), np.moveaxis(a, axis, 0)
    for i in range(1, len(h)):
        h[i : i + 1] += a[i : i + 1] * h[i - 1 : i]
    return np.moveaxis(h, 0, axis)


@pytest.mark.sim_every(7)
@pytest.mark.parametrize("warps", [1, 4])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_functions_that_do_not_commute(device, shape, warps):
    a, b = (random_codes("u32", int(np.prod(shape)), seed).reshape(shape) | 1 for seed in (0, 1))
    expected = {}
    for axis in range(a.ndim):
        forward = recurrence(a, b, axis)
        backward = np.flip(recurrence(np.flip(a, axis), np.flip(b, axis), axis), axis)
        expected |= {
            f"offsets(scan(compose, (a, b), axis = {axis}))": forward,
            f"offsets(scan(compose, (a, b), axis = {axis}, reverse = true))": backward,
            f"offsets(reduce(compose, (a, b), axis = {axis}))": forward.take(-1, axis),
        }
    expected["offsets(reduce(compose, (a, b)))"] = recurrence(a.ravel(), b.ravel(), 0)[-1]
    check_tiles(device, expected, CUSTOM, {"warps": warps}, a=a, b=b)


def test_functions_with_control_flow(device):
    x = small_integers("u32", 16, 64, limit=40) * np.arange(1, 17, dtype=np.uint32)[:, None]
    odd = x % 2 == 1
    first_odd = np.where(odd.any(1), x[range(16), odd.argmax(1)], x[:, -1])
    expected = {
        "reduce(first_odd, x, axis = 1)": first_odd,
        "reduce(gcd, x, axis = 1)": np.gcd.reduce(x, 1),
        "scan(gcd, x, axis = 0, reverse = true)": reverse_scan(np.gcd.accumulate, x, 0),
    }
    check_tiles(device, expected, CUSTOM, x=x)


def test_folds_of_rearranged_tiles(device):
    a, b = small_integers("f16", 64, 32), small_integers("f16", 32, 64, seed=1)
    x = a.astype(np.float32)
    product = x @ b.astype(np.float32)
    expected = {
        "sum(a @ b, axis = 0)": product.sum(0),
        "argmax(a @ b, axis = 1)": product.argmax(1),
        "cumsum(a @ b)": product.cumsum(1),
        "cumsum(a @ b, axis = 0)": product.cumsum(0),
        "cumsum(transpose(a))": x.T.cumsum(1),
        "sum(broadcast(sum(a, axis = 0), [16, 32]), axis = 0)": 16 * x.sum(0),
        "cumsum(ones([64], i32))": np.arange(1, 65, dtype=np.int32),
    }
    check_tiles(device, expected, a=a, b=b)
