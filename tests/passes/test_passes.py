"""The target-independent passes. Every kernel here goes through tests/tools/check_passes.c, which has the
interpreter confirm that no pass changes its results and that every inferred fact holds."""

import os
import re
import time

import pytest

from harness import BUILD, example, run_program
from random_kernels import generate

BATCH = 50
BATCHES = int(os.environ.get("TILEC_PASS_BATCHES", "10"))
SMALL, HUGE = 1, 3  # seeds for which the arrays are, and are not, known to be small


@pytest.fixture
def optimized(tmp_path):
    """Gives the body of a kernel after all passes."""

    def optimize(source, words="", seed=SMALL):
        path = tmp_path / "test.tile"
        path.write_text(source)
        result = run_program(BUILD / "tests/tools/check_passes", path, seed, *words.split(), status=None)
        assert result.returncode == 0, f"seed {seed}, {words}\n{source}\n{result.stderr}"
        return result.stdout.split("\nbody ")[1]

    return optimize


@pytest.fixture
def body(optimized):
    """The same, for statements under a standard signature."""

    def optimize(statements, words="", attributes="", clauses="grid M", seed=SMALL):
        arrays = "x: f32[M, N], w: i32[M, N], y: mut f32[M, N], z: mut i32[M, N]"
        source = f"{attributes} kernel k({arrays}, n: i32, big: i64) {clauses} {{ {statements} }}"
        return optimized(source, f"M=4 N=64 n=3 big=5 {words}", seed)

    return optimize


def operations(ir):
    """The names of the operations, in order, apart from yields."""
    names = re.findall(r"^ +(?:%[^=]* = )?(\w+)", ir, re.MULTILINE)
    return [name for name in names if name != "yield"]


def loop_body(ir):
    return re.search(r"^( +)[^\n]*\bfor [^\n]*\n(.*?)^\1\}", ir, re.MULTILINE | re.DOTALL)[2]


def facts_of(name, ir):
    return re.search(rf"%{name}\.\d+: [^\n]*// (.*)", ir)[1]


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_kernels(optimized, batch):
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        case = generate(seed, light=True)
        words = [f"{name}={value}" for name, value in case.settings().items()]
        words += [f"{array.name}@{array.alias}" for array in case.arrays if array.alias]
        optimized(case.source, " ".join(words), seed)


ATTENTION = "B=1 H=2 G=1 S=200 L=300 D=16 TM=128 TN=128"
EXAMPLES = {
    "add": "N=3000",
    "stream": "N=30000",
    "softmax": "M=3 N=1000",
    "layer_norm": "M=3 N=1000",
    "transpose": "M=70 N=130",
    "matmul": "M=130 N=70 K=100",
    "attention": f"{ATTENTION} CAUSAL=true",
    "window_attention": "B=1 H=2 G=1 S=600 D=16 TM=128 TN=128 window=400",
}


def exact_example(name):
    return example(name).replace("@fast_math", "")


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_have_no_64_bit_arithmetic_and_no_index_clamps(optimized, name):
    ir = optimized(exact_example(name), EXAMPLES[name])
    assert "i64" not in ir
    assert not re.search(r"imum .*\d{10}", ir.replace("//", "\n"))


def test_indices_stay_wide_when_arrays_may_be_huge(optimized):
    assert re.search(r"i64 = mul %\d+, 1024", optimized(example("add"), "N=3000", HUGE))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("(t + 0) * 1 / 1 - 0 | 0", []),
        ("t + 2 + 3", ["broadcast", "add"]),
        ("(t + n) - n", []),
        ("t as i64 as i32", []),
        ("t as i8 as i32", ["cast", "cast"]),
        ("where(!(t < t), t, 0)", []),
        ("transpose(transpose(t))", []),
        ("reshape(permute(reshape(t, [4, 1, 8]), [1, 0, 2]), [4, 8])", []),
        ("t + (full([4, 8], 2, i32) * n + 1)", ["mul", "add", "broadcast", "add"]),
        ("t * t + t * t", ["mul", "add"]),
        ("t + load(w, [0, 0], [4, 8])", ["add"]),
        ("t + sum(t) - sum(t) * 1", []),
    ],
)
def test_simplification(body, value, expected):
    ir = body(f"let t = load(w, [0, 0], [4, 8]); store(z, [0, 0], {value});")
    assert operations(ir) == ["load", *expected, "store"]


