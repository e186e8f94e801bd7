"""What was measured, what it is held to, and the JSON file that keeps both."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

OURS = "tilec"
AS_WRITTEN = "tilec as written"  # where a row tunes or tries several configurations, and another was faster
BEST = "best peer"
COPY = "copy"  # a yardstick for bandwidth, and so never the best peer

# A rate is work / cost / scale; any other figure is cost / scale.
RATES = {"TFLOP/s": 1e12, "TB/s": 1e12, "tokens/s": 1.0}
AMOUNTS = {"µs": 1e-6, "ms": 1e-3, "MB": 1e6}


@dataclass(frozen=True)
class Goal:
    """tilec may cost `peer / ratio + allowance`. With neither number, the ratio is only reported."""

    peer: str | None
    ratio: float | None = None
    allowance: float | None = None


@dataclass
class Score:
    """One contender's part of a row."""

    cost: float | None = None  # seconds, or bytes
    error: float | None = None  # against the reference
    failure: str = ""  # why there is no cost, or why it does not count
    absent: bool = False  # the failure is that a package is not installed
    settings: str = ""  # those that were fastest
    effort: str = ""  # what a user must do to get this figure: "tuned", "hinted" or "best of 3"
    constants: str = ""  # as `explain` gives them
    estimate: float | None = None  # the seconds that `explain` predicts
    candidates: dict[str, float] = field(default_factory=dict)  # the cost of each configuration tried


@dataclass
class Result:
    """One row of the table."""

    name: str
    unit: str
    goals: list[Goal]
    work: float = 1
    scores: dict[str, Score] = field(default_factory=dict)
    failure: str = ""

    def cost(self, contender: str) -> float | None:
        """None unless the contender ran and was right."""
        if contender == BEST:
            peers = [name for name in self.scores if name != COPY and not is_ours(name)]
            return min(filter(None, map(self.cost, peers)), default=None)
        score = self.scores.get(contender)
        return score.cost if score and not score.failure else None

    def figure(self, cost: float) -> float:
        return self.work / cost / RATES[self.unit] if self.unit in RATES else cost / AMOUNTS[self.unit]

    def ratio(self, peer: str, contender: str = OURS) -> float | None:
        """How many times faster than the peer."""
        ours, theirs = self.cost(contender), self.cost(peer)
        return theirs / ours if ours and theirs else None

    @property
    def untuned_ratio(self) -> float | None:
        """How many times faster than the first goal's peer, with the constants that the kernel has."""
        peer = self.goals[0].peer
        return self.ratio(peer, AS_WRITTEN if AS_WRITTEN in self.scores else OURS) if peer else None

    def meets(self, goal: Goal) -> bool | None:
        """None if a figure is missing."""
        ours, theirs = self.cost(OURS), self.cost(goal.peer) if goal.peer else 0.0
        if ours is None or theirs is None:
            return None
        return ours <= theirs / (goal.ratio or 1) + (goal.allowance or 0)

    @property
    def failed(self) -> bool:
        """Whether tilec crashed, hung or gave a wrong answer."""
        return bool(self.failure) or any(is_ours(name) and s.failure for name, s in self.scores.items())

    @property
    def verdict(self) -> str:
        met = [self.meets(goal) for goal in self.goals if goal.ratio or goal.allowance]
        if self.failed:
            return "FAILED"
        if False in met:
            return "missed"
        if None in met:
            return "no peer"
        return "met" if met else ""


def is_ours(contender: str) -> bool:
    return contender.startswith(OURS)


def geometric_mean(name: str, goal: Goal, members: list[Result]) -> Result:
    """The mean rate of each contender that has a figure in every row."""
    mean = Result(name, members[0].unit, [goal], statistics.geometric_mean(row.work for row in members))
    for contender in members[0].scores:
        costs = [cost for row in members if (cost := row.cost(contender))]
        if len(costs) == len(members):
            mean.scores[contender] = Score(statistics.geometric_mean(costs))
    if OURS in mean.scores:
        mean.scores[OURS].effort = ", ".join(sorted({row.scores[OURS].effort for row in members} - {""}))
    else:
        mean.failure = "one of its rows failed"
    return mean


def matches(name: str, pattern: str) -> bool:
    """A pattern is a suite, a row's name, or the start of some names followed by `*`."""
    if pattern.endswith("*"):
        return name.startswith(pattern[:-1])
    return pattern in (name, name.partition("/")[0])


@dataclass
class Run:
    """The rows of one invocation, and where they were measured."""

    machine: str
    results: list[Result] = field(default_factory=list)

    def select(self, *patterns: str) -> list[Result]:
        return [row for row in self.results if any(matches(row.name, pattern) for pattern in patterns)]

    def find(self, name: str) -> Result | None:
        return next((row for row in self.results if row.name == name), None)

    def save(self, path: Path) -> None:
        """Replaces the file in one step, so an interrupted run keeps the rows that it finished."""
        rows = ",\n".join(
            json.dumps(asdict(row, dict_factory=_without_defaults), ensure_ascii=False)
            for row in self.results
        )
        draft = path.with_suffix(".tmp")
        draft.write_text(f'{{"machine": {json.dumps(self.machine)}, "results": [\n{rows}\n]}}\n', "utf-8")
        draft.replace(path)

    @staticmethod
    def load(path: Path) -> "Run":
        try:
            saved = json.loads(path.read_text("utf-8-sig"))
            return Run(saved["machine"], [_result_from_json(row) for row in saved["results"]])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved run of the benchmark: {error!r}") from error


def _without_defaults(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name in ("peer", "goals", "scores")}


def _result_from_json(row: dict[str, Any]) -> Result:
    goals = [Goal(**goal) for goal in row["goals"]]
    scores = {name: Score(**score) for name, score in row["scores"].items()}
    return Result(**{**row, "goals": goals, "scores": scores})
