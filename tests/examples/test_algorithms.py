"""The examples that sort, count, scan and serve science, against NumPy at ragged sizes."""

import numpy as np
import pytest

from examples.references import assert_close, exact
from harness import example_file

pytestmark = pytest.mark.sim_every(4)


@pytest.mark.parametrize("n", [50, 1024])
def test_sort_rows(device, normal, n):
    x = normal(3, n, dtype=np.float32)
    x[1, :4] = np.nan, np.inf, -np.inf, np.nan
    np.testing.assert_array_equal(device.run(example_file("sort_rows"), x), np.sort(x))


@pytest.mark.sim_every(1)
@pytest.mark.parametrize(("vocabulary", "k"), [(9001, 50), (70, 1)])
def test_top_k_logits(device, normal, vocabulary, k):
    logits = normal(2, vocabulary).astype(np.float32)  # with ties
    values, columns = device.run(example_file("top_k_logits"), logits, K=k)
    np.testing.assert_array_equal(columns, np.argsort(-logits, kind="stable")[:, :k])
    np.testing.assert_array_equal(values, np.take_along_axis(logits, columns, 1))


@pytest.mark.parametrize("n", [0, 600_001])
@pytest.mark.sim_every(1)
def test_histogram_u8(device, rng, n):
    x = rng.integers(256, size=n, dtype=np.uint8)
    np.testing.assert_array_equal(device.run(example_file("histogram_u8"), x), np.bincount(x, minlength=256))


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("launches", [1, 3])
def test_prefix_sum(device, rng, launches):
    x = rng.integers(-1000, 1001, 40001, dtype=np.int32)

    def run(kernel, *arguments):
        return device.run(example_file("prefix_sum"), *arguments, kernel=kernel)

    y = run("prefix_sum", x) if launches == 1 else run("scan_tiles", x, run("scan_sums", run("tile_sums", x)))
    np.testing.assert_array_equal(y, x.cumsum())


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("n", [128, 1024])
def test_fft_rows(device, normal, n):
    x = normal(3, n, 2, dtype=np.float32)
    y = device.run(example_file("fft_rows"), x)
    expected = np.fft.fft(x.astype(np.float64).view(np.complex128)[..., 0])
    assert_close(y.reshape(3, -1), expected.view(np.float64), 1e-5)


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("kernel", ["spmv_csr", "spmv_row"])
def test_spmv_csr(device, normal, rng, kernel):
    present = rng.random((37, 90)) < np.linspace(0, 1, 37)[rng.permutation(37), None]
    matrix, x = normal(37, 90, dtype=np.float32) * present, normal(90, dtype=np.float32)
    starts, columns = np.int32([0, *present.sum(1).cumsum()]), present.nonzero()[1].astype(np.int32)
    y = device.run(example_file("spmv_csr"), starts, columns, matrix[present], x, kernel=kernel)
    assert_close(y, np.matmul(*exact(matrix, x)))


@pytest.mark.sim_every(1)
@pytest.mark.parametrize("kernel", ["stencil_3d", "stencil_march"])
def test_stencil_3d(device, normal, kernel):
    u = normal(35, 11, 131, dtype=np.float32)
    padded = np.pad(u.astype(np.float64), 1)
    around = sum(np.roll(padded, shift, axis) for axis in range(3) for shift in (-1, 1))[1:-1, 1:-1, 1:-1]
    assert_close(device.run(example_file("stencil_3d"), u, 0.4, 0.1, kernel=kernel), 0.4 * u + 0.1 * around)
