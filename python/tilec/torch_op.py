"""Wraps a kernel as a PyTorch custom operator, which torch.compile can put in its graphs."""

import importlib
from typing import Any, NamedTuple

from tilec.arrays import CPU, LIBRARIES, Description, Library
from tilec.element_types import NAMES, element_type
from tilec.kernel import Kernel, Parameter


class _Placeholder(NamedTuple):
    """Stands for a tensor that torch.compile is tracing, which has no memory."""

    tensor: Any

    def describe(self) -> Description:
        shape = tuple(map(int, self.tensor.shape))
        return 0, element_type(self.tensor.dtype), shape, (0,) * len(shape), CPU, True


LIBRARIES[_Placeholder] = Library(_Placeholder.describe, allocate=lambda like, dtype, shape: None)


def _declaration(parameter: Parameter, position: int, later: list[Parameter]) -> str:
    if parameter.role == "input":
        return f"Tensor {parameter.name}"
    if parameter.role == "mutable":
        return f"Tensor(a{position}!) {parameter.name}"
    kind = "Scalar"
    if parameter.type in NAMES:
        kind = {"i": "SymInt", "u": "SymInt"}.get(parameter.type[0], "float")
        kind = "bool" if parameter.type == "bool" else kind
    if not parameter.has_default:
        return f"{kind} {parameter.name}"
    # As in Python, only the last parameters can be left out.
    return f"{kind}? {parameter.name}" + ("=None" if all(other.has_default for other in later) else "")


def _schema(inputs: list[Parameter], output_count: int) -> str:
    declarations = (_declaration(parameter, i, inputs[i + 1 :]) for i, parameter in enumerate(inputs))
    results = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    return f"({', '.join(declarations)}) -> {results}"


def custom_op(name: str, kernel: Kernel) -> Any:
    """Registers `kernel` as torch.ops.NAMESPACE.NAME, given "NAMESPACE::NAME", and returns the operator.

    It takes the kernel's inputs and scalars, and returns its outputs. Like any result of
    torch.library.custom_op, it has `register_autograd` and `register_fake`.
    """
    torch = importlib.import_module("torch")
    inputs = [parameter for parameter in kernel.parameters if parameter.role != "output"]
    if all(parameter.role == "scalar" for parameter in inputs):
        raise ValueError(f"{kernel.name} takes no array, so an operator could not tell which device to use")

    def concrete(argument: Any) -> Any:
        if isinstance(argument, torch.Tensor):
            return _Placeholder(argument)
        for symbolic, plain in (torch.SymInt, int), (torch.SymFloat, float), (torch.SymBool, bool):
            if isinstance(argument, symbolic):
                return plain(argument)
        return argument

    def trace(*args: Any) -> Any:
        like = next(argument for argument in args if isinstance(argument, torch.Tensor))
        allocate = LIBRARIES[torch.Tensor].allocate
        inferred = kernel._infer(like.is_cuda, tuple(map(concrete, args)), {})
        outputs = tuple(allocate(like, *output) for output in inferred)
        return outputs[0] if len(outputs) == 1 else outputs or None

    operator = torch.library.custom_op(
        name,
        lambda *args: kernel(*args),
        mutates_args=[parameter.name for parameter in inputs if parameter.role == "mutable"],
        schema=_schema(inputs, len(kernel.parameters) - len(inputs)),
    )
    operator.register_fake(trace)
    return operator
