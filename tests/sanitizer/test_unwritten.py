"""The sanitizer reports reads of what nothing wrote, and outputs that are left unwritten."""

import numpy as np
import pytest

from harness import EXAMPLES, run_cli

COPY = """kernel copy(x: f32[M, N]) -> (y: f32[M, N]) grid M, N / 4 {
    store(y, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [1, 4]));
}"""


def test_an_unwritten_output_is_counted_and_located(findings):
    assert findings(COPY, np.ones((3, 8), np.float32)) == []
    assert findings(COPY, np.ones((3, 10), np.float32)) == [
        "1: error: the output 'y' is left unwritten in 6 of its 30 elements, first at y[0, 8]"
    ]


def test_an_empty_grid_writes_nothing(findings):
    assert "in 6 of its 6 elements" in findings(COPY, np.ones((3, 2), np.float32))[0]
    assert findings(COPY, np.ones((0, 2), np.float32)) == []


def test_a_fill_and_a_mut_parameter_need_no_writing(findings):
    x = np.ones((3, 10), np.float32)
    assert findings(COPY.replace("N]) grid", "N] = 0) grid"), x) == []
    assert findings(COPY.replace(") -> (y: f32", ", y: mut f32"), x, x.copy()) == []


def test_only_the_elements_of_a_strided_output_count(findings):
    memory = np.zeros((20, 6), np.float32)
    assert findings(COPY, np.ones((3, 8), np.float32), memory[:16:2, ::-2].T) == []
    assert "6 of its 30" in findings(COPY, np.ones((3, 10), np.float32), memory[::2, ::-2].T)[0]


def test_an_output_in_place_starts_with_the_input(findings):
    x = np.ones((3, 20), np.float32)
    assert findings(COPY, x[:, :10], x[:, :10]) == []
    assert "6 of its 30" in findings(COPY, x[:, :10], x[:, 10:])[0]


def test_an_output_of_rank_0(findings):
    source = "kernel k(writes: bool) -> (y: f32[]) grid 1 { if writes { store(y, [], 1); } }"
    assert findings(source, True) == []
    assert findings(source, False) == ["1: error: the output 'y' is left unwritten"]


def test_a_read_of_scratch_names_the_element_and_the_array(findings):
    source = """kernel k()
        scratch s: f32[2, 8] grid 2 {
        store(s[bid(0)], [0], ones([8], f32), mask = arange(8) < 8 - 3 * bid(0));
        print(sum(load(s[bid(0)], [0], [8])));
    }"""
    assert findings(source) == [
        "4: error: block (1, 0, 0) reads s[1, 5], which nothing has written",
        "2: note: 's' starts with no value; a fill such as '= 0' gives it one",
    ]
    assert findings(source.replace("[2, 8]", "[2, 8] = 0")) == []
    assert findings(source.replace("[0], [8])", "[0], [8], mask = arange(8) < 5)")) == []


@pytest.mark.parametrize(
    ("statement", "reads"),
    [
        ("atomic_add(y, [0], 1)", True),
        ("accumulate(y, [0], ones([1], i32))", True),
        ("atomic_cas(y, [0], 0, 1); store(y, [0], 1)", True),
        ("print(atomic_xchg(y, [0], 1))", True),
        ("atomic_xchg(y, [0], 1)", False),
        ("atomic_store(y, [0], 1); atomic_add(y, [0], 1)", False),
    ],
)
def test_an_atomic_needs_a_value_unless_it_only_writes(findings, statement, reads):
    found = findings(f"kernel k() -> (y: i32[1]) grid 1 {{ {statement}; }}")
    assert ["atomically reads y[0], which nothing" in line for line in found[:1]] == [True] * reads


def test_the_command_fails_and_saves_nothing(tmp_path):
    (tmp_path / "copy.tile").write_text(COPY)
    words = ["run", "copy.tile", "--sanitize", "-D", "M=3", "-o", "y=y.npy"]
    errors = run_cli(*words, "-D", "N=10", cwd=tmp_path, status=1).stderr
    assert "copy.tile:1:31: error: the output 'y' is left unwritten" in errors
    assert not (tmp_path / "y.npy").exists()
    run_cli(*words, "-D", "N=8", cwd=tmp_path)
    assert np.load(tmp_path / "y.npy").shape == (3, 8)


def test_the_answer_is_the_same_as_without_it():
    words = ["run", EXAMPLES / "split_k_matmul.tile", "--device", "cpu", "-DM=70", "-DN=30", "-DK=300"]
    assert run_cli(*words, "--sanitize").stdout == run_cli(*words).stdout
