import numpy as np
import pytest
from ml_dtypes import bfloat16


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape, dtype=bfloat16: rng.normal(size=shape).astype(dtype)
