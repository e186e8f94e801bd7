"""The language's element types, and what the array libraries call them."""

from typing import Any

from tilec.errors import ArgumentError

# In the order of tilec_dtype: each type, and the name that NumPy, ml_dtypes, CuPy and PyTorch agree on.
_LIBRARY_NAME_OF = {
    "bool": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "tf32": "float32",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
}
NAMES = tuple(_LIBRARY_NAME_OF)
LIBRARY_NAMES = tuple(_LIBRARY_NAME_OF.values())


def is_type(value: object) -> bool:
    """Whether a constant's value is meant as an element type rather than as a number."""
    return isinstance(value, str | type) or (hasattr(value, "itemsize") and not hasattr(value, "dtype"))


def element_type(dtype: Any) -> int:
    """The tilec_dtype for a name of the language, or for a library's dtype or scalar type."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    if name in NAMES:
        return NAMES.index(name)
    if name in LIBRARY_NAMES:
        return LIBRARY_NAMES.index(name)
    if name == "float4_e2m1fn_x2":  # PyTorch's bytes of two 4-bit floats, for `unpack`
        return NAMES.index("u8")
    if not getattr(dtype, "isnative", True):
        raise TypeError(f"{name} is not in this machine's byte order; convert it with astype")
    raise TypeError(f"{name} is not an element type; those are {', '.join(NAMES)}")


def named_type(name: str, dtype: Any) -> int:
    """The same for the argument or constant `name`, which takes the blame."""
    try:
        return element_type(dtype)
    except TypeError as error:
        raise ArgumentError(f"{name}: {error}") from None


class ElementTypes(dict[Any, int]):
    """Remembers `element_type`, with less overhead than functools.cache."""

    def __missing__(self, dtype: Any) -> int:
        self[dtype] = element_type(dtype)
        return self[dtype]
