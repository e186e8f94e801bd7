"""Lays results out for the terminal and for the documentation."""

import re

from bench.results import AMOUNTS, OURS, Goal, Result, Run, is_ours

# A marker names the rows, or the machine, that stand between it and the next end marker.
_MARKED = re.compile(r"(<!-- bench: (.+?) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def _figure(row: Result, contender: str) -> str:
    cost = row.cost(contender)
    if cost is None:
        return "failed"
    value = row.figure(cost)
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def _peers(row: Result) -> str:
    return ", ".join(f"{name} {_figure(row, name)}" for name in row.scores if not is_ours(name))


def _ratios(row: Result, contender: str = OURS) -> str:
    ratios = {goal.peer: row.ratio(goal.peer, contender) for goal in row.goals if goal.peer}
    return ", ".join(f"{ratio:.3f} of {peer}" for peer, ratio in ratios.items() if ratio)


def _target(row: Result, goal: Goal) -> str:
    if goal.allowance:
        amount = f"{goal.allowance / AMOUNTS[row.unit]:g} {row.unit}"
        return f"{goal.peer} + {amount}" if goal.peer else f"under {amount}"
    return f"{goal.ratio:.2f}" if goal.ratio else ""


def _targets(row: Result) -> str:
    return ", ".join(filter(None, (_target(row, goal) for goal in row.goals)))


def terminal_lines(row: Result) -> str:
    """One line for the row, and one more for each experiment and each failure."""
    if row.failure:
        return f"{row.name:38} FAILED: {row.failure}"
    target = f"target {_targets(row)}" if _targets(row) else ""
    settings = row.scores[OURS].settings if OURS in row.scores else ""
    details = " | ".join(filter(None, (_ratios(row), target, _peers(row), settings)))
    lines = [f"{row.name:38} {_figure(row, OURS):>6} {row.unit:8} {row.verdict:7} {details}"]
    for name, score in row.scores.items():
        if score.failure:
            took = f" ({row.figure(score.cost):.3g} {row.unit})" if score.cost else ""
            lines.append(f"    {name} FAILED{took}: {score.failure}")
        elif is_ours(name) and name != OURS:
            lines.append(f"    {name:34} {_figure(row, name):>6} {row.unit:16} {_ratios(row, name)}")
    return "\n".join(lines)


def markdown_table(rows: list[Result]) -> str:
    lines = ["| Row | tilec | Peers | Speed | Target | Verdict |", "|---|---|---|---|---|---|"]
    for row in rows:
        tuned = ", tuned" if OURS in row.scores and row.scores[OURS].settings else ""
        ours = f"{_figure(row, OURS)} {row.unit}{tuned}"
        cells = (f"`{row.name}`", ours, _peers(row), _ratios(row), _targets(row), row.verdict)
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def fill_page(page: str, run: Run) -> str:
    """Rewrites what stands between `<!-- bench: PATTERNS -->` and `<!-- /bench -->`."""

    def fill(marked: re.Match[str]) -> str:
        start, subject, end = marked.groups()
        if subject == "machine":
            return f"{start}{run.machine}\n{end}"
        rows = run.select(*subject.split())
        if not rows:
            raise ValueError(f"the results have no row for '{subject}'")
        return f"{start}{markdown_table(rows)}\n{end}"

    return _MARKED.sub(fill, page)
