"""Faults of addresses, tensor maps and variants that other tile compilers have had."""

import mmap

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from faults.hints import each_hint
from harness import aligned, memory
from harness.mirror import Mirror, Mirrored
from oracle import DTYPES, assert_equal, random_codes, small_integers

pytestmark = pytest.mark.sim_every(9)

COPY = """
kernel copy(x: T[M, N], y: mut T[M, N])
    const TM = 32, TN = 64
    grid cdiv(M, TM), cdiv(N, TN)
{
    store(y, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [TM, TN]));
}"""

HUGE = """
kernel pattern(x: mut u8[M, N])
    grid cdiv(M, 16), cdiv(N, 256)
{
    let (r, c) = (bid(0) * 16 + arange(16)[:, none], bid(1) * 256 + arange(256));
    store(x, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [16, 256]) + ((7 * r + c) % 251) as u8);
}
kernel ramp(x: mut f32[N])
    grid cdiv(N, 1024)
{
    store(x, [bid(0)], load(x, [bid(0)], [1024]) + ((bid(0) * 1024 + arange(1024)) % 251) as f32);
}"""


@pytest.mark.devices("cuda")
@pytest.mark.parametrize("copy", ["direct", "ldgsts", "tma"])
def test_offsets_beyond_32_bits(device, copy):
    cupy = pytest.importorskip("cupy")
    x = cupy.ones((65537, 32768), np.uint8)
    device.kernel(HUGE, "pattern", {"copy": copy})(x)
    for row in 0, 65535, 65536:
        assert_equal(x[row].get(), 1 + (7 * row + np.arange(32768)) % 251, row)
    x = cupy.ones(2**29 + 1024, np.float32)
    device.kernel(HUGE, "ramp", {"copy": copy})(x)
    for start in 0, 2**29 - 1024:
        assert_equal(x[start : start + 2048].get(), 1 + (start + np.arange(2048)) % 251, start)


def test_offsets_beyond_32_bits_on_the_cpu(cpu):
    untouched = mmap.mmap(-1, 2**32 + 4096, flags=mmap.MAP_PRIVATE)
    x = as_strided(np.frombuffer(untouched, np.uint8), (3, 300), (2**31, 1))
    cpu.kernel(HUGE, "pattern")(x)
    assert_equal(x, (7 * np.arange(3)[:, None] + np.arange(300)) % 251)


@each_hint
@pytest.mark.parametrize(("depth", "offset", "column"), [(511, 0, 0), (512, 2, 0), (512, 0, 1)])
@pytest.mark.sanitize
@pytest.mark.sim_every(18)
def test_misaligned_operands(device, hints, depth, offset, column):
    source = """
    kernel product(a: bf16[64, W], b: bf16[K, 64]) -> (c: f32[64, 64])
        const COLUMN = 0
        grid 1
    {
        var acc = zeros([64, 64], f32);
        for k in 0..cdiv(K, 64) {
            acc = mma(load_at(a, [0, COLUMN + 64 * k], [64, 64]), load(b, [k, 0], [64, 64]), acc);
        }
        store(c, [0, 0], acc);
    }"""
    a = np.ones((64, depth + 8 * column), DTYPES["bf16"])
    a[:, :column] = 100
    b = aligned(np.ones((depth, 64), a.dtype))
    assert_equal(device.run(source, aligned(a, offset), b, COLUMN=column, hints=hints), depth)


@each_hint
@pytest.mark.sanitize
def test_store_tail(device, hints):
    y = aligned(np.full((32, 512), 7, np.int8))
    device.run(COPY, aligned(np.ones_like(y))[:, :466], y[:, :466], TN=128, hints=hints)
    assert_equal(y, np.where(np.arange(512) < 466, 1, 7))


@each_hint
@pytest.mark.sanitize
def test_views_keep_their_neighbours_out(device, hints):
    source = """
    kernel rows(x: f16[M, 64], y: mut f16[M, 64], lo: i64, hi: i64, first: i64) -> (total: f32[64, 64])
        grid 1
    {
        var acc = zeros([64, 64], f32);
        for i in first..first + 3 {
            let tile = load(x[lo..hi], [i, 0], [32, 64]);
            acc = mma(transpose(tile), tile, acc);
            store(y[lo..hi], [i, 0], tile + 1);
        }
        store(total, [0, 0], acc);
    }"""
    for case in (5, 50, 0), (32, 96, 0), (7, 8, 0), (40, 40, 0), (40, 90, -1), (5, 50, 2**32), (5, 50, 2**27):
        lo, hi, first = case
        x, y = aligned(np.full((128, 64), np.nan, np.float16)), aligned(np.full((128, 64), -9, np.float16))
        x[lo:hi] = small_integers("f16", hi - lo, 64)
        seen = slice(lo, hi if first <= 0 else lo)
        expected = y.copy()
        expected[seen] = x[seen] + 1
        total = device.run(source, x, y, *case, hints=hints)
        assert_equal(total, x[seen].astype(np.float32).T @ x[seen].astype(np.float32), case)
        assert_equal(y, expected, case)


