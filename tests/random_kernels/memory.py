"""Random reads and writes. A block writes only its own slice of an array, or else by atomics that commute."""

from dataclasses import replace

from random_kernels.indices import along, index, index_mask, positions
from random_kernels.values import FLOATS, SMALL, UNKNOWN, Expr, cast, listed, within


def _covering_shape(draft, tile):
    """Each further axis gets fewer tiles, which keeps the array small."""
    return [draft.pick_length(extent, 4 if place < 2 else 1) for place, extent in enumerate(tile)]


def _narrowed(draft, view, tile):
    """Sometimes narrows one axis of a view at run time."""
    if draft.chance(0.8):
        return view
    axis = draft.rng.randrange(len(tile))
    low = f"{index(draft, 0)} * {min(draft.pick([1, 3, 8, 64]), tile[axis])}"
    return view + listed([":"] * axis + [f"{low}..{low} + {draft.rng.randint(0, 3 * tile[axis])}"])


def _box(draft, tile):
    """The suffix of the function's name, and where the box lies."""
    places = ["0"] * len(tile)
    for axis in range(min(len(tile), 2)):
        if draft.chance(0.4):
            places[axis] = index(draft) if draft.chance(0.3) else f"{index(draft, 0)} % 2"
    if draft.loops and draft.chance(0.7):
        places[draft.rng.randrange(min(len(tile), 2))] = draft.loops[-1].variable.text
    if draft.chance(0.75):
        return "", listed(places)
    shifts = [draft.pick([s for s in (0, 0, 1, -1, 4, 8, -8) if abs(s) < extent]) for extent in tile]
    return "_at", listed(f"{p} * {e} + {s}" for p, e, s in zip(places, tile, shifts, strict=True))


def _mask_option(draft, shape):
    if draft.chance(0.8):
        return ""
    if not shape or draft.chance(0.75):
        return f", mask = {index_mask(draft, shape)}"
    shape = [extent if draft.chance(0.7) else 1 for extent in shape]
    return (
        f", mask = load({draft.add_array('bool', shape).name}, {listed([0] * len(shape))}, {listed(shape)})"
    )


def _read_options(draft, dtype, shape):
    """The options, and the bound on what the pad adds."""
    options, bound = _mask_option(draft, shape), SMALL
    if dtype in FLOATS and draft.chance(0.05):
        options, bound = options + ", pad = -inf", UNKNOWN
    elif dtype != "bool" and draft.chance(0.04):
        options += f", pad = ({index(draft, 0)} % {SMALL + 1}) as {dtype}"
    elif draft.chance(0.2):
        options += f", pad = {'true' if dtype == 'bool' else draft.rng.randint(1, SMALL)}"
    return options, bound


def _input_view(draft, dtype, tile):
    """A view of a new input with the rank of `tile`, and the bound on its elements."""
    shape, fixed = _covering_shape(draft, tile), draft.rng.randrange(len(tile)) if draft.chance(0.2) else None
    if fixed is not None:
        shape.insert(fixed, 3)
    # With a stride of 0, an axis can be long enough for 64-bit indices at no cost.
    repeats = draft.rng.randrange(len(shape)) if draft.chance(0.08) else None
    if repeats is not None and draft.allows_huge_axes and draft.chance(0.7):
        shape[repeats] += 2**32
    array = draft.add_array(dtype, shape, wild=draft.chance(0.15), repeats=repeats)
    view = array.name if fixed is None else array.name + listed([":"] * fixed + [index(draft, 0)])
    return view, UNKNOWN if array.wild else SMALL


def _private_array(draft, dtype, tile):
    """Often one that is in use already, so that the order of accesses matters."""
    known = [
        array for array in draft.private_arrays if (array.dtype, len(array.shape)) == (dtype, len(tile) + 1)
    ]
    if known and draft.chance(0.4):
        return draft.pick(known)
    array = draft.add_array(dtype, [draft.block_count, *_covering_shape(draft, tile)], writable=True)
    draft.private_arrays.append(array)
    return array


def _readable_view(draft, dtype, tile):
    written = [array for array in draft.private_arrays if len(array.shape) == len(tile) + 1]
    if written and draft.chance(0.3):
        array = draft.pick(written)
        array = draft.add_alias(array) if draft.chance(0.3) else array
        return f"{array.name}[{draft.block}]", array.dtype, UNKNOWN
    view, bound = _input_view(draft, dtype, tile)
    return view, dtype, bound


def load(draft, dtype, shape):
    view, dtype, bound = _readable_view(draft, dtype, shape or (1,))
    if not shape:
        return Expr(f"{view}[{index(draft)}]", dtype, (), bound)
    suffix, place = _box(draft, shape)
    options, pad_bound = _read_options(draft, dtype, shape)
    if draft.chance(0.25):
        options += f", copy = {draft.pick(['direct', 'shared', 'ldgsts', 'tma', 'tma'])}"
    if draft.chance(0.05):
        options += f", latency = {draft.rng.randint(1, 10)}"
    text = f"load{suffix}({_narrowed(draft, view, shape)}, {place}, {listed(shape)}{options})"
    return Expr(text, dtype, shape, max(bound, pad_bound))


