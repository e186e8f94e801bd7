"""The choices about a whole kernel: that each is made where it should be, and changes no result."""

import re

import numpy as np
import pytest

from codegen.choices import applied, schedule
from harness import EXAMPLES, emit, example, explain
from oracle import assert_equal, small_integers

SQUARE = ("-DM=4096", "-DN=4096", "-DK=4096")
HEADS = ("-DB=4", "-DH=16", "-DG=16", "-DS=8192", "-DL=8192", "-DD=128")


@pytest.mark.parametrize("name", ["matmul", "linear"])
def test_a_plain_product_gets_everything(name):
    expected = {"warp_roles", "persistent", "block_order", "cluster", "tma_store"}
    assert applied(EXAMPLES / f"{name}.tile", *SQUARE) == expected


@pytest.mark.parametrize(
    ("flags", "name", "reason"),
    [
        (("-DM=1408", "-DN=5888", "-DK=64", "-DTM=128", "-DTN=256"), "cluster", "not known to be even"),
        ((*SQUARE, "--hint", "cluster=1"), "cluster", "hint"),
        (
            ("-DM=1024", "-DN=1024", "-DK=4096", "-DTM=128", "-DTN=128", "-DTK=64"),
            "cluster",
            "share too little",
        ),
        ((*SQUARE, "--arch", "sm_80"), "warp_roles", "only wgmma"),
        ((*SQUARE, "--align", "2"), "warp_roles", "ordinary loads"),
    ],
)
def test_explain_says_why_not(flags, name, reason):
    choice = schedule(EXAMPLES / "matmul.tile", *flags)[name]
    assert not choice["applied"]
    assert reason in choice["reason"]


def test_a_large_block_of_f64_products_gets_a_producer():
    assert "warp_roles" in applied(EXAMPLES / "gemm/gemm_f64.tile", *SQUARE)


def test_attention_overlaps_its_products_and_balances_causal_blocks():
    assert {"mma_overlap", "cluster"} <= applied(EXAMPLES / "attention.tile", *HEADS)
    causal = schedule(EXAMPLES / "attention.tile", *HEADS, "-DCAUSAL=true")
    assert "longest block is followed by the shortest" in causal["block_order"]["reason"]
    assert not causal["cluster"]["applied"]


def test_warpgroups_take_turns_at_the_exponentials_of_a_small_head():
    cuda = emit(EXAMPLES / "attention.tile", "cuda", *HEADS, "-DD=64", "-DTM=128", "-DTN=128")
    turn = cuda[cuda.rindex("take_turn(3") : cuda.rindex("pass_turn<2>(3")]
    assert "fast_exp2" in turn
    assert "_rs<" not in turn


@pytest.mark.parametrize("length", [1024, 4096])
def test_causal_attention_is_not_costed_as_if_its_middle_block_rounded_up(length):
    flags = ("-DCAUSAL=true", f"-DS={length}", f"-DL={length}")
    assert explain(EXAMPLES / "attention.tile", *HEADS, *flags)["constants"]["TN"] == 128


WIDENED_WEIGHTS = """
kernel k(x: f16[M, K], w: i8[N, K]) -> (y: f32[M, N]) grid cdiv(M, 128), cdiv(N, 128) {
    var acc = zeros([128, 128], f32);
    for k in 0..cdiv(K, 128) {
        let weight = (load(w, [bid(1), k], [128, 128]) as f32 * 3) as f16;
        acc += load(x, [bid(0), k], [128, 128]) @ transpose(weight);
    }
    store(y, [bid(0), bid(1)], acc);
}"""


@pytest.mark.parametrize("depth", [0, 128, 400])
def test_weights_are_widened_among_the_wgmmas_of_the_last_ones(check, depth):
    cuda = emit(WIDENED_WEIGHTS, "cuda")
    loop = cuda[cuda.index("k = 1; k <") :]
    assert loop.index("await_slot(w_ring)") < loop.index("wgmma_commit") < loop.index("load_shared")
    check(WIDENED_WEIGHTS, small_integers("f16", 200, depth), small_integers("i8", 136, depth))


