"""What holds for all the examples."""

import importlib
import inspect
import itertools
import re
from pathlib import Path

import pytest

from codegen.ptxas import check_log
from harness import EXAMPLES, emit, explain

# Whole programs have tests of their own.
_OTHER_FOLDERS = ("lib", "llama", "nccl", "training")
FILES = sorted(path for path in EXAMPLES.rglob("*.tile") if path.parent.name not in _OTHER_FOLDERS)
IN_FOLDERS = [path for path in FILES if path.parent != EXAMPLES]
WITH_PRODUCTS = [path for path in IN_FOLDERS if re.search(r"mma\(| @ ", path.read_text())]
pytestmark = pytest.mark.no_asan
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


@each_file
def test_it_has_a_test_on_every_device(path):
    """The `device` fixture keeps at least one case on each simulated target."""
    modules = [importlib.import_module(f"examples.{x.stem}") for x in Path(__file__).parent.glob("test_*.py")]
    (test,) = [found for module in modules if (found := getattr(module, f"test_{path.stem}", None))]
    assert "device" in inspect.signature(test).parameters
    assert not {"devices", "gpu", "skip"} & {mark.name for mark in getattr(test, "pytestmark", [])}


@each_file
def test_the_page_of_examples_lists_it(path):
    assert f"]({path.relative_to(EXAMPLES)})" in (EXAMPLES / "README.md").read_text()


# What examples work out their tiles from, at the sizes of real models.
EXTENTS = {
    "D": 128,
    "E": 128,
    "H": 32,
    "G": 8,
    "PAGE": 64,
    "M": 4096,
    "N": 4096,
    "K": 4096,
    "S": 4096,
    "V": 128256,
}
OWN_EXTENTS = {
    "attention_plain": {"T": "bf16"},
    "linear_residual": {"T": "bf16"},
    "causal_conv1d": {"W": 4, "D": 4096},
    "fft_rows": {"N": 1024},
    "linear_attention": {"K": 128, "V": 128},
    "top_k_logits": {"K": 50},
}
ARCHITECTURES = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100", "sm_120"]
each_architecture = pytest.mark.parametrize("arch", ARCHITECTURES)


def kernels_of(path):
    """The flags that pick each kernel, and set those of the extents that its signature has."""
    extents = EXTENTS | OWN_EXTENTS.get(path.stem, {})
    signatures = re.findall(
        r"^kernel (\w+)(.*?)\b(?:const|grid) ", path.read_text(), re.DOTALL | re.MULTILINE
    )
    assert signatures
    for name, signature in signatures:
        yield ["-k", name, *(f"-D{x}={extents[x]}" for x in extents.keys() & re.findall(r"\w+", signature))]


@each_architecture
@each_file
def test_it_fits_every_architecture(path, arch):
    for flags in kernels_of(path):
        assert "__global__" in emit(path, "cuda", "--arch", arch, *flags)


@each_architecture
@pytest.mark.parametrize("element", ["bf16", "f32"])
@pytest.mark.parametrize("head", [64, 128, 256, 512])
def test_attention_fits_with_any_head(head, element, arch):
    assert "__global__" in emit(
        EXAMPLES / "attention.tile", "cuda", "--arch", arch, f"-DD={head}", f"-DT={element}"
    )


@each_architecture
@pytest.mark.parametrize(
    ("name", "extents"), [("matmul", {}), ("attention", {"D": 64}), ("attention", {"D": 128})], ids=str
)
def test_the_loop_is_pipelined(name, extents, arch):
    flags = [f"-D{extent}={value}" for extent, value in extents.items()]
    assert all(
        load["stages"] > 1
        for load in explain(EXAMPLES / f"{name}.tile", "--arch", arch, *flags)["loads"][-2:]
    )


# NVRTC is slow, so these take the architectures in turn. tests/codegen assembles the others.
@pytest.mark.parametrize(
    ("path", "arch"),
    list(zip(IN_FOLDERS, itertools.cycle(ARCHITECTURES))),
    ids=lambda x: getattr(x, "stem", x),
)
def test_it_assembles(path, arch):
    for flags in kernels_of(path):
        assert "Used" in emit(path, "ptxas-log", "--arch", arch, *flags)


@pytest.mark.parametrize("path", WITH_PRODUCTS, ids=lambda path: path.stem)
def test_its_hopper_code_neither_spills_nor_serializes(path):
    for flags in kernels_of(path):
        check_log(emit(path, "ptxas-log", "--arch", "sm_90a", *flags))