def gather(draft, dtype, shape):
    view, dtype, bound = _readable_view(draft, dtype, shape)
    indices = [positions(draft, shape, axis) for axis in range(len(shape))]
    if draft.chance(0.4):
        rows = draft.add_array("i32", [shape[0]])
        indices[0] = along(f"(load({rows.name}, [0], [{shape[0]}]) * 3 + 6)", shape, 0)
    options, pad_bound = _read_options(draft, dtype, shape)
    text = f"gather({_narrowed(draft, view, shape)}, {listed(indices)}{options})"
    return Expr(text, dtype, shape, max(bound, pad_bound))


def _distinct_indices(draft, shape):
    if not shape:
        return listed([index(draft, 0)])
    orders = [
        draft.pick([f"arange({n})", f"arange({n})", f"(arange({n}) * 5 + 3) % {n}", f"{n - 1} - arange({n})"])
        for n in shape
    ]
    shifts = [draft.pick([0, 0, 0, 1, -2, f"{index(draft, 0)} * {n}"]) for n in shape]
    return listed(along(f"({orders[axis]} + {shifts[axis]})", shape, axis) for axis in range(len(shape)))


def store(draft, value):
    value = cast(value, draft.pick_stored_dtype(value.dtype))
    tile = value.shape or (1,)
    view = _narrowed(draft, f"{_private_array(draft, value.dtype, tile).name}[{draft.block}]", tile)
    mask = _mask_option(draft, value.shape)
    if draft.chance(0.15):
        draft.write(f"scatter({view}, {_distinct_indices(draft, value.shape)}, {value}{mask});")
    else:
        suffix, place = _box(draft, tile)
        draft.write(f"store{suffix}({view}, {place}, {value}{mask});")


def _store_in_new_array(draft, value):
    shape = [draft.block_count, *(value.shape or (1,))]
    array = draft.add_array(value.dtype, shape, writable=True)
    draft.write(f"store({array.name}[{draft.block}], {listed([0] * (len(shape) - 1))}, {value});")
    return array


def store_whole(draft, value):
    """Lets all of a value be seen, which an adventurous store often does not."""
    draft.private_arrays.append(_store_in_new_array(draft, value))


def stored_and_loaded(draft, tile):
    """The same tile, by way of an array that nothing else writes, so that its bound still holds."""
    array = _store_in_new_array(draft, tile)
    array = draft.add_alias(array) if draft.chance(0.3) else array
    place = listed([0] * len(tile.shape))
    return replace(tile, text=f"load({array.name}[{draft.block}], {place}, {listed(tile.shape)})")


def _add_to_halves(draft, value):
    """With distinct indices, once a block, the sums stay within what 16-bit floats hold exactly."""
    value = within(cast(value, draft.pick(["f16", "bf16"])), SMALL)
    array = draft.add_array(value.dtype, _covering_shape(draft, value.shape or (2,)), writable=True)
    indices = _distinct_indices(draft, value.shape)
    draft.write(f"atomic_add({array.name}, {indices}, {value}{_mask_option(draft, value.shape)});")


def _pick_atomic(draft, kinds):
    kind = draft.pick(kinds)
    dtypes = ["i32", "i32", "u32", "i64", "u64"] + ["f32", "f32", "f64"] * (kind not in ("and", "or", "xor"))
    return kind, draft.pick(dtypes)


def shared_atomic(draft, value):
    """All blocks update one array, at indices that may repeat. The old values depend on the order."""
    if not draft.loops and draft.chance(0.25):
        _add_to_halves(draft, value)
        return
    kind, dtype = _pick_atomic(draft, ["add", "add", "add", "min", "max", "and", "or", "xor"])
    value = within(cast(value, dtype), 16)
    array = draft.add_array(dtype, _covering_shape(draft, value.shape or (2,)), writable=True)
    indices = [positions(draft, value.shape, axis) for axis in range(len(value.shape))] or [index(draft)]
    draft.write(f"atomic_{kind}({array.name}, {listed(indices)}, {value}{_mask_option(draft, value.shape)});")


def private_atomic(draft, value):
    """Each element has one taker, so the old values are certain."""
    kind, dtype = _pick_atomic(draft, ["add", "min", "max", "xor", "xchg", "cas", "load"])
    if dtype in FLOATS and kind != "xchg":  # the hardware flushes subnormals, and `cas` tells zeros apart
        dtype = "i32"
    value = cast(value, dtype)
    view = f"{_private_array(draft, dtype, value.shape or (1,)).name}[{draft.block}]"
    operands = {"cas": f", 1, {value}", "load": ""}.get(kind, f", {value}")
    options = _mask_option(draft, value.shape) + draft.pick(["", "", ", order = relaxed", ", scope = block"])
    text = f"atomic_{kind}({view}, {_distinct_indices(draft, value.shape)}{operands}{options})"
    return Expr(text, dtype, value.shape)
