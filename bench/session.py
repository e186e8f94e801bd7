"""Takes rows through their two steps: all are prepared at once, then each is measured alone."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from bench.results import Goal, Result, Run, Score, geometric_mean
from bench.rows import Mean, Options, Row
from bench.terminal import row_lines
from bench.workers import Failure, Worker, run_together


class Session:
    """Owns a worker for each group of rows. A worker calls `tidy` after each step."""

    def __init__(
        self, rows: list[Row], options: dict[str, Options], timeout: float, tidy: Callable[[], None]
    ) -> None:
        self._rows = {row.name: row for row in rows}
        self._options = options
        self._timeout = timeout
        self._tidy = tidy
        self._workers = {row.group: Worker(self._serve, timeout) for row in rows}
        self._start = time.monotonic()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers.values():
            worker.stop()

    def run(self, describe_machine: Callable[[], str], means: list[Mean], out: Path, saved: Run) -> Run:
        """Prints and saves each row as it finishes, with its change since the saved run."""
        run = Run(self._ask_once(describe_machine))
        print(run.machine, flush=True)
        out.parent.mkdir(parents=True, exist_ok=True)

        def record(result: Result) -> None:
            run.results.append(result)
            run.save(out)
            print(row_lines(result, saved.find(result.name)), flush=True)

        prepared = self._prepare()
        for row in self._rows.values():
            record(self._measure(row, row.goals_for(run.machine), prepared[row.name]))
            for mean in means:
                members = run.select(*mean.members)
                if row.name in mean.members and len(members) == len(mean.members):
                    record(geometric_mean(mean.name, mean.goal, members))
        print(f"finished after {self._elapsed():.0f} s", flush=True)
        return run

    def _ask_once(self, question: Callable[[], str]) -> str:
        worker = Worker(question, self._timeout)
        answer: str | Failure = worker.ask()
        worker.stop()
        if isinstance(answer, Failure):
            sys.exit(f"error: the benchmark needs an NVIDIA GPU: {answer.message}")
        return answer

    def _prepare(self) -> dict[str, dict[str, Score] | Failure]:
        queues = {
            worker: [(row.name, None) for row in self._rows.values() if row.group == group]
            for group, worker in self._workers.items()
        }
        prepared, ready_at = {}, {}
        for (name, _), reply in run_together(queues):
            prepared[name] = reply
            ready_at[self._rows[name].group] = self._elapsed()
        slowest = sorted(ready_at, key=ready_at.__getitem__, reverse=True)[:8]
        print(
            "prepared:", ", ".join(f"{group} after {ready_at[group]:.0f} s" for group in slowest), flush=True
        )
        return prepared

    def _measure(self, row: Row, goals: list[Goal], prepared: dict[str, Score] | Failure) -> Result:
        worker = self._workers[row.group]
        reply = prepared if isinstance(prepared, Failure) else worker.ask(row.name, prepared)
        if isinstance(reply, Failure):
            return Result(row.name, row.unit, goals, failure=reply.message)
        return Result(row.name, row.unit, goals, *reply)

    def _serve(self, name: str, prepared: dict[str, Score] | None) -> object:
        """In a worker: prepares a row, or measures it if the answer to that is given."""
        trial, options = self._rows[name].make(), self._options[name]
        reply = trial.prepare(options) if prepared is None else (trial.work, trial.measure(options, prepared))
        del trial
        self._tidy()
        return reply

    def _elapsed(self) -> float:
        return time.monotonic() - self._start
