"""Factories, broadcasting and the operations that rearrange tiles."""

import numpy as np
import pytest

from oracle import DTYPES, assert_equal, random_codes
from semantics.expressions import check_tiles


def test_factories(device):
    x = np.arange(8, dtype=np.int32)
    expected = {
        "zeros([4, 8], f16)": np.zeros((4, 8), np.float16),
        "ones([256], u8)": np.ones(256, np.uint8),
        "ones([2], bool)": np.ones(2, bool),
        "full([2, 1, 4], -2.5, bf16)": np.full((2, 1, 4), -2.5, DTYPES["bf16"]),
        "full([64], sum(x), i32)": np.full(64, 28, np.int32),
        "arange(1)": np.arange(1),
        "arange(2048)": np.arange(2048),
        "arange(16)[:, none] * 100 + arange(32)": np.arange(16)[:, None] * 100 + np.arange(32),
        "arange(2) + shape(x, 0) + shape(x_in, -1)": np.arange(2) + 16,
    }
    check_tiles(device, expected, x=x)


@pytest.mark.sim_every(5)
@pytest.mark.parametrize("shape", [(2, 4), (16, 32), (64, 128)], ids=str)
@pytest.mark.parametrize("name", ["bool", "i8", "f8e4m3", "bf16", "f32", "i64"])
def test_matrices(device, name, shape):
    m, n = shape
    a, b = (random_codes(name, m * n, seed).reshape(shape) for seed in (0, 1))
    expected = {
        "transpose(a)": a.T,
        f"reshape(a, [{n}, {m}])": a.reshape(n, m),
        f"reshape(transpose(a), [{m * n}])": a.T.ravel(),
        "cat(a, b)": np.concatenate([a, b]),
        "cat(a, b, axis = -1)": np.concatenate([a, b], axis=1),
        f"reshape(cat(a[:, :, none], b[:, :, none], axis = 2), [{m}, {2 * n}])": np.stack([a, b], 2).reshape(
            m, -1
        ),
        f"extract(a, [1, 1], [{m // 2}, {n // 2}])": a[m // 2 :, n // 2 :],
        f"extract(a, [0, 3], [{m}, 1])": a[:, 3:4],
        f"broadcast(extract(b, [1, 0], [1, {n}]), [{m}, {n}])": np.broadcast_to(b[1], shape),
        f"broadcast(extract(b, [0, 2], [{m}, 1]), [2, {m}, 4])": np.broadcast_to(b[:, 2:3], (2, m, 4)),
    }
    check_tiles(device, expected, a=a, b=b)


@pytest.mark.sim_every(3)
@pytest.mark.parametrize("warps", [1, 4, 8])
def test_higher_ranks(device, warps):
    a = np.arange(2048, dtype=np.int16).reshape(4, 8, 2, 32)
    row = np.arange(32, dtype=np.int16)
    expected = {
        "permute(a, [3, 0, 2, 1])": a.transpose(3, 0, 2, 1),
        "permute(a, [0, 1, 3, 2])": a.transpose(0, 1, 3, 2),
        "permute(reshape(a, [2, 2, 2, 4, 2, 2, 4, 4]), [7, 6, 5, 4, 3, 2, 1, 0])": a.reshape(
            2, 2, 2, 4, 2, 2, 4, 4
        ).T,
        "cat(a, -a, axis = 2)": np.concatenate([a, -a], axis=2),
        "extract(a, [3, 1, 0, 2], [1, 4, 2, 8])": a[3:, 4:, :, 16:24],
        "a + row": a + row,
        "row[:, none] * 50 - row[none, :]": row[:, None] * 50 - row,
        "reshape(a, [64, 32]) + transpose(reshape(a, [32, 64]))": a.reshape(64, 32) + a.reshape(32, 64).T,
    }
    check_tiles(device, expected, hints={"warps": warps}, a=a, row=row)


def test_extract_at_run_time_indices(device):
    source = """
    kernel part(x: f32[32, 64], i: i64, j: i32) -> (y: f32[8, 32])
        grid 1
    {
        store(y, [0, 0], extract(load(x, [0, 0], [32, 64]), [i, j], [8, 32]));
    }"""
    x = np.arange(1, 2049, dtype=np.float32).reshape(32, 64)
    for i, j in (0, 0), (1, 1), (3, 0), (2, 1):
        assert_equal(device.run(source, x, i, j), x[8 * i : 8 * i + 8, 32 * j : 32 * j + 32], (i, j))
    for i, j in (4, 0), (0, 2), (-1, 0), (0, -1), (2**32, 0), (2**61, 1):
        assert_equal(device.run(source, x, i, j), 0, (i, j))
