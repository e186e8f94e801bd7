"""Environments in which the C programs find a GPU, real or simulated, and an empty cache."""

import pytest

from harness import real_environment, simulator_environment


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def simulated(cache):
    return simulator_environment(TILEC_CACHE_DIR=cache)


@pytest.fixture(params=["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request, cache):
    return (simulator_environment if request.param == "sim" else real_environment)(TILEC_CACHE_DIR=cache)
