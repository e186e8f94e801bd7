"""The calls that `freeze.py` made with the released build, and that the tests repeat."""

import functools
import inspect
import math
from pathlib import Path

import ml_dtypes
import numpy as np

FOLDER = Path(__file__).parent
BF16, F8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn


def integers(*shape, dtype=np.int32):
    """From -32 to 31, by a formula, since NumPy may change its generators."""
    i = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(sum(shape))
    return ((i * i * 2654435761 >> 13) % 64 - 32).astype(np.int64).reshape(shape).astype(dtype)


def floats(*shape, dtype=np.float32):
    return (integers(*shape) / 32).astype(dtype)


def bf16(*shape):
    return floats(*shape, dtype=BF16)


def i32(*values):
    return np.array(values, np.int32)


# By "file" or "file.kernel": the inputs and scalars.
CASES = {
    "add": (floats(50), floats(100)[::2]),
    "attention": (bf16(1, 2, 5, 64), bf16(1, 1, 9, 64), bf16(1, 1, 10, 64)[:, :, 1:]),
    "batched_matmul": (bf16(2, 5, 72), bf16(2, 72, 8)),
    "cross_entropy": (bf16(3, 50), np.array([0, 7, 49])),
    "cumsum": (floats(3, 20),),
    "dropout": (bf16(64), 0.25, 11),
    "fp8_matmul": (floats(5, 32, dtype=F8), floats(16, 32, dtype=F8).T, 0.5),
    "int4_matmul": (bf16(3, 128), integers(8, 16, dtype=np.uint32) * 0x1234567, bf16(8, 1)),
    "layer_norm": (floats(3, 20), floats(20), floats(21)[:20]),
    "layer_norm_backward": (floats(3, 20), floats(4, 20)[1:], floats(20)),
    "linear": (bf16(5, 72), bf16(8, 72), bf16(8)),
    "matmul": (bf16(5, 72), bf16(72, 16)),
    "moe_matmul": (bf16(2, 64), bf16(2, 8, 64), i32([0, 3] + [-1] * 126, [2, 1] + [-1] * 126), i32(1, 0)),
    "paged_attention": (bf16(1, 2, 32), bf16(3, 16, 1, 32), -bf16(3, 16, 1, 32), i32([2, 0]), i32(20)),
    "rms_norm": (floats(3, 20), floats(20)),
    "rope": (bf16(2, 3, 16), floats(2, 8), floats(3, 8)[1:]),
    "softmax": (floats(3, 20),),
    "split_k_matmul": (bf16(5, 200), bf16(200, 8)),
    "sqrt_ratio": (abs(floats(50)), abs(floats(51)[1:]) + 1),
    "stream": (floats(50), floats(51)[:50]),
    "sum": (floats(500),),
    "swiglu": (bf16(3, 16), bf16(4, 16)[1:]),
    "tf32_matmul": (floats(5, 40), floats(40, 8)),
    "transpose": (floats(5, 7),),
    "varlen_attention": (bf16(7, 1, 64), bf16(8, 1, 64)[1:], -bf16(7, 1, 64), i32(0, 3, 7), 4),
    "window_attention": (bf16(1, 1, 7, 64), bf16(1, 1, 8, 64)[:, :, 1:], -bf16(1, 1, 7, 64), 3),
    "language.statements": (floats(40),),
    "language.shapes": (floats(5, 6),),
    "language.folds": (floats(4, 8),),
    "language.floats": (floats(16),),
    "language.integers": (integers(16),),
}

# The records of spin.tile: for each, the flags of `tilec tune`.
SPIN_FLAGS = [
    "-D T=f32 -D M=3 -D N=100",
    "-D T=f16 -D M=1 -D N=5000 --hint warps=2 --hint copy=direct --arch sm_80",
]

# Between them, every flag of each command. They run in order, in one folder.
COMMANDS = [
    "--version",
    "--help",
    "run --help",
    "check language.tile -k statements -D PEAK=false --hint warps=2 --arch sm_80",
    "compile softmax.tile -D N=64 -DT=bf16 --align 4 --arch=sm_90 --line-info --dependent-launch -o out.cu",
    "compile matmul.tile --emit cuda --hint stages=2 --hint cluster=1 --hint occupancy=1 --hint copy=ldgsts",
    *(f"compile add.tile --emit {form} -o out" for form in ["ir", "ptx", "cubin", "c", "ptxas-log"]),
    "compile add.tile --emit ir --dump-after all -o -",
    "explain matmul.tile --align 8 --arch sm_86 --line-info --dependent-launch",
    "run add.tile -D N=5 --seed 3 --device cpu -o c=c.npy",
    "run add.tile a=c.npy b=c.npy --device cuda --check --tolerance 1e-6 --ignore-tuning",
    "run dropout.tile -D N=5 p=0.5 seed=2 --device auto --line-info --dependent-launch",
    "bench add.tile -D N=5 --seed 1 --ignore-tuning --json",
    "tune spin.tile -D T=f32 -D M=3 -D N=100 --seed 1",
]


@functools.cache
def source_of(case):
    return (FOLDER / "examples" / f"{case.partition('.')[0]}.tile").read_text()


def kernel_name(case):
    return case.rpartition(".")[2]


def as_list(outputs):
    return list(outputs) if isinstance(outputs, tuple) else [outputs]


def fields(value, path=""):
    """Each path in a JSON value, with the type of what it leads to."""
    if isinstance(value, dict):
        return {field for name, item in value.items() for field in fields(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    return {f"{path}: {type(value).__name__}"}


def python_interface(package):
    """Each public name, with the parameters of a function, the fields of a tuple or the bases of an error."""
    found = {}
    things = {name: getattr(package, name) for name in package.__all__}
    things |= {f"Kernel.{name}": getattr(package.Kernel, name) for name in dir(package.Kernel)}
    for name, thing in things.items():
        if "._" in name:
            continue
        if inspect.isfunction(thing):
            found[name] = [
                parameter.kind.name if "VAR" in parameter.kind.name else parameter.name
                for parameter in inspect.signature(thing).parameters.values()
            ]
        elif inspect.isclass(thing) and issubclass(thing, Exception):
            found[name] = [base.__name__ for base in thing.__mro__]
        else:
            found[name] = list(getattr(thing, "_fields", ()))
    return found
