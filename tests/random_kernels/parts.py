"""Random parts of tiles, takes, sorts and histograms. Each function is given `make(dtype, shape)`, which
writes the expressions that it works on."""

import math
from dataclasses import replace

from random_kernels.indices import index, index_mask, positions
from random_kernels.values import FLOATS, INTEGERS, Expr, accumulator, listed, within

_MOST_ELEMENTS = 8192


def _with_extent(shape, axis, extent):
    return (*shape[:axis], extent, *shape[axis + 1 :])


def _growth(draft, shape):
    """A factor by which a tile of this shape may grow."""
    return min(draft.pick([1, 2, 2, 4, 16, 64]), max(1, _MOST_ELEMENTS // math.prod(shape)))


def _range(draft, count, extent):
    """Selects `count` of `extent`, most often on a boundary."""
    step = draft.pick([1, 1, 2, 3, 4, extent // count])
    step = step if (count - 1) * step < extent else 1
    room = extent - (count - 1) * step
    start = draft.rng.randrange(room)
    start = start if draft.chance(0.4) else start - start % (count * step) + start % step
    return f"{start}..{start + (count - 1) * step + 1}" + f" by {step}" * (step > 1)


def _place(draft, extent):
    return index(draft, 0) if draft.chance(0.4) else str(draft.rng.randrange(extent))


def _subscripted(draft, dtype, shape, make):
    whole, items = [], []
    for extent in (*shape, None):
        if len(whole) < 4 and draft.chance(0.3):
            whole.append(_growth(draft, (*whole, *shape)))
            items.append(_place(draft, whole[-1]))
        if extent:
            whole.append(extent * _growth(draft, (*whole, *shape)))
            items.append(":" if whole[-1] == extent else _range(draft, extent, whole[-1]))
    x = make(dtype, tuple(whole))
    return replace(x, text=f"{x}{listed(items)}" if items else x.text, shape=shape)


def _replaced(draft, dtype, shape, make):
    x, part = make(dtype, shape), [max(1, extent >> draft.pick([0, 0, 1, 2, 9])) for extent in shape]
    if draft.chance(0.3):
        place = [_place(draft, extent // count) for extent, count in zip(shape, part, strict=True)]
        new = make(dtype, tuple(part))
        return Expr(f"insert({x}, {listed(place)}, {new})", dtype, shape, max(x.bound, new.bound))
    items = [
        _place(draft, extent) if count == 1 else _range(draft, count, extent)
        for extent, count in zip(shape, part, strict=True)
    ]
    new, name = make(dtype, tuple(count for count in part if count > 1)), draft.fresh_name("edited")
    draft.write(f"var {name} = {x}; {name}{listed(items)} = {new};")
    return Expr(name, dtype, shape, max(x.bound, new.bound))


def _taken(draft, dtype, shape, make):
    axis = draft.rng.randrange(len(shape))
    if draft.chance(0.4):
        x, shift = make(dtype, shape), draft.pick([1, -1, 3, shape[axis] // 2, index(draft)])
        call = draft.pick([f"roll({x}, {shift}", f"roll({x}, {shift}", f"flip({x}"])
        return replace(x, text=f"{call}, axis = {axis})")
    extent = draft.pick([shape[axis] * _growth(draft, shape), min(shape[axis], draft.pick([2, 4, 16, 32]))])
    source = _with_extent(shape, axis, extent)
    if draft.chance(0.3):
        source = tuple(n if other == axis else 1 for other, n in enumerate(source))
    places = f"{make(draft.pick(INTEGERS), shape)} % {min(extent + 1, 127)}"
    places = places if draft.chance(0.6) else f"broadcast({positions(draft, shape)}, {listed(shape)})"
    x = make(dtype, source)
    return replace(x, text=f"take({x}, {places}, axis = {axis})", shape=shape)


def _sorted(draft, dtype, shape, make):
    axis, kind = draft.rng.randrange(len(shape)), draft.pick(["sort", "argsort", "topk", "topk"])
    extent = shape[axis] * (_growth(draft, shape) if kind == "topk" else 1)
    x = make(dtype, _with_extent(shape, axis, extent))
    if dtype in FLOATS:
        # The devices may differ in the sign of a zero, and the order would show that.
        x = replace(x, text=f"where({x} == 0, 0, {x})")
    options = f"axis = {axis}" + ", descending = true" * (kind != "topk" and draft.chance(0.5))
    values, places = (
        Expr(f"sort({x}, {options})", dtype, shape, x.bound),
        Expr(f"argsort({x}, {options})", "i64", shape, extent),
    )
    if kind != "topk":
        return values if kind == "sort" else places
    name = draft.fresh_name("top")
    draft.write(f"let ({name}, {name}_at) = topk({x}, {shape[axis]}, {options});")
    return replace(values, text=name) if draft.chance(0.5) else replace(places, text=f"{name}_at")


def _counted(draft, dtype, shape, make):
    bins, counted = math.prod(shape), draft.pick_shape()
    text = f"histogram({make(draft.pick(INTEGERS), counted)}, {bins}"
    text += f", mask = {index_mask(draft, counted)}" * draft.chance(0.4)
    result, bound = "i32", math.prod(counted)
    if draft.chance(0.5):
        weights = make(dtype, counted)
        weights = within(weights, 2**24 // bound) if dtype in FLOATS else weights
        text, result, bound = f"{text}, weights = {weights}", accumulator(dtype), bound * weights.bound
    return Expr(f"reshape({text}), {listed([-1, *shape[1:]])})", result, shape, bound)


def _summed_over_axes(draft, dtype, shape, make):
    whole, axes = list(shape), []
    for _ in range(2):
        axis = draft.rng.randint(0, len(whole))
        axes = [other + (other >= axis) for other in axes] + [axis]
        whole.insert(axis, _growth(draft, whole))
    count, x = math.prod(whole) // math.prod(shape), make(dtype, tuple(whole))
    if draft.chance(0.5):
        return replace(x, text=f"max({x}, axis = {listed(axes)})", shape=shape)
    x = within(x, 2**24 // count) if dtype in FLOATS else x
    return Expr(f"sum({x}, axis = {listed(axes)})", accumulator(dtype), shape, x.bound * count)


def expression(draft, dtype, shape, make):
    kinds = {_subscripted: 4, _summed_over_axes: 0.7 * (len(shape) < 4)}
    if shape:
        kinds |= {_replaced: 2, _taken: 4, _sorted: 1.5, _counted: 1.2 * (math.prod(shape) <= 4096)}
    return draft.pick(kinds)(draft, dtype, shape, make)
