"""The hints under which each kind of fault is sought. None of them may change a result."""

import pytest

HINTS = [
    {},
    {"copy": "direct", "warps": 1},
    {"copy": "direct", "warps": 8, "stages": 2},
    {"copy": "shared", "warps": 4, "stages": 1},
    {"copy": "ldgsts", "warps": 2, "stages": 2},
    {"copy": "ldgsts", "warps": 8, "stages": 5},
    {"copy": "tma", "warps": 4, "stages": 1},
    {"copy": "tma", "warps": 4, "stages": 3},
    {"copy": "tma", "warps": 8, "stages": 4},
]


def describe(hints):
    return "-".join(f"{name}={value}" for name, value in hints.items()) or "default"


each_hint = pytest.mark.parametrize("hints", HINTS, ids=describe)
