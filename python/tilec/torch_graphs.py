"""The operators that stand for direct calls in PyTorch's graphs. Importing this module registers them.

Each carries the kernel's source and settings as text. So a saved graph needs no file, and no cache of
PyTorch's can take one kernel for another.

    call      gives the outputs that are missing, and then changed copies of the arrays that are written
    outputs   only allocates the former, for:
    launch    runs a kernel in place
    observe   runs one that writes nothing, for its `print` and `assert`
"""

from typing import Any

import torch

from tilec.kernel import Kernel, restore_kernel

# An unsigned scalar can be too large for PyTorch's integers, so it goes as two digits in this base.
DIGIT = 2**32

# `names` has a word for each item of the lists in turn, and then NAME=VALUE for each bool and type.
_HEAD = "str source, str kernel, str names, Tensor[] read"
_TAIL = "SymInt[] integers, float[] reals"
_SCHEMAS = {
    "call": f"({_HEAD}, {_TAIL}) -> Tensor[]",
    "launch": f"({_HEAD}, Tensor(a!)[] written, {_TAIL}) -> ()",
    "observe": f"({_HEAD}, {_TAIL}) -> ()",
}


def run_eagerly(kernel: Kernel, named: dict[str, Any]) -> Any:
    """Launches on real tensors, of which some may be lazily negated or lazily zero."""
    lazy = {
        name: value
        for name, value in named.items()
        if isinstance(value, torch.Tensor) and (value.is_neg() or value._is_zerotensor())
    }
    if not lazy:
        return kernel._launch_plainly(named)
    with torch.no_grad():
        copies = {name: torch.empty_like(tensor).copy_(tensor) for name, tensor in lazy.items()}
        result = kernel._launch_plainly(named | copies)
        for name in _written(kernel, lazy):
            lazy[name].copy_(copies[name])
    originals = {id(copies[name]): tensor for name, tensor in lazy.items()}
    return as_result([originals.get(id(output), output) for output in as_list(result)])


def as_list(result: Any) -> list[Any]:
    return [] if result is None else list(result) if isinstance(result, tuple) else [result]


def as_result(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else tuple(outputs) if len(outputs) else None


def take_lazy_tensors(library: Any, name: str) -> None:
    """Leaves them to `run_eagerly`, since the dispatcher cannot resolve those that an operator writes."""
    for key in "Negative", "ZeroTensor":
        library.impl(name, torch.library.fallthrough_kernel, key)


def _decode(source: str, description: str, names: str, *lists: list[Any]) -> tuple[Kernel, dict[str, Any]]:
    words, values = names.split(), [value for values in lists for value in values]
    named: dict[str, Any] = {}
    for name, value in zip(words, values, strict=False):
        named[name] = named[name] * DIGIT + value if name in named else value
    for word in words[len(values) :]:
        name, text = word.split("=")
        named[name] = {"True": True, "False": False}.get(text, text)
    return restore_kernel(source, description), named


def _written(kernel: Kernel, named: dict[str, Any]) -> list[str]:
    return [name for name, role, _ in kernel._signature if role in ("mutable", "output") and name in named]


def _call(*args: Any) -> list[Any]:
    kernel, named = _decode(*args)
    copies = {name: named[name].clone() for name in _written(kernel, named)}
    names = [name for name, role, _ in kernel._signature if role == "output"]
    outputs = zip(names, as_list(run_eagerly(kernel, named | copies)), strict=True)
    return [output for name, output in outputs if name not in named] + list(copies.values())


def _trace_call(*args: Any) -> list[Any]:
    kernel, named = _decode(*args)
    return _outputs(*args) + [torch.empty_like(named[name]) for name in _written(kernel, named)]


def _launch(*args: Any) -> None:
    run_eagerly(*_decode(*args))


def _outputs(*args: Any) -> list[Any]:
    from tilec.torch_shapes import new_outputs  # it brings SymPy, which takes a second

    return new_outputs(*_decode(*args))


def _call_each(info: Any, batch_axes: Any, *args: Any) -> tuple[list[Any], list[int]]:
    """For torch.vmap: one launch for each item of the batch."""
    source, description, names, read, *scalars = args
    results = []
    for item in range(info.batch_size):
        slices = [
            x if axis is None else x.select(axis, item) for x, axis in zip(read, batch_axes[3], strict=True)
        ]
        results.append(torch.ops.tilec.call_reading_scalars(source, description, names, slices, *scalars))
    return [torch.stack(outputs) for outputs in zip(*results, strict=True)], [0] * len(results[0])


def _register() -> Any:
    library = torch.library.Library("tilec", "DEF")
    compliant = torch.Tag.pt2_compliant_tag
    library.define(f"outputs{_SCHEMAS['call']}", tags=[compliant])
    library.impl("outputs", _outputs, "CompositeImplicitAutograd")
    # A scalar that comes as a tensor is read by the host, so a CUDA graph would keep its first value.
    reads_scalars = [compliant, getattr(torch.Tag, "cudagraph_unsafe", compliant)]
    for base, schema in _SCHEMAS.items():
        for name, tags in (base, [compliant]), (f"{base}_reading_scalars", reads_scalars):
            library.define(name + schema, tags=tags)
            library.impl(name, _call if base == "call" else _launch, "CompositeExplicitAutograd")
            fake = _trace_call if base == "call" else lambda *args: None
            torch.library.register_fake(f"tilec::{name}", fake, lib=library)
            take_lazy_tensors(library, name)
            if base == "call":
                torch.library.register_vmap(f"tilec::{name}", _call_each, lib=library)
            if base == "observe":
                torch.fx.node.has_side_effect(getattr(torch.ops.tilec, name).default)
    return library


_LIBRARY = _register()  # the operators last as long as this does