@pytest.mark.parametrize(
    ("value", "kept"), [("t + 0", "add"), ("t * 0", "mul"), ("t - t", "sub"), ("t / 3", "div")]
)
def test_float_identities_that_are_not_exact_are_not_used(body, value, kept):
    assert kept in operations(body(f"let t = load(x, [0, 0], [4, 8]); store(y, [0, 0], {value});"))


def test_elementwise_work_comes_before_broadcasts(body):
    ir = body("store(y, [0, 0], exp(broadcast(load(x, [0, 0], [4, 1]), [4, 64]) * 3));")
    assert "f32[4, 1] = exp" in ir


@pytest.mark.parametrize(("attributes", "shape"), [("", "4, 64"), ("@fast_math", "4, 1")])
def test_fast_math_divides_once_for_each_divisor(body, attributes, shape):
    divisors = "where(arange(4) < 2, arange(4) as f32 * 4, where(arange(4) == 2, inf, nan))[:, none]"
    ir = body(f"store(y, [0, 0], (1 / load(x, [0, 0], [4, 64])) / {divisors});", attributes=attributes)
    assert re.findall(r"f32\[(.*)\] = div", ir)[-1] == shape


@pytest.mark.parametrize(("b_batch", "result"), [(1, "f32[8, 4] = mma"), (2, "f32[2, 4, 4] = mma")])
def test_a_batch_that_shares_b_is_one_product(body, b_batch, result):
    a = "reshape(load(x, [0, 0], [4, 8]), [2, 4, 4])"
    b = f"reshape(load(x, [0, 1], [4, {4 * b_batch}]), [{b_batch}, 4, 4])"
    assert result in body(f"store(y, [0, 0], reshape({a} @ {b}, [4, 8]));")


@pytest.mark.parametrize(
    ("dtype", "attributes", "fused"),
    [
        ("bf16", "", True),
        ("tf32", "", True),
        ("f32", "", False),
        ("f32", "@fast_math", True),
        ("f8e4m3", "", False),
    ],
)
def test_a_sum_goes_into_the_product_before_it(body, dtype, attributes, fused):
    product = f"(t as {dtype}) @ (t as {dtype})"
    ir = body(f"let t = load(x, [0, 0], [4, 4]); store(y, [0, 0], t * 2 + {product});", attributes=attributes)
    assert ("add" not in operations(ir)) == fused


@pytest.mark.parametrize("update", ["acc -= t @ t", "acc += t @ t - t @ u", "acc -= t @ t + u @ t + u @ u"])
def test_differences_and_sums_of_products_go_into_one_accumulator(body, update):
    ir = body(
        "let (t, u) = (load(x, [0, 0], [4, 4]) as f16, load(x, [1, 0], [4, 4]) as f16);"
        f"var acc = zeros([4, 4], f32); for i in 0..M {{ {update}; }} store(y, [0, 0], acc);"
    )
    assert not {"add", "sub"} & set(operations(ir))


def test_a_product_with_another_use_is_not_repeated(body):
    ir = body("let t = load(x, [0, 0], [4, 4]) as f16; let p = t @ t; store(y, [0, 0], (p + t) * p);")
    assert operations(ir).count("mma") == 1


def test_known_control_flow_and_dead_values_go(body):
    ir = body(
        """var (same, unused, t) = (n, 0, load(w, [0, 0], [4, 8]));
        for i in 0..0 { t *= 2; }
        for i in 5..6 { t += i as i32; }
        for i in 0..N { same = same + 0; unused += i; }
        if bid(0) >= M { return; }
        store(z, [0, 0], t + same, mask = arange(8) < 8);"""
    )
    assert operations(ir) == ["load", "broadcast", "add", "broadcast", "add", "store"]
    assert "mask" not in ir


INVARIANT = """var acc = zeros([4, 64], f32);
    for i in 0..N {
        acc += exp(load(x, [0, 0], [4, 64])) * (n * n) as f32;
        acc += (arange(64) + arange(4)[:, none]) as f32;
        store(y, [0, 0], acc);
    }"""


def test_loads_and_costly_work_leave_loops_but_index_grids_stay(body):
    inside = operations(loop_body(body(INVARIANT)))
    assert not {"load", "exp", "mul"} & set(inside)
    assert "cast" in inside


def test_a_load_that_a_store_may_change_stays_in_its_loop(body):
    assert {"load", "exp"} <= set(operations(loop_body(body(INVARIANT, "x@y"))))


