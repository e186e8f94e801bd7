"""The calls of tilec.h that the Python package has no use for: allocating, copying and polling."""

import ctypes
import time

import tilec

_library = ctypes.CDLL(tilec._native.__file__)
_library.tilec_error_message.restype = ctypes.c_char_p

CPU_STREAM = ctypes.c_void_p(-1)
GPU_STREAM = ctypes.c_void_p(0)

_ERRORS = {3: tilec.KernelAssertionError, 5: tilec.OutOfMemoryError, 6: tilec.UnavailableError}


def _last_error():
    return _library.tilec_error_message().decode(errors="replace")


def _check(status):
    if status:
        raise _ERRORS.get(status, tilec.CudaError)(_last_error())


def why_no_gpu():
    """None if there is a GPU."""
    return None if _library.tilec_gpu_count() else _last_error()


def allocate(stream, size):
    address = ctypes.c_void_p()
    _check(_library.tilec_alloc(stream, ctypes.c_size_t(size), ctypes.byref(address)))
    return address.value


def free(stream, address):
    _library.tilec_free(stream, ctypes.c_void_p(address))


def copy(stream, to, source, size):
    _check(_library.tilec_copy(stream, ctypes.c_void_p(to), ctypes.c_void_p(source), ctypes.c_size_t(size)))
    _check(_library.tilec_synchronize(stream))


def wait(stream, seconds):
    """Like tilec_synchronize, but raises TimeoutError if a kernel hangs."""
    deadline = time.monotonic() + seconds
    done = ctypes.c_bool()
    while True:
        _check(_library.tilec_poll(stream, ctypes.byref(done)))
        if done:
            return
        if time.monotonic() > deadline:
            raise TimeoutError(f"the kernel is still running after {seconds} s")
        time.sleep(0.0005)


def gpu_is_usable():
    """False after a fault, which spoils the context for good, and while a kernel hangs."""
    try:
        wait(GPU_STREAM, 1)
    except tilec.KernelAssertionError:
        return True
    except (tilec.Error, TimeoutError):
        return False
    return True
