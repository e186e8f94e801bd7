"""Times launches on the GPU, in turns and with a cold L2 cache."""

import contextlib
import faulthandler
import random
import statistics
from collections.abc import Callable, Iterator, Mapping

import torch

from bench.data import empty

FLUSH_BYTES = 256 << 20  # as triton.testing.do_bench; writing it also gives the host time to run ahead
FLUSH_SECONDS = 1e-4
REST_CYCLES = 3_000_000
REST_SECONDS = 1.6e-3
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


def medians(
    launchers: Mapping[str, Callable[[], object]], rounds: int, rest: bool = False
) -> dict[str, float]:
    """Each round runs every launcher once, in a new order, so that all meet the same clocks and heat.

    With `rest` the GPU idles before each, so that a contender of several launches has queued them all.
    """
    flush = empty(FLUSH_BYTES // 4, dtype=torch.int32)
    order, shuffler = list(launchers), random.Random(0)
    events: dict[str, list[tuple[torch.cuda.Event, torch.cuda.Event]]] = {name: [] for name in launchers}
    with watchdog(HANG_SECONDS) as allow:
        for _ in range(rounds):
            allow(HANG_SECONDS)
            shuffler.shuffle(order)
            for name in order:
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                if rest:
                    torch.cuda._sleep(REST_CYCLES)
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


def rounds_within(seconds: float, costs: list[float], rest: bool) -> int:
    """As many rounds as fit, but enough for a median."""
    one_round = sum(cost + FLUSH_SECONDS + rest * REST_SECONDS for cost in costs)
    return min(max(int(seconds / one_round), 7), 200) if costs else 0
