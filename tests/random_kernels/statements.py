"""Random statements and control flow, and the kernels that are made of nothing else."""

import math
from dataclasses import dataclass, replace

from random_kernels import formats, memory
from random_kernels.draft import Loop
from random_kernels.expressions import expression, with_shape
from random_kernels.indices import condition, extreme_range, index, index_mask
from random_kernels.values import EXACT, FLOATS, SMALL, UNKNOWN, Expr, cast, constant, within

_MOST_NESTING = 3


@dataclass
class Variable:
    value: Expr
    room: float  # how much may still be added to a float before it passes its bound


def _pick_shape(draft):
    return draft.pick(draft.values).shape if draft.values and draft.chance(0.6) else draft.pick_shape()


def _any_value(draft, depth):
    return expression(draft, draft.pick_dtype(), _pick_shape(draft), depth)


def _let(draft, budget):
    draft.bind(_any_value(draft, draft.pick([1, 1, 2])))


def _declare(draft, initial):
    bound = min(EXACT[initial.dtype], 2**20) if initial.dtype in FLOATS else UNKNOWN
    initial = within(initial, bound / 2)
    draft.variables.append(Variable(draft.bind(replace(initial, bound=bound), "var"), bound / 2))
    return draft.variables[-1]


def _var(draft, budget):
    if draft.chance(0.25):
        _declare(draft, Expr(index(draft, 0), "i64"))
    else:
        _declare(draft, _any_value(draft, 0))


def _accumulate(draft, variable, term):
    target = variable.value
    if target.dtype not in FLOATS:
        operator = "^" if target.dtype == "bool" else draft.pick(["+", "+", "+", "-", "^"])
        draft.write(f"{target} {operator}= {term};")
        return
    term = within(term, max(SMALL, variable.room / 4 / draft.most_repeats()))
    if term.bound * draft.most_repeats() <= variable.room:
        variable.room -= term.bound * draft.most_repeats()
        draft.write(f"{target} += {term};")
    else:
        draft.write(f"{target} = {within(term, target.bound / 2)};")


def _assign(draft, budget):
    variable = draft.pick(draft.variables)
    target = variable.value
    value = expression(draft, target.dtype, target.shape, draft.pick([0, 1, 1, 2]))
    if (target.dtype, target.shape) == ("i64", ()) and draft.chance(0.7):
        value = Expr(index(draft), "i64")
    twins = [other.value for other in draft.variables if replace(other.value, text=target.text) == target]
    if len(twins) > 1 and target.dtype not in FLOATS and draft.chance(0.3):
        draft.write("({0}, {1}) = ({1}, {0});".format(*draft.rng.sample(twins, 2)))
    elif draft.chance(0.65):
        _accumulate(draft, variable, value)
    else:
        draft.write(f"{target} = {within(value, target.bound / 2)};")


def _store(draft, budget):
    memory.store(draft, _any_value(draft, draft.pick([0, 1])))


def _atomic(draft, budget):
    if draft.chance(0.3):
        formats.accumulate(draft, _any_value(draft, 0))
    elif draft.chance(0.5):
        memory.shared_atomic(draft, _any_value(draft, 0))
    else:
        draft.bind(memory.private_atomic(draft, _any_value(draft, 0)))


def _pick_condition(draft):
    return condition(draft) if draft.chance(0.7) else expression(draft, "bool", (), 1)


