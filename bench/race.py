"""A row in which one tilec kernel and its peers compute the same thing on the GPU."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TypeAlias

import torch
from torch import Tensor

from bench import timing
from bench.data import empty
from bench.kernels import Call
from bench.results import COPY, OURS, Score
from bench.rows import Options
from bench.workers import describe

Answer: TypeAlias = Tensor | Sequence[Tensor]
Launcher = Callable[[], Answer]
Judge = Callable[[Answer], float]  # gives the error of an answer

# Of timing.worst_error(). Rounding to bf16 alone accounts for up to 0.004.
BF16_TOLERANCE = 0.02
F32_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Peer:
    name: str
    launchers: Launcher | Mapping[str, Launcher] | Call  # of several, the fastest counts
    slow: bool = False  # to compile
    judge: Judge | None = None  # if it computes something other than the row does


def against(reference: Launcher) -> Judge:
    """Compares answers with a reference, which is worked out when it is first needed."""
    once = cache(reference)

    def judge(answer: Answer) -> float:
        actual, expected = ([x] if isinstance(x, Tensor) else x for x in (answer, once()))
        return max(timing.worst_error(*pair) for pair in zip(actual, expected, strict=True))

    return judge


def triton_peer(launchers: Mapping[str, Launcher]) -> Peer:
    return Peer("Triton", launchers, slow=True)


def copy_peer(bytes_moved: int) -> Peer:
    """A plain copy that moves as many bytes, counting those read and those written."""
    source = empty(bytes_moved // 8, dtype=torch.int32).random_()
    target = torch.empty_like(source)
    return Peer(COPY, lambda: target.copy_(source), judge=lambda copied: float(not source.equal(copied)))


@cache
def compiled(function: Callable[..., Answer]) -> Callable[..., Answer]:
    """torch.compile, once a process."""
    result: Callable[..., Answer] = torch.compile(function, dynamic=False, fullgraph=True)
    return result


@dataclass
class _Entrant:
    launchers: dict[str, Launcher]
    judge: Judge
    score: Score = field(default_factory=Score)


@dataclass
class Race:
    ours: Call
    peers: list[Peer]
    judge: Judge
    work: float
    tolerance: float = BF16_TOLERANCE

    def prepare(self, options: Options) -> dict[str, str]:
        works = self._enter(options, {})[OURS].launchers
        return {OURS: self.ours.tune(options.scratch)} if works and options.tune and self.ours.tuned else {}

    def measure(self, options: Options, settings: dict[str, str]) -> dict[str, Score]:
        entrants = self._enter(options, settings)
        finalists, costs = _heats(entrants)
        for name, cost in timing.medians(finalists, timing.rounds_within(options.seconds, costs)).items():
            entrants[name].score.cost = cost
            self._check(entrants[name], finalists[name])
        return {name: entrant.score for name, entrant in entrants.items()}

    def poison_outputs(self) -> None:
        """Contenders share the outputs, so one that wrote nothing would show the last one's answer."""
        for output in self.ours.outputs.values():
            output.fill_(torch.nan)

    def _enter(self, options: Options, settings: dict[str, str]) -> dict[str, _Entrant]:
        """Runs every launcher once, and keeps those that work."""
        ours = settings.get(OURS, "")
        peers = [Peer(OURS, self.ours.launcher(ours))]
        peers += [Peer(f"{OURS} {text}", self.ours.launcher(text)) for text in options.experiments]
        peers += [peer for peer in self.peers if options.slow_peers or not peer.slow]
        entrants = {peer.name: self._first_run(peer) for peer in peers}
        entrants[OURS].score.settings = ours
        return entrants

    def _first_run(self, peer: Peer) -> _Entrant:
        given = peer.launchers.launcher() if isinstance(peer.launchers, Call) else peer.launchers
        entrant, failure = _Entrant({}, peer.judge or self.judge), ""
        for config, launch in (given if isinstance(given, Mapping) else {"": given}).items():
            try:
                launch()
                entrant.launchers[config] = launch
            except Exception as error:
                failure = describe(error)
            timing.synchronize(f"{peer.name} {config}")
        entrant.score.failure = "" if entrant.launchers else failure
        return entrant

    def _check(self, entrant: _Entrant, launch: Launcher) -> None:
        self.poison_outputs()
        error = entrant.score.error = entrant.judge(launch())
        if error > self.tolerance:
            entrant.score.failure = f"wrong answer: the error is {error:.3g}, over {self.tolerance:g}"


def _heats(entrants: dict[str, _Entrant]) -> tuple[dict[str, Launcher], list[float]]:
    """Picks each entrant's fastest configuration, and gives its rough cost."""
    everyone = {
        f"{name}/{config}": launch
        for name, entrant in entrants.items()
        for config, launch in entrant.launchers.items()
    }
    rough = timing.medians(everyone, 5 if len(everyone) > len(entrants) else 1)
    finalists, costs = {}, []
    for name, entrant in entrants.items():
        if tried := {config: rough[f"{name}/{config}"] for config in entrant.launchers}:
            best = min(tried, key=tried.__getitem__)
            finalists[name] = entrant.launchers[best]
            costs.append(tried[best])
            if len(tried) > 1:
                entrant.score.settings, entrant.score.candidates = best, tried
    return finalists, costs
