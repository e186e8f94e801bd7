"""How far the elements of a tile travel, as the CUDA shows it."""

import re

import pytest

from harness import emit, explain
from oracle import small_integers

MEANS = {
    "shuffles": r"\bshuffle(_xor)?\(|order_lanes<",
    "shared": r"\b(store_shared|stmatrix|add_to_shared)[<(]",
    "barriers": r"\bsync_(block|named)\(",
}


def body_of(source, *flags):
    code = emit(source, "cuda", *flags)
    return code[code.index("__global__") :]


def count(means, body):
    return len(re.findall(MEANS[means], body))


def transformed(expression, shape, warps=4):
    source = f"""
    kernel k(x: f32[M, N], n: i32) -> (y: f32[M, N]) grid M {{
        let t = load(x, [bid(0), 0], {shape});
        store(y, [bid(0), 0], {expression});
    }}"""
    return body_of(source, "--hint", f"warps={warps}")


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("t[0..8] + t[8..16]", [16, 128]),
        ("t[:, 0..128 by 2] * t[:, 1..128 by 2]", [16, 128]),
        ("cat(t[:, 64..128], -t[:, 0..64], axis = 1)", [16, 128]),
        ("reshape(cat(t[:, :, none], -t[:, :, none], axis = 2), [16, -1])", [16, 128]),
        ("(t[0] * t[1] + t[2] * t[3])[none]", [4, 512]),
        ("t[n, none]", [4, 512]),
        ("insert(t, [n, 0], -t[1..2])", [4, 512]),
        ("flip(t, axis = 0)", [4, 512]),
        ("roll(t, n, axis = 0)", [4, 512]),
    ],
)
def test_parts_stay_in_their_threads(expression, shape):
    body = transformed(expression, shape)
    assert count("shuffles", body) == count("shared", body) == 0


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("flip(t)", [4, 128]),
        ("roll(t, 1)", [4, 256]),
        ("roll(t, n)", [4, 32]),
        ("take(t, t as i32)", [4, 32]),
        ("take(load(x, [0, 0], [1, 16]), t as i32)", [16, 128]),
        ("t - t[:, 5, none]", [16, 128]),
        ("sort(t)", [4, 32]),
    ],
)
def test_rows_within_a_warp_need_only_shuffles(expression, shape):
    body = transformed(expression, shape)
    assert count("shuffles", body) > 0
    assert count("shared", body) == 0


def test_a_long_row_is_taken_through_shared_memory_once():
    body = transformed("take(t, t as i32) + roll(t, n) + flip(t)", [1, 2048])
    assert (count("shared", body), count("barriers", body)) == (1, 1)


def test_butterflies_exchange_once_for_as_many_stages_as_registers_hold():
    source = """
    kernel k(x: f32[M, 1024]) -> (y: f32[M, 1024]) grid M {
        var t = load(x[bid(0)], [0], [1024]);
        unroll for stage in 0..10 {
            let pairs = reshape(t, [1 << stage, 2, -1]);
            t = reshape(cat(pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]), [1024]);
        }
        store(y[bid(0)], [0], t);
    }"""
    body = body_of(source, "--hint", "warps=1")
    assert count("shuffles", body) == 0
    assert 1 <= body.count("sync_warp()") // 2 <= 2


def test_rows_that_are_assigned_in_turn_stay_in_their_threads():
    source = """
    kernel k(x: f32[M, N]) -> (y: f32[M, N]) grid M {
        var t = load(x, [bid(0), 0], [16, 128]);
        unroll for i in 1..16 { t[i] += t[i - 1] * 0.5; }
        store(y, [bid(0), 0], t);
    }"""
    body = body_of(source)
    assert count("shuffles", body) == count("shared", body) == 0


def test_independent_reductions_share_a_barrier():
    assert count("barriers", transformed("(t - sum(t)) / max(t * t)", [1, 2048])) == 1


@pytest.mark.parametrize("both", ["max(t) + argmax(t)", "argmin(t, axis = 1) + min(t, axis = 1)"])
def test_an_extreme_comes_free_with_its_position(both):
    alone = next(term for term in both.split(" + ") if term.startswith("arg"))
    together, single = (transformed(f"t * ({e}) as f32", [1, 2048]) for e in (both, alone))
    assert all(count(means, together) == count(means, single) for means in MEANS)


def test_a_loop_leaves_its_histogram_in_shared_memory():
    source = """
    kernel k(x: u8[N]) -> (counts: i32[256]) grid 1 {
        var total = zeros([256], i32);
        for i in 0..N / 4096 { total += histogram(load(x, [i], [4096], copy = direct), 256); }
        store(counts, [0], total);
    }"""
    body = body_of(source)
    loop = re.search(r"^    for \(i32 i .*?^    }", body, re.M | re.S)[0]
    assert "add_to_shared" in loop
    assert "load_shared" not in loop
    assert "store_shared" not in loop


