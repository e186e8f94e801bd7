"""Writes frozen.json, answers.npz and records.txt with the released build: `freeze.py RELEASED_CHECKOUT`.

That checkout needs `make programs`. Run this only to add a case, and never with a later build.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cases
import numpy as np

RELEASED = Path(sys.argv[1]).resolve()
SIMULATOR = str(RELEASED / "build/sim/libtilec_sim.so")
SCRATCH = tempfile.TemporaryDirectory()
os.environ.update(TILEC_CUDA_DRIVER=SIMULATOR, TILEC_NVRTC=SIMULATOR, TILEC_CACHE_DIR=SCRATCH.name)
os.environ.setdefault("TILEC_SIM_CACHE", SCRATCH.name + "/simulator")
sys.path[:0] = [str(RELEASED / "build/python"), str(RELEASED / "tests")]

import tilec  # noqa: E402
from harness import memory, mirror  # noqa: E402

# Attributes are no part of a record's name. No kernel fits these, so the tuner runs only the defaults.
NO_CANDIDATES = "@tune(warps = [32], stages = [32], cluster = [16], occupancy = [32])\nkernel "


def command(line, folder=cases.FOLDER / "examples"):
    words = [RELEASED / "build/tilec", *line.split()]
    return subprocess.run(words, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def tune(case, outputs):
    source = re.sub(r"(?m)^@tune.*\n", "", cases.source_of(case))
    kernel = tilec.compile(re.sub(r"(?m)^kernel ", NO_CANDIDATES, source))[cases.kernel_name(case)]
    names = [parameter.name for parameter in kernel.parameters]
    named = dict(zip(names, cases.CASES[case], strict=False)) | dict(
        zip(names[::-1], outputs[::-1], strict=False)
    )
    arrays = {name: mirror.aligned(value) for name, value in named.items() if np.ndim(value)}
    copies = mirror.Mirror(memory.GPU_STREAM, arrays.values())
    kernel.tune(**named | {name: mirror.Mirrored(copies, array) for name, array in arrays.items()})


def main():
    answers, frozen = {}, {"python": cases.python_interface(tilec)}
    for case, arguments in cases.CASES.items():
        kernel = tilec.compile(cases.source_of(case))[cases.kernel_name(case)]
        outputs = cases.as_list(kernel(*arguments))
        tune(case, outputs)
        for i, output in enumerate(outputs):
            answers[f"{case} {i} {output.dtype}"] = (
                output.astype(np.float32) if output.dtype == cases.BF16 else output
            )
    for flags in cases.SPIN_FLAGS:
        assert "SPINS=1" in command(f"tune spin.tile {flags}")

    dump = command("compile matmul.tile --emit ir --dump-after all")
    frozen["passes"] = list(dict.fromkeys(re.findall(r"(?m)^// After (\w+)", dump)))
    frozen["explain"] = sorted(cases.fields(json.loads(command("explain matmul.tile --json"))))
    frozen["schedule"] = [
        entry["name"] for entry in json.loads(command("explain matmul.tile --json"))["schedule"]
    ]
    frozen["bench"] = sorted(cases.fields(json.loads(command("bench add.tile -D N=5 --json"))))
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(cases.FOLDER / "examples", folder, dirs_exist_ok=True)
        for line in cases.COMMANDS:
            command(line, folder)

    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in frozen.items())
    (cases.FOLDER / "frozen.json").write_text(f"{{\n{lines}\n}}\n")
    np.savez_compressed(cases.FOLDER / "answers.npz", **answers)
    records = sorted(Path(SCRATCH.name, "tuning").iterdir())
    (cases.FOLDER / "records.txt").write_text(
        "".join(f"== {path.name}\n{path.read_text()}" for path in records)
    )


main()
