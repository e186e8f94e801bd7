"""Tells DTensor along which extents an operator may be split."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor._op_schema import OpStrategy, RuntimeSchemaInfo
from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy

from tilec.errors import ArgumentError
from tilec.kernel import Kernel
from tilec.torch_shapes import Formulas


class Split(NamedTuple):
    """One way to run a kernel along an axis of a device mesh."""

    extent: str | None  # None when every device does all of the work
    outputs: list[Any]  # their placements
    inputs: dict[str, Any]  # those of the arrays, by name


def _placement(formulas: Formulas, name: str, role: str, extent: str, is_summed: bool) -> Any:
    axes = formulas.arrays[name]["shape"]
    following = [i for i, axis in enumerate(axes) if extent in axis["reads"]]
    if len(following) == 1 and formulas.extent_of(axes[following[0]]) == extent:
        return Shard(following[0])
    if following:
        raise ArgumentError(
            f"{name} cannot be split along {extent}, which must be exactly one of its extents"
        )
    if role == "input":
        return Replicate()
    if role == "mutable":
        raise ArgumentError(f"{name} lacks the extent {extent}, so each device would change it differently")
    if not is_summed:
        raise ArgumentError(
            f"{name} lacks the extent {extent}, so each device would give another; "
            f"if their sum is the result, say summed=({extent!r},)"
        )
    return Partial()


def find_splits(kernel: Kernel, parallel: Sequence[str], summed: Sequence[str]) -> list[Split]:
    if isinstance(parallel, str) or isinstance(summed, str):
        raise ArgumentError("parallel and summed are tuples of names, such as ('M',)")
    roles = {each.name: each.role for each in kernel.parameters if each.role != "scalar"}
    formulas = Formulas(kernel)
    extents = dict.fromkeys(
        extent
        for name, role in roles.items()
        for axis in formulas.arrays[name]["shape"]
        if role != "output" and (extent := formulas.extent_of(axis))
    )
    splits = []
    for extent in None, *dict.fromkeys([*parallel, *summed]):
        if extent is not None and extent not in extents:
            listed = ", ".join(extents) or "no named extent"
            raise ArgumentError(f"{kernel.name} cannot be split along {extent}; its inputs have {listed}")
        placements = {
            name: _placement(formulas, name, role, extent, extent in summed) if extent else Replicate()
            for name, role in roles.items()
        }
        outputs = [placements.pop(name) for name, role in roles.items() if role == "output"]
        splits.append(Split(extent, outputs, placements))
    return splits


def register_splits(operator: Any, splits: list[Split]) -> None:
    """DTensor's own register_sharding would ignore constants in its cache, and move `mut` arrays."""
    declared = operator._schema.arguments

    def strategies(call: Any) -> Any:
        given = [
            (parameter, value)
            for parameter, value in zip(declared, call.args_schema, strict=False)
            if isinstance(value, OpStrategy)
        ]
        # An extent that the call names has the same value on every device.
        choices = [
            split.outputs + [split.inputs[parameter.name] for parameter, _ in given]
            for split in splits
            if call.kwargs_schema.get(split.extent) is None
        ]
        mesh = call.get_mesh_from_args()
        found = expand_to_full_mesh_op_strategy(mesh, call, choices, input_index=len(splits[0].outputs))
        # A kernel that changed a redistributed copy would leave the array as it was.
        for position, (parameter, value) in enumerate(given):
            placements = value.strategies[0].output_spec.placements
            if parameter.alias_info:
                found.strategies = [
                    each for each in found.strategies if each.input_specs[position].placements == placements
                ]
            if not found.strategies:
                raise ArgumentError(
                    f"{parameter.name} is changed in place, and cannot be split as {placements}"
                )
        return found

    settings = [parameter.name for parameter in declared if parameter.kwarg_only]
    propagator = DTensor._op_dispatcher.sharding_propagator
    propagator.register_op_strategy(operator, strategies, RuntimeSchemaInfo(0, settings or None))
