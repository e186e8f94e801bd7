"""The simulator notices a spoiled barrier, wait, fence or swizzle in the compiler's own output."""

import re

import pytest

from harness import ROOT, run_cli, simulator_environment

pytestmark = pytest.mark.no_asan

SIZES = {
    "matmul": ["M=256", "N=512", "K=384"],
    "softmax": ["M=3", "N=4000"],
    "tf32_matmul": ["M=128", "N=256", "K=256"],
}
MISMATCH = "differs from the interpreter"


def run_checked(name, arch, status, edit=""):
    sizes = [word for size in SIZES[name] for word in ("-D", size)]
    flags = ["--device", "cuda", "--arch", arch, "--check", *sizes]
    environment = simulator_environment(TILEC_SIM_EDIT=edit, TILEC_SIM_SMS=2)
    return run_cli("run", ROOT / "examples" / f"{name}.tile", *flags, env=environment, status=status).stderr


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("name", SIZES)
def test_unspoiled_kernel_passes(name, arch):
    assert "matches the interpreter" in run_checked(name, arch, status=0)


@pytest.mark.parametrize(
    ("name", "arch", "edit", "report"),
    [
        ("softmax", "sm_90a", "sync_block();=>;", "race: .* shared byte"),
        ("matmul", "sm_80", "sync_block();=>;", "race: .* shared byte"),
        ("matmul", "sm_80", "ldgsts_wait<=>ldgsts_wait<1 + ", "needs ldgsts_wait"),
        ("matmul", "sm_80", "ldmatrix<4, true>=>ldmatrix<4, false>", MISMATCH),
        ("matmul", "sm_80", ") ^ (=>) | (", f"{MISMATCH}|race: "),
        ("matmul", "sm_90a", "mbarrier_wait(full=>void(0), (full", "needs mbarrier_wait"),
        ("matmul", "sm_90a", "mbarrier_wait(empty=>void(0), (empty", "race: this TMA load|more than its"),
        ("matmul", "sm_90a", "wgmma_wait<=>wgmma_wait<1 + ", "wgmma_wait"),
        ("matmul", "sm_90a", "tma_store_wait_read<=>tma_store_wait_read<1 + ", "needs tma_store_wait_read"),
        ("matmul", "sm_90a", "fence_async_shared();=>;", "missing proxy fence"),
        ("tf32_matmul", "sm_90a", "fence_async_shared(), release=>release", "missing proxy fence"),
        ("matmul", "sm_90a", "== 128 ? 1=>== 128 ? 2", f"{MISMATCH}|race: this wgmma"),
    ],
)
def test_spoiled_kernel_fails(name, arch, edit, report):
    errors = run_checked(name, arch, status=1, edit=edit)
    assert re.search(report, errors), errors