@pytest.mark.parametrize(
    ("value", "facts"),
    [
        ("bid(0) % 5 * 16 + arange(16)", "0 to 79, contiguous in 16"),
        ("(bid(0) % 5 * 16 + arange(16)) / 4", "0 to 19, constant in 4"),
        ("(arange(16) + 4) % 8", "0 to 7, contiguous in 4"),
        ("arange(16) * 8 - 16", "-16 to 104, multiple of 8"),
        ("arange(16) < N", "constant in 4"),
        ("cumsum(arange(16) & 1) + 1", "1 to 17"),
    ],
)
def test_facts(body, value, facts):
    assert facts_of("it", body(f"let it = {value}; store(z[0], [0], it as f32 as i32);")) == facts


def test_requires_informs_the_facts(body):
    ir = body("let it = arange(64) < N; store(z[0], [0], it);", clauses="requires N % 32 == 0 grid M")
    assert facts_of("it", ir) == "constant in 32"


@pytest.mark.parametrize(
    "loop",
    [
        "for i in 0..cdiv(N, 8) { store_at(y[0], [at], ones([8], f32)); at += 8; }",
        "for i in 0..N { if x[0, i] > 0 { store(y[0], [at], 1); at += 1; } }",
        "for i in 0..N { store(y[0], [i], 1); if x[0, i] > 2 { break; } }",
        "while at < N { if x[0, at] > 2 { break; } at += 1; } store(y[0], [at], 1);",
        "while at < N { store_at(y[0], [at], ones([8], f32)); at += 8; }",
    ],
)
def test_counters_are_narrowed(body, loop):
    assert "i64" not in body(f"var at = 0; {loop}")


@pytest.mark.parametrize(
    "loop",
    [
        "var at = n as i64; while at < N { store_at(y[0], [at], ones([8], f32)); at += 24; }",
        "var at = bid(0); while at <= N / 2 { store(y[1], [at], 1); at += num_blocks(0); }",
        "var (at, i) = (5, 0); while i < N { store(y[1], [at], 1); at += 2; i += 1; }",
        "var at = arange(8); for i in 2..N { scatter(y[0], [at], i as f32); at += 8; }",
        "var at = n; for i in 0..N { store(z[0], [i], at); at += 2000000000; }",
    ],
)
def test_counters_become_functions_of_the_loop_variable(body, loop):
    ir = body(loop, clauses="grid 1")
    assert re.search(r"^  for ", ir, re.MULTILINE), "the loop carries nothing"
    assert "scatter" not in ir
    body(f"{loop} store(z[2], [0], at as i32);", clauses="grid 1")


@pytest.mark.parametrize(
    "loop",
    [
        "var at = big; while at < 9223372036854775807 { store(y[0], [0], 1); at += 1; }",
        "var at = 0; while at < N { store(y[0], [at], 1); at += at + 1; }",
        "var at = 0; while at < z[0, 0] % 9 { store(z[0], [0], 4); at += 1; }",
        "var at = 0; while at < N { store(y[0], [at], 1); if x[0, at] > 0 { at += 1; } at += 1; }",
    ],
)
def test_a_while_that_may_not_count_evenly_stays(body, loop):
    assert "loop" in operations(body(loop, f"big={2**63 - 3}", clauses="grid 1"))


@pytest.mark.parametrize(
    "statements",
    [
        "var at = 1; for i in 0..N { at *= 3; } store(z[0], [0], (at >> 40) as i32);",
        "store(z[0], [0], ((n as i64 + 1) >> 1) as i32);",
        "for i in n - 2..n by 1 << 30 { store(z[0], [0], (i >> 8) as i32); }",
        "store(z[0], [0], mul_hi(N, N) as i32 + popcount(-N) as i32);",
    ],
)
def test_what_needs_64_bits_keeps_them(body, statements):
    assert "i64" in body(statements, f"n={2**31 - 1}")


@pytest.mark.parametrize("big", [5, 2**32 + 5, -(2**32) + 5, 2**31 - 1])
@pytest.mark.parametrize("comparison", ["<", ">=", "=="])
def test_a_tile_is_compared_with_a_wide_scalar_in_32_bits(body, comparison, big):
    assert "i64[" not in body(f"store(z[0], [0], arange(64) {comparison} big);", f"big={big}")


