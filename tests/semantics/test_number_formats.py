"""f8e8m0, the four-bit formats, `bitcast` to another width, and directed rounding, bit for bit."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from oracle import (
    DTYPES,
    EXACT,
    FLOAT8S,
    FLOATS,
    INTEGERS,
    assert_equal,
    bits_of,
    cast,
    differing_bits,
    edge_values,
    exact,
    last_place,
    random_codes,
    small_integers,
)
from semantics.expressions import assert_all_match, check_elementwise, check_tiles, evaluate_elementwise
from semantics.test_casts import every_code, inputs_for

DIRECTIONS = {"zero": np.trunc, "up": np.ceil, "down": np.floor, "nearest": np.rint}
POWERS = np.arange(256, dtype=np.uint8).view(ml_dtypes.float8_e8m0fnu).astype(np.float64)
E2M1 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float64)


@np.errstate(all="ignore")
def rounded(values, name, direction):
    step = last_place(values, name)
    result = DIRECTIONS[direction](values / step) * step
    largest = EXACT(ml_dtypes.finfo(DTYPES[name]).max)
    low = -largest if direction in ("zero", "up") else -np.inf
    high = largest if direction in ("zero", "down") else np.inf
    result = np.where(np.isfinite(values), np.clip(result, low, high), values)
    return result.astype(np.float64).astype(DTYPES[name])


def e8m0_codes(values, up=False):
    powers = POWERS[:255].astype(EXACT)
    codes = np.searchsorted(powers, abs(values), "left" if up else "right") - (not up)
    return np.where(np.isnan(values), 255, np.clip(codes, 0, 254)).astype(np.uint8)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("name", DTYPES)
def test_casts_in_each_direction(device, name):
    x = inputs_for(name)
    if name in ("f32", "f64"):
        near_powers = bits_of(np.append(POWERS[:255], 2.0**-128).astype(DTYPES[name]))
        x = np.concatenate([x, *((near_powers + step - 1).view(x.dtype) for step in range(3))])
    expected = {
        f"cast(x, {target}, rounding = {direction})": rounded(exact(x), target, direction)
        for target in FLOATS
        for direction in DIRECTIONS
    }
    expected["bitcast(x as f8e8m0, u8)"] = expected["bitcast(cast(x, f8e8m0), u8)"] = e8m0_codes(exact(x))
    expected["bitcast(cast(x, f8e8m0, rounding = up), u8)"] = e8m0_codes(exact(x), up=True)
    check_elementwise(device, expected, x=x)


def test_f8e8m0_widens_to_every_type(device):
    expected = {f"bitcast(x, f8e8m0) as {target}": cast(POWERS, target) for target in DTYPES}
    expected["where(x > 0, highest(f8e8m0), lowest(f8e8m0)) as f64"] = np.where(
        POWERS == 2.0**-127, 2.0**-127, 2.0**127
    )
    check_elementwise(device, expected, x=every_code("u8"))


def test_an_array_of_f8e8m0_is_padded_with_zero_bits(device):
    source = """
    kernel k(scales: f8e8m0[N]) -> (y: f64[2, 512], copy: f8e8m0[N], product: f32[2, 2]) grid 1 {
        store(y[0], [0], load(scales, [0], [512]) as f64);
        store(y[1], [0], load(scales, [0], [512], pad = 1) as f64);
        store(copy, [0], load(scales, [0], [256]));
        let few = reshape(load_at(scales, [126], [4]), [2, 2]);
        store(product, [0, 0], few @ few);
    }"""
    y, copy, product = device.run(source, every_code("u8").view(ml_dtypes.float8_e8m0fnu))
    assert_equal(y, np.stack([np.append(POWERS, np.full(256, pad)) for pad in (2.0**-127, 1)]))
    assert_equal(copy.view(np.uint8), every_code("u8"))
    assert_equal(product, POWERS[126:130].reshape(2, 2) @ POWERS[126:130].reshape(2, 2))


def sticky(fraction):
    """The fraction to about 60 bits, of which the last is set if more would have followed."""
    shift = 60 - fraction.numerator.bit_length() + fraction.denominator.bit_length()
    whole, rest = divmod(abs(fraction) * Fraction(2) ** shift, 1)
    return np.ldexp(EXACT(whole | bool(rest)), -shift) * (-1 if fraction < 0 else 1)


def root(fraction):
    scaled = int(fraction * 4**700)
    whole = math.isqrt(scaled)
    return Fraction(2 * whole + (whole * whole != scaled), 2**701)


@np.errstate(all="ignore")
def precisely(rough, function, *operands):
    """`rough`, with its finite values worked out again from fractions."""
    for i in np.flatnonzero(np.isfinite(rough) & np.isfinite(operands).all(axis=0)):
        if value := function(*(Fraction(float(x[i])) for x in operands)):
            rough[i] = sticky(value)
    return rough


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("prelude", ["", "@fast_math"])
@pytest.mark.parametrize("name", ["f32", "f64"])
@np.errstate(all="ignore")
def test_arithmetic_in_each_direction(device, name, prelude):
    pairs = np.reshape(np.meshgrid(edge_values(name), edge_values(name)), (2, -1))
    moderate = np.random.default_rng(0).normal(size=(2, 400)).astype(DTYPES[name])
    a, b = np.concatenate([pairs, moderate, random_codes(name, 400).reshape(2, -1)], axis=1)
    c = np.where(np.arange(a.size) % 2, -a * b, np.roll(a, 7))
    x, y, z = exact(a), exact(b), exact(c)
    truths = {
        "divide(a, b": precisely(x / y, lambda a, b: a / b, a, b),
        "sqrt(a": precisely(np.sqrt(x), root, a),
        "fma(a, b, c": precisely(x * y + z, lambda a, b, c: a * b + c, a, b, c),
    }
    expected = {
        f"{call}, rounding = {direction})": rounded(truth, name, direction)
        for call, truth in truths.items()
        for direction in DIRECTIONS
    }
    # Rounded down, a sum that is exactly zero is -0, unless both of its terms are +0.
    is_negative_zero = (truths["fma(a, b, c"] == 0) & (np.signbit(x * y) | np.signbit(z))
    expected["fma(a, b, c, rounding = down)"][is_negative_zero] = -0.0
    expected["divide(a, b)"] = expected["divide(a, b, rounding = nearest)"]
    assert_all_match(
        evaluate_elementwise(device, expected, prelude, a=a, b=b, c=c),
        expected,
        differing_bits,
        a=a,
        b=b,
        c=c,
    )


def test_constants_are_rounded_from_all_their_digits(cpu):
    below = np.nextafter(np.float32(0.1), np.float32(0))
    expected = {
        "cast(0.1, f32, rounding = down)": below,
        "cast(0.1, f32, rounding = up)": np.float32(0.1),
        "cast(16777217, f32, rounding = up)": np.float32(16777218),
        "divide(1.0, 10, rounding = zero)": below,
        "copysign(0.1, -1) as f64": np.float64(-0.1),
        "trunc(-2.7) as f64": np.float64(-2),
    }
    check_tiles(cpu, expected, x=np.zeros(1, np.int32))


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", [*FLOATS, "i32", "u8"])
def test_trunc_and_copysign(device, name):
    values = edge_values(name)
    a, b = np.reshape(np.meshgrid(values, np.concatenate([values, -values])), (2, -1))
    result = name if name in FLOATS else "f32"
    signed = np.copysign(
        exact(cast(a, result)), np.where(bits_of(cast(b, result)) >> (8 * DTYPES[result].itemsize - 1), -1, 1)
    )
    expected = {
        "trunc(a)": cast(np.trunc(exact(a)).astype(np.float64), name),
        "copysign(a, b)": cast(signed.astype(np.float64), result),
    }
    check_elementwise(device, expected, a=a, b=b)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("name", ["u8", "i16", "bf16", "f32", "i64", "f8e4m3"])
def test_bitcasts_to_another_width(device, name):
    x = random_codes(name, 8 * 128).reshape(8, 128)
    targets = [target for target in DTYPES if target != "bool"]
    expected = {f"bitcast(x, {target})": x.view(DTYPES[target]) for target in targets}
    expected[f"bitcast(bitcast(x, u32), {name})"] = x
    deep = "bitcast(reshape(x, [1, 1, 1, 1, 1, 2, 4, 128]), u16)"
    expected[f"reshape({deep}, [8, {64 * x.itemsize}])"] = x.view(np.uint16)
    check_tiles(device, expected, compare=lambda a, b: bits_of(a) != bits_of(b), x=x)


def nibbles(packed):
    return np.stack([packed & 15, packed >> 4], -1).reshape(*packed.shape[:-1], -1)


@pytest.mark.parametrize("shape", [(256,), (32, 64)], ids=str)
@pytest.mark.sim_every(2)
@pytest.mark.parametrize("format", ["i4", "u4", "f4e2m1"])
def test_unpack_to_every_type(device, format, shape):
    x = np.resize(every_code("u8"), shape)
    codes = nibbles(x).astype(np.int8)
    values = {"u4": codes, "i4": (codes ^ 8) - 8, "f4e2m1": E2M1[codes]}[format]
    expected = {f"unpack(x, {target}, format = {format})": cast(values, target) for target in DTYPES}
    expected[
        f"pack(unpack(x, {'f16' if format == 'f4e2m1' else 'i8'}, format = {format}), format = {format})"
    ] = x
    check_tiles(device, expected, compare=differing_bits, x=x)


@pytest.mark.sim_every(4)
@pytest.mark.parametrize("name", [*INTEGERS, *FLOATS, *FLOAT8S])
@np.errstate(all="ignore")
def test_pack_from_every_type(device, name):
    halfway = bits_of(cast((E2M1[:7] + E2M1[1:8]) / 2, name))
    near = np.concatenate([halfway - 1, halfway, halfway + 1]).view(DTYPES[name])
    x = np.concatenate([near, -near, edge_values(name), random_codes(name, 512)])[:512].reshape(4, 128)
    if name in INTEGERS:
        formats, codes = ["i4", "u4"], x.astype(np.uint8) & 15
    else:
        distances = abs(np.minimum(abs(exact(x)), 6)[..., None] - E2M1[:8])
        evens_first = np.array([0, 2, 4, 6, 1, 3, 5, 7])
        codes = evens_first[np.argmin(distances[..., evens_first], axis=-1)] + 8 * np.signbit(exact(x))
        formats, codes = ["f4e2m1"], np.where(np.isnan(exact(x)), 7, codes).astype(np.uint8)
    check_tiles(
        device,
        {f"pack(x, format = {format})": codes[:, ::2] | codes[:, 1::2] << 4 for format in formats},
        x=x,
    )


@pytest.mark.sim_every(2)
@pytest.mark.parametrize(("name", "format"), [("bf16", "f4e2m1"), ("f16", "f4e2m1"), ("bf16", "i4")])
def test_unpacked_weights_feed_the_tensor_cores(device, name, format):
    source = f"""
    kernel k(x: T[M, K], packed: u8[N, K / 2], scales: u8[N, K / 32]) -> (y: f32[M, N]) grid 1 {{
        var acc = zeros([64, 64], f32);
        for k in 0..K / 128 {{
            let weight = reshape(unpack(load(packed, [0, k], [64, 64]), T, format = {format}), [64, 4, 32]);
            let scale = bitcast(load(scales, [0, k], [64, 4]), f8e8m0) as T;
            let scaled = reshape(weight * scale[:, :, none], [64, 128]);
            acc = mma(load(x, [0, k], [64, 128]), transpose(scaled), acc);
        }}
        store(y, [0, 0], acc);
    }}"""
    x, packed = small_integers(name, 50, 256), random_codes("u8", 60 * 128).reshape(60, 128)
    scales = 125 + small_integers("u8", 60, 8)
    values = E2M1[nibbles(packed)] if format == "f4e2m1" else (nibbles(packed) ^ 8) - 8.0
    assert_equal(
        device.run(source, x, packed, scales),
        x.astype(np.float64) @ (values * np.repeat(POWERS[scales], 32, 1)).T,
    )
