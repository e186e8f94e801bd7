"""Encodings and line ends, and the limits on what a file may hold."""

import re
import resource

import pytest

from harness import example, run_cli

FORMS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "no final line end": str.rstrip,
    "non-ASCII comments": lambda text: text.replace("\n", " /* “größe” */ // 行列 🙂\n"),
}


def run_on(tmp_path, source, *words, **options):
    (tmp_path / "k.tile").write_bytes(source if isinstance(source, bytes) else source.encode())
    return run_cli(words[0], "k.tile", *words[1:], cwd=tmp_path, **options)


@pytest.mark.parametrize("form", FORMS)
def test_other_forms_compile_alike_and_keep_their_lines(tmp_path, form):
    clean = run_on(tmp_path, example("matmul"), "compile", "--emit", "ir").stdout
    assert run_on(tmp_path, FORMS[form](example("matmul")), "compile", "--emit", "ir").stdout == clean

    wrong = FORMS[form]("kernel k() grid 1 {\n\nlet a = b;\n}\n")
    place, line, caret = run_on(tmp_path, wrong, "check", status=1).stderr.splitlines()
    assert place.startswith("k.tile:3:9: error:")
    assert line.startswith("let a = b;")
    assert caret == "        ^"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        *[
            (example("add").encode(name), "1:1: error: .*UTF-16")
            for name in ("utf-16", "utf-16le", "utf-16be")
        ],
        ("\n// größe".encode("latin-1"), "2:6: error: byte 0xF6 is not valid UTF-8"),
        (b"kernel\0", "1:7: error: NUL character"),
    ],
    ids=["utf-16", "utf-16le", "utf-16be", "latin-1", "nul"],
)
def test_a_wrong_encoding_is_named(tmp_path, data, message):
    assert re.match("k.tile:" + message, run_on(tmp_path, data, "check", status=1).stderr)


def test_a_long_line_is_shown_around_the_caret(tmp_path):
    source = kernel("let a = " + "1 + " * 5000 + "b" + " + 1" * 5000 + ";")
    _, line, caret = run_on(tmp_path, source, "check", status=1).stderr.splitlines()
    assert len(line) < 200
    assert line[caret.index("^")] == "b"


def kernel(body, helpers=""):
    return f"{helpers}kernel k(n: i64) -> (y: i64[1]) grid 1 {{ var x = n; {body} store(y, [0], x); }}"


def chain(count, body):
    links = "".join(f"fn f{i}(x) {{ {body.format(f=f'f{i + 1}')} }}\n" for i in range(count))
    return kernel("x = f0(x);", f"{links}fn f{count}(x) {{ return x; }}\n")


BEYOND_A_LIMIT = {
    "source": (lambda: "// comment\n" * 400_000, "limit of 4 MiB"),
    "tokens": (lambda: ";" * 2_000_000, "limit of 1048576 tokens"),
    "name": (lambda: kernel(f"let {'a' * 256} = 1;"), "limit of 255 characters"),
    "parentheses": (lambda: kernel(f"x = {'(' * 10**5}x{')' * 10**5};"), "limit of 256 levels"),
    "signs": (lambda: kernel(f"x = {'- ' * 1000}x;"), "limit of 256 levels"),
    "calls": (lambda: kernel(f"x = {'abs(' * 300}x{')' * 300};"), "limit of 256 levels"),
    "casts": (lambda: kernel(f"x = x{' as i64' * 10**5};"), "limit of 256 levels"),
    "branches": (lambda: kernel("if x > 0 { " * 300 + "}" * 300), "limit of 256 levels"),
    "loops": (lambda: kernel("for i in 0..n { x += 1; " * 200 + "}" * 200), "limit of 256 levels"),
    "arms": (lambda: kernel("if x == 0 { } else " * 10**4 + "{ }"), "limit of 256 levels"),
    "returns": (lambda: kernel("if x == 0 { return; }" * 10**4), "limit of 256 levels"),
    "constants": (lambda: "".join(f"const C{i} = C{i + 1};" for i in range(10**4)), "limit of 256 levels"),
    "inlining": (lambda: chain(100, "return {f}(x);"), "deeper than the limit of 64"),
    "doubling helpers": (lambda: chain(40, "return {f}(x) + {f}(x);"), "limit of"),
    "idle helpers": (lambda: chain(40, "{f}(x); return {f}(x);"), "limit of 1048576 steps"),
    "unrolling": (lambda: kernel("unroll for i in 0..1 << 40 { }"), "limit of 4096"),
    "nested unrolling": (lambda: kernel("unroll for i in 0..99 { " * 9 + "x += 1;" + "}" * 9), "131072"),
    "idle unrolling": (lambda: kernel("unroll for i in 0..99 { " * 9 + "}" * 9), "limit of 1048576 steps"),
    "endless constant": (lambda: "fn f() { while true { } } const C = f();", "limit of 1048576 steps"),
    "errors": (lambda: kernel("x = y;" * 10**4), "stopping after 20 errors"),
    "arrays": (
        lambda: f"kernel k({''.join(f'a{i}: f32[1], ' for i in range(65))}) grid 1 {{ }}",
        "64 arrays",
    ),
    "symbols": (
        lambda: f"kernel k({''.join(f'a{i}: f32, ' for i in range(1025))}) grid 1 {{ }}",
        "1024 names",
    ),
}


def small_machine():
    resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def child_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_check(tmp_path, source, status):
    """Checks within 512 KiB of stack and 1 GiB of memory. Gives the errors and the processor time."""
    before = child_seconds()
    errors = run_on(tmp_path, source, "check", status=status, preexec_fn=small_machine).stderr
    return errors, child_seconds() - before


@pytest.mark.no_asan
@pytest.mark.parametrize("name", BEYOND_A_LIMIT)
def test_past_a_limit_comes_a_prompt_located_error(tmp_path, name):
    source, message = BEYOND_A_LIMIT[name]
    errors, seconds = timed_check(tmp_path, source(), status=1)
    assert re.match(r"k\.tile:\d+:\d+: error: ", errors), errors[:2000]
    assert re.search(message, errors), errors[:2000]
    assert seconds < 2


LARGE_BUT_ALLOWED = {
    "names": lambda: kernel("".join(f"let a{i} = x + n;" for i in range(50_000))),
    "one sum": lambda: kernel(f"x = x{' + n' * 100_000};"),
    "branches": lambda: kernel("".join(f"var a{i} = n; if x > n {{ a{i} = x; }}" for i in range(20_000))),
    "loops": lambda: kernel("".join(f"var a{i} = n; for i in n..x {{ a{i} = i; }}" for i in range(15_000))),
    "constants": lambda: "const C0 = 0;" + "".join(f"const C{i + 1} = C{i} + 1;" for i in range(50_000)),
    "unrolled breaks": lambda: kernel("unroll for i in 0..4096 { if x == i { break; } x += n; }"),
    "nesting": lambda: kernel("if x > 0 { " * 120 + f"x = {'abs(' * 120}x{')' * 120};" + "}" * 120),
    "inlining": lambda: chain(60, "return {f}(x);"),
}


@pytest.mark.no_asan
@pytest.mark.parametrize("name", LARGE_BUT_ALLOWED)
def test_below_the_limits_nothing_is_quadratic(tmp_path, name):
    _, seconds = timed_check(tmp_path, LARGE_BUT_ALLOWED[name](), status=0)
    assert seconds < 2
