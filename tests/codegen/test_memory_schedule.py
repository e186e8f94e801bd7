"""The choices for kernels without products: that each is made where it should be, and changes no result."""

import re

import numpy as np
import pytest

from codegen.choices import applied
from harness import EXAMPLES, aligned, emit, explain
from oracle import small_integers

pytestmark = pytest.mark.sanitize

SMALL_BLOCKS = """
kernel k(x: i32[B, H, N]) -> (y: i32[B, H, N], visits: i32[B, H] = 0) grid H, B {
    let (h, b) = (bid(0), bid(1));
    let t = load(x[b, h], [0], [128]);
    BODY
    atomic_add(visits, [b, h], num_blocks(0) as i32);
}"""


@pytest.mark.parametrize(
    "body",
    [
        "store(y[b, h], [0], t - max(t));",
        "store(y[b, h], [0], reshape(transpose(reshape(t, [16, 8])), [128]) + t);",
        "store(y[b, h], [0], t); let last = y[b, h, N - 1]; if last > 0 { store(y[b, h], [0], t + last); }",
    ],
)
def test_small_blocks_start_together(check, compiled, body):
    source = SMALL_BLOCKS.replace("BODY", body)
    assert applied(source) == {"pack_blocks"}
    assert not applied(source, "--hint", "warps=1")
    assert not applied(source, "-DB=2", "-DH=3", "-DN=100")
    # More blocks than a small grid has, and not a multiple of four.
    check(source, small_integers("i32", 201 if compiled.kind == "cuda" else 7, 3, 100, limit=9))


HELD_ROWS = """
kernel k(x: i32[M, N]) -> (y: i32[M, N]) const TN = next_pow2(N) grid M {
    let t = load(x[bid(0)], [0], [TN]);
    store(y[bid(0)], [0], RESULT);
}"""


@pytest.mark.parametrize("columns", [4000, 32000])
def test_blocks_that_reduce_a_row_prefetch_a_later_one(check, compiled, columns):
    source = HELD_ROWS.replace("RESULT", "t - max(t)")
    assert "prefetch_block" in applied(source, f"-DN={columns}")
    assert "prefetch_block" not in applied(source, f"-DN={columns}", "-DM=100")
    assert "prefetch_block" not in applied(HELD_ROWS.replace("RESULT", "t + 1"), f"-DN={columns}")
    check(source, small_integers("i32", 2000 if compiled.kind == "cuda" else 20, columns, limit=9))


STATES = """
kernel k(e: i32[B, N, 64], moves: i32[64, 64]) -> (best: i32[B, 64]) grid B {
    let m = load(moves, [0, 0], [64, 64]);
    var s = zeros([64], i32);
    for t in 0..N { s = max(s[:, none] + m, axis = 0) + load(e[bid(0), t], [0], [64]); }
    store(best[bid(0)], [0], s);
}"""


def test_a_recurrence_has_fewer_warps_where_blocks_make_up_for_them(check, compiled):
    assert explain(STATES)["warps"] < explain(STATES, "-DB=100", "-DN=1000")["warps"]
    blocks = 600 if compiled.kind == "cuda" else 20
    check(STATES, small_integers("i32", blocks, 5, 64, limit=9), small_integers("i32", 64, 64, limit=9))


@pytest.mark.parametrize(("dtype", "width"), [("i32", 1), ("f64", 1), ("f32", 4)])
def test_atomics_that_have_no_vectors_go_to_neighbouring_lanes(check, dtype, width):
    source = f"""
    kernel k(x: {dtype}[M, 1024]) -> (y: {dtype}[1024] = 0) grid M {{
        accumulate(y, [0], load(x[bid(0)], [0], [1024]));
    }}"""
    assert f"reduce_add<scope_device, {width}>" in emit(source, "cuda")
    check(source, small_integers(dtype, 5, 1024, limit=9))


BIAS = """
kernel k(x: f32[B, M, N], bias: f32[N]) -> (y: f32[B, M, N]) grid B, cdiv(M, 32), cdiv(N, 32) {
    let (b, i, j) = (bid(0), bid(1), bid(2));
    store(y[b], [i, j], load(x[b], [i, j], [32, 32]) + load(bias, [j], [32]));
}"""


