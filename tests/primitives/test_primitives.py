"""The device primitives, in kernels written without the compiler.

On a GPU these confirm the primitives. Passing on both confirms that the simulator is true to the hardware.
"""

import re

import numpy as np
import pytest

from harness import direct_kernels
from harness.devices import COMPILED
from harness.raw_cuda import TensorMap, launch, ptxas_log, with_primitives

pytestmark = pytest.mark.timeout(30)

on_hopper = pytest.mark.parametrize(
    "hopper", [device for device in COMPILED if device.arch == "sm_90a"], ids=str
)


@on_hopper
def test_warp_specialized_matmul(hopper):
    direct_kernels.hopper_matmul()
    direct_kernels.hopper_matmul(m=512, n=256, k=64, blocks=4)


def test_pipelined_mma_sync(compiled):
    direct_kernels.ampere_matmul(arch=compiled.arch)


@on_hopper
def test_distributed_shared_memory(hopper):
    direct_kernels.cluster_sum()


@on_hopper
@pytest.mark.parametrize("mn_major", [False, True])
@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
def test_wgmma_reads_what_tma_writes(hopper, swizzle, mn_major):
    direct_kernels.wgmma_layouts(swizzle=swizzle, mn_major=mn_major)


@on_hopper
@pytest.mark.parametrize("element", direct_kernels.ELEMENTS)
def test_wgmma_takes_each_type_from_registers(hopper, element):
    direct_kernels.wgmma_layouts(element=element, a_in_registers=True)


@on_hopper
def test_tma_pads_loads_and_clips_stores(hopper):
    code = """
    extern "C" __global__ void
    copy(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap y) {
        mbarrier_init(1024, 1);
        mbarrier_fence_init();
        mbarrier_expect(1024, 2 * 4 * 32);
        tma_load_3d(0, &x, 1024, -4, 2, -1);
        mbarrier_wait(1024, 0);
        tma_store_3d(&y, 0, 0, 1, 0);
        tma_store_commit();
        tma_store_wait<0>();
    }"""
    x, y = np.arange(1, 65, dtype=np.int32).reshape(2, 4, 8), np.full((2, 4, 8), -1, np.int32)
    expected = y.copy()
    expected[:, 1:] = np.pad(x, 4)[3:5, 6:9, :8]
    launch(code, "copy", TensorMap(x, (2, 4, 8)), TensorMap(y, (2, 4, 8)), threads=1, shared=1032)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("element", ["f16", "bf16", "f32"])
def test_vector_reductions_add_each_element_once(compiled, element):
    code = """
    extern "C" __global__ void add(const T *x, T *y) {
        T regs[8];
        for (int i = 0; i < 8; i++)
            regs[i] = x[i];
        reduce_add<scope_device, 8>(y, regs);
        reduce_add<scope_device, 2>(y + 8, regs);
        reduce_add<scope_system, 2>(y + 10, regs);
    }"""
    x = np.arange(1, 9).astype(direct_kernels.ELEMENTS.get(element, np.float32))
    y = np.zeros(12, x.dtype)
    launch(f"using T = {element};" + code, "add", x, y, blocks=2, threads=8, arch=compiled.arch)
    assert y.tolist() == [16 * value for value in (1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 1, 2)]


def test_float_extremes_prefer_nan_and_order_the_zeros(compiled):
    code = """
    extern "C" __global__ void extremes(const f32 *x, f32 *low, f32 *high) {
        atomic_min<scope_device>(low + blockIdx.x, x[blockIdx.x * 3 + threadIdx.x]);
        atomic_max<scope_device>(high + blockIdx.x, x[blockIdx.x * 3 + threadIdx.x]);
    }"""
    x = np.array([[-2, 5, -7], [0.0, -0.0, 0.0], [-0.0, 0.0, -0.0], [1, np.nan, np.inf]], np.float32)
    low, high = x[:, 0].copy(), x[:, 0].copy()
    launch(code, "extremes", x, low, high, blocks=4, threads=3, arch=compiled.arch)
    assert str(low.tolist()) == "[-7.0, -0.0, -0.0, nan]"
    assert str(high.tolist()) == "[5.0, 0.0, 0.0, nan]"


@pytest.mark.no_asan
@pytest.mark.parametrize("arch", [80, 89, 90, 100, 120])
def test_every_primitive_compiles_to_registers_only(arch):
    log = ptxas_log((direct_kernels.FOLDER / "every_primitive.cu").read_text(), arch)
    frames = re.findall(r"(\d+) bytes stack frame", log)
    assert len(frames) >= 3, log
    assert set(frames) == {"0"}, log


@pytest.mark.no_asan
def test_wgmma_is_not_serialized():
    log = ptxas_log((direct_kernels.FOLDER / "hopper_matmul.cu").read_text(), 90)
    assert " 0 bytes spill stores" in log
    assert "C75" not in log


def test_only_what_is_mentioned_is_printed_after_what_it_needs():
    text = with_primitives(
        'sync_named(1, 32); // sync_warp\n"ldgsts \\" fence"; /* pin */ mbarrier_arrive(0);'
    )
    assert all(f" {name}(" not in text for name in ("sync_warp", "ldgsts", "fence", "pin", "sync_block"))
    order = ["unsigned u32;", " shared_memory[]", "u32 shared_address(", "void mbarrier_arrive("]
    assert sorted(order, key=text.index) == order
    assert text.count("void sync_named(") == 1


@pytest.mark.parametrize(
    "name",
    ["wgmma_m64n12k16_f32_f16_ss", "wgmma_m64n264k16_f32_f16_ss", "mma_m16n8k16_f32_tf32", "mma_m16n8k"],
)
def test_no_primitive_is_written_for_an_instruction_that_does_not_exist(name):
    assert with_primitives(name) == name
