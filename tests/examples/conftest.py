from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16


@pytest.fixture
def device(device):
    """On the CPU, an example must also pass the sanitizer."""
    return replace(device, sanitize=device.kind == "cpu")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape, dtype=bfloat16: rng.normal(size=shape).astype(dtype)
