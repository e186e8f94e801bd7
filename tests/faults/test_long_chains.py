"""Long chains of operations: no pass may recurse along one, or take more than its share of time over it."""

import re
import resource
import subprocess

import pytest

from harness import BUILD

# A step to repeat, and a use of what it leaves.
CHAINS = {
    "index tiles": ("t = (t * n + 1) * n + 2;", "store(y, [j, 0], gather(x, [t, t]));"),
    "scalar indices": ("i = (i * n + 1) * n + 2;", "store(y, [j, 0], load(x, [i, 0], [16, 16]));"),
    "branching scalars": (
        "i = fma(i, i, i);",
        "for k in 0..i { v += load(a, [bid(0), k], [16, 16]) @ load(a, [k, bid(1)], [16, 16]); }",
    ),
    "casts": ("t = (t as i32 + 1) as i64;", "store(y, [j, 0], gather(x, [t, t]));"),
    "masks": ("m = m & (t != i + l);", "store(y, [j, 0], v, mask = m);"),
    "broadcasts": ("v = broadcast(transpose(v)[0..1, :], [16, 16]);", ""),
    "elementwise work, then a part": ("v = v * v + 1;", "store(y[j], [0], v[3]);"),
    "parts": ("v = cat(v[8..16], v[0..8]);", ""),
    "assigned parts": ("v[l % 16] = l;", ""),
    "reductions": ("v += sum(v, axis = 0);", ""),
    "branches": ("if i > l { v *= v; }", ""),
    "loads": ("v += load(x, [l, j], [16, 16]);", ""),
    "products": ("if l % 5 == 0 { store(y, [j, l], h @ load(a, [0, l], [64, 64])); }", ""),
    "stores": ("store(y, [l, j], v);", ""),
}


def source(name):
    step, use = CHAINS[name]
    return f"""
    kernel chain(x: f32[M, N], a: f16[M, N], n: i64) -> (y: f32[M, N]) const STEPS = 1 grid 4, 4 {{
        let h = load(a, [0, 0], [64, 64]);
        for j in 0..N {{
            var (i, t, v) = (bid(0), arange(16), load(x, [j, 0], [16, 16]));
            var m = t >= 0;
            unroll for l in 0..STEPS {{ {step} }}
            {use}
            store(y, [j, 1], v);
        }}
    }}"""


def compile_in_small_stack(path, steps):
    """The processor time that it takes to give code, or a refusal with a place."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    result = subprocess.run(
        [BUILD / "tilec", "compile", path, "--arch", "sm_90a", "-D", f"STEPS={steps}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10)),
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0 or re.match(r".*:\d+:\d+: error: .*limit", result.stderr), result.stderr
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


@pytest.mark.no_asan
@pytest.mark.parametrize("name", CHAINS)
def test_time_grows_in_proportion_and_a_small_stack_will_do(tmp_path, name):
    (path := tmp_path / "chain.tile").write_text(source(name))
    short, long = (compile_in_small_stack(path, steps) for steps in (250, 2500))
    assert long < 0.3 + 40 * short  # the caches account for some of that; a square would give 100
