"""The shapes of a kernel's outputs, from sizes and scalars that may be PyTorch's symbols."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_or_true, guard_scalar, has_static_value

from tilec.element_types import NAMES, named_type
from tilec.errors import ArgumentError
from tilec.kernel import Kernel
from tilec.torch_arrays import DTYPES

_LENGTH_BITS = 40  # no device holds a tensor that is longer


class _NoFormulaError(Exception):
    """An extent uses what symbols cannot express, such as a loop or a float."""


# A bool is 0 or 1, and is worked out by arithmetic, because a comparison would add a guard.
def _is_less(a: Any, b: Any) -> Any:
    return torch.sym_min(torch.sym_max(b - a, 0), 1)


def _differs(a: Any, b: Any) -> Any:
    return _is_less(a, b) + _is_less(b, a)


def _where(condition: Any, a: Any, b: Any) -> Any:
    # The bound changes nothing, but lets PyTorch prove that a length is not 0 or 1.
    return torch.sym_max(b + condition * (a - b), torch.sym_min(a, b))


def _dividing(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: divide(a, b) if guard_or_true(b != 0) else 0


def _cdiv(a: Any, b: Any) -> Any:
    return (a + b - 1) // b if guard_or_true(b > 0) else -(-a // b)


def _shifting(shift: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, count: Any) -> Any:
        if not guard_or_true((count >= 0) & (count < 31)):
            raise _NoFormulaError
        return shift(a, 2**count)

    return apply


# These two avoid logarithms and bitwise operations, which torch.export saves but cannot load.
def _next_pow2(a: Any) -> Any:
    below = torch.sym_max(a, 1) - 1
    bits = below.bit_length() if isinstance(below, int) else _LENGTH_BITS
    return 1 + sum(2**bit * torch.sym_min(below // 2**bit, 1) for bit in range(bits))


def _and(a: Any, b: Any) -> Any:
    value, mask = (b, a) if isinstance(a, int) else (a, b)
    if isinstance(value, int):
        return value & mask
    low_bits = max(mask, ~mask) if isinstance(mask, int) else None
    if low_bits is None or low_bits & (low_bits + 1):
        raise _NoFormulaError
    return value % (low_bits + 1) if mask >= 0 else value // (low_bits + 1) * (low_bits + 1)


_Table = dict[str, Callable[..., Any]]
_ON_ALL: _Table = {
    "eq": lambda a, b: 1 - _differs(a, b),
    "ne": _differs,
    "lt": _is_less,
    "le": lambda a, b: 1 - _is_less(b, a),
    "where": _where,
    "maximum": torch.sym_max,
    "minimum": torch.sym_min,
}
_ON_BOOLS: _Table = _ON_ALL | {
    "and": torch.sym_min,
    "or": torch.sym_max,
    "xor": _differs,
    "not": lambda a: 1 - a,
    "cast": lambda a: _differs(a, 0),
}
_ON_INTEGERS: _Table = _ON_ALL | {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "fma": lambda a, b, c: a * b + c,
    "abs": lambda a: torch.sym_max(a, -a),
    "div": _dividing(operator.floordiv),
    "mod": _dividing(operator.mod),
    "cdiv": _dividing(_cdiv),
    "shl": _shifting(operator.mul),
    "shr": _shifting(operator.floordiv),
    "next_pow2": _next_pow2,
    "and": _and,
    "not": lambda a: -1 - a,
    "cast": lambda a: a,
}
# Symbols never wrap, which narrower types do at sizes that are in use.
_OPERATIONS = {"bool": _ON_BOOLS} | dict.fromkeys(["i32", "i64", "u32", "u64"], _ON_INTEGERS)


class Formulas:
    """What tilec_infer_formulas says of a kernel."""

    def __init__(self, kernel: Kernel, types: dict[str, int] | None = None, on_gpu: bool = False) -> None:
        described = kernel._describe_formulas(types, on_gpu)
        self.names: dict[str, str] = described["names"]
        self.arrays: dict[str, Any] = described["arrays"]
        self._values: dict[str, list[Any]] = described["values"]

    def extent_of(self, axis: dict[str, Any]) -> str | None:
        """The name of the extent, if the axis is nothing but one."""
        operation, *rest = self._values.get(str(axis["value"]), [None])
        return rest[1] if operation == "name" and rest[1] in self.names else None

    def evaluate(self, axis: dict[str, Any], known: dict[str, Any]) -> Any:
        @functools.cache
        def value(number: int | None) -> Any:
            if str(number) not in self._values:
                raise _NoFormulaError
            operation, dtype, *operands = self._values[str(number)]
            if operation == "constant":
                return operands[0]
            if operation == "name" and operands[0] in known and (dtype[0] in "iu" or dtype == "bool"):
                return known[operands[0]] + 0
            if operation not in _OPERATIONS.get(dtype, {}):
                raise _NoFormulaError
            return _OPERATIONS[dtype][operation](*map(value, operands))

        return value(axis["value"])


def _bind_extents(formulas: Formulas, named: dict[str, Any], known: dict[str, Any]) -> None:
    for name, array in formulas.arrays.items():
        if name not in named:
            continue
        shape, rank = named[name].shape, len(array["shape"])
        if len(shape) != rank:
            raise ArgumentError(f"{name}: rank is {len(shape)}, but the kernel takes rank {rank}")
        for axis, length in zip(array["shape"], shape, strict=True):
            extent = formulas.extent_of(axis)
            if extent is None:
                continue
            bound = known.setdefault(extent, length)
            message = f"{name}: extent {extent} is {length}, but other arguments give {extent} = {bound}"
            torch._check_with(ArgumentError, length == bound, lambda message=message: message)


def _evaluate_outputs(
    formulas: Formulas, names: list[str], known: dict[str, Any]
) -> tuple[list[Any], set[str]]:
    """The type and shape of each, with None for what has no formula, and the names which that reads."""
    outputs, needed = [], set()
    for name in names:
        array, shape = formulas.arrays[name], []
        if array["type"] is None:
            needed.update(array["reads"])
        for axis in array["shape"]:
            try:
                shape.append(formulas.evaluate(axis, known))
            except _NoFormulaError:
                shape.append(None)
                needed.update(axis["reads"])
        outputs.append((array["type"], shape))
    return outputs, needed


def new_outputs(kernel: Kernel, named: dict[str, Any]) -> list[Any]:
    """Empty tensors for the outputs that are missing from `named`, which holds all that a call was given."""
    roles = {name: role for name, role, _ in kernel._signature}
    kinds = kernel._describe_formulas()["names"] | roles
    arrays = {name: named[name] for name, role in roles.items() if role != "scalar" and name in named}
    variables = {name: value for name, value in named.items() if kinds.get(name) in ("scalar", "extent")}
    known = {name: value for name, value in variables.items() if not isinstance(value, torch.Tensor)}
    wanted = [name for name, role in roles.items() if role == "output" and name not in named]
    types = {name: named_type(name, array.dtype) for name, array in arrays.items()}
    like = next(iter(arrays.values()))

    def formulas_given(fixed: set[str]) -> Formulas:
        # Each value of a constant is a compilation, so it may as well be a graph.
        settings = {
            name: None if name in variables else _concrete(named[name])
            for name in named.keys() - arrays.keys()
        }
        settings |= {name: _concrete(known[name]) for name in fixed & known.keys()}
        open_scalars = {name: 0 for name in variables if settings[name] is None}
        return Formulas(kernel.with_constants(**settings), types | open_scalars, like.is_cuda)

    formulas = formulas_given(set())
    _bind_extents(formulas, arrays, known)
    outputs, fixed = _evaluate_outputs(formulas, wanted, known)
    if all(map(has_static_value, known.values())):
        fixed = set(known)  # so that `requires` is checked too
    if fixed:
        outputs, _ = _evaluate_outputs(formulas_given(fixed), wanted, known)
    for name, (dtype, shape) in zip(wanted, outputs, strict=True):
        if dtype is None or any(length is None for length in shape):
            raise ArgumentError(f"{name}: its type or shape needs a value that the call does not give")
    return [like.new_empty(shape, dtype=DTYPES[NAMES.index(dtype)]) for dtype, shape in outputs]


def _concrete(value: Any) -> Any:
    return guard_scalar(value) if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else value
