"""A row in which one tilec kernel and its peers compute the same thing on the GPU."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

import torch

from bench import timing
from bench.data import empty
from bench.judges import BF16_TOLERANCE, Answer, Judge
from bench.kernels import Call
from bench.results import AS_WRITTEN, COPY, OURS, Score
from bench.rows import Options
from bench.workers import describe

Launcher = Callable[[], Answer]


@dataclass(frozen=True)
class Peer:
    name: str
    launchers: Launcher | Mapping[str, Launcher] | Call  # of several, the fastest counts
    slow: bool = False  # to compile
    judge: Judge | None = None  # if it computes something other than the row does
    rehearsals: Mapping[str, Launcher] | None = None  # to run in their place while rows are prepared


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
    fastest: str = ""


@dataclass
class Race:
    ours: Call
    peers: list[Peer]
    judge: Judge
    work: float
    tolerance: float = BF16_TOLERANCE
    rest: bool = False  # see timing.medians()

    def prepare(self, options: Options) -> dict[str, Score]:
        settings = ["", *self.ours.alternatives]
        peers = [replace(peer, launchers=peer.rehearsals or peer.launchers) for peer in self.peers]
        working = self._enter(options, settings, peers)[OURS].launchers
        if working and options.tune and self.ours.tuned:
            winner = self.ours.tune(options.scratch)
            return {winner: replace(self.ours.describe(winner), effort="tuned")}
        return {text: self.ours.describe(text) if text in working else Score() for text in settings}

    def measure(self, options: Options, prepared: dict[str, Score]) -> dict[str, Score]:
        entrants = self._enter(options, list(prepared), self.peers)
        self._run_heats(entrants)
        ours = entrants[OURS]
        if ours.launchers:
            heats = ours.score
            ours.score = replace(prepared[ours.fastest], cost=heats.cost, candidates=heats.candidates)
            if len(prepared) > 1:
                ours.score.effort = f"best of {len(prepared)}"
            if ours.fastest not in ("", "defaults"):
                written = entrants[AS_WRITTEN] = self._first_run(Peer(AS_WRITTEN, self.ours))
                if written.launchers:
                    described = prepared.get("") or self.ours.describe("")
                    written.score = replace(described, cost=heats.candidates.get("", heats.cost))
        for text in options.experiments:
            if (experiment := entrants[f"{OURS} {text}"]).launchers:
                experiment.score = replace(self.ours.describe(text), cost=experiment.score.cost)
        self._run_final({name: entrant for name, entrant in entrants.items() if entrant.launchers}, options)
        return {name: entrant.score for name, entrant in entrants.items()}

    def poison_outputs(self) -> None:
        """Contenders share the outputs, so one that wrote nothing would show the last one's answer."""
        for output in self.ours.outputs.values():
            output.view(torch.uint8).fill_(0xFF)  # NaN in every float type

    def _enter(self, options: Options, settings: list[str], others: list[Peer]) -> dict[str, _Entrant]:
        """Runs every launcher once, and keeps those that work."""
        peers = [Peer(OURS, {text: self.ours.launcher(text) for text in settings})]
        peers += [Peer(f"{OURS} {text}", self.ours.launcher(text)) for text in options.experiments]
        if options.peers != "none":
            peers += [peer for peer in others if options.peers == "all" or not peer.slow]
        return {peer.name: self._first_run(peer) for peer in peers}

    def _first_run(self, peer: Peer) -> _Entrant:
        given = peer.launchers.launcher() if isinstance(peer.launchers, Call) else peer.launchers
        entrant, failure = _Entrant({}, peer.judge or self.judge), Score()
        for config, launch in (given if isinstance(given, Mapping) else {"": given}).items():
            try:
                launch()
                entrant.launchers[config] = launch
            except ModuleNotFoundError as error:
                failure = Score(failure=f"{error.name} is not installed", absent=True)
            except Exception as error:
                failure = Score(failure=describe(error))
            timing.synchronize(f"{peer.name} {config}")
        return entrant if entrant.launchers else replace(entrant, score=failure)

    def _run_heats(self, entrants: dict[str, _Entrant]) -> None:
        """Finds each entrant's fastest configuration, and its rough cost."""
        everyone = {
            f"{name}/{config}": launch
            for name, entrant in entrants.items()
            for config, launch in entrant.launchers.items()
        }
        choosing = any(len(entrant.launchers) > 1 for entrant in entrants.values())
        rough = timing.medians(everyone, 5 if choosing else 1, self.rest)
        for name, entrant in entrants.items():
            if tried := {config: rough[f"{name}/{config}"] for config in entrant.launchers}:
                entrant.fastest = min(tried, key=tried.__getitem__)
                entrant.score.cost = tried[entrant.fastest]
                if len(tried) > 1:
                    entrant.score.settings, entrant.score.candidates = entrant.fastest, tried

    def _run_final(self, entrants: dict[str, _Entrant], options: Options) -> None:
        """Times each entrant's fastest configuration, and checks its answer."""
        finalists = {name: entrant.launchers[entrant.fastest] for name, entrant in entrants.items()}
        rough = [entrant.score.cost or 0 for entrant in entrants.values()]
        costs = timing.medians(finalists, timing.rounds_within(options.seconds, rough, self.rest), self.rest)
        for name, entrant in entrants.items():
            self.poison_outputs()
            error = entrant.judge(finalists[name]())
            entrant.score.cost, entrant.score.error = costs[name], error
            if error > self.tolerance:
                entrant.score.failure = f"wrong answer: the error is {error:.3g}, over {self.tolerance:g}"
