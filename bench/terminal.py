"""Lays results out for the terminal."""

from collections import Counter

from bench import cells
from bench.results import OURS, RATES, Result, Run, is_ours
from bench.summaries import TOLERATED_LOSS, changes, losses, own_gain, spread

_SPREADS = ("shapes/m*", "tuned-shapes/m*", "field")


def _time(row: Result, contender: str = OURS) -> str:
    cost, estimate = row.cost(contender), row.scores[contender].estimate
    if not cost or row.unit not in RATES:
        return ""
    return f"{cost * 1e6:.1f} µs" + (f", estimated {estimate * 1e6:.1f}" if estimate else "")


def _change(row: Result, saved: Result | None) -> str:
    if saved and (by_peer := changes(row, saved)):
        return "was " + ", ".join(f"{then:.3f}" for then, _ in by_peer.values())
    gain = saved and own_gain(row, saved)
    return f"{gain:.3f} of its saved speed" if gain else ""


def row_lines(row: Result, saved: Result | None) -> str:
    """One line for the row, and one more for each experiment and each failure."""
    if row.failure:
        return f"{row.name:38} FAILED: {row.failure}"
    ours = row.scores[OURS]
    target = f"target {cells.targets(row)}" if cells.targets(row) else ""
    setup = [ours.effort, ours.settings, ours.constants]
    parts = [cells.ratios(row), target, _change(row, saved), _time(row), cells.peers(row), *setup]
    start = f"{row.name:38} {cells.figure(row, OURS):>6} {row.unit:8} {row.verdict:7}"
    lines = [f"{start} {' | '.join(filter(None, parts))}"]
    for name, score in row.scores.items():
        if score.failure:
            took = f" ({row.figure(score.cost):.3g} {row.unit})" if score.cost else ""
            lines.append(f"    {name} {'is absent' if score.absent else 'FAILED'}{took}: {score.failure}")
        elif is_ours(name) and name != OURS:
            details = " | ".join(filter(None, (cells.ratios(row, name), _time(row, name))))
            lines.append(f"    {name:34} {cells.figure(row, name):>6} {row.unit:16} {details}")
    return "\n".join(lines)


def comparison(run: Run, saved: Run) -> str:
    shared = [row for row in run.results if (before := saved.find(row.name)) and changes(row, before)]
    lost = losses(run, saved)
    lines = [] if run.machine == saved.machine else [f"The saved run is from {saved.machine}."]
    verdict = "these lost" if lost else "none lost"
    lines.append(f"Of {len(shared)} rows with a peer in both runs, {verdict} more than {TOLERATED_LOSS:.0%}.")
    return "\n".join(lines + [f"    {line}" for line in lost])


def summary(run: Run, saved: Run) -> str:
    spreads = {pattern.partition("/")[0]: spread(run.select(pattern)) for pattern in _SPREADS}
    lines = [f"{suite}: {cells.mean_and_least(found)}" for suite, found in spreads.items() if found]
    verdicts = Counter(row.verdict or "without a target" for row in run.results)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
    return "\n".join([*lines, cells.estimates(run), comparison(run, saved), counts])
