"""Holds PTX to what `tilec explain` says about it."""

import re

COPY_INSTRUCTIONS = {
    "tma": r"cp\.async\.bulk(\.tensor\.\dd)?\.shared::\w+\.global",
    "ldgsts": r"cp\.async\.c[ag]\.shared",
    "ldg_sts": r"st\.shared|stmatrix",
    "direct": r"\bld\.(\w+\.)*global",
}
MMA_INSTRUCTIONS = {"wgmma": r"wgmma\.mma_async", "mma.sync": r"\bmma\.sync", "fma": r"fma\.rn"}


def check_claims(report, ptx):
    """Each claimed instruction is there, and no asynchronous copy or tensor-core instruction is unclaimed."""
    claims = {load["copy"] for load in report["loads"]} | {mma["instruction"] for mma in report["mmas"]}
    instructions = COPY_INSTRUCTIONS | MMA_INSTRUCTIONS
    found = {name for name, pattern in instructions.items() if re.search(pattern, ptx)}
    assert claims <= found
    assert found & {"tma", "ldgsts", "wgmma", "mma.sync"} <= claims
    assert "ldg_sts" not in claims or "direct" in found
    assert all(load["reason"] for load in report["loads"])
