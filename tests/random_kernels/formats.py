"""Random uses of number formats and rounding, the rarer forms of arrays, and helpers as arguments.

Where bits are exposed, the floats are made from integers, since the sign of a zero or a NaN may differ.
"""

import math

from random_kernels import expressions
from random_kernels.indices import index, index_mask
from random_kernels.values import FLOATS, INTEGERS, SMALL, Expr, bits, cast, listed, within

_ROUNDINGS = ["nearest", "zero", "up", "down"]


def _operand(draft, dtype, shape, depth):
    return expressions.expression(draft, dtype, shape, depth - 1)


def _scaled(shape, factor):
    return (*shape[:-1], int(shape[-1] * factor))


def _bitcast(draft, dtype, shape, depth):
    target = draft.pick(INTEGERS)
    sources = [name for name in INTEGERS if 1 <= shape[-1] * bits(target) / bits(name) <= 2 * shape[-1]]
    source = draft.pick(sources)
    x = _operand(draft, source, _scaled(shape, bits(target) / bits(source)), depth)
    return Expr(f"bitcast({x}, {target})", target, shape)


def _unpack(draft, dtype, shape, depth):
    dtype, format = draft.pick(["f16", "bf16", "f32", "i8", "i32"]), draft.pick(["i4", "u4", "f4e2m1"])
    x = _operand(draft, "u8", _scaled(shape, 0.5), depth)
    text = f"unpack({x} * 37, {dtype}, format = {format})"
    return Expr(f"({text} * 2)" if format == "f4e2m1" else text, dtype, shape, 15)


def _pack(draft, dtype, shape, depth):
    x = _operand(draft, draft.pick(INTEGERS), _scaled(shape, 2), depth)
    if draft.chance(0.5):
        return Expr(f"pack({x}, format = {draft.pick(['i4', 'u4'])})", "u8", shape)
    return Expr(f"pack({x} as i8 as {draft.pick(FLOATS)} * 0.75, format = f4e2m1)", "u8", shape)


def _rounded(draft, dtype, shape, depth):
    wide, rounding = draft.pick(["f32", "f64"]), f"rounding = {draft.pick(_ROUNDINGS)}"
    a, b = (f"({_operand(draft, 'i32', shape, depth * i)} as {wide})" for i in (1, 0))
    third = f"divide({a}, 3, {rounding})"
    forms = [f"fma({third}, {b}, 0.1, {rounding})", f"sqrt(abs({a}), {rounding})", f"trunc({third})"]
    text = draft.pick([*forms, f"divide({b}, {a}, {rounding})", f"copysign({third}, {b})"])
    if draft.chance(0.2):
        return Expr(
            f"bitcast(cast({text}, f8e8m0, rounding = {draft.pick(['zero', 'up'])}), u8)", "u8", shape
        )
    if draft.chance(0.2):
        return Expr(f"(bitcast({a} as u8 + 126, f8e8m0) as bf16)", "bf16", shape)
    dtype = draft.pick(FLOATS)
    return Expr(f"cast({text}, {dtype}, {rounding})", dtype, shape)


def _through_helper(draft, dtype, shape, depth):
    return Expr(f"call_twice(scrambled, {_operand(draft, 'i32', shape, depth)})", "i32", shape)


def _stepped_array(draft, dtype, tile, **options):
    """A new array, a view of it with a step on one axis, and the index of a tile."""
    axis, shape = draft.rng.randrange(len(tile)), [draft.pick_length(extent, 1) for extent in tile]
    shape[axis] = draft.pick_length(tile[axis], 4)
    array = draft.add_array(dtype, shape, **options)
    step = draft.pick([1, 2, 2, 3, f"{index(draft, 0)} % 4"])
    span = f"{draft.pick([0, 0, 1, index(draft, 0)])}..shape({array.name}, {axis}) by {step}"
    place = [f"{index(draft, 0)} % 2" if other == axis else 0 for other in range(len(tile))]
    return f"{array.name}{listed([':'] * axis + [span])}, {listed(place)}"


def _stepped_load(draft, dtype, shape, depth):
    return Expr(f"load({_stepped_array(draft, dtype, shape)}, {listed(shape)})", dtype, shape, SMALL)


def _optional_load(draft, dtype, shape, depth):
    """From an array that may be absent, and has rank 0 if a scalar is wanted."""
    lengths = tuple(draft.pick_length(extent, 1) for extent in shape) or (1,)
    form = {"optional": True, "absent": draft.chance(0.4), "has_rank_0": not shape}
    name = draft.add_array(dtype, lengths, extents=lengths, **form).name
    pad = "true" if dtype == "bool" else f"2 * present({name}) as {dtype}"
    return Expr(
        f"load({name}, {listed([0] * len(shape))}, {listed(shape)}, pad = {pad})", dtype, shape, SMALL
    )


def expression_kinds(draft, shape):
    """The weights of those that can give this shape."""
    is_small = bool(shape) and math.prod(shape) < expressions.MOST_ELEMENTS
    kinds = {_rounded: 0.7, _through_helper: 0.1, _bitcast: 0.5 * is_small, _pack: 0.3 * is_small}
    if len(draft.arrays) < expressions.MOST_ARRAYS:
        kinds |= {_stepped_load: 0.5 * bool(shape), _optional_load: 0.4}
    return kinds | {_unpack: 0.6 * (bool(shape) and shape[-1] > 1)}


def accumulate(draft, value):
    """All blocks add a tile to one array."""
    value = within(cast(value, draft.pick(["i32", "u64", "f32", "f32", "f64"])), 16)
    tile = value.shape or (1,)
    mask = f", mask = {index_mask(draft, value.shape)}" if draft.chance(0.2) else ""
    if draft.chance(0.2):
        target = _stepped_array(draft, value.dtype, tile, writable=True)
    else:
        array = draft.add_array(value.dtype, [draft.pick_length(extent, 2) for extent in tile], writable=True)
        target = f"{array.name}, {listed([f'{index(draft, 0)} % 2', *[0] * (len(tile) - 1)])}"
    draft.write(f"accumulate({target}, {value}{mask});")
