"""Neither half-typed source nor a malformed message stops the server."""

import json
import random
import re

import pytest

from harness import BUILD, EXAMPLES, run_cli, run_program

URI = "file:///nowhere/main.tile"
INITIALIZE = {"id": "first", "method": "initialize", "params": {}}
GOODBYE = [{"id": "last", "method": "shutdown"}, {"method": "exit"}]
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602


def framed(content):
    return b"Content-Length: %d\r\n\r\n%s" % (len(content), content)


def converse(*messages, status=0):
    """Sends objects, or bytes as they are, and gives all that came back."""
    data = b"".join(x if isinstance(x, bytes) else framed(json.dumps(x).encode()) for x in messages)
    output, replies = run_cli("lsp", input=data, text=False, errors=None, status=status).stdout, []
    while output:
        header = re.match(rb"Content-Length: (\d+)\r\n\r\n", output)
        end = header.end() + int(header[1])
        replies.append(json.loads(output[header.end() : end]))
        output = output[end:]
    return replies


def opening(text, uri=URI):
    return {"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "text": text}}}


def asking(method, line, character, uri=URI):
    params = {"textDocument": {"uri": uri}, "position": {"line": line, "character": character}}
    return {"id": 1, "method": f"textDocument/{method}", "params": params}


@pytest.mark.parametrize(
    ("message", "codes"),
    [
        (framed(b"{"), [PARSE_ERROR]),
        (framed(b""), [PARSE_ERROR]),
        (framed(b'"\xff"'), [PARSE_ERROR]),
        (framed(b"[" * 100_000), [PARSE_ERROR]),
        (b"Content-Length: -5\r\n\r\n{}", [PARSE_ERROR]),
        (b"Content-Length: 99999999999999999999\r\n\r\n", [PARSE_ERROR]),
        (b'Content-Length: 1\r\n\r\n{"id": 1}', [PARSE_ERROR]),
        (b"\r\n", []),
        (b"hello\r\n\r\n", [PARSE_ERROR]),
        (b"content-length:2\nContent-Type: x\n\n[]", [INVALID_REQUEST]),
        (None, [INVALID_REQUEST]),
        ({"id": 1, "method": 7}, [INVALID_REQUEST]),
        ({"id": [], "method": "shutdown"}, [INVALID_REQUEST]),
        (INITIALIZE, [INVALID_REQUEST]),
        ({"id": 1, "method": "textDocument/rename"}, [METHOD_NOT_FOUND]),
        ({"id": 1, "method": "textDocument/hover", "params": 3}, [INVALID_PARAMS]),
        (asking("hover", -1, 0), [INVALID_PARAMS]),
        (asking("hover", 0, "x"), [INVALID_PARAMS]),
        (asking("hover", 2**62, 2**62), []),
        (asking("hover", 0, 0, "file:///unopened"), []),
        ({"id": 1, "result": None}, []),
        ({"method": "$/cancelRequest", "params": {"id": 1}}, []),
        (
            {
                "method": "textDocument/didChange",
                "params": {"textDocument": {"uri": URI}, "contentChanges": [1]},
            },
            [],
        ),
        (opening(None), []),
        (opening("fn \0"), []),
        (opening('import "x";', "file://host"), []),
        (opening('import "x"; import "/dev/null"; import "";', "file:///%ff%/%00%4"), []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_message_is_answered_and_the_next_is_served(message, codes):
    replies = converse(INITIALIZE, opening("fn f() {}"), message, *GOODBYE)
    assert [reply["error"]["code"] for reply in replies if "error" in reply] == codes
    assert replies[-1] == {"jsonrpc": "2.0", "id": "last", "result": None}


def test_the_exit_status_tells_whether_it_was_shut_down():
    assert converse(GOODBYE[0], GOODBYE[1], status=1)[0]["error"]["code"] == -32002
    assert len(converse(INITIALIZE, framed(b'{"id": 1}')[:-3], status=1)) == 1
    assert converse(INITIALIZE, GOODBYE[0], asking("hover", 0, 0))[-1]["error"]["code"] == INVALID_REQUEST


def damaged_texts():
    rng = random.Random(0)
    for path in sorted(EXAMPLES.rglob("*.tile")):
        text = path.read_text()
        at = rng.randrange(len(text))
        yield text[:at], at
        yield text[:at] + text[at + rng.randrange(30) :], at
        yield text[:at] + rng.choice([*'(){}[],;"@é', "/*", " fn ", " let ", " const "]) + text[at:], at
    for piece in [
        "(",
        "{",
        "fn f(",
        "let ",
        "kernel k(a: T[",
        "const A = A,",
        "for i in ",
        'import "main.tile";',
    ]:
        yield "fn f() {" + piece * 3000, 100


def test_half_typed_source_is_always_answered():
    messages = []
    for text, at in damaged_texts():
        *lines, last = text[:at].split("\n")
        messages += [opening(text), *(asking(x, len(lines), len(last)) for x in ("hover", "definition"))]
        messages += [asking("completion", len(lines), len(last))] * (len(messages) % 4 == 0)
    replies = converse(INITIALIZE, *messages, *GOODBYE)
    assert len(replies) == len(messages) + 2
    assert not [reply for reply in replies if "error" in reply]


def test_the_library_does_not_link_jansson():
    for library in ("libtilec.a", "libtilec.so"):
        symbols = run_program("nm", BUILD / library).stdout
        assert "tilec_launch" in symbols
        assert not re.search(r"\bjson_(loadb|delete|pack)|tilec_serve_lsp", symbols)
