"""Random expressions of a given type and shape."""

import math
from dataclasses import replace

from random_kernels import formats, memory, parts
from random_kernels.indices import index, index_mask, positions
from random_kernels.values import (
    EXACT,
    FLOATS,
    INTEGERS,
    SMALL,
    UNKNOWN,
    Expr,
    accumulator,
    cast,
    constant,
    limits,
    listed,
    within,
)

MOST_ELEMENTS = 8192
MOST_ARRAYS = 24
MMA_DTYPES = {
    "f16": 5,
    "bf16": 5,
    "f32": 1,
    "f64": 0.5,
    "tf32": 2,
    "i8": 2,
    "u8": 0.5,
    "f8e4m3": 2,
    "f8e5m2": 1,
}


def _reshaped(x, shape):
    return x if x.shape == shape else replace(x, text=f"reshape({x}, {listed(shape)})", shape=shape)


def _broadcast(x, shape):
    return x if x.shape == shape else replace(x, text=f"broadcast({x}, {listed(shape)})", shape=shape)


def _permuted_to(draft, shape, make):
    """Has `make` give a tile with the axes in another order, and puts them right."""
    order = draft.rng.sample(range(len(shape)), len(shape))
    x = make(tuple(shape[order.index(axis)] for axis in range(len(shape))))
    text = f"transpose({x})" if order == [1, 0] else f"permute({x}, {listed(order)})"
    return replace(x, text=text, shape=shape)


def _scaled_axis(draft, shape, factor):
    axis = draft.rng.randrange(len(shape))
    return axis, (*shape[:axis], int(shape[axis] * factor), *shape[axis + 1 :])