@pytest.mark.parametrize("start", ["load(w, [0, 2], [4, 1])", "2147483600", "-2147483647 - 1"])
@pytest.mark.parametrize("comparison", ["<", "<=", ">", ">="])
def test_loaded_offsets_stay_in_32_bits_in_a_loop(body, comparison, start):
    statements = f"""
        let lo = (load(w, [0, 0], [4, 1]) & 31) + ({start}) as i32;
        let hi = lo + load(w, [0, 1], [4, 1]) % 40;
        for k in 0..n * 32 by 32 {{
            let at = lo + k + arange(32);
            let gathered = gather(x[0], [at], mask = at {comparison} hi);
            store(y, [0, k / 32], gathered + (at {comparison} hi) as f32);
        }}"""
    assert "i64[" not in loop_body(body(statements))
    body(statements, seed=HUGE)


def test_interior_tiles_of_attention_skip_both_masks_under_one_test(optimized):
    inside = loop_body(optimized(exact_example("attention"), f"{ATTENTION} CAUSAL=true"))
    before, edge, after = re.split(r"\} else \{|\n    \}\n", inside, maxsplit=2)
    assert operations(inside).count("if") == 1
    assert operations(edge).count("where") == 2
    assert not re.search(r"(bool|i32)\[", before + after)


@pytest.mark.parametrize("big", [0, 2**63 - 1500, -(2**63), 2**31 - 1500])
@pytest.mark.parametrize(
    "mask",
    [
        "at + big > 0",
        "at as i32 + big as i32 >= 5",
        "abs(at - 2000) <= N * 30",
        "at * -3 / 7 < -600 || n < 0",
    ],
)
def test_mask_tests_hold_when_indices_wrap(body, mask, big):
    statements = f"""var acc = zeros([1024], f32);
        for j in 0..n + 1 {{ let at = j * 1024 + arange(1024); acc = where({mask}, acc + 1, 0); }}
        store(y[0], [0], sum(acc));"""
    assert "if" in operations(body(statements, f"big={big}"))


RAMPS = "let (r, c) = (bid(0) * 2 - 1 + arange(2), n + arange(32));"


@pytest.mark.parametrize(
    "statement",
    [
        "scatter(y, [r[:, none], c], gather(x, [r[:, none], c], pad = 7));",
        "scatter(y, [r, c[:, none]], transpose(gather(x, [r[:, none], c - 5])));",
        "scatter(y[1..3], [bid(0), c], gather(x[:, 2..40], [n, c]));",
        "scatter(y, [r[:, none], c], gather(x, [r[:, none], c], mask = c < N && r[:, none] >= 0));",
        "scatter(y, [r[:, none], c], gather(x, [r[:, none], c]), mask = c <= 20 && r[:, none] > n - 3);",
        "store(y, [0, 0], load(x, [0, 1], [4, 32], mask = (arange(4) < n)[:, none] && c + 9 < 30, pad = 1));",
    ],
)
def test_index_tiles_and_masks_that_describe_a_box_become_one(body, statement):
    ir = body(RAMPS + statement, clauses="grid 1")
    assert not {"gather", "scatter", "arange"} & set(operations(ir))
    body(
        RAMPS + statement.replace("n ", "big ").replace("bid(0)", "big"), "big=9223372036854775806", seed=HUGE
    )


@pytest.mark.parametrize(
    ("read", "kept"),
    [
        ("gather(x, [c, c])", "gather"),
        ("gather(x, [0, 2 * c])", "gather"),
        ("gather(x, [0, 40 - c])", "gather"),
        ("gather(x, [0, c], mask = c % 2 == 0 && c < 20)", "mask="),
        ("gather(x, [0, c], mask = c > 9)", "mask="),
        ("gather(x, [0, c], mask = c + big < 20)", "mask="),
    ],
)
def test_what_is_no_box_stays(body, read, kept):
    assert kept in body(f"{RAMPS} store(y[bid(0)], [0], {read});", "big=9223372036854775790")


def test_small_masks_are_not_worth_a_branch(body):
    assert "if" not in operations(
        body("for j in 0..n { store(y[j], [0], ones([64], f32), mask = arange(64) < j); }")
    )


@pytest.mark.no_asan
def test_time_does_not_explode_with_nesting_or_sharing(body):
    depth = 24
    nest = "".join(f"for i{n} in 0..n {{ a += b; b = c * 2; c = a - 1; " for n in range(depth)) + "}" * depth
    doubling = "t = t + t;" * 200 + "for j in 0..n { store(y[0], [0], ones([1024], f32), mask = t < j); }"
    start = time.monotonic()
    body(f"var (a, b, c, t) = (0, 1, 2, arange(1024)); {nest} store(z[0], [0], a as i32); {doubling}", "n=1")
    assert time.monotonic() - start < 5
