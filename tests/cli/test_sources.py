"""Imports, warnings, odd paths and the rarer kinds of array on the command line."""

import numpy as np
import pytest

from harness import run_cli, simulator_environment

MAIN = 'import "lib.tile";\nkernel k() -> (y: i32[1]) grid 1 { store(y, [0], VALUE); }\n'
DOUBTFUL = "kernel k(x: mut f64[1]) grid 1 { store(x, [0], x[0] * sqrt(2.0)); }\n"
# Two tiles that a thread holds 128 elements of, where it may have 64 registers.
SPILLING = """
@hint(warps = 32)
kernel k(x: mut f32[M, N], n: i32) grid 1 {
    var (a, b) = (load(x, [0, 0], [64, 1024]), load(x, [1, 0], [64, 1024]));
    for i in 0..n { a = a * b + 1; b = b * a; }
    store(x, [0, 0], a + b);
}
"""


@pytest.fixture
def importing(folder):
    (folder / "my lib").mkdir()
    (folder / "lib").symlink_to("my lib")
    folder.write("k.tile", MAIN)
    folder.write("lib/lib.tile", "const VALUE = 7;")
    return folder


def test_import_folders(importing):
    assert "k.tile:1:8: error: cannot find the file to import" in importing.error("check k.tile")
    assert "[7]" in importing.run("k.tile -I nowhere -Ilib").stdout
    assert "this file is an input" in importing.error("compile k.tile -I lib -o lib/lib.tile")


@pytest.mark.no_asan
def test_the_cache_sees_an_edited_import(importing):
    for value in (7, 8):
        importing.write("lib/lib.tile", f"const VALUE = {value};")
        assert (
            f"[{value}]"
            in importing.tilec("run k.tile -I lib --device cuda", env=simulator_environment()).stdout
        )


def test_depfile(importing):
    run_cli("compile", "k.tile", "-ok$.cu", "--depfile=k.d", "-Imy lib", cwd=importing.path)
    assert (importing / "k.d").read_text() == "k$$.cu: k.tile my\\ lib/lib.tile\n"


@pytest.mark.parametrize(
    "command", ["check k.tile", "compile k.tile -o k.cu", "run k.tile --device cpu -o x=x.npy"]
)
def test_warnings(folder, command):
    folder.write("k.tile", DOUBTFUL)
    error = folder.error(f"{command} -Werror")
    assert error.startswith("k.tile:1:")
    assert "warning:" not in error
    warned = folder.tilec(command).stderr
    assert warned == error.replace(" error: ", " warning: ")
    assert warned.count(" warning: ") == 1
    assert folder.tilec(f"{command} -w").stderr == ""


def test_a_warning_about_one_choice_outlives_the_checks_of_the_others(folder):
    folder.write(
        "k.tile",
        "kernel k(x: mut f64[1]) const C in [1, 2, 3, 4] grid 1 {\n"
        "    if C == 2 { store(x, [0], x[0] * sqrt(2.0)); }\n"
        "    unroll for i in 0..200 { store(x, [0], x[0] + C); }\n"
        "}\n",
    )
    warned = folder.tilec("check k.tile").stderr
    assert warned.startswith("k.tile:2:")
    assert warned.count(" warning: ") == 1


def test_spills_are_warned_of(folder):
    folder.write("k.tile", SPILLING)
    words = "k.tile -D M=128 -D N=1024 --arch sm_80"
    for command in (f"compile {words} --emit cubin -o k.cubin", f"prepare {words}"):
        assert "k.tile:3:8: warning: k for sm_80 spills " in folder.tilec(command).stderr
    assert "k.tile:3:8: error: k for sm_80 spills " in folder.error(f"compile {words} -o k.cu -Werror")


@pytest.mark.parametrize("name", ['a"b.tile', "a\\b\n??\udce9é.tile", 'in"side'])
def test_line_info_with_odd_paths(folder, name):
    inside = name == 'in"side'
    place = folder / name if inside else folder.path
    place.mkdir(exist_ok=True)
    (place / ("k.tile" if inside else name)).write_text((folder / "copy.tile").read_text())
    run_cli("compile", "k.tile" if inside else name, "--line-info", "--emit=cubin", "-ok.cubin", cwd=place)
    assert b".debug_line" in (place / "k.cubin").read_bytes()


def test_an_error_with_no_place_says_error_once(folder):
    assert folder.error("compile copy.tile --emit ir --dump-after nothing").count("error:") == 1
    assert folder.error('compile copy.tile --emit c -o a"b.c').count("error:") == 1


def test_optional_arrays_and_rank_0(folder):
    folder.write(
        "k.tile",
        """kernel k(x: f32[N], bias: f32[N] = none, log: mut f32[N] = none, scale: f32[])
            -> (total: f32[] = 1) grid 1 {
            atomic_add(total, [], sum(load(x, [0], [4]) + load(bias, [0], [4])) * load(scale, [], []));
        }""",
    )
    folder.save(x=np.float32([1, 2, 3]), s=np.float32(2))
    assert folder.run("k.tile x=x.npy scale=s.npy").stdout == "total: f32[] =\n13.\n"
    assert folder.run("k.tile x=x.npy scale=s.npy -D bias=true").stdout != "total: f32[] =\n13.\n"
    folder.run("k.tile x=x.npy bias=x.npy scale=s.npy -o total=t.npy")
    assert (folder.load("t").shape, folder.load("t")) == ((), 25)
    assert "-o cannot save log, which is absent" in folder.error(
        "run k.tile x=x.npy -o log=l.npy --device cpu"
    )
    assert "scale: rank is 1, but the kernel takes rank 0" in folder.error(
        "run k.tile x=x.npy scale=x.npy --device cpu"
    )


def test_f8e8m0_is_read_and_saved_as_float32(folder):
    folder.save(x=np.float32([[16, 0.2, 2.0**-127]]))
    assert "16." in folder.run("copy.tile x=x.npy -D T=f8e8m0").stdout
    folder.run("copy.tile x=x.npy -D T=f8e8m0 -o y=y.npy")
    np.testing.assert_array_equal(folder.load("y"), np.float32([[16, 0.125, 2.0**-127]]), strict=True)
