"""The exceptions and warnings that tilec raises."""

import inspect
import warnings


class Error(Exception):
    """The base of all of them."""


class CompileError(Error):
    """The source is wrong, or wrong for these constants or this GPU."""


class ArgumentError(Error, TypeError, ValueError):
    """The arguments do not suit the kernel."""


class KernelAssertionError(Error, AssertionError):
    """An `assert` in a kernel failed."""


class SanitizerError(Error):
    """The option `sanitize` found a race, a read of what nothing wrote, or an output left unwritten."""


class OutOfMemoryError(Error, MemoryError):
    """Host or GPU memory ran out."""


class UnavailableError(Error):
    """There is no CUDA driver, no NVRTC or no suitable GPU."""


class CudaError(Error):
    """The CUDA driver or NVRTC failed."""


class CompileWarning(UserWarning):
    """The source compiles, but may not do what was meant, or not quickly."""


class GradientWarning(UserWarning):
    """A direct call was given a tensor that requires a gradient."""


def warn(message: str, category: type[Warning]) -> None:
    """Blames the nearest caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_source(message: str) -> None:
    """For the extension module."""
    warn(message, CompileWarning)
