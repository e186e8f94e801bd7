"""The simulator has teeth: it reports each fault planted in a correct kernel, whatever the schedule."""

import re

import numpy as np
import pytest

from harness import direct_kernels
from harness.direct_kernels import ampere_matmul, cluster_sum, wgmma_layouts
from harness.raw_cuda import CudaError, launch

pytestmark = pytest.mark.no_asan

# Asynchronous work completes early, late or either way, while threads run depth first or at random.
SEEDS = range(6)


def hopper_matmul(edit):
    direct_kernels.hopper_matmul(edit, k=136)


def replacing(old, new=""):
    def edit(source):
        assert source.count(old) == 1, f"{old!r} occurs {source.count(old)} times"
        return source.replace(old, new)

    return edit


@pytest.mark.parametrize("kernel", [hopper_matmul, ampere_matmul, cluster_sum])
def test_correct_kernels_pass_under_every_schedule(kernel, monkeypatch):
    for seed in SEEDS:
        monkeypatch.setenv("TILEC_SIM_SEED", str(seed))
        kernel(str)


FAULTS = {
    "block barrier": (ampere_matmul, "sync_block();", "", "race: .*ldgsts"),
    "ldgsts wait": (ampere_matmul, "ldgsts_wait<1>", "ldgsts_wait<2>", "race: .*needs ldgsts_wait"),
    "ldgsts slot reused": (ampere_matmul, "STAGES = 3", "STAGES = 2", "race: .*ldgsts writes"),
    "ldgsts unguarded": (ampere_matmul, "row < k ? 8 : 0", "8", "outside every allocation"),
    "full wait": (
        hopper_matmul,
        "mbarrier_wait(FULL + 8 * stage, turn / STAGES % 2);",
        "",
        "race: .*TMA load",
    ),
    "empty wait": (
        hopper_matmul,
        "mbarrier_wait(EMPTY + 8 * stage, turn / STAGES % 2 ^ 1);",
        "",
        "race: this TMA load writes|more than its 1 arrivals",
    ),
    "empty parity": (hopper_matmul, "% 2 ^ 1", "% 2", "deadlock.*waiting for mbarrier"),
    "too many bytes": (
        hopper_matmul,
        "(full, STAGE_BYTES)",
        "(full, STAGE_BYTES + 16)",
        "deadlock.*lacks 0 of 1 arrivals and 16 bytes",
    ),
    "stage released early": (hopper_matmul, "wgmma_wait<1>", "wgmma_wait<2>", "race: .*needs wgmma_wait"),
    "accumulator read early": (
        hopper_matmul,
        "wgmma_wait<0>();",
        "",
        "read before wgmma_wait|needs wgmma_wait",
    ),
    "wgmma fence": (hopper_matmul, "wgmma_fence();", "", "needs a wgmma_fence"),
    "late register write": (
        wgmma_layouts,
        "wgmma_fence();",
        "wgmma_fence(); acc[5] = 0;",
        "written after the last wgmma_fence",
    ),
    "proxy fence": (hopper_matmul, "fence_async_shared();", "", "missing proxy fence: this TMA store"),
    "named barrier": (hopper_matmul, "sync_named(1 + group, 128); // the staging area is full", "", "race: "),
    "staging reused": (
        hopper_matmul,
        "tma_store_wait_read<0>(); // the previous tile",
        ";",
        "race: .*TMA store",
    ),
    "exit under a store": (
        hopper_matmul,
        "tma_store_wait_read<0>(); // the last tile",
        ";",
        "exits while a TMA",
    ),
    "exit under a signal": (hopper_matmul, "sync_cluster();", "", "has exited|may exit before a signal"),
    "init fence": (hopper_matmul, "mbarrier_fence_init();", "", "race: mbarrier .* no barrier after"),
    "register budget": (hopper_matmul, "<232>", "<240>", "deadlock.*registers"),
    "remote wait": (cluster_sum, "mbarrier_wait_cluster(EXCHANGED, 0);", "", "race: .*store_remote"),
    "cluster barrier": (cluster_sum, "wait_cluster();", "sync_block();", "mbarrier"),
    "overwritten mbarrier": (cluster_sum, "PARTS + 32,", "PARTS + 24,", "mbarrier"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_reported(fault, monkeypatch):
    kernel, old, new, report = FAULTS[fault]
    for seed in SEEDS[::2]:
        monkeypatch.setenv("TILEC_SIM_SEED", str(seed))
        with pytest.raises(CudaError, match=re.compile(report, re.DOTALL)):
            kernel(replacing(old, new))


@pytest.mark.parametrize(
    ("kernel", "old", "new"),
    [
        (hopper_matmul, "(chunk ^ line % 8)", "(chunk ^ line % 4)"),
        (hopper_matmul, "A_BYTES, 16, 1024, 128)", "A_BYTES, 16, 1024, 64)"),
        (ampere_matmul, "ldmatrix<4, true>", "ldmatrix<4, false>"),
    ],
)
def test_corrupt_layout_gives_a_wrong_result(kernel, old, new):
    with pytest.raises(AssertionError, match="Mismatched elements"):
        kernel(replacing(old, new))


def run_snippet(body, **options):
    x = np.zeros(256, np.int32)
    code = f'extern "C" __global__ void snippet(i32 *x) {{\n    int t = threadIdx.x;\n    {body}\n}}\n'
    launch(code, "snippet", x, shared=1024, **options)
    return x


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("x[t + 129] = 1;", "outside every allocation\n  that is byte 1024 of one of 1024 bytes"),
        ("i32 r[4]; load_global<4>(r, x + 2);", "misaligned: global address"),
        ("store_shared<1>(t * 16, &t);", "outside the block's 1024"),
        ("x[t] = 1; x[t + 128] = x[t ^ 64];", "race: .* global address"),
        ("store_shared<1>(t * 4, &t); shuffle(t, 0); load_shared<1>(&t, t * 4 ^ 4);", "race: .* shared byte"),
        ("if (t % 2) shuffle(t, 0); else sync_block();", "divergence"),
        (
            "if (t < 64) sync_named(1, 128); else sync_named(2, 128);",
            "named barrier 1: has 64 of 128 threads",
        ),
        ("x[t] = t * 0x2000000;", "signed multiplication overflows"),
        ("i32 r[4] = {}; x[t] = r[t % 8];", "outside an array of registers"),
        ("while (atomic_cas<scope_device>(x, 0, 1)) {}", "still running after 1 s"),
    ],
)
def test_fault_is_reported_with_its_line(body, report, monkeypatch):
    monkeypatch.setenv("TILEC_SIM_SECONDS", "1")
    with pytest.raises(CudaError, match=report) as failure:
        run_snippet(body)
    assert re.search(rf"line \d+: {re.escape(body)}", str(failure.value))


def test_shared_memory_starts_poisoned():
    assert (run_snippet("load_shared<1>(&t, 4 * t); x[threadIdx.x] = t;")[:128] == -1).all()


def test_the_seed_decides_the_order_of_threads(monkeypatch):
    def order(seed):
        monkeypatch.setenv("TILEC_SIM_SEED", str(seed))
        return run_snippet("x[t] = atomic_add<scope_device>(x + 255, 1);")[:128].tolist()

    assert order(1) == order(1) != order(2)
    assert sorted(order(1)) == list(range(128))


def test_sm_80_lacks_hopper_primitives():
    with pytest.raises(CudaError, match="elect_one needs sm_90"):
        run_snippet("elect_one();", arch="sm_80")
