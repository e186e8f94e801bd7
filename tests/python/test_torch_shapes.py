"""The symbolic shape of an output is the one that a launch gives, at every size."""

import pytest

import tilec

pytestmark = pytest.mark.no_asan

TEMPLATE = """
const GROUP = 4;
fn padded(n, to) {{ if n % to == 0 {{ return n; }} return n + to - n % to; }}
fn digits(n) {{ var (rest, count) = (n, 0); while rest > 0 {{ rest /= 10; count += 1; }} return count; }}
fn narrow_if(small) {{ if small {{ return f16; }} else {{ return f32; }} }}
kernel shaped(x: f32[M, N], k: i32, twice: u32 = (2 * M) as u32, ratio: f32 = 0.5) -> (y: {type}[{extent}])
    const TILE = next_pow2(N), HALF = TILE / 2, FIXED = 3, BIG = M > 8
    const DIGITS = digits(N), U = narrow_if(N < 10)
    requires k != 77
    grid 1 {{}}
"""
SIZES = [(3, 5, 2), (2, 2, 1), (8, 16, 3), (9, 17, 5), (40, 1000, 4), (12, 4097, 9)]


def trace(torch, extent, type="f32"):
    """The kernel, its output's length and the guards for SIZES[0], and the symbols of M, N and k."""
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    kernel = tilec.compile(TEMPLATE.format(extent=extent, type=type)).shaped
    environment = ShapeEnv(duck_shape=False)
    with torch._subclasses.FakeTensorMode(shape_env=environment) as mode:
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            real = torch.empty(SIZES[0])
        fake = mode.from_tensor(real)
        symbols = [size.node.expr for size in fake.shape]
        y = kernel(fake.new_empty(fake.shape[:2]), fake.shape[2])
    return kernel, y, [guard.expr for guard in environment.guards], symbols


@pytest.mark.parametrize(
    "extent",
    [
        "M * N + k",
        "cdiv(N, GROUP) * FIXED",
        "N / k + N % k + cdiv(M, k)",
        "abs(M - N) + maximum(M, k) - minimum(N, k)",
        "TILE + HALF",
        "twice",
        "(N >> 1) + (M << 2) + (N & 3) + (M + 7 & ~7)",
        "where(BIG && N != 17 || !(k <= 3), M, N)",
        "padded(N, 8)",
        "shape(x, 1) + sm_count()",
    ],
)
def test_formulas_hold_at_every_size(torch, extent):
    kernel, y, guards, symbols = trace(torch, extent)
    for m, n, k in SIZES:
        values = dict(zip(symbols, (m, n, k), strict=True))
        assert y.shape[0].node.expr.subs(values) == len(kernel(torch.empty(m, n), k))
        assert all(guard.subs(values) for guard in guards if (m, n, k) != (2, 2, 1))


@pytest.mark.parametrize(
    ("extent", "type"),
    [
        ("digits(N)", "f32"),
        ("DIGITS", "f32"),
        ("(N * ratio) as i64", "f32"),
        ("(N as u8) * 60", "f32"),
        ("2", "U"),
    ],
)
def test_what_has_no_formula_fixes_only_what_it_reads(torch, extent, type):
    kernel, y, guards, (_, n, _) = trace(torch, extent, type)
    real = kernel(torch.empty(3, 5), 2)
    assert (y.shape, y.dtype) == (real.shape, real.dtype)
    assert {symbol for guard in guards for symbol in guard.free_symbols} == {n}


def test_mistakes_show_while_tracing(torch):
    kernel = tilec.compile(TEMPLATE.format(extent="N", type="f32")).shaped
    with torch._subclasses.FakeTensorMode():
        for args, named, message in [
            ((torch.empty(3), 1), {}, "x: rank is 1, but the kernel takes rank 2"),
            ((torch.empty(3, 4), 1), {"N": 5}, "x: extent N is 4"),
            ((torch.empty(3, 4), 77), {}, "requires k != 77"),
            ((torch.empty(3, 4), 1), {"TILF": 4}, "TILE"),
        ]:
            with pytest.raises(tilec.ArgumentError, match=message):
                kernel(*args, **named)
