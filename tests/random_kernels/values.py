"""Element types, and expressions that know their type, their shape and how large their values get."""

import math
from dataclasses import dataclass

SIGNED = ["i8", "i16", "i32", "i64"]
UNSIGNED = ["u8", "u16", "u32", "u64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["f16", "bf16", "f32", "f64"]
STORAGE = ["tf32", "f8e4m3", "f8e5m2"]

SMALL = 3  # the magnitude of the data, and of whatever has been tamed
UNKNOWN = math.inf

# The magnitude up to which each type holds every integer.
EXACT = {"f16": 2048, "bf16": 256, "f32": 2**24, "f64": 2**53, "tf32": 2048, "f8e4m3": 16, "f8e5m2": 8}


def bits(dtype):
    return {"bool": 8, "bf16": 16, "tf32": 32, "f8e4m3": 8, "f8e5m2": 8}.get(dtype) or int(dtype[1:])


def limits(dtype):
    half = 2 ** (bits(dtype) - 1)
    return (-half, half - 1) if dtype in SIGNED else (0, 2 * half - 1)


def accumulator(dtype):
    """The type that sums and products of `dtype` have."""
    if dtype in EXACT:
        return "f64" if dtype == "f64" else "f32"
    return "i32" if bits(dtype) < 32 else dtype


@dataclass(frozen=True)
class Expr:
    """Unless `bound` is UNKNOWN, every element is a whole number of at most that magnitude. Sums of such
    floats are exact in any order, which is what lets results be compared for equality."""

    text: str  # binds as tightly as a name
    dtype: str
    shape: tuple = ()
    bound: float = UNKNOWN

    def __str__(self):
        return self.text

    @property
    def size(self):
        return math.prod(self.shape)


def listed(items):
    return f"[{', '.join(map(str, items))}]"


def constant(number, dtype, shape=()):
    literal = ("true" if number else "false") if dtype == "bool" else number
    text = f"full({listed(shape)}, {literal}, {dtype})" if shape else f"({literal} as {dtype})"
    return Expr(text, dtype, shape, max(abs(number), 1))


def tamed(x, dtype):
    """Small whole numbers of type `dtype` that still depend on all of `x`."""
    residue = (
        f"({x} as i32) % {SMALL + 1}" if dtype in UNSIGNED else f"({x} as i32) % {2 * SMALL + 1} - {SMALL}"
    )
    return Expr(f"(({residue}) as {dtype})", dtype, x.shape, SMALL)


def within(x, bound):
    return x if x.bound <= bound else tamed(x, x.dtype)


def cast(x, dtype):
    if x.dtype == dtype:
        return x
    if dtype in EXACT and x.bound > EXACT[dtype]:
        return tamed(x, dtype)
    if dtype in INTEGERS:
        keeps_value = x.bound <= limits(dtype)[1] and (dtype in SIGNED or x.dtype in [*UNSIGNED, "bool"])
        return Expr(f"({x} as {dtype})", dtype, x.shape, x.bound if keeps_value else UNKNOWN)
    return Expr(f"({x} as {dtype})", dtype, x.shape, 1 if dtype == "bool" else x.bound)
