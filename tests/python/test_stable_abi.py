"""One build of the extension module serves every Python from 3.10 on, whichever one built it."""

import shutil
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, real_environment, run_program

pytestmark = pytest.mark.no_asan

# It has no array library to use.
PROGRAM = """
import pickle, tilec
module = tilec.compile('kernel say(n: i32) const BY = 1 grid 1 { print(n * BY); }')
pickle.loads(pickle.dumps(module)).say(3, BY=2)
print(module.say.explain()["kernel"])
"""


def installed_headers():
    """The folder of headers and the interpreter of each minor version that is installed like this one."""
    prefixes = [*Path(sys.base_prefix).parent.iterdir(), Path(sys.base_prefix)]
    headers = (header.parent for prefix in prefixes for header in prefix.glob("include/python3.1?/Python.h"))
    found = {folder.name: (folder, folder.parents[1] / "bin" / folder.name) for folder in headers}
    return [found[name] for name in sorted(found) if found[name][1].exists()]


def test_built_with_the_newest_it_runs_on_all(tmp_path):
    pythons = installed_headers()
    if len(pythons) < 2:
        pytest.skip("needs two versions of Python")
    package = shutil.copytree(ROOT / "python/tilec", tmp_path / "tilec")
    flags = "-shared", "-fPIC", "-fvisibility=hidden", f"-I{ROOT}", f"-I{ROOT}/runtime", f"-I{pythons[-1][0]}"
    sources = *(ROOT / "python/native").glob("*.c"), BUILD / "libtilec.a"
    run_program("cc", *flags, *sources, "-lm", "-o", package / "_native.abi3.so")
    for _, python in pythons:
        assert (
            run_program(python, "-c", PROGRAM, env=real_environment(PYTHONPATH=tmp_path)).stdout == "6\nsay\n"
        )
