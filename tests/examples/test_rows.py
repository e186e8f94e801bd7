"""The examples on rows and elements, against NumPy at ragged sizes."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from examples.references import assert_close, exact
from harness import example_file

pytestmark = pytest.mark.sim_every(4)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_rms_norm(device, normal, dtype):
    inputs = normal(5, 781, dtype=dtype), normal(781, dtype=dtype)
    x, weight = exact(*inputs)
    expected = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * weight
    assert_close(device.run(example_file("rms_norm"), *inputs), expected)


@pytest.mark.parametrize("n", [0, 20_001])
def test_sum(device, n):
    x = np.arange(n, dtype=np.float32) % 7
    assert device.run(example_file("sum"), x)[0] == x.sum()


def test_cumsum(device):
    x = (np.arange(3 * 5001, dtype=np.float32) % 7 - 2).reshape(3, -1)
    np.testing.assert_array_equal(device.run(example_file("cumsum"), x), x.cumsum(1))


def test_sqrt_ratio(device, normal):
    a, b = np.abs(normal(2, 3001, dtype=np.float32))
    np.testing.assert_array_equal(
        device.run(example_file("sqrt_ratio"), a, b), np.sqrt(np.sqrt(a) / np.sqrt(b))
    )


def test_swiglu(device, normal):
    halves = np.hsplit(normal(3, 5008), 2)
    gate, up = exact(*halves)
    assert_close(device.run(example_file("swiglu"), *halves), gate / (1 + np.exp(-gate)) * up)


@pytest.mark.parametrize("d", [128, 20])
def test_rope(device, normal, d):
    x, angles = normal(3, 18, d), normal(3, d // 2, dtype=np.float32)
    front, back = np.split(x.astype(np.float64), 2, axis=-1)
    turned = (front + 1j * back) * np.exp(1j * angles)[:, None]
    y = device.run(example_file("rope"), x, np.cos(angles), np.sin(angles))
    assert_close(y, np.concatenate([turned.real, turned.imag], axis=-1))


@pytest.mark.parametrize("vocabulary", [9000, 9001])
def test_cross_entropy(device, normal, vocabulary):
    logits, labels = normal(4, vocabulary), np.int64([0, 8999, -100, 5000])
    logits[3, :4500] = -np.inf
    (x,) = exact(logits)
    expected = np.where(labels < 0, 0, np.log(np.exp(x).sum(1)) - x[range(4), labels])
    assert_close(device.run(example_file("cross_entropy"), logits, labels), expected)


def test_dropout(device, cpu):
    x = (np.arange(20_001) % 50 + 1).astype(bfloat16)
    y = device.run(example_file("dropout"), x, 0.75, 2**63 + 5)
    kept = y != 0
    np.testing.assert_array_equal(y[kept], x[kept] * bfloat16(4))
    assert kept.mean() == pytest.approx(0.25, abs=0.015)
    np.testing.assert_array_equal(y, cpu.run(example_file("dropout"), x, 0.75, 2**63 + 5, TILE=256))
    assert (y != cpu.run(example_file("dropout"), x, 0.75, 5)).any()


def test_layer_norm_backward(device, normal):
    inputs = [normal(*shape, dtype=np.float32) for shape in ((37, 300), (37, 300), (300,))]
    dy, x, weight = exact(*inputs)

    def normalized(x):
        centered = x - x.mean(-1, keepdims=True)
        return centered / np.sqrt((centered * centered).mean(-1, keepdims=True) + 1e-5)

    # A complex step in each element differentiates the forward pass, with no formula to get wrong.
    stepped = normalized(x[:, None] + 1e-20j * np.eye(300))
    expected = (stepped.imag * 1e20 * (weight * dy)[:, None]).sum(-1), (dy * normalized(x)).sum(0), dy.sum(0)
    for actual, wanted in zip(
        device.run(example_file("layer_norm_backward"), *inputs), expected, strict=True
    ):
        assert_close(actual, wanted)


@pytest.mark.parametrize(("channels", "width"), [(152, 4), (150, 3)])
def test_causal_conv1d(device, normal, channels, width):
    inputs = normal(2, 45, channels), normal(channels, width), normal(channels)
    x, weight, bias = exact(*inputs)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (width - 1, 0), (0, 0)]), width, 1)
    z = (windows * weight).sum(-1) + bias
    assert_close(device.run(example_file("causal_conv1d"), *inputs), z / (1 + np.exp(-z)))
