"""Shows, runs and shrinks random kernels. Each runs in a process of its own, so a crash is just a failure."""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path

from harness import Device, TilecError, programs
from random_kernels import generate
from random_kernels.case import find_fault, is_too_large
from random_kernels.shrink import shrink

_SECONDS = 120


def _judge(case, device, connection):
    try:
        verdict = find_fault(case, device)
    except (TilecError, AssertionError) as error:
        verdict = "too large" if is_too_large(error) else str(error)
    connection.send(verdict)


def _verdict(case, device):
    """None if all is well, else what went wrong."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=_judge, args=(case, device, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(_SECONDS) else "no end in sight"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def _kind_of(verdict):
    """What stays the same about a failure while its kernel shrinks."""
    first_line = (verdict or "none").splitlines()[0]
    return "differs" if "elements differ" in first_line else re.sub(r"\w*\d\w*", "", first_line)


def _shrunk(case, device, verdict):
    return shrink(case, lambda smaller: _kind_of(_verdict(smaller, device)) == _kind_of(verdict))


def main():
    parser = argparse.ArgumentParser(prog="python -m random_kernels", description=__doc__)
    parser.add_argument("seeds", nargs="+", help="each a number, or FIRST..END")
    parser.add_argument(
        "--device", help="such as sim-sm_90a or cuda-sm_80; without it, kernels are only shown"
    )
    parser.add_argument("--shrink", action="store_true", help="cut each failing kernel down, and show it")
    options = parser.parse_args()
    spans = [[int(end) for end in word.split("..")] for word in options.seeds]
    seeds = [seed for span in spans for seed in (range(*span) if len(span) == 2 else span)]
    if not options.device:
        print(*map(generate, seeds), sep="\n")
        return 0
    device, failures, too_large = Device(*options.device.split("-")), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        programs.use_scratch_folder(Path(folder))
        os.environ.update(
            programs.simulator_environment() if device.kind == "sim" else programs.real_environment()
        )
        for seed in seeds:
            verdict = _verdict(generate(seed), device)
            too_large += verdict == "too large"
            if verdict not in (None, "too large"):
                failures += 1
                print(f"seed {seed}: {verdict}", flush=True)
                if options.shrink:
                    print(_shrunk(generate(seed), device, verdict), flush=True)
    print(f"{len(seeds)} kernels: {failures} failed, {too_large} did not fit")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
