"""Puts saved results into the README and docs/performance.md, and keeps them as the run to compare with."""

import argparse
from pathlib import Path

from bench import PUBLISHED, ROOT, charts
from bench.pages import fill_page
from bench.results import Run

PAGES = (ROOT / "README.md", ROOT / "docs/performance.md")


def _merged(runs: list[Run]) -> Run:
    if len(machines := {run.machine for run in runs}) > 1:
        raise ValueError(f"the results are from different machines: {'; '.join(sorted(machines))}")
    return Run(runs[0].machine, list({row.name: row for run in runs for row in run.results}.values()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.publish", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a later file's row replaces an earlier one's")
    arguments = parser.parse_args()
    try:
        run = _merged([Run.load(path) for path in arguments.results])
        filled = {page: fill_page(page.read_text("utf-8"), run) for page in PAGES}
        charts.draw(run, ROOT / "docs")
        for page, text in filled.items():
            page.write_text(text, "utf-8")
        run.save(PUBLISHED)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
