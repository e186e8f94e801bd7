"""The harness itself: what it mirrors, and that its guard bands work."""

import numpy as np
import pytest

from harness import SENTINEL, aligned, memory, mirror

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
