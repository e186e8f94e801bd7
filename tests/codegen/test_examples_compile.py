"""Every example, through the real NVRTC and nvcc, neither of which needs a GPU."""

import re

import pytest

from codegen.ptx import check_claims
from codegen.ptxas import check_log
from harness import EXAMPLES, emit, example, explain, run_program

pytestmark = pytest.mark.no_asan

# The extents from which examples work out their tile sizes, as in the benchmark.
EXTENTS = {
    "attention": "D=128",
    "cumsum": "N=16384",
    "int4_matmul": "M=16",
    "layer_norm": "N=4096",
    "layer_norm_backward": "N=4096",
    "paged_attention": "D=128 H=32 G=8 PAGE=64",
    "rms_norm": "N=4096",
    "rope": "D=128",
    "softmax": "N=4096",
    "varlen_attention": "D=128",
    "window_attention": "D=128",
}
NAMES = sorted(path.stem for path in EXAMPLES.glob("*.tile"))
REPRESENTATIVE = ["add", "attention", "matmul", "softmax", "stream", "transpose"]


def arguments(name, arch):
    return (
        EXAMPLES / f"{name}.tile",
        "--arch",
        arch,
        *(f"-D{extent}" for extent in EXTENTS.get(name, "").split()),
    )


def compiled_to(form, name, arch, *flags):
    source, *usual_flags = arguments(name, arch)
    return emit(source, form, *usual_flags, *flags)


@pytest.mark.parametrize("name", NAMES)
def test_hopper_code_neither_spills_nor_serializes(name):
    check_log(compiled_to("ptxas-log", name, "sm_90a"))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("attention", "-DCAUSAL=true"),
        ("attention", "-DD=64"),
        ("int4_matmul", "-DM=2048"),
        ("matmul", "--align 4"),
        ("softmax", "-DT=bf16 -DN=32768"),
        ("layer_norm", "-DT=bf16 -DN=32768"),
    ],
)
def test_nor_do_the_other_benchmarked_variants(name, flags):
    check_log(compiled_to("ptxas-log", name, "sm_90a", *flags.split()))


@pytest.mark.parametrize("start", ["zeros([TM, TN], f32)", "load(c, [i, j], [TM, TN])"])
def test_nor_does_a_product_with_a_constant_trip_count(start):
    source = example("matmul").replace("cdiv(K, TK) {", "64 {").replace("zeros([TM, TN], f32)", start)
    check_log(emit(source.replace("c: T", "c: f32") if "load" in start else source, "ptxas-log"))


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
@pytest.mark.parametrize("name", NAMES)
def test_other_architectures_assemble(name, arch):
    assert re.search(rf"for '{arch}a?'", compiled_to("ptxas-log", name, arch))


@pytest.mark.parametrize(
    ("name", "arch"), [(name, "sm_90a") for name in NAMES] + [(name, "sm_80") for name in REPRESENTATIVE]
)
def test_the_ptx_holds_what_explain_claims(name, arch):
    check_claims(explain(*arguments(name, arch)), compiled_to("ptx", name, arch))


def test_contiguous_tiles_use_vector_loads_and_bulk_copies():
    assert re.search(r"ld\.global\S*\.v4\.", compiled_to("ptx", "add", "sm_90a"))
    assert "cp.async.bulk.shared" in compiled_to("ptx", "stream", "sm_90a")


@pytest.mark.timeout(600)
def test_plain_nvcc_accepts_every_example(tmp_path):
    if run_program("sh", "-c", "nvcc --version", status=None).returncode:
        pytest.skip("needs nvcc, from the CUDA Toolkit")
    # One translation unit, since nvcc takes longer to start than to compile a kernel.
    for name in NAMES:
        (tmp_path / f"{name}.cu").write_text(compiled_to("cuda", name, "sm_90a"))
    unit = "".join(f'namespace example_{name} {{\n#include "{name}.cu"\n}}\n' for name in NAMES)
    (tmp_path / "all.cu").write_text(unit)
    run_program("nvcc", "-arch=sm_90a", "-ptx", "all.cu", cwd=tmp_path)
    assert (tmp_path / "all.ptx").read_text().count(".entry") == len(NAMES)
    run_program("nvcc", "-gencode=arch=compute_90a,code=sm_90a", "-c", "matmul.cu", cwd=tmp_path)
