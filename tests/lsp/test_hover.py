"""Hover gives types and shapes, the manual's text on built-ins, and what a load compiles to."""

import re

import pytest

from harness import EXAMPLES, explain

SOURCE = """const GAIN = 2 * 4;

// Scales by the gain.
fn scale(t) { return t * GAIN; }

kernel k(x: T[M, N], eps: f32 = 1e-5) -> (y: f32[M]) const T = f16, W = 64, WIDE = 2 * W grid M {
    let row = x[bid(0)];
    let tile = load(row, [0], [W]);
    var (total, count) = (sum(scale(tile)), 0);
    let tile = reshape(tile as f32, [8, 8]);
    unroll for part in 0..2 { total += scale(eps) + sum(tile @ tile) + part; }
    if false { print(row); }
    store(y, [bid(0)], total);
}
"""


def marked(place, source=SOURCE):
    assert place.replace("§", "") in source
    return source.replace(place.replace("§", ""), place, 1)


def code_of(hover):
    return re.match(r"```tile\n(.*?)\n```", hover, re.DOTALL)[1]


@pytest.mark.parametrize(
    ("place", "code"),
    [
        ("let ti§le = load", "let tile: f16[64]"),
        ("reshape(tile§ as", "let tile: f16[64]"),
        ("sum(§tile @", "let tile: f32[8, 8]"),
        ("tile §@ tile", "f32[8, 8]"),
        ("tile §as", "f32[64]"),
        ("let §row", "let row: f16[N]"),
        ("print(§row", "let row: f16[N]"),
        ("§count", "var count: i64"),
        ("+ §part", "for part = 0\nfor part = 1"),
        ("= §x[", "x: T[M, N]\nx: f16[M, N]"),
        ("scale(§eps", "eps: f32 = 1e-5\neps: f32"),
        ("grid §M", "M: i64"),
        ("[§W]", "const W = 64"),
        ("t * §GAIN", "const GAIN = 2 * 4\nGAIN = 8"),
        ("return §t", "t: f16[64]\nt: f32"),
        ("sum(§scale", "// Scales by the gain.\nfn scale(t)\n-> f16[64]"),
        ("§reshape", "reshape(t, [shape])\n-> f32[8, 8]"),
        ("= §f16", "f16 // an element type of 16 bits"),
    ],
)
def test_a_value_shows_its_type_and_shape(editor, place, code):
    assert code_of(editor.hover(marked(place))) == code


@pytest.mark.parametrize("place", ["Scales §by", "§let row", "§\n\n// Scales", "1e§-5"])
def test_there_is_nothing_to_say_of_the_rest(editor, place):
    assert editor.hover(marked(place)) is None


@pytest.mark.parametrize(
    "unfinished", ["let u = load(x, [", "let u = tile +;", "store(y, [0], ti", "for i in", 'print("é', "}"]
)
def test_types_survive_a_half_typed_line(editor, unfinished):
    source = marked("let ti§le = load").replace("    if false", f"    {unfinished}\n    if false")
    assert code_of(editor.hover("fn broken( {\n" + source)) == "let tile: f16[64]"


def test_every_builtin_has_a_description(editor):
    builtins = [item for item in editor.completions("fn f() { § }") if item.kind == 3 and item.label != "f"]
    assert {"load", "exp", "sum", "sort"} < {item.label for item in builtins}
    # Code alone, such as a row with an empty cell, describes nothing.
    prose = {item.label: re.sub("`.*?`", "", item.documentation.value) for item in builtins}
    assert [name for name, text in prose.items() if not re.search("[a-z]{3}", text)] == []


def test_a_builtin_shows_the_manual(editor):
    hover = editor.hover(marked("§sum(scale"))
    assert "they reduce all axes" in hover
    assert "accumulate and answer in `f32`" in hover


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_a_load_shows_what_explain_says(start_editor, arch):
    editor, path = start_editor("--arch", arch), EXAMPLES / "matmul.tile"
    report = explain(path, "--arch", arch)
    for load in report["loads"]:
        hover = editor.hover(marked(f"§load({load['array']},", path.read_text()))
        assert re.findall(r"- `(\w+)` by `(\w+)`, (\d+) stages", hover) == [
            (load["array"], load["copy"], str(load["stages"]))
        ]
    assert f"- `{report['mmas'][0]['instruction']}`" in editor.hover(marked("§mma(", path.read_text()))


def test_a_load_in_a_helper_is_shown_for_each_kernel_with_what_was_assumed(editor):
    editor.type("const W = 256;", "unsaved.tile")
    hover = editor.hover("""import "unsaved.tile";
        fn fetch(x, n) { return §load(x, [0], [n]); }
        kernel fixed(x: f32[N]) -> (y: f32[N]) grid 1 { store(y, [0], fetch(x, W)); }
        kernel whole(x: T[N]) -> (y: T[N]) const R = next_pow2(N) grid 1 { store(y, [0], fetch(x, R)); }""")
    assert "In `fixed` for `sm_90a`:\n\n- `x` by `direct`, 1 stage of 1024 bytes" in hover
    assert "In `whole` for `sm_90a`, assuming `T = f16`, `N = 4096`:" in hover


def test_a_load_shows_the_choice_that_it_was_compiled_for(editor):
    source = """kernel k(x: f32[N]) -> (y: f32[N]) const W in [256, 1024] grid cdiv(N, W) {
        store(y, [bid(0)], §load(x, [bid(0)], [W]));
    }"""
    hover, chosen = editor.hover(source), explain(source.replace("§", ""))["constants"]["W"]
    assert "-> f32[256]" in hover
    assert f"choosing `W = {chosen}`:" in hover
