"""A kernel as a PyTorch custom operator, which can have a gradient and rules for DTensor."""

import inspect
import keyword
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._library.custom_ops import OPDEFS, CustomOpDef

from tilec import torch_calls
from tilec.element_types import NAMES
from tilec.kernel import Kernel, Parameter
from tilec.torch_arrays import needs_gradient
from tilec.torch_graphs import as_list, as_result, run_eagerly, take_lazy_tensors

# By the kinds of tilec_infer_formulas.
_SETTING_TYPES = {"extent": "SymInt", "type": "str", "constant": "Scalar"}


def _schema_type(parameter: Parameter, position: int) -> str:
    if parameter.role != "scalar":
        return f"Tensor(a{position}!)" if parameter.role == "mutable" else "Tensor"
    # Only a Scalar holds all of a u64.
    if parameter.type not in NAMES or parameter.type == "u64":
        return "Scalar"
    return "bool" if parameter.type == "bool" else "SymInt" if parameter.type[0] in "iu" else "float"


def _schema(inputs: list[Parameter], settings: dict[str, str], output_count: int) -> str:
    declarations = []
    for position, parameter in enumerate(inputs):
        mark = "?" if parameter.has_default else ""
        # As in Python, only the last parameters can be left out.
        default = "=None" if all(later.has_default for later in inputs[position:]) else ""
        declarations.append(f"{_schema_type(parameter, position)}{mark} {parameter.name}{default}")
    if settings:
        declarations += ["*", *(f"{_SETTING_TYPES[kind]}? {name}=None" for name, kind in settings.items())]
    results = "Tensor" if output_count == 1 else f"({', '.join(['Tensor'] * output_count)})"
    return f"({', '.join(declarations)}) -> {results}"


class Operator(CustomOpDef):
    """What tilec.custom_op returns. Dynamo traces `__call__`."""

    def __init__(self, name: str, kernel: Kernel, parallel: Sequence[str], summed: Sequence[str]) -> None:
        inputs = [parameter for parameter in kernel.parameters if parameter.role != "output"]
        if all(parameter.role == "scalar" for parameter in inputs):
            raise ValueError(
                f"{kernel.name} takes no array, so an operator could not tell which device to use"
            )
        if "::" not in name:
            raise ValueError(f"expected a name such as 'mine::{name}', got {name!r}")
        splits = None
        if parallel or summed:
            from tilec import torch_sharding

            splits = torch_sharding.find_splits(kernel, parallel, summed)

        def run(*args: Any, **named: Any) -> Any:
            return run_eagerly(kernel, torch_calls.name_arguments(kernel, args, named))

        def trace(*args: Any, **named: Any) -> Any:
            from tilec.torch_shapes import new_outputs

            return as_result(new_outputs(kernel, torch_calls.name_arguments(kernel, args, named)))

        kinds = kernel._describe_formulas()["names"]
        settings = {setting: kind for setting, kind in kinds.items() if not keyword.iskeyword(setting)}
        namespace, short_name = name.split("::", 1)
        super().__init__(
            namespace, short_name, _schema(inputs, settings, len(kernel.parameters) - len(inputs)), run
        )
        self.kernel = kernel
        self._recipe = name, kernel, tuple(parallel), tuple(summed)
        self._trace = trace
        self._mutates = any(parameter.role == "mutable" for parameter in inputs)
        self._input_names = tuple(parameter.name for parameter in inputs)
        self._no_settings = dict.fromkeys(settings)
        self._with_gradient: Any = None
        self.register_kernel(None)(run)
        self.register_fake(trace)
        take_lazy_tensors(self._lib, short_name)
        if all(parameter.role in ("input", "scalar") for parameter in kernel.parameters):
            torch.fx.node.has_side_effect(self._opoverload)  # it can only be there to print or assert
        if splits:
            torch_sharding.register_splits(self._opoverload, splits)

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        if named:
            named = {
                name: torch_calls.type_name(name, value) if torch_calls.is_type(value) else value
                for name, value in named.items()
            }
        if torch.compiler.is_dynamo_compiling():
            values = [*args, *named.values()]
            # An operator's float is fixed in the graph, and a direct call's is not.
            if any(torch_calls.varies(value) for value in values) and self._is_just_the_kernel(values):
                if not any(needs_gradient(value) for value in values):
                    return torch_calls.call(self.kernel, args, named)
                if self._with_gradient is not None and all(name in self._input_names for name in named):
                    return self._with_gradient.apply(*self._by_position(args, named))
        # PyTorch allows such an operator no gradient, and is silent when one is lost through a `mut` array.
        if self._mutates:
            torch_calls.warn_of_dropped_gradients(
                self.kernel, torch_calls.name_arguments(self.kernel, args, named)
            )
        return self._opoverload(*args, **named)

    def __reduce__(self) -> tuple[object, ...]:
        return _restore_operator, self._recipe

    def register_autograd(
        self, backward: Callable[..., Any], /, *, setup_context: Callable[..., None] | None = None
    ) -> None:
        """`setup_context` gets the call's constants if it has a parameter `keyword_only_inputs`."""
        if setup_context and "keyword_only_inputs" not in inspect.signature(setup_context).parameters:
            plain = setup_context

            def setup_context(ctx: Any, inputs: Any, output: Any, keyword_only_inputs: Any = None) -> None:
                plain(ctx=ctx, inputs=inputs, output=output)

        super().register_autograd(backward, setup_context=setup_context)
        self._with_gradient = _as_function(self, backward, setup_context)

    def _is_just_the_kernel(self, values: list[Any]) -> bool:
        """Whether nothing that was registered on the operator would apply, apart from its gradient."""
        tensors = [value for value in values if isinstance(value, torch.Tensor)]
        return (
            all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors)
            and self._abstract_fn is self._trace
            and len(self._backend_fns) == 1
            and self._vmap_fn is None
            and self._autocast_cuda_dtype is None
            and self._autocast_cpu_dtype is None
        )

    def _by_position(self, args: tuple[Any, ...], named: dict[str, Any]) -> list[Any]:
        """As the dispatcher passes them, without those at the end that are left out."""
        given = torch_calls.name_arguments(self.kernel, args, named)
        inputs = [given.get(name) for name in self._input_names]
        while inputs[-1] is None:
            inputs.pop()
        return inputs


def _as_function(
    operator: Operator, gradient: Callable[..., Any], remember: Callable[..., None] | None
) -> Any:
    """The direct call with the operator's gradient."""
    kernel, input_count, no_settings = operator.kernel, len(operator._input_names), operator._no_settings

    class WithGradient(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *inputs: Any) -> Any:
            output = torch_calls.call(kernel, inputs, {})
            ctx.tilec_input_count = len(inputs)
            if remember:
                filled = inputs + (None,) * (input_count - len(inputs))
                remember(ctx=ctx, inputs=filled, keyword_only_inputs=no_settings, output=output)
            return output

        @staticmethod
        def backward(ctx: Any, *output_gradients: Any) -> Any:
            return tuple(as_list(gradient(ctx, *output_gradients))[: ctx.tilec_input_count])

    return WithGradient


def _restore_operator(name: str, kernel: Kernel, parallel: Sequence[str], summed: Sequence[str]) -> Any:
    """One that is registered already is kept, along with its gradient."""
    known = OPDEFS.get(name)
    if known is None:
        return Operator(name, kernel, parallel, summed)
    if not isinstance(known, Operator) or not known.kernel._is_same(kernel):
        raise ValueError(f"cannot load the operator {name}, since that name now stands for another kernel")
    return known
