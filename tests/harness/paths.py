"""Where the sources and the build under test are."""

import os
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TILEC_BUILD", "build")
EXAMPLES = ROOT / "examples"
SIMULATOR = BUILD / "sim" / "libtilec_sim.so"

sys.path.insert(0, str(BUILD / "python"))


def example_file(name):
    """The file NAME.tile, in whichever folder of examples/ it is."""
    (path,) = EXAMPLES.rglob(f"{name}.tile")
    return path


def example(name):
    """The text of examples/NAME.tile, with the files that it imports in place."""
    source = (EXAMPLES / f"{name}.tile").read_text()
    return re.sub(r'import "(.*)";', lambda found: (EXAMPLES / found[1]).read_text(), source)
