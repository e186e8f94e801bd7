"""The TextMate grammar colours what the lexer sees, and the VS Code extension names files that exist."""

import json
import shutil

import pytest

from harness import EXAMPLES, ROOT

EXTENSION = ROOT / "editors" / "vscode"
KEYWORD, TYPE = 14, 7  # kinds of completion item


@pytest.fixture(scope="module")
def colour(tmp_path_factory):
    """Gives each piece of a text that has a scope, with the first two words of that scope."""
    highlight = pytest.importorskip("babi.highlight")
    folder = tmp_path_factory.mktemp("grammars")
    shutil.copy(EXTENSION / "tile.tmLanguage.json", folder / "source.tile.json")
    compiler = highlight.Grammars(folder).compiler_for_scope("source.tile")

    def pieces(text):
        state, found = compiler.root_state, []
        for number, line in enumerate(text.splitlines(keepends=True)):
            state, regions = highlight.highlight_line(compiler, state, line, first_line=number == 0)
            scoped = [region for region in regions if len(region.scope) > 1 and region.start < region.end]
            found += [(line[x.start : x.end], ".".join(x.scope[-1].split(".")[:2])) for x in scoped]
        return found

    return pieces


def test_every_keyword_and_type_of_the_compiler_is_coloured(editor, colour):
    items = editor.completions("fn f() { § }")
    words = [item for item in items if item.kind in (KEYWORD, TYPE)]
    assert {"unroll", "f8e4m3"} < {item.label for item in words}
    for item in words:
        ((text, scope),) = colour(item.label)
        assert (text, scope == "support.type") == (item.label, item.kind == TYPE)
        assert colour(f"{item.label}_x x_{item.label}") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0..1_000", "constant.numeric keyword.operator constant.numeric"),
        ("1.5e-3 0xfF x1", "constant.numeric constant.numeric"),
        ("@hint a @ b", "entity.other keyword.operator"),
        ('import "a//b" import', "keyword.control string.quoted string.quoted string.quoted"),
        ('"\\"\\q', "string.quoted constant.character invalid.illegal"),
        ('"open\nlet', "string.quoted string.quoted storage.type"),
        ("/* let\nlet */ if (x)", "comment.block " * 4 + "keyword.control"),
        ("fn f32x(sum) sum(TM) // é", "storage.type entity.name entity.name variable.other comment.line"),
    ],
)
def test_scopes(colour, text, expected):
    assert [scope for _, scope in colour(text)] == expected.split()


def test_each_example_ends_outside_any_string_or_comment(colour):
    for path in EXAMPLES.rglob("*.tile"):
        pieces = colour(path.read_text() + "\nlet")
        assert pieces[-1] == ("let", "storage.type")
        assert "invalid.illegal" not in dict(pieces).values()


def test_the_manifest_agrees_with_its_files():
    manifest = json.loads((EXTENSION / "package.json").read_text())
    (language,), (grammar,) = (manifest["contributes"][key] for key in ("languages", "grammars"))
    assert json.loads((EXTENSION / grammar["path"]).read_text())["scopeName"] == grammar["scopeName"]
    assert json.loads((EXTENSION / language["configuration"]).read_text())["comments"]["lineComment"] == "//"
    script = (EXTENSION / manifest["main"]).read_text()
    for setting in manifest["contributes"]["configuration"]["properties"]:
        assert f'get("{setting.removeprefix("tilec.")}")' in script
