"""Kernels one step away from the examples. Each must fit its registers, overlap its products and be right."""

import re

import numpy as np
import pytest

from codegen.choices import applied
from codegen.ptxas import check_log
from harness import EXAMPLES, emit, explain
from oracle import small_integers


def check_ptxas(source, *flags):
    check_log(emit(source, "ptxas-log", *flags))
    return explain(source, *flags)


def halves(*shape, seed=0):
    return small_integers("f16", *shape, limit=1, seed=seed)


PRODUCT = """
kernel k(a: f16[M, K], b: f16[K, N], g: mut f16[M, N], u: f16[M, N]) -> (c: f16[M, N], d: f16[M, N] = 0)
    grid cdiv(M, 128), cdiv(N, 256)
{
    let (i, j) = (bid(0), bid(1));
    var acc = zeros([128, 256], f32);
    for k in 0..cdiv(K, 64) {
        let (s, t) = (load(a, [i, k], [128, 64]), load(b, [k, j], [64, 256]));
        STEP;
    }
    let (x, y) = (load(g, [i, j], [128, 256]) as f32, load(u, [i, j], [128, 256]) as f32);
    END;
}"""
PLAIN_STEP, PLAIN_END = "acc += s @ t", "store(c, [i, j], acc as f16)"
STEPS = ["acc -= s @ t", "acc += s @ t - -s @ t", "acc = mma(-s, -t, acc)"]
ENDS = [
    "store(c, [i, j], (acc * x + y) as f16); store(d, [i, j], (acc * y - x) as f16)",
    "store(g, [i, j], (acc * y + x) as f16); store(c, [i, j], maximum(acc, x) as f16)",
    "store(c, [i, j], (acc * x + y) as f16); store(c, [i, j], (acc - x) as f16)",
    "let z = acc * x + y; store(c, [i, j], (z - max(z, axis = 1)[:, none]) as f16)",
]
PRODUCTS = [(step, PLAIN_END) for step in STEPS] + [(PLAIN_STEP, end) for end in ENDS]


def product(step, end):
    return PRODUCT.replace("STEP", step).replace("END", end)


@pytest.mark.no_asan
@pytest.mark.parametrize(("step", "end"), PRODUCTS[:5])
def test_one_accumulator_is_all_that_a_product_holds(step, end):
    report = check_ptxas(product(step, end), "-DM=4096", "-DN=4096", "-DK=4096")
    assert report["warps"] == 12
    assert not report["conversions"]


@pytest.mark.parametrize("columns", [344, 512])
@pytest.mark.parametrize(("step", "end"), PRODUCTS)
def test_subtractions_and_epilogues_of_several_tiles(compiled, cpu, step, end, columns):
    answers = []
    for device in compiled, cpu:
        g = halves(250, columns, seed=1)
        outputs = device.run(
            product(step, end), halves(250, 136), halves(136, columns), g, halves(250, columns)
        )
        answers.append([g, *outputs])
    np.testing.assert_array_equal(*answers)


COUNTERS = "(i * 128 + arange(128))[:, none] * N + j * 256 + arange(256)"
LONG_ENDS = {
    "dropout": f"store(c, [i, j], where(random(1, {COUNTERS}) > 0.5, acc / 0.75, 0) as f16)",
    "unaligned dropout": f"store(c, [i, j], (where(random(1, {COUNTERS} + M) > 0.5, acc, 0) + y) as f16)",
    "three functions": "store(c, [i, j], (y * acc * (sqrt(abs(acc) / 3) / (abs(acc) + 1))) as f16)",
}


@pytest.mark.no_asan
@pytest.mark.parametrize("end", LONG_ENDS)
def test_a_long_epilogue_fits_beside_the_sums(end):
    source, flags = product(PLAIN_STEP, LONG_ENDS[end]), ("-DM=4096", "-DN=4096", "-DK=4096")
    assert check_ptxas(source, *flags)["warps"] == 12
    assert "random_bits(" not in emit(source, "cuda", *flags)  # which evaluates Philox for one word


@pytest.mark.parametrize("rows", [249, 252])
@pytest.mark.parametrize("end", LONG_ENDS)
def test_long_epilogues(check, end, rows):
    tiles = halves(rows, 512, seed=1), halves(rows, 512, seed=2)
    check(product(PLAIN_STEP, LONG_ENDS[end]), halves(rows, 136), halves(136, 512), *tiles)


