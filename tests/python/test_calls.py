"""The Python package on NumPy arrays."""

import copy
import gc
import pickle
import shutil
import signal
import sys
import threading
import time

import ml_dtypes
import numpy as np
import pytest

import tilec
from harness import BUILD, EXAMPLES, real_environment, run_program

SOURCE = """
kernel axpy(x: T[N], y: mut T[N], a: f32 = 2) const TILE = 8 grid cdiv(N, TILE) {
    let i = bid(0);
    store(y, [i], (a * load(x, [i], [TILE]) + load(y, [i], [TILE])) as T);
}
kernel extremes(x: T[N]) -> (low: T[1], high: T[1]) grid 1 {
    store(low, [0], min(load(x, [0], [8], pad = highest(T))));
    store(high, [0], max(load(x, [0], [8], pad = lowest(T))));
}
kernel constant() -> (y: T[N]) const T = f32, VALUE = 0 grid N { store(y, [bid(0)], VALUE as T); }
kernel echo(value: u64) -> (y: u64[1]) grid 1 { store(y, [0], value); }
kernel class(x: i32[1]) grid 1 { print("x =", x[0]); assert(x[0] > 0, "x is not positive"); }
"""
X = np.arange(5, dtype=np.float32)


@pytest.fixture(scope="module")
def kernels():
    return tilec.compile(SOURCE)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_matmul(dtype):
    matmul = tilec.load(EXAMPLES / "matmul.tile").matmul
    a, b = np.random.default_rng(0).integers(-2, 3, (2, 20, 20)).astype(dtype)
    expected = (a.astype(np.float32).T @ b.astype(np.float32)[::-1]).astype(dtype)
    np.testing.assert_array_equal(matmul(a.T, b[::-1]), expected, strict=True)
    c = np.zeros_like(expected)
    assert matmul(a.T, b=b[::-1], c=c, TM=16) is c
    np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize(
    "a", [3, 3.0, np.float32(3), np.int8(3), ml_dtypes.bfloat16(3), np.array(3)], ids=repr
)
def test_scalars(kernels, a):
    y = X.copy()
    assert kernels.axpy(X, y, a) is None
    kernels.axpy(X, y, a=None)
    np.testing.assert_array_equal(y, 6 * X)


def test_the_largest_integer(kernels):
    assert kernels.echo(2**64 - 1) == [2**64 - 1]


def test_outputs_follow_each_change_of_the_arguments():
    grow = tilec.compile("kernel grow(x: T[N], more: i32 = 0) -> (y: T[N + more]) grid 1 {}").grow
    calls = [(X,), (X,), (X[:2],), (X[:2], 1), (X[:2], 2), (X[:2].astype(int), 2), (X,)]
    assert [(y.size, y.itemsize) for y in (grow(*args) for args in calls)] == [
        (5, 4), (5, 4), (2, 4), (3, 4), (4, 4), (4, 8), (5, 4),
    ]  # fmt: skip


def test_several_outputs(kernels):
    high = np.zeros(1, np.float32)
    result = kernels.extremes(X - 1, high=high)
    assert result == ([-1], [3])
    assert result[1] is high