@pytest.mark.parametrize("depth", [0, 64, 400])
def test_warpgroups_take_turns_at_a_product_that_holds_them_up(check, depth):
    source = WIDENED_WEIGHTS.replace("[128, 128])", "[128, 64])").replace("cdiv(K, 128)", "cdiv(K, 64)")
    assert "take_turn(" in emit(source, "cuda")
    assert "take_turn(" not in emit(WIDENED_WEIGHTS, "cuda")  # whose warps widen meanwhile
    check(source, small_integers("f16", 700, depth), small_integers("i8", 520, depth))


def test_converted_operands_count_towards_the_order_of_blocks_and_multicast():
    assert {"block_order", "cluster"} <= applied(EXAMPLES / "tf32_matmul.tile", *SQUARE)


def test_releases_share_the_fence_of_an_operand_that_is_written():
    cuda = emit(EXAMPLES / "tf32_matmul.tile", "cuda", *SQUARE)
    loop = cuda[cuda.index("k = 1; k <") :]
    loop = loop[: loop.index("sync_named")]
    assert loop.count("fence_async_shared") == 1
    assert loop.rindex("_tile + ") < loop.index("fence_async_shared") < loop.index("release_slot")


@pytest.mark.parametrize(("stages", "is_late"), [(2, False), (3, True)])
def test_copies_follow_the_product_if_the_ring_is_deep_enough(stages, is_late):
    flags = ("-DTM=128", "-DTN=128", "-DTK=64", "--arch", "sm_80", "--hint", f"stages={stages}")
    cuda = emit(EXAMPLES / "matmul.tile", "cuda", *SQUARE, *flags)
    assert (cuda.rindex("ldgsts_commit();") > cuda.rindex("ldmatrix<")) == is_late


SUMS = """
kernel k(a: T[M, K], b: T[N, K], start: S[M, N], first: i32) -> (c: S[M, N])
    const TM = 128, TK = 64, TWICE = false
    grid cdiv(M, TM), cdiv(N, 128)
{
    let (i, j) = (bid(0), bid(1));
    var acc = load(start, [i, j], [TM, 128]);
    for round in 0..where(TWICE, first + 1, 1) {
        for k in first..cdiv(K, TK) {
            acc = mma(load(a, [i, k], [TM, TK]), transpose(load(b, [j, k], [128, TK])), acc);
        }
    }
    store(c, [i, j], acc);
}"""


@pytest.mark.parametrize(
    ("flags", "is_put_off"), [((), True), (("-DTM=16",), False), (("-DTK=16",), False)], ids=str
)
def test_a_long_last_step_follows_the_next_barrier(flags, is_put_off):
    cuda = emit(SUMS, "cuda", *SQUARE, "-DT=f16", "-DS=f32", "--arch", "sm_80", *flags)
    loop = cuda[cuda.rindex("ldgsts_wait<") :]
    assert (loop.index("mma_m16n8k16") < loop.index("ldmatrix<")) == is_put_off


@pytest.mark.parametrize(("first", "twice"), [(0, False), (2, False), (3, False), (1, True)])
@pytest.mark.parametrize(("dtype", "sums"), [("f16", "f32"), ("i8", "i32")])
def test_a_step_that_is_put_off_is_added_once(check, dtype, sums, first, twice):
    a, b = small_integers(dtype, 150, 176, limit=3), small_integers(dtype, 136, 176, limit=3)
    check(SUMS, a, b, small_integers(sums, 150, 136), first, TWICE=twice)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_a_deep_ring_may_have_no_asynchronous_copies(arch):
    flags = ("-DTM=64", "-DTN=64", "-DTK=64", "--align", "2", "--arch", arch, "--hint", "stages=3")
    assert "ldgsts_commit" not in emit(EXAMPLES / "matmul.tile", "cuda", *SQUARE, *flags)


def test_narrow_copies_make_few_rows_worth_splitting():
    def report(length):
        return explain(EXAMPLES / "matmul.tile", "-DM=64", f"-DN={length}", f"-DK={length}", "-DTM=64")

    assert report(4094)["split"]["parts"] > 1
    assert report(4094)["estimated_microseconds"] > 1.05 * report(4096)["estimated_microseconds"]