@each_hint
@pytest.mark.parametrize(
    ("name", "tile"), [("f16", (64, 128)), ("f32", (8, 512)), ("f16", (512, 16)), ("i8", (64, 8))], ids=str
)
@pytest.mark.sanitize
@pytest.mark.sim_every(18)
def test_boxes(device, hints, name, tile):
    shape = (2 * tile[0] + 3, 2 * tile[1] + 16)
    x = aligned(random_codes(name, shape[0] * shape[1]).reshape(shape))
    y = aligned(np.zeros_like(x))
    device.run(COPY, x, y, TM=tile[0], TN=tile[1], hints=hints)
    assert y.tobytes() == x.tobytes()


@each_hint
def test_box_of_16_bytes(device, hints):
    source = """
    kernel copy(x: f32[N]) -> (y: f32[N])
        grid cdiv(N, 4)
    {
        store(y, [bid(0)], load(x, [bid(0)], [4]));
    }"""
    for n in 12, 14:
        x = aligned(np.arange(n, dtype=np.float32))
        assert_equal(device.run(source, x, hints=hints), x)


@each_hint
@pytest.mark.sanitize
@pytest.mark.sim_every(18)
def test_empty_axes(device, hints):
    source = """
    kernel copy(x: f32[B, M, N], y: mut f32[B, M, N]) -> (seen: f32[16, 64])
        grid 1
    {
        let tile = load(x[0], [0, 0], [16, 64], pad = 3);
        store(y[0], [0, 0], tile);
        store(seen, [0, 0], tile);
    }"""
    for shape in (1, 0, 64), (1, 64, 0), (0, 16, 64):
        assert_equal(device.run(source, *np.empty((2, *shape), np.float32), hints=hints), 3, shape)
    for shape in (0, 64), (64, 0):
        assert device.run(COPY, *np.empty((2, *shape), np.float32), hints=hints) is None


@each_hint
@pytest.mark.sanitize
def test_unit_axes_with_any_stride(device, hints):
    for stride in 0, 1, 3:
        x, y = (
            as_strided(aligned(np.arange(64, dtype=np.float32) * k), (1, 64), (4 * stride, 4)) for k in (1, 0)
        )
        device.run(COPY, x, y, hints=hints)
        assert_equal(y, np.arange(64), stride)


@each_hint
@pytest.mark.devices("sim", "cuda")
def test_queued_launches_keep_their_own_descriptors(device, hints):
    sources = [aligned(small_integers("f32", 96, 128, seed=seed)) for seed in (0, 1)]
    sources += [sources[1][:40], sources[1][:40, :64]]
    targets = [aligned(np.full((96, 128), 9, np.float32)) for _ in sources]
    kernel, mirror = device.kernel(COPY, hints=hints), Mirror(memory.GPU_STREAM, sources + targets)
    try:
        for x, y in zip(sources, targets, strict=True):
            kernel(Mirrored(mirror, x), Mirrored(mirror, y[: x.shape[0], : x.shape[1]]))
        memory.wait(memory.GPU_STREAM, 60)
        mirror.copy_back()
    finally:
        mirror.free()
    for x, y in zip(sources, targets, strict=True):
        assert_equal(y, np.pad(x, [(0, 96 - x.shape[0]), (0, 128 - x.shape[1])], constant_values=9), x.shape)


@each_hint
@pytest.mark.sim_every(18)
def test_each_launch_gets_a_variant_that_fits(device, hints):
    source = """
    kernel scale(x: f32[M, N], y: mut f32[M, N], factor: i32)
        grid cdiv(M, 16), cdiv(N, 64)
    {
        store(y, [bid(0), bid(1)], load(x, [bid(0), bid(1)], [16, 64]) * factor);
    }"""
    cases = [(1184, 0, 64, 42), (1185, 0, 64, 42), (1184, 4, 64, 42), (1184, 0, 63, 42), (1184, 0, 64, 1)]
    for case in [*cases, (1184, 0, 64, 0)]:
        pitch, offset, width, factor = case
        x = aligned(small_integers("f32", 20, pitch), offset)
        y = aligned(np.full_like(x, 9), offset)
        device.run(source, x[:, :width], y[:, :width], factor, hints=hints)
        assert_equal(y, np.where(np.arange(pitch) < width, x * factor, 9), case)
