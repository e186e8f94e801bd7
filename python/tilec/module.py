"""A source file, and the kernels in it."""

import itertools
import os
from collections.abc import Iterator

from tilec import _native
from tilec.kernel import Kernel


class Module:
    """Has each kernel as an attribute, and as an item. Iterating gives their names.

    It has no methods, so that a kernel may have any name.
    """

    def __init__(self, name: str, text: bytes, check: bool) -> None:
        handle = _native.parse(os.fsencode(name), text, check)
        self.__name = name
        self.__kernels: dict[str, Kernel] = {}
        index = itertools.count()
        while kernel_name := _native.kernel_name(handle, next(index)):
            self.__kernels[kernel_name] = Kernel(handle, kernel_name)
        vars(self).update(self.__kernels)

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(self.__describe_missing(name))

    def __getitem__(self, name: str) -> Kernel:
        if name not in self.__kernels:
            raise KeyError(self.__describe_missing(name))
        return self.__kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__kernels)

    def __len__(self) -> int:
        return len(self.__kernels)

    def __repr__(self) -> str:
        return f"<tilec.Module {self.__name}: {', '.join(self)}>"

    def __describe_missing(self, name: str) -> str:
        return f"{self.__name} has no kernel called {name}; it has {', '.join(self) or 'none'}"


def load(path: str | os.PathLike[str], *, check: bool = True) -> Module:
    """Reads a .tile file. With `check`, errors that need no arguments to find are raised now."""
    with open(path, "rb") as file:
        return Module(os.fspath(path), file.read(), check)


def compile(text: str, *, name: str = "<string>", check: bool = True) -> Module:
    """Like `load`, for source text. Diagnostics call it `name`."""
    return Module(name, text.encode(errors="surrogateescape"), check)
