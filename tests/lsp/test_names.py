"""Going to a definition and completion follow the language's scopes, in finished and half-typed text."""

import pytest


# `¶` marks the definition that is expected, if there is one.
@pytest.mark.parametrize(
    "text",
    [
        "kernel k(x: T[¶N], y: T[N]) grid §N {}",
        "kernel k(x: ¶T[N], y: §T[N]) grid 1 {}",
        "kernel k(x: §T[N]) const ¶T = f32 grid 1 {}",
        "kernel k(x: f32[§N]) grid 1 {} const ¶N = 4;",
        "@tune(§A = [1]) kernel k() const B in [1, 2], ¶A = 1 grid 1 {}",
        "kernel k() -> (¶y: f32[1] = 0) grid 1 { store(§y",
        "kernel k() scratch a: i32[1, 2], ¶b: i32[1] grid 1 { store(b§",
        "kernel k(x: f32) grid 1 {} fn f() { return §x; }",
        "fn f(¶x) { let x = §x + 1; }",
        "fn f(¶x) { let x = §x; }",
        "fn f(x) { let ¶x = 1; if true { let x = 2; } return §x; }",
        "fn f(x) { let (a, ¶b) = g(\n let c = §b",
        "fn f(¶i) { for i in 0..§i { } }",
        "fn f(i) { for ¶i in 0..4 { print(§i); } }",
        "fn f(¶i) { for i in 0..4 { } print(§i); }",
        "fn f() { const A = 1, ¶B = 2; return §B; }",
        "fn f(g) { return §g(g); } fn ¶g(x) {}",
        "fn f(¶g) { return g(§g); } fn g(x) {}",
        "fn f(¶op) { return §op(1); }",
        "fn f(t) { return reduce(§add, t); } fn ¶add(a, b) {}",
        "fn f(sum) { return §sum(sum); }",
        "fn f(axis) { return sum(1, §axis = axis); }",
        "fn f() { §g(); \nfn ¶g( {",
    ],
)
def test_a_name_leads_to_its_definition(editor, text):
    expected = editor.type(text.replace("§", "").replace("¶", "§")) if "¶" in text else None
    found = editor.definition(text.replace("¶", ""))
    assert (found and {"line": found.range.start.line, "character": found.range.start.character}) == expected


def test_a_definition_is_found_across_imports(editor):
    (editor.folder / "lib").mkdir()
    (editor.folder / "lib/all.tile").write_text('import "../main.tile"; import "silu.tile";')
    (editor.folder / "lib/silu.tile").write_bytes("// é\r\n/* 😀 */ fn silu(x) { return x; }".encode())
    text = 'import "lib/all.tile"; fn f(x) { return §silu(x'
    found = editor.definition(text)
    assert (found.uri, editor.text_of(found.range, "lib/silu.tile")) == (editor.uri("lib/silu.tile"), "silu")
    editor.type("\n\n\nfn silu(", "lib/silu.tile")
    assert editor.definition(text).range.start.line == 3
    assert editor.definition('import "lib/§all.tile";').uri == editor.uri("lib/all.tile")
    assert editor.definition('import "§missing.tile";') is None


def labels(editor, text):
    return [item.label for item in editor.completions(text)]


def test_completion_lists_what_is_in_scope_nearest_first(editor):
    editor.type("const GAIN = 2; fn silu(x) {} kernel hidden() grid 1 {}", "lib.tile")
    found = labels(
        editor,
        """import "lib.tile";
        kernel other(a: f32) grid 1 {}
        kernel k(x: f32[N]) const W = 4 grid 1 {
            let first = 1;
            if true { let inner = 2; }
            for i in 0..4 { let first = 3; let own = si§
            let later = 4;""",
    )
    assert found[:7] == ["first", "i", "W", "x", "GAIN", "N", "silu"]
    assert {"sigmoid", "bf16", "as"} < set(found)
    assert not {"a", "inner", "own", "later", "hidden", "import"} & set(found)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("fn f(x) { load(x, [0], [4], §", ["pad", "mask", "latency", "copy", "x"]),
        ("fn f(x) { load(x, [0, §]); }", ["x"]),
        ("@hint(§", ["warps", "stages"]),
    ],
)
def test_a_call_offers_its_options(editor, text, first):
    assert labels(editor, text)[: len(first)] == first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fn f(x) { atomic_add(x, [0], 1, order = §", ["relaxed", "acquire", "release", "acq_rel"]),
        ("fn f(x) { atomic_add(x, [0], 1, scope = de§); }", ["block", "device", "system"]),
        ("fn f(x) { sqrt(x, rounding = §", ["nearest", "zero", "up", "down"]),
        ("fn f(x) { unpack(x, f16, format = §", ["i4", "u4", "f4e2m1"]),
        ("@§", ["fast_math", "hint", "tune"]),
        ("fn f() { // lo§\n }", []),
        ("fn f() { /* lo§ */ }", []),
        ('fn f() { print("lo§"); }', []),
        ('fn f() { print("lo§\n }', []),
        ("fn f() { let lo§", []),
    ],
)
def test_some_places_take_only_certain_words(editor, text, words):
    assert labels(editor, text) == words
