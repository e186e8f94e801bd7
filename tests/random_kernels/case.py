"""A finished random kernel with its arguments, and the comparison of two devices on it."""

import re
from dataclasses import dataclass

import numpy as np

from harness import aligned
from harness.devices import CPU
from oracle import DTYPES
from random_kernels.values import INTEGERS, SMALL, UNSIGNED, limits, listed


@dataclass
class Array:
    name: str
    dtype: str
    shape: tuple
    extents: tuple  # as the signature spells them
    writable: bool = False
    wild: bool = False  # integers from the whole range of the type
    order: tuple = ()  # the axes in memory, outermost first
    pitch_multiple: int = 1  # in elements, like the next two
    offset: int = 0
    step: int = 1  # of the innermost axis
    repeats: int | None = None  # an axis with a stride of 0
    alias: str | None = None  # the array whose memory this one is
    optional: bool = False
    absent: bool = False  # which an optional one may be
    has_rank_0: bool = False  # its shape is then (1,)

    def declaration(self):
        extents = listed(() if self.has_rank_0 else self.extents)
        return f"{self.name}: {'mut ' * self.writable}{self.dtype}{extents}{' = none' * self.optional}"

    def allocate(self, rng):
        """The array, as a view of a larger one that has data in the gaps too."""
        *outer, inner = (1 if axis == self.repeats else self.shape[axis] for axis in self.order)
        span = inner * abs(self.step)
        padded = (*outer, -(-span // self.pitch_multiple) * self.pitch_multiple)
        dtype = DTYPES["f32" if self.dtype == "tf32" else self.dtype]
        if self.wild and self.dtype in INTEGERS:
            low, high = limits(self.dtype)
            data = rng.integers(low, high, padded, dtype, endpoint=True)
        else:
            low = 0 if self.dtype in [*UNSIGNED, "bool"] else -SMALL
            data = rng.integers(low, 1 if self.dtype == "bool" else SMALL, padded, np.int8, endpoint=True)
            data = data.astype(np.float32).astype(dtype)
        whole = aligned(data, self.offset * data.itemsize)
        view = whole[..., :span][..., :: self.step].transpose(np.argsort(self.order))
        return view if self.repeats is None else np.broadcast_to(view, self.shape), whole


@dataclass(frozen=True)
class Line:
    text: str
    depth: int
    simpler: str | None = None  # what the shrinker may put in its place


@dataclass
class Case:
    seed: int
    helpers: list
    attributes: list
    arrays: list
    scalars: dict  # name: (type, value)
    grid: str
    lines: list
    hints: dict
    options: dict

    @property
    def source(self):
        parameters = [array.declaration() for array in self.arrays]
        parameters += [f"{name}: {dtype}" for name, (dtype, _) in self.scalars.items()]
        body = ["    " * (1 + line.depth) + line.text for line in self.lines]
        header = f"kernel random({', '.join(parameters)})\n    grid {self.grid}\n{{"
        return "\n".join([*self.helpers, *self.attributes, header, *body, "}\n"])

    def settings(self):
        """The values of the named extents and the scalars."""
        pairs = (pair for array in self.arrays for pair in zip(array.extents, array.shape, strict=True))
        extents = {name: length for name, length in pairs if isinstance(name, str)}
        return extents | {name: value for name, (_, value) in self.scalars.items()}

    def __str__(self):
        layouts = "".join(f"// {array}\n" for array in self.arrays)
        return f"// seed {self.seed}, {self.hints | self.options}, {self.settings()}\n{layouts}{self.source}"

    def run(self, device):
        """Gives the memory around each array after a launch on fresh arguments."""
        rng = np.random.default_rng(self.seed)
        views, memory = {}, {}
        for array in self.arrays:
            if not array.alias:
                views[array.name], memory[array.name] = array.allocate(rng)
        views |= {array.name: views[array.alias] for array in self.arrays if array.alias}
        views |= {array.name: views[array.name].reshape(()) for array in self.arrays if array.has_rank_0}
        views |= {array.name: None for array in self.arrays if array.absent}
        scalars = {name: value for name, (_, value) in self.scalars.items()}
        device.run(self.source, hints=self.hints, options=self.options, **views, **scalars)
        return memory


def find_fault(case, device):
    """Describes the first array that `device` leaves otherwise than the interpreter, if there is one. The
    sign of a zero does not count, since it depends on the order of a sum."""
    expected, actual = case.run(CPU), case.run(device)
    for name, want in expected.items():
        got = actual[name]
        if want.dtype.kind not in "iub":
            want, got = want.astype(np.float64), got.astype(np.float64)
        wrong = np.argwhere((want != got) & ((want == want) | (got == got)))
        if len(wrong):
            first, last = tuple(wrong[0].tolist()), tuple(wrong[-1].tolist())
            return (
                f"{name}: {len(wrong)} of {want.shape} elements differ, in memory from {first} to {last}; "
                f"the first is {got[first]}, not {want[first]}"
            )
    return None


def is_too_large(error):
    """Whether the compiler refused a kernel for want of registers or shared memory, as it may."""
    return bool(re.search("does not fit the GPU|bytes of shared memory, but the limit", str(error)))
