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
from pathlib import Path

from bench import BUILD, PUBLISHED, ROOT, terminal
from bench.results import Run, matches
from bench.rows import Options, Row
from bench.session import Session


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add(
        "rows",
        nargs="*",
        help="a suite, a row, the start of some names followed by *, or 'core'; "
        "by default, all but tuned-shapes",
    )
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--out", type=Path, default=ROOT / "build/results.json", help="a JSON file, or a folder for it")
    add(
        "--against",
        type=Path,
        default=PUBLISHED,
        help="the saved run to compare with (default: the published)",
    )
    add("--seconds", type=float, default=0.3, help="GPU time for timing one row (default %(default)s)")
    add("--timeout", type=float, default=150, help="seconds for one step of a row (default %(default)s)")
    add("--no-tune", action="store_true", help="run every kernel with its defaults")
    parser.set_defaults(peers="all")
    add("--quick", dest="peers", action="store_const", const="quick", help="leave out the peers that compile")
    add("--alone", dest="peers", action="store_const", const="none", help="leave out every peer")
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
    wanted = patterns + [scope for scope, _ in scoped if scope] or [
        row.name for row in rows if not row.optional
    ]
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
    os.environ["FLA_CACHE_RESULTS"] = "0"
    # The rows already compile in parallel, and pools of threads or processes do not survive a fork.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    os.environ["OMP_NUM_THREADS"] = "1"


def main() -> int:
    arguments = _parser().parse_args()
    if missing := [name for name in ("torch", "triton") if not importlib.util.find_spec(name)]:
        sys.exit(f"error: the benchmark needs an NVIDIA GPU and: pip install {' '.join(missing)}")
    try:
        saved = Run.load(arguments.against)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the workers are stopped
    out = arguments.out if arguments.out.suffix == ".json" else arguments.out / "results.json"
    with tempfile.TemporaryDirectory(prefix="tilec-bench-", ignore_cleanup_errors=True) as scratch:
        _isolate(scratch)
        from bench import data, suites  # these import PyTorch, which reads the environment

        patterns = arguments.rows or ["*"] * arguments.list
        selected = _selected(suites.ROWS, patterns, arguments.experiments)
        rows = [row for row in suites.ROWS if row.name in selected]
        if arguments.list:
            print("\n".join(row.name for row in rows))
            return 0
        tune = not (arguments.no_tune or arguments.experiments)
        common = (Path(scratch), arguments.seconds, tune, arguments.peers)
        options = {name: Options(*common, experiments) for name, experiments in selected.items()}
        with Session(rows, options, arguments.timeout, data.release_memory) as session:
            run = session.run(data.describe_machine, suites.MEANS, out, saved)
    print(f"{terminal.summary(run, saved)}\nsaved in {out}")
    return int(any(row.failed for row in run.results))


if __name__ == "__main__":
    sys.exit(main())
