"""Puts saved results into the documentation: `python3 -m bench.publish RESULTS.json`."""

import argparse
from pathlib import Path

from bench import ROOT, charts
from bench.results import Run
from bench.tables import fill_page


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.publish", description=__doc__)
    parser.add_argument("results", type=Path, help="as written by python3 -m bench")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md", help="charts go beside it")
    arguments = parser.parse_args()
    try:
        run = Run.load(arguments.results)
        arguments.page.write_text(fill_page(arguments.page.read_text("utf-8"), run), "utf-8")
        charts.draw(run, arguments.page.parent)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
