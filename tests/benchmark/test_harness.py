"""The parts of the benchmark that need no GPU: verdicts, tables, and surviving a row's crash."""

import os
import time
from dataclasses import dataclass
from functools import partial

import pytest

from bench.results import BEST, Goal, Result, Run, Score
from bench.rows import Mean, Options, Row
from bench.session import Session
from bench.tables import fill_page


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
    with pytest.raises(ValueError, match="no row for 'attention'"):
        fill_page("<!-- bench: attention -->\n<!-- /bench -->", run)


@dataclass
class FakeTrial:
    cost: float = 1
    while_preparing: object = int
    while_measuring: object = int
    work = 1

    def prepare(self, options):
        self.while_preparing()
        return {"tilec": "TM=64"}

    def measure(self, options, settings):
        self.while_measuring()
        return {"tilec": Score(self.cost, settings=settings["tilec"]), "peer": Score(2)}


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
    options = dict.fromkeys(trials, Options(tmp_path, 0, True, True))
    with Session(rows, options, timeout=3, tidy=int) as session:
        run = session.run(
            lambda: "A GPU", [Mean("s/mean", Goal("peer", 1), ["s/a", "s/b"])], tmp_path / "r.json"
        )
    assert [row.verdict for row in run.results] == ["met", "FAILED", "missed", "missed"]
    assert message in run.results[1].failure
    assert run.results[2].scores["tilec"].settings == "TM=64"
    assert run.results[3].ratio("peer") == pytest.approx(0.5)
    assert Run.load(tmp_path / "r.json") == run
