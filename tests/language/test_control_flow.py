"""Random nests of branches, loops, jumps and helpers, against the same program run as Python.

The IR has no jumps, so the builder turns them into flags and nesting. Here every combination must keep
its meaning, both at run time and where a constant is worked out.
"""

import random

import numpy as np
import pytest

INPUTS = np.arange(-3, 21)
VARIABLES = ["a", "b", "c"]


class Writer:
    """Writes one function in both languages."""

    def __init__(self, rng, helpers, returns_pair):
        self.rng, self.helpers, self.returns_pair = rng, helpers, returns_pair
        self.tile, self.python, self.names = [], [], 0

    def line(self, depth, tile, python):
        self.tile.append("    " * depth + tile)
        self.python.append("    " * depth + python)

    def term(self, scope):
        return self.rng.choice([*scope, str(self.rng.randint(0, 5))])

    def value(self, scope):
        return f"({self.term(scope)} * 3 + {self.term(scope)} + 1) % 101"

    def condition(self, scope):
        return f"({self.term(scope)} + {self.term(scope)}) % {self.rng.randint(2, 4)} == 0"

    def result(self, scope):
        return f"({self.value(scope)}, {self.term(scope)})" if self.returns_pair else self.value(scope)

    def block(self, depth, scope, in_loop):
        self.python.append("    " * depth + "pass")
        for _ in range(self.rng.randint(0, 3) + (depth == 1)):
            kinds = [self.assign] + [self.branch, self.branch, self.count, self.repeat] * (depth < 4)
            scope = self.rng.choice([*kinds, self.declare])(depth, scope, in_loop) or scope
        if depth > 1 and self.rng.random() < 0.45:
            jump = self.rng.choice([f"return {self.result(scope)}"] + ["break", "continue"] * in_loop)
            self.line(depth, jump + ";", jump)

    def fresh(self):
        self.names += 1
        return f"n{self.names}"

    def assign(self, depth, scope, _):
        text = f"{self.rng.choice(VARIABLES)} = {self.value(scope)}"
        if self.helpers and self.rng.random() < 0.3:
            text = f"(a, c) = {self.rng.choice(self.helpers)}({self.rng.choice(VARIABLES)})"
        self.line(depth, text + ";", text)

    def declare(self, depth, scope, _):
        name, value = self.fresh(), self.value(scope)
        self.line(depth, f"let {name} = {value};", f"{name} = {value}")
        return [*scope, name]

    def branch(self, depth, scope, in_loop):
        for arm in range(self.rng.randint(1, 2)):
            condition = self.condition(scope)
            self.line(depth, f"{'} else ' * arm}if {condition} {{", f"{'el' * arm}if {condition}:")
            self.block(depth + 1, scope, in_loop)
        if self.rng.random() < 0.5:
            self.line(depth, "} else {", "else:")
            self.block(depth + 1, scope, in_loop)
        self.line(depth, "}", "")

    def count(self, depth, scope, _):
        name, unroll = self.fresh(), self.rng.random() < 0.3
        lo, hi, step = (f"{self.term([] if unroll else scope)} % 5 - {shift}" for shift in (2, 0, 2))
        step = self.rng.choice([step, "1", "1", "2", "-1"])
        self.line(
            depth,
            f"{'unroll ' * unroll}for {name} in {lo}..{hi} by {step} {{",
            f"for {name} in (range({lo}, {hi}, {step}) if {step} else ()):",
        )
        self.block(depth + 1, [*scope, name], True)
        self.line(depth, "}", "")

    def repeat(self, depth, scope, _):
        name = self.fresh()
        self.line(depth, f"var {name} = 0;", f"{name} = 0")
        if self.rng.random() < 0.5:
            condition = f"{name} < {self.term(scope)} % 4"
            self.line(depth, f"while {condition} {{", f"while {condition}:")
        else:
            jump = self.rng.choice(["break", f"return {self.result(scope)}"])
            self.line(depth, "while true {", "while True:")
            self.line(depth + 1, f"if {name} > 2 {{ {jump}; }}", f"if {name} > 2: {jump}")
        self.line(depth + 1, f"{name} += 1;", f"{name} += 1")
        self.block(depth + 1, [*scope, name], True)
        self.line(depth, "}", "")

    def function(self, name):
        self.line(0, f"fn {name}(x) {{", f"def {name}(x):")
        self.line(1, "var (a, b, c) = (x, x + 1, 7);", "a, b, c = x, x + 1, 7")
        self.block(1, VARIABLES, False)
        last = "return (a + b, c)" if self.returns_pair else "return a + 101 * b + 10201 * c"
        self.line(1, last + ";", last)
        self.line(0, "}", "")
        return "\n".join(self.tile) + "\n", "\n".join(self.python) + "\n"


def random_program(seed):
    rng = random.Random(seed)
    helper, main = Writer(rng, [], True).function("g"), Writer(rng, ["g"], False).function("f")
    python = {}
    exec(helper[1] + main[1], python)
    return helper[0] + main[0], python["f"]


@pytest.mark.sim_every(25)
@pytest.mark.parametrize("seed", range(150))
def test_at_run_time(device, seed):
    helpers, reference = random_program(seed)
    source = helpers + "kernel k(x: i64[N]) -> (y: i64[N]) grid N { store(y, [bid(0)], f(x[bid(0)])); }"
    assert device.run(source, INPUTS).tolist() == [reference(int(x)) for x in INPUTS], source


@pytest.mark.parametrize("seed", range(150, 200))
def test_in_constants_and_at_launch(cpu, seed):
    helpers, reference = random_program(seed)
    source = """
        kernel k(n: i64) -> (y: i64[3] = f(n + 1)) const C = f(n) grid 1 {
            const D = f(4);
            store(y, [0], C);
            store(y, [1], D);
        }"""
    for n in (0, 1, 2, 7, 0):
        expected = [reference(n), reference(4), reference(n + 1)]
        assert cpu.run(helpers + source, n=n).tolist() == expected, helpers


LARGEST, SMALLEST = 2**63 - 1, -(2**63)


@pytest.mark.parametrize(
    ("lo", "hi", "step"),
    [
        (LARGEST - 3, LARGEST, 2),
        (SMALLEST + 3, SMALLEST, -2),
        (SMALLEST, LARGEST, LARGEST),
        (LARGEST, SMALLEST, SMALLEST),
        (0, 5, 0),
        (5, 0, 1),
    ],
)
def test_a_loop_with_a_break_does_not_wrap(device, lo, hi, step):
    source = """
        kernel k(lo: i64, hi: i64, step: i64) -> (y: i64[8] = 1) grid 1 {
            var trips = 0;
            for i in lo..hi by step {
                if trips == 8 { break; }
                store(y, [trips], i);
                trips += 1;
            }
        }"""
    expected = list(range(lo, hi, step)) if step else []
    assert device.run(source, lo=lo, hi=hi, step=step).tolist() == expected + [1] * (8 - len(expected))
