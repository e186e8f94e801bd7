"""Random loops of three to five products that feed one another, as in backward passes and recurrences.

A block has one tile of the axis S, the loop goes along L, and D and E are whole. A product that has no L is
added to a sum that the loop carries. The others are operands of later ones, or go to memory."""

from dataclasses import dataclass

from random_kernels.case import Line
from random_kernels.products import (
    add_matrix,
    irregular_loop,
    load_operand,
    phases,
    pick_product_hints,
    write_epilogue,
)
from random_kernels.values import SMALL, Expr, listed

_CARRIED_WORDS = 128 * 256  # what two warpgroups can hold beside their other tiles
_TESTS = ["k % 2 == 0", "k >= i", "(k + b) % 3 != 1", "k > 0"]


@dataclass(frozen=True)
class _Matrix:
    text: str
    axes: tuple  # of two (extent's name, tile index, tile extent)

    @property
    def shape(self):
        return tuple(extent for _, _, extent in self.axes)

    def has(self, name):
        return any(axis[0] == name for axis in self.axes)

    def transposed(self):
        return _Matrix(f"transpose({self.text})", self.axes[::-1])


class _Chain:
    def __init__(self, draft, dtype, lengths, axes):
        self.draft, self.dtype, self.lengths, self.axes = draft, dtype, lengths, axes
        self.prologue_end = len(draft.lines)
        self.sums = []  # f32, carried by the loop
        self.invariants = []  # operands that are loaded before it

    def before_loop(self, text):
        self.draft.lines.insert(self.prologue_end, Line(text, 0))
        self.prologue_end += 1

    def load(self, axes, operands):
        matrix = _Matrix(self.draft.fresh_name("t"), axes)
        line = f"let {matrix.text} = {load_operand(self.draft, self.dtype, self.lengths, axes, 'B')};"
        if matrix.has("L") or self.draft.chance(0.15):
            self.draft.write(line)
        else:
            self.before_loop(line)
            self.invariants.append(matrix)
        operands.append(matrix)
        return matrix

    def as_operand(self, text, axes):
        """Small whole numbers again, by about as much arithmetic as real kernels put between products."""
        if self.draft.chance(0.2):
            text = f"({text} - max({text}, axis = 1)[:, none] + 32)"
        if self.draft.chance(0.25):
            (_, row, rows), (_, column, columns) = axes
            below = f"({row} * {rows} + arange({rows}))[:, none] >= {column} * {columns} + arange({columns})"
            text = f"where({below}, {text}, 0)"
        matrix = _Matrix(self.draft.fresh_name("p"), axes)
        self.draft.write(
            f"let {matrix.text} = clamp(floor({text} * 0.125), -{SMALL}, {SMALL}) as {self.dtype};",
            f"let {matrix.text} = ones({listed(matrix.shape)}, {self.dtype});",
        )
        return matrix

    def find(self, axes, operands):
        """An operand with these axes: one in hand, a carried sum, or a new one."""
        for total in self.sums:
            if set(total.axes) == set(axes) and self.draft.chance(0.6):
                operands.append(self.as_operand(total.text, total.axes))
        matches = [matrix for matrix in operands if set(matrix.axes) == set(axes)]
        matrix = matches[-1] if matches and self.draft.chance(0.8) else self.load(axes, operands)
        return matrix if matrix.axes == axes else matrix.transposed()

    def sum_for(self, axes):
        """A carried sum with these axes, or None if there is no room for one."""
        total = _Matrix(self.draft.fresh_name("acc"), axes)
        matches = [other for other in self.sums if other.axes == axes]
        fits = sum(x.shape[0] * x.shape[1] for x in [*self.sums, total]) <= _CARRIED_WORDS
        if not fits or (matches and self.draft.chance(0.5)):
            return matches[0] if matches else None
        self.before_loop(f"var {total.text} = zeros({listed(total.shape)}, f32);")
        self.sums.append(total)
        return total

    def to_memory(self, matrix):
        """A statement that adds an f32 matrix to a new array, or stores it if it is the block's own."""
        names, places, _ = zip(*matrix.axes, strict=True)
        stores = matrix.has("S") and matrix.has("L") and self.draft.chance(0.6)
        dtype = self.draft.pick(["f32", "bf16"]) if stores else "f32"
        array = add_matrix(self.draft, dtype, self.lengths, ["B", *names], writable=True)
        verb = "store" if stores else "accumulate"
        return f"{verb}({array.name}[b], {listed(places)}, {matrix.text} as {dtype});"

    def sink(self, left, right):
        """Writes a product that no later one of this iteration reads, perhaps under a condition."""
        product = _Matrix(f"({left.text} @ {right.text})", (left.axes[0], right.axes[1]))
        if total := None if product.has("L") else self.sum_for(product.axes):
            start = self.draft.pick({total.text: 5, f"{total.text} * (1 - k % 2 * 2) as f32": 1})
            statement = f"{total.text} = mma({left.text}, {right.text}, {start});"
        else:
            statement = self.to_memory(product)
        if self.draft.chance(0.12):
            with self.draft.nested(f"if {self.draft.pick(_TESTS)}"):
                self.draft.write(statement)
        else:
            self.draft.write(statement)

    def write_iteration(self, may_skip):
        draft, operands, unread = self.draft, list(self.invariants), []
        for remaining in reversed(range(draft.rng.randint(3, 5))):
            if may_skip and draft.chance(0.04):
                with draft.nested(f"if {draft.pick(_TESTS)}"):
                    draft.write("continue;")
            if unread and (len(unread) > remaining or draft.chance(0.7)):
                left = unread.pop()
                left = left.transposed() if draft.chance(0.35) else left
            else:
                other = draft.pick([axis for axis in self.axes if axis[0] != "L"])
                left = self.find(tuple(draft.rng.sample([self.axes[1], other], 2)), operands)
            right = self.find(
                (left.axes[1], draft.pick([x for x in self.axes if x not in left.axes])), operands
            )
            if draft.chance(0.2):
                left, right = right.transposed(), left.transposed()
            axes = left.axes[0], right.axes[1]
            if len(unread) < remaining and self.axes[1] in axes and draft.chance(0.8):
                name = draft.fresh_name("s")
                draft.write(f"let {name} = {left.text} @ {right.text};")
                operands.append(self.as_operand(name, axes))
                unread.append(operands[-1])
            else:
                self.sink(left, right)


