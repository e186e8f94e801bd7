"""The generator and the shrinker themselves."""

import re

import numpy as np

from random_kernels import generate
from random_kernels.case import find_fault
from random_kernels.shrink import shrink

CONSTRUCTS = """load load_at store store_at gather scatter atomic_add atomic_cas mma sum argmax cumsum
    reduce scan reshape broadcast transpose permute cat extract where mask pad for while unroll if else break
    continue return f8e4m3 tf32 u64 fast_math sm_count
    insert take roll flip sort argsort topk histogram weights"""


def test_a_seed_always_gives_the_same_kernel():
    assert str(generate(7)) == str(generate(7)) != str(generate(8))


def test_a_few_hundred_kernels_use_the_whole_language():
    words = set(re.findall(r"\w+", "".join(generate(seed).source for seed in range(400))))
    assert not set(CONSTRUCTS.split()) - words


def test_most_kernels_write_something_and_a_wrong_device_is_caught():
    class Idle:
        def run(self, *args, **named):
            pass

    with np.errstate(invalid="ignore"):
        caught = sum(find_fault(generate(seed), Idle()) is not None for seed in range(60))
    assert caught >= 45


def test_shrinking_keeps_only_what_the_failure_needs():
    case = next(
        case for case in map(generate, range(400)) if "cumsum" in case.source and len(case.lines) > 15
    )
    small = shrink(case, lambda smaller: "cumsum" in smaller.source)
    assert len(small.lines) == 1
    assert "cumsum" in small.source
    assert not small.hints
    assert len(small.arrays) < len(case.arrays)
