"""Draws the charts of the documentation."""

import math
import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from bench.results import OURS, Result, Run

_COLOURS = ("#0b6bcb", "#76b900", "#e08a00", "#8a63d2")
_SWEEP_ROW = re.compile(r"sweep/(\d+)B-(\d+)KiB")


def _figures(rows: list[Result], contender: str) -> list[float]:
    return [row.figure(cost) if (cost := row.cost(contender)) else math.nan for row in rows]


def _gemm(rows: list[Result]) -> Figure:
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for index, contender in enumerate((OURS, "cuBLAS", "Triton")):
        places = [column + (index - 1) * 0.28 for column in range(len(rows))]
        bars = axes.bar(places, _figures(rows, contender), 0.28, label=contender, color=_COLOURS[index])
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(rows)), [row.name.removeprefix("gemm/bf16-") for row in rows], fontsize=8)
    axes.set(ylabel="TFLOP/s", title="examples/matmul.tile in bf16, M x N x K")
    axes.legend(frameon=False)
    return figure


def _sweep(rows: list[Result]) -> Figure:
    panels: dict[int, dict[int, Result]] = {}
    for row in rows:
        if parts := _SWEEP_ROW.fullmatch(row.name):
            panels.setdefault(int(parts[2]), {})[int(parts[1])] = row
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (kibibytes, points) in zip(all_axes, sorted(panels.items()), strict=True):
        sizes, column = list(points), list(points.values())
        for path, colour in zip(("direct", "ldgsts", "tma"), _COLOURS[1:], strict=True):
            axes.plot(sizes, _figures(column, path), ".-", label=path, color=colour)
        axes.plot(sizes, _figures(column, OURS), "o", label="tilec's choice", color=_COLOURS[0], mfc="none")
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, [f"{size / 1024:g}" for size in sizes])
        axes.set(xlabel="tile, KiB", title=f"{kibibytes} KiB an SM a stage")
    all_axes[0].set(ylabel="TB/s")
    all_axes[-1].legend(frameon=False)
    return figure


def draw(run: Run, folder: Path) -> None:
    """Writes gemm.svg and sweep.svg, where the run has their rows."""
    # Text stays text and names are not random, which keeps the files small and their changes few.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tilec", "font.size": 9})
    for name, pattern, chart in (("gemm", "gemm/bf16-*", _gemm), ("sweep", "sweep", _sweep)):
        if rows := run.select(pattern):
            chart(rows).savefig(folder / f"{name}.svg", metadata={"Date": None})
