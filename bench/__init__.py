"""Measures tilec beside its peers on a GPU: see `python3 -m bench --help`."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("TILEC_BUILD", "build")
PUBLISHED = ROOT / "bench/published.json"  # the run that the documentation shows
