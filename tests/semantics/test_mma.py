"""`mma` and `@` in every type and in batches."""

import numpy as np
import pytest

from oracle import (
    DTYPES,
    FLOAT8S,
    FLOATS,
    INTEGERS,
    accumulator_of,
    cast,
    exact,
    random_codes,
    small_integers,
)
from semantics.expressions import check_tiles


@pytest.mark.sim_every(8)
@pytest.mark.parametrize("sizes", [(16, 8, 32), (64, 64, 64), (128, 32, 32)], ids=str)
@pytest.mark.parametrize("name", ["bool", *INTEGERS, *FLOATS, *FLOAT8S, "tf32"])
def test_every_type(device, name, sizes):
    m, n, k = sizes
    stored, wide = "f32" if name == "tf32" else name, DTYPES[accumulator_of(name)]
    if name in INTEGERS:  # they wrap, so any values are exact
        a, b = random_codes(name, m * k).reshape(m, k), random_codes(name, k * n, 1).reshape(k, n)
    else:
        a, b = small_integers(stored, m, k), small_integers(stored, k, n, seed=1)
    acc = small_integers(accumulator_of(name), m, n, seed=2)
    product = a.astype(wide) @ b.astype(wide)
    expected = {
        f"mma(a as {name}, b as {name}, acc)": product + acc,
        f"a as {name} @ transpose(bt as {name})": product,
    }
    check_tiles(device, expected, a=a, b=b, bt=b.T.copy(), acc=acc)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("sizes", [(4, 2, 4, 8), (8, 16, 16, 16), (2, 64, 32, 32)], ids=str)
@pytest.mark.parametrize("name", ["bf16", "i8", "f32"])
def test_batches(device, name, sizes):
    batch, m, n, k = sizes
    a, b = small_integers(name, batch, m, k), small_integers(name, batch, k, n, seed=1)
    x, y = (array.astype(DTYPES[accumulator_of(name)]) for array in (a, b))
    expected = {"a @ b": x @ y, "a @ one_b": x @ y[:1], "one_a @ b": x[:1] @ y}
    check_tiles(device, expected, a=a, b=b, one_a=a[:1], one_b=b[:1])


def test_f32_keeps_its_digits_and_tf32_rounds_them(device):
    a = np.random.default_rng(0).normal(size=(64, 32)).astype(np.float32)
    identity = np.eye(32, dtype=np.float32)
    expected = {"a @ identity": a, "a as tf32 @ identity as tf32": cast(a, "tf32")}
    check_tiles(device, expected, a=a, identity=identity)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["f16", "bf16", "f32"])
@np.errstate(invalid="ignore")
def test_infinities_and_nan_stay_in_their_rows_and_columns(device, name):
    a, b = small_integers(name, 64, 16), small_integers(name, 16, 32, seed=1)
    a[3, 5], b[7, 9] = np.inf, np.nan
    check_tiles(device, {"a @ b": (exact(a) @ exact(b)).astype(np.float32)}, a=a, b=b)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["f16", "i8", "f8e4m3"])
def test_products_feed_products(device, name):
    a, b, c = (small_integers(name, 64, 64, seed=seed, limit=1) for seed in range(3))
    x, y, z = (array.astype(DTYPES[accumulator_of(name)]) for array in (a, b, c))
    inner = np.clip(x @ y, -8, 8)
    expected = {
        f"clamp(a @ b, -8, 8) as {name} @ c": inner @ z,
        f"c @ clamp(a @ b, -8, 8) as {name}": z @ inner,
    }
    check_tiles(device, expected, a=a, b=b, c=c)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("sizes", [(2, 4, 8), (16, 8, 32), (128, 64, 128)], ids=str)
@pytest.mark.parametrize("names", ["i8 u8", "u8 i8", "f8e4m3 f8e5m2", "f8e5m2 f8e4m3"])
def test_mixed_8_bit_factors(device, names, sizes):
    (m, n, k), (left, right) = sizes, names.split()
    if left in INTEGERS:
        a, b = random_codes(left, m * k).reshape(m, k), random_codes(right, k * n, 1).reshape(k, n)
    else:
        a, b = small_integers(left, m, k), small_integers(right, k, n, seed=1)
    wide = DTYPES[accumulator_of(left)]
    product = a.astype(wide) @ b.astype(wide)
    check_tiles(device, {"a @ b": product, "mma(a, transpose(bt), 1)": product + 1}, a=a, b=b, bt=b.T.copy())
