"""A direct call that PyTorch has to see: one that is traced, or has gradients, wrappers or lazy tensors.

Dynamo traces this file. Under it a symbol passes for an int or a float.
"""

import sys
from typing import Any, cast

import torch
from torch.autograd import forward_ad
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_static_value

from tilec import element_types
from tilec.errors import ArgumentError, GradientWarning, warn
from tilec.kernel import Kernel, restore_kernel
from tilec.torch_arrays import is_intercepted, is_wrapper, needs_gradient
from tilec.torch_graphs import DIGIT, as_result, run_eagerly

_SYMBOLS = torch.SymInt, torch.SymFloat, torch.SymBool


def constant_result(function: Any) -> Any:
    """torch.compiler.assume_constant_result, without the seconds that importing Dynamo takes."""
    function._dynamo_marked_constant = True
    return function


def _warn_of_gradient(kernel: Kernel, name: str) -> None:
    if kernel.name not in kernel._source.gradients_dropped:
        warn(
            f"{kernel.name}: {name} requires a gradient, but this call gives none. Put the call in a "
            "torch.autograd.Function or under torch.no_grad(), or use tilec.custom_op with register_autograd",
            GradientWarning,
        )
        kernel._source.gradients_dropped.add(kernel.name)


@constant_result
def _warn_while_compiling(source: str, description: str, name: str) -> None:
    _warn_of_gradient(restore_kernel(source, description), name)


def warn_of_dropped_gradients(kernel: Kernel, given: dict[str, Any]) -> None:
    for name, value in given.items():
        if torch.compiler.is_dynamo_compiling():
            if needs_gradient(value):
                _warn_while_compiling(kernel._source.saved, kernel._description, name)
        elif needs_gradient(value) or _has_tangent(value):
            _warn_of_gradient(kernel, name)


