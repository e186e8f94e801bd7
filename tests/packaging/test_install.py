"""What `make install` and `pip install` give, used from outside the checkout."""

import shutil
import sys

import pytest

from harness import BUILD, EXAMPLES, ROOT, real_environment, run_program

pytestmark = pytest.mark.no_asan

HOST_PROGRAM = r"""
#include <stdio.h>
#include <tilec.h>

int main(void) {
    float a[] = {1, 2}, c[2];
    tilec_module *module;
    tilec_kernel *add;
    tilec_value args[] = {tilec_vector(a, TILEC_F32, 2), tilec_vector(a, TILEC_F32, 2),
                          tilec_vector(c, TILEC_F32, 2)};
    if (tilec_module_load("add.tile", &module) || tilec_kernel_create(module, NULL, &add) ||
        tilec_launch(add, args, 3, TILEC_CPU, NULL))
        return 1;
    printf("%g %g\n", c[0], c[1]);
}
"""


@pytest.fixture
def outside(tmp_path):
    shutil.copy(EXAMPLES / "add.tile", tmp_path)

    def run(script, **environment):
        env = real_environment(MAKEFLAGS="", PYTHONPATH="", **environment)
        return run_program("sh", "-ec", script, cwd=tmp_path, env=env, timeout=600).stdout

    return run


def test_make_install(tmp_path, outside):
    outside(f"make -C '{ROOT}' BUILD='{BUILD.relative_to(ROOT)}' PREFIX=\"$PWD/prefix\" install")
    assert "c: f32[3]" in outside("prefix/bin/tilec run add.tile -D N=3 --device cpu")
    (tmp_path / "host.c").write_text(HOST_PROGRAM)
    script = """
        cc -std=c99 -pedantic -Werror host.c $(pkg-config --cflags --libs tilec) -o shared
        LD_LIBRARY_PATH=prefix/lib ./shared
        rm prefix/lib/libtilec.so*
        c++ -Werror -x c++ host.c $(pkg-config --static --cflags --libs tilec) -o static
        ./static
    """
    assert outside(script, PKG_CONFIG_PATH=tmp_path / "prefix/lib/pkgconfig") == "2 4\n2 4\n"


@pytest.mark.parametrize(
    ("library", "table"), [("libtilec.so", "--dynamic"), ("libtilec.a", "--extern-only")]
)
def test_the_libraries_export_only_the_header(library, table):
    listing = run_program("nm", table, "--defined-only", BUILD / library).stdout
    names = [line.split()[2] for line in listing.splitlines() if len(line.split()) == 3]
    header = (ROOT / "runtime/tilec.h").read_text()
    assert "tilec_launch" in names
    assert [name for name in names if not name.startswith("tilec_") or f"{name}(" not in header] == []


def test_the_library_is_small_and_needs_only_libc(tmp_path):
    run_program("strip", "-o", tmp_path / "stripped", BUILD / "libtilec.so")
    assert (tmp_path / "stripped").stat().st_size < 2_000_000
    headers = run_program("objdump", "-p", tmp_path / "stripped").stdout.splitlines()
    needed = {line.split()[1].split(".")[0] for line in headers if "NEEDED" in line}
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libdl", "libpthread"}


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
@pytest.mark.timeout(600)
def test_a_wheel_built_from_a_git_url(tmp_path, outside):
    # A repository of its own, so that what is not yet committed is tested too.
    for name in run_program("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "repository" / name)
    script = f"""
        (cd repository && git init -q && git add . && git -c user.name=t -c user.email=t@ commit -qm all)
        CFLAGS=-O0 '{sys.executable}' -m pip -q wheel --no-deps "git+file://$PWD/repository"
        rm -rf repository
        '{sys.executable}' -m pip -q install --no-index --target site tilec-*-abi3-*.whl
        PYTHONPATH=site '{sys.executable}' -c '
import numpy, tilec
print(tilec.load("add.tile").add(numpy.arange(3), numpy.arange(3)))'
    """
    assert outside(script) == "[0 2 4]\n"
    assert (tmp_path / "site/tilec/py.typed").exists()
