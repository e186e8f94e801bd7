"""An editor, played by pytest-lsp's client, which checks what it receives against the protocol."""

import asyncio
import re

import pytest

from harness import BUILD, real_environment


class Editor:
    """A `§` in a text marks a place, and is not part of the text."""

    def __init__(self, folder, *flags):
        pytest_lsp = pytest.importorskip("pytest_lsp")
        self.types = pytest.importorskip("lsprotocol.types")
        self.folder, self.loop, self.texts, self.version = folder, asyncio.new_event_loop(), {}, 0
        self.client = pytest_lsp.make_test_lsp_client()
        self.wait(self.client.start_io(str(BUILD / "tilec"), "lsp", *map(str, flags), env=real_environment()))
        capabilities = pytest_lsp.client_capabilities("neovim")
        self.wait(self.client.initialize_session(self.types.InitializeParams(capabilities=capabilities)))

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, 60))

    def quit(self):
        self.wait(self.client.shutdown_session())
        assert self.client._server.returncode == 0
        self.wait(self.client.stop())
        self.loop.close()

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def message(self, method, name, params):
        """The name of a method on a document, and its parameters as the client's types."""
        method = f"textDocument/{method}"
        params["textDocument"] = {"uri": self.uri(name), **params.get("textDocument", {})}
        return method, self.client.protocol._converter.structure(
            params, self.types.METHOD_TO_TYPES[method][2]
        )

    def notify(self, method, name, **params):
        self.client.protocol.notify(*self.message(method, name, params))

    def ask(self, method, name, position):
        async def request():
            return await self.client.protocol.send_request_async(
                *self.message(method, name, {"position": position})
            )

        return self.wait(request())

    def close(self, name):
        self.notify("didClose", name)
        del self.texts[name]

    def type(self, text, name="main.tile"):
        """Opens or replaces a document, and gives the protocol's position of the mark in it."""
        *lines, last = re.split("\r\n|\r|\n", text.partition("§")[0])
        text, self.version = text.replace("§", ""), self.version + 1
        if name in self.texts:
            self.notify(
                "didChange", name, textDocument={"version": self.version}, contentChanges=[{"text": text}]
            )
        else:
            self.notify(
                "didOpen", name, textDocument={"languageId": "tile", "version": self.version, "text": text}
            )
        self.texts[name] = text
        return {"line": len(lines), "character": len(last.encode("utf-16-le")) // 2}

    def diagnostics(self, name="main.tile"):
        # The server works in order, so it has published all that is due by the time that it answers.
        self.ask("definition", name, {"line": 0, "character": 0})
        return list(self.client.diagnostics[self.uri(name)])

    def text_of(self, span, name="main.tile"):
        """What a range on one line covers."""
        text = self.texts[name] if name in self.texts else (self.folder / name).read_text("utf-8-sig")
        units = re.split("\r\n|\r|\n", text)[span.start.line].encode("utf-16-le")
        assert span.end.line == span.start.line
        return units[2 * span.start.character : 2 * span.end.character].decode("utf-16-le")

    def hover(self, text):
        answer = self.ask("hover", "main.tile", self.type(text))
        return answer and answer.contents.value

    def definition(self, text):
        return self.ask("definition", "main.tile", self.type(text))

    def completions(self, text):
        items = self.ask("completion", "main.tile", self.type(text))
        return sorted(items, key=lambda item: item.sort_text)


@pytest.fixture
def start_editor(tmp_path):
    """Starts a server with some flags."""
    editors = []
    yield lambda *flags: editors.append(Editor(tmp_path, *flags)) or editors[-1]
    for editor in editors:
        editor.quit()


@pytest.fixture(scope="module")
def shared_editor():
    editor = Editor(None, "--arch", "sm_90a")
    yield editor
    editor.quit()


@pytest.fixture
def editor(shared_editor, tmp_path):
    """An editor with no open documents, in a new folder whose name has to be escaped in a URI."""
    shared_editor.folder = tmp_path / "a é%#"
    shared_editor.folder.mkdir()
    yield shared_editor
    for name in list(shared_editor.texts):
        shared_editor.close(name)
