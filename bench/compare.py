"""Names each row of a run that lost against its peer since another run, and exits with 1 if any did."""

import argparse
import sys
from pathlib import Path

from bench import PUBLISHED
from bench.results import Run
from bench.summaries import losses
from bench.terminal import comparison


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench.compare", description=__doc__)
    parser.add_argument("results", type=Path, help="as written by python3 -m bench")
    parser.add_argument("--against", type=Path, default=PUBLISHED, help="default: the published run")
    arguments = parser.parse_args()
    try:
        run, saved = Run.load(arguments.results), Run.load(arguments.against)
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")
    print(comparison(run, saved))
    return int(bool(losses(run, saved)))


if __name__ == "__main__":
    sys.exit(main())
