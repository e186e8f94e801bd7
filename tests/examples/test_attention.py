"""The examples that build on attention, against NumPy at ragged sizes."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from examples.references import assert_close, exact, softmax
from harness import example_file

pytestmark = pytest.mark.sim_every(4)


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
    o = device.run(example_file("window_attention"), q, k, v, window, 2.0)
    assert_close(o[0], attention(q[0], k[0], v[0], window, 2.0))


def test_varlen_attention(device, normal):
    q, k, v = normal(300, 2, 64), normal(300, 1, 64), normal(300, 1, 64)
    k[:3] = v[:3] = k[290:] = v[290:] = np.nan
    # Rows outside every sequence stay unwritten.
    bounds, options = np.int32([3, 4, 4, 263, 290]), {"sanitize": False}
    o = device.run(example_file("varlen_attention"), q, k, v, bounds, 259, options=options)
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
    assert_close(device.run(example_file("paged_attention"), q, k, v, table, lengths), np.stack(expected))


def test_attention_plain(device, normal):
    q, k, v = normal(3, 1, 2, 150, 32)
    o, lse = device.run(example_file("attention_plain"), q, k, v)
    assert_close(o[0], attention(q[0], k[0], v[0]))
    assert_close(lse, np.log(np.exp(causal_scores(q, k)).sum(-1)))


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("kernel", ["padded", "split"])
def test_attention_d96(device, normal, kernel):
    q, k, v = normal(3, 1, 1, 135, 96)
    o = device.run(example_file("attention_d96"), q, k, v, kernel=kernel)
    assert_close(o[0], attention(q[0], k[0], v[0]))


def test_attention_fp8(device, normal):
    inputs = normal(3, 2, 144, 32, dtype=float8_e4m3fn)
    q, k, v = exact(*inputs)
    o = device.run(example_file("attention_fp8"), *inputs[:2], inputs[2].swapaxes(1, 2).copy())
    # The probabilities are rounded to three bits.
    assert_close(o, softmax(q @ k.swapaxes(1, 2) / math.sqrt(32)) @ v, 0.125)


def causal_scores(q, k):
    q, k = exact(q, k)
    return np.where(np.tri(q.shape[-2]), q @ k.swapaxes(-1, -2) / math.sqrt(q.shape[-1]), -np.inf)


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("products", [5, 7])
def test_attention_backward(device, normal, products):
    inputs = normal(4, 1, 1, 150, 64)
    q, k, v, dout = exact(*inputs)
    scores = causal_scores(q, k)
    p, dp = softmax(scores), dout @ v.mT
    ds = p * (dp - (p * dp).sum(-1, keepdims=True)) / 8
    o, lse = (p @ v).astype(bfloat16), np.log(np.exp(scores).sum(-1)).astype(np.float32)

    def run(kernel, *arguments, **constants):
        return device.run(example_file("attention_backward"), *arguments, kernel=kernel, **constants)

    delta, sums = run("row_dots", o, inputs[3]), np.zeros(q.shape, np.float32)
    dk, dv = run("key_gradients", *inputs, lse, delta, sums, WITH_DQ=products == 5)
    dq = run("narrow", sums) if products == 5 else run("query_gradients", *inputs, lse, delta)
    # The first query's gradient is zero but for rounding, so all rows are held to one scale.
    for actual, expected in (dq, ds @ k), (dk, ds.mT @ q), (dv, p.mT @ dout):
        assert_close(actual.ravel(), expected.ravel(), 0.03)


def test_mla_decode(device, normal, rng):
    q, cache, lengths = normal(2, 20, 576), normal(6, 64, 576), np.int32([150, 7])
    table = rng.permutation(6).astype(np.int32).reshape(2, 3)
    o = device.run(example_file("mla_decode"), q, cache, table, lengths, 0.07)
    for b, length in enumerate(lengths):
        queries, keys = exact(q[b], cache[table[b]].reshape(-1, 576)[:length])
        assert_close(o[b], softmax(queries @ keys.T * 0.07) @ keys[:, :512])


@pytest.mark.parametrize("page", [16, 128])
def test_paged_prefill(device, normal, rng, page):
    width, lengths = 256 // page, np.int32([135, 200])
    q, (k, v) = normal(2, 135, 2, 32), normal(2, 2 * width, page, 1, 32)
    table = rng.permutation(2 * width).astype(np.int32).reshape(2, width)
    o = device.run(example_file("paged_prefill"), q, k, v, table, lengths)
    for b, length in enumerate(lengths):
        keys, values = (x[table[b]].reshape(1, -1, 32)[:, :length] for x in (k, v))
        assert_close(o[b].swapaxes(0, 1), attention(q[b].swapaxes(0, 1), keys, values))


def test_linear_attention(device, normal):
    inputs = normal(1, 150, 2, 32), normal(1, 150, 2, 32), normal(1, 150, 2, 48)
    g = -abs(normal(1, 150, 2, dtype=np.float32)) / 16
    state, expected = np.zeros((2, 32, 48)), []
    for q, k, v, gate in zip(*(x[0] for x in exact(*inputs, g)), strict=True):
        state = np.exp(gate)[:, None, None] * state + k[:, :, None] * v[:, None]
        expected.append(np.einsum("hk,hkv->hv", q, state) / math.sqrt(32))
    assert_close(device.run(example_file("linear_attention"), *inputs, g)[0], np.stack(expected), 0.02)
