"""Times launches on the GPU, in turns and with a cold L2 cache, and measures how wrong an answer is."""

import contextlib
import faulthandler
import random
import statistics
from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor

from bench.data import empty

FLUSH_BYTES = 256 << 20  # as triton.testing.do_bench; writing it also gives the host time to run ahead
FLUSH_SECONDS = 1e-4
HANG_SECONDS = 10


@contextlib.contextmanager
def watchdog(seconds: float) -> Iterator[Callable[[float], None]]:
    """Ends the process, saying where, if the body takes longer. Calling the result sets a new limit."""

    def allow(seconds: float) -> None:
        faulthandler.dump_traceback_later(seconds, exit=True)

    allow(seconds)
    try:
        yield allow
    finally:
        faulthandler.cancel_dump_traceback_later()


def synchronize(culprit: str) -> None:
    """Waits for the GPU. A fault ruins the process's context, so it is not one contender's failure."""
    try:
        with watchdog(HANG_SECONDS):
            torch.cuda.synchronize()
    except RuntimeError as error:
        raise RuntimeError(f"{culprit} faulted: {error}") from error


def medians(launchers: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each round runs every launcher once, in a new order, so that all meet the same clocks and heat."""
    flush = empty(FLUSH_BYTES // 4, dtype=torch.int32)
    order, shuffler = list(launchers), random.Random(0)
    events: dict[str, list[tuple[torch.cuda.Event, torch.cuda.Event]]] = {name: [] for name in launchers}
    with watchdog(HANG_SECONDS) as allow:
        for _ in range(rounds):
            allow(HANG_SECONDS)
            shuffler.shuffle(order)
            for name in order:
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                flush.zero_()
                start.record()
                launchers[name]()
                end.record()
                events[name].append((start, end))
    synchronize(" or ".join(launchers))
    return {
        name: statistics.median(start.elapsed_time(end) for start, end in pairs) / 1e3
        for name, pairs in events.items()
    }


def rounds_within(seconds: float, costs: list[float]) -> int:
    """As many rounds as fit, but enough for a median."""
    return min(max(int(seconds / sum(cost + FLUSH_SECONDS for cost in costs)), 7), 200)


def worst_error(actual: Tensor, expected: Tensor) -> float:
    """The largest error of any element, as a share of its size plus the typical size in its row."""
    actual, expected = actual.reshape(expected.shape), expected.float()
    typical = torch.linalg.vector_norm(expected, dim=-1, keepdim=True) / expected.shape[-1] ** 0.5
    errors = (actual - expected).abs_().div_(expected.abs().add_(typical + 1e-30))
    return float(errors.max().nan_to_num(nan=1e30, posinf=1e30))
