"""Random kernels around products, compiled but not run. That also puts them through the verifiers."""

import random

import pytest

from random_kernels import chains, products
from random_kernels.draft import Draft
from random_kernels.survey import compiled

FAMILIES = [chains.write_chain, products.write_matmul, products.write_attention]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_whatever_compiles_for_sm_80_compiles_for_sm_90a(family):
    with_wgmma = 0
    for seed in range(40):
        draft = Draft(random.Random(seed), allows_huge_axes=False)
        family(draft)
        case = draft.finish(seed)
        cuda = compiled(case, "sm_90a")
        assert cuda or not compiled(case, "sm_80"), str(case)
        with_wgmma += "wgmma" in (cuda or "")
    assert with_wgmma >= 20
