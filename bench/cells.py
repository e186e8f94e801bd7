"""The words for a row's figures, which the terminal and the documentation share."""

import statistics

from bench.results import AMOUNTS, OURS, Goal, Result, Run, is_ours
from bench.summaries import Spread, estimate_errors


def figure(row: Result, contender: str) -> str:
    cost = row.cost(contender)
    if cost is None:
        return "absent" if contender in row.scores and row.scores[contender].absent else "failed"
    value = row.figure(cost)
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def peers(row: Result) -> str:
    return ", ".join(f"{name} {figure(row, name)}" for name in row.scores if not is_ours(name))


def ratios(row: Result, contender: str = OURS) -> str:
    by_peer = {goal.peer: row.ratio(goal.peer, contender) for goal in row.goals if goal.peer}
    return ", ".join(f"{ratio:.3f} of {peer}" for peer, ratio in by_peer.items() if ratio)


def _target(row: Result, goal: Goal) -> str:
    if goal.allowance:
        amount = f"{goal.allowance / AMOUNTS[row.unit]:g} {row.unit}"
        return f"{goal.peer} + {amount}" if goal.peer else f"under {amount}"
    return f"{goal.ratio:.2f}" if goal.ratio else ""


def targets(row: Result) -> str:
    return ", ".join(filter(None, (_target(row, goal) for goal in row.goals)))


def mean_and_least(spread: Spread) -> str:
    missing = spread.rows - spread.counted
    note = f", leaving out {missing} of {spread.rows} for want of a figure" if missing else ""
    return f"mean {spread.mean:.2f}, least {spread.least:.2f} ({spread.worst_row.partition('/')[2]}){note}"


def estimates(run: Run) -> str:
    if errors := estimate_errors(run):
        return (
            f"Over {len(errors)} rows, the median error of the estimate is {statistics.median(errors):.0%}."
        )
    return "No row has an estimate."
