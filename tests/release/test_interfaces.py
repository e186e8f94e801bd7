"""A program that was written against the release keeps working: its kernels, C, Python, flags and JSON."""

import json
import re
import shutil

import numpy as np
import pytest

import tilec
from harness import BUILD, ROOT, real_environment, run_cli, run_program, simulator_environment
from release import cases

FROZEN = json.loads((cases.FOLDER / "frozen.json").read_text())
ANSWERS = np.load(cases.FOLDER / "answers.npz")
EXAMPLES = cases.FOLDER / "examples"
each_case = pytest.mark.parametrize("case", cases.CASES)


def check_answers(case, outputs):
    names = [name for name in ANSWERS if name.split()[0] == case]
    # The language leaves the last bits of sums, products and functions open.
    narrow = any(np.asarray(argument).dtype in (cases.BF16, cases.F8) for argument in cases.CASES[case])
    tolerance = 2e-2 if narrow else 2e-3 if "tf32" in case else 1e-5
    for name, output in zip(names, cases.as_list(outputs), strict=True):
        expected = ANSWERS[name]
        assert (str(output.dtype), output.shape) == (name.split()[2], expected.shape)
        error = tolerance if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(
            output.astype(expected.dtype),
            expected,
            error,
            error * abs(expected[np.isfinite(expected)]).mean(),
        )


@each_case
def test_answers_of_a_python_call(case):
    path = EXAMPLES / f"{case.partition('.')[0]}.tile"
    check_answers(case, tilec.load(path)[cases.kernel_name(case)](*cases.CASES[case]))


@each_case
def test_answers_of_generated_code(case, compiled):
    kernel = compiled.kernel(cases.source_of(case), cases.kernel_name(case))
    if str(compiled) == "sim-sm_80":  # simulating one architecture is slow enough
        assert "__global__" in kernel.emit("cuda", *cases.CASES[case])
    else:
        check_answers(case, compiled.run(cases.source_of(case), *cases.CASES[case], kernel=kernel.name))


def test_python_names():
    today = cases.python_interface(tilec)
    for name, released in FROZEN["python"].items():
        assert [word for word in today[name] if word in released] == released, name
        if name in ("Parameter", "Timing", "Trial"):
            assert today[name] == released, "callers unpack these"


def test_python_calls():
    kernels = tilec.compile(cases.source_of("matmul"), name="matmul.tile", check=False)
    a, b, c = np.ones((4, 8), np.float32), np.ones((8, 2), np.float32), np.zeros((4, 2), np.float32)
    assert list(kernels) == ["matmul"]
    assert kernels.matmul(a, b=b, c=c, TM=64, T=np.float32) is c
    small = (
        kernels["matmul"]
        .with_constants(TM=64, TN=64, T="f32")
        .with_hints(stages=3, copy="ldgsts", warps=None)
    )
    small = small.with_options(
        arch="sm_80", dependent_launch=True, line_info=True, ignore_tuning=True, carveout_percent=50
    )
    small.prepare(a, b)
    assert (small(a, b, None) == c).all()
    assert (c == 8).all()
    tilec.synchronize(c)
    assert (small.name, small.parameters[2]) == ("matmul", ("c", "output", 2, "T", False))
    assert small.explain()["arch"] == "sm_80"
    assert all(isinstance(small.emit(form), str) for form in ("cuda", "ir", "explain"))
    with pytest.raises(tilec.ArgumentError):
        small(a, a)
    with pytest.raises(tilec.CompileError):
        tilec.compile("kernel")
    with pytest.raises(tilec.KernelAssertionError):
        tilec.load(EXAMPLES / "language.tile").statements(a[0], limit=-1)


@pytest.mark.no_asan
def test_flags(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    for line in cases.COMMANDS:
        output = run_cli(
            *line.split(), cwd=tmp_path, env=simulator_environment(TILEC_CACHE_DIR=tmp_path)
        ).stdout
        if line.startswith("bench"):
            assert set(FROZEN["bench"]) <= cases.fields(json.loads(output))


@pytest.mark.parametrize("name", FROZEN["passes"])
def test_pass_names(name):
    command = ["compile", EXAMPLES / "matmul.tile", "--arch", "sm_90a", "--emit", "ir", "--dump-after", name]
    assert "kernel matmul" in run_cli(*command).stdout


def test_fields_of_explain():
    report = json.loads(run_cli("explain", EXAMPLES / "matmul.tile", "--json", "--arch", "sm_90a").stdout)
    assert set(FROZEN["explain"]) <= cases.fields(report)
    assert set(FROZEN["schedule"]) <= {entry["name"] for entry in report["schedule"]}


HEADER = re.sub(r"//.*", "", (cases.FOLDER / "include/tilec.h").read_text())
PROTOTYPES = re.findall(r"(?m)^(?!typedef)\w[\w ]*[ *](tilec_\w+)(\([^;{]*\));", HEADER)


def test_the_program_calls_every_function():
    program = (cases.FOLDER / "program.c").read_text()
    assert len(PROTOTYPES) > 50
    assert [name for name, _ in PROTOTYPES if f"{name}(" not in program] == []


@pytest.mark.no_asan
@pytest.mark.parametrize("device", ["cpu", "sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "header", ["tests/release/include/tilec.h", "runtime/tilec.h"], ids=["binary", "source"]
)
def test_c_program(header, device, tmp_path):
    source = (cases.FOLDER / "program.c").read_text().replace("tests/release/include/tilec.h", header)
    (tmp_path / "program.c").write_text(source)
    link = ["-L", BUILD, "-l:libtilec.so.1", f"-Wl,-rpath,{BUILD}"]
    run_program("cc", "-std=c99", "-Wall", "-Werror", "-I", ROOT, "program.c", *link, cwd=tmp_path)
    env = (simulator_environment if device == "sim" else real_environment)(TILEC_CACHE_DIR=tmp_path)
    run_program(tmp_path / "a.out", *[device][: device != "cpu"], env=env)


@pytest.mark.no_asan
def test_c_constants_and_layouts(tmp_path):
    """Enumerators keep their values and fields their places. Only a struct with a `size` may grow."""
    terms = re.findall(r"\bTILEC_\w+", "".join(re.findall(r"typedef enum \w+ \{(.*?)\}", HEADER, re.S)))
    for body, name in re.findall(r"(?ms)^typedef struct \w+ \{(.*?)^\} (\w+);", HEADER):
        body = re.sub(r"(?s)union \{.*?\}|\[\w+\]", "", body)
        body = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body)
        members = re.findall(r"(\w+)[,;]", body)
        terms += [f"offsetof({name}, {member})" for member in members]
        terms += [f"sizeof({name})"] * (
            members[0] != "size" and name not in ("tilec_parameter", "tilec_trial")
        )
    lines = "".join(f'printf("{term} %d\\n", (int){term});' for term in terms)
    (tmp_path / "terms.c").write_text(f"#include <stdio.h>\n#include <tilec.h>\nint main(void) {{ {lines} }}")

    def evaluate(folder):
        run_program("cc", "-I", folder, "terms.c", cwd=tmp_path)
        return run_program(tmp_path / "a.out").stdout

    assert len(terms) > 90
    assert evaluate(ROOT / "runtime") == evaluate(cases.FOLDER / "include")
