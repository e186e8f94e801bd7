"""What the tuner searches, and that its record wins over the model."""

import re

import pytest

from harness import run_cli

pytestmark = pytest.mark.no_asan

FIXED = ["--hint=warps=4", "--hint=stages=2", "--hint=cluster=1", "--hint=occupancy=1"]

# The model cannot see that one of these spins: it takes a loop with a loaded bound to be short.
SPIN = """
kernel spin(x: i32[1]) -> (y: i32[1]) const SLOW in [true, false] grid 1 {
    var left = x[0] % 1 + 3000 * (SLOW as i32);
    while atomic_xchg(y, [0], left) != -7 && left > 0 { left -= 1; }
    if !SLOW { store(y, [0], sum(cumsum(broadcast(x[0], [512]))) % 1 + 5); }
}"""
PRODUCT = """
kernel product(a: f16[M, K], b: f16[K, 64]) -> (c: f32[M, 64]) const TM in [16, 32] grid cdiv(M, TM) {
    var acc = zeros([TM, 64], f32);
    for k in 0..cdiv(K, 32) { acc = mma(load(a, [bid(0), k], [TM, 32]), load(b, [k, 0], [32, 64]), acc); }
    store(c, [bid(0), 0], acc);
}"""


def tune(source, env, folder, *flags):
    (folder / "k.tile").write_text(source)
    return run_cli("tune", folder / "k.tile", *FIXED, *flags, env=env).stderr


def test_choices_are_searched_and_the_record_wins(gpu, cache, tmp_path):
    assert re.search(r"SLOW=(true|false): [\d.]+ us", tune(SPIN, gpu, tmp_path))
    command = ["run", tmp_path / "k.tile", "--device", "cuda", *FIXED]
    assert "[5]" in run_cli(*command, env=gpu).stdout
    (record,) = (cache / "tuning").iterdir()
    for value, output in ("true", "[0]"), ("false", "[5]"):
        record.write_text(re.sub("settings.*", f"settings SLOW={value}", record.read_text()))
        assert output in run_cli(*command, env=gpu).stdout


@pytest.mark.parametrize(("attribute", "splits"), [("", True), ("@hint(split = 1)", False)])
def test_splits_are_searched_unless_forbidden(attribute, splits, gpu, tmp_path):
    trials = tune(attribute + PRODUCT, gpu, tmp_path, "-DM=16", "-DK=256", "-DTM=16")
    assert bool(re.search(r"split=\d+: [\d.]+ us", trials)) == splits
