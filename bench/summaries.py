"""What a run says as a whole: its spread over a suite, its estimates, and what it lost since another."""

import statistics
from typing import NamedTuple

from bench.results import OURS, Result, Run

TOLERATED_LOSS = 0.02


class Spread(NamedTuple):
    """Speeds over each row's own peer."""

    mean: float  # geometric
    least: float
    worst_row: str
    counted: int  # the rows that have both figures
    rows: int


def spread(rows: list[Result]) -> Spread | None:
    ratios = {row.name: ratio for row in rows if (ratio := row.untuned_ratio)}
    if not ratios:
        return None
    worst = min(ratios, key=ratios.__getitem__)
    return Spread(statistics.geometric_mean(ratios.values()), ratios[worst], worst, len(ratios), len(rows))


def estimate_errors(run: Run) -> list[float]:
    """How far `explain` was from each measured time, as a share of that."""
    pairs = ((row.scores[OURS].estimate, cost) for row in run.results if (cost := row.cost(OURS)))
    return [abs(estimate - cost) / cost for estimate, cost in pairs if estimate]


def changes(row: Result, saved: Result) -> dict[str, tuple[float, float]]:
    """The speed over each peer that both runs have, then and now."""
    pairs = {goal.peer: (saved.ratio(goal.peer), row.ratio(goal.peer)) for goal in row.goals if goal.peer}
    return {peer: (then, now) for peer, (then, now) in pairs.items() if then and now}


def own_gain(row: Result, saved: Result) -> float | None:
    """How many times faster tilec is than it was. Unlike a ratio to a peer, this varies among machines."""
    then, now = saved.cost(OURS), row.cost(OURS)
    return (then / saved.work) / (now / row.work) if then and now else None


def losses(run: Run, saved: Run) -> list[str]:
    """A line for each row that lost more than is tolerated against a peer, or that no longer works."""
    lines = []
    for row in run.results:
        before = saved.find(row.name)
        if not before or not before.cost(OURS):
            continue
        if not row.cost(OURS):
            lines.append(f"{row.name} failed")
        lines += [
            f"{row.name} lost {1 - now / then:.1%} against {peer}: from {then:.3f} to {now:.3f}"
            for peer, (then, now) in changes(row, before).items()
            if now < then * (1 - TOLERATED_LOSS)
        ]
    return lines
