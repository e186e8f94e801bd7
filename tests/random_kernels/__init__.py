"""Seeded random kernels whose results are the same on every device, to compare generated code with the
interpreter. `python -m random_kernels --help`, run in tests/, shows, runs and shrinks one."""

import random

from random_kernels import chains, products, statements
from random_kernels.draft import Draft

_LIGHT_FAMILIES = {statements.write_general: 10, statements.write_masked_loop: 1.5}
_HEAVY_FAMILIES = {
    statements.write_tangled_products: 3,
    statements.write_large_tiles: 0.6,
    products.write_matmul: 3,
    products.write_attention: 1.5,
    chains.write_chain: 2.5,
}


def generate(seed, light=False):
    """The `Case` for a seed. A light one has small tiles and small arrays."""
    draft = Draft(random.Random(seed), allows_huge_axes=not light)
    draft.pick(_LIGHT_FAMILIES if light else _LIGHT_FAMILIES | _HEAVY_FAMILIES)(draft)
    return draft.finish(seed)
