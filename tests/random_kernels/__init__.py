"""Seeded random kernels whose results are the same on every device, to compare generated code with the
interpreter. `python -m random_kernels --help`, run in tests/, shows, runs and shrinks one."""

import random

from random_kernels.case import Case
from random_kernels.draft import Draft
from random_kernels.products import write_attention, write_matmul
from random_kernels.statements import write_general, write_masked_loop


def generate(seed, big_products=True) -> Case:
    families = {write_general: 12, write_masked_loop: 2}
    families |= {write_matmul: 4, write_attention: 2} if big_products else {}
    draft = Draft(random.Random(seed))
    draft.pick(families)(draft)
    return draft.finish(seed)
