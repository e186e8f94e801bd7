"""The f32 functions that the compiler writes itself, on every f32 on a GPU, and on a sample elsewhere."""

import numpy as np
import pytest

RUN = 1 << 12


def sweep(device, body, *scalars):
    """The largest `error` that the body gives for a tile `x` of neighbouring floats, and where."""
    source = f"""
    kernel sweep(stride: i64, d: f32) -> (worst: u64[1] = 0) grid cdiv(1 << 32, {RUN} * stride) {{
        let codes = (bid(0) * stride * {RUN} + arange({RUN})) as u32;
        let x = bitcast(codes, f32);
        {body}
        atomic_max(worst, [0], max(bitcast(error as f32, u32) as u64 << 32 | codes));
    }}"""
    worst = device.run(source, 1 if device.kind == "cuda" else 16411, *scalars)
    at, error = worst.view(np.float32)
    return error, at


@pytest.mark.devices("sim", "cuda")
@pytest.mark.parametrize(("function", "bound"), [("exp", 3), ("erf", 3), ("sigmoid", 4)])
def test_functions(device, function, bound):
    body = f"""
        let (got, truth) = ({function}(x), {function}(x as f64));
        let power = bitcast(bitcast(truth, u64) & 0x7ff << 52, f64);
        let ulps = abs(got - truth) / (clamp(power, exp2(-126 as f64), exp2(127 as f64)) / (1 << 23));
        let error = where(got == truth as f32 || isnan(got) && isnan(truth), 0, ulps);"""
    error, at = sweep(device, body, 0)
    print(f"{function}: {error} ulp at {at!r}")
    assert error <= bound


@pytest.mark.devices("sim", "cuda")
@pytest.mark.sim_every(3)
@pytest.mark.parametrize("divisor", [128**0.5, 3, 2 - 2**-23, 0.7, 3e-10, 4e9, -6, 1e-40, 0, np.inf])
def test_division_by_one_divisor(device, divisor):
    body = """
        let (got, truth) = (x / d, divide(x, d, rounding = nearest));
        let error = bitcast(got, u32) != bitcast(truth, u32) && !(isnan(got) && isnan(truth));"""
    error, at = sweep(device, body, divisor)
    assert not error, f"{at!r} / {divisor}"