def _reduced(draft, x, axis):
    keep = draft.chance(0.3)
    shape = (*x.shape[:axis], *[1] * keep, *x.shape[axis + 1 :])
    options = f"axis = {axis}" + ", keepdims = true" * keep
    kind = draft.pick(
        {"sum": 6, "max": 3, "min": 1, "argmax": 1, "argmin": 0.5, "any": 0.5, "all": 0.5, "other": 1}
    )
    if kind == "sum":
        x = within(x, 2**24 // x.shape[axis]) if x.dtype in FLOATS else x
        return Expr(f"sum({x}, {options})", accumulator(x.dtype), shape, x.bound * x.shape[axis])
    if kind in ("any", "all"):
        return Expr(f"{kind}({cast(x, 'bool')}, {options})", "bool", shape, 1)
    if kind.startswith("arg"):
        x = cast(x, "u8") if x.dtype == "bool" else x
        return Expr(f"{kind}({x}, {options})", "i64", shape, x.shape[axis])
    if kind != "other":
        return Expr(f"{kind}({x}, {options})", x.dtype, shape, x.bound)
    call = draft.pick(
        ["prod({} | 1", "reduce(first_nonzero, {}", "reduce(either, {}", "reduce(last_odd, {}"]
    ).format(cast(x, "i32"))
    return Expr(f"{call}, axis = {axis})", "i32", (*x.shape[:axis], *x.shape[axis + 1 :]))


def _extracted(draft, x, shape):
    counts = [whole // part for whole, part in zip(x.shape, shape, strict=True)]
    place = [index(draft, 0) if n > 1 and draft.chance(0.3) else draft.rng.randrange(n) for n in counts]
    return replace(x, text=f"extract({x}, {listed(place)}, {listed(shape)})", shape=shape)


def with_shape(draft, x, shape):
    """Gets from any shape to any other, by whichever operations lead there. The type may change."""
    size = math.prod(shape)
    while x.size > size:
        axis = draft.pick([axis for axis, extent in enumerate(x.shape) if extent > 1])
        if draft.chance(0.7):
            x = _reduced(draft, x, axis)
        else:
            part = max(1, x.shape[axis] * size // x.size)
            x = _extracted(draft, x, (*x.shape[:axis], part, *x.shape[axis + 1 :]))
    if x.size == size:
        if len(shape) > 1 and draft.chance(0.2):
            return _permuted_to(draft, shape, lambda other: _reshaped(x, other))
        return _reshaped(x, shape)
    small, left = [1] * len(shape), x.size
    for axis in draft.rng.sample(range(len(shape)), len(shape)):
        if shape[axis] <= left:
            small[axis], left = shape[axis], left // shape[axis]
    if left == 1:
        return _broadcast(_reshaped(x, tuple(small)) if x.shape else x, shape)
    layouts = [((x.size,), (size // x.size, x.size)), ((x.size, 1), (x.size, size // x.size))]
    before, after = draft.pick(layouts)
    return _reshaped(_broadcast(_reshaped(x, before), after), shape)


def _known_value(draft, dtype, shape, depth):
    alike = [value for value in draft.values if value.shape == shape]
    return with_shape(draft, draft.pick(alike if alike and draft.chance(0.7) else draft.values[-4:]), shape)


def _constant(draft, dtype, shape, depth):
    if dtype in INTEGERS and draft.chance(0.2):
        return constant(draft.pick(limits(dtype)), dtype, shape)
    return constant(draft.rng.randint(0 if dtype[0] == "u" else -SMALL, SMALL), dtype, shape)


def _positions(draft, dtype, shape, depth):
    if dtype == "bool":
        return index_mask(draft, shape)
    return Expr(
        f"broadcast({positions(draft, shape)}, {listed(shape)})" if shape else index(draft, 2), "i64", shape
    )


def _read(draft, dtype, shape, depth):
    read = memory.gather if shape and draft.chance(0.15) else memory.load
    return read(draft, draft.pick_stored_dtype(dtype), shape)


def _partner(draft, dtype, shape, depth):
    """An operand that may rely on broadcasting."""
    if draft.chance(0.4):
        shape = tuple(extent if draft.chance(0.5) else 1 for extent in shape)[
            draft.rng.randint(0, len(shape)) :
        ]
    return expression(draft, dtype, shape, depth - 1)


def _float_arithmetic(draft, a, b):
    forms = {"({0} + {1})": 4, "({0} - {1})": 3, "({0} * {1})": 3, "fma({0}, {1}, 2)": 0.5}
    forms |= {"maximum({0}, {1})": 1, "minimum({0}, {1})": 1, "(abs({0}) + -{1})": 1}
    may_fuse = draft.fast_math or (draft.has_products and a.dtype == "f32")
    if not may_fuse and draft.chance(0.15):
        rounded = [
            "({0} / (abs({1}) + 1))",
            "sqrt(abs({0}))",
            "({0} * 0.3 + {1})",
            "floor({0} / 4)",
            "({0} / 3)",
        ]
        return Expr(draft.pick(rounded).format(a, b), a.dtype, a.shape)
    form = draft.pick(forms)
    combined = (lambda x, y: x * y + 2) if "*" in form or "fma" in form else (lambda x, y: x + y)
    # Fusing changes nothing only while nothing is rounded.
    if combined(a.bound, b.bound) > EXACT[a.dtype] and (may_fuse or draft.chance(0.5)):
        a, b = within(a, SMALL), within(b, SMALL)
    bound = combined(a.bound, b.bound)
    return Expr(form.format(a, b), a.dtype, a.shape, bound if bound <= EXACT[a.dtype] else UNKNOWN)


def _arithmetic(draft, dtype, shape, depth):
    if dtype == "bool" and draft.chance(0.6):
        dtype = draft.pick(["f32", "i32", "i64", "bf16", "u8"])
        a, b = expression(draft, dtype, shape, depth - 1), _partner(draft, dtype, shape, depth)
        return Expr(f"({a} {draft.pick(['<', '<=', '>', '>=', '==', '!='])} {b})", "bool", shape, 1)
    a, b = expression(draft, dtype, shape, depth - 1), _partner(draft, dtype, shape, depth)
    if dtype in FLOATS:
        return _float_arithmetic(draft, a, b)
    if dtype == "bool":
        return Expr(f"({a} {draft.pick(['&&', '||', '^', '&& !', '=='])} {b})", dtype, shape, 1)
    infix = ["+", "+", "+", "-", "-", "*", "*", "/", "%", "&", "|", "^", "<<", ">>", "+ ~", "* -"]
    forms = [f"({a} {operator} {b})" for operator in infix] + [f"(popcount({a}) + abs({b}))"]
    forms += [f"{function}({a}, {b})" for function in ["minimum", "maximum", "cdiv", "mul_hi"]]
    return Expr(draft.pick(forms), dtype, shape)


def _where(draft, dtype, shape, depth):
    mask = index_mask(draft, shape) if draft.chance(0.5) else expression(draft, "bool", shape, depth - 1)
    choices = [expression(draft, dtype, shape, depth - 1), _partner(draft, dtype, shape, depth)]
    a, b = choices if draft.chance(0.7) else reversed(choices)
    return Expr(f"where({mask}, {a}, {b})", dtype, shape, max(a.bound, b.bound))


def _random_bits(draft, dtype, shape, depth):
    counter = _positions(draft, "i64", shape, depth)
    return Expr(f"bitcast(random_bits({index(draft, 0)}, {counter}), i32)", "i32", shape)


def _other_type(draft, dtype, shape, depth):
    return expression(draft, draft.pick_dtype(), shape, depth - 1)


def _rearranged(draft, dtype, shape, depth):
    def make(other):
        return expression(draft, dtype, other, depth - 1)

    kind = draft.pick({"permute": 3 * (len(shape) > 1), "cat": 1, "extract": 1, "reshape": 2, "any": 1})
    if kind == "permute":
        return _permuted_to(draft, shape, make)
    if kind == "reshape":
        return _reshaped(make(draft.split(math.prod(shape), draft.rng.randint(1, 3))), shape)
    axis, other = _scaled_axis(draft, shape, 0.5 if kind == "cat" else draft.pick([2, 4]))
    if kind == "cat" and other[axis]:
        a, b = make(other), make(other)
        return Expr(f"cat({a}, {b}, axis = {axis})", dtype, shape, max(a.bound, b.bound))
    if kind == "extract" and math.prod(other) <= MOST_ELEMENTS:
        return _extracted(draft, make(other), shape)
    return with_shape(draft, make(draft.pick_shape()), shape)


def _reduction(draft, dtype, shape, depth):
    axis = draft.rng.randint(0, len(shape))
    extent = min(2 ** draft.rng.randint(0, 9), max(1, MOST_ELEMENTS // math.prod(shape)))
    x = expression(draft, dtype, (*shape[:axis], extent, *shape[axis:]), depth - 1)
    return _reshaped(_reduced(draft, x, axis), shape)


def _scan(draft, dtype, shape, depth):
    axis = draft.rng.randrange(len(shape))
    options = f"axis = {axis}" + ", reverse = true" * draft.chance(0.3)
    x = expression(draft, dtype, shape, depth - 1)
    if draft.chance(0.6):
        x = within(x, 2**24 // shape[axis]) if dtype in FLOATS else x
        return Expr(f"cumsum({x}, {options})", accumulator(dtype), shape, x.bound * shape[axis])
    x = cast(x, "i32")
    if draft.chance(0.5):
        return Expr(
            draft.pick([f"scan(first_nonzero, {x}, {options})", f"cumprod({x} | 1, {options})"]), "i32", shape
        )
    name = draft.fresh_name("pair")
    draft.write(f"let ({name}_scale, {name}) = scan(affine, ({x} | 1, {x}), {options});")
    return Expr(name, "i32", shape)


def _mma_operand(draft, dtype, shape, depth):
    def make(other):
        if draft.chance(0.6) and len(draft.arrays) < MOST_ARRAYS:
            return within(cast(memory.load(draft, dtype, other), dtype), SMALL)
        computed = within(cast(expression(draft, "f32", other, depth - 1), dtype), SMALL)
        return memory.stored_and_loaded(draft, computed) if draft.chance(0.2) else computed

    return _permuted_to(draft, shape, make) if draft.chance(0.4) else make(shape)


def _product(draft, dtype, shape, depth):
    *batch, rows, columns = shape
    inner = min(
        draft.pick([1, 2, 4, 8, 16, 16, 32, 32, 64]),
        max(1, MOST_ELEMENTS * min(rows, columns) // math.prod(shape)),
    )
    dtype, draft.has_products = draft.pick(MMA_DTYPES), True
    a = _mma_operand(draft, dtype, (*batch, rows, inner), depth)
    b = _mma_operand(draft, dtype, (*[draft.pick([1, extent]) for extent in batch], inner, columns), depth)
    bound = inner * SMALL**2
    if draft.chance(0.5):
        return Expr(f"({a} @ {b})", accumulator(dtype), shape, bound)
    # Tensor cores keep few bits when they sum 8-bit floats.
    acc = within(expression(draft, accumulator(dtype), shape, depth - 1), 1024)
    return Expr(f"mma({a}, {b}, {acc})", acc.dtype, shape, bound + acc.bound)


def _parts(draft, dtype, shape, depth):
    return parts.expression(
        draft, dtype, shape, lambda kind, other: expression(draft, kind, other, depth - 1)
    )


def expression(draft, dtype, shape, depth):
    has_room = len(draft.arrays) < MOST_ARRAYS
    kinds = {_known_value: 5 * bool(draft.values), _read: 4 * has_room, _positions: 1, _constant: 0.6}
    kinds |= {_random_bits: 0.2}
    if depth > 0:
        kinds |= {_arithmetic: 12, _where: 2.5, _other_type: 1.5, _reduction: 3 * (len(shape) < 4)}
        kinds |= {_parts: 5 * (len(shape) < 5)}
        kinds |= {_rearranged: 4, _scan: 1.2} if shape else {}
        kinds |= formats.expression_kinds(draft, shape)
        kinds |= {_product: draft.product_weight} if len(shape) in (2, 3) else {}
    return cast(draft.pick(kinds)(draft, dtype, shape, depth), dtype)
