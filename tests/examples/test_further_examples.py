"""The examples that build on matmul, attention and the row kernels, against NumPy at ragged sizes."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from harness import example

pytestmark = pytest.mark.sim_every(2)


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape, dtype=bfloat16: rng.normal(size=shape).astype(dtype)


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


def assert_close(actual, expected, tolerance=None):
    """Within a few roundings of each element, or of the typical one where terms cancel."""
    tolerance = tolerance or (0.012 if actual.dtype == bfloat16 else 2e-5)
    typical = np.sqrt(np.mean(expected**2, axis=-1, keepdims=True)) + 1e-30
    np.testing.assert_allclose(actual.astype(np.float64) / typical, expected / typical, tolerance, tolerance)


# ---- Matrix products


def test_linear(device, normal):
    x, weight, bias = normal(150, 136), normal(264, 136) / bfloat16(8), normal(264)
    y = np.inner(*exact(x, weight)) + bias.astype(np.float64)
    gelu = y / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)))
    assert_close(device.run(example("linear"), x, weight, bias), gelu)


def test_batched_matmul(device, normal):
    a, b = normal(3, 130, 72), normal(3, 72, 40)
    assert_close(device.run(example("batched_matmul"), a, b), np.matmul(*exact(a, b)))


@pytest.mark.parametrize("k", [72, 1096])
def test_split_k_matmul(device, normal, k):
    a, b = normal(70, k), normal(k, 50)
    assert_close(device.run(example("split_k_matmul"), a, b), np.matmul(*exact(a, b)), 1e-4)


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
    y = device.run(example("moe_matmul"), x, weight, np.int32(groups), np.int32(experts))
    assert_close(y, np.einsum("rk,rnk->rn", *exact(x.repeat(2, axis=0), weight[routes])))


@pytest.mark.parametrize(("m", "tm"), [(5, 16), (140, 128)])
def test_int4_matmul(device, normal, m, tm):
    x, scales = normal(m, 384), normal(70, 3)
    codes = np.random.default_rng(1).integers(16, size=(70, 384), dtype=np.uint8)
    packed = (codes[:, 0::2] | codes[:, 1::2] << 4).view(np.uint32)
    weight = ((codes - 8.0) * scales.astype(np.float64).repeat(128, axis=1)).astype(bfloat16)
    assert_close(device.run(example("int4_matmul"), x, packed, scales, TM=tm), np.inner(*exact(x, weight)))


@pytest.mark.parametrize("order", "CF")
def test_fp8_matmul(device, normal, order):
    a, b = normal(130, 272, dtype=float8_e4m3fn), normal(272, 48, dtype=float8_e4m3fn).copy(order)
    assert_close(device.run(example("fp8_matmul"), a, b, 0.25), np.matmul(*exact(a, b)) / 4)


@pytest.mark.parametrize("order", "CF")
def test_tf32_matmul(device, normal, order):
    a, b = normal(130, 76, dtype=np.float32), normal(76, 44, dtype=np.float32).copy(order)
    rounded = [((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for x in (a, b)]
    expected = np.matmul(*exact(*rounded))
    assert_close(device.run(example("tf32_matmul"), a, b, T="f32"), expected)
    assert_close(device.run(example("tf32_matmul"), *rounded, T="tf32"), expected)


# ---- Attention


def attention(q, k, v, window=None, cap=None):
    """For [heads, length, D], with the queries as the last of the positions."""
    q, k, v = exact(q, k.repeat(len(q) // len(k), axis=0), v.repeat(len(q) // len(v), axis=0))
    scores = q @ k.transpose(0, 2, 1) / math.sqrt(q.shape[-1])
    distance = np.arange(k.shape[1] - q.shape[1], k.shape[1])[:, None] - np.arange(k.shape[1])
    p = (
        np.exp(cap * np.tanh(scores / cap) if cap else scores)
        * (distance >= 0)
        * (distance < (window or np.inf))
    )
    return p / p.sum(-1, keepdims=True) @ v


@pytest.mark.parametrize("window", [1, 150])
def test_window_attention(device, normal, window):
    q, k, v = normal(1, 2, 400, 64), normal(1, 1, 400, 64), normal(1, 1, 400, 64)
    o = device.run(example("window_attention"), q, k, v, window, 2.0)
    assert_close(o[0], attention(q[0], k[0], v[0], window, 2.0))


def test_varlen_attention(device, normal):
    q, k, v = normal(300, 2, 64), normal(300, 1, 64), normal(300, 1, 64)
    k[:3] = v[:3] = k[290:] = v[290:] = np.nan
    o = device.run(example("varlen_attention"), q, k, v, np.int32([3, 4, 4, 263, 290]), 259)
    for lo, hi in (3, 4), (4, 263), (263, 290):
        sequence = (x[lo:hi].transpose(1, 0, 2) for x in (q, k, v))
        assert_close(o[lo:hi].transpose(1, 0, 2), attention(*sequence))


@pytest.mark.parametrize(("page", "heads"), [(64, 8), (24, 6)])
def test_paged_attention(device, normal, page, heads):
    lengths = np.int32([1, 6 * page - 5, 2 * page])
    table = np.random.default_rng(1).permutation(18).astype(np.int32).reshape(3, 6)
    q, (k, v) = normal(3, heads, 64), np.full((2, 18, page, 2, 64), np.nan, bfloat16)
    expected = []
    for queries, pages, length in zip(q, table, lengths, strict=True):
        places = pages[np.arange(length) // page], np.arange(length) % page
        k[places], v[places] = normal(length, 2, 64), normal(length, 2, 64)
        expected.append(attention(queries[:, None], *(x[places].transpose(1, 0, 2) for x in (k, v)))[:, 0])
    assert_close(device.run(example("paged_attention"), q, k, v, table, lengths), np.stack(expected))


# ---- Rows and elements


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_rms_norm(device, normal, dtype):
    inputs = normal(5, 781, dtype=dtype), normal(781, dtype=dtype)
    x, weight = exact(*inputs)
    expected = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * weight
    assert_close(device.run(example("rms_norm"), *inputs), expected)


@pytest.mark.parametrize("n", [0, 20_001])
def test_sum(device, n):
    x = np.arange(n, dtype=np.float32) % 7
    assert device.run(example("sum"), x)[0] == x.sum()


def test_cumsum(device):
    x = (np.arange(3 * 5001, dtype=np.float32) % 7 - 2).reshape(3, -1)
    np.testing.assert_array_equal(device.run(example("cumsum"), x), x.cumsum(1))


def test_sqrt_ratio(device, normal):
    a, b = np.abs(normal(2, 3001, dtype=np.float32))
    np.testing.assert_array_equal(device.run(example("sqrt_ratio"), a, b), np.sqrt(np.sqrt(a) / np.sqrt(b)))


def test_swiglu(device, normal):
    halves = np.hsplit(normal(3, 5008), 2)
    gate, up = exact(*halves)
    assert_close(device.run(example("swiglu"), *halves), gate / (1 + np.exp(-gate)) * up)


@pytest.mark.parametrize("d", [128, 20])
def test_rope(device, normal, d):
    x, angles = normal(3, 18, d), normal(3, d // 2, dtype=np.float32)
    front, back = np.split(x.astype(np.float64), 2, axis=-1)
    turned = (front + 1j * back) * np.exp(1j * angles)[:, None]
    y = device.run(example("rope"), x, np.cos(angles), np.sin(angles))
    assert_close(y, np.concatenate([turned.real, turned.imag], axis=-1))


@pytest.mark.parametrize("vocabulary", [9000, 9001])
def test_cross_entropy(device, normal, vocabulary):
    logits, labels = normal(4, vocabulary), np.int64([0, 8999, -100, 5000])
    logits[3, :4500] = -np.inf
    (x,) = exact(logits)
    expected = np.where(labels < 0, 0, np.log(np.exp(x).sum(1)) - x[range(4), labels])
    assert_close(device.run(example("cross_entropy"), logits, labels), expected)


def test_dropout(device, cpu):
    x = (np.arange(20_001) % 50 + 1).astype(bfloat16)
    y = device.run(example("dropout"), x, 0.75, 2**63 + 5)
    kept = y != 0
    np.testing.assert_array_equal(y[kept], x[kept] * bfloat16(4))
    assert kept.mean() == pytest.approx(0.25, abs=0.015)
    np.testing.assert_array_equal(y, cpu.run(example("dropout"), x, 0.75, 2**63 + 5, TILE=256))
    assert (y != cpu.run(example("dropout"), x, 0.75, 5)).any()


def test_layer_norm_backward(device, normal):
    inputs = [normal(*shape, dtype=np.float32) for shape in ((37, 300), (37, 300), (300,))]
    dy, x, weight = exact(*inputs)

    def normalized(x):
        centered = x - x.mean(-1, keepdims=True)
        return centered / np.sqrt((centered * centered).mean(-1, keepdims=True) + 1e-5)

    # A complex step in each element differentiates the forward pass, with no formula to get wrong.
    stepped = normalized(x[:, None] + 1e-20j * np.eye(300))
    expected = (stepped.imag * 1e20 * (weight * dy)[:, None]).sum(-1), (dy * normalized(x)).sum(0), dy.sum(0)
    for actual, wanted in zip(device.run(example("layer_norm_backward"), *inputs), expected, strict=True):
        assert_close(actual, wanted)
