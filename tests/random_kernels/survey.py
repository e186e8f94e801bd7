"""Compiles random kernels for sm_90a without running them, and counts those that ptxas serializes and those
that only sm_80 takes. Run it in tests/, as `python -m random_kernels.survey 0 200`."""

import argparse
import re
import sys
import warnings
from collections import Counter
from dataclasses import dataclass

from harness import Device, TilecError
from random_kernels import generate
from random_kernels.case import is_too_large
from random_kernels.shrink import shrink


@dataclass
class _Compiler:
    """Poses as a device, to be given a case's arguments."""

    arch: str
    form: str
    output: str | None = None

    def run(self, source, hints, options, **arguments):
        self.output = (
            Device("cuda", self.arch).kernel(source, None, hints, options).emit(self.form, **arguments)
        )


def compiled(case, arch, form="cuda"):
    """The output for the case's own arguments, or None if the kernel does not fit."""
    compiler = _Compiler(arch, form)
    try:
        case.run(compiler)
    except TilecError as error:
        if not is_too_large(error):
            raise
    return compiler.output


def _outcome(case):
    cuda = compiled(case, "sm_90a")
    if cuda is None:
        return "fault: refused, though sm_80 takes it" if compiled(case, "sm_80") else "does not fit"
    if "wgmma" not in cuda:
        return "no wgmma"
    log = compiled(case, "sm_90a", "ptxas-log")
    spills = ", spills" * bool(re.search(r"[1-9]\d* bytes spill stores", log))
    cause = re.search(r"\((C\d+)\)[^\n]*instructions are serialized", log)
    return f"fault: serialized ({cause[1]}){spills}" if cause else f"overlaps{spills}"


def _shrunk(case, outcome):
    def still_fails(smaller):
        try:
            return _outcome(smaller) == outcome
        except TilecError:  # what was dropped was needed
            return False

    return shrink(case, still_fails)


def main():
    parser = argparse.ArgumentParser(prog="python -m random_kernels.survey", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--shrink", action="store_true", help="show the first of each fault, cut down")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "(?s).*(spills|serialized)")
    counts = Counter()
    for seed in range(options.first, options.end):
        outcome = _outcome(generate(seed))
        counts[outcome] += 1
        if outcome.startswith("fault"):
            print(f"seed {seed}: {outcome}", flush=True)
            if options.shrink and counts[outcome] == 1:
                print(_shrunk(generate(seed), outcome), flush=True)
    print(*(f"{count:5} {outcome}" for outcome, count in counts.most_common()), sep="\n")
    return int(any(outcome.startswith("fault") for outcome in counts))


if __name__ == "__main__":
    sys.exit(main())
