"""`as` between every two types, and `bitcast`, bit for bit."""

import numpy as np
import pytest

from oracle import (
    DTYPES,
    EXACT,
    FLOAT8S,
    INTEGERS,
    bits_of,
    cast,
    edge_values,
    exact,
    last_place,
    random_codes,
    round_to,
)
from semantics.expressions import check_elementwise


def every_code(name):
    return np.arange(256 ** DTYPES[name].itemsize).astype(f"u{DTYPES[name].itemsize}").view(DTYPES[name])


@np.errstate(all="ignore")
def turning_points():
    """Where some cast changes its result: halfway between floats, and at the ends of the integer types."""
    points = [np.ldexp(EXACT(1), np.arange(65))]
    for name in ["f16", "bf16", "f32", "f64", "tf32", *FLOAT8S]:
        stored = "f32" if name == "tf32" else name
        integers = cast(random_codes("u64", 64) >> np.arange(64, dtype=np.uint64), stored)
        values = exact(np.concatenate([edge_values(stored), random_codes(stored, 256), integers]))
        values = exact(round_to(values, name))
        points.append(values + last_place(values, name) / 2)
    points = np.concatenate(points)
    return np.concatenate([points, -points])


def inputs_for(name):
    if name == "bool":
        return edge_values(name)
    if DTYPES[name].itemsize <= 2:
        return every_code(name)
    points = turning_points()
    if name in INTEGERS:
        points = points[(points >= np.iinfo(DTYPES[name]).min) & (points <= np.iinfo(DTYPES[name]).max)]
    with np.errstate(all="ignore"):
        codes = bits_of(points.astype(DTYPES[name]))
    neighbours = np.concatenate([codes - 1, codes, codes + 1]).view(DTYPES[name])
    return np.concatenate([neighbours, edge_values(name), random_codes(name, 1024)])


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.sim_every(2)
def test_casts(device, name):
    x = inputs_for(name)
    expected = {f"x as {target}": cast(x, target) for target in DTYPES}
    expected["x as tf32 as f32"] = cast(x, "tf32")
    check_elementwise(device, expected, x=x)


def test_casts_of_neighbouring_elements(device):
    """In a larger tile, a thread converts two elements at a time, and small integers by a shortcut."""
    x = inputs_for("f32")
    n = np.arange(x.size, dtype=np.int32) * 5 % 4099
    expected = {f"x as {target}": cast(x, target) for target in ["f16", "bf16", *FLOAT8S]}
    for name, span in ("f16", 1024), ("bf16", 128):
        for count, lowest in (16, 0), (16, -8), (span, 0), (span, 1), (span, 1 - span), (span, -span):
            expected[f"(n % {count} + {lowest}) as {name}"] = cast(n % count + lowest, name)
        expected[f"n as i8 as {name}"] = cast(n.astype(np.int8), name)
        expected[f"x as {name} * 1"] = cast(x, name)
    check_elementwise(device, expected, tile=2048, x=x, n=n)


@pytest.mark.parametrize("name", FLOAT8S)
def test_every_8_bit_float_widens_beside_any_other(device, name):
    x = np.random.default_rng(0).permutation(4096).astype(np.uint8).view(DTYPES[name])
    expected = {f"x as {target}": cast(x, target) for target in ["f16", "bf16", "f32"]}
    check_elementwise(device, expected, tile=4096, x=x)


def test_casts_from_tf32(device):
    x = inputs_for("f32")
    expected = {f"x as tf32 as {target}": cast(cast(x, "tf32"), target) for target in DTYPES}
    check_elementwise(device, expected, x=x)


def test_casts_of_integers_with_known_ranges(device):
    x = inputs_for("i64")
    expected = {}
    for mask in 15, 2**24 - 1, 2**25 - 1, 2**31 - 1, 2**32 - 1:
        expected |= {
            f"((x & {mask}) - 8) as {name}": cast((x & mask) - 8, name) for name in ["f16", "bf16", "f32"]
        }
    check_elementwise(device, expected, x=x)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["u8", "u16", "u32", "u64"])
def test_bitcasts(device, name):
    x = random_codes(name, 1000)
    targets = [
        target for target, dtype in DTYPES.items() if dtype.itemsize == x.itemsize and target != "bool"
    ]
    expected = {f"bitcast(x, {target})": x.view(DTYPES[target]) for target in targets}
    expected |= {f"bitcast(bitcast(x, {target}), {name})": x for target in targets}
    check_elementwise(device, expected, x=x)


def test_ends_of_each_type(device):
    ends = {name: (np.iinfo(DTYPES[name]).min, np.iinfo(DTYPES[name]).max) for name in INTEGERS}
    ends |= dict.fromkeys(["f16", "bf16", "f32", "f64", "f8e5m2"], (-np.inf, np.inf)) | {
        "f8e4m3": (-448, 448)
    }
    expected = {
        f"where(high, highest({name}), lowest({name}))": np.array(pair, DTYPES[name])
        for name, pair in ends.items()
    }
    check_elementwise(device, expected, high=np.array([False, True]))