def _has_tangent(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None


@constant_result
def _shapes_read(source: str, description: str, name: str) -> bool:
    arrays = restore_kernel(source, description)._describe_formulas()["arrays"].values()
    return any(name in part["reads"] for array in arrays for part in [array, *array["shape"]])


@constant_result
def type_name(name: str, value: Any) -> str:
    return element_types.NAMES[element_types.named_type(name, value)]


@constant_result
def _describe_derived(source: str, description: str, method: str, /, **changes: Any) -> Any:
    return getattr(restore_kernel(source, description), method)(**changes)._description


class DerivedKernel:
    """What a `with_` method gives inside a compiled function, since Dynamo cannot make a Kernel."""

    def __init__(self, base: Any, method: str, changes: dict[str, Any]) -> None:
        known = {
            name: guard_scalar(each) if isinstance(each, int | float) else each
            for name, each in changes.items()
        }
        self.name, self._source, self._signature = base.name, base._source, base._signature
        self._description = _describe_derived(base._source.saved, base._description, method, **known)

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return call(cast(Kernel, self), args, named)

    def __reduce__(self) -> tuple[object, ...]:
        return restore_kernel, (self._source.saved, self._description)

    def __getattr__(self, name: str) -> Any:
        return getattr(restore_kernel(self._source.saved, self._description), name)

    def with_constants(self, /, **constants: Any) -> "DerivedKernel":
        return DerivedKernel(self, "with_constants", constants)

    def with_hints(self, /, **hints: Any) -> "DerivedKernel":
        return DerivedKernel(self, "with_hints", hints)

    def with_options(self, **options: Any) -> "DerivedKernel":
        return DerivedKernel(self, "with_options", options)


def is_type(value: Any) -> bool:
    return isinstance(value, str | type | torch.dtype)


def varies(value: Any) -> bool:
    """Whether it is a float that may differ between runs of the graph."""
    return isinstance(value, float | torch.SymFloat) and not has_static_value(value)


def name_arguments(kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    count = len(kernel._signature)
    if len(args) > count:
        raise ArgumentError(f"{kernel.name} takes {count} arguments, but {len(args)} were given")
    given = {kernel._signature[i][0]: value for i, value in enumerate(args) if value is not None}
    for name, value in named.items():
        if name in given:
            raise ArgumentError(f"{name} is given twice")
        if value is not None:
            given[name] = value
    return given


class _Arguments:
    """A call's arguments, sorted by kind for the operators of torch_graphs.py."""

    def __init__(self, kernel: Kernel, given: dict[str, Any]) -> None:
        self.kernel = kernel
        self.read: dict[str, Any] = {}
        self.written: dict[str, Any] = {}
        self.integers: list[tuple[str, Any]] = []
        self.reals: dict[str, Any] = {}
        self.words: list[str] = []
        self.suffix = ""
        parameters = {name: (role, type_text) for name, role, type_text in kernel._signature}
        for name, value in given.items():
            role, type_text = parameters.get(name, ("constant", ""))
            if needs_gradient(value):
                value = value.detach()
            if role in ("scalar", "constant"):
                self._add_value(name, value, role == "scalar", type_text)
            elif isinstance(value, torch.Tensor):
                (self.read if role == "input" else self.written)[name] = value
            else:
                raise ArgumentError(f"{name}: a call that PyTorch traces takes no arrays but its own")

    def _add_value(self, name: str, value: Any, is_scalar: bool, type_text: str) -> None:
        kernel = self.kernel
        is_float_tensor = isinstance(value, torch.Tensor) and value.is_floating_point()
        if (
            is_scalar
            and (is_float_tensor or varies(value))
            and not _shapes_read(kernel._source.saved, kernel._description, name)
        ):
            # PyTorch keeps a float's value out of the graph only if it meets tensors in arithmetic.
            self.read[name] = (
                value if is_float_tensor else torch.ones((), dtype=torch.float64, device="cpu") * value
            )
            self.suffix = "_reading_scalars"
            return
        if not isinstance(value, (int, float, *_SYMBOLS)) and not is_type(value) and hasattr(value, "item"):
            value = value.item()
        if isinstance(value, bool | torch.SymBool):
            self.words.append(f"{name}=True" if value else f"{name}=False")
        elif isinstance(value, float | torch.SymFloat):
            self.reals[name] = guard_scalar(value)
        elif not isinstance(value, int | torch.SymInt):
            self.words.append(f"{name}={type_name(name, value)}")
        elif type_text == "u64" or (has_static_value(value) and guard_scalar(value) >= 2**63):
            self.integers += [(name, value // DIGIT), (name, value % DIGIT)]
        else:
            self.integers.append((name, value))

    def apply(self, operator: Any, *tensors: dict[str, Any]) -> Any:
        names = [name for group in tensors for name in group] + [name for name, _ in self.integers]
        return operator(
            self.kernel._source.saved,
            self.kernel._description,
            " ".join([*names, *self.reals, *self.words]),
            *[list(group.values()) for group in tensors],
            [value for _, value in self.integers],
            list(self.reals.values()),
        )


def _call_as_operators(kernel: Kernel, given: dict[str, Any], may_mutate: bool) -> Any:
    arguments, operators = _Arguments(kernel, given), torch.ops.tilec
    read, written, suffix = arguments.read, arguments.written, arguments.suffix
    outputs = [name for name, role, _ in kernel._signature if role == "output"]
    missing = [name for name in outputs if name not in given]
    if not written and not missing:
        return arguments.apply(getattr(operators, "observe" + suffix).default, read)
    if written and may_mutate:
        results = arguments.apply(operators.outputs.default, {**read, **written}) if missing else []
        every_written = {**written, **dict(zip(missing, results, strict=True))}
        arguments.apply(getattr(operators, "launch" + suffix).default, read, every_written)
    else:
        results = arguments.apply(getattr(operators, "call" + suffix).default, {**read, **written})
        changed = [written[name] for name, _, _ in kernel._signature if name in written]
        for array, copy in zip(changed, results[len(missing) :], strict=True):
            array.copy_(copy)
    return as_result([given[name] if name in given else results[missing.index(name)] for name in outputs])


def _refuse_distributed(kernel: Kernel, tensors: dict[str, Any]) -> None:
    distributed = sys.modules.get("torch.distributed.tensor")
    for name, tensor in tensors.items():
        if distributed and isinstance(tensor, distributed.DTensor):
            raise ArgumentError(
                f"{name} is a DTensor; tilec.custom_op(..., parallel=...) says how {kernel.name} may be split"
            )


def call(kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
    given = name_arguments(kernel, args, named)
    tensors = {name: value for name, value in given.items() if isinstance(value, torch.Tensor)}
    _refuse_distributed(kernel, tensors)
    warn_of_dropped_gradients(kernel, given)
    if torch.compiler.is_dynamo_compiling():
        arrays = [name for name, role, _ in kernel._signature if role != "scalar" and name in given]
        if not arrays or any(name not in tensors for name in arrays):
            return kernel._launch(*args, **named)  # breaks the graph
        return _call_as_operators(kernel, given, may_mutate=True)
    # These cannot follow a custom operator that changes its arguments.
    is_functional = (
        torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or any(map(torch._is_functional_tensor, tensors.values()))
    )
    if is_functional or is_intercepted() or any(map(is_wrapper, tensors.values())):
        return _call_as_operators(kernel, given, may_mutate=not is_functional)
    return run_eagerly(kernel, given)
