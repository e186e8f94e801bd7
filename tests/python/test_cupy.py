"""The Python package on CuPy arrays."""

import numpy as np
import pytest

import tilec
from harness import EXAMPLES


@pytest.mark.gpu
def test_strides_outputs_and_the_current_stream():
    cupy = pytest.importorskip("cupy")
    add = tilec.load(EXAMPLES / "add.tile").add
    x = np.arange(6000, dtype=np.float32)
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        a, b = cupy.asarray(x)[::2], cupy.asarray(x)[:2999:-1]
        c = add(a, b)
        assert isinstance(c, cupy.ndarray)
        np.testing.assert_array_equal(c.get(), x[::2] + x[:2999:-1])

        # Only a launch on this stream is captured instead of run.
        stream.begin_capture()
        add(a, a, c=c)
        graph = stream.end_capture()
        np.testing.assert_array_equal(c.get(), x[::2] + x[:2999:-1])
        graph.launch()
        np.testing.assert_array_equal(c.get(), 2 * x[::2])
