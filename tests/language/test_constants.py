"""The values and types of constants, and what shapes of IR the back end may count on."""

import pytest

from harness import emit, run_cli

PRINTED = {
    "-7 / 2, -7 % 2, cdiv(-36, 5), 7 / 0, 7 % 0": "-4 1 -7 0 0",
    "(1 << 63) * 1 - 1 + (1 << 63), -(1 << 63)": f"{2**64 - 1} {-(2**63)}",
    "-5 >> 1, -5 >> 100, 5 >> -1, 5 << -1, ~5": "-3 -1 0 0 -6",
    "0xfF + 1_000, 1_0.2_5e+0_1, -7.5 % 2": "1255 102.5 0.5",
    "(0.1 + 0.2) as f64 == 0.30000000000000004, (0.1 as f32) as f64 == 0.1": "true false",
    "300 as u8, -1 as u32, 1e10 as i32, nan as i8": "44 4294967295 2147483647 0",
    "-2 as u8, 1 + 2 << 3, 1 | 2 ^ 3 & 6, 1 | 2 == 3, true || true && false": "254 24 1 true true",
    "typeof(1), typeof(1.0), typeof(true + 1), typeof(small + 0.5)": "i64 f32 i64 f32",
    "typeof(small + cdiv(9, 2)), typeof(half * maximum(0.5, 1)), typeof(1 << small)": "i8 f16 i8",
    "typeof(half * sqrt(2.0)), typeof(half * ROOT), ROOT as f64 == sqrt(2 as f64)": "f32 f16 true",
    "typeof(small + (1 as u8) as i16), typeof(half + small), typeof(pow(half, 2))": "i16 f16 f16",
    "typeof(sum(small)), typeof(max(small)), typeof(sum(half)), typeof(exp(small))": "i32 i8 f32 f32",
    "typeof(sign(small)), sign(small), sign(-small), sign(small - small)": "i8 1 -1 0",
    "where(true, 1, 0.5), clamp(7, 0, 3), next_pow2(-3), shape(arange(8)[:, none], -2)": "1 3 1 8",
}


@pytest.mark.parametrize("arguments", PRINTED)
def test_value_and_type(tmp_path, arguments):
    (tmp_path / "k.tile").write_text(f"""
        const ROOT = sqrt(2);
        fn sign(x) {{ if x == 0 {{ return x; }} else if x > 0 {{ return 1; }} return -1; }}
        kernel k(small: i8 = 3, half: f16 = 0.5) grid 1 {{ print({arguments}); }}""")
    assert run_cli("run", "k.tile", "--device", "cpu", cwd=tmp_path).stdout.strip() == PRINTED[arguments]


@pytest.mark.parametrize(
    ("jump", "counted"),
    [("if x[i] < 0 { continue; }", True), ("if OFF { break; }", True), ("if x[i] < 0 { break; }", False)],
)
def test_a_loop_stays_counted_unless_it_can_end_early(jump, counted):
    source = f"""
        kernel k(x: f32[N]) -> (y: f32[N]) const OFF = false grid 1 {{
            for i in 0..N {{ {jump} store(y, [i], x[i]); }}
        }}"""
    words = emit(source, "ir").split()
    assert ("for" in words, "loop" in words) == (counted, not counted)