def test_a_second_round_of_large_blocks_takes_as_long_as_the_first():
    def estimate(rows):
        flags = (
            f"-DM={rows}",
            "-DN=1536",
            "-DK=4096",
            "-DTM=128",
            "-DTN=128",
            "-DTK=32",
            "--hint",
            "split=1",
        )
        return explain(EXAMPLES / "gemm/gemm_f32.tile", *flags)["estimated_microseconds"]

    assert estimate(33 * 128) > 1.9 * estimate(22 * 128)  # three blocks for each multiprocessor, and two


def test_the_body_of_a_loop_that_puts_off_one_product_is_printed_once():
    cuda = emit(EXAMPLES / "attention.tile", "cuda", *HEADS)
    assert cuda.count("p[r] = fast_exp2") == 1


def test_row_sums_cross_lanes_only_after_the_loop():
    cuda = emit(EXAMPLES / "attention.tile", "cuda", *HEADS)
    loop = cuda[cuda.rindex("take_turn(3") : cuda.rindex("wgmma_commit();")]
    assert loop.count("shuffle_xor") == 1  # for the maximum


def test_lengths_from_memory_leave_balancing_to_the_hardware():
    choices = schedule(EXAMPLES / "varlen_attention.tile", "-DD=128")
    assert not choices["persistent"]["applied"]
    assert "longest blocks go first" in choices["block_order"]["reason"]


def test_a_long_row_is_spread_over_a_cluster_without_cluster_barriers():
    flags = ("-DT=bf16", "-DN=131072")
    assert explain(EXAMPLES / "softmax.tile", *flags)["cluster"] == 8
    ptx = emit(EXAMPLES / "softmax.tile", "ptx", *flags)
    assert "st.async" in ptx
    assert ptx.count("barrier.cluster.wait") == 1  # for the mbarriers to exist


INVARIANT_SIDE = """
kernel k(a: f16[64, 32], b: f16[K, 32]) -> (c: f32[64, 32]) grid 1 {
    let held = SIDE;
    var acc = zeros([64, 32], f32);
    for j in 0..K / 32 {
        let tile = load(b, [j, 0], [32, 32]);
        acc = mma(clamp(held @ tile, -2, 2) as f16, maximum(tile, -1), acc);
    }
    store(c, [0, 0], acc);
}"""


@pytest.mark.parametrize(
    "side",
    [
        "load(a, [0, 0], [64, 32])",
        "load(a, [0, 0], [64, 32]) * 2",
        "(arange(64)[:, none] % 3 == arange(32) % 2) as f16",
    ],
)
def test_a_side_that_a_loop_does_not_change_stays_out_of_wgmma_registers(check, side):
    """ptxas 13.0 reuses such registers after the first iteration."""
    source = INVARIANT_SIDE.replace("SIDE", side)
    assert set(re.findall(r"_f16_(ss|rs)<.*\(&(acc)?", emit(source, "cuda"))) == {("ss", ""), ("rs", "acc")}
    check(source, small_integers("f16", 64, 32), small_integers("f16", 128, 32))


def test_a_single_round_of_blocks_covers_squares_unless_the_hint_pairs_them():
    flags = (
        EXAMPLES / "matmul.tile",
        "-DM=1536",
        "-DN=2048",
        "-DK=4096",
        "-DTM=128",
        "-DTN=256",
        "--hint",
        "split=1",
    )
    choices = schedule(*flags)
    assert "groups of 4" in choices["block_order"]["reason"]
    assert not choices["cluster"]["applied"]
    assert "cluster" in applied(*flags, "--hint", "cluster=2")


