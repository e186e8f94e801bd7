"""The parts of the benchmark that need no GPU: verdicts, tables, and surviving a row's crash."""

import os
import sys
import time
from dataclasses import dataclass, replace
from functools import partial

import pytest

from bench import PUBLISHED
from bench.pages import fill_page
from bench.results import AS_WRITTEN, BEST, Goal, Result, Run, Score
from bench.rows import Mean, Options, Row
from bench.session import Session
from bench.summaries import losses
from bench.terminal import row_lines, summary
from harness import ROOT, run_program


def result(goal, **costs):
    scores = {name: cost if isinstance(cost, Score) else Score(cost) for name, cost in costs.items()}
    return Result("gemm/small", "TFLOP/s", [goal], 6e12, scores)


@pytest.mark.parametrize(
    ("row", "verdict"),
    [
        (result(Goal("peer", 0.9), tilec=1.1, peer=1), "met"),
        (result(Goal("peer", 0.9), tilec=1.2, peer=1), "missed"),
        (result(Goal("peer", allowance=0.5), tilec=1.4, peer=1), "met"),
        (result(Goal(None, allowance=1), tilec=1.4), "missed"),
        (result(Goal(BEST, 1), tilec=2, slow=3, fast=1), "missed"),
        (result(Goal(BEST, 1), tilec=2, slow=3, copy=1, wrong=Score(1, failure="wrong")), "met"),
        (result(Goal("peer", 1), tilec=1, peer=Score(failure="broken")), "no peer"),
        (result(Goal("peer", 1), tilec=Score(1, failure="wrong"), peer=2), "FAILED"),
        (result(Goal("peer"), tilec=9, peer=1), ""),
    ],
)
def test_verdicts(row, verdict):
    assert row.verdict == verdict


def test_a_page_is_rewritten_between_its_markers_only():
    run = Run("A GPU", [result(Goal("cuBLAS", 0.93), tilec=0.012, cuBLAS=0.01)])
    page = (
        "a\n<!-- bench: machine -->\n<!-- /bench -->\nb\n<!-- bench: gemm/s* -->\nold\n<!-- /bench -->\nc\n"
    )
    filled = fill_page(page, run)
    assert filled.startswith("a\n<!-- bench: machine -->\nA GPU\n<!-- /bench -->\nb\n")
    row = "| `gemm/small` | 500 TFLOP/s | cuBLAS 600 | 0.833 of cuBLAS | 0.93 | missed |"
    assert filled.endswith(f"{row}\n<!-- /bench -->\nc\n")
    assert "old" not in filled
    assert fill_page(filled, run) == filled
    assert "not measured" in fill_page("<!-- bench: attention -->\n<!-- /bench -->", run)


@pytest.mark.parametrize("page", ["README.md", "docs/performance.md"])
def test_the_pages_show_the_published_run(page):
    text = (ROOT / page).read_text()
    assert fill_page(text, Run.load(PUBLISHED)) == text, f"run python3 -m bench.publish {PUBLISHED}"


def test_efforts_own_peers_and_absent_ones_are_marked():
    absent = Score(failure="fla is not installed", absent=True)
    scores = {"tilec": Score(0.01, effort="best of 3"), AS_WRITTEN: 0.02, "Triton": 0.03, "fla": absent}
    row = result(Goal("fla", 2), **scores)
    table = fill_page("<!-- bench: gemm -->\n<!-- /bench -->", Run("A GPU", [row]))
    assert "| 600 TFLOP/s, best of 3, 300 as written | Triton† 200, fla absent |  | 2.00 | no peer |" in table
    assert "fla is absent: fla is not installed" in row_lines(row, None)
    assert not row.failed


def run_of(**rows):
    return Run(
        "A GPU",
        [replace(result(Goal("peer"), **costs), name=f"field/{name}") for name, costs in rows.items()],
    )


def test_a_loss_is_counted_against_the_peer(tmp_path):
    level = {"tilec": 1, "peer": 1}
    saved = run_of(a=level, b=level, c=level, d=level, e=level)
    run = run_of(
        a={"tilec": 1.02, "peer": 1},
        b={"tilec": 1, "peer": 0.97},
        c={"tilec": 2, "peer": 2},
        d={"tilec": Score(failure="wrong"), "peer": 1},
        e={"tilec": 5},
        new={"tilec": 5, "peer": 1},
    )
    assert losses(run, saved) == ["field/b lost 3.0% against peer: from 1.000 to 0.970", "field/d failed"]
    assert "0.200 of its saved speed" in row_lines(run.find("field/e"), saved.find("field/e"))

    saved.save(old := tmp_path / "old.json")
    run.save(new := tmp_path / "new.json")
    compare = partial(run_program, sys.executable, "-m", "bench.compare", "--against", old, cwd=ROOT)
    assert "field/b lost" in compare(new, status=1).stdout
    assert "none lost" in compare(old).stdout
    assert "README.md is not a saved run" in compare("README.md", status=2).stderr


def test_the_summary_is_of_kernels_as_written():
    run = run_of(
        a={"tilec": Score(1, estimate=1.1), AS_WRITTEN: 4, "peer": 1},
        b={"tilec": Score(2, estimate=1), "peer": 2},
        c={"tilec": Score(1, estimate=0.8)},
    )
    text = summary(run, run)
    assert "field: mean 0.50, least 0.25 (a), leaving out 1 of 3" in text
    assert "Over 3 rows, the median error of the estimate is 20%" in text


@dataclass
class FakeTrial:
    cost: float = 1
    while_preparing: object = int
    while_measuring: object = int
    work = 1

    def prepare(self, options):
        self.while_preparing()
        return {"TM=64": Score()}

    def measure(self, options, prepared):
        self.while_measuring()
        return {"tilec": Score(self.cost, settings=min(prepared)), "peer": Score(2)}


@pytest.mark.parametrize("step", ["while_preparing", "while_measuring"])
@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (partial(os._exit, 3), "died"),
        (partial(time.sleep, 60), "no answer"),
        (partial(int, "x"), "ValueError"),
    ],
)
def test_a_mishap_costs_only_its_row(tmp_path, step, mishap, message):
    trials = {"s/a": FakeTrial(1), "s/bad": FakeTrial(**{step: mishap}), "s/b": FakeTrial(16)}
    rows = [Row(name, "ms", [Goal("peer", 1)], partial(trials.get, name), "one") for name in trials]
    options = dict.fromkeys(trials, Options(tmp_path, 0, True, "all"))
    with Session(rows, options, timeout=3, tidy=int) as session:
        means = [Mean("s/mean", Goal("peer", 1), ["s/a", "s/b"])]
        run = session.run(lambda: "A GPU", means, tmp_path / "r.json", Run("A GPU"))
    assert [row.verdict for row in run.results] == ["met", "FAILED", "missed", "missed"]
    assert message in run.results[1].failure
    assert run.results[2].scores["tilec"].settings == "TM=64"
    assert run.results[3].ratio("peer") == pytest.approx(0.5)
    assert Run.load(tmp_path / "r.json") == run
