"""What the random kernels have found, each cut down to a few lines."""

import numpy as np
import pytest

from harness import aligned
from oracle import small_integers


@pytest.mark.parametrize("schedule", ["1", "2"])
def test_producer_warps_that_sit_out_a_tma_fill_do_not_fall_behind(check, monkeypatch, schedule):
    monkeypatch.setenv("TILEC_SIM_SEED", schedule)
    source = """
    kernel k(a: f16[64, 64], b: f16[K, 64]) -> (c: f32[512, 64]) grid 8 {
        let rows = gather(a, [63 - arange(64)[:, none], arange(64)]);
        var acc = zeros([64, 64], f32);
        for k in 0..K / 64 { acc = mma(rows, load(b, [k, 0], [64, 64]), acc); }
        store(c, [bid(0), 0], acc);
    }"""
    check(source, small_integers("f16", 64, 64), small_integers("f16", 1024, 64), hints={"stages": 1})


def test_narrow_loads_at_a_ragged_edge_keep_their_values(check):
    """CUDA 13.0 once dropped the second load of each thread here."""
    source = """
    kernel k(x: bf16[M, N]) -> (y: f32[M, N] = 0) grid 1 {
        atomic_add(y, [arange(256)[:, none], arange(2)], load(x, [0, 0], [256, 2]));
    }"""
    check(source, aligned(small_integers("bf16", 504, 8))[:, :3], hints={"warps": 4})


@pytest.mark.parametrize("stages", [2, 3])
def test_a_rotated_product_of_two_slots_does_not_run_on(check, stages):
    """It would hold three slots of its ring, as would one in a loop that is unrolled by two."""
    source = """
    kernel k(q: f16[128, 64], a: f16[L, 64], b: f16[L, 128]) -> (c: f32[64, 128], p: f32[128, 64]) grid 1 {
        let queries = load(q, [0, 0], [128, 64]);
        var (acc, peak) = (zeros([64, 128], f32), zeros([128, 64], f32));
        for j in 0..L / 64 {
            let keys = load(a, [j, 0], [64, 64]);
            acc = mma(transpose(keys), load(b, [j, 0], [64, 128]), acc);
            peak = maximum(peak, floor(sqrt(abs(queries @ transpose(keys)))));
        }
        store(c, [0, 0], acc);
        store(p, [0, 0], peak);
    }"""
    shapes = (128, 64), (384, 64), (384, 128)
    check(source, *(small_integers("f16", *shape) for shape in shapes), hints={"stages": stages})


def test_a_product_under_a_branch_follows_one_that_it_does_not_use(check):
    source = """
    kernel k(q: f16[64, 64], a: f16[L, 64], b: f16[L, 64]) -> (c: f32[64, 64], d: f32[64, 64]) grid 1 {
        let queries = load(q, [0, 0], [64, 64]);
        var (first, second) = (zeros([64, 64], f32), zeros([64, 64], f32));
        for j in 0..L / 64 {
            let (x, y) = (load(a, [j, 0], [64, 64]), load(b, [j, 0], [64, 64]));
            first = maximum(first, queries @ x);
            if j % 2 == 0 {
                second = mma(queries, y, second);
            }
            second = mma(clamp(second, -2, 2) as f16, x, second);
        }
        store(c, [0, 0], first);
        store(d, [0, 0], second);
    }"""
    check(
        source, small_integers("f16", 64, 64), small_integers("f16", 256, 64), small_integers("f16", 256, 64)
    )


@pytest.mark.parametrize("cluster", [2, 8])
def test_every_block_of_a_cluster_sorts_a_few_keys(check, cluster):
    source = """
    kernel k(x: f32[256]) -> (y: i64[256]) grid 1 {
        store(y, [0], argsort(load(x, [0], [256]), descending = true));
    }"""
    check(source, small_integers("f32", 256), hints={"cluster": cluster, "warps": 1})


def test_a_load_that_is_staged_by_hand_stays_behind_an_atomic(compiled):
    source = """
    kernel k(counts: mut i32[M, N]) -> (y: i32[32, 1]) grid 1 {
        atomic_add(counts, [arange(32)[:, none], 0], 5);
        store(y, [0, 0], load(counts, [0, 0], [32, 1], copy = shared));
    }"""
    counts = np.ones((32, 6), np.int32)[:, ::2]  # no asynchronous copy takes such strides
    np.testing.assert_array_equal(compiled.run(source, counts), 6)


def test_an_unrolled_loop_rewrites_an_operand_only_after_its_readers(check):
    source = """
    kernel k(q: f16[32, 64], a: f16[64, L], b: f16[L, 128]) -> (c: f32[32, 128], d: f32[32, 128]) grid 1 {
        let queries = load(q, [0, 0], [32, 64]);
        var (even, all) = (zeros([32, 128], f32), zeros([32, 128], f32));
        for k in 0..L / 64 {
            let s = queries @ maximum(load(a, [0, k], [64, 64]), -1);
            let masked = where(arange(32)[:, none] >= k * 64 + arange(64), s, 0);
            let p = clamp(floor(masked * 0.125), -3, 3) as f16;
            let values = load(b, [k, 0], [64, 128]);
            if k % 2 == 0 {
                even = mma(p, values, even);
            }
            all = mma(p, values, all * (1 - k % 2 * 2) as f32);
        }
        store(c, [0, 0], even);
        store(d, [0, 0], all);
    }"""
    check(source, *(small_integers("f16", *shape) for shape in [(32, 64), (64, 320), (320, 128)]))