@pytest.mark.parametrize(
    ("across", "along"), [(1, 3), (2, 2), (5, 3), (6, 3), (9, 2), (12, 3), (17, 8), (18, 9), (35, 4)]
)
def test_groups_visit_each_block_once(check, across, along):
    source = """
    kernel k(a: f16[M, K], b: f16[K, N]) -> (c: f32[M, N] = 0) grid M / 64, N / 128 {
        var acc = zeros([64, 128], f32);
        for k in 0..cdiv(K, 32) {
            acc = mma(load(a, [bid(0), k], [64, 32]), load(b, [k, bid(1)], [32, 128]), acc);
        }
        atomic_add(c, [bid(0) * 64 + arange(64)[:, none], bid(1) * 128 + arange(128)], acc);
    }"""
    extents = (f"-DM={64 * across}", f"-DN={128 * along}", "-DK=32")
    assert "rasterized in groups" in schedule(source, *extents)["block_order"]["reason"]
    check(source, small_integers("f16", 64 * across, 32), small_integers("f16", 32, 128 * along))


@pytest.mark.parametrize("blocks", [1, 7, 12])
def test_folding_an_axis_visits_each_block_once(check, blocks):
    source = """
    kernel k(a: f16[M, K], b: f16[K, 16]) -> (c: f32[R, M, 16] = 0) grid M / 64, R {
        var acc = zeros([64, 16], f32);
        for k in 0..bid(0) + 1 { acc = mma(load(a, [bid(0), k], [64, 32]), load(b, [k, 0], [32, 16]), acc); }
        atomic_add(c[bid(1)], [bid(0) * 64 + arange(64)[:, none], arange(16)], acc);
    }"""
    assert "followed by the shortest" in schedule(source)["block_order"]["reason"]
    check(source, small_integers("f16", 64 * blocks, 384), small_integers("f16", 384, 16), R=21)


@pytest.mark.parametrize("depth", [0, 32, 160])
def test_sides_that_are_rewritten_alternate_between_two_slots(check, depth):
    source = example("tf32_matmul")
    assert "operand_ring" in emit(source, "cuda")
    check(source, small_integers("f32", 260, depth), small_integers("f32", depth, 264), TN=128)


@pytest.mark.parametrize(
    "update", ["c + sum(t, axis = 0)", "c * 3 + sum(t, axis = 0)", "maximum(max(t, axis = 0), c)"]
)
@pytest.mark.parametrize("rows", [0, 200])
def test_reductions_that_cross_threads_after_their_loop(check, update, rows):
    source = f"""
    kernel k(x: i32[M, 16]) -> (y: i32[16]) grid 1 {{
        var c = arange(16) as i32 - 5;
        for i in 0..cdiv(M, 64) {{ let t = load(x, [i, 0], [64, 16]); c = {update}; }}
        store(y, [0], c);
    }}"""
    check(source, small_integers("i32", rows, 16, limit=9))


@pytest.mark.parametrize("cluster", [2, 8])
def test_scans_and_reductions_across_a_cluster(compiled, cluster):
    source = """
    kernel k(x: mut i32[M, N]) -> (y: i32[M, N]) grid 2 {
        for i in bid(0)..M by 2 {
            let row = load(x[i], [0], [4096]);
            store(x[i], [0], cumsum(row) - max(row));
            store(y[i], [0], load_at(x[i], [1], [4096]) + argmin(row) as i32);
        }
    }"""
    x = small_integers("i32", 5, 4000, limit=99)
    sums = np.cumsum(x, axis=1) - x.max(axis=1, keepdims=True)
    expected = np.pad(sums[:, 1:], ((0, 0), (0, 1))) + x.argmin(axis=1)[:, None]
    assert_equal(compiled.run(source, x, hints={"cluster": cluster}), expected.astype(np.int32))


@pytest.mark.devices("cuda")
def test_tma_does_not_overtake_reads_that_queue_behind_the_tensor_cores(compiled):
    a, b = small_integers("f32", 2048, 4096), small_integers("f32", 4096, 4096, seed=1)
    assert_equal(compiled.run(example("tf32_matmul"), a, b.T), a @ b.T)


