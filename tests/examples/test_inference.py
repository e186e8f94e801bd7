"""The examples that sample tokens and route them to experts."""

import numpy as np
import pytest

from examples.references import assert_close, exact, nucleus, softmax
from harness import example_file


def draw(device, row, count, temperature, p, seed=1, **constants):
    logits, positions = np.broadcast_to(row, (count, len(row))), np.zeros(count, np.int32)
    return device.run(example_file("top_p"), logits, temperature, p, seed, positions, **constants)


@pytest.mark.sim_every(2)
@pytest.mark.parametrize(("temperature", "p"), [(0.7, 0.6), (1.5, 1.0)])
def test_top_p(device, normal, temperature, p):
    row, count = normal(100, dtype=np.float32), 300 if device.kind == "sim" else 5000
    row[::7] = -np.inf
    counts = np.bincount(draw(device, row, count, temperature, p, TILE=32), minlength=100)
    expected = count * nucleus(row, temperature, p)
    kept = expected > 0
    assert not counts[~kept].any()
    # Pearson's statistic, within four of its standard deviations.
    assert ((counts - expected)[kept] ** 2 / expected[kept]).sum() < kept.sum() + 4 * np.sqrt(2 * kept.sum())


@pytest.mark.devices("cpu", "cuda")
@pytest.mark.parametrize("mask", [-np.inf, -60])
def test_top_p_never_draws_a_masked_token_among_many(device, mask):
    row, allowed = np.full(131072, mask, np.float32), [5, 8197, 131071]
    row[allowed] = 0
    assert set(draw(device, row, 20000 if device.kind == "cuda" else 100, 1.0, 1.0)) == set(allowed)


def test_the_noise_of_top_p_is_finer_than_24_bits(cpu):
    probe = """
    kernel least() -> (y: f32[B]) const B = 1024 grid B {
        store(y, [bid(0)], min(noise(7 as u64, bid(0) * 16384 + arange(16384))));
    }"""
    least = cpu.run(example_file("top_p").read_text() + probe, kernel="least") * 2.0**24
    # Coarser noise would be 0 at times, and always lie close to a whole number of steps.
    assert least.min() > 0
    assert np.histogram(least % 1, bins=4, range=(0, 1))[0].min() > 200


def test_top_p_depends_on_the_seed_and_the_position(cpu):
    logits = np.zeros((50, 1000), np.float32)

    def tokens(seed, position):
        return cpu.run(example_file("top_p"), logits, 1.0, 0.9, seed, np.full(50, position, np.int32))

    assert (tokens(1, 0) == tokens(1, 0)).all()
    assert len({*tokens(1, 0), *tokens(2, 0), *tokens(1, 1)}) > 125


@pytest.mark.parametrize("value", [-np.inf, np.inf, np.nan])
def test_top_p_ends_on_a_row_with_no_finite_maximum(cpu, value):
    assert draw(cpu, np.float32([value, -np.inf]), 1, 1.0, 0.9).tolist() == [-1]


@pytest.mark.sim_every(2)
@pytest.mark.parametrize(("count", "top"), [(8, 2), (60, 6)])
def test_moe_routing(device, normal, count, top):
    logits = normal(700, count, dtype=np.float32)
    logits[:, 1] = -9  # an expert that gets no token
    routes, weights = device.run(example_file("moe_routing"), logits, kernel="route", TOP=top)
    np.testing.assert_array_equal(routes, np.argsort(-logits, kind="stable")[:, :top])
    assert_close(weights, softmax(*exact(np.take_along_axis(logits, routes, 1))))

    groups, experts = device.run(example_file("moe_routing"), routes.ravel(), kernel="group", EXPERTS=count)
    assert (groups[experts == -1] == -1).all()
    for expert in range(count):
        rows = np.flatnonzero(routes == expert)
        padded = np.pad(rows, (0, -len(rows) % 128), constant_values=-1)
        np.testing.assert_array_equal(groups[experts == expert].ravel(), padded)


def test_the_routers_groups_suit_moe_matmul(cpu, normal, rng):
    x, weight, routes = normal(90, 40), normal(3, 24, 40), rng.integers(3, size=180, dtype=np.int32)
    grouping = cpu.run(example_file("moe_routing"), routes, kernel="group", EXPERTS=3)
    y = cpu.run(example_file("moe_matmul"), x, weight, *grouping)
    assert_close(y, np.einsum("rk,rnk->rn", *exact(x.repeat(2, axis=0), weight[routes])))
