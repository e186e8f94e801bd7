"""The examples that build on matmul, against NumPy at ragged sizes."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e8m0fnu

from examples.references import assert_close, exact
from harness import example_file

pytestmark = pytest.mark.sim_every(4)


def test_linear(device, normal):
    x, weight, bias = normal(150, 136), normal(264, 136) / bfloat16(8), normal(264)
    y = np.inner(*exact(x, weight)) + bias.astype(np.float64)
    gelu = y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
    assert_close(device.run(example_file("linear"), x, weight, bias), gelu)


def test_linear_without_a_bias(cpu, normal):
    x, weight = normal(5, 40), normal(24, 40)
    unbiased = cpu.run(example_file("linear"), x, weight, np.zeros(24, bfloat16))
    np.testing.assert_array_equal(cpu.run(example_file("linear"), x, weight), unbiased)


def test_batched_matmul(device, normal):
    a, b = normal(3, 130, 72), normal(3, 72, 40)
    assert_close(device.run(example_file("batched_matmul"), a, b), np.matmul(*exact(a, b)))


@pytest.mark.parametrize("k", [72, 1096])
def test_split_k_matmul(device, normal, k):
    a, b = normal(70, k), normal(k, 50)
    assert_close(device.run(example_file("split_k_matmul"), a, b), np.matmul(*exact(a, b)), 1e-4)


def test_moe_matmul(device, normal):
    x, weight = normal(120, 136), normal(3, 72, 136)
    routes = np.random.default_rng(1).choice(3, 240, p=[0.7, 0.25, 0.05])
    groups, experts = [], []
    for expert in range(3):
        rows = np.flatnonzero(routes == expert)
        for start in range(0, len(rows), 128):
            part = rows[start : start + 128]
            groups.append(np.pad(part, (0, 128 - len(part)), constant_values=-1))
            experts.append(expert)
    y = device.run(example_file("moe_matmul"), x, weight, np.int32(groups), np.int32(experts))
    assert_close(y, np.einsum("rk,rnk->rn", *exact(x.repeat(2, axis=0), weight[routes])))


@pytest.mark.parametrize(("m", "tm"), [(5, 16), (140, 128)])
def test_int4_matmul(device, normal, m, tm):
    x, scales = normal(m, 384), normal(70, 3)
    codes = np.random.default_rng(1).integers(16, size=(70, 384), dtype=np.uint8)
    packed = (codes[:, 0::2] | codes[:, 1::2] << 4).view(np.uint32)
    weight = ((codes - 8.0) * scales.astype(np.float64).repeat(128, axis=1)).astype(bfloat16)
    assert_close(
        device.run(example_file("int4_matmul"), x, packed, scales, TM=tm), np.inner(*exact(x, weight))
    )


@pytest.mark.parametrize("order", "CF")
def test_fp8_matmul(device, normal, order):
    a, b = normal(130, 272, dtype=float8_e4m3fn), normal(272, 48, dtype=float8_e4m3fn).copy(order)
    assert_close(device.run(example_file("fp8_matmul"), a, b, 0.25), np.matmul(*exact(a, b)) / 4)


@pytest.mark.parametrize("order", "CF")
def test_tf32_matmul(device, normal, order):
    a, b = normal(130, 76, dtype=np.float32), normal(76, 44, dtype=np.float32).copy(order)
    rounded = [((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in (a, b)]
    expected = np.matmul(*exact(*rounded))
    assert_close(device.run(example_file("tf32_matmul"), a, b, T="f32"), expected)
    assert_close(device.run(example_file("tf32_matmul"), *rounded, T="tf32"), expected)


def test_linear_residual(device, normal):
    inputs = normal(130, 72), normal(264, 72) / bfloat16(8), normal(264), normal(130, 264)
    x, weight, bias, skip = exact(*inputs)
    z = x @ weight.T + bias
    gelu = z / 2 * (1 + np.vectorize(math.erf)(z / math.sqrt(2)))
    assert_close(device.run(example_file("linear_residual"), *inputs), gelu + skip)


def test_gemm_f32(device, normal):
    a, b = normal(130, 37, dtype=np.float32), normal(37, 70, dtype=np.float32)
    assert_close(device.run(example_file("gemm_f32"), a, b), np.matmul(*exact(a, b)), 2e-6)


def test_gemm_f64(device, normal):
    a, b = normal(130, 38, dtype=np.float64), normal(38, 70, dtype=np.float64)
    assert_close(device.run(example_file("gemm_f64"), a, b), a @ b, 1e-14)


@pytest.mark.parametrize("order", "CF")
def test_fp8_block_gemm(device, normal, rng, order):
    a, w = normal(72, 384, dtype=float8_e4m3fn), normal(136, 384, dtype=float8_e4m3fn)
    a_scale, w_scale = (rng.uniform(0.5, 1.5, (rows, 3)).astype(np.float32) for rows in (72, 2))
    c = device.run(example_file("fp8_block_gemm"), a, a_scale.copy(order), w, w_scale)
    a, w = exact(a, w)
    assert_close(c, (a * a_scale.repeat(128, 1)) @ (w * w_scale.repeat(128, 0)[:136].repeat(128, 1)).T)


def test_mxfp4_gemm(device, normal, rng):
    x, codes = normal(9, 416), rng.integers(16, size=(70, 416), dtype=np.uint8)
    scales = rng.integers(120, 130, (70, 13), dtype=np.uint8)
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    weight = np.concatenate([sizes, -sizes])[codes] * np.exp2(scales - 127.0).repeat(32, 1)
    y = device.run(
        example_file("mxfp4_gemm"), x, codes[:, 0::2] | codes[:, 1::2] << 4, scales.view(float8_e8m0fnu)
    )
    assert_close(y, x.astype(np.float64) @ weight.T)


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("kernel", ["by_patches", "by_pixels"])
def test_conv2d(device, normal, kernel):
    inputs = normal(2, 9, 11, 24), normal(40, 3, 3, 24)
    x, weight = exact(*inputs)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2)
    )
    y = device.run(example_file("conv2d"), *inputs, kernel=kernel, TF=64)
    assert_close(y.reshape(2, 9, 11, 40), np.einsum("bhwcrs,frsc->bhwf", windows, weight))