@pytest.mark.parametrize(("mask", "copy"), [("", "tma"), (", mask = acc > 0", "direct")])
def test_an_epilogue_load_is_staged_only_if_the_product_keeps_its_stages(check, mask, copy):
    source = example("matmul").replace("b: T[K, N])", "b: T[K, N], r: T[M, N])")
    source = source.replace("acc as T", f"(acc + load(r, [i, j], [TM, TN]{mask})) as T")
    loads = {load["array"]: load for load in explain(source, "-DTM=128", "-DTN=256", "-DTK=64")["loads"]}
    assert loads["r"]["copy"] == copy
    assert loads["a"]["stages"] >= 4
    arrays = [small_integers("bf16", *shape, limit=2) for shape in ((130, 72), (72, 264), (130, 264))]
    check(source, *arrays, TM=128, TN=256, TK=64)


BY_INDICES = """
kernel k(a: f16[M, K], b: f16[K, N], first: i32, last: i32) -> (c: f16[M, N] = 7)
    grid cdiv(M, 128), cdiv(N, 64)
{
    let (rows, columns) = (first + bid(0) * 128 + arange(128)[:, none], bid(1) * 64 + arange(64));
    var acc = zeros([128, 64], f32);
    for k in 0..cdiv(K, 64) {
        let depth = k * 64 + arange(64);
        acc += gather(a, [rows, depth], mask = depth < K) @ gather(b, [depth[:, none], columns]);
    }
    scatter(c, [rows, columns], acc as f16, mask = rows < last && columns < N);
}"""


@pytest.mark.parametrize(("first", "last"), [(0, 400), (-130, 300), (5, 261), (9, 0)])
def test_a_product_by_indices_and_masks_gets_tma(check, first, last):
    assert [load["copy"] for load in explain(BY_INDICES)["loads"]] == ["tma", "tma"]
    assert "tma_store" in applied(BY_INDICES)
    check(BY_INDICES, small_integers("f16", 400, 72), small_integers("f16", 72, 136), first, last)


def test_a_triangular_factor_is_masked_where_it_lands(check):
    mask = "mask = k * TK + arange(TK) <= (i * TM + arange(TM))[:, none]"
    source = example("matmul").replace("[i, k], [TM, TK]", f"[i, k], [TM, TK], {mask}")
    assert "_operand" not in emit(source, "cuda")
    check(source, small_integers("bf16", 264, 264, limit=1), small_integers("bf16", 264, 264, limit=1))


def test_tiles_before_the_start_are_not_stored_by_tma(check):
    source = (
        example("matmul")
        .replace("store(c, [i, j]", "store(c, [i - 1, j]")
        .replace("T[M, N])", "T[M, N] = 7)")
    )
    assert "tma_store" in applied(source)
    check(source, small_integers("bf16", 300, 72, limit=2), small_integers("bf16", 72, 264, limit=2), TM=128)


@pytest.mark.parametrize("depth", [32, 128])
def test_fp8_products_onto_nothing_are_all_kept(check, depth):
    """ptxas 13.0 keeps only one of the wgmmas if their sums share registers."""
    source = (
        example("fp8_matmul")
        .replace("acc = mma(", "acc += mma(")
        .replace(", acc);", ", zeros([TM, TN], f32));")
    )
    a, b = small_integers("f8e4m3", 112, 192, limit=2), small_integers("f8e4m3", 112, 128, limit=2)
    # Each sum has registers of its own, which its first wgmma overwrites.
    cuda = emit(source, "cuda", "-DTM=256", "-DTN=64", f"-DTK={depth}")
    assert re.search(r"renew<\d+>\(", cuda)
    check(source, a.T, b, T="f32", TM=256, TN=64, TK=depth, hints={"warps": 4})


def test_the_same_function_of_an_accumulator_before_and_after_a_product(check):
    """ptxas 13.0 takes the two for one value if they read the same registers and no branch parts them."""
    source = """
kernel twice(a: f16[64, 64], b: f16[64, 64]) -> (c: f32[128, 64]) grid 1 {
    let (x, y) = (load(a, [0, 0], [64, 64]), load(b, [0, 0], [64, 64]));
    let first = mma(x, y, zeros([64, 64], f32));
    store(c, [0, 0], first * 3);
    store(c, [1, 0], mma(x, y, first) * 3);
}"""
    assert "end_basic_block();" in emit(source, "cuda")
    a, b = small_integers("f16", 64, 64, limit=2), small_integers("f16", 64, 64, limit=3)
    check(source, a, b)
