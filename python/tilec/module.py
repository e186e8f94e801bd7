"""A source file, and the kernels in it."""

import itertools
from collections.abc import Iterable, Iterator

from tilec import _native
from tilec.kernel import Kernel
from tilec.source import Path, Source, parse_source


class Module:
    """Has each kernel as an attribute, and as an item. Iterating gives their names.

    It has no methods, so that a kernel may have any name.
    """

    def __init__(self, source: Source) -> None:
        self.__source = source
        self.__name = source.name
        self.__kernels: dict[str, Kernel] = {}
        index = itertools.count()
        while kernel_name := _native.kernel_name(source.handle, next(index)):
            self.__kernels[kernel_name] = Kernel(source, kernel_name)
        vars(self).update(self.__kernels)

    def __reduce__(self) -> tuple[object, ...]:
        return Module, (self.__source,)

    def __deepcopy__(self, memo: object) -> "Module":
        return self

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


def load(path: Path, *, check: bool = True, import_paths: Iterable[Path] = ()) -> Module:
    """Reads a .tile file. With `check`, errors that need no arguments to find are raised now.

    Its imports are looked for beside the importing file, and then in the folders of `import_paths`.
    """
    return Module(parse_source(path, None, import_paths, check))


def compile(
    text: str, *, name: str = "<string>", check: bool = True, import_paths: Iterable[Path] = ()
) -> Module:
    """Like `load`, for source text. Diagnostics call it `name`."""
    return Module(parse_source(name, text, import_paths, check))
