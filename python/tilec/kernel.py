"""A kernel: calling it, setting its constants and hints, tuning it and looking at what it compiles to."""

import functools
import importlib
import json
import numbers
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, cast

from tilec import _native, element_types
from tilec.arrays import LIBRARIES, Shape, numpy_dtype
from tilec.errors import ArgumentError
from tilec.source import Source, restore_source

Role = Literal["input", "mutable", "output", "scalar"]
_ROLES: tuple[Role, ...] = ("input", "mutable", "output", "scalar")

# The values of tilec_format.
_FORMATS = {"cuda": 0, "ir": 1, "explain": 2, "ptx": 6, "cubin": 7, "ptxas-log": 8}
_EXPLAIN_JSON = 3

# Calls that name ever new constants must not hold memory without bound.
_MAX_VARIANTS = 256


class Parameter(NamedTuple):
    name: str
    role: Role
    rank: int
    type: str  # as written: an element type or a type variable
    has_default: bool  # a scalar's default, an output's fill, or an array that may be absent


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
    sanitize: bool = False


@dataclass(frozen=True)
class _Settings:
    constants: dict[str, Any] = field(default_factory=dict)
    hints: dict[str, Any] = field(default_factory=dict)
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

    def __init__(self, source: Source, name: str, settings: _Settings | None = None) -> None:
        settings = settings or _Settings()
        self._source = source
        self._name = name
        self._variants: dict[tuple[Any, ...], Kernel] = {}
        super().__init__(source.handle, name, LIBRARIES, self._variants, settings.options)
        constants = {each: self._set_constant(each, value) for each, value in settings.constants.items()}
        hints = {hint: str(value) for hint, value in settings.hints.items()}
        for hint, value in hints.items():
            self._set_hint(hint, value)
        self._settings = _Settings(constants, hints, settings.options)
        # Dynamo knows a kernel by these two and by its source, so they are plain values.
        self._signature = tuple((each.name, each.role, each.type) for each in self.parameters)
        options = {option: value for option, value in settings.options._asdict().items() if value}
        self._description = json.dumps([name, constants, hints, options], default=int)

    def __reduce__(self) -> tuple[object, ...]:
        return restore_kernel, (self._source.saved, self._description)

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
        if _dynamo_is_tracing():
            return self._derive_in_graph("with_constants", constants)
        return self._with(constants=_merge(self._settings.constants, constants))

    def with_hints(self, /, **hints: int | str | None) -> "Kernel":
        """Overrides `warps`, `stages`, `cluster`, `occupancy`, `split` or `copy`. None removes one."""
        if _dynamo_is_tracing():
            return self._derive_in_graph("with_hints", hints)
        return self._with(hints=_merge(self._settings.hints, hints))

    def with_options(
        self,
        *,
        arch: int | str | None = None,
        dependent_launch: bool | None = None,
        line_info: bool | None = None,
        ignore_tuning: bool | None = None,
        carveout_percent: int | None = None,
        sanitize: bool | None = None,
    ) -> "Kernel":
        """Changes the options given, which are those of tilec_options in tilec.h."""
        given = {
            "arch": arch,
            "dependent_launch": dependent_launch,
            "line_info": line_info,
            "ignore_tuning": ignore_tuning,
            "carveout_percent": carveout_percent,
            "sanitize": sanitize,
        }
        if _dynamo_is_tracing():
            return self._derive_in_graph("with_options", given)
        given["arch"] = arch and _arch_number(arch)
        return self._with(options=_Options(**_merge(self._settings.options._asdict(), _merge({}, given))))

    def prepare(self, /, *args: Any, **named: Any) -> list[str] | None:
        """Given a call's arrays, compiles and loads what it would need, and runs nothing.

        Given extents instead, each a number or a range, it fills the disk cache with every variant that
        contiguous arrays of those shapes can need, and lists them. That needs no GPU, and `arch` may name
        one architecture or several.
        """
        arrays = [each for each in self.parameters if each.role != "scalar"]
        has_arrays = bool(args) or any(not isinstance(named.get(each.name), bool | None) for each in arrays)
        has_ranges = any(isinstance(value, range) for value in named.values())
        needs_arrays = any(each.role != "output" and not each.has_default for each in arrays)
        if has_arrays and has_ranges:
            raise ArgumentError("prepare takes either arrays or ranges of extents")
        if has_arrays or not (has_ranges or needs_arrays):
            self._prepare(*args, **named)
            return None
        return self._prepare_shapes(named)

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
        return Kernel(self._source, self._name, replace(self._settings, **changes))

    def _prepare_shapes(self, named: dict[str, Any]) -> list[str]:
        own_names = [*self._describe_formulas()["names"], *(each.name for each in self.parameters)]
        archs = () if "arch" in own_names else named.pop("arch", ())
        archs = tuple(map(_arch_number, [archs] if isinstance(archs, int | str) else archs))
        ranges = {name: value for name, value in named.items() if isinstance(value, range)}
        for name, values in ranges.items():
            if not values:
                raise ArgumentError(f"{name}: {values} is empty")
        bounds = tuple(
            (name, min(each[0], each[-1]), max(each[0], each[-1])) for name, each in ranges.items()
        )
        kernel = self.with_constants(**named | dict.fromkeys(ranges))
        return kernel._prepare_cache(bounds, archs).splitlines()

    def _derive_in_graph(self, method: str, changes: dict[str, Any]) -> "Kernel":
        from tilec.torch_calls import DerivedKernel

        return cast(Kernel, DerivedKernel(self, method, changes))

    def _is_same(self, other: "Kernel") -> bool:
        return (self._source.saved, self._description) == (other._source.saved, other._description)

    def _set_constant(self, name: str, value: Any) -> Any:
        """Gives it as a number of Python's, or as the name of a type."""
        if element_types.is_type(value):
            element_type = element_types.named_type(name, value)
            self._set_type(name, element_type)
            return element_types.NAMES[element_type]
        self._set_number(name, value)
        return value if isinstance(value, int | float) else value.item()

    def _describe_formulas(self, types: dict[str, int] | None = None, on_gpu: bool = False) -> dict[str, Any]:
        """The JSON of tilec_infer_formulas, given the types of a call's arrays and any for its scalars.

        By default every scalar and optional array is given, which binds no type.
        """
        if types is None:
            types = {each.name: 0 for each in self.parameters if each.has_default and each.role != "output"}
        by_position = tuple(types.get(name) for name, _, _ in self._signature)
        formulas: dict[str, Any] = json.loads(self._formulas(on_gpu, by_position))
        return formulas

    # The extension module calls these three.

    def _call_through_torch(self, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        from tilec.torch_calls import call

        return call(self, args, named)

    def _add_variant(self, key: tuple[Any, ...]) -> "Kernel":
        """`key` holds a name, a value and a tag for each constant that a call named."""
        names, values = key[0::3], key[1::3]
        variant = self.with_constants(**dict(zip(names, values, strict=True)))
        if all(map(_identifies_itself, values)):
            for oldest in list(self._variants)[: 1 - _MAX_VARIANTS]:
                self._variants.pop(oldest, None)
            self._variants[key] = variant
        return variant

    def _new_numpy_array(self, dtype: int, shape: Shape) -> Any:
        return importlib.import_module("numpy").zeros(shape, numpy_dtype(dtype))


def _traceable_call(self: Kernel, /, *args: Any, **named: Any) -> Any:
    return self._call_through_torch(args, named) if _dynamo_is_tracing() else self._launch(*args, **named)


_native.show_call(Kernel, _traceable_call)


@functools.lru_cache(maxsize=1024)
def restore_kernel(source: str, description: str) -> Kernel:
    """The reverse of `Source.saved` and `Kernel._description`. Pickles name this function."""
    name, constants, hints, options = json.loads(description)
    return Kernel(restore_source(source), name, _Settings(constants, hints, _Options(**options)))


def _dynamo_is_tracing() -> bool:
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def _identifies_itself(value: Any) -> bool:
    """False for an array, which can change, and for a library's float zero, which equals its negative."""
    if isinstance(value, float | numbers.Integral) or element_types.is_type(value):
        return True
    return not hasattr(value, "__len__") and value != 0


def _merge(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (old | new).items() if value is not None}
