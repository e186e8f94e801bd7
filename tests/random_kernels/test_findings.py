"""What the random kernels have found, each cut down to a few lines."""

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