ROWS = """
kernel k(x: bf16[M, N], r: bf16[M, N]) -> (y: f8e4m3[M, N], m: bool[M, N]) grid M {
    let keep = KEEP;
    let t = where(keep, load(x[bid(0)], [0], [4096]) as f32 * 1.25, 0) + load(r[bid(0)], [0], [4096]);
    store(m[bid(0)], [0], keep);
    store(y[bid(0)], [0], (t / (max(abs(t)) / 448)) as f8e4m3);
}"""


@pytest.mark.no_asan
@pytest.mark.parametrize("keep", ["arange(4096) < M", "random(1, bid(0) * N + arange(4096)) > 0.25"])
def test_launch_bounds_cause_no_spills(keep):
    check_ptxas(ROWS.replace("KEEP", keep), "-DM=32768", "-DN=4096")


BACKWARD = """
kernel k(q: f16[S, D], k: f16[S, D], v: f16[S, D], g: f16[S, D])
    -> (dq: f32[S, D] = 0, dk: f32[S, D], dv: f32[S, D])
    const TM = 128, TD = next_pow2(D)
    grid cdiv(S, 128)
{
    let (keys, values) = (load(k, [bid(0), 0], [128, TD]), load(v, [bid(0), 0], [128, TD]));
    var (key_grad, value_grad) = (zeros([128, TD], f32), zeros([128, TD], f32));
    for i in 0..cdiv(S, TM) {
        let (queries, grad) = (load(q, [i, 0], [TM, TD]), load(g, [i, 0], [TM, TD]));
        let p = clamp(queries @ transpose(keys), 0, 1);
        value_grad += transpose(p as f16) @ grad;
        let ds = (p * (grad @ transpose(values))) as f16;
        key_grad += transpose(ds) @ queries;
        accumulate(dq, [i, 0], ds @ keys);
    }
    store(dk, [bid(0), 0], key_grad);
    store(dv, [bid(0), 0], value_grad);
}"""


@pytest.mark.no_asan
@pytest.mark.parametrize("flags", [("-DD=64",), ("-DD=128", "-DTM=64")])
def test_a_tile_that_two_products_read_is_written_once(flags):
    report = check_ptxas(BACKWARD, *flags)
    assert report["barriers"] <= 2
    assert all(load["stages"] > 1 for load in report["loads"] if load["array"] in "qg")


@pytest.mark.parametrize(("head", "rows"), [(64, 128), (128, 64)])
def test_a_backward_pass_with_queries_by_keys(check, head, rows):
    check(BACKWARD, *(halves(300, head, seed=seed) for seed in range(4)), TM=rows)


RECURRENCE = """
kernel k(q: f16[T, 128], k: f16[T, 128], w: f16[T, 128], u: f16[T, 64]) -> (o: f16[T, 64]) grid 1 {
    var state = zeros([128, 64], f32);
    for m in 0..cdiv(T, 64) {
        let n = cdiv(T, 64) - 1 - m;
        let s = clamp(state, -1, 1) as f16;
        let (queries, keys) = (load(q, [n, 0], [64, 128]), load(k, [n, 0], [64, 128]));
        let fresh = clamp(load(u, [n, 0], [64, 64]) - load(w, [n, 0], [64, 128]) @ s, -1, 1) as f16;
        store(o, [n, 0], mma(clamp(queries @ transpose(keys), -1, 1) as f16, fresh, queries @ s) as f16);
        state = mma(transpose(keys), fresh, state);
    }
}"""


@pytest.mark.no_asan
def test_a_state_is_read_while_another_product_runs():
    assert "hidden_zero" in emit(RECURRENCE, "cuda", "--hint", "warps=8")
    check_ptxas(RECURRENCE, "--hint", "warps=8")
    check_ptxas(RECURRENCE)


def test_a_recurrence_that_runs_backwards(check):
    check(RECURRENCE, *(halves(200, 128, seed=seed) for seed in range(3)), halves(200, 64))


TWO_GRADIENTS = """
kernel k(q: f16[T, 128], k: f16[T, 128], v: f16[T, 128], g: f16[T, 128])
    -> (dk: f16[T, 128], dv: f16[T, 128])
    grid 1
{
    var state = zeros([128, 128], f32);
    for n in cdiv(T, 64) - 1..-1 by -1 {
        let (queries, keys) = (load(q, [n, 0], [64, 128]), load(k, [n, 0], [64, 128]));
        let (values, grad) = (load(v, [n, 0], [64, 128]), load(g, [n, 0], [64, 128]));
        let s = clamp(state, -1, 1) as f16;
        let (a, b) = (clamp(values @ transpose(grad), -1, 1), clamp(keys @ transpose(queries), -1, 1));
        store(dk, [n, 0], (a as f16 @ queries + values @ transpose(s)) as f16);
        store(dv, [n, 0], (b as f16 @ grad + keys @ s) as f16);
        state += transpose(queries) @ grad;
    }
}"""