def test_blocks_run_along_rows_whatever_the_order_of_the_grid(check):
    assert applied(BIAS) == {"block_order"}
    check(BIAS, small_integers("f32", 3, 70, 130), small_integers("f32", 130))


SHIFTED = """
kernel k(x: T[M, N]) -> (y: T[5, M, N]) const T = f16, SHIFT = 1, TN = 256 grid cdiv(N, TN), cdiv(M, 8) {
    let (row, column) = (bid(1) * 8, bid(0) * TN);
    store_at(y[0], [row, column], load_at(x, [row, column + SHIFT], [8, TN]));
    store_at(y[1], [row, column], load_at(x, [row - 1, column - SHIFT], [8, TN], pad = 7));
    store_at(y[2], [row, column], load_at(x, [row, column + SHIFT - 32], [8, TN], mask = arange(TN) % 3 > 0));
    store_at(y[3], [row, column], load_at(x[:, 16..N - 3], [row, column + SHIFT], [8, TN]));
    store_at(y[4], [row, column], load_at(x, [row, column - SHIFT], [8, TN], copy = shared));
}"""


@pytest.mark.parametrize("dtype", ["i8", "f16", "f32", "f64"])
@pytest.mark.parametrize("shift", [1, 2, 3, 5, 8, 15])
@pytest.mark.parametrize("tile", [16, 256])
@pytest.mark.sim_every(4)
def test_shifted_loads(check, dtype, shift, tile):
    check(SHIFTED, aligned(small_integers(dtype, 11, 304, limit=99)), SHIFT=shift, TN=tile)


def test_a_halo_does_not_narrow_the_vectors():
    source = """
    kernel k(x: f16[M, N]) -> (y: f16[M, N]) grid cdiv(N, 2048), M {
        let (row, start) = (x[bid(1)], bid(0) * 2048);
        store_at(y[bid(1)], [start], load_at(row, [start], [2048]) - load_at(row, [start - 1], [2048]));
    }"""
    cuda = emit(source, "cuda")
    assert "load_shifted<8, 7>" in cuda
    assert "store_global<8>" in cuda


def test_short_rows_are_reduced_by_eight_lanes(check):
    source = """
    kernel k(x: f32[M, 128]) -> (y: f32[M]) grid cdiv(M, 16) {
        store(y, [bid(0)], max(load(x, [bid(0), 0], [16, 128]), axis = 1));
    }"""
    assert "step = 1; step <= 4;" in emit(source, "cuda")
    check(source, aligned(small_integers("f32", 37, 128, limit=999)))


@pytest.mark.parametrize(("rows", "copy"), [(256, "tma"), (4096, "direct")])
def test_few_blocks_that_reduce_in_a_loop_fetch_ahead(check, rows, copy):
    source = """
    kernel k(x: f32[M, N]) -> (y: f32[M]) grid M {
        var peak = -inf;
        for j in 0..cdiv(N, 4096) {
            let t = load(x[bid(0)], [j], [4096], pad = -inf);
            peak = max(t + maximum(peak, 0));
        }
        store(y, [bid(0)], peak);
    }"""
    assert explain(source, f"-DM={rows}", "-DN=65536")["loads"][0]["copy"] == copy
    check(source, aligned(-np.abs(small_integers("f32", 3, 9000)) - 1))


def test_only_a_last_pass_over_a_block_s_own_rows_is_evicted_first(check, compiled):
    source = """
    kernel k(x: i32[M, N], w: i32[N]) -> (y: i32[M, N]) grid M {
        var total = 0 as i32;
        for j in 0..cdiv(N, 1024) { total += sum(load(x[bid(0)], [j], [1024]) * load(w, [j], [1024])); }
        for j in 0..cdiv(N, 1024) {
            store(y[bid(0)], [j], load(x[bid(0)], [j], [1024]) * load(w, [j], [1024]) - total);
        }
    }"""
    assert re.findall(r"load_if<4, true>\(&(\w)_values", emit(source, "cuda")) == ["x"]
    check(
        source,
        small_integers("i32", 600 if compiled.kind == "cuda" else 17, 1030),
        small_integers("i32", 1030),
    )


def test_a_small_transpose_is_coalesced_on_both_sides():
    cuda = emit(EXAMPLES / "transpose.tile", "cuda", "-DT=bf16", "-DTILE=32")
    assert "store_global<8>" in cuda[cuda.index("__global__") :]
