"""What a kernel does before it waits for the previous one."""

import re

import numpy as np
import pytest

from harness import emit

MATVEC = """
kernel matvec(x: f32[S, K], w: f32[N, K], steps: i32[1]) -> (y: f32[S, N])
    const TK = 1024
    grid cdiv(N, 8), S
{
    var acc = zeros([8], f32);
    for k in 1..steps[0] {
        acc += sum(load(x, [bid(1), k], [1, TK]) * load(w, [bid(0), k], [8, TK]), axis = 1);
    }
    store(y[bid(1)], [bid(0)], acc);
}
"""


def around_the_wait(*flags):
    text = emit(MATVEC, "cuda", "--arch", "sm_90a", "--dependent-launch", "-DN=64", "-DK=4096", *flags)
    return text[text.index('extern "C"') :].split("wait_for_previous_kernel();")


@pytest.mark.parametrize("copy", ["direct", "tma"])
def test_a_loop_is_prefetched_and_nothing_is_loaded(copy):
    before, _ = around_the_wait("-DS=1", f"--hint=copy={copy}")
    own, shared = before.split("if (blockIdx.x == 0u)")
    assert re.findall(r"prefetch_to_l2\((\w+)", own) == ["w"]
    assert re.findall(r"prefetch_to_l2\((\w+)", shared) == ["x"]
    assert not re.search(r"\b(load_|tma_load|ldgsts)", before)


@pytest.mark.parametrize(("rows", "streamed"), [(1, ["w"]), (2, [])])
def test_only_what_no_other_block_reads_leaves_the_cache_first(rows, streamed):
    _, after = around_the_wait(f"-DS={rows}", "--hint=copy=direct")
    assert re.findall(r"load_\w+<\d+, true>\(\S+ (\w+)", after) == streamed


@pytest.mark.parametrize("steps", [0, 3])
def test_prefetches_change_no_result(device, steps):
    x, w = np.random.default_rng(0).integers(-3, 4, (2, 20, 2052)).astype(np.float32)
    y = device.run(MATVEC, x[:1], w, np.int32([steps]), options={"dependent_launch": True})
    np.testing.assert_array_equal(y, x[:1, 1024:] @ w[:, 1024:].T if steps else 0)
