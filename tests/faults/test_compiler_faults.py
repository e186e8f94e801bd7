"""Programs that have hung other tile compilers, crashed them, or made them write broken code."""

import itertools
import re

import numpy as np
import pytest

from harness import EXAMPLES, TilecError, run_cli
from oracle import DTYPES, assert_equal


@pytest.mark.parametrize("name", ["f8e4m3", "i32"])
def test_padding_that_the_type_cannot_hold(cpu, name):
    source = """kernel copy(x: T[N]) -> (y: T[N]) grid 1 {
        store(y, [0], load(x, [0], [8], pad = -inf));
    }"""
    with pytest.raises(TilecError, match=rf"test\.tile:2:\d+: error: .*{name}"):
        cpu.run(source, np.zeros(4, DTYPES[name]))


def test_too_much_shared_memory():
    flags = "--arch", "sm_90a", "--hint", "stages=5", "-DTM=128", "-DTN=256", "-DTK=64"
    errors = run_cli("compile", EXAMPLES / "matmul.tile", *flags, status=1).stderr
    assert re.search(r"matmul\.tile:\d+:\d+: error: .*shared memory", errors)
    limit, five_stages = 232448, 5 * (128 + 256) * 64 * 2
    figures = [int(number) for number in re.findall(r"\d+", errors)]
    assert limit in figures or limit // 1024 in figures
    assert any(five_stages <= n or (five_stages // 1024 <= n < 400 and n != 256) for n in figures)


def kernel_around(body, helpers=""):
    return f"""{helpers}
    kernel big(a: f32[M, N]) -> (b: f32[M, N]) grid 1 {{
        var x = load(a, [0, 0], [4, 64]);
        {body}
        store(b, [0, 0], x);
    }}"""


CALL_TREE = "".join(f"fn f{i}(x) {{ return f{i + 1}(x) + f{i + 1}(x + 1); }}\n" for i in range(40))
BLOW_UPS = {
    "wide_tile": kernel_around("store(b, [1, 0], exp(load(a, [1, 0], [4, 65536])));"),
    "doubling": kernel_around("x = x + x;" * 40),
    "index_doubling": kernel_around("var i = arange(64) + N;" + "i = i + i * i;" * 40 + "x += i;"),
    "nested_unrolls": kernel_around("unroll for i in 0..100 {" * 5 + "x = x * x + i;" + "}" * 5),
    "empty_unrolls": kernel_around("unroll for i in 0..1000 {" * 5 + "}" * 5),
    "call_tree": kernel_around("x = f0(x);", CALL_TREE + "fn f40(x) { return x; }"),
}


@pytest.mark.no_asan
@pytest.mark.parametrize("name", BLOW_UPS)
def test_prompt_output_or_prompt_refusal(tmp_path, name):
    (tmp_path / "big.tile").write_text(BLOW_UPS[name])
    result = run_cli("compile", "big.tile", "--arch", "sm_90a", cwd=tmp_path, status=None, timeout=10)
    if result.returncode == 0:
        assert 0 < len(result.stdout) < 2**20
    else:
        assert result.returncode == 1
        assert "doubling" not in name
        assert re.match(r"big\.tile:\d+:\d+: error: ", result.stderr)


NAMES = (
    "max expf threadIdx class half main exp fmaf bitcast infinity memcpy shared_memory i32_ int NULL _X __y"
)


@pytest.mark.sim_every(6)
@pytest.mark.parametrize("kernel", NAMES.split()[:12])
def test_names_that_cuda_has_taken(device, kernel):
    names = NAMES.split()
    steps = [
        f"let {name} = maximum(fma({last}, 1, 1), exp({last} - inf));"
        for last, name in itertools.pairwise(names)
    ]
    source = f"""
    kernel {kernel}(float: f32[blockDim], template: f32) -> (void: f32[blockDim])
        grid 1
    {{
        let {names[0]} = load(float, [0], [64]) + template;
        {" ".join(steps)}
        store(void, [0], {names[-1]});
    }}"""
    x = np.arange(50, dtype=np.float32)
    assert_equal(device.run(source, x, 2), x + 2 + len(steps))


def test_text_stays_text(tmp_path):
    path = tmp_path / "a*" / '%s%n "é" ??\\.tile'
    path.parent.mkdir()
    path.write_text(r"""kernel text(n: i64) grid 1 {
        print("%s%n */ \" ??/ \\", n);  // */ ends in a backslash \
        assert(n < 0, "%s%n */ \" \\");
    }""")
    assert "vprintf" in run_cli("compile", path, "--emit", "ptx", "--arch", "sm_90a").stdout
    result = run_cli("run", path, "n=5", "--device", "cpu", status=1)
    assert '%s%n */ " ??/ \\ 5\n' in result.stdout
    assert '%s%n */ " \\' in result.stderr
    assert str(path) in result.stderr
