"""The exceptions that tilec raises."""


class Error(Exception):
    """The base of all of them."""


class CompileError(Error):
    """The source is wrong, or wrong for these constants or this GPU."""


class ArgumentError(Error, TypeError, ValueError):
    """The arguments do not suit the kernel."""


class KernelAssertionError(Error, AssertionError):
    """An `assert` in a kernel failed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or GPU memory ran out."""


class UnavailableError(Error):
    """There is no CUDA driver, no NVRTC or no suitable GPU."""


class CudaError(Error):
    """The CUDA driver or NVRTC failed."""
