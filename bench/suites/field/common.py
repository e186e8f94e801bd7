"""How the kernels from the field are timed and judged."""

from collections.abc import Callable
from functools import partial

from bench.judges import Answer, against, differing_elements, norm_error
from bench.kernels import Call
from bench.race import Peer, Race
from bench.results import Goal
from bench.rows import Row


def race(
    ours: Call, peers: list[Peer], reference: Callable[[], Answer], work: float, tolerance: float = 0.01
) -> Race:
    """The tolerance is on the norm of the error; with none, every element must be equal."""
    judge = against(reference, norm_error if tolerance else differing_elements)
    return Race(ours, peers, judge, work, tolerance, rest=True)


def row(name: str, unit: str, group: str, make: partial[Race], peer: str, target: float | None = None) -> Row:
    return Row(f"field/{name}", unit, [Goal(peer, target)], make, f"field-{group}")
