"""Random integer scalars, index tiles and masks, in variety, since the compiler reasons about them."""

from random_kernels.values import Expr, listed

# Around the limits of 32 and 64 bits, where narrowing and the tests on a mask's extremes must hold back.
_EDGES = [2**30, 2**31 - 1, 2**31 - 40, -(2**31), 2**32, 2**32 + 1, 2**62, 2**63 - 1, 2**63 - 40, -(2**63)]


def extreme_range(draft):
    """A few trips at the edge of a type, or with a step that would take the variable past it."""
    edge, step = draft.pick(_EDGES), draft.pick([1, 3, 2**30, 2**31 - 1, 2**62])
    start = max(edge - step * draft.rng.randint(0, 3) - draft.pick([0, 1]), -(2**63))
    low, high, step = (edge, start, -step) if draft.chance(0.3) else (start, edge, step)
    fits = max(map(abs, (low, high, step))) < 2**31
    low, high, step = (
        draft.add_scalar("i32" if fits else "i64", n) if draft.chance(0.6) else n for n in (low, high, step)
    )
    return f"({low})..({high}) by ({step})"


def _index_leaf(draft):
    kind = draft.pick({"constant": 3, "bid": 3, "loop": 5 * bool(draft.loops), "scalar": 1, "other": 1.5})
    if kind == "constant":
        return f"({draft.pick([0, 0, 1, 1, 2, -1])} as i64)"
    if kind == "bid":
        return f"bid({draft.pick([0, 0, 1, 2])})"
    if kind == "loop":
        return draft.pick(draft.loops).variable.text
    if kind == "scalar" and len(draft.scalars) < 6:
        value = draft.pick(_EDGES) if draft.chance(0.15) else draft.rng.randint(-1, 4)
        narrow = -(2**31) <= value < 2**31 and draft.chance(0.6)
        return f"({draft.add_scalar('i32' if narrow else 'i64', value)} as i64)"
    scalars = [f"({value} as i64)" for value in draft.values if not value.shape]
    extents = [f"({name} / 16)" for array in draft.arrays for name in array.extents if isinstance(name, str)]
    return draft.pick([*scalars, *scalars, *extents[:2], "num_blocks(0)"])


def index(draft, depth=1):
    """An i64 scalar, most often a small one."""
    a = _index_leaf(draft) if depth == 0 or draft.chance(0.5) else index(draft, depth - 1)
    if depth == 0 or draft.chance(0.35):
        return a
    b, k = index(draft, depth - 1), draft.pick([1, 2, 2, 3, 4])
    return draft.pick(
        [
            *(f"({a} {operator} {b})" for operator in "++-*/%"),
            *(f"({a} {operator} {k})" for operator in ["+", "-", "*", "/", "%", "%", "&", ">>", "<<"]),
            *(f"{function}({a}, {b})" for function in ["minimum", "maximum", "cdiv"]),
        ]
    )


def along(text, shape, axis):
    """A tile of rank 1, turned to run along one axis of `shape`."""
    return f"{text}{listed(':' if other == axis else 'none' for other in range(len(shape)))}"


def positions(draft, shape, axis=None):
    """An i64 tile that broadcasts to `shape` and counts along one axis, or more."""
    axis = draft.rng.randrange(len(shape)) if axis is None else axis
    extent = shape[axis]
    start = draft.pick(["0", f"{index(draft)} * {extent}", f"{index(draft)} * {extent}", index(draft)])
    text = along(f"({start} + arange({extent}))", shape, axis)
    if draft.chance(0.6):
        return text
    k = draft.pick([2, 3, 4, 8, 16])
    return draft.pick(
        [
            *(f"({text} {operator} {k})" for operator in ["*", "/", "%", "-", ">>", "&", "^", "|"]),
            f"({text} * -{k})",
            f"({text} & {k - 1})",
            f"({index(draft)} - {text})",
            f"minimum({text}, {index(draft)} * {k})",
            f"({text} * {index(draft)})",
            f"(({text} as i32 + {index(draft)} as i32) as i64)",
            f"({text} as {draft.pick(['i8', 'u8', 'u32'])} as i64)",
            f"({text} + {positions(draft, shape)})",
            f"abs({text} - {positions(draft, shape)})",
        ]
    )


def _comparison(draft, shape):
    extents = [name for array in draft.arrays for name in array.extents if isinstance(name, str)]
    limit = draft.pick([*extents[:3], f"{index(draft)} * {max(shape)}", index(draft), draft.pick(shape)])
    other = f"{positions(draft, shape)} + {draft.pick([0, limit])}" if draft.chance(0.4) else limit
    return f"({positions(draft, shape)} {draft.pick(['<', '<', '<', '<=', '<=', '>', '>=', '!='])} {other})"


def condition(draft):
    return f"({index(draft)} {draft.pick(['<', '<=', '>', '==', '!='])} {index(draft)})"


def index_mask(draft, shape):
    """A bool that depends only on positions."""
    if not shape:
        return Expr(condition(draft), "bool", (), 1)
    text = _comparison(draft, shape)
    while draft.chance(0.3):
        other = condition(draft) if draft.chance(0.2) else _comparison(draft, shape)
        text = f"({text} {draft.pick(['&&', '&&', '||', '&& !'])} {other})"
    return Expr(f"broadcast({text}, {listed(shape)})", "bool", shape, 1)
