"""How constants, type variables, extents and scalars are bound, and what is said when they cannot be."""

import numpy as np
import pytest

from harness import TilecError, example, run_cli


def floats(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("arrays", "settings", "message"),
    [
        ((floats(4, 256), floats(512, 4)), {}, "b: extent K is 512, but a gives K = 256"),
        ((floats(4), floats(4, 4)), {}, "a: rank is 1, but the kernel takes rank 2"),
        ((floats(4, 4), np.zeros((4, 4))), {}, "b: element type is f64, but the kernel takes T = f32"),
        ((floats(4, 4), floats(4, 4)), {"K": 8}, "a: extent K is 4, but .* gives K = 8"),
        ((floats(4, 4), floats(4, 4)), {"tm": 8}, "did you mean 'TM'"),
        ((floats(4, 4), floats(4, 4)), {"T": 8}, "T must be an element type, not 8"),
        ((floats(4, 4), floats(4, 4)), {"TM": "f32"}, "TM must be a number, not f32"),
        ((floats(4, 4), floats(4, 4)), {"TM": 100}, "(?s)power of two, not 100.*TM = 100, from"),
    ],
)
def test_a_wrong_argument_is_named(cpu, arrays, settings, message):
    with pytest.raises(TilecError, match=message):
        cpu.run(example("matmul"), *arrays, **settings)


@pytest.mark.parametrize(
    ("signature", "settings", "message"),
    [
        ("() -> (y: f32[N])", {}, "no array gives the extent 'N'"),
        ("() -> (y: T[1])", {}, "no array gives the type 'T'"),
        ("(n: i32) -> (y: f32[1])", {}, "'n'"),
        ("(n: u8) -> (y: f32[1])", {"n": 256}, "fits? u8"),
        ("(n: i64) -> (y: f32[n - 2])", {"n": 1}, "y: extent n - 2 is -1"),
        ("(n: i64) -> (y: f32[1]) requires n % 4 == 0", {"n": 6}, "requires n % 4 == 0, but n = 6"),
        ("() -> (y: f32[1]) const ON = true", {"ON": 2}, "ON must be true or false, not 2"),
        ("() -> (y: f32[1])", {"FILE": 2}, "'FILE' is a constant of the file"),
        ("(n: i64 = C) -> (y: f32[1]) const C = n", {}, "depends on itself"),
    ],
)
def test_what_cannot_be_bound(cpu, signature, settings, message):
    with pytest.raises(TilecError, match=message):
        cpu.run(f"const FILE = 1; kernel k{signature} grid 1 {{ }}", **settings)


def test_an_integer_set_for_a_float_constant_is_a_float(cpu):
    source = "kernel k() -> (y: f32[1]) const SCALE = 0.5 grid 1 { store(y, [0], SCALE / 2); }"
    assert cpu.run(source, SCALE=1) == 0.5


@pytest.mark.parametrize(
    ("clauses", "value", "expected"),
    [
        ("const C = next_pow2(N)", "C", lambda n: 1 << (n - 1).bit_length()),
        ("const C = 1.0 / N", "C", lambda n: np.float32(1) / n),
        ("const C = halves(N)", "C", lambda n: n // 2),
        ("const C = narrow(N)", "257 as C", lambda n: 1 if n < 4 else 257),
        ("const C = shape(x, 0) > 3", "C", lambda n: n > 3),
        ("", "s", lambda n: 2 * n),
    ],
)
def test_defaults_follow_each_launch(cpu, clauses, value, expected):
    source = f"""
        fn halves(n) {{ var count = 0; unroll for i in 1..n by 2 {{ count += 1; }} return count; }}
        fn narrow(n) {{ if n < 4 {{ return u8; }} return u16; }}
        kernel k(x: f32[N], s: f32 = 2 * N) -> (y: f32[1]) {clauses} grid 1 {{ store(y, [0], {value}); }}"""
    for n in (3, 4, 5, 8, 3):
        assert cpu.run(source, floats(n)) == expected(n)


def test_compile_says_which_value_is_missing(tmp_path):
    (tmp_path / "k.tile").write_text(example("softmax"))
    errors = run_cli("compile", "k.tile", "--emit", "ir", cwd=tmp_path, status=1).stderr
    assert errors.startswith("k.tile:4:")
    assert "give -D N=... or -D TN=..." in errors
    run_cli("compile", "k.tile", "--emit", "ir", "-D", "TN=64", cwd=tmp_path)


def test_an_error_tells_where_a_type_came_from(tmp_path):
    source = "kernel k(a: T[N]) -> (y: f32[N]) grid 1 { store(y, [0], load(a, [0], [4])); }"
    (tmp_path / "k.tile").write_text(source)
    np.save(tmp_path / "a.npy", np.zeros(4))
    errors = run_cli("run", "k.tile", "a=a.npy", "--device", "cpu", cwd=tmp_path, status=1).stderr
    assert "T = f64, from a.npy; -D T=f32 converts it" in errors


def test_unset_choices_take_the_first_combination_that_meets_the_requirements(cpu):
    source = """
    kernel k(x: f32[N]) -> (y: i64[2]) const A in [1, 2, 4], B in [8, 16] requires A * B >= N grid 1 {
        store(y, [0], A);
        store(y, [1], B);
    }"""
    for count, settings, expected in (
        (8, {}, [1, 8]),
        (9, {}, [1, 16]),
        (30, {}, [2, 16]),
        (30, {"B": 9}, [4, 9]),
    ):
        assert cpu.run(source, floats(count), **settings).tolist() == expected
    with pytest.raises(TilecError, match=r"requires A \* B >= N"):
        cpu.run(source, floats(65))
    with pytest.raises(TilecError, match="element type is f64"):
        cpu.run(source, np.zeros(30))
