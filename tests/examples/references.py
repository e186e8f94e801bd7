"""What the tests of the examples share."""

import numpy as np
from ml_dtypes import bfloat16


def exact(*arrays):
    return [array.astype(np.float64) for array in arrays]


def assert_close(actual, expected, tolerance=None):
    """Within a few roundings of each element, or of the typical one where terms cancel."""
    tolerance = tolerance or (0.012 if actual.dtype == bfloat16 else 2e-5)
    typical = np.sqrt(np.mean(expected**2, axis=-1, keepdims=True)) + 1e-30
    np.testing.assert_allclose(actual.astype(np.float64) / typical, expected / typical, tolerance, tolerance)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def nucleus(logits, temperature, p):
    """The probabilities with which top-p sampling draws each token of each row."""
    shares = softmax(logits.astype(np.float64) / temperature)
    order = np.argsort(-shares, axis=-1)
    falling = np.take_along_axis(shares, order, -1)
    np.put_along_axis(shares, order, falling * (falling.cumsum(-1) - falling < p), -1)
    return shares / shares.sum(-1, keepdims=True)
