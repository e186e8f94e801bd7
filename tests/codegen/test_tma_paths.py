"""Accesses that take TMA although they are not written as one plain box."""

import numpy as np
import pytest

from codegen.choices import applied
from harness import emit, explain
from oracle import small_integers

ADDING = """
kernel k(a: f16[M, K], b: f16[K, N], shift: i32) -> (c: T[M, N] = 1) grid cdiv(M, 128), 2 {
    let x = load(a, [bid(0), bid(1)], [128, 32]);
    for j in 0..cdiv(N, 64) {
        let part = (x @ load(b, [bid(1), j], [32, 64])) as T;
        ADD
    }
}"""
BOX = "accumulate(c, [bid(0) + shift, j], part);"


@pytest.mark.parametrize(("name", "shift"), [("f32", 0), ("f32", -1), ("f16", 1), ("bf16", 0), ("i32", 0)])
def test_atomic_additions_of_a_box(check, name, shift):
    source = ADDING.replace("ADD", BOX)
    assert "tma_add_2d" in emit(source, "cuda", f"-DT={name}")
    check(
        source,
        small_integers("f16", 200, 64, limit=1),
        small_integers("f16", 64, 136, limit=1),
        shift,
        T=name,
    )


@pytest.mark.parametrize(
    "add",
    [
        "atomic_add(c, [shift + arange(128)[:, none], j * 64 + arange(64)], part);",
        BOX + " store(c, [0, 0], part);",
        "print(sum(atomic_add(c, [arange(128)[:, none], j * 64 + arange(64)], part)));",
    ],
    ids=["unaligned", "also-stored", "old-values"],
)
def test_other_additions_stay_with_the_threads(add):
    assert "tma_add" not in emit(ADDING.replace("ADD", add), "cuda", "-DT=f32")


PAGED = """
kernel k(q: f16[64, 64], cache: f16[P, PAGE, 64], table: I[W]) -> (s: f32[64, L])
    const ROWS = next_pow2(PAGE)
    requires ROWS == PAGE
    grid 1
{
    for j in 0..cdiv(L, 64) {
        let at = j * 64 + arange(64);
        let keys = gather(cache, [gather(table, [at / ROWS])[:, none], (at % ROWS)[:, none], arange(64)]);
        store(s, [0, j], load(q, [0, 0], [64, 64]) @ transpose(keys));
    }
}"""


@pytest.mark.parametrize(("page", "copy"), [(32, "tma"), (16, "tma"), (4, "ldgsts")])
@pytest.mark.parametrize("index", ["i32", "i64"])
def test_gathers_of_whole_runs(check, page, copy, index):
    loads = explain(PAGED, f"-DPAGE={page}", f"-DI={index}")["loads"]
    assert [load["copy"] for load in loads if load["array"] == "cache"] == [copy]
    outside = 2**31 - 1 if index == "i32" else 2**32 + 1
    table = np.array([3, 0, -1, 4, outside, 1, 5, 2, 2] * 4, f"int{index[1:]}")
    check(PAGED, small_integers("f16", 64, 64), small_integers("f16", 5, page, 64), table, L=184)


STORES = """
kernel k(a: f16[M, 64], b: f16[64, 64]) -> (c: f16[M, 128] = 7) grid 1 {
    for i in 0..cdiv(M, 64) {
        let p = (load(a, [i, 0], [64, 64]) @ load(b, [0, 0], [64, 64])) as f16;
        STORES
    }
}"""


@pytest.mark.parametrize(
    ("stores", "by_tma", "drains"),
    [
        ("store(c, [i, 0], p); store(c, [i, 1], -p);", True, False),
        ("store(c, [cdiv(M, 64) - 1 - i, 0], p);", True, False),
        ("store(c, [i - 1, 0], p); store(c, [i - 1, 1], -p);", True, False),
        ("store(c, [i - i / 2 * 2, 0], p);", True, True),
        ("store(c, [i / 2, 0], p);", True, True),
        ("store(c, [minimum(i, 1), 0], p);", True, True),
        ("store(c, [i, 0], p); store(c, [i + 1, 0], -p);", False, False),
        ("store(c, [i, 0], p); store_at(c, [i * 64, 32], -p);", False, False),
    ],
)
def test_stores_that_cannot_meet_need_no_order(check, stores, by_tma, drains):
    source = STORES.replace("STORES", stores)
    assert ("tma_store" in applied(source)) == by_tma
    assert ("tma_store_wait<0>" in emit(source, "cuda")) == drains
    check(source, small_integers("f16", 200, 64, limit=2), small_integers("f16", 64, 64, limit=2))
