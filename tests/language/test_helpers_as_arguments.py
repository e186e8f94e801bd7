"""A helper's name as an argument of another helper."""

import numpy as np

from oracle import assert_equal

HELPERS = """
fn double(x) { return 2 * x; }
fn square(x) { return x * x; }
fn add(a, b) { return a + b; }
fn twice(f, x) { return f(f(x)); }
fn quadruple(x) { return twice(double, x); }
fn running(square, t) { return scan(square, t); }
fn total(f, t) { return reduce(f, t); }
fn pick(FIRST) { if FIRST { return double; } return square; }
fn identity(x) { return x; }
"""


def test_a_helper_is_called_passed_on_and_returned(device):
    source = f"""{HELPERS}
    kernel k(x: i32[8]) -> (y: i32[7, 8]) grid 1 {{
        let t = load(x, [0], [8]);
        store(y[0], [0], twice(square, t));
        store(y[1], [0], twice(quadruple, t));
        store(y[2], [0], running(add, t));
        store(y[3], [0], t + total(add, t));
        let chosen = pick(false);
        store(y[4], [0], chosen(t));
        let (double, add) = (t + 1, 0);
        store(y[5], [0], identity(double));
        store(y[6], [0], double(scan(add, t)));
    }}"""
    x = np.arange(8, dtype=np.int32)
    expected = [x**4, 16 * x, x.cumsum(), x + x.sum(), x * x, x + 1, 2 * x.cumsum()]
    assert_equal(device.run(source, x), np.stack(expected))