@pytest.mark.no_asan
def test_products_are_turned_once_there_is_room_for_stages():
    report = check_ptxas(TWO_GRADIENTS)
    assert report["barriers"] <= 4
    assert not report["conversions"]
    assert "tma_store_wait<" not in emit(
        TWO_GRADIENTS, "cuda"
    )  # the iterations' stores are known to be apart


def test_a_recurrence_with_a_negative_step(check):
    check(TWO_GRADIENTS, *(halves(200, 128, seed=seed) for seed in range(4)))


SCORES = """
kernel k(x: f16[M, K], w: f16[N, K], labels: i32[M]) -> (y: f32[M]) grid cdiv(M, 128) {
    let label = load(labels, [bid(0)], [128])[:, none];
    var (peak, total, picked) = (full([128], -999, f32), zeros([128], f32), zeros([128], f32));
    for j in 0..cdiv(N, 256) {
        var acc = zeros([128, 256], f32);
        for k in 0..cdiv(K, 64) {
            acc += load(x, [bid(0), k], [128, 64]) @ transpose(load(w, [j, k], [256, 64]));
        }
        let columns = j * 256 + arange(256);
        let z = where(columns < N, acc, -999);
        peak = maximum(peak, max(z, axis = 1));
        total += sum(maximum(z - peak[:, none], -9), axis = 1);
        picked += sum(where(columns == label, acc, 0), axis = 1);
    }
    store(y, [bid(0)], peak + total - picked);
}"""


@pytest.mark.no_asan
def test_a_reduction_goes_first_if_that_frees_a_tile():
    check_ptxas(SCORES)


def test_reductions_in_another_order(check):
    check(SCORES, halves(200, 72), halves(600, 72), np.arange(200, dtype=np.int32) * 3)


WIDE_HEADS = """
kernel k(q: f16[S, 192], k: f16[S, 192], v: f16[S, 128]) -> (o: f16[S, 128]) grid cdiv(S, 128) {
    let queries = load(q, [bid(0), 0], [128, 256]);
    var acc = zeros([128, 128], f32);
    for j in 0..cdiv(S, 128) {
        let p = clamp(queries @ transpose(load(k, [j, 0], [128, 256])), -1, 1);
        acc += p as f16 @ load(v, [j, 0], [128, 128]);
    }
    store(o, [bid(0), 0], acc as f16);
}"""


@pytest.mark.parametrize("rows", [300, 500])
def test_padding_along_the_depth_takes_no_shared_memory(check, rows):
    assert re.search(r"^// +0\.\.49152 +q_tile", emit(WIDE_HEADS, "cuda"), re.MULTILINE)
    assert [load["stages"] for load in explain(WIDE_HEADS)["loads"]][1:] == [2, 2]
    check(WIDE_HEADS, halves(rows, 192), halves(rows, 192, seed=1), halves(rows, 128))


COLUMN_SUMS = """
kernel k(g: f16[M, 128], x: f16[M, 64]) -> (w: f32[128, 64], b: f32[128]) grid 1 {
    var (acc, sums) = (zeros([128, 64], f32), zeros([128], f32));
    for m in 0..cdiv(M, 64) {
        let t = load(g, [m, 0], [64, 128]);
        acc += transpose(t) @ load(x, [m, 0], [64, 64]);
        sums += sum(t as f32, axis = 0);
    }
    store(w, [0, 0], acc);
    store(b, [0], sums);
}"""
COLUMN_SCAN = """
kernel k(x: f16[M, 128]) -> (y: f32[M, 128]) grid 2 {
    var carry = zeros([64], f32);
    for m in 0..cdiv(M, 32) {
        let sums = cumsum(load(x, [m, bid(0)], [32, 64]) as f32, axis = 0) + carry;
        store(y, [m, bid(0)], sums);
        carry = sums[31];
    }
}"""


@pytest.mark.parametrize(
    ("source", "widths"), [(COLUMN_SUMS, [128, 64]), (COLUMN_SCAN, [128])], ids=["sum", "scan"]
)
def test_a_loop_folds_columns_within_warps(check, source, widths):
    assert all(conversion["method"] == "shuffles" for conversion in explain(source)["conversions"])
    check(source, *(halves(200, width) for width in widths))


