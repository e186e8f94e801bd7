"""The seven basic examples, as written, on ragged sizes and awkward strides."""

import numpy as np
import pytest

from examples.references import softmax
from harness import aligned, example
from oracle import DTYPES, assert_equal, last_place, small_integers


def with_odd_pitch(x):
    padded = np.full((*x.shape[:-1], (x.shape[-1] + 2) | 1), np.nan, x.dtype)
    padded[..., 1 : x.shape[-1] + 1] = x
    return aligned(padded)[..., 1 : x.shape[-1] + 1]


LAYOUTS = {"row_major": aligned, "fortran": lambda x: aligned(x.T).T, "odd_pitch": with_odd_pitch}
each_type = pytest.mark.parametrize("name", ["f32", "f16", "bf16"])
each_layout = pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)


def normal(name, *shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(DTYPES[name])


def assert_close(actual, truth, name, absolute):
    """Allows for the rounding of the result, and for `absolute` before it."""
    excess = abs(actual.astype(np.float64) - truth) - last_place(truth, name) - absolute
    worst = np.unravel_index(np.argmax(excess), excess.shape)
    assert (excess <= 0).all(), (
        f"{(~(excess <= 0)).sum()} wrong; at {worst}: {actual[worst]}, not {truth[worst]}"
    )


@pytest.mark.sim_every(4)
@each_type
@pytest.mark.parametrize("offset", [0, 1])
def test_add(device, name, offset):
    for n in 4096, 3001, 1:
        a, b = (aligned(normal(name, n + offset, seed=seed))[offset:] for seed in (0, 1))
        assert_equal(device.run(example("add"), a, b), a + b, n)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize("offset", [0, 1])
def test_stream(device, offset):
    for n in 100, 4096 * (700 if device.kind == "cuda" else 25) + 1236:
        a, b = (aligned(abs(normal("f32", n + offset, seed=seed)))[offset:] for seed in (0, 1))
        assert_equal(device.run(example("stream"), a, b), np.sqrt(np.sqrt(a) / np.sqrt(b)), n)


@pytest.mark.sim_every(16)
@each_type
@each_layout
@pytest.mark.parametrize("width", [1, 781, 4096, 20000])
def test_softmax(device, name, arrange, width):
    x = normal(name, 5, width) * DTYPES[name].type(3)
    truth = softmax(x.astype(np.float64))
    assert_close(device.run(example("softmax"), arrange(x)), truth, name, 2e-5 * truth)


@pytest.mark.sim_every(16)
@each_type
@each_layout
@pytest.mark.parametrize("width", [3, 1000, 8192])
def test_layer_norm(device, name, arrange, width):
    inputs = normal(name, 5, width), normal(name, width, seed=1), normal(name, width, seed=2)
    x, weight, bias = (array.astype(np.float64) for array in inputs)
    truth = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias
    assert_close(device.run(example("layer_norm"), *map(arrange, inputs)), truth, name, 1e-5)


@pytest.mark.sim_every(12)
@each_type
@each_layout
@pytest.mark.parametrize("shape", [(128, 192), (67, 131)], ids=str)
def test_transpose(device, name, arrange, shape):
    x = normal(name, *shape)
    assert_equal(device.run(example("transpose"), arrange(x), arrange(np.zeros_like(x.T))), x.T)


@pytest.mark.sim_every(12)
@each_type
@each_layout
@pytest.mark.parametrize("sizes", [(264, 520, 200), (131, 67, 77)], ids=str)
def test_matmul(device, name, arrange, sizes):
    m, n, k = sizes
    a, b = small_integers(name, m, k), small_integers(name, k, n, seed=1)
    c = device.run(example("matmul"), arrange(a), arrange(b), arrange(np.zeros((m, n), a.dtype)))
    assert_equal(c, (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype))


@pytest.mark.devices("cpu", "cuda")
def test_matmul_with_more_tiles_than_multiprocessors(device):
    m, n, k = 2100, 2568, 328
    a, b = small_integers("bf16", m, k), small_integers("bf16", n, k, seed=1)
    c = device.run(example("matmul"), aligned(a), aligned(b).T)
    assert_equal(c, (a.astype(np.float32) @ b.astype(np.float32).T).astype(a.dtype))


@pytest.mark.sim_every(16)
@each_type
@each_layout
@pytest.mark.parametrize(("causal", "depth"), [(False, 128), (True, 64), (True, 40)])
def test_attention(device, name, arrange, causal, depth):
    queries, keys = 150, 280
    inputs = (
        normal(name, 2, 2, queries, depth),
        *(normal(name, 2, 1, keys, depth, seed=seed) for seed in (1, 2)),
    )
    q, k, v = (array.astype(np.float64) for array in inputs)
    scores = q @ k.swapaxes(2, 3) / np.sqrt(depth)
    if causal:
        scores[..., np.arange(keys) > np.arange(keys - queries, keys)[:, None]] = -np.inf
    o = device.run(example("attention"), *map(arrange, inputs), CAUSAL=causal)
    assert_close(o, softmax(scores) @ v, name, {"f32": 1e-5, "f16": 5e-4, "bf16": 4e-3}[name])
