"""The few calls of NVIDIA's driver that an engine needs. Its C interface is the same under every CUDA and JetPack."""

import ctypes
import sys
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from trapline.errors import TraplineError

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [POINTER(ctypes.c_char), c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuStreamCreate": [POINTER(c_void_p), c_uint],
    "cuStreamSynchronize": [c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
}


class Gpu:
    """The first that `CUDA_VISIBLE_DEVICES` shows, in the context that TensorRT and torch also use."""

    def __init__(self, driver: Any) -> None:
        self._driver = driver
        for function, arguments in SIGNATURES.items():
            getattr(driver, function).argtypes = arguments
        device, name, major, minor = c_int(), ctypes.create_string_buffer(256), c_int(), c_int()
        self._context, stream = c_void_p(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDeviceGetAttribute", byref(major), _CAPABILITY_MAJOR, device)
        self.call("cuDeviceGetAttribute", byref(minor), _CAPABILITY_MINOR, device)
        self.call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self.enter()
        self.call("cuStreamCreate", byref(stream), 0)  # With no flag, its work waits for the copies made before it.
        self.name, self.capability = name.value.decode(errors="replace"), f"{major.value}.{minor.value}"
        self.stream = stream.value

    def enter(self) -> None:
        """Each thread must, before its other calls."""
        self.call("cuCtxSetCurrent", self._context)

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    def free(self, address: int) -> None:
        self._driver.cuCtxSetCurrent(self._context)
        self._driver.cuMemFree_v2(address)

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._driver, function)(*arguments):
            name = c_char_p()
            self._driver.cuGetErrorName(status, byref(name))
            cause = name.value.decode() if name.value else f"error {status}"
            raise TraplineError(f"The GPU answers {function} with {cause}. Check it with nvidia-smi, or tegrastats.")


class Tensor:
    """Room on the GPU for float32 values, which lasts as long as this does."""

    def __init__(self, gpu: Gpu, shape: tuple[int, ...]) -> None:
        self._gpu, self.shape, address = gpu, shape, c_uint64()
        gpu.call("cuMemAlloc_v2", byref(address), 4 * int(np.prod(shape)))
        self.address = address.value
        weakref.finalize(self, gpu.free, self.address).atexit = False

    def write(self, values: np.ndarray) -> None:
        values = np.ascontiguousarray(values, np.float32).reshape(self.shape)
        self._gpu.call("cuMemcpyHtoD_v2", self.address, values.ctypes.data, values.nbytes)

    def read(self) -> np.ndarray:
        values = np.empty(self.shape, np.float32)
        self._gpu.call("cuMemcpyDtoH_v2", values.ctypes.data, self.address, values.nbytes)
        return values


@cache
def open_gpu() -> Gpu:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        raise TraplineError(
            "This machine has no NVIDIA driver. An engine is built on the GPU that will run it: copy the export there."
        ) from error
    return Gpu(driver)
