"""Times tilec beside its peers, checks every answer, and prints each row as it finishes.

All rows are first compiled and tuned, in parallel processes, and then timed one at a time.
The exit status is 1 if tilec crashed, hung or was wrong; a missed target is only reported.
"""

import argparse
import importlib.util
import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench import BUILD, ROOT
from bench.results import matches
from bench.rows import Options, Row
from bench.session import Session


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", help="a suite, a row, the start of some names followed by *, or 'core'")
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--out", type=Path, default=ROOT / "build/results.json", help="a JSON file, or a folder for it")
    add("--seconds", type=float, default=0.3, help="GPU time for timing one row (default %(default)s)")
    add("--timeout", type=float, default=150, help="seconds for one step of a row (default %(default)s)")
    add("--no-tune", action="store_true", help="run every kernel with its defaults")
    add("--quick", action="store_true", help="leave out Triton, torch.compile and FlexAttention")
    add(
        "--try",
        dest="experiments",
        action="append",
        default=[],
        metavar="'[ROWS:] NAME=VALUE...'",
        help="also time tilec, untuned, with these constants and hints; source=FILE replaces the kernel, "
        "package=FOLDER the Python package with its library, and TILEC_NAME=VALUE sets the environment",
    )
    return parser


def _selected(rows: list[Row], patterns: list[str], experiments: list[str]) -> dict[str, tuple[str, ...]]:
    """The names of the rows to run, each with its experiments."""

    def find(pattern: str) -> list[str]:
        names = [row.name for row in rows if (row.core if pattern == "core" else matches(row.name, pattern))]
        if not names:
            sys.exit(f"error: no row matches '{pattern}'; --list names them")
        return names

    scoped = [experiment.rpartition(":")[::2] for experiment in experiments]
    wanted = patterns + [scope for scope, _ in scoped if scope] or ["*"]
    return {
        name: tuple(text.strip() for scope, text in scoped if name in find(scope or "*"))
        for pattern in wanted
        for name in find(pattern)
    }


def _isolate(scratch: str) -> None:
    """Keeps an installed tilec, and the user's caches and tuning records, out of the run."""
    sys.path.insert(0, str(BUILD / "python"))
    os.environ["TILEC_CACHE_DIR"] = f"{scratch}/tilec"
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    # The rows already compile in parallel, and pools of threads or processes do not survive a fork.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.environ["OMP_NUM_THREADS"] = "1"


def main() -> int:
    arguments = _parser().parse_args()
    if missing := [name for name in ("torch", "triton") if not importlib.util.find_spec(name)]:
        sys.exit(f"error: the benchmark needs an NVIDIA GPU and: pip install {' '.join(missing)}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the workers are stopped
    out = arguments.out if arguments.out.suffix == ".json" else arguments.out / "results.json"
    with tempfile.TemporaryDirectory(prefix="tilec-bench-", ignore_cleanup_errors=True) as scratch:
        _isolate(scratch)
        from bench import data, suites  # these import PyTorch, which reads the environment

        selected = _selected(suites.ROWS, arguments.rows, arguments.experiments)
        rows = [row for row in suites.ROWS if row.name in selected]
        if arguments.list:
            print("\n".join(row.name for row in rows))
            return 0
        tune = not (arguments.no_tune or arguments.experiments)
        common = (Path(scratch), arguments.seconds, tune, not arguments.quick)
        options = {name: Options(*common, experiments) for name, experiments in selected.items()}
        with Session(rows, options, arguments.timeout, data.release_memory) as session:
            run = session.run(data.describe_machine, suites.MEANS, out)
    verdicts = Counter(row.verdict or "without a target" for row in run.results)
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()) + f"; saved in {out}")
    return int(any(row.failed for row in run.results))


if __name__ == "__main__":
    sys.exit(main())
