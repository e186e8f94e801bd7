"""Arrays that tilec knows only through `__dlpack__`, and those on a second GPU, which the simulator has."""

import sys

import numpy as np
import pytest

import tilec
from harness import BUILD, ROOT, run_program, simulator_environment

SOURCE = """
kernel double(x: T[M, N]) -> (y: T[M, N]) grid M { store(y[bid(0)], [0], load(x[bid(0)], [0], [64]) * 2); }
kernel increment(x: mut T[N]) grid cdiv(N, 64) { store(x, [bid(0)], load(x, [bid(0)], [64]) + 1); }
kernel total(x: f32[N]) -> (y: f32[] = 0) grid 1 { atomic_add(y, [], sum(load(x, [0], [64]))); }
"""
X = np.arange(12, dtype=np.float32).reshape(3, 4)


class Foreign:
    def __init__(self, array, **forced):
        self.array, self.forced, self.streams = array, forced, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        self.streams.append(options["stream"])
        return self.array.__dlpack__(**options | self.forced)


class Old(Foreign):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


@pytest.fixture(scope="module")
def kernels():
    return tilec.compile(SOURCE)


@pytest.mark.parametrize("kind", [Foreign, Old])
def test_reading_and_writing(kernels, kind):
    x = X.copy()
    view = x[::-1, 1::2]
    references, foreign = sys.getrefcount(view), kind(view)
    np.testing.assert_array_equal(kernels.double(foreign), 2 * view, strict=True)
    tilec.synchronize(foreign)
    assert foreign.streams == [None]
    del foreign
    assert sys.getrefcount(view) == references
    kernels.increment(kind(x[:, 0]))
    assert x[:, 0].tolist() == [1, 5, 9]


def test_what_may_not_be_written(kernels):
    frozen = X.copy()
    frozen.flags.writeable = False
    np.testing.assert_array_equal(kernels.double(Foreign(frozen)), 2 * X)
    for output in Foreign(frozen), Foreign(X, copy=True):
        with pytest.raises(tilec.ArgumentError, match="y: the kernel writes this array, but it is read-only"):
            kernels.double(X, output)


def test_what_cannot_be_read(kernels):
    class Broken(Foreign):
        def __dlpack__(self, **options):
            return 7

    for array, message in [
        (Broken(X), "x: __dlpack__ gave 7"),
        (Foreign(X.astype(">f4")), "x: .*byte order"),
        (Foreign(X.astype(complex)), "x: no element type matches"),
    ]:
        with pytest.raises(tilec.ArgumentError, match=message):
            kernels.double(array)


@pytest.mark.no_asan
def test_jax(kernels, place, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    device = jax.devices(place)[0]
    x = jax.device_put(X, device)
    for dtype in "float32", "bfloat16", "int32":
        y = kernels.double((x + 1).astype(dtype))
        assert (type(y), y.dtype, y.device) == (type(x), dtype, device)
        assert (y - 2).tolist() == (2 * X).tolist()
    first, second = kernels.total(x[0]), kernels.total(x[1])
    assert (first.item(), second.item(), jax.numpy.zeros((), device=device).item()) == (6, 22, 0)
    with pytest.raises(tilec.ArgumentError, match="read-only"):
        kernels.increment(x[0])
    with pytest.raises(tilec.ArgumentError, match="x: "):
        jax.jit(lambda x: kernels.double(x))(x)


@pytest.mark.gpu
def test_streams(torch, kernels):
    x, y = torch.zeros(2, 3, 4, device="cuda")
    foreign = Foreign(x)
    kernels.double(foreign, Foreign(y))
    with pytest.raises(tilec.ArgumentError, match="pass the output y"):
        kernels.double(foreign)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        assert kernels.double(foreign, y) is y
        torch.cuda._sleep(200_000_000)  # unless the kernel waits for this stream, it sees zeros
        x.fill_(1)
        kernels.double(foreign, Foreign(y))
        assert y.unique().tolist() == [2]
    assert foreign.streams == [1, 1, stream.cuda_stream, 1]


ON_SECOND_GPU = """
import ctypes, os, sys
import numpy as np, tilec
from harness import memory
from tilec.arrays import LIBRARIES, Library

library, driver = ctypes.CDLL(tilec._native.__file__), ctypes.CDLL(os.environ["TILEC_CUDA_DRIVER"])

class OnSecond:
    pass

def state():
    flags, active, context = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(active))
    driver.cuCtxGetCurrent(ctypes.byref(context))
    return active.value, context.value

assert library.tilec_gpu_push(1) == 0
address = memory.allocate(memory.GPU_STREAM, 4)
library.tilec_gpu_pop()
LIBRARIES[OnSecond] = Library(lambda array: (address, 3, (1,), (1,), 1, True), None)
kernel = tilec.compile("kernel k(x: mut i32[N]) grid 1 { store(x, [0], 7); }").k
for expected in 0, 1:
    before = state()
    kernel(OnSecond())
    tilec.synchronize(OnSecond())
    assert state() == before and before[0] == expected, (before, state())
    library.tilec_gpu_select(0)
"""


@pytest.mark.no_asan
def test_a_call_on_the_second_gpu_leaves_the_first_alone():
    env = simulator_environment(TILEC_SIM_GPUS=2, PYTHONPATH=f"{BUILD / 'python'}:{ROOT / 'tests'}")
    run_program(sys.executable, "-c", ON_SECOND_GPU, env=env)
