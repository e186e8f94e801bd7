"""A parsed file with its imports, which can be written down and parsed again where the files are not."""

import array
import functools
import json
import os
from collections.abc import Iterable

from tilec import _native
from tilec.errors import Error

Path = str | os.PathLike[str]


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Source:
    """What a Module and its kernels share."""

    def __init__(self, handle: object) -> None:
        files = [
            (_text(name), _text(text), array.array("i", imports).tolist())
            for name, text, imports in _native.sources(handle)
        ]
        self.handle = handle
        self.name: str = files[0][0]
        self.saved = json.dumps(files)  # for pickles and PyTorch's graphs
        self.gradients_dropped: set[str] = set()  # the kernels that have warned of it

    def __reduce__(self) -> tuple[object, ...]:
        return restore_source, (self.saved,)


def parse_source(name: Path, text: str | None, import_paths: Iterable[Path], check: bool) -> Source:
    """Reads the file `name` if there is no text."""
    if isinstance(import_paths, str | bytes | os.PathLike):
        raise TypeError(f"import_paths is a list of folders, such as [{import_paths!r}]")
    folders = tuple(map(os.fsencode, import_paths))
    try:
        handle = _native.parse(os.fsencode(name), None if text is None else _bytes(text), folders)
    except Error as error:
        if type(error) is Error and text is None:
            open(name, "rb").close()  # for the OSError that says why it cannot be read
        raise
    if check:
        _native.check(handle)
    return Source(handle)


@functools.lru_cache(maxsize=256)
def restore_source(saved: str) -> Source:
    files = (
        (_bytes(name), _bytes(text), array.array("i", imports).tobytes())
        for name, text, imports in json.loads(saved)
    )
    return Source(_native.restore(*files))