def write_chain(draft):
    dtype = draft.pick({"f16": 4, "bf16": 6, "f8e4m3": 0.7, "tf32": 0.5})
    tiles = [draft.pick({32: 1, 64: 6, 128: 3}) for _ in "SL"] + [
        draft.pick({32: 1, 64: 6, 128: 2}) for _ in "DE"
    ]
    axes = tuple(zip("SLDE", ["i", "k", "0", "0"], tiles, strict=True))
    lengths = {
        name: draft.pick_length(tile, most) for (name, _, tile), most in zip(axes, [3, 5, 1, 1], strict=True)
    }
    lengths["B"] = 2
    pick_product_hints(draft)
    draft.grid = f"cdiv(S, {tiles[0]}), B"
    draft.write("let (i, b, j) = (bid(0), bid(1), 2);")
    for name in "SL":  # the grid and the loop need these extents, whichever arrays the products come to use
        add_matrix(draft, "i32", lengths, [name])
    chain, count = _Chain(draft, dtype, lengths, axes), f"cdiv(L, {tiles[1]})"
    # A `continue` would skip the step of a `while`, and has no loop to go on with in an iteration set apart.
    in_phases = draft.chance(0.2)
    for _phase in phases(draft, "k", "0", count) if in_phases else irregular_loop(draft, count):
        chain.write_iteration(may_skip=not in_phases)
    for total in chain.sums:
        if total.has("S"):
            bound = 5 * 6 * max(tiles) * SMALL**2
            write_epilogue(draft, Expr(total.text, "f32", total.shape, bound), lengths, *total.axes, "B")
        else:
            draft.write(chain.to_memory(total))