GATED = """
kernel k(g: f32[T, 64], x: f32[T, 64]) -> (y: f32[T, 64]) grid 1 {
    var state = zeros([64, 64], f32);
    for t in 0..T {
        state = state * floor(sqrt(abs(load(g[t], [0], [64]))))[:, none] % 5 + load(x[t], [0], [64]);
        store(y[t], [0], sum(state, axis = 0));
    }
}"""


def test_lanes_share_the_functions_of_a_gate(check):
    assert re.search(r"< 2;.* sqrtf\(", emit(GATED, "cuda"))
    check(GATED, small_integers("f32", 9, 64), small_integers("f32", 9, 64, seed=1))


WIDENED = """
kernel k(a: S[M, K], w: W[N, K]) -> (c: f32[M, N]) const S = bf16, W = i8 grid cdiv(M, 128), cdiv(N, 128) {
    var acc = zeros([128, 128], f32);
    for k in 0..cdiv(K, 64) {
        let (x, y) = (load(a, [bid(0), k], [128, 64]) as bf16, load(w, [bid(1), k], [128, 64]) as bf16);
        acc += x @ transpose(y);
    }
    store(c, [bid(0), bid(1)], acc);
}"""


@pytest.mark.parametrize(("left", "right"), [("bf16", "i8"), ("f8e4m3", "f8e4m3"), ("f32", "f32")])
def test_converted_operands_move_several_elements_at_once(check, left, right):
    code = emit(WIDENED, "cuda", f"-DS={left}", f"-DW={right}")
    assert not re.search(r"store_shared<1>\(\w+_operand", code)
    assert not re.search(r"(f8e4m3|small)_to_f32\(", code)
    check(WIDENED, small_integers(left, 200, 144), small_integers(right, 136, 144), S=left, W=right)


SCALED = """
@fast_math
kernel k(a: f8e4m3[M, K], sa: f32[M, K / 128], w: f8e4m3[N, K], sw: f32[K / 128]) -> (c: f32[M, N])
    grid cdiv(M, 128), cdiv(N, 128)
{
    let (i, j) = (bid(0), bid(1));
    var acc = zeros([128, 128], f32);
    for k in 0..K / 128 {
        let part = load(a, [i, k], [128, 128]) @ transpose(load(w, [j, k], [128, 128]));
        acc = fma(part, load(sa, [i, k], [128, 1]) * sw[k], acc);
    }
    store(c, [i, j], acc);
}"""


LARGE_SCALED = """
kernel k(a: f8e4m3[M, K], sa: f32[M, K / 128], w: f8e4m3[N, K], sw: f32[K / 128, N]) -> (c: f32[M, N])
    const TM = 256, TN = 128, SN = 1
    grid cdiv(M, TM), cdiv(N, TN)
{
    let (i, j) = (bid(0), bid(1));
    var acc = ones([TM, TN], f32);
    for k in 0..K / 128 {
        let part = load(a, [i, k], [TM, 128]) @ transpose(load(w, [j, k], [TN, 128]));
        acc = fma(part, load(sa, [i, k], [TM, 1]) * load(sw, [k, j], [1, SN]), acc);
    }
    store(c, [i, j], acc);
}"""


@pytest.mark.no_asan
@pytest.mark.parametrize("flags", [(), ("-DTM=128", "-DTN=256")])
def test_a_large_scaled_product_goes_in_halves(flags):
    report = check_ptxas(LARGE_SCALED, *flags)
    assert report["warps"] == 12
    assert len(report["mmas"]) == 2
    assert not report["conversions"]


@pytest.mark.parametrize("tile", [(256, 128, 1), (128, 256, 1), (128, 256, 256)])
def test_halves_of_scaled_products(check, tile):
    a, w = (small_integers("f8e4m3", rows, 384, limit=1) for rows in (300, 280))
    sizes = dict(zip(("TM", "TN", "SN"), tile, strict=True))
    check(LARGE_SCALED, a, small_integers("f32", 300, 3), w, small_integers("f32", 3, 280), **sizes)


@pytest.mark.parametrize("trips", [0, 1, 4, 5])
def test_scales_come_with_the_operands_of_a_loop_that_goes_in_pairs(check, trips):
    assert "mma_overlap" in applied(SCALED)
    assert "direct" not in {load["copy"] for load in explain(SCALED)["loads"]}
    a, w = (small_integers("f8e4m3", rows, 128 * trips, limit=1) for rows in (200, 136))
    check(SCALED, a, small_integers("f32", 200, trips), w, small_integers("f32", trips))


