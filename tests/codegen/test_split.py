"""Loops of products that blocks share."""

import math

import numpy as np
import pytest

from codegen.choices import applied
from harness import emit
from oracle import assert_equal, small_integers

PRODUCT = """
kernel k(a: T[M, K], b: T[K, N], bias: S[M, N]) -> (c: S[M, N])
    const TM = 128, TN = 64, TK = 32
    grid cdiv(M, TM), cdiv(N, TN)
{
    let (i, j) = (bid(0), bid(1));
    var acc = START;
    for k in 0..cdiv(K, TK) {
        let (x, y) = (load(a, [i, k], [TM, TK]), load(b, [k, j], [TK, TN]));
        STEP
    }
    store(c, [i, j], END);
}"""
BIAS = "load(bias, [i, j], [TM, TN])"


def product(start="zeros([TM, TN], S)", step="acc = mma(x, y, acc);", end="acc"):
    return PRODUCT.replace("START", start).replace("STEP", step).replace("END", end)


def arrays(m, n, k, factor="f16", total="f32"):
    return small_integers(factor, m, k), small_integers(factor, k, n, seed=1), small_integers(total, m, n)


def splits(source, *flags):
    return "sum_partials" in emit(source, "cuda", "--hint", "split=2", "-DT=f16", "-DS=f32", *flags)


@pytest.mark.parametrize(("parts", "depth"), [(2, 128), (3, 232), (7, 96), (2, 0)])
def test_parts_may_be_uneven_or_empty(check, parts, depth):
    check(product(), *arrays(200, 128, depth), hints={"split": parts})


@pytest.mark.parametrize(
    "pieces",
    [
        {"start": BIAS},
        {"end": f"maximum(acc, 0) * {BIAS} - max(acc, axis = 1)[:, none]"},
        {"step": "acc = fma(x @ y, k as f32, acc);"},
        {"step": "for again in 0..2 { acc = mma(x, y, acc); }"},
    ],
    ids=["start", "epilogue", "scaled", "nested"],
)
def test_any_sum_of_products_with_any_epilogue(check, pieces):
    assert splits(product(**pieces))
    check(product(**pieces), *arrays(130, 72, 160), hints={"split": 3})


@pytest.mark.parametrize(("factor", "total"), [("i8", "i32"), ("f32", "f32"), ("f64", "f64")])
def test_sums_of_other_types(check, factor, total):
    check(product(), *arrays(40, 24, 160, factor, total), TM=32, TN=16, hints={"split": 4})


@pytest.mark.parametrize(
    "step",
    [
        "acc = mma(x, y, acc * 2);",
        "acc = maximum(mma(x, y, acc), 0);",
        "acc = mma(x, y, acc); store(c, [i, j], acc);",
    ],
)
def test_a_loop_that_does_more_than_add_is_left_whole(step):
    assert not splits(product(step=step))


@pytest.mark.parametrize(("flags", "expected"), [((), True), (("--hint", "split=1"), False)])
def test_few_long_blocks_are_split_unless_a_hint_forbids_it(flags, expected):
    sizes = ("-DM=256", "-DN=256", "-DK=65536", "-DT=f16", "-DS=f32")
    assert ("split" in applied(product(), *sizes, *flags)) == expected


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("rounds", [0.5, 1.25, 2.25])
def test_a_partial_round_is_shared_out(check, compiled, rounds, columns):
    blocks = math.ceil(rounds * (4 if compiled.kind == "sim" else 132) / columns)
    source = product().replace("TN = 64, TK = 32", "TN = 128, TK = 64")
    check(source, *arrays(blocks * 128, columns * 128, 2048 if compiled.kind == "sim" else 1024))


@pytest.mark.devices("cuda")
def test_results_repeat_bit_for_bit(compiled):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((256, 16384), (16384, 256)))
    first, *others = (compiled.run(product(), a, b, np.zeros((256, 256), np.float32)) for _ in range(8))
    for other in others:
        assert_equal(other, first)
