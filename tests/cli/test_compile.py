"""tilec check, compile and explain."""

import json

import pytest

from harness import BUILD, real_environment, run_program

TWO_KERNELS = """
kernel first() const A = 1 grid 1 { static_assert(A < 5, "A is too large"); }
kernel second() const B = 1 grid 1 { static_assert(B < 5, "B is too large"); }
"""


@pytest.fixture
def bare(folder):
    """An environment with neither a driver nor NVRTC."""
    return real_environment(TILEC_CUDA_DRIVER=folder / "absent.so", TILEC_NVRTC=folder / "absent.so")


def test_check_is_silent_and_needs_no_values(folder, bare):
    result = folder.tilec("check examples/softmax.tile", env=bare)
    assert result.stdout + result.stderr == ""


def test_check_gives_each_constant_to_the_kernels_that_have_it(folder):
    folder.write("two.tile", TWO_KERNELS)
    folder.tilec("check two.tile -D A=2 -D B=3")
    assert "A is too large" in folder.error("check two.tile -D A=9 -D B=3")
    assert "B is too large" in folder.error("check two.tile -D B=9")
    assert "'C'" in folder.error("check two.tile -D C=1")
    assert "'B'" in folder.error("check two.tile -k first -D B=1")


def test_choosing_a_kernel(folder):
    folder.write("two.tile", TWO_KERNELS)
    assert "second" in folder.tilec("compile two.tile -k second --emit ir").stdout
    assert "-k first" in folder.error("compile two.tile")
    assert "first, second" in folder.error("compile two.tile -k third")


def test_a_missing_file(folder):
    assert folder.error("check absent.tile").startswith("absent.tile: error: ")


def test_only_some_formats_need_nvrtc(folder, bare):
    assert "__global__" in folder.tilec("compile copy.tile", env=bare).stdout
    assert "load" in folder.tilec("compile copy.tile --emit ir", env=bare).stdout
    assert "sm_90a" in folder.tilec("explain copy.tile", env=bare).stdout
    for form in "ptx", "cubin", "c":
        assert "NVRTC is missing" in folder.error(f"compile copy.tile --emit {form} -o out", env=bare)


def test_a_file_gets_what_standard_output_would(folder):
    folder.tilec("compile copy.tile -o copy.cu")
    assert (folder / "copy.cu").read_text() == folder.tilec("compile copy.tile").stdout


def test_a_failure_keeps_the_old_file(folder):
    folder.write("copy.cu", "old")
    folder.error("compile copy.tile -D T=3 -o copy.cu")
    assert (folder / "copy.cu").read_text() == "old"
    assert "this file is an input" in folder.error("compile copy.tile -o copy.tile")


def test_a_full_device_is_an_error(folder):
    assert "No space left" in folder.error("compile copy.tile --emit ir -o /dev/full")
    redirected = f"'{BUILD}/tilec' compile copy.tile --emit ir >/dev/full"
    assert "standard output" in run_program("sh", "-c", redirected, cwd=folder.path, status=1).stderr


@pytest.mark.no_asan
def test_a_launcher_comes_with_its_header(folder):
    (folder / "out").mkdir()
    folder.tilec("compile copy.tile --emit c -o out/copy.c")
    header = (folder / "out/copy.h").read_text()
    assert '#include "copy.h"' in (folder / "out/copy.c").read_text()
    assert header in folder.tilec("compile copy.tile --emit c").stdout


@pytest.mark.no_asan
def test_cubin(folder):
    folder.tilec("compile copy.tile --emit cubin -o copy.cubin")
    assert (folder / "copy.cubin").read_bytes().startswith(b"\x7fELF")


def test_explain_as_json(folder):
    report = json.loads(
        folder.tilec("explain examples/matmul.tile --json --arch sm_90 --hint stages=3").stdout
    )
    assert (report["kernel"], report["arch"]) == ("matmul", "sm_90a")
    assert 0 < report["bytes_in_flight"] <= report["shared_bytes"] * 32
    assert report["warps"] >= 4
    assert [(mma["line"], mma["instruction"]) for mma in report["mmas"]] == [(10, "wgmma")]
    assert [
        [load[key] for key in ("line", "array", "bytes", "align", "copy", "stages")]
        for load in report["loads"]
    ] == [
        [10, "a", 16384, 16, "tma", 3],
        [10, "b", 32768, 16, "tma", 3],
    ]