STICK_BREAKING = """
@fast_math
kernel k(q: bf16[S, 64], k: bf16[S, 64], v: bf16[S, 64]) -> (o: bf16[S, 64]) grid cdiv(S, 64) {
    let queries = load(q, [bid(0), 0], [64, 64]);
    var rest = zeros([64], f32);
    var acc = zeros([64, 64], f32);
    for j in 0..cdiv(S, 128) {
        let z = queries @ transpose(load(k, [j, 0], [128, 64]));
        let soft = log(1 + exp(z));
        let p = exp(z - cumsum(soft) - rest[:, none]);
        rest += sum(soft, axis = 1);
        acc = mma(p as bf16, load(v, [j, 0], [128, 64]), acc);
    }
    store(o, [bid(0), 0], acc as bf16);
}"""


@pytest.mark.no_asan
def test_a_scan_between_products_leaves_no_room_to_overlap_them():
    assert "mma_overlap" not in applied(STICK_BREAKING)
    assert int(re.search(r"(\d+) bytes spill stores", emit(STICK_BREAKING, "ptxas-log"))[1]) < 64


@pytest.mark.parametrize(("dtype", "form"), [("i8", "i4"), ("i8", "u4"), ("u8", "u4"), ("u8", "i4")])
@pytest.mark.parametrize("less", ["", " - load(zero, [0, 0], [64, 1])", " - load(zero, [0, 0], [1, 128])"])
def test_nibbles_become_bytes_a_word_at_a_time(check, dtype, form, less):
    source = f"""
    kernel k(a: i8[M, 128], w: u8[N, 64], zero: {dtype}[N, 128]) -> (c: i32[M, N], d: {dtype}[N, 128])
        grid 1
    {{
        let weights = unpack(load(w, [0, 0], [64, 64]), {dtype}, format = {form}){less};
        store(c, [0, 0], load(a, [0, 0], [64, 128]) @ transpose(weights));
        store(d, [0, 0], unpack(~load(w, [0, 0], [64, 64]), {dtype}, format = {form}){less});
    }}"""
    code = emit(source, "cuda")
    assert "spread_four_nibbles(" in code[code.index("__global__") :]
    w, zero = (np.random.default_rng(n).integers(256, size=(64, n), dtype=np.uint8) for n in (64, 128))
    check(source, small_integers("i8", 64, 128), w, zero.view(np.int8 if dtype == "i8" else np.uint8))


TRANSPOSED = """
kernel k(a: T[K, M], b: T[K, N]) -> (c: A[M, N]) const A = f32 grid cdiv(M, 128), cdiv(N, 128) {
    var acc = zeros([128, 128], A);
    for k in 0..cdiv(K, TK) {
        acc = mma(transpose(load(a, [k, bid(0)], [TK, 128])), load(b, [k, bid(1)], [TK, 128]), acc);
    }
    store(c, [bid(0), bid(1)], acc);
}"""


@pytest.mark.parametrize(
    ("dtype", "sums", "depth"), [("i8", "i32", 128), ("f8e4m3", "f32", 64), ("tf32", "f32", 32)]
)
def test_operands_that_wgmma_cannot_transpose_cross_in_vectors(check, dtype, sums, depth):
    source = TRANSPOSED.replace("TK", str(depth))
    code = emit(source, "cuda", f"-DT={dtype}", f"-DA={sums}")
    assert re.search(r"store_shared<\d+>\(right_operand", code)
    assert not re.search(r"store_shared<1>\(\w+_operand", code)
    stored = dtype.replace("tf32", "f32")
    check(source, small_integers(stored, 200, 144), small_integers(stored, 200, 160, seed=1), T=dtype, A=sums)


def test_a_residual_beside_an_exact_function_spills_nothing():
    check_ptxas(EXAMPLES / "gemm/linear_residual.tile", "-DT=bf16", "-DM=16384", "-DN=4096", "-DK=1024")


NARROW_VALUES = """
kernel k(p: f16[M, S], v: f16[S, 96]) -> (o: f32[M, 96]) grid cdiv(M, 128) {
    var acc = zeros([128, 128], f32);
    for j in 0..cdiv(S, 64) {
        acc = mma(load(p, [bid(0), j], [128, 64]), load(v, [j, 0], [64, 128]), acc * 3);
    }
    store(o, [bid(0), 0], acc);
}"""


def test_no_store_keeps_the_padded_columns_of_sums_alive(check):
    assert ") < 96;" in emit(NARROW_VALUES, "cuda")
    check(NARROW_VALUES, halves(200, 256), halves(256, 96, seed=1))
