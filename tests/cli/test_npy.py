"""Reading and writing .npy files, against NumPy's own."""

import io

import ml_dtypes
import numpy as np
import pytest

X = np.arange(35).reshape(5, 7) % 11
COPY = "copy.tile x=x.npy -o y=y.npy"


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + bytes(64)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_each_type_comes_back_as_numpy_would_write_it(folder, code, order):
    folder.save(x=X.astype(order + code))
    assert not folder.run(COPY).stderr
    assert (folder / "y.npy").read_bytes() == npy_bytes(X.astype(code))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_versions_in_fortran_order(folder, version):
    (folder / "x.npy").write_bytes(npy_bytes(np.asfortranarray(X), version))
    folder.run(COPY)
    np.testing.assert_array_equal(folder.load("y"), X)


def test_python_2_header(folder):
    (folder / "x.npy").write_bytes(with_header('{"shape":(2L,3L),"fortran_order":False,"descr":"<f4"}'))
    folder.run(COPY)
    np.testing.assert_array_equal(folder.load("y"), np.zeros((2, 3), np.float32), strict=True)


@pytest.mark.parametrize("shape", [(0, 7), (5, 0)])
def test_empty(folder, shape):
    folder.save(x=np.zeros(shape, np.float32))
    folder.run(COPY)
    assert folder.load("y").shape == shape


def test_a_large_file_from_a_pipe(folder):
    x = np.arange(300_000).reshape(-1, 8)
    folder.run("copy.tile x=/dev/stdin -o y=y.npy", input=npy_bytes(x), text=False, errors=None)
    np.testing.assert_array_equal(folder.load("y"), x)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("bf16", ml_dtypes.bfloat16), ("f8e4m3", ml_dtypes.float8_e4m3fn), ("f8e5m2", ml_dtypes.float8_e5m2)],
)
def test_types_that_numpy_lacks_are_saved_as_float32(folder, name, dtype):
    x = np.random.default_rng(0).standard_normal((70, 90), np.float32)
    folder.save(x=x)
    assert f"x.npy: note: converted from f32 to {name} for x" in folder.run(f"{COPY} -D T={name}").stderr
    np.testing.assert_array_equal(folder.load("y"), x.astype(dtype).astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a .npy file"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (b"PK\3\4" + bytes(30), ".npz archive"),
        (b"\x93NUMPY\4\0" + bytes(30), "version"),
        (npy_bytes(X)[:7], "truncated"),
        (npy_bytes(X)[:40], "truncated"),
        (npy_bytes(X)[:-1], "truncated"),
        (npy_bytes(X.astype(complex)), "complex"),
        (npy_bytes(X.astype(str)), "not bools, integers or floats"),
        (npy_bytes(X.astype(ml_dtypes.bfloat16)), "save it as float32"),
        (npy_bytes(np.zeros(2, [("a", int)])), "records"),
        (npy_bytes(np.zeros((1,) * 9)), "more than 8 axes"),
        (with_header("{'descr': '<f4', 'shape': (2, 2)}"), "malformed"),
        (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-1, 2)}"), "malformed"),
        (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**40}, 2)}}"), "truncated"),
        (
            with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**70}, 0)}}"),
            "impossibly large",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(folder, content, message):
    (folder / "x.npy").write_bytes(content)
    error = folder.error(f"run --device cpu {COPY}")
    assert error.startswith("x.npy: error: ")
    assert message in error
