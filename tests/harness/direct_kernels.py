"""Runs the kernels in tests/primitives, which are written on the device primitives, and checks their results.

Each function takes an `edit` of the source, with which the simulator's tests plant faults.
"""

import ml_dtypes
import numpy as np

from harness.paths import ROOT
from harness.raw_cuda import TensorMap, launch

FOLDER = ROOT / "tests" / "primitives"
ELEMENTS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "u8": np.uint8,
}


def _source(name, edit):
    return edit((FOLDER / f"{name}.cu").read_text())


def _small_integers(element, *shape):
    values = np.random.default_rng(shape).integers(0 if element == "u8" else -3, 4, shape)
    return values.astype(np.float32).astype(ELEMENTS[element])


def _product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def hopper_matmul(edit=str, m=256, n=504, k=200, blocks=2):
    a, b = _small_integers("bf16", m, k), _small_integers("bf16", n, k)
    c = np.zeros((m, n), a.dtype)
    maps = TensorMap(a, (128, 64), 128), TensorMap(b, (128, 64), 128), TensorMap(c, (64, 64), 128)
    launch(
        _source("hopper_matmul", edit), "matmul", *maps, m, n, k, blocks=blocks, threads=384, shared=213040
    )
    np.testing.assert_array_equal(c.astype(np.float32), _product(a, b.T).astype(c.dtype).astype(np.float32))


def ampere_matmul(edit=str, arch="sm_80", k=104):
    a, b, c = _small_integers("f16", 64, k), _small_integers("f16", k, 32), np.zeros((64, 32), np.float32)
    launch(_source("ampere_matmul", edit), "matmul", a, b, c, k, shared=9216, arch=arch)
    np.testing.assert_array_equal(c, _product(a, b))


def cluster_sum(edit=str):
    x, y = _small_integers("tf32", 3, 256), np.zeros((3, 256), np.float32)
    launch(_source("cluster_sum", edit), "sum", x, y, blocks=12, threads=64, shared=304)
    np.testing.assert_array_equal(y, np.broadcast_to(x.sum(axis=1, keepdims=True), y.shape))


def wgmma_layouts(edit=str, element="bf16", swizzle=128, mn_major=False, a_in_registers=False):
    size = np.dtype(ELEMENTS[element]).itemsize
    total, total_type = ("i32", np.int32) if element in ("i8", "u8") else ("f32", np.float32)
    wgmma = f"wgmma_m64n128k{32 // size}_{total}_{element}"
    settings = (
        f"using T = {element};\nusing Sum = {total};\nconstexpr int SWIZZLE = {swizzle};\n"
        f"constexpr bool MN_MAJOR = {mn_major:d}, A_IN_REGISTERS = {a_in_registers:d};\n"
        f"#define WGMMA_SS {wgmma}_ss\n#define WGMMA_RS {wgmma}_rs\n"
    )
    a, b = _small_integers(element, 64, 128 // size), _small_integers(element, 128, 128 // size)
    stored = [np.ascontiguousarray(x.T) if mn_major else x for x in (a, b)]
    maps = [TensorMap(x, (len(x), (swizzle or 16) // size), swizzle) for x in stored]
    c = np.zeros((64, 128), total_type)
    launch(settings + _source("wgmma_layouts", edit), "product", *maps, a, c, shared=192 * 128 + 8)
    np.testing.assert_array_equal(c, _product(a, b.T))