def test_a_staged_tile_is_read_again_in_another_layout():
    source = """
    kernel k(x: bf16[N]) -> (y: f32[N, N]) grid 1 {
        let t = load(x, [0], [64], copy = ldgsts) as f32;
        store(y, [0, 0], t[:, none] * t);
    }"""
    body = body_of(source)
    assert body.count("load_shared") == 2
    assert count("shuffles", body) == count("shared", body) == 0


def test_halves_of_a_loaded_tile_reach_the_tensor_cores_without_registers():
    source = """
    kernel k(a: bf16[M, K], b: bf16[K, N]) -> (c: f32[M, N]) grid 1 {
        let (left, right) = (load(a, [0, 0], [64, 64]), load(b, [0, 0], [64, 128]));
        store(c, [0, 0], (left @ right[:, 0..64]) * (left @ right[:, 64..128]));
    }"""
    body = body_of(source)
    assert count("shared", body[: body.rindex("wgmma_m")]) == 0


def test_one_write_serves_two_conversions():
    source = """
    kernel k(x: f32[N]) -> (y: f32[N, N], z: f32[N, N]) grid 1 {
        let t = exp(cumsum(reshape(load(x, [0], [128]), [4, 32])));
        store(y, [0, 0], broadcast(reshape(t, [128, 1]), [128, 64]));
        store(z, [0, 0], broadcast(reshape(t, [128]), [64, 128]));
    }"""
    body = body_of(source, "--hint", "warps=8")
    assert (count("shared", body), body.count("load_shared")) == (1, 2)


def test_sums_become_an_operand_of_bytes_by_shuffles():
    source = """
    kernel k(a: f8e4m3[M, K], b: f8e4m3[N, K]) -> (c: f32[M, N]) grid 1 {
        let right = transpose(load(b, [0, 0], [128, 128]));
        store(c, [0, 0], (load(a, [0, 0], [128, 128]) @ right) as f8e4m3 @ right);
    }"""
    body = body_of(source)
    between = body[body.index("wgmma_m") : body.rindex("wgmma_m")]
    assert count("shuffles", between) == 1
    assert count("shared", between) == 0


RECURRENCE = """
kernel k(a: i32[T, 64], b: i32[T, 64]) -> (o: i32[T, 64]) grid 1 {
    var s = zeros([64, 64], i32);
    for t in 0..cdiv(T, 16) {
        let (keys, values) = (load(a, [t, 0], [16, 64]) * 2, load(b, [t, 0], [16, 64]) + 1);
        var out = zeros([16, 64], i32);
        for i in 0..16 {
            s = s * keys[i] + values[i][:, none];
            out[i] = sum(s * keys[15 - i], axis = 1);
        }
        store(o, [t, 0], out);
    }
}"""


def test_a_loop_over_the_rows_of_a_tile_only_reads_them():
    body = body_of(RECURRENCE)
    steps = body[body.index("for (i32 i") : body.index("store(o,")]
    assert count("barriers", steps) == count("shared", steps) == 0
    assert re.findall(r"load_shared<(\d+)>", steps) == ["4"] * 3
    assert "step <= 4;" in steps  # a row's sum crosses eight lanes


def test_unrolled_steps_share_the_writes_of_their_tiles():
    body = body_of(RECURRENCE.replace("for i", "unroll for i"))
    assert count("barriers", body) < 8  # for 16 steps


@pytest.mark.parametrize("loop", ["for i", "unroll for i"])
def test_rows_that_stay_in_shared_memory(check, loop):
    check(RECURRENCE.replace("for i", loop), *(small_integers("i32", 40, 64, seed=seed) for seed in (1, 2)))


REDUCED_OPERAND = """
kernel k(a: f16[M, K], b: f16[K, N]) -> (c: f32[M, N], d: f32[M]) grid cdiv(M, 128) {
    var acc = zeros([128, 128], f32);
    var peak = zeros([128], f32);
    for k in 0..cdiv(K, 64) {
        let x = where(k * 64 + arange(64) < K, load(a, [bid(0), k], [128, 64]) as f32, -1);
        peak = maximum(peak, max(x, axis = 1));
        acc += (x - peak[:, none]) as f16 @ load(b, [k, 0], [64, 128]);
    }
    store(c, [bid(0), 0], acc);
    store(d, [bid(0)], peak);
}"""


def test_an_operand_is_reduced_in_the_layout_of_its_product(check):
    assert not explain(REDUCED_OPERAND)["conversions"]
    check(REDUCED_OPERAND, small_integers("f16", 200, 136), small_integers("f16", 136, 128))


def test_a_tile_is_narrowed_before_it_is_converted(check):
    source = """
    kernel k(x: f32[N, N]) -> (y: f32[N, N], z: f16[N, N]) grid 1 {
        let t = cumsum(load(x, [0, 0], [64, 64]));
        store(y, [0, 0], t);
        store(z, [0, 0], transpose(t as f16) + load(z, [0, 0], [64, 64], mask = false));
    }"""
    assert re.findall(r"u32 exchange\d* = \d+; // (\d+) bytes", body_of(source)) == ["8192"]
    check(source, small_integers("f32", 64, 64))
