"""The harness itself: what it mirrors, that its guard bands work, and which tests it leaves out."""

import sys

import numpy as np
import pytest

from harness import ROOT, SENTINEL, aligned, memory, mirror, real_environment, run_program

SHIFT = """
kernel shift(x: i32[N], y: mut i32[N]) -> (unwritten: u8[3]) grid 1 {
    for i in 0..N { store(y, [i], x[i] + 1); }
}
"""


@pytest.mark.sanitize
def test_overlapping_reversed_views_share_memory(device):
    buffer = np.zeros(12, np.int32)
    unwritten = device.run(SHIFT, buffer[10:0:-2], buffer[8::-2])
    assert buffer.tolist() == [5, 0, 4, 0, 3, 0, 2, 0, 1, 0, 0, 0]
    assert unwritten.tolist() == [SENTINEL] * 3


@pytest.mark.parametrize("offset", [0, 2, 16, 250])
def test_alignment_is_kept(offset):
    array = aligned(np.ones(5, np.int16), offset)
    copy = mirror.Mirror(memory.CPU_STREAM, [array])
    assert copy.translate(array.ctypes.data) % 256 == offset
    copy.free()


@pytest.mark.parametrize(("distance", "side"), [(-1, "before"), (5, "after")])
def test_a_stray_write_is_found(distance, side):
    output, zero = mirror.new_output(0, (5,)), np.zeros(1, np.uint8)
    copy = mirror.Mirror(memory.CPU_STREAM, [output])
    memory.copy(memory.CPU_STREAM, copy.translate(output.ctypes.data) + distance, zero.ctypes.data, 1)
    with pytest.raises(AssertionError, match=f"1 bytes, from 0 {side}"):
        copy.copy_back()
    copy.free()


def run_tests(folder, source, *flags, status=0):
    """Runs a file of tests under this suite's conftest.py."""
    (folder / "test_it.py").write_text(f"import pytest\nfrom harness import skips\n{source}")
    command = [sys.executable, "-m", "pytest", "-p", "conftest", "-q", "-p", "no:cacheprovider", *flags]
    environment = real_environment(PYTHONPATH=ROOT / "tests")
    return run_program(*command, cwd=folder, env=environment, status=status).stdout


@pytest.mark.no_asan
def test_thinning_keeps_a_case_of_every_test_on_each_simulated_target(tmp_path):
    source = """
@pytest.mark.sim_every(50)
def test_one(compiled): pass

@pytest.mark.sim_every(4)
@pytest.mark.parametrize("n", range(12))
def test_many(compiled, n): pass
"""
    listed = run_tests(tmp_path, source, "--collect-only")
    for target in "sim-sm_80", "sim-sm_90a":
        assert (listed.count(f"test_one[{target}"), listed.count(f"test_many[{target}")) == (1, 3)


@pytest.mark.no_asan
@pytest.mark.parametrize(
    ("reason", "count", "complaint"),
    [
        ("skips.NO_GPU", 30, ""),
        ("skips.TOO_LARGE", 4, ""),
        ("skips.TOO_LARGE", 5, "skipped 5 of 30 kernels"),
        ("'no tool'", 9, "9 tests that need no GPU were skipped"),
    ],
)
def test_skips_have_a_ceiling(tmp_path, reason, count, complaint):
    source = f"""
@pytest.mark.parametrize("n", range(30))
def test_it(n):
    if n < {count}: pytest.skip({reason})
"""
    assert complaint in run_tests(tmp_path, source, status=int(bool(complaint)))
