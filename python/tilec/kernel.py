"""A kernel: calling it, setting its constants and hints, tuning it and looking at what it compiles to."""

import importlib
import json
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from tilec import _native, element_types
from tilec.arrays import LIBRARIES, Library
from tilec.errors import ArgumentError

Role = Literal["input", "mutable", "output", "scalar"]
_ROLES: tuple[Role, ...] = ("input", "mutable", "output", "scalar")

# The values of tilec_format.
_FORMATS = {"cuda": 0, "ir": 1, "explain": 2, "ptx": 6, "cubin": 7, "ptxas-log": 8}
_EXPLAIN_JSON = 3

# Calls that name ever new constants must not hold memory without bound.
_MAX_VARIANTS = 1024


class Parameter(NamedTuple):
    name: str
    role: Role
    rank: int
    type: str  # as written: an element type or a type variable
    has_default: bool  # a scalar's default, or an output's fill


class Timing(NamedTuple):
    seconds: float  # the median of `runs` launches, each with a flushed L2 cache
    runs: int
    bytes: float  # the size of the arguments; a `mut` array counts twice
    flops: float  # in every mma that runs; 0 if that depends on data


class Trial(NamedTuple):
    done: int
    total: int  # grows as the search goes on
    settings: str  # such as "TM=128 TN=256 stages=4"
    seconds: float  # 0 if it was skipped
    skipped: str | None  # why


class _Options(NamedTuple):
    arch: int = 0
    dependent_launch: bool = False
    line_info: bool = False
    ignore_tuning: bool = False
    carveout_percent: int = 0


@dataclass(frozen=True)
class _Settings:
    constants: dict[str, Any] = field(default_factory=dict)
    hints: dict[str, int | str] = field(default_factory=dict)
    options: _Options = field(default_factory=_Options)


def _arch_number(arch: int | str) -> int:
    digits = str(arch).removeprefix("sm_").removesuffix("a")
    if not digits.isdecimal():
        raise ArgumentError(f"arch: expected a name such as 'sm_90a', got {arch!r}")
    return int(digits)


class Kernel(_native.Kernel):
    """A kernel of a Module. It never changes: the `with_` methods return another.

    A call takes arguments by position or by name, and constants, type variables and extents by name. It
    allocates the outputs that are left out, and returns None, the only output or a tuple of them. The other
    methods that take `*args` and `**named` take the same.
    """

    def __init__(self, module: object, name: str, settings: _Settings | None = None) -> None:
        self._module = module
        self._name = name
        self._settings = settings or _Settings()
        self._variants: dict[tuple[Any, ...], Kernel] = {}
        super().__init__(module, name, LIBRARIES, self._variants, self._settings.options)
        for constant, value in self._settings.constants.items():
            self._set_constant(constant, value)
        for hint, value in self._settings.hints.items():
            self._set_hint(hint, str(value))

    def __repr__(self) -> str:
        return f"<tilec.Kernel {self.name}({', '.join(parameter.name for parameter in self.parameters)})>"

    def __copy__(self) -> "Kernel":
        return self

    def __deepcopy__(self, memo: object) -> "Kernel":
        return self

    @property
    def name(self) -> str:
        return self._name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the order of the arguments: inputs and scalars, then outputs."""
        parameters: list[Parameter] = []
        while found := self._parameter(len(parameters)):
            parameters.append(Parameter(found[0], _ROLES[found[1]], *found[2:]))
        return tuple(parameters)

    def with_constants(self, /, **constants: Any) -> "Kernel":
        """Sets constants, type variables and extents. None unsets one."""
        return self._with(constants=_merge(self._settings.constants, constants))

    def with_hints(self, /, **hints: int | str | None) -> "Kernel":
        """Overrides `warps`, `stages`, `cluster`, `occupancy` or `copy`. None removes an override."""
        return self._with(hints=_merge(self._settings.hints, hints))

    def with_options(
        self,
        *,
        arch: int | str | None = None,
        dependent_launch: bool | None = None,
        line_info: bool | None = None,
        ignore_tuning: bool | None = None,
        carveout_percent: int | None = None,
    ) -> "Kernel":
        """Changes the options given, which are those of tilec_options in tilec.h."""
        given = (arch and _arch_number(arch), dependent_launch, line_info, ignore_tuning, carveout_percent)
        merged = (old if new is None else new for old, new in zip(self._settings.options, given, strict=True))
        return self._with(options=_Options._make(merged))

    def prepare(self, /, *args: Any, **named: Any) -> None:
        """Compiles and loads what this call would need, and runs nothing."""
        self._prepare(*args, **named)

    def bench(self, /, *args: Any, **named: Any) -> Timing:
        """Times this call on the GPU. The kernel runs many times on the arguments."""
        return Timing(*self._bench(*args, **named))

    def tune(
        self, /, *args: Any, progress: Callable[[Trial], bool | None] | None = None, **named: Any
    ) -> Trial | None:
        """Searches the @tune space and the hints, and returns the winner, which later calls use.

        `progress` hears of each trial. If it returns False the search stops, with no winner.
        """
        winners = []

        def report(*fields: Any) -> bool:
            trial, is_winner = Trial._make(fields[:-1]), fields[-1]
            if is_winner:
                winners.append(trial)
            return bool(is_winner) or progress is None or progress(trial) is not False

        self._tune(report, args, named)
        return winners[0] if winners else None

    def explain(self, /, *args: Any, **named: Any) -> dict[str, Any]:
        """What the compiler chooses for this call, as in `tilec explain --json`. Arrays are optional."""
        report: dict[str, Any] = json.loads(self._emit(_EXPLAIN_JSON, args, named))
        return report

    def emit(self, format: str, /, *args: Any, **named: Any) -> str | bytes:
        """What this call compiles to: "cuda", "ir", "explain", "ptx", "ptxas-log" or, as bytes, "cubin"."""
        if format not in _FORMATS:
            raise ArgumentError(f"unknown format {format!r}; the formats are {', '.join(_FORMATS)}")
        output = self._emit(_FORMATS[format], args, named)
        return output if format == "cubin" else output.decode(errors="replace")

    def _with(self, **changes: Any) -> "Kernel":
        return Kernel(self._module, self._name, replace(self._settings, **changes))

    def _set_constant(self, name: str, value: Any) -> None:
        if not element_types.is_type(value):
            self._set_number(name, value)
            return
        try:
            element_type = element_types.element_type(value)
        except TypeError as error:
            raise ArgumentError(f"{name}: {error}") from None
        self._set_type(name, element_type)

    # The extension module calls these two.

    def _add_variant(self, key: tuple[Any, ...]) -> "Kernel":
        """`key` holds a name, a value and a tag for each constant that a call named."""
        names, values = key[0::3], key[1::3]
        variant = self.with_constants(**dict(zip(names, values, strict=True)))
        if len(self._variants) == _MAX_VARIANTS:
            self._variants.clear()
        if all(map(_identifies_itself, values)):
            self._variants[key] = variant
        return variant

    def _default_library(self) -> Library:
        return LIBRARIES[importlib.import_module("numpy").ndarray]


def _identifies_itself(value: Any) -> bool:
    """False for an array, which can change, and for a library's float zero, which equals its negative."""
    if isinstance(value, float | numbers.Integral) or element_types.is_type(value):
        return True
    return not hasattr(value, "__len__") and value != 0


def _merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (old | new).items() if value is not None}
