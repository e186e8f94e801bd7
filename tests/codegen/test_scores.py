"""Cheaper arithmetic on the sums of a product: dividing them, and their exponentials."""

import re

import numpy as np
import pytest

import oracle
from harness import aligned, emit
from oracle import edge_values, random_codes, small_integers

# With `one` holding the identity, the sums are the elements of `a`, whatever those are.
SUMS = """
kernel k(a: f32[N, 1], one: f32[1, 1], b: f32[M]) -> (c: f32[M, N, 1]) grid M {
    let sums = load(a, [0, 0], [1024, 1]) @ load(one, [0, 0], [1, 1]);
    store(c[bid(0)], [0, 0], QUOTIENT);
}"""


@pytest.mark.parametrize(
    ("quotient", "primitive"),
    [
        ("sums / b[bid(0)]", "divide_sums_by<"),
        ("sums / sqrt(b[bid(0)])", "divide_sums_by_moderate<"),
        ("sums / 3", "divide_sums_by_moderate<"),
        ("sums / 3e-39", "divide_sums_by<"),
        ("sums / b[bid(0)] + sums", "divide_by<"),
        ("(sums + 1) / b[bid(0)]", "divide_by<"),
    ],
)
def test_only_sums_that_serve_nothing_else_are_divided_more_cheaply(quotient, primitive):
    assert primitive in emit(SUMS.replace("QUOTIENT", quotient), "cuda").split('extern "C"')[1]


@pytest.mark.parametrize("divisor", ["b[bid(0)]", "sqrt(b[bid(0)])"])
@np.errstate(all="ignore")
def test_quotients_of_sums_are_all_but_correctly_rounded(compiled, cpu, divisor):
    source = SUMS.replace("QUOTIENT", f"sums / {divisor}")
    a = np.concatenate([edge_values("f32"), np.arange(-60, 60, dtype=np.float32), random_codes("f32", 800)])
    limits = np.float32([2.0**-100, 2.0**100, 2.0**-101, 2.0**101, 2 - 2.0**-23, 3, 128, 448])
    b = np.concatenate([edge_values("f32"), limits, -limits, random_codes("f32", 24, seed=1)])
    inputs = aligned(a[:, None]), np.ones((1, 1), np.float32), b
    actual, expected = compiled.run(source, *inputs), cpu.run(source, *inputs)
    divisors = np.sqrt(b) if "sqrt" in divisor else b
    truth = a.astype(np.float64)[:, None] / divisors[:, None, None]
    differs, is_tiny = oracle.differing_bits(actual, expected), np.abs(truth) < 2.0**-100
    ulps = np.abs(actual - truth) / np.spacing(np.minimum(np.abs(actual), np.abs(expected)))
    assert (ulps <= np.where(is_tiny, 1, 0.500001))[differs].all()
    assert not (differs & ~is_tiny)[np.isin(divisors, [3, 128, 448])].any()


SOFTMAX = """
@fast_math
kernel k(q: f16[64, 64], k: f16[S, 64], bias: f32[S], scale: f32) -> (o: f32[64], top: f32[64]) grid 1 {
    let queries = load(q, [0, 0], [64, 64]);
    var (peak, total) = (full([64], -3.4e38, f32), zeros([64], f32));
    for j in 0..cdiv(S, 64) {
        let raw = queries @ transpose(load(k, [j, 0], [64, 64]));
        let (seen, extra) = (j * 64 + arange(64) >= 2 * arange(64)[:, none], load(bias, [j], [64]));
        let scores = SCORES;
        let new_peak = maximum(peak, max(scores, axis = 1));
        total = total * exp(peak - new_peak) + sum(exp(scores - new_peak[:, none]), axis = 1);
        peak = new_peak;
    }
    store(o, [0], total);
    store(top, [0], peak);
}"""
FUSED = [
    "raw",
    "raw * scale",
    "raw / sqrt(S)",
    "where(seen, raw * scale, -inf)",
    "where(seen, raw, -inf) * 0.5",
]
# In the first tile, some rows of these hold nothing but -1e30.
UNFUSED = ["where(seen, raw * scale, -1e30)", "raw * scale + extra"]


@pytest.mark.parametrize("scores", FUSED + UNFUSED)
def test_an_exponent_takes_one_multiply_add_unless_the_scores_may_be_huge(scores):
    ir = emit(SOFTMAX.replace("SCORES", scores), "ir", "--dump-after", "hoist_invariants")
    assert ("f32[64, 64] = fma " in ir) == (scores in FUSED)
    if scores in FUSED:
        assert not re.search(r"^    %\S+ f32\[64, 64\] = (mul|sub) ", ir, re.MULTILINE)


@pytest.mark.parametrize("scale", [0.2, -0.2, 0])
@pytest.mark.parametrize("scores", FUSED[2:] + UNFUSED)
def test_softmax_under_scales_of_any_sign(compiled, cpu, scores, scale):
    source = SOFTMAX.replace("SCORES", scores)
    bias = np.where(np.arange(192) < 70, -1e30, 0).astype(np.float32)
    inputs = (
        small_integers("f16", 64, 64, limit=2),
        small_integers("f16", 192, 64, limit=2, seed=1),
        bias,
        scale,
    )
    for actual, expected in zip(compiled.run(source, *inputs), cpu.run(source, *inputs), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, equal_nan=False)