def _if(draft, budget):
    headers = [f"if {_pick_condition(draft)}"] + ["else"] * draft.chance(0.5)
    for header in headers:
        with draft.nested(header):
            _block(draft, budget // 3)


def _jump(draft, budget):
    with draft.nested(f"if {_pick_condition(draft)}"):
        draft.write(draft.pick(["return;"] + ["break;", "continue;"] * 2 * bool(draft.loops)))


def _pick_range(draft):
    """A range of at most 8 trips."""
    if draft.chance(0.05):
        return extreme_range(draft)
    count, start = draft.pick([0, 1, 2, 3, 3, 4, 5, 7]), index(draft)
    scalar = draft.add_scalar("i32", count) if draft.chance(0.5) else count
    ranges = {f"0..{scalar}": 10, f"{start} % 3..{scalar}": 2, f"{scalar}..-1 by -1": 1}
    ranges |= {
        f"0..minimum({start}, 5)": 1,
        f"1..{scalar} * 4 by 4": 1,
        f"bid(0)..{scalar} by num_blocks(0)": 1,
    }
    return draft.pick(ranges | {f"{start} % 4..{scalar} by {index(draft)} % 5 - 2": 1})


def _loop(draft, budget):
    if not draft.variables or draft.chance(0.5):
        _var(draft, budget)
    variable = Expr(draft.fresh_name("j"), "i64")
    kind = draft.pick({"for": 8, "while": 1.5, "unroll": 0.5})
    if kind == "while":
        draft.write(f"var {variable} = {index(draft, 0)} % 2;")
        # The step is in the header, so that no shrinking can leave an endless loop.
        with draft.nested(f"while {variable} < minimum({index(draft)} + 3, 6)", Loop(8, variable)):
            header = draft.lines.pop()
            draft.lines.append(replace(header, text=f"{header.text} {variable} += {draft.pick([1, 1, 2])};"))
            _block(draft, budget // 2)
        return
    header = f"for {variable} in {_pick_range(draft)}" if kind == "for" else f"unroll for {variable} in 0..2"
    with draft.nested(
        header, Loop(8, replace(variable, text=f"({variable} as i64)") if kind == "unroll" else variable)
    ):
        _block(draft, budget // 2)


def _block(draft, budget):
    """About `budget` statements, then whatever it takes for each new value to reach the results."""
    first_value, outer_variables = len(draft.values), list(draft.variables)
    may_nest = draft.depth < _MOST_NESTING and budget > 1
    for _ in range(max(budget, 1)):
        kinds = {_let: 5, _store: 1.5, _atomic: 0.6, _jump: 0.3 + 0.4 * bool(draft.loops)}
        kinds |= {_assign: 5 * bool(outer_variables), _loop: 2.5 * may_nest, _if: 1.2 * may_nest}
        draft.pick(kinds)(draft, budget)
    declared = [variable.value for variable in draft.variables]
    for value in draft.values[first_value:]:
        if value not in declared and draft.is_used(value):
            continue
        if outer_variables and draft.chance(0.6):
            variable = draft.pick(outer_variables)
            term = cast(with_shape(draft, value, variable.value.shape), variable.value.dtype)
            _accumulate(draft, variable, term)
        else:
            (memory.store_whole if draft.chance(0.6) else memory.store)(draft, value)


def _start(draft):
    counts = [draft.pick([1, 2, 3]), *draft.pick([[], [], [], [2], [1, 2]])]
    draft.grid = ", ".join(str(draft.add_scalar("i32", n) if draft.chance(0.3) else n) for n in counts)
    draft.block_count = math.prod(counts)
    draft.block = "bid(0)" if len(counts) == 1 else f"bid({len(counts) - 1}) * num_blocks(0) + bid(0)"
    draft.pick_hints(warps=[1, 2, 4, 8, 16], stages=[1, 2, 3, 4], copy=["direct", "shared", "ldgsts", "tma"])
    if draft.chance(0.1):
        draft.hints["cluster"] = draft.pick([2, 4, 8])


def write_general(draft):
    _start(draft)
    _block(draft, draft.pick([1, 2, 3, 4, 4, 5, 6]))


def write_tangled_products(draft):
    """Products that are large enough for producer warps, amid any control flow and any other work."""
    _start(draft)
    draft.favoured_shapes = [(draft.pick([32, 64, 64, 128]), draft.pick([8, 16, 32, 64])) for _ in range(2)]
    draft.product_weight = 60
    _declare(draft, constant(0, "f32", draft.favoured_shapes[0]))
    draft.pick([_loop, _loop, _block])(draft, draft.pick([2, 4, 6]))
    for variable in list(draft.variables):
        memory.store_whole(draft, variable.value)


def write_large_tiles(draft):
    """Tiles that fill a block's registers, or must be spread over a cluster."""
    _start(draft)
    draft.hints.pop("warps", None)
    draft.favoured_shapes = [draft.split(2 ** draft.rng.randint(13, 16), draft.pick([1, 2]))]
    draft.product_weight = 0
    _block(draft, draft.pick([1, 2]))


def write_masked_loop(draft):
    """A loop over tiles that are large enough for the compiler to test their masks as a whole."""
    _start(draft)
    shape = draft.split(draft.pick([1024, 2048, 4096]), draft.pick([1, 2, 2]))
    total = _declare(draft, constant(0, draft.pick(["f32", "i32"]), shape))
    variable, dtype = Expr("j", "i64"), total.value.dtype
    with draft.nested(f"for j in {_pick_range(draft)}", Loop(8, variable)):
        tile = draft.bind(cast(memory.load(draft, draft.pick_dtype(), shape), dtype))
        for _ in range(draft.rng.randint(1, 3)):
            choices = draft.pick([f"{tile}, 2", f"{tile}, 2", f"-1, {tile}"])
            tile = draft.bind(replace(tile, text=f"where({index_mask(draft, shape)}, {choices})"))
        _accumulate(draft, total, tile)
        if draft.chance(0.5):
            memory.store(draft, tile)
    memory.store_whole(draft, total.value)
