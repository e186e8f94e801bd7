"""Errors and warnings appear as one types, in the right place."""

import pytest

from harness import EXAMPLES

ERROR, WARNING = 1, 2
KERNEL = "kernel k(x: f32[N]) -> (y: f32[N]) grid 1 {\n    %s\n}\n"


def test_an_error_comes_and_goes(editor):
    editor.type(KERNEL % "store(y, [0], lod(x, [0], [4]));")
    (error,) = editor.diagnostics()
    assert (error.severity, editor.text_of(error.range)) == (ERROR, "lod")
    assert "there is no function 'lod'" in error.message
    editor.type(KERNEL % "store(y, [0], load(x, [0], [4]));")
    assert editor.diagnostics() == []


def test_a_warning_is_not_an_error(editor):
    editor.type("kernel k(x: f64[N]) -> (y: f64[N]) grid 1 { store(y, [0], x[0] * sqrt(2.0)); }")
    assert [found.severity for found in editor.diagnostics()] == [WARNING]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"], ids=["LF", "CRLF", "CR"])
@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "BOM"])
def test_positions_count_utf_16(editor, start, line_end):
    text = (
        f'{start}/* 😀é */ const A = first;\n// 漢\n\nfn f() {{\n\tprint("😀😀ü"); /* 𝄞 */ print(A + §A); }}'
    )
    editor.type(text.replace("\n", line_end))
    assert [editor.text_of(error.range) for error in editor.diagnostics()] == ["first"]
    text = text.replace("\n", line_end).replace("first", "1")
    assert editor.text_of(editor.ask("hover", "main.tile", editor.type(text)).range) == "A"
    target = editor.definition(text).range
    assert (target.start.line, editor.text_of(target)) == (0, "A")
    editor.type(text.replace("§A", "😀"))
    assert [editor.text_of(error.range) for error in editor.diagnostics()] == ["😀"]


def test_a_change_may_replace_a_range(editor):
    at = editor.type(KERNEL % "/* 😀 */ print(§zz);")
    change = {"range": {"start": at, "end": at | {"character": at["character"] + 2}}, "text": "N"}
    assert editor.diagnostics()
    editor.notify("didChange", "main.tile", textDocument={"version": 9}, contentChanges=[change])
    assert editor.diagnostics() == []


def test_notes_are_related_information(editor):
    editor.type("fn half(t) { return t >> 1; }\n" + KERNEL % "store(y, [0], half(x[0]));")
    (error,) = editor.diagnostics()
    assert editor.text_of(error.range) == ">>"
    assert [editor.text_of(note.location.range) for note in error.related_information] == ["half"]


def test_a_fault_in_an_import_is_shown_at_the_call_or_the_import(editor):
    (editor.folder / "outer.tile").write_text('import "inner.tile";')
    (editor.folder / "inner.tile").write_text("\ufefffn half(t) { return t >> 1; }")
    editor.type('import "outer.tile";\n' + KERNEL % "store(y, [0], half(x[0]));")
    (error,) = editor.diagnostics()
    assert (editor.text_of(error.range), error.message[:17]) == ("half", "inner.tile:1:23: ")
    place = error.related_information[0].location
    assert (place.uri, editor.text_of(place.range, "inner.tile")) == (editor.uri("inner.tile"), ">>")

    (editor.folder / "inner.tile").write_text("fn half(")
    editor.notify("didSave", "inner.tile")
    assert [editor.text_of(error.range) for error in editor.diagnostics()] == ['"outer.tile"']


def test_an_importer_follows_an_unsaved_buffer(editor):
    (editor.folder / "sub").mkdir()
    editor.type('import "sub/../lib.tile";\n' + KERNEL % "store(y, [0], ONE);")
    assert "cannot find the file" in editor.diagnostics()[0].message
    editor.type("const ONE = 1;", "lib.tile")
    assert editor.diagnostics() == []
    editor.type("const TWO = 2;", "lib.tile")
    assert "'ONE' is not defined" in editor.diagnostics()[0].message
    (editor.folder / "lib.tile").write_text("const ONE = 1;")
    editor.close("lib.tile")
    assert editor.diagnostics() == []


def test_closing_a_document_clears_its_errors(editor):
    editor.type("kernel", "untitled:Untitled-1")
    assert editor.diagnostics("untitled:Untitled-1")
    editor.close("untitled:Untitled-1")
    assert editor.diagnostics("untitled:Untitled-1") == []


def test_flags_give_folders_and_constants(start_editor, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/lib.tile").write_text("const LIMIT = 8;")
    editor = start_editor("-I", tmp_path / "far", "-D", "W=16", "-D", "OF_ANOTHER_FILE=1")
    editor.type('import "lib.tile"; kernel k() const W = 4 grid 1 { static_assert(W <= LIMIT, "wide"); }')
    assert ["wide" in error.message for error in editor.diagnostics()] == [True]


def test_the_examples_are_clean(editor):
    for path in EXAMPLES.rglob("*.tile"):
        editor.type(path.read_text(), path.as_uri())
        assert editor.diagnostics(path.as_uri()) == [], path
        editor.close(path.as_uri())