@pytest.mark.parametrize(
    "dtype", ["bf16", "bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)], ids=repr
)
def test_spellings_of_a_type(kernels, dtype):
    expected = np.full(3, 7, ml_dtypes.bfloat16)
    np.testing.assert_array_equal(kernels.constant(N=3, T=dtype, VALUE=7), expected, strict=True)


def test_constants_that_python_calls_equal_stay_apart(kernels):
    for zero in 0.0, -0.0, np.float32(0.0), np.float32(-0.0):
        assert np.signbit(kernels.constant(N=1, VALUE=zero)) == np.signbit(zero)
    assert kernels.constant(N=1, T="u8", VALUE=256) == [0]
    assert kernels.constant(N=1, T="u8", VALUE=256.0) == [255]
    changing = np.array([1])
    assert kernels.constant(N=1, VALUE=changing) == [1]
    changing += 1
    assert kernels.constant(N=1, VALUE=changing) == [2]


def test_with_methods_leave_the_kernel_alone(kernels):
    fives = kernels.constant.with_constants(N=2, VALUE=5)
    assert fives().tolist() == [5, 5]
    assert fives(VALUE=6).tolist() == [6, 6]
    assert fives.with_constants(VALUE=None)().tolist() == [0, 0]
    assert kernels.constant(N=1) == [0]


def test_a_module_lists_its_kernels(kernels):
    assert list(kernels) == ["axpy", "extremes", "constant", "echo", "class"]
    assert kernels["axpy"] is kernels.axpy
    assert kernels.axpy.parameters == (
        ("x", "input", 1, "T", False),
        ("y", "mutable", 1, "T", False),
        ("a", "scalar", 0, "f32", True),
    )
    with pytest.raises(AttributeError, match="no kernel called axpi; it has axpy, "):
        _ = kernels.axpi
    with pytest.raises(KeyError, match="no kernel called axpi"):
        kernels["axpi"]


def test_a_kernel_outlives_its_module_and_can_be_copied():
    echo = copy.deepcopy(tilec.compile(SOURCE)).echo
    gc.collect()
    assert echo(3) == [3]


def test_print_and_assert(kernels, capsys):
    with pytest.raises(tilec.KernelAssertionError, match=r"<string>:12:\d+: error: .*x is not positive"):
        kernels["class"](np.array([-4], np.int32))
    assert capsys.readouterr().out == "x = -4\n"
    kernels["class"](np.array([4], np.int32))


@pytest.mark.parametrize(
    ("args", "named", "message"),
    [
        ((X,), {}, "axpy: the argument y is missing"),
        ((X, X, 1, 2), {}, "axpy takes 3 arguments, but 4 were given"),
        ((X, X), {"x": X}, "x is given twice"),
        (([1.0], X), {}, "x: expected a NumPy, PyTorch or CuPy array, got list"),
        ((X, X, "2"), {}, "a: expected a number"),
        ((X, X, X), {}, "a: expected a number"),
        ((X, X, 2**64), {}, "does not fit in 64 bits"),
        ((X, X[:4]), {}, "N"),
        ((X, X.astype(np.float64)), {}, "f64"),
        ((X.astype(complex), X), {}, "x: complex128 is not an element type"),
        ((X.astype(">f4"), X), {}, "byte order"),
        ((np.zeros(5, "f4,i1")["f0"], X), {}, "x: a stride of 5 bytes"),
        ((np.zeros((1,) * 9), X), {}, "rank 9"),
        (
            (X, np.frombuffer(bytes(20), np.float32)),
            {},
            "y: the kernel writes this array, but it is read-only",
        ),
        ((X, X), {"TILF": 4}, "TILE"),
        ((X, X), {"T": "float"}, "T: float is not an element type"),
        ((X, X), {"TILE": [4]}, "TILE: expected a number"),
    ],
)
def test_wrong_arguments(kernels, args, named, message):
    with pytest.raises(tilec.ArgumentError, match=message):
        kernels.axpy(*args, **named)


def test_wrong_settings(kernels):
    with pytest.raises(tilec.ArgumentError, match="no hint 'stage'"):
        kernels.axpy.with_hints(stage=3)
    with pytest.raises(tilec.ArgumentError, match="sm_90a"):
        kernels.axpy.with_options(arch="hopper")
    with pytest.raises(tilec.ArgumentError, match="unknown format"):
        kernels.axpy.emit("sass")


def test_errors_in_the_source():
    source = "kernel k() grid 1 { let x = y; }"
    with pytest.raises(tilec.CompileError, match=r"^bad.tile:1:29: error: "):
        tilec.compile(source, name="bad.tile")
    unchecked = tilec.compile(source, check=False)
    with pytest.raises(tilec.CompileError):
        unchecked.k()
    with pytest.raises(FileNotFoundError):
        tilec.load("absent.tile")


def test_explain_follows_hints_options_and_arrays():
    matmul = tilec.load(EXAMPLES / "matmul.tile").matmul.with_options(arch="sm_90a")

    def copies(report):
        return [load["copy"] for load in report["loads"]]

    assert copies(matmul.explain()) == ["tma", "tma"]
    assert copies(matmul.with_hints(copy="ldgsts").explain()) == ["ldgsts", "ldgsts"]
    assert matmul.with_options(arch=80).explain(T="f16")["mmas"][0]["instruction"] == "mma.sync"
    odd_pitch, b = np.zeros((64, 65), np.float16)[:, :64], np.zeros((64, 64), np.float16)
    assert copies(matmul.explain(odd_pitch, b)) == ["ldg_sts", "tma"]
    assert "__global__" in matmul.emit("cuda")


def test_threads_share_a_kernel(kernels):
    results = {}

    def work(value):
        results[value] = [kernels.constant(N=2, VALUE=value + i % 3).tolist() for i in range(60)]

    threads = [threading.Thread(target=work, args=(value,)) for value in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {value: [[value + i % 3] * 2 for i in range(60)] for value in range(8)}


def test_calls_keep_no_references(kernels):
    def call_in_each_way():
        kernels.extremes(X, N=5)
        with pytest.raises(tilec.ArgumentError):
            kernels.axpy(X, X, X)

    for _ in range(100):
        call_in_each_way()
    gc.collect()
    references, blocks = sys.getrefcount(X), sys.getallocatedblocks()
    for _ in range(1000):
        call_in_each_way()
    gc.collect()
    assert sys.getrefcount(X) == references
    assert sys.getallocatedblocks() < blocks + 500


@pytest.mark.no_asan
def test_importing_loads_no_array_library_and_no_cuda():
    script = "import sys, tilec; print(*sys.modules, open('/proc/self/maps').read())"
    loaded = run_program(
        sys.executable, "-c", script, env=real_environment(PYTHONPATH=BUILD / "python")
    ).stdout
    assert not {"numpy", "torch", "cupy"} & set(loaded.split())
    assert "libcuda" not in loaded
    assert "libnvrtc" not in loaded


def test_optional_arrays_and_those_of_rank_0():
    total = tilec.compile("""
        kernel total(x: f32[N], weights: f32[N] = none, calls: mut i32[] = none) -> (y: f32[]) grid 1 {
            let t = load(x, [0], [8]);
            store(y, [], sum(where(present(weights), t * load(weights, [0], [8]), t)));
            atomic_add(calls, [], 1);
        }""").total
    calls = np.array(0, np.int32)
    results = total(X), total(X, None, calls), total(X, weights=X, calls=calls)
    assert [(y.shape, y.item()) for y in results] == [((), 10), ((), 10), ((), 30)]
    assert calls == 2


def test_choices_and_the_split_hint():
    source = "kernel tile(x: f32[N]) -> (y: i32[1]) const TILE in [4, 8, 16] requires TILE >= N"
    tile = tilec.compile(source + " grid 1 { store(y, [0], TILE); }").tile
    assert (tile(X[:3]), tile(X), tile(X, TILE=64), tile.with_hints(split=1)(X)) == ([4], [8], [64], [8])


@pytest.fixture
def library(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/gain.tile").write_text("const GAIN = 3; // \u00e9")
    (tmp_path / "helpers.tile").write_text('import "gain.tile"; fn amplify(x) { return GAIN * x; }')
    (tmp_path / "main.tile").write_text(
        'import "helpers.tile"; kernel k(x: f32[N]) -> (y: T[N]) const T = f32, ADD = 0.0\n'
        "grid 1 { store(y, [0], (amplify(load(x, [0], [8])) + ADD) as T); }"
    )
    return tmp_path


def test_import_paths(library):
    main = library / "main.tile"
    np.testing.assert_array_equal(tilec.load(main, import_paths=[library / "lib"]).k(X), 3 * X)
    from_text = tilec.compile(main.read_text(), import_paths=[str(library), library / "lib"])
    np.testing.assert_array_equal(from_text.k(X), 3 * X)
    with pytest.raises(tilec.CompileError, match=r"helpers\.tile:1:8: error: cannot find"):
        tilec.load(main)
    with pytest.raises(TypeError, match="a list of folders"):
        tilec.load(main, import_paths="lib")
    with pytest.raises(IsADirectoryError):
        tilec.load(library)


def test_pickles_need_no_files(library):
    module = tilec.load(library / "main.tile", import_paths=[library / "lib"])
    kernel = module.k.with_constants(T=np.float16, ADD=np.float32(0.5)).with_hints(warps=np.int8(2))
    saved = pickle.dumps((module, kernel.with_options(arch="sm_80")))
    shutil.rmtree(library)
    module, kernel = pickle.loads(saved)
    np.testing.assert_array_equal(module["k"](X), 3 * X, strict=True)
    np.testing.assert_array_equal(kernel(X), (3 * X + 0.5).astype(np.float16), strict=True)
    assert (kernel.explain()["arch"], kernel.explain()["warps"]) == ("sm_80", 2)


def test_the_sanitizer():
    racy = tilec.compile("kernel racy() -> (y: i64[1]) grid 2 { store(y, [0], bid(0)); }").racy
    assert racy() == [1]
    with pytest.raises(tilec.SanitizerError, match="race"):
        racy.with_options(sanitize=True)()


def test_warnings_are_raised_once_and_blame_the_caller():
    source = "kernel k(x: f64[N]) -> (y: f64[1]) grid 1 { store(y, [0], x[0] * sqrt(2.0)); }"
    with pytest.warns(tilec.CompileWarning, match=r"^<string>:1:\d+: warning: ") as caught:
        tilec.compile(source).k(np.ones(1))
    assert [each.filename for each in caught] == [__file__]
    unchecked = tilec.compile(source, check=False)
    with pytest.warns(tilec.CompileWarning):
        unchecked.k(np.ones(1))


SPIN = """
fn spin(n) { var s = 0; for i in 0..n { s = s * 3 + i; } return s; }
kernel loop(n: i64) -> (y: i64[1]) grid 1 { store(y, [0], spin(n)); }
kernel blocks(n: i64) -> (y: i64[1]) grid minimum(n, 1 << 30) { store(y, [0], bid(0)); }
kernel talk(n: i64) grid 1 { for i in 0..n { print(i); } }
"""


@pytest.mark.parametrize("name", ["loop", "blocks", "talk"])
def test_ctrl_c(name, capsys):
    kernel = tilec.compile(SPIN)[name]

    def run_until_interrupted():
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        kernel(10**12)

    previous, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.thread_time()
    with pytest.raises(KeyboardInterrupt):
        run_until_interrupted()
    signal.signal(signal.SIGINT, previous)
    assert time.thread_time() - start < 1
    kernel(1)


def test_ever_new_constants_hold_bounded_memory(kernels):
    def kernels_alive():
        gc.collect()
        return sum(type(each) is tilec.Kernel for each in gc.get_objects())

    before = kernels_alive()
    for value in range(600):
        assert kernels.constant(N=1, VALUE=value) == [value]
    assert kernels_alive() - before <= 256
