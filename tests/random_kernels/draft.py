"""A kernel in the making: its signature, its lines so far, and the names that are in scope."""

import contextlib
import itertools
import math
import re
from dataclasses import dataclass, replace

from random_kernels.case import Array, Case, Line
from random_kernels.values import FLOATS, INTEGERS, SMALL, STORAGE, UNKNOWN, Expr, bits, constant

HELPERS = {
    "affine": "fn affine(f, g) { let (a, b) = f; let (c, d) = g; return (a * c, b * c + d); }",
    "first_nonzero": "fn first_nonzero(a, b) { return where(a != 0, a, b); }",
    "last_odd": "fn last_odd(a, b) { if b % 2 == 1 { return b; } return a; }",
    "call_twice": "fn call_twice(f, x) { return f(f(x)); }",
    "scrambled": "fn scrambled(x) { return x * 5 ^ x >> 2; }",
    "either": "fn either(a, b) { return a ^ b; }",
}

_DTYPES = {"f32": 8, "i32": 6, "f16": 3, "bf16": 3, "i64": 3, "bool": 1, "f64": 1} | dict.fromkeys(
    ["i8", "i16", "u8", "u16", "u32", "u64"], 0.7
)


@dataclass
class Loop:
    most_trips: int
    variable: Expr


class Draft:
    def __init__(self, rng, allows_huge_axes):
        self.rng, self.allows_huge_axes = rng, allows_huge_axes
        self.fast_math = self.chance(0.2)
        self.arrays, self.scalars, self.lines, self.hints = [], {}, [], {}
        self.values, self.variables, self.loops = [], [], []
        self.private_arrays = []  # their first axis has a slice for each block
        self.grid, self.block_count = "1", 1
        self.block = "0"  # numbers the blocks
        self.favoured_shapes = []  # if any, most tiles have one of these
        self.product_weight = 2.5  # among the kinds of expression
        self.has_products = False  # which may take in a sum that follows them
        self.depth = 0
        self._name_count = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options):
        """One of a sequence, or one key of a dict of weights."""
        if isinstance(options, dict):
            return self.rng.choices(list(options), list(options.values()))[0]
        return self.rng.choice(options)

    def fresh_name(self, prefix):
        self._name_count += 1
        return f"{prefix}{self._name_count}"

    def pick_dtype(self):
        return self.pick(_DTYPES)

    def pick_stored_dtype(self, near):
        """Mostly `near`, so that data often moves without a conversion."""
        return near if self.chance(0.7) else self.pick(["bool", *INTEGERS, *FLOATS, *STORAGE])

    def pick_shape(self):
        if self.favoured_shapes and self.chance(0.85):
            return self.pick(self.favoured_shapes)
        size = 2 ** self.pick([0, 2, 3, 4, 5, 6, 7, 8, 8, 9, 9, 10, 10, 11, 12])
        return self.split(size, self.pick({0: 1, 1: 4, 2: 9, 3: 2, 4: 0.5}))

    def split(self, size, rank):
        """A shape of that size."""
        total = size.bit_length() - 1
        cuts = [0, *sorted(self.rng.randint(0, total) for _ in range(rank - 1)), total]
        return tuple(2 ** (high - low) for low, high in itertools.pairwise(cuts))[:rank]

    def pick_length(self, tile, most_tiles=3):
        """The length of an axis that tiles of that extent cover: exactly, with whole vectors, or raggedly."""
        whole = tile * self.rng.randint(1, most_tiles)
        if self.chance(0.015):
            return 0
        cut = self.pick([0, 0, 16, 8, self.rng.randrange(tile)])
        return whole - cut if cut < whole else whole

    def add_array(self, dtype, shape, extents=None, tidy=0.6, **options):
        """`tidy` is the chance of a layout that allows the fastest copies."""
        name = self.fresh_name("y" if options.get("writable") else "x")
        extents = extents or tuple(
            length if self.chance(0.2) else f"{name.upper()}_{axis}" for axis, length in enumerate(shape)
        )
        order = list(range(len(shape)))
        if self.chance(0.2):
            self.rng.shuffle(order)
        layout = {"order": tuple(order), "pitch_multiple": 128 // bits(dtype)}
        if not self.chance(tidy):
            layout |= {
                "pitch_multiple": self.pick([1, 1, 2, 4, 7]),
                "offset": self.pick([0, 0, 1, 2, 4]),
                "step": self.pick({1: 10, 2: 1, -1: 1}),
            }
        self.arrays.append(Array(name, dtype, tuple(shape), extents, **layout | options))
        return self.arrays[-1]

    def add_alias(self, array):
        self.arrays.append(replace(array, name=self.fresh_name("x"), writable=False, alias=array.name))
        return self.arrays[-1]

    def add_scalar(self, dtype, value):
        name = self.fresh_name("n")
        self.scalars[name] = (dtype, value)
        return Expr(name, dtype, (), max(abs(value), SMALL) if abs(value) < 100 else UNKNOWN)

    def write(self, text, simpler=None):
        self.lines.append(Line(text, self.depth, simpler))

    def bind(self, value, keyword="let"):
        """Names a value, and offers it to later expressions."""
        named = replace(value, text=self.fresh_name("v"))
        self.write(
            f"{keyword} {named} = {value};", f"{keyword} {named} = {constant(1, value.dtype, value.shape)};"
        )
        self.values.append(named)
        return named

    def is_used(self, value):
        return sum(len(re.findall(rf"\b{value}\b", line.text)) for line in self.lines) > 1

    @contextlib.contextmanager
    def nested(self, header, loop=None):
        self.write(header + " {")
        sizes = len(self.values), len(self.variables), len(self.loops)
        self.loops += [loop] if loop else []
        self.depth += 1
        yield
        self.depth -= 1
        del self.values[sizes[0] :], self.variables[sizes[1] :], self.loops[sizes[2] :]
        self.write("}")

    def most_repeats(self):
        return math.prod(loop.most_trips for loop in self.loops)

    def pick_hints(self, **choices):
        self.hints = {name: self.pick(values) for name, values in choices.items() if self.chance(0.25)}

    def finish(self, seed):
        text = "\n".join(line.text for line in self.lines)
        helpers = [helper for name, helper in HELPERS.items() if name in text]
        attributes = ["@fast_math"] * self.fast_math
        launch = self.hints, {"dependent_launch": True} if self.chance(0.05) else {}
        return Case(seed, helpers, attributes, self.arrays, self.scalars, self.grid, self.lines, *launch)
