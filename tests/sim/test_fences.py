"""Fences and atomics order accesses on the simulator as they do on a GPU, and no further."""

import numpy as np
import pytest

from harness import run_cli, simulator_environment
from harness.raw_cuda import CudaError, launch

pytestmark = pytest.mark.no_asan

# With more blocks than a GPU has multiprocessors, four of these share a block of threads, a warp each.
LOCK = """
kernel locked_sum(x: f32[M, 64]) -> (y: f32[64] = 0) scratch lock: i32[1] = 0 grid M {
    let row = load(x[bid(0)], [0], [64]);
    while atomic_cas(lock, [0], 0, 1) != 0 { }
    store(y, [0], load(y, [0], [64]) + row);
    atomic_store(lock, [0], 0);
}
"""
LAST_BLOCK = """
kernel total(x: i32[M, 32]) -> (y: i32[1]) scratch parts: i32[M], done: i32[1] = 0 grid M {
    store(parts, [bid(0)], sum(load(x[bid(0)], [0], [32])));
    if atomic_add(done, [0], 1, order = acq_rel) == M - 1 {
        store(y, [0], sum(load(parts, [0], [256])));
    }
}
"""


@pytest.mark.parametrize("source", [LOCK, LAST_BLOCK], ids=["lock", "last block"])
def test_blocks_that_share_a_block_of_threads_may_synchronize(source, tmp_path):
    (tmp_path / "k.tile").write_text(source)
    for seed in range(6):
        flags = ["--device", "cuda", "--check", "-D", "M=133"]
        result = run_cli("run", tmp_path / "k.tile", *flags, env=simulator_environment(TILEC_SIM_SEED=seed))
        assert "matches the interpreter" in result.stderr


# Thread 0 of block 0 writes x[0], and thread 32 reads it. The news goes by x[1], or through block 1 and x[2].
MESSAGE = """
extern "C" __global__ void message(i32 *x) {
    int t = threadIdx.x, flag = gridDim.x;
    if (blockIdx.x == 0 && t == 0) {
        x[0] = 7;
        fence<scope_device>(); // release
        atomic_store<scope_device>(x + 1, 1);
    } else if (blockIdx.x == 0 && t == 32) {
        while (!atomic_load<scope_device>(x + flag)) {}
        fence<scope_device>(); // acquire
        x[3] = x[0];
    } else if (blockIdx.x == 1 && t == 0) {
        while (!atomic_load<scope_device>(x + 1)) {}
        fence<scope_device>(); // relay
        atomic_store<scope_device>(x + 2, 1);
    }
}
"""


def send(code, blocks):
    x = np.zeros(4, np.int32)
    launch(code, "message", x, blocks=blocks)
    return x[3]


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_release_and_an_acquire_order_accesses(blocks):
    assert send(MESSAGE, blocks) == 7


@pytest.mark.parametrize(
    ("blocks", "old", "new"),
    [
        (1, "fence<scope_device>(); // release", ""),
        (1, "fence<scope_device>(); // acquire", ""),
        (1, "fence<scope_device>(); // release", "fence<scope_device>(); x[0] = 7;"),
        (2, "fence<scope_device>(); // relay", ""),
        (2, "fence<scope_device>(); // relay", "fence<scope_block>();"),
    ],
    ids=["no release", "no acquire", "write after the release", "no relay", "narrow relay"],
)
def test_a_broken_chain_is_a_race(blocks, old, new):
    with pytest.raises(CudaError, match="race: this load reads global address"):
        send(MESSAGE.replace(old, new), blocks)
