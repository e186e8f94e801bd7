"""`import`: what it makes visible, where it looks, and what is said when it fails."""

import os

import pytest

from harness import run_cli

SHOW = "kernel show() grid 1 {{ print({}); }}"


@pytest.fixture
def run(tmp_path):
    """Writes files, and runs the one called main.tile."""

    def write_and_run(files, *flags, status=0):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        main = next(name for name in files if name.endswith("main.tile"))
        result = run_cli("run", main, "--device", "cpu", *flags, cwd=tmp_path, status=status)
        return result.stderr if status else result.stdout.strip()

    return write_and_run


def test_helpers_and_constants_come_along_but_not_kernels(run):
    files = {
        "app/main.tile": SHOW.format("twice(BASE)") + 'import "lib/a.tile";',
        "app/lib/a.tile": 'import "../base.tile"; fn twice(x) { return 2 * x; } kernel show() grid 1 { }',
        "app/base.tile": "const BASE = 21;",
    }
    assert run(files) == "42"


def test_a_file_that_is_reached_twice_counts_once(run, tmp_path):
    (tmp_path / "link.tile").symlink_to("base.tile")
    files = {
        "main.tile": 'import "lib/a.tile"; import "./base.tile"; import "link.tile";'
        + SHOW.format("A + BASE"),
        "lib/a.tile": 'import "../base.tile"; const A = BASE;',
        "base.tile": "const BASE = 1;",
    }
    assert run(files) == "2"


def test_a_library_does_not_see_its_importer(run):
    main = 'import "a.tile"; const LIMIT = 1; fn sum(t) { return 0; }' + SHOW.format("total(arange(4))")
    assert run({"main.tile": main, "a.tile": "fn total(t) { return sum(t); }"}) == "6"
    errors = run({"main.tile": main, "a.tile": "fn total(t) { return LIMIT; }"}, status=1)
    assert errors.startswith(
        "a.tile:1:22: error: 'LIMIT' is not defined; this file does not import main.tile"
    )


def test_the_folder_of_the_importer_comes_first_and_then_each_that_is_named(run):
    files = {
        "main.tile": 'import "a.tile"; import "b.tile";' + SHOW.format("A, B"),
        "a.tile": "const A = 0;",
        "one/a.tile": "const A = 1;",
        "one/b.tile": "const B = 1;",
        "two/b.tile": "const B = 2;",
    }
    assert run(files, "-I", "two", "-I", "one/") == "0 2"


def test_import_is_no_reserved_word(run):
    assert (
        run({"main.tile": "const import = 3; fn import(x) { return x; }" + SHOW.format("import(import)")})
        == "3"
    )


def test_a_file_as_an_editor_on_windows_saves_it(run):
    files = {
        "main.tile": 'import "é é.tile";' + SHOW.format("A"),
        "é é.tile": b"\xef\xbb\xbf// one\r\nconst A = 1;\r\n",
    }
    assert run(files) == "1"


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("\nfn f(x) { return x }", ["a.tile:2:19: error: expected ';'", "fn f(x) { return x }"]),
        (
            "fn f(x) { return x + y; }",
            ["a.tile:1:22: error: 'y'", "main.tile:2:30: note: in the helper called"],
        ),
        ('fn f(x) { assert(x < 0, "low"); return x; }', ["a.tile:1:11: error: assertion failed: low"]),
        (
            "fn f(x) { return x; } const B = 1;",
            ["main.tile:3:7: error: 'B' is declared twice", "a.tile:1:29: note"],
        ),
        (
            'import "main.tile";',
            ["a.tile:1:8: error: main.tile imports itself", "main.tile:1:8: note: the cycle"],
        ),
        ('import "a.tile";', ["a.tile:1:8: error: a.tile imports itself"]),
        ('import "b.tile";', ["a.tile:1:8: error: cannot find the file", "note: there is no b.tile"]),
        ('import "";', ["a.tile:1:8: error: the path to import is empty"]),
        ('import ".";', ["a.tile:1:8: error: cannot import .: it is a folder"]),
        ('import "pipe";', ["a.tile:1:8: error: cannot import pipe: it is not a regular file"]),
        ("import b;", ["a.tile:1:1: error:", 'an import is written \'import "file.tile";']),
        ('fn f(x) { import "b.tile"; }', ["a.tile:1:11: error:", "at the top level"]),
        ("const A = 1;".encode("utf-16"), ["a.tile:1:1: error: the file is encoded as UTF-16"]),
    ],
)
def test_errors_name_the_right_file(run, tmp_path, library, expected):
    os.mkfifo(tmp_path / "pipe")
    main = f'import "a.tile";\n{SHOW.format("f(bid(0))")}\nconst B = 2;'
    errors = run({"main.tile": main, "a.tile": library}, status=1)
    for text in expected:
        assert text in errors


@pytest.mark.parametrize(
    ("count", "is_chain", "padding", "message"),
    [
        (33, True, 0, "limit of 32"),
        (256, False, 0, "limit of 256 files"),
        (3, False, 3 << 20, "limit of 8 MiB"),
    ],
)
def test_limits(run, count, is_chain, padding, message):
    def files(count):
        imports = [f'import "{i}.tile";' for i in range(count)]
        rest = {f"{i}.tile": " " * padding + "".join(imports[i + 1 : i + 1 + is_chain]) for i in range(count)}
        return {"main.tile": "".join(imports[: 1 if is_chain else count]) + SHOW.format(1), **rest}

    assert run(files(count - 1)) == "1"
    assert message in run(files(count), status=1)
