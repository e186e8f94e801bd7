"""tilec run on the interpreter: arguments, conversions, printing and saving."""

import os
import resource

import numpy as np
import pytest

from harness import real_environment

SCALE = """
kernel scale(x: mut f32[M, N], factor: f32, negate: bool = false, offset: i8 = 1) -> (total: f32[1] = 100)
    grid M
{
    let row = load(x[bid(0)], [0], [8]) * where(negate, -factor, factor) + offset;
    store(x[bid(0)], [0], row);
    atomic_add(total, [0], 1);
}
"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def files(folder):
    folder.write("scale.tile", SCALE)
    folder.save(x=X)


def test_scalars_defaults_mut_arrays_and_fills(folder):
    folder.run("scale.tile x=x.npy factor=2.5 negate=true -o x=new.npy -o total=total.npy")
    np.testing.assert_array_equal(folder.load("new"), X * -2.5 + 1)
    np.testing.assert_array_equal(folder.load("total"), [102])
    np.testing.assert_array_equal(folder.load("x"), X)


def test_a_mut_array_in_fortran_order_and_a_scalar_from_a_file(folder):
    folder.save(x=np.asfortranarray(X, np.float64), factor=3)
    folder.run("scale.tile x=x.npy factor=factor.npy offset=-4 -o x=new.npy")
    np.testing.assert_array_equal(folder.load("new"), X * 3 - 4, strict=True)


def test_an_output_starts_as_its_file_or_as_zeros(folder):
    folder.write("one.tile", "kernel one() -> (y: i32[3]) grid 1 { store(y, [1], 7); }")
    folder.save(y=np.array([1, 2, 3], np.int32))
    assert folder.run("one.tile").stdout == "y: i32[3] =\n[0 7 0]\n"
    assert folder.run("one.tile y=y.npy").stdout == "y: i32[3] =\n[1 7 3]\n"


def test_random_inputs_are_seeded_and_normal(folder):
    def generate(flags):
        folder.run(f"copy.tile -D M=300 -D N=200 {flags} -o y=y.npy")
        return folder.load("y")

    first = generate("")
    np.testing.assert_array_equal(generate("--seed 0"), first)
    assert abs(first.mean()) < 0.02
    assert abs(first.std() - 1) < 0.02
    assert abs(np.corrcoef(first.ravel(), generate("--seed 1").ravel())[0, 1]) < 0.02
    assert set(generate("-D T=i8").ravel()) == set(range(100))


def test_random_inputs_differ_from_each_other(folder):
    folder.write(
        "same.tile", "kernel k(a: f32[8], b: f32[8]) -> (c: bool[1]) grid 1 { store(c, [0], a[0] == b[0]); }"
    )
    assert "[false]" in folder.run("same.tile").stdout


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6).reshape(2, 3) - 2,
        np.arange(200).reshape(2, 100),
        np.arange(5000).reshape(50, 100),
        np.arange(3000).reshape(1, 3000),
        np.array([[1.5, -20.25], [0.1, 3]], np.float32),
        np.zeros((0, 3)),
    ],
    ids=lambda array: str(array.shape),
)
def test_arrays_print_as_in_numpy(folder, array):
    folder.save(x=array)
    _, body = folder.run("copy.tile x=x.npy").stdout.split("\n", 1)
    assert body == f"{array}\n"


def test_printed_floats_read_back_exactly(folder):
    x = np.array([[1e-30, 1 / 3, 16777216, -0.0, np.inf, np.nan, 3e38, 1e-45]], np.float32)
    folder.save(x=x)
    words = folder.run("copy.tile x=x.npy").stdout.split("=")[1].translate({91: " ", 93: " "}).split()
    assert np.array(words, np.float32).tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (np.array([[1.0]]), "i32", "x is i32, but this file holds floats (f64)"),
        (np.array([[1, 128]]), "i8", "x is i8, which cannot hold this file's 128"),
        (np.array([[-1]]), "u64", "cannot hold this file's -1"),
        (np.array([[2**63]], np.uint64), "i64", f"cannot hold this file's {2**63}"),
    ],
)
def test_conversions_that_lose_integers(folder, values, name, message):
    folder.save(x=values)
    assert message in folder.error(f"run copy.tile x=x.npy -D T={name}")


def test_integers_that_fit_are_converted(folder):
    folder.save(x=np.array([[-128, 127]]))
    result = folder.run("copy.tile x=x.npy -D T=i8")
    assert "converted from i64 to i8" in result.stderr
    assert "[[-128  127]]" in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("copy.tile z=x.npy", "copy has no parameter called z; it has x, y"),
        ("copy.tile M=4", "is set with -D M=4"),
        ("copy.tile x=x.npy x=x.npy", "x is given twice"),
        ("copy.tile x=3", "x is an array, so it takes a .npy file"),
        ("copy.tile x=missing.npy", "missing.npy: error: cannot read this file"),
        ("copy.tile x=examples", "examples: error: Is a directory"),
        ("copy.tile -D M=4", "-D N="),
        (f"copy.tile -D M={2**40} -D N={2**40}", "error"),
        ("copy.tile x=x.npy -D M=4", "extent M is 2"),
        ("copy.tile x=x.npy -o x=out.npy", "x is neither"),
        ("copy.tile x=x.npy -o y=./x.npy", "this file is an input"),
        ("copy.tile x=x.npy -o y=copy.tile", "this file is an input"),
        ("copy.tile x=x.npy --hint copy=dma", "dma"),
        ("scale.tile x=x.npy", "factor"),
        ("scale.tile x=x.npy factor=1.0f", "factor is a scalar, so it takes a number"),
        ("scale.tile x=x.npy factor=x.npy", "this file holds f32[2, 3]"),
        ("scale.tile x=x.npy factor=1 offset=300", "300"),
        ("scale.tile x=x.npy factor=1 -o x=a.npy -o total=a.npy", "names this file twice"),
        (
            "scale.tile x=x.npy factor=1 -o x=a.npy -o total=nowhere/b.npy",
            "nowhere/b.npy: error: cannot write",
        ),
    ],
)
def test_wrong_arguments(folder, words, message):
    assert message in folder.error(f"run --device cpu {words}")
    np.testing.assert_array_equal(folder.load("x"), X)


def test_a_failed_assert_saves_nothing(folder):
    folder.write("k.tile", 'kernel k() -> (y: f32[1]) grid 3 {\n    assert(bid(0) != 2, "third");\n}')
    error = folder.error("run --device cpu k.tile -o y=y.npy")
    assert error.startswith("k.tile:2:")
    assert "third" in error


def test_a_failed_write_keeps_the_old_file(folder):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    folder.save(y=X)
    error = folder.error("run --device cpu copy.tile -D M=99 -D N=99 -o y=y.npy", preexec_fn=limit_file_size)
    assert "y.npy: error: cannot write this file: File too large" in error
    np.testing.assert_array_equal(folder.load("y"), X)


def test_saving_keeps_links_and_modes(folder):
    folder.save(real=X + 1)
    os.chmod(folder / "real.npy", 0o640)
    (folder / "y.npy").symlink_to("real.npy")
    folder.run("copy.tile x=x.npy -o y=y.npy")
    np.testing.assert_array_equal(folder.load("real"), X)
    assert (folder / "real.npy").stat().st_mode & 0o777 == 0o640


def test_without_a_driver(folder):
    env = real_environment(TILEC_CUDA_DRIVER=folder / "absent.so")
    result = folder.tilec("run copy.tile x=x.npy --check", env=env)
    assert "using --device cpu" in result.stderr
    assert "nothing to compare" in result.stderr
    for command in "run --device cuda", "bench", "tune":
        assert "driver" in folder.error(f"{command} copy.tile x=x.npy", env=env)
