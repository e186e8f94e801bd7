"""The README's matmul beside cuBLAS, on the shapes that models have: as written, and tuned."""

from dataclasses import replace
from functools import partial

from bench.race import Race
from bench.results import Goal
from bench.rows import Mean, Row
from bench.suites import gemm
from bench.suites.gemm import Shape, cube

_LAYERS = ((4096, 4096), (6144, 4096), (4096, 14336))  # N and K
_TOKENS = (1, 32, 128, 384, 1024, 3000)
SHAPES = [(m, n, k) for n, k in _LAYERS for m in _TOKENS]
SHAPES += [cube(4096), cube(1024), cube(3072), (65536, 768, 768), (32768, 256, 128), (768, 768, 65536)]


def product(shape: Shape, tuned: bool) -> Race:
    race = gemm.matmul(shape)
    return replace(race, ours=replace(race.ours, tuned=tuned), rest=True)


def _rows(suite: str, tuned: bool, least: float, processes: int) -> list[Row]:
    return [
        Row(
            "{}/m{}-n{}-k{}".format(suite, *shape),
            "TFLOP/s",
            [Goal("cuBLAS", least)],
            partial(product, shape, tuned),
            f"{suite}-{index % processes}",
            optional=tuned,
        )
        for index, shape in enumerate(SHAPES)
    ]


_WRITTEN, _TUNED = _rows("shapes", False, 0.92, processes=2), _rows("tuned-shapes", True, 0.97, processes=6)
ROWS = _WRITTEN + _TUNED
MEANS = [
    Mean("shapes/geometric-mean", Goal("cuBLAS", 1.02), [row.name for row in _WRITTEN]),
    Mean("tuned-shapes/geometric-mean", Goal("cuBLAS", 1.05), [row.name for row in _TUNED]),
]
